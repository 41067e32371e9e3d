// The driver's objects, and the functions that its source files share.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "sw/abi/cqe.h"
#include "sw/abi/page_table.h"
#include "sw/driver/context.h"
#include "sw/driver/device.h"
#include "sw/driver/event_queue.h"
#include "sw/driver/fast_pages.h"
#include "sw/driver/neighbours.h"
#include "sw/driver/nic.h"
#include "sw/driver/port.h"
#include "sw/driver/region.h"
#include "sw/driver/table.h"

namespace belfry::driver {

inline constexpr uint32_t kUnitBytes = 32;
inline constexpr uint32_t kXrcdLimit = 65536;

struct DoorbellPage {
  Context* owner = nullptr;
};

struct Pd {
  Context* owner = nullptr;
  uint32_t id = 0;
  uint32_t users = 0;
};

struct Ah {
  Context* owner = nullptr;
  uint32_t id = 0;
  Use<Pd> pd;
  uint16_t prefix = 0;
};

struct Key {
  Context* owner = nullptr;
  uint32_t key = 0;
  Use<Pd> pd;
  // A window has neither.
  std::unique_ptr<Region> region;
  std::unique_ptr<FastPages> fast = nullptr;

  [[nodiscard]] bool window() const { return !region && !fast; }
};

constexpr uint32_t KeyIndex(uint32_t key) { return std::bit_cast<abi::MemoryKey>(key).index(); }
// Of a QPN or an RQ id, in the table of QPs or SRQs.
constexpr uint32_t QueueIndex(uint32_t id) { return std::bit_cast<abi::QueueId>(id).index(); }

struct Cq {
  Context* owner = nullptr;
  uint32_t id = 0;
  uint32_t users = 0;
  uint32_t channel = 0;
  bool failed = false;   // the NIC drops its CQEs, for good
  hal::Handler handler;  // an internal client's, in place of the channel
  EventSource events;
  std::shared_ptr<hal::DmaBuffer> ring;
  std::shared_ptr<hal::DmaBuffer> prepared_ring;  // for a resize
};

struct XrcDomain {
  uint32_t id = 0;
  uint32_t users = 0;
  std::optional<std::pair<uint64_t, uint64_t>> file;  // its device and inode
};

// One opening of an XRC domain.
struct Xrcd {
  Context* owner = nullptr;
  uint32_t id = 0;
  uint32_t users = 0;
  Use<XrcDomain> domain;
};

struct Srq {
  Context* owner = nullptr;
  uint32_t index = 0;
  uint32_t users = 0;
  uint32_t limit = 0;
  Use<Pd> pd;
  uapi::QueueShape shape;
  EventSource events;
  std::shared_ptr<hal::DmaBuffer> ring;
  Use<Xrcd> xrcd = {};  // these two are for XRC
  Use<Cq> cq = {};

  [[nodiscard]] uint32_t rq_id() const { return 4 * index + 2; }
};

// One opening of an XRC target.
struct Opener {
  Use<Xrcd> xrcd;
  EventSource events;
};

struct Qp {
  Context* owner = nullptr;  // an XRC target has openers instead
  std::list<Opener> openers;
  uint32_t index = 0;
  uapi::CreateQp shape;
  Use<Pd> pd;
  Use<Cq> send_cq;
  Use<Cq> receive_cq;
  Use<Srq> srq;
  EventSource events;
  std::shared_ptr<hal::DmaBuffer> send_ring;
  std::shared_ptr<hal::DmaBuffer> receive_ring;
  std::shared_ptr<hal::DmaBuffer> scatter_ring;
  // The state here is the last that the driver saw: the NIC enters ERR and SQE by itself.
  ibv_qp_attr attributes{};
  uapi::Path path;
  bool arm_by_psn = false;
  std::optional<bool> selective_repeat;   // as ECE has it, or from RTR on as the QP runs
  uint64_t read_only_fault = UINT64_MAX;  // where a fault was last given a read-only page

  [[nodiscard]] bool xrc_target() const { return shape.type == IBV_QPT_XRC_RECV; }
  [[nodiscard]] const XrcDomain& xrc_domain() const { return *openers.front().xrcd->domain.get(); }
  [[nodiscard]] uint32_t qpn() const { return index == 0 ? 1 : 4 * index; }
};

struct MulticastSlot {
  uint32_t group = 0;  // 0 while free
  uint32_t qp_index = 0;
};

struct Statistics {
  uint64_t interrupts = 0;
  uint64_t completion_events = 0;
  uint64_t async_events = 0;
  uint64_t events_dropped = 0;
  uint64_t page_faults = 0;
  uint64_t page_faults_failed = 0;
  uint64_t pages_faulted_in = 0;
  uint64_t pages_prefetched = 0;
  uint64_t invalidations = 0;
  uint64_t pages_invalidated = 0;
};

struct DeviceState {
  DeviceState(hal::Host& machine, const DeviceOptions& chosen);

  [[nodiscard]] uint64_t guid() const { return 0x0200'00ff'0000'0000 | HostIp(options.host); }
  [[nodiscard]] uint32_t completion_vectors() const {
    return static_cast<uint32_t>(eqs.size()) - kFirstCompletionEq;
  }

  template <typename... Values>
  void Trace(std::string_view event, fmt::format_string<Values...> fields, Values&&... values) {
    if (host.tracing()) host.Trace(event, fmt::format(fields, std::forward<Values>(values)...));
  }

  hal::Host& host;
  DeviceOptions options;
  Nic nic;
  Port port;
  std::unique_ptr<Neighbours> neighbours;  // null without an Ethernet side
  Statistics statistics;
  bool fatal = false;
  std::map<uapi::Kind, Device::Service> services;

  // Receive queues that no QP uses point here, so that the NIC holds no address of a freed ring.
  std::unique_ptr<hal::DmaBuffer> parking_ring;
  std::vector<std::unique_ptr<EventQueue>> eqs;
  std::unique_ptr<hal::Registration> deferred_events;

  Table<DoorbellPage> doorbell_pages;
  Table<Pd> pds;
  Table<Ah> ahs;
  Table<Key> keys;
  Table<Cq> cqs;
  Table<XrcDomain> xrc_domains{kXrcdLimit};
  Table<Xrcd> xrcds{kXrcdLimit};
  Table<Srq> srqs;
  Table<Qp> qps;
  std::vector<uint8_t> key_tags;
  std::vector<MulticastSlot> multicast;
  // The entries of the NIC's prefix table that have been written. Entry 0 stands for IPv4.
  std::vector<IpAddress::Prefix> prefixes{IpAddress::kIpv4Prefix};
  uint16_t last_prefix = 0;  // that was written
  // Numbers freed since the EQs were last drained: an EQE may still name them.
  std::set<uint32_t> stale_cqs;
  std::set<uint32_t> stale_srqs;
  std::set<uint32_t> stale_qps;

  std::map<uint32_t, std::vector<Eqe>> held_faults;  // by QP index
};

// ---- events.cpp ---------------------------------------------------------------------------------

void CreateEventQueues(DeviceState& device);
// Tells every client, once.
void ReportDeviceFatal(DeviceState& device);
void NotifyCq(DeviceState& device, Cq& cq);
// Collects from the EQs that are filling up, and leaves the entries to a later handler.
void MakeRoomForEvents(DeviceState& device);
// Drains the EQs if `number` is stale, so that no old event reaches a new object.
void ForgetStaleEvents(DeviceState& device, const std::set<uint32_t>& stale, uint32_t number);

// ---- page_faults.cpp ----------------------------------------------------------------------------

void HandlePageFault(DeviceState& device, const Eqe& eqe);

// ---- device.cpp ---------------------------------------------------------------------------------

uapi::QueryDevice::Reply Serve(Context& context, const uapi::QueryDevice& request);
uapi::QueryPort::Reply Serve(Context& context, const uapi::QueryPort& request);
uapi::QueryClock::Reply Serve(Context& context, const uapi::QueryClock& request);

// ---- addresses.cpp ------------------------------------------------------------------------------

bool IsOnEthernet(const DeviceState& device, const IpAddress& ip);
// Unspecified if the QP has none.
IpAddress PeerOf(const DeviceState& device, const Qp& qp);
// `flow` picks the UDP source port when the attributes have no flow label. Refuses with EINPROGRESS
// while the peer's MAC address is looked for.
uapi::Path ResolvePath(Context& context, const ibv_ah_attr& attributes, uint32_t flow);
uapi::CreateAh::Reply Serve(Context& context, const uapi::CreateAh& request);
void Serve(Context& context, const uapi::DestroyAh& request);
void Serve(Context& context, const uapi::AttachMulticast& request);
void Serve(Context& context, const uapi::DetachMulticast& request);
void LeaveAllGroups(DeviceState& device, const Qp& qp);

// ---- memory.cpp ---------------------------------------------------------------------------------

// Has the NIC forget what was withdrawn from the key's table, and only then frees it.
void ConfirmWithdrawal(DeviceState& device, uint32_t key, Withdrawn& withdrawn);
uapi::Handle Serve(Context& context, const uapi::AllocPd& request);
void Serve(Context& context, const uapi::DeallocPd& request);
uapi::Handle Serve(Context& context, const uapi::RegisterMr& request);
void Serve(Context& context, const uapi::ReregisterMr& request);
void Serve(Context& context, const uapi::DeregisterMr& request);
void Serve(Context& context, const uapi::AdviseMr& request);
uapi::Handle Serve(Context& context, const uapi::AllocMw& request);
void Serve(Context& context, const uapi::DeallocMw& request);
uapi::Handle Serve(Context& context, const uapi::AllocFastKey& request);
void Serve(Context& context, const uapi::MapFastKey& request);
void Serve(Context& context, const uapi::AttachPinRing& request);
uapi::Handle Serve(Context& context, const uapi::ReservePinSlots& request);
uapi::PageRange Serve(Context& context, const uapi::FindUnmarked& request);
void Serve(Context& context, const uapi::InvalidateRange& request);

// ---- queues.cpp ---------------------------------------------------------------------------------

// The ring's address and size, as set_qp and set_rq take them.
uint64_t WorkRingWord(const hal::DmaBuffer& ring);
void CheckShape(const uapi::QueueShape& shape, uint32_t max_wqe_bytes);
// The NIC no longer takes its doorbells or its WQEs.
void StopSrq(DeviceState& device, const Srq& srq);
// Empties the queue, and points it at the ring; with no ring, at the parking ring.
void SetReceiveQueue(DeviceState& device, uint32_t rq_id, const hal::DmaBuffer* ring,
                     uint32_t pd = 0, uint32_t wqe_bytes = kUnitBytes, uint64_t xrc_fields = 0);
uapi::CreateCq::Reply Serve(Context& context, const uapi::CreateCq& request);
uapi::CqRing Serve(Context& context, const uapi::PrepareCqRing& request);
uapi::ResizeCq::Reply Serve(Context& context, const uapi::ResizeCq& request);
void Serve(Context& context, const uapi::ModifyCq& request);
void Serve(Context& context, const uapi::SignalCq& request);
uapi::EventsTaken Serve(Context& context, const uapi::DestroyCq& request);
uapi::CreateSrq::Reply Serve(Context& context, const uapi::CreateSrq& request);
void Serve(Context& context, const uapi::ModifySrq& request);
uapi::QuerySrq::Reply Serve(Context& context, const uapi::QuerySrq& request);
uapi::EventsTaken Serve(Context& context, const uapi::DestroySrq& request);

// ---- queue_pairs.cpp ----------------------------------------------------------------------------

// Or an XRC target that the context has opened.
Qp& OwnedQp(Context& context, uint32_t qpn);
ibv_qp_attr AttributesOf(DeviceState& device, Qp& qp);
// Moves a QP that is in use to ERR. With `notify` the NIC raises QP fatal.
void FailQp(DeviceState& device, Qp& qp, bool notify);
uapi::CreateQp::Reply Serve(Context& context, const uapi::CreateQp& request);
uapi::ModifyQp::Reply Serve(Context& context, const uapi::ModifyQp& request);
ibv_qp_attr Serve(Context& context, const uapi::QueryQp& request);
uapi::NegotiateEce::Reply Serve(Context& context, const uapi::NegotiateEce& request);
uapi::EventsTaken Serve(Context& context, const uapi::DestroyQp& request);

// ---- xrc.cpp ------------------------------------------------------------------------------------

uapi::Handle Serve(Context& context, const uapi::OpenXrcd& request);
void Serve(Context& context, const uapi::CloseXrcd& request);
void Serve(Context& context, const uapi::OpenQp& request);
// Ends the context's openings of XRC targets, even if the NIC has stopped.
void CloseXrcTargets(Context& context);
// Whether an SRQ lets the target's requests use keys of this protection domain.
bool XrcTargetReaches(DeviceState& device, const Qp& target, const Pd& pd);

}  // namespace belfry::driver
