// The QP, SRQ and CQs that an id can own.
#include <rdma/rdma_verbs.h>

#include <algorithm>

#include "sw/cm/address.h"
#include "sw/cm/api/library.h"

namespace belfry::cm::api {
namespace {

request::QpChange ChangeTo(const Id& id, ibv_qp_state state) {
  return id.library->Call(request::QpAttributes{.id = id.handle, .state = state});
}

void Apply(ibv_qp* qp, request::QpChange change) {
  Check(ibv_modify_qp(qp, &change.attributes, static_cast<int>(change.mask)));
}

// rdma_get_send_comp and rdma_get_recv_comp expect the id as the CQ's context.
void MakeCq(Id& id, ibv_comp_channel*& channel, ibv_cq*& cq, uint32_t entries) {
  if (cq != nullptr) return;
  channel = Made(ibv_create_comp_channel(id.verbs));
  cq = Made(ibv_create_cq(id.verbs, static_cast<int>(std::max(entries, 1U)),
                          static_cast<rdma_cm_id*>(&id), channel, 0));
}

void DestroyCq(ibv_comp_channel*& channel, ibv_cq*& cq) {
  if (cq != nullptr) ibv_destroy_cq(std::exchange(cq, nullptr));
  if (channel != nullptr) ibv_destroy_comp_channel(std::exchange(channel, nullptr));
}

void DestroyQueues(Id& id) {
  if (id.qp != nullptr) ibv_destroy_qp(std::exchange(id.qp, nullptr));
  DestroyCq(id.send_cq_channel, id.send_cq);
  DestroyCq(id.recv_cq_channel, id.recv_cq);
}

ibv_pd* PdFor(Id& id, ibv_pd* given) {
  Require(id.device != nullptr && (given == nullptr || given->context == id.verbs));
  return given != nullptr ? given : id.device->pd;
}

void BuildQp(Id& id, ibv_qp_init_attr_ex& init) {
  if (init.srq == nullptr) init.srq = id.srq;
  if (init.send_cq == nullptr) {
    MakeCq(id, id.send_cq_channel, id.send_cq, init.cap.max_send_wr);
    init.send_cq = id.send_cq;
  }
  if (init.recv_cq == nullptr) {
    ibv_srq_attr shared{};
    if (init.srq != nullptr) Check(ibv_query_srq(init.srq, &shared));
    MakeCq(id, id.recv_cq_channel, id.recv_cq, std::max(init.cap.max_recv_wr, shared.max_wr));
    init.recv_cq = id.recv_cq;
  }
  id.qp = Made(ibv_create_qp_ex(id.verbs, &init));
  Apply(id.qp, ChangeTo(id, IBV_QPS_INIT));
  if (id.qp_type == IBV_QPT_UD) {
    Apply(id.qp, ChangeTo(id, IBV_QPS_RTR));
    Apply(id.qp, ChangeTo(id, IBV_QPS_RTS));
  }
  id.library->Call(request::NoteQp{.id = id.handle,
                                   .qpn = id.qp->qp_num,
                                   .qp_type = init.qp_type,
                                   .pd = init.pd->handle,
                                   .send_depth = init.cap.max_send_wr,
                                   .receive_depth = init.cap.max_recv_wr});
}

}  // namespace

// INIT again first, because only now is it known what the peer may do.
void StartQp(Id& id, std::optional<uint8_t> responder_resources,
             std::optional<uint8_t> initiator_depth) {
  const std::scoped_lock lock(id.qp_mutex);
  if (id.qp == nullptr) return;
  Apply(id.qp, ChangeTo(id, IBV_QPS_INIT));
  request::QpChange change = ChangeTo(id, IBV_QPS_RTR);
  if (responder_resources) change.attributes.max_dest_rd_atomic = *responder_resources;
  Apply(id.qp, change);
  change = ChangeTo(id, IBV_QPS_RTS);
  if (initiator_depth) change.attributes.max_rd_atomic = *initiator_depth;
  Apply(id.qp, change);
}

void FailQp(Id& id) {
  const std::scoped_lock lock(id.qp_mutex);
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  if (id.qp != nullptr) ibv_modify_qp(id.qp, &attributes, IBV_QP_STATE);
}

extern "C" {

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  return Guarded([&] {
    Id& ours = Id::Of(id);
    ibv_qp_init_attr_ex init = *qp_init_attr;
    init.pd = PdFor(ours, (init.comp_mask & IBV_QP_INIT_ATTR_PD) != 0 ? init.pd : nullptr);
    init.comp_mask |= IBV_QP_INIT_ATTR_PD;
    const std::scoped_lock lock(ours.qp_mutex);
    Require(ours.qp == nullptr);
    try {
      BuildQp(ours, init);
    } catch (const Refusal&) {
      DestroyQueues(ours);
      throw;
    }
    ours.pd = init.pd;
    *qp_init_attr = init;
  });
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr& given = *qp_init_attr;
  ibv_qp_init_attr_ex init{given.qp_context, given.send_cq,       given.recv_cq,
                           given.srq,        given.cap,           given.qp_type,
                           given.sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  if (rdma_create_qp_ex(id, &init) != 0) return -1;
  given.cap = init.cap;
  return 0;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  Id& ours = Id::Of(id);
  {
    const std::scoped_lock lock(ours.library->mutex(), ours.qp_mutex);
    for (auto& [ip, group] : ours.groups) {
      const ibv_gid gid = GidOf(ip);
      if (std::exchange(group.attached, false)) ibv_detach_mcast(ours.qp, &gid, 0);
    }
  }
  const std::scoped_lock lock(ours.qp_mutex);
  if (ours.qp == nullptr) return;
  DestroyQueues(ours);
  ours.library->driver().Call(request::NoteQp{.id = ours.handle});
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  return Guarded([&] {
    const request::QpChange change = ChangeTo(Id::Of(id), qp_attr->qp_state);
    *qp_attr = change.attributes;
    *qp_attr_mask = static_cast<int>(change.mask);
  });
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  return Guarded([&] {
    Require(id->srq == nullptr);
    attr->pd =
        PdFor(Id::Of(id), (attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0 ? attr->pd : nullptr);
    attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
    id->srq = Made(ibv_create_srq_ex(id->verbs, attr));
    id->pd = attr->pd;
  });
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  ibv_srq_init_attr_ex init{attr->srq_context, attr->attr, IBV_SRQ_INIT_ATTR_PD, IBV_SRQT_BASIC,
                            pd};
  if (rdma_create_srq_ex(id, &init) != 0) return -1;
  attr->attr = init.attr;
  return 0;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (id->srq != nullptr) ibv_destroy_srq(std::exchange(id->srq, nullptr));
}

}  // extern "C"
}  // namespace belfry::cm::api
