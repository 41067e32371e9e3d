// An open device: the connection to the driver, and every object made through it.
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "sw/driver/connection.h"
#include "sw/verbs/gdma.h"
#include "sw/verbs/library_room.h"
#include "sw/verbs/mutex.h"

namespace belfry::verbs {

// Verbs report failure by errno and a null object, or by an errno value; callers read either.
inline std::nullptr_t NoObject(int error) {
  errno = error;
  return nullptr;
}

inline int Report(int error) {
  if (error != 0) errno = error;
  return error;
}

// A ring could not be mapped, for want of memory or of a descriptor.
struct RingUnavailable : std::bad_alloc {
  explicit RingUnavailable(int cause) : error(cause) {}
  int error;
};

int ErrorOf(const std::bad_alloc& failure);

// Runs a verb that allocates: C callers cannot catch.
template <typename Verb>
auto CatchingNoMemory(Verb verb) -> decltype(verb()) {
  try {
    return verb();
  } catch (const std::bad_alloc& failure) {
    if constexpr (std::is_pointer_v<decltype(verb())>) {
      return NoObject(ErrorOf(failure));
    } else {
      return Report(ErrorOf(failure));
    }
  }
}

// As libibverbs does it: `counter` is one of the public CQ, QP or SRQ `object`.
template <typename Object>
void Acknowledge(Object& object, uint32_t& counter, uint32_t events) {
  pthread_mutex_lock(&object.mutex);
  counter += events;
  pthread_cond_broadcast(&object.cond);
  pthread_mutex_unlock(&object.mutex);
}

// False for null.
bool IsParentDomain(ibv_pd* pd);

class Context : public ContextHeader {
 public:
  Context(std::unique_ptr<uapi::Connection> connection, std::unique_ptr<uapi::Channel> events,
          ibv_device* device, uint32_t completion_vectors);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  static Context& Of(ibv_context* context) {
    return static_cast<Context&>(*verbs_get_ctx(context));
  }

  // The first step of closing. As Connection::Close.
  [[nodiscard]] bool Disconnect() {
    async_events_.reset();  // first, or a waiter would take its end for the simulator's death
    return connection_->Close(device_events_delivered_);
  }
  void NoteDeviceEvent() { ++device_events_delivered_; }

  [[nodiscard]] uapi::Connection& driver() const { return *connection_; }
  [[nodiscard]] Doorbells doorbells() const { return Doorbells(*connection_); }
  [[nodiscard]] uapi::Channel& async_events() const { return *async_events_; }
  // The simulator's own thread would wait for ever.
  [[nodiscard]] bool may_wait() const { return context.async_fd >= 0; }
  // Keeps a QPN from being reused before its old QP has left the CQs.
  Mutex& qp_lifetime_mutex() { return qp_lifetime_mutex_; }

  // A missing ring gives an empty one. Throws std::bad_alloc.
  [[nodiscard]] Ring Map(const uapi::Ring& ring, uint32_t queue_id) const;
  int NextEvent(uapi::Channel& channel, uapi::Event& event) const;

  template <typename Object>
  void AwaitAcknowledgements(Object& object, const uint32_t& counter, uint32_t taken) const {
    if (!may_wait() || connection_->dead()) return;
    pthread_mutex_lock(&object.mutex);
    // A thread that is cancelled in the wait unwinds with the mutex held.
    const std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t*)> held(&object.mutex,
                                                                           pthread_mutex_unlock);
    while (static_cast<int32_t>(counter - taken) < 0)
      pthread_cond_wait(&object.cond, &object.mutex);
  }

  // Objects of a dead device can still be destroyed.
  template <typename Request>
  int Destroy(const Request& request, typename Request::Reply& reply) {
    const int error = connection_->Call(request, reply);
    return connection_->dead() ? 0 : error;
  }

  // For an object with events. If its destroyer is cancelled while it awaits acknowledgements, the
  // program may try again, by when the handle may be another object's. So `taken` stays with it.
  template <typename Request>
  int DestroyOnce(const Request& request, std::optional<uapi::EventsTaken>& taken) {
    if (taken) return 0;
    uapi::EventsTaken reply;
    const int error = Destroy(request, reply);
    if (error == 0) taken = reply;
    return error;
  }

  // The objects that another one needs, of those whose users the driver cannot count. Or null.
  using Uses = std::array<const void*, 2>;
  void SetUses(const void* object, const Uses& uses);
  [[nodiscard]] bool IsUsed(const void* object);

  // The object lives until Free, or until the device is closed. It uses its parent domain.
  template <typename Object>
  Object* Keep(std::unique_ptr<Object> object, Uses uses = {}) {
    Object* kept = object.get();
    if constexpr (requires { kept->pd; }) {
      if (IsParentDomain(kept->pd)) uses = {kept->pd};
    }
    const std::scoped_lock lock(objects_mutex_);
    objects_.emplace(kept, Kept{std::move(object), uses});
    CountUses(uses, 1);
    return kept;
  }
  // Makes and keeps the library's half of an object that the driver has just made. If memory runs
  // out, `undo` destroys the driver's half and the result is null.
  template <typename Undo, typename Make>
  auto Adopt(const Undo& undo, Make make) -> decltype(make().get()) {
    try {
      return Keep(make());
    } catch (const std::bad_alloc& failure) {
      connection_->Call(undo);
      return NoObject(ErrorOf(failure));
    }
  }
  // `object` is what Keep or Adopt returned.
  void Free(const void* object);

  // For objects that hold nothing but a handle.
  template <typename Request>
  int DestroyAndFree(const Request& request, const void* object) {
    typename Request::Reply ignored{};
    if (const int error = Destroy(request, ignored)) return Report(error);
    Free(object);
    return 0;
  }

 private:
  struct Kept {
    std::shared_ptr<void> object;
    Uses uses;
    int users = 0;
  };

  // Needs the lock.
  void CountUses(const Uses& uses, int change);

  // In the order in which they depend on one another.
  std::unique_ptr<uapi::Connection> connection_;
  std::unique_ptr<uapi::Channel> async_events_;
  std::unordered_map<const void*, Kept> objects_;
  Mutex objects_mutex_;
  Mutex qp_lifetime_mutex_;
  std::atomic<uint32_t> device_events_delivered_ = 0;
};

// Each file fills in the operations that <infiniband/verbs.h> calls through the context.
void InstallQueryOperations(verbs_context& operations);
void InstallDomainOperations(verbs_context& operations);
void InstallMemoryOperations(verbs_context& operations);
void InstallCqOperations(verbs_context& operations);
void InstallQpOperations(verbs_context& operations);
void InstallSrqOperations(verbs_context& operations);

// These know a completion channel only by its handle, which is 0 for none. Whoever made the channel
// counts its CQs.
ibv_cq_ex* CreateCq(ibv_context* context, const ibv_cq_init_attr_ex& init, uint32_t channel);
int DestroyCq(ibv_cq* cq);
// The program has taken one of the CQ's completion events.
void NoteCqEvent(ibv_cq* cq);
// The last use of the context by a thread that is handed this event.
void NoteAsyncEvent(ibv_context* context, ibv_async_event* event);

ibv_qp* CreateExtendedQp(ibv_context* context, ibv_qp_init_attr_ex* init);
// `size` is that of the caller's struct.
int QueryDevice(ibv_context* context, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size);
int QueryPort(ibv_context* context, uint8_t port, ibv_port_attr* attributes, size_t size);

}  // namespace belfry::verbs
