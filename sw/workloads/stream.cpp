#include "sw/workloads/stream.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "sw/workloads/workload.h"

namespace belfry::workloads {
namespace {

constexpr uint64_t kMemoryBudget = uint64_t{64} << 20;  // each side; a longer message has one slot
constexpr uint64_t kMaxSlots = 65536;
constexpr uint64_t kSignalInterval = 16;
constexpr size_t kGuardBytes = 64;
constexpr int kPostsPerPump = 4;  // more than the bus takes in a cycle
constexpr uint64_t kAddend = 0x0102030405060709;
constexpr uint64_t kWatchBytes = 65536;
constexpr uint64_t kWatchCycles = 4096;

struct Opcodes {
  ibv_wr_opcode request;
  ibv_wc_opcode completion;
};

Opcodes OpcodesOf(Operation operation) {
  static constexpr std::array<Opcodes, 4> kOpcodes = {{
      {IBV_WR_SEND, IBV_WC_SEND},
      {IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE},
      {IBV_WR_RDMA_READ, IBV_WC_RDMA_READ},
      {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD},
  }};
  return kOpcodes.at(static_cast<size_t>(operation));
}

bool ReturnsData(Operation operation) {
  return operation == Operation::kRead || operation == Operation::kAtomic;
}

StreamSpec Normalized(StreamSpec spec) {
  if (spec.operation == Operation::kAtomic) spec.size = sizeof(uint64_t);
  if (spec.span != 0 && (spec.size == 0 || spec.span / spec.regions < spec.size)) {
    throw InputError(fmt::format("--span {} in {} regions has no room for a message of {} bytes",
                                 spec.span, spec.regions, spec.size));
  }
  if (spec.span == 0 && spec.regions != 1) throw InputError("--regions needs --span");
  return spec;
}

uint64_t PlacesInRegion(const StreamSpec& spec) { return spec.span / spec.regions / spec.size; }

// Shuffles 0 to count - 1 without a table: each step is reversible within the next power of two.
uint64_t Shuffled(uint64_t index, uint64_t count, uint64_t seed) {
  const uint64_t mask = std::bit_ceil(count) - 1;
  const int half = (std::popcount(mask) + 1) / 2;
  do {
    Random keys(seed);
    for (int round = 0; round < 3; ++round) {
      index = index * (keys.Next() | 1) & mask;
      index = (index + keys.Next()) & mask;
      if (half != 0) index ^= index >> half;
    }
  } while (index >= count);
  return index;
}

uint64_t SlotCount(const StreamSpec& spec) {
  if (spec.serial) return 1;
  const uint64_t affordable =
      std::max<uint64_t>(1, kMemoryBudget / std::max<uint64_t>(1, spec.size));
  const uint64_t places = spec.span == 0 ? kMaxSlots : PlacesInRegion(spec) * spec.regions;
  return std::min({spec.messages, uint64_t{spec.qps} * spec.depth, affordable, places, kMaxSlots});
}

// Only a completion frees slots, so a QP with few of them has to signal more often.
uint64_t SignalInterval(const StreamSpec& spec, uint64_t slots) {
  if (slots == spec.messages) return kSignalInterval;
  return std::clamp<uint64_t>(slots / spec.qps / 2, 1, kSignalInterval);
}

// Without a span, atomics add to one word for each QP.
uint64_t RegionBytes(const StreamSpec& spec, uint64_t slots) {
  if (spec.span != 0) return PlacesInRegion(spec) * spec.size;
  return (spec.operation == Operation::kAtomic ? spec.qps : slots) * spec.size;
}

void CheckGuard(const Buffer& buffer) {
  if (std::ranges::any_of(buffer.bytes().last(kGuardBytes), [](uint8_t byte) { return byte; })) {
    throw Failure("memory after the last message was overwritten");
  }
}

}  // namespace

Stream::Stream(Node& requester, Node& responder, const StreamSpec& spec)
    : requester_(requester),
      cluster_(requester.cluster()),
      spec_(Normalized(spec)),
      slots_(SlotCount(spec_)),
      signal_interval_(SignalInterval(spec_, slots_)),
      local_(requester, slots_ * spec_.size + kGuardBytes, spec_.access),
      send_cq_(requester, static_cast<int>(slots_ / signal_interval_ + 4 * uint64_t{spec_.qps})),
      receive_cq_(responder,
                  static_cast<int>(spec_.operation == Operation::kSend ? slots_ : spec_.qps)),
      slot_busy_(slots_),
      request_{.opcode = OpcodesOf(spec_.operation).request,
               .sges = SgeList(1),
               .compare_add = kAddend} {
  while (remote_.size() < spec_.regions) {
    remote_.emplace_back(responder, RegionBytes(spec_, slots_) + kGuardBytes, spec_.access);
  }
  const auto depth = static_cast<uint32_t>((slots_ + spec_.qps - 1) / spec_.qps);
  const bool sends = spec_.operation == Operation::kSend;
  lanes_.reserve(spec_.qps);
  for (uint32_t i = 0; i < spec_.qps; ++i) {
    lanes_.push_back({
        Qp(requester, send_cq_, send_cq_, {.send_depth = depth, .receive_depth = 1}),
        Qp(responder, receive_cq_, receive_cq_,
           {.send_depth = 1, .receive_depth = sends ? depth : 1}),
    });
    Connect(lanes_.back().requester, lanes_.back().responder, spec_.path);
  }
  for (uint64_t message = 0; sends && message < slots_; ++message) PostReceive(message);
  if (spec_.events) {
    send_cq_.Arm();
    receive_cq_.Arm();
  }
  // A register read waits for the receive doorbells, which would otherwise count as traffic.
  if (sends) static_cast<void>(responder.Counter("rx_frames"));
}

// By its place in its send queue, as `belfry log` names it.
std::string Stream::NameOf(uint64_t message) const {
  return fmt::format("host {}, QP {}, request {}", requester_.host(),
                     lanes_[message % spec_.qps].requester.number(), message / spec_.qps + 1);
}

uint64_t Stream::MessageOf(const Lane& lane, uint64_t index) const {
  return index * spec_.qps + (&lane - lanes_.data());
}

Pattern Stream::PatternOf(uint64_t message) const {
  return Pattern(Random::Mix(spec_.seed) + message);
}

Bytes Stream::Destination(uint64_t message) const {
  return ReturnsData(spec_.operation) ? local_.bytes(OffsetOf(message), spec_.size)
                                      : RemoteBytes(message);
}

// No two messages that can be outstanding together share a place, except atomics without a span.
Stream::Place Stream::PlaceOf(uint64_t message) const {
  if (spec_.span == 0) {
    const bool atomic = spec_.operation == Operation::kAtomic;
    return {remote_.front(), atomic ? message % spec_.qps * spec_.size : OffsetOf(message)};
  }
  const uint64_t places = PlacesInRegion(spec_) * spec_.regions;
  const uint64_t place = Shuffled(message % places, places, spec_.seed);
  return {remote_[place % spec_.regions], place / spec_.regions * spec_.size};
}

Bytes Stream::RemoteBytes(uint64_t message) const {
  const Place place = PlaceOf(message);
  return place.region.bytes(place.offset, spec_.size);
}

// What an atomic must find.
uint64_t Stream::WordBefore(uint64_t message) const {
  return spec_.span == 0 ? message / spec_.qps * kAddend : Random::Mix(message);
}

bool Stream::IsSignalled(uint64_t message) const {
  return (message / spec_.qps + 1) % signal_interval_ == 0 || message + spec_.qps >= spec_.messages;
}

bool Stream::WorthPolling(Cq& cq) const {
  if (!spec_.events) return true;
  if (!cq.PollEvent()) return false;
  cq.Arm();
  return true;
}

void Stream::Pump() {
  if (awaiting_last_byte_) WatchSerialWrite();
  if (spec_.operation == Operation::kSend && WorthPolling(receive_cq_)) {
    while (const auto completion = receive_cq_.Poll()) OnReceiveCompletion(*completion);
  }
  if (WorthPolling(send_cq_)) {
    while (const auto completion = send_cq_.Poll()) OnSendCompletion(*completion);
  }
  for (int i = 0; i < kPostsPerPump && PostNext(); ++i) {
  }
  if (spec_.size > kWatchBytes && cluster_.cycle() >= next_watch_cycle_) WatchLongMessages();
}

void Stream::Refill() {
  for (uint64_t before = UINT64_MAX; before != posted_;) {
    before = posted_;
    Pump();
  }
}

bool Stream::done() const {
  if (!error_) return checked_ == spec_.messages;
  return std::ranges::all_of(
      lanes_, [](const Lane& lane) { return !lane.failed || lane.completed == lane.posted; });
}

bool Stream::PostNext() {
  const uint64_t message = posted_;
  if (error_ || message == spec_.messages || slot_busy_[message % slots_]) return false;
  const size_t offset = OffsetOf(message);
  request_.id = message;
  request_.flags = IsSignalled(message) ? IBV_SEND_SIGNALED : 0;
  request_.sges[0] = local_.Sge(offset, spec_.size);
  if (spec_.size != 0) {
    const Place place = PlaceOf(message);
    request_.remote = place.region.At(place.offset);
  }
  if (spec_.operation == Operation::kAtomic) {
    if (spec_.span != 0) StoreWord(RemoteBytes(message), 0, WordBefore(message));
    StoreWord(Destination(message), 0, ~WordBefore(message));
  } else if (spec_.size != 0) {
    const Pattern pattern = PatternOf(message);
    pattern.Fill(spec_.operation == Operation::kRead ? RemoteBytes(message)
                                                     : local_.bytes(offset, spec_.size));
    Destination(message).back() = ~pattern.At(spec_.size - 1);
    awaiting_last_byte_ = spec_.serial && spec_.operation == Operation::kWrite;
  }
  post_cycle_ = cluster_.cycle();
  if (message == 0) first_cycle_ = last_cycle_ = post_cycle_;
  Lane& lane = LaneOf(message);
  lane.requester.Post(request_);
  ++lane.posted;
  ++posted_;
  slot_busy_[message % slots_] = true;
  return true;
}

void Stream::PostReceive(uint64_t message) {
  const Place place = PlaceOf(message);
  LaneOf(message).responder.PostReceive(message, {place.region.Sge(place.offset, spec_.size)});
}

void Stream::OnSendCompletion(const ibv_wc& completion) {
  cluster_.NoteProgress();
  ++completions_;
  last_cycle_ = cluster_.cycle();
  const uint64_t message = completion.wr_id;
  Lane& lane = LaneOf(message);
  uint64_t next_signalled = MessageOf(lane, lane.completed);
  while (!IsSignalled(next_signalled)) next_signalled += spec_.qps;
  if (message >= posted_ || message / spec_.qps < lane.completed || message > next_signalled ||
      completion.qp_num != lane.requester.number()) {
    throw Failure(fmt::format("a completion is out of order: expected {}, got {}",
                              NameOf(next_signalled), Describe(completion)));
  }
  if (completion.status != IBV_WC_SUCCESS) return OnErrorCompletion(lane, completion);
  if (lane.failed || message != next_signalled ||
      completion.opcode != OpcodesOf(spec_.operation).completion ||
      (ReturnsData(spec_.operation) && completion.byte_len != spec_.size)) {
    throw Failure(
        fmt::format("wrong completion for {}: {}", NameOf(message), Describe(completion)));
  }
  if (spec_.serial) {
    completion_.Add(last_cycle_ - post_cycle_);
    const bool shows_no_earlier =
        ReturnsData(spec_.operation) || (spec_.operation == Operation::kWrite && spec_.size == 0);
    if (shows_no_earlier) delivery_.Add(last_cycle_ - post_cycle_);
  }
  lane.completed = message / spec_.qps + 1;
  Retire(lane);
}

void Stream::OnErrorCompletion(Lane& lane, const ibv_wc& completion) {
  const uint64_t index = completion.wr_id / spec_.qps;
  if (lane.failed) {
    if (completion.status != IBV_WC_WR_FLUSH_ERR || index != lane.completed) {
      throw Failure(fmt::format("expected the flush of {}, got {}",
                                NameOf(MessageOf(lane, lane.completed)), Describe(completion)));
    }
    ++flushed_;
  } else {
    lane.completed = index;  // the unsignalled ones before it succeeded
    Retire(lane);
    lane.failed = true;
    if (!error_) error_ = completion;
  }
  lane.completed = index + 1;
}

void Stream::OnReceiveCompletion(const ibv_wc& completion) {
  cluster_.NoteProgress();
  ++completions_;
  last_cycle_ = cluster_.cycle();
  Lane& lane = LaneOf(completion.wr_id);
  const uint64_t message = MessageOf(lane, lane.received);
  if (completion.status != IBV_WC_SUCCESS || completion.wr_id != message || message >= posted_ ||
      completion.opcode != IBV_WC_RECV || completion.byte_len != spec_.size ||
      completion.wc_flags != 0 || completion.qp_num != lane.responder.number()) {
    throw Failure(fmt::format("expected the receive of {} with {} bytes, got {}", NameOf(message),
                              spec_.size, Describe(completion)));
  }
  CheckData(message);
  if (spec_.serial) delivery_.Add(last_cycle_ - post_cycle_);
  ++lane.received;
  Retire(lane);
}

void Stream::CheckData(uint64_t message) const {
  const ConstBytes data = Destination(message);
  if (spec_.operation == Operation::kAtomic) {
    const uint64_t expected = WordBefore(message);
    if (spec_.span != 0 && LoadWord(RemoteBytes(message)) != expected + kAddend) {
      throw Failure(fmt::format("{}: the atomic left {:#x}, not {:#x}, at cycle {}",
                                NameOf(message), LoadWord(RemoteBytes(message)), expected + kAddend,
                                cluster_.cycle()));
    }
    if (LoadWord(data) == expected) return;
    throw Failure(fmt::format("{}: the atomic returned {:#x}, not {:#x}, at cycle {}",
                              NameOf(message), LoadWord(data), expected, cluster_.cycle()));
  }
  const Pattern pattern = PatternOf(message);
  if (const auto offset = pattern.Mismatch(data)) {
    throw Failure(fmt::format(
        "{}: byte {} of the message, at {}, is {:#04x}, not {:#04x}, at cycle {}", NameOf(message),
        *offset, fmt::ptr(&data[*offset]), data[*offset], pattern.At(*offset), cluster_.cycle()));
  }
}

void Stream::Retire(Lane& lane) {
  if (lane.failed) return;
  const bool sends = spec_.operation == Operation::kSend;
  const uint64_t finished = sends ? std::min(lane.completed, lane.received) : lane.completed;
  for (; lane.checked < finished; ++lane.checked) {
    const uint64_t message = MessageOf(lane, lane.checked);
    CheckData(message);
    slot_busy_[message % slots_] = false;
    lane.bytes_seen = 0;
    if (sends && message + slots_ < spec_.messages) PostReceive(message + slots_);
    if (++checked_ == spec_.messages) CheckEnd();
  }
}

void Stream::CheckEnd() {
  CheckGuard(local_);
  std::ranges::for_each(remote_, CheckGuard);
  if (spec_.operation != Operation::kAtomic || spec_.span != 0) return;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    const uint64_t sum = LoadWord(RemoteBytes(i));
    if (sum != lanes_[i].posted * kAddend) {
      throw Failure(fmt::format("{} atomics on QP {} added up to {:#x}, not {:#x}",
                                lanes_[i].posted, lanes_[i].requester.number(), sum,
                                lanes_[i].posted * kAddend));
    }
  }
}

// Programs poll a write's last byte, so the rest must be there by then.
void Stream::WatchSerialWrite() {
  const uint64_t message = posted_ - 1;
  if (Destination(message).back() != PatternOf(message).At(spec_.size - 1)) return;
  awaiting_last_byte_ = false;
  CheckData(message);
  delivery_.Add(cluster_.cycle() - post_cycle_);
}

// Completions can be millions of cycles apart, so arriving data counts as progress too.
void Stream::WatchLongMessages() {
  next_watch_cycle_ = cluster_.cycle() + kWatchCycles;
  for (Lane& lane : lanes_) {
    uint64_t index = lane.checked + lane.bytes_seen / spec_.size;
    for (; index < lane.posted; index = lane.checked + lane.bytes_seen / spec_.size) {
      const uint64_t message = MessageOf(lane, index);
      const uint64_t offset = lane.bytes_seen % spec_.size;
      if (Destination(message)[offset] != PatternOf(message).At(offset)) break;
      lane.bytes_seen += kWatchBytes;
      cluster_.NoteProgress();
    }
  }
}

std::string Stream::DescribeError() const {
  if (!error_) return {};
  std::string text = fmt::format("{}: {} (vendor error {:#05x})", NameOf(error_->wr_id),
                                 StatusName(error_->status), error_->vendor_err);
  if (error_->status == IBV_WC_RETRY_EXC_ERR) {
    text += fmt::format(
        " after {} attempts in a row made no progress (retry count {}, ACK timeout {}); host {} "
        "counted {} ACK timeouts",
        spec_.path.retry_count + 1, spec_.path.retry_count, spec_.path.ack_timeout,
        requester_.host(), requester_.Counter("ack_timeouts"));
  }
  return fmt::format("{}; {} later requests were flushed in order", text, flushed_);
}

void RunStreams(Cluster& cluster, std::span<Stream* const> streams) {
  cluster.RunUntil([&] {
    bool done = true;
    for (Stream* stream : streams) {
      if (!stream->done()) stream->Pump();
      done = done && stream->done();
    }
    return done;
  });
}

void RunStream(Cluster& cluster, Stream& stream) {
  const std::array streams = {&stream};
  RunStreams(cluster, streams);
}

}  // namespace belfry::workloads
