#include "sw/preload/kernel_path.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "sw/server/client.h"

namespace belfry::preload {
namespace {

constexpr std::array<std::string_view, 4> kFolders{"/sys/class/infiniband",
                                                   "/sys/class/infiniband_verbs",
                                                   "/sys/class/misc/rdma_cm", "/dev/infiniband"};

bool IsOurs(std::string_view path) {
  return std::ranges::any_of(kFolders, [&](std::string_view folder) {
    return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
  });
}

// With its closing slash. Empty if there is no simulator.
std::string_view SimulatorFolder() {
  const char* const variable = std::getenv(protocol::kSocketVariable);  // NOLINT(concurrency-*)
  const std::string_view socket = variable == nullptr ? "" : variable;
  return socket.substr(0, socket.rfind('/') + 1);
}

}  // namespace

KernelPath::KernelPath(const char* path) : path_(path) {
  if (path == nullptr || !IsOurs(path)) return;
  const std::string_view given = path;
  const std::string_view folder = SimulatorFolder();
  constexpr size_t kMaxRootName = 10;
  if (folder.empty() || folder.size() + kMaxRootName + given.size() >= buffer_.size()) return;

  char* end = std::ranges::copy(folder, buffer_.data()).out;
  const std::optional<unsigned> host = client::ShownHost();
  end = host ? std::to_chars(end, end + kMaxRootName, *host).ptr : std::copy_n("all", 3, end);
  *std::ranges::copy(given, end).out = '\0';
  path_ = buffer_.data();
  ours_ = given;
}

bool HasSimulator() { return !SimulatorFolder().empty(); }

}  // namespace belfry::preload
