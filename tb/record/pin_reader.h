// Reads a record's pins, one evaluated cycle after another.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tb/core/pins.h"
#include "tb/options.h"
#include "tb/record/chunk_file.h"
#include "tb/record/codec.h"

namespace belfry::tb {

class PinReader {
 public:
  // Starts at that index of record.chunks().
  explicit PinReader(ChunkReader& record, size_t first_chunk = 0);
  PinReader(const PinReader&) = delete;
  PinReader& operator=(const PinReader&) = delete;

  // Moves to the next cycle; false at the record's end. Throws InputError.
  bool Next();

  [[nodiscard]] uint64_t cycle() const { return cycle_; }
  // One element for each host. The outputs' payloads count only if has_values().
  [[nodiscard]] std::span<const Pins> pins() const { return pins_; }
  [[nodiscard]] bool has_values() const { return has_values_; }

  // Whether kOutputPorts[port], which is valid, carried what it carries in `other`. In format 1 the
  // answer comes from a running digest, so ask exactly once in each cycle in which it is valid.
  bool Carried(unsigned host, size_t port, const Outputs& other);
  // The same for two records of format 1. It is true if their digests began in different cycles.
  [[nodiscard]] bool SameDigest(unsigned host, size_t port, const PinReader& other) const;

 private:
  struct Digest {
    uint64_t state = 0;
    uint16_t recorded = 0;
  };

  // What is left of each port's block of lines.
  template <size_t kPorts>
  using Blocks = std::array<std::array<std::span<const uint8_t>, kPorts>, kMaxHosts>;

  bool OpenChunk();
  void Decode();
  void Get(const Port& port, bool input, void* side, std::span<const uint8_t>& block);

  ChunkReader& record_;
  bool has_values_;
  size_t next_chunk_;
  const ChunkReader::Chunk* chunk_ = nullptr;
  std::vector<uint8_t> contents_;
  ByteReader from_{{}};
  uint64_t cycle_ = 0;
  uint64_t next_cycle_ = 0;
  std::vector<Pins> pins_;
  Blocks<kInputPorts.size()> input_blocks_{};
  Blocks<kOutputPorts.size()> output_blocks_{};
  std::array<std::array<Digest, kOutputPorts.size()>, kMaxHosts> digests_{};
};

}  // namespace belfry::tb
