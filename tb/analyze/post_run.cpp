#include "tb/analyze/post_run.h"

#include <fmt/core.h>

#include <tuple>

#include "sw/base/failure.h"
#include "tb/analyze/explain.h"
#include "tb/analyze/replay_session.h"
#include "tb/analyze/text.h"
#include "tb/analyze/trigger.h"
#include "tb/analyze/views.h"
#include "tb/analyze/wave_reader.h"

namespace belfry::analyze {
namespace {

void CaptureTrigger(tb::ChunkReader& record, const std::string& folder,
                    const std::string& trigger) {
  try {
    const ReplayReport report = RunReplay(record, {.folder = folder, .trigger = trigger});
    fmt::print(stderr, "belfry: triggered at {}; see gtkwave {}\n", report.trigger,
               ShellWord(report.view));
  } catch (const Failure&) {
    fmt::print(stderr, "belfry: the run had no {} event, so there are no waves\n", trigger);
  }
}

void Print(const Explanation& explanation, const std::string& folder) {
  if (!explanation.likely_cause.empty()) {
    fmt::print(stderr, "belfry: likely cause: {}\n", explanation.likely_cause);
  }
  if (explanation.block) fmt::print(stderr, "belfry: likely block: {}\n", Name(*explanation.block));
  if (explanation.cycle) {
    fmt::print(stderr,
               "  in words:  {0} explain {1}\n  in waves:  {0} replay {1} --around {2} --open\n",
               ProgramName(), ShellWord(folder), *explanation.cycle);
  }
}

bool IsRecorded(const tb::Options& options) { return !options.out.empty() && options.record; }

}  // namespace

void CheckTrigger(const std::string& trigger, const tb::Options& options) {
  if (trigger.empty()) return;
  std::ignore = Trigger(trigger, options.hosts);
  if (options.out.empty()) throw InputError("--waves-on needs --out DIR");
  if (!options.record) throw InputError("--waves-on needs the record; leave out --no-record");
  if (options.waves) throw InputError("give --waves for the whole run or --waves-on, not both");
}

void PostRun(const tb::Options& options, const std::string& trigger, bool failed) {
  if (options.waves) CheckWavesAreWhole(options.out + "/waves.fst");
  if (!IsRecorded(options)) {
    if (options.waves) WriteViews(options.out, options.hosts, nullptr, {});
    if (failed) fmt::print(stderr, "belfry: to debug it, record it: run it again with --out DIR\n");
    return;
  }
  if (!failed && !options.waves && trigger.empty()) return;

  tb::ChunkReader record(options.out);
  const Explanation explanation = failed ? Explain(record, 0) : Explanation{};
  if (options.waves) WriteViews(options.out, options.hosts, &record, {.focus = explanation.cycle});
  if (!trigger.empty()) CaptureTrigger(record, options.out, trigger);
  Print(explanation, options.out);
}

void ExplainProgramFailure(const tb::Options& options) {
  if (!IsRecorded(options)) return;
  tb::ChunkReader record(options.out);
  const Explanation explanation = Explain(record, 0);
  if (!explanation.likely_cause.empty()) Print(explanation, options.out);
}

}  // namespace belfry::analyze
