#include "tb/regress/runner.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <set>
#include <system_error>

#include "sw/base/failure.h"
#include "tb/core/crew.h"
#include "tb/record/output_folder.h"
#include "tb/regress/child.h"
#include "tb/regress/result_store.h"
#include "tb/regress/slurm.h"
#include "tb/regress/triage.h"

namespace belfry::regress {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kProgressInLogs = std::chrono::seconds(30);
constexpr int kPassed = 0;
constexpr int kFailed = 1;
constexpr int kCannotWrite = 2;
constexpr int kSignalled = 128;

volatile std::sig_atomic_t stop_signal = 0;

// Without SA_RESTART, so that a wait ends.
void OnStop(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
}

// In order, and each once.
std::vector<uint64_t> SeedsOf(const Request& request) {
  std::vector<uint64_t> seeds;
  for (const auto& [first, last] : request.seeds) {
    for (uint64_t n = 0; n <= last - first; ++n) seeds.push_back(first + n);
  }
  std::sort(seeds.begin(), seeds.end());
  seeds.erase(std::unique(seeds.begin(), seeds.end()), seeds.end());
  return seeds;
}

std::string TitleOf(const Request& request) {
  std::vector<std::string> ranges;
  ranges.reserve(request.seeds.size());
  for (const auto& [first, last] : request.seeds) {
    ranges.push_back(fmt::format("{}..{}", first, last));
  }
  std::string title = fmt::format("Belfry regression, seeds {}", fmt::join(ranges, ", "));
  if (request.shards == 1) return title;
  return fmt::format("{}, shard {} of {}", title, request.shard, request.shards);
}

// A mistake in a file is the user's to mend, and not a hundred failures of the design.
std::vector<Suite> CheckedSuites(const Request& request) {
  if (request.slurm && request.shards != 1) {
    throw InputError("--slurm makes its own shards; give it --shards N");
  }
  std::vector<Suite> suites = ChooseSuites(request.scenarios, request.only);
  for (const Suite& suite : suites) {
    if (suite.file.empty()) continue;
    std::vector<std::string> arguments = suite.make(request.seeds.front().first).arguments;
    arguments.emplace_back("--dry-run");
    const Ending ending = RunBelfry(arguments, request.time_limit);
    if (ending.refused()) throw InputError(ending.Cause());
  }
  return suites;
}

struct Entry {
  size_t suite = 0;
  uint64_t seed = 0;
};

std::vector<Entry> EntriesOf(const Request& request, const std::vector<Suite>& suites) {
  std::vector<Entry> entries;
  const std::vector<uint64_t> seeds = SeedsOf(request);
  for (size_t n = 0; n < seeds.size(); ++n) {
    for (size_t suite = 0; suite < suites.size(); ++suite) {
      if (n != 0 && suites[suite].has_own_seed) continue;
      // A shard takes some of every suite, since suites differ in cost.
      if ((n + suite) % request.shards == request.shard - 1) entries.push_back({suite, seeds[n]});
    }
  }
  return entries;
}

void ListTests(const Request& request) {
  const std::vector<Suite> suites = CheckedSuites(request);
  for (const Entry& entry : EntriesOf(request, suites)) {
    const Test test = suites[entry.suite].make(entry.seed);
    fmt::print("{}: {}\n", test.name(), BelfryCommand(test.arguments));
  }
}

// The one that submits to Slurm counts as shard 0.
tb::OutputFolder FolderOf(const Request& request) {
  if (request.slurm) return tb::OutputFolder::Shared(request.out, 0);
  if (request.shards != 1) return tb::OutputFolder::Shared(request.out, request.shard);
  return tb::OutputFolder(request.out, tb::OutputFolder::Owner::kRegression);
}

class Regression {
 public:
  explicit Regression(const Request& request)
      : request_(request),
        suites_(CheckedSuites(request)),
        folder_(FolderOf(request)),
        store_(request.out),
        entries_(EntriesOf(request, suites_)) {}

  int Run() {
    const std::vector<Entry> pending = Prepare();
    finished_ = already_done_ = entries_.size() - pending.size();
    if (finished_ != 0) fmt::print("{} of {} tests are already done\n", finished_, entries_.size());
    OnStop([](int signal) { stop_signal = signal; });
    if (request_.slurm && !pending.empty()) {
      RunThroughSlurm(request_, folder_);
    } else {
      RunHere(pending);
    }
    return Report();
  }

 private:
  [[nodiscard]] Test TestOf(const Entry& entry) const {
    return suites_[entry.suite].make(entry.seed);
  }

  // Returns the tests to run. All that can refuse the command comes before the first change.
  std::vector<Entry> Prepare() {
    if (!request_.no_report) {
      for (const char* name : {"junit.xml", "report.html"}) folder_.CheckFree(name);
    }
    std::vector<Entry> pending;
    for (const Entry& entry : entries_) {
      const Test test = TestOf(entry);
      // A time-out says more about the machine and the limit than about the test.
      const auto earlier = request_.resume ? store_.Recall(test) : std::nullopt;
      if (earlier && !earlier->timed_out()) continue;
      store_.CheckClearable(test, suites_);
      pending.push_back(entry);
    }
    tb::MakeOutputFolder(store_.PathOf("results"));
    size_t kept = 0;
    for (const Entry& entry : pending) kept += store_.Clear(TestOf(entry)) ? 1 : 0;
    if (kept != 0) {
      fmt::print("Moved {} of an earlier run's failures to {}\n", kept, store_.PathOf("earlier"));
    }
    return pending;
  }

  void RunHere(const std::vector<Entry>& pending) {
    const uint64_t jobs = request_.jobs != 0 ? request_.jobs : tb::Processors();
    for (auto next = pending.begin(); next != pending.end() || !running_.empty();) {
      if (stop_signal != 0 || cannot_write_) {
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
      RunTest(test, request_, store_, [&](const Result& result) {
        return failed_ < request_.triage || !groups_.contains(GroupOf(result));
      });
    } catch (const std::exception& error) {
      fmt::print(stderr, "belfry: {}: {}\n", test.name(), error.what());
      _exit(kCannotWrite);
    }
    _exit(kPassed);
  }

  void Reap() {
    int status = 0;
    const auto worker = running_.extract(wait(&status));
    if (worker.empty()) return;
    cannot_write_ = cannot_write_ || (WIFEXITED(status) && WEXITSTATUS(status) == kCannotWrite);
    const std::optional<Result> result = store_.Recall(worker.mapped());
    if (!result) return;
    ++finished_;
    if (!result->passed) {
      ++failed_;
      groups_.insert(GroupOf(*result));
      ClearProgress();
      fmt::print("FAIL {}, seed {}: {}\n", result->suite, result->seed, result->cause);
      if (!result->likely_cause.empty())
        fmt::print("     likely cause: {}\n", result->likely_cause);
      fmt::print("     {}\n", result->command);
    }
    ShowProgress();
  }

  void ShowProgress() {
    std::fflush(stdout);
    const Clock::time_point now = Clock::now();
    if (!terminal_ && now - last_progress_ < kProgressInLogs) return;
    last_progress_ = now;
    const auto spent = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
    const auto left =
        static_cast<uint64_t>(spent) * (entries_.size() - finished_) / (finished_ - already_done_);
    ClearProgress();
    fmt::print(stderr, "{} of {} tests, {} failed, about {}:{:02} to go{}", finished_,
               entries_.size(), failed_, left / 60, left % 60, terminal_ ? "" : "\n");
  }

  void ClearProgress() const {
    if (terminal_) fmt::print(stderr, "\r\033[K");
  }

  int Report() {
    Summary summary = {.title = TitleOf(request_)};
    bool failed = false;
    for (const Entry& entry : entries_) {
      const Test test = TestOf(entry);
      if (const auto result = store_.Recall(test)) {
        summary.results.push_back(*result);
        failed = failed || !result->passed;
      } else {
        summary.not_run.emplace_back(test.suite, test.seed);
      }
    }
    fmt::print("{}", TextReport(summary));
    if (!request_.no_report) {
      folder_.Write("junit.xml", JunitReport(summary));
      folder_.Write("report.html", HtmlReport(summary));
      fmt::print("  report: {}/report.html\n", request_.out);
    }
    if (!summary.not_run.empty()) {
      fmt::print("UNFINISHED: the same command with --resume runs the other {}\n",
                 summary.not_run.size());
      if (cannot_write_) return kCannotWrite;
      return stop_signal != 0 ? kSignalled + stop_signal : kFailed;
    }
    fmt::print("{}\n", failed ? "FAILED" : "PASSED");
    return failed ? kFailed : kPassed;
  }

  const Request& request_;
  std::vector<Suite> suites_;
  tb::OutputFolder folder_;
  ResultStore store_;
  std::vector<Entry> entries_;
  std::map<pid_t, Test> running_;
  size_t finished_ = 0;
  size_t already_done_ = 0;
  size_t failed_ = 0;
  std::set<std::string> groups_;
  bool cannot_write_ = false;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
};

}  // namespace

int RunRegression(const Request& request) {
  if (!request.list) return Regression(request).Run();
  ListTests(request);
  return kPassed;
}

}  // namespace belfry::regress
