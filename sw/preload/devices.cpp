// Finding and opening the simulator's devices.
#include <endian.h>
#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "sw/server/client.h"
#include "sw/verbs/context.h"
#include "sw/verbs/provider.h"

namespace belfry::preload {
namespace {

using verbs::NoObject;

struct Device : ibv_device {
  // Vendor libraries such as libmlx5 look past ibv_device for their own operations table. They
  // find zeros, and so refuse the device.
  std::array<std::byte, 256> not_theirs;
  unsigned host;
  uint64_t guid;
};

// A device outlives the list that it came from, because contexts point at it.
ibv_device* Remember(const client::DeviceEntry& entry) {
  static std::mutex mutex;
  static auto* const devices = new std::map<unsigned, Device>;
  const std::scoped_lock lock(mutex);
  const auto [place, is_new] = devices->try_emplace(entry.host);
  Device& device = place->second;
  if (is_new) {
    device.node_type = IBV_NODE_CA;
    device.transport_type = IBV_TRANSPORT_IB;
    entry.name.copy(device.name, sizeof(device.name) - 1);
    entry.name.copy(device.dev_name, sizeof(device.dev_name) - 1);
    entry.sysfs_path.copy(device.dev_path, sizeof(device.dev_path) - 1);
    entry.sysfs_path.copy(device.ibdev_path, sizeof(device.ibdev_path) - 1);
    device.host = entry.host;
    device.guid = entry.guid;
  }
  return &device;
}

}  // namespace

extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  return verbs::CatchingNoMemory([&]() -> ibv_device** {
    std::vector<client::DeviceEntry> entries;
    if (const int error = client::ListDevices(entries)) {
      std::fprintf(stderr, "belfry: cannot reach the simulator: %s\n", std::strerror(error));
      return NoObject(error);
    }
    auto list = std::make_unique<ibv_device*[]>(entries.size() + 1);
    for (size_t i = 0; i < entries.size(); ++i) list[i] = Remember(entries[i]);
    if (num_devices != nullptr) *num_devices = static_cast<int>(entries.size());
    return list.release();
  });
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

__be64 ibv_get_device_guid(ibv_device* device) {
  return htobe64(static_cast<Device*>(device)->guid);
}

int ibv_get_device_index(ibv_device* device) {
  return static_cast<int>(static_cast<Device*>(device)->host);
}

ibv_context* ibv_open_device(ibv_device* device) {
  return verbs::CatchingNoMemory([&]() -> ibv_context* {
    auto connection = client::Connect(static_cast<Device*>(device)->host);
    return connection ? verbs::OpenContext(std::move(connection), device) : nullptr;
  });
}

// The device reaches memory by this process's addresses, so copy-on-write cannot mislead it.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }

}  // extern "C"
}  // namespace belfry::preload
