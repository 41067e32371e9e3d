#include "tb/check/traffic_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sw/abi/roce.h"
#include "sw/workloads/workload.h"

namespace belfry::check {
namespace {

// A failed completion has no opcode, so the id has to tell the queues apart.
constexpr uint64_t kReceiveId = 1'000'000;
constexpr uint32_t kWrongTag = 0x80;
constexpr uint32_t kFirstGroup = 0xef000000;  // 239.0.0.0

std::vector<uint8_t> Payload(const Message& message) {
  std::vector<uint8_t> data(message.length);
  Pattern(message.seed).Fill(data);
  return data;
}

ibv_wc_opcode CompletionOpcode(const Message& message) {
  if (IsSend(message.opcode)) return IBV_WC_SEND;
  if (IsWrite(message.opcode)) return IBV_WC_RDMA_WRITE;
  if (message.opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  if (message.opcode == IBV_WR_BIND_MW) return IBV_WC_BIND_MW;
  if (message.opcode == IBV_WR_LOCAL_INV) return IBV_WC_LOCAL_INV;
  return message.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
}

// Errors that a request can meet through no fault of its own.
bool Blameless(ibv_wc_status status) {
  return status == IBV_WC_WR_FLUSH_ERR || status == IBV_WC_RETRY_EXC_ERR;
}

// What the responder raises when it meets the flaw.
std::optional<ibv_event_type> EventOf(Flaw flaw) {
  if (flaw == Flaw::kRemoteKey || IsWindowFlaw(flaw)) return IBV_EVENT_QP_ACCESS_ERR;
  return flaw == Flaw::kRemoteBusError ? std::optional(IBV_EVENT_QP_FATAL) : std::nullopt;
}

unsigned DrawAccess(Random& random, bool on_demand, bool may_relax) {
  return (on_demand ? kOnDemandAccess : kFullAccess) |
         (may_relax && random.Percent(30) ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0);
}

}  // namespace

void Inbox::PostNext() {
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
                                       Random& random) {
  return memories.emplace_back(node, std::move(name), size, access, random);
}

TrafficEnd::TrafficEnd(TrafficHost& host, const ConnectionPlan& connection, size_t side,
                       bool lossy_wire, Random& random)
    : host_(host),
      spec_(connection.spec),
      plan_(connection.ends.at(side)),
      loses_messages_(lossy_wire && spec_.type != IBV_QPT_RC),
      path_(side == 0 ? spec_.path : spec_.path.Reversed()),
      qp_(host.node, host.cq, host.cq,
          {.type = spec_.type,
           .send_depth = spec_.depth,
           .receive_depth = static_cast<uint32_t>(plan_.inbox.receives.size() + 1),
           .sges = kScenarioSges,
           .inline_bytes = kScenarioInlineBytes,
           .srq = spec_.srq ? host.srq.value().get() : nullptr}),
      qpn_(qp_.number()),
      local_(host.NewMemory(fmt::format("QP {}'s request buffer", qpn_), plan_.local_bytes,
                            DrawAccess(random, spec_.odp, true), random)),
      // An unreliable packet that faults is lost, and overlapping writes need their order.
      target_(host.NewMemory(
          fmt::format("QP {}'s RDMA target", qpn_), connection.ends.at(1 - side).target_bytes,
          DrawAccess(random, spec_.odp && spec_.type == IBV_QPT_RC, false) | IBV_ACCESS_MW_BIND,
          random)) {
  if (spec_.multicast) group_ = kFirstGroup | host.node.host() << 16 | qpn_;
  if (spec_.srq) return;
  const unsigned access = DrawAccess(random, plan_.inbox.on_demand, true);
  const std::string name = fmt::format("QP {}'s receive buffer", qpn_);
  own_inbox_.emplace(
      Inbox{plan_.inbox, host.NewMemory(name, plan_.inbox.bytes, access, random), &qp_});
}

void TrafficEnd::ConnectTo(TrafficEnd& peer) {
  peer_ = &peer;
  qp_.Connect(peer.host_.node.gid(), peer.qpn_, path_);
  if (spec_.type != IBV_QPT_UD) return;
  address_ = host_.node.AddressOf(spec_.multicast ? GidOf(peer.group_) : peer.host_.node.gid());
  const ibv_gid group = GidOf(group_);
  if (spec_.multicast) Require(ibv_attach_mcast(qp_.get(), &group, 0), "ibv_attach_mcast");
}

std::optional<uintptr_t> TrafficEnd::BadAddress() const {
  if (!IsBusError(plan_.flaw)) return std::nullopt;
  const Message& message = *std::ranges::find_if(plan_.messages, &Message::doomed);
  const size_t offset = message.seed % message.length;
  if (plan_.flaw == Flaw::kLocalBusError) return local_.HostAddress(Locate(message.local, offset));
  if (!IsSend(message.opcode)) return peer_->target_.HostAddress(message.remote + offset);
  const Inbox& inbox = peer_->inbox();
  return inbox.memory.HostAddress(Locate(inbox.plan.receives.back(), offset));
}

bool TrafficEnd::AwaitsPeer() const {
  const std::optional<size_t>& awaited = plan_.messages[posted_].awaits;
  return awaited && *awaited >= peer_->succeeded_;
}

uint64_t TrafficEnd::next_post() const {
  const bool can =
      posted_ < plan_.messages.size() && posted_ - completed_ < spec_.depth && !AwaitsPeer();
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
  if (IsLocal(message.opcode)) return PostLocal(message);
  ShadowedBuffer& target = peer_->target_;
  const Pieces range = {{message.remote, message.length}};
  Request request = {
      .id = posted_++,
      .opcode = message.opcode,
      .sges = local_.Sges(message.local),
      .remote = target.buffer().At(message.remote),
      .flags = message.flags,
      .immediate = message.immediate,
      .to = {address_.get(), spec_.multicast ? kMulticastQpn : peer_->qpn_, path_.qkey}};
  if (message.window != Window::kNone) request.remote.key = peer_->windows_.at(message.window).key;
  if (message.opcode == IBV_WR_SEND_WITH_INV)
    request.immediate = invalidated_keys_[&message] = request.remote.key;
  if (IsSend(message.opcode) || IsWrite(message.opcode))
    local_.Store(message.local, Payload(message));
  if (message.flaw == Flaw::kLocalKey) {
    for (ibv_sge& sge : request.sges) sge.lkey ^= kWrongTag;
  }
  if (message.flaw == Flaw::kRemoteKey) {
    request.remote.key ^= kWrongTag;
  } else if (message.inert || IsSend(message.opcode)) {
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
  ibv_mr region = *target_.buffer().region();
  if (message.flaw == Flaw::kLocalKey) region.lkey ^= kWrongTag;
  const ibv_mw_bind_info binding = {&region, target_.buffer().At(message.binding.offset).address,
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
  if (next == posted_ || error_ || plan_.messages[next].doomed) {
    Fail(fmt::format("expected no success, got {}", Describe(completion)));
  }
  const Message& message = plan_.messages[next];
  if (completion.wr_id != next || completion.opcode != CompletionOpcode(message) ||
      (ReturnsData(message.opcode) && completion.byte_len != message.length)) {
    Fail(fmt::format("expected request {} (opcode {}, {} bytes), got {}", next,
                     static_cast<int>(message.opcode), message.length, Describe(completion)));
  }
  while (completed_ <= next) Retire(true);
}

// The first error may fall on an unsignalled request. Every later request is flushed, one by one.
void TrafficEnd::OnSendError(const ibv_wc& completion, size_t next_signalled) {
  const uint64_t index = completion.wr_id;
  if (index < completed_ || index >= posted_ || index > (error_ ? completed_ : next_signalled)) {
    Fail(fmt::format("a completion is out of order: {}", Describe(completion)));
  }
  if (error_) {
    if (completion.status != IBV_WC_WR_FLUSH_ERR) {
      Fail(fmt::format("expected a flush, got {}", Describe(completion)));
    }
  } else if (!Allows(completion.status) ||
             (plan_.flaw != Flaw::kNone && !Blameless(completion.status) &&
              plan_.messages[index].flaw == Flaw::kNone)) {
    Fail(fmt::format("did not expect {}", Describe(completion)));
  } else {
    error_ = completion.status;
  }
  while (completed_ < index) Retire(true);
  Retire(false);
}

void TrafficEnd::Retire(bool succeeded) {
  const Message& message = plan_.messages[completed_];
  if (succeeded && message.doomed)
    Fail(fmt::format("request {} has a flaw, yet succeeded", completed_));
  if (succeeded && message.shared_word) {
    const std::vector<uint8_t> word = local_.Actual(message.local);
    if (LoadWord(word) >= peer_->host_.counter_additions ||
        !peer_->host_.counter_values.insert(LoadWord(word)).second) {
      Fail(fmt::format("request {} fetched {} from the shared word, which is not its to have",
                       completed_, LoadWord(word)));
    }
    local_.Predict(message.local, word);
  }
  if (succeeded) local_.Check(message.local);
  if (succeeded) ++succeeded_;
  if (succeeded && spec_.may_fail() && !IsSend(message.opcode)) {
    peer_->target_.Check({{message.remote, message.length}});
  }
  if (succeeded && TakesReceive(message.opcode)) ++delivered_;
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
  return TakesReceive(message.opcode) && !message.doomed && completion.wc_flags == flags &&
         completion.opcode == (IsSend(message.opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) &&
         completion.byte_len == header + message.length &&
         (!HasImmediate(message.opcode) || completion.imm_data == message.immediate) &&
         (!invalidates || completion.invalidated_rkey == peer_->invalidated_keys_.at(&message)) &&
         (!datagram || completion.src_qp == peer_->qpn_) &&
         (!loses_messages_ || !IsSend(message.opcode) ||
          !Pattern(message.seed).Mismatch(received.subspan(header, message.length)));
}

void TrafficEnd::OnReceiveCompletion(const ibv_wc& completion) {
  Inbox& queue = inbox();
  const uint64_t index = completion.wr_id - kReceiveId;
  if (!queue.open.contains(index) || (own_inbox_ && index != *queue.open.begin())) {
    Fail(fmt::format("expected the oldest receive, got {}", Describe(completion)));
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
    while (next_arrival_ < sent.size() && !TakesReceive(sent[next_arrival_].opcode))
      ++next_arrival_;
    candidates = sent.subspan(next_arrival_, next_arrival_ < sent.size() ? 1 : 0);
    ++next_arrival_;
    ++arrivals_;
  }
  const auto message = std::ranges::find_if(
      candidates, [&](const Message& candidate) { return Explains(candidate, completion, data); });
  if (message == candidates.end()) {
    Fail(fmt::format("no message that is due explains {}", Describe(completion)));
  }
  if (IsWrite(message->opcode)) {
    if (spec_.type == IBV_QPT_UC) target_.Check({{message->remote, message->length}});
  } else {
    if (spec_.type == IBV_QPT_UD) CheckGrh(data);
    data.resize(completion.byte_len);
    Pattern(message->seed).Fill(std::span(data).last(message->length));
    queue.memory.Predict(pieces, data);
  }
  // An abandoned UC message leaves its first packets in the receive that the next one uses.
  if (!loses_messages_) queue.memory.Check(pieces);
}

void TrafficEnd::OnReceiveError(const ibv_wc& completion, const Pieces& pieces) {
  const Flaw flaw = peer_->plan_.flaw;
  const bool meets_flaw =
      !receive_failed_ && completion.wr_id - kReceiveId + 1 == plan_.inbox.receives.size() &&
      ((flaw == Flaw::kShortReceive && completion.status == IBV_WC_LOC_LEN_ERR) ||
       (flaw == Flaw::kRemoteBusError && completion.status == IBV_WC_FATAL_ERR));
  if (!spec_.may_fail() || (completion.status != IBV_WC_WR_FLUSH_ERR && !meets_flaw)) {
    Fail(fmt::format("did not expect the receive's {}", Describe(completion)));
  }
  receive_failed_ = true;
  inbox().memory.Predict(pieces, inbox().memory.Actual(pieces));
}

void TrafficEnd::OnErrorEvent(ibv_event_type type) {
  if (type != EventOf(peer_->plan_.flaw) || std::exchange(had_event_, true)) {
    Fail(fmt::format("did not expect the event '{}'", ibv_event_type_str(type)));
  }
}

void TrafficEnd::CheckGrh(ConstBytes received) const {
  const auto ip_of = [](const TrafficEnd& end) {
    return roce::BigEndian(end.host_.node.gid().raw, 12, 4);
  };
  if (received[20] != 0x45 || roce::BigEndian(received, 32, 4) != ip_of(*peer_) ||
      roce::BigEndian(received, 36, 4) != (spec_.multicast ? group_ : ip_of(*this))) {
    Fail("a GRH does not hold the IPv4 header");
  }
}

void TrafficEnd::Finish() {
  if (!Allows(IBV_WC_SUCCESS) && !error_ && !peer_->error_) {
    Fail(fmt::format("expected {}, but every request succeeded", StatusName(spec_.expect.at(0))));
  }
  const bool raises = peer_->error_ == IBV_WC_REM_ACCESS_ERR || peer_->error_ == IBV_WC_REM_OP_ERR;
  if (raises && !had_event_) Fail("it has refused a request, yet raised no event");
  const bool refused = raises || peer_->error_ == IBV_WC_REM_INV_REQ_ERR;
  const bool failed = error_ || receive_failed_ || refused;
  const ibv_qp_state state = qp_.state();
  if (state != IBV_QPS_ERR ? failed || state != IBV_QPS_RTS : !spec_.may_fail()) {
    Fail(fmt::format("it ends in state {}", static_cast<int>(state)));
  }
  Inbox& queue = inbox();
  if (failed && !queue.open.empty()) Fail("it is in ERR, yet a receive has not been flushed");
  const ibv_gid group = GidOf(group_);
  if (spec_.multicast) Require(ibv_detach_mcast(qp_.get(), &group, 0), "ibv_detach_mcast");
  qp_.Destroy();
  if (!loses_messages_ && !spec_.may_fail()) return;
  // A message that was cut short has left some of its bytes.
  target_.ExcuseUnwritten();
  for (size_t i = 0; i < queue.posted; ++i) {
    const Pieces& pieces = queue.plan.receives[i];
    if (loses_messages_ || queue.open.contains(i))
      queue.memory.Predict(pieces, queue.memory.Actual(pieces));
  }
}

void TrafficEnd::Fail(const std::string& complaint) const {
  throw Failure(fmt::format("at cycle {}, QP {} of host {} ({}): {}", host_.node.cluster().cycle(),
                            qpn_, host_.node.host(), spec_.name, complaint));
}

}  // namespace belfry::check
