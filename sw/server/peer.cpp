#include "sw/server/peer.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace belfry::server {

using protocol::BytesOf;
using protocol::DoorbellQueue;
using protocol::Operation;

Peer::Peer(Descriptor socket, pid_t pid, std::span<driver::Device* const> devices)
    : socket_(std::move(socket)), pid_(pid), devices_(devices) {}

Peer::~Peer() {
  context_.reset();
  if (queue_ != nullptr) munmap(queue_, sizeof *queue_);
}

const driver::Process* Peer::process() const {
  return context_ ? context_->process().get() : nullptr;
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
  return request;
}

void Peer::Answer(Request& request) {
  const Operation operation = request.header.operation;
  if (operation == Operation::kList) {
    List();
  } else if (operation == Operation::kStatus) {
    Status(request.header.argument);
  } else if (operation == Operation::kOpen && !context_) {
    Open(request);
  } else if (operation == Operation::kCall && context_) {
    Call(request);
  } else if (operation == Operation::kMapRing && context_) {
    MapRing(request.header.argument);
  } else if (operation == Operation::kWatch && context_) {
    Watch(request.header.argument);
  } else {
    gone_ = true;
  }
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
  for (const driver::Device* device : devices_) listed.push_back({device->guid()});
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
  const auto process =
      driver::Process::Adopt(std::move(request.descriptors[0]), std::move(request.descriptors[1]));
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
    context_ = devices_[request.header.argument]->Open(process, driver::Privilege::kApplication);
  } catch (const std::system_error& error) {
    munmap(queue, sizeof *queue_);
    return Reply(error.code().value());
  }
  queue_ = static_cast<DoorbellQueue*>(queue);
  context_->WatchChannels(
      [this](uint32_t channel, bool readable) { SetReadable(channel, readable); });
  Reply(0, {}, memory.get());
}

void Peer::Call(const Request& request) {
  if (request.header.reply_bytes > uapi::kMaxMessageBytes) return Reply(EPROTO);
  std::vector<std::byte> reply(request.header.reply_bytes);
  const int error = context_->Call(uapi::Kind{request.header.argument}, request.body, reply);
  if (request.Is(uapi::Kind::kEndMappingChange) && open_changes_ != 0) --open_changes_;
  if (error != 0) return Reply(error);
  if (request.Is(uapi::Kind::kBeginMappingChange)) ++open_changes_;
  if (request.Is(uapi::Kind::kDestroyChannel)) {
    uapi::DestroyChannel destroyed;
    std::memcpy(&destroyed, request.body.data(), sizeof destroyed);
    signals_.erase(destroyed.channel);
  }
  Reply(0, reply);
}

void Peer::MapRing(uint32_t id) {
  const auto ring = context_->TakeRing(id);
  const Descriptor memory(ring ? ring->TakeDescriptor() : -1);
  Reply(memory.valid() ? 0 : EINVAL, {}, memory.get());
}

void Peer::Watch(uint32_t channel) {
  const std::optional<bool> readable = context_->IsReadable(channel);
  if (!readable || signals_.contains(channel)) return Reply(EINVAL);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return Reply(errno);
  signals_[channel] = {Descriptor(ends[0]), Descriptor(ends[1])};
  SetReadable(channel, *readable);
  Reply(0, {}, ends[1]);
}

void Peer::SetReadable(uint32_t channel, bool readable) {
  const auto signal = signals_.find(channel);
  if (signal == signals_.end()) return;
  char byte = 0;
  if (readable) {
    send(signal->second.ours.get(), &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  } else {
    recv(signal->second.theirs.get(), &byte, 1, MSG_DONTWAIT);
  }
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
