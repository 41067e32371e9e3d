#include "tb/record/output_folder.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "sw/base/failure.h"
#include "tb/record/chunk_file.h"

namespace belfry::tb {

void MakeOutputFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0) {
    error = {errno, std::generic_category()};
  }
  if (error) throw InputError("cannot write to the folder " + path + ": " + error.message());
}

void RemoveOldOutputs(const std::string& path) {
  for (const char* name :
       {kRecordName, "report.json", "waves.fst", "waves.gtkw", "wire.pcap", "timeline.json"}) {
    unlink((path + "/" + name).c_str());
  }
}

void WriteFile(const std::string& path, const std::string& text) {
  const File file(std::fopen(path.c_str(), "we"));
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0) {
    throw InputError("cannot write " + path + ": " + std::strerror(errno));
  }
}

}  // namespace belfry::tb
