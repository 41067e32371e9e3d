// The contents of pin and event chunks. Each chunk stands alone. PinReader decodes the pins.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tb/core/event.h"
#include "tb/core/pins.h"
#include "tb/options.h"

namespace belfry::tb {

// Thrown by the decoders.
struct MalformedChunk : std::exception {};

class ByteWriter {
 public:
  void Put(const void* data, size_t size) {
    if (size == 0) return;
    std::memcpy(Room(size), data, size);
    size_ += size;
  }
  void PutNumber(uint64_t value) {
    constexpr size_t kLongest = 10;
    uint8_t* const bytes = Room(kLongest);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) bytes[size++] = static_cast<uint8_t>(value | 0x80);
    bytes[size++] = static_cast<uint8_t>(value);
    size_ += size;
  }
  // Adds zeros, for PutAt to replace later, and returns their offset.
  size_t Reserve(size_t size) {
    std::memset(Room(size), 0, size);
    return std::exchange(size_, size_ + size);
  }
  void PutAt(size_t offset, const void* data, size_t size) {
    std::memcpy(&buffer_[offset], data, size);
  }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return {buffer_.data(), size_}; }
  void Clear() { size_ = 0; }

 private:
  uint8_t* Room(size_t size) {
    if (size_ + size > buffer_.size()) [[unlikely]] {
      buffer_.resize(2 * (size_ + size));
    }
    return buffer_.data() + size_;
  }

  std::vector<uint8_t> buffer_;
  size_t size_ = 0;
};

class ByteReader {
 public:
  explicit ByteReader(std::span<const uint8_t> bytes) : rest_(bytes) {}
  std::span<const uint8_t> Take(size_t size);
  void Get(void* into, size_t size);
  uint64_t GetNumber();
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  std::span<const uint8_t> rest_;
};

// A payload passes four wide ports on its way. Their lines of data are kept in a block for each
// port, which lies where its first line would. So the compressor finds a few long copies.
inline constexpr size_t kLineBlockBytes = 64 * kLineBytes;
constexpr bool HasLineBlocks(const Port& port, bool input) {
  return port.size >= kLineBytes && port.bit != (input ? in::kPacket : out::kPacket);
}

// Each cycle has every host's valids and flags, and the payload of each port that is valid.
class PinEncoder {
 public:
  explicit PinEncoder(uint64_t first_cycle) : next_cycle_(first_cycle) {}
  void Encode(uint64_t cycle, std::span<const Pins> pins, ByteWriter& to);

 private:
  struct Bits {
    uint32_t inputs = 0;
    uint32_t outputs = 0;
  };

  // The free part of a block of lines.
  struct Block {
    size_t next = 0;
    size_t end = 0;
  };

  static void Put(const Port& port, bool input, const uint8_t* payload, Block& block,
                  ByteWriter& to);

  uint64_t next_cycle_;
  std::array<Bits, kMaxHosts> previous_{};
  std::array<std::array<Block, kInputPorts.size()>, kMaxHosts> input_blocks_{};
  std::array<std::array<Block, kOutputPorts.size()>, kMaxHosts> output_blocks_{};
};

void EncodeEvent(const Event& event, uint64_t previous_cycle, ByteWriter& to);
Event DecodeEvent(uint64_t previous_cycle, ByteReader& from);

// Such as "host 1's NIC port m_axi_w".
std::string PortName(unsigned host, const Port& output);

}  // namespace belfry::tb
