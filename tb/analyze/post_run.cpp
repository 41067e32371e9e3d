#include "tb/analyze/post_run.h"

#include <fmt/core.h>

#include <tuple>

#include "sw/base/failure.h"
#include "tb/analyze/explain.h"
#include "tb/analyze/text.h"
#include "tb/analyze/trigger.h"
#include "tb/analyze/views.h"
#include "tb/record/replay.h"

namespace belfry::analyze {
namespace {

void CaptureTrigger(tb::ChunkReader& record, const tb::Options& options,
                    const std::string& trigger) {
  const std::optional<Step> step = Trigger(trigger).Find(record);
  if (!step) {
    fmt::print(stderr, "belfry: the run had no {} event, so there are no waves\n", trigger);
    return;
  }
  WaveWindow window{.focus = step->cycle};
  std::tie(window.from, window.to) =
      tb::WindowAround(record, step->cycle, kCyclesBeforeTrigger, kCyclesAfterTrigger);
  tb::Replay(record, {.from = window.from, .to = window.to, .waves = options.out + "/waves.fst"});
  WriteViews(options.out, options.hosts, &record, window);
  fmt::print(stderr, "belfry: triggered at cycle {} on host {} ({}); see gtkwave {}\n", step->cycle,
             step->host, step->name, ShellWord(options.out + "/waves.gtkw"));
}

}  // namespace

void CheckTrigger(const std::string& trigger, const tb::Options& options) {
  if (trigger.empty()) return;
  std::ignore = Trigger(trigger);
  if (options.out.empty()) throw InputError("--waves-on needs --out DIR");
  if (!options.record) throw InputError("--waves-on needs the record; leave out --no-record");
  if (options.waves) throw InputError("give --waves for the whole run or --waves-on, not both");
}

void PostRun(const tb::Options& options, const std::string& trigger, bool failed) {
  if (options.out.empty() || !options.record) {
    if (options.waves) WriteViews(options.out, options.hosts, nullptr, {});
    if (failed) fmt::print(stderr, "belfry: to debug it, record it: run it again with --out DIR\n");
    return;
  }
  if (!failed && !options.waves && trigger.empty()) return;

  tb::ChunkReader record(options.out);
  const Explanation explanation = failed ? Explain(record, 0) : Explanation{};
  if (options.waves) WriteViews(options.out, options.hosts, &record, {.focus = explanation.cycle});
  if (!trigger.empty()) CaptureTrigger(record, options, trigger);
  if (!explanation.likely_cause.empty()) {
    fmt::print(stderr, "belfry: likely cause: {}\n", explanation.likely_cause);
  }
  if (explanation.cycle) {
    fmt::print(stderr,
               "  in words:  {0} explain {1}\n  in waves:  {0} replay {1} --around {2} --open\n",
               ProgramName(), ShellWord(options.out), *explanation.cycle);
  }
}

}  // namespace belfry::analyze
