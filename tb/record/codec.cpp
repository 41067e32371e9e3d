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

inline void PinEncoder::Put(const Port& port, bool input, const uint8_t* payload, Block& block,
                            ByteWriter& to) {
  if (!HasLineBlocks(port, input)) return to.Put(payload, port.size);
  if (block.next == block.end) {
    block.next = to.Reserve(kLineBlockBytes);
    block.end = block.next + kLineBlockBytes;
  }
  to.PutAt(block.next, payload, kLineBytes);
  block.next += kLineBytes;
  to.Put(payload + kLineBytes, port.size - kLineBytes);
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
    for (size_t index = 0; index < kInputPorts.size(); ++index) {
      const Port& port = kInputPorts[index];
      if (!(bits.inputs & port.bit)) continue;
      Put(port, true, PayloadOf(pins[host].in, port), input_blocks_[host][index], to);
    }
#pragma GCC unroll 16
    for (size_t index = 0; index < kOutputPorts.size(); ++index) {
      const Port& port = kOutputPorts[index];
      if (!(bits.outputs & port.bit)) continue;
      Put(port, false, PayloadOf(pins[host].out, port), output_blocks_[host][index], to);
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
