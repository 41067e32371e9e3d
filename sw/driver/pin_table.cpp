#include "sw/driver/pin_table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "sw/driver/process_files.h"
#include "sw/driver/refusal.h"
#include "sw/driver/uapi.h"

namespace belfry::driver {
namespace {

constexpr uint64_t kNoOffset = UINT64_MAX;  // a pipe has none

void RequireCall(bool succeeded) { Require(succeeded, errno); }

// Unix sockets refuse to carry a ring. Fetching it needs the right to trace the process.
Descriptor Fetch(pid_t pid, int number) {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  RequireCall(process.valid());
  Descriptor ring(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), number, 0)));
  RequireCall(ring.valid());
  return ring;
}

// Where the queues lie in a ring, by our own kernel's word rather than the client's.
io_uring_params RingLayout() {
  io_uring_params layout{};
  const int ring = io_uring_setup(uapi::kPinRingEntries, &layout);
  Require(ring >= 0, -ring);
  close(ring);
  return layout;
}

}  // namespace

class PinTable::Pages final : public hal::AddressSpace {
 public:
  Pages(std::shared_ptr<PinTable> table, uint32_t first_slot, uint64_t begin, uint64_t end)
      : table_(std::move(table)), first_slot_(first_slot), begin_(begin), end_(end) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() override { table_->Release(first_slot_, uapi::PinSlotsFor(end_ - begin_)); }

  bool Read(uint64_t address, std::span<std::byte> into) override {
    return Holds(address) && table_->Read(SlotOf(address), address, into);
  }
  bool Write(uint64_t address, std::span<const std::byte> from) override {
    return Holds(address) && table_->Write(SlotOf(address), address, from);
  }

 private:
  [[nodiscard]] bool Holds(uint64_t address) const { return address >= begin_ && address < end_; }
  [[nodiscard]] uint32_t SlotOf(uint64_t address) const {
    return first_slot_ + static_cast<uint32_t>((address - begin_) / uapi::kPinSlotBytes);
  }

  std::shared_ptr<PinTable> table_;
  uint32_t first_slot_;
  uint64_t begin_;
  uint64_t end_;
};

PinTable::PinTable(pid_t pid, int number) : used_(uapi::kPinSlots) {
  const Descriptor ring = Fetch(pid, number);
  io_uring_probe probe{};
  Require(io_uring_register(ring.get(), IORING_REGISTER_PROBE, &probe, 0) == 0, EBADF);
  struct stat status {};
  RequireCall(fstat(ring.get(), &status) == 0);
  inode_ = status.st_ino;

  // A pipe that does not block is served inside io_uring_enter. A memfd would go to a worker
  // thread, which takes several times as long.
  std::array<int, 2> ends{};
  RequireCall(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0);
  pipe_out_ = Descriptor(ends[0]);
  pipe_in_ = Descriptor(ends[1]);
  char byte = 0;
  const iovec trial{&byte, 1};
  never_waits_ = preadv2(pipe_out_.get(), &trial, 1, -1, RWF_NOWAIT) < 0 && errno == EAGAIN;

  io_uring_params layout = RingLayout();
  const int kept = fcntl(ring.get(), F_DUPFD_CLOEXEC, 0);  // liburing closes this one
  RequireCall(kept >= 0);
  if (const int error = io_uring_queue_mmap(kept, &layout, &ring_); error < 0) {
    close(kept);
    throw Refusal(-error);
  }
  for (unsigned entry = 0; entry < layout.sq_entries; ++entry) ring_.sq.array[entry] = entry;
}

PinTable::~PinTable() { io_uring_queue_exit(&ring_); }

PinTable::Reservation PinTable::Reserve(uint64_t begin, uint64_t end) {
  const uint32_t count = uapi::PinSlotsFor(end - begin);
  auto run = std::search_n(used_.begin() + next_slot_, used_.end(), count, false);
  if (run == used_.end()) run = std::search_n(used_.begin(), used_.end(), count, false);
  if (run == used_.end()) return {};
  const auto first = static_cast<uint32_t>(run - used_.begin());
  auto pages = std::make_shared<Pages>(shared_from_this(), first, begin, end);
  std::fill_n(run, count, true);
  next_slot_ = first + count;
  return {first, std::move(pages)};
}

void PinTable::Release(uint32_t first_slot, uint32_t count) {
  const iovec empty{};
  for (uint32_t slot = first_slot; slot < first_slot + count; ++slot) {
    io_uring_register_buffers_update_tag(&ring_, slot, &empty, nullptr, 1);
    used_[slot] = false;
  }
}

bool PinTable::Read(uint32_t slot, uint64_t address, std::span<std::byte> into) {
  if (broken_) return false;
  io_uring_prep_write_fixed(Next(), pipe_in_.get(), std::bit_cast<void*>(address), into.size(),
                            kNoOffset, static_cast<int>(slot));
  io_uring_prep_read(Next(), pipe_out_.get(), into.data(), into.size(), kNoOffset);
  return Submit(into.size());
}

bool PinTable::Write(uint32_t slot, uint64_t address, std::span<const std::byte> from) {
  if (broken_) return false;
  io_uring_prep_write(Next(), pipe_in_.get(), from.data(), from.size(), kNoOffset);
  for (const size_t size : OrderedParts(address, from.size())) {
    if (size == 0) continue;
    io_uring_prep_read_fixed(Next(), pipe_out_.get(), std::bit_cast<void*>(address), size,
                             kNoOffset, static_cast<int>(slot));
    address += size;
  }
  return Submit(from.size());
}

io_uring_sqe* PinTable::Next() { return chain_.emplace_back(io_uring_get_sqe(&ring_)); }

// Runs the prepared requests in order. Together they put `bytes` into the pipe, and take them out.
bool PinTable::Submit(size_t bytes) {
  const auto count = static_cast<unsigned>(chain_.size());
  // A request that may not wait ends before the next is read. That is quicker than a link.
  for (io_uring_sqe* request : chain_) {
    if (never_waits_) {
      request->rw_flags = RWF_NOWAIT;
    } else if (request != chain_.back()) {
      request->flags |= IOSQE_IO_LINK;
    }
  }
  chain_.clear();
  int result = 0;
  do {
    result = io_uring_submit_and_wait(&ring_, count);
  } while (result == -EINTR || (result >= 0 && io_uring_cq_ready(&ring_) < count));
  broken_ = result < 0;  // requests that stay queued must never run

  size_t moved = 0;
  for (io_uring_cqe* done = nullptr; io_uring_cq_ready(&ring_) != 0;) {
    io_uring_peek_cqe(&ring_, &done);
    moved += std::max(done->res, 0);
    io_uring_cqe_seen(&ring_, done);
  }
  if (moved == 2 * bytes) return true;
  std::array<std::byte, hal::kPageSize> leftovers{};
  while (read(pipe_out_.get(), leftovers.data(), leftovers.size()) > 0) {
  }
  return false;
}

}  // namespace belfry::driver
