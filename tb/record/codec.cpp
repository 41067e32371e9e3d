#include "tb/record/codec.h"

#include <fmt/core.h>

#include <cstring>

namespace belfry::tb {
namespace {

constexpr uint32_t kWithPayload = out::kValids | out::kDeadlineMoved;

uint16_t Digest(uint64_t& state, const Outputs& outputs, const Port& port) {
  const uint8_t* payload = PayloadOf(outputs, port);
  for (size_t at = 0; at < port.size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, payload + at, sizeof(word));
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    state ^= state >> 32;
  }
  return static_cast<uint16_t>(state);
}

std::optional<std::string> CompareBits(unsigned host, uint32_t now, uint32_t recorded) {
  if (now == recorded) return std::nullopt;
  for (const Port& port : kOutputPorts) {
    if (!((now ^ recorded) & port.bit)) continue;
    if (port.bit == out::kDeadlineMoved) return PortName(host, port) + " has another value";
    return PortName(host, port) + (now & port.bit ? " is valid, and was not in the record"
                                                  : " is not valid, and was in the record");
  }
  for (const Port& flag : kOutputFlags) {
    if ((now ^ recorded) & flag.bit) return PortName(host, flag) + " has the other level";
  }
  return std::nullopt;
}

}  // namespace

std::span<const uint8_t> ByteReader::Take(size_t size) {
  if (size > rest_.size()) throw MalformedChunk();
  const auto taken = rest_.first(size);
  rest_ = rest_.subspan(size);
  return taken;
}

void ByteReader::Get(void* into, size_t size) { std::memcpy(into, Take(size).data(), size); }

uint64_t ByteReader::GetNumber() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = Take(1)[0];
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw MalformedChunk();
}

void PinEncoder::Encode(uint64_t cycle, std::span<const Pins> pins, ByteWriter& to) {
  to.PutNumber(cycle - next_cycle_);
  next_cycle_ = cycle + 1;
  uint32_t present = 0;
  for (size_t host = 0; host < pins.size(); ++host) {
    const uint32_t inputs = pins[host].in.bits;
    const uint32_t outputs = pins[host].out.bits;
    if (inputs != history_[host].inputs || outputs != history_[host].outputs ||
        (inputs & in::kValids) || (outputs & kWithPayload)) {
      present |= 1U << host;
    }
  }
  to.PutNumber(present);

  for (size_t host = 0; host < pins.size(); ++host) {
    if (!(present >> host & 1)) continue;
    PinHistory& history = history_[host];
    history.inputs = pins[host].in.bits;
    history.outputs = pins[host].out.bits;
    to.Put(&history.inputs, sizeof(history.inputs));
    to.Put(&history.outputs, sizeof(history.outputs));
    // Unrolled, each copy has a known size.
#pragma GCC unroll 16
    for (const Port& port : kInputPorts) {
      if (history.inputs & port.bit) to.Put(PayloadOf(pins[host].in, port), port.size);
    }
#pragma GCC unroll 16
    for (size_t index = 0; index < kOutputPorts.size(); ++index) {
      if (!(history.outputs & kOutputPorts[index].bit)) continue;
      const uint16_t digest = Digest(history.digests[index], pins[host].out, kOutputPorts[index]);
      to.Put(&digest, sizeof(digest));
    }
  }
}

std::optional<uint64_t> PinDecoder::NextCycle() {
  if (from_.empty()) return std::nullopt;
  const uint64_t cycle = next_cycle_ + from_.GetNumber();
  next_cycle_ = cycle + 1;
  return cycle;
}

std::optional<std::string> PinDecoder::Decode(std::span<Pins> pins, bool compare) {
  std::optional<std::string> difference;
  const uint64_t present = from_.GetNumber();
  for (unsigned host = 0; host < pins.size(); ++host) {
    PinHistory& history = history_[host];
    Inputs& inputs = pins[host].in;
    if (present >> host & 1) {
      from_.Get(&history.inputs, sizeof(history.inputs));
      from_.Get(&history.outputs, sizeof(history.outputs));
    }
    inputs.bits = history.inputs;
    if (compare && !difference)
      difference = CompareBits(host, pins[host].out.bits, history.outputs);
    if (!(present >> host & 1)) continue;

    for (const Port& port : kInputPorts) {
      if (!(inputs.bits & port.bit)) continue;
      from_.Get(reinterpret_cast<uint8_t*>(&inputs) + port.offset, port.size);
    }
    for (size_t index = 0; index < kOutputPorts.size(); ++index) {
      const Port& port = kOutputPorts[index];
      if (!(history.outputs & port.bit)) continue;
      uint16_t recorded = 0;
      from_.Get(&recorded, sizeof(recorded));
      if (compare && !difference &&
          Digest(history.digests[index], pins[host].out, port) != recorded) {
        difference = PortName(host, port) + " has another value";
      }
    }
  }
  return difference;
}

void EncodeEvent(const Event& event, uint64_t previous_cycle, ByteWriter& to) {
  to.PutNumber(event.cycle - previous_cycle);
  to.PutNumber((static_cast<uint64_t>(event.kind) * 8) + event.host);
  to.PutNumber(event.a);
  to.PutNumber(event.b);
  to.PutNumber(event.bytes.size());
  to.Put(event.bytes.data(), event.bytes.size());
}

Event DecodeEvent(uint64_t previous_cycle, ByteReader& from) {
  Event event;
  event.cycle = previous_cycle + from.GetNumber();
  const uint64_t tag = from.GetNumber();
  event.host = tag % 8;
  event.kind = static_cast<EventKind>(tag / 8);
  event.a = from.GetNumber();
  event.b = from.GetNumber();
  event.bytes = from.Take(from.GetNumber());
  return event;
}

std::string PortName(unsigned host, const Port& output) {
  return output.bit & out::kFromNic ? fmt::format("host {}'s NIC port {}", host, output.name)
                                    : fmt::format("the switch's port {}[{}]", output.name, host);
}

}  // namespace belfry::tb
