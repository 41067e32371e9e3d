// libc's functions on sockets and network interfaces.
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <new>
#include <optional>
#include <string_view>

#include "sw/preload/kernel_path.h"
#include "sw/preload/next.h"
#include "sw/preload/provider.h"
#include "sw/server/client.h"

namespace belfry::preload {
namespace {

struct Interface {
  ifaddrs entry;
  std::array<char, IFNAMSIZ> name;
  sockaddr_in address;
  sockaddr_in mask;
  ifaddrs ipv6_entry;
  sockaddr_in6 ipv6_address;
  sockaddr_in6 ipv6_mask;
};

// freeifaddrs releases only libc's own block, so ours are made once and never freed. Each device
// has two: one in the list of them all, and one for a process that sees it alone.
struct Interfaces {
  std::array<Interface, client::kMaxDevices> all;
  std::array<Interface, client::kMaxDevices> alone;
  size_t count;
};

// Returns the last of its entries.
ifaddrs& Describe(Interface& made, size_t host, const protocol::ListedDevice& device) {
  constexpr std::string_view kPrefix = "belfry";
  std::to_chars(std::ranges::copy(kPrefix, made.name.data()).out, &made.name.back(), host);
  made.address = {.sin_family = AF_INET, .sin_addr = {htonl(device.address)}};
  made.mask = {.sin_family = AF_INET, .sin_addr = {htonl(IN_CLASSC_NET)}};
  made.entry = {.ifa_name = made.name.data(),
                .ifa_flags = IFF_UP | IFF_RUNNING | IFF_MULTICAST,
                .ifa_addr = reinterpret_cast<sockaddr*>(&made.address),
                .ifa_netmask = reinterpret_cast<sockaddr*>(&made.mask)};
  if (!device.ipv6.ipv6()) return made.entry;
  const auto socket_address = [](const IpAddress& ip) {
    return sockaddr_in6{.sin6_family = AF_INET6, .sin6_addr = std::bit_cast<in6_addr>(ip.bytes())};
  };
  made.ipv6_address = socket_address(device.ipv6);
  made.ipv6_mask = socket_address(IpAddress::FromHalves(UINT64_MAX, 0));
  made.ipv6_entry = made.entry;
  made.ipv6_entry.ifa_addr = reinterpret_cast<sockaddr*>(&made.ipv6_address);
  made.ipv6_entry.ifa_netmask = reinterpret_cast<sockaddr*>(&made.ipv6_mask);
  made.entry.ifa_next = &made.ipv6_entry;
  return made.ipv6_entry;
}

// Null, with errno set, if the simulator cannot be asked now. Raw system calls, because allocators
// and libraries wrap mmap.
Interfaces* KnownInterfaces() {
  static constinit std::atomic<Interfaces*> shared = nullptr;
  Interfaces* known = shared.load();
  if (known != nullptr) return known;
  const char* const socket = std::getenv(protocol::kSocketVariable);  // NOLINT(concurrency-*)
  std::array<protocol::ListedDevice, client::kMaxDevices> devices{};
  const int count = client::AskForDevices(socket, devices);
  if (count < 0) return nullptr;
  void* const pages =
      std::bit_cast<void*>(syscall(SYS_mmap, nullptr, sizeof(Interfaces), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, off_t{0}));
  if (pages == MAP_FAILED) return nullptr;

  auto* const made = new (pages) Interfaces{.count = static_cast<size_t>(count)};
  for (size_t host = 0; host < made->count; ++host) {
    Describe(made->alone[host], host, devices[host]);
    ifaddrs& last = Describe(made->all[host], host, devices[host]);
    if (host + 1 < made->count) last.ifa_next = &made->all[host + 1].entry;
  }
  if (shared.compare_exchange_strong(known, made)) return made;
  syscall(SYS_munmap, pages, sizeof(Interfaces));
  return known;
}

ifaddrs* ShownOf(Interfaces& interfaces) {
  const std::optional<unsigned> host = client::ShownHost();
  if (host.value_or(0) >= interfaces.count) return nullptr;
  return host ? &interfaces.alone[*host].entry : &interfaces.all[0].entry;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// rdma-core reads sysfs only where the kernel has no RDMA netlink.
int socket(int domain, int type, int protocol) noexcept {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA && HasSimulator()) {
    NoteRdmaCore();
    errno = EPROTONOSUPPORT;
    return -1;
  }
  return Next<"socket", int(int, int, int)>()(domain, type, protocol);
}

// `belfry run --pair` starts the client once the server listens.
int listen(int descriptor, int backlog) noexcept {
  const int result = Next<"listen", int(int, int)>()(descriptor, backlog);
  if (result == 0) client::ReportListening();
  return result;
}

// libfabric connects only from an address that is on an interface other than `lo`.
int getifaddrs(ifaddrs** list) noexcept {
  ifaddrs* ours = nullptr;
  if (HasSimulator()) {
    const int saved = errno;
    if (Interfaces* const interfaces = KnownInterfaces()) {
      ours = ShownOf(*interfaces);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
      return -1;  // any other error means that this process has no device
    }
    errno = saved;
  }
  const int result = Next<"getifaddrs", int(ifaddrs**)>()(list);
  if (result != 0 || *list == nullptr) return result;
  while (*list != nullptr) list = &(*list)->ifa_next;
  *list = ours;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace belfry::preload
