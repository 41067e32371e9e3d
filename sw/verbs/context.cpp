#include "sw/verbs/context.h"

#include "sw/verbs/provider.h"

namespace belfry::verbs {
namespace {

ibv_device* UnlistedDevice() {
  static ibv_device device = [] {
    ibv_device made{};
    made.node_type = IBV_NODE_CA;
    made.transport_type = IBV_TRANSPORT_IB;
    std::strcpy(made.name, "belfry");
    return made;
  }();
  return &device;
}

}  // namespace

int ErrorOf(const std::bad_alloc& failure) {
  const auto* const ring = dynamic_cast<const RingUnavailable*>(&failure);
  return ring != nullptr ? ring->error : ENOMEM;
}

Context::Context(std::unique_ptr<uapi::Connection> connection,
                 std::unique_ptr<uapi::Channel> events, ibv_device* device,
                 uint32_t completion_vectors)
    : ContextHeader{}, connection_(std::move(connection)), async_events_(std::move(events)) {
  sz = sizeof(verbs_context);
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;  // NOLINT(performance-no-int-to-ptr)
  context.device = device;
  context.async_fd = async_events_->descriptor();
  context.cmd_fd = context.async_fd;  // takes no commands, but programs expect it to be open
  context.num_comp_vectors = static_cast<int>(completion_vectors);
  InstallQueryOperations(*this);
  InstallDomainOperations(*this);
  InstallMemoryOperations(*this);
  InstallCqOperations(*this);
  InstallQpOperations(*this);
  InstallSrqOperations(*this);
}

// A parent domain's allocator is given that domain when it frees a queue's memory.
Context::~Context() {
  std::erase_if(objects_, [](const auto& entry) { return entry.second.users == 0; });
}

Ring Context::Map(const uapi::Ring& ring, uint32_t queue_id) const {
  if (ring.bytes == 0) return {};
  auto mapped = connection_->MapRing(ring);
  if (!mapped) throw RingUnavailable(errno);
  return {std::move(mapped), ring.bus_address, queue_id};
}

int Context::NextEvent(uapi::Channel& channel, uapi::Event& event) const {
  return may_wait() ? channel.Wait(event) : channel.Take(event);
}

void Context::SetUses(const void* object, const Uses& uses) {
  const std::scoped_lock lock(objects_mutex_);
  const auto found = objects_.find(object);
  if (found == objects_.end()) return;
  CountUses(std::exchange(found->second.uses, uses), -1);
  CountUses(uses, 1);
}

bool Context::IsUsed(const void* object) {
  const std::scoped_lock lock(objects_mutex_);
  const auto found = objects_.find(object);
  return found != objects_.end() && found->second.users != 0;
}

void Context::CountUses(const Uses& uses, int change) {
  for (const void* used : uses) {
    if (const auto found = objects_.find(used); found != objects_.end())
      found->second.users += change;
  }
}

void Context::Free(const void* object) {
  SetUses(object, {});
  // A simulator that was killed has not taken back the events that name the object.
  if (may_wait() && connection_->dead()) return;
  std::unique_lock lock(objects_mutex_);
  const auto removed = objects_.extract(object);
  lock.unlock();  // a destructor may call the driver
}

ibv_context* OpenContext(std::unique_ptr<uapi::Connection> connection, ibv_device* device) {
  return CatchingNoMemory([&]() -> ibv_context* {
    uapi::QueryDevice::Reply limits;
    if (const int error = connection->Call(uapi::QueryDevice{}, limits)) return NoObject(error);
    auto events = connection->OpenChannel(uapi::ChannelKind::kAsync);
    if (!events) return nullptr;
    auto context = std::make_unique<Context>(std::move(connection), std::move(events),
                                             device != nullptr ? device : UnlistedDevice(),
                                             limits.completion_vectors);
    return &context.release()->context;
  });
}

void RingDoorbell(ibv_context* context, uint32_t offset, uint64_t value) {
  Context::Of(context).driver().RingDoorbell(offset, value);
}

extern "C" int ibv_close_device(ibv_context* context) {
  delete &Context::Of(context);
  return 0;
}

}  // namespace belfry::verbs
