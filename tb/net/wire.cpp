#include "tb/net/wire.h"

#include <utility>

#include "sw/abi/roce.h"
#include "tb/net/pause_frame.h"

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
  link_down_ = (pins.in.bits & in::kLinkDown) != 0;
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

void Wire::InjectToNic(std::span<const uint8_t> frame) {
  WireFrame injected;
  injected.bytes.assign(frame.begin(), frame.end());
  to_nic_.Push(std::move(injected));
}

void Wire::InjectFromEthernet(std::span<const uint8_t> frame) {
  if (ethernet_) return ethernet_->SendFromOutside(host_, {frame.begin(), frame.end()});
  from_ethernet_.Push({Frame(frame.begin(), frame.end())});
}

void Wire::Transmit(Pins& pins) {
  const Hooks& hooks = environment_.hooks;
  if (!(pins.out.bits & out::kTxInFrame) && !tx_waiting_) {
    tx_cut_ = ethernet_ || faulty_ || hooks.filter_frame || hooks.choose_fate ||
              !to_switch_.empty() || !delayed_.empty();
  }
  if (tx_cut_) {
    pins.in.bits |= in::kCutTx;
    if (!held_.bytes.empty() && environment_.cycle >= held_until_) Emit(std::exchange(held_, {}));
    while (due() <= environment_.cycle) {
      Disturb({std::move(delayed_.extract(delayed_.begin()).mapped())});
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
  if (beat->last) ApplyHooks(std::exchange(arriving_, {}));
}

void Wire::Receive(Pins& pins) {
  if (auto frame = ethernet_ ? ethernet_->Receive(host_) : std::nullopt) {
    if (link_down_) {
      Note(FrameFault::kLinkDown, frame->bytes);
    } else {
      to_nic_.Push(std::move(*frame));
    }
  }
  if (!(pins.out.bits & out::kRxInFrame) && !rx_waiting_) rx_cut_ = !to_nic_.empty();
  const bool ready = (pins.out.bits & out::kRxReady) != 0;
  if (rx_cut_) {
    const bool bad = to_nic_.front().bad;
    to_nic_.Offer(pins.in.to_nic, ready);
    pins.in.bits |= in::kCutRx | in::kToNic | (bad && pins.in.to_nic.last ? in::kBadFrame : 0);
  }
  rx_waiting_ = !ready && pins.ToNic() != nullptr;
}

void Wire::ApplyHooks(Frame frame) {
  if (PauseFrame::Parse(frame)) return Emit({std::move(frame)});
  const Hooks& hooks = environment_.hooks;
  if (hooks.filter_frame && !hooks.filter_frame(host_, frame)) {
    return Note(FrameFault::kFiltered, frame);
  }
  const FrameFate fate = hooks.choose_fate ? hooks.choose_fate(host_, frame) : FrameFate{};
  if (fate.drop) return Note(FrameFault::kFiltered, frame);
  if (fate.mark && roce::MarkCongested(frame)) Note(FrameFault::kMarked, frame);
  if (fate.delay == 0) return Disturb({std::move(frame)});
  Note(FrameFault::kDelayed, frame);
  delayed_.emplace(environment_.cycle + fate.delay, std::move(frame));
}

void Wire::Disturb(WireFrame disturbed) {
  Frame& frame = disturbed.bytes;
  const auto layout = roce::Locate(frame);
  if (!layout) return Emit(std::move(disturbed));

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
    // On a link, where the FCS shows it, or inside the switch, where only the ICRC does.
    disturbed.bad = ethernet_ && random_.Percent(50);
  }
  if (random_.Chance(options.duplicate)) {
    ++counters_.frames_duplicated;
    Note(FrameFault::kDuplicated, frame);
    Forward(disturbed);
  }
  if (held_.bytes.empty() && random_.Chance(options.reorder)) {
    ++counters_.frames_reordered;
    Note(FrameFault::kReordered, frame);
    held_ = std::move(disturbed);
    held_until_ = environment_.cycle + kLongestHold;
    held_for_frames_ = 1 + random_.UpTo(kMostOvertaking - 1);
    return;
  }
  Forward(std::move(disturbed));
}

void Wire::Forward(WireFrame frame) {
  Emit(std::move(frame));
  if (!held_.bytes.empty() && --held_for_frames_ == 0) Emit(std::exchange(held_, {}));
}

void Wire::Emit(WireFrame frame) {
  if (!ethernet_) return to_switch_.Push(std::move(frame));
  if (link_down_) return Note(FrameFault::kLinkDown, frame.bytes);
  if (!frame.bytes.empty()) ethernet_->Send(host_, std::move(frame));
}

void Wire::Note(FrameFault fault, const Frame& frame) {
  NoteFault(environment_, host_, fault, frame);
}

}  // namespace belfry::tb
