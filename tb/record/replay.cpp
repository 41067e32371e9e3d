#include "tb/record/replay.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tb/core/assertion.h"
#include "tb/core/hardware.h"
#include "tb/net/capture.h"
#include "tb/record/codec.h"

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

class Replayer {
 public:
  Replayer(ChunkReader& record, const ReplayRequest& request)
      : record_(record),
        request_(request),
        hardware_(OptionsOf(record.header(), request.ungated)),
        collectors_(record.header().hosts) {
    const auto& fingerprint = record.header().fingerprint;
    result_.same_rtl =
        Hardware::Fingerprint() == std::string_view(fingerprint.data(), fingerprint.size());
    if (!request.capture.empty()) capture_.emplace(request.capture);
  }

  ReplayResult Play() {
    const std::vector<Chunk>& chunks = record_.chunks();
    for (size_t index = Restore(); index < chunks.size(); ++index) {
      if (chunks[index].kind != ChunkKind::kPins) continue;
      try {
        if (!PlayChunk(chunks[index])) break;
      } catch (const MalformedChunk&) {
        record_.Damaged(chunks[index].position);
      }
    }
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

  bool PlayChunk(const Chunk& chunk) {
    PinDecoder decoder(chunk.first_cycle, record_.Read(chunk));
    while (const std::optional<uint64_t> cycle = decoder.NextCycle()) {
      if (*cycle > request_.to || cycles_left_-- == 0) return false;
      const std::optional<std::string> difference = decoder.Decode(hardware_.pins());
      if (difference && !result_.difference) {
        result_.difference.emplace(*cycle, *difference);
        cycles_left_ = kCyclesAfterDifference;
      }
      Observe(*cycle);
      result_.ended = *cycle + 1;
      ++result_.evaluated;
      try {
        hardware_.Clock(*cycle);
      } catch (const RtlAssertion& assertion) {
        if (!result_.difference) result_.assertion.emplace(*cycle, assertion.what());
        return false;
      }
      if (request_.attend) request_.attend(*cycle, result_.evaluated);
    }
    return true;
  }

  void Observe(uint64_t cycle) {
    const bool in_window = cycle >= request_.from;
    if (in_window && result_.in_window++ == 0 && !request_.waves.empty()) {
      hardware_.OpenWaves(request_.waves);
    }
    for (size_t host = 0; capture_ && host < collectors_.size(); ++host) {
      const Frame* frame = collectors_[host].Collect(hardware_.pins()[host]);
      if (frame != nullptr && in_window) capture_->Write(cycle, *frame);
    }
  }

  ChunkReader& record_;
  const ReplayRequest& request_;
  Hardware hardware_;
  std::vector<FrameCollector> collectors_;
  std::optional<Capture> capture_;
  uint64_t cycles_left_ = kNever;
  ReplayResult result_;
};

// Every evaluated cycle of a chunk.
std::vector<uint64_t> CyclesOf(ChunkReader& record, const Chunk& chunk) {
  std::vector<uint64_t> cycles;
  std::vector<Pins> ignored(record.header().hosts);
  try {
    PinDecoder decoder(chunk.first_cycle, record.Read(chunk));
    for (; const auto cycle = decoder.NextCycle(); decoder.Decode(ignored, false)) {
      cycles.push_back(*cycle);
    }
  } catch (const MalformedChunk&) {
    record.Damaged(chunk.position);
  }
  if (cycles.empty() || cycles.size() != chunk.evaluated) record.Damaged(chunk.position);
  return cycles;
}

}  // namespace

ReplayResult Replay(ChunkReader& record, const ReplayRequest& request) {
  return Replayer(record, request).Play();
}

std::pair<uint64_t, uint64_t> WindowAround(ChunkReader& record, uint64_t cycle, uint64_t before,
                                           uint64_t after) {
  std::vector<Chunk> chunks = record.chunks();
  std::erase_if(chunks, [](const Chunk& chunk) { return chunk.kind != ChunkKind::kPins; });
  if (chunks.empty()) return {0, 0};
  const auto holder = [&](auto ends_later) -> const Chunk& {
    return *std::find_if(chunks.begin(), chunks.end() - 1, ends_later);
  };

  const Chunk& middle = holder([&](const Chunk& chunk) { return chunk.end_cycle > cycle; });
  const std::vector<uint64_t> cycles = CyclesOf(record, middle);
  const uint64_t count =
      middle.evaluated_before + (std::ranges::lower_bound(cycles, cycle) - cycles.begin());
  const auto cycle_at = [&](uint64_t nth) {
    const Chunk& chunk =
        holder([&](const Chunk& one) { return one.evaluated_before + one.evaluated > nth; });
    return CyclesOf(record, chunk)[std::min(nth - chunk.evaluated_before, chunk.evaluated - 1)];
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
