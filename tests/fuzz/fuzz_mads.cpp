// A libFuzzer target: two hosts connect, while the input drops, repeats and damages their MADs,
// moves time and makes the programs' calls. In the end nothing may be left.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "sw/driver/refusal.h"
#include "tests/unit/cm/fake_port.h"

namespace belfry::cm {
namespace {

constexpr uint32_t kPort = 7471;
constexpr uint32_t kMostIds = 8;

void Deliver(FuzzedDataProvider& input, FakeHost& from, FakeHost& to) {
  if (from.port.sent.empty()) return;
  Mad mad = from.port.sent.front();
  if (input.ConsumeBool()) from.port.sent.pop_front();
  for (int changes = input.ConsumeIntegralInRange(0, 3); changes > 0; --changes) {
    mad.bytes.at(input.ConsumeIntegral<uint8_t>()) = input.ConsumeIntegral<uint8_t>();
  }
  to.port.receive(mad, {from.port.info().ip});
}

void Act(FuzzedDataProvider& input, FakeHost& host, FakeHost& peer) {
  const uint32_t id = input.ConsumeIntegralInRange(1U, kMostIds);
  const request::Endpoint there{peer.port.info().ip, kPort};
  Mad raw;
  // clang-format off
  switch (input.ConsumeIntegralInRange(0, 16)) {
    case 0: host.Connect(there, id); break;
    case 1: host.Connect(there, id, RDMA_PS_UDP); break;
    case 2: host.Poll(); break;
    case 3: host.Call(request::Accept{.cookie = 1, .id = id, .parameters = {.qpn = id}}); break;
    case 4: host.Call(request::Reject{.id = id, .reason = 28}); break;
    case 5: host.Call(request::Establish{.id = id}); break;
    case 6: host.Call(request::Notify{.id = id}); break;
    case 7: host.Call(request::Disconnect{.id = id}); break;
    case 8: host.Call(request::DestroyId{.id = id}); break;
    case 9: host.Call(request::QpAttributes{.id = id, .state = input.ConsumeIntegralInRange(1U, 3U)}); break;
    case 10: host.port.Advance(DurationOf(input.ConsumeIntegralInRange(16, 27))); break;
    case 11: host.port.Send(MakeMad(input.PickValueInArray({kPerformanceClass, kStatisticsClass, kPingClass}),
                                    Method::kGet, input.ConsumeIntegral<uint8_t>()), {}); break;
    case 12: input.ConsumeData(raw.bytes.data(), input.ConsumeIntegral<uint8_t>()); host.port.Send(raw, {}); break;
    case 13: host.Listen(kPort + input.ConsumeIntegralInRange(0U, 1U)); break;
    default: Deliver(input, host, peer);
  }
  // clang-format on
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  std::array<FakeHost, 2> hosts{FakeHost(0xc0000201), FakeHost(0xc0000202)};
  for (FakeHost& host : hosts) {
    host.Listen(kPort);
    host.Listen(kPort, RDMA_PS_UDP);
  }
  while (input.remaining_bytes() != 0) {
    const bool second = input.ConsumeBool();
    try {
      Act(input, hosts.at(second ? 1 : 0), hosts.at(second ? 0 : 1));
    } catch (const driver::Refusal&) {  // the call does not fit the id's state
    }
  }
  for (FakeHost& host : hosts) {
    host.ids.RemoveClient(host);
    host.port.Advance(DurationOf(36));
    if (host.ids.ids() + host.ids.connections() + host.port.timers() != 0) std::abort();
  }
  return 0;
}

}  // namespace belfry::cm
