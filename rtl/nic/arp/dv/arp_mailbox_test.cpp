#include <algorithm>
#include <cstring>
#include <numeric>

#include "Varp_mailbox.h"
#include "rtl/dv/register_access.h"
#include "rtl_types/nic_pkg.h"
#include "sw/driver/nic_regs.h"

namespace belfry::bench {
namespace {

namespace arp = nic_regs::arp;
using Frames = std::vector<Bytes>;

constexpr size_t kBeatBytes = 64;
constexpr size_t kMailboxBytes = 96;

uint64_t OffsetOf(uint64_t head, uint64_t tail, size_t at) {
  return at < kBeatBytes ? head + at : tail + at - kBeatBytes;
}

// RFC 826's request, from 127.88.0.2, for 127.88.0.`host`. The port is 127.88.0.1.
Bytes Request(uint8_t host, size_t size = 60) {
  // clang-format off
  Bytes frame{0xff, 0xff, 0xff, 0xff, 0xff, 0xff,  2, 0, 0, 0, 0, 2,  0x08, 0x06,
              0, 1,  0x08, 0x00,  6,  4,  0, 1,
              2, 0, 0, 0, 0, 2,  127, 88, 0, 2,
              0, 0, 0, 0, 0, 0,  127, 88, 0, host};
  // clang-format on
  frame.resize(size);
  return frame;
}

// RFC 4861's solicitation or advertisement, to an address that ends as 127.88.0.`host` does.
Bytes Discovery(uint8_t host, uint8_t type = 135, size_t size = 86) {
  Bytes frame(size);
  std::iota(frame.begin(), frame.end(), 1);
  frame[12] = 0x86;
  frame[13] = 0xdd;
  frame[20] = 58;
  frame[51] = 88;
  frame[52] = 0;
  frame[53] = host;
  frame[54] = type;
  return frame;
}

Bytes Tagged(Bytes frame) {
  frame.insert(frame.begin() + 12, {0x81, 0x00, 0x00, 0x05});
  return frame;
}

Bytes Counting(size_t size, uint8_t first) {
  Bytes frame(size);
  std::iota(frame.begin(), frame.end(), first);
  return frame;
}

// Offers frames beat by beat.
struct Source {
  template <typename Data>
  void Drive(bool start, uint8_t& valid, Data& data, uint64_t& keep, uint8_t& last) {
    offered = offered || (start && !frames.empty());
    valid = offered;
    if (!offered) return;
    const size_t size = std::min(kBeatBytes, frames.front().size() - at);
    std::memcpy(&data[0], &frames.front()[at], size);
    keep = ~uint64_t{0} >> (kBeatBytes - size);
    last = at + size == frames.front().size();
  }

  void Taken() {
    offered = false;
    at += kBeatBytes;
    if (at < frames.front().size()) return;
    at = 0;
    frames.pop_front();
  }

  std::deque<Bytes> frames;
  size_t at = 0;
  bool offered = false;
};

class Bench : public RegisterBench<Varp_mailbox> {
 public:
  Bench() {
    SetVlan(0);
    Reset(0);
  }

  void SetVlan(uint32_t vlan) {
    Put(rtl().port_i,
        sv::Port{.ip = 0x7f580001, .has_ipv6 = true, .ipv6 = {0x7f580001}, .vlan = vlan});
  }

  // Returns how many of its beats reached the transport.
  size_t Receive(const Bytes& frame) {
    beats_passed_ = 0;
    wire.frames.push_back(frame);
    RunUntil([&] { return wire.frames.empty() && rtl().idle_o; });
    return beats_passed_;
  }

  Bytes Incoming(size_t size = 60) {
    Bytes frame(kMailboxBytes);
    for (uint64_t at = 0; at < kMailboxBytes; at += 8) {
      const uint64_t word = Read(OffsetOf(arp::incoming::kOffset, arp::incoming_tail::kOffset, at));
      std::memcpy(&frame[at], &word, 8);
    }
    frame.resize(size);
    return frame;
  }

  void Send(Bytes frame) {
    const size_t tail_bytes = std::max(frame.size(), kBeatBytes) - kBeatBytes;
    frame.resize(kMailboxBytes);
    for (uint64_t at = 0; at < kMailboxBytes; at += 8) {
      uint64_t word = 0;
      std::memcpy(&word, &frame[at], 8);
      Write(OffsetOf(arp::outgoing::kOffset, arp::outgoing_tail::kOffset, at), word);
    }
    Write(arp::action::kOffset, arp::action::kSend(1) | arp::action::kTailBytes(tail_bytes));
  }

  Source wire, transport;
  Frames sent;
  unsigned events = 0;
  double eagerness = 1;
  double tx_readiness = 1;

 private:
  void Drive() override {
    RegisterBench::Drive();
    auto& top = rtl();
    wire.Drive(Chance(eagerness), top.rx_valid_i, top.rx_data_i, top.rx_keep_i, top.rx_last_i);
    transport.Drive(Chance(eagerness), top.transport_valid_i, top.transport_data_i,
                    top.transport_keep_i, top.transport_last_i);
    top.rx_ready_i = Chance(eagerness);
    top.event_ready_i = Chance(eagerness);
    top.tx_ready_i = Chance(tx_readiness);
  }

  void Sample() override {
    RegisterBench::Sample();
    auto& top = rtl();
    if (top.rx_valid_i && top.rx_ready_i) wire.Taken();
    if (top.rx_valid_o && top.rx_ready_i) ++beats_passed_;
    if (top.event_valid_o && top.event_ready_i) ++events;
    if (top.transport_valid_i && top.transport_ready_o) transport.Taken();
    if (!top.tx_valid_o || !top.tx_ready_i) return;
    for (unsigned i = 0; i < kBeatBytes; ++i) {
      if ((top.tx_keep_o >> i & 1) != 0) leaving_.push_back(ByteOf(top.tx_data_o, i));
    }
    if (top.tx_last_o) sent.push_back(std::exchange(leaving_, {}));
  }

  Bytes leaving_;
  size_t beats_passed_ = 0;
};

TEST_CASE_METHOD(Bench, "The mailbox holds the first request for the port, until it is freed") {
  eagerness = GENERATE(1.0, 0.3);
  Write(arp::control::kOffset, arp::control::kEnable(1));
  CHECK(Receive(Request(9)) == 0);
  CHECK(Read(arp::status::kOffset) == 0);
  Bytes second = Request(1);
  second[31] = 3;  // another sender
  CHECK(Receive(Request(1)) == 0);
  CHECK(Receive(second) == 0);
  CHECK(events == 1);
  CHECK(Read(arp::status::kOffset) == arp::status::kReceived(1));
  CHECK(Incoming() == Request(1));

  Write(arp::action::kOffset, arp::action::kFree(1), 0xf0);  // the other half
  CHECK(Read(arp::status::kOffset) == arp::status::kReceived(1));
  Write(arp::action::kOffset, arp::action::kFree(1));
  CHECK(Receive(second) == 0);
  CHECK(events == 2);
  CHECK(Incoming() == second);
}

TEST_CASE_METHOD(Bench, "Neighbour discovery is kept from the transport, and the port's is held") {
  eagerness = GENERATE(1.0, 0.3);
  CHECK(Receive(Discovery(1)) == 2);  // not enabled yet
  Write(arp::control::kOffset, arp::control::kDiscovery(1));
  CHECK(Receive(Discovery(1, 128)) == 2);  // an echo request
  CHECK(Receive(Discovery(9)) == 0);
  CHECK(events == 0);
  for (const size_t size : {78, 86, 200}) {
    const Bytes frame = Discovery(1, size == 86 ? 135 : 136, size);
    CHECK(Receive(frame) == 0);
    CHECK(Receive(Discovery(1, 136, 90)) == 0);  // lost
    CHECK(Receive(Counting(200, 0)) == 4);
    const size_t held = std::min(size, kMailboxBytes);
    CHECK(Incoming(held) == Bytes(frame.data(), frame.data() + held));
    Write(arp::action::kOffset, arp::action::kFree(1));
  }
  CHECK(events == 3);
}

TEST_CASE_METHOD(Bench, "The mailbox takes tagged frames on a VLAN, and untagged ones off it") {
  const Bytes frame = GENERATE(Request(1), Request(1, 42), Discovery(1));
  Write(arp::control::kOffset, arp::control::kEnable(1) | arp::control::kDiscovery(1));
  CHECK(Receive(Tagged(frame)) != 0);
  SetVlan(5);
  CHECK(Receive(frame) != 0);
  CHECK(Receive(Tagged(frame)) == 0);
  CHECK(events == 1);
  CHECK(Incoming(frame.size() + 4) == Tagged(frame));
}

TEST_CASE_METHOD(Bench, "Everything but a one-beat ARP frame goes to the transport") {
  CHECK(Receive(Request(1)) == 1);  // not enabled yet
  Write(arp::control::kOffset, arp::control::kEnable(1));
  CHECK(Receive(Request(1, 41)) == 1);
  CHECK(Receive(Request(1, 65)) == 2);
  CHECK(Receive(Counting(60, 0)) == 1);
  Bytes in_a_payload = Counting(kBeatBytes, 0);
  for (const uint8_t byte : Request(1)) in_a_payload.push_back(byte);
  CHECK(Receive(in_a_payload) == 2);
  CHECK(events == 0);
  CHECK(Receive(Request(1, 42)) == 0);
  CHECK(events == 1);
}

TEST_CASE_METHOD(Bench, "The mailbox's frames leave between the transport's, which stay whole") {
  eagerness = tx_readiness = GENERATE(1.0, 0.5);
  Frames expected;
  for (uint8_t i = 0; i < 100; ++i) expected.push_back(Counting(61 + Below(300), i));
  transport.frames.assign(expected.begin(), expected.end());
  const Bytes own = GENERATE(Request(2), Discovery(2));
  for (int i = 0; i < 8; ++i) {
    Send(own);
    RunUntil([&] { return rtl().idle_o != 0; });
  }
  CHECK_FALSE(transport.frames.empty());  // so a busy transport did not starve the mailbox
  RunUntil([&] { return transport.frames.empty(); });
  CHECK(std::erase(sent, own) == 8);
  CHECK(sent == expected);
}

TEST_CASE_METHOD(Bench, "A frame that waits to be sent cannot be overwritten") {
  tx_readiness = 0;
  Send(Request(2));
  Send(Discovery(3));
  CHECK(Read(arp::status::kOffset) == arp::status::kSending(1));
  tx_readiness = 1;
  RunUntil([&] { return rtl().idle_o != 0; });
  CHECK(sent == Frames{Request(2)});
  CHECK(Read(arp::status::kOffset) == 0);
}

}  // namespace
}  // namespace belfry::bench
