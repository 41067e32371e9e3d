#include "sw/verbs/pinning.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <mutex>

#include "sw/verbs/mutex.h"

namespace belfry::verbs {
namespace {

// System calls rather than liburing, so that no program has a second copy of it loaded.
class PinRing {
 public:
  // True if the pages are now in slots that the driver has reserved.
  bool Pin(uapi::Connection& driver, uapi::PageRange pages) {
    if (unreachable_) return false;
    uapi::Handle first;
    const auto reserve = [&] {
      return driver.Call(uapi::ReservePinSlots{.ring_inode = inode_, .pages = pages}, first);
    };
    // The ring is replaced when it is full, a parent's, or closed by the program.
    int error = IsOpen() ? reserve() : ENOENT;
    if (error == ENOENT && Replace(driver)) error = reserve();
    if (error != 0) return false;

    uint32_t slot = first.handle;
    for (uint64_t at = pages.begin; at < pages.end; at += uapi::kPinSlotBytes) {
      const iovec buffer{std::bit_cast<void*>(at), std::min(pages.end - at, uapi::kPinSlotBytes)};
      io_uring_rsrc_update2 update{
          .offset = slot++, .data = std::bit_cast<uint64_t>(&buffer), .nr = 1};
      if (Register(IORING_REGISTER_BUFFERS_UPDATE, update) != 1) return false;
    }
    return true;
  }

  void Close() {
    if (IsOpen()) syscall(SYS_close, descriptor_);  // close() is a cancellation point
    *this = {};
  }

 private:
  [[nodiscard]] uint64_t Inode() const {
    struct stat status {};
    return fstat(descriptor_, &status) == 0 ? status.st_ino : 0;
  }
  // The program may have closed our descriptor, and been given its number again.
  [[nodiscard]] bool IsOpen() const { return inode_ != 0 && Inode() == inode_; }

  template <typename Argument>
  [[nodiscard]] int64_t Register(unsigned operation, Argument& argument) const {
    return syscall(SYS_io_uring_register, descriptor_, operation, &argument, sizeof argument);
  }

  bool Replace(uapi::Connection& driver) {
    Close();
    io_uring_params parameters{};
    descriptor_ = static_cast<int>(syscall(SYS_io_uring_setup, uapi::kPinRingEntries, &parameters));
    if (descriptor_ < 0) return false;
    inode_ = Inode();
    io_uring_rsrc_register table{.nr = uapi::kPinSlots, .flags = IORING_RSRC_REGISTER_SPARSE};
    const int error = Register(IORING_REGISTER_BUFFERS2, table) == 0
                          ? driver.Call(uapi::AttachPinRing{descriptor_})
                          : errno;
    if (error == 0) return true;
    Close();
    unreachable_ = error != ENOMEM && error != EMFILE;
    return false;
  }

  int descriptor_ = -1;
  uint64_t inode_ = 0;
  bool unreachable_ = false;  // the simulator cannot use a ring of ours
};

// The mutex covers a whole registration, because the driver keeps one reservation for a process.
constinit Mutex mutex;
constinit PinRing ring;
constinit unsigned uses = 0;

// Pinning makes every page resident, and nothing limits root.
bool FitsInMemory(uapi::PageRange pages) {
  const auto physical = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return pages.end - pages.begin <= physical / 2;
}

int Advise(uapi::PageRange pages, int advice) {
  return madvise(std::bit_cast<void*>(pages.begin), pages.end - pages.begin, advice) == 0 ? 0
                                                                                          : errno;
}

// Whole mappings are marked, since mremap refuses a range that a mark has split.
int Mark(uapi::Connection& driver, uapi::PageRange pages) {
  for (uapi::PageRange rest = pages, unmarked; rest.begin < rest.end; rest.begin = unmarked.end) {
    if (const int error = driver.Call(uapi::FindUnmarked{rest}, unmarked)) return error;
    if (unmarked.begin == unmarked.end) break;
    Advise(unmarked, MADV_RANDOM);  // the driver checks the outcome
  }
  // For untouched anonymous memory this maps the zero page, which costs only page tables.
  return Advise(pages, MADV_POPULATE_READ);
}

}  // namespace

PinRingUse::PinRingUse() {
  const std::scoped_lock lock(mutex);
  ++uses;
}

PinRingUse::~PinRingUse() {
  const std::scoped_lock lock(mutex);
  if (--uses == 0) ring.Close();
}

int PrepareAndRegister(uapi::Connection& driver, uapi::PageRange pages,
                       const std::function<int(uapi::Preparation)>& registration) {
  const std::scoped_lock lock(mutex);
  if (pages.begin < pages.end && FitsInMemory(pages) && ring.Pin(driver, pages)) {
    return registration(uapi::Preparation::kPinned);
  }
  const int refusal = registration(uapi::Preparation::kNone);
  if (refusal != uapi::kNeedsMarks) return refusal;
  const int error = Mark(driver, pages);
  return error != 0 ? error : registration(uapi::Preparation::kMarked);
}

}  // namespace belfry::verbs
