// The simulator's ends of its clients' event channels. Each is a pipe that carries the events, so
// blocking, signals, poll and edge-triggered epoll are Linux's own.
#pragma once

#include "sw/base/descriptor.h"
#include "sw/driver/context.h"

namespace belfry::server {

// It must outlive the contexts that it has served. The process must catch or ignore SIGPIPE.
class EventPipes {
 public:
  EventPipes();

  // Adds a channel to the context. It lasts until every copy of `reader` is closed. Returns 0 or an
  // errno value.
  int Open(driver::Context& context, uapi::ChannelKind kind, Descriptor& reader);

  // Call Serve when this is readable: a client has closed a channel, or made room in one.
  [[nodiscard]] int descriptor() const { return epoll_.get(); }
  void Serve();

 private:
  class Pipe;

  Descriptor epoll_;
  Descriptor spare_;  // keeps a number free for a pipe's read end
};

}  // namespace belfry::server
