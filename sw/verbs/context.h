// An open device: the connection to the driver, and every object made through it.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "sw/driver/connection.h"
#include "sw/verbs/gdma.h"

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

// Runs a verb that allocates: C callers cannot catch.
template <typename Verb>
auto CatchingNoMemory(Verb verb) -> decltype(verb()) {
  try {
    return verb();
  } catch (const std::bad_alloc&) {
    if constexpr (std::is_pointer_v<decltype(verb())>) {
      return NoObject(ENOMEM);
    } else {
      return Report(ENOMEM);
    }
  }
}

// Counts the events of one object that the application has acknowledged.
class Acknowledgements {
 public:
  void Add(uint32_t events);
  void WaitFor(uint32_t events);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  uint32_t count_ = 0;
};

class Context : public verbs_context {
 public:
  Context(std::unique_ptr<uapi::Connection> connection, std::unique_ptr<uapi::Channel> events,
          ibv_device* device, uint32_t completion_vectors);

  static Context& Of(ibv_context* context) {
    return static_cast<Context&>(*verbs_get_ctx(context));
  }

  [[nodiscard]] uapi::Connection& driver() const { return *connection_; }
  [[nodiscard]] Doorbells doorbells() const { return Doorbells(*connection_); }
  [[nodiscard]] uapi::Channel& async_events() const { return *async_events_; }
  // The simulator's own thread would wait for ever.
  [[nodiscard]] bool may_wait() const { return context.async_fd >= 0; }
  // Keeps a QPN from being reused before its old QP has left the CQs.
  std::mutex& qp_lifetime_mutex() { return qp_lifetime_mutex_; }

  // A missing ring gives an empty one. Throws std::bad_alloc.
  [[nodiscard]] Ring Map(const uapi::Ring& ring, uint32_t queue_id) const;
  int NextEvent(uapi::Channel& channel, uapi::Event& event) const;
  void AwaitAcknowledgements(Acknowledgements& acknowledged, uint32_t taken) const;

  // Objects of a dead device can still be destroyed.
  template <typename Request>
  int Destroy(const Request& request, typename Request::Reply& reply) {
    const int error = connection_->Call(request, reply);
    return connection_->dead() ? 0 : error;
  }

  // The object lives until Free, or until the device is closed.
  template <typename Object>
  Object* Keep(std::unique_ptr<Object> object) {
    Object* kept = object.get();
    const std::scoped_lock lock(objects_mutex_);
    objects_.emplace(kept, std::move(object));
    return kept;
  }
  // Makes and keeps the library's half of an object that the driver has just made. If memory runs
  // out, `undo` destroys the driver's half and the result is null.
  template <typename Undo, typename Make>
  auto Adopt(const Undo& undo, Make make) -> decltype(make().get()) {
    try {
      return Keep(make());
    } catch (const std::bad_alloc&) {
      connection_->Call(undo);
      return NoObject(ENOMEM);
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
  // In the order in which they depend on one another.
  std::unique_ptr<uapi::Connection> connection_;
  std::unique_ptr<uapi::Channel> async_events_;
  std::unordered_map<const void*, std::shared_ptr<void>> objects_;
  std::mutex objects_mutex_;
  std::mutex qp_lifetime_mutex_;
};

// Each file fills in the operations that <infiniband/verbs.h> calls through the context.
void InstallQueryOperations(verbs_context& operations);
void InstallMemoryOperations(verbs_context& operations);
void InstallCqOperations(verbs_context& operations);
void InstallQpOperations(verbs_context& operations);
void InstallSrqOperations(verbs_context& operations);

}  // namespace belfry::verbs
