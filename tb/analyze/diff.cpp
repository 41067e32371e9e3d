#include "tb/analyze/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "tb/analyze/difference.h"
#include "tb/analyze/log.h"
#include "tb/analyze/text.h"
#include "tb/analyze/tracker.h"
#include "tb/core/configuration.h"
#include "tb/record/pin_reader.h"

namespace belfry::analyze {
namespace {

using tb::PortDifference;

// ---- Cycles ----

constexpr tb::Port kLinkDown = {tb::in::kLinkDown, "link down"};
constexpr tb::Port kIntx = {tb::out::kIntx, "intx_o"};

// One run's side of a cycle. A cycle that the run skipped as idle has no valid set.
struct Side {
  explicit Side(tb::ChunkReader& record) : reader(record), more(reader.Next()) {}

  [[nodiscard]] uint64_t cycle() const { return more ? reader.cycle() : tb::kNever; }
  [[nodiscard]] const tb::Pins& PinsIn(uint64_t now, unsigned host) {
    if (cycle() != now) return idle[host];
    const tb::Pins& pins = reader.pins()[host];
    idle[host].in.bits = pins.in.bits & kLinkDown.bit;
    idle[host].out.bits = pins.out.bits & kIntx.bit;
    return pins;
  }

  tb::PinReader reader;
  bool more;
  std::array<tb::Pins, tb::kMaxHosts> idle{};
};

bool SameOutput(Side& first, Side& second, unsigned host, size_t port) {
  if (second.reader.has_values()) {
    return first.reader.Carried(host, port, second.reader.pins()[host].out);
  }
  if (first.reader.has_values()) return SameOutput(second, first, host, port);
  return first.reader.SameDigest(host, port, second.reader);
}

// A ready matters only through what it delays, and idleness and deadlines only to the simulator.
std::optional<PortDifference> Compare(Side& first, Side& second, uint64_t cycle, unsigned host) {
  const tb::Pins& one = first.PinsIn(cycle, host);
  const tb::Pins& other = second.PinsIn(cycle, host);
  const auto found = [&](const tb::Port& port, bool input) {
    return PortDifference{cycle,
                          host,
                          port,
                          input,
                          {one, first.reader.has_values()},
                          {other, second.reader.has_values()}};
  };
  for (size_t index = 0; index < tb::kOutputPorts.size(); ++index) {
    const tb::Port& port = tb::kOutputPorts[index];
    const uint32_t valid = one.out.bits & port.bit & tb::out::kValids;
    if (valid != (other.out.bits & port.bit & tb::out::kValids) ||
        (valid && !SameOutput(first, second, host, index))) {
      return found(port, false);
    }
  }
  if ((one.out.bits ^ other.out.bits) & kIntx.bit) return found(kIntx, false);
  for (const tb::Port& port : tb::kInputPorts) {
    const uint32_t valid = one.in.bits & port.bit;
    if (valid != (other.in.bits & port.bit) ||
        (valid &&
         std::memcmp(PayloadOf(one.in, port), PayloadOf(other.in, port), port.size) != 0)) {
      return found(port, true);
    }
  }
  if ((one.in.bits ^ other.in.bits) & kLinkDown.bit) return found(kLinkDown, true);
  return std::nullopt;
}

std::optional<PortDifference> FirstPortDifference(tb::ChunkReader& first_record,
                                                  tb::ChunkReader& second_record) {
  Side first(first_record);
  Side second(second_record);
  const Side& with_values = first.reader.has_values() ? first : second;
  std::vector<tb::BeatTracker> beats(first_record.header().hosts);
  while (first.more || second.more) {
    const uint64_t cycle = std::min(first.cycle(), second.cycle());
    for (unsigned host = 0; host < beats.size(); ++host) {
      if (std::optional<PortDifference> difference = Compare(first, second, cycle, host)) {
        difference->beats = beats[host];
        return difference;
      }
      if (with_values.reader.has_values() && with_values.cycle() == cycle) {
        beats[host].Advance(with_values.reader.pins()[host]);
      }
    }
    for (Side* side : {&first, &second}) {
      if (side->cycle() == cycle) side->more = side->reader.Next();
    }
  }
  return std::nullopt;
}

// ---- Requests ----

using Queue = std::tuple<unsigned, uint32_t, bool>;  // host, QPN, and whether it is for receives

// From the least to the most grave.
enum class Aspect : uint8_t { kStart, kCycles, kSteps, kOutcome };
constexpr std::array kAspects = {"the cycle in which it is posted", "the time between its steps",
                                 "its steps", "its work or its outcome"};

// Addresses and keys are left out, because a program's change from run to run.
struct Summary {
  uint64_t start = 0;
  uint64_t number = 0;
  std::array<size_t, kAspects.size()> hashes{};
};

uint64_t StartOf(const Request& request) {
  return request.steps.empty() ? request.reason_cycle : request.steps.front().cycle;
}

class Summariser final : public Listener {
 public:
  explicit Summariser(bool payload_steps) : payload_steps_(payload_steps) {}

  void OnRequest(const Request& request) override {
    Summary summary{StartOf(request), request.number};
    const auto mix = [&](Aspect aspect, size_t value) {
      size_t& hash = summary.hashes.at(static_cast<size_t>(aspect));
      hash = (hash ^ value) * 0x100000001b3 + 1;
    };
    mix(Aspect::kStart, summary.start);
    const std::hash<std::string_view> hash;
    for (const size_t value : {hash(request.operation), size_t{request.bytes},
                               static_cast<size_t>(request.outcome), size_t{request.status}}) {
      mix(Aspect::kOutcome, value);
    }
    if (payload_steps_) {
      for (const Step& step : request.steps) mix(Aspect::kSteps, hash(step.name));
      mix(Aspect::kSteps, request.steps_omitted);
      for (const Step& step : request.steps) mix(Aspect::kCycles, step.cycle - summary.start);
    }
    for (size_t kind = 0; kind < request.last_cycle.size(); ++kind) {
      if (!payload_steps_ && IsPayloadDma(StepKind(kind))) continue;
      mix(Aspect::kSteps, request.last_cycle[kind] != 0);
      if (request.last_cycle[kind] != 0)
        mix(Aspect::kCycles, request.last_cycle[kind] - summary.start);
    }
    queues[{request.host, request.qpn, request.receive}].push_back(summary);
  }

  std::map<Queue, std::vector<Summary>> queues;

 private:
  bool payload_steps_;
};

// The same place in a queue of both runs. One may lack it.
struct Pair {
  Queue queue;
  std::array<std::optional<Summary>, 2> sides;
  Aspect aspect = Aspect::kOutcome;

  [[nodiscard]] uint64_t start() const {
    return (sides[0] ? sides[0] : sides[1]).value_or(Summary{}).start;
  }
};

struct RequestDifferences {
  uint64_t compared = 0;
  uint64_t differing = 0;
  std::optional<Pair> first;
  std::optional<Pair> gravest;  // the first of its aspect

  void Add(Pair pair) {
    ++compared;
    if (const auto& [one, other] = pair.sides; one && other) {
      size_t aspects = kAspects.size();
      while (aspects > 0 && one->hashes[aspects - 1] == other->hashes[aspects - 1]) --aspects;
      if (aspects == 0) return;
      pair.aspect = Aspect(aspects - 1);
    }
    ++differing;
    if (!first || pair.start() < first->start()) first = pair;
    if (!gravest || pair.aspect > gravest->aspect ||
        (pair.aspect == gravest->aspect && pair.start() < gravest->start())) {
      gravest = pair;
    }
  }
};

using Records = std::array<tb::ChunkReader*, 2>;

RequestDifferences CompareRequests(const Records& records) {
  // Format 1 has no payload steps, and they would push others out of a long message's list.
  const bool payload_steps = records[0]->header().version == records[1]->header().version;
  std::array runs = {Summariser(payload_steps), Summariser(payload_steps)};
  for (size_t side = 0; side < runs.size(); ++side) {
    TrackRequests(*records[side], runs[side]);
    for (auto& [queue, summaries] : runs[side].queues) {
      std::ranges::stable_sort(summaries, {}, [](const Summary& summary) {
        return std::pair(summary.start, summary.number);
      });
    }
  }
  for (const auto& [queue, summaries] : runs[1].queues) runs[0].queues[queue];

  RequestDifferences differences;
  for (const auto& [queue, ours] : runs[0].queues) {
    const std::vector<Summary>& theirs = runs[1].queues[queue];
    for (size_t index = 0; index < std::max(ours.size(), theirs.size()); ++index) {
      Pair pair{queue};
      if (index < ours.size()) pair.sides[0] = ours[index];
      if (index < theirs.size()) pair.sides[1] = theirs[index];
      differences.Add(pair);
    }
  }
  return differences;
}

class RequestFinder final : public Listener {
 public:
  RequestFinder(Queue queue, const Summary& summary) : queue_(queue), summary_(summary) {}

  void OnRequest(const Request& request) override {
    if (Queue(request.host, request.qpn, request.receive) == queue_ &&
        request.number == summary_.number && StartOf(request) == summary_.start) {
      text = TextOf(request);
    }
  }
  [[nodiscard]] bool done() const override { return !text.empty(); }

  std::string text;

 private:
  Queue queue_;
  Summary summary_;
};

std::string FolderOf(const tb::ChunkReader& record) {
  return std::filesystem::path(record.path()).parent_path();
}

std::string TextOf(const Pair& pair, const Records& records) {
  std::string text;
  for (size_t side = 0; side < records.size(); ++side) {
    text += fmt::format("\nIn {}:\n", FolderOf(*records[side]));
    if (const std::optional<Summary>& summary = pair.sides[side]) {
      RequestFinder finder(pair.queue, *summary);
      TrackRequests(*records[side], finder);
      text += finder.text;
    } else {
      text += "there is no such request\n";
    }
  }
  return text;
}

std::string TextOf(const RequestDifferences& differences, const Records& records) {
  if (!differences.first || !differences.gravest) {
    return fmt::format("In requests, the runs do not part: each has {}, with the same steps.\n",
                       Count(differences.compared, "request"));
  }
  const Pair& first = *differences.first;
  const Pair& gravest = *differences.gravest;
  const auto aspect = [](const Pair& pair) {
    return kAspects.at(static_cast<size_t>(pair.aspect));
  };
  std::string text = fmt::format("In requests, {} of {} differ. The first differs in {}.\n{}",
                                 differences.differing, differences.compared, aspect(first),
                                 TextOf(first, records));
  if (gravest.aspect == first.aspect) return text;
  return text + fmt::format("\nThe first that differs in {} comes later.\n{}", aspect(gravest),
                            TextOf(gravest, records));
}

}  // namespace

Comparison Diff(tb::ChunkReader& first, tb::ChunkReader& second) {
  Comparison result;
  if (first.header().configuration != second.header().configuration) {
    result.text = fmt::format("The runs were made by different configurations, {} and {}.\n",
                              tb::kConfigurations.at(first.header().configuration),
                              tb::kConfigurations.at(second.header().configuration));
  } else if (first.header().fingerprint != second.header().fingerprint) {
    result.text = "The runs were made by different RTL.\n";
  }
  if (first.header().hosts != second.header().hosts) {
    result.same = false;
    result.text += fmt::format("In cycles, the runs part at once: they have {} and {} hosts.\n",
                               first.header().hosts, second.header().hosts);
  } else if (const std::optional<PortDifference> port = FirstPortDifference(first, second)) {
    result.same = false;
    result.text += fmt::format("In cycles, the runs part at cycle {}, on {}.\n{}{}", port->cycle,
                               PortNameOf(*port), RequestLine(first, *port),
                               FieldTable(*port, FolderOf(first), FolderOf(second)));
  } else {
    result.text += "In cycles, the runs do not part: every port carries the same in each cycle.\n";
  }
  const Records records = {&first, &second};
  const RequestDifferences requests = CompareRequests(records);
  result.same &= requests.differing == 0;
  result.text += (result.same ? "" : "\n") + TextOf(requests, records);
  return result;
}

}  // namespace belfry::analyze
