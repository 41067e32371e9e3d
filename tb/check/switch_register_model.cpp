#include "tb/check/switch_register_model.h"

#include <algorithm>
#include <utility>

namespace belfry::check {
namespace {

using namespace ntb_regs;  // NOLINT(google-build-using-namespace): this file is its user
using Registers = SwitchRegisterModel::Registers;

constexpr uint32_t kAll = UINT32_MAX;
constexpr uint32_t kWordAligned = ~3U;
constexpr uint32_t kInKibibytes = ~1023U;
constexpr uint32_t kMappingEntries = 64;

// The three classes of switch event.
struct EventClass {
  uint64_t status;
  uint64_t mask;
  Field bit;  // in SESTS and SEMSK
};
constexpr std::array<EventClass, 3> kClasses = {{
    {gas::selinkupsts::kOffset, gas::selinkupmsk::kOffset, gas::sests::kLinkup},
    {gas::selinkdnsts::kOffset, gas::selinkdnmsk::kOffset, gas::sests::kLinkdn},
    {gas::segsigsts::kOffset, gas::segsigmsk::kOffset, gas::sests::kGsignal},
}};

void Add(Registers& registers, std::string_view name, uint64_t offset, uint64_t reset = 0,
         uint64_t writable = 0, uint64_t clears = 0) {
  registers[offset] = {name, static_cast<uint32_t>(reset), static_cast<uint32_t>(writable),
                       static_cast<uint32_t>(clears)};
}

template <typename... Fields>
uint64_t MaskOf(Fields... fields) {
  return (fields.Mask() | ...);
}

void Put(uint32_t& word, Field field, uint64_t value) {
  word = (word & ~field.Mask()) | field(value);
}

void AddWindows(Registers& own) {
  namespace setup = window::setup;
  const uint64_t wide = setup::kEn(1) | setup::kKind(2) | setup::kPrefetchable(1);
  const std::array<uint64_t, window::kCount> presets = {
      setup::kEn(1) | setup::kSize(12) | setup::kMode(1),
      setup::kEn(1) | setup::kSize(20),
      wide | setup::kSize(21) | setup::kAtran(Translation::kLut24),
      0,
      wide | setup::kSize(20),
      0};
  for (unsigned bar = 0; bar < window::kCount; ++bar) {
    const uint64_t place = bar * window::kStride;
    const uint32_t limit_bits = bar == 3 || bar == 5 ? kAll : kInKibibytes;
    Add(own, "BARSETUP", setup::kOffset + place, presets.at(bar),
        MaskOf(setup::kIo, setup::kKind, setup::kPrefetchable, setup::kSize, setup::kMode,
               setup::kAtran, setup::kTpart, setup::kEn));
    Add(own, "BARLIMIT", window::limit::kOffset + place, bar / 2 == 1 ? limit_bits : 0, limit_bits);
    Add(own, "BARLTBASE", window::ltbase::kOffset + place, 0, kWordAligned);
    Add(own, "BARUTBASE", window::utbase::kOffset + place, 0, kAll);
  }
}

void AddBridge(Registers& all, uint64_t routes) {
  using namespace bridge;  // NOLINT(google-build-using-namespace)
  Add(all, "id", id::kOffset, id::kReset);
  Add(all, "control", control::kOffset, 0, MaskOf(control::kRequester, control::kFlood));
  Add(all, "mac_low", mac_low::kOffset, 0, kAll);
  Add(all, "mac_high", mac_high::kOffset, 0, mac_high::kMac.Mask());
  Add(all, "aperture_low", aperture_low::kOffset, 0,
      MaskOf(aperture_low::kEnable, aperture_low::kAddress));
  Add(all, "aperture_high", aperture_high::kOffset, 0, kAll);
  for (uint64_t place = 0; place < routes * route::kStride; place += route::kStride) {
    Add(all, "route.mac_low", route::mac_low::kOffset + place, 0, kAll);
    Add(all, "route.mac_high", route::mac_high::kOffset + place, 0,
        MaskOf(route::mac_high::kMac, route::mac_high::kKnown, route::mac_high::kUp));
    Add(all, "route.window_low", route::window_low::kOffset + place, 0, kAll);
    Add(all, "route.window_high", route::window_high::kOffset + place, 0, kAll);
    Add(all, "route.dropped", route::dropped::kOffset + place);
  }
  for (uint64_t n = 0; n < refused::kCount; ++n) Add(all, "refused", refused::kOffset + (4 * n));
  Add(all, "last_refusal", last_refusal::kOffset);
  for (uint64_t n = 0; n < refused_writes::kCount; ++n) {
    Add(all, "refused_writes", refused_writes::kOffset + (4 * n));
    Add(all, "refused_reads", refused_reads::kOffset + (4 * n));
  }
}

}  // namespace

SwitchRegisterModel::SwitchRegisterModel(unsigned ports, unsigned hosts) : functions_(ports) {
  AddGlobals();
  for (unsigned host = 0; host < functions_.size(); ++host) {
    functions_.at(host).link_up = host < hosts;
    AddFunction(host);
  }
  Update();
}

void SwitchRegisterModel::AddFunction(unsigned host) {
  Registers& own = functions_.at(host).own;
  Add(own, "PCIID", pciid::kOffset, pciid::kReset);
  Add(own, "PCICMDSTS", pcicmdsts::kOffset, pcicmdsts::kReset,
      MaskOf(pcicmdsts::kIo, pcicmdsts::kMemory, pcicmdsts::kBme, pcicmdsts::kIntxDisable));
  Add(own, "PCICLASS", pciclass::kOffset, pciclass::kReset);
  Add(own, "PCICAPPTR", pcicapptr::kOffset, pcicapptr::kReset);
  Add(own, "PCIINT", pciint::kOffset, pciint::kReset, pciint::kLine.Mask());
  Add(own, "PCIECAP", pciecap::kOffset, pciecap::kReset);
  Add(own, "PCIEDCAP", pciedcap::kOffset, pciedcap::kReset);
  Add(own, "PCIELCAP", pcielcap::kOffset, pcielcap::kReset | pcielcap::kPort(kPorts.at(host)));
  Add(own, "PCIELCTLSTS", pcielctlsts::kOffset);
  Add(own, "MSICAP", msicap::kOffset, msicap::kReset, msicap::kEnable.Mask());
  Add(own, "MSIADDR", msiaddr::kOffset, 0, kWordAligned);
  Add(own, "MSIUADDR", msiuaddr::kOffset, 0, kAll);
  Add(own, "MSIDATA", msidata::kOffset, 0, msidata::kData.Mask());
  Add(own, "NTCTL", ntctl::kOffset, 0,
      MaskOf(ntctl::kIdprotdis, ntctl::kCpen, ntctl::kRns, ntctl::kAtp));
  Add(own, "NTINTSTS", ntintsts::kOffset, 0, 0, ntintsts::kSevent.Mask());
  Add(own, "NTINTMSK", ntintmsk::kOffset, ntintmsk::kReset, ntintmsk::kReset);
  Add(own, "NTSDATA", ntsdata::kOffset, 0, kAll);
  Add(own, "NTGSIGNAL", ntgsignal::kOffset);
  Add(own, "OUTDBELLSET", outdbellset::kOffset);
  Add(own, "INDBELLSTS", indbellsts::kOffset, 0, 0, kAll);
  Add(own, "INDBELLMSK", indbellmsk::kOffset, indbellmsk::kReset, kAll);
  for (uint64_t place = 0; place < 4 * outmsg::kCount; place += 4) {
    Add(own, "OUTMSG", outmsg::kOffset + place);
    Add(own, "INMSG", inmsg::kOffset + place);
    Add(own, "INMSGSRC", inmsgsrc::kOffset + place);
  }
  Add(own, "MSGSTS", msgsts::kOffset, 0, 0, MaskOf(msgsts::kFailed, msgsts::kFull));
  Add(own, "MSGSTSMSK", msgstsmsk::kOffset, msgstsmsk::kReset, msgstsmsk::kReset);
  Add(own, "NTMTBLADDR", ntmtbladdr::kOffset, 0, ntmtbladdr::kEntry.Mask());
  Add(own, "NTMTBLDATA", ntmtbldata::kOffset, 0,
      MaskOf(ntmtbldata::kValid, ntmtbldata::kRequester, ntmtbldata::kPartition,
             ntmtbldata::kAttributes));
  Add(own, "LUTOFFSET", lutoffset::kOffset, 0, MaskOf(lutoffset::kEntry, lutoffset::kBar));
  Add(own, "LUTLDATA", lutldata::kOffset, 0, kWordAligned);
  Add(own, "LUTMDATA", lutmdata::kOffset, 0, kAll);
  Add(own, "LUTUDATA", lutudata::kOffset, 0, MaskOf(lutudata::kPartition, lutudata::kValid));
  AddWindows(own);
  AddBridge(functions_.at(host).bridge, functions_.size() - 1);
}

void SwitchRegisterModel::AddGlobals() {
  using namespace gas;  // NOLINT(google-build-using-namespace)
  for (uint64_t n = 0; n < swpartsts::kCount; ++n) {
    Add(global_, "SWPARTSTS", swpartsts::kOffset + (n * swpartsts::kStride),
        n < functions_.size() ? swpartsts::kState(1) | swpartsts::kHasNt(1) : 0);
  }
  for (uint64_t n = 0; n < swportsts::kCount; ++n) {
    Add(global_, "SWPORTSTS", swportsts::kOffset + (n * swportsts::kStride));
  }
  Add(global_, "SESTS", sests::kOffset);
  Add(global_, "SEMSK", semsk::kOffset, semsk::kReset, semsk::kReset);
  Add(global_, "SEPMSK", sepmsk::kOffset, sepmsk::kReset, sepmsk::kReset);
  Add(global_, "SELINKUPSTS", selinkupsts::kOffset, 0, 0, kAll);
  Add(global_, "SELINKUPMSK", selinkupmsk::kOffset, selinkupmsk::kReset, selinkupmsk::kReset);
  Add(global_, "SELINKDNSTS", selinkdnsts::kOffset, 0, 0, kAll);
  Add(global_, "SELINKDNMSK", selinkdnmsk::kOffset, selinkdnmsk::kReset, selinkdnmsk::kReset);
  Add(global_, "SEGSIGSTS", segsigsts::kOffset, 0, 0, kAll);
  Add(global_, "SEGSIGMSK", segsigmsk::kOffset, segsigmsk::kReset, segsigmsk::kReset);
  Add(global_, "GDBELLSTS", gdbellsts::kOffset);
  for (uint64_t place = 0; place < 4 * godbellmsk::kCount; place += 4) {
    Add(global_, "GODBELLMSK", godbellmsk::kOffset + place, 0, godbellmsk::kPartitions.Mask());
    Add(global_, "GIDBELLMSK", gidbellmsk::kOffset + place, 0, gidbellmsk::kPartitions.Mask());
    Add(global_, "SWPMSGCTL", swpmsgctl::kOffset + place, 0,
        MaskOf(swpmsgctl::route::kSlot, swpmsgctl::route::kPartition));
  }
  Add(global_, "TMPCTL", tmpctl::kOffset, 0, kAll);
}

const Registers& SwitchRegisterModel::registers(Space space, unsigned host) const {
  if (space == Space::kGlobal) return global_;
  return space == Space::kBridge ? functions_.at(host).bridge : functions_.at(host).own;
}

void SwitchRegisterModel::Write(Space space, unsigned host, uint64_t offset, uint32_t value) {
  Function& function = functions_.at(host);
  Registers& own = space == Space::kBridge ? function.bridge : function.own;
  Register& written = (space == Space::kGlobal ? global_ : own).at(offset);
  written.value =
      (written.value & ~written.writable & ~(value & written.clears)) | (value & written.writable);
  if (space == Space::kFunction) WriteFunction(host, offset, value);
  const bool signals = space == Space::kFunction && offset == ntgsignal::kOffset &&
                       ntgsignal::kRaise.Get(value) != 0;
  Update({0, 0, signals ? 1U << host : 0});
}

void SwitchRegisterModel::WriteFunction(unsigned host, uint64_t offset, uint32_t value) {
  if (offset == outdbellset::kOffset) RingDoorbells(host, value);
  if (const uint64_t outbox = (offset - outmsg::kOffset) / 4; outbox < outmsg::kCount) {
    SendMessage(host, outbox, value);
  }
  const uint32_t entry = At(host, ntmtbladdr::kOffset);
  if (offset == ntmtbldata::kOffset && entry < kMappingEntries) mapping_[entry] = At(host, offset);
  const uint32_t selected = At(host, lutoffset::kOffset);
  const uint64_t bar = lutoffset::kBar.Get(selected);
  if ((bar != 2 && bar != 4) || lutoffset::kEntry.Get(selected) >= kLookupEntries) return;
  for (size_t word = 0; word < kLookupWords.size(); ++word) {
    if (offset == kLookupWords.at(word)) {
      functions_.at(host).lookup[selected].at(word) = At(host, offset);
    }
  }
}

void SwitchRegisterModel::RingDoorbells(unsigned host, uint32_t doorbells) {
  for (uint64_t bit = 0; bit < gas::godbellmsk::kCount; ++bit) {
    if ((Global(gas::godbellmsk::kOffset + (4 * bit)) >> host & 1) != 0) continue;
    const uint32_t deaf = Global(gas::gidbellmsk::kOffset + (4 * bit));
    for (unsigned other = 0; other < functions_.size(); ++other) {
      if ((deaf >> other & 1) == 0) At(other, indbellsts::kOffset) |= doorbells & 1U << bit;
    }
  }
}

void SwitchRegisterModel::SendMessage(unsigned host, unsigned outbox, uint32_t word) {
  namespace route = gas::swpmsgctl::route;
  const uint32_t way =
      Global(route::kOffset + (outbox * gas::swpmsgctl::kStride) + (host * route::kStride));
  const uint64_t target = route::kPartition.Get(way);
  const uint64_t slot = route::kSlot.Get(way);
  if (target >= functions_.size() ||
      (At(target, msgsts::kOffset) & msgsts::kFull(1U << slot)) != 0) {
    At(host, msgsts::kOffset) |= msgsts::kFailed(1U << outbox);
    return;
  }
  At(target, msgsts::kOffset) |= msgsts::kFull(1U << slot);
  At(target, inmsg::kOffset + (4 * slot)) = word;
  At(target, inmsgsrc::kOffset + (4 * slot)) = host;
}

void SwitchRegisterModel::SetLinkUp(unsigned host, bool up) {
  if (std::exchange(functions_.at(host).link_up, up) == up) return;
  const uint32_t port = 1U << kPorts.at(host);
  Update({up ? port : 0, up ? 0 : port, 0});
}

void SwitchRegisterModel::Update(const Sources& fired) {
  UpdateEvents(fired);
  Global(gas::gdbellsts::kOffset) = 0;
  for (unsigned host = 0; host < functions_.size(); ++host) UpdateFunction(host);
}

void SwitchRegisterModel::UpdateEvents(const Sources& fired) {
  bool any = false;
  bool fresh = false;
  for (size_t n = 0; n < kClasses.size(); ++n) {
    const auto& [status, mask, bit] = kClasses.at(n);
    const uint32_t unmasked = (Global(status) |= fired.at(n)) & ~Global(mask);
    Put(Global(gas::sests::kOffset), bit, unmasked != 0);
    const uint32_t active = bit.Get(Global(gas::semsk::kOffset)) != 0 ? 0 : unmasked;
    any = any || active != 0;
    fresh = fresh || (active & (fired.at(n) | ~active_.at(n))) != 0;
    active_.at(n) = active;
  }
  const uint32_t listening = ~Global(gas::sepmsk::kOffset);
  const uint32_t newcomers = listening & ~std::exchange(told_, listening);
  for (unsigned host = 0; any && host < functions_.size(); ++host) {
    At(host, ntintsts::kOffset) |= ntintsts::kSevent((fresh ? listening : newcomers) >> host);
  }
}

void SwitchRegisterModel::UpdateFunction(unsigned host) {
  namespace port = gas::swportsts;
  Function& function = functions_.at(host);
  At(host, pcielctlsts::kOffset) = function.link_up ? pcielctlsts::kReset : 0;
  Global(port::kOffset + (kPorts.at(host) * port::kStride)) =
      port::kLinkup(function.link_up) | port::kMode(3) | port::kPartition(host);
  Global(gas::gdbellsts::kOffset) |= At(host, indbellsts::kOffset);
  At(host, ntmtbldata::kOffset) = mapping_[At(host, ntmtbladdr::kOffset)];
  for (size_t word = 0; word < kLookupWords.size(); ++word) {
    At(host, kLookupWords.at(word)) = function.lookup[At(host, lutoffset::kOffset)].at(word);
  }

  uint32_t& status = At(host, ntintsts::kOffset);
  Put(status, ntintsts::kDbell,
      (At(host, indbellsts::kOffset) & ~At(host, indbellmsk::kOffset)) != 0);
  Put(status, ntintsts::kMsg, (At(host, msgsts::kOffset) & ~At(host, msgstsmsk::kOffset)) != 0);
  const uint32_t unmasked = status & ~At(host, ntintmsk::kOffset);
  function.risen = unmasked & (function.risen | ~std::exchange(function.unmasked, unmasked));
  if (function.risen != 0 && msicap::kEnable.Get(At(host, msicap::kOffset)) != 0 &&
      pcicmdsts::kBme.Get(At(host, pcicmdsts::kOffset)) != 0) {
    function.risen = 0;
    ++function.messages;
  }
}

bool SwitchRegisterModel::intx(unsigned host) const {
  return functions_.at(host).unmasked != 0 &&
         msicap::kEnable.Get(Read(Space::kFunction, host, msicap::kOffset)) == 0 &&
         pcicmdsts::kIntxDisable.Get(Read(Space::kFunction, host, pcicmdsts::kOffset)) == 0;
}

Refusal SwitchRegisterModel::Judge(unsigned host, uint32_t requester, unsigned target,
                                   bool read) const {
  const uint32_t control = Read(Space::kFunction, host, ntctl::kOffset);
  const auto lets_it_cross = [&](const auto& entry) {
    return (entry.second & ~ntmtbldata::kAttributes.Mask()) ==
           (ntmtbldata::kValid(1) | ntmtbldata::kRequester(requester) |
            ntmtbldata::kPartition(host));
  };
  if (ntctl::kIdprotdis.Get(control) == 0 && std::ranges::none_of(mapping_, lets_it_cross)) {
    return Refusal::kNoMapping;
  }
  if (target == host || target >= functions_.size()) return Refusal::kBadTarget;
  if (!link_up(target)) return Refusal::kLinkDown;
  if (pcicmdsts::kBme.Get(Read(Space::kFunction, target, pcicmdsts::kOffset)) == 0) {
    return Refusal::kNoBusMaster;
  }
  return read && ntctl::kCpen.Get(control) == 0 ? Refusal::kNoCompletion : Refusal::kNone;
}

void SwitchRegisterModel::CountRefusal(unsigned host, Refusal reason, unsigned window, bool read) {
  Registers& all = functions_.at(host).bridge;
  const uint64_t by_window =
      read ? bridge::refused_reads::kOffset : bridge::refused_writes::kOffset;
  ++all.at(bridge::refused::kOffset + (4 * static_cast<uint64_t>(reason))).value;
  ++all.at(by_window + (uint64_t{4} * window)).value;
  all.at(bridge::last_refusal::kOffset).value = static_cast<uint32_t>(reason);
}

}  // namespace belfry::check
