// What user space may ask of the driver. Each request is a plain struct that names its kind and its
// reply; a call returns 0 or an errno value. The driver trusts none of it.
//
// A handle is the hardware's number for the object, and means something only to the context that
// made it. A cookie is user space's own name for an object, which its events carry.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>

namespace belfry::uapi {

// Changes with any struct here. The library and the simulator must agree on it.
inline constexpr uint32_t kVersion = 5;

inline constexpr uint8_t kPort = 1;
inline constexpr uint32_t kMaxQueueDepth = 16384;  // requests in an SQ, RQ or SRQ
inline constexpr uint32_t kMaxCqEntries = (1 << 20) - 1;
inline constexpr uint32_t kMaxSge = 15;
inline constexpr uint32_t kMaxInline = 464;
inline constexpr uint32_t kMaxSendWqeBytes = 512;
inline constexpr uint32_t kMaxReceiveWqeBytes = 256;
inline constexpr uint32_t kMaxAdviseRanges = 32;
inline constexpr uint32_t kMaxFastKeyPages = 512;
inline constexpr uint32_t kMaxMessageBytes = 1024;  // of any request or reply

// clang-format off
enum class Kind : uint32_t {
  kQueryDevice, kQueryPort, kQueryClock,
  kCreateChannel, kDestroyChannel, kTakeEvent,
  kAllocPd, kDeallocPd, kCreateAh, kDestroyAh,
  kRegisterMr, kReregisterMr, kDeregisterMr, kAdviseMr, kAllocMw, kDeallocMw,
  kAttachPinRing, kReservePinSlots, kFindUnmarked, kInvalidateRange,
  kCreateCq, kPrepareCqRing, kResizeCq, kModifyCq, kSignalCq, kDestroyCq,
  kCreateSrq, kModifySrq, kQuerySrq, kDestroySrq,
  kCreateQp, kModifyQp, kQueryQp, kDestroyQp, kAttachMulticast, kDetachMulticast,
  kAllocFastKey, kMapFastKey, kOpenXrcd, kCloseXrcd, kOpenQp, kNegotiateEce,
  kFirstExtension = 256,  // for Device::AddService
};
// clang-format on

struct Empty {};

struct Handle {
  uint32_t handle = 0;
};

// Zeroed memory that the NIC reads or writes. Map it with Connection::MapRing, once.
struct Ring {
  uint32_t id = 0;
  uint32_t bytes = 0;        // a power of two; 0 if there is no such ring
  uint64_t bus_address = 0;  // for tests of the hardware
};

// Destroying an object discards its queued events. These were taken earlier, so a destroy verb
// waits until as many have been acknowledged.
struct EventsTaken {
  uint32_t completion = 0;
  uint32_t async = 0;
};

// ---- Device ------------------------------------------------------------------------------------

struct QueryDevice {
  static constexpr Kind kKind = Kind::kQueryDevice;
  struct Reply {
    ibv_device_attr_ex attributes{};
    uint32_t completion_vectors = 0;
  };
};

// The port has one P_Key, and a GID of type RoCE v2 for each of its addresses.
struct QueryPort {
  static constexpr Kind kKind = Kind::kQueryPort;
  struct Reply {
    ibv_port_attr attributes{};
    ibv_gid gid{};
    ibv_gid ipv6_gid{};  // zero if it has none
    uint16_t pkey = 0;   // host order
  };
};

struct QueryClock {
  static constexpr Kind kKind = Kind::kQueryClock;
  struct Reply {
    uint64_t cycles = 0;  // the clock of completion timestamps
  };
};

// ---- Events: see Connection::OpenChannel --------------------------------------------------------

// A context's first asynchronous channel gets the events of its QPs, CQs and SRQs. All of them get
// port and device events. A management channel is a completion channel that takes rdma_cm's
// commands.
enum class ChannelKind : uint32_t { kCompletion, kAsync, kManagement };

struct Event {
  uint64_t cookie = 0;  // of the CQ, QP or SRQ; the port number in a port event
  uint32_t type = 0;    // ibv_event_type, on an asynchronous channel
  uint32_t reserved = 0;
};

struct CreateChannel {
  static constexpr Kind kKind = Kind::kCreateChannel;
  using Reply = Handle;
  ChannelKind kind = ChannelKind::kCompletion;
};

struct DestroyChannel {
  static constexpr Kind kKind = Kind::kDestroyChannel;
  using Reply = Empty;
  uint32_t channel = 0;
};

struct TakeEvent {  // EAGAIN if there is none
  static constexpr Kind kKind = Kind::kTakeEvent;
  using Reply = Event;
  uint32_t channel = 0;
};

// ---- Protection domains and addresses -----------------------------------------------------------

struct AllocPd {
  static constexpr Kind kKind = Kind::kAllocPd;
  using Reply = Handle;
};

struct DeallocPd {  // EBUSY while anything uses it
  static constexpr Kind kKind = Kind::kDeallocPd;
  using Reply = Empty;
  uint32_t pd = 0;
};

// As a UD WQE wants it. Addresses are numbers: 127.88.0.1 is 0x7f580001.
struct Path {
  uint64_t mac = 0;
  uint32_t ip = 0;  // over IPv6, the low 32 bits
  uint16_t udp_source = 0;
  uint8_t hop_limit = 0;
  uint8_t traffic_class = 0;
  uint16_t prefix = 0;  // 0 for IPv4, else the entry of the NIC's table that has the other bits
  uint8_t pcp = 0;
};

struct CreateAh {
  static constexpr Kind kKind = Kind::kCreateAh;
  struct Reply {
    uint32_t handle = 0;
    Path path;
  };
  uint32_t pd = 0;
  ibv_ah_attr attributes{};
};

struct DestroyAh {
  static constexpr Kind kKind = Kind::kDestroyAh;
  using Reply = Empty;
  uint32_t ah = 0;
};

// ---- Memory: a region's or window's handle is the key that it was made with ---------------------

// Whole 4 KiB pages.
struct PageRange {
  // Empty if the bytes reach the top of the address space.
  static constexpr PageRange Covering(uint64_t address, uint64_t length) {
    constexpr uint64_t kMask = 4095;
    if (length == 0 || address > ~kMask || length > ~kMask - address) return {};
    return {address & ~kMask, (address + length + kMask) & ~kMask};
  }
  bool operator==(const PageRange&) const = default;

  uint64_t begin = 0;
  uint64_t end = 0;
};

// What a client has done so that the driver can hold a pinned region's pages: see docs/memory.md.
enum class Preparation : uint32_t {
  kNone,    // the driver watches them by userfaultfd, or answers kNeedsMarks
  kPinned,  // they are in the slots that ReservePinSlots gave last
  kMarked,  // they are resident, and FindUnmarked finds nothing
};
inline constexpr int kNeedsMarks = ENOKEY;

// The client's io_uring has this many entries, and a sparse table of this many fixed buffers.
inline constexpr uint32_t kPinRingEntries = 4;
inline constexpr uint32_t kPinSlots = 16384;
inline constexpr uint64_t kPinSlotBytes = uint64_t{1} << 30;
constexpr uint32_t PinSlotsFor(uint64_t bytes) {
  return static_cast<uint32_t>((bytes + kPinSlotBytes - 1) / kPinSlotBytes);
}

struct AttachPinRing {
  static constexpr Kind kKind = Kind::kAttachPinRing;
  using Reply = Empty;
  int32_t descriptor = -1;  // its number in the client
};

// The reply is the first of consecutive slots, which the process's next registration takes or
// gives back. ENOENT asks for a new ring: this one is not attached, or is full.
struct ReservePinSlots {
  static constexpr Kind kKind = Kind::kReservePinSlots;
  using Reply = Handle;
  uint64_t ring_inode = 0;
  PageRange pages;
};

// The reply is the first mapping there that needs MADV_RANDOM, or is empty.
struct FindUnmarked {
  static constexpr Kind kKind = Kind::kFindUnmarked;
  using Reply = PageRange;
  PageRange pages;
};

// The driver checks flags, mappings and protections (EFAULT). An implicit on-demand region has
// address 0, length UINT64_MAX and iova 0.
struct RegisterMr {
  static constexpr Kind kKind = Kind::kRegisterMr;
  using Reply = Handle;
  uint32_t pd = 0;
  uint32_t access = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  uint64_t iova = 0;
  Preparation preparation = Preparation::kNone;
  uint32_t reserved = 0;
};

// The key stays the same. A failure leaves the region as it was.
struct ReregisterMr {
  static constexpr Kind kKind = Kind::kReregisterMr;
  using Reply = Empty;
  uint32_t key = 0;
  uint32_t flags = 0;  // ibv_rereg_mr_flags: which parts of `region` count
  RegisterMr region;
};

struct DeregisterMr {  // EBUSY while a window is bound to it
  static constexpr Kind kKind = Kind::kDeregisterMr;
  using Reply = Empty;
  uint32_t key = 0;
};

struct AdviseMr {
  static constexpr Kind kKind = Kind::kAdviseMr;
  using Reply = Empty;
  uint32_t pd = 0;
  uint32_t advice = 0;
  uint32_t flags = 0;
  uint32_t count = 0;
  ibv_sge ranges[kMaxAdviseRanges]{};
};

struct AllocMw {
  static constexpr Kind kKind = Kind::kAllocMw;
  using Reply = Handle;
  uint32_t pd = 0;
  uint32_t type = 0;  // ibv_mw_type
};

struct DeallocMw {
  static constexpr Kind kKind = Kind::kDeallocMw;
  using Reply = Empty;
  uint32_t key = 0;  // the tag is ignored, because a bind changes it
};

// Fast keys are for kernel code, and so for clients inside the simulator: the caller sees to it
// that a key's pages change only while it is not registered. DeregisterMr frees one.
struct AllocFastKey {
  static constexpr Kind kKind = Kind::kAllocFastKey;
  using Reply = Handle;
  uint32_t pd = 0;
};

// Puts these pages on the bus and in the key's table, in place of the last.
struct MapFastKey {
  static constexpr Kind kKind = Kind::kMapFastKey;
  using Reply = Empty;
  uint32_t key = 0;
  uint32_t reserved = 0;
  PageRange pages;
};

// Takes a range of the caller's addresses from the context's on-demand regions.
struct InvalidateRange {
  static constexpr Kind kKind = Kind::kInvalidateRange;
  using Reply = Empty;
  uint64_t address = 0;
  uint64_t length = 0;
};

// ---- Completion queues --------------------------------------------------------------------------

// Has the format of doorbell 0x808, but goes to the run's record and never to the NIC.
inline constexpr uint32_t kPollTraceDoorbell = 0x810;

struct CqRing {
  Ring ring;              // both sides' indices start at bytes / 64
  uint32_t capacity = 0;  // to report as ibv_cq::cqe
  // Report the consumer index (doorbell 0x808) before this many CQEs have gone unreported.
  uint32_t report_interval = 0;
  uint32_t trace_polls = 0;  // if set, ring kPollTraceDoorbell for each CQE that is consumed
};

struct CreateCq {
  static constexpr Kind kKind = Kind::kCreateCq;
  struct Reply {
    uint32_t cq = 0;
    CqRing entries;
  };
  uint64_t cookie = 0;
  uint32_t entries = 0;
  uint32_t channel = 0;  // 0 for none
  uint32_t vector = 0;
  uint32_t timestamps = 0;
  uint32_t ignore_overrun = 0;
};

// The first step of a resize. The NIC cannot go back to an old ring, so the caller maps the new one
// before the second. It replaces any that was prepared earlier.
struct PrepareCqRing {
  static constexpr Kind kKind = Kind::kPrepareCqRing;
  using Reply = CqRing;
  uint32_t cq = 0;
  uint32_t entries = 0;
};

// Moves the CQ to the prepared ring; arming carries over. The caller holds the CQ's lock, copies
// the unread CQEs from the old ring to the first slots of the new one, with owner 1, and reads on
// from there. EINVAL if they exceed the new capacity.
struct ResizeCq {
  static constexpr Kind kKind = Kind::kResizeCq;
  struct Reply {
    uint32_t unread = 0;
  };
  uint32_t cq = 0;
  uint32_t consumer = 0;  // in the old ring
};

struct ModifyCq {
  static constexpr Kind kKind = Kind::kModifyCq;
  using Reply = Empty;
  uint32_t cq = 0;
  uint32_t count = 0;
  uint32_t period_us = 0;
};

// Queues a completion event, for a flush that software made on an armed CQ.
struct SignalCq {
  static constexpr Kind kKind = Kind::kSignalCq;
  using Reply = Empty;
  uint32_t cq = 0;
};

struct DestroyCq {  // EBUSY while a QP uses it
  static constexpr Kind kKind = Kind::kDestroyCq;
  using Reply = EventsTaken;
  uint32_t cq = 0;
};

// ---- XRC domains: each opening has a handle of its own ------------------------------------------

// Those who name the same file share a domain. As on Linux, EAGAIN means that there is none, and
// EINVAL that there is one in spite of O_EXCL.
struct OpenXrcd {
  static constexpr Kind kKind = Kind::kOpenXrcd;
  using Reply = Handle;
  uint64_t file_device = 0;
  uint64_t file_inode = 0;
  uint32_t has_file = 0;  // otherwise the domain is new, and private
  int32_t flags = 0;      // O_CREAT and O_EXCL
};

struct CloseXrcd {  // EBUSY while a QP or an SRQ uses the handle
  static constexpr Kind kKind = Kind::kCloseXrcd;
  using Reply = Empty;
  uint32_t xrcd = 0;
};

// ---- Shared receive queues: the handle is the RQ id ---------------------------------------------

struct QueueShape {
  uint32_t depth = 0;      // requests
  uint32_t wqe_bytes = 0;  // the largest WQE, a multiple of 32
};

// The limit event counts ring space, so every WQE of an SRQ must take shape.wqe_bytes.
struct CreateSrq {
  static constexpr Kind kKind = Kind::kCreateSrq;
  struct Reply {
    uint32_t srq = 0;
    Ring ring;
  };
  uint64_t cookie = 0;
  uint32_t pd = 0;
  QueueShape shape;
  uint32_t xrcd = 0;  // 0 unless it is for XRC
  uint32_t cq = 0;    // with xrcd
};

struct ModifySrq {
  static constexpr Kind kKind = Kind::kModifySrq;
  using Reply = Empty;
  uint32_t srq = 0;
  uint32_t limit = 0;
};

struct QuerySrq {
  static constexpr Kind kKind = Kind::kQuerySrq;
  struct Reply {
    uint32_t limit = 0;
  };
  uint32_t srq = 0;
};

struct DestroySrq {  // EBUSY while a QP uses it
  static constexpr Kind kKind = Kind::kDestroySrq;
  using Reply = EventsTaken;
  uint32_t srq = 0;
};

// ---- Queue pairs: the handle is the QPN ---------------------------------------------------------

struct CreateQp {
  static constexpr Kind kKind = Kind::kCreateQp;
  struct Reply {
    uint32_t qpn = 0;
    uint32_t queue_id = 0;  // of the SQ and the RQ; the scatter queue is RQ queue_id + 1
    Ring send;              // three times send.depth * send.wqe_bytes, or more
    Ring receive;           // none with an SRQ
    Ring scatter;           // RC and XRC: send.depth WQEs of scatter_wqe_bytes
  };
  uint64_t cookie = 0;
  uint32_t pd = 0;
  uint32_t type = 0;  // IBV_QPT_RC, UC, UD, XRC_SEND or XRC_RECV
  uint32_t send_cq = 0;
  uint32_t receive_cq = 0;
  uint32_t srq = 0;  // 0 for none
  QueueShape send;
  QueueShape receive;
  uint32_t scatter_wqe_bytes = 0;
  uint32_t management = 0;  // QP1, for the driver's internal clients only
  uint32_t xrcd = 0;        // XRC_RECV has only this, and no queue, CQ or PD
};

// An XRC_RECV QP belongs to its domain. Whoever has made or opened it can modify it and gets its
// events, and it lasts until each of them has destroyed it.
struct OpenQp {
  static constexpr Kind kKind = Kind::kOpenQp;
  using Reply = Empty;
  uint64_t cookie = 0;
  uint32_t qpn = 0;
  uint32_t xrcd = 0;
};

// The driver checks the transition, the mask and the values. RESET returns the positions of the
// QP's rings to 0, and writes no CQE after it returns.
struct ModifyQp {
  static constexpr Kind kKind = Kind::kModifyQp;
  struct Reply {
    uint32_t previous_state = 0;
    uint32_t state = 0;  // ERR if the hardware got there first
  };
  uint32_t qpn = 0;
  uint32_t mask = 0;
  ibv_qp_attr attributes{};
  // From SQE to RTS: the position, in 32-byte units, and the PSN of the next WQE.
  uint32_t resume_position = 0;
  uint32_t resume_psn = 0;
  uint32_t arm_by_psn = 0;  // from RESET to INIT: follow MANA's rules for CQEs
};

struct QueryQp {
  static constexpr Kind kKind = Kind::kQueryQp;
  using Reply = ibv_qp_attr;  // all but `cap`
  uint32_t qpn = 0;
};

// A locally administered OUI: programs choose features by vendor, so we claim nobody's. It is also
// the vendor of the ECE options.
inline constexpr uint32_t kVendorId = 0x02be1f;
inline constexpr uint32_t kEceSelectiveRepeat = 1;

// The reply is the options that the QP offers, or from RTR on those that it uses. With `set` it
// first takes the peer's, which it may do only before RTR.
struct NegotiateEce {
  static constexpr Kind kKind = Kind::kNegotiateEce;
  struct Reply {
    uint32_t options = 0;
  };
  uint32_t qpn = 0;
  uint32_t set = 0;
  uint32_t options = 0;
};

struct DestroyQp {  // EBUSY while attached to a multicast group. No CQE is written after it returns
  static constexpr Kind kKind = Kind::kDestroyQp;
  using Reply = EventsTaken;
  uint32_t qpn = 0;
  uint32_t reserved = 0;
  uint64_t cookie = 0;  // says which opening of an XRC_RECV QP ends
};

struct AttachMulticast {
  static constexpr Kind kKind = Kind::kAttachMulticast;
  using Reply = Empty;
  uint32_t qpn = 0;
  ibv_gid group{};
};

struct DetachMulticast {
  static constexpr Kind kKind = Kind::kDetachMulticast;
  using Reply = Empty;
  uint32_t qpn = 0;
  ibv_gid group{};
};

}  // namespace belfry::uapi
