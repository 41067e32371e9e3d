// Runs the programs that a guest needs.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sw/base/descriptor.h"

namespace belfry::cli {

// A child, which ends when this object or this thread does. Ctrl-C does not reach it.
class Process {
 public:
  // It reads nothing, writes both its streams to `output`, and inherits `inherited`.
  Process(std::vector<std::string> words, int output, std::span<const int> inherited);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

 private:
  pid_t pid_ = 0;
};

struct Captured {
  int status = 0;  // 127 if there is no such program
  std::string output;
};

// Runs a program to its end. Its standard error stays ours.
Captured Capture(std::vector<std::string> words);

// These throw std::system_error.
std::pair<Descriptor, Descriptor> SocketPair();
Descriptor MemoryFile(const std::string& contents);

// False if the descriptor takes no more.
bool WriteAll(int descriptor, std::string_view bytes);
// What one read gives: empty at the end, or after an error.
std::string ReadSome(int descriptor);

}  // namespace belfry::cli
