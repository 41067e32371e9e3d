// The arguments of `belfry replay`, `log`, `explain`, `diff`, `inspect` and `profile`.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "sw/cli/command.h"
#include "tb/analyze/diff.h"
#include "tb/analyze/explain.h"
#include "tb/analyze/inspect.h"
#include "tb/analyze/log.h"
#include "tb/analyze/profile_report.h"
#include "tb/analyze/replay_session.h"
#include "tb/analyze/text.h"
#include "tb/record/output_folder.h"

namespace belfry::cli {
namespace {

using analyze::OpenRecord;
using analyze::ShellWord;

constexpr uint64_t kAbsent = tb::kNever;
constexpr uint64_t kMaxQpn = 0xffffff;
constexpr const char* kFolderHelp = "The folder that a run's --out wrote";

std::optional<uint64_t> Given(uint64_t number) {
  return number == kAbsent ? std::nullopt : std::optional(number);
}

// Shows progress and catches Ctrl-C for as long as it is kept.
tb::Progress ShowProgress() {
  return [terminal = std::make_shared<Terminal>()](uint64_t cycle, uint64_t evaluated) {
    terminal->Attend(cycle, evaluated);
  };
}

struct ReplayArguments {
  analyze::ReplayOptions options;
  uint64_t from = kAbsent;
  uint64_t to = kAbsent;
  uint64_t around = kAbsent;
  uint64_t before = kAbsent;
  bool open = false;

  [[nodiscard]] int Run() const {
    tb::ChunkReader record = OpenRecord(options.folder);
    analyze::ReplayOptions chosen = options;
    chosen.from = Given(from);
    chosen.to = Given(to);
    chosen.around = Given(around);
    chosen.before = Given(before);
    chosen.waves |= open;
    chosen.progress = ShowProgress();
    const analyze::ReplayReport report = analyze::RunReplay(record, chosen);
    chosen.progress = nullptr;
    fmt::print("{}", report.text);
    if (!open || report.view.empty()) return report.as_recorded ? kPassed : kFailed;
    std::fflush(stdout);
    execlp("gtkwave", "gtkwave", "--", report.view.c_str(), nullptr);
    throw InputError(fmt::format("cannot start gtkwave: {}", std::strerror(errno)));
  }

  void Declare(Command& command) {
    command.Text("DIR", options.folder, kFolderHelp);
    command.Number("--from", from, "First cycle of the waves and the capture", 0, kAbsent - 1);
    command.Number("--to", to, "Last cycle", 0, kAbsent - 1);
    command.Number("--around", around, "Waves around this cycle", 0, kAbsent - 1);
    command.Number("--before", before, "Evaluated cycles of waves before it (default 2000)", 0,
                   UINT32_MAX);
    command.Text("--waves-on", options.trigger,
                 "Waves around the first such event, as for sim, or signal:PATH=VALUE");
    command.Flag("--waves", options.waves, "Write waves.fst and its views");
    command.Flag("--open", open, "The same, then start GTKWave");
    command.Flag("--pcap", options.pcap, "Write wire.pcap");
    command.Text(
        "--out", options.out,
        "Where: DIR by default; its folder replay if a file there could not be made again");
  }
};

struct LogArguments {
  std::string folder;
  uint64_t host = kAbsent;
  uint64_t qpn = kAbsent;
  uint64_t request = kAbsent;
  uint64_t receive = kAbsent;
  bool timeline = false;
  std::string timeline_file;

  [[nodiscard]] int Run() const {
    tb::ChunkReader record = OpenRecord(folder);
    const analyze::LogFilter filter{Given(host), Given(qpn), Given(request), Given(receive)};
    uint64_t shown = 0;
    if (timeline || !timeline_file.empty()) {
      std::optional<tb::OutputFolder> out;
      const std::string path =
          timeline_file.empty() ? out.emplace(folder).Claim("timeline.json") : timeline_file;
      shown = analyze::WriteTimeline(record, filter, path);
      fmt::print("Wrote {}; open it in Perfetto.\n", path);
    } else {
      shown = analyze::PrintLog(record, filter, stdout);
    }
    if (shown == 0) fmt::print(stderr, "belfry: nothing in the record fits\n");
    return kPassed;
  }

  void Declare(Command& command) {
    command.Text("DIR", folder, kFolderHelp);
    command.Number("--qp", qpn, "Only this QP number", 1, kMaxQpn);
    command.Number("--host", host, "Only this host", 0, tb::kMaxHosts - 1);
    command.Number("--request", request, "Only this request, from 1, with every step", 1,
                   kAbsent - 1);
    command.Number("--receive", receive, "The same for a receive", 1, kAbsent - 1);
    command.Flag("--timeline", timeline, "Write it to DIR/timeline.json, for Perfetto");
    command.Text("--timeline-file", timeline_file, "The same, to this file");
  }
};

struct ExplainArguments {
  std::string folder;
  bool all = false;

  [[nodiscard]] int Run() const {
    constexpr uint64_t kEntriesShown = 20;
    tb::ChunkReader record = OpenRecord(folder);
    const analyze::Explanation explanation =
        analyze::Explain(record, all ? UINT64_MAX : kEntriesShown);
    fmt::print("{}", explanation.text);
    if (explanation.cycle) {
      fmt::print("\nIn waves: {} replay {} --around {} --open\n", analyze::ProgramName(),
                 ShellWord(folder), *explanation.cycle);
    }
    return kPassed;
  }

  void Declare(Command& command) {
    command.Text("DIR", folder, kFolderHelp);
    command.Flag("--all", all, "Do not shorten the lists");
  }
};

struct DiffArguments {
  std::string first;
  std::string second;

  [[nodiscard]] int Run() const {
    if (second.empty()) throw InputError("name two folders that a run's --out wrote");
    tb::ChunkReader one = OpenRecord(first);
    tb::ChunkReader other = OpenRecord(second);
    const analyze::Comparison comparison = analyze::Diff(one, other);
    fmt::print("{}", comparison.text);
    return comparison.same ? kPassed : kFailed;
  }

  void Declare(Command& command) {
    command.Text("DIR", first, kFolderHelp);
    command.Text("OTHER", second, "Another such folder");
    command.Footer("The exit status is 0 if the runs part nowhere, and 1 if they do.");
  }
};

struct InspectArguments {
  std::string folder;
  uint64_t cycle = kAbsent;
  uint64_t host = 0;
  std::array<uint64_t, 4> ids = {kAbsent, kAbsent, kAbsent, kAbsent};  // by Object

  [[nodiscard]] int Run() const {
    const auto given = [](uint64_t id) { return id != kAbsent; };
    if (std::ranges::count_if(ids, given) != 1) {
      throw InputError("give one of --qp, --cq, --eq and --key");
    }
    const auto* const id = std::ranges::find_if(ids, given);
    tb::ChunkReader record = OpenRecord(folder);
    const std::string text =
        analyze::Inspect(record, {.cycle = Given(cycle).value_or(record.end_cycle()),
                                  .host = static_cast<unsigned>(host),
                                  .object = analyze::InspectRequest::Object(id - ids.begin()),
                                  .id = static_cast<uint32_t>(*id),
                                  .progress = ShowProgress()});
    fmt::print("{}", text);
    return kPassed;
  }

  void Declare(Command& command) {
    command.Text("DIR", folder, kFolderHelp);
    command.Number("--at", cycle, "The cycle (default: the record's end)", 0, kAbsent - 1);
    command.Number("--host", host, "The NIC's host (default 0)", 0, tb::kMaxHosts - 1);
    command.Number("--qp", ids[0], "Show this QP, with its receive queues", 1, kMaxQpn);
    command.Number("--cq", ids[1], "Show this CQ", 0, UINT32_MAX);
    command.Number("--eq", ids[2], "Show this EQ", 0, UINT32_MAX);
    command.Number("--key", ids[3], "Show the table entry of this lkey or rkey", 0, UINT32_MAX);
  }
};

struct ProfileArguments {
  std::string folder;
  std::string out;
  uint64_t from = kAbsent;
  uint64_t to = kAbsent;

  [[nodiscard]] int Run() const {
    tb::ChunkReader record = OpenRecord(folder);
    const analyze::Profile profile =
        analyze::MeasureProfile(record, {Given(from), Given(to), ShowProgress()});
    fmt::print("{}", analyze::SummaryOf(profile));
    const std::string page = (out.empty() ? folder : out) + "/profile.html";
    tb::WriteFile(page, analyze::PageOf(profile, folder));
    fmt::print("\nWith plots: {}\n", page);
    return kPassed;
  }

  void Declare(Command& command) {
    command.Text("DIR", folder, kFolderHelp);
    command.Number("--from", from, "First cycle (default: the first request's)", 0, kAbsent - 1);
    command.Number("--to", to, "Last cycle (default: the last request's)", 0, kAbsent - 1);
    command.Text("--out", out, "The folder for profile.html (default DIR)");
  }
};

template <typename Arguments>
void Add(Command& belfry, const std::string& name, const std::string& help) {
  const auto arguments = std::make_shared<Arguments>();
  Command command = belfry.Subcommand(name, help);
  arguments->Declare(command);
  command.OnRun([arguments] { return arguments->Run(); });
}

}  // namespace

void AddDebugCommands(Command& belfry) {
  Add<ReplayArguments>(belfry, "replay", "Run a record again, and compare the RTL's outputs");
  Add<LogArguments>(belfry, "log", "Show each request's life, from posted to polled");
  Add<ExplainArguments>(belfry, "explain", "Say why requests failed, or what a hang waits for");
  Add<DiffArguments>(belfry, "diff", "Show where two runs first part, in cycles and in requests");
  Add<InspectArguments>(belfry, "inspect", "Show the NIC's state for a QP, CQ, EQ or key");
  Add<ProfileArguments>(belfry, "profile", "Say what limited a run's speed, and plot it");
}

}  // namespace belfry::cli
