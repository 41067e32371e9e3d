// libc's functions on paths and descriptors. They run inside allocators and signal handlers, so for
// a file that is not ours they only pass the call on: no allocation, no lock, no table.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <span>

#include "sw/preload/kernel_path.h"
#include "sw/preload/next.h"
#include "sw/preload/provider.h"
#include "sw/preload/rdma_cm_node.h"
#include "sw/server/client.h"

namespace belfry::preload {
namespace {

using protocol::PipeKind;

static_assert(sizeof(struct stat) == sizeof(struct stat64), "the names with 64 are the same calls");

template <SymbolName kName, typename Result = int, typename... Rest>
Result OnPath(const char* path, Rest... rest) {
  return Next<kName, Result(const char*, Rest...)>()(KernelPath(path).get(), rest...);
}

template <SymbolName kName, typename Result = int, typename... Rest>
Result OnPathAt(int folder, const char* path, Rest... rest) {
  return Next<kName, Result(int, const char*, Rest...)>()(folder, KernelPath(path).get(), rest...);
}

template <typename Work>
auto CatchingNoMemory(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
    return -1;
  }
}

int OpenNode(bool management, int flags) {
  const int descriptor = CatchingNoMemory(management ? OpenRdmaCm : OpenDeviceNode);
  if (descriptor < 0) return descriptor;
  fcntl(descriptor, F_SETFD, (flags & O_CLOEXEC) != 0 ? FD_CLOEXEC : 0);
  fcntl(descriptor, F_SETFL, flags & O_NONBLOCK);
  return descriptor;
}

template <typename Call>
int Open(const char* given, int flags, Call call) {
  const KernelPath path(given);
  const bool management = path.ours() == "/dev/infiniband/rdma_cm";
  if (!management && !path.ours().starts_with("/dev/infiniband/uverbs")) return call(path.get());
  return access(path.get(), F_OK) == 0 ? OpenNode(management, flags) : -1;
}

bool TakesMode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

int ShowNodeAsDevice(int result, struct stat* status) {
  if (result == 0 && (status->st_mode == protocol::ModeOf(PipeKind::kDevice) ||
                      status->st_mode == protocol::ModeOf(PipeKind::kManagement))) {
    status->st_mode = S_IFCHR | DEFFILEMODE;
    status->st_rdev = makedev(1, 3);  // as in sysfs
  }
  return result;
}

ssize_t AfterRead(ssize_t result, int descriptor, void* into, size_t size) {
  const bool of_event = size == protocol::EventBytes(PipeKind::kAsync) ||
                        size == protocol::EventBytes(PipeKind::kCompletion);
  if (result != 0 || !of_event) return result;
  return client::ReadPastEnd(descriptor, {static_cast<std::byte*>(into), size});
}

}  // namespace
}  // namespace belfry::preload

using namespace belfry;           // NOLINT(google-build-using-namespace)
using namespace belfry::preload;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*,cert-*,clang-analyzer-valist.*): libc's
// names
extern "C" {

// ---- Opening ------------------------------------------------------------------------------------

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Open(path, flags, [&](const char* real) {
    return Next<"open", int(const char*, int, ...)>()(real, flags, mode);
  });
}

int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = TakesMode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Open(path, flags, [&](const char* real) {
    return Next<"openat", int(int, const char*, int, ...)>()(folder, real, flags, mode);
  });
}

int __open_2(const char* path, int flags) {
  return Open(path, flags, [&](const char* real) { return OnPath<"__open_2">(real, flags); });
}

int __openat_2(int folder, const char* path, int flags) {
  return Open(path, flags,
              [&](const char* real) { return OnPathAt<"__openat_2">(folder, real, flags); });
}

FILE* fopen(const char* path, const char* mode) { return OnPath<"fopen", FILE*>(path, mode); }

DIR* opendir(const char* given) {
  const KernelPath path(given);
  // libibverbs reads this folder just before it looks for the devices' providers.
  if (path.ours() == "/sys/class/infiniband_verbs" && CatchingNoMemory(OfferDevices) != 0) {
    return nullptr;
  }
  return OnPath<"opendir", DIR*>(path.get());
}

// ---- Other uses of a path -----------------------------------------------------------------------

int stat(const char* path, struct stat* status) noexcept { return OnPath<"stat">(path, status); }
int lstat(const char* path, struct stat* status) noexcept { return OnPath<"lstat">(path, status); }
int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return ShowNodeAsDevice(OnPathAt<"fstatat">(folder, path, status, flags), status);
}
int statx(int folder, const char* path, int flags, unsigned mask, struct statx* status) noexcept {
  return OnPathAt<"statx">(folder, path, flags, mask, status);
}
int access(const char* path, int mode) noexcept { return OnPath<"access">(path, mode); }
int faccessat(int folder, const char* path, int mode, int flags) noexcept {
  return OnPathAt<"faccessat">(folder, path, mode, flags);
}
ssize_t readlink(const char* path, char* into, size_t size) noexcept {
  return OnPath<"readlink", ssize_t>(path, into, size);
}
ssize_t __readlink_chk(const char* path, char* into, size_t size, size_t room) noexcept {
  return OnPath<"__readlink_chk", ssize_t>(path, into, size, room);
}
char* realpath(const char* path, char* into) noexcept {
  return OnPath<"realpath", char*>(path, into);
}
char* __realpath_chk(const char* path, char* into, size_t room) noexcept {
  return OnPath<"__realpath_chk", char*>(path, into, room);
}
int scandir(const char* path, dirent*** names, int (*keep)(const dirent*),
            int (*compare)(const dirent**, const dirent**)) {
  return OnPath<"scandir">(path, names, keep, compare);
}
int scandir64(const char* path, dirent64*** names, int (*keep)(const dirent64*),
              int (*compare)(const dirent64**, const dirent64**)) {
  return OnPath<"scandir64">(path, names, keep, compare);
}
int glob(const char* pattern, int flags, int (*on_error)(const char*, int),
         glob_t* found) noexcept {
  return OnPath<"glob">(pattern, flags, on_error, found);
}
int glob64(const char* pattern, int flags, int (*on_error)(const char*, int),
           glob64_t* found) noexcept {
  return OnPath<"glob64">(pattern, flags, on_error, found);
}
// For `ls -l`.
ssize_t getxattr(const char* path, const char* name, void* into, size_t size) noexcept {
  return OnPath<"getxattr", ssize_t>(path, name, into, size);
}
ssize_t lgetxattr(const char* path, const char* name, void* into, size_t size) noexcept {
  return OnPath<"lgetxattr", ssize_t>(path, name, into, size);
}

// ---- Descriptors --------------------------------------------------------------------------------

int fstat(int descriptor, struct stat* status) noexcept {
  return ShowNodeAsDevice(Next<"fstat", int(int, struct stat*)>()(descriptor, status), status);
}

// A node is the read end of a pipe, so Linux refuses a command, and only then do we look at it.
ssize_t write(int descriptor, const void* from, size_t size) {
  const int saved = errno;
  const ssize_t result = Next<"write", ssize_t(int, const void*, size_t)>()(descriptor, from, size);
  if (result >= 0 || errno != EBADF) return result;
  const std::optional<PipeKind> kind = client::KindOf(descriptor);
  if (kind != PipeKind::kDevice && kind != PipeKind::kManagement) return result;
  errno = saved;
  const std::span command(static_cast<const std::byte*>(from), size);
  return CatchingNoMemory([&] {
    return kind == PipeKind::kDevice ? WriteDeviceNode(descriptor, command)
                                     : WriteRdmaCm(descriptor, command);
  });
}

ssize_t read(int descriptor, void* into, size_t size) {
  const auto next = Next<"read", ssize_t(int, void*, size_t)>();
  return AfterRead(next(descriptor, into, size), descriptor, into, size);
}

ssize_t __read_chk(int descriptor, void* into, size_t size, size_t room) {
  const auto next = Next<"__read_chk", ssize_t(int, void*, size_t, size_t)>();
  return AfterRead(next(descriptor, into, size, room), descriptor, into, size);
}

// ---- Other names for the same calls -------------------------------------------------------------

// Programs that were built for glibc before 2.33, as conda-forge's are, call these.
int __xstat(int, const char* path, struct stat* status) noexcept { return stat(path, status); }
int __lxstat(int, const char* path, struct stat* status) noexcept { return lstat(path, status); }
int __fxstat(int, int descriptor, struct stat* status) noexcept {
  return fstat(descriptor, status);
}

[[gnu::alias("open")]] int open64(const char*, int, ...);
[[gnu::alias("openat")]] int openat64(int, const char*, int, ...);
[[gnu::alias("__open_2")]] int __open64_2(const char*, int);
[[gnu::alias("__openat_2")]] int __openat64_2(int, const char*, int);
[[gnu::alias("fopen")]] FILE* fopen64(const char*, const char*);
[[gnu::alias("__xstat")]] int __xstat64(int, const char*, struct stat*) noexcept;
[[gnu::alias("__lxstat")]] int __lxstat64(int, const char*, struct stat*) noexcept;
[[gnu::alias("__fxstat")]] int __fxstat64(int, int, struct stat*) noexcept;

int stat64(const char* path, struct stat64* status) noexcept {
  return stat(path, reinterpret_cast<struct stat*>(status));
}
int lstat64(const char* path, struct stat64* status) noexcept {
  return lstat(path, reinterpret_cast<struct stat*>(status));
}
int fstat64(int descriptor, struct stat64* status) noexcept {
  return fstat(descriptor, reinterpret_cast<struct stat*>(status));
}
int fstatat64(int folder, const char* path, struct stat64* status, int flags) noexcept {
  return fstatat(folder, path, reinterpret_cast<struct stat*>(status), flags);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-*,cert-*,clang-analyzer-valist.*)
