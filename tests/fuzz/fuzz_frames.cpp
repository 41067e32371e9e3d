// A libFuzzer target: the RoCE codec takes a sound frame that the input has damaged or cut. It must
// stay inside the frame, and give back the payload of one that was left whole.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "sw/abi/roce.h"

namespace belfry::roce {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

Packet AnyPacket(FuzzedDataProvider& input) {
  Packet packet{.opcode = input.ConsumeIntegral<uint8_t>()};
  packet.ipv6 = input.ConsumeBool();
  packet.vlan = input.ConsumeBool() ? input.ConsumeIntegralInRange<uint16_t>(1, 4094) : 0;
  packet.traffic_class = input.ConsumeIntegral<uint8_t>();
  packet.payload = input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>());
  return packet;
}

void Examine(std::vector<uint8_t> frame, size_t claimed_bytes) {
  if (const auto packet = Parse(frame, claimed_bytes)) {
    // The copy makes the sanitizer look at each byte.
    const std::vector<uint8_t> payload(packet->payload.begin(), packet->payload.end());
    Require(payload.size() <= packet->payload_bytes && !packet->Name().empty());
  }
  std::ignore = PriorityOf(frame);
  const bool intact = IsIntact(frame);
  if (FindDefect(frame) == nullptr) Require(intact);
  // The ICRC leaves out what a switch may change.
  MarkCongested(frame);
  Require(IsIntact(frame) == intact);
}

}  // namespace
}  // namespace belfry::roce

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace belfry::roce;  // NOLINT(google-build-using-namespace)
  FuzzedDataProvider input(data, size);
  const Packet sent = AnyPacket(input);
  std::vector<uint8_t> frame = BuildFrame(sent);
  const auto received = ParseCopy(frame);
  Require(received && IsIntact(frame) && received->payload == sent.payload);

  for (int changes = input.ConsumeIntegralInRange(0, 4); changes > 0; --changes) {
    const size_t last = std::min<size_t>(frame.size() - 1, 100);
    frame[input.ConsumeIntegralInRange<size_t>(0, last)] = input.ConsumeIntegral<uint8_t>();
  }
  const size_t whole = frame.size();
  if (input.ConsumeBool()) frame.resize(input.ConsumeIntegralInRange<size_t>(0, whole + 64));
  Examine(frame, input.ConsumeBool() ? frame.size() : std::max(whole, frame.size()));
  return 0;
}
