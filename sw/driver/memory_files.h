// The descriptors by which a process lets the driver reach its memory. The process opens them
// itself, because the simulator may lack the right to.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <string>

#include "sw/base/descriptor.h"

namespace belfry::uapi {

// In the order in which they are sent. The last is left out where the system forbids it.
enum MemoryFile : size_t {
  kProcFolder,
  kProcMem,
  kProcMaps,
  kProcSmaps,
  kProcPagemap,
  kProcStat,
  kUserfault,
};
inline constexpr size_t kProcFiles = kUserfault;

// False, with errno set, if one of the files cannot be opened. It is no cancellation point.
inline bool OpenProcFiles(std::span<Descriptor> files) {
  const auto open_in = [&](const std::string& task) {
    const std::array<std::string, kProcFiles> paths{"/proc/self",      task + "/mem",
                                                    task + "/maps",    task + "/smaps",
                                                    task + "/pagemap", "/proc/self/stat"};
    for (size_t file = 0; file < kProcFiles; ++file) {
      const int mode = file == kProcFolder ? O_PATH : file == kProcMem ? O_RDWR : O_RDONLY;
      files[file] = Descriptor(static_cast<int>(
          syscall(SYS_openat, AT_FDCWD, paths.at(file).c_str(), mode | O_CLOEXEC)));
      if (!files[file].valid()) return false;
    }
    char byte = 0;
    return syscall(SYS_pread64, files[kProcMem].get(), &byte, 1, off_t{0}) != 0;
  };
  // The first thread's files outlast it, but cannot be opened once it has ended.
  const auto open_all = [&] {
    if (open_in("/proc/self")) return true;
    for (Descriptor& file : files) file.Close();
    return open_in("/proc/thread-self");
  };
  if (open_all()) return true;
  if (errno != EACCES || prctl(PR_GET_DUMPABLE) == 1) return false;
  // Root owns these files while a process is not dumpable. Once open, they stay usable.
  prctl(PR_SET_DUMPABLE, 1);
  const bool opened = open_all();
  prctl(PR_SET_DUMPABLE, 0);
  return opened;
}

}  // namespace belfry::uapi
