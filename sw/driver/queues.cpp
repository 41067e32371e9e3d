// Completion queues and shared receive queues.
#include <algorithm>
#include <bit>
#include <utility>

#include "sw/abi/cqe.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;

constexpr uint32_t kCqeBytes = abi::Cqe::kBytes;
constexpr uint32_t kMinCqCapacity = 64;
// Twice the depth lets posting step round every pending receive. More makes that rarer.
constexpr uint64_t kSharedRingFactor = 4;

// A CQ reports half of its ring. The other half takes the CQEs that were read but not yet reported.
std::shared_ptr<hal::DmaBuffer> AllocateCqRing(Context& context, uint32_t entries) {
  Require(entries != 0 && entries <= uapi::kMaxCqEntries);
  return context.AllocateRing(uint64_t{2} * kCqeBytes * std::max(entries, kMinCqCapacity));
}

uint32_t SlotsOf(const hal::DmaBuffer& ring) {
  return static_cast<uint32_t>(ring.bytes().size() / kCqeBytes);
}

uint64_t CqRingWord(const hal::DmaBuffer& ring) {
  return ring.bus_address() | regs::create_cq::ring::kLogEntries(std::countr_zero(SlotsOf(ring)));
}

uapi::CqRing OfferCqRing(Context& context, const std::shared_ptr<hal::DmaBuffer>& ring) {
  return {.ring = context.OfferRing(ring),
          .capacity = SlotsOf(*ring) / 2,
          .report_interval = SlotsOf(*ring) / 8,
          .trace_polls = context.device().host.tracing()};
}

uapi::CreateCq::Reply CreateCq(Context& context, const uapi::CreateCq& request) {
  namespace control = regs::create_cq::control;
  DeviceState& device = context.device();
  Require(request.vector < device.completion_vectors());
  Require(request.channel == 0 || context.HasCompletionChannel(request.channel));
  const auto ring = AllocateCqRing(context, request.entries);
  const uint32_t id = device.cqs.NextNumber();
  ForgetStaleEvents(device, device.stale_cqs, id);
  device.nic.Run(regs::Opcode::kCreateCq, id,
                 {CqRingWord(*ring), control::kEq(kFirstCompletionEq + request.vector) |
                                         control::kDetectOverrun(request.ignore_overrun == 0) |
                                         control::kTimestamps(request.timestamps != 0)});
  device.nic.Run(regs::Opcode::kSetCqOwner, id, {context.doorbell_page()});
  device.cqs.Add(id, {.owner = &context,
                      .id = id,
                      .channel = request.channel,
                      .events = {request.cookie, {}},
                      .ring = ring});
  return {id, OfferCqRing(context, ring)};
}

Srq& OwnedSrq(Context& context, uint32_t rq_id) {
  Srq& srq = context.device().srqs.Owned(context, QueueIndex(rq_id));
  Require(srq.rq_id() == rq_id);
  return srq;
}

}  // namespace

uint64_t WorkRingWord(const hal::DmaBuffer& ring) {
  return ring.bus_address() |
         regs::set_rq::ring::kLogUnits(std::countr_zero(ring.bytes().size() / kUnitBytes));
}

void CheckShape(const uapi::QueueShape& shape, uint32_t max_wqe_bytes) {
  Require(shape.depth <= uapi::kMaxQueueDepth && shape.wqe_bytes != 0 &&
          shape.wqe_bytes <= max_wqe_bytes && shape.wqe_bytes % kUnitBytes == 0);
}

void SetReceiveQueue(DeviceState& device, uint32_t rq_id, const hal::DmaBuffer* ring, uint32_t pd,
                     uint32_t wqe_bytes, uint64_t xrc_fields) {
  namespace control = regs::set_rq::control;
  device.nic.Run(
      regs::Opcode::kSetRq, rq_id,
      {WorkRingWord(ring != nullptr ? *ring : *device.parking_ring),
       control::kPd(pd) | control::kWqeUnits(ring != nullptr ? wqe_bytes / kUnitBytes : 1) |
           xrc_fields});
}

uapi::CreateCq::Reply Serve(Context& context, const uapi::CreateCq& request) {
  DeviceState& device = context.device();
  const char* const polled = request.channel != 0 ? "CHANNEL" : "DIRECT";
  try {
    const uapi::CreateCq::Reply reply = CreateCq(context, request);
    device.Trace("cq_alloc", "cq.id={} nr_cqe={} comp_vector={} poll_ctx={}", reply.cq,
                 request.entries, request.vector, polled);
    return reply;
  } catch (const Refusal& refusal) {
    device.Trace("cq_alloc_error", "nr_cqe={} comp_vector={} poll_ctx={} rc=-{}", request.entries,
                 request.vector, polled, refusal.code().value());
    throw;
  }
}

uapi::CqRing Serve(Context& context, const uapi::PrepareCqRing& request) {
  Cq& cq = context.device().cqs.Owned(context, request.cq);
  cq.prepared_ring = AllocateCqRing(context, request.entries);
  return OfferCqRing(context, cq.prepared_ring);
}

uapi::ResizeCq::Reply Serve(Context& context, const uapi::ResizeCq& request) {
  namespace control = regs::resize_cq::control;
  DeviceState& device = context.device();
  Cq& cq = device.cqs.Owned(context, request.cq);
  const auto ring = std::exchange(cq.prepared_ring, nullptr);
  Require(ring != nullptr);
  device.nic.Run(
      regs::Opcode::kResizeCq, cq.id,
      {CqRingWord(*ring), control::kConsumer(request.consumer % (8 * SlotsOf(*cq.ring))) |
                              control::kLimit(SlotsOf(*ring) / 2)});
  const auto unread = static_cast<uint32_t>(regs::cq_reply::word::kCount.Get(device.nic.Reply()));
  cq.ring = ring;
  return {unread};
}

void Serve(Context& context, const uapi::ModifyCq& request) {
  namespace moderation = regs::modify_cq::moderation;
  DeviceState& device = context.device();
  const uint64_t cycles = uint64_t{request.period_us} * device.nic.limits().clock_mhz;
  Require(request.count <= moderation::kCount.Max() && cycles <= moderation::kPeriod.Max());
  device.nic.Run(regs::Opcode::kModifyCq, device.cqs.Owned(context, request.cq).id,
                 {moderation::kCount(request.count) | moderation::kPeriod(cycles)});
  device.Trace("cq_modify", "cq.id={} comps={} usec={}", request.cq, request.count,
               request.period_us);
}

void Serve(Context& context, const uapi::SignalCq& request) {
  Cq& cq = context.device().cqs.Owned(context, request.cq);
  NotifyCq(context.device(), cq);
}

uapi::EventsTaken Serve(Context& context, const uapi::DestroyCq& request) {
  DeviceState& device = context.device();
  const Cq& cq = device.cqs.Owned(context, request.cq);
  Require(cq.users == 0, EBUSY);
  device.nic.Run(regs::Opcode::kSetCqOwner, cq.id, {0});
  device.nic.Run(regs::Opcode::kDestroyCq, cq.id);
  device.Trace("cq_free", "cq.id={}", cq.id);
  context.DiscardEvents(cq.events);
  const uapi::EventsTaken taken = cq.events.taken;
  device.stale_cqs.insert(cq.id);
  device.cqs.Remove(request.cq);
  return taken;
}

uapi::CreateSrq::Reply Serve(Context& context, const uapi::CreateSrq& request) {
  DeviceState& device = context.device();
  CheckShape(request.shape, uapi::kMaxReceiveWqeBytes);
  Srq srq{.owner = &context,
          .index = device.srqs.NextNumber(),
          .pd = Use(device.pds.Owned(context, request.pd)),
          .shape = request.shape,
          .events = {request.cookie, {}},
          .ring = context.AllocateRing(kSharedRingFactor * request.shape.depth *
                                       request.shape.wqe_bytes)};
  uint64_t xrc_fields = 0;
  if (request.xrcd != 0) {
    namespace control = regs::set_rq::control;
    srq.xrcd = Use(device.xrcds.Owned(context, request.xrcd));
    srq.cq = Use(device.cqs.Owned(context, request.cq));
    Require(!srq.cq->failed);
    xrc_fields =
        control::kXrc(1) | control::kCq(request.cq) | control::kDomain(srq.xrcd->domain->id);
  }
  const uint32_t index = srq.index;
  ForgetStaleEvents(device, device.stale_srqs, index);
  SetReceiveQueue(device, srq.rq_id(), srq.ring.get(), request.pd, request.shape.wqe_bytes,
                  xrc_fields);
  device.nic.Run(regs::Opcode::kSetSrqOwner, index, {context.doorbell_page()});
  const Srq& added = device.srqs.Add(index, std::move(srq));
  return {added.rq_id(), context.OfferRing(added.ring)};
}

void Serve(Context& context, const uapi::ModifySrq& request) {
  Srq& srq = OwnedSrq(context, request.srq);
  Require(request.limit <= srq.shape.depth);
  context.device().nic.Run(regs::Opcode::kSetRqLimit, srq.rq_id(),
                           {uint64_t{request.limit} * srq.shape.wqe_bytes / kUnitBytes});
  srq.limit = request.limit;
}

uapi::QuerySrq::Reply Serve(Context& context, const uapi::QuerySrq& request) {
  return {OwnedSrq(context, request.srq).limit};
}

void StopSrq(DeviceState& device, const Srq& srq) {
  device.nic.Run(regs::Opcode::kSetSrqOwner, srq.index, {0});
  if (srq.limit != 0) device.nic.Run(regs::Opcode::kSetRqLimit, srq.rq_id(), {0});
  SetReceiveQueue(device, srq.rq_id(), nullptr);
}

uapi::EventsTaken Serve(Context& context, const uapi::DestroySrq& request) {
  DeviceState& device = context.device();
  const Srq& srq = OwnedSrq(context, request.srq);
  Require(srq.users == 0, EBUSY);
  const uint32_t index = srq.index;
  StopSrq(device, srq);
  context.DiscardEvents(srq.events);
  const uapi::EventsTaken taken = srq.events.taken;
  device.stale_srqs.insert(index);
  device.srqs.Remove(index);
  return taken;
}

}  // namespace belfry::driver
