// What a guest boots: the cached kernel and drivers, and a RAM disk that holds its job. The scripts
// in tb/guest/image fill the cache, and run in the guest.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tb/host/function_owner.h"

namespace belfry::cli {

struct GuestOptions {
  std::vector<std::string> command;
  tb::Function function = tb::Function::kNic;
  std::vector<unsigned> hosts;
  std::string kernel = "6.1";
  std::vector<std::string> modules;  // absolute paths
  uint64_t memory_mib = 1024;
  uint64_t timeout_seconds = 0;  // of the command; 0: none
  uint64_t patience_seconds = 60;
  bool intx = false;
  bool show_console = false;
};

struct GuestImage {
  std::string kernel;
  std::string initrd;
  std::string debian_modules;
  std::string drivers;  // empty if it has none
};

// What only the start of a run tells.
struct GuestJob {
  std::string folder;
  std::string terminal;  // its size, as stty takes it; empty if the command gets none
  std::string end_mark;  // follows the command's output and error
  std::vector<std::string> neighbours;
};

// The script has said what is wrong, and this is its status.
struct PreparationFailed {
  int status = 0;
};

// Both may take minutes, and show their progress. They throw InputError or PreparationFailed.
GuestImage PrepareImage(const GuestOptions& options);
std::string PrepareHeaders(const std::string& kernel);

std::string InitrdOf(const GuestImage& image, const GuestOptions& options, const GuestJob& job);

std::vector<std::string> LinesOf(const std::string& text);

}  // namespace belfry::cli
