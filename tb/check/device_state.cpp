#include "tb/check/device_state.h"

#include <algorithm>

#include "sw/abi/roce.h"
#include "tb/check/message_buffer.h"

namespace belfry::check {
namespace {

namespace regs = nic_regs;
using regs::Opcode;

constexpr uint32_t kDatagramMtu = 4096;

// Send and receive rings are described alike.
Ring WorkRingOf(uint64_t word) {
  namespace ring = regs::set_qp::ring;
  return {word & ring::kPage.Mask(), uint64_t{kWqeUnitBytes} << ring::kLogUnits.Get(word)};
}

bool ChangesTables(Opcode opcode) {
  constexpr std::array kOpcodes = {Opcode::kSetQp,    Opcode::kSetRq,    Opcode::kSetKey,
                                   Opcode::kFreeKey,  Opcode::kCreateCq, Opcode::kDestroyCq,
                                   Opcode::kResizeCq, Opcode::kCreateEq, Opcode::kDestroyEq,
                                   Opcode::kSetPort,  Opcode::kSetPrefix};
  return std::ranges::count(kOpcodes, opcode) != 0;
}

unsigned ServiceOf(regs::Service service) {
  if (service == regs::Service::kUd) return roce::kUd;
  return service == regs::Service::kUc ? roce::kUc : roce::kRc;
}

QpConfig QpConfigOf(const Command& command) {
  using namespace regs::set_qp;  // NOLINT(google-build-using-namespace)
  const uint64_t control = command.At(control::kOffset);
  const uint64_t queues = command.At(queues::kOffset);
  const uint64_t peer = command.At(peer::kOffset);
  const uint64_t route = command.At(route::kOffset);
  const uint64_t receive = command.At(receive::kOffset);
  QpConfig config;
  config.in_reset = control::kSetState.Get(control) != 0 &&
                    regs::QpState(control::kState.Get(control)) == regs::QpState::kReset;
  config.service = ServiceOf(regs::Service(control::kService.Get(control)));
  const auto role = regs::XrcRole(control::kXrc.Get(control));
  if (role != regs::XrcRole::kNone) config.service = roce::kXrc;
  config.xrc_target = role == regs::XrcRole::kTarget;
  config.mtu = config.service == roce::kUd ? kDatagramMtu : 128U << control::kMtu.Get(control);
  config.pd = queues::kPd.Get(queues);
  config.rq = queues::kRq.Get(queues);
  config.send_cq = queues::kSendCq.Get(queues);
  config.receive_cq = queues::kRecvCq.Get(queues);
  config.qkey = receive::kQkey.Get(receive);
  config.max_rd_atomic = control::kMaxRdAtomic.Get(control);
  config.selective_repeat = control::kSelectiveRepeat.Get(control) != 0;
  if (!config.in_reset) config.ring = WorkRingOf(command.At(ring::kOffset));
  config.route.mac = peer::kMac.Get(peer);
  config.route.ip = route::kIp.Get(route);
  config.route.qpn = route::kQpn.Get(route);
  config.route.udp_source = peer::kUdpSource.Get(peer);
  config.route.hop_limit = route::kHopLimit.Get(route);
  config.route.traffic_class = receive::kTrafficClass.Get(receive);
  config.route.pcp = send::kPcp.Get(command.At(send::kOffset));
  if (send::kIpv6.Get(command.At(send::kOffset)) != 0) {
    config.route.prefix = extension::kPrefix.Get(command.At(extension::kOffset));
  }
  return config;
}

PortConfig PortConfigOf(const Command& command) {
  using namespace regs::set_port;  // NOLINT(google-build-using-namespace)
  const uint64_t control = command.At(control::kOffset);
  PortConfig config{.ip = static_cast<uint32_t>(control::kIp.Get(control)),
                    .vlan = static_cast<uint32_t>(control::kVlan.Get(control))};
  if (control::kIpv6.Get(control) != 0) {
    config.ipv6 =
        IpAddress::FromHalves(command.At(ipv6_high::kOffset), command.At(ipv6_low::kOffset));
  }
  return config;
}

IpAddress::Prefix PrefixOf(const Command& command) {
  using namespace regs::set_prefix;  // NOLINT(google-build-using-namespace)
  return IpAddress::FromHalves(command.At(ipv6_high::kOffset), command.At(ipv6_low::kOffset))
      .prefix;
}

RqConfig RqConfigOf(const Command& command) {
  using namespace regs::set_rq;  // NOLINT(google-build-using-namespace)
  const uint64_t control = command.At(control::kOffset);
  RqConfig config;
  config.pd = control::kPd.Get(control);
  config.ring = WorkRingOf(command.At(ring::kOffset));
  config.xrc = control::kXrc.Get(control) != 0;
  config.domain = control::kDomain.Get(control);
  config.cq = control::kCq.Get(control);
  return config;
}

MemoryRegion RegionOf(const Command& command) {
  using namespace regs::set_key;  // NOLINT(google-build-using-namespace)
  const uint64_t control = command.At(control::kOffset);
  MemoryRegion region;
  const bool is_region = regs::KeyKind(control::kKind.Get(control)) == regs::KeyKind::kRegion;
  region.fast = is_region && control::kFast.Get(control) != 0;
  region.valid = is_region && !region.fast;
  region.tag = control::kTag.Get(control);
  region.pd = control::kPd.Get(control);
  region.access = control::kAccess.Get(control);
  region.start = command.At(start::kOffset);
  region.length = command.At(length::kOffset);
  region.levels = control::kLevels.Get(control);
  region.page_shift = control::kPageShift.Get(control);
  region.root_page = root::kPage.Get(command.At(root::kOffset));
  region.first = command.At(first::kOffset);
  return region;
}

}  // namespace

void RingMap::Commit() {
  if (!pending_) return;
  const Entry entry = *pending_;
  pending_.reset();
  if (const auto old = addresses_.extract(entry.id)) {
    const auto found = by_address_.find(old.mapped());
    if (found != by_address_.end() && found->second.id == entry.id) by_address_.erase(found);
  }
  if (entry.ring.bytes == 0) return;
  addresses_[entry.id] = entry.ring.address;
  by_address_[entry.ring.address] = entry;
}

std::optional<uint32_t> RingMap::Find(uint64_t bus_address) const {
  if (auto found = by_address_.upper_bound(bus_address);
      found != by_address_.begin() && (--found)->second.ring.Holds(bus_address)) {
    return found->second.id;
  }
  if (pending_ && pending_->ring.Holds(bus_address)) return pending_->id;
  return std::nullopt;
}

const Command* DeviceState::OnRegisterWrite(const tb::MmioWrite& write, bool busy) {
  const uint64_t offset = write.offset - (write.offset % sizeof(uint64_t));
  const uint64_t argument = (offset - regs::argument::kOffset) / regs::argument::kStride;
  const bool starts = offset == regs::command::kOffset && write.has_low_half();
  if (!starts && argument >= regs::argument::kCount) return nullptr;
  // The end of a command that changes nothing here need not be seen.
  if (running_ && (busy || ChangesTables(written_.opcode))) known_ = false;
  running_ = false;
  if (!known_) return nullptr;

  if (!starts) {
    uint64_t mask = 0;
    for (unsigned byte = 0; byte < sizeof(mask); ++byte) {
      if ((write.strobe >> byte & 1) != 0) mask |= uint64_t{0xff} << (8 * byte);
    }
    written_.arguments[argument] = (written_.arguments[argument] & ~mask) | (write.data & mask);
    return nullptr;
  }
  written_.opcode = Opcode(regs::command::kOpcode.Get(write.data));
  written_.index = regs::command::kIndex.Get(write.data);
  running_ = true;
  Begin(written_);
  return &written_;
}

std::optional<DeviceState::Ending> DeviceState::OnRegisterRead(uint64_t cycle, uint32_t offset,
                                                               uint64_t data) {
  namespace status = regs::command_status;
  if (!running_ || !known_ || offset != status::kOffset || status::kRunning.Get(data) != 0) {
    return std::nullopt;
  }
  running_ = false;
  const bool refused = regs::Result(status::kResult.Get(data)) != regs::Result::kOk;
  End(written_, cycle, refused);
  return Ending{written_, refused};
}

void DeviceState::Begin(const Command& command) {
  if (command.opcode == Opcode::kSetQp) {
    const QpConfig config = QpConfigOf(command);
    qps_[command.index].Begin(config);
    send_rings_.Begin(command.index, config.ring);
    IndexPeers(command.index, true);
  } else if (command.opcode == Opcode::kSetRq) {
    const RqConfig config = RqConfigOf(command);
    rqs_[command.index].Begin(config);
    receive_rings_.Begin(command.index, config.ring);
  } else if (command.opcode == Opcode::kSetKey) {
    translator_.BeginRegion(command.index, RegionOf(command));
  } else if (command.opcode == Opcode::kFreeKey) {
    translator_.BeginRegion(command.index, {});
  } else if (command.opcode == Opcode::kSetPort) {
    port_.Begin(PortConfigOf(command));
  } else if (command.opcode == Opcode::kSetPrefix) {
    prefixes_[command.index].Begin(PrefixOf(command));
  }
}

void DeviceState::End(const Command& command, uint64_t cycle, bool refused) {
  const auto settle = [&](auto& history) { refused ? history.Undo() : history.Commit(cycle); };
  if (command.opcode == Opcode::kSetQp) {
    IndexPeers(command.index, false);
    settle(qps_[command.index]);
    qps_forgotten_until_ = std::max(qps_forgotten_until_, qps_[command.index].forgotten_until());
    IndexPeers(command.index, true);
    refused ? send_rings_.Undo() : send_rings_.Commit();
  } else if (command.opcode == Opcode::kSetRq) {
    settle(rqs_[command.index]);
    refused ? receive_rings_.Undo() : receive_rings_.Commit();
  } else if (command.opcode == Opcode::kSetKey || command.opcode == Opcode::kFreeKey) {
    settle(translator_.region(command.index));
  } else if (command.opcode == Opcode::kSetPort) {
    settle(port_);
  } else if (command.opcode == Opcode::kSetPrefix) {
    settle(prefixes_[command.index]);
  }
}

bool DeviceState::Leads(const Route& route, const IpAddress& to, uint64_t since) const {
  if (route.ip != to.low) return false;
  if (route.prefix == 0) return !to.ipv6();
  // A WQE can name an entry that was never written, or that the table is too small for.
  const auto entry = prefixes_.find(route.prefix);
  if (entry == prefixes_.end() || entry->second.newest() == nullptr) return true;
  return entry->second.Any(since, [&](const auto& prefix) { return prefix == to.prefix; });
}

void DeviceState::IndexPeers(uint32_t index, bool add) {
  for (const auto& [config, until] : qps_[index].versions()) {
    if (config.in_reset || config.service == roce::kUd) continue;
    if (add) {
      peers_.emplace(config.route.ip, config.route.qpn, index);
    } else {
      peers_.erase({config.route.ip, config.route.qpn, index});
    }
  }
}

const History<QpConfig>* DeviceState::qp(uint32_t index) const {
  const auto found = qps_.find(index);
  return found == qps_.end() || found->second.newest() == nullptr ? nullptr : &found->second;
}

std::optional<QpConfig> DeviceState::ResponderFor(const QpConfig& config, uint32_t srqn,
                                                  uint64_t cycle) const {
  if (!config.xrc_target) return config;
  QpConfig responder = config;
  const History<RqConfig>* const srqs = rq(srqn);
  const bool found = srqs != nullptr && srqs->Any(cycle, [&](const RqConfig& srq) {
    responder.rq = srqn;
    responder.pd = srq.pd;
    responder.receive_cq = srq.cq;
    return srq.xrc && srq.domain == config.pd;
  });
  return found ? std::optional(responder) : std::nullopt;
}

const History<RqConfig>* DeviceState::rq(uint32_t id) const {
  const auto found = rqs_.find(id);
  return found == rqs_.end() ? nullptr : &found->second;
}

}  // namespace belfry::check
