// The workload `errors`: each kind of failure, on a connection of its own.
#include <fmt/core.h>

#include <optional>
#include <string>

#include "sw/workloads/key_errors.h"
#include "sw/workloads/rdma_workloads.h"
#include "sw/workloads/steps.h"

namespace belfry::workloads {
namespace {

constexpr size_t kBufferBytes = 8192;
constexpr uint32_t kUnusedQpn = 0xffff00;
enum RequestId : uint64_t { kBefore = 1, kFailing, kAfter, kReceive };

struct Scene {
  const char* name;
  Path path;
  // Posts any receive, and returns the request that is to fail.
  Request (*prepare)(Endpoint& a, Endpoint& b);
  ibv_wc_status status;
  std::optional<ibv_wc_status> receive_status = {};
  std::optional<ibv_event_type> event = {};
};

Request Rdma(ibv_wr_opcode opcode, Endpoint& a, Remote remote, size_t length = 64) {
  return {.opcode = opcode, .sges = {a.buffer.Sge(0, length)}, .remote = remote};
}

Request SendInto(Endpoint& a, Endpoint& b, ibv_sge receive) {
  b.qp.PostReceive(kReceive, {receive});
  return {.sges = {a.buffer.Sge(0, 64)}};
}

ibv_sge WithWrongKey(ibv_sge sge) {
  sge.lkey ^= kWrongTag;
  return sge;
}

const Scene kScenes[] = {
    {"send from a wrong L_Key",
     {},
     [](Endpoint& a, Endpoint&) { return Request{.sges = {WithWrongKey(a.buffer.Sge(0, 64))}}; },
     IBV_WC_LOC_PROT_ERR},
    {"read into memory past the region",
     {},
     [](Endpoint& a, Endpoint& b) {
       return Request{.opcode = IBV_WR_RDMA_READ,
                      .sges = {a.buffer.Sge(kBufferBytes - 63, 64)},
                      .remote = b.buffer.At(0)};
     },
     IBV_WC_LOC_PROT_ERR},
    {"write with a wrong R_Key",
     {},
     [](Endpoint& a, Endpoint& b) {
       return Rdma(IBV_WR_RDMA_WRITE, a, {b.buffer.At(0).address, b.buffer.At(0).key ^ kWrongTag});
     },
     IBV_WC_REM_ACCESS_ERR,
     {},
     IBV_EVENT_QP_ACCESS_ERR},
    {"read past the remote region",
     {},
     [](Endpoint& a, Endpoint& b) {
       return Rdma(IBV_WR_RDMA_READ, a, b.buffer.At(kBufferBytes - 4096), 8192);
     },
     IBV_WC_REM_ACCESS_ERR,
     {},
     IBV_EVENT_QP_ACCESS_ERR},
    {"read that the QP does not allow",
     {.access = IBV_ACCESS_REMOTE_WRITE},
     [](Endpoint& a, Endpoint& b) { return Rdma(IBV_WR_RDMA_READ, a, b.buffer.At(0)); },
     IBV_WC_REM_INV_REQ_ERR,
     {},
     IBV_EVENT_QP_REQ_ERR},
    {"misaligned atomic",
     {},
     [](Endpoint& a, Endpoint& b) {
       return Rdma(IBV_WR_ATOMIC_FETCH_AND_ADD, a, b.buffer.At(4), 8);
     },
     IBV_WC_REM_INV_REQ_ERR,
     {},
     IBV_EVENT_QP_ACCESS_ERR},
    {"send longer than its receive",
     {},
     [](Endpoint& a, Endpoint& b) { return SendInto(a, b, b.buffer.Sge(0, 63)); },
     IBV_WC_REM_INV_REQ_ERR,
     IBV_WC_LOC_LEN_ERR},
    {"receive with a wrong L_Key",
     {},
     [](Endpoint& a, Endpoint& b) { return SendInto(a, b, WithWrongKey(b.buffer.Sge(0, 64))); },
     IBV_WC_REM_OP_ERR,
     IBV_WC_LOC_PROT_ERR},
    {"send with no receive",
     {.rnr_retry = 2},
     [](Endpoint& a, Endpoint&) { return Request{.sges = {a.buffer.Sge(0, 64)}}; },
     IBV_WC_RNR_RETRY_EXC_ERR},
};

// A hardware counter, from now on.
class Count {
 public:
  Count(const Node& node, const char* name)
      : node_(node), name_(name), start_(node.Counter(name)) {}

  [[nodiscard]] uint64_t value() const { return node_.Counter(name_) - start_; }
  void Expect(uint64_t events) const {
    Verify(value() == events, fmt::format("{} has risen by {}, not {}", name_, value(), events));
  }

 private:
  const Node& node_;
  const char* name_;
  uint64_t start_;
};

std::string Summary(const ibv_wc& completion) {
  return fmt::format("{} ({:#05x})", StatusName(completion.status), completion.vendor_err);
}

// The failing request is unsignalled, between one that must succeed and one that must be flushed.
std::string Play(Node& first, Node& second, const Scene& scene) {
  Pair pair(first, second, {}, scene.path, kBufferBytes);
  auto& [a, b] = pair;
  const Count requester_errors(first, "requester_errors");
  const Count responder_errors(second, "responder_errors");
  const Count rnr_naks[] = {{second, "rnr_naks_sent"}, {first, "rnr_naks_received"}};
  Request failing = scene.prepare(a, b);
  failing.id = kFailing;
  failing.flags = 0;
  a.qp.Post({.id = kBefore, .opcode = IBV_WR_RDMA_WRITE});
  a.qp.Post(failing);
  a.qp.Post({.id = kAfter, .opcode = IBV_WR_RDMA_WRITE, .flags = IBV_SEND_FENCE});
  AwaitSuccess(a.send_cq, kBefore, IBV_WC_RDMA_WRITE);
  std::string detail = Summary(AwaitStatus(a.send_cq, kFailing, scene.status));
  AwaitStatus(a.send_cq, kAfter, IBV_WC_WR_FLUSH_ERR);
  if (scene.receive_status) {
    detail += ", receive " + Summary(AwaitStatus(b.receive_cq, kReceive, *scene.receive_status));
  }
  if (scene.event) {
    AwaitEvent(second, *scene.event);
    detail += fmt::format(", event '{}'", ibv_event_type_str(*scene.event));
  }
  Verify(a.qp.state() == IBV_QPS_ERR, "the requester is not in ERR");
  const bool responder_fails = scene.receive_status || scene.event;
  Verify(b.qp.state() == (responder_fails ? IBV_QPS_ERR : IBV_QPS_RTS),
         "the responder is in the wrong state");
  requester_errors.Expect(1);
  responder_errors.Expect(responder_fails ? 1 : 0);
  for (const Count& naks : rnr_naks) {
    naks.Expect(scene.status == IBV_WC_RNR_RETRY_EXC_ERR ? scene.path.rnr_retry + 1 : 0);
  }
  return detail;
}

std::string SilentPeer(Node& first, Node& second) {
  constexpr Path kPath = {.ack_timeout = 8, .retry_count = 3};
  Endpoint a(first, {}, kBufferBytes);
  a.qp.Connect(second.gid(), kUnusedQpn, kPath);
  const Count arrived(second, "rx_bad_qp");
  const Count early_resends(first, "early_resends");  // which use up no retry
  const Count timeouts(first, "ack_timeouts");
  const Count resent(first, "retransmitted_packets");
  a.qp.Post({.id = kFailing, .sges = {a.buffer.Sge(0, 64)}});
  const ibv_wc completion = AwaitStatus(a.send_cq, kFailing, IBV_WC_RETRY_EXC_ERR);
  const uint64_t attempts = arrived.value() - early_resends.value();
  std::string detail = fmt::format("{} after {} attempts", Summary(completion), attempts);
  Verify(attempts == kPath.retry_count + 1U, detail);
  timeouts.Expect(attempts);
  resent.Expect(arrived.value() - 1);
  return detail;
}

std::string MoveToError(Node& first, Node& second) {
  Pair pair(first, second, {}, {}, kBufferBytes);
  Endpoint& a = pair.a;
  a.qp.PostReceive(kReceive, {});
  a.qp.Post({.id = kFailing});  // the peer has no receive, so it cannot end by itself
  a.qp.MoveTo(IBV_QPS_ERR);
  AwaitStatus(a.send_cq, kFailing, IBV_WC_WR_FLUSH_ERR);
  AwaitStatus(a.receive_cq, kReceive, IBV_WC_WR_FLUSH_ERR);
  a.qp.Post({.id = kAfter});
  return Summary(AwaitStatus(a.send_cq, kAfter, IBV_WC_WR_FLUSH_ERR)) + " on both queues";
}

std::string CqOverrun(Node& first, Node& second) {
  constexpr uint32_t kDepth = 1024;
  Cq sender_cq(first);
  Cq small_cq(second, 1);
  Cq spare_cq(second);
  Qp sender(first, sender_cq, sender_cq, {.send_depth = kDepth});
  Qp receiver(second, spare_cq, small_cq, {.receive_depth = kDepth});
  Connect(sender, receiver);
  for (uint64_t id = 0; id < kDepth; ++id) receiver.PostReceive(id, {});
  for (uint64_t id = 0; id < kDepth; ++id) sender.Post({.id = id, .flags = 0});
  AwaitEvent(second, IBV_EVENT_CQ_ERR);
  AwaitEvent(second, IBV_EVENT_QP_FATAL);
  Verify(receiver.state() == IBV_QPS_ERR, "the CQ's QP is not in ERR");
  return "events 'CQ error' and 'QP fatal'";
}

void RunErrors(Cluster& cluster, const Settings& /*settings*/, Outcome& outcome) {
  if (!cluster.perfect_wire()) {
    throw InputError("errors takes no wire faults, because a lost NAK changes the status");
  }
  Node first(cluster, 0);
  Node second(cluster, 1);
  for (const Scene& scene : kScenes) {
    RunStep(outcome, scene.name, [&] { return Play(first, second, scene); });
  }
  RunKeyErrors(first, second, outcome);
  RunStep(outcome, "send to a QP that does not exist", [&] { return SilentPeer(first, second); });
  RunStep(outcome, "move to ERR", [&] { return MoveToError(first, second); });
  RunStep(outcome, "CQ overrun", [&] { return CqOverrun(first, second); });
}

}  // namespace

const Workload kErrors = {
    "errors", "provokes each kind of failure, and checks how it is reported", {}, RunErrors};

}  // namespace belfry::workloads
