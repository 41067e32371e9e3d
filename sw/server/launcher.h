// Starts a user's command with the preload library, and sees it to its end.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/server/signals.h"

namespace belfry::server {

struct LaunchOptions {
  std::vector<std::string> command;
  std::optional<unsigned> host;  // the one device that the command sees
  bool pair = false;             // as a server on host 0, then as its client on host 1
};

// The owner calls Advance whenever one of descriptors() is readable, until finished().
class Launcher {
 public:
  // Throws InputError if the command or the library cannot be found.
  Launcher(LaunchOptions options, Signals& signals);
  // Kills what is still running.
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  void Start(const std::string& socket_path);
  [[nodiscard]] std::vector<int> descriptors() const;
  void Advance();
  // For an owner with nothing else to do.
  void WaitUntilFinished();
  // Gives the commands a few seconds to end by themselves, and then ends them.
  void WindDown();

  [[nodiscard]] bool finished() const { return running_.empty(); }
  // As a shell would give it. Of a pair, the first that is not 0.
  [[nodiscard]] int status() const { return status_; }

 private:
  void Spawn(std::vector<std::string> arguments, std::optional<unsigned> host,
             const std::string& listen_report);
  void Reap();
  void SignalAll(int number) const;

  LaunchOptions options_;
  Signals& signals_;
  std::string program_;
  std::string library_;
  Descriptor library_file_;
  std::string socket_path_;
  Descriptor listen_report_;  // valid until the server of a pair listens
  std::vector<pid_t> running_;
  rlimit descriptor_limit_{};  // as it was before a simulator in this process raised it
  int status_ = 0;
  int next_signal_ = 0;  // for the commands, when the alarm rings
};

}  // namespace belfry::server
