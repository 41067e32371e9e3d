// The memory of a driver's client. A kernel would pin pages and hear from an MMU notifier; this is
// how the simulator does without. docs/memory.md gives the design.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/driver/process_files.h"
#include "sw/driver/uapi.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class MarkWatch;
class PinTable;
class UserfaultWatch;

// As an address space it gives whatever is mapped now, with its present protection.
class Process : public hal::AddressSpace, public std::enable_shared_from_this<Process> {
 public:
  // The simulator itself, whose memory is reached by plain copies, and neither pinned nor watched.
  static std::shared_ptr<Process> Self();

  [[nodiscard]] bool remote() const { return marks_ != nullptr; }

  bool Read(uint64_t address, std::span<std::byte> into) override;
  bool Write(uint64_t address, std::span<const std::byte> from) override;

  // The readable parts of [begin, end), in order, without pages past the end of a file. With
  // `huge`, only those made of 2 MiB pages.
  [[nodiscard]] std::vector<Mapping> Usable(uint64_t begin, uint64_t end, bool huge = false) const;
  [[nodiscard]] const ProcessFiles& files() const { return *files_; }
  [[nodiscard]] Scheduling FirstThread() const { return files_->FirstThread(); }

  // These serve the requests of the same names, and throw Refusal.
  void AttachPinRing(const uapi::AttachPinRing& request);
  uapi::Handle ReservePinSlots(const uapi::ReservePinSlots& request);
  uapi::PageRange FindUnmarked(const uapi::FindUnmarked& request);

  // The pages that are in the range now, and never others that come to have their addresses.
  // Throws Refusal.
  std::shared_ptr<hal::AddressSpace> Hold(uapi::PageRange range, uapi::Preparation preparation);
  // Unpins what was reserved and not held.
  void CancelReservation() { reserved_ = {}; }

  // Until the registration is destroyed, ProcessTable::NotifyMappings calls `notifier` with all of
  // the process's mappings, and with pages that have left memory since Read or Write used them.
  using Notifier = std::function<void(std::span<const Mapping>, std::span<const uint64_t> evicted)>;
  std::unique_ptr<hal::Registration> AddNotifier(Notifier notifier);

 private:
  friend class ProcessTable;
  class NotifierRegistration;

  struct Reserved {
    uapi::PageRange range;
    std::shared_ptr<hal::AddressSpace> pages;
  };

  explicit Process(std::shared_ptr<ProcessFiles> files) : files_(std::move(files)) {}

  [[nodiscard]] uint64_t EndOfFile(const Mapping& mapping) const;
  std::vector<uint64_t> TakeEvicted();

  std::shared_ptr<ProcessFiles> files_;
  std::shared_ptr<PinTable> pins_;  // the newest; regions keep older ones alive
  Reserved reserved_;
  std::shared_ptr<UserfaultWatch> userfault_;
  std::shared_ptr<MarkWatch> marks_;
  std::list<Notifier> notifiers_;
  std::set<uint64_t> used_pages_;
  uint64_t next_scanned_ = 0;
};

// The processes that have a device open. All contexts of one share a Process, because a mapping can
// have only one userfaultfd.
class ProcessTable {
 public:
  ProcessTable();

  // Takes the descriptors of memory_files.h. Null if they are something else.
  std::shared_ptr<Process> Adopt(pid_t pid, std::span<Descriptor> files);

  // Readable while a client's thread is held in a system call until ReadEvents.
  [[nodiscard]] int descriptor() const { return events_.get(); }
  void ReadEvents();

  // Has on-demand regions drop the pages that have gone or lost a right, so that the NIC faults on
  // them. Call it before the hardware starts new work.
  void NotifyMappings();

 private:
  Descriptor events_;
  std::vector<std::weak_ptr<Process>> processes_;
};

}  // namespace belfry::driver
