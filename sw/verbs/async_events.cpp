// Asynchronous events. An event's cookie is the address of the object that it concerns.
#include <infiniband/verbs.h>

#include <bit>

#include "sw/verbs/queue_pair.h"

namespace belfry::verbs {
namespace {

enum class Subject { kCq, kQp, kSrq, kPort };

Subject SubjectOf(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_CQ_ERR:
      return Subject::kCq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return Subject::kQp;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      return Subject::kSrq;
    default:
      return Subject::kPort;
  }
}

}  // namespace

void NoteAsyncEvent(ibv_context* context, ibv_async_event* event) {
  if (SubjectOf(event->event_type) == Subject::kPort) Context::Of(context).NoteDeviceEvent();
}

extern "C" {

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const Context& owner = Context::Of(context);
  uapi::Event taken;
  if (Report(owner.NextEvent(owner.async_events(), taken)) != 0) return -1;
  *event = {};
  event->event_type = static_cast<ibv_event_type>(taken.type);
  switch (SubjectOf(event->event_type)) {
    case Subject::kCq:
      event->element.cq = ibv_cq_ex_to_cq(std::bit_cast<CompletionQueue*>(taken.cookie));
      break;
    case Subject::kQp:
      event->element.qp = &std::bit_cast<QueuePair*>(taken.cookie)->qp_base;
      break;
    case Subject::kSrq:
      event->element.srq = std::bit_cast<SharedReceiveQueue*>(taken.cookie);
      break;
    case Subject::kPort:
      event->element.port_num = static_cast<int>(taken.cookie);
      break;
  }
  NoteAsyncEvent(context, event);
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  switch (SubjectOf(event->event_type)) {
    case Subject::kCq:
      Acknowledge(*event->element.cq, event->element.cq->async_events_completed, 1);
      break;
    case Subject::kQp:
      Acknowledge(*event->element.qp, event->element.qp->events_completed, 1);
      break;
    case Subject::kSrq:
      Acknowledge(*event->element.srq, event->element.srq->events_completed, 1);
      break;
    case Subject::kPort:
      break;
  }
}

}  // extern "C"
}  // namespace belfry::verbs
