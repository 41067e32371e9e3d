// Runs the machine for applications in other processes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/driver/device.h"
#include "sw/driver/process.h"
#include "sw/server/event_pipes.h"
#include "sw/server/folder.h"
#include "sw/server/pacer.h"

namespace belfry::server {

class Peer;

// The simulated hardware. Run and Skip also run the drivers' handlers, and throw if a check fails.
class Machine {
 public:
  virtual ~Machine() = default;
  [[nodiscard]] virtual bool idle() const = 0;
  [[nodiscard]] virtual Deadlines deadlines() const = 0;
  // Stops early once idle. Returns the cycles evaluated.
  virtual uint64_t Run(uint64_t cycles) = 0;
  // Stops at the first deadline.
  virtual void Skip(Duration duration) = 0;
  // Called before a long sleep, to leave the run's files readable.
  virtual void Flush() = 0;
};

class Server {
 public:
  Server(const Folder& folder, Machine& machine, std::vector<driver::Device*> devices);
  // Clients that are still there lose their objects and get DEVICE_FATAL.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Serves until one of the descriptors is readable.
  void ServeUntil(std::span<const int> descriptors);

  // For a client that reaches the hardware by other ways than verbs. `serve` is called whenever the
  // descriptor is readable, except while new doorbells are held back.
  void Watch(int descriptor, std::function<void()> serve) {
    others_[descriptor] = std::move(serve);
  }
  void Unwatch(int descriptor) { others_.erase(descriptor); }

  // Cycles from each send doorbell until the hardware was idle again.
  [[nodiscard]] uint64_t traffic_cycles() const { return traffic_cycles_; }

 private:
  // Waits for the peers' sockets and `descriptors`. Returns whether one of the latter is readable.
  bool Poll(Duration timeout, std::span<const int> descriptors);
  void ServeReady();
  void Accept();
  void Serve(Peer& peer);
  void Close(Peer& peer, uint32_t device_events_delivered);
  bool ForwardDoorbells(Peer& peer, uint32_t limit);
  void Run(uint64_t cycles);
  bool Sleep(std::span<const int> descriptors);

  Machine& machine_;
  std::vector<driver::Device*> devices_;
  Descriptor listener_;
  Descriptor spare_;  // given up when descriptors run out, so that a client can be turned away
  EventPipes pipes_;
  driver::ProcessTable processes_;
  std::vector<std::unique_ptr<Peer>> peers_;
  std::vector<Peer*> ready_;
  std::map<int, std::function<void()>> others_;
  std::vector<int> others_ready_;
  bool connecting_ = false;
  bool pipes_ready_ = false;
  Pacer pacer_;
  bool new_doorbells_ = false;  // since the hardware last ran
  bool in_traffic_ = false;
  bool flushed_ = false;
  uint64_t traffic_cycles_ = 0;
};

}  // namespace belfry::server
