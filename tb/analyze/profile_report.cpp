#include "tb/analyze/profile_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tb/analyze/text.h"

namespace belfry::analyze {
namespace {

// In percent. A stage limits a run that keeps it this occupied.
constexpr double kSaturated = 75;
// Or this occupied, if a stage is blocked as often: the work then queues up before it.
constexpr double kBackedUp = 50;
// The stages that feed a full wire are as busy as it is, give or take this.
constexpr double kTie = 5;
// A second cause is worth a sentence from this share of the time on.
constexpr double kNotable = 10;
constexpr double kOften = 40;

// By Pause.
constexpr std::array kPauseNames = {
    "idle until an ACK timeout", "idle after an RNR NAK", "idle until a page fault is resolved",
    "idle while frames are on the wire", "idle until software acts"};

uint64_t LengthOf(const Profile& profile) { return profile.window.to - profile.window.from; }

uint64_t PausedFor(const Profile& profile, Pause pause) {
  const auto found = profile.paused.find(pause);
  return found == profile.paused.end() ? 0 : found->second;
}

std::pair<std::string, uint64_t> LongestReason(const StageProfile& stage, std::string_view prefix) {
  std::pair<std::string, uint64_t> longest;
  for (const auto& [reason, cycles] : stage.reasons) {
    if (reason.starts_with(prefix) && cycles > longest.second) longest = {reason, cycles};
  }
  return longest;
}

const StageProfile& MostOccupied(const Profile& profile) {
  return *std::ranges::max_element(profile.stages, {}, [&](const StageProfile& stage) {
    const double occupied = Percent(stage.occupied(), profile.working);
    return occupied + (stage.name.starts_with("wire") && occupied >= kSaturated ? kTie : 0);
  });
}

bool IsSaturated(const Profile& profile, const StageProfile& stage) {
  const bool backed_up = std::ranges::any_of(profile.stages, [&](const StageProfile& other) {
    return Percent(other.of(Activity::kBlocked), profile.working) >= kBackedUp;
  });
  return Percent(stage.occupied(), profile.working) >= (backed_up ? kBackedUp : kSaturated);
}

std::string StageLimit(const Profile& profile, const StageProfile& stage) {
  const auto [reason, cycles] = LongestReason(stage, "waits");
  const double busy = Percent(stage.of(Activity::kBusy), profile.working);
  if (cycles > stage.of(Activity::kBusy)) {
    return fmt::format(
        "host {}'s {}, which {} in {:.0f}% of the working cycles and is busy in {:.0f}%",
        stage.host, stage.name, reason, Percent(cycles, profile.working), busy);
  }
  std::string text = fmt::format("host {}'s {}, which is busy in {:.0f}% of the working cycles",
                                 stage.host, stage.name, busy);
  if (Percent(cycles, profile.working) < kNotable) return text;
  return text + fmt::format(" and {} in {:.0f}%", reason, Percent(cycles, profile.working));
}

// The earliest stage of any NIC that often lacks its data, which the later ones then lack too.
const StageProfile* FirstStarved(const Profile& profile) {
  const StageProfile* first = nullptr;
  for (const StageProfile& stage : profile.stages) {
    if (Percent(stage.of(Activity::kStarved), profile.working) >= kOften &&
        (first == nullptr || stage.position < first->position)) {
      first = &stage;
    }
  }
  return first;
}

std::string LatencyLimit(const Profile& profile, const StageProfile& fullest) {
  uint64_t request_cycles = 0;
  const LatencyProfile::Row* longest = nullptr;
  for (const LatencyProfile& latency : profile.latencies) {
    request_cycles += latency.total.sum();
    for (const LatencyProfile::Row& row : latency.steps) {
      if (!longest || row.cycles.sum() > longest->cycles.sum()) longest = &row;
    }
  }
  std::string text =
      fmt::format("latency: no stage is occupied in more than {:.0f}% of the working cycles",
                  Percent(fullest.occupied(), profile.working));
  if (longest == nullptr) return text;
  text += fmt::format(
      ". On average {:.1f} requests are posted and not done, and {:.0f}% of their time passes in "
      "the step that ends with \"{}\"",
      Percent(request_cycles, LengthOf(profile)) / 100,
      Percent(longest->cycles.sum(), request_cycles), longest->name);
  const StageProfile* starved = FirstStarved(profile);
  if (starved == nullptr) return text;
  const auto [reason, cycles] = LongestReason(*starved, "starved");
  return text + fmt::format(". Host {}'s {} is {} in {:.0f}% of the working cycles", starved->host,
                            starved->name, reason, Percent(cycles, profile.working));
}

std::string StageTable(const Profile& profile) {
  std::string text =
      fmt::format("\nStages, in percent of the {} working cycles:\n  {:<24}", profile.working, "");
  for (const char* name : kActivityNames) text += fmt::format("{:>8}", name);
  text += '\n';
  for (const StageProfile& stage : profile.stages) {
    if (!IsUsed(stage, profile.working)) continue;
    text += fmt::format("  host {}  {:<16}", stage.host, stage.name);
    for (const uint64_t cycles : stage.cycles) {
      text += fmt::format("{:>8.0f}", Percent(cycles, profile.working));
    }
    const std::string reason = MainReasonOf(stage, profile.working);
    text += (reason.empty() ? "" : "   ") + reason + '\n';
  }
  return text;
}

std::string LatencyTable(const LatencyProfile& latency) {
  std::string text = fmt::format(
      "\nLatency of {}, in cycles since the step before:\n  {:<24}{:>10}{:>10}{:>10}{:>10}\n",
      Count(latency.total.count(), latency.operation), "", "median", "90%", "99%", "longest");
  const auto add = [&](const std::string& name, const Distribution& cycles) {
    text += fmt::format("  {:<24}", name);
    for (const double percent : kPercentiles) {
      text += fmt::format("{:>10}", cycles.Percentile(percent));
    }
    text += '\n';
  };
  for (const LatencyProfile::Row& row : latency.steps) add(row.name, row.cycles);
  add("all, from posted", latency.total);
  for (const LatencyProfile::Row& row : latency.completion) add(row.name, row.cycles);
  return text;
}

}  // namespace

double Percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

bool IsUsed(const StageProfile& stage, uint64_t working) {
  return Percent(working - stage.of(Activity::kIdle), working) >= 0.5;
}

std::string MainReasonOf(const StageProfile& stage, uint64_t working) {
  const auto [reason, cycles] = LongestReason(stage, "");
  if (Percent(cycles, working) < 1) return "";
  return fmt::format("{} {:.0f}%", reason, Percent(cycles, working));
}

std::string RateOf(const Profile& profile) {
  const std::string cycles =
      fmt::format("Cycles {} to {}", profile.window.from, profile.window.to - 1);
  if (profile.requests == 0) return cycles + ": no request succeeded.";
  return fmt::format("{}: {}, {:.2f} cycles each, {:.2f} bytes a cycle.", cycles,
                     Count(profile.requests, "request"),
                     Percent(LengthOf(profile), profile.requests) / 100,
                     Percent(profile.bytes, LengthOf(profile)) / 100);
}

std::vector<TimeShare> TimeSharesOf(const Profile& profile) {
  std::vector<TimeShare> shares = {{"working", profile.working}};
  for (const auto& [pause, cycles] : profile.paused) {
    if (cycles != 0) shares.push_back({kPauseNames.at(static_cast<size_t>(pause)), cycles});
  }
  std::ranges::stable_sort(shares, std::greater(), &TimeShare::cycles);
  return shares;
}

// Each cause is weighed by the cycles that it cost.
std::vector<std::string> VerdictOf(const Profile& profile) {
  const uint64_t length = LengthOf(profile);
  const auto idle = [&](Pause pause) { return Percent(PausedFor(profile, pause), length); };
  const double resent = Percent(profile.packets_resent, profile.packets);
  const double working = Percent(profile.working, length);
  const double resending = working * resent / 100;
  // An RNR NAK is followed by a retransmission too.
  const bool not_ready = idle(Pause::kRnrWait) > idle(Pause::kAckTimeout);

  std::vector<std::pair<double, std::string>> causes = {
      {idle(Pause::kAckTimeout) + (not_ready ? 0 : resending),
       fmt::format(
           "retransmission: {:.0f}% of the request packets are sent again, and the hardware "
           "is idle until a resend timer runs out in {:.0f}% of the cycles",
           resent, idle(Pause::kAckTimeout))},
      {idle(Pause::kRnrWait) + (not_ready ? resending : 0),
       fmt::format("RNR NAKs: the responder had no receive or no page, and the hardware is idle "
                   "after one in {:.0f}% of the cycles",
                   idle(Pause::kRnrWait))},
      {idle(Pause::kPageFault),
       fmt::format("page faults: the hardware waits for the driver in {:.0f}% of the cycles",
                   idle(Pause::kPageFault))},
      {idle(Pause::kWire),
       fmt::format("the network's delay: the hardware waits for frames that are on the wire in "
                   "{:.0f}% of the cycles",
                   idle(Pause::kWire))},
      {idle(Pause::kSoftware),
       fmt::format("software: the hardware has been given nothing to do in {:.0f}% of the cycles",
                   idle(Pause::kSoftware))}};
  if (!profile.stages.empty()) {
    const StageProfile& stage = MostOccupied(profile);
    const bool saturated = IsSaturated(profile, stage);
    causes.emplace_back(working - resending,
                        saturated ? StageLimit(profile, stage) : LatencyLimit(profile, stage));
  }
  const std::string of_hardware = !profile.stages.empty() ? causes.back().second : "";
  std::ranges::stable_sort(causes, std::greater(), &std::pair<double, std::string>::first);

  std::vector<std::string> sentences;
  for (const auto& [share, text] : causes) {
    if (sentences.empty()) {
      sentences.push_back(fmt::format("Limited by {}.", text));
    } else if (text == of_hardware) {
      sentences.push_back(fmt::format("While it works, the hardware is limited by {}.", text));
    } else if (share >= kNotable) {
      sentences.push_back(fmt::format("Also slowed by {}.", text));
    }
  }
  return sentences;
}

std::string SummaryOf(const Profile& profile) {
  std::string text = RateOf(profile) + "\n\n";
  for (const std::string& sentence : VerdictOf(profile)) text += sentence + '\n';
  text += "\nThe hardware's time:\n";
  for (const TimeShare& share : TimeSharesOf(profile)) {
    text += fmt::format("  {:>5.1f}%  {}\n", Percent(share.cycles, LengthOf(profile)), share.name);
  }
  if (!profile.stages.empty()) text += StageTable(profile);
  for (const LatencyProfile& latency : profile.latencies) text += LatencyTable(latency);
  return text;
}

}  // namespace belfry::analyze
