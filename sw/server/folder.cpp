#include "sw/server/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

namespace belfry::server {
namespace {

constexpr size_t kMaxNameLength = 32;
constexpr size_t kMaxBaseLength = 48;  // a socket's path has 107 bytes
constexpr mode_t kPrivate = 0700;
constexpr const char* kSocketName = "/socket";

[[noreturn]] void Fail(const std::string& what) {
  throw InputError(fmt::format("{}: {}", what, std::generic_category().message(errno)));
}

bool IsOursAlone(const struct stat& status) {
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

std::string Base() {
  // After `su` the variable may still name the other user's folder.
  const char* const runtime = std::getenv("XDG_RUNTIME_DIR");  // NOLINT(concurrency-mt-unsafe)
  struct stat status {};
  const bool usable = runtime != nullptr && runtime[0] == '/' &&
                      std::string_view(runtime).size() <= kMaxBaseLength &&
                      stat(runtime, &status) == 0 && IsOursAlone(status);
  return usable ? runtime : "/tmp";
}

// A name has no dot, so it cannot meet an unnamed folder's.
std::string UnnamedPrefix() { return fmt::format("belfry-{}-run.", geteuid()); }

std::string PathOf(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (name.empty() || name.size() > kMaxNameLength || !std::ranges::all_of(name, allowed)) {
    throw InputError(fmt::format("--name takes 1 to {} letters, digits, '-' or '_', not '{}'",
                                 kMaxNameLength, name));
  }
  return fmt::format("{}/belfry-{}-{}", Base(), geteuid(), name);
}

// Invalid with errno EWOULDBLOCK if its simulator is alive.
Descriptor Lock(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder.valid() || fstat(folder.get(), &status) != 0) return {};
  const int error = !IsOursAlone(status)                          ? EACCES
                    : flock(folder.get(), LOCK_EX | LOCK_NB) != 0 ? errno
                                                                  : 0;
  if (error != 0) {
    folder.Close();
    errno = error;
  }
  return folder;
}

void RemoveContents(const std::string& path) {
  const auto remove_entry = [](const char* entry, const struct stat*, int, FTW* place) {
    if (place->level != 0) static_cast<void>(std::remove(entry));
    return 0;
  };
  nftw(path.c_str(), remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);  // NOLINT(concurrency-*)
}

void RemoveAbandoned() {
  const std::string base = Base();
  const std::string prefix = UnnamedPrefix();
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(base.c_str()), closedir);
  if (!listing) return;
  while (const dirent* const entry = readdir(listing.get())) {  // NOLINT(concurrency-mt-unsafe)
    if (!std::string_view(entry->d_name).starts_with(prefix)) continue;
    const std::string path = base + "/" + entry->d_name;
    // A folder with no socket may be a moment from being locked.
    if (access((path + kSocketName).c_str(), F_OK) != 0) continue;
    if (const Descriptor lock = Lock(path); lock.valid()) {
      RemoveContents(path);
      rmdir(path.c_str());
    }
  }
}

}  // namespace

Folder::Folder(const std::string& name) {
  RemoveAbandoned();
  if (name.empty()) {
    path_ = Base() + "/" + UnnamedPrefix() + "XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) Fail("cannot make a folder in " + Base());
  } else {
    path_ = PathOf(name);
    if (mkdir(path_.c_str(), kPrivate) != 0 && errno != EEXIST) Fail("cannot make " + path_);
  }
  lock_ = Lock(path_);
  if (!lock_.valid() && errno == EWOULDBLOCK) {
    throw InputError(
        fmt::format("a simulator named '{}' is running already; choose another with --name", name));
  }
  if (!lock_.valid()) Fail(path_ + " is not a private folder of yours");
  RemoveContents(path_);
}

Folder::~Folder() {
  RemoveContents(path_);
  rmdir(path_.c_str());
}

std::string Folder::SocketOf(const std::string& name) { return PathOf(name) + kSocketName; }

std::string Folder::socket_path() const { return path_ + kSocketName; }

}  // namespace belfry::server
