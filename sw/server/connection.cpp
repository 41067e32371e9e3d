// A context in another process than the simulator's: its socket, rings and event channels.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <mutex>
#include <new>

#include "sw/server/client.h"
#include "sw/server/own_memory.h"
#include "sw/server/protocol.h"

namespace belfry::client {
namespace {

using namespace std::chrono_literals;
using protocol::Answer;
using protocol::Ask;
using protocol::BytesOf;
using protocol::DoorbellQueue;
using protocol::Header;
using protocol::Operation;
using protocol::PipeKind;

// A spinning poller yields each time and sleeps now and then, so the simulator gets a processor.
constexpr auto kSpinningGap = 50us;
constexpr unsigned kSpinsPerNap = 16;
constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 100'000};
constexpr timespec kArpPause{.tv_sec = 0, .tv_nsec = 5'000'000};

// How many forks lie between the program's first process and this one.
constinit std::atomic<uint32_t> generation = 0;
constinit std::atomic<uint32_t> forks = 0;  // by this process and its ancestors
constinit std::mutex join_mutex;

[[gnu::constructor]] void CountForks() {
  pthread_atfork([] { ++forks; }, nullptr,
                 [] {
                   ++generation;
                   new (&join_mutex) std::mutex;
                 });
}

// 0 if it is closed.
ino_t InodeOf(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

class SharedMemory final : public uapi::MappedRing {
 public:
  static std::unique_ptr<SharedMemory> Map(const Descriptor& file, size_t size) {
    void* const address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    return address == MAP_FAILED ? nullptr : std::make_unique<SharedMemory>(address, size);
  }

  SharedMemory(void* address, size_t size) : bytes_(static_cast<std::byte*>(address), size) {}
  ~SharedMemory() override { syscall(SYS_munmap, bytes_.data(), bytes_.size()); }

  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

class PipeChannel final : public uapi::Channel {
 public:
  PipeChannel(uapi::Connection& connection, Descriptor pipe)
      : connection_(connection), pipe_(std::move(pipe)), handle_(ChannelOf(pipe_.get())) {}

  [[nodiscard]] uint32_t handle() const override { return handle_; }
  [[nodiscard]] int descriptor() const override { return pipe_.get(); }
  [[nodiscard]] int Release() override { return pipe_.Release(); }
  int Wait(uapi::Event& event) override { return ReadEvent(pipe_.get(), event); }
  int Take(uapi::Event& event) override {
    const int error = connection_.Call(uapi::TakeEvent{handle_}, event);
    return connection_.dead() ? Wait(event) : error;
  }

 private:
  uapi::Connection& connection_;
  Descriptor pipe_;
  uint32_t handle_;
};

class SocketConnection final : public uapi::Connection {
 public:
  SocketConnection(unsigned host, pid_t simulator) : host_(host), simulator_(simulator) {}

  // Gives the simulator this process's memory, and takes a doorbell queue. Returns 0 or an errno
  // value.
  int Open(Descriptor socket) {
    std::array<Descriptor, protocol::kMaxDescriptors> memory;
    if (!OpenOwnMemory(memory)) return errno;
    std::array<int, protocol::kMaxDescriptors> numbers{};
    size_t count = 0;
    for (; count < memory.size() && memory[count].valid(); ++count) {
      numbers[count] = memory[count].get();
    }
    protocol::Opened opened;
    const Answer answer = Ask(socket.get(), Operation::kOpen, host_, {}, BytesOf(opened),
                              std::span(numbers).first(count));
    if (answer.error != 0) return answer.error;
    // Yama asks for this where the simulator is not an ancestor. It has all our memory already.
    if (opened.may_trace == 0) prctl(PR_SET_PTRACER, simulator_);
    queue_ = SharedMemory::Map(answer.descriptor, sizeof(DoorbellQueue));
    if (!queue_) return errno;
    produced_ = 0;
    socket_ = std::move(socket);
    socket_inode_ = InodeOf(socket_.get());
    opener_ = getpid();
    return 0;
  }

  bool Close(uint32_t device_events_delivered) override {
    dead_ = true;
    ForgetLostSocket();
    // Whether a relative still has the socket shows only once we have closed it.
    if (opener_ != getpid() || forks_before_socket_ != forks) socket_ = Branch();
    const bool quiet = socket_.valid() &&
                       Ask(socket_.get(), Operation::kClose, device_events_delivered).error == 0;
    socket_.Close();
    return quiet;
  }

  std::unique_ptr<uapi::MappedRing> MapRing(uapi::Ring ring) override {
    const Answer answer = AskLocked(Operation::kMapRing, ring.id);
    if (answer.error == 0) return SharedMemory::Map(answer.descriptor, ring.bytes);
    errno = answer.error;
    return nullptr;
  }

  std::unique_ptr<uapi::Channel> OpenChannel(uapi::ChannelKind kind) override {
    Answer answer = AskLocked(Operation::kOpenChannel, static_cast<uint32_t>(kind));
    if (answer.error == 0)
      return std::make_unique<PipeChannel>(*this, std::move(answer.descriptor));
    errno = answer.error;
    return nullptr;
  }

  void RingDoorbell(uint32_t offset, uint64_t value) override {
    FollowFork();
    if (dead()) return;
    const std::scoped_lock lock(doorbell_mutex_);
    auto& queue = *reinterpret_cast<DoorbellQueue*>(queue_->bytes().data());
    while (produced_ - queue.consumed.load(std::memory_order_acquire) >= DoorbellQueue::kEntries) {
      Nap();
      if (dead()) return;
    }
    DoorbellQueue::Entry& entry = queue.entries[produced_ % DoorbellQueue::kEntries];
    entry.offset.store(offset, std::memory_order_relaxed);
    entry.value.store(value, std::memory_order_relaxed);
    queue.produced.store(++produced_);
    if (queue.sleeping.load() != 0 && queue.sleeping.exchange(0) != 0) {
      Header wake{.operation = Operation::kWake};
      if (!protocol::Send(socket_.get(), BytesOf(wake))) dead_ = true;
    }
  }

  void Idle() override {
    FollowFork();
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
    const auto ask = [&] {
      return AskLocked(Operation::kCall, static_cast<uint32_t>(kind), request, reply).error;
    };
    int error = ask();
    // The simulator cannot wait for ARP inside a request, so the caller does.
    for (; error == EINPROGRESS; error = ask()) AwaitHangUp(kArpPause);
    return error;
  }

 private:
  Answer AskLocked(Operation operation, uint32_t argument, std::span<const std::byte> request = {},
                   std::span<std::byte> reply = {}) {
    FollowFork();
    if (LostSocket()) dead_ = true;
    if (dead()) return {.error = EIO};
    const std::scoped_lock lock(call_mutex_);
    Answer answer = Ask(socket_.get(), operation, argument, request, reply);
    if (answer.lost) dead_ = true;
    return answer;
  }

  // The child of a fork takes a socket and a doorbell queue of its own when it first needs them.
  // Until then the inherited socket keeps the context alive.
  void FollowFork() {
    if (generation_.load(std::memory_order_acquire) == generation) return;
    const std::scoped_lock lock(join_mutex);
    if (generation_ == generation) return;
    // Their holders, if any, were threads of the parent.
    new (&call_mutex_) std::mutex;
    new (&doorbell_mutex_) std::mutex;
    ForgetLostSocket();
    forks_before_socket_ = forks;
    if (dead() || !Join()) dead_ = true;
    generation_ = generation.load();
  }

  // A daemon may have closed every descriptor, and opened others.
  [[nodiscard]] bool LostSocket() const { return InodeOf(socket_.get()) != socket_inode_; }
  void ForgetLostSocket() {
    if (LostSocket()) static_cast<void>(socket_.Release());
  }

  // Another socket to the same context. Invalid if that fails.
  [[nodiscard]] Descriptor Branch() const {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
    Descriptor ours(ends[0]);
    const Descriptor theirs(ends[1]);
    Header fork{.operation = Operation::kFork};
    if (!protocol::Send(socket_.get(), BytesOf(fork), {}, std::array{theirs.get()})) return {};
    return ours;
  }

  bool Join() try {
    Descriptor socket = Branch();
    return socket.valid() && Open(std::move(socket)) == 0;
  } catch (const std::bad_alloc&) {
    return false;
  }

  void Nap() { AwaitHangUp(kNap); }

  // libc's ppoll is a cancellation point.
  void AwaitHangUp(timespec timeout) {
    const int saved = errno;
    pollfd watched{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
    if (syscall(SYS_ppoll, &watched, 1, &timeout, nullptr, 0) > 0) dead_ = true;
    errno = saved;
  }

  const unsigned host_;
  const pid_t simulator_;
  Descriptor socket_;
  ino_t socket_inode_ = 0;
  pid_t opener_ = 0;
  uint32_t forks_before_socket_ = forks;
  std::unique_ptr<SharedMemory> queue_;
  std::mutex call_mutex_;
  std::mutex doorbell_mutex_;
  uint32_t produced_ = 0;
  std::atomic<uint32_t> generation_ = generation.load();  // of the process that made socket_
  std::atomic<bool> dead_ = false;
};

}  // namespace

std::unique_ptr<uapi::Connection> ConnectAt(const std::string& socket_path, unsigned host) {
  Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return nullptr;
  auto connection = std::make_unique<SocketConnection>(host, protocol::PeerProcess(socket.get()));
  const int error = connection->Open(std::move(socket));
  if (error == 0) return connection;
  errno = error;
  return nullptr;
}

std::optional<PipeKind> KindOf(int descriptor, uint32_t* inode) {
  const int saved = errno;
  struct stat status {};
  // Past the preload library's fstat, which shows some of these as devices.
  const bool known = syscall(SYS_fstat, descriptor, &status) == 0;
  errno = saved;
  const mode_t kind = status.st_mode - protocol::ModeOf(PipeKind{});
  if (!known || kind > static_cast<mode_t>(PipeKind::kEnded)) return std::nullopt;
  if (inode != nullptr) *inode = static_cast<uint32_t>(status.st_ino);
  return PipeKind{kind};
}

uint32_t ChannelOf(int descriptor) {
  uint32_t inode = 0;
  return KindOf(descriptor, &inode) == PipeKind::kDevice ? 0 : inode;
}

ssize_t ReadPastEnd(int descriptor, std::span<std::byte> into) {
  const std::optional<PipeKind> kind = KindOf(descriptor);
  if (!kind) return 0;
  // If it has not hung up, the channel that ended was closed, and its number is now another's.
  pollfd watched{.fd = descriptor, .events = 0, .revents = 0};
  timespec at_once{};
  if (kind == PipeKind::kAsync && into.size() >= sizeof(uapi::Event) &&
      syscall(SYS_ppoll, &watched, 1, &at_once, nullptr, 0) == 1 && watched.revents == POLLHUP &&
      fchmod(descriptor, protocol::ModeOf(PipeKind::kEnded)) == 0) {
    uapi::Event fatal{.type = IBV_EVENT_DEVICE_FATAL};
    std::ranges::copy(BytesOf(fatal), into.begin());
    return sizeof fatal;
  }
  errno = EIO;
  return -1;
}

int ReadEvent(int descriptor, uapi::Event& event) {
  const std::optional<PipeKind> kind = KindOf(descriptor);
  if (!kind) return EBADF;
  event = {};
  const std::span into = BytesOf(event).first(protocol::EventBytes(*kind));
  ssize_t bytes = read(descriptor, into.data(), into.size());
  if (bytes == 0) bytes = ReadPastEnd(descriptor, into);
  if (bytes < 0) return errno;
  return bytes == std::ssize(into) ? 0 : EIO;
}

}  // namespace belfry::client
