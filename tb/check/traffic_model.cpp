#include "tb/check/traffic_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sw/abi/roce.h"
#include "sw/workloads/workload.h"

namespace belfry::check {
namespace {

// A wr_id is the request's index in its queue. A failed completion has no opcode, so this is added
// to a receive's.
constexpr uint64_t kReceiveId = 1'000'000;
constexpr uint32_t kWrongTag = 0x80;
constexpr uint32_t kFirstGroup = 0xef000000;  // 239.0.0.0

// Numbered from 1, as `belfry log` does.
std::string RequestName(uint64_t index) { return fmt::format(", request {}", index + 1); }
std::string ReceiveName(uint64_t index) { return fmt::format(", receive {}", index + 1); }

std::string ResultOf(const ibv_wc& completion) {
  const std::string_view status = StatusName(completion.status);
  return completion.status != IBV_WC_SUCCESS
             ? fmt::format("{} (vendor error {:#05x})", status, completion.vendor_err)
             : fmt::format("{} (opcode {}, {} bytes, flags {:#x})", status,
                           static_cast<int>(completion.opcode), completion.byte_len,
                           completion.wc_flags);
}

std::vector<uint8_t> Payload(const Message& message) {
  std::vector<uint8_t> data(message.length);
  Pattern(message.seed).Fill(data);
  return data;
}

ibv_wc_opcode CompletionOpcode(const Message& message) {
  if (IsSend(message.opcode)) return IBV_WC_SEND;
  if (message.opcode == IBV_WR_ATOMIC_WRITE) return IBV_WC_ATOMIC_WRITE;
  if (message.opcode == abi::kWrFlush) return abi::kWcFlush;
  if (IsWrite(message.opcode)) return IBV_WC_RDMA_WRITE;
  if (message.opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  if (message.opcode == IBV_WR_BIND_MW) return IBV_WC_BIND_MW;
  if (message.opcode == IBV_WR_LOCAL_INV) return IBV_WC_LOCAL_INV;
  return message.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
}

bool IsFast(Window window) { return window == Window::kFast || window == Window::kFastLocal; }

// Errors that a request can meet through no fault of its own.
bool IsFollowOnError(ibv_wc_status status) {
  return status == IBV_WC_WR_FLUSH_ERR || status == IBV_WC_RETRY_EXC_ERR;
}

// What the responder raises when it meets the flaw.
std::optional<ibv_event_type> EventOf(Flaw flaw) {
  if (IsRefusal(flaw)) return IBV_EVENT_QP_ACCESS_ERR;
  return flaw == Flaw::kRemoteBusError ? std::optional(IBV_EVENT_QP_FATAL) : std::nullopt;
}

unsigned DrawAccess(Random& random, bool on_demand, bool may_relax) {
  return (on_demand ? kOnDemandAccess : kFullAccess) |
         (may_relax && random.Percent(30) ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0);
}

}  // namespace

void ReceiveQueueModel::PostNext() {
  const SgeList sges = memory.Sges(plan.receives[posted]);
  if (srq != nullptr) {
    srq->PostReceive(kReceiveId + posted, sges);
  } else {
    qp->PostReceive(kReceiveId + posted, sges);
  }
  open.insert(posted++);
}

TrafficHost::TrafficHost(Cluster& cluster, unsigned index, int completions)
    : node(cluster, index), cq(node, completions), counter(node, sizeof(uint64_t)) {}

ShadowedBuffer& TrafficHost::NewMemory(std::string name, size_t size, unsigned access,
                                       bool implicit, Random& random) {
  return memories.emplace_back(node, std::move(name), size, access, implicit, random);
}

TrafficEnd::TrafficEnd(TrafficHost& host, const ConnectionPlan& connection, size_t side,
                       bool lossy_wire, Random& random)
    : host_(host),
      spec_(connection.spec),
      plan_(connection.ends.at(side)),
      loses_messages_(lossy_wire && spec_.type != IBV_QPT_RC),
      path_(side == 0 ? spec_.path : spec_.path.Reversed()),
      qp_(host.node, host.cq, host.cq,
          {.type = spec_.xrc ? IBV_QPT_XRC_SEND : spec_.type,
           .send_depth = spec_.depth,
           .receive_depth = plan_.rq.depth(),
           .sges = kScenarioSges,
           .inline_bytes = kScenarioInlineBytes,
           .srq = spec_.srq ? host.srqs[SrqOf(spec_)].value().get() : nullptr}),
      qpn_(qp_.number()),
      local_(host.NewMemory(fmt::format("QP {}'s request buffer", qpn_), plan_.local_bytes,
                            DrawAccess(random, spec_.odp, true), spec_.implicit, random)),
      // An unreliable packet that faults is lost, and overlapping writes need their order.
      target_(host.NewMemory(fmt::format("QP {}'s RDMA target", qpn_),
                             connection.ends.at(1 - side).target_bytes,
                             DrawAccess(random, spec_.odp && spec_.type == IBV_QPT_RC, false) |
                                 IBV_ACCESS_MW_BIND | abi::kAccessFlushGlobal,
                             spec_.implicit, random)) {
  if (spec_.multicast) group_ = kFirstGroup | host.node.host() << 16 | qpn_;
  if (spec_.xrc) {
    xrc_target_.emplace(host.node, host.cq, host.cq,
                        QpShape{.type = IBV_QPT_XRC_RECV, .xrcd = host.xrc_domain.get()});
  }
  if (spec_.srq) return;
  const unsigned access = DrawAccess(random, plan_.rq.on_demand, true);
  const std::string name = fmt::format("QP {}'s receive buffer", qpn_);
  own_rq_.emplace(ReceiveQueueModel{
      plan_.rq, host.NewMemory(name, plan_.rq.bytes, access, spec_.implicit, random),
      host.node.host(), &qp_});
}

void TrafficEnd::ConnectTo(TrafficEnd& peer) {
  peer_ = &peer;
  qp_.Connect(peer.host_.node.gid(), peer.responder().number(), path_);
  if (xrc_target_) xrc_target_->Connect(peer.host_.node.gid(), peer.qpn_, path_);
  if (spec_.type != IBV_QPT_UD) return;
  address_ = host_.node.AddressOf(spec_.multicast ? host_.node.GroupOf(peer.group_)
                                                  : peer.host_.node.gid());
  const ibv_gid group = host_.node.GroupOf(group_);
  if (spec_.multicast) Require(ibv_attach_mcast(qp_.get(), &group, 0), "ibv_attach_mcast");
}

std::optional<uintptr_t> TrafficEnd::BadAddress() const {
  if (!IsBusError(plan_.flaw)) return std::nullopt;
  const Message& message = *std::ranges::find_if(plan_.messages, &Message::must_fail);
  const size_t offset = message.seed % message.length;
  if (plan_.flaw == Flaw::kLocalBusError) return local_.HostAddress(Locate(message.local, offset));
  if (!IsSend(message.opcode)) return peer_->target_.HostAddress(message.remote + offset);
  const ReceiveQueueModel& rq = peer_->rq();
  return rq.memory.HostAddress(Locate(rq.plan.receives.back(), offset));
}

bool TrafficEnd::AwaitsPeer() const {
  const std::optional<size_t>& awaited = plan_.messages[posted_].awaits;
  if (!awaited) return false;
  // An unreliable message succeeds as it leaves, so its arrival has to be seen.
  const bool must_arrive = spec_.type != IBV_QPT_RC && !loses_messages_ &&
                           peer_->plan_.messages[*awaited].takes_receive();
  return *awaited >= (must_arrive ? next_arrival_ : peer_->succeeded_);
}

// An unreliable message that finds no receive is lost, and an RNR NAK takes long.
bool TrafficEnd::AwaitsReceive() const {
  return plan_.messages[posted_].takes_receive() && !loses_messages_ && !error_ &&
         !peer_->rq().has_credit();
}

uint64_t TrafficEnd::next_post() const {
  const bool can = posted_ < plan_.messages.size() && posted_ - completed_ < spec_.depth &&
                   !AwaitsPeer() && !AwaitsReceive();
  return can ? plan_.messages[posted_].at : kForever;
}

bool TrafficEnd::done() const {
  if (completed_ != posted_ || (!loses_messages_ && arrivals_ < peer_->delivered_)) return false;
  // After an error, what it awaits may never succeed.
  return posted_ == plan_.messages.size() || (AwaitsPeer() && (error_ || peer_->error_));
}

bool TrafficEnd::Allows(ibv_wc_status status) const {
  return std::ranges::count(spec_.expect, status) != 0;
}

void TrafficEnd::PostNext() {
  const Message& message = plan_.messages[posted_];
  if (IsLocal(message.opcode))
    return IsFast(message.window) ? PostFast(message) : PostLocal(message);
  if (message.takes_receive()) ++peer_->rq().claimed;
  ShadowedBuffer& target = peer_->target_;
  const Pieces range = {{message.remote, message.length}};
  Request request = {
      .id = posted_++,
      .opcode = message.opcode,
      .sges = local_.Sges(message.local),
      .remote = target.At(message.remote),
      .flags = message.flags,
      .immediate = message.immediate,
      .to = {address_.get(), spec_.multicast ? kMulticastQpn : peer_->qpn_, path_.qkey}};
  if (spec_.xrc) request.srqn = peer_->rq().srq->number();
  if (message.opcode == abi::kWrFlush) {
    request.flush_length = message.length;
    request.flush_level = message.seed % 2 == 0 ? abi::kFlushRange : abi::kFlushRegion;
  }
  if (message.window == Window::kFast) {
    request.remote = peer_->fast_views_.at(message.window).At(message.remote);
  } else if (message.window != Window::kNone) {
    request.remote.key = peer_->windows_.at(message.window).key;
  }
  for (size_t i = 0; message.fast_lkey && i < request.sges.size(); ++i) {
    const Remote own = fast_views_.at(Window::kFastLocal).At(message.local[i].offset);
    request.sges[i] = {own.address, message.local[i].length, own.key};
  }
  if (message.opcode == IBV_WR_SEND_WITH_INV)
    request.immediate = invalidated_keys_[&message] = request.remote.key;
  if (IsSend(message.opcode) || IsWrite(message.opcode))
    local_.Store(message.local, Payload(message));
  if (message.flaw == Flaw::kLocalKey) {
    for (ibv_sge& sge : request.sges) sge.lkey ^= kWrongTag;
  }
  if (message.flaw == Flaw::kRemoteKey) {
    (spec_.type == IBV_QPT_UD ? request.to.qkey : request.remote.key) ^= kWrongTag;
  } else if (message.no_effect || message.dropped || IsSend(message.opcode) ||
             message.opcode == abi::kWrFlush) {
    // It changes nothing that is known yet.
  } else if (IsWrite(message.opcode)) {
    target.Predict(range, Payload(message));
  } else if (message.opcode == IBV_WR_RDMA_READ) {
    local_.Predict(message.local, target.Expected(range));
  } else {
    PredictAtomic(message, request);
  }

  const bool is_inline = (message.flags & IBV_SEND_INLINE) != 0;
  for (size_t i = 0; is_inline && i < request.sges.size(); ++i) {
    request.sges[i].addr = local_.HostAddress(message.local[i].offset);
    request.sges[i].lkey = 0;
  }
  qp_.Post(request);
  if (is_inline) local_.Store(message.local, std::vector<uint8_t>(message.length));
}

void TrafficEnd::PostLocal(const Message& message) {
  const ibv_mw_type type = message.window == Window::kType1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2;
  auto& [window, key] = windows_[message.window];
  if (!window) window = host_.node.AllocateWindow(type);
  ibv_mr region = target_.region();
  if (message.flaw == Flaw::kLocalKey) region.lkey ^= kWrongTag;
  const ibv_mw_bind_info binding = {&region, target_.At(message.binding.offset).address,
                                    message.binding.length, message.rights};
  if (type == IBV_MW_TYPE_1) {
    ibv_mw_bind bind = {posted_++, message.flags, binding};
    Require(ibv_bind_mw(qp_.get(), window.get(), &bind), "ibv_bind_mw");
  } else {
    const uint32_t named = message.opcode == IBV_WR_BIND_MW ? ibv_inc_rkey(window->rkey) : key;
    qp_.Post({.id = posted_++,
              .opcode = message.opcode,
              .flags = message.flags,
              .immediate = named,
              .window = window.get(),
              .binding = binding});
    window->rkey = named;
  }
  if (binding.length != 0) key = window->rkey;
}

void TrafficEnd::PostFast(const Message& message) {
  Request request = {.id = posted_++, .opcode = abi::kWrFastInvalidate, .flags = message.flags};
  FastRegions::View& view = fast_views_[message.window];
  if (message.opcode == IBV_WR_BIND_MW) {
    view = fast_regions_.Register(message.window == Window::kFast ? target_ : local_, message,
                                  request);
  } else {
    request.immediate = invalidated_keys_[&message] = view.key;
  }
  qp_.Post(request);
}

void TrafficEnd::PredictAtomic(const Message& message, Request& request) {
  if (message.shared_word) {
    request.remote = peer_->host_.counter.At(0);
    request.compare_add = 1;
    ++peer_->host_.counter_additions;
    return;
  }
  const Pieces range = {{message.remote, message.length}};
  std::vector<uint8_t> word = peer_->target_.Expected(range);
  local_.Predict(message.local, word);
  if (message.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.compare_add = message.seed;
    StoreWord(word, 0, LoadWord(word) + message.seed);
  } else {
    const bool matches = message.immediate % 2 == 0;
    request.compare_add = LoadWord(word) ^ (matches ? 0 : uint64_t{1} << (message.seed % 64));
    request.swap = message.seed;
    if (matches) StoreWord(word, 0, message.seed);
  }
  peer_->target_.Predict(range, word);
}

void TrafficEnd::OnCompletion(const ibv_wc& completion) {
  if (completion.wr_id >= kReceiveId) {
    OnReceiveCompletion(completion);
  } else {
    OnSendCompletion(completion);
  }
}

void TrafficEnd::OnSendCompletion(const ibv_wc& completion) {
  size_t next = completed_;
  while (next < posted_ && (plan_.messages[next].flags & IBV_SEND_SIGNALED) == 0) ++next;
  if (completion.status != IBV_WC_SUCCESS) return OnSendError(completion, next);
  if (next == posted_ || error_ || plan_.messages[next].must_fail) {
    Fail(RequestName(completion.wr_id),
         fmt::format("expected no success, got {}", ResultOf(completion)));
  }
  const Message& message = plan_.messages[next];
  if (completion.wr_id != next || completion.opcode != CompletionOpcode(message) ||
      (ReturnsData(message.opcode) && completion.byte_len != message.length)) {
    Fail(RequestName(next),
         fmt::format("expected its completion, of {} bytes, got {} for number {}", message.length,
                     ResultOf(completion), completion.wr_id + 1));
  }
  while (completed_ <= next) Retire(true);
}

// The first error may fall on an unsignalled request. Every later request is flushed, one by one.
void TrafficEnd::OnSendError(const ibv_wc& completion, size_t next_signalled) {
  const uint64_t index = completion.wr_id;
  if (index < completed_ || index >= posted_ || index > (error_ ? completed_ : next_signalled)) {
    Fail(RequestName(index),
         fmt::format("its completion is out of order: {}", ResultOf(completion)));
  }
  if (error_) {
    if (completion.status != IBV_WC_WR_FLUSH_ERR) {
      Fail(RequestName(index), fmt::format("expected a flush, got {}", ResultOf(completion)));
    }
  } else if (!Allows(completion.status) ||
             (plan_.flaw != Flaw::kNone && !IsFollowOnError(completion.status) &&
              plan_.messages[index].flaw == Flaw::kNone)) {
    Fail(RequestName(index), fmt::format("did not expect {}", ResultOf(completion)));
  } else {
    error_ = completion.status;
  }
  while (completed_ < index) Retire(true);
  Retire(false);
}

void TrafficEnd::Retire(bool succeeded) {
  const Message& message = plan_.messages[completed_];
  const std::string name = RequestName(completed_);
  if (succeeded && message.must_fail) Fail(name, "it has a flaw, yet succeeded");
  if (succeeded && message.shared_word) {
    const std::vector<uint8_t> word = local_.Actual(message.local);
    if (LoadWord(word) >= peer_->host_.counter_additions ||
        !peer_->host_.counter_values.insert(LoadWord(word)).second) {
      Fail(name, fmt::format("it fetched {} from the shared word, which is not its to have",
                             LoadWord(word)));
    }
    local_.Predict(message.local, word);
  }
  if (succeeded) CheckMemory(name, local_, message.local);
  if (succeeded) ++succeeded_;
  if (succeeded && spec_.may_fail() && spec_.type == IBV_QPT_RC && !IsSend(message.opcode)) {
    CheckMemory(name, peer_->target_, {{message.remote, message.length}});
  }
  if (succeeded && message.takes_receive()) ++delivered_;
  if (succeeded && message.opcode == IBV_WR_LOCAL_INV && IsFast(message.window)) {
    fast_regions_.OnInvalidated(invalidated_keys_.at(&message));
  }
  // The application owns the buffer again, so the NIC must neither send nor change it any more.
  local_.Store(message.local, std::vector<uint8_t>(message.length));
  ++completed_;
}

bool TrafficEnd::Explains(const Message& message, const ibv_wc& completion,
                          ConstBytes received) const {
  const bool datagram = spec_.type == IBV_QPT_UD;
  const uint32_t header = datagram ? kGrhBytes : 0;
  const bool invalidates = message.opcode == IBV_WR_SEND_WITH_INV;
  const unsigned flags = (HasImmediate(message.opcode) ? IBV_WC_WITH_IMM : 0) |
                         (invalidates ? IBV_WC_WITH_INV : 0) | (datagram ? IBV_WC_GRH : 0);
  return message.takes_receive() && !message.must_fail && completion.wc_flags == flags &&
         completion.opcode == (IsSend(message.opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) &&
         completion.byte_len == header + message.length &&
         (!HasImmediate(message.opcode) || completion.imm_data == message.immediate) &&
         (!invalidates || completion.invalidated_rkey == peer_->invalidated_keys_.at(&message)) &&
         (!datagram || completion.src_qp == peer_->qpn_) &&
         (!loses_messages_ || !IsSend(message.opcode) ||
          !Pattern(message.seed).Mismatch(received.subspan(header, message.length)));
}

void TrafficEnd::OnReceiveCompletion(const ibv_wc& completion) {
  ReceiveQueueModel& queue = rq();
  const uint64_t index = completion.wr_id - kReceiveId;
  const std::string name = ReceiveName(index);
  if (!queue.open.contains(index) || (own_rq_ && index != *queue.open.begin())) {
    Fail(name, fmt::format("it is not the oldest receive, yet got {}", ResultOf(completion)));
  }
  queue.open.erase(index);
  const Pieces& pieces = queue.plan.receives[index];
  if (completion.status != IBV_WC_SUCCESS || receive_failed_)
    return OnReceiveError(completion, pieces);
  std::vector<uint8_t> data = queue.memory.Actual(pieces);
  // Past this message may lie the start of another QP's, which met a page fault and gave way.
  if (spec_.srq && queue.memory.on_demand()) queue.memory.Predict(pieces, data);

  // Where messages may be lost, repeated or overtaken, any that was sent will do.
  const auto sent = std::span(peer_->plan_.messages).first(peer_->posted_);
  auto candidates = sent;
  if (!loses_messages_) {
    while (next_arrival_ < sent.size() && !sent[next_arrival_].takes_receive()) ++next_arrival_;
    candidates = sent.subspan(next_arrival_, next_arrival_ < sent.size() ? 1 : 0);
    ++next_arrival_;
    ++arrivals_;
  }
  const auto message = std::ranges::find_if(
      candidates, [&](const Message& candidate) { return Explains(candidate, completion, data); });
  if (message == candidates.end()) {
    Fail(name, fmt::format("no message that is due explains {}", ResultOf(completion)));
  }
  if (message->opcode == IBV_WR_SEND_WITH_INV)
    fast_regions_.OnInvalidated(completion.invalidated_rkey);
  if (IsWrite(message->opcode)) {
    if (spec_.type == IBV_QPT_UC) CheckMemory(name, target_, {{message->remote, message->length}});
  } else {
    if (spec_.type == IBV_QPT_UD && !HoldsGrh(data))
      Fail(name, "its GRH does not hold the IP header");
    data.resize(completion.byte_len);
    Pattern(message->seed).Fill(std::span(data).last(message->length));
    queue.memory.Predict(pieces, data);
  }
  // An abandoned UC message leaves its first packets in the receive that the next one uses.
  if (!loses_messages_) CheckMemory(name, queue.memory, pieces);
}

void TrafficEnd::OnReceiveError(const ibv_wc& completion, const Pieces& pieces) {
  const Flaw flaw = peer_->plan_.flaw;
  const bool meets_flaw =
      !receive_failed_ && completion.wr_id - kReceiveId + 1 == plan_.rq.receives.size() &&
      ((flaw == Flaw::kShortReceive && completion.status == IBV_WC_LOC_LEN_ERR) ||
       (flaw == Flaw::kRemoteBusError && completion.status == IBV_WC_FATAL_ERR));
  if (!spec_.may_fail() || (completion.status != IBV_WC_WR_FLUSH_ERR && !meets_flaw)) {
    Fail(ReceiveName(completion.wr_id - kReceiveId),
         fmt::format("did not expect {}", ResultOf(completion)));
  }
  receive_failed_ = true;
  rq().memory.Predict(pieces, rq().memory.Actual(pieces));
}

void TrafficEnd::OnErrorEvent(ibv_event_type type) {
  if (type != EventOf(peer_->plan_.flaw) || std::exchange(had_event_, true)) {
    Fail("", fmt::format("did not expect the event '{}'", ibv_event_type_str(type)));
  }
}

bool TrafficEnd::HoldsGrh(ConstBytes received) const {
  const ibv_gid source = peer_->host_.node.gid();
  const ibv_gid destination = spec_.multicast ? host_.node.GroupOf(group_) : host_.node.gid();
  // An IPv6 header fills it, and an IPv4 header its second half. Both end with the two addresses.
  const bool ipv6 = IpAddress::FromBytes(source.raw).ipv6();
  const size_t size = ipv6 ? sizeof(ibv_gid) : sizeof(uint32_t);
  const auto holds = [&](size_t at, const ibv_gid& gid) {
    return std::ranges::equal(received.subspan(at, size), std::span(gid.raw).last(size));
  };
  return (ipv6 ? received[0] >> 4 == 6 : received[kGrhBytes / 2] == 0x45) &&
         holds(kGrhBytes - (2 * size), source) && holds(kGrhBytes - size, destination);
}

void TrafficEnd::Finish() {
  if (!Allows(IBV_WC_SUCCESS) && !error_ && !peer_->error_) {
    Fail("",
         fmt::format("expected {}, but every request succeeded", StatusName(spec_.expect.at(0))));
  }
  const bool raises = peer_->error_ == IBV_WC_REM_ACCESS_ERR || peer_->error_ == IBV_WC_REM_OP_ERR;
  if (raises && !had_event_) Fail("", "it has refused a request, yet raised no event");
  const bool refused = raises || peer_->error_ == IBV_WC_REM_INV_REQ_ERR;
  const bool reliable = spec_.type == IBV_QPT_RC;
  const bool failed = (error_ && reliable) || receive_failed_ || refused;
  const ibv_qp_state unless_failed = error_ ? IBV_QPS_SQE : IBV_QPS_RTS;
  const ibv_qp_state state = qp_.state();
  if (state != IBV_QPS_ERR ? failed || state != unless_failed : !spec_.may_fail() || !reliable) {
    Fail("", fmt::format("it ends in state {}", static_cast<int>(state)));
  }
  ReceiveQueueModel& queue = rq();
  if (failed && !queue.open.empty()) Fail("", "it is in ERR, yet a receive has not been flushed");
  const ibv_gid group = host_.node.GroupOf(group_);
  if (spec_.multicast) Require(ibv_detach_mcast(qp_.get(), &group, 0), "ibv_detach_mcast");
  if (xrc_target_) {
    if (xrc_target_->state() != IBV_QPS_RTS) Fail("", "its XRC target has left RTS");
    xrc_target_->Destroy();
  }
  qp_.Destroy();
  if (!loses_messages_ && !spec_.may_fail()) return;
  // A message that was cut short has left some of its bytes.
  target_.AcceptUnwritten();
  for (size_t i = 0; i < queue.posted; ++i) {
    const Pieces& pieces = queue.plan.receives[i];
    if (loses_messages_ || queue.open.contains(i))
      queue.memory.Predict(pieces, queue.memory.Actual(pieces));
  }
}

void TrafficEnd::CheckMemory(const std::string& subject, const ShadowedBuffer& memory,
                             const Pieces& pieces) const {
  if (const auto complaint = memory.FindWrongByte(pieces)) Fail(subject, *complaint);
}

void TrafficEnd::Fail(const std::string& subject, const std::string& complaint) const {
  throw Failure(fmt::format("at cycle {}, host {}, QP {}{} ({}): {}", host_.node.cluster().cycle(),
                            host_.node.host(), qpn_, subject, spec_.name, complaint));
}

}  // namespace belfry::check
