#include "tb/analyze/signal_trigger.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <charconv>
#include <regex>
#include <set>
#include <sstream>
#include <utility>

#include "sw/base/failure.h"
#include "tb/record/temporary_folder.h"

namespace belfry::analyze {
namespace {

using Kind = Declaration::Kind;

constexpr size_t kSuggestions = 5;
constexpr size_t kLongestCondition = 2000;

// As GTKWave has it: with the top module, which the views leave out, and with no range of bits.
std::string FullPath(const std::string& path) {
  static const std::regex kNic(R"(^(host\d+)\.(?!belfry_nic\.))");
  static const std::regex kSwitch(R"(^ntb\.(?!belfry_switch\.))");
  static const std::regex kRange(R"(\[\d+:0\]$)");
  return std::regex_replace(
      std::regex_replace(std::regex_replace(path, kRange, ""), kNic, "$1.belfry_nic."), kSwitch,
      "ntb.belfry_switch.");
}

void ListSignals(const Declaration& scope, const std::string& prefix,
                 std::set<std::string>& paths) {
  for (const Declaration& member : scope.members) {
    if (member.kind == Kind::kSignal) {
      paths.insert(prefix + member.name);
    } else {
      const bool top = member.name == "belfry_nic" || member.name == "belfry_switch";
      ListSignals(member, top ? prefix : prefix + member.name + ".", paths);
    }
  }
}

// An edit distance in which leaving out part of the path costs little, since people forget scopes.
size_t Distance(std::string_view typed, std::string_view path) {
  constexpr size_t kLeftOut = 1;
  constexpr size_t kWrong = 12;
  std::vector<size_t> row(typed.size() + 1);
  for (size_t index = 0; index < row.size(); ++index) row[index] = index * kWrong;
  for (const char letter : path) {
    size_t diagonal = std::exchange(row[0], row[0] + kLeftOut);
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t best = std::min({diagonal + (typed[index - 1] == letter ? 0 : kWrong),
                                    row[index] + kLeftOut, row[index - 1] + kWrong});
      diagonal = std::exchange(row[index], best);
    }
  }
  return row.back();
}

std::string NearestPaths(const Declaration& root, const std::string& typed) {
  const std::string wanted = std::regex_replace(typed, std::regex(R"(belfry_(nic|switch)\.)"), "");
  const auto leaf = [](std::string_view path) { return path.substr(path.rfind('.') + 1); };
  std::set<std::string> paths;
  ListSignals(root, "", paths);
  std::set<std::pair<size_t, std::string>> nearest;
  for (const std::string& path : paths) {
    const bool member = path.starts_with(wanted + ".") || path.starts_with(wanted + "[");
    nearest.emplace(member ? 0 : Distance(wanted, path) + (3 * Distance(leaf(wanted), leaf(path))),
                    path);
    if (nearest.size() > kSuggestions) nearest.erase(std::prev(nearest.end()));
  }
  std::string text;
  for (const auto& [distance, path] : nearest) text += (text.empty() ? "" : ", ") + path;
  return text;
}

std::optional<Binary> ParseNumber(const std::string& text) {
  if (std::regex_match(text, std::regex("0b[01]+"))) return WithoutLeadingZeros(text.substr(2));
  if (std::regex_match(text, std::regex("0x[[:xdigit:]]+"))) {
    std::string digits;
    for (const char digit : text.substr(2)) {
      digits += std::bitset<4>(std::stoul(std::string(1, digit), nullptr, 16)).to_string();
    }
    return WithoutLeadingZeros(digits);
  }
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return fmt::format("{:b}", number);
}

Binary ParseValue(const std::string& text, const Declaration& signal, const std::string& path) {
  std::string names;
  if (signal.enumerators) {
    for (const auto& [value, name] : *signal.enumerators) {
      if (name == text) return value;
      names += (names.empty() ? ", or one of " : ", ") + name;
    }
  }
  const std::optional<Binary> value = ParseNumber(text);
  if (!value || value->size() > signal.bits) {
    throw InputError(
        fmt::format("{} cannot be '{}': give a {}-bit number{}", path, text, signal.bits, names));
  }
  return *value;
}

// Verilator can choose a module, but not a member of a struct.
tb::WaveScope ScopeOf(const Declaration& root, std::string path) {
  constexpr int kLevelsPerName = 2;  // an array may have a scope of its own
  int levels = 0;
  for (; root.Find(path)->kind != Kind::kModule; levels += kLevelsPerName) {
    path.erase(path.rfind('.'));
  }
  return {path, levels};
}

}  // namespace

SignalTrigger::SignalTrigger(std::string_view text, unsigned hosts) {
  if (text.empty() || text.size() > kLongestCondition) {
    throw InputError(fmt::format("--waves-on signal: needs PATH=VALUE, in at most {} characters",
                                 kLongestCondition));
  }
  const Declaration root = SignalsOfRtl(hosts);
  std::istringstream parts{std::string(text)};
  for (std::string part; std::getline(parts, part, ',');) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) {
      throw InputError(fmt::format("--waves-on signal: needs PATH=VALUE, not '{}'", part));
    }
    const std::string typed = part.substr(0, equals);
    const std::string path = FullPath(typed);
    const Declaration* signal = root.Find(path);
    if (signal == nullptr || signal->kind != Kind::kSignal) {
      throw InputError(fmt::format("the RTL has no signal {}; the nearest are {}", typed,
                                   NearestPaths(root, typed)));
    }
    conditions_.push_back({path, ParseValue(part.substr(equals + 1), *signal, typed)});
    scopes_.push_back(ScopeOf(root, path));
  }
  constexpr std::string_view kHost = "host";
  const std::string& first = conditions_.front().path;
  if (first.starts_with(kHost)) host_ = std::stoul(first.substr(kHost.size()));
}

// The record is traced in ever longer stretches, so an early match is found early.
std::optional<uint64_t> SignalTrigger::Find(tb::ChunkReader& record,
                                            const tb::Progress& progress) const {
  const tb::TemporaryFolder folder;
  const std::string waves_path = folder.path() + "/waves.fst";
  tb::ReplayRequest request{.waves = waves_path, .wave_scopes = scopes_, .progress = progress};
  for (uint64_t cycles = 16'384; request.from < record.end_cycle(); cycles *= 2) {
    request.to = tb::WindowAround(record, request.from, 0, cycles).second;
    if (request.to < request.from) break;
    const tb::ReplayResult result = tb::Replay(record, request);
    if (result.in_window != 0) {
      CheckWavesAreWhole(request.waves);
      // The waves go on a little past the last inputs.
      const std::optional<uint64_t> cycle = FindIn(request.waves);
      if (cycle && *cycle < result.ended) return cycle;
    }
    if (const auto& stop = result.stop()) {
      throw Failure(fmt::format("the signal had no such value before the replay stopped at {}",
                                stop->what()));
    }
    request.from = request.to + 1;
  }
  return std::nullopt;
}

std::optional<uint64_t> SignalTrigger::FindIn(const std::string& waves) const {
  WaveReader reader(waves);
  std::vector<std::string> codes;
  for (const Condition& condition : conditions_) {
    const Declaration* signal = reader.root().Find(condition.path);
    if (signal == nullptr) throw std::logic_error("Verilator did not trace " + condition.path);
    codes.push_back(signal->code);
  }
  std::vector<bool> met(codes.size());
  for (uint64_t time = 0;;) {
    const std::optional<WaveReader::Change> change = reader.NextChange();
    const bool settled = !change || change->time != time;
    if (settled && std::ranges::count(met, false) == 0) return time / tb::kNanosecondsPerCycle;
    if (!change) return std::nullopt;
    time = change->time;
    for (size_t index = 0; index < codes.size(); ++index) {
      if (codes[index] == change->code) met[index] = change->value == conditions_[index].value;
    }
  }
}

}  // namespace belfry::analyze
