#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "Vmac_adapter.h"
#include "rtl/dv/bench.h"
#include "rtl_types/mac_pkg.h"
#include "sw/driver/nic_regs.h"
#include "tb/net/pause_frame.h"

namespace belfry::bench {
namespace {

namespace mac = nic_regs::mac;
using tb::PauseFrame;

constexpr size_t kBeatBytes = 64;
constexpr uint64_t kAddress = 0x0200'7f58'0001;

struct Frame {
  Bytes bytes;
  bool bad = false;
};

Frame PauseOf(size_t priority, uint16_t time) {
  PauseFrame pause;
  pause.times.at(priority) = time;
  return {pause.Build()};
}

// Offers frames with no gap inside one.
struct Source {
  template <typename Port>
  void Drive(bool start, uint8_t& valid, Port& port) {
    offered = offered || (start && !frames.empty());
    valid = offered;
    if (!offered) return;
    const Bytes& frame = frames.front().bytes;
    const size_t size = std::min(kBeatBytes, frame.size() - at);
    sv::FrameBeat beat{.last = at + size == frame.size(),
                       .keep = UINT64_MAX >> (kBeatBytes - size)};
    std::memcpy(beat.data.data(), &frame[at], size);
    Put(port, beat);
  }

  void Taken() {
    at += kBeatBytes;
    if (at < frames.front().bytes.size()) return;
    at = 0;
    offered = false;
    frames.pop_front();
  }

  std::deque<Frame> frames;
  size_t at = 0;
  bool offered = false;
};

struct Sink {
  template <typename Port>
  void Take(const Port& port, uint64_t cycle) {
    const auto beat = Get<sv::FrameBeat>(port);
    if (partial.empty()) starts.push_back(cycle);
    for (int i = 0; i < std::popcount(beat.keep); ++i) partial.push_back(ByteOf(beat.data, i));
    if (beat.last) frames.push_back(std::exchange(partial, {}));
  }

  Bytes partial;
  std::vector<Bytes> frames;
  std::vector<uint64_t> starts;
};

class Bench : public Clocked<Vmac_adapter> {
 public:
  Bench() {
    rtl().address_i = kAddress;
    rtl().thresholds_i = mac::thresholds::kReset;
    rtl().control_i = 0;
    Reset(0);
  }

  void Enable(uint64_t more = 0) {
    rtl().control_i = mac::control::kEnable(1) | more;
    Run(2);
  }

  Frame Any(size_t size) {
    Frame frame{Bytes(size)};
    for (uint8_t& byte : frame.bytes) byte = Below(0x88);  // so it is no control frame
    return frame;
  }

  void Settle() {
    RunUntil([&] { return wire.frames.empty() && nic.frames.empty() && rtl().idle_o; });
  }

  Source wire, nic;
  Sink received, sent;
  double offering = 1, nic_ready = 1, wire_ready = 1;
  uint64_t stalls = 0, overflows = 0, bad_frames = 0, pauses_sent = 0, pauses_received = 0;

 private:
  void Drive() override {
    wire.Drive(Chance(offering), rtl().rx_valid_i, rtl().rx_i);
    rtl().rx_bad_i = wire.offered && wire.frames.front().bad;
    nic.Drive(Chance(offering), rtl().send_valid_i, rtl().send_i);
    rtl().received_ready_i = Chance(nic_ready);
    rtl().tx_ready_i = Chance(wire_ready);
  }

  void Sample() override {
    const Vmac_adapter& top = rtl();
    stalls += top.rx_valid_i && !top.rx_ready_o ? 1 : 0;
    if (top.rx_valid_i && top.rx_ready_o) wire.Taken();
    if (top.send_valid_i && top.send_ready_o) nic.Taken();
    if (top.received_valid_o && top.received_ready_i) received.Take(top.received_o, now());
    if (top.tx_valid_o && top.tx_ready_i) sent.Take(top.tx_o, now());
    REQUIRE((top.tx_valid_o || !tx_stalled_));
    tx_stalled_ = top.tx_valid_o && !top.tx_ready_i;
    const auto stats = Get<sv::MacStats>(top.stats_o);
    overflows += stats.overflows;
    bad_frames += stats.bad_frames;
    pauses_sent += stats.pauses_sent;
    pauses_received += stats.pauses_received;
  }

  bool Idle() override { return rtl().idle_o && !rtl().rx_valid_i && !rtl().send_valid_i; }

  bool tx_stalled_ = false;
};

TEST_CASE_METHOD(Bench, "Until it is enabled, the adapter is a wire") {
  const Frame pause = PauseOf(0, 1000);
  const Frame bad{Any(200).bytes, true};
  const Frame own = Any(100);
  wire.frames = {pause, bad};
  nic.frames.push_back(own);
  const uint64_t start = now();
  Settle();
  CHECK(received.starts == std::vector{start, start + 1});
  CHECK(sent.starts == std::vector{start});
  CHECK((received.frames == std::vector<Bytes>{pause.bytes, bad.bytes}));
  CHECK((sent.frames == std::vector<Bytes>{own.bytes}));
  nic_ready = 0;
  wire.frames = {Any(60)};
  Run(5);
  CHECK(stalls == 5);
}

TEST_CASE_METHOD(Bench, "Every beat is taken, and each frame is passed on whole or is counted") {
  Enable();
  nic_ready = GENERATE(1.0, 0.3);
  std::vector<Bytes> good;
  uint64_t bad = 0;
  for (int i = 0; i < 300; ++i) {
    Frame frame = Any(14 + Below(Chance(0.5) ? 200 : 4200));
    frame.bad = Chance(0.1);
    bad += frame.bad ? 1 : 0;
    if (!frame.bad) good.push_back(frame.bytes);
    wire.frames.push_back(frame);
  }
  Settle();
  CHECK((stalls == 0 && bad_frames == bad && sent.frames.empty()));
  CHECK(received.frames.size() + overflows == good.size());
  CHECK((overflows == 0) == (nic_ready == 1));
  auto next = good.begin();
  for (const Bytes& frame : received.frames) {
    next = std::find(next, good.end(), frame);
    REQUIRE((next++ != good.end()));
  }
}

TEST_CASE_METHOD(Bench,
                 "The buffer holds all its beats, and a shorter frame may follow a dropped one") {
  Enable();
  nic_ready = 0;
  // One more beat waits at the output.
  wire.frames = {Any(1000 * kBeatBytes), Any(26 * kBeatBytes), Any(25 * kBeatBytes), Any(60)};
  Run(1100);
  CHECK((overflows == 2 && rtl().crowded_o));
  nic_ready = 1;
  Settle();
  REQUIRE(received.frames.size() == 2);
  CHECK(received.frames[1].size() == 25 * kBeatBytes);
}

TEST_CASE_METHOD(Bench, "A pause stops frames for its time, after the one under way") {
  const size_t priority = GENERATE(0, 3, 7);
  Enable(mac::control::kPausePriority(priority));
  nic.frames = {Any(20 * kBeatBytes), Any(60), Any(60)};
  wire.frames = {PauseOf(priority, 500)};
  Settle();
  REQUIRE(sent.frames.size() == 3);
  CHECK(sent.starts[1] - sent.starts[0] == 500 + 3);
  CHECK(sent.starts[2] - sent.starts[1] == 2);
  CHECK((pauses_received == 1 && received.frames.empty()));

  wire.frames = {PauseOf(priority, 60000)};
  Run(10);
  nic.frames = {Any(60)};
  Run(100);
  CHECK(sent.frames.size() == 3);
  wire.frames = {PauseOf(priority, 0)};
  Run(5);
  CHECK(sent.frames.size() == 4);
}

TEST_CASE_METHOD(Bench, "Other control frames, and a bad pause, are discarded and change nothing") {
  Enable();
  wire.frames = {PauseOf(1, 500),
                 {PauseOf(0, 500).bytes, true},
                 PauseOf(0, 500),
                 PauseOf(0, 500),
                 PauseOf(0, 500)};
  wire.frames[2].bytes[5] ^= 1;
  wire.frames[3].bytes[14] = 0;
  wire.frames[4].bytes.resize(18);
  CHECK(RunUntil([&] { return wire.frames.empty() && rtl().idle_o; }) < 10);
  CHECK((pauses_received == 0 && received.frames.empty()));
}

TEST_CASE_METHOD(Bench, "A full buffer pauses the peer, again in time, and then resumes it") {
  Enable(mac::control::kSendPauses(1) | mac::control::kPausePriority(3));
  nic_ready = 0;
  wire_ready = 0.5;
  const uint64_t threshold = mac::thresholds::kPause.Get(mac::thresholds::kReset);
  wire.frames = {Any((threshold + 1) * kBeatBytes)};
  Run(2 * threshold);
  // The NIC's own frames are paused, and must not hold its pauses back.
  wire.frames = {PauseOf(3, PauseFrame::kLongest), Any(60)};
  Run(10);
  nic.frames = {Any(300)};
  Run(40000);
  nic_ready = 1;
  Settle();
  PauseFrame pause{.source_mac = kAddress};
  pause.times[3] = PauseFrame::kLongest;
  PauseFrame resume = pause;
  resume.times[3] = 0;
  REQUIRE(sent.frames.size() == 4);
  CHECK((sent.frames[0] == pause.Build() && sent.frames[1] == pause.Build()));
  CHECK(sent.frames[2] == resume.Build());
  CHECK(sent.starts[1] - sent.starts[0] < PauseFrame::kLongest * 3 / 4);
  CHECK(pauses_sent == 2);
}

TEST_CASE_METHOD(Bench, "Pauses in both directions, and switching on and off, damage no frame") {
  offering = 0.05;
  wire_ready = 0.7;
  nic_ready = 0.6;
  rtl().thresholds_i = mac::thresholds::kPause(12) | mac::thresholds::kResume(4);
  std::vector<Bytes> to_send;
  std::vector<Bytes> to_receive;
  for (int i = 0; i < 300; ++i) {
    to_send.push_back(nic.frames.emplace_back(Any(60 + Below(800))).bytes);
    to_receive.push_back(wire.frames.emplace_back(Any(60 + Below(800))).bytes);
    if (Chance(0.1)) wire.frames.push_back(PauseOf(0, Below(50)));
  }
  while (!wire.frames.empty()) {
    rtl().control_i = mac::control::kEnable(Chance(0.8)) | mac::control::kSendPauses(1);
    Run(Below(200));
  }
  Settle();
  const auto is_pause = [](const Bytes& frame) { return PauseFrame::Parse(frame).has_value(); };
  CHECK(std::erase_if(sent.frames, is_pause) >= 2 * pauses_sent);
  std::erase_if(received.frames, is_pause);
  CHECK((pauses_sent > 10 && sent.frames == to_send && received.frames == to_receive));
}

}  // namespace
}  // namespace belfry::bench
