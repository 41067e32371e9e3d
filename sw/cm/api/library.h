// The state behind the rdma_* functions of one process: its devices, channels and ids.
#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "sw/cm/uapi.h"
#include "sw/driver/connection.h"
#include "sw/driver/refusal.h"

namespace belfry::cm::api {

using driver::Refusal;
using driver::Require;

class Library;

struct Device {
  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;  // for ids that name none
  uint8_t max_reads = 0;
};

struct Channel : rdma_event_channel {
  std::unique_ptr<uapi::Channel> events;
  std::atomic<bool> routed = false;  // one of its ids has resolved a route
};

struct Group {
  void* context = nullptr;
  bool send_only = false;
  bool attached = false;
};

struct Id : rdma_cm_id {
  static Id& Of(rdma_cm_id* id) { return static_cast<Id&>(*id); }

  Library* library = nullptr;
  uint32_t handle = 0;
  Device* device = nullptr;
  std::shared_ptr<Channel> queue;
  bool synchronous = false;
  ibv_sa_path_rec path{};
  // Offered when the program gives no parameters: the peer's wish, within the device's limit.
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  ibv_ece local_ece{};
  ibv_ece remote_ece{};
  std::optional<ibv_qp_init_attr> endpoint_qp;  // of a listening endpoint, for its requests
  std::mutex qp_mutex;  // an event may change the QP while another thread destroys it

  // The library's mutex guards these.
  std::map<uint32_t, Group> groups;
  unsigned unacknowledged = 0;
};

struct Event : rdma_cm_event {
  Id* debtor = nullptr;  // whose destruction waits for the acknowledgement
  request::PrivateData data;
};

class Library {
 public:
  // Takes the contexts, whether or not it throws.
  explicit Library(const std::vector<ibv_context*>& contexts);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  [[nodiscard]] uapi::Connection& driver() const;
  // Inside the simulator, only a synchronous id waits.
  [[nodiscard]] bool may_wait() const { return devices_.front().context->async_fd >= 0; }
  std::mutex& mutex() { return mutex_; }

  template <typename Request>
  typename Request::Reply Call(const Request& request) const {
    typename Request::Reply reply{};
    const int error = driver().Call(request, reply);
    Require(error == 0, error);
    return reply;
  }

  std::shared_ptr<Channel> OpenChannel() const;
  // For the channels that the program owns. A thread that waits on one keeps it open.
  rdma_event_channel* Publish(std::shared_ptr<Channel> channel);
  void Retract(const rdma_event_channel* channel);
  // Also finds the private channel of a synchronous id.
  std::shared_ptr<Channel> Find(const rdma_event_channel* channel);

  Id& CreateId(const rdma_event_channel* channel, void* context, rdma_port_space space,
               ibv_qp_type type);
  void DestroyId(Id& id);
  void Migrate(Id& id, const rdma_event_channel* channel);
  // Programs use id->pd as soon as the id has a device, so this gives it the default one.
  void SetRoute(Id& id, const request::Route& route);

  // events.cpp
  Event* NextEvent(Channel& channel, bool wait);
  void Acknowledge(Event* event);
  // For a synchronous id: awaits the outcome of its operation, and throws if that is a failure.
  void Complete(Id& id);
  void DropHeldEvent(Id& id);

 private:
  Id& Adopt(uint32_t handle, std::shared_ptr<Channel> queue, void* context, rdma_port_space space,
            ibv_qp_type type);
  std::unique_ptr<Event> Fetch(Channel& channel, uint32_t handle, request::Event& details);
  void AttachToGroup(Id& id, uint32_t group, Event& event);
  void Close();

  std::vector<Device> devices_;
  std::mutex mutex_;
  std::condition_variable acknowledged_;
  std::map<const rdma_event_channel*, std::shared_ptr<Channel>> channels_;
  std::map<uint32_t, std::unique_ptr<Id>> ids_;
};

// The program defines these three: sw/preload for applications, local.cpp for the simulator.
Library& TheLibrary();
void NoteListening();
void LetPeerListen();

// C callers cannot catch: a failure becomes errno, with -1 or a null pointer.
template <typename Work>
auto Guarded(Work work) {
  constexpr bool kMakes = std::is_pointer_v<decltype(work())>;
  int error = ENOMEM;
  try {
    if constexpr (kMakes) {
      return work();
    } else {
      work();
      return 0;
    }
  } catch (const Refusal& refusal) {
    error = refusal.code().value();
  } catch (const std::bad_alloc&) {
  }
  errno = error;
  if constexpr (kMakes) {
    return decltype(work()){};
  } else {
    return -1;
  }
}

// For the results of verbs, and of other rdma_* functions.
inline void Check(int result) { Require(result == 0, result > 0 ? result : errno); }
template <typename Object>
Object* Made(Object* object) {
  if (object == nullptr) throw Refusal(errno);
  return object;
}

// Takes IPv4, and the forms of IPv6 that stand for it. No address means any.
request::Endpoint EndpointOf(const sockaddr* address);

// queues.cpp. These do nothing for an id that has no QP.
void StartQp(Id& id, std::optional<uint8_t> responder_resources = {},
             std::optional<uint8_t> initiator_depth = {});
void FailQp(Id& id);

}  // namespace belfry::cm::api
