// The page-fault handler. Events and the resume command are mlx5's; docs/paging.md gives what this
// NIC puts in them.
#include <algorithm>
#include <bit>
#include <new>

#include "sw/abi/page_fault.h"
#include "sw/abi/wqe.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

using abi::FaultSide;
using abi::FaultSubtype;

// More than this of one operation is left to later faults, which bounds a handler's time.
constexpr uint64_t kMaxBytesPerFault = 16 << 20;
// The transport scheme's events name no window, so the driver adds the memory scheme's.
constexpr uint64_t kWindowAfter =
    nic_regs::fault_config::kPagesAfter.Get(nic_regs::fault_config::kReset) * hal::kPageSize;

enum class Need { kRead, kWrite, kUnknown };

uint64_t TokenOf(const abi::FaultEqe& event) {
  if (event.subtype() == FaultSubtype::kMemory) return event.memory_token();
  if (event.subtype() == FaultSubtype::kRdma) return event.rdma_token();
  return event.wqe_token() & abi::FaultResume::kTransportToken.max();
}

size_t FirstSgeOffset(abi::OobSize size) {
  return abi::WqeHeader::kBytes + (size == abi::OobSize::kSize40   ? 40
                                   : size == abi::OobSize::kSize24 ? 24
                                                                   : 8);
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
  Fault(DeviceState& device, const abi::FaultEqe& event)
      : device_(device), event_(event), token_(TokenOf(event)) {}

  [[nodiscard]] uint32_t qp_index() const { return token().qp() & (device_.nic.limits().qps - 1); }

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
    const bool last = !memory_scheme() || event_.memory_last();
    if (last || !resolved) Resume(!resolved);
  }

 private:
  [[nodiscard]] abi::FaultToken token() const { return abi::Load<abi::FaultToken>(&token_); }
  [[nodiscard]] bool memory_scheme() const { return event_.subtype() == FaultSubtype::kMemory; }

  bool Resolve() {
    switch (event_.subtype()) {
      case FaultSubtype::kMemory:
        return ResolveMemory();
      case FaultSubtype::kRdma:
        return ResolveRdma();
      case FaultSubtype::kWqe:
        return ResolveWqe();
    }
    return false;
  }

  bool ResolveMemory() {
    const FaultSide side = token().side();
    const Need need = side == FaultSide::kIncoming   ? Need::kUnknown
                      : side == FaultSide::kResponse ? Need::kWrite
                                                     : Need::kRead;
    return Enter({.key = event_.memory_key(),
                  .address = event_.memory_address(),
                  .length = event_.memory_pages() * hal::kPageSize,
                  .before = event_.memory_pages_before() * hal::kPageSize,
                  .after = event_.memory_pages_after() * hal::kPageSize},
                 need);
  }

  bool ResolveRdma() {
    const uint32_t committed = event_.rdma_bytes_committed();
    const uint32_t total = event_.rdma_length();
    return Enter({.key = event_.rdma_key(),
                  .address = event_.rdma_address() + committed,
                  .length = total > committed ? total - committed : event_.rdma_packet_length(),
                  .after = kWindowAfter},
                 event_.rdma_write() ? Need::kWrite : Need::kRead);
  }

  bool ResolveWqe() {
    const bool requester = event_.wqe_requester();
    const bool gather = requester && !event_.wqe_write();
    const Srq* const srq =
        qp_->xrc_target() ? device_.srqs.Find(QueueIndex(event_.wqe_queue())) : qp_->srq.get();
    const hal::DmaBuffer* const ring = gather           ? qp_->send_ring.get()
                                       : requester      ? qp_->scatter_ring.get()
                                       : srq != nullptr ? srq->ring.get()
                                                        : qp_->receive_ring.get();
    if (ring == nullptr) return false;
    uint64_t skip = event_.wqe_bytes_committed();
    // A receive may be longer than its message, so only the packet in hand must be there.
    uint64_t demanded = requester ? UINT64_MAX : std::max(event_.wqe_packet_length(), 1U);
    uint64_t budget = kMaxBytesPerFault;
    for (Range range : ScatterList(*ring, event_.wqe_position())) {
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
    const auto at = [&](size_t offset) {
      return &ring.bytes()[(position * kUnitBytes + offset) % ring.bytes().size()];
    };
    const auto header = abi::Load<abi::WqeHeader>(at(0));
    size_t offset = FirstSgeOffset(header.oob_size());
    std::vector<Range> list;
    for (uint32_t slot = header.padding_slots(); slot < header.slots(); ++slot) {
      const auto sge = abi::Load<abi::WqeSge>(at(offset));
      list.push_back({.key = sge.key(), .address = sge.address(), .length = sge.length()});
      offset += abi::WqeSge::kBytes;
    }
    return list;
  }

  // False fails the request.
  bool Enter(const Range& range, Need need) {
    device_.Trace("page_fault_enter", "qpn={} token={:#x} key={:#x} address={:#x} length={}",
                  qp_->qpn(), token_, range.key, range.address, range.length);
    Key* const key = device_.keys.Find(KeyIndex(range.key));
    // If the NIC has to look at such a key again, it finds the right error itself.
    const bool may_be_pinned = !memory_scheme();
    if (key == nullptr || !(qp_->xrc_target() ? XrcTargetReaches(device_, *qp_, *key->pd.get())
                                              : key->owner == qp_->owner)) {
      return may_be_pinned;
    }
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
    // In a zero-based region the page that faulted may lie across two of the process's.
    const uint64_t faulted =
        std::min(last - first, hal::kPageSize - (start + first) % hal::kPageSize);
    if (need != Need::kUnknown || region.EnteredWritable(start + first, faulted)) return true;
    // A read-only page serves a read. If the same access faults twice, it was a write.
    const bool again = qp_->read_only_fault == range.address && window.changed == 0;
    qp_->read_only_fault = again ? UINT64_MAX : range.address;
    return !again;
  }

  void Resume(bool error) {
    abi::FaultResume resume;
    resume.set_opcode(abi::Mlx5Opcode::kPageFaultResume).set_failed(error);
    if (memory_scheme()) {
      resume.set_memory_token(token_);
    } else {
      // An RDMA event has its token where a WQE event has its queue, and either is echoed.
      resume.set_transport_is_rdma(event_.rdma_is_rdma())
          .set_transport_write(event_.wqe_write())
          .set_transport_requester(event_.wqe_requester())
          .set_transport_queue(event_.wqe_queue())
          .set_transport_token(static_cast<uint32_t>(token_));
    }
    device_.Trace("page_fault_resume", "qpn={} token={:#x} error={:d}", qp_->qpn(), token_, error);
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(resume.words);
    device_.nic.Run(nic_regs::Opcode::kPageFaultResume, 0, {words[0], words[1]});
  }

  DeviceState& device_;
  const abi::FaultEqe& event_;
  uint64_t token_;
  Qp* qp_ = nullptr;
};

}  // namespace

void HandlePageFault(DeviceState& device, const Eqe& eqe) {
  const auto event = abi::Load<abi::FaultEqe>(eqe.data());
  if (event.kind() != abi::Mlx5Event::kPageFault) {
    ++device.statistics.events_dropped;
    return;
  }
  Fault fault(device, event);
  if (const auto held = device.held_faults.find(fault.qp_index());
      held != device.held_faults.end()) {
    held->second.push_back(eqe);
  } else {
    fault.Handle();
  }
}

}  // namespace belfry::driver
