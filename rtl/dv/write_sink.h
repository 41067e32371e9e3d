// Host memory for the benches of the NIC's blocks that write to it.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"

namespace belfry::bench {

inline constexpr unsigned kMemoryLatency = 125;

// Takes the single-beat writes of one client of nic_dma. A write lands just before its response.
class WriteSink {
 public:
  struct Write {
    uint64_t address = 0;  // of the first byte
    Bytes bytes;
    uint64_t issued = 0;
    uint64_t landed = 0;
  };

  explicit WriteSink(Memory& memory) : memory_(memory) {}

  template <typename Port>
  void Take(const Port& port, uint64_t now) {
    const auto beat = Get<sv::DmaWrite>(port);
    if (beat.relaxed || beat.last_beat != 0) FAIL("a relaxed write, or one of several beats");
    Write write{.issued = now, .landed = now + latency};
    for (unsigned i = 0; i < 64; ++i) {
      if ((beat.strobe >> i & 1) == 0) continue;
      if (write.bytes.empty()) write.address = beat.line * 64 + i;
      write.bytes.push_back(ByteOf(beat.data, i));
    }
    in_flight_.push_back(write);
  }

  // True if a response is due in this cycle; `error` is then set.
  bool Respond(uint64_t now, uint8_t& error) {
    if (in_flight_.empty() || in_flight_.front().landed > now) return false;
    Write write = in_flight_.front();
    in_flight_.pop_front();
    error = write.address / 4096 == broken_page ? 1 : 0;
    if (error == 0) {
      write.landed = now;
      for (size_t i = 0; i < write.bytes.size(); ++i)
        memory_.Write(write.address + i, write.bytes[i]);
      landed.push_back(write);
    }
    return true;
  }

  uint64_t latency = kMemoryLatency;
  uint64_t broken_page = ~uint64_t{0};
  std::vector<Write> landed;

 private:
  Memory& memory_;
  std::deque<Write> in_flight_;
};

}  // namespace belfry::bench
