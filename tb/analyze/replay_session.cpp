#include "tb/analyze/replay_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <vector>

#include "sw/base/failure.h"
#include "sw/base/random.h"
#include "tb/analyze/difference.h"
#include "tb/analyze/text.h"
#include "tb/analyze/trigger.h"
#include "tb/analyze/views.h"
#include "tb/analyze/wave_reader.h"
#include "tb/record/output_folder.h"

namespace belfry::analyze {
namespace {

constexpr const char* kWavesName = "waves.fst";
constexpr const char* kCaptureName = "wire.pcap";

WaveWindow ChooseWindow(tb::ChunkReader& record, const ReplayOptions& options,
                        ReplayReport& report) {
  const bool ranged = options.from || options.to;
  if (int{ranged} + int{options.around.has_value()} + int{!options.trigger.empty()} > 1) {
    throw InputError("give only one of --from and --to, --around, and --waves-on");
  }
  if (options.before && !options.around && options.trigger.empty()) {
    throw InputError("--before needs --around or --waves-on");
  }
  WaveWindow window{options.from.value_or(0), options.to.value_or(tb::kNever), options.around};
  if (window.to < window.from) throw InputError("--to is before --from");
  if (const uint64_t cycle = window.focus.value_or(window.from); cycle > record.end_cycle()) {
    throw InputError(
        fmt::format("the record ends at cycle {}, before cycle {}", record.end_cycle(), cycle));
  }
  if (!options.trigger.empty()) {
    const std::optional<Step> step =
        Trigger(options.trigger, record.header().hosts).Find(record, options.progress);
    if (!step) throw Failure(fmt::format("the record has no {} event", options.trigger));
    report.trigger = fmt::format("cycle {} on host {}: {}{}{}", step->cycle, step->host, step->name,
                                 step->detail.empty() ? "" : ": ", step->detail);
    report.text += fmt::format("Triggered at {}\n", report.trigger);
    window.focus = step->cycle;
  }
  if (window.focus) {
    std::tie(window.from, window.to) = tb::WindowAround(
        record, *window.focus, options.before.value_or(kCyclesBeforeTrigger), kCyclesAfterTrigger);
  }
  return window;
}

// Beside each file that a replay writes, this one says what it was made from.
std::string StampOf(const std::string& name) { return "." + name + ".rtl"; }

// The RTL's fingerprint, and one of the record, whose chunks' checks cover their sizes and cycles.
std::string OriginOf(const tb::ChunkReader& record) {
  uint64_t digest = record.header().seed;
  for (const tb::ChunkHeader& chunk : record.chunks()) digest = Random::Mix(digest ^ chunk.check);
  return fmt::format("{} {:016x}", tb::Hardware::Fingerprint(), digest);
}

bool HoldsAnotherRecord(const std::string& path, const tb::ChunkReader& record) {
  const std::string there = path + "/" + tb::kRecordName;
  return std::filesystem::exists(there) && !std::filesystem::equivalent(there, record.path());
}

// A replay can make a file again only if a replay made it, of this record and with the present RTL.
bool MayReplace(const tb::OutputFolder& folder, const std::string& path, const std::string& name,
                const tb::ChunkReader& record) {
  if (!std::filesystem::exists(path + "/" + name)) return true;
  try {
    folder.CheckFree(name);
  } catch (const InputError&) {
    return false;
  }
  return tb::HasSignature(path + "/" + StampOf(name), OriginOf(record));
}

struct Destination {
  std::string path;
  tb::OutputFolder folder;
};

// The first of BASE, BASE/replay, BASE/replay-2 and so on where nothing would be lost.
Destination ChooseFolder(const std::string& base, const std::vector<std::string>& names,
                         const tb::ChunkReader& record) {
  for (unsigned attempt = 0;; ++attempt) {
    const std::string path =
        attempt == 0 ? base
                     : base + (attempt == 1 ? "/replay" : fmt::format("/replay-{}", attempt));
    const tb::OutputFolder folder(path);
    const auto may_replace = [&](auto& name) { return MayReplace(folder, path, name, record); };
    if (!HoldsAnotherRecord(path, record) && std::ranges::all_of(names, may_replace)) {
      return {path, folder};
    }
  }
}

std::string Verdict(tb::ChunkReader& record, const tb::ReplayResult& result) {
  std::string text;
  if (!result.same_rtl) {
    text = "The RTL has changed since the record was made, so the replay began at reset.\n";
  }
  text += fmt::format("Replayed {} evaluated cycles, from cycle {} to {}.\n", result.evaluated,
                      result.started, std::max<uint64_t>(result.ended, 1) - 1);
  if (result.assertion) return text + fmt::format("Stopped at {}\n", result.assertion->what());
  if (!result.difference || !result.port) return text + "Every output of the RTL is as recorded.\n";
  return text + fmt::format("First difference at {}\n{}{}", result.difference->what(),
                            RequestLine(record, *result.port),
                            FieldTable(*result.port, "recorded", "now"));
}

}  // namespace

ReplayReport RunReplay(tb::ChunkReader& record, const ReplayOptions& options) {
  tb::CheckConfiguration(record);
  ReplayReport report;
  const WaveWindow window = ChooseWindow(record, options, report);
  const bool waves = options.waves || window.focus;
  std::vector<std::string> names;
  if (waves) names.emplace_back(kWavesName);
  if (options.pcap) names.emplace_back(kCaptureName);

  std::optional<Destination> out;
  tb::ReplayRequest request{.from = window.from, .to = window.to, .progress = options.progress};
  if (!names.empty()) {
    out = ChooseFolder(options.out.empty() ? options.folder : options.out, names, record);
    if (waves) request.waves = out->path + "/" + kWavesName;
    if (options.pcap) request.capture = out->path + "/" + kCaptureName;
    // Not before, so that a replay which has nothing to show leaves the last one's files.
    request.before_files = [&, folder = out->folder]() mutable {
      for (const std::string& name : names) {
        folder.Write(StampOf(name), OriginOf(record));
        folder.Claim(name);
      }
    };
  }

  const tb::ReplayResult result = tb::Replay(record, request);
  const std::optional<Failure>& stop = result.stop();
  report.as_recorded = !stop;
  report.text += Verdict(record, result);
  if (options.pcap && (!waves || result.in_window != 0))
    report.text += fmt::format("Capture: {}\n", request.capture);
  if (waves && out && result.in_window != 0) {
    CheckWavesAreWhole(request.waves);
    WriteViews(out->path, record.header().hosts, &record,
               {window.from, result.ended - 1, window.focus});
    report.view = out->path + "/waves.gtkw";
    report.text += fmt::format("Waves: gtkwave {}\n", ShellWord(report.view));
  } else if (stop) {
    report.text += fmt::format("In waves: {} replay {} --around {} --open\n", ProgramName(),
                               ShellWord(options.folder), stop->cycle());
  } else if (waves) {
    throw InputError(
        "the hardware was idle in all of those cycles, so there are no waves; "
        "--around CYCLE finds the nearest activity");
  }
  return report;
}

tb::ChunkReader OpenRecord(const std::string& folder) {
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

}  // namespace belfry::analyze
