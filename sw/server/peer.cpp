#include "sw/server/peer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace belfry::server {

using protocol::BytesOf;
using protocol::DoorbellQueue;
using protocol::Operation;

Peer::Peer(Descriptor socket, pid_t pid, std::span<driver::Device* const> devices,
           EventPipes& pipes, driver::ProcessTable& processes)
    : socket_(std::move(socket)),
      pid_(pid),
      devices_(devices),
      pipes_(pipes),
      processes_(processes) {}

Peer::~Peer() { Leave(); }

void Peer::Leave() {
  gone_ = true;
  context_.reset();
  if (queue_ != nullptr) munmap(std::exchange(queue_, nullptr), sizeof *queue_);
}

bool Peer::HasHungUp() const {
  pollfd watched{.fd = socket(), .events = 0, .revents = 0};
  return poll(&watched, 1, 0) == 1;
}

std::optional<Request> Peer::Receive() {
  Request request;
  request.body.resize(uapi::kMaxMessageBytes);
  protocol::Received received = protocol::Receive(socket(), BytesOf(request.header), request.body);
  if (received.bytes < 0 && errno == EAGAIN) return std::nullopt;
  if (received.bytes >= static_cast<ssize_t>(sizeof request.header.version) &&
      request.header.version != uapi::kVersion) {
    Reply(EPROTONOSUPPORT);
    gone_ = true;
  }
  if (received.bytes < std::ssize(BytesOf(request.header))) gone_ = true;
  if (gone_ || request.header.operation == Operation::kWake) return std::nullopt;
  request.body.resize(static_cast<size_t>(received.bytes) - sizeof request.header);
  request.descriptors = std::move(received.descriptors);
  request.lacks_descriptors = received.lacks_descriptors;
  return request;
}

void Peer::Answer(Request& request) {
  const Operation operation = request.header.operation;
  if (operation == Operation::kList) {
    List();
  } else if (operation == Operation::kStatus) {
    Status(request.header.argument);
  } else if (operation == Operation::kOpen && !process_) {
    Open(request);
  } else if (operation == Operation::kCall && process_) {
    Call(request);
  } else if (operation == Operation::kMapRing && process_) {
    MapRing(request.header.argument);
  } else if (operation == Operation::kOpenChannel && process_) {
    OpenChannel(uapi::ChannelKind{request.header.argument});
  } else {
    gone_ = true;
  }
}

std::unique_ptr<Peer> Peer::Fork(Request& request) {
  Descriptor& socket = request.descriptors[0];
  const pid_t child = protocol::PeerProcess(socket.get());
  if (!context_ || child < 0 || fcntl(socket.get(), F_SETFL, O_NONBLOCK) != 0) return nullptr;
  auto peer = std::make_unique<Peer>(std::move(socket), child, devices_, pipes_, processes_);
  peer->context_ = context_;
  return peer;
}

void Peer::Close(bool last, uint32_t device_events_delivered) {
  const bool quiet = last && context_ && context_->WithdrawEvents(device_events_delivered);
  Leave();
  Reply(quiet ? 0 : EBUSY);
}

// The socket does not block, so a client that reads no replies is dropped when it is full.
void Peer::Reply(int error, std::span<const std::byte> body, int descriptor) {
  protocol::Status status = error;
  const std::span<const int> descriptors(&descriptor, descriptor < 0 ? 0 : 1);
  if (!protocol::Send(socket(), BytesOf(status), body, descriptors)) gone_ = true;
}

void Peer::List() {
  std::vector<protocol::ListedDevice> listed;
  listed.reserve(devices_.size());
  for (const driver::Device* device : devices_)
    listed.push_back({.guid = device->guid(),
                      .address = device->address(),
                      .ipv6 = device->ipv6_address().value_or(IpAddress{})});
  Reply(0, std::as_bytes(std::span(listed)));
}

void Peer::Status(uint32_t host) {
  if (host >= devices_.size()) return Reply(ENODEV);
  std::string line = devices_[host]->port_active() ? "port=ACTIVE" : "port=DOWN";
  for (const auto& [kind, count] : devices_[host]->ObjectCounts()) {
    line += " " + kind + "=" + std::to_string(count);
  }
  Reply(0, std::as_bytes(std::span(line)));
}

void Peer::Open(Request& request) {
  if (request.header.argument >= devices_.size()) return Reply(ENODEV);
  if (request.lacks_descriptors) return Reply(EMFILE);
  const auto process = processes_.Adopt(pid_, request.descriptors);
  if (!process) return Reply(EBADF);

  // Sealed, because memory that a client could truncate would give the simulator SIGBUS.
  const Descriptor memory(memfd_create("belfry-doorbells", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() || ftruncate(memory.get(), sizeof *queue_) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return Reply(errno);
  }
  void* const queue =
      mmap(nullptr, sizeof *queue_, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (queue == MAP_FAILED) return Reply(errno);
  try {
    if (!context_)
      context_ = devices_[request.header.argument]->Open(process, driver::Privilege::kApplication);
  } catch (const std::system_error& error) {
    munmap(queue, sizeof *queue_);
    // The doorbell pages have run out, which ENOMEM would not tell the user.
    return Reply(error.code().value() == ENOMEM ? EUSERS : error.code().value());
  }
  queue_ = static_cast<DoorbellQueue*>(queue);
  process_ = process;
  protocol::Opened opened{.may_trace = process->files().MayTrace() ? 1U : 0U};
  Reply(0, BytesOf(opened), memory.get());
}

void Peer::Call(const Request& request) {
  if (request.header.reply_bytes > uapi::kMaxMessageBytes) return Reply(EPROTO);
  std::vector<std::byte> reply(request.header.reply_bytes);
  context_->SetCaller(process_);
  const int error = context_->Call(uapi::Kind{request.header.argument}, request.body, reply);
  if (error != 0) return Reply(error);
  Reply(0, reply);
}

void Peer::MapRing(uint32_t id) {
  const auto ring = context_->TakeRing(id);
  const Descriptor memory(ring ? ring->TakeDescriptor() : -1);
  Reply(memory.valid() ? 0 : EINVAL, {}, memory.get());
}

void Peer::OpenChannel(uapi::ChannelKind kind) {
  Descriptor reader;
  const int error = pipes_.Open(*context_, kind, reader);
  Reply(error, {}, error == 0 ? reader.get() : -1);
}

Peer::Forwarded Peer::ForwardDoorbells(uint32_t limit) {
  Forwarded forwarded;
  if (queue_ == nullptr) return forwarded;
  const uint32_t waiting = queue_->produced.load(std::memory_order_acquire) - consumed_;
  if (waiting == 0) return forwarded;
  if (waiting > DoorbellQueue::kEntries) {
    gone_ = true;
    return forwarded;
  }
  for (; forwarded.doorbells < std::min(waiting, limit); ++forwarded.doorbells) {
    const DoorbellQueue::Entry& entry = queue_->entries[consumed_++ % DoorbellQueue::kEntries];
    const auto offset = static_cast<uint32_t>(entry.offset.load(std::memory_order_relaxed));
    context_->RingDoorbell(offset, entry.value.load(std::memory_order_relaxed));
    forwarded.sends = forwarded.sends || offset == 0;
  }
  queue_->consumed.store(consumed_, std::memory_order_release);
  return forwarded;
}

bool Peer::SetSleeping(bool sleeping) {
  if (queue_ == nullptr) return false;
  queue_->sleeping.store(sleeping ? 1 : 0);
  return queue_->produced.load() != consumed_;
}

}  // namespace belfry::server
