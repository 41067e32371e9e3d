// The page-fault handler. Events and the resume command are mlx5's, and big-endian; docs/paging.md
// gives what this NIC puts in them.
#include <endian.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

constexpr uint8_t kPageFaultEvent = 0x0c;
constexpr uint64_t kResumeOpcode = 0x0204;
// More than this of one operation is left to later faults, which bounds a handler's time.
constexpr uint64_t kMaxBytesPerFault = 16 << 20;
// The transport scheme's events name no window, so the driver adds the memory scheme's.
constexpr uint64_t kWindowAfter =
    nic_regs::fault_config::kPagesAfter.Get(nic_regs::fault_config::kReset) * hal::kPageSize;

enum class Subtype : uint8_t { kWqe, kRdma, kMemory };
enum class Side : uint8_t { kGather, kResponse, kIncoming, kReadData };  // the token's low bits
enum class Need { kRead, kWrite, kUnknown };

// Bits of a transport-scheme event's type.
constexpr uint32_t kTypeRequester = 1;
constexpr uint32_t kTypeWrite = 2;

uint64_t BigEndian(const Eqe& eqe, size_t offset, size_t bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes; ++i) value = value << 8 | eqe.at(offset + i);
  return value;
}

struct Range {
  uint32_t key = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  uint64_t before = 0;  // bytes to prefetch
  uint64_t after = 0;
};

class Fault {
 public:
  Fault(DeviceState& device, const Eqe& eqe)
      : device_(device), eqe_(eqe), subtype_(Subtype{eqe[3]}) {
    if (subtype_ == Subtype::kMemory) {
      token_ = Field(38, 6);
    } else {
      token_ = subtype_ == Subtype::kWqe ? Field(45, 3) : Field(57, 3);
    }
  }

  [[nodiscard]] uint32_t qp_index() const { return (token_ >> 2) & (device_.nic.limits().qps - 1); }

  void Handle() {
    // Destroying a QP has cancelled its faults.
    qp_ = device_.qps.Find(qp_index());
    if (qp_ == nullptr) return;
    ++device_.statistics.page_faults;
    bool resolved = false;
    try {
      resolved = Resolve();
    } catch (const std::bad_alloc&) {  // it fails the request, not the simulator
    }
    if (!resolved) ++device_.statistics.page_faults_failed;
    const bool last = subtype_ != Subtype::kMemory || (eqe_[32] & 0x80) != 0;
    if (last || !resolved) Resume(!resolved);
  }

 private:
  [[nodiscard]] uint64_t Field(size_t offset, size_t bytes) const {
    return BigEndian(eqe_, offset, bytes);
  }
  [[nodiscard]] uint32_t type() const { return eqe_[56] & 7; }

  bool Resolve() {
    switch (subtype_) {
      case Subtype::kMemory:
        return ResolveMemory();
      case Subtype::kRdma:
        return ResolveRdma();
      case Subtype::kWqe:
        return ResolveWqe();
    }
    return false;
  }

  bool ResolveMemory() {
    const auto side = static_cast<Side>(token_ & 3);
    const Need need = side == Side::kIncoming   ? Need::kUnknown
                      : side == Side::kResponse ? Need::kWrite
                                                : Need::kRead;
    return Enter({.key = static_cast<uint32_t>(Field(48, 4)),
                  .address = Field(52, 8),
                  .length = Field(44, 4) & ~(hal::kPageSize - 1),
                  .before = Field(36, 2) * hal::kPageSize,
                  .after = Field(34, 2) * hal::kPageSize},
                 need);
  }

  bool ResolveRdma() {
    const uint64_t committed = Field(32, 4);
    const uint64_t total = Field(44, 4);
    return Enter({.key = static_cast<uint32_t>(Field(36, 4)),
                  .address = Field(48, 8) + committed,
                  .length = total > committed ? total - committed : Field(42, 2),
                  .after = kWindowAfter},
                 (type() & kTypeWrite) != 0 ? Need::kWrite : Need::kRead);
  }

  bool ResolveWqe() {
    const bool requester = (type() & kTypeRequester) != 0;
    const bool gather = requester && (type() & kTypeWrite) == 0;
    const hal::DmaBuffer* const ring = gather      ? qp_->send_ring.get()
                                       : requester ? qp_->scatter_ring.get()
                                       : qp_->srq  ? qp_->srq->ring.get()
                                                   : qp_->receive_ring.get();
    if (ring == nullptr) return false;
    uint64_t skip = Field(32, 4);
    // A receive may be longer than its message, so only the packet in hand must be there.
    uint64_t demanded = requester ? UINT64_MAX : std::max<uint64_t>(Field(42, 2), 1);
    uint64_t budget = kMaxBytesPerFault;
    for (Range range : ScatterList(*ring, Field(36, 4))) {
      const uint64_t skipped = std::min(skip, range.length);
      skip -= skipped;
      range.address += skipped;
      const uint64_t rest = std::min(range.length - skipped, budget);
      if (rest == 0) continue;
      range.length = std::min(rest, demanded);
      range.after = std::max(rest - range.length, kWindowAfter);
      if (!Enter(range, gather ? Need::kRead : Need::kWrite)) return false;
      demanded -= range.length;
      budget -= rest;
    }
    return budget != kMaxBytesPerFault;
  }

  // The client can write to the ring meanwhile. That can only mislead us about its own regions.
  static std::vector<Range> ScatterList(const hal::DmaBuffer& ring, uint64_t position) {
    constexpr size_t kHeaderBytes = 8;
    constexpr size_t kSgeBytes = 16;
    const auto word = [&](size_t offset) {
      uint32_t value = 0;
      std::memcpy(&value, &ring.bytes()[(position * kUnitBytes + offset) % ring.bytes().size()],
                  sizeof value);
      return value;
    };
    const uint32_t shape = word(4);
    const uint32_t slots = shape & 0xff;
    const uint32_t padding = word(0) & 0x1f;
    const uint32_t oob_code = (shape >> 8) & 7;
    size_t offset = kHeaderBytes + (oob_code == 7 ? 40 : oob_code == 6 ? 24 : 8);
    std::vector<Range> list;
    for (uint32_t slot = padding; slot < slots; ++slot, offset += kSgeBytes) {
      list.push_back({.key = word(offset + 8),
                      .address = word(offset) | uint64_t{word(offset + 4)} << 32,
                      .length = word(offset + 12)});
    }
    return list;
  }

  // False fails the request.
  bool Enter(const Range& range, Need need) {
    device_.Trace("page_fault_enter", "qpn={} token={:#x} key={:#x} address={:#x} length={}",
                  qp_->qpn(), token_, range.key, range.address, range.length);
    Key* const key = device_.keys.Find(KeyIndex(range.key));
    // If the NIC has to look at such a key again, it finds the right error itself.
    const bool may_be_pinned = subtype_ != Subtype::kMemory;
    if (key == nullptr || key->owner != qp_->owner) return may_be_pinned;
    if (!key->region) return EnterBehindWindow(*key, range, need);
    if (key->key != range.key) return false;
    return key->region->on_demand() ? EnterRegion(*key, range, need) : may_be_pinned;
  }

  // Binds are posted to the NIC, so the driver tries each region that the window could be on.
  bool EnterBehindWindow(const Key& window, const Range& range, Need need) {
    bool entered = false;
    bool failed = false;
    device_.keys.ForEachOwned(*window.owner, [&](Key& key) {
      if (!key.region || key.pd.get() != window.pd.get() || !key.region->on_demand() ||
          (key.region->shape().access & IBV_ACCESS_MW_BIND) == 0 || !Overlaps(*key.region, range)) {
        return;
      }
      (EnterRegion(key, range, need) ? entered : failed) = true;
    });
    return entered || !failed;
  }

  static bool Overlaps(const Region& region, const Range& range) {
    const uint64_t start = region.shape().iova;
    return range.address >= start ? range.address - start < region.shape().length
                                  : start - range.address < range.length;
  }

  bool EnterRegion(Key& key, const Range& range, Need need) {
    Region& region = *key.region;
    if (!Overlaps(region, range)) return false;
    const uint64_t start = region.shape().iova;
    const uint64_t size = region.shape().length;
    // From here on these are offsets in the region, to which everything is clipped.
    const uint64_t first = std::max(range.address, start) - start;
    const uint64_t last =
        std::min({range.address - start + range.length, first + kMaxBytesPerFault, size});
    const uint64_t window_first = first - std::min(first, range.before);
    const uint64_t window_last = std::min(last + range.after, size);

    // The whole window first. Only if it has a hole do we ask whether the demanded pages have one.
    const auto rights = need == Need::kWrite ? Region::Rights::kWritable : Region::Rights::kBest;
    Withdrawn withdrawn;
    const Region::Entered window =
        region.Enter(start + window_first, window_last - window_first, rights, withdrawn);
    const bool complete =
        window.complete || region.Enter(start + first, last - first, rights, withdrawn).complete;
    device_.statistics.pages_faulted_in += window.changed;
    ConfirmWithdrawal(device_, key.key, withdrawn);
    if (!complete) return false;
    if (need != Need::kUnknown || region.WritableAt(start + first)) return true;
    // A read-only page serves a read. If the same access faults twice, it was a write.
    const bool again = qp_->doubtful_fault == range.address && window.changed == 0;
    qp_->doubtful_fault = again ? UINT64_MAX : range.address;
    return !again;
  }

  void Resume(bool error) {
    const uint64_t failed = error ? uint64_t{1} << 63 : 0;
    const uint64_t queue = subtype_ == Subtype::kMemory ? 0 : Field(56, 4) & 0x07ffffff;
    device_.Trace("page_fault_resume", "qpn={} token={:#x} error={:d}", qp_->qpn(), token_, error);
    device_.nic.Run(nic_regs::Opcode::kPageFaultResume, 0,
                    {htobe64(kResumeOpcode << 48), htobe64(failed | queue << 32 | token_)});
  }

  DeviceState& device_;
  const Eqe& eqe_;
  Subtype subtype_;
  uint64_t token_ = 0;
  Qp* qp_ = nullptr;
};

}  // namespace

void HandlePageFault(DeviceState& device, const Eqe& eqe) {
  if (eqe[1] != kPageFaultEvent) {
    ++device.statistics.events_dropped;
    return;
  }
  Fault fault(device, eqe);
  if (const auto held = device.held_faults.find(fault.qp_index());
      held != device.held_faults.end()) {
    held->second.push_back(eqe);
  } else {
    fault.Handle();
  }
}

}  // namespace belfry::driver
