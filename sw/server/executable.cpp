#include "sw/server/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "sw/base/descriptor.h"

// Raw system calls, because libc's are cancellation points and exec is none.

namespace belfry::client {
namespace {

template <typename Header>
bool ReadAt(const Descriptor& file, Header& header, uint64_t offset) {
  return syscall(SYS_pread64, file.get(), &header, sizeof header, offset) == sizeof header;
}

bool IsStatic(const Descriptor& file) {
  Elf64_Ehdr elf{};
  if (!ReadAt(file, elf, 0) || std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
      elf.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  for (uint64_t index = 0; index < elf.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!ReadAt(file, segment, elf.e_phoff + index * elf.e_phentsize)) return false;
    if (segment.p_type == PT_INTERP) return false;
  }
  return true;
}

bool ChangesUser(const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
}

// The name is among a program's needed libraries, or else in the library's own messages. The file
// is not mapped, because allocators and libraries wrap mmap and take locks there.
bool MentionsLibibverbs(const Descriptor& file) {
  constexpr std::string_view kName = "libibverbs";
  std::array<char, 2048> chunk{};
  for (uint64_t offset = 0;; offset += chunk.size() - kName.size()) {
    const ssize_t got = syscall(SYS_pread64, file.get(), chunk.data(), chunk.size(), offset);
    if (got > 0 && memmem(chunk.data(), got, kName.data(), kName.size()) != nullptr) return true;
    if (got != std::ssize(chunk)) return false;
  }
}

std::string_view WhyUnserved(int folder, const char* path) {
  struct stat status {};
  if (fstatat(folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode)) return {};
  const Descriptor file(static_cast<int>(syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC)));
  const std::string_view why = IsStatic(file)        ? "is linked statically"
                               : ChangesUser(status) ? "is set-user-ID or set-group-ID"
                                                     : "";
  return !why.empty() && MentionsLibibverbs(file) ? why : "";
}

iovec PartOf(std::string_view text) { return {const_cast<char*>(text.data()), text.size()}; }

}  // namespace

void ExplainIfUnserved(const char* name, int folder, const char* path) {
  const int saved = errno;
  if (const std::string_view why = WhyUnserved(folder, path); !why.empty()) {
    const std::array line{PartOf("belfry: "), PartOf(name), PartOf(" "), PartOf(why),
                          PartOf(", so it cannot load Belfry's library and will find no device\n")};
    syscall(SYS_writev, STDERR_FILENO, line.data(), line.size());
  }
  errno = saved;
}

}  // namespace belfry::client
