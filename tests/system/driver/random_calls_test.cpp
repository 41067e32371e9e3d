// Requests that no provider would make. `make sanitize` makes this a fuzzer of the driver's side of
// the client protocol.
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "sw/base/random.h"
#include "tests/system/driver/bench.h"

namespace belfry::driver {
namespace {

class RandomClient {
 public:
  RandomClient(uapi::Connection& connection, uint64_t seed)
      : connection_(connection), random_(seed) {}

  template <typename... Requests>
  void CallOneOf() {
    const std::array calls = {&RandomClient::Call<Requests>...};
    (this->*calls.at(random_.Below(calls.size())))();
  }

  uint64_t accepted = 0;
  uint64_t refused = 0;

 private:
  // Most words are zero, small or from a reply, or few requests would pass their first check.
  uint32_t AnyWord() {
    const auto small = static_cast<uint32_t>(random_.Below(5));
    const auto power = static_cast<uint32_t>(1U << random_.Below(32));
    const uint32_t known = handles_[random_.Below(handles_.size())];
    if (random_.Percent(6)) return random_.Pick({~0U, power, power - 1});
    return random_.Pick({0U, 0U, 0U, 1U, small, known, known, 64U});
  }

  template <typename Request>
  void Call() {
    std::array<uint32_t, sizeof(Request) / sizeof(uint32_t)> words{};
    for (uint32_t& word : words) word = AnyWord();
    typename Request::Reply reply{};
    if (connection_.Call(std::bit_cast<Request>(words), reply) != 0) {
      ++refused;
      return;
    }
    ++accepted;
    if constexpr (sizeof reply >= sizeof(uint32_t)) {
      std::memcpy(&handles_[random_.Below(handles_.size())], &reply, sizeof(uint32_t));
    }
  }

  uapi::Connection& connection_;
  Random random_;
  std::array<uint32_t, 8> handles_{};
};

TEST_CASE("random requests are served or refused, and leave nothing behind") {
  using namespace uapi;  // NOLINT(google-build-using-namespace)
  Bench bench;
  const Counters before = bench.simulation.device(0).ObjectCounts();
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    CAPTURE(seed);
    auto connection = bench.Connect();
    RandomClient client(*connection, seed);
    Must(*connection, AllocPd{});
    for (int call = 0; call < 3000; ++call) {
      client.CallOneOf<CreateChannel, DestroyChannel, TakeEvent, DeallocPd, CreateAh, DestroyAh,
                       RegisterMr, ReregisterMr, DeregisterMr, AdviseMr, AllocMw, DeallocMw,
                       AllocFastKey, MapFastKey, ReservePinSlots, FindUnmarked, InvalidateRange,
                       CreateCq, PrepareCqRing, ResizeCq, ModifyCq, SignalCq, DestroyCq, CreateSrq,
                       ModifySrq, QuerySrq, DestroySrq, CreateQp, ModifyQp, QueryQp, DestroyQp,
                       AttachMulticast, DetachMulticast>();
    }
    CHECK((client.accepted > 50 && client.refused > 50));
    connection.reset();
    CHECK(bench.simulation.device(0).ObjectCounts() == before);
  }

  workloads::Node first(bench.simulation, 0);
  workloads::Node second(bench.simulation, 1);
  workloads::Pair pair(first, second);
  pair.b.qp.PostReceive(1, {});
  pair.a.qp.Post({.id = 1});
  CHECK(pair.b.receive_cq.Await().status == IBV_WC_SUCCESS);
}

}  // namespace
}  // namespace belfry::driver
