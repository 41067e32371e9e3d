// The memory of a driver's client. A kernel would look at its own tables; we ask Linux's /proc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sw/driver/descriptor.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

struct MappedRange {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool writable = false;
};

struct Scheduling {
  hal::Duration ran{};
  hal::Duration waited{};  // for a processor; a wait counts only once it has ended
  bool runnable = false;
};

class Process : public hal::AddressSpace {
 public:
  // The simulator itself, whose memory is reached by plain copies.
  static std::shared_ptr<Process> Self();
  // Another process, by its /proc folder and its `mem` file. Null if they are something else.
  static std::shared_ptr<Process> Adopt(Descriptor folder, Descriptor memory);

  [[nodiscard]] bool remote() const { return memory_.valid(); }

  bool Read(uint64_t address, std::span<std::byte> into) override;
  bool Write(uint64_t address, std::span<const std::byte> from) override;

  // The readable parts of [begin, end), in order. With `huge`, only those made of 2 MiB pages.
  [[nodiscard]] std::vector<MappedRange> Mappings(uint64_t begin, uint64_t end,
                                                  bool huge = false) const;
  // For each 4 KiB page from `begin`, whether it is in memory.
  [[nodiscard]] std::vector<bool> Resident(uint64_t begin, size_t pages) const;
  [[nodiscard]] Scheduling FirstThread() const;

 private:
  Process(Descriptor folder, Descriptor memory)
      : folder_(std::move(folder)), memory_(std::move(memory)) {}

  [[nodiscard]] Descriptor Open(const char* name) const;

  Descriptor folder_;
  Descriptor memory_;
};

}  // namespace belfry::driver
