// The simulator's end of one client's socket. A client that breaks the protocol is dropped.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sw/driver/context.h"
#include "sw/server/event_pipes.h"
#include "sw/server/protocol.h"

namespace belfry::server {

struct Request {
  protocol::Header header;
  std::vector<std::byte> body;
  std::array<Descriptor, protocol::kMaxDescriptors> descriptors;
  bool lacks_descriptors = false;

  [[nodiscard]] bool Is(uapi::Kind kind) const {
    return header.operation == protocol::Operation::kCall && uapi::Kind{header.argument} == kind;
  }
};

class Peer {
 public:
  Peer(Descriptor socket, pid_t pid, std::span<driver::Device* const> devices, EventPipes& pipes,
       driver::ProcessTable& processes);
  ~Peer();
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  [[nodiscard]] int socket() const { return socket_.get(); }
  // It has hung up or misbehaved, and only waits to be destroyed.
  [[nodiscard]] bool gone() const { return gone_; }
  // Null until it has opened a device.
  [[nodiscard]] const driver::Process* process() const { return process_.get(); }

  // The next request that needs an answer, if one has come.
  std::optional<Request> Receive();
  void Answer(Request& request);
  // For a kFork request. Null if it is malformed.
  std::unique_ptr<Peer> Fork(Request& request);
  // For a kClose request. `last` says that no other peer has the context.
  void Close(bool last, uint32_t device_events_delivered);
  // Lets go of the context, and is then gone.
  void Leave();
  [[nodiscard]] bool SharesContextWith(const Peer& other) const {
    return &other != this && context_ && context_ == other.context_;
  }
  // Every copy of the client's end is closed, though messages may wait.
  [[nodiscard]] bool HasHungUp() const;

  struct Forwarded {
    uint32_t doorbells = 0;
    bool sends = false;  // one of them was a send queue's
  };
  Forwarded ForwardDoorbells(uint32_t limit = protocol::DoorbellQueue::kEntries);
  // Returns whether doorbells are waiting, as seen after the flag was set.
  bool SetSleeping(bool sleeping);

 private:
  void Reply(int error, std::span<const std::byte> body = {}, int descriptor = -1);
  void List();
  void Status(uint32_t host);
  void Open(Request& request);
  void Call(const Request& request);
  void MapRing(uint32_t id);
  void OpenChannel(uapi::ChannelKind kind);

  Descriptor socket_;
  pid_t pid_;
  std::span<driver::Device* const> devices_;
  EventPipes& pipes_;
  driver::ProcessTable& processes_;
  bool gone_ = false;
  protocol::DoorbellQueue* queue_ = nullptr;
  uint32_t consumed_ = 0;  // our own count: the client can overwrite the shared one
  std::shared_ptr<driver::Process> process_;
  std::shared_ptr<driver::Context> context_;  // shared with the children of a fork
};

}  // namespace belfry::server
