// The driver's side of one client: its doorbell page, its event channels and its requests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "sw/driver/device.h"
#include "sw/driver/process.h"
#include "sw/driver/uapi.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

// What an event is about, so that destroying the object can discard it.
struct EventSource {
  uint64_t cookie = 0;
  uapi::EventsTaken taken;
};

// Holds a channel's oldest events where another process can read them without asking.
class EventOutlet {
 public:
  virtual ~EventOutlet() = default;
  // False if it is full. Its owner calls Context::Refill once it has room.
  virtual bool Offer(const uapi::Event& event) = 0;
  [[nodiscard]] virtual size_t unread() const = 0;
  // Takes back the unread events, and returns how many there were.
  virtual size_t Recall() = 0;
};

class Context {
 public:
  Context(DeviceState& device, std::shared_ptr<Process> process, Privilege privilege);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Returns 0 or an errno value. `reply` must have the size of the request's reply.
  int Call(uapi::Kind kind, std::span<const std::byte> request, std::span<std::byte> reply);
  void RingDoorbell(uint32_t offset, uint64_t value);
  // Gives a ring that a reply has named, once. Null if there is none.
  std::shared_ptr<hal::DmaBuffer> TakeRing(uint32_t id);
  // Processes share a context after a fork. The calls that follow come from this one.
  void SetCaller(std::shared_ptr<Process> process) { process_ = std::move(process); }

  // Makes a channel for another process. Returns 0 or an errno value.
  int AddChannel(uint32_t channel, uapi::ChannelKind kind, std::unique_ptr<EventOutlet> outlet);
  void Refill(uint32_t channel);
  // Nothing if there is no such channel.
  [[nodiscard]] std::optional<bool> IsReadable(uint32_t channel) const;

  // For a service that keeps state for the context. It runs first thing in Close.
  void OnClose(hal::Handler handler) { on_close_ = std::move(handler); }
  using ChannelHandler = std::function<void(uint32_t channel)>;
  void OnChannelDestroyed(ChannelHandler handler) { on_channel_destroyed_ = std::move(handler); }
  // Takes back every unread event. True if none has been read but those of destroyed objects, which
  // the client has acknowledged, and as many of the port or the device as it has delivered.
  bool WithdrawEvents(uint32_t device_events_delivered);
  // Destroys the context's objects. Its channels still give the events that they hold.
  void Close();
  [[nodiscard]] bool closed() const { return device_ == nullptr; }

  // The rest is for the driver.

  [[nodiscard]] DeviceState& device() const { return *device_; }
  // The one whose call is being served.
  [[nodiscard]] const std::shared_ptr<Process>& process() const { return process_; }
  [[nodiscard]] Privilege privilege() const { return privilege_; }
  [[nodiscard]] uint32_t doorbell_page() const { return doorbell_page_; }
  [[nodiscard]] size_t channels() const { return channels_.size(); }

  // Of the next power of two, and a page at least.
  std::shared_ptr<hal::DmaBuffer> AllocateRing(uint64_t bytes);
  uapi::Ring OfferRing(const std::shared_ptr<hal::DmaBuffer>& ring);

  [[nodiscard]] bool HasCompletionChannel(uint32_t channel) const;
  void PostCompletion(uint32_t channel, EventSource& cq);
  void PostObjectEvent(ibv_event_type type, EventSource& source);
  void PostDeviceEvent(ibv_event_type type);
  void DiscardEvents(const EventSource& source);

  uapi::Handle CreateChannel(const uapi::CreateChannel& request);
  void DestroyChannel(const uapi::DestroyChannel& request);
  uapi::Event TakeEvent(const uapi::TakeEvent& request);

 private:
  struct QueuedEvent {
    uapi::Event event;
    EventSource* source = nullptr;
  };
  struct Channel {
    uapi::ChannelKind kind = uapi::ChannelKind::kCompletion;
    std::deque<QueuedEvent> events;
    std::unique_ptr<EventOutlet> outlet;
    size_t offered = 0;  // so many of the first events have gone to the outlet

    uapi::Event Pop();
    void PopThoseRead(size_t unread);
    void Recall();
    void Refill();
  };

  [[nodiscard]] bool NamesEmptyChannel(std::span<const std::byte> bytes) const;
  void Dispatch(uapi::Kind kind, std::span<const std::byte> request, std::span<std::byte> reply);
  void Post(uint32_t channel, const QueuedEvent& event);

  DeviceState* device_;
  std::shared_ptr<Process> process_;
  Privilege privilege_;
  uint32_t doorbell_page_;
  uint32_t next_id_ = 1;  // of channels and rings
  EventSource device_events_;
  std::map<uint32_t, Channel> channels_;
  std::map<uint32_t, std::weak_ptr<hal::DmaBuffer>> offered_rings_;
  ChannelHandler on_channel_destroyed_;
  hal::Handler on_close_;
};

}  // namespace belfry::driver
