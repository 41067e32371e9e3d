// Equal messages from one host to another over RC QPs, with every byte and completion checked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sw/workloads/kit.h"

namespace belfry::workloads {

enum class Operation { kSend, kWrite, kRead, kAtomic };

struct StreamSpec {
  Operation operation = Operation::kWrite;
  uint64_t size = 65536;  // an atomic always has 8
  uint64_t messages = 200;
  uint32_t qps = 1;
  uint32_t depth = 256;  // outstanding on each QP
  bool serial = false;   // one message at a time, with its latency measured
  bool events = false;   // a CQ is polled only after its completion event
  Path path = {};
  unsigned access = kFullAccess;
  uint64_t seed = 1;
  // With a span, each message goes to a random place in that much remote memory, which is cut into
  // equal regions. Without one, messages lie back to back in one region.
  uint64_t span = 0;
  uint64_t regions = 1;
};

struct Latency {
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;
  uint64_t total = 0;
  uint64_t count = 0;
  std::map<uint64_t, uint64_t> histogram;

  [[nodiscard]] uint64_t Median() const {
    uint64_t seen = 0;
    for (const auto& [cycles, times] : histogram) {
      seen += times;
      if (2 * seen >= count) return cycles;
    }
    return 0;
  }

  void Add(uint64_t cycles) {
    ++count;
    ++histogram[cycles];
    min = std::min(min, cycles);
    max = std::max(max, cycles);
    total += cycles;
  }
};

// Rings one doorbell per message, goes round the QPs in turn, and signals every 16th message of a
// QP and its last. Several streams can run at once.
class Stream {
 public:
  Stream(Node& requester, Node& responder, const StreamSpec& spec);

  // Polls and posts; call it between steps. Throws Failure for a wrong byte or completion. After
  // an error completion it posts no more, and checks that the QP's other requests are flushed.
  void Pump();
  // Pumps until nothing more can be posted, for a caller that is about to block.
  void Refill();
  // Posts only one more message on each QP.
  void EndSoon() { spec_.messages = std::min(spec_.messages, posted_ + spec_.qps); }
  // Every message has been checked, or every QP that failed has been flushed.
  [[nodiscard]] bool done() const;

  [[nodiscard]] const StreamSpec& spec() const { return spec_; }
  // The first error completion of the requester.
  [[nodiscard]] const std::optional<ibv_wc>& error() const { return error_; }
  [[nodiscard]] std::string DescribeError() const;
  [[nodiscard]] uint64_t flushed() const { return flushed_; }
  [[nodiscard]] uint64_t checked_messages() const { return checked_; }
  [[nodiscard]] uint64_t checked_bytes() const { return checked_ * spec_.size; }
  [[nodiscard]] uint64_t completions() const { return completions_; }
  // The first doorbell and the latest completion.
  [[nodiscard]] uint64_t first_cycle() const { return first_cycle_; }
  [[nodiscard]] uint64_t last_cycle() const { return last_cycle_; }
  [[nodiscard]] uint64_t cycles() const { return last_cycle_ - first_cycle_; }
  // Of a serial stream, from the doorbell: until the application can use the data, and until the
  // requester's completion.
  [[nodiscard]] const Latency& delivery_latency() const { return delivery_; }
  [[nodiscard]] const Latency& completion_latency() const { return completion_; }

 private:
  // A connection, and how many of its messages have passed each stage.
  struct Lane {
    Qp requester;
    Qp responder;
    uint64_t posted = 0;
    uint64_t completed = 0;
    uint64_t received = 0;
    uint64_t checked = 0;
    uint64_t bytes_seen = 0;  // of the oldest unchecked message
    bool failed = false;
  };

  struct Place {
    const Buffer& region;
    size_t offset;
  };

  [[nodiscard]] Lane& LaneOf(uint64_t message) { return lanes_[message % spec_.qps]; }
  [[nodiscard]] std::string NameOf(uint64_t message) const;
  [[nodiscard]] uint64_t MessageOf(const Lane& lane, uint64_t index) const;
  [[nodiscard]] size_t OffsetOf(uint64_t message) const { return message % slots_ * spec_.size; }
  [[nodiscard]] Place PlaceOf(uint64_t message) const;
  [[nodiscard]] Bytes RemoteBytes(uint64_t message) const;
  [[nodiscard]] uint64_t WordBefore(uint64_t message) const;
  [[nodiscard]] Pattern PatternOf(uint64_t message) const;
  [[nodiscard]] Bytes Destination(uint64_t message) const;
  [[nodiscard]] bool IsSignalled(uint64_t message) const;

  bool WorthPolling(Cq& cq) const;
  bool PostNext();
  void PostReceive(uint64_t message);
  void OnSendCompletion(const ibv_wc& completion);
  void OnErrorCompletion(Lane& lane, const ibv_wc& completion);
  void OnReceiveCompletion(const ibv_wc& completion);
  void CheckData(uint64_t message) const;
  void Retire(Lane& lane);
  void CheckEnd();
  void WatchSerialWrite();
  void WatchLongMessages();

  Node& requester_;
  Cluster& cluster_;
  StreamSpec spec_;
  uint64_t slots_;
  uint64_t signal_interval_;
  Buffer local_;
  std::deque<Buffer> remote_;
  Cq send_cq_;
  Cq receive_cq_;
  std::vector<Lane> lanes_;
  std::vector<bool> slot_busy_;
  Request request_;

  uint64_t posted_ = 0;
  uint64_t checked_ = 0;
  uint64_t completions_ = 0;
  uint64_t flushed_ = 0;
  std::optional<ibv_wc> error_;
  uint64_t first_cycle_ = 0;
  uint64_t last_cycle_ = 0;
  uint64_t post_cycle_ = 0;
  uint64_t next_watch_cycle_ = 0;
  bool awaiting_last_byte_ = false;
  Latency delivery_;
  Latency completion_;
};

// Pumps them all until every one is done.
void RunStreams(Cluster& cluster, std::span<Stream* const> streams);
void RunStream(Cluster& cluster, Stream& stream);

}  // namespace belfry::workloads
