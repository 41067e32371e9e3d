// The simulator's end of one client's socket. A client that breaks the protocol is dropped.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sw/driver/context.h"
#include "sw/server/protocol.h"

namespace belfry::server {

struct Request {
  protocol::Header header;
  std::vector<std::byte> body;
  std::array<Descriptor, protocol::kMaxDescriptors> descriptors;

  [[nodiscard]] bool Is(uapi::Kind kind) const {
    return header.operation == protocol::Operation::kCall && uapi::Kind{header.argument} == kind;
  }
};

class Peer {
 public:
  Peer(Descriptor socket, pid_t pid, std::span<driver::Device* const> devices);
  ~Peer();
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] pid_t pid() const { return pid_; }
  // It has hung up or misbehaved, and only waits to be destroyed.
  [[nodiscard]] bool gone() const { return gone_; }
  // Null until it has opened a device.
  [[nodiscard]] const driver::Process* process() const;

  // The next request that needs an answer, if one has come.
  std::optional<Request> Receive();
  void Answer(Request& request);

  struct Forwarded {
    uint32_t doorbells = 0;
    bool sends = false;  // one of them was a send queue's
  };
  Forwarded ForwardDoorbells(uint32_t limit = protocol::DoorbellQueue::kEntries);
  // Returns whether doorbells are waiting, as seen after the flag was set.
  bool SetSleeping(bool sleeping);

  // It is between BeginMappingChange and EndMappingChange.
  [[nodiscard]] bool changing_mappings() const { return open_changes_ != 0 && !gone_; }
  void ForgetMappingChanges() { open_changes_ = 0; }

 private:
  // One byte is in the socket while its channel has events. We keep the client's end too, in order
  // to take that byte back.
  struct Signal {
    Descriptor ours;
    Descriptor theirs;
  };

  void Reply(int error, std::span<const std::byte> body = {}, int descriptor = -1);
  void List();
  void Status(uint32_t host);
  void Open(Request& request);
  void Call(const Request& request);
  void MapRing(uint32_t id);
  void Watch(uint32_t channel);
  void SetReadable(uint32_t channel, bool readable);

  Descriptor socket_;
  pid_t pid_;
  std::span<driver::Device* const> devices_;
  bool gone_ = false;
  unsigned open_changes_ = 0;
  protocol::DoorbellQueue* queue_ = nullptr;
  uint32_t consumed_ = 0;  // our own count: the client can overwrite the shared one
  std::map<uint32_t, Signal> signals_;
  std::unique_ptr<driver::Context> context_;
};

}  // namespace belfry::server
