#include "tb/record/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>

#include "sw/abi/ids.h"

namespace belfry::tb {

Monitor::Monitor(const Environment& environment, unsigned host, Hardware& hardware)
    : environment_(environment),
      host_(host),
      payload_(environment, host, hardware),
      fired_(*static_cast<const uint8_t*>(hardware.ProbeSignal(host, "fired"))),
      words_(static_cast<const uint8_t*>(hardware.ProbeSignal(host, "words"))),
      stalled_(*static_cast<const uint32_t*>(hardware.ProbeSignal(host, "stalled"))) {
  *static_cast<uint8_t*>(hardware.ProbeSignal(host, "watched")) = environment.recorder != nullptr;
}

void Monitor::ReadProbes() {
  payload_.ReadProbe();
  for (unsigned rest = fired_; rest != 0; rest &= rest - 1) {
    const size_t probe = std::countr_zero(rest);
    environment_.Note(host_, EventKind::kProbe, probe, 0,
                      {words_ + (probe * kProbeWords * sizeof(uint64_t)), kProbeSizes.at(probe)});
  }
  for (uint32_t rest = stalled_ & ~stalled_before_; rest != 0; rest &= rest - 1) {
    stalled_since_.at(std::countr_zero(rest)) = environment_.cycle;
  }
  stalled_before_ = stalled_;
}

void Monitor::NoteStuck() const {
  for (uint32_t rest = stalled_before_; rest != 0; rest &= rest - 1) {
    const size_t channel = std::countr_zero(rest);
    environment_.Note(
        host_, EventKind::kStuck, stalled_since_[channel], 0,
        BytesOf(fmt::format("host {}'s {}", host_, Describe(static_cast<abi::Channel>(channel)))));
  }
}

void Monitor::Watch(const Pins& pins) {
  const uint32_t taken = pins.TakenOutputs();
  if (taken & out::kTx) WatchFrame(pins.out.tx, sent_, EventKind::kFrameSent);
  if (const Beat* beat = pins.Received()) WatchFrame(*beat, received_, EventKind::kFrameReceived);
  if (taken & (out::kWriteAddress | out::kWriteData)) WatchWrites(pins, taken);
  if (intx_ != ((pins.out.bits & out::kIntx) != 0)) {
    intx_ = !intx_;
    environment_.Note(host_, EventKind::kIntx, intx_);
  }
}

void Monitor::WatchFrame(const Beat& beat, PartialFrame& frame, EventKind kind) {
  if (frame.size == 0) frame.started = environment_.cycle;
  if (frame.size <= kLineBytes) std::ranges::copy(beat.data, &frame.head[frame.size]);
  frame.size += std::popcount(beat.keep);
  if (!beat.last) return;
  environment_.Note(
      host_, kind, frame.size, environment_.cycle - frame.started,
      HeadersOf(std::span(frame.head).first(std::min(frame.size, frame.head.size()))));
  frame.size = 0;
}

// Queue entries and interrupts have one beat each.
void Monitor::WatchWrites(const Pins& pins, uint32_t taken) {
  if (taken & out::kWriteAddress) write_addresses_.push_back(pins.out.write_address);
  if ((taken & out::kWriteData) && pins.out.write_data.last) {
    last_beats_.push_back(pins.out.write_data);
  }
  if (write_addresses_.empty() || last_beats_.empty()) return;
  const Burst& burst = write_addresses_.front();
  const Beat& beat = last_beats_.front();
  if (static_cast<abi::Writer>(burst.id) == abi::Writer::kPayload) {
    payload_.OnBurstWritten(beat.keep != 0);
  } else if (beat.keep != 0) {
    const size_t first = std::countr_zero(beat.keep);
    environment_.Note(host_, EventKind::kQueueWrite, burst.address + first, burst.id,
                      std::span(beat.data).subspan(first, std::bit_width(beat.keep) - first));
  }
  write_addresses_.pop_front();
  last_beats_.pop_front();
}

}  // namespace belfry::tb
