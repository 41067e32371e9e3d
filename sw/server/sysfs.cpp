#include "sw/server/sysfs.h"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <vector>

#include "sw/base/failure.h"

namespace belfry::server {
namespace {

namespace fs = std::filesystem;

// The nodes are links to /dev/null, which is a character device with this number.
constexpr const char* kNodeNumber = "1:3";

void Write(const fs::path& file, const std::string& line) {
  fs::create_directories(file.parent_path());
  if (!(std::ofstream(file) << line << std::endl)) {
    throw fs::filesystem_error("", file, std::error_code(errno, std::generic_category()));
  }
}

void Link(const fs::path& link, const fs::path& target) {
  fs::create_directories(link.parent_path());
  fs::create_symlink(target, link);
}

std::string Groups(uint64_t bits) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", bits >> 48, (bits >> 32) & 0xFFFF,
                     (bits >> 16) & 0xFFFF, bits & 0xFFFF);
}

// Only what stays the same while the simulator runs. The port's state comes from ibv_query_port.
void WriteDevice(const fs::path& folder, const driver::Device& device) {
  Write(folder / "node_type", "1: CA");
  Write(folder / "node_guid", Groups(device.guid()));
  Write(folder / "board_id", "belfry-verilator");
  const fs::path port = folder / "ports/1";
  Write(port / "link_layer", "Ethernet");
  Write(port / "pkeys/0", fmt::format("{:#06x}", device.pkey()));
  std::vector<IpAddress> gids{device.address()};
  if (const auto ipv6 = device.ipv6_address()) gids.push_back(*ipv6);
  gids.emplace_back(IpAddress::Prefix{}, 0);  // UCX wants a type for the empty entry too
  for (size_t index = 0; index < gids.size(); ++index) {
    const IpAddress& gid = gids[index];
    const std::string name = std::to_string(index);
    Write(port / "gids" / name, Groups(gid.upper_half()) + ":" + Groups(gid.lower_half()));
    Write(port / "gid_attrs/types" / name, "RoCE v2");
    if (!gid.unspecified()) Write(port / "gid_attrs/ndevs" / name, "lo");
  }
}

void WriteRoot(const fs::path& root, std::span<driver::Device* const> devices) {
  const fs::path classes = root / "sys/class";
  const fs::path verbs = classes / "infiniband_verbs";
  Write(verbs / "abi_version", "6");
  Write(classes / "misc/rdma_cm/abi_version", "4");
  Link(root / "dev/infiniband/rdma_cm", "/dev/null");
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string node = fmt::format("uverbs{}", i);
    Write(verbs / node / "abi_version", "1");
    Write(verbs / node / "dev", kNodeNumber);
    Link(root / "dev/infiniband" / node, "/dev/null");
  }
  // libibverbs lists devices in the folder's order, which is the file system's choice.
  auto device = devices.begin();
  for (const fs::directory_entry& entry : fs::directory_iterator(verbs)) {
    if (!entry.is_directory()) continue;
    const std::string name = (*device++)->name();
    Write(entry.path() / "ibdev", name);
    Link(classes / "infiniband" / name, root.parent_path() / name);
  }
}

}  // namespace

void WriteKernelFiles(const std::string& folder, std::span<driver::Device* const> devices) try {
  for (size_t host = 0; host < devices.size(); ++host) {
    WriteDevice(fs::path(folder) / devices[host]->name(), *devices[host]);
    WriteRoot(fs::path(folder) / std::to_string(host), devices.subspan(host, 1));
  }
  WriteRoot(fs::path(folder) / "all", devices);
} catch (const fs::filesystem_error& error) {
  throw InputError(
      fmt::format("cannot write {}: {}", error.path1().string(), error.code().message()));
}

}  // namespace belfry::server
