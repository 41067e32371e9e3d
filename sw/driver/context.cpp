#include "sw/driver/context.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <type_traits>

#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr size_t kMaxChannels = 4096;

uapi::Handle Serve(Context& context, const uapi::CreateChannel& request) {
  return context.CreateChannel(request);
}
void Serve(Context& context, const uapi::DestroyChannel& request) {
  context.DestroyChannel(request);
}
uapi::Event Serve(Context& context, const uapi::TakeEvent& request) {
  return context.TakeEvent(request);
}

// False if the request is of another kind.
template <typename Request>
bool ServeAs(Context& context, uapi::Kind kind, std::span<const std::byte> bytes,
             std::span<std::byte> reply) {
  if (kind != Request::kKind) return false;
  using Reply = typename Request::Reply;
  Require(bytes.size() == sizeof(Request) && reply.size() == sizeof(Reply), EPROTO);
  Request request;
  if constexpr (!std::is_empty_v<Request>) std::memcpy(&request, bytes.data(), sizeof request);
  if constexpr (std::is_empty_v<Reply>) {
    Serve(context, request);
  } else {
    const Reply answer = Serve(context, request);
    std::memcpy(reply.data(), &answer, sizeof answer);
  }
  return true;
}

template <typename... Requests>
bool ServeAny(Context& context, uapi::Kind kind, std::span<const std::byte> request,
              std::span<std::byte> reply) {
  return (ServeAs<Requests>(context, kind, request, reply) || ...);
}

// A NIC that has stopped refuses every command, and the objects must still go.
template <typename Object, typename Number, typename Destroy>
void DestroyAll(Context& context, Table<Object>& table, Number number_of, Destroy destroy) {
  table.ForEachOwned(context, [&](Object& object) {
    const uint32_t number = std::invoke(number_of, object);
    try {
      destroy(object);
    } catch (const Refusal& refusal) {
      context.device().Trace("forced_destroy", "number={} error={}", number,
                             refusal.code().value());
      table.Remove(number);
    }
  });
}

}  // namespace

Context::Context(DeviceState& device, std::shared_ptr<Process> process, Privilege privilege)
    : device_(&device),
      process_(std::move(process)),
      privilege_(privilege),
      doorbell_page_(device.doorbell_pages.NextNumber()) {
  device.doorbell_pages.Add(doorbell_page_, {this});
}

Context::~Context() { Close(); }

void Context::Close() {
  if (closed()) return;
  if (on_close_) on_close_();
  on_channel_destroyed_ = nullptr;
  DeviceState& device = *device_;
  DestroyAll(*this, device.qps, &Qp::index, [&](Qp& qp) {
    DiscardEvents(qp.events);
    LeaveAllGroups(device, qp);
    Serve(*this, uapi::DestroyQp{qp.qpn()});
  });
  CloseXrcTargets(*this);
  DestroyAll(*this, device.srqs, &Srq::index, [&](Srq& srq) {
    DiscardEvents(srq.events);
    Serve(*this, uapi::DestroySrq{srq.rq_id()});
  });
  device.xrcds.ForEachOwned(*this, [&](Xrcd& xrcd) { Serve(*this, uapi::CloseXrcd{xrcd.id}); });
  DestroyAll(*this, device.cqs, &Cq::id, [&](Cq& cq) {
    DiscardEvents(cq.events);
    Serve(*this, uapi::DestroyCq{cq.id});
  });
  const auto key_index = [](const Key& key) { return KeyIndex(key.key); };
  DestroyAll(*this, device.keys, key_index, [&](Key& key) {
    if (key.window()) Serve(*this, uapi::DeallocMw{key.key});
  });
  DestroyAll(*this, device.keys, key_index,
             [&](Key& key) { Serve(*this, uapi::DeregisterMr{key.key}); });
  device.ahs.ForEachOwned(*this, [&](Ah& ah) { Serve(*this, uapi::DestroyAh{ah.id}); });
  device.pds.ForEachOwned(*this, [&](Pd& pd) { device.pds.Remove(uint32_t{pd.id}); });
  device.options.subnet->Forget(this);
  device.doorbell_pages.Remove(doorbell_page_);
  device_ = nullptr;
}

int Context::Call(uapi::Kind kind, std::span<const std::byte> request, std::span<std::byte> reply) {
  // In the simulator a waiter asks in every cycle, which is too often for an exception.
  if (kind == uapi::Kind::kTakeEvent && !closed() && NamesEmptyChannel(request)) return EAGAIN;
  try {
    Dispatch(kind, request, reply);
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.code().value();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

bool Context::NamesEmptyChannel(std::span<const std::byte> bytes) const {
  uapi::TakeEvent request;
  if (bytes.size() != sizeof request) return false;
  std::memcpy(&request, bytes.data(), sizeof request);
  return IsReadable(request.channel) == false;
}

std::optional<bool> Context::IsReadable(uint32_t channel) const {
  const auto found = channels_.find(channel);
  if (found == channels_.end()) return std::nullopt;
  return !found->second.events.empty();
}

void Context::Dispatch(uapi::Kind kind, std::span<const std::byte> request,
                       std::span<std::byte> reply) {
  using namespace uapi;  // NOLINT(google-build-using-namespace)
  if (ServeAny<uapi::TakeEvent, uapi::DestroyChannel>(*this, kind, request, reply)) return;
  Require(!closed(), EIO);
  MakeRoomForEvents(*device_);
  if (ServeAny<QueryDevice, QueryPort, QueryClock, uapi::CreateChannel, AllocPd, DeallocPd,
               CreateAh, DestroyAh, RegisterMr, ReregisterMr, DeregisterMr, AdviseMr, AllocMw,
               DeallocMw, AllocFastKey, MapFastKey, AttachPinRing, ReservePinSlots, FindUnmarked,
               InvalidateRange, CreateCq, PrepareCqRing, ResizeCq, ModifyCq, SignalCq, DestroyCq,
               CreateSrq, ModifySrq, QuerySrq, DestroySrq, CreateQp, ModifyQp, QueryQp, DestroyQp,
               AttachMulticast, DetachMulticast, OpenXrcd, CloseXrcd, OpenQp, NegotiateEce>(
          *this, kind, request, reply)) {
    return;
  }
  const auto service = device_->services.find(kind);
  Require(service != device_->services.end(), EOPNOTSUPP);
  const int error = service->second(*this, request, reply);
  Require(error == 0, error);
}

void Context::RingDoorbell(uint32_t offset, uint64_t value) {
  if (closed() || offset >= hal::kPageSize || offset % sizeof value != 0) return;
  if (offset == uapi::kPollTraceDoorbell) {
    namespace consumer = nic_regs::doorbell::cq_consumer;
    device_->Trace("polled", "cq.id={} index={}", consumer::kId.Get(value),
                   consumer::kIndex.Get(value));
    return;
  }
  // A client can arm CQs without end while no handler runs.
  if (offset == nic_regs::doorbell::cq::kOffset % hal::kPageSize) MakeRoomForEvents(*device_);
  device_->nic.RingDoorbell(doorbell_page_, offset, value);
}

std::shared_ptr<hal::DmaBuffer> Context::AllocateRing(uint64_t bytes) {
  return device_->host.AllocateDma(
      std::bit_ceil(std::max<uint64_t>(bytes, hal::kPageSize)),
      process_->remote() ? hal::Sharing::kShareable : hal::Sharing::kPrivate);
}

uapi::Ring Context::OfferRing(const std::shared_ptr<hal::DmaBuffer>& ring) {
  if (!ring) return {};
  std::erase_if(offered_rings_, [](const auto& offer) { return offer.second.expired(); });
  offered_rings_[next_id_] = ring;
  return {.id = next_id_++,
          .bytes = static_cast<uint32_t>(ring->bytes().size()),
          .bus_address = ring->bus_address()};
}

std::shared_ptr<hal::DmaBuffer> Context::TakeRing(uint32_t id) {
  const auto offer = offered_rings_.extract(id);
  return offer ? offer.mapped().lock() : nullptr;
}

uapi::Handle Context::CreateChannel(const uapi::CreateChannel& request) {
  const uint32_t channel = next_id_++;
  const int error = AddChannel(channel, request.kind, nullptr);
  Require(error == 0, error);
  return {channel};
}

int Context::AddChannel(uint32_t channel, uapi::ChannelKind kind,
                        std::unique_ptr<EventOutlet> outlet) {
  if (kind > uapi::ChannelKind::kManagement) return EINVAL;
  if (closed()) return EIO;
  if (channels_.size() == kMaxChannels) return ENOMEM;
  if (channel == 0 || channels_.contains(channel)) return EEXIST;
  channels_[channel] = {.kind = kind, .outlet = std::move(outlet)};
  return 0;
}

void Context::DestroyChannel(const uapi::DestroyChannel& request) {
  const uint32_t id = request.channel;
  Require(channels_.contains(id));
  if (on_channel_destroyed_) on_channel_destroyed_(id);
  channels_.at(id).Recall();  // counts the events that were read
  channels_.erase(id);
}

uapi::Event Context::TakeEvent(const uapi::TakeEvent& request) {
  const auto found = channels_.find(request.channel);
  Require(found != channels_.end());
  Channel& channel = found->second;
  channel.Recall();
  Require(!channel.events.empty(), closed() ? EIO : EAGAIN);
  const uapi::Event event = channel.Pop();
  channel.Refill();
  return event;
}

void Context::Refill(uint32_t channel) { channels_.at(channel).Refill(); }

bool Context::HasCompletionChannel(uint32_t channel) const {
  const auto found = channels_.find(channel);
  return found != channels_.end() && found->second.kind != uapi::ChannelKind::kAsync;
}

void Context::PostCompletion(uint32_t channel, EventSource& cq) {
  if (HasCompletionChannel(channel)) Post(channel, {{.cookie = cq.cookie}, &cq});
}

void Context::PostObjectEvent(ibv_event_type type, EventSource& source) {
  const auto first = std::ranges::find(channels_, uapi::ChannelKind::kAsync,
                                       [](const auto& entry) { return entry.second.kind; });
  if (first != channels_.end()) Post(first->first, {{source.cookie, type}, &source});
}

void Context::PostDeviceEvent(ibv_event_type type) {
  const uint64_t port = type == IBV_EVENT_DEVICE_FATAL ? 0 : uapi::kPort;
  for (const auto& [id, channel] : channels_) {
    if (channel.kind == uapi::ChannelKind::kAsync) Post(id, {{port, type}, &device_events_});
  }
}

void Context::Post(uint32_t channel, const QueuedEvent& event) {
  Channel& to = channels_.at(channel);
  if (to.offered != 0) to.PopThoseRead(to.outlet->unread());
  to.events.push_back(event);
  to.Refill();
}

void Context::DiscardEvents(const EventSource& source) {
  const auto is_its = [&](const QueuedEvent& queued) { return queued.source == &source; };
  for (auto& [id, channel] : channels_) {
    if (std::ranges::none_of(channel.events, is_its)) continue;
    channel.Recall();
    std::erase_if(channel.events, is_its);
    channel.Refill();
  }
}

bool Context::WithdrawEvents(uint32_t device_events_delivered) {
  if (closed()) return false;
  for (auto& [id, channel] : channels_) {
    channel.Recall();
    channel.events.clear();
  }
  bool none = device_events_.taken.async == device_events_delivered;
  const auto visit = [&](const auto& object) {
    none = none && object.events.taken.async == 0 && object.events.taken.completion == 0;
  };
  device_->qps.ForEachOwned(*this, visit);
  for (const auto& [index, qp] : device_->qps) {
    for (const Opener& opener : qp.openers) {
      if (opener.xrcd->owner == this) visit(opener);
    }
  }
  device_->srqs.ForEachOwned(*this, visit);
  device_->cqs.ForEachOwned(*this, visit);
  return none;
}

uapi::Event Context::Channel::Pop() {
  const QueuedEvent queued = events.front();
  events.pop_front();
  uapi::EventsTaken& taken = queued.source->taken;
  ++(kind == uapi::ChannelKind::kAsync ? taken.async : taken.completion);
  return queued.event;
}

void Context::Channel::PopThoseRead(size_t unread) {
  for (; offered > unread; --offered) Pop();
}

void Context::Channel::Recall() {
  if (offered != 0) PopThoseRead(outlet->Recall());
  offered = 0;
}

void Context::Channel::Refill() {
  while (outlet && offered < events.size() && outlet->Offer(events[offered].event)) ++offered;
}

}  // namespace belfry::driver
