// The host's end of the NIC's AXI4-Lite port. Posted writes go out at one a cycle.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "tb/core/environment.h"
#include "tb/core/pins.h"

namespace belfry::tb {

class MmioMaster {
 public:
  MmioMaster(Environment& environment, unsigned host) : environment_(environment), host_(host) {}

  void Tick(Pins& pins);
  [[nodiscard]] bool idle() const { return writes_.empty() && unanswered_ == 0 && !read_; }

  [[nodiscard]] bool full() const { return writes_.size() >= kDepth; }
  void Post(const MmioWrite& write) { writes_.push_back(write); }
  // It goes out once every write has been answered, and has ended once the port is idle.
  void StartRead(uint32_t offset);
  [[nodiscard]] uint64_t read_data() const { return read_data_; }

 private:
  static constexpr size_t kDepth = 64;

  Environment& environment_;
  unsigned host_;
  std::deque<MmioWrite> writes_;
  uint32_t taken_ = 0;  // the halves of the first write that the NIC has
  unsigned unanswered_ = 0;
  std::optional<uint32_t> read_;
  bool read_taken_ = false;
  uint64_t read_data_ = 0;
};

}  // namespace belfry::tb
