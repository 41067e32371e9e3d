// Events, and the QP changes that they prompt. Those run in the thread that takes the event.
#include <algorithm>

#include "sw/cm/address.h"
#include "sw/cm/api/library.h"
#include "sw/cm/event_names.h"
#include "sw/cm/port.h"

namespace belfry::cm::api {
namespace {

void Describe(Event& event, const request::Event& details, bool datagram) {
  const request::Parameters& peer = details.peer;
  event.event = static_cast<rdma_cm_event_type>(details.type);
  event.status = details.status;
  event.data = peer.data;
  const void* const data = peer.data.size != 0 ? event.data.bytes.data() : nullptr;
  if (!datagram) {
    event.param.conn = {data,
                        peer.data.size,
                        peer.responder_resources,
                        peer.initiator_depth,
                        peer.flow_control,
                        peer.retry_count,
                        peer.rnr_retry_count,
                        peer.srq,
                        peer.qpn};
    return;
  }
  event.param.ud = {data, peer.data.size, {}, peer.qpn, peer.qkey};
  if (details.datagram_ip == 0) return;
  event.param.ud.ah_attr = AddressVector(details.datagram_ip, kHopLimit,
                                         details.route.traffic_class, details.route.flow_label);
}

void NotePeer(Id& id, const request::Parameters& peer) {
  id.responder_resources = std::min(peer.responder_resources, id.device->max_reads);
  id.initiator_depth = std::min(peer.initiator_depth, id.device->max_reads);
  id.remote_ece = {.vendor_id = peer.vendor, .options = peer.vendor_options};
}

void FinishConnecting(Id& id, Event& event) {
  try {
    StartQp(id);
    id.library->Call(request::Establish{.id = id.handle});
    event.event = RDMA_CM_EVENT_ESTABLISHED;
  } catch (const Refusal& refusal) {
    FailQp(id);
    rdma_reject(&id, nullptr, 0);
    event.event = RDMA_CM_EVENT_CONNECT_ERROR;
    event.status = -refusal.code().value();
  }
}

}  // namespace

// Null if the event has been withdrawn since it was announced.
std::unique_ptr<Event> Library::Fetch(Channel& channel, uint32_t handle, request::Event& details) {
  auto event = std::make_unique<Event>();
  const std::scoped_lock lock(mutex_);
  const int error =
      driver().Call(request::TakeEvent{.id = handle, .channel = channel.events->handle()}, details);
  if (error == EAGAIN) return nullptr;
  Require(error == 0, error);
  Id& owner = *ids_.at(handle);
  Id* subject = &owner;
  if (details.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    subject = &Adopt(details.id, owner.queue, owner.context, owner.ps,
                     static_cast<ibv_qp_type>(details.qp_type));
    event->listen_id = &owner;
  }
  event->id = subject;
  event->debtor = &owner;
  ++owner.unacknowledged;
  Describe(*event, details, subject->qp_type == IBV_QPT_UD);
  return event;
}

Event* Library::NextEvent(Channel& channel, bool wait) {
  request::Event details;
  std::unique_ptr<Event> event;
  while (!event) {
    uapi::Event announced;
    const int error = wait ? channel.events->Wait(announced) : channel.events->Take(announced);
    Require(error == 0, error);
    event = Fetch(channel, static_cast<uint32_t>(announced.cookie), details);
  }
  Id& id = Id::Of(event->id);
  switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      SetRoute(id, details.route);
      break;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      SetRoute(id, details.route);
      NotePeer(id, details.peer);
      break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      NotePeer(id, details.peer);
      if (id.qp != nullptr) FinishConnecting(id, *event);
      break;
    case RDMA_CM_EVENT_REJECTED:
      FailQp(id);
      break;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
      AttachToGroup(id, details.datagram_ip, *event);
      break;
    default:
      break;
  }
  return event.release();
}

void Library::AttachToGroup(Id& id, uint32_t group, Event& event) {
  const std::scoped_lock lock(mutex_, id.qp_mutex);
  const auto found = id.groups.find(group);
  if (found == id.groups.end()) return;
  event.param.ud.private_data = found->second.context;
  if (id.qp == nullptr || found->second.send_only) return;
  const ibv_gid gid = GidOf(group);
  event.status = -ibv_attach_mcast(id.qp, &gid, 0);
  found->second.attached = event.status == 0;
  if (event.status != 0) event.event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

void Library::Acknowledge(Event* event) {
  const std::unique_ptr<Event> owned(event);
  const std::scoped_lock lock(mutex_);
  --event->debtor->unacknowledged;
  acknowledged_.notify_all();
}

void Library::DropHeldEvent(Id& id) {
  if (id.event != nullptr) Acknowledge(static_cast<Event*>(std::exchange(id.event, nullptr)));
}

void Library::Complete(Id& id) {
  if (!id.synchronous) return;
  DropHeldEvent(id);
  id.event = NextEvent(*id.queue, true);
  const int status = id.event->status;
  Require(id.event->event != RDMA_CM_EVENT_REJECTED && status <= 0, ECONNREFUSED);
  Require(status == 0, -status);
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  return Guarded([] { return TheLibrary().Publish(TheLibrary().OpenChannel()); });
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  Guarded([&] { TheLibrary().Retract(channel); });
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  return Guarded([&] {
    Require(channel != nullptr && event != nullptr);
    Library& library = TheLibrary();
    *event = library.NextEvent(*library.Find(channel), library.may_wait());
  });
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  return Guarded([&] {
    Require(event != nullptr);
    auto* const ours = static_cast<Event*>(event);
    ours->debtor->library->Acknowledge(ours);
  });
}

const char* rdma_event_str(rdma_cm_event_type event) { return EventName(event); }

}  // extern "C"
}  // namespace belfry::cm::api
