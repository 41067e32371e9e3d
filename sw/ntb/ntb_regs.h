// Generated from rtl/spec/ntb.rdl by `make registers`. Do not edit.
// clang-format off
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace belfry::ntb_regs {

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

enum class Translation : uint8_t {
  kDirect = 0x0,
  kLut12 = 0x1,
  kLut24 = 0x2,
};

constexpr std::string_view Name(Translation value) {
  switch (value) {
    case Translation::kDirect: return "direct";
    case Translation::kLut12: return "lut12";
    case Translation::kLut24: return "lut24";
  }
  return "unknown";
}

enum class Refusal : uint8_t {
  kNone = 0x0,
  kMalformed = 0x1,
  kLinkDown = 0x2,
  kNoWindow = 0x3,
  kInactiveWindow = 0x4,
  kOutOfRange = 0x5,
  kNoMapping = 0x6,
  kBadTarget = 0x7,
  kNoBusMaster = 0x8,
  kNoCompletion = 0x9,
};

constexpr std::string_view Name(Refusal value) {
  switch (value) {
    case Refusal::kNone: return "none";
    case Refusal::kMalformed: return "malformed";
    case Refusal::kLinkDown: return "link_down";
    case Refusal::kNoWindow: return "no_window";
    case Refusal::kInactiveWindow: return "inactive_window";
    case Refusal::kOutOfRange: return "out_of_range";
    case Refusal::kNoMapping: return "no_mapping";
    case Refusal::kBadTarget: return "bad_target";
    case Refusal::kNoBusMaster: return "no_bus_master";
    case Refusal::kNoCompletion: return "no_completion";
  }
  return "unknown";
}

namespace pciid {
inline constexpr uint64_t kOffset = 0x0;
inline constexpr uint64_t kReset = 0x8091111d;
inline constexpr Field kVendor{0, 16};
inline constexpr Field kDevice{16, 16};
}  // namespace pciid

namespace pcicmdsts {
inline constexpr uint64_t kOffset = 0x4;
inline constexpr uint64_t kReset = 0x100000;
inline constexpr Field kIo{0, 1};
inline constexpr Field kMemory{1, 1};
inline constexpr Field kBme{2, 1};
inline constexpr Field kIntxDisable{10, 1};
inline constexpr Field kCapabilities{20, 1};
}  // namespace pcicmdsts

namespace pciclass {
inline constexpr uint64_t kOffset = 0x8;
inline constexpr uint64_t kReset = 0x6800000;
inline constexpr Field kCode{8, 24};
}  // namespace pciclass

// Standard BARs, shaped by BARSETUP.
namespace bar {
inline constexpr uint64_t kOffset = 0x10;
inline constexpr uint64_t kCount = 0x6;
inline constexpr uint64_t kStride = 0x4;
}  // namespace bar

namespace pcicapptr {
inline constexpr uint64_t kOffset = 0x34;
inline constexpr uint64_t kReset = 0x40;
inline constexpr Field kFirst{0, 8};
}  // namespace pcicapptr

namespace pciint {
inline constexpr uint64_t kOffset = 0x3c;
inline constexpr uint64_t kReset = 0x100;
inline constexpr Field kLine{0, 8};
inline constexpr Field kPin{8, 8};
}  // namespace pciint

// PCI Express capability.
namespace pciecap {
inline constexpr uint64_t kOffset = 0x40;
inline constexpr uint64_t kReset = 0x2d010;
inline constexpr Field kId{0, 8};
inline constexpr Field kFollowing{8, 8};
inline constexpr Field kVersion{16, 4};
}  // namespace pciecap

namespace pciedcap {
inline constexpr uint64_t kOffset = 0x44;
inline constexpr uint64_t kReset = 0x10000000;
inline constexpr Field kFlr{28, 1};
}  // namespace pciedcap

namespace pciedctl {
inline constexpr uint64_t kOffset = 0x48;
inline constexpr Field kFlr{15, 1};
}  // namespace pciedctl

namespace pcielcap {
inline constexpr uint64_t kOffset = 0x4c;
inline constexpr uint64_t kReset = 0x42;
inline constexpr Field kSpeed{0, 4};
inline constexpr Field kLanes{4, 6};
inline constexpr Field kPort{24, 8};
}  // namespace pcielcap

namespace pcielctlsts {
inline constexpr uint64_t kOffset = 0x50;
inline constexpr uint64_t kReset = 0x420000;
inline constexpr Field kSpeed{16, 4};
inline constexpr Field kLanes{20, 6};
}  // namespace pcielctlsts

namespace msicap {
inline constexpr uint64_t kOffset = 0xd0;
inline constexpr uint64_t kReset = 0x800005;
inline constexpr Field kId{0, 8};
inline constexpr Field kEnable{16, 1};
inline constexpr Field kWide{23, 1};
}  // namespace msicap

namespace msiaddr {
inline constexpr uint64_t kOffset = 0xd4;
}  // namespace msiaddr

namespace msiuaddr {
inline constexpr uint64_t kOffset = 0xd8;
}  // namespace msiuaddr

namespace msidata {
inline constexpr uint64_t kOffset = 0xdc;
inline constexpr Field kData{0, 16};
}  // namespace msidata

namespace ntctl {
inline constexpr uint64_t kOffset = 0x400;
inline constexpr Field kIdprotdis{0, 1};
inline constexpr Field kCpen{1, 1};
inline constexpr Field kRns{2, 1};
inline constexpr Field kAtp{3, 1};
}  // namespace ntctl

namespace ntintsts {
inline constexpr uint64_t kOffset = 0x404;
inline constexpr Field kMsg{0, 1};
inline constexpr Field kDbell{1, 1};
inline constexpr Field kSevent{3, 1};
}  // namespace ntintsts

// Positions as in NTINTSTS. The bits 0xbb exist.
namespace ntintmsk {
inline constexpr uint64_t kOffset = 0x408;
inline constexpr uint64_t kReset = 0xbb;
inline constexpr Field kSources{0, 8};
}  // namespace ntintmsk

namespace ntsdata {
inline constexpr uint64_t kOffset = 0x40c;
}  // namespace ntsdata

namespace ntgsignal {
inline constexpr uint64_t kOffset = 0x410;
inline constexpr Field kRaise{0, 1};
}  // namespace ntgsignal

namespace outdbellset {
inline constexpr uint64_t kOffset = 0x420;
}  // namespace outdbellset

namespace indbellsts {
inline constexpr uint64_t kOffset = 0x428;
}  // namespace indbellsts

namespace indbellmsk {
inline constexpr uint64_t kOffset = 0x42c;
inline constexpr uint64_t kReset = 0xffffffff;
}  // namespace indbellmsk

namespace outmsg {
inline constexpr uint64_t kOffset = 0x430;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x4;
}  // namespace outmsg

namespace inmsg {
inline constexpr uint64_t kOffset = 0x440;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x4;
}  // namespace inmsg

// The sender's partition.
namespace inmsgsrc {
inline constexpr uint64_t kOffset = 0x450;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x4;
}  // namespace inmsgsrc

namespace msgsts {
inline constexpr uint64_t kOffset = 0x460;
inline constexpr Field kFailed{0, 4};
inline constexpr Field kFull{16, 4};
}  // namespace msgsts

namespace msgstsmsk {
inline constexpr uint64_t kOffset = 0x464;
inline constexpr uint64_t kReset = 0xf000f;
inline constexpr Field kFailed{0, 4};
inline constexpr Field kFull{16, 4};
}  // namespace msgstsmsk

// By BAR. [The NTB switch](ntb.md#windows) gives the presets.
namespace window {
inline constexpr uint64_t kOffset = 0x470;
inline constexpr uint64_t kCount = 0x6;
inline constexpr uint64_t kStride = 0x10;
namespace setup {
inline constexpr uint64_t kOffset = 0x470;
inline constexpr Field kIo{0, 1};
inline constexpr Field kKind{1, 2};
inline constexpr Field kPrefetchable{3, 1};
inline constexpr Field kSize{4, 6};
inline constexpr Field kMode{10, 1};
inline constexpr Field kAtran{11, 2};
inline constexpr Field kTpart{13, 3};
inline constexpr Field kEn{31, 1};
}  // namespace setup
// Highest bus address; bits 9:0 compare as ones. A 64-bit BAR's upper half is in the next BAR's.
namespace limit {
inline constexpr uint64_t kOffset = 0x474;
}  // namespace limit
// Translated base of a direct window, aligned to 4 bytes.
namespace ltbase {
inline constexpr uint64_t kOffset = 0x478;
}  // namespace ltbase
namespace utbase {
inline constexpr uint64_t kOffset = 0x47c;
}  // namespace utbase
}  // namespace window

namespace ntmtbladdr {
inline constexpr uint64_t kOffset = 0x4d0;
inline constexpr Field kEntry{0, 7};
}  // namespace ntmtbladdr

// The selected entry of the mapping table, which all hosts share.
namespace ntmtbldata {
inline constexpr uint64_t kOffset = 0x4d8;
inline constexpr Field kValid{0, 1};
inline constexpr Field kRequester{1, 16};
inline constexpr Field kPartition{17, 3};
inline constexpr Field kAttributes{29, 3};
}  // namespace ntmtbldata

namespace reqidcap {
inline constexpr uint64_t kOffset = 0x4dc;
inline constexpr Field kRequester{0, 16};
}  // namespace reqidcap

// Selects a lookup-table entry.
namespace lutoffset {
inline constexpr uint64_t kOffset = 0x4e0;
inline constexpr Field kEntry{0, 5};
inline constexpr Field kBar{8, 3};
}  // namespace lutoffset

// The entry's translated base, aligned to 4 bytes.
namespace lutldata {
inline constexpr uint64_t kOffset = 0x4e4;
}  // namespace lutldata

namespace lutmdata {
inline constexpr uint64_t kOffset = 0x4e8;
}  // namespace lutmdata

namespace lutudata {
inline constexpr uint64_t kOffset = 0x4ec;
inline constexpr Field kPartition{0, 4};
inline constexpr Field kValid{31, 1};
}  // namespace lutudata

namespace gasaaddr {
inline constexpr uint64_t kOffset = 0xff8;
inline constexpr Field kAddress{0, 18};
}  // namespace gasaaddr

// The global register that GASAADDR selects.
namespace gasadata {
inline constexpr uint64_t kOffset = 0xffc;
}  // namespace gasadata

// Shared by all hosts, through GASAADDR and GASADATA. The NT function of port p also appears here,
// at 0x1000 + 0x2000 p. In every mask, 1 blocks.
namespace gas {
// By partition. Partitions 0 to 5 are active.
namespace swpartsts {
inline constexpr uint64_t kOffset = 0x3e104;
inline constexpr uint64_t kCount = 0x8;
inline constexpr uint64_t kStride = 0x20;
inline constexpr Field kState{5, 2};
inline constexpr Field kHasNt{14, 1};
}  // namespace swpartsts
// By port number.
namespace swportsts {
inline constexpr uint64_t kOffset = 0x3e204;
inline constexpr uint64_t kCount = 0xd;
inline constexpr uint64_t kStride = 0x20;
inline constexpr Field kLinkup{4, 1};
inline constexpr Field kMode{6, 4};
inline constexpr Field kPartition{10, 3};
}  // namespace swportsts
// Classes with a pending source that is not masked.
namespace sests {
inline constexpr uint64_t kOffset = 0x3ec00;
inline constexpr Field kLinkup{0, 1};
inline constexpr Field kLinkdn{1, 1};
inline constexpr Field kGsignal{5, 1};
}  // namespace sests
// Masks the classes of SESTS.
namespace semsk {
inline constexpr uint64_t kOffset = 0x3ec04;
inline constexpr uint64_t kReset = 0x3f;
inline constexpr Field kClasses{0, 6};
}  // namespace semsk
// Partitions that are not told of events.
namespace sepmsk {
inline constexpr uint64_t kOffset = 0x3ec08;
inline constexpr uint64_t kReset = 0xff;
inline constexpr Field kPartitions{0, 8};
}  // namespace sepmsk
namespace selinkupsts {
inline constexpr uint64_t kOffset = 0x3ec0c;
inline constexpr Field kPorts{0, 13};
}  // namespace selinkupsts
namespace selinkupmsk {
inline constexpr uint64_t kOffset = 0x3ec10;
inline constexpr uint64_t kReset = 0x1fff;
inline constexpr Field kPorts{0, 13};
}  // namespace selinkupmsk
namespace selinkdnsts {
inline constexpr uint64_t kOffset = 0x3ec14;
inline constexpr Field kPorts{0, 13};
}  // namespace selinkdnsts
namespace selinkdnmsk {
inline constexpr uint64_t kOffset = 0x3ec18;
inline constexpr uint64_t kReset = 0x1fff;
inline constexpr Field kPorts{0, 13};
}  // namespace selinkdnmsk
// Partitions that have sent a global signal.
namespace segsigsts {
inline constexpr uint64_t kOffset = 0x3ec30;
inline constexpr Field kPartitions{0, 8};
}  // namespace segsigsts
namespace segsigmsk {
inline constexpr uint64_t kOffset = 0x3ec34;
inline constexpr uint64_t kReset = 0xff;
inline constexpr Field kPartitions{0, 8};
}  // namespace segsigmsk
// Doorbells that are pending in any partition.
namespace gdbellsts {
inline constexpr uint64_t kOffset = 0x3ec3c;
}  // namespace gdbellsts
// By doorbell: partitions that may not ring it.
namespace godbellmsk {
inline constexpr uint64_t kOffset = 0x3ed00;
inline constexpr uint64_t kCount = 0x20;
inline constexpr uint64_t kStride = 0x4;
inline constexpr Field kPartitions{0, 8};
}  // namespace godbellmsk
// By doorbell: partitions that do not receive it.
namespace gidbellmsk {
inline constexpr uint64_t kOffset = 0x3ed80;
inline constexpr uint64_t kCount = 0x20;
inline constexpr uint64_t kStride = 0x4;
inline constexpr Field kPartitions{0, 8};
}  // namespace gidbellmsk
// By outbound message register.
namespace swpmsgctl {
inline constexpr uint64_t kOffset = 0x3ee00;
inline constexpr uint64_t kCount = 0x4;
inline constexpr uint64_t kStride = 0x20;
// By sending partition: where its message goes.
namespace route {
inline constexpr uint64_t kOffset = 0x3ee00;
inline constexpr uint64_t kCount = 0x8;
inline constexpr uint64_t kStride = 0x4;
inline constexpr Field kSlot{0, 2};
inline constexpr Field kPartition{4, 3};
}  // namespace route
}  // namespace swpmsgctl
// Kept, with no effect: there is no temperature sensor.
namespace tmpctl {
inline constexpr uint64_t kOffset = 0x3f1d4;
}  // namespace tmpctl
}  // namespace gas

// Belfry's own registers, one set for each host. A MAC address has its first byte in bits 7:0.
// Counters wrap.
namespace bridge {
namespace id {
inline constexpr uint64_t kOffset = 0x0;
inline constexpr uint64_t kReset = 0x1005242;
inline constexpr Field kMagic{0, 16};
inline constexpr Field kMinor{16, 8};
inline constexpr Field kMajor{24, 8};
}  // namespace id
namespace control {
inline constexpr uint64_t kOffset = 0x4;
inline constexpr Field kRequester{0, 16};
inline constexpr Field kFlood{16, 1};
}  // namespace control
// The NIC's address. Frames for it loop back.
namespace mac_low {
inline constexpr uint64_t kOffset = 0x8;
}  // namespace mac_low
namespace mac_high {
inline constexpr uint64_t kOffset = 0xc;
inline constexpr Field kMac{0, 16};
}  // namespace mac_high
// Writes from other hosts to these 64 KiB of bus addresses go to the NIC as frames.
namespace aperture_low {
inline constexpr uint64_t kOffset = 0x10;
inline constexpr Field kEnable{0, 1};
inline constexpr Field kAddress{16, 16};
}  // namespace aperture_low
namespace aperture_high {
inline constexpr uint64_t kOffset = 0x14;
}  // namespace aperture_high
// One for each peer.
namespace route {
inline constexpr uint64_t kOffset = 0x100;
inline constexpr uint64_t kCount = 0x5;
inline constexpr uint64_t kStride = 0x20;
namespace mac_low {
inline constexpr uint64_t kOffset = 0x100;
}  // namespace mac_low
namespace mac_high {
inline constexpr uint64_t kOffset = 0x104;
inline constexpr Field kMac{0, 16};
inline constexpr Field kKnown{16, 1};
inline constexpr Field kUp{17, 1};
}  // namespace mac_high
// Bus address of the window that leads to its aperture.
namespace window_low {
inline constexpr uint64_t kOffset = 0x108;
}  // namespace window_low
namespace window_high {
inline constexpr uint64_t kOffset = 0x10c;
}  // namespace window_high
// Frames for it while up was clear.
namespace dropped {
inline constexpr uint64_t kOffset = 0x110;
}  // namespace dropped
}  // namespace route
// This port's refused accesses, by reason. A frame counts once.
namespace refused {
inline constexpr uint64_t kOffset = 0x200;
inline constexpr uint64_t kCount = 0x10;
inline constexpr uint64_t kStride = 0x4;
}  // namespace refused
// The latest refusal.
namespace last_refusal {
inline constexpr uint64_t kOffset = 0x240;
inline constexpr Field kReason{0, 4};
}  // namespace last_refusal
// By window: 0 to 5 for a BAR itself, 8 + entry in BAR 2's lookup table, 32 + entry in BAR 4's, and
// 7 for no window.
namespace refused_writes {
inline constexpr uint64_t kOffset = 0x400;
inline constexpr uint64_t kCount = 0x40;
inline constexpr uint64_t kStride = 0x4;
}  // namespace refused_writes
// Likewise.
namespace refused_reads {
inline constexpr uint64_t kOffset = 0x500;
inline constexpr uint64_t kCount = 0x40;
inline constexpr uint64_t kStride = 0x4;
}  // namespace refused_reads
}  // namespace bridge

}  // namespace belfry::ntb_regs
