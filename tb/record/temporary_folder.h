// A private folder that goes with its owner. One whose process was killed goes when the same user
// next makes one.
#pragma once

#include <string>

#include "sw/base/descriptor.h"

namespace belfry::tb {

class TemporaryFolder {
 public:
  // Throws InputError.
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace belfry::tb
