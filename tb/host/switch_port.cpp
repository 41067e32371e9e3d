#include "tb/host/switch_port.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace belfry::tb {
namespace {

bool IsRead(PacketKind kind) {
  return kind == PacketKind::kMemoryRead || kind == PacketKind::kConfigRead ||
         kind == PacketKind::kBridgeRead;
}

}  // namespace

SwitchPort::SwitchPort(Environment& environment, unsigned host, HostMemory& memory)
    : environment_(environment),
      host_(host),
      memory_(memory),
      random_(environment.RandomFor(host, Purpose::kPackets)),
      requester_id_(static_cast<uint16_t>((host + 1) << 8)) {}

void SwitchPort::Send(Packet request) {
  request.id = requester_id_;
  reading_ |= IsRead(request.kind);
  outgoing_.push_back(request);
}

void SwitchPort::SetLinkUp(bool up) {
  if (up == link_up_) return;
  link_up_ = up;
  link_changed_ = true;
  environment_.Note(host_, EventKind::kLink, up);
}

void SwitchPort::Tick(Pins& pins) {
  link_changed_ = false;
  if (!link_up_) pins.in.bits |= in::kLinkDown;
  if (pins.out.bits & out::kPacket) {
    if (random_.Chance(environment_.options.back_pressure)) {
      pins.in.bits |= in::kStallPacket;
    } else {
      Receive(pins.out.packet);
    }
  }
  if (!arrived_.empty() && arrived_.front().due <= environment_.cycle) {
    Serve(arrived_.front().packet);
    arrived_.pop_front();
  }
  if (!outgoing_.empty()) {
    pins.in.packet = outgoing_.front();
    pins.in.bits |= in::kPacket;
    if (pins.out.bits & out::kPacketReady) {
      Note(EventKind::kPacketToSwitch, pins.in.packet);
      outgoing_.pop_front();
    }
  }
}

void SwitchPort::Receive(const Packet& packet) {
  Note(EventKind::kPacketFromSwitch, packet);
  const bool answer =
      packet.kind == PacketKind::kCompletion || packet.kind == PacketKind::kUnsupported;
  const bool request =
      packet.kind == PacketKind::kMemoryWrite || packet.kind == PacketKind::kMemoryRead;
  if (answer && reading_) {
    arrived_.push_back({environment_.cycle, packet});  // PCIe: it may not pass earlier writes
  } else if (request && packet.length >= 1 && packet.length <= kLineBytes) {
    const Options& options = environment_.options;
    const uint64_t latency = options.memory_latency + random_.UpTo(options.memory_jitter);
    arrived_.push_back(
        {environment_.cycle + (IsRead(packet.kind) ? latency : latency / 2), packet});
  } else {
    environment_.Fail(fmt::format("the switch's port host_out[{}]: {} (kind {}, {} bytes)", host_,
                                  answer ? "an answer to nothing" : "a packet that no host takes",
                                  static_cast<unsigned>(packet.kind), packet.length));
  }
}

void SwitchPort::Serve(const Packet& packet) {
  if (packet.kind == PacketKind::kCompletion || packet.kind == PacketKind::kUnsupported) {
    completion_ = packet;
    reading_ = false;
    return;
  }
  const HostMemory::Access access{.address = packet.address, .from_nic = false};
  Packet answer = packet;
  const auto bytes = std::as_writable_bytes(std::span(answer.data).first(packet.length));
  if (packet.kind == PacketKind::kMemoryWrite) {
    memory_.Write(access, bytes);
    return;
  }
  answer.kind = memory_.Read(access, bytes) ? PacketKind::kCompletion : PacketKind::kUnsupported;
  outgoing_.push_back(answer);
}

void SwitchPort::Note(EventKind kind, const Packet& packet) {
  const size_t size = std::min<size_t>(packet.length, sizeof(uint64_t));
  environment_.Note(host_, kind, packet.address, static_cast<uint64_t>(packet.kind),
                    std::span(packet.data).first(size));
}

}  // namespace belfry::tb
