#include "tb/net/ethernet_switch.h"

#include <algorithm>
#include <utility>

#include "sw/abi/roce.h"
#include "tb/net/pause_frame.h"

namespace belfry::tb {
namespace {

constexpr uint64_t kOwnMac = 0x02be'1f00'0000;  // plus the port
constexpr uint64_t kGroupBit = uint64_t{1} << 40;
constexpr size_t kDataPriority = 0;

// Marking rises from none to all over the last quarter of this queue, which is one round trip of
// 2 us links. A steep rise gives all senders the same CNPs, and so keeps their rates together.
constexpr uint64_t kMarkAllBytes = 64 << 10;
constexpr double kMarkFrom = 3.0 / 4;

// Shares of the buffer. All are marked before any is paused, or DCQCN would never act.
constexpr double kResumeAt = 3.0 / 8;
constexpr double kPauseAt = 1.0 / 2;

// Beside a link's round trip: a frame under way at each end, the one that filled the queue, and
// the time that the NIC takes to stop.
constexpr uint64_t kHeadroomBeats = 4 * uint64_t{68};

uint64_t ShareOf(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

uint64_t CapacityOf(const Options& options) {
  const uint64_t buffer = options.SwitchBuffer();
  if (!options.pfc) return buffer;
  const uint64_t headroom = (options.LinkDelay() + kHeadroomBeats) * kLineBytes;
  return std::max(buffer, ShareOf(buffer, kPauseAt) + (options.hosts * headroom));
}

bool IsCnp(const Frame& frame) {
  const auto layout = roce::Locate(frame);
  return layout && frame[layout->bth] == roce::kCnp;
}

}  // namespace

EthernetSwitch::EthernetSwitch(Environment& environment)
    : environment_(environment),
      random_(environment.RandomFor(0, Purpose::kEthernet)),
      uplink_delay_((environment.options.LinkDelay() + 1) / 2),
      downlink_delay_(environment.options.LinkDelay() / 2),
      buffer_(environment.options.SwitchBuffer()),
      capacity_(CapacityOf(environment.options)),
      ports_(environment.options.hosts) {}

void EthernetSwitch::Send(unsigned host, WireFrame frame) {
  ports_[host].bytes_in += frame.bytes.size();
  const uint64_t due = environment_.cycle + uplink_delay_;
  ports_[host].from_nic.push_back({due, std::move(frame)});
  due_ = std::min(due_, due);
}

void EthernetSwitch::SendFromOutside(unsigned host, Frame frame) {
  if (frame.empty()) return;
  stations_.try_emplace(roce::BigEndian(frame, 6, 6), kOutside);
  Enqueue(kOutside, host, {std::move(frame)});
  FindDue();
}

std::optional<WireFrame> EthernetSwitch::Receive(unsigned host) {
  std::deque<InFlight>& link = ports_[host].to_nic;
  if (link.empty() || link.front().due > environment_.cycle) return std::nullopt;
  WireFrame frame = std::move(link.front().frame);
  link.pop_front();
  FindDue();
  return frame;
}

uint64_t EthernetSwitch::Port::SendDue() const {
  const uint64_t wanted = std::min({PauseDue(), notices.frames.empty() ? kNever : 0,
                                    data.frames.empty() ? kNever : paused_until});
  return std::max(wanted, busy_until);
}

void EthernetSwitch::Work() {
  const uint64_t now = environment_.cycle;
  // No port is favoured when frames arrive together at a queue that has room for one.
  const size_t first = random_.Below(ports_.size());
  for (size_t turn = 0; turn < ports_.size(); ++turn) {
    const auto host = static_cast<unsigned>((first + turn) % ports_.size());
    for (auto& link = ports_[host].from_nic; !link.empty() && link.front().due <= now;
         link.pop_front()) {
      Forward(host, std::move(link.front().frame));
    }
  }
  for (unsigned host = 0; host < ports_.size(); ++host) {
    Port& port = ports_[host];
    if (port.SendDue() > now) continue;
    WireFrame frame = Dequeue(host);
    port.busy_until = now + BeatsOf(frame.bytes);
    port.to_nic.push_back({now + downlink_delay_, std::move(frame)});
  }
  FindDue();
}

void EthernetSwitch::Forward(unsigned from, WireFrame frame) {
  if (const auto pause = PauseFrame::Parse(frame.bytes)) {
    const std::optional<uint16_t> time = pause->times[kDataPriority];
    if (environment_.options.pfc && time) ports_[from].paused_until = environment_.cycle + *time;
    return;
  }
  stations_[roce::BigEndian(frame.bytes, 6, 6)] = from;
  const uint64_t destination = roce::DestinationMac(frame.bytes);
  const bool group = (destination & kGroupBit) != 0;
  const auto station = group ? stations_.end() : stations_.find(destination);
  const bool flood = station == stations_.end();
  if (!flood && station->second != kOutside)
    return Enqueue(from, station->second, std::move(frame));

  const auto& outside = environment_.hooks.on_ethernet_frame;
  if (outside && !frame.bad) outside(from, frame.bytes);
  // A NIC has no loopback of its own, so it gets its multicast frames back too.
  for (unsigned to = 0; flood && to < ports_.size(); ++to) {
    if (group || to != from) Enqueue(from, to, frame);
  }
}

void EthernetSwitch::Enqueue(unsigned from, unsigned to, WireFrame frame) {
  Port& port = ports_[to];
  Queue& queue = IsCnp(frame.bytes) ? port.notices : port.data;
  if (queue.bytes + frame.bytes.size() > capacity_) {
    ++port.drops;
    return NoteFault(environment_, to, FrameFault::kOverflowed, frame.bytes);
  }
  queue.bytes += frame.bytes.size();
  queue.frames.push_back(std::move(frame));
  port.peak_bytes = std::max(port.peak_bytes, port.data.bytes);
  if (environment_.options.pfc && from != kOutside && &queue == &port.data &&
      queue.bytes > ShareOf(buffer_, kPauseAt)) {
    ports_[from].full_ports |= 1U << to;
  }
}

WireFrame EthernetSwitch::Dequeue(unsigned to) {
  Port& port = ports_[to];
  if (port.PauseDue() <= environment_.cycle) {
    port.nic_paused = port.full_ports != 0;
    port.pause_renewal = environment_.cycle + (PauseFrame::kLongest / 2);
    port.pauses += port.nic_paused ? 1 : 0;
    PauseFrame pause{.source_mac = kOwnMac + to};
    pause.times[kDataPriority] = port.nic_paused ? PauseFrame::kLongest : 0;
    return {pause.Build()};
  }
  Queue& queue = port.notices.frames.empty() ? port.data : port.notices;
  WireFrame frame = std::move(queue.frames.front());
  queue.frames.pop_front();
  queue.bytes -= frame.bytes.size();
  if (&queue == &port.notices) return frame;

  // A mark made as the frame leaves tells of the queue as it is now, not as it was.
  if (random_.Chance(MarkingChance(queue.bytes)) && roce::MarkCongested(frame.bytes)) {
    ++port.marks;
    NoteFault(environment_, to, FrameFault::kMarked, frame.bytes);
  }
  if (queue.bytes <= ShareOf(buffer_, kResumeAt)) {
    for (Port& sender : ports_) sender.full_ports &= ~(1U << to);
  }
  return frame;
}

double EthernetSwitch::MarkingChance(uint64_t queued_bytes) const {
  const uint64_t mark_all = std::min(kMarkAllBytes, ShareOf(buffer_, kResumeAt));
  const double fill = static_cast<double>(queued_bytes) / static_cast<double>(mark_all);
  return environment_.options.ecn ? (fill - kMarkFrom) / (1 - kMarkFrom) : 0;
}

void EthernetSwitch::FindDue() {
  due_ = kNever;
  for (const Port& port : ports_) {
    due_ = std::min(due_, port.SendDue());
    if (!port.from_nic.empty()) due_ = std::min(due_, port.from_nic.front().due);
    if (!port.to_nic.empty()) due_ = std::min(due_, port.to_nic.front().due);
  }
}

std::map<std::string, uint64_t> EthernetSwitch::Counters(unsigned host) const {
  const Port& port = ports_.at(host);
  return {{"switch_bytes_in", port.bytes_in},
          {"switch_drops", port.drops},
          {"switch_marks", port.marks},
          {"switch_pauses", port.pauses},
          {"switch_queue_bytes", port.data.bytes},
          {"switch_queue_peak", port.peak_bytes}};
}

}  // namespace belfry::tb
