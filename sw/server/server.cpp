#include "sw/server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "sw/server/peer.h"
#include "sw/server/sysfs.h"

namespace belfry::server {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kCyclesPerTurn = 64;
constexpr uint32_t kDoorbellsPerTurn = 32;  // from each client, so that none starves another
// Programs count on hardware being quicker than a system call: one that gets its last completion
// and destroys the QP expects the ACK to have left. So a request lets 8 us of work go first.
constexpr uint64_t kCyclesPerRequest = 2000;
constexpr Duration kFlushAfter = 200ms;
constexpr int kSlowestIdleRate = 10;  // times slower than the wall clock, for starved clients

int PollFor(std::vector<pollfd>& watched, Duration timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{.tv_sec = seconds.count(), .tv_nsec = (timeout - seconds).count()};
  return ppoll(watched.data(), watched.size(), timeout == kNever ? nullptr : &limit, nullptr);
}

pollfd Readable(int descriptor) { return {.fd = descriptor, .events = POLLIN, .revents = 0}; }

Descriptor SpareDescriptor() { return Descriptor(open("/", O_PATH | O_CLOEXEC)); }

bool FollowsEarlierWork(const Request& request) {
  using uapi::Kind;
  return request.Is(Kind::kModifyQp) || request.Is(Kind::kQueryQp) ||
         request.Is(Kind::kDestroyQp) || request.Is(Kind::kDeregisterMr) ||
         request.Is(Kind::kReregisterMr) || request.Is(Kind::kDeallocMw) ||
         request.Is(Kind::kDetachMulticast) || request.Is(Kind::kQuerySrq) ||
         request.Is(Kind::kModifySrq);
}

// Measures how long clients were kept off the processors. To them that time did not pass, so it
// must not count against their QPs' retries.
class Starvation {
 public:
  void Watch(const driver::Process& process) {
    samples_.emplace_back(&process, process.FirstThread());
  }

  [[nodiscard]] Duration Longest(Duration wall) const {
    Duration longest{};
    for (const auto& [process, before] : samples_) {
      const driver::Scheduling after = process->FirstThread();
      const bool never_slept = before.runnable && after.runnable;
      longest = std::max(
          longest, never_slept ? wall - (after.ran - before.ran) : after.waited - before.waited);
    }
    return std::min(longest, wall - wall / kSlowestIdleRate);
  }

 private:
  std::vector<std::pair<const driver::Process*, driver::Scheduling>> samples_;
};

}  // namespace

Server::Server(const Folder& folder, Machine& machine, std::vector<driver::Device*> devices)
    : machine_(machine),
      devices_(std::move(devices)),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      spare_(SpareDescriptor()) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;  // each event channel and each ring takes a descriptor
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  WriteKernelFiles(folder.path(), devices_);
  const protocol::SocketAddress address(folder.socket_path());
  if (bind(listener_.get(), address.get(), address.size()) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw InputError("cannot listen on " + folder.socket_path() + ": " +
                     std::generic_category().message(errno));
  }
}

Server::~Server() = default;

void Server::ServeUntil(std::span<const int> descriptors) {
  for (bool called = false; !called;) {
    bool rang = false;
    if (!pacer_.holding_doorbells()) {
      for (const auto& peer : peers_) rang = ForwardDoorbells(*peer, kDoorbellsPerTurn) || rang;
    }
    if (rang || !machine_.idle()) {
      Run(kCyclesPerTurn);
      called = Poll({}, descriptors);
    } else {
      called = Sleep(descriptors);
    }
    ServeReady();
  }
  // The owner now passes on a frame from the Ethernet side, say, which is no work to rest after.
  pacer_.NoteClientWork();
}

bool Server::ForwardDoorbells(Peer& peer, uint32_t limit) {
  const Peer::Forwarded forwarded = peer.ForwardDoorbells(limit);
  in_traffic_ = in_traffic_ || forwarded.sends;
  if (forwarded.doorbells == 0) return false;
  new_doorbells_ = true;
  pacer_.NoteClientWork();
  flushed_ = false;
  return true;
}

void Server::Run(uint64_t cycles) {
  const auto start = Clock::now();
  if (std::exchange(new_doorbells_, false)) processes_.NotifyMappings();
  const uint64_t evaluated = machine_.Run(cycles);
  const bool was_holding = pacer_.holding_doorbells();
  pacer_.Worked(Clock::now() - start, machine_.deadlines().nic);
  // Only new doorbells are held. Cutting a burst in two would let its first QPs finish before its
  // last have begun, which real hardware never does and perftest does not survive.
  if (!was_holding && pacer_.holding_doorbells()) {
    for (const auto& peer : peers_) ForwardDoorbells(*peer, protocol::DoorbellQueue::kEntries);
  }
  if (in_traffic_) traffic_cycles_ += evaluated;
  if (machine_.idle()) in_traffic_ = false;
}

bool Server::Sleep(std::span<const int> descriptors) {
  const Deadlines deadlines = machine_.deadlines();
  Duration timeout = pacer_.BeginIdle(deadlines);
  Starvation starvation;
  for (const auto& peer : peers_) {
    if (peer->SetSleeping(true)) timeout = {};
  }
  if (timeout != Duration::zero() && deadlines.nic != kNever) {
    for (const auto& peer : peers_) {
      if (peer->process() != nullptr) starvation.Watch(*peer->process());
    }
  }
  if (!flushed_) timeout = std::min(timeout, kFlushAfter);

  const auto start = Clock::now();
  const bool called = Poll(timeout, descriptors);
  Duration slept = Clock::now() - start;
  for (const auto& peer : peers_) peer->SetSleeping(false);
  if (slept >= kFlushAfter && !std::exchange(flushed_, true)) machine_.Flush();
  if (slept >= timeout) slept -= starvation.Longest(slept);
  machine_.Skip(pacer_.EndIdle(slept, deadlines));
  return called;
}

bool Server::Poll(Duration timeout, std::span<const int> descriptors) {
  std::vector<pollfd> watched;
  watched.reserve(peers_.size() + 3 + others_.size() + descriptors.size());
  for (const auto& peer : peers_) watched.push_back(Readable(peer->socket()));
  watched.push_back(Readable(listener_.get()));
  // After the peers, so that a channel that was closed before a request is seen with it.
  watched.push_back(Readable(pipes_.descriptor()));
  watched.push_back(Readable(processes_.descriptor()));
  const size_t first_other = watched.size();
  if (!pacer_.holding_doorbells()) {
    for (const auto& [descriptor, serve] : others_) watched.push_back(Readable(descriptor));
  }
  for (const int descriptor : descriptors) watched.push_back(Readable(descriptor));
  ready_.clear();
  others_ready_.clear();
  connecting_ = pipes_ready_ = false;
  if (PollFor(watched, timeout) <= 0) return false;
  for (size_t i = 0; i < peers_.size(); ++i) {
    if (watched[i].revents != 0) ready_.push_back(peers_[i].get());
  }
  for (size_t i = first_other; i < watched.size() - descriptors.size(); ++i) {
    if (watched[i].revents != 0) others_ready_.push_back(watched[i].fd);
  }
  connecting_ = watched[peers_.size()].revents != 0;
  pipes_ready_ = watched[peers_.size() + 1].revents != 0;
  if (watched[peers_.size() + 2].revents != 0) processes_.ReadEvents();
  return std::ranges::any_of(std::span(watched).last(descriptors.size()),
                             [](const pollfd& entry) { return entry.revents != 0; });
}

void Server::ServeReady() {
  if (pipes_ready_) {
    pacer_.NoteClientWork();
    pipes_.Serve();
  }
  for (Peer* const peer : ready_) Serve(*peer);
  for (const int descriptor : others_ready_) {
    const auto other = others_.find(descriptor);
    if (other == others_.end()) continue;
    pacer_.NoteClientWork();
    flushed_ = false;
    const std::function<void()> serve = other->second;  // it may unwatch itself
    serve();
  }
  const auto gone = [](const auto& peer) { return peer->gone(); };
  if (std::ranges::any_of(peers_, gone)) {
    pacer_.NoteClientWork();
    Run(kCyclesPerRequest);
    std::erase_if(peers_, gone);
  }
  if (connecting_) Accept();
}

void Server::Serve(Peer& peer) {
  std::optional<Request> request = peer.Receive();
  if (!request && !peer.gone()) return;
  // On hardware these would have reached the NIC before the client's next system call.
  ForwardDoorbells(peer, protocol::DoorbellQueue::kEntries);
  if (!request) return;
  if (request->header.operation == protocol::Operation::kFork) {
    if (auto child = peer.Fork(*request)) peers_.push_back(std::move(child));
    return;
  }
  pacer_.NoteClientWork();
  flushed_ = false;
  if (request->header.operation == protocol::Operation::kClose) {
    return Close(peer, request->header.argument);
  }
  if (FollowsEarlierWork(*request)) Run(kCyclesPerRequest);
  peer.Answer(*request);
}

void Server::Close(Peer& peer, uint32_t device_events_delivered) {
  bool last = true;
  for (const auto& other : peers_) {
    if (!other->SharesContextWith(peer)) continue;
    if (other->gone() || other->HasHungUp()) {
      ForwardDoorbells(*other, protocol::DoorbellQueue::kEntries);
      other->Leave();
    } else {
      last = false;
    }
  }
  Run(kCyclesPerRequest);
  peer.Close(last, device_events_delivered);
}

void Server::Accept() {
  const auto accept = [&] {
    return Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  };
  Descriptor socket = accept();
  if (socket.valid()) {
    const pid_t pid = protocol::PeerOfSameUser(socket.get());
    if (pid >= 0)
      peers_.push_back(
          std::make_unique<Peer>(std::move(socket), pid, devices_, pipes_, processes_));
  } else if (errno == EMFILE || errno == ENFILE) {
    protocol::Status refusal = errno;
    spare_.Close();
    protocol::Send(accept().get(), protocol::BytesOf(refusal));
    spare_ = SpareDescriptor();
  }
}

}  // namespace belfry::server
