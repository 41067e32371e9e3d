// What the tests of registered memory share.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/stock/memory/setting.h"
#include "tests/stock/verbs/endpoint.h"
#include "tests/support/catch.h"

namespace belfry::preload::test {

inline constexpr int kOnDemand = kWritable | IBV_ACCESS_ON_DEMAND;
inline constexpr int kReadWrite = PROT_READ | PROT_WRITE;

inline std::string TextAt(const char* address, size_t length) { return {address, length}; }
inline void Put(char* address, const std::string& text) { text.copy(address, text.size()); }

// System calls that no library sees.
inline void RawUnmap(char* address, size_t bytes) {
  Expect(syscall(SYS_munmap, address, bytes) == 0, "munmap");
}
inline void RawMapOver(char* address, size_t bytes, int protection = kReadWrite) {
  Expect(syscall(SYS_mmap, address, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 int64_t{0}) == std::bit_cast<int64_t>(address),
         "mmap");
}
inline void RawProtect(char* address, size_t bytes, int protection) {
  Expect(syscall(SYS_mprotect, address, bytes, protection) == 0, "mprotect");
}

// Far from where Linux puts new mappings, or the next QP's rings would fill a test's holes.
inline char* QuietAddress() {
  static uint64_t next = 0x2000'0000'0000;
  return std::bit_cast<char*>(next += uint64_t{1} << 32);
}

struct Restricted {
  const Setting& setting = Setting::Get();
};

struct Memory : Restricted, Link {
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    for (const auto& [address, size] : mapped) munmap(address, size);
  }

  char* Map(size_t size, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1,
            int protection = kReadWrite) {
    void* const pages = mmap(QuietAddress(), size, protection, flags, file, 0);
    Expect(pages != MAP_FAILED, "mmap");
    mapped.emplace_back(pages, size);
    return static_cast<char*>(pages);
  }

  ibv_mr* Register(char* buffer, int access = kWritable) const {
    setting.Share(buffer, bytes);
    return target.Register(buffer, bytes, access);
  }

  const size_t bytes = setting.buffer_bytes;
  std::vector<std::pair<void*, size_t>> mapped;
};

// Keeps writes of 'w' to one page in flight, from a thread, until one fails or it is destroyed.
class Stream {
 public:
  Stream(Link& link, const ibv_mr* region, char* page)
      : cq_(link.requester.MakeCq()), qp_(link.requester.MakeQp(cq_)) {
    Connect(qp_, link.target.MakeQp(link.target.MakeCq()));
    static char* const kSource = MapPages(1);
    Put(kSource, std::string(kBytes, 'w'));
    const ibv_sge local = SgeOf(link.requester.Register(kSource, kPage), kSource, kBytes);
    thread_ = std::jthread(
        [this, local, remote = SgeOf(region, page, kBytes)](const std::stop_token& stop) {
          for (unsigned open = 0;; --open) {
            for (; open < kDepth && !failed_ && !stop.stop_requested(); ++open) {
              Post(qp_, 0, IBV_WR_RDMA_WRITE, local, remote);
            }
            if (open == 0) break;
            if (Await(cq_).status != IBV_WC_SUCCESS) failed_ = true;
            ++finished_;
          }
          ended_ = true;
        });
  }

  // Returns when more writes have finished than can have been in flight, or the stream has ended.
  void AwaitProgress() const {
    const unsigned goal = finished_ + 2 * kDepth;
    while (finished_ < goal && !ended_) std::this_thread::yield();
  }
  [[nodiscard]] bool failed() const { return failed_; }

  static constexpr size_t kBytes = 64;

 private:
  static constexpr unsigned kDepth = 32;

  ibv_cq* cq_;
  ibv_qp* qp_;
  std::atomic<unsigned> finished_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace belfry::preload::test
