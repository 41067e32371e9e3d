// Gives the rdma_* functions of sw/cm/api this process's devices.
#include <pthread.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "sw/cm/api/library.h"
#include "sw/preload/rdma_cm_node.h"
#include "sw/server/client.h"

namespace belfry::cm::api {
namespace {

// Never destroyed, because a thread may wait for an event until the process ends. The child of a
// fork starts afresh.
struct Instance {
  std::mutex mutex;
  Library* library = nullptr;
};

Instance*& TheInstance() {
  static Instance* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { TheInstance() = new Instance; });
    return new Instance;
  }();
  return instance;
}

std::vector<ibv_context*> OpenDevices() {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(Made(ibv_get_device_list(&count)),
                                                                  ibv_free_device_list);
  std::vector<ibv_context*> contexts;
  for (ibv_device* const device : std::span(list.get(), count)) {
    ibv_context* const context = ibv_open_device(device);
    if (context == nullptr) {
      const int error = errno;
      for (ibv_context* const opened : contexts) ibv_close_device(opened);
      throw Refusal(error);
    }
    contexts.push_back(context);
  }
  return contexts;
}

}  // namespace

Library& TheLibrary() {
  Instance& instance = *TheInstance();
  const std::scoped_lock lock(instance.mutex);
  if (instance.library == nullptr) instance.library = new Library(OpenDevices());
  return *instance.library;
}

void NoteListening() { client::ReportListening(); }

// perftest counts on a connection taking longer to set up than its server takes to listen.
void LetPeerListen() { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

}  // namespace belfry::cm::api

namespace belfry::preload {

// librdmacm's functions are replaced above, so nothing needs its node.
int OpenRdmaCm() {
  errno = ENODEV;
  return -1;
}

ssize_t WriteRdmaCm(int /*descriptor*/, std::span<const std::byte> /*command*/) {
  return OpenRdmaCm();
}

}  // namespace belfry::preload
