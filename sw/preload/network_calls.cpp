// libc's functions on sockets and network interfaces.
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <cerrno>
#include <deque>
#include <new>
#include <string>
#include <vector>

#include "sw/preload/kernel_path.h"
#include "sw/preload/next.h"
#include "sw/preload/provider.h"
#include "sw/server/client.h"

namespace belfry::preload {
namespace {

struct Interface {
  ifaddrs entry{};
  std::string name;
  sockaddr_in address{};
  sockaddr_in mask{};
};

// One for each device. They are never freed: freeifaddrs releases only libc's own block.
ifaddrs* MakeInterfaces() {
  std::vector<client::DeviceEntry> devices;
  if (client::ListDevices(devices) != 0) return nullptr;
  static auto* const interfaces = new std::deque<Interface>;
  ifaddrs* first = nullptr;
  ifaddrs** link = &first;
  for (const client::DeviceEntry& device : devices) {
    Interface& made = interfaces->emplace_back();
    made.name = device.name;
    made.address = {.sin_family = AF_INET, .sin_addr = {htonl(device.address)}};
    made.mask = {.sin_family = AF_INET, .sin_addr = {htonl(IN_CLASSC_NET)}};
    made.entry = {.ifa_name = made.name.data(),
                  .ifa_flags = IFF_UP | IFF_RUNNING | IFF_MULTICAST,
                  .ifa_addr = reinterpret_cast<sockaddr*>(&made.address),
                  .ifa_netmask = reinterpret_cast<sockaddr*>(&made.mask)};
    *link = &made.entry;
    link = &made.entry.ifa_next;
  }
  return first;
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
int getifaddrs(ifaddrs** list) noexcept try {
  static ifaddrs* const kOurs = MakeInterfaces();
  const int result = Next<"getifaddrs", int(ifaddrs**)>()(list);
  if (result != 0 || *list == nullptr) return result;
  while (*list != nullptr) list = &(*list)->ifa_next;
  *list = kOurs;
  return 0;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace belfry::preload
