// Ownership, limits, events and teardown, against the RTL.
#include <algorithm>
#include <cstring>
#include <set>

#include "sw/driver/context.h"
#include "sw/driver/cq_poller.h"
#include "tests/system/driver/bench.h"

namespace belfry::driver {
namespace {

using uapi::ChannelKind;

constexpr uint64_t kAWhile = 3000;  // cycles
constexpr uint64_t kQpCookie = 77;

uapi::CreateQp QpRequest(uapi::Connection& connection, uint32_t type = IBV_QPT_UD) {
  const uint32_t cq = Must(connection, uapi::CreateCq{.entries = 1}).cq;
  return {.cookie = kQpCookie,
          .pd = Must(connection, uapi::AllocPd{}).handle,
          .type = type,
          .send_cq = cq,
          .receive_cq = cq,
          .send = {1, 64},
          .receive = {1, 32},
          .scatter_wqe_bytes = 32};
}

void MoveTo(uapi::Connection& connection, uint32_t qpn, ibv_qp_state state, uint32_t mask = 0) {
  uapi::ModifyQp request{.qpn = qpn, .mask = mask | IBV_QP_STATE};
  request.attributes.qp_state = state;
  request.attributes.port_num = 1;
  Must(connection, request);
}

// A QP on an SRQ raises an event as it enters ERR.
uint32_t FailedQpOnSrq(uapi::Connection& connection) {
  uapi::CreateQp request = QpRequest(connection);
  request.srq = Must(connection, uapi::CreateSrq{.pd = request.pd, .shape = {1, 32}}).srq;
  const uint32_t qpn = Must(connection, request).qpn;
  MoveTo(connection, qpn, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  MoveTo(connection, qpn, IBV_QPS_ERR);
  return qpn;
}

std::vector<uint32_t> TakeAll(uapi::Channel& channel) {
  std::vector<uint32_t> types;
  for (uapi::Event event; channel.Take(event) == 0;) types.push_back(event.type);
  return types;
}

template <typename Request>
int CountUntilRefused(uapi::Connection& connection, const Request& request) {
  int count = 0;
  int error = 0;
  while ((error = connection.Call(request)) == 0) ++count;
  CHECK(error == ENOMEM);
  return count;
}

TEST_CASE_METHOD(Bench, "each limit is exactly the one reported, and the device outlives it") {
  const Counters before = simulation.device(0).ObjectCounts();
  {
    const auto connection = Connect();
    const ibv_device_attr limits = Must(*connection, uapi::QueryDevice{}).attributes.orig_attr;
    uapi::CreateQp qp = QpRequest(*connection);
    const uint32_t pd = qp.pd;
    uapi::CreateAh ah{.pd = pd};
    ah.attributes = {.grh = {.dgid = workloads::GidOf(HostIp(1))}, .is_global = 1, .port_num = 1};
    uapi::AttachMulticast attach{.qpn = Must(*connection, qp).qpn};
    int groups = 0;
    do {
      attach.group = workloads::GidOf(0xe0000100 + groups);
    } while (connection->Call(attach) == 0 && ++groups != 0);
    CHECK(groups == limits.max_total_mcast_qp_attach);
    CHECK(1 + CountUntilRefused(*connection, qp) == limits.max_qp);
    CHECK(1 + CountUntilRefused(*connection, uapi::AllocPd{}) == limits.max_pd);
    CHECK(1 + CountUntilRefused(*connection, uapi::CreateCq{.entries = 1}) == limits.max_cq);
    CHECK(CountUntilRefused(*connection, ah) == limits.max_ah);
    CHECK(CountUntilRefused(*connection, uapi::CreateSrq{.pd = pd, .shape = {1, 32}}) ==
          limits.max_srq);
    CHECK(CountUntilRefused(*connection, uapi::AllocMw{pd, IBV_MW_TYPE_2}) == limits.max_mw);

    std::vector<std::unique_ptr<uapi::Connection>> others(254);
    std::ranges::generate(others, [&] { return Connect(); });
    CHECK_THROWS_AS(Connect(), std::system_error);
    qp.send.depth = limits.max_qp_wr + 1;
    CHECK(connection->Call(qp) == EINVAL);
    CHECK(connection->Call(uapi::CreateCq{.entries = limits.max_cqe + 1U}) == EINVAL);
  }
  CHECK(simulation.device(0).ObjectCounts() == before);
  workloads::Node first(simulation, 0);
  workloads::Node second(simulation, 1);
  workloads::Pair pair(first, second);
  pair.a.qp.Post({.opcode = IBV_WR_RDMA_WRITE,
                  .sges = {pair.a.buffer.Sge(0, 8)},
                  .remote = pair.b.buffer.At(0)});
  CHECK(pair.a.send_cq.Await().status == IBV_WC_SUCCESS);
}

TEST_CASE_METHOD(Bench, "a context reaches only its own objects and doorbells") {
  const auto owner = Connect();
  const auto other = Connect();
  const uapi::CreateQp request = QpRequest(*owner);
  const uapi::CreateQp::Reply qp = Must(*owner, request);
  const uint32_t window = Must(*owner, uapi::AllocMw{request.pd, IBV_MW_TYPE_1}).handle;
  MoveTo(*owner, qp.qpn, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  CHECK(other->Call(request) == EINVAL);
  CHECK(other->Call(uapi::QueryQp{qp.qpn}) == EINVAL);
  CHECK(other->Call(uapi::DestroyQp{qp.qpn}) == EINVAL);
  CHECK(other->Call(uapi::SignalCq{request.send_cq}) == EINVAL);
  CHECK(other->Call(uapi::DeallocMw{window}) == EINVAL);
  CHECK(other->Call(uapi::DeallocPd{request.pd}) == EINVAL);
  CHECK(other->MapRing(qp.send) == nullptr);

  const auto refused_after_ringing = [&](uapi::Connection& connection) {
    connection.RingDoorbell(0x400, qp.queue_id);
    return simulation.Counter(0, "doorbells_foreign");
  };
  CHECK(refused_after_ringing(*owner) == 0);
  other->RingDoorbell(0x400 - 0x1000, qp.queue_id);  // the owner's page is the one before
  CHECK(refused_after_ringing(*other) == 1);
  Must(*owner, uapi::DestroyQp{qp.qpn});
  CHECK(refused_after_ringing(*owner) == 2);
  CHECK(owner->MapRing(qp.send) == nullptr);
}

TEST_CASE_METHOD(Bench, "what is in use cannot be destroyed, and a failed creation uses nothing") {
  const auto connection = Connect();
  uapi::CreateQp request = QpRequest(*connection, IBV_QPT_RC);
  const uint32_t qpn = Must(*connection, request).qpn;
  CHECK(connection->Call(uapi::DestroyCq{request.send_cq}) == EBUSY);
  CHECK(connection->Call(uapi::DeallocPd{request.pd}) == EBUSY);
  Must(*connection, uapi::DestroyQp{qpn});
  const uint32_t next = Must(*connection, request).qpn;
  CHECK(next == qpn + 4);
  Must(*connection, uapi::DestroyQp{next});

  request.scatter_wqe_bytes = 33;  // the last thing that is checked
  CHECK(connection->Call(request) == EINVAL);
  CHECK(Objects("qps") == 0);
  Must(*connection, uapi::DestroyCq{request.send_cq});
  Must(*connection, uapi::DeallocPd{request.pd});
}

TEST_CASE_METHOD(Bench, "only an internal client gets QP1, and a service adds a request") {
  const auto application = Connect();
  const auto internal = Connect(Privilege::kInternal);
  uapi::CreateQp request = QpRequest(*application);
  request.management = 1;
  CHECK(application->Call(request) == EPERM);
  request = QpRequest(*internal);
  request.management = 1;
  CHECK(Must(*internal, request).qpn == 1);
  CHECK(internal->Call(request) == EBUSY);
  MoveTo(*internal, 1, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_QKEY);

  const auto context = simulation.device(0).Open(Process::Self(), Privilege::kApplication);
  constexpr uapi::Kind kUnused{0x10000};  // past the connection manager's
  CHECK(context->Call(kUnused, {}, {}) == EOPNOTSUPP);
  simulation.device(0).AddService(kUnused, [](auto&, auto, auto) { return EDOM; });
  CHECK(context->Call(kUnused, {}, {}) == EDOM);
}

TEST_CASE_METHOD(Bench, "port events keep their types, and the cached data is ahead of them") {
  const auto connection = Connect();
  const auto first = connection->OpenChannel(ChannelKind::kAsync);
  const auto second = connection->OpenChannel(ChannelKind::kAsync);
  Device& device = simulation.device(0);
  const auto port_after = [&](ibv_event_type type) {
    uapi::Event event;
    REQUIRE(first->Wait(event) == 0);
    CHECK(event.type == type);
    CHECK(event.cookie == 1);
    CHECK(TakeAll(*second) == std::vector<uint32_t>{type});
    return Must(*connection, uapi::QueryPort{});
  };
  device.SetPkey(0x8001);
  CHECK(port_after(IBV_EVENT_PKEY_CHANGE).pkey == 0x8001);
  device.SetAddress(0x7f580063);
  CHECK(port_after(IBV_EVENT_GID_CHANGE).gid.raw[15] == 0x63);
  device.RequestReregistration();
  port_after(IBV_EVENT_CLIENT_REREGISTER);
  const Counters objects = device.ObjectCounts();
  for (int flap = 0; flap < 5; ++flap) {
    device.SetPortActive(false);
    CHECK(port_after(IBV_EVENT_PORT_ERR).attributes.state == IBV_PORT_DOWN);
    device.SetPortActive(true);
    CHECK(port_after(IBV_EVENT_PORT_ACTIVE).attributes.state == IBV_PORT_ACTIVE);
  }
  CHECK(device.ObjectCounts() == objects);
}

TEST_CASE_METHOD(Bench, "an object's events go to the first channel, and end with the object") {
  const auto connection = Connect();
  auto first = connection->OpenChannel(ChannelKind::kAsync);
  const auto second = connection->OpenChannel(ChannelKind::kAsync);
  const std::vector<uint32_t> last_wqe{IBV_EVENT_QP_LAST_WQE_REACHED};
  const uint32_t heard = FailedQpOnSrq(*connection);
  simulation.RunFor(kAWhile);
  CHECK(TakeAll(*first) == last_wqe);
  CHECK(TakeAll(*second).empty());
  CHECK(Must(*connection, uapi::DestroyQp{heard}).async == 1);

  const uint32_t unheard = FailedQpOnSrq(*connection);
  simulation.RunFor(kAWhile);
  CHECK(Must(*connection, uapi::DestroyQp{unheard}).async == 0);
  CHECK(TakeAll(*first).empty());

  FailedQpOnSrq(*connection);
  first.reset();
  simulation.RunFor(kAWhile);
  CHECK(TakeAll(*second) == last_wqe);
}

TEST_CASE_METHOD(Bench, "an EQE for a destroyed QP does not reach the next one of its number") {
  const auto connection = Connect();
  const auto events = connection->OpenChannel(ChannelKind::kAsync);
  const uapi::CreateQp request = QpRequest(*connection);
  const uint32_t qpn = FailedQpOnSrq(*connection);  // no handler runs from here on
  CountUntilRefused(*connection, request);
  Must(*connection, uapi::DestroyQp{qpn});
  REQUIRE(Must(*connection, request).qpn == qpn);
  simulation.RunFor(kAWhile);
  CHECK(Count("async_events") >= 1);
  CHECK(TakeAll(*events).empty());
}

TEST_CASE_METHOD(Bench, "no event is lost when more come than an EQ holds, with no handler run") {
  constexpr size_t kEvents = 5000;
  REQUIRE(simulation.device(0).EventRing(0).bytes().size() / 16 < kEvents);
  const auto connection = Connect();
  const auto events = connection->OpenChannel(ChannelKind::kAsync);
  for (size_t i = 0; i < kEvents; ++i) {
    simulation.device(0).RequestReregistration();
    Must(*connection, uapi::QueryDevice{});
    simulation.NoteProgress();
  }
  simulation.RunFor(kAWhile);
  CHECK(TakeAll(*events).size() == kEvents);
  CHECK(simulation.Counter(0, "eqes_delayed") == 0);
}

TEST_CASE("a context that outlives its device hears of it, and can still be released") {
  tb::System system({});
  auto device = std::make_unique<Device>(system.host(0), DeviceOptions{});
  const auto connection = ConnectLocally(*device, [&] { system.Step(); });
  const auto events = connection->OpenChannel(ChannelKind::kAsync);
  const auto ring = connection->MapRing(Must(*connection, QpRequest(*connection)).send);
  FailedQpOnSrq(*connection);
  device.reset();
  system.RunFor(kAWhile);
  CHECK(connection->dead());
  CHECK(TakeAll(*events) == std::vector<uint32_t>{IBV_EVENT_DEVICE_FATAL});
  uapi::Event event;
  CHECK(events->Wait(event) == EIO);
  CHECK(connection->Call(uapi::AllocPd{}) == EIO);
  CHECK(connection->OpenChannel(ChannelKind::kAsync) == nullptr);
  connection->RingDoorbell(0, 4);
  CHECK(ring->bytes().back() == std::byte{0});
  CHECK_NOTHROW(Device(system.host(0), {}));  // a driver can be loaded again
}

TEST_CASE_METHOD(Bench, "objects are destroyed by force when the NIC has stopped answering") {
  const Counters before = simulation.device(0).ObjectCounts();
  auto connection = Connect();
  FailedQpOnSrq(*connection);
  {
    const auto bystander = Connect();
    const auto events = bystander->OpenChannel(ChannelKind::kAsync);
    simulation.system().Fail("stopped by the test");
    CHECK(connection->Call(uapi::CreateCq{.entries = 1}) == EIO);
    CHECK(TakeAll(*events) == std::vector<uint32_t>{IBV_EVENT_DEVICE_FATAL});
  }
  connection.reset();
  CHECK(simulation.device(0).ObjectCounts() == before);
}

TEST_CASE_METHOD(Bench, "random requests leave the device whole") {
  const Counters before = simulation.device(0).ObjectCounts();
  auto context = simulation.device(0).Open(Process::Self(), Privilege::kApplication);
  Random random(1);
  std::set<uapi::Kind> granted;
  const auto attempt = [&]<typename... Requests>() {
    const auto one = [&]<typename Request>() {
      std::array<uint32_t, (sizeof(Request) + 3) / 4> words{};
      for (uint32_t& word : words) {
        word = random.Percent(3) ? random.Next() : random.Pick({0, 0, 0, 1, 1, 1, 2, 4, 6, 32, 64});
      }
      std::array<std::byte, sizeof(typename Request::Reply)> reply{};
      const int error = context->Call(
          Request::kKind, std::as_bytes(std::span(words)).first(sizeof(Request)), reply);
      CAPTURE(Request::kKind);
      REQUIRE(error != EIO);
      if (error == 0) granted.insert(Request::kKind);
    };
    (one.template operator()<Requests>(), ...);
  };
  using namespace uapi;  // NOLINT(google-build-using-namespace)
  const auto call = [&](const auto& request, auto reply) {
    return context->Call(request.kKind, std::as_bytes(std::span(&request, 1)),
                         std::as_writable_bytes(std::span(&reply, 1)));
  };
  REQUIRE(call(AllocPd{}, Handle{}) == 0);
  REQUIRE(call(CreateCq{.entries = 1}, CreateCq::Reply{}) == 0);
  REQUIRE(call(CreateQp{0, 1, IBV_QPT_RC, 1, 1, 0, {1, 64}, {1, 32}, 32}, CreateQp::Reply{}) == 0);
  for (int round = 0; round < 600; ++round) {
    attempt.operator()<CreateChannel, TakeEvent, AllocPd, CreateAh, RegisterMr, ReregisterMr,
                       AdviseMr, AllocMw, DeallocMw, AttachPinRing, ReservePinSlots, FindUnmarked,
                       InvalidateRange, CreateCq, PrepareCqRing, ResizeCq, ModifyCq, SignalCq,
                       CreateSrq, ModifySrq, CreateQp, ModifyQp, QueryQp, AttachMulticast,
                       DetachMulticast, DestroyChannel, DestroyCq, DestroySrq, DeallocPd>();
    simulation.RunFor(10);
  }
  CHECK(granted.size() >= 12);
  context.reset();
  CHECK(simulation.device(0).ObjectCounts() == before);
}

// Notes the driver's trace, and passes everything else to the real host.
class TracedHost : public hal::Host {
 public:
  explicit TracedHost(hal::Host& host) : host_(host) {}

  hal::Registers& nic() override { return host_.nic(); }
  hal::Registers& ntb() override { return host_.ntb(); }
  hal::Window& ntb_window(unsigned bar) override { return host_.ntb_window(bar); }
  hal::Registers& bridge() override { return host_.bridge(); }
  std::unique_ptr<hal::DmaBuffer> AllocateDma(size_t size, hal::Sharing sharing) override {
    return host_.AllocateDma(size, sharing);
  }
  std::unique_ptr<hal::DmaMapping> MapDma(const hal::MapRequest& request) override {
    return host_.MapDma(request);
  }
  std::unique_ptr<hal::Interrupt> RequestInterrupt(hal::Handler handler) override {
    return host_.RequestInterrupt(handler);
  }
  std::unique_ptr<hal::Registration> RequestNtbIntx(hal::Handler handler) override {
    return host_.RequestNtbIntx(handler);
  }
  std::unique_ptr<hal::Registration> StartTimer(hal::Duration delay,
                                                hal::Handler handler) override {
    return host_.StartTimer(delay, handler);
  }
  [[nodiscard]] hal::Duration Now() const override { return host_.Now(); }
  void Delay(hal::Duration duration) override { host_.Delay(duration); }
  [[nodiscard]] bool tracing() const override { return true; }
  void Trace(std::string_view event, std::string_view fields) override {
    const std::string last(fields.substr(fields.rfind('=') + 1));
    trace += (event == "cq_poll" ? last : std::string(event)) + " ";
  }

  std::string trace;

 private:
  hal::Host& host_;
};

TEST_CASE_METHOD(Bench, "a backlog is drained in one wake-up, in batches of 16") {
  const auto [backlog, expected] = GENERATE(
      table<uint32_t, std::string>({{67, "cq_process 16 16 16 16 3 cq_drain_complete "},
                                    {260,
                                     "cq_process 16 16 16 16 16 16 16 16 16 16 16 16 16 16 16 16 "
                                     "cq_reschedule cq_process 4 cq_drain_complete "}}));
  workloads::Node first(simulation, 0);
  workloads::Node second(simulation, 1);
  workloads::Cq sent(first, 512);
  workloads::Cq received(second, 512);
  workloads::Qp sender(first, sent, sent);
  workloads::Qp receiver(second, received, received, {.receive_depth = 512});
  workloads::Connect(sender, receiver);
  for (uint32_t id = 0; id < backlog; ++id) {
    receiver.PostReceive(id, {});
    sender.Post({});
    if (id % 32 == 31 || id + 1 == backlog) {
      for (uint32_t i = 0; i <= id % 32; ++i) sent.Await();
    }
  }
  simulation.RunFor(kAWhile);
  TracedHost host(simulation.host(1));
  uint64_t next = 0;
  const CqPoller poller(host, simulation.device(1), received.get(),
                        [&](const ibv_wc& completion) { CHECK(completion.wr_id == next++); });
  simulation.RunFor(kAWhile);
  CHECK(next == backlog);
  CHECK(host.trace == expected);
}

}  // namespace
}  // namespace belfry::driver
