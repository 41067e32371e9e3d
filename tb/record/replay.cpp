#include "tb/record/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "tb/core/assertion.h"
#include "tb/core/configuration.h"
#include "tb/net/capture.h"
#include "tb/record/codec.h"
#include "tb/record/pin_reader.h"

namespace belfry::tb {
namespace {

using Chunk = ChunkReader::Chunk;

// The recorded inputs no longer fit by then, but the waves should show what differs.
constexpr uint64_t kCyclesAfterDifference = 8;

Options OptionsOf(const RecordHeader& header, bool ungated) {
  return {.hosts = header.hosts,
          .seed = header.seed,
          .random_state = header.random_state != 0,
          .skip_idle = header.skip_idle != 0 && !ungated};
}

// The first output of a host that is not as recorded.
const Port* DifferingOutput(PinReader& recorded, unsigned host, const Outputs& now) {
  const uint32_t changed = recorded.pins()[host].out.bits ^ now.bits;
  for (size_t index = 0; index < kOutputPorts.size(); ++index) {
    const Port& port = kOutputPorts[index];
    if ((changed & port.bit) || ((now.bits & port.bit) && !recorded.Carried(host, index, now))) {
      return &port;
    }
  }
  if (changed == 0) return nullptr;
  const auto* flag =
      std::ranges::find_if(kOutputFlags, [&](const Port& one) { return changed & one.bit; });
  return flag == kOutputFlags.end() ? nullptr : flag;
}

std::string Summary(const PortDifference& difference) {
  const std::string name = PortName(difference.host, difference.port);
  const bool now = difference.IsSet(difference.second);
  if (difference.port.size == 0) return name + " has the other level";
  if (difference.port.bit == out::kDeadlineMoved || now == difference.IsSet(difference.first)) {
    return name + " has another value";
  }
  return name +
         (now ? " is valid, and was not in the record" : " is not valid, and was in the record");
}

class Replayer {
 public:
  Replayer(ChunkReader& record, const ReplayRequest& request)
      : record_(record),
        request_(request),
        hardware_(OptionsOf(record.header(), request.ungated)),
        collectors_(record.header().hosts),
        beats_(record.header().hosts) {
    const auto& fingerprint = record.header().fingerprint;
    result_.same_rtl =
        Hardware::Fingerprint() == std::string_view(fingerprint.data(), fingerprint.size());
    if (request.waves.empty()) OpenFiles();
  }

  ReplayResult Run() {
    PinReader recorded(record_, Restore());
    if (request_.observer) request_.observer->OnStart(hardware_);
    while (recorded.Next() && recorded.cycle() <= request_.to && cycles_left_-- != 0) {
      if (!Step(recorded)) break;
    }
    if (request_.observer) request_.observer->OnEnd(hardware_);
    if (capture_) capture_->Flush();
    return result_;
  }

 private:
  // Returns the chunk to go on from.
  size_t Restore() {
    const std::vector<Chunk>& chunks = record_.chunks();
    for (size_t index = chunks.size(); result_.same_rtl && index-- > 0;) {
      const Chunk& chunk = chunks[index];
      if (chunk.kind != ChunkKind::kCheckpoint || chunk.bytes == 0 ||
          chunk.first_cycle > request_.from)
        continue;
      try {
        hardware_.Restore(record_.Read(chunk));
      } catch (const RtlAssertion&) {
        record_.Damaged(chunk.position);
      }
      result_.started = result_.ended = chunk.first_cycle;
      return index + 1;
    }
    return 0;
  }

  // False after an assertion.
  bool Step(PinReader& recorded) {
    const uint64_t cycle = recorded.cycle();
    const std::span<Pins> pins = hardware_.pins();
    for (unsigned host = 0; host < pins.size(); ++host) {
      pins[host].in = recorded.pins()[host].in;
      if (!result_.difference) Compare(recorded, host);
    }
    Observe(cycle);
    result_.ended = cycle + 1;
    ++result_.evaluated;
    try {
      hardware_.Clock(cycle);
    } catch (const RtlAssertion& assertion) {
      if (!result_.difference) result_.assertion.emplace(cycle, assertion.what());
      return false;
    }
    if (request_.observer && cycle >= request_.from && !result_.difference) {
      request_.observer->OnCycle(cycle, hardware_);
    }
    if (request_.progress) request_.progress(cycle, result_.evaluated);
    return true;
  }

  void Compare(PinReader& recorded, unsigned host) {
    const Pins& now = hardware_.pins()[host];
    const Port* port = DifferingOutput(recorded, host, now.out);
    if (port == nullptr) return beats_[host].Advance(now);
    result_.port = {.cycle = recorded.cycle(),
                    .host = host,
                    .port = *port,
                    .first = {recorded.pins()[host], recorded.has_values()},
                    .second = {now},
                    .beats = beats_[host]};
    result_.difference.emplace(recorded.cycle(), Summary(*result_.port));
    cycles_left_ = kCyclesAfterDifference;
  }

  void OpenFiles() {
    request_.before_files();
    if (!request_.capture.empty()) capture_.emplace(request_.capture);
    if (!request_.waves.empty()) hardware_.OpenWaves(request_.waves, request_.wave_scopes);
  }

  void Observe(uint64_t cycle) {
    const bool in_window = cycle >= request_.from;
    if (in_window && result_.in_window++ == 0 && !request_.waves.empty()) OpenFiles();
    for (size_t host = 0; !request_.capture.empty() && host < collectors_.size(); ++host) {
      const Frame* frame = collectors_[host].Collect(hardware_.pins()[host]);
      if (frame != nullptr && in_window && capture_) capture_->Write(cycle, *frame);
    }
  }

  ChunkReader& record_;
  const ReplayRequest& request_;
  Hardware hardware_;
  std::vector<FrameCollector> collectors_;
  std::vector<BeatTracker> beats_;
  std::optional<Capture> capture_;
  uint64_t cycles_left_ = kNever;
  ReplayResult result_;
};

// Every evaluated cycle of the chunk with that index.
std::vector<uint64_t> CyclesOf(ChunkReader& record, size_t index) {
  const Chunk& chunk = record.chunks()[index];
  std::vector<uint64_t> cycles;
  for (PinReader reader(record, index); cycles.size() < chunk.evaluated && reader.Next();) {
    cycles.push_back(reader.cycle());
  }
  if (cycles.empty() || cycles.back() + 1 != chunk.end_cycle || cycles.size() != chunk.evaluated) {
    record.Damaged(chunk.position);
  }
  return cycles;
}

}  // namespace

void CheckConfiguration(const ChunkReader& record) {
  const std::string_view recorded = kConfigurations.at(record.header().configuration);
  if (recorded == Configuration()) return;
  throw InputError(
      fmt::format("{0} was made by the configuration {1}, and this belfry is {2}; use one from "
                  "`make CONFIG={1}`",
                  record.path(), recorded, Configuration()));
}

ReplayResult Replay(ChunkReader& record, const ReplayRequest& request) {
  CheckConfiguration(record);
  return Replayer(record, request).Run();
}

std::pair<uint64_t, uint64_t> WindowAround(ChunkReader& record, uint64_t cycle, uint64_t before,
                                           uint64_t after) {
  const std::vector<Chunk>& chunks = record.chunks();
  std::vector<size_t> of_pins;
  for (size_t index = 0; index < chunks.size(); ++index) {
    if (chunks[index].kind == ChunkKind::kPins) of_pins.push_back(index);
  }
  if (of_pins.empty()) return {0, 0};
  const auto holder = [&](auto ends_later) {
    return *std::find_if(of_pins.begin(), of_pins.end() - 1,
                         [&](size_t index) { return ends_later(chunks[index]); });
  };

  const size_t middle = holder([&](const Chunk& chunk) { return chunk.end_cycle > cycle; });
  const std::vector<uint64_t> cycles = CyclesOf(record, middle);
  const uint64_t count =
      chunks[middle].evaluated_before + (std::ranges::lower_bound(cycles, cycle) - cycles.begin());
  const auto cycle_at = [&](uint64_t nth) {
    const size_t index =
        holder([&](const Chunk& one) { return one.evaluated_before + one.evaluated > nth; });
    const Chunk& chunk = chunks[index];
    return CyclesOf(record, index)[std::min(nth - chunk.evaluated_before, chunk.evaluated - 1)];
  };
  return {cycle_at(count - std::min(count, before)),
          cycle_at(count + std::min(after, kNever - count))};
}

void ReadEvents(ChunkReader& record, const std::function<bool(const Event&)>& visit) {
  for (const Chunk& chunk : record.chunks()) {
    if (chunk.kind != ChunkKind::kEvents) continue;
    try {
      ByteReader reader(record.Read(chunk));
      for (uint64_t cycle = chunk.first_cycle; !reader.empty();) {
        const Event event = DecodeEvent(cycle, reader);
        cycle = event.cycle;
        if (event.host >= record.header().hosts) throw MalformedChunk();
        if (!visit(event)) return;
      }
    } catch (const MalformedChunk&) {
      record.Damaged(chunk.position);
    }
  }
}

}  // namespace belfry::tb
