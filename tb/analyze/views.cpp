#include "tb/analyze/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <set>
#include <sstream>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tb/analyze/likely_cause.h"
#include "tb/analyze/tracker.h"
#include "tb/analyze/wave_names.h"
#include "tb/record/output_folder.h"
#include "tb/record/replay.h"

namespace belfry::analyze {
namespace {

struct View {
  std::string_view name;
  std::string_view signals;
};

constexpr auto kViews = std::to_array<View>({
#include "views.inc"
});

constexpr size_t kMarkers = 26;  // A to Z
constexpr uint64_t kCyclesOnScreen = 600;
constexpr uint64_t kCyclesOfData = 7;  // so that a 64-bit word can be read in each

// Finds the events of a window that deserve a marker, and the first send that raises an interrupt.
class MarkerFinder final : public Listener {
 public:
  explicit MarkerFinder(const WaveWindow& window) : window_(window) {}

  void OnStep(const Step& step, const Request* request) override {
    latest_ = step.cycle;
    if (step.cycle < window_.from || step.cycle > window_.to) return;
    const bool repeated = !events.empty() && events.back().cycle == step.cycle;
    if (step.mark != Mark::kNone && !repeated) {
      events.push_back(step);
      // Keep those nearest the focus.
      if (events.size() > kMarkers && step.cycle <= window_.focus.value_or(0)) events.pop_front();
      if (events.size() > kMarkers) events.pop_back();
    }
    if (request == nullptr || !send_steps.empty()) return;
    if (step.block == Block::kTransmitter && step.name.starts_with("SEND")) {
      last_send_ = request->steps;
      last_send_.push_back(step);
    }
    if (request->receive && step.block == Block::kCqeWriter) sends_[request->Label()] = last_send_;
    if (request->receive && step.block == Block::kMsix) Assemble(*request, step);
  }
  void OnRequest(const Request& request) override {
    if (request.receive && !sends_.empty()) sends_.erase(request.Label());
  }
  [[nodiscard]] bool done() const override { return latest_ > window_.to; }

  std::deque<Step> events;
  std::vector<Step> send_steps;

 private:
  void Assemble(const Request& receive, const Step& interrupt) {
    std::vector<Step> steps = sends_[receive.Label()];
    // The payload's read ends so near the frame that their labels would overlap.
    std::erase_if(steps, [](const Step& step) {
      return step.block == Block::kSoftware || step.kind == StepKind::kPayloadRead;
    });
    if (steps.empty() || steps.front().cycle < window_.from) return;
    for (const Step& step : receive.steps) {
      if (step.block == Block::kCqeWriter || step.block == Block::kEqGenerator)
        steps.push_back(step);
    }
    steps.push_back(interrupt);
    send_steps = std::move(steps);
  }

  WaveWindow window_;
  uint64_t latest_ = 0;
  std::vector<Step> last_send_;
  std::map<std::string, std::vector<Step>> sends_;
};

struct Viewport {
  std::vector<Step> markers;
  uint64_t cursor = 0;
  uint64_t first = 0;
  uint64_t cycles = kCyclesOnScreen;
  unsigned sender = 0;
  unsigned receiver = 1;
  std::string_view main_view = "waves";  // what waves.gtkw shows
};

Viewport ViewportOf(const MarkerFinder& finder, const WaveWindow& window, unsigned hosts) {
  Viewport viewport{.receiver = std::min(1U, hosts - 1)};
  if (!window.focus && !finder.send_steps.empty()) {
    viewport.markers = finder.send_steps;
    viewport.cursor = finder.send_steps.front().cycle;
    viewport.cycles = (finder.send_steps.back().cycle - viewport.cursor) * 9 / 8;
    viewport.first = viewport.cursor - std::min(viewport.cursor, viewport.cycles / 20);
    viewport.sender = finder.send_steps.front().host;
    viewport.receiver = finder.send_steps.back().host;
  } else {
    viewport.cursor =
        window.focus.value_or(finder.events.empty() ? window.from : finder.events.front().cycle);
    viewport.first = viewport.cursor - std::min(viewport.cursor, kCyclesOnScreen * 2 / 3);
  }
  if (window.to != tb::kNever) {
    // GTKWave goes to the start if the screen would pass the end, and its width is only a guess.
    const uint64_t end = window.to + tb::kWavesTailCycles;
    viewport.first = std::min(viewport.first, end - std::min(end, viewport.cycles * 11 / 10));
    viewport.markers.push_back({.cycle = window.to + 1, .name = "end"});
  }
  viewport.first = std::max(viewport.first, window.from);
  viewport.markers.insert(viewport.markers.end(), finder.events.begin(), finder.events.end());
  viewport.markers.resize(std::min(viewport.markers.size(), kMarkers));
  return viewport;
}

// Turns to the data of the port on which a check saw a wrong byte.
void TurnToSite(Viewport& viewport, const LocatedSite& found) {
  using tb::FailureSite;
  const bool sending =
      found.site.place == FailureSite::kDmaRead || found.site.place == FailureSite::kFrameSent;
  (sending ? viewport.sender : viewport.receiver) = found.host;
  viewport.main_view = sending ? "payload-out" : "payload-in";
  viewport.cursor = found.cycle;
}

std::string Header(Viewport viewport, std::string_view name, bool shows_data) {
  if (shows_data) {
    viewport.cycles = kCyclesOfData;
    viewport.first = viewport.cursor - std::min(viewport.cursor, kCyclesOfData / 2);
  }
  // At zoom z, 200 pixels show 2^-z nanoseconds; the window leaves about 1000 for the waves.
  const double zoom =
      -std::log2(static_cast<double>(viewport.cycles * tb::kNanosecondsPerCycle) / 5);
  // Given both paths in one folder, GTKWave looks for the waves beside the view.
  std::string text = fmt::format(
      "[*] A cycle is 4 ns.\n[dumpfile] \"/waves.fst\"\n[savefile] \"/{}.gtkw\"\n"
      "[timestart] {}\n[size] 1450 950\n[sst_expanded] 0\n[sst_width] 1\n[signals_width] 380\n"
      "*{:.3f} {}",
      name, viewport.first * tb::kNanosecondsPerCycle, zoom,
      viewport.cursor * tb::kNanosecondsPerCycle);
  std::string names;
  for (size_t index = 0; index < kMarkers; ++index) {
    if (index >= viewport.markers.size()) {
      text += " -1";
      continue;
    }
    const Step& step = viewport.markers[index];
    text += fmt::format(" {}", step.cycle * tb::kNanosecondsPerCycle);
    names += fmt::format("[markername] {}{}\n", static_cast<char>('A' + index), step.name);
  }
  return text + "\n" + names;
}

std::string Replaced(std::string text, std::string_view from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Gives a path the bit range that it has in the waves, which depends on the RTL's sizes.
class Signals {
 public:
  explicit Signals(const std::string& waves) : names_(ReadSignalNames(waves)) {}

  // Null if the waves lack it.
  const std::string* Find(std::string_view written) {
    const std::string path(WithoutBitRange(written));
    // Newer Verilators put an array's elements in a scope of its name: a.b[0] is a.b.b[0].
    const size_t name = path.rfind('.') + 1;
    const std::string scoped = path.substr(0, path.find('[', name)) + "." + path.substr(name);
    for (const std::string& key : {path, scoped}) {
      if (const auto found = names_.find(key); found != names_.end()) return &found->second;
    }
    if (missing_.insert(path).second) {
      fmt::print(stderr, "belfry: tb/analyze/views names {}, which the RTL does not have\n", path);
    }
    return nullptr;
  }

 private:
  std::unordered_map<std::string, std::string> names_;
  std::set<std::string> missing_;
};

// A row for each 64-bit word of a 512-bit bus. GTKWave counts a vector's bits from its left.
std::string WordRows(const std::string& path, const std::string& label) {
  constexpr size_t kBits = 8 * tb::kLineBytes;
  constexpr size_t kWordBits = 64;
  std::string text = "@22\n";
  for (size_t low = 0; low < kBits; low += kWordBits) {
    text += fmt::format("#{{{} {}-{}}}", label, (low + kWordBits - 1) / 8, low / 8);
    for (size_t bit = kBits - low - kWordBits; bit < kBits - low; ++bit) {
      text += fmt::format(" ({}){}", bit, path);
    }
    text += '\n';
  }
  return text;
}

// A group is its title, then a line for each signal: "FORMAT PATH LABEL".
std::string Group(const std::string& description, Signals& signals) {
  static const std::map<std::string, std::string> kFlags = {
      {"bit", "28"}, {"hex", "22"}, {"dec", "24"}, {"bin", "28"}, {"enum", "100000028"}};
  std::istringstream lines(description);
  std::string title;
  std::getline(lines, title);
  std::string text = fmt::format("@800200\n-{}\n", title);
  for (std::string format, path, label; lines >> format >> path && std::getline(lines, label);) {
    path = path.starts_with("ntb.") ? "ntb.belfry_switch" + path.substr(3)
                                    : path.insert(path.find('.'), ".belfry_nic");
    label.erase(0, label.find_first_not_of(' '));
    const std::string* name = signals.Find(path);
    if (name == nullptr) {
      text += fmt::format("@200\n-{}: no such signal\n", label);  // GTKWave would drop the row
    } else if (format == "words") {
      text += WordRows(*name, label);
    } else {
      text += fmt::format("@{}\n+{{{}}} {}\n", kFlags.at(format), label, *name);
    }
  }
  return text + fmt::format("@1000200\n-{}\n", title);
}

// Blank lines part the groups. One that mentions $N is repeated for each host.
std::string Traces(std::string_view rows, const Viewport& viewport, unsigned hosts,
                   Signals& signals) {
  std::string text = Replaced(std::string(rows), "$SENDER", std::to_string(viewport.sender));
  text = Replaced(text, "$RECEIVER", std::to_string(viewport.receiver)) + "\n";
  std::string traces = "@24\n+{cycle} host0.belfry_nic.time_i[63:0]\n";
  for (size_t at = 0, end = 0; (end = text.find("\n\n", at)) != std::string::npos; at = end + 2) {
    const std::string group = text.substr(at, end + 1 - at);
    const unsigned copies = group.find("$N") == std::string::npos ? 1 : hosts;
    for (unsigned host = 0; host < copies; ++host) {
      traces += Group(Replaced(group, "$N", std::to_string(host)), signals);
    }
  }
  return traces;
}

}  // namespace

void WriteViews(const std::string& folder, unsigned hosts, tb::ChunkReader* record,
                WaveWindow window) {
  if (record != nullptr)
    window.to = std::min(window.to, std::max<uint64_t>(record->end_cycle(), 1) - 1);
  MarkerFinder finder(window);
  if (record != nullptr) {
    // A packet is known for a retransmission only if its first sending was seen.
    constexpr uint64_t kRunUp = 50'000;
    TrackRequests(*record, finder, tb::WindowAround(*record, window.from, kRunUp, 0).first);
  }
  Viewport viewport = ViewportOf(finder, window, hosts);
  const auto site = record != nullptr ? ReadFailureSite(*record) : std::nullopt;
  if (site && site->in_payload() && window.focus == site->cycle) TurnToSite(viewport, *site);

  Signals signals(folder + "/waves.fst");
  tb::OutputFolder out(folder);
  for (const View& view : kViews) {
    const View& shown =
        view.name == "waves" ? *std::ranges::find(kViews, viewport.main_view, &View::name) : view;
    out.Write(fmt::format("{}.gtkw", view.name),
              Header(viewport, view.name, shown.name.starts_with("payload")) +
                  Traces(shown.signals, viewport, hosts, signals));
  }
}

}  // namespace belfry::analyze
