// Protection domains, regions and windows.
#include <bit>

#include "sw/abi/page_table.h"
#include "sw/abi/verbs_extensions.h"
#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

namespace regs = nic_regs;
namespace key_control = regs::set_key::control;

uint32_t NextKey(DeviceState& device) {
  // Odd, so that an index goes through every tag; large, because a bind adds 1 to a window's.
  constexpr uint8_t kTagStep = 101;
  const uint32_t index = device.keys.NextNumber();
  return abi::MemoryKey().set_index(index).set_tag(device.key_tags[index] += kTagStep).words[0];
}

void WriteRegionKey(DeviceState& device, uint32_t key, const Region& region) {
  const uapi::RegisterMr& shape = region.shape();
  device.nic.Run(
      regs::Opcode::kSetKey, KeyIndex(key),
      {key_control::kTag(key) | key_control::kKind(regs::KeyKind::kRegion) |
           key_control::kOnDemand(region.on_demand()) |
           key_control::kRelaxed((shape.access & IBV_ACCESS_RELAXED_ORDERING) != 0) |
           key_control::kDistinct(region.distinct()) | key_control::kPd(shape.pd) |
           key_control::kAccess(shape.access) |
           key_control::kFlushGlobal((shape.access & abi::kAccessFlushGlobal) != 0) |
           key_control::kLevels(region.levels()) |
           key_control::kPageShift(std::countr_zero(region.page_size() / hal::kPageSize)),
       shape.iova, shape.length, region.root(), region.first_page()});
  device.Trace("reg_mr", "key={:#x} pd={} iova={:#x} length={} access={:#x} page_size={} levels={}",
               key, shape.pd, shape.iova, shape.length, shape.access, region.page_size(),
               region.levels());
}

Key& OwnedRegion(Context& context, uint32_t key) {
  Key& found = context.device().keys.Owned(context, KeyIndex(key));
  Require(found.region && found.key == key);
  return found;
}

void FreeKey(DeviceState& device, uint32_t key) {
  device.nic.Run(regs::Opcode::kFreeKey, KeyIndex(key));
  device.Trace("free_key", "key={:#x}", key);
}

void Invalidate(DeviceState& device, uint32_t key, Withdrawn& withdrawn) {
  if (withdrawn.pages.empty()) return;
  ++device.statistics.invalidations;
  device.statistics.pages_invalidated += withdrawn.pages.size();
  device.Trace("invalidate", "key={:#x} pages={}", key, withdrawn.pages.size());
  ConfirmWithdrawal(device, key, withdrawn);
}

void FollowMappings(DeviceState& device, uint32_t key, Region& region) {
  region.FollowMappings([&device, key](Withdrawn& withdrawn) {
    try {
      Invalidate(device, key, withdrawn);
    } catch (const Refusal&) {  // a NIC that has stopped makes no more DMA
    }
  });
}

// Whether a registration succeeds or fails, no pages stay pinned that no region holds.
class ReservationGuard {
 public:
  explicit ReservationGuard(Process& process) : process_(process) {}
  ~ReservationGuard() { process_.CancelReservation(); }
  ReservationGuard(const ReservationGuard&) = delete;
  ReservationGuard& operator=(const ReservationGuard&) = delete;

 private:
  Process& process_;
};

Region& AdvisedRegion(Context& context, const uapi::AdviseMr& request, const ibv_sge& range) {
  const Key* const key = context.device().keys.Find(KeyIndex(range.lkey));
  if (key == nullptr || key->owner != &context) throw Refusal(ENOENT);
  Require(key->region != nullptr);
  Region& region = *key->region;
  Require(key->key == range.lkey && region.on_demand(), ENOENT);
  Require(key->pd->id == request.pd, EPERM);
  Require(request.advice != IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE || region.writable(), EPERM);
  Require(region.Contains(range.addr, range.length), EFAULT);
  return region;
}

}  // namespace

void ConfirmWithdrawal(DeviceState& device, uint32_t key, Withdrawn& withdrawn) {
  if (!withdrawn.pages.empty()) device.nic.Run(regs::Opcode::kInvalidate, KeyIndex(key));
  withdrawn = {};
}

uapi::Handle Serve(Context& context, const uapi::AllocPd& /*request*/) {
  const uint32_t id = context.device().pds.NextNumber();
  context.device().pds.Add(id, {.owner = &context, .id = id});
  return {id};
}

void Serve(Context& context, const uapi::DeallocPd& request) {
  Require(context.device().pds.Owned(context, request.pd).users == 0, EBUSY);
  context.device().pds.Remove(request.pd);
}

void Serve(Context& context, const uapi::AttachPinRing& request) {
  context.process()->AttachPinRing(request);
}

uapi::Handle Serve(Context& context, const uapi::ReservePinSlots& request) {
  return context.process()->ReservePinSlots(request);
}

uapi::PageRange Serve(Context& context, const uapi::FindUnmarked& request) {
  return context.process()->FindUnmarked(request);
}

uapi::Handle Serve(Context& context, const uapi::RegisterMr& request) {
  const ReservationGuard guard(*context.process());
  DeviceState& device = context.device();
  Pd& pd = device.pds.Owned(context, request.pd);
  auto region = std::make_unique<Region>(device.host, context.process(), request, device.options);
  const uint32_t key = NextKey(device);
  FollowMappings(device, key, *region);
  WriteRegionKey(device, key, *region);
  device.keys.Add(KeyIndex(key), {&context, key, Use(pd), std::move(region)});
  return {key};
}

void Serve(Context& context, const uapi::ReregisterMr& request) {
  const ReservationGuard guard(*context.process());
  DeviceState& device = context.device();
  Key& key = OwnedRegion(context, request.key);
  const auto changes = [&](uint32_t part) { return (request.flags & part) != 0; };
  Require(request.flags != 0 && !changes(~uint32_t{IBV_REREG_MR_FLAGS_SUPPORTED}));

  const bool moves = changes(IBV_REREG_MR_CHANGE_TRANSLATION);
  const uapi::RegisterMr& old = key.region->shape();
  uapi::RegisterMr shape = moves ? request.region : old;
  shape.pd = changes(IBV_REREG_MR_CHANGE_PD) ? request.region.pd : old.pd;
  shape.access = changes(IBV_REREG_MR_CHANGE_ACCESS) ? request.region.access : old.access;
  shape.preparation = request.region.preparation;
  Pd& pd = device.pds.Owned(context, shape.pd);
  auto region = std::make_unique<Region>(device.host, context.process(), shape, device.options,
                                         moves ? nullptr : key.region.get());
  FollowMappings(device, key.key, *region);
  FreeKey(device, key.key);
  WriteRegionKey(device, key.key, *region);
  key.pd = Use(pd);
  key.region = std::move(region);
}

void Serve(Context& context, const uapi::DeregisterMr& request) {
  const Key& key = context.device().keys.Owned(context, KeyIndex(request.key));
  Require(!key.window() && key.key == request.key);
  FreeKey(context.device(), request.key);
  context.device().keys.Remove(KeyIndex(request.key));
}

// Advice without the flush flag is carried out at once too, but its failures go unreported.
void Serve(Context& context, const uapi::AdviseMr& request) {
  DeviceState& device = context.device();
  device.pds.Owned(context, request.pd);
  Require(request.advice <= IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, EOPNOTSUPP);
  Require((request.flags & ~uint32_t{IBV_ADVISE_MR_FLAG_FLUSH}) == 0);
  Require(request.count != 0 && request.count <= uapi::kMaxAdviseRanges);
  const std::span ranges(request.ranges, request.count);
  for (const ibv_sge& range : ranges) AdvisedRegion(context, request, range);

  const bool for_write = request.advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  const bool resident_only = request.advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT;
  const Region::Rights rights = for_write       ? Region::Rights::kWritable
                                : resident_only ? Region::Rights::kBest
                                                : Region::Rights::kReadOnly;
  for (const ibv_sge& range : ranges) {
    Withdrawn withdrawn;
    const Region::Entered entered =
        AdvisedRegion(context, request, range)
            .Enter(range.addr, range.length, rights, withdrawn, resident_only);
    device.statistics.pages_prefetched += entered.changed;
    ConfirmWithdrawal(device, range.lkey, withdrawn);
    Require(entered.complete || resident_only || request.flags == 0, EFAULT);
  }
}

uapi::Handle Serve(Context& context, const uapi::AllocMw& request) {
  DeviceState& device = context.device();
  Pd& pd = device.pds.Owned(context, request.pd);
  Require(request.type == IBV_MW_TYPE_1 || request.type == IBV_MW_TYPE_2);
  const auto kind =
      request.type == IBV_MW_TYPE_1 ? regs::KeyKind::kWindow1 : regs::KeyKind::kWindow2;
  const uint32_t key = NextKey(device);
  device.nic.Run(
      regs::Opcode::kSetKey, KeyIndex(key),
      {key_control::kTag(key) | key_control::kKind(kind) | key_control::kPd(pd.id), 0, 0, 0, 0});
  device.Trace("alloc_mw", "key={:#x} pd={} type={}", key, pd.id, request.type);
  device.keys.Add(KeyIndex(key), {&context, key, Use(pd), nullptr});
  return {key};
}

void Serve(Context& context, const uapi::DeallocMw& request) {
  DeviceState& device = context.device();
  Require(device.keys.Owned(context, KeyIndex(request.key)).window());
  FreeKey(device, request.key);
  device.keys.Remove(KeyIndex(request.key));
}

uapi::Handle Serve(Context& context, const uapi::AllocFastKey& request) {
  DeviceState& device = context.device();
  Require(!context.process()->remote(), EPERM);
  Pd& pd = device.pds.Owned(context, request.pd);
  auto pages = std::make_unique<FastPages>(device.host);
  const uint32_t key = NextKey(device);
  device.nic.Run(
      regs::Opcode::kSetKey, KeyIndex(key),
      {key_control::kTag(key) | key_control::kKind(regs::KeyKind::kRegion) | key_control::kFast(1) |
           key_control::kPd(pd.id) | key_control::kLevels(pages->table().levels()),
       0, 0, pages->table().root(), 0});
  device.Trace("alloc_mr", "key={:#x} pd={}", key, pd.id);
  device.keys.Add(KeyIndex(key), {&context, key, Use(pd), nullptr, std::move(pages)});
  return {key};
}

void Serve(Context& context, const uapi::MapFastKey& request) {
  const Key& key = context.device().keys.Owned(context, KeyIndex(request.key));
  Require(key.fast != nullptr);
  key.fast->Map(*context.process(), request.pages);
}

void Serve(Context& context, const uapi::InvalidateRange& request) {
  context.device().keys.ForEachOwned(context, [&](Key& key) {
    if (!key.region || &key.region->process() != context.process().get()) return;
    Withdrawn withdrawn;
    key.region->Withdraw(request.address, request.length, withdrawn);
    Invalidate(context.device(), key.key, withdrawn);
  });
}

}  // namespace belfry::driver
