#include "tb/net/wire.h"

#include <algorithm>
#include <utility>

#include "sw/abi/roce.h"

namespace belfry::tb {
namespace {

constexpr size_t kMostStored = 4;
// A reordered frame lets up to this many pass, and goes on after this long if none come.
constexpr uint64_t kMostOvertaking = 3;
constexpr uint64_t kLongestHold = 500;

}  // namespace

Wire::Wire(Environment& environment, unsigned host, HostCounters& counters)
    : environment_(environment),
      host_(host),
      counters_(counters),
      random_(environment.RandomFor(host, Purpose::kWire)),
      faulty_(environment.options.loss > 0 || environment.options.corrupt > 0 ||
              environment.options.duplicate > 0 || environment.options.reorder > 0) {}

void Wire::Tick(Pins& pins) {
  Transmit(pins);
  Receive(pins);
  if (!from_ethernet_.empty()) {
    pins.in.bits |= in::kEthernet;
    from_ethernet_.Offer(pins.in.ethernet, (pins.out.bits & out::kEthernetReady) != 0);
  }
  if (pins.out.bits & out::kEthernet) {
    Append(to_ethernet_, pins.out.ethernet);
    if (!pins.out.ethernet.last) return;
    const auto& hook = environment_.hooks.on_ethernet_frame;
    if (hook) hook(host_, to_ethernet_);
    to_ethernet_.clear();
  }
}

void Wire::Transmit(Pins& pins) {
  if (!(pins.out.bits & out::kTxInFrame) && !tx_waiting_) {
    tx_cut_ = faulty_ || environment_.hooks.filter_frame || !to_switch_.empty();
  }
  if (tx_cut_) {
    pins.in.bits |= in::kCutTx;
    if (!held_.empty() && environment_.cycle >= held_until_) {
      to_switch_.Push(std::exchange(held_, {}));
    }
    if (!to_switch_.empty()) {
      pins.in.bits |= in::kToSwitch;
      to_switch_.Offer(pins.in.to_switch, (pins.out.bits & out::kTxReady) != 0);
    }
    if (to_switch_.size() >= kMostStored) pins.in.bits |= in::kStallTx;
  }
  if (!(pins.out.bits & out::kTx)) return;
  const Beat* beat = pins.Sent();
  tx_waiting_ = beat == nullptr;
  if (beat == nullptr) return;
  counters_.frames_sent += beat->last;
  if (!tx_cut_) return;
  Append(arriving_, *beat);
  if (beat->last) Disturb(std::exchange(arriving_, {}));
}

void Wire::Receive(Pins& pins) {
  if (!(pins.out.bits & out::kRxInFrame) && !rx_waiting_) rx_cut_ = !to_nic_.empty();
  const bool ready = (pins.out.bits & out::kRxReady) != 0;
  if (rx_cut_) {
    pins.in.bits |= in::kCutRx | in::kToNic;
    to_nic_.Offer(pins.in.to_nic, ready);
  }
  rx_waiting_ = !ready && pins.ToNic() != nullptr;
}

void Wire::Disturb(Frame frame) {
  const auto& filter = environment_.hooks.filter_frame;
  if (filter && !filter(host_, frame)) return Note(FrameFault::kFiltered, frame);
  const auto layout = roce::Locate(frame);
  if (!layout) return to_switch_.Push(std::move(frame));

  const Options& options = environment_.options;
  if (random_.Chance(options.loss)) {
    ++counters_.frames_lost;
    return Note(FrameFault::kLost, frame);
  }
  if (random_.Chance(options.corrupt)) {
    ++counters_.frames_corrupted;
    Note(FrameFault::kCorrupted, frame);
    // Any bit from the BTH on, but for the byte that the ICRC leaves out.
    const size_t uncovered = layout->bth + 4;
    size_t byte = layout->bth + random_.UpTo(frame.size() - layout->bth - 2);
    if (byte >= uncovered) ++byte;
    frame[byte] ^= 1U << random_.UpTo(7);
  }
  if (random_.Chance(options.duplicate)) {
    ++counters_.frames_duplicated;
    Note(FrameFault::kDuplicated, frame);
    Forward(frame);
  }
  if (held_.empty() && random_.Chance(options.reorder)) {
    ++counters_.frames_reordered;
    Note(FrameFault::kReordered, frame);
    held_ = std::move(frame);
    held_until_ = environment_.cycle + kLongestHold;
    held_for_frames_ = 1 + random_.UpTo(kMostOvertaking - 1);
    return;
  }
  Forward(std::move(frame));
}

void Wire::Forward(Frame frame) {
  to_switch_.Push(std::move(frame));
  if (!held_.empty() && --held_for_frames_ == 0) to_switch_.Push(std::exchange(held_, {}));
}

void Wire::Note(FrameFault fault, const Frame& frame) {
  environment_.Note(host_, EventKind::kFrameFault, frame.size(), static_cast<uint64_t>(fault),
                    std::span(frame).first(std::min(frame.size(), kFrameHeaderBytes)));
}

}  // namespace belfry::tb
