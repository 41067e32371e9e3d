// The host's end of the NIC's AXI4 master: as awkward as the protocol allows.
//
// A read takes its data as soon as it is accepted, so it passes every write still on its way. A
// write lands after half the latency and is answered after all of it. Only bursts with one id keep
// their order, and a relaxed write may land before earlier ones.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "sw/base/random.h"
#include "tb/core/environment.h"
#include "tb/core/pins.h"
#include "tb/host/host_memory.h"

namespace belfry::tb {

class AxiSlave {
 public:
  AxiSlave(Environment& environment, unsigned host, HostMemory& memory, HostCounters& counters);

  // Sets this cycle's inputs and makes its transfers.
  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const { return open_ == 0; }

 private:
  static constexpr unsigned kIds = 16;
  static constexpr size_t kMostBeats = hal::kPageSize / kLineBytes;

  struct Transfer {
    Burst burst;
    uint64_t landing = 0;  // of a write
    uint64_t due = 0;      // when the answer may start
    uint64_t generation = 0;
    unsigned beats_done = 0;
    bool error = false;
    std::array<uint64_t, kMostBeats> strobes{};
    std::array<std::byte, hal::kPageSize> data{};
  };
  using TransferPointer = std::unique_ptr<Transfer>;

  // Answers, in order within each id.
  struct Channel {
    std::array<std::deque<TransferPointer>, kIds> queues;
    uint32_t waiting = 0;  // a bit for each id with a queue
    size_t size = 0;
    int current = -1;
    bool offered = false;  // and not yet taken

    void Push(TransferPointer transfer);
    TransferPointer Pop();
    void Choose(uint64_t cycle, unsigned first);
  };

  void Stall(Pins& pins);
  bool Legal(const Burst& burst, const char* port);
  TransferPointer Open();
  void Close(TransferPointer transfer);
  void AcceptRead(const Burst& burst);
  void AcceptWriteData(const Beat& beat);
  void ScheduleWrite();
  void Land(Transfer& write);
  void AnswerRead(Pins& pins);
  void AnswerWrite(Pins& pins);
  uint64_t Latency();

  Environment& environment_;
  unsigned host_;
  HostMemory& memory_;
  HostCounters& counters_;
  Random timing_;
  Random stalls_;

  size_t open_ = 0;
  std::vector<TransferPointer> spare_;
  Channel reads_;
  Channel writes_;
  // AXI lets a write's data come before its address.
  std::deque<Burst> write_addresses_;
  std::deque<TransferPointer> write_data_;
  TransferPointer filling_;
  std::multimap<uint64_t, Transfer*> landings_;
  std::array<uint64_t, kIds> last_landing_{};
};

}  // namespace belfry::tb
