// Interrupt handlers: from an EQE to a client's channel.
#include <algorithm>
#include <optional>

#include "sw/abi/cqe.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr uint32_t kMaxCompletionVectors = 4;

std::optional<ibv_event_type> PortEventOf(abi::PortEvent event) {
  switch (event) {
    case abi::PortEvent::kDown:
      return IBV_EVENT_PORT_ERR;
    case abi::PortEvent::kActive:
      return IBV_EVENT_PORT_ACTIVE;
    case abi::PortEvent::kLidChange:
      return IBV_EVENT_LID_CHANGE;
    case abi::PortEvent::kPkeyChange:
      return IBV_EVENT_PKEY_CHANGE;
    case abi::PortEvent::kAddressChange:
      return IBV_EVENT_GID_CHANGE;
    case abi::PortEvent::kReregister:
      return IBV_EVENT_CLIENT_REREGISTER;
    default:
      return std::nullopt;
  }
}

void Broadcast(DeviceState& device, ibv_event_type type) {
  for (auto& [number, page] : device.doorbell_pages) page.owner->PostDeviceEvent(type);
}

void HandleFatalError(DeviceState& device) {
  if (device.fatal) return;
  ReportDeviceFatal(device);
  for (auto& [index, qp] : device.qps) FailQp(device, qp, /*notify=*/false);
}

void HandleCqError(DeviceState& device, uint32_t id) {
  Cq* const cq = device.cqs.Find(id);
  if (cq == nullptr) return;
  cq->failed = true;
  cq->owner->PostObjectEvent(IBV_EVENT_CQ_ERR, cq->events);
  // An XRC target also serves other processes, so it fails only if a request names such an SRQ.
  for (auto& [index, srq] : device.srqs) {
    if (srq.cq.get() != cq) continue;
    StopSrq(device, srq);
    srq.owner->PostObjectEvent(IBV_EVENT_SRQ_ERR, srq.events);
  }
  for (auto& [index, qp] : device.qps) {
    if (qp.send_cq.get() == cq || qp.receive_cq.get() == cq) FailQp(device, qp, /*notify=*/true);
  }
}

void HandleSrqLimit(DeviceState& device, uint32_t rq_id) {
  if (Srq* const srq = device.srqs.Find(QueueIndex(rq_id))) {
    srq->limit = 0;
    srq->owner->PostObjectEvent(IBV_EVENT_SRQ_LIMIT_REACHED, srq->events);
  }
}

void HandlePortEvent(DeviceState& device, abi::PortEvent event) {
  if (event == abi::PortEvent::kArpReceived && device.neighbours) device.neighbours->Receive();
  if (const auto type = PortEventOf(event)) Broadcast(device, *type);
}

void HandleCompletion(DeviceState& device, uint32_t id) {
  ++device.statistics.completion_events;
  if (Cq* const cq = device.cqs.Find(id)) NotifyCq(device, *cq);
}

void HandleAsyncEvent(DeviceState& device, const abi::Eqe& eqe) {
  const uint32_t resource = eqe.resource();
  ++device.statistics.async_events;
  device.Trace("async_event", "type={} subtype={} resource={}", static_cast<unsigned>(eqe.kind()),
               eqe.subtype(), resource);
  const auto tell_qp = [&](ibv_event_type type) {
    Qp* const qp = device.qps.Find(QueueIndex(resource));
    if (qp == nullptr) return;
    if (qp->owner != nullptr) qp->owner->PostObjectEvent(type, qp->events);
    for (Opener& opener : qp->openers) opener.xrcd->owner->PostObjectEvent(type, opener.events);
  };
  switch (eqe.kind()) {
    case abi::EventType::kQpFatal:
      return tell_qp(IBV_EVENT_QP_FATAL);
    case abi::EventType::kEstablished:
      return tell_qp(IBV_EVENT_COMM_EST);
    case abi::EventType::kSqDrained:
      return tell_qp(IBV_EVENT_SQ_DRAINED);
    case abi::EventType::kRequestError:
      return tell_qp(IBV_EVENT_QP_REQ_ERR);
    case abi::EventType::kAccessError:
      return tell_qp(IBV_EVENT_QP_ACCESS_ERR);
    case abi::EventType::kLastWqe:
      return tell_qp(IBV_EVENT_QP_LAST_WQE_REACHED);
    case abi::EventType::kSrqLimit:
      return HandleSrqLimit(device, resource);
    case abi::EventType::kCqError:
      return HandleCqError(device, resource);
    case abi::EventType::kDeviceFatal:
      return HandleFatalError(device);
    case abi::EventType::kPortChange:
      return HandlePortEvent(device, static_cast<abi::PortEvent>(eqe.subtype()));
    default:  // a newer NIC's
      ++device.statistics.events_dropped;
  }
}

void HandleCollected(DeviceState& device, EventQueue& eq) {
  while (const std::optional<Eqe> eqe = eq.Next()) {
    try {
      const auto entry = abi::Load<abi::Eqe>(eqe->data());
      if (eq.id() == kFaultEq) {
        HandlePageFault(device, *eqe);
      } else if (entry.kind() == abi::EventType::kCompletion) {
        HandleCompletion(device, entry.resource());
      } else {
        HandleAsyncEvent(device, entry);
      }
    } catch (const Refusal&) {  // a command failed, and there is no caller to tell
      ReportDeviceFatal(device);
    }
  }
}

void HandleInterrupt(DeviceState& device, uint32_t id) {
  EventQueue& eq = *device.eqs[id];
  ++device.statistics.interrupts;
  const bool empty = eq.Collect() == 0;
  HandleCollected(device, eq);
  if (!empty || id != kAsyncEq || device.fatal) return;
  // The NIC interrupts without an entry when writing one has failed.
  namespace status = nic_regs::status;
  if (status::kFatal.Get(device.nic.registers().Read64(status::kOffset)) == 0) return;
  try {
    HandleFatalError(device);
  } catch (const Refusal&) {  // clients have heard already
  }
}

void HandleLater(DeviceState& device) {
  if (device.deferred_events) return;
  device.deferred_events = device.host.StartTimer(hal::Duration::zero(), [&device] {
    const auto timer = std::move(device.deferred_events);
    for (const auto& eq : device.eqs) HandleCollected(device, *eq);
  });
}

}  // namespace

void CreateEventQueues(DeviceState& device) {
  const NicLimits& limits = device.nic.limits();
  const uint32_t count =
      std::min({limits.eqs, limits.vectors, kFirstCompletionEq + kMaxCompletionVectors});
  if (count <= kFirstCompletionEq) throw Refusal(ENODEV, "the NIC has too few EQs or vectors");
  for (uint32_t id = 0; id < count; ++id) {
    device.eqs.push_back(
        std::make_unique<EventQueue>(device.host, device.nic, id, device.options.eq_entries,
                                     [&device, id] { HandleInterrupt(device, id); }));
  }
  device.eqs[kAsyncEq]->Drain();
  device.nic.OnStall([&device] { MakeRoomForEvents(device); });
}

void ReportDeviceFatal(DeviceState& device) {
  if (!std::exchange(device.fatal, true)) Broadcast(device, IBV_EVENT_DEVICE_FATAL);
}

void NotifyCq(DeviceState& device, Cq& cq) {
  device.Trace("cq_schedule", "cq.id={}", cq.id);
  if (cq.handler) {
    cq.handler();
  } else {
    cq.owner->PostCompletion(cq.channel, cq.events);
  }
}

void MakeRoomForEvents(DeviceState& device) {
  for (const auto& eq : device.eqs) {
    if (!eq->half_full()) continue;
    eq->Collect();
    HandleLater(device);
  }
}

void ForgetStaleEvents(DeviceState& device, const std::set<uint32_t>& stale, uint32_t number) {
  if (!stale.contains(number)) return;
  for (const auto& eq : device.eqs) {
    if (eq->id() == kFaultEq) continue;  // a fault's token has a generation instead
    eq->Drain();
    HandleCollected(device, *eq);
  }
  device.stale_cqs.clear();
  device.stale_srqs.clear();
  device.stale_qps.clear();
}

}  // namespace belfry::driver
