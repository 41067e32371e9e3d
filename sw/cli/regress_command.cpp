// `belfry regress`: runs workloads over many seeds, each run in a process of its own.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>
#include <thread>

#include "sw/cli/command.h"
#include "sw/workloads/memory.h"
#include "sw/workloads/workload.h"
#include "tb/output_folder.h"

namespace belfry::cli {
namespace {

using workloads::Random;
using workloads::UsageError;

constexpr int kResultsVersion = 1;
constexpr const char* kSelf = "/proc/self/exe";

std::string LossyStream(std::string_view operation) {
  return fmt::format(
      "bandwidth --op {} --size 16384 --iters 500 --qps 8 --mtu 1024 --loss 0.02 --corrupt 0.01 "
      "--duplicate 0.01 --reorder 0.01",
      operation);
}

std::string SomeHost(Random& random) {
  const int hosts = random.Pick({2, 2, 2, 3, 6});
  const int latency = random.Pick({0, 20, 125, 125, 400});
  const int jitter = random.Pick({0, 30, 300});
  const char* const pressure = random.Pick({"0", "0", "0.1", "0.5"});
  return fmt::format(
      "--random-state --hosts {} --memory-latency {} --memory-jitter {} --back-pressure {}", hosts,
      latency, jitter, pressure);
}

std::string SomeFaults(Random& random) {
  std::string options = fmt::format("--loss {}", random.Pick({"0.005", "0.02", "0.04"}));
  for (const char* fault : {"corrupt", "duplicate", "reorder"}) {
    if (random.Percent(60)) options += fmt::format(" --{} 0.01", fault);
  }
  return options;
}

std::string LossyRandom(Random& random) {
  const std::string host = SomeHost(random);
  return fmt::format("random {} {}", host, SomeFaults(random));
}

std::string LossyPaging(Random& random) {
  const char* const scheme = random.Pick({"memory", "transport"});
  return fmt::format("{} --iters 150 --odp --odp-scheme {}", LossyRandom(random), scheme);
}

struct Suite {
  std::string_view name;
  std::string (*arguments)(Random& random);  // of `belfry sim`, but for the seed
};

constexpr std::array<Suite, 6> kSuites = {{
    {"random", [](Random& random) { return "random " + SomeHost(random); }},
    {"random-lossy", LossyRandom},
    {"random-paging", LossyPaging},
    {"lossy-send", [](Random&) { return LossyStream("send"); }},
    {"lossy-write", [](Random&) { return LossyStream("write"); }},
    {"lossy-read", [](Random&) { return LossyStream("read"); }},
}};

struct Request {
  uint64_t first_seed = 1;
  uint64_t last_seed = 100;
  uint64_t jobs = std::max(1U, std::thread::hardware_concurrency());
  uint64_t time_limit = 600;
  std::string only;
  std::string out;
};

struct Job {
  std::string_view suite;
  uint64_t seed = 0;
  std::string arguments;
  int log = -1;
};

[[noreturn]] void ThrowSystemError(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

void ParseSeeds(const std::string& text, Request& request) {
  const auto parse = [](std::string_view part, uint64_t& value) {
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), value);
    return error == std::errc() && end == part.data() + part.size();
  };
  const size_t dots = text.find("..");
  const std::string last = dots == std::string::npos ? text : text.substr(dots + 2);
  if (!parse(text.substr(0, dots), request.first_seed) || !parse(last, request.last_seed) ||
      request.first_seed > request.last_seed) {
    throw UsageError(fmt::format("--seeds takes a rising range such as 1..100, not '{}'", text));
  }
}

// A name that is no suite's own selects those that begin with it.
std::vector<Suite> ChooseSuites(const std::string& only) {
  if (const auto* const exact = std::ranges::find(kSuites, only, &Suite::name);
      exact != kSuites.end()) {
    return {*exact};
  }
  std::vector<Suite> suites;
  std::string known;
  for (const Suite& suite : kSuites) {
    if (suite.name.starts_with(only)) suites.push_back(suite);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", suite.name);
  }
  if (suites.empty()) throw UsageError(fmt::format("no suite '{}'; choose from {}", only, known));
  return suites;
}

pid_t Start(const Job& job, uint64_t time_limit) {
  std::vector<std::string> words = {"belfry", "sim"};
  std::istringstream text(job.arguments);
  for (std::string word; text >> word;) words.push_back(word);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const pid_t child = fork();
  if (child < 0) ThrowSystemError("fork");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(job.log, STDOUT_FILENO);
  dup2(job.log, STDERR_FILENO);
  alarm(static_cast<unsigned>(time_limit));
  execv(kSelf, argv.data());
  std::perror("belfry: cannot run itself");
  _exit(kFailed);
}

std::string TakeLog(int descriptor) {
  std::string text(static_cast<size_t>(lseek(descriptor, 0, SEEK_END)), '\0');
  if (pread(descriptor, text.data(), text.size(), 0) < 0) ThrowSystemError("pread");
  close(descriptor);
  return text;
}

std::string CauseOf(int status, const std::string& log) {
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? "over the time limit" : strsignal(WTERMSIG(status));
  }
  constexpr std::string_view kPrefix = "belfry: ";
  const size_t found = log.find(kPrefix);
  if (found == std::string::npos) return fmt::format("exit status {}", WEXITSTATUS(status));
  const size_t start = found + kPrefix.size();
  return log.substr(start, log.find('\n', start) - start);
}

class Regression {
 public:
  explicit Regression(const Request& request)
      : request_(request), suites_(ChooseSuites(request.only)) {
    if (!request.out.empty()) tb::MakeOutputFolder(request.out);
  }

  int Run() {
    for (uint64_t seed = request_.first_seed;; ++seed) {
      for (const Suite& suite : suites_) Launch(suite, seed);
      if (seed == request_.last_seed) break;
    }
    while (!running_.empty()) Reap();
    ShowProgress("");
    Report();
    return failures_.empty() ? kPassed : kFailed;
  }

 private:
  struct Tally {
    uint64_t passed = 0;
    uint64_t failed = 0;
  };

  void Launch(const Suite& suite, uint64_t seed) {
    if (running_.size() == request_.jobs) Reap();
    Random random(~seed);
    Job job = {suite.name, seed, fmt::format("{} --seed {}", suite.arguments(random), seed),
               memfd_create("log", MFD_CLOEXEC)};
    if (job.log < 0) ThrowSystemError("memfd_create");
    const pid_t child = Start(job, request_.time_limit);
    running_.emplace(child, std::move(job));
  }

  void Reap() {
    int status = 0;
    const pid_t child = wait(&status);
    if (child < 0) ThrowSystemError("wait");
    const auto entry = running_.extract(child);
    if (entry.empty()) return;
    const Job& job = entry.mapped();
    const std::string log = TakeLog(job.log);
    ++(status == 0 ? tallies_[job.suite].passed : tallies_[job.suite].failed);
    if (status != 0) NoteFailure(job, CauseOf(status, log), log);
    ShowProgress(fmt::format("seed {} of {}..{}, {} failed", job.seed, request_.first_seed,
                             request_.last_seed, failures_.size()));
  }

  void NoteFailure(const Job& job, const std::string& cause, const std::string& log) {
    const std::string command = fmt::format("{} sim {}", program_invocation_name, job.arguments);
    ShowProgress("");
    fmt::print("FAIL {}, seed {}: {}\n     {}\n", job.suite, job.seed, cause, command);
    std::fflush(stdout);
    nlohmann::json& failure = failures_.emplace_back();
    failure["suite"] = job.suite;
    failure["seed"] = job.seed;
    failure["cause"] = cause;
    failure["command"] = command;
    if (request_.out.empty()) return;
    tb::WriteFile(fmt::format("{}/{}-{}.log", request_.out, job.suite, job.seed),
                  fmt::format("{}\n{}", command, log));
  }

  static void ShowProgress(const std::string& text) {
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", text);
  }

  void Report() {
    nlohmann::json results;
    results["version"] = kResultsVersion;
    results["first_seed"] = request_.first_seed;
    results["last_seed"] = request_.last_seed;
    results["failures"] = failures_;
    for (const Suite& suite : suites_) {
      const Tally& tally = tallies_[suite.name];
      fmt::print("  {:<14} {} of {} passed\n", suite.name, tally.passed,
                 tally.passed + tally.failed);
      results["suites"][std::string(suite.name)]["passed"] = tally.passed;
      results["suites"][std::string(suite.name)]["failed"] = tally.failed;
    }
    fmt::print("{}\n", failures_.empty() ? "PASSED" : "FAILED");
    if (request_.out.empty()) return;
    tb::WriteFile(request_.out + "/results.json",
                  results.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }

  const Request& request_;
  std::vector<Suite> suites_;
  std::map<pid_t, Job> running_;
  std::map<std::string_view, Tally> tallies_;
  nlohmann::json failures_ = nlohmann::json::array();
};

}  // namespace

void AddRegressCommand(Command& belfry) {
  const auto request = std::make_shared<Request>();
  Command regress = belfry.Subcommand("regress", "Run random and lossy traffic over many seeds");
  regress.Custom("--seeds", "A..B", "Each suite runs once for each (default 1..100)",
                 [request](const std::string& text) { ParseSeeds(text, *request); });
  regress.Number("--jobs", request->jobs, "Runs at a time (default: the processors)", 1, 512);
  regress.Number("--time-limit", request->time_limit, "Seconds for one run (default 600)", 1,
                 86400);
  regress.Custom("--only", "SUITE", "One suite, or those whose names begin so",
                 [request](const std::string& text) { request->only = text; });
  regress.Custom("--out", "DIR", "Write results.json and the log of each failure there",
                 [request](const std::string& text) { request->out = text; });
  regress.OnRun([request] { return Regression(*request).Run(); });
}

}  // namespace belfry::cli
