// Turns the signals that concern a launcher or a simulator into a descriptor that can be polled.
#pragma once

#include <csignal>
#include <optional>
#include <utility>
#include <vector>

#include "sw/base/descriptor.h"

namespace belfry::server {

// Catches SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD and SIGALRM. One may exist at a time.
class Signals {
 public:
  struct Caught {
    int number = 0;
    bool from_keyboard = false;  // so the whole foreground group has had it
  };

  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  [[nodiscard]] int descriptor() const { return reader_.get(); }
  // Passes over SIGCHLD, which is caught only to make the descriptor readable.
  std::optional<Caught> Next();

 private:
  Descriptor reader_;
  Descriptor writer_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace belfry::server
