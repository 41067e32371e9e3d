// Every host's QPs. It follows each request from its doorbell to its CQE, across the wire, and
// remembers enough to say why one failed or what it waits for.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "sw/abi/probes.h"
#include "sw/abi/roce.h"
#include "sw/driver/nic_regs.h"
#include "tb/analyze/queue_model.h"
#include "tb/analyze/transaction_log.h"
#include "tb/core/event.h"
#include "tb/net/pause_frame.h"
#include "tb/options.h"

namespace belfry::analyze {

class QpModel {
 public:
  explicit QpModel(TransactionLog& log) : log_(log) {}

  void OnCommand(unsigned host, unsigned opcode, uint32_t index,
                 const QueueModel::Arguments& arguments);
  void OnDoorbell(unsigned host, uint64_t offset, uint64_t value, uint64_t posted);
  void OnFrame(const tb::Event& event);
  void OnProbe(const tb::Event& event);
  void OnPayloadDma(const tb::Event& event);
  void OnLink(unsigned host, bool up);
  void OnFaultResolved(unsigned host, uint32_t qpn, bool failed, Step step);
  Requests Complete(unsigned host, const abi::Cqe& cqe);
  void End();

 private:
  using Key = std::pair<unsigned, uint32_t>;  // host, and QPN or RQ id

  struct Doorbell {
    uint64_t posted = 0;
    uint64_t rung = 0;
    uint32_t producer = 0;
    unsigned wqes = 0;
  };
  // A clause that follows "because", and the cycle from which it held.
  struct Cause {
    uint64_t cycle = 0;
    std::string text;
  };
  struct Send {
    RequestPointer request;
    abi::WqeProbe wqe{};
    uint64_t packets_sent = 0;
    uint64_t packets_arrived = 0;
    uint64_t packets_lost = 0;
    uint64_t responses_lost = 0;
    uint64_t responses_taken = 0;       // of a read or atomic: only those with no gap before them
    std::set<uint64_t> responses_kept;  // the others, counted from its first
    uint64_t timeouts = 0;
    uint64_t rnr_naks = 0;
    uint64_t last_sent = 0;
    bool acknowledged = false;
    bool not_ready = false;  // the latest response was an RNR NAK

    // A bind or a local invalidate.
    [[nodiscard]] bool local() const { return wqe.packets == 0; }
    [[nodiscard]] uint32_t psn() const { return static_cast<uint32_t>(wqe.psn); }
    [[nodiscard]] uint32_t end_psn() const { return (wqe.psn + wqe.packets) & roce::kPsnMask; }
  };
  struct ReceiveQueue {
    std::deque<Doorbell> doorbells;
    uint64_t completed = 0;
  };
  struct Qp {
    unsigned host = 0;
    uint32_t qpn = 0;
    nic_regs::QpState state = nic_regs::QpState::kReset;
    bool reliable = false;
    bool cqe_per_request = false;  // otherwise software arms a PSN, and every bind has a CQE
    bool selective_repeat = false;
    uint32_t rq = 0;
    IpAddress peer_ip;
    uint32_t peer_qpn = 0;
    unsigned ack_timeout = 0;

    std::deque<Doorbell> doorbells;
    std::deque<Send> sends;
    size_t acknowledged = 0;  // of those
    uint64_t begun = 0;
    std::optional<uint32_t> unsent_psn;
    std::optional<uint32_t> answered_to;  // the PSN after the furthest response
    abi::RequesterProbe requester{};
    // The PSN and the sender of the latest datagrams to arrive.
    std::deque<std::pair<uint32_t, Qp*>> datagrams;

    std::optional<Cause> local_refusal;  // for its own requests
    std::optional<Cause> refusal;        // of its peer's
    std::optional<Cause> problem;        // with its peer's latest packet
    std::optional<Cause> fault;
    bool fault_open = false;
    std::optional<Cause> failed_fault;
    uint64_t cnps = 0;  // that it has received
    uint64_t last_cnp = 0;
    std::optional<Cause> stopped;  // why it left RTS
  };
  struct HostState {
    [[nodiscard]] bool Has(const IpAddress& address) const {
      return address == ip || address == ipv6;
    }

    IpAddress ip;
    std::optional<IpAddress> ipv6;
    std::map<uint32_t, IpAddress::Prefix> prefixes;
    std::optional<Cause> drop;
    std::optional<Cause> link_down;
    Interval pause;  // the latest that it was asked for
    // What the latest frame acknowledged, in case the parser goes on to drop it.
    Qp* last_ack_qp = nullptr;
    uint32_t last_ack_psn = 0;
  };

  Qp& QpOf(unsigned host, uint32_t qpn);
  Qp* Find(const IpAddress& ip, uint32_t qpn);
  Qp* PeerOf(const Qp& qp) { return Find(qp.peer_ip, qp.peer_qpn); }
  Qp* RequesterOf(const roce::PacketView& packet);
  static Send* SendWith(Qp* qp, uint32_t psn);
  // Nothing but its CQE is left.
  static bool IsDone(const Qp& qp, const Send& send);
  static Request* Oldest(Qp* qp);
  static void Unacknowledge(Qp& qp, uint32_t psn);

  void SetQp(unsigned host, uint32_t index, const QueueModel::Arguments& arguments);
  void AddDoorbellSteps(Request& request, const Doorbell& doorbell);
  void OnPause(const tb::PauseFrame& pause, bool received, Step step);
  void OnCnp(const roce::PacketView& packet, bool received, Step step);
  void OnSent(const roce::PacketView& packet, Qp* qp, Send* send, Step step);
  void OnReceived(const roce::PacketView& packet, Qp* qp, Send* send, Step step);
  void OnWqe(unsigned host, const abi::WqeProbe& wqe);
  void OnRequester(unsigned host, const abi::RequesterProbe& probe);
  void OnRefusal(unsigned host, const abi::RefusalProbe& refusal, bool receiving);
  void OnFault(unsigned host, const abi::FaultProbe& fault);
  void OnProblem(unsigned host, const abi::ProblemProbe& problem);

  Requests CompleteSends(Qp& qp, const abi::Cqe& cqe);
  Requests CompleteReceives(unsigned host, const abi::Cqe& cqe);
  RequestPointer Unfetched(Qp& qp);
  RequestPointer NextReceive(Qp& qp, std::optional<uint32_t> position);
  void RetireAll(Qp& qp, bool at_end);

  // In qp_causes.cpp.
  Cause WhySendFailed(Qp& qp, const Send& send, abi::VendorError vendor);
  Cause WhyReceiveFailed(const Qp& qp, abi::VendorError vendor) const;
  std::string WhyUnanswered(Qp& qp, const Send& send);
  std::string WhyNotReady(const Qp& qp);
  std::string WhatHoldsBack(const Qp& qp) const;
  std::string WaitOf(Qp& qp, const Send* send);

  TransactionLog& log_;
  std::array<HostState, tb::kMaxHosts> hosts_;
  std::map<Key, Qp> qps_;
  std::map<Key, ReceiveQueue> receive_queues_;
  // Own address, peer's address and peer's QPN give the own QPN.
  std::map<std::tuple<IpAddress, IpAddress, uint32_t>, uint32_t> connections_;
};

}  // namespace belfry::analyze
