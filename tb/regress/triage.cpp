#include "tb/regress/triage.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "sw/base/failure.h"
#include "tb/record/output_folder.h"
#include "tb/record/replay.h"
#include "tb/regress/child.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/shrink.h"

namespace belfry::regress {
namespace {

using Clock = std::chrono::steady_clock;
using workloads::Scenario;

// A run with open gates also evaluates every idle cycle, so one that waits for long time-outs would
// never end. It gets this many times the failure's seconds, and some more if a gate is suspect.
constexpr uint64_t kSecondsForSuspect = 10;
constexpr double kOpenGatesSlowdown = 20;
// A fault can lie unseen for long, and nobody is there to ask for more waves.
constexpr const char* kCyclesBefore = "10000";

class Triage {
 public:
  Triage(const Test& test, const Request& request, const ResultStore& store, Result& result)
      : test_(test),
        request_(request),
        result_(result),
        name_(ResultStore::FailureFolder(test)),
        folder_(store.PathOf(name_)) {}

  // Repeats the run with a record, from which it explains itself.
  void Diagnose() {
    if (!result_.cycle) return;
    const Ending recorded = RunWith({"--out=" + folder_, "--pcap"}, 2 * request_.time_limit);
    if (recorded.refused()) throw InputError(recorded.Cause());
    if (recorded.FailingCycle() != result_.cycle) return;
    result_.log = recorded.log;
    result_.likely_cause = recorded.LikelyCause();
    result_.block = recorded.LikelyBlock();
    result_.waves_cycle = recorded.SuspectCycle().value_or(*result_.cycle);
    TryOpenGates();
  }

  void KeepEvidence() {
    if (result_.waves_cycle) WriteWaves(*result_.waves_cycle);
    tb::OutputFolder folder(folder_, tb::OutputFolder::Owner::kRegression);
    folder.Adopt();
    if (request_.shrink_time != 0) ShrinkInto(folder);
  }

  void DropEvidence() {
    if (std::filesystem::exists(folder_)) tb::OutputFolder(folder_).Remove();
  }

 private:
  [[nodiscard]] Ending RunWith(const std::vector<std::string>& more, uint64_t time_limit) const {
    std::vector<std::string> arguments = test_.arguments;
    arguments.insert(arguments.end(), more.begin(), more.end());
    return RunBelfry(arguments, time_limit);
  }

  // A gate that stops logic with work to do can show as anything. Sound RTL does the same in every
  // cycle with its gates open, so a replay tells where it went wrong, and a run whether that was
  // all.
  void TryOpenGates() {
    tb::ChunkReader record(folder_);
    const std::optional<Failure> difference = tb::Replay(record, {.ungated = true}).difference;
    const uint64_t limit = static_cast<uint64_t>(kOpenGatesSlowdown * result_.seconds) +
                           (difference ? kSecondsForSuspect : 1);
    const bool cured = RunWith({"--no-skip"}, std::min(request_.time_limit, limit)).passed();
    if (!cured && !difference) return;
    result_.block = kClockGate;
    result_.likely_cause = fmt::format(
        "a clock gate or an idle signal stops logic that has work: with every gate open "
        "(--no-skip) "
        "the run {}",
        cured ? "passes" : "goes another way");
    if (!difference) return;
    result_.likely_cause += fmt::format("; the first difference is at {}", difference->what());
    result_.waves_cycle = difference->cycle();
  }

  void WriteWaves(uint64_t cycle) {
    const Ending replay = RunBelfry({"replay", "--around", std::to_string(cycle), "--before",
                                     kCyclesBefore, "--waves", AsOperand(folder_)},
                                    2 * request_.time_limit);
    if (replay.refused() && replay.Cause().starts_with("cannot write")) {
      throw InputError(replay.Cause());
    }
    if (std::filesystem::exists(folder_ + "/waves.gtkw")) result_.waves = name_ + "/waves.gtkw";
  }

  void ShrinkInto(tb::OutputFolder& folder) {
    const auto deadline = Clock::now() + std::chrono::seconds(request_.shrink_time);
    const std::string kind = KindOf(result_.cause);
    Scenario shrunk = Shrink(test_.scenario, [&](const Scenario& candidate) {
      if (Clock::now() > deadline) return false;
      folder.Write("shrunk.toml", FormatScenario(candidate));
      const Ending ending = RunBelfry({"sim", AsOperand(folder_ + "/shrunk.toml")},
                                      static_cast<unsigned>(3 * result_.seconds) + 2);
      return !ending.passed() && KindOf(ending.Cause()) == kind;
    });
    shrunk.description = fmt::format("Shrunk from {}, seed {}", test_.suite, test_.seed);
    result_.shrunk = FormatScenario(shrunk);
    result_.shrunk_path = name_ + "/shrunk.toml";
    folder.Write("shrunk.toml", result_.shrunk);
  }

  const Test& test_;
  const Request& request_;
  Result& result_;
  std::string name_;
  std::string folder_;
};

}  // namespace

void RunTest(const Test& test, const Request& request, const ResultStore& store,
             const std::function<bool(const Result&)>& deserves_evidence) {
  const Ending ending = RunBelfry(test.arguments, request.time_limit);
  if (ending.stopped()) return;
  Result result = {.suite = test.suite,
                   .seed = test.seed,
                   .passed = ending.passed(),
                   .seconds = ending.seconds,
                   .command = BelfryCommand(test.arguments)};
  if (!result.passed) {
    result.cause = ending.Cause();
    result.log = ending.log;
    result.cycle = ending.FailingCycle();
  }
  if (!result.passed && !result.timed_out() && request.triage != 0) {
    Triage triage(test, request, store, result);
    triage.Diagnose();
    if (deserves_evidence(result)) {
      triage.KeepEvidence();
    } else {
      triage.DropEvidence();
    }
  }
  store.Save(test, result);
}

}  // namespace belfry::regress
