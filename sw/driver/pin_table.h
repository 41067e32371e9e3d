// Pins another process's pages without root. The process enters them as fixed buffers of an
// io_uring; we hold the same ring, and copy to and from the buffers through a pipe.
#pragma once

#include <liburing.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class PinTable : public std::enable_shared_from_this<PinTable> {
 public:
  struct Reservation {
    uint32_t first_slot = 0;
    std::shared_ptr<hal::AddressSpace> pages;  // destroying it empties the slots
  };

  // Fetches the ring that the process has as descriptor `number`. Throws Refusal.
  PinTable(pid_t pid, int number);
  ~PinTable();
  PinTable(const PinTable&) = delete;
  PinTable& operator=(const PinTable&) = delete;

  [[nodiscard]] uint64_t inode() const { return inode_; }

  // Sets slots aside for the pages of [begin, end), which the process then enters. `pages` is null
  // if the table is full.
  Reservation Reserve(uint64_t begin, uint64_t end);

 private:
  class Pages;

  bool Read(uint32_t slot, uint64_t address, std::span<std::byte> into);
  bool Write(uint32_t slot, uint64_t address, std::span<const std::byte> from);
  io_uring_sqe* Next();
  bool Submit(size_t bytes);
  void Release(uint32_t first_slot, uint32_t count);

  io_uring ring_{};
  uint64_t inode_ = 0;
  Descriptor pipe_out_;
  Descriptor pipe_in_;
  std::vector<io_uring_sqe*> chain_;
  std::vector<bool> used_;
  uint32_t next_slot_ = 0;
  bool never_waits_ = false;  // the pipe takes RWF_NOWAIT, which on Linux 6.1 it does not
  bool broken_ = false;
};

}  // namespace belfry::driver
