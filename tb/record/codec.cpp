#include "tb/record/codec.h"

#include <fmt/core.h>

#include <cstring>

namespace belfry::tb {
namespace {

constexpr uint32_t kWithPayload = out::kValids | out::kDeadlineMoved;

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
    if (inputs != previous_[host].inputs || outputs != previous_[host].outputs ||
        (inputs & in::kValids) || (outputs & kWithPayload)) {
      present |= 1U << host;
    }
  }
  to.PutNumber(present);

  for (size_t host = 0; host < pins.size(); ++host) {
    if (!(present >> host & 1)) continue;
    Bits& bits = previous_[host];
    bits.inputs = pins[host].in.bits;
    bits.outputs = pins[host].out.bits;
    to.Put(&bits.inputs, sizeof(bits.inputs));
    to.Put(&bits.outputs, sizeof(bits.outputs));
    // Unrolled, each copy has a known size.
#pragma GCC unroll 16
    for (const Port& port : kInputPorts) {
      if (bits.inputs & port.bit) to.Put(PayloadOf(pins[host].in, port), port.size);
    }
#pragma GCC unroll 16
    for (const Port& port : kOutputPorts) {
      if (bits.outputs & port.bit) to.Put(PayloadOf(pins[host].out, port), port.size);
    }
  }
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
