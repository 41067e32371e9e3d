// Leads the paths of Linux's RDMA files into the simulator's folder (sw/server/sysfs.h).
#pragma once

#include <array>
#include <string_view>

namespace belfry::preload {

// It neither allocates nor locks, and is small enough for a signal handler's stack.
class KernelPath {
 public:
  explicit KernelPath(const char* path);
  KernelPath(const KernelPath&) = delete;
  KernelPath& operator=(const KernelPath&) = delete;

  // The caller's own path, unless it is one of ours.
  [[nodiscard]] const char* get() const { return path_; }
  // As the caller gave it, if it is one of ours. Otherwise empty.
  [[nodiscard]] std::string_view ours() const { return ours_; }

 private:
  const char* path_;
  std::string_view ours_;
  std::array<char, 320> buffer_;
};

// Whether this process runs under `belfry run`.
bool HasSimulator();

}  // namespace belfry::preload
