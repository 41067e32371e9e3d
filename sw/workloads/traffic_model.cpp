#include "sw/workloads/traffic_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "sw/workloads/workload.h"

namespace belfry::workloads {
namespace {

// A failed completion has no opcode, so the id has to tell the queues apart.
constexpr uint64_t kReceiveId = 1'000'000;
constexpr uint32_t kWrongTag = 0x80;

std::vector<uint8_t> Payload(const Message& message) {
  std::vector<uint8_t> data(message.length);
  Pattern(message.seed).Fill(data);
  return data;
}

ibv_wc_opcode CompletionOpcode(const Message& message) {
  if (message.is_send()) return IBV_WC_SEND;
  if (message.is_write()) return IBV_WC_RDMA_WRITE;
  if (message.opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  return message.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
}

ibv_wc_status ExpectedStatus(const Message& message) {
  static constexpr std::array kStatuses = {IBV_WC_SUCCESS, IBV_WC_LOC_PROT_ERR,
                                           IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR};
  return kStatuses.at(static_cast<size_t>(message.flaw));
}

bool Completes(const Message& message) {
  return (message.flags & IBV_SEND_SIGNALED) != 0 || message.flaw != Flaw::kNone;
}

unsigned DrawAccess(Random& random, bool may_page, bool may_relax) {
  return (may_page && random.Percent(80) ? kOnDemandAccess : kFullAccess) |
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
                       bool paging, Random& random)
    : host_(host),
      connection_(connection),
      plan_(connection.ends.at(side)),
      path_(side == 0 ? connection.path : connection.path.Reversed()),
      qp_(host.node, host.cq, host.cq,
          {.type = connection.type,
           .send_depth = plan_.depth,
           .receive_depth = static_cast<uint32_t>(plan_.inbox.receives.size() + 1),
           .sges = kPlanSges,
           .inline_bytes = kPlanInlineBytes,
           .srq = plan_.uses_srq ? host.srq.value().get() : nullptr}),
      qpn_(qp_.number()),
      local_(host.NewMemory(fmt::format("QP {}'s request buffer", qpn_), plan_.local_bytes,
                            DrawAccess(random, paging, true), random)),
      // An unreliable packet that faults is lost, and overlapping writes need their order.
      target_(host.NewMemory(
          fmt::format("QP {}'s RDMA target", qpn_), connection.ends.at(1 - side).target_bytes,
          DrawAccess(random, paging && connection.type == IBV_QPT_RC, false), random)) {
  if (plan_.uses_srq) return;
  const unsigned access = DrawAccess(random, paging && connection.type == IBV_QPT_RC, true);
  own_inbox_.emplace(Inbox{plan_.inbox,
                           host.NewMemory(fmt::format("QP {}'s receive buffer", qpn_),
                                          plan_.inbox.bytes, access, random),
                           &qp_});
}

void TrafficEnd::ConnectTo(TrafficEnd& peer) {
  peer_ = &peer;
  qp_.Connect(peer.host_.node.gid(), peer.qpn_, path_);
  if (connection_.type == IBV_QPT_UD) address_ = host_.node.AddressOf(peer.host_.node.gid());
  if (!loses_messages()) {
    arrivals_owed_ = std::ranges::count_if(peer.plan_.messages, &Message::takes_receive);
  }
}

bool TrafficEnd::loses_messages() const {
  return connection_.type != IBV_QPT_RC && !host_.node.cluster().perfect_wire();
}

bool TrafficEnd::can_post() const {
  return posted_ < plan_.messages.size() && posted_ - completed_ < plan_.depth;
}

bool TrafficEnd::done() const { return completed_ == plan_.messages.size() && arrivals_owed_ == 0; }

bool TrafficEnd::refuses_access() const {
  return std::ranges::count(peer_->plan_.messages, Flaw::kRemoteKey, &Message::flaw) != 0;
}

void TrafficEnd::PostNext() {
  const Message& message = plan_.messages[posted_];
  ShadowedBuffer& target = peer_->target_;
  const Pieces range = {{message.remote, message.length}};
  Request request = {.id = posted_++,
                     .opcode = message.opcode,
                     .sges = local_.Sges(message.local),
                     .remote = target.buffer().At(message.remote),
                     .flags = message.flags,
                     .immediate = message.immediate,
                     .to = {address_.get(), peer_->qpn_, path_.qkey}};
  if (message.is_send() || message.is_write()) local_.Store(message.local, Payload(message));
  if (message.flaw == Flaw::kLocalKey) {
    for (ibv_sge& sge : request.sges) sge.lkey ^= kWrongTag;
  } else if (message.flaw == Flaw::kRemoteKey) {
    request.remote.key ^= kWrongTag;
  } else if (message.flaw == Flaw::kFlushed || message.is_send()) {
    // It changes nothing that is known yet.
  } else if (message.is_write()) {
    target.Predict(range, Payload(message));
  } else if (message.opcode == IBV_WR_RDMA_READ) {
    local_.Predict(message.local, target.Expected(range));
  } else {
    PredictAtomic(message, request);
  }

  const bool is_inline = (message.flags & IBV_SEND_INLINE) != 0;
  for (size_t i = 0; is_inline && i < request.sges.size(); ++i) {
    request.sges[i].addr =
        std::bit_cast<uintptr_t>(&local_.buffer().bytes()[message.local[i].offset]);
    request.sges[i].lkey = 0;
  }
  qp_.Post(request);
  if (is_inline) local_.Store(message.local, std::vector<uint8_t>(message.length));
}

void TrafficEnd::PredictAtomic(const Message& message, Request& request) {
  if (message.on_counter) {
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
  while (next < posted_ && !Completes(plan_.messages[next])) ++next;
  if (next == posted_) Fail(fmt::format("expected no completion, got {}", Describe(completion)));
  const Message& message = plan_.messages[next];
  const bool returns_data = !message.is_send() && !message.is_write();
  if (completion.wr_id != next || completion.status != ExpectedStatus(message) ||
      (completion.status == IBV_WC_SUCCESS &&
       (completion.opcode != CompletionOpcode(message) ||
        (returns_data && completion.byte_len != message.length)))) {
    Fail(fmt::format("expected {} for request {} (opcode {}, {} bytes), got {}",
                     StatusName(ExpectedStatus(message)), next, static_cast<int>(message.opcode),
                     message.length, Describe(completion)));
  }
  for (; completed_ <= next; ++completed_) CheckResult(plan_.messages[completed_]);
}

void TrafficEnd::CheckResult(const Message& message) {
  if (message.on_counter) {
    const std::vector<uint8_t> word = local_.Actual(message.local);
    if (LoadWord(word) >= peer_->host_.counter_additions ||
        !peer_->host_.counter_values.insert(LoadWord(word)).second) {
      Fail(fmt::format("request {} fetched {} from the shared counter, which is not its to have",
                       completed_, LoadWord(word)));
    }
    local_.Predict(message.local, word);
  }
  local_.Check(message.local);
  // The application owns the buffer again, so a late retransmission must not use it.
  local_.Store(message.local, std::vector<uint8_t>(message.length));
}

bool TrafficEnd::Explains(const Message& message, const ibv_wc& completion,
                          ConstBytes received) const {
  const bool datagram = connection_.type == IBV_QPT_UD;
  const uint32_t header = datagram ? kGrhBytes : 0;
  const unsigned flags =
      (message.has_immediate() ? IBV_WC_WITH_IMM : 0) | (datagram ? IBV_WC_GRH : 0);
  return message.takes_receive() && completion.wc_flags == flags &&
         completion.opcode == (message.is_send() ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) &&
         completion.byte_len == header + message.length &&
         (!message.has_immediate() || completion.imm_data == message.immediate) &&
         (!datagram || completion.src_qp == peer_->qpn_) &&
         (!loses_messages() || !message.is_send() ||
          !Pattern(message.seed).Mismatch(received.subspan(header, message.length)));
}

void TrafficEnd::OnReceiveCompletion(const ibv_wc& completion) {
  Inbox& queue = inbox();
  const uint64_t index = completion.wr_id - kReceiveId;
  if (completion.status != IBV_WC_SUCCESS || !queue.open.contains(index) ||
      (own_inbox_ && index != *queue.open.begin())) {
    Fail(fmt::format("expected the oldest receive to succeed, got {}", Describe(completion)));
  }
  queue.open.erase(index);
  const Pieces& pieces = queue.plan.receives[index];
  std::vector<uint8_t> data = queue.memory.Actual(pieces);

  // Where messages may be lost, repeated or overtaken, any that was sent will do.
  const auto sent = std::span(peer_->plan_.messages).first(peer_->posted_);
  auto candidates = sent;
  if (!loses_messages()) {
    while (next_arrival_ < sent.size() && !sent[next_arrival_].takes_receive()) ++next_arrival_;
    candidates = sent.subspan(next_arrival_, next_arrival_ < sent.size() ? 1 : 0);
    ++next_arrival_;
    --arrivals_owed_;
  }
  const auto message = std::ranges::find_if(
      candidates, [&](const Message& candidate) { return Explains(candidate, completion, data); });
  if (message == candidates.end()) {
    Fail(fmt::format("no message that is due explains {}", Describe(completion)));
  }
  if (message->is_write()) {
    if (connection_.type == IBV_QPT_UC) target_.Check({{message->remote, message->length}});
  } else {
    if (connection_.type == IBV_QPT_UD) CheckGrh(data);
    data.resize(completion.byte_len);
    Pattern(message->seed).Fill(std::span(data).last(message->length));
    queue.memory.Predict(pieces, data);
  }
  // An abandoned UC message leaves its first packets in the receive that the next one uses.
  if (!loses_messages()) queue.memory.Check(pieces);
}

void TrafficEnd::CheckGrh(ConstBytes received) const {
  const auto ip_of = [](const TrafficEnd& end) {
    return std::span(end.host_.node.gid().raw).last(4);
  };
  if (received[20] != 0x45 || !std::ranges::equal(received.subspan(32, 4), ip_of(*peer_)) ||
      !std::ranges::equal(received.subspan(36, 4), ip_of(*this))) {
    Fail("a GRH does not hold the IPv4 header");
  }
}

void TrafficEnd::Finish() {
  const bool failed =
      refuses_access() || (!plan_.messages.empty() && plan_.messages.back().flaw != Flaw::kNone);
  if (const ibv_qp_state state = qp_.state(); state != (failed ? IBV_QPS_ERR : IBV_QPS_RTS)) {
    Fail(fmt::format("it ends in state {}", static_cast<int>(state)));
  }
  qp_.Destroy();
  if (!loses_messages()) return;
  target_.ExcuseUnwritten();
  ShadowedBuffer& memory = inbox().memory;
  for (const Pieces& pieces : plan_.inbox.receives) memory.Predict(pieces, memory.Actual(pieces));
}

void TrafficEnd::Fail(const std::string& complaint) const {
  throw Failure(fmt::format("at cycle {}, QP {} of host {}: {}", host_.node.cluster().cycle(), qpn_,
                            host(), complaint));
}

}  // namespace belfry::workloads
