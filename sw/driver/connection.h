// One verbs context's way to the driver. sw/driver/local_connection.h gives one inside the
// simulator, for a single thread; sw/server/client.h gives a thread-safe one to another process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "sw/driver/uapi.h"

namespace belfry::uapi {

// Stays readable and writable until it is destroyed, even when its queue has gone.
class MappedRing {
 public:
  virtual ~MappedRing() = default;
  [[nodiscard]] virtual std::span<std::byte> bytes() const = 0;
};

// A queue of events. Destroy it before its connection.
class Channel {
 public:
  virtual ~Channel() = default;
  [[nodiscard]] virtual uint32_t handle() const = 0;
  // Readable exactly while an event is queued or the device is dead; -1 inside the simulator.
  [[nodiscard]] virtual int descriptor() const = 0;
  // Gives the descriptor to the caller. The channel then lasts until its last copy is closed.
  [[nodiscard]] virtual int Release() { return -1; }
  // Waits as read() on the descriptor would, so it can give EAGAIN or EINTR; inside the simulator
  // it runs the hardware until there is an event. When the simulator dies an asynchronous channel
  // gives IBV_EVENT_DEVICE_FATAL once; otherwise the result is then EIO.
  virtual int Wait(Event& event) = 0;
  // EAGAIN if nothing is queued.
  virtual int Take(Event& event) = 0;
};

// The child of a fork shares the context, whose objects go with its last connection.
class Connection {
 public:
  virtual ~Connection() = default;

  // Returns 0 or an errno value, which is EIO once the device is dead. Earlier doorbells reach the
  // NIC first.
  template <typename Request>
  int Call(const Request& request, typename Request::Reply& reply) {
    static_assert(std::is_trivially_copyable_v<Request> && sizeof(request) <= kMaxMessageBytes &&
                  sizeof(reply) <= kMaxMessageBytes);
    return Exchange(Request::kKind, std::as_bytes(std::span(&request, 1)),
                    std::as_writable_bytes(std::span(&reply, 1)));
  }
  template <typename Request>
  int Call(const Request& request) {
    typename Request::Reply ignored{};
    return Call(request, ignored);
  }

  // Returns once the driver has let go of this connection, which is then dead. Without it, that may
  // happen some time after the destructor. False if a thread may still get an event, or may just
  // have got one: the objects that events name must then stay in memory. The argument counts the
  // events of the port or the device that the caller has passed on to the program.
  virtual bool Close(uint32_t /*device_events_delivered*/) { return true; }

  // Both return null and set errno on failure.
  virtual std::unique_ptr<MappedRing> MapRing(Ring ring) = 0;
  virtual std::unique_ptr<Channel> OpenChannel(ChannelKind kind) = 0;

  // A 64-bit store to the context's doorbell page, ordered after earlier stores to rings.
  virtual void RingDoorbell(uint32_t offset, uint64_t value) = 0;
  // Call after a poll that found nothing, holding no lock: it gives the hardware time to run.
  virtual void Idle() = 0;
  // Cheap. True once the simulator has gone, which Idle notices.
  [[nodiscard]] virtual bool dead() const = 0;

 protected:
  virtual int Exchange(Kind kind, std::span<const std::byte> request,
                       std::span<std::byte> reply) = 0;
};

}  // namespace belfry::uapi
