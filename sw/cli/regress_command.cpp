// `belfry regress`: runs each test in a process of its own, here or through Slurm.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <system_error>
#include <thread>

#include "sw/cli/command.h"
#include "tb/analyze/text.h"
#include "tb/record/output_folder.h"
#include "tb/regress/child.h"
#include "tb/regress/result.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/shrink.h"
#include "tb/regress/suites.h"

namespace belfry::regress {
namespace {

using Clock = std::chrono::steady_clock;
using workloads::Scenario;

constexpr uint64_t kMostSeeds = 1'000'000;
constexpr uint64_t kMostShards = 1000;
constexpr auto kProgressInLogs = std::chrono::seconds(30);

struct Request {
  uint64_t first_seed = 1;
  uint64_t last_seed = 100;
  uint64_t jobs = 0;  // one for each processor; under Slurm, one for each shard
  uint64_t time_limit = 300;
  uint64_t triage = 20;
  uint64_t shrink_time = 30;
  uint64_t shard = 1;
  uint64_t shards = 1;
  uint64_t slurm_shards = 4;
  std::string only;
  std::string scenarios;
  std::string out = "regress";
  bool resume = false;
  bool slurm = false;
  bool no_report = false;
};

volatile std::sig_atomic_t stop_signal = 0;

// Without SA_RESTART, so that a wait ends.
void OnStop(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
}

std::optional<std::pair<uint64_t, uint64_t>> ParsePair(const std::string& text,
                                                       std::string_view mark) {
  const size_t at = text.find(mark);
  const auto first = workloads::ParseNumber(text.substr(0, at));
  const auto second =
      workloads::ParseNumber(at == std::string::npos ? text : text.substr(at + mark.size()));
  return first && second && *first <= *second ? std::optional(std::pair(*first, *second))
                                              : std::nullopt;
}

uint32_t Checksum(const std::string& text) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

uint32_t ProgramChecksum() {
  std::ostringstream program;
  program << std::ifstream("/proc/self/exe", std::ios::binary).rdbuf();
  return Checksum(program.str());
}

class Regression {
 public:
  explicit Regression(const Request& request)
      : request_(request),
        suites_(ChooseSuites(request.scenarios, request.only)),
        program_(ProgramChecksum()) {
    if (request.slurm && request.shards != 1)
      throw InputError("--slurm makes its own shards; give it --shards N");
    for (const Suite& suite : suites_) RefuseMistakes(suite.make(request.first_seed));
    tb::MakeOutputFolder(request.out + "/results");
    for (uint64_t n = 0; n <= request.last_seed - request.first_seed; ++n) {
      for (size_t suite = 0; suite < suites_.size(); ++suite) {
        if (n != 0 && suites_[suite].has_own_seed) continue;
        // A shard takes some of every suite, since suites differ in cost.
        if ((n + suite) % request.shards == request.shard - 1)
          entries_.push_back({suite, request.first_seed + n});
      }
    }
  }

  int Run() {
    std::vector<Entry> pending;
    for (const Entry& entry : entries_) {
      const Test test = TestOf(entry);
      if (request_.resume && Recall(test)) continue;
      std::filesystem::remove(ResultPath(test));
      std::filesystem::remove_all(request_.out + "/" + FailureFolder(test));
      pending.push_back(entry);
    }
    finished_ = entries_.size() - pending.size();
    if (finished_ != 0) fmt::print("{} of {} tests are already done\n", finished_, entries_.size());
    OnStop([](int signal) { stop_signal = signal; });
    if (request_.slurm && !pending.empty()) {
      Submit();
    } else {
      RunHere(pending);
    }
    return Report();
  }

 private:
  struct Entry {
    size_t suite = 0;
    uint64_t seed = 0;
  };

  // A mistake in a file is the user's to mend, and not a hundred failures of the design.
  void RefuseMistakes(Test test) const {
    if (test.scenario.origin.empty()) return;
    test.arguments.emplace_back("--dry-run");
    const Ending ending = RunBelfry(test.arguments, request_.time_limit);
    if (WIFEXITED(ending.status) && WEXITSTATUS(ending.status) == cli::kBadUsage)
      throw InputError(ending.Cause());
  }

  [[nodiscard]] Test TestOf(const Entry& entry) const {
    return suites_[entry.suite].make(entry.seed);
  }
  [[nodiscard]] std::string ResultPath(const Test& test) const {
    return fmt::format("{}/results/{}.json", request_.out, test.name());
  }
  static std::string FailureFolder(const Test& test) { return "failures/" + test.name(); }
  [[nodiscard]] std::string Fingerprint(const Test& test) const {
    return fmt::format("{:08x}{:08x}", program_, Checksum(FormatScenario(test.scenario)));
  }
  [[nodiscard]] std::optional<Result> Recall(const Test& test) const {
    auto result = LoadResult(ResultPath(test));
    return result && result->fingerprint == Fingerprint(test) ? result : std::nullopt;
  }

  void RunHere(const std::vector<Entry>& pending) {
    const uint64_t jobs =
        request_.jobs != 0 ? request_.jobs : std::max(1U, std::thread::hardware_concurrency());
    already_done_ = finished_;
    for (auto next = pending.begin(); next != pending.end() || !running_.empty();) {
      if (stop_signal != 0) {
        next = pending.end();
        for (const auto& worker : running_) kill(worker.first, SIGTERM);
      }
      if (next != pending.end() && running_.size() < jobs) {
        Start(TestOf(*next++));
      } else if (!running_.empty()) {
        Reap();
      }
    }
    ClearProgress();
  }

  void Start(const Test& test) {
    std::fflush(stdout);
    const pid_t worker = fork();
    if (worker < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (worker != 0) {
      running_.emplace(worker, test);
      return;
    }
    OnStop(SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      SaveResult(ResultPath(test), Execute(test));
    } catch (const std::exception& error) {
      fmt::print(stderr, "belfry: {}: {}\n", test.name(), error.what());
    }
    _exit(0);
  }

  // In a worker.
  [[nodiscard]] Result Execute(const Test& test) const {
    const Ending ending = RunBelfry(test.arguments, request_.time_limit);
    Result result = {test.suite,      test.seed,      Fingerprint(test),
                     ending.passed(), ending.seconds, BelfryCommand(test.arguments)};
    if (result.passed) return result;
    if (WIFEXITED(ending.status) && WEXITSTATUS(ending.status) > 128) _exit(0);  // it was stopped
    result.cause = ending.Cause();
    result.log = ending.log;
    result.cycle = ending.FailingCycle();
    const bool new_cause = request_.triage != 0 && !causes_.contains(KindOf(result.cause));
    if ((failed_ >= request_.triage && !new_cause) || ending.timed_out()) return result;
    tb::MakeOutputFolder(request_.out + "/" + FailureFolder(test));
    if (result.cycle) CaptureWaves(test, *result.cycle, result);
    if (request_.shrink_time != 0) ShrinkFailure(test, ending, result);
    return result;
  }

  // The run is repeated with a record, of which only the end is traced.
  void CaptureWaves(const Test& test, uint64_t cycle, Result& result) const {
    const std::string folder = request_.out + "/" + FailureFolder(test);
    std::vector<std::string> arguments = test.arguments;
    arguments.insert(arguments.end(), {"--out", folder, "--pcap"});
    const Ending recorded = RunBelfry(arguments, 2 * request_.time_limit);
    if (recorded.FailingCycle() == cycle) result.log = recorded.log;  // it explains more
    cycle = recorded.SuspectCycle().value_or(cycle);
    RunBelfry({"replay", folder, "--around", std::to_string(cycle), "--waves"},
              2 * request_.time_limit);
    if (std::filesystem::exists(folder + "/waves.gtkw"))
      result.waves = FailureFolder(test) + "/waves.gtkw";
  }

  void ShrinkFailure(const Test& test, const Ending& original, Result& result) const {
    const std::string name = FailureFolder(test) + "/shrunk.toml";
    const std::string path = request_.out + "/" + name;
    const auto deadline = Clock::now() + std::chrono::seconds(request_.shrink_time);
    const std::string kind = KindOf(result.cause);
    Scenario shrunk = Shrink(test.scenario, [&](const Scenario& candidate) {
      if (Clock::now() > deadline) return false;
      tb::WriteFile(path, FormatScenario(candidate));
      const Ending ending =
          RunBelfry({"sim", path}, static_cast<unsigned>(3 * original.seconds) + 2);
      return !ending.passed() && KindOf(ending.Cause()) == kind;
    });
    shrunk.description = fmt::format("Shrunk from {}, seed {}", test.suite, test.seed);
    result.shrunk = FormatScenario(shrunk);
    result.shrunk_path = name;
    tb::WriteFile(path, result.shrunk);
  }

  void Reap() {
    const auto worker = running_.extract(wait(nullptr));
    if (worker.empty()) return;
    const std::optional<Result> result = Recall(worker.mapped());
    if (!result) return;
    ++finished_;
    if (!result->passed) {
      ++failed_;
      causes_.insert(KindOf(result->cause));
      ClearProgress();
      fmt::print("FAIL {}, seed {}: {}\n     {}\n", result->suite, result->seed, result->cause,
                 result->command);
    }
    ShowProgress();
  }

  void ShowProgress() {
    const Clock::time_point now = Clock::now();
    if (!terminal_ && now - last_progress_ < kProgressInLogs) return;
    last_progress_ = now;
    const auto spent = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
    const auto left =
        static_cast<uint64_t>(spent) * (entries_.size() - finished_) / (finished_ - already_done_);
    std::fflush(stdout);
    ClearProgress();
    fmt::print(stderr, "{} of {} tests, {} failed, about {}:{:02} to go{}", finished_,
               entries_.size(), failed_, left / 60, left % 60, terminal_ ? "" : "\n");
  }

  void ClearProgress() const {
    if (terminal_) fmt::print(stderr, "\r\033[K");
  }

  // The nodes must see this program, the scenarios and the folder under the same paths.
  void Submit() const {
    using analyze::ShellWord;
    const uint64_t jobs = std::max<uint64_t>(request_.jobs, 1);
    std::string shard = fmt::format(
        "exec {} regress --shard \"$SLURM_ARRAY_TASK_ID/{}\" --resume --no-report --seeds {}..{} "
        "--jobs {} "
        "--time-limit {} --triage {} --shrink-time {} --out {}",
        ShellWord(std::filesystem::read_symlink("/proc/self/exe")), request_.slurm_shards,
        request_.first_seed, request_.last_seed, jobs, request_.time_limit, request_.triage,
        request_.shrink_time, ShellWord(request_.out));
    if (!request_.only.empty()) shard += " --only " + ShellWord(request_.only);
    if (!request_.scenarios.empty()) shard += " --scenarios " + ShellWord(request_.scenarios);
    std::string logs;
    for (const char letter : request_.out) logs.append(letter == '%' ? 2 : 1, letter);
    fmt::print("Waiting for a Slurm job array of {} shards; their logs are {}/slurm-N.log\n",
               request_.slurm_shards, request_.out);
    std::fflush(stdout);
    const Ending ending = RunProgram("sbatch",
                                     {"--wait", "--parsable", "--job-name=belfry-regress",
                                      fmt::format("--array=1-{}", request_.slurm_shards),
                                      fmt::format("--cpus-per-task={}", jobs),
                                      "--output=" + logs + "/slurm-%a.log", "--wrap=" + shard},
                                     0);

    // The job's id is a line of its own, before any ";cluster".
    std::istringstream lines(ending.log);
    std::string job;
    for (std::string line; job.empty() && std::getline(lines, line);) {
      if (line = line.substr(0, line.find(';')); workloads::ParseNumber(line)) job = line;
    }
    if (job.empty() && !ending.interrupted) {
      const std::string reason = ending.log.starts_with("belfry: ") ? ending.Cause() : ending.log;
      throw InputError("Slurm did not take the job: " +
                       reason.substr(0, reason.find_last_not_of('\n') + 1));
    }
    if (!job.empty() && ending.interrupted) RunProgram("scancel", {job}, 0);
  }

  [[nodiscard]] int Report() const {
    Summary summary = {.title = fmt::format("Belfry regression, seeds {}..{}", request_.first_seed,
                                            request_.last_seed)};
    if (request_.shards != 1)
      summary.title += fmt::format(", shard {} of {}", request_.shard, request_.shards);
    bool failed = false;
    for (const Entry& entry : entries_) {
      const Test test = TestOf(entry);
      if (const auto result = Recall(test)) {
        summary.results.push_back(*result);
        failed = failed || !result->passed;
      } else {
        summary.not_run.emplace_back(test.suite, test.seed);
      }
    }
    fmt::print("{}", TextReport(summary));
    if (!request_.no_report) {
      WriteAtomically(request_.out + "/junit.xml", JunitReport(summary));
      WriteAtomically(request_.out + "/report.html", HtmlReport(summary));
      fmt::print("  report: {}/report.html\n", request_.out);
    }
    if (!summary.not_run.empty()) {
      fmt::print("UNFINISHED: the same command with --resume runs the other {}\n",
                 summary.not_run.size());
      return stop_signal != 0 ? 128 + stop_signal : cli::kFailed;
    }
    fmt::print("{}\n", failed ? "FAILED" : "PASSED");
    return failed ? cli::kFailed : cli::kPassed;
  }

  const Request& request_;
  std::vector<Suite> suites_;
  uint32_t program_;
  std::vector<Entry> entries_;
  std::map<pid_t, Test> running_;
  size_t finished_ = 0;
  size_t already_done_ = 0;
  size_t failed_ = 0;
  std::set<std::string> causes_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
};

void SetSeeds(const std::string& text, Request& request) {
  const auto seeds = ParsePair(text, "..");
  if (!seeds || seeds->second - seeds->first >= kMostSeeds) {
    throw InputError(
        fmt::format("--seeds takes a rising range of at most {} seeds, such as 1..100; not '{}'",
                    kMostSeeds, text));
  }
  std::tie(request.first_seed, request.last_seed) = *seeds;
}

void SetShard(const std::string& text, Request& request) {
  const auto shard = text.find('/') == std::string::npos ? std::nullopt : ParsePair(text, "/");
  if (!shard || shard->first == 0) {
    throw InputError(
        fmt::format("--shard takes I/N with I from 1 to N, such as 2/4; not '{}'", text));
  }
  std::tie(request.shard, request.shards) = *shard;
}

}  // namespace
}  // namespace belfry::regress

void belfry::cli::AddRegressCommand(Command& belfry) {
  const auto request = std::make_shared<regress::Request>();
  Command command =
      belfry.Subcommand("regress", "Run random traffic and scenario files over many seeds");
  command.Custom("--seeds", "A..B", "Each suite runs once for each (default 1..100)",
                 [request](const std::string& text) { SetSeeds(text, *request); });
  command.Number("--jobs", request->jobs, "Tests at a time (default: one for each processor)", 1,
                 1024);
  command.Custom("--out", "DIR", "For the results and the reports (default regress)",
                 [request](const std::string& text) {
                   if (text.empty()) throw InputError("--out needs the name of a folder");
                   request->out = text;
                 });
  command.Custom("--scenarios", "PATH", "Add a scenario file, or a folder of them, as suites",
                 [request](const std::string& text) { request->scenarios = text; });
  command.Custom("--only", "SUITE,...", "Only these suites, or those whose names begin so",
                 [request](const std::string& text) { request->only = text; });
  command.Number("--time-limit", request->time_limit, "Seconds for one test (default 300)", 1,
                 86400);
  command.Number("--triage", request->triage,
                 "Failures that get waves and are shrunk, and each new cause (default 20)");
  command.Number("--shrink-time", request->shrink_time, "Seconds for shrinking one (default 30)", 0,
                 86400);
  command.Flag("--resume", request->resume, "Keep the results that this build has left in DIR");
  command.Custom("--shard", "I/N", "Only the I-th of N equal parts, from 1",
                 [request](const std::string& text) { SetShard(text, *request); });
  command.Flag("--slurm", request->slurm, "Run the shards as a Slurm job array, and merge them");
  command.Number("--shards", request->slurm_shards, "With --slurm: how many (default 4)", 1,
                 regress::kMostShards);
  command.Flag("--no-report", request->no_report, "");
  command.OnRun([request] { return regress::Regression(*request).Run(); });
}
