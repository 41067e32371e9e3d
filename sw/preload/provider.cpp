#include "sw/preload/provider.h"

#include <fcntl.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "sw/preload/rdma_core.h"
#include "sw/server/client.h"
#include "sw/verbs/mutex.h"
#include "sw/verbs/provider.h"
#include "sw/verbs/queue_pair.h"

// The ibv_* functions in this file are those of sw/verbs, which the library does not export.

namespace belfry::preload {
namespace {

using protocol::PipeKind;
using verbs::NoObject;

constinit std::atomic<bool> has_rdma_core = false;

// Keeps errno.
void Explain(const std::string& what) {
  const int saved = errno;
  std::fprintf(stderr, "belfry: %s: %s\n", program_invocation_short_name, what.c_str());
  errno = saved;
}

std::string Describe(int error) {
  if (error == EACCES) return "the simulator belongs to another user, and serves only that user";
  if (error == ENOENT || error == ECONNREFUSED) return "the simulator has ended";
  if (error == EPROTONOSUPPORT) return "the simulator is another version of belfry";
  if (error == EMFILE) return "too many open files (see `ulimit -n`)";
  if (error == EUSERS) return "all of its contexts are in use";
  return std::generic_category().message(error);
}

class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;

 private:
  int before_ = 0;
};

// ---- Contexts -----------------------------------------------------------------------------------

// The contexts that are in memory, by their nodes.
class Contexts {
 public:
  void Add(int node, ibv_context* context) {
    const std::scoped_lock lock(mutex_);
    if (by_inode_ == nullptr) by_inode_ = new Map;
    (*by_inode_)[InodeOf(node)] = context;
  }
  void Remove(const ibv_context* context) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(*by_inode_, [&](const auto& entry) { return entry.second == context; });
  }
  ibv_context* Find(int node) {
    const std::scoped_lock lock(mutex_);
    if (by_inode_ == nullptr) return nullptr;
    const auto found = by_inode_->find(InodeOf(node));
    return found == by_inode_->end() ? nullptr : found->second;
  }

 private:
  using Map = std::map<uint32_t, ibv_context*>;

  static uint32_t InodeOf(int node) {
    uint32_t inode = 0;
    client::KindOf(node, &inode);
    return inode;
  }

  verbs::Mutex mutex_;
  Map* by_inode_ = nullptr;  // never destroyed: a program may close its device from an exit handler
};

constinit Contexts contexts;

ibv_qp* CreateExtendedQp(ibv_context* context, ibv_qp_init_attr_ex* init) {
  ibv_qp* const qp = verbs::CreateExtendedQp(context, init);
  if (qp != nullptr && ibv_qp_to_qp_ex(qp) != nullptr) MarkExtended(verbs::QueuePair::Of(qp));
  return qp;
}

ibv_context* OpenDevice(ibv_device* device, int node) {
  const Uncancellable uncancellable;
  return verbs::CatchingNoMemory([&]() -> ibv_context* {
    const auto host = std::strtoul(device->name + std::strlen("belfry"), nullptr, 10);
    std::unique_ptr<uapi::Connection> connection = NoObject(EMFILE);  // see OpenDeviceNode
    if (client::KindOf(node) == PipeKind::kDevice) {
      connection = client::Connect(static_cast<unsigned>(host));
    }
    std::unique_ptr<ibv_context, int (*)(ibv_context*)> context(
        connection ? verbs::OpenContext(std::move(connection), device) : nullptr, ibv_close_device);
    if (!context) {
      const int error = errno;
      Explain("cannot open " + std::string(device->name) + ": " + Describe(error));
      return NoObject(error);
    }
    verbs_get_ctx(context.get())->create_qp_ex = CreateExtendedQp;
    contexts.Add(node, context.get());
    return context.release();
  });
}

void CloseDevice(ibv_context* context) {
  const Uncancellable uncancellable;
  if (!verbs::Context::Of(context).Disconnect()) {
    // A waiter may be handed an event yet, and libibverbs then looks at its object and the context.
    close(std::exchange(context->cmd_fd, -1));
    return;
  }
  contexts.Remove(context);
  ReleaseContext(context);
  ibv_close_device(context);
}

// ---- Operations that differ from their public functions -----------------------------------------

// The library has zeroed its struct, which may be shorter or longer than ours.
int QueryPort(ibv_context* context, uint8_t port, ibv_port_attr* attributes) {
  constexpr size_t kBytes = offsetof(ibv_port_attr, port_cap_flags2) + sizeof(uint16_t);
  return verbs::QueryPort(context, port, attributes, kBytes);
}

// Without netlink the library takes Linux for one whose fork could steal a pinned page. So after
// ibv_fork_init it has just hidden the range from children, who would crash on it.
void ShowToChildren(ibv_context* context, void* address, size_t length) {
  if (!HidesPagesFromChildren(context)) return;
  const auto page = static_cast<uintptr_t>(getpagesize());
  const uintptr_t offset = std::bit_cast<uintptr_t>(address) % page;
  madvise(static_cast<std::byte*>(address) - offset, offset + length, MADV_DOFORK);
}

ibv_mr* RegisterRegion(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  if ((access & IBV_ACCESS_ON_DEMAND) == 0) ShowToChildren(pd->context, address, length);
  return ibv_reg_mr_iova2(pd, address, length, iova, access);
}

ibv_mr* RegisterDescribedRegion(ibv_pd* pd, RegionAttributes* region) {
  const uint64_t others = region->fields & ~RegionAttributes::kHasIova;
  if (others != RegionAttributes::kHasAddress) return NoObject(others == 0 ? EINVAL : EOPNOTSUPP);
  const uint64_t iova = (region->fields & RegionAttributes::kHasIova) != 0
                            ? region->iova
                            : std::bit_cast<uint64_t>(region->address);
  return RegisterRegion(pd, region->address, region->length, iova,
                        static_cast<unsigned>(region->access));
}

int ReregisterRegion(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access) {
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) ShowToChildren(mr->context, address, length);
  return ibv_rereg_mr(mr, flags, pd, address, length, access);
}

ibv_cq_ex* CreateExtendedCq(ibv_context* context, ibv_cq_init_attr_ex* init) {
  const uint32_t channel = init->channel != nullptr ? client::ChannelOf(init->channel->fd) : 0;
  if (init->channel != nullptr && channel == 0) return NoObject(EBADF);
  return verbs::CreateCq(context, *init, channel);
}

ibv_cq* CreateCq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) {
  ibv_cq_init_attr_ex init{.cqe = static_cast<uint32_t>(entries),
                           .channel = channel,
                           .comp_vector = static_cast<uint32_t>(vector)};
  return ibv_cq_ex_to_cq(CreateExtendedCq(context, &init));
}

constexpr Operations kOperations{
    .open_device = OpenDevice,
    .close_device = CloseDevice,
    .query_device = verbs::QueryDevice,
    .query_port = QueryPort,
    .async_event = verbs::NoteAsyncEvent,
    .alloc_pd = ibv_alloc_pd,
    .dealloc_pd = ibv_dealloc_pd,
    .reg_mr = RegisterRegion,
    .reg_mr_ex = RegisterDescribedRegion,
    .rereg_mr = ReregisterRegion,
    .dereg_mr = ibv_dereg_mr,
    .create_cq = CreateCq,
    .create_cq_ex = CreateExtendedCq,
    .cq_event = verbs::NoteCqEvent,
    .resize_cq = ibv_resize_cq,
    .destroy_cq = verbs::DestroyCq,
    .create_srq = ibv_create_srq,
    .modify_srq = ibv_modify_srq,
    .query_srq = ibv_query_srq,
    .destroy_srq = ibv_destroy_srq,
    .create_qp = ibv_create_qp,
    .modify_qp = ibv_modify_qp,
    .query_qp = ibv_query_qp,
    .query_ece = ibv_query_ece,
    .set_ece = ibv_set_ece,
    .destroy_qp = ibv_destroy_qp,
    .create_ah = ibv_create_ah,
    .destroy_ah = ibv_destroy_ah,
    .attach_mcast = ibv_attach_mcast,
    .detach_mcast = ibv_detach_mcast,
};

ssize_t Refuse(int error) {
  errno = error;
  return -1;
}

}  // namespace

void NoteRdmaCore() noexcept { has_rdma_core = true; }

int OfferDevices() {
  const Uncancellable uncancellable;
  std::vector<client::DeviceEntry> devices;
  int error = client::ListDevices(devices);
  if (error == 0) {
    try {
      const Registration registration = RegisterProvider(kOperations);
      for (const std::string& mismatch : registration.mismatches) {
        Explain("no device, because Belfry cannot work under " + mismatch);
      }
      if (registration.libraries == 0 && has_rdma_core) {
        Explain("no device, because libibverbs is linked statically: link with libibverbs.so");
      }
      return 0;
    } catch (const std::system_error& failure) {
      error = failure.code().value();
    }
  }
  Explain("no device: " + Describe(error));
  return static_cast<int>(Refuse(error));
}

// The node only names a context. Requests go over the socket that opening the device makes.
int OpenDeviceNode() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    // libibverbs would replace this errno, so if we can, we let OpenDevice do the refusing.
    const int error = errno;
    if (const int other = open("/dev/null", O_RDONLY | O_CLOEXEC); other >= 0) return other;
    Explain("cannot open a device: " + Describe(error));
    return static_cast<int>(Refuse(error));
  }
  Descriptor node(ends[0]);
  const Descriptor writer(ends[1]);
  return fchmod(node.get(), protocol::ModeOf(PipeKind::kDevice)) == 0 ? node.Release() : -1;
}

// libibverbs sends one command itself. It leaves all others to the provider.
ssize_t WriteDeviceNode(int node, std::span<const std::byte> command) {
  struct {
    ib_uverbs_cmd_hdr header;
    ib_uverbs_create_comp_channel body;
  } request{};
  if (command.size() < sizeof request.header) return Refuse(EINVAL);
  std::memcpy(&request, command.data(), std::min(command.size(), sizeof request));
  if (request.header.command != IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL) return Refuse(EOPNOTSUPP);
  ibv_context* const context = contexts.Find(node);
  if (context == nullptr || request.body.response == 0) return Refuse(EINVAL);

  const auto channel =
      verbs::Context::Of(context).driver().OpenChannel(uapi::ChannelKind::kCompletion);
  if (!channel) return -1;
  std::bit_cast<ib_uverbs_create_comp_channel_resp*>(request.body.response)->fd =
      static_cast<uint32_t>(channel->Release());
  return std::ssize(command);
}

}  // namespace belfry::preload
