#include "sw/server/client.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <new>
#include <set>

#include "sw/server/protocol.h"

namespace belfry::client {
namespace {

using namespace std::chrono_literals;
using protocol::BytesOf;
using protocol::DoorbellQueue;
using protocol::Header;
using protocol::Operation;

constexpr unsigned kMaxDevices = 64;
// A spinning poller yields each time and sleeps now and then, so the simulator gets a processor.
constexpr auto kSpinningGap = 50us;
constexpr unsigned kSpinsPerNap = 16;
constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 100'000};
constexpr timespec kArpPause{.tv_sec = 0, .tv_nsec = 5'000'000};

void* RawMap(void* address, size_t size, int flags, int descriptor) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(
      syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags, descriptor, 0));
}

// Something that the child of a fork must not share with its parent.
class ForkAware {
 public:
  ForkAware(const ForkAware&) = delete;
  ForkAware& operator=(const ForkAware&) = delete;

 protected:
  ForkAware() = default;
  virtual ~ForkAware() = default;
  virtual void AfterFork() = 0;

  void Enrol() {
    const std::scoped_lock lock(Registry().mutex);
    Registry().members.insert(this);
  }
  void Withdraw() {
    const std::scoped_lock lock(Registry().mutex);
    Registry().members.erase(this);
  }

 private:
  struct Members {
    std::mutex mutex;
    std::set<ForkAware*> members;
  };

  // Never destroyed, because a program may close its device from an exit handler.
  static Members& Registry() {
    static Members* const registry = [] {
      pthread_atfork([] { Registry().mutex.lock(); }, [] { Registry().mutex.unlock(); },
                     [] {
                       for (ForkAware* member : Registry().members) member->AfterFork();
                       Registry().mutex.unlock();
                     });
      return new Members;
    }();
    return *registry;
  }
};

class SharedMemory final : public uapi::MappedRing, ForkAware {
 public:
  static std::unique_ptr<SharedMemory> Map(const Descriptor& file, size_t size) {
    void* const address = RawMap(nullptr, size, MAP_SHARED, file.get());
    return address == MAP_FAILED ? nullptr : std::make_unique<SharedMemory>(address, size);
  }

  SharedMemory(void* address, size_t size) : bytes_(static_cast<std::byte*>(address), size) {
    Enrol();
  }
  ~SharedMemory() override {
    Withdraw();
    syscall(SYS_munmap, bytes_.data(), bytes_.size());
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

 private:
  void AfterFork() override {
    RawMap(bytes_.data(), bytes_.size(), MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1);
  }

  std::span<std::byte> bytes_;
};

struct Answer {
  int error = 0;
  bool lost = false;  // the simulator has gone, or has dropped us
  size_t bytes = 0;
  Descriptor descriptor;
};

Answer Ask(int socket, Operation operation, uint32_t argument,
           std::span<const std::byte> request = {}, std::span<std::byte> reply = {},
           std::span<const int> descriptors = {}) {
  // A thread cancelled between a request and its reply would leave that reply to the next caller.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  Header header{.operation = operation,
                .argument = argument,
                .reply_bytes = static_cast<uint32_t>(reply.size())};
  protocol::Status status = 0;
  protocol::Received received;
  if (protocol::Send(socket, BytesOf(header), request, descriptors)) {
    received = protocol::Receive(socket, BytesOf(status), reply);
  }
  pthread_setcancelstate(cancel_state, nullptr);
  if (received.bytes < std::ssize(BytesOf(status))) return {.error = EIO, .lost = true};
  const bool brings_descriptor = operation == Operation::kOpen ||
                                 operation == Operation::kMapRing || operation == Operation::kWatch;
  if (status == 0 && brings_descriptor && !received.descriptors[0].valid()) status = EMFILE;
  return {.error = status,
          .bytes = static_cast<size_t>(received.bytes) - sizeof status,
          .descriptor = std::move(received.descriptors[0])};
}

// One for all connections: any request can make the hardware run, which it must not do while
// another thread has pages in transit. The child of a fork gets a new one.
std::recursive_mutex& CallMutex() {
  static std::recursive_mutex* mutex = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&CallMutex()) std::recursive_mutex; });
    return new std::recursive_mutex;
  }();
  return *mutex;
}

class SocketChannel final : public uapi::Channel {
 public:
  SocketChannel(uapi::Connection& connection, uapi::ChannelKind kind, uint32_t handle,
                Descriptor signal)
      : connection_(connection),
        handle_(handle),
        signal_(std::move(signal)),
        fatal_owed_(kind == uapi::ChannelKind::kAsync) {}
  ~SocketChannel() override { connection_.Call(uapi::DestroyChannel{handle_}); }

  [[nodiscard]] uint32_t handle() const override { return handle_; }
  [[nodiscard]] int descriptor() const override { return signal_.get(); }
  int Wait(uapi::Event& event) override { return Get(event, 0); }
  int Take(uapi::Event& event) override { return Get(event, MSG_DONTWAIT); }

 private:
  // Peeking obeys the program's O_NONBLOCK and SA_RESTART, as reading a kernel's channel does.
  int Get(uapi::Event& event, int flags) {
    while (!connection_.dead()) {
      char byte = 0;
      const ssize_t peeked = recv(signal_.get(), &byte, 1, MSG_PEEK | flags);
      if (peeked < 0 && errno != ECONNRESET) return errno;
      const int error = connection_.Call(uapi::TakeEvent{handle_}, event);
      if (error != EAGAIN && !connection_.dead()) return error;
      if (peeked <= 0) break;
    }
    if (!fatal_owed_.exchange(false)) return EIO;
    event = {.type = IBV_EVENT_DEVICE_FATAL};
    return 0;
  }

  uapi::Connection& connection_;
  uint32_t handle_;
  Descriptor signal_;
  std::atomic<bool> fatal_owed_;
};

class SocketConnection final : public uapi::Connection, ForkAware {
 public:
  SocketConnection(Descriptor socket, std::unique_ptr<SharedMemory> queue)
      : socket_(std::move(socket)),
        memory_(std::move(queue)),
        queue_(*reinterpret_cast<DoorbellQueue*>(memory_->bytes().data())) {
    Enrol();
  }
  ~SocketConnection() override { Withdraw(); }

  std::unique_ptr<uapi::MappedRing> MapRing(uapi::Ring ring) override {
    const Answer answer = AskLocked(Operation::kMapRing, ring.id);
    if (answer.error == 0) return SharedMemory::Map(answer.descriptor, ring.bytes);
    errno = answer.error;
    return nullptr;
  }

  std::unique_ptr<uapi::Channel> OpenChannel(uapi::ChannelKind kind) override {
    uapi::Handle channel;
    int error = Call(uapi::CreateChannel{kind}, channel);
    if (error == 0) {
      Answer answer = AskLocked(Operation::kWatch, channel.handle);
      error = answer.error;
      if (error == 0) {
        return std::make_unique<SocketChannel>(*this, kind, channel.handle,
                                               std::move(answer.descriptor));
      }
      Call(uapi::DestroyChannel{channel.handle});
    }
    errno = error;
    return nullptr;
  }

  void RingDoorbell(uint32_t offset, uint64_t value) override {
    if (dead()) return;
    const std::scoped_lock lock(doorbell_mutex_);
    while (produced_ - queue_.consumed.load(std::memory_order_acquire) >= DoorbellQueue::kEntries) {
      Nap();
      if (dead()) return;
    }
    DoorbellQueue::Entry& entry = queue_.entries[produced_ % DoorbellQueue::kEntries];
    entry.offset.store(offset, std::memory_order_relaxed);
    entry.value.store(value, std::memory_order_relaxed);
    queue_.produced.store(++produced_);
    if (queue_.sleeping.load() != 0 && queue_.sleeping.exchange(0) != 0) {
      Header wake{.operation = Operation::kWake};
      if (!protocol::Send(socket_.get(), BytesOf(wake))) dead_ = true;
    }
  }

  void Idle() override {
    thread_local std::chrono::steady_clock::time_point last_return;
    thread_local unsigned spins = 0;
    const bool spinning = std::chrono::steady_clock::now() - last_return < kSpinningGap;
    if (!spinning) {
      spins = 0;
      AwaitHangUp({});
    } else if (++spins % kSpinsPerNap == 0) {
      Nap();
    }
    sched_yield();
    last_return = std::chrono::steady_clock::now();
  }

  [[nodiscard]] bool dead() const override { return dead_.load(std::memory_order_relaxed); }

 protected:
  int Exchange(uapi::Kind kind, std::span<const std::byte> request,
               std::span<std::byte> reply) override {
    if (kind == uapi::Kind::kBeginMappingChange || kind == uapi::Kind::kEndMappingChange) {
      return Bracket(kind, request, reply);
    }
    const auto ask = [&] {
      return AskLocked(Operation::kCall, static_cast<uint32_t>(kind), request, reply).error;
    };
    int error = ask();
    // The simulator cannot wait for ARP inside a request, so the caller does.
    for (; error == EINPROGRESS; error = ask()) AwaitHangUp(kArpPause);
    return error;
  }

 private:
  // Keeps other threads' requests out from a Begin to its End.
  int Bracket(uapi::Kind kind, std::span<const std::byte> request, std::span<std::byte> reply) {
    const std::scoped_lock lock(CallMutex());
    const int error =
        AskLocked(Operation::kCall, static_cast<uint32_t>(kind), request, reply).error;
    if (kind == uapi::Kind::kBeginMappingChange && error == 0) {
      ++open_changes_;
      CallMutex().lock();
    } else if (kind == uapi::Kind::kEndMappingChange && open_changes_ != 0) {
      --open_changes_;
      CallMutex().unlock();
    }
    return error;
  }

  Answer AskLocked(Operation operation, uint32_t argument, std::span<const std::byte> request = {},
                   std::span<std::byte> reply = {}) {
    if (dead()) return {.error = EIO};
    const std::scoped_lock lock(CallMutex());
    Answer answer = Ask(socket_.get(), operation, argument, request, reply);
    if (answer.lost) dead_ = true;
    return answer;
  }

  void Nap() { AwaitHangUp(kNap); }

  void AwaitHangUp(const timespec& timeout) {
    const int saved = errno;
    pollfd watched{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
    if (ppoll(&watched, 1, &timeout, nullptr) > 0) dead_ = true;
    errno = saved;
  }

  // Holding the socket would keep a dead parent's objects alive.
  void AfterFork() override {
    dead_ = true;
    open_changes_ = 0;
    socket_.Close();
  }

  Descriptor socket_;
  std::unique_ptr<SharedMemory> memory_;
  DoorbellQueue& queue_;
  unsigned open_changes_ = 0;  // each holds CallMutex once
  std::mutex doorbell_mutex_;
  uint32_t produced_ = 0;
  std::atomic<bool> dead_ = false;
};

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

}  // namespace

int ListDevices(std::vector<DeviceEntry>& devices) {
  devices.clear();
  const std::string path = Variable(protocol::kSocketVariable);
  const std::string only = Variable(protocol::kHostVariable);
  const int error = path.empty() ? 0 : ListDevicesAt(path, devices);
  std::erase_if(devices, [&](const DeviceEntry& device) {
    return !only.empty() && only != std::to_string(device.host);
  });
  return error;
}

int ListDevicesAt(const std::string& socket_path, std::vector<DeviceEntry>& devices) {
  devices.clear();
  const Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return errno;
  std::array<protocol::ListedDevice, kMaxDevices> listed{};
  const Answer answer = Ask(socket.get(), Operation::kList, 0, {}, BytesOf(listed));
  if (answer.error != 0) return answer.error;

  const std::string folder = socket_path.substr(0, socket_path.rfind('/') + 1);
  for (unsigned host = 0; host < answer.bytes / sizeof listed[0]; ++host) {
    const std::string name = "belfry" + std::to_string(host);
    devices.push_back({host, name, listed.at(host).guid, folder + name});
  }
  return 0;
}

int DescribeDevice(const std::string& socket_path, unsigned host, std::string& line) {
  const Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return errno;
  line.resize(uapi::kMaxMessageBytes);
  const Answer answer =
      Ask(socket.get(), Operation::kStatus, host, {}, std::as_writable_bytes(std::span(line)));
  line.resize(answer.bytes);
  return answer.error;
}

std::unique_ptr<uapi::Connection> Connect(unsigned host) {
  return ConnectAt(Variable(protocol::kSocketVariable), host);
}

std::unique_ptr<uapi::Connection> ConnectAt(const std::string& socket_path, unsigned host) {
  Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return nullptr;
  const Descriptor folder(open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC));
  const Descriptor memory(folder.valid() ? openat(folder.get(), "mem", O_RDWR | O_CLOEXEC) : -1);
  if (!memory.valid()) return nullptr;
  const Answer answer =
      Ask(socket.get(), Operation::kOpen, host, {}, {}, std::array{folder.get(), memory.get()});
  if (answer.error != 0) {
    errno = answer.error;
    return nullptr;
  }
  auto queue = SharedMemory::Map(answer.descriptor, sizeof(DoorbellQueue));
  if (!queue) return nullptr;
  return std::make_unique<SocketConnection>(std::move(socket), std::move(queue));
}

void ReportListening() {
  const std::string name = Variable(protocol::kListenVariable);
  if (name.empty()) return;
  const int saved = errno;
  const protocol::SocketAddress address('\0' + name);
  Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sendto(socket.get(), "", 1, MSG_NOSIGNAL, address.get(), address.size());
  socket.Close();
  errno = saved;
}

}  // namespace belfry::client
