#include "tb/record/temporary_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "sw/base/failure.h"

namespace belfry::tb {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemporaryPrefix = "belfry-temporary-";

Descriptor OpenFolder(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void RemoveAbandoned(const fs::path& base) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(base, ignored)) {
    if (!path.filename().string().starts_with(kTemporaryPrefix)) continue;
    const Descriptor folder = OpenFolder(path);
    struct stat status {};
    if (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      fs::remove_all(path, ignored);
    }
  }
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const fs::path base = fs::temp_directory_path();
  RemoveAbandoned(base);
  // Until it is locked, another process may take it for abandoned.
  do {
    path_ = base / (std::string(kTemporaryPrefix) + "XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) {
      throw InputError(fmt::format("cannot make {}: {}", path_, std::strerror(errno)));
    }
    lock_ = OpenFolder(path_);
    flock(lock_.get(), LOCK_EX);
  } while (!fs::exists(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace belfry::tb
