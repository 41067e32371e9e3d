#include "tests/stock/memory/setting.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/stock/verbs/endpoint.h"

namespace belfry::preload::test {
namespace {

constexpr size_t kLockLimit = 8 << 20;

fid_domain* fabric_domain = nullptr;

void Forbid(unsigned call) {
  std::array<sock_filter, 4> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  Expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
         "installing a seccomp filter");
}

void LimitLockedMemory() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  Expect(syscall(SYS_capget, &header, capabilities.data()) == 0, "capget");
  capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
  Expect(syscall(SYS_capset, &header, capabilities.data()) == 0, "capset");
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, kLockLimit);
  Expect(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "setrlimit");
}

void OpenLibfabric(const std::string& monitor) {
  setenv("FI_MR_CACHE_MONITOR", monitor.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  fi_info* hints = fi_allocinfo();
  hints->fabric_attr->prov_name = strdup("verbs");
  hints->ep_attr->type = FI_EP_MSG;
  hints->caps = FI_RMA;
  hints->mode = FI_RX_CQ_DATA;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  fi_info* found = nullptr;
  fid_fabric* fabric = nullptr;
  Expect(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &found) == 0 &&
             fi_fabric(found->fabric_attr, &fabric, nullptr) == 0 &&
             fi_domain(fabric, found, &fabric_domain, nullptr) == 0,
         "opening libfabric's verbs provider");
  fi_freeinfo(found);
  fi_freeinfo(hints);
}

bool CanPin(size_t bytes) {
  io_uring_params parameters{};
  const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters));
  if (ring < 0) return false;
  const iovec buffer{MapPages(bytes / kPage), bytes};
  const bool pinned =
      syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0;
  syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, nullptr, 0);
  munmap(buffer.iov_base, bytes);
  close(ring);
  return pinned;
}

bool CanWatch() {
  const auto userfault = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  if (userfault < 0) return false;
  uffdio_api api{.api = UFFD_API};
  const bool able = ioctl(userfault, UFFDIO_API, &api) == 0 &&
                    (api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP) != 0;
  close(userfault);
  return able;
}

Setting Apply() {
  const char* const variable = std::getenv("MEMORY_SETTING");  // NOLINT(concurrency-mt-unsafe)
  const std::string name = variable != nullptr ? variable : "plain";
  const std::string libfabric = "libfabric-";
  Setting setting{.buffer_bytes = 64 * kPage};
  if (name == "lock-limit" || name.starts_with(libfabric)) {
    LimitLockedMemory();
    setting.buffer_bytes = kLockLimit + (1 << 20);
    if (name != "lock-limit") OpenLibfabric(name.substr(libfabric.size()));
  } else if (name == "no-io-uring" || name == "proc-only") {
    Forbid(SYS_io_uring_setup);
    if (name == "proc-only") Forbid(SYS_userfaultfd);
  } else if (name == "not-dumpable") {
    Expect(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
  } else {
    Expect(name == "plain", "knowing the setting " + name);
  }
  setting.cannot_pin = !CanPin(setting.buffer_bytes);
  // Only a privileged simulator can fetch the ring of a process that is not dumpable.
  setting.traceable = name != "not-dumpable";
  setting.pins = !setting.cannot_pin && setting.traceable;
  setting.has_userfault = CanWatch() && fabric_domain == nullptr;
  return setting;
}

}  // namespace

const Setting& Setting::Get() {
  static const Setting kSetting = Apply();
  return kSetting;
}

// The first page fits under the lock limit. So it is pinned, and libfabric's monitor gets it.
void Setting::Share(void* buffer, size_t bytes) const {
  if (fabric_domain == nullptr) return;
  for (const size_t length : {kPage, bytes}) {
    fid_mr* region = nullptr;
    Expect(
        fi_mr_reg(fabric_domain, buffer, length, FI_REMOTE_READ, 0, 0, 0, &region, nullptr) == 0 &&
            fi_close(&region->fid) == 0,
        "fi_mr_reg");
  }
}

}  // namespace belfry::preload::test
