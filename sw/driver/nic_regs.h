// Generated from rtl/spec/nic.rdl by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace belfry::nic_regs {

struct Field {
  unsigned lsb;
  unsigned width;
  [[nodiscard]] constexpr uint64_t Max() const { return ~uint64_t{0} >> (64 - width); }
  [[nodiscard]] constexpr uint64_t Mask() const { return Max() << lsb; }
  [[nodiscard]] constexpr uint64_t Get(uint64_t word) const { return (word >> lsb) & Max(); }
  // The value in its place, to be ORed with the register's other fields.
  template <typename T>
  [[nodiscard]] constexpr uint64_t operator()(T value) const {
    return (static_cast<uint64_t>(value) & Max()) << lsb;
  }
};

struct NamedRegister {
  std::string_view name;
  uint64_t offset;
};

enum class FatalCause : uint8_t {
  kNone = 0x0,
  kEqeWrite = 0x1,
  kInterruptWrite = 0x2,
  kDeclared = 0x3,
};

constexpr std::string_view Name(FatalCause value) {
  switch (value) {
    case FatalCause::kNone: return "none";
    case FatalCause::kEqeWrite: return "eqe_write";
    case FatalCause::kInterruptWrite: return "interrupt_write";
    case FatalCause::kDeclared: return "declared";
  }
  return "unknown";
}

enum class Opcode : uint8_t {
  kNop = 0x0,
  kSetQp = 0x1,
  kQueryQp = 0x2,
  kSetRq = 0x3,
  kSetRqLimit = 0x4,
  kSetKey = 0x5,
  kFreeKey = 0x6,
  kInvalidate = 0x7,
  kSetMulticast = 0x8,
  kPageFaultResume = 0x9,
  kSetPrefix = 0xa,
  kSetQpOwner = 0x10,
  kSetSrqOwner = 0x11,
  kSetCqOwner = 0x12,
  kCreateCq = 0x20,
  kDestroyCq = 0x21,
  kModifyCq = 0x22,
  kResizeCq = 0x23,
  kQueryCq = 0x24,
  kCreateEq = 0x30,
  kDestroyEq = 0x31,
  kTestEq = 0x32,
  kSetPort = 0x40,
  kDeclareFatal = 0x41,
};

constexpr std::string_view Name(Opcode value) {
  switch (value) {
    case Opcode::kNop: return "nop";
    case Opcode::kSetQp: return "set_qp";
    case Opcode::kQueryQp: return "query_qp";
    case Opcode::kSetRq: return "set_rq";
    case Opcode::kSetRqLimit: return "set_rq_limit";
    case Opcode::kSetKey: return "set_key";
    case Opcode::kFreeKey: return "free_key";
    case Opcode::kInvalidate: return "invalidate";
    case Opcode::kSetMulticast: return "set_multicast";
    case Opcode::kPageFaultResume: return "page_fault_resume";
    case Opcode::kSetPrefix: return "set_prefix";
    case Opcode::kSetQpOwner: return "set_qp_owner";
    case Opcode::kSetSrqOwner: return "set_srq_owner";
    case Opcode::kSetCqOwner: return "set_cq_owner";
    case Opcode::kCreateCq: return "create_cq";
    case Opcode::kDestroyCq: return "destroy_cq";
    case Opcode::kModifyCq: return "modify_cq";
    case Opcode::kResizeCq: return "resize_cq";
    case Opcode::kQueryCq: return "query_cq";
    case Opcode::kCreateEq: return "create_eq";
    case Opcode::kDestroyEq: return "destroy_eq";
    case Opcode::kTestEq: return "test_eq";
    case Opcode::kSetPort: return "set_port";
    case Opcode::kDeclareFatal: return "declare_fatal";
  }
  return "unknown";
}

enum class Result : uint8_t {
  kOk = 0x0,
  kBadOpcode = 0x1,
  kBadIndex = 0x2,
  kBadArgument = 0x3,
  kBusy = 0x4,
  kNotFound = 0x5,
  kTooSmall = 0x6,
  kQueueFailed = 0x7,
  kEventBacklog = 0x8,
  kNotReady = 0x9,
  kOverlapped = 0xa,
};

constexpr std::string_view Name(Result value) {
  switch (value) {
    case Result::kOk: return "ok";
    case Result::kBadOpcode: return "bad_opcode";
    case Result::kBadIndex: return "bad_index";
    case Result::kBadArgument: return "bad_argument";
    case Result::kBusy: return "busy";
    case Result::kNotFound: return "not_found";
    case Result::kTooSmall: return "too_small";
    case Result::kQueueFailed: return "queue_failed";
    case Result::kEventBacklog: return "event_backlog";
    case Result::kNotReady: return "not_ready";
    case Result::kOverlapped: return "overlapped";
  }
  return "unknown";
}

enum class QpState : uint8_t {
  kReset = 0x0,
  kInit = 0x1,
  kRtr = 0x2,
  kRts = 0x3,
  kSqd = 0x4,
  kSqe = 0x5,
  kErr = 0x6,
};

constexpr std::string_view Name(QpState value) {
  switch (value) {
    case QpState::kReset: return "reset";
    case QpState::kInit: return "init";
    case QpState::kRtr: return "rtr";
    case QpState::kRts: return "rts";
    case QpState::kSqd: return "sqd";
    case QpState::kSqe: return "sqe";
    case QpState::kErr: return "err";
  }
  return "unknown";
}

enum class Service : uint8_t {
  kRc = 0x0,
  kUc = 0x1,
  kUd = 0x3,
};

constexpr std::string_view Name(Service value) {
  switch (value) {
    case Service::kRc: return "rc";
    case Service::kUc: return "uc";
    case Service::kUd: return "ud";
  }
  return "unknown";
}

enum class XrcRole : uint8_t {
  kNone = 0x0,
  kInitiator = 0x1,
  kTarget = 0x2,
};

constexpr std::string_view Name(XrcRole value) {
  switch (value) {
    case XrcRole::kNone: return "none";
    case XrcRole::kInitiator: return "initiator";
    case XrcRole::kTarget: return "target";
  }
  return "unknown";
}

enum class KeyKind : uint8_t {
  kFree = 0x0,
  kRegion = 0x1,
  kWindow1 = 0x2,
  kWindow2 = 0x3,
};

constexpr std::string_view Name(KeyKind value) {
  switch (value) {
    case KeyKind::kFree: return "free";
    case KeyKind::kRegion: return "region";
    case KeyKind::kWindow1: return "window1";
    case KeyKind::kWindow2: return "window2";
  }
  return "unknown";
}

namespace id {
inline constexpr uint64_t kOffset = 0x0;
inline constexpr uint64_t kReset = 0x1000059464c42;
inline constexpr Field kMagic{0, 32};
inline constexpr Field kMinor{32, 16};
inline constexpr Field kMajor{48, 16};
}  // namespace id

// Table sizes.
namespace sizes {
inline constexpr uint64_t kOffset = 0x8;
inline constexpr Field kQps{0, 16};
inline constexpr Field kCqs{16, 16};
inline constexpr Field kKeys{32, 16};
inline constexpr Field kDoorbellPages{48, 16};
}  // namespace sizes

namespace limits {
inline constexpr uint64_t kOffset = 0x10;
inline constexpr Field kEqs{0, 8};
inline constexpr Field kVectors{8, 8};
inline constexpr Field kReads{16, 8};
inline constexpr Field kLogPrefixes{24, 4};
inline constexpr Field kMulticastSlots{32, 16};
inline constexpr Field kClockMhz{48, 16};
}  // namespace limits

namespace status {
inline constexpr uint64_t kOffset = 0x18;
inline constexpr Field kReady{0, 1};
inline constexpr Field kPortUp{1, 1};
inline constexpr Field kFatal{8, 2};
}  // namespace status

// Time in cycles, as in CQE timestamps.
namespace cycles {
inline constexpr uint64_t kOffset = 0x20;
}  // namespace cycles

// Change it only while no fault is open.
namespace fault_config {
inline constexpr uint64_t kOffset = 0x28;
inline constexpr uint64_t kReset = 0xf00000000;
inline constexpr Field kTransportScheme{0, 1};
inline constexpr Field kPagesBefore{16, 16};
inline constexpr Field kPagesAfter{32, 16};
}  // namespace fault_config

namespace argument {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr uint64_t kCount = 0x8;
inline constexpr uint64_t kStride = 0x8;
}  // namespace argument

// A write of the low half starts the command, after all earlier doorbells.
namespace command {
inline constexpr uint64_t kOffset = 0x140;
inline constexpr Field kOpcode{0, 8};
inline constexpr Field kIndex{8, 24};
}  // namespace command

namespace command_status {
inline constexpr uint64_t kOffset = 0x148;
inline constexpr Field kRunning{0, 1};
inline constexpr Field kResult{8, 8};
}  // namespace command_status

// Of the last command.
namespace reply {
inline constexpr uint64_t kOffset = 0x150;
}  // namespace reply

// The mailbox for ARP and IPv6's neighbour discovery. A frame's first byte is the low byte of word
// 0.
namespace arp {
inline constexpr uint64_t kOffset = 0x200;
// The frame to send, or its first 64 bytes. Writes are ignored while it is being sent.
namespace outgoing {
inline constexpr uint64_t kOffset = 0x200;
inline constexpr uint64_t kCount = 0x8;
inline constexpr uint64_t kStride = 0x8;
}  // namespace outgoing
// The frame received.
namespace incoming {
inline constexpr uint64_t kOffset = 0x240;
inline constexpr uint64_t kCount = 0x8;
inline constexpr uint64_t kStride = 0x8;
}  // namespace incoming
namespace control {
inline constexpr uint64_t kOffset = 0x280;
inline constexpr Field kEnable{0, 1};
inline constexpr Field kDiscovery{1, 1};
}  // namespace control
namespace action {
inline constexpr uint64_t kOffset = 0x288;
inline constexpr Field kSend{0, 1};
inline constexpr Field kFree{1, 1};
inline constexpr Field kTailBytes{8, 5};
}  // namespace action
namespace status {
inline constexpr uint64_t kOffset = 0x290;
inline constexpr Field kSending{0, 1};
inline constexpr Field kReceived{1, 1};
}  // namespace status
// Bytes 64 to 95 of the frame to send.
namespace outgoing_tail {
inline constexpr uint64_t kOffset = 0x2a0;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x8;
}  // namespace outgoing_tail
// Bytes 64 to 95 of the frame received.
namespace incoming_tail {
inline constexpr uint64_t kOffset = 0x2c0;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x8;
}  // namespace incoming_tail
}  // namespace arp

// For an Ethernet MAC at the frame ports: see [the network](network.md#the-nics-side).
namespace mac {
inline constexpr uint64_t kOffset = 0x400;
namespace control {
inline constexpr uint64_t kOffset = 0x400;
inline constexpr Field kEnable{0, 1};
inline constexpr Field kSendPauses{1, 1};
inline constexpr Field kPausePriority{8, 3};
}  // namespace control
// Beats in the receive buffer, which has 1,024.
namespace thresholds {
inline constexpr uint64_t kOffset = 0x408;
inline constexpr uint64_t kReset = 0x10000c00140;
inline constexpr Field kPause{0, 11};
inline constexpr Field kResume{16, 11};
inline constexpr Field kCrowded{32, 11};
}  // namespace thresholds
}  // namespace mac

// [Congestion control](network.md#dcqcn). A tick is 64 cycles. Rates are in 65,536ths of a beat a
// cycle, and alpha in 65,536ths.
namespace dcqcn {
inline constexpr uint64_t kOffset = 0x440;
namespace control {
inline constexpr uint64_t kOffset = 0x440;
inline constexpr uint64_t kReset = 0x10000063000;
inline constexpr Field kEnable{0, 1};
inline constexpr Field kCnpDscp{8, 6};
inline constexpr Field kCnpPriority{16, 3};
inline constexpr Field kCnpInterval{32, 16};
}  // namespace control
namespace decrease {
inline constexpr uint64_t kOffset = 0x448;
inline constexpr uint64_t kReset = 0x100ffff80200020;
inline constexpr Field kPeriod{0, 12};
inline constexpr Field kAlphaPeriod{16, 12};
inline constexpr Field kAlphaShift{28, 4};
inline constexpr Field kFirstAlpha{32, 16};
inline constexpr Field kLeastRate{48, 16};
}  // namespace decrease
namespace increase {
inline constexpr uint64_t kOffset = 0x450;
inline constexpr uint64_t kReset = 0x100003000205008;
inline constexpr Field kPeriod{0, 12};
inline constexpr Field kFastSteps{12, 3};
inline constexpr Field kAdditive{16, 16};
inline constexpr Field kHyper{32, 16};
inline constexpr Field kBurst{48, 10};
}  // namespace increase
}  // namespace dcqcn

// Free-running from reset.
namespace counters {
inline constexpr uint64_t kOffset = 0x1000;
// Frames sent.
namespace tx_frames {
inline constexpr uint64_t kOffset = 0x1000;
}  // namespace tx_frames
// Their bytes.
namespace tx_bytes {
inline constexpr uint64_t kOffset = 0x1008;
}  // namespace tx_bytes
// Multicast frames sent.
namespace tx_multicast {
inline constexpr uint64_t kOffset = 0x1010;
}  // namespace tx_multicast
// Frames that passed the parser.
namespace rx_frames {
inline constexpr uint64_t kOffset = 0x1018;
}  // namespace rx_frames
// Their bytes.
namespace rx_bytes {
inline constexpr uint64_t kOffset = 0x1020;
}  // namespace rx_bytes
// Multicast frames received.
namespace rx_multicast {
inline constexpr uint64_t kOffset = 0x1028;
}  // namespace rx_multicast
// Dropped: a header field is wrong.
namespace rx_malformed {
inline constexpr uint64_t kOffset = 0x1030;
}  // namespace rx_malformed
// Dropped: shorter than its headers say.
namespace rx_truncated {
inline constexpr uint64_t kOffset = 0x1038;
}  // namespace rx_truncated
// Dropped: for another address.
namespace rx_misaddressed {
inline constexpr uint64_t kOffset = 0x1040;
}  // namespace rx_misaddressed
// Dropped: wrong ICRC.
namespace rx_bad_icrc {
inline constexpr uint64_t kOffset = 0x1048;
}  // namespace rx_bad_icrc
// Dropped: unknown QP, wrong service or state, or not from its peer.
namespace rx_bad_qp {
inline constexpr uint64_t kOffset = 0x1050;
}  // namespace rx_bad_qp
// Dropped: wrong P_Key.
namespace rx_bad_pkey {
inline constexpr uint64_t kOffset = 0x1058;
}  // namespace rx_bad_pkey
// Dropped: wrong Q_Key.
namespace rx_bad_qkey {
inline constexpr uint64_t kOffset = 0x1060;
}  // namespace rx_bad_qkey
// UC and UD packets that could not be executed.
namespace rx_unreliable_drops {
inline constexpr uint64_t kOffset = 0x1068;
}  // namespace rx_unreliable_drops
// Request packets seen before.
namespace duplicate_requests {
inline constexpr uint64_t kOffset = 0x1070;
}  // namespace duplicate_requests
// Request packets past a gap.
namespace out_of_sequence {
inline constexpr uint64_t kOffset = 0x1078;
}  // namespace out_of_sequence
// Responses that nothing waited for.
namespace stray_responses {
inline constexpr uint64_t kOffset = 0x1080;
}  // namespace stray_responses
namespace sequence_naks_sent {
inline constexpr uint64_t kOffset = 0x1088;
}  // namespace sequence_naks_sent
namespace sequence_naks_received {
inline constexpr uint64_t kOffset = 0x1090;
}  // namespace sequence_naks_received
namespace rnr_naks_sent {
inline constexpr uint64_t kOffset = 0x1098;
}  // namespace rnr_naks_sent
namespace rnr_naks_received {
inline constexpr uint64_t kOffset = 0x10a0;
}  // namespace rnr_naks_received
// Responses that skipped a read's data.
namespace implied_naks {
inline constexpr uint64_t kOffset = 0x10a8;
}  // namespace implied_naks
namespace ack_timeouts {
inline constexpr uint64_t kOffset = 0x10b0;
}  // namespace ack_timeouts
namespace retransmitted_packets {
inline constexpr uint64_t kOffset = 0x10b8;
}  // namespace retransmitted_packets
// QPs stopped by a send-side error.
namespace requester_errors {
inline constexpr uint64_t kOffset = 0x10c0;
}  // namespace requester_errors
// QPs stopped by a receive-side error.
namespace responder_errors {
inline constexpr uint64_t kOffset = 0x10c8;
}  // namespace responder_errors
// Send WQEs executed.
namespace send_wqes {
inline constexpr uint64_t kOffset = 0x10d0;
}  // namespace send_wqes
namespace tx_tlb_misses {
inline constexpr uint64_t kOffset = 0x10d8;
}  // namespace tx_tlb_misses
namespace rx_tlb_misses {
inline constexpr uint64_t kOffset = 0x10e0;
}  // namespace rx_tlb_misses
// Doorbells delivered.
namespace doorbells {
inline constexpr uint64_t kOffset = 0x10e8;
}  // namespace doorbells
// Dropped: no such doorbell or queue id, or neither 64 bits nor a pair of halves.
namespace doorbells_malformed {
inline constexpr uint64_t kOffset = 0x10f0;
}  // namespace doorbells_malformed
// Dropped: the page does not own the queue.
namespace doorbells_foreign {
inline constexpr uint64_t kOffset = 0x10f8;
}  // namespace doorbells_foreign
// The EQ does not exist, or the index is outside its entries.
namespace eq_doorbells_ignored {
inline constexpr uint64_t kOffset = 0x1100;
}  // namespace eq_doorbells_ignored
// CQEs written.
namespace cqes {
inline constexpr uint64_t kOffset = 0x1108;
}  // namespace cqes
// Completions for a CQ that has failed or does not exist.
namespace cqes_dropped {
inline constexpr uint64_t kOffset = 0x1110;
}  // namespace cqes_dropped
// CQs that overran or met a bus error.
namespace cq_errors {
inline constexpr uint64_t kOffset = 0x1118;
}  // namespace cq_errors
// EQEs written, page faults included.
namespace eqes {
inline constexpr uint64_t kOffset = 0x1120;
}  // namespace eqes
// Events that had to wait for room in their EQ.
namespace eqes_delayed {
inline constexpr uint64_t kOffset = 0x1128;
}  // namespace eqes_delayed
// Events for an EQ that does not exist.
namespace eqes_dropped {
inline constexpr uint64_t kOffset = 0x1130;
}  // namespace eqes_dropped
// MSI-X messages sent.
namespace interrupts {
inline constexpr uint64_t kOffset = 0x1138;
}  // namespace interrupts
// Faults raised.
namespace page_faults {
inline constexpr uint64_t kOffset = 0x1140;
}  // namespace page_faults
// Resumes whose token named no open fault.
namespace stale_resumes {
inline constexpr uint64_t kOffset = 0x1148;
}  // namespace stale_resumes
// Commands ended.
namespace commands {
inline constexpr uint64_t kOffset = 0x1150;
}  // namespace commands
// Those with a result other than ok.
namespace commands_failed {
inline constexpr uint64_t kOffset = 0x1158;
}  // namespace commands_failed
// Read beats that met a bus error.
namespace dma_read_errors {
inline constexpr uint64_t kOffset = 0x1160;
}  // namespace dma_read_errors
// Write bursts that met a bus error.
namespace dma_write_errors {
inline constexpr uint64_t kOffset = 0x1168;
}  // namespace dma_write_errors
// Times that a QP went back before its ACK time-out, unasked.
namespace early_resends {
inline constexpr uint64_t kOffset = 0x1170;
}  // namespace early_resends
// Dropped: the MAC adapter's buffer was full.
namespace rx_overflows {
inline constexpr uint64_t kOffset = 0x1178;
}  // namespace rx_overflows
// Dropped: marked as bad by the MAC.
namespace rx_bad_frames {
inline constexpr uint64_t kOffset = 0x1180;
}  // namespace rx_bad_frames
// PFC frames sent, but for those that resume.
namespace pauses_sent {
inline constexpr uint64_t kOffset = 0x1188;
}  // namespace pauses_sent
// PFC frames obeyed, likewise.
namespace pauses_received {
inline constexpr uint64_t kOffset = 0x1190;
}  // namespace pauses_received
// RC and UC packets that came marked as congested.
namespace rx_ecn_marked {
inline constexpr uint64_t kOffset = 0x1198;
}  // namespace rx_ecn_marked
namespace cnps_sent {
inline constexpr uint64_t kOffset = 0x11a0;
}  // namespace cnps_sent
namespace cnps_received {
inline constexpr uint64_t kOffset = 0x11a8;
}  // namespace cnps_received
// Packets past a gap that were kept.
namespace early_packets {
inline constexpr uint64_t kOffset = 0x11b0;
}  // namespace early_packets
// Those given up before the gap filled.
namespace early_packets_dropped {
inline constexpr uint64_t kOffset = 0x11b8;
}  // namespace early_packets_dropped
// Each gap is reported twice.
namespace gap_reports_sent {
inline constexpr uint64_t kOffset = 0x11c0;
}  // namespace gap_reports_sent
namespace gap_reports_received {
inline constexpr uint64_t kOffset = 0x11c8;
}  // namespace gap_reports_received
inline constexpr std::array<NamedRegister, 58> kRegisters{{
    {"tx_frames", tx_frames::kOffset},
    {"tx_bytes", tx_bytes::kOffset},
    {"tx_multicast", tx_multicast::kOffset},
    {"rx_frames", rx_frames::kOffset},
    {"rx_bytes", rx_bytes::kOffset},
    {"rx_multicast", rx_multicast::kOffset},
    {"rx_malformed", rx_malformed::kOffset},
    {"rx_truncated", rx_truncated::kOffset},
    {"rx_misaddressed", rx_misaddressed::kOffset},
    {"rx_bad_icrc", rx_bad_icrc::kOffset},
    {"rx_bad_qp", rx_bad_qp::kOffset},
    {"rx_bad_pkey", rx_bad_pkey::kOffset},
    {"rx_bad_qkey", rx_bad_qkey::kOffset},
    {"rx_unreliable_drops", rx_unreliable_drops::kOffset},
    {"duplicate_requests", duplicate_requests::kOffset},
    {"out_of_sequence", out_of_sequence::kOffset},
    {"stray_responses", stray_responses::kOffset},
    {"sequence_naks_sent", sequence_naks_sent::kOffset},
    {"sequence_naks_received", sequence_naks_received::kOffset},
    {"rnr_naks_sent", rnr_naks_sent::kOffset},
    {"rnr_naks_received", rnr_naks_received::kOffset},
    {"implied_naks", implied_naks::kOffset},
    {"ack_timeouts", ack_timeouts::kOffset},
    {"retransmitted_packets", retransmitted_packets::kOffset},
    {"requester_errors", requester_errors::kOffset},
    {"responder_errors", responder_errors::kOffset},
    {"send_wqes", send_wqes::kOffset},
    {"tx_tlb_misses", tx_tlb_misses::kOffset},
    {"rx_tlb_misses", rx_tlb_misses::kOffset},
    {"doorbells", doorbells::kOffset},
    {"doorbells_malformed", doorbells_malformed::kOffset},
    {"doorbells_foreign", doorbells_foreign::kOffset},
    {"eq_doorbells_ignored", eq_doorbells_ignored::kOffset},
    {"cqes", cqes::kOffset},
    {"cqes_dropped", cqes_dropped::kOffset},
    {"cq_errors", cq_errors::kOffset},
    {"eqes", eqes::kOffset},
    {"eqes_delayed", eqes_delayed::kOffset},
    {"eqes_dropped", eqes_dropped::kOffset},
    {"interrupts", interrupts::kOffset},
    {"page_faults", page_faults::kOffset},
    {"stale_resumes", stale_resumes::kOffset},
    {"commands", commands::kOffset},
    {"commands_failed", commands_failed::kOffset},
    {"dma_read_errors", dma_read_errors::kOffset},
    {"dma_write_errors", dma_write_errors::kOffset},
    {"early_resends", early_resends::kOffset},
    {"rx_overflows", rx_overflows::kOffset},
    {"rx_bad_frames", rx_bad_frames::kOffset},
    {"pauses_sent", pauses_sent::kOffset},
    {"pauses_received", pauses_received::kOffset},
    {"rx_ecn_marked", rx_ecn_marked::kOffset},
    {"cnps_sent", cnps_sent::kOffset},
    {"cnps_received", cnps_received::kOffset},
    {"early_packets", early_packets::kOffset},
    {"early_packets_dropped", early_packets_dropped::kOffset},
    {"gap_reports_sent", gap_reports_sent::kOffset},
    {"gap_reports_received", gap_reports_received::kOffset},
}};
}  // namespace counters

// The MSI-X table, in PCI's layout.
namespace msix {
inline constexpr uint64_t kOffset = 0x2000;
inline constexpr uint64_t kCount = 0x10;
inline constexpr uint64_t kStride = 0x10;
namespace address {
inline constexpr uint64_t kOffset = 0x2000;
}  // namespace address
namespace control {
inline constexpr uint64_t kOffset = 0x2008;
inline constexpr uint64_t kReset = 0x100000000;
inline constexpr Field kData{0, 32};
inline constexpr Field kMasked{32, 1};
}  // namespace control
}  // namespace msix

// One bit for each vector.
namespace msix_pending {
inline constexpr uint64_t kOffset = 0x3000;
}  // namespace msix_pending

namespace msix_function {
inline constexpr uint64_t kOffset = 0x3008;
inline constexpr Field kMasked{0, 1};
}  // namespace msix_function

// [Function-level reset](host-interface.md#reset).
namespace function_reset {
inline constexpr uint64_t kOffset = 0x3010;
inline constexpr Field kStart{0, 1};
}  // namespace function_reset

// Doorbell pages. Write 64 bits, or the low half and then the high half. Page 0 is the driver's and
// may ring any queue.
namespace doorbell {
inline constexpr uint64_t kOffset = 0x100000;
inline constexpr uint64_t kCount = 0x100;
inline constexpr uint64_t kStride = 0x1000;
namespace sq {
inline constexpr uint64_t kOffset = 0x100000;
inline constexpr Field kId{0, 24};
inline constexpr Field kProducer{32, 32};
}  // namespace sq
namespace rq {
inline constexpr uint64_t kOffset = 0x100400;
inline constexpr Field kId{0, 24};
inline constexpr Field kWqes{24, 8};
inline constexpr Field kProducer{32, 32};
}  // namespace rq
namespace arm_psn {
inline constexpr uint64_t kOffset = 0x100408;
inline constexpr Field kId{0, 24};
inline constexpr Field kKind{24, 8};
inline constexpr Field kPsn{32, 24};
}  // namespace arm_psn
namespace cq {
inline constexpr uint64_t kOffset = 0x100800;
inline constexpr Field kId{0, 24};
inline constexpr Field kSolicitedOnly{24, 1};
inline constexpr Field kIndex{32, 31};
inline constexpr Field kArm{63, 1};
}  // namespace cq
namespace cq_consumer {
inline constexpr uint64_t kOffset = 0x100808;
inline constexpr Field kId{0, 24};
inline constexpr Field kIndex{32, 31};
}  // namespace cq_consumer
// Page 0 only.
namespace eq {
inline constexpr uint64_t kOffset = 0x100ff8;
inline constexpr Field kId{0, 16};
inline constexpr Field kIndex{32, 31};
inline constexpr Field kArm{63, 1};
}  // namespace eq
}  // namespace doorbell

// Every call writes the whole configuration, so all fields must be in range, except in a move to
// RESET. ERR is left only for RESET, and SQE only with start_send.
namespace set_qp {
namespace control {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kState{0, 3};
inline constexpr Field kSetState{3, 1};
inline constexpr Field kStartReceive{4, 1};
inline constexpr Field kStartSend{5, 1};
inline constexpr Field kNotify{6, 1};
inline constexpr Field kCqePerRequest{7, 1};
inline constexpr Field kService{8, 2};
inline constexpr Field kMtu{10, 3};
inline constexpr Field kXrc{13, 2};
inline constexpr Field kAccess{16, 5};
inline constexpr Field kFlushGlobal{21, 1};
inline constexpr Field kFlushPersistent{22, 1};
inline constexpr Field kMaxWqeUnits{24, 5};
inline constexpr Field kAckTimeout{32, 5};
inline constexpr Field kRetryCount{37, 3};
inline constexpr Field kRnrRetry{40, 3};
inline constexpr Field kMinRnrTimer{43, 5};
inline constexpr Field kMaxRdAtomic{48, 5};
inline constexpr Field kMaxDestRdAtomic{56, 5};
inline constexpr Field kSelectiveRepeat{61, 1};
}  // namespace control
namespace queues {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kPd{0, 16};
inline constexpr Field kRq{16, 16};
inline constexpr Field kSendCq{32, 16};
inline constexpr Field kRecvCq{48, 16};
}  // namespace queues
namespace ring {
inline constexpr uint64_t kOffset = 0x110;
inline constexpr Field kLogUnits{0, 5};
inline constexpr Field kPage{12, 52};
}  // namespace ring
namespace peer {
inline constexpr uint64_t kOffset = 0x118;
inline constexpr Field kMac{0, 48};
inline constexpr Field kUdpSource{48, 16};
}  // namespace peer
namespace route {
inline constexpr uint64_t kOffset = 0x120;
inline constexpr Field kIp{0, 32};
inline constexpr Field kQpn{32, 24};
inline constexpr Field kHopLimit{56, 8};
}  // namespace route
namespace receive {
inline constexpr uint64_t kOffset = 0x128;
inline constexpr Field kQkey{0, 32};
inline constexpr Field kReceivePsn{32, 24};
inline constexpr Field kTrafficClass{56, 8};
}  // namespace receive
namespace send {
inline constexpr uint64_t kOffset = 0x130;
inline constexpr Field kPsn{0, 24};
inline constexpr Field kIpv6{24, 1};
inline constexpr Field kPcp{25, 3};
inline constexpr Field kPosition{32, 27};
}  // namespace send
namespace extension {
inline constexpr uint64_t kOffset = 0x138;
inline constexpr Field kPrefix{0, 16};
}  // namespace extension
}  // namespace set_qp

namespace qp_reply {
namespace word {
inline constexpr uint64_t kOffset = 0x150;
inline constexpr Field kSendPsn{0, 24};
inline constexpr Field kState{24, 3};
inline constexpr Field kDraining{27, 1};
inline constexpr Field kReceivePsn{32, 24};
}  // namespace word
}  // namespace qp_reply

namespace set_rq {
namespace ring {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kLogUnits{0, 5};
inline constexpr Field kPage{12, 52};
}  // namespace ring
namespace control {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kPd{0, 16};
inline constexpr Field kWqeUnits{16, 4};
inline constexpr Field kXrc{20, 1};
inline constexpr Field kCq{32, 16};
inline constexpr Field kDomain{48, 16};
}  // namespace control
}  // namespace set_rq

namespace set_rq_limit {
namespace limit {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kUnits{0, 27};
}  // namespace limit
}  // namespace set_rq_limit

// A window starts unbound, and needs the first word only. A fast key starts unregistered, and needs
// that word and root.
namespace set_key {
namespace control {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kTag{0, 8};
inline constexpr Field kKind{8, 2};
inline constexpr Field kOnDemand{10, 1};
inline constexpr Field kRelaxed{11, 1};
inline constexpr Field kFast{12, 1};
inline constexpr Field kDistinct{13, 1};
inline constexpr Field kPd{16, 16};
inline constexpr Field kAccess{32, 5};
inline constexpr Field kFlushGlobal{37, 1};
inline constexpr Field kLevels{40, 3};
inline constexpr Field kPageShift{48, 4};
}  // namespace control
namespace start {
inline constexpr uint64_t kOffset = 0x108;
}  // namespace start
namespace length {
inline constexpr uint64_t kOffset = 0x110;
}  // namespace length
namespace root {
inline constexpr uint64_t kOffset = 0x118;
inline constexpr Field kPage{12, 52};
}  // namespace root
namespace first {
inline constexpr uint64_t kOffset = 0x120;
inline constexpr Field kLowBits{0, 12};
inline constexpr Field kPage{12, 52};
}  // namespace first
}  // namespace set_key

namespace set_multicast {
namespace slot {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kGroupIp{0, 32};
inline constexpr Field kMember{32, 16};
inline constexpr Field kIpv6{48, 1};
}  // namespace slot
namespace ipv6_high {
inline constexpr uint64_t kOffset = 0x108;
}  // namespace ipv6_high
namespace ipv6_low {
inline constexpr uint64_t kOffset = 0x110;
}  // namespace ipv6_low
}  // namespace set_multicast

// A QP or a UD WQE holds the low 32 bits of an IPv6 address, and names an entry of the prefix table
// for the rest.
namespace set_prefix {
namespace ipv6_high {
inline constexpr uint64_t kOffset = 0x108;
}  // namespace ipv6_high
namespace ipv6_low {
inline constexpr uint64_t kOffset = 0x110;
inline constexpr Field kValue{32, 32};
}  // namespace ipv6_low
}  // namespace set_prefix

// The 16 big-endian bytes of mlx5's PAGE_FAULT_RESUME, copied as they lie in memory: byte 0 is bits
// 7:0 of the first word. fault_config decides the layout.
namespace page_fault_resume {
namespace head {
inline constexpr uint64_t kOffset = 0x100;
}  // namespace head
namespace tail {
inline constexpr uint64_t kOffset = 0x108;
}  // namespace tail
}  // namespace page_fault_resume

namespace resume_reply {
namespace word {
inline constexpr uint64_t kOffset = 0x150;
inline constexpr Field kStale{0, 1};
}  // namespace word
}  // namespace resume_reply

namespace set_owner {
namespace owner {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kPage{0, 16};
}  // namespace owner
}  // namespace set_owner

namespace create_cq {
namespace ring {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kLogEntries{0, 5};
inline constexpr Field kPage{12, 52};
}  // namespace ring
namespace control {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kEq{0, 8};
inline constexpr Field kDetectOverrun{8, 1};
inline constexpr Field kTimestamps{9, 1};
}  // namespace control
}  // namespace create_cq

// An armed CQ holds its event back until it has count entries to announce, or until period has
// passed since the first.
namespace modify_cq {
namespace moderation {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kCount{0, 16};
inline constexpr Field kPeriod{32, 24};
}  // namespace moderation
}  // namespace modify_cq

// Moves a live CQ to a new ring of N entries. The reply's count is the number of entries that are
// unread in the old ring, all in memory. The NIC leaves that many slots free at the start of the
// new ring; software copies them there with owner 1, and goes on from consumer index N. Software
// must not poll or ring the CQ meanwhile. Arming and moderation carry over.
namespace resize_cq {
namespace ring {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kLogEntries{0, 5};
inline constexpr Field kPage{12, 52};
}  // namespace ring
namespace control {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kConsumer{0, 32};
inline constexpr Field kLimit{32, 32};
}  // namespace control
}  // namespace resize_cq

namespace cq_reply {
namespace word {
inline constexpr uint64_t kOffset = 0x150;
inline constexpr Field kCount{0, 32};
inline constexpr Field kFailed{32, 1};
}  // namespace word
}  // namespace cq_reply

// In EQ 1's ring of 64-byte entries, software first sets every owner bit to 1.
namespace create_eq {
namespace ring {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kLogEntries{0, 5};
inline constexpr Field kPage{12, 52};
}  // namespace ring
namespace control {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kVector{0, 16};
}  // namespace control
}  // namespace create_eq

// Each change raises a port event on EQ 0, after it has taken effect. In order, with their
// subtypes: address 8, P_Key 7, re-register 9, and down 1 or active 4. Addresses are numbers:
// 127.88.0.1 is 0x7f580001. The NIC passes frames whether the port is up or not.
namespace set_port {
namespace link {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr Field kMac{0, 48};
inline constexpr Field kPkey{48, 16};
}  // namespace link
namespace control {
inline constexpr uint64_t kOffset = 0x108;
inline constexpr Field kIp{0, 32};
inline constexpr Field kUp{32, 1};
inline constexpr Field kReregister{33, 1};
inline constexpr Field kQuiet{34, 1};
inline constexpr Field kIpv6{35, 1};
inline constexpr Field kVlan{36, 12};
}  // namespace control
namespace ipv6_high {
inline constexpr uint64_t kOffset = 0x110;
}  // namespace ipv6_high
namespace ipv6_low {
inline constexpr uint64_t kOffset = 0x118;
}  // namespace ipv6_low
}  // namespace set_port

// The registers that software can write and read back, and their bits that it can.
struct WritableRegister {
  std::string_view name;
  uint64_t offset;
  uint64_t mask;
};
inline constexpr std::array<WritableRegister, 48> kWritableRegisters{{
    {"fault_config", 0x28, 0xffffffff0001},
    {"argument[0]", 0x100, 0xffffffffffffffff},
    {"argument[1]", 0x108, 0xffffffffffffffff},
    {"argument[2]", 0x110, 0xffffffffffffffff},
    {"argument[3]", 0x118, 0xffffffffffffffff},
    {"argument[4]", 0x120, 0xffffffffffffffff},
    {"argument[5]", 0x128, 0xffffffffffffffff},
    {"argument[6]", 0x130, 0xffffffffffffffff},
    {"argument[7]", 0x138, 0xffffffffffffffff},
    {"arp.control", 0x280, 0x3},
    {"mac.control", 0x400, 0x703},
    {"mac.thresholds", 0x408, 0x7ff07ff07ff},
    {"dcqcn.control", 0x440, 0xffff00073f01},
    {"dcqcn.decrease", 0x448, 0xffffffffffff0fff},
    {"dcqcn.increase", 0x450, 0x3ffffffffff7fff},
    {"msix[0].address", 0x2000, 0xffffffffffffffff},
    {"msix[0].control", 0x2008, 0x1ffffffff},
    {"msix[1].address", 0x2010, 0xffffffffffffffff},
    {"msix[1].control", 0x2018, 0x1ffffffff},
    {"msix[2].address", 0x2020, 0xffffffffffffffff},
    {"msix[2].control", 0x2028, 0x1ffffffff},
    {"msix[3].address", 0x2030, 0xffffffffffffffff},
    {"msix[3].control", 0x2038, 0x1ffffffff},
    {"msix[4].address", 0x2040, 0xffffffffffffffff},
    {"msix[4].control", 0x2048, 0x1ffffffff},
    {"msix[5].address", 0x2050, 0xffffffffffffffff},
    {"msix[5].control", 0x2058, 0x1ffffffff},
    {"msix[6].address", 0x2060, 0xffffffffffffffff},
    {"msix[6].control", 0x2068, 0x1ffffffff},
    {"msix[7].address", 0x2070, 0xffffffffffffffff},
    {"msix[7].control", 0x2078, 0x1ffffffff},
    {"msix[8].address", 0x2080, 0xffffffffffffffff},
    {"msix[8].control", 0x2088, 0x1ffffffff},
    {"msix[9].address", 0x2090, 0xffffffffffffffff},
    {"msix[9].control", 0x2098, 0x1ffffffff},
    {"msix[10].address", 0x20a0, 0xffffffffffffffff},
    {"msix[10].control", 0x20a8, 0x1ffffffff},
    {"msix[11].address", 0x20b0, 0xffffffffffffffff},
    {"msix[11].control", 0x20b8, 0x1ffffffff},
    {"msix[12].address", 0x20c0, 0xffffffffffffffff},
    {"msix[12].control", 0x20c8, 0x1ffffffff},
    {"msix[13].address", 0x20d0, 0xffffffffffffffff},
    {"msix[13].control", 0x20d8, 0x1ffffffff},
    {"msix[14].address", 0x20e0, 0xffffffffffffffff},
    {"msix[14].control", 0x20e8, 0x1ffffffff},
    {"msix[15].address", 0x20f0, 0xffffffffffffffff},
    {"msix[15].control", 0x20f8, 0x1ffffffff},
    {"msix_function", 0x3008, 0x1},
}};

}  // namespace belfry::nic_regs
