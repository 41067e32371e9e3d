// All that the receiver touches: the wire, host memory, the command sequencer, and the blocks that
// take its results. Nothing here knows the protocol.
#pragma once

#include <cstring>
#include <optional>

#include "Vreceiver_bench_top.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"
#include "rtl_types/transport_pkg.h"
#include "sw/abi/roce.h"

namespace belfry::bench {

inline constexpr uint64_t kPage = 4096;
inline constexpr uint64_t kMemoryBytes = 4 << 20;  // the bus shows them again and again
inline constexpr uint32_t kOwnIp = 0x0a000001;

// One result of the receiver, and how far memory had been written when it was offered.
template <typename T>
struct Seen {
  unsigned qp = 0;
  T value;
  uint64_t bytes_landed = 0;
};

class Surroundings : public Clocked<Vreceiver_bench_top> {
 public:
  explicit Surroundings(unsigned seed) : Clocked(seed) {
    auto& top = rtl();
    top.time_i = 0;  // so no early packet ages
    top.flush_i = top.fence_mark_i = top.hold_i = top.rx_stop_valid_i = 0;
    top.configure_i = top.set_rq_i = top.set_multicast_i = top.set_prefix_i = 0;
    Put(top.port_i, sv::Port{.mac = 0x0200ULL << 32 | kOwnIp, .ip = kOwnIp, .pkey = 0xffff});
    Reset(sv::kClearCycles);
  }

  void Send(const roce::Packet& packet) { frames_.push_back(roce::BuildFrame(packet)); }
  void Ring(unsigned rq, uint32_t producer) {
    doorbell_ = {.rq = rq, .producer = producer};
    Step();
  }
  // `read` becomes number issued.reads of the QP.
  void Issue(unsigned qp, const sv::Issued& issued,
             const std::optional<sv::IssuedRead>& read = {}) {
    rtl().issued_qp_i = qp;
    Put(rtl().issued_i, issued);
    if (read) Put(rtl().issued_read_i, *read);
    (read ? issues_read_ : issues_) = true;
    Step();
  }
  void Stop(unsigned qp) {
    Put(rtl().rx_stop_i, sv::QpError{.qp = qp});
    Pulse(rtl().rx_stop_valid_i);
  }
  void SetKey(const sv::TransportCommand& command) {
    Put(rtl().command_i, command);
    key_commanding_ = true;
    RunUntil([&] { return !key_commanding_; });
  }

  void Hold(const sv::TransportCommand& command) {
    Put(rtl().command_i, command);
    held_ = command.op;
    rtl().hold_i = 1;
    AwaitDrained();
  }
  void Apply() {
    Pulse(held_ == sv::kOpSetRq ? rtl().set_rq_i : rtl().configure_i);
    commanding_ = held_ == sv::kOpSetQp;
    RunUntil([&] { return !commanding_; });
    AwaitDrained();
    rtl().hold_i = 0;
    Step();
  }

  void Settle() {
    Step();
    RunUntil([&] { return frames_.empty() && rtl().idle_o != 0; });
  }
  [[nodiscard]] size_t frames_waiting() const { return frames_.size(); }

  Bytes memory = Bytes(kMemoryBytes);
  uint64_t latency = 125;
  uint64_t jitter = 0;
  double readiness = 1;  // of every neighbour, in each cycle
  std::optional<uint64_t> broken_page;
  uint64_t bytes_landed = 0;
  std::vector<uint64_t> lines_read;
  std::array<unsigned, 16> served{};  // by QP: reads are answered as soon as they are asked for

  std::deque<Seen<sv::PendingResponse>> responses;
  std::deque<Seen<sv::AckEvent>> ack_events;
  std::deque<Seen<sv::Completion>> completions;
  std::vector<sv::AsyncEvent> events;
  std::vector<sv::PageFault> faults;

 private:
  static constexpr unsigned kReaders = 6;

  // The worst case for what is read ahead: a read sees memory at once, and a write lands last.
  struct ReadBeat {
    uint64_t due = 0;
    sv::DmaData data;
  };
  struct WriteBurst {
    uint64_t due = 0;
    std::vector<sv::DmaWrite> beats;
  };

  void Pulse(uint8_t& port) {
    port = 1;
    Step();
    port = 0;
  }
  void AwaitDrained() {
    drained_ = false;
    RunUntil([&] { return drained_; });
  }
  uint64_t Due() { return now() + latency + Below(jitter + 1); }

  void Drive() override {
    auto& top = rtl();
    top.command_valid_i = commanding_;
    top.key_command_valid_i = key_commanding_;
    top.issued_write_i = std::exchange(issues_, false);
    top.issued_read_write_i = std::exchange(issues_read_, false);
    top.doorbell_valid_i = doorbell_.has_value();
    if (doorbell_) Put(top.doorbell_i, *doorbell_);
    doorbell_.reset();
    top.served_write_i = serving_.has_value();
    if (serving_) {
      top.served_qp_i = *serving_;
      top.served_i = ++served.at(*serving_) % (2 * sv::kMaxReads);
    }
    serving_.reset();
    top.response_done_i = top.response_valid_o && Chance(readiness);
    top.ack_event_done_i = top.ack_event_valid_o && Chance(readiness);
    top.completion_ready_i = Chance(readiness);
    top.event_ready_i = Chance(readiness);
    top.fault_room_i = 1;
    DriveWire();
    DriveMemory();
  }

  void DriveWire() {
    auto& top = rtl();
    top.rx_valid_i = !frames_.empty();
    if (frames_.empty()) return;
    const size_t bytes = std::min<size_t>(64, frames_.front().size() - frame_at_);
    std::memcpy(top.rx_data_i.data(), &frames_.front()[frame_at_], bytes);
    top.rx_keep_i = ~uint64_t{0} >> (64 - bytes);
    top.rx_last_i = frame_at_ + bytes == frames_.front().size();
  }

  void DriveMemory() {
    auto& top = rtl();
    top.read_ready_i = Chance(readiness) ? (1U << kReaders) - 1 : 0;
    top.write_ready_i = Chance(readiness);
    top.read_data_valid_i = 0;
    for (unsigned turn = 0; turn < kReaders && top.read_data_valid_i == 0; ++turn) {
      const auto reader = static_cast<unsigned>((now() + turn) % kReaders);
      auto& beats = reads_.at(reader);
      if (beats.empty() || beats.front().due > now()) continue;
      top.read_data_valid_i = 1U << reader;
      Put(top.read_data_i, beats.front().data);
      beats.pop_front();
    }
    top.write_done_i = !writes_.empty() && writes_.front().due <= now();
    top.write_error_i = top.write_done_i && !Land(writes_.front().beats);
    if (top.write_done_i) writes_.pop_front();
  }

  bool Land(const std::vector<sv::DmaWrite>& beats) {
    uint64_t address = 64 * beats.front().line % kMemoryBytes;
    if (address / kPage == broken_page) return false;
    for (const sv::DmaWrite& beat : beats) {
      for (unsigned i = 0; i < 64; ++i, ++address) {
        if ((beat.strobe >> i & 1) == 0) continue;
        memory[address] = ByteOf(beat.data, i);
        ++bytes_landed;
      }
    }
    return true;
  }

  void Sample() override {
    auto& top = rtl();
    drained_ = top.busy_o == 0;
    if (top.command_done_o) commanding_ = false;
    if (top.key_command_done_o) key_commanding_ = false;
    if (top.rx_valid_i && top.rx_ready_o) {
      frame_at_ = top.rx_last_i ? 0 : frame_at_ + 64;
      if (top.rx_last_i) frames_.pop_front();
    }
    if (top.response_done_i) {
      responses.push_back(
          {top.response_qp_o, Get<sv::PendingResponse>(top.response_o), bytes_landed});
      if (responses.back().value.kind == sv::kRespondRead) serving_ = top.response_qp_o;
    }
    if (top.ack_event_done_i) {
      ack_events.push_back({top.ack_event_qp_o, Get<sv::AckEvent>(top.ack_event_o), bytes_landed});
    }
    if (top.completion_valid_o && top.completion_ready_i) {
      const auto completion = Get<sv::Completion>(top.completion_o);
      completions.push_back({completion.queue_id / 4, completion, bytes_landed});
    }
    if (top.event_valid_o && top.event_ready_i) events.push_back(Get<sv::AsyncEvent>(top.event_o));
    if (top.fault_valid_o) faults.push_back(Get<sv::PageFault>(top.fault_o));
    SampleMemory();
  }

  void SampleMemory() {
    auto& top = rtl();
    for (unsigned reader = 0; reader < kReaders; ++reader) {
      if (((top.read_valid_o & top.read_ready_i) >> reader & 1) == 0) continue;
      const auto read = Get<sv::DmaRead>(top.read_o, reader);
      for (uint64_t line = read.line; line <= read.line + read.last_beat; ++line) {
        ReadBeat& beat = reads_.at(reader).emplace_back(ReadBeat{.due = Due()});
        lines_read.push_back(line % (kMemoryBytes / 64));
        std::memcpy(beat.data.data.data(), &memory[64 * lines_read.back()], 64);
      }
    }
    if (!top.write_valid_o || !top.write_ready_i) return;
    burst_.push_back(Get<sv::DmaWrite>(top.write_o));
    if (burst_.size() > burst_.front().last_beat)
      writes_.push_back({Due(), std::exchange(burst_, {})});
  }

  std::deque<Bytes> frames_;
  size_t frame_at_ = 0;
  std::array<std::deque<ReadBeat>, kReaders> reads_;
  std::vector<sv::DmaWrite> burst_;
  std::deque<WriteBurst> writes_;
  std::optional<sv::RqDoorbell> doorbell_;
  std::optional<unsigned> serving_;
  decltype(sv::TransportCommand::op) held_{};
  bool commanding_ = false;
  bool key_commanding_ = false;
  bool issues_ = false;
  bool issues_read_ = false;
  bool drained_ = false;
};

}  // namespace belfry::bench
