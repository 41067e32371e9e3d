// A simulator's private folder, which holds its socket and what programs expect to find in sysfs.
#pragma once

#include <string>

#include "sw/base/descriptor.h"
#include "sw/base/failure.h"

namespace belfry::server {

// Only its user can enter it. It is locked while its simulator lives, so the next simulator can
// tell, and remove, one that was left by SIGKILL.
class Folder {
 public:
  // An empty name gives a folder that nobody else will look for.
  explicit Folder(const std::string& name);
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  // Where the simulator of this name listens, if it is running.
  static std::string SocketOf(const std::string& name);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string socket_path() const;

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace belfry::server
