#include "sw/ntb/driver.h"

#include <fmt/core.h>

#include <array>
#include <exception>
#include <stdexcept>

#include "sw/ntb/ntb_regs.h"

namespace belfry::ntb {
namespace {

using namespace ntb_regs;  // NOLINT(google-build-using-namespace): this file is its user

constexpr std::array<unsigned, 6> kNtPorts = {0, 2, 4, 6, 8, 12};
constexpr uint32_t kAllOnes = 0xffffffff;
constexpr uint64_t kWideBar = 2;
constexpr hal::BusAddress kFirstBarAddress = 0xe0000000;
constexpr uint64_t kInterruptSources =
    ntintsts::kMsg.Mask() | ntintsts::kDbell.Mask() | ntintsts::kSevent.Mask();

uint64_t FunctionOf(unsigned port) { return 0x1000 + 0x2000 * uint64_t{port}; }

uint64_t PortStatusOf(unsigned port) {
  return gas::swportsts::kOffset + gas::swportsts::kStride * port;
}

uint64_t OfBar(uint64_t offset, unsigned bar) { return offset + window::kStride * bar; }

bool HasNtFunction(uint64_t mode) { return mode == 3 || mode == 4 || mode == 7 || mode == 8; }

unsigned Get(Field field, uint64_t word) { return static_cast<unsigned>(field.Get(word)); }

unsigned CheckedMessage(unsigned message) {
  if (message >= Driver::kMessages) {
    throw std::out_of_range(fmt::format("there is no message register {}", message));
  }
  return message;
}

}  // namespace

Driver::Driver(hal::Host& host, InterruptMode mode) : host_(host), registers_(host.ntb()) {
  const uint32_t setup = Read(window::setup::kOffset);
  if (!Get(window::setup::kEn, setup) || !Get(window::setup::kMode, setup) ||
      Get(window::setup::kSize, setup) != 12) {
    throw std::runtime_error(fmt::format(
        "the NT function's BAR 0 does not map its registers: BARSETUP0 is {:#x}", setup));
  }
  AssignBars();
  Modify(pcicmdsts::kOffset, 0, pcicmdsts::kMemory(1) | pcicmdsts::kBme(1));
  ScanPorts();
  ClearEvents();
  UnmaskEvents();
  self_.windows = ScanWindows(self_.port);
  for (Port& peer : peers_) peer.windows = ScanWindows(peer.port);
  WriteGlobal(gas::tmpctl::kOffset, 0);
  RequestInterrupt(mode);
  Modify(ntintmsk::kOffset, kInterruptSources, 0);
}

Driver::~Driver() {
  if (std::uncaught_exceptions() != 0) return;
  try {
    Modify(ntintmsk::kOffset, 0, kInterruptSources);
    LinkDisable();
    Modify(pcicmdsts::kOffset, pcicmdsts::kBme.Mask(), 0);
    Write(msicap::kOffset, 0);
    Read(pcicmdsts::kOffset);  // after this, nothing more reaches the host's memory
  } catch (const std::exception&) {
    // The machine has already failed, and has said why.
    return;
  }
}

void Driver::Write(uint64_t offset, uint64_t value) {
  registers_.Write32(offset, static_cast<uint32_t>(value));
}

void Driver::Modify(uint64_t offset, uint64_t clear, uint64_t set) {
  Write(offset, (Read(offset) & ~clear) | set);
}

uint32_t Driver::ReadGlobal(uint64_t address) {
  Write(gasaaddr::kOffset, address);
  return Read(gasadata::kOffset);
}

void Driver::WriteGlobal(uint64_t address, uint64_t value) {
  Write(gasaaddr::kOffset, address);
  Write(gasadata::kOffset, value);
}

// Firmware's job on a real machine: sizes each BAR and gives it an address.
void Driver::AssignBars() {
  bar_addresses_.assign(bar::kCount, 0);
  hal::BusAddress next = kFirstBarAddress;
  for (unsigned index = 0; index < bar::kCount; ++index) {
    const uint64_t offset = bar::kOffset + bar::kStride * index;
    Write(offset, kAllOnes);
    const uint32_t shape = Read(offset);
    if (shape == 0) continue;
    const bool wide = window::setup::kKind.Get(shape) == kWideBar;
    uint64_t mask = (~uint64_t{0} << 32) | (shape & ~0xfU);
    if (wide) {
      Write(offset + 4, kAllOnes);
      mask &= uint64_t{Read(offset + 4)} << 32 | kAllOnes;
    }
    const hal::BusAddress address = (next + ~mask) & mask;
    next = address + ~mask + 1;
    bar_addresses_[index] = address;
    Write(offset, address);
    if (wide) {
      Write(offset + 4, address >> 32);
      ++index;
    }
  }
}

void Driver::ScanPorts() {
  self_.port = Get(pcielcap::kPort, Read(pcielcap::kOffset));
  self_.partition = Get(gas::swportsts::kPartition, ReadGlobal(PortStatusOf(self_.port)));
  for (const unsigned port : kNtPorts) {
    if (port == self_.port) continue;
    const uint32_t status = ReadGlobal(PortStatusOf(port));
    const unsigned partition = Get(gas::swportsts::kPartition, status);
    const uint32_t state =
        ReadGlobal(gas::swpartsts::kOffset + gas::swpartsts::kStride * partition);
    if (gas::swpartsts::kState.Get(state) == 1 &&
        HasNtFunction(gas::swportsts::kMode.Get(status))) {
      peers_.push_back({.port = port, .partition = partition, .windows = {}});
    }
  }
}

void Driver::ClearEvents() {
  WriteGlobal(gas::selinkupsts::kOffset, kAllOnes);
  WriteGlobal(gas::selinkdnsts::kOffset, kAllOnes);
  WriteGlobal(gas::segsigsts::kOffset, kAllOnes);
}

void Driver::UnmaskEvents() {
  uint32_t ports = 1U << self_.port;
  uint32_t partitions = 1U << self_.partition;
  for (const Port& peer : peers_) {
    ports |= 1U << peer.port;
    partitions |= 1U << peer.partition;
  }
  WriteGlobal(gas::sepmsk::kOffset, ~partitions);
  WriteGlobal(gas::selinkupmsk::kOffset, ~ports);
  WriteGlobal(gas::selinkdnmsk::kOffset, ~ports);
  WriteGlobal(gas::segsigmsk::kOffset, ~partitions);
  WriteGlobal(gas::semsk::kOffset,
              ~(gas::sests::kLinkup(1) | gas::sests::kLinkdn(1) | gas::sests::kGsignal(1)));
}

std::vector<WindowInfo> Driver::ScanWindows(unsigned port) {
  std::vector<WindowInfo> found;
  for (unsigned index = 0; index < window::kCount; ++index) {
    const uint32_t setup = ReadGlobal(FunctionOf(port) + OfBar(window::setup::kOffset, index));
    if (!Get(window::setup::kEn, setup)) continue;
    WindowInfo info{.bar = index,
                    .entry = {},
                    .wide = window::setup::kKind.Get(setup) == kWideBar,
                    .size = uint64_t{1} << window::setup::kSize.Get(setup)};
    if (info.wide) ++index;
    if (Get(window::setup::kMode, setup)) continue;
    const auto translation = static_cast<Translation>(window::setup::kAtran.Get(setup));
    if (translation == Translation::kDirect) {
      found.push_back(info);
      continue;
    }
    const bool many = translation == Translation::kLut24;
    info.size /= many ? 32 : 16;
    for (unsigned entry = 0; entry < (many ? 24U : 12U); ++entry) {
      info.entry = entry;
      found.push_back(info);
    }
  }
  return found;
}

void Driver::RequestInterrupt(InterruptMode mode) {
  if (mode == InterruptMode::kIntx) {
    interrupt_ = host_.RequestNtbIntx([this] { HandleInterrupt(); });
    return;
  }
  auto message = host_.RequestInterrupt([this] { HandleInterrupt(); });
  Write(msiaddr::kOffset, message->address());
  Write(msiuaddr::kOffset, message->address() >> 32);
  Write(msidata::kOffset, message->data());
  Write(msicap::kOffset, msicap::kEnable(1));
  interrupt_ = std::move(message);
}

void Driver::HandleInterrupt() {
  ++interrupts_;
  const uint32_t status = Read(ntintsts::kOffset);
  if (Get(ntintsts::kMsg, status) && client_.message_event) client_.message_event();
  if (Get(ntintsts::kDbell, status) && client_.doorbell_event) client_.doorbell_event();
  if (Get(ntintsts::kSevent, status)) {
    const uint32_t classes = ReadGlobal(gas::sests::kOffset);
    if (host_.tracing()) host_.Trace("ntb_event", fmt::format("sests={:#x}", classes));
    ClearEvents();
    Write(ntintsts::kOffset, ntintsts::kSevent(1));
    if (client_.link_event) client_.link_event();
  }
}

std::optional<unsigned> Driver::PeerOfPort(unsigned port) const {
  for (unsigned peer = 0; peer < peer_count(); ++peer) {
    if (peers_[peer].port == port) return peer;
  }
  return std::nullopt;
}

std::optional<unsigned> Driver::PeerOfPartition(unsigned partition) const {
  for (unsigned peer = 0; peer < peer_count(); ++peer) {
    if (peers_[peer].partition == partition) return peer;
  }
  return std::nullopt;
}

void Driver::SetMappingAndSignal(uint64_t entry) {
  Write(ntmtbladdr::kOffset, self_.partition);
  Write(ntmtbldata::kOffset, entry);
  Write(ntgsignal::kOffset, 1);
  WriteGlobal(gas::segsigsts::kOffset, 1U << self_.partition);
}

void Driver::LinkEnable() {
  Write(ntctl::kOffset, ntctl::kCpen(1));
  SetMappingAndSignal(ntmtbldata::kValid(1) | ntmtbldata::kRequester(Read(reqidcap::kOffset)) |
                      ntmtbldata::kPartition(self_.partition));
}

void Driver::LinkDisable() {
  Write(ntctl::kOffset, 0);
  SetMappingAndSignal(0);
}

bool Driver::HasMapping(unsigned partition) {
  Write(ntmtbladdr::kOffset, partition);
  return Get(ntmtbldata::kValid, Read(ntmtbldata::kOffset)) != 0;
}

uint32_t Driver::LinksUp() {
  uint32_t peers = 0;
  if (Get(pcielctlsts::kLanes, Read(pcielctlsts::kOffset)) == 0 ||
      !Get(pcicmdsts::kBme, Read(pcicmdsts::kOffset)) || !Get(ntctl::kCpen, Read(ntctl::kOffset)) ||
      !HasMapping(self_.partition)) {
    return peers;
  }
  for (unsigned index = 0; index < peer_count(); ++index) {
    const Port& peer = peers_[index];
    if (Get(gas::swportsts::kLinkup, ReadGlobal(PortStatusOf(peer.port))) &&
        Get(pcicmdsts::kBme, ReadGlobal(FunctionOf(peer.port) + pcicmdsts::kOffset)) &&
        Get(ntctl::kCpen, ReadGlobal(FunctionOf(peer.port) + ntctl::kOffset)) &&
        HasMapping(peer.partition)) {
      peers |= 1U << index;
    }
  }
  return peers;
}

hal::BusAddress Driver::WindowAddress(unsigned window) const {
  const WindowInfo& info = self_.windows.at(window);
  return bar_addresses_[info.bar] + info.offset_in_bar();
}

void Driver::SetTranslation(unsigned peer, unsigned window, hal::BusAddress address,
                            uint64_t size) {
  const WindowInfo& info = self_.windows.at(window);
  const unsigned partition = peer_partition(peer);
  if (address % 4 != 0) {
    throw std::invalid_argument(fmt::format("window address {:#x} is not aligned to 4", address));
  }
  if (size > info.size || size % info.size_alignment() != 0) {
    throw std::invalid_argument(fmt::format("window {} takes {} {} bytes, not {}", window,
                                            info.entry ? "exactly" : "at most", info.size, size));
  }
  if (info.entry) {
    Write(lutoffset::kOffset, lutoffset::kEntry(*info.entry) | lutoffset::kBar(info.bar));
    Write(lutldata::kOffset, address);
    Write(lutmdata::kOffset, address >> 32);
    Write(lutudata::kOffset, lutudata::kValid(1) | lutudata::kPartition(partition));
    return;
  }
  const hal::BusAddress limit = WindowAddress(window) + size;
  Modify(OfBar(window::setup::kOffset, info.bar), window::setup::kTpart.Mask(),
         window::setup::kTpart(partition));
  Write(OfBar(window::ltbase::kOffset, info.bar), address);
  Write(OfBar(window::utbase::kOffset, info.bar), address >> 32);
  Write(OfBar(window::limit::kOffset, info.bar), limit);
  if (info.wide) Write(OfBar(window::limit::kOffset, info.bar + 1), limit >> 32);
}

void Driver::ClearTranslation(unsigned window) {
  const WindowInfo& info = self_.windows.at(window);
  if (info.entry) {
    Write(lutoffset::kOffset, lutoffset::kEntry(*info.entry) | lutoffset::kBar(info.bar));
    for (const uint64_t offset : {lutldata::kOffset, lutmdata::kOffset, lutudata::kOffset}) {
      Write(offset, 0);
    }
    return;
  }
  const uint32_t setup = Read(OfBar(window::setup::kOffset, info.bar));
  Write(OfBar(window::limit::kOffset, info.bar), 0);
  if (window::setup::kKind.Get(setup) == kWideBar) {
    Write(OfBar(window::limit::kOffset, info.bar + 1), 0);
  }
}

void Driver::WriteWindow(unsigned window, uint64_t offset, std::span<const std::byte> from) {
  const WindowInfo& info = self_.windows.at(window);
  if (offset > info.size || from.size() > info.size - offset) {
    throw std::out_of_range(fmt::format("a write passes the end of window {}", window));
  }
  host_.ntb_window(info.bar).Write(info.offset_in_bar() + offset, from);
}

bool Driver::ReadWindow(unsigned window, uint64_t offset, std::span<std::byte> into) {
  const WindowInfo& info = self_.windows.at(window);
  if (offset > info.size || into.size() > info.size - offset) {
    throw std::out_of_range(fmt::format("a read passes the end of window {}", window));
  }
  return host_.ntb_window(info.bar).Read(info.offset_in_bar() + offset, into);
}

void Driver::Ring(uint32_t doorbells) { Write(outdbellset::kOffset, doorbells); }
uint32_t Driver::ReadDoorbells() { return Read(indbellsts::kOffset); }
void Driver::ClearDoorbells(uint32_t doorbells) { Write(indbellsts::kOffset, doorbells); }
uint32_t Driver::ReadDoorbellMask() { return Read(indbellmsk::kOffset); }
void Driver::MaskDoorbells(uint32_t doorbells) { Modify(indbellmsk::kOffset, 0, doorbells); }
void Driver::UnmaskDoorbells(uint32_t doorbells) { Modify(indbellmsk::kOffset, doorbells, 0); }

void Driver::SendMessage(unsigned peer, unsigned message, uint32_t word) {
  namespace route = gas::swpmsgctl::route;
  WriteGlobal(route::kOffset + gas::swpmsgctl::kStride * CheckedMessage(message) +
                  route::kStride * self_.partition,
              route::kSlot(message) | route::kPartition(peer_partition(peer)));
  Write(outmsg::kOffset + outmsg::kStride * message, word);
}

Message Driver::ReadMessage(unsigned message) {
  const uint32_t source = Read(inmsgsrc::kOffset + inmsgsrc::kStride * CheckedMessage(message));
  return {.peer = PeerOfPartition(source).value_or(0),
          .word = Read(inmsg::kOffset + inmsg::kStride * message)};
}

uint32_t Driver::ReadMessageStatus() { return Read(msgsts::kOffset); }
void Driver::ClearMessageStatus(uint32_t bits) { Write(msgsts::kOffset, bits); }
void Driver::MaskMessages(uint32_t bits) { Modify(msgstsmsk::kOffset, 0, bits); }
void Driver::UnmaskMessages(uint32_t bits) { Modify(msgstsmsk::kOffset, bits, 0); }

}  // namespace belfry::ntb
