#include "tb/record/pin_reader.h"

#include <cstring>

namespace belfry::tb {

PinReader::PinReader(ChunkReader& record, size_t first_chunk)
    : record_(record),
      has_values_(record.header().version >= 2),
      next_chunk_(first_chunk),
      pins_(record.header().hosts) {}

bool PinReader::Next() {
  while (from_.empty()) {
    if (!OpenChunk()) return false;
  }
  try {
    Decode();
  } catch (const MalformedChunk&) {
    record_.Damaged(chunk_->position);
  }
  return true;
}

bool PinReader::OpenChunk() {
  const std::vector<ChunkReader::Chunk>& chunks = record_.chunks();
  while (next_chunk_ < chunks.size() && chunks[next_chunk_].kind != ChunkKind::kPins) ++next_chunk_;
  if (next_chunk_ >= chunks.size()) return false;
  chunk_ = &chunks[next_chunk_++];
  const std::span<const uint8_t> contents = record_.Read(*chunk_);
  contents_.assign(contents.begin(), contents.end());
  from_ = ByteReader(contents_);
  next_cycle_ = chunk_->first_cycle;
  for (Pins& pins : pins_) pins.in.bits = pins.out.bits = 0;
  digests_ = {};
  input_blocks_ = {};
  output_blocks_ = {};
  return true;
}

void PinReader::Decode() {
  cycle_ = next_cycle_ + from_.GetNumber();
  next_cycle_ = cycle_ + 1;
  const uint64_t present = from_.GetNumber();
  for (unsigned host = 0; host < pins_.size(); ++host) {
    if (!(present >> host & 1)) continue;
    auto& [inputs, outputs] = pins_[host];
    from_.Get(&inputs.bits, sizeof(inputs.bits));
    from_.Get(&outputs.bits, sizeof(outputs.bits));
    for (size_t index = 0; index < kInputPorts.size(); ++index) {
      const Port& port = kInputPorts[index];
      if (inputs.bits & port.bit) Get(port, true, &inputs, input_blocks_[host][index]);
    }
    for (size_t index = 0; index < kOutputPorts.size(); ++index) {
      const Port& port = kOutputPorts[index];
      if (!(outputs.bits & port.bit)) continue;
      if (has_values_) {
        Get(port, false, &outputs, output_blocks_[host][index]);
      } else {
        from_.Get(&digests_[host][index].recorded, sizeof(Digest::recorded));
      }
    }
  }
}

void PinReader::Get(const Port& port, bool input, void* side, std::span<const uint8_t>& block) {
  uint8_t* const payload = static_cast<uint8_t*>(side) + port.offset;
  // Format 1 has no blocks.
  if (!has_values_ || !HasLineBlocks(port, input)) return from_.Get(payload, port.size);
  if (block.empty()) block = from_.Take(kLineBlockBytes);
  std::memcpy(payload, block.data(), kLineBytes);
  block = block.subspan(kLineBytes);
  from_.Get(payload + kLineBytes, port.size - kLineBytes);
}

bool PinReader::Carried(unsigned host, size_t port, const Outputs& other) {
  const uint8_t* payload = PayloadOf(other, kOutputPorts[port]);
  const size_t size = kOutputPorts[port].size;
  if (has_values_) {
    return std::memcmp(PayloadOf(pins_[host].out, kOutputPorts[port]), payload, size) == 0;
  }
  auto& [state, recorded] = digests_[host][port];
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, payload + at, sizeof(word));
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    state ^= state >> 32;
  }
  return static_cast<uint16_t>(state) == recorded;
}

bool PinReader::SameDigest(unsigned host, size_t port, const PinReader& other) const {
  return chunk_->first_cycle != other.chunk_->first_cycle ||
         digests_[host][port].recorded == other.digests_[host][port].recorded;
}

}  // namespace belfry::tb
