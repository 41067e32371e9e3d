// `belfry replay`, `belfry log` and `belfry explain`.
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <tuple>

#include "sw/cli/command.h"
#include "sw/workloads/workload.h"
#include "tb/analyze/explain.h"
#include "tb/analyze/log.h"
#include "tb/analyze/text.h"
#include "tb/analyze/trigger.h"
#include "tb/analyze/views.h"
#include "tb/record/output_folder.h"
#include "tb/record/replay.h"

namespace belfry::cli {
namespace {

using analyze::ShellWord;

constexpr uint64_t kAbsent = tb::kNever;
constexpr uint64_t kEntriesShown = 20;

struct ReplayOptions {
  std::string folder;
  std::string out;
  uint64_t from = kAbsent;
  uint64_t to = kAbsent;
  uint64_t around = kAbsent;
  std::string trigger;
  bool waves = false;
  bool pcap = false;
  bool open = false;
};

struct LogOptions {
  std::string folder;
  uint64_t host = kAbsent;
  uint64_t qpn = kAbsent;
  bool timeline = false;
  std::string timeline_file;
};

struct ExplainOptions {
  std::string folder;
  bool all = false;
};

tb::ChunkReader Open(const std::string& folder) {
  if (folder.empty()) throw InputError("name the folder that a run's --out wrote");
  tb::ChunkReader record(folder);
  if (record.complete()) return record;
  if (record.end_cycle() == 0) {
    throw InputError(record.path() + " is cut short before its first cycles");
  }
  fmt::print(stderr, "belfry: {} is cut short; it reaches cycle {}\n", record.path(),
             record.end_cycle() - 1);
  return record;
}

// Nothing if the trigger never fires.
std::optional<analyze::WaveWindow> ChooseWindow(const ReplayOptions& options,
                                                tb::ChunkReader& record) {
  const bool ranged = options.from != kAbsent || options.to != kAbsent;
  if (int{ranged} + int{options.around != kAbsent} + int{!options.trigger.empty()} > 1) {
    throw InputError("give only one of --from and --to, --around, and --waves-on");
  }
  analyze::WaveWindow window{.from = options.from == kAbsent ? 0 : options.from, .to = options.to};
  if (options.around != kAbsent) window.focus = options.around;
  if (window.to < window.from) throw InputError("--to is before --from");
  if (const uint64_t cycle = window.focus.value_or(window.from); cycle > record.end_cycle()) {
    throw InputError(
        fmt::format("the record ends at cycle {}, before cycle {}", record.end_cycle(), cycle));
  }
  if (!options.trigger.empty()) {
    const std::optional<analyze::Step> step = analyze::Trigger(options.trigger).Find(record);
    if (!step) return std::nullopt;
    fmt::print("Triggered at cycle {} on host {}: {}{}{}\n", step->cycle, step->host, step->name,
               step->detail.empty() ? "" : ": ", step->detail);
    window.focus = step->cycle;
  }
  if (window.focus) {
    std::tie(window.from, window.to) = tb::WindowAround(
        record, *window.focus, analyze::kCyclesBeforeTrigger, analyze::kCyclesAfterTrigger);
  }
  return window;
}

// What the run itself wrote is never replaced.
std::string ChooseFolder(const ReplayOptions& options, const tb::RecordHeader& header, bool waves) {
  if (!options.out.empty()) return options.out;
  const bool clash = (waves && header.wrote_waves != 0) || (options.pcap && header.wrote_pcap != 0);
  return clash ? options.folder + "/replay" : options.folder;
}

void PrintVerdict(const ReplayOptions& options, const tb::ReplayResult& result, bool waves) {
  if (!result.same_rtl) {
    fmt::print("The RTL has changed since the record was made, so the replay began at reset.\n");
  }
  fmt::print("Replayed {} evaluated cycles, from cycle {} to {}.\n", result.evaluated,
             result.started, std::max<uint64_t>(result.ended, 1) - 1);
  if (result.assertion) fmt::print("Stopped at {}\n", result.assertion->what());
  if (result.difference) fmt::print("First difference at {}\n", result.difference->what());
  const std::optional<Failure>& stop = result.difference ? result.difference : result.assertion;
  if (!stop) {
    fmt::print("Every output of the RTL is as recorded.\n");
  } else if (!waves) {
    fmt::print("In waves: {} replay {} --around {} --open\n", analyze::ProgramName(),
               ShellWord(options.folder), stop->cycle());
  }
}

int RunReplay(const ReplayOptions& options) {
  tb::ChunkReader record = Open(options.folder);
  const std::optional<analyze::WaveWindow> window = ChooseWindow(options, record);
  if (!window) {
    fmt::print(stderr, "belfry: the record has no {} event\n", options.trigger);
    return kFailed;
  }
  const bool waves = options.waves || options.open || window->focus;
  const std::string out = ChooseFolder(options, record.header(), waves);
  if (waves || options.pcap) tb::MakeOutputFolder(out);

  std::optional<Terminal> terminal(std::in_place);
  const tb::ReplayRequest request{
      .from = window->from,
      .to = window->to,
      .waves = waves ? out + "/waves.fst" : "",
      .capture = options.pcap ? out + "/wire.pcap" : "",
      .attend = [&](uint64_t cycle, uint64_t evaluated) { terminal->Attend(cycle, evaluated); }};
  const tb::ReplayResult result = tb::Replay(record, request);
  terminal.reset();
  PrintVerdict(options, result, waves);
  const int status = result.difference || result.assertion ? kFailed : kPassed;
  if (options.pcap) fmt::print("Capture: {}\n", request.capture);
  if (!waves) return status;
  if (result.in_window == 0) {
    if (status == kFailed) return status;
    throw InputError(
        "the hardware was idle in all of those cycles, so there are no waves; "
        "--around CYCLE finds the nearest activity");
  }

  analyze::WriteViews(out, record.header().hosts, &record, *window);
  const std::string view = out + "/waves.gtkw";
  fmt::print("Waves: gtkwave {}\n", ShellWord(view));
  if (!options.open) return status;
  std::fflush(stdout);
  execlp("gtkwave", "gtkwave", "--", view.c_str(), nullptr);
  throw InputError(fmt::format("cannot start gtkwave: {}", std::strerror(errno)));
}

int RunLog(const LogOptions& options) {
  tb::ChunkReader record = Open(options.folder);
  analyze::LogFilter filter;
  if (options.host != kAbsent) filter.host = options.host;
  if (options.qpn != kAbsent) filter.qpn = options.qpn;
  uint64_t shown = 0;
  if (options.timeline || !options.timeline_file.empty()) {
    const std::string path =
        options.timeline_file.empty() ? options.folder + "/timeline.json" : options.timeline_file;
    shown = analyze::WriteTimeline(record, filter, path);
    fmt::print("Wrote {}; open it in Perfetto.\n", path);
  } else {
    shown = analyze::PrintLog(record, filter, stdout);
  }
  if (shown == 0) fmt::print(stderr, "belfry: nothing in the record fits\n");
  return kPassed;
}

int RunExplain(const ExplainOptions& options) {
  tb::ChunkReader record = Open(options.folder);
  const analyze::Explanation explanation =
      analyze::Explain(record, options.all ? UINT64_MAX : kEntriesShown);
  fmt::print("{}", explanation.text);
  if (explanation.cycle) {
    fmt::print("\nIn waves: {} replay {} --around {} --open\n", analyze::ProgramName(),
               ShellWord(options.folder), *explanation.cycle);
  }
  return kPassed;
}

}  // namespace

void AddDebugCommands(Command& belfry) {
  const char* const folder_help = "The folder that a run's --out wrote";

  const auto replay = std::make_shared<ReplayOptions>();
  Command command =
      belfry.Subcommand("replay", "Run a record again, and compare the RTL's outputs");
  command.Text("DIR", replay->folder, folder_help);
  command.Number("--from", replay->from, "First cycle of the waves and the capture", 0,
                 kAbsent - 1);
  command.Number("--to", replay->to, "Last cycle", 0, kAbsent - 1);
  command.Number("--around", replay->around, "Waves around this cycle", 0, kAbsent - 1);
  command.Text("--waves-on", replay->trigger, "Waves around the first such event, as for sim");
  command.Flag("--waves", replay->waves, "Write waves.fst and its views");
  command.Flag("--open", replay->open, "The same, then start GTKWave");
  command.Flag("--pcap", replay->pcap, "Write wire.pcap");
  command.Text("--out", replay->out, "Where: DIR by default, or DIR/replay if the run wrote them");
  command.OnRun([replay] { return RunReplay(*replay); });

  const auto log = std::make_shared<LogOptions>();
  command = belfry.Subcommand("log", "Show each request's life, from posted to polled");
  command.Text("DIR", log->folder, folder_help);
  command.Number("--qp", log->qpn, "Only this QP number", 1, 0xffffff);
  command.Number("--host", log->host, "Only this host", 0, tb::kMaxHosts - 1);
  command.Flag("--timeline", log->timeline, "Write it to DIR/timeline.json, for Perfetto");
  command.Text("--timeline-file", log->timeline_file, "The same, to this file");
  command.OnRun([log] { return RunLog(*log); });

  const auto explain = std::make_shared<ExplainOptions>();
  command = belfry.Subcommand("explain", "Say why requests failed, or what a hang waits for");
  command.Text("DIR", explain->folder, folder_help);
  command.Flag("--all", explain->all, "Do not shorten the lists");
  command.OnRun([explain] { return RunExplain(*explain); });
}

}  // namespace belfry::cli
