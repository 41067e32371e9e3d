#include "sw/driver/device.h"

#include <endian.h>

#include <algorithm>
#include <bit>

#include "sw/abi/gid.h"
#include "sw/abi/verbs_extensions.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;

constexpr uint32_t kPdLimit = 16384;
constexpr uint32_t kAhLimit = 65536;

void WritePort(DeviceState& device, uint64_t flags = 0) {
  namespace set_port = regs::set_port;
  const Port& port = device.port;
  const uint64_t link = set_port::link::kMac(port.mac()) | set_port::link::kPkey(port.pkey);
  const uint64_t control = set_port::control::kIp(port.ip) | set_port::control::kUp(port.active) |
                           set_port::control::kVlan(port.vlan) | flags;
  device.options.subnet->AddOwnStation(port.mac());
  if (!port.ipv6) return device.nic.Run(regs::Opcode::kSetPort, 0, {link, control});
  device.nic.Run(regs::Opcode::kSetPort, 0,
                 {link, control | set_port::control::kIpv6(1), port.ipv6->upper_half(),
                  port.ipv6->lower_half()});
  device.options.subnet->AddIpv6Host(*port.ipv6, port.mac());
}

// The cached data changes now, and clients hear when the NIC's event arrives.
void ChangePort(DeviceState& device, const Port& port, uint64_t flags = 0) {
  device.port = port;
  if (device.eqs.empty()) return;
  try {
    WritePort(device, flags);
  } catch (const Refusal&) {
    if (!device.nic.lost()) throw;
  }
}

uint16_t ReadSaturated(DeviceState& device, uint64_t counter) {
  return static_cast<uint16_t>(std::min<uint64_t>(device.nic.registers().Read64(counter), 0xffff));
}

ibv_device_attr BasicAttributes(DeviceState& device) {
  const NicLimits& limits = device.nic.limits();
  const auto count = [](uint32_t value) { return static_cast<int>(value); };
  const uint64_t version = regs::id::kReset;
  ibv_device_attr attributes{};
  fmt::format_to_n(attributes.fw_ver, sizeof attributes.fw_ver - 1, "{}.{}",
                   regs::id::kMajor.Get(version), regs::id::kMinor.Get(version));
  attributes.node_guid = attributes.sys_image_guid = htobe64(device.guid());
  attributes.max_mr_size = (kMaxRegionPages - 1) * device.options.max_page_size;
  attributes.page_size_cap = 2 * device.options.max_page_size - hal::kPageSize;
  attributes.vendor_id = uapi::kVendorId;
  attributes.vendor_part_id = 1;
  attributes.hw_ver = regs::id::kMajor.Get(version);
  attributes.device_cap_flags =
      IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_CURR_QP_STATE_MOD |
      IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
      IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_XRC;
  attributes.max_qp = count(device.qps.capacity());
  attributes.max_qp_wr = attributes.max_srq_wr = count(uapi::kMaxQueueDepth);
  attributes.max_sge = attributes.max_sge_rd = attributes.max_srq_sge = count(uapi::kMaxSge);
  attributes.max_cq = count(device.cqs.capacity());
  attributes.max_cqe = count(uapi::kMaxCqEntries);
  attributes.max_mr = attributes.max_mw = count(device.keys.capacity());
  attributes.max_pd = count(device.pds.capacity());
  attributes.max_qp_rd_atom = attributes.max_qp_init_rd_atom = count(limits.reads);
  attributes.max_res_rd_atom = count(limits.reads * device.qps.capacity());
  attributes.atomic_cap = IBV_ATOMIC_HCA;
  attributes.max_mcast_grp = attributes.max_mcast_qp_attach = count(limits.multicast_slots);
  attributes.max_total_mcast_qp_attach = count(limits.multicast_slots);
  attributes.max_ah = count(device.ahs.capacity());
  attributes.max_srq = count(device.srqs.capacity());
  attributes.max_pkeys = 1;
  attributes.local_ca_ack_delay = 8;
  attributes.phys_port_cnt = 1;
  return attributes;
}

constexpr uint32_t kReliablePaging = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV |
                                     IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                                     IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV |
                                     abi::kOdpSupportFlush | abi::kOdpSupportAtomicWrite;

// A UC or UD packet that faults is dropped, so only their send sides count as supported.
ibv_odp_caps PagingCapabilities() {
  return {.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
          .per_transport_caps = {.rc_odp_caps = kReliablePaging,
                                 .uc_odp_caps = IBV_ODP_SUPPORT_SEND,
                                 .ud_odp_caps = IBV_ODP_SUPPORT_SEND}};
}

}  // namespace

DeviceState::DeviceState(hal::Host& machine, const DeviceOptions& chosen)
    : host(machine),
      options(chosen),
      nic(machine),
      port{.ip = chosen.address != 0 ? chosen.address : HostIp(chosen.host),
           .ipv6 = chosen.ipv6,
           .vlan = chosen.vlan},
      parking_ring(machine.AllocateDma(hal::kPageSize, hal::Sharing::kPrivate)),
      doorbell_pages(nic.limits().doorbell_pages),
      pds(kPdLimit),
      ahs(kAhLimit),
      keys(nic.limits().keys),
      cqs(nic.limits().cqs),
      srqs(nic.limits().qps),
      qps(nic.limits().qps),
      key_tags(nic.limits().keys),
      multicast(nic.limits().multicast_slots) {}

Device::Device(hal::Host& host, const DeviceOptions& options) {
  if (!std::has_single_bit(options.max_page_size) || options.max_page_size < hal::kPageSize ||
      options.max_page_size > kHugePageSize) {
    throw Refusal(EINVAL, "the largest page size must be a power of two from 4 KiB to 2 MiB");
  }
  state_ = std::make_unique<DeviceState>(host, options);
  Load();
}

void Device::Load() {
  hal::Host& host = state_->host;
  const DeviceOptions& options = state_->options;
  const bool transport_scheme = options.odp_scheme == OdpScheme::kTransport;
  host.nic().Write64(
      regs::fault_config::kOffset,
      regs::fault_config::kReset | regs::fault_config::kTransportScheme(transport_scheme));
  if (options.mac) {
    host.nic().Write64(
        regs::mac::control::kOffset,
        regs::mac::control::kEnable(1) | regs::mac::control::kSendPauses(options.pfc));
    host.nic().Write64(regs::dcqcn::control::kOffset,
                       regs::dcqcn::control::kReset | regs::dcqcn::control::kEnable(1));
  }
  CreateEventQueues(*state_);
  WritePort(*state_, regs::set_port::control::kQuiet(1));
  state_->nic.OnLoss([&device = *state_] { ReportDeviceFatal(device); });
  if (options.ethernet) state_->neighbours = std::make_unique<Neighbours>(host, state_->port);
}

void Device::Unload() {
  Require(state_->doorbell_pages.size() == 0, EBUSY);
  state_->neighbours.reset();
  state_->deferred_events.reset();
  state_->nic.OnStall(nullptr);
  state_->eqs.clear();
  state_->prefixes.resize(1);
  state_->last_prefix = 0;
  state_->fatal = false;
}

bool Device::loaded() const { return !state_->eqs.empty(); }

bool Device::in_use() const {
  for (const auto& [number, page] : state_->doorbell_pages) {
    if (page.owner->privilege() == Privilege::kApplication) return true;
  }
  return false;
}

Device::~Device() {
  state_->nic.OnLoss(nullptr);
  while (state_->doorbell_pages.size() != 0) {
    Context& context = *state_->doorbell_pages.begin()->second.owner;
    context.PostDeviceEvent(IBV_EVENT_DEVICE_FATAL);
    context.Close();
  }
  state_->nic.OnStall(nullptr);
}

std::string Device::name() const { return fmt::format("belfry{}", state_->options.host); }
uint64_t Device::guid() const { return state_->guid(); }
bool Device::port_active() const { return state_->port.active; }
uint32_t Device::address() const { return state_->port.ip; }
std::optional<IpAddress> Device::ipv6_address() const { return state_->port.ipv6; }
uint16_t Device::vlan() const { return state_->port.vlan; }
uint16_t Device::pkey() const { return state_->port.pkey; }
Subnet& Device::subnet() const { return *state_->options.subnet; }

int Device::FindNeighbour(const IpAddress& ip) {
  if (subnet().HasGuest(ip)) return 0;
  uint64_t mac = 0;
  return IsOnEthernet(*state_, ip) ? state_->neighbours->Find(ip, mac) : EHOSTUNREACH;
}

std::unique_ptr<Context> Device::Open(std::shared_ptr<Process> process, Privilege privilege) {
  Require(loaded(), EBUSY);
  return std::make_unique<Context>(*state_, std::move(process), privilege);
}

void Device::SetPortActive(bool active) {
  Port port = state_->port;
  port.active = active;
  ChangePort(*state_, port);
}

void Device::SetAddress(uint32_t ip) {
  Port port = state_->port;
  port.ip = ip;
  ChangePort(*state_, port);
}

void Device::SetPkey(uint16_t pkey) {
  Port port = state_->port;
  port.pkey = pkey;
  ChangePort(*state_, port);
}

void Device::RequestReregistration() {
  ChangePort(*state_, state_->port, regs::set_port::control::kReregister(1));
}

void Device::InjectFatalError() { state_->nic.Run(regs::Opcode::kDeclareFatal, 0); }

void Device::HoldFaults(uint32_t qpn, bool held) {
  if (held) {
    state_->held_faults.try_emplace(QueueIndex(qpn));
  } else if (const auto faults = state_->held_faults.extract(QueueIndex(qpn))) {
    for (const Eqe& eqe : faults.mapped()) HandlePageFault(*state_, eqe);
  }
}

void Device::OnCompletion(uint32_t cq, hal::Handler handler) {
  if (Cq* const found = state_->cqs.Find(cq)) found->handler = std::move(handler);
}

const hal::DmaBuffer& Device::EventRing(uint32_t eq) const { return state_->eqs.at(eq)->ring(); }

void Device::AddService(uapi::Kind kind, Service service) {
  state_->services[kind] = std::move(service);
}

Counters Device::HardwareCounters() {
  Counters counters;
  for (const auto& [name, offset] : regs::counters::kRegisters) {
    counters.emplace(name, state_->nic.registers().Read64(offset));
  }
  return counters;
}

Counters Device::DriverCounters() const {
  const Statistics& statistics = state_->statistics;
  return {{"interrupts", statistics.interrupts},
          {"completion_events", statistics.completion_events},
          {"async_events", statistics.async_events},
          {"events_dropped", statistics.events_dropped},
          {"page_faults", statistics.page_faults},
          {"page_faults_failed", statistics.page_faults_failed},
          {"pages_faulted_in", statistics.pages_faulted_in},
          {"pages_prefetched", statistics.pages_prefetched},
          {"invalidations", statistics.invalidations},
          {"pages_invalidated", statistics.pages_invalidated}};
}

std::optional<QpSummary> Device::QpAfter(uint32_t qpn) {
  for (auto& [index, qp] : state_->qps) {
    if (qp.qpn() <= qpn) continue;
    const ibv_qp_attr now = AttributesOf(*state_, qp);
    return QpSummary{qp.qpn(), qp.shape.type, now.qp_state, PeerOf(*state_, qp), now.dest_qp_num};
  }
  return std::nullopt;
}

std::optional<ibv_qp_type> Device::QpType(uint32_t qpn) const {
  const Qp* const qp = state_->qps.Find(QueueIndex(qpn));
  if (qp == nullptr || qp->qpn() != qpn) return std::nullopt;
  return static_cast<ibv_qp_type>(qp->shape.type);
}

Counters Device::ObjectCounts() const {
  DeviceState& device = *state_;
  Counters counts{{"contexts", device.doorbell_pages.size()},
                  {"channels", 0},
                  {"pds", device.pds.size()},
                  {"ahs", device.ahs.size()},
                  {"keys", device.keys.size()},
                  {"cqs", device.cqs.size()},
                  {"srqs", device.srqs.size()},
                  {"qps", device.qps.size()},
                  {"multicast_members", 0},
                  {"page_tables", 0},
                  {"on_demand_pages", 0}};
  for (const auto& [number, page] : device.doorbell_pages) {
    counts["channels"] += page.owner->channels();
  }
  for (const MulticastSlot& slot : device.multicast) {
    if (slot.group != 0) ++counts["multicast_members"];
  }
  for (const auto& [index, key] : device.keys) {
    if (!key.region) continue;
    counts["page_tables"] += key.region->tables();
    counts["on_demand_pages"] += key.region->pages_on_demand();
  }
  return counts;
}

uapi::QueryDevice::Reply Serve(Context& context, const uapi::QueryDevice& /*request*/) {
  DeviceState& device = context.device();
  const uint32_t clock_mhz = device.nic.limits().clock_mhz;
  uapi::QueryDevice::Reply reply;
  ibv_device_attr_ex& attributes = reply.attributes;
  attributes.orig_attr = BasicAttributes(device);
  attributes.odp_caps = PagingCapabilities();
  attributes.xrc_odp_caps = kReliablePaging & ~uint32_t{IBV_ODP_SUPPORT_RECV};
  attributes.completion_timestamp_mask = UINT64_MAX;
  attributes.hca_core_clock = uint64_t{clock_mhz} * 1000;
  attributes.device_cap_flags_ex =
      attributes.orig_attr.device_cap_flags | abi::kDeviceFlushGlobal | abi::kDeviceAtomicWrite;
  attributes.cq_mod_caps = {
      .max_cq_count = UINT16_MAX,
      .max_cq_period = static_cast<uint16_t>(
          std::min<uint64_t>(regs::modify_cq::moderation::kPeriod.Max() / clock_mhz, UINT16_MAX))};
  attributes.phys_port_cnt_ex = 1;
  reply.completion_vectors = device.completion_vectors();
  return reply;
}

uapi::QueryPort::Reply Serve(Context& context, const uapi::QueryPort& /*request*/) {
  constexpr uint8_t kWidth4x = 2;
  constexpr uint8_t kSpeed25Gbps = 32;
  constexpr uint8_t kPolling = 2;
  constexpr uint8_t kLinkUp = 5;
  DeviceState& device = context.device();
  uapi::QueryPort::Reply reply;
  ibv_port_attr& attributes = reply.attributes;
  attributes.state = device.port.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  attributes.phys_state = device.port.active ? kLinkUp : kPolling;
  attributes.max_mtu = attributes.active_mtu = IBV_MTU_4096;
  // As on other RoCE devices, the table has an empty entry.
  attributes.gid_tbl_len = device.port.ipv6 ? 3 : 2;
  attributes.pkey_tbl_len = 1;
  attributes.port_cap_flags = IBV_PORT_IP_BASED_GIDS;
  attributes.max_msg_sz = uint32_t{1} << 31;
  attributes.bad_pkey_cntr = ReadSaturated(device, regs::counters::rx_bad_pkey::kOffset);
  attributes.qkey_viol_cntr = ReadSaturated(device, regs::counters::rx_bad_qkey::kOffset);
  attributes.max_vl_num = 1;
  attributes.active_width = kWidth4x;
  attributes.active_speed = kSpeed25Gbps;
  attributes.link_layer = IBV_LINK_LAYER_ETHERNET;
  attributes.flags = IBV_QPF_GRH_REQUIRED;
  reply.gid = abi::GidOf(device.port.ip);
  if (device.port.ipv6) reply.ipv6_gid = abi::GidOf(*device.port.ipv6);
  reply.pkey = device.port.pkey;
  return reply;
}

uapi::QueryClock::Reply Serve(Context& context, const uapi::QueryClock& /*request*/) {
  return {context.device().nic.registers().Read64(regs::cycles::kOffset)};
}

}  // namespace belfry::driver
