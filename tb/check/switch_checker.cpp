#include "tb/check/switch_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sw/abi/roce.h"

namespace belfry::check {
namespace {

namespace in = tb::in;
namespace out = tb::out;
using tb::kLineBytes;

constexpr uint64_t kMostBeats = 8192 / kLineBytes;  // the switch cuts a longer frame short

uint64_t SourceMacOf(const tb::Beat& first) {
  constexpr size_t kMacBytes = 6;
  return roce::BigEndian(first.data, kMacBytes, kMacBytes);
}

}  // namespace

SwitchChecker::SwitchChecker(Reporter& reporter, unsigned hosts)
    : reporter_(reporter), inputs_(size_t{2} * hosts), outputs_(inputs_.size()) {
  for (Output& output : outputs_) output.next.resize(inputs_.size());
}

void SwitchChecker::Watch(std::span<const tb::Pins> pins) {
  bool idle = true;
  for (size_t host = 0; host < pins.size(); ++host) {
    const tb::Pins& port = pins[host];
    if (port.out.bits & (out::kSwitchBusy | out::kSwitchValids)) idle = false;
    if (const tb::Beat* beat = port.ToSwitch(); beat && (port.out.bits & out::kTxReady)) {
      OnInput(inputs_[2 * host], *beat);
    }
    if ((port.in.bits & in::kEthernet) && (port.out.bits & out::kEthernetReady)) {
      OnInput(inputs_[(2 * host) + 1], port.in.ethernet);
    }
    if ((port.in.bits & in::kPacket) && port.in.packet.kind == tb::PacketKind::kMemoryWrite) {
      holds_host_write_ = true;
      idle = false;
    }
    if (port.out.bits & out::kRx) {
      const bool taken = (port.TakenOutputs() & out::kRx) != 0;
      outputs_[2 * host].horizon.OnOffer(reporter_.cycle(), taken);
      if (taken) OnOutput(2 * host, port.out.rx);
    }
    if (port.out.bits & out::kEthernet) {
      outputs_[(2 * host) + 1].horizon.OnOffer(reporter_.cycle(), true);
      OnOutput((2 * host) + 1, port.out.ethernet);
    }
  }
  if (idle) holds_host_write_ = false;
}

void SwitchChecker::OnInput(Input& input, const tb::Beat& beat) {
  if (input.place == 0) input.source_mac = SourceMacOf(beat);
  if (input.place < kMostBeats) {
    input.beats.Append() = {beat.data, input.place, beat.keep, reporter_.cycle(),
                            beat.last || input.place + 1 == kMostBeats};
  }
  input.place = beat.last ? 0 : input.place + 1;
}

void SwitchChecker::OnOutput(size_t port, const tb::Beat& beat) {
  Output& output = outputs_[port];
  if (output.place == 0 || (output.origin && !Continues(*output.origin, output.place, beat))) {
    const std::optional<Origin> origin = FindOrigin(output, beat);
    const auto has_forgotten = [&](const Input& input) {
      return input.beats.full() && input.beats[input.beats.begin()].cycle > output.horizon.cycle();
    };
    if (origin) {
      output.next[origin->input] = origin->first_beat + 1;
    } else if (!(holds_host_write_ && output.place == 0 && beat.last) &&
               std::ranges::none_of(inputs_, has_forgotten)) {
      Fail(port, beat);
    }
    output.origin = origin;
  }
  output.place = beat.last ? 0 : output.place + 1;
  if (beat.last) output.origin.reset();
}

bool SwitchChecker::Continues(const Origin& origin, uint64_t place, const tb::Beat& beat) const {
  const BeatLog& beats = inputs_[origin.input].beats;
  const uint64_t index = origin.first_beat + place;
  if (index < beats.begin() || index >= beats.end()) return false;
  const LoggedBeat& entered = beats[index];
  return entered.address == place && entered.lanes == beat.keep && entered.tag == beat.last &&
         entered.data == beat.data;
}

// A frame that has the beats which have left so far, and then this one.
std::optional<SwitchChecker::Origin> SwitchChecker::FindOrigin(const Output& output,
                                                               const tb::Beat& beat) const {
  const auto search = [&](size_t input) -> std::optional<Origin> {
    const BeatLog& beats = inputs_[input].beats;
    const auto found = beats.Search(0, output.next[input], [&](uint64_t first) {
      if (!Continues({input, first}, output.place, beat)) return false;
      for (uint64_t place = 0; output.origin && place < output.place; ++place) {
        const BeatLog& left = inputs_[output.origin->input].beats;
        // It may have been taken for an earlier transmission, which the log has since dropped.
        const uint64_t index = output.origin->first_beat + place;
        if (index >= left.begin() && beats[first + place].data != left[index].data) return false;
      }
      return true;
    });
    return found ? std::optional(Origin{input, *found}) : std::nullopt;
  };
  for (const bool likely : {true, false}) {
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if ((inputs_[input].source_mac == SourceMacOf(beat)) != likely) continue;
      if (const auto origin = search(input)) return origin;
    }
  }
  return std::nullopt;
}

// The frame under way, or else the one whose first beat differs least from this.
std::optional<SwitchChecker::Origin> SwitchChecker::NearestOrigin(const Output& output,
                                                                  const tb::Beat& beat) const {
  if (output.origin) return output.origin;
  std::optional<Origin> nearest;
  size_t fewest = kLineBytes / 2;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const BeatLog& beats = inputs_[input].beats;
    for (uint64_t index = std::max(output.next[input], beats.begin()); index < beats.end();
         ++index) {
      size_t differing = 0;
      for (size_t lane = 0; lane < kLineBytes; ++lane) {
        differing += beats[index].data[lane] != beat.data[lane] ? 1 : 0;
      }
      if (beats[index].address != 0 || differing >= fewest) continue;
      fewest = differing;
      nearest = {input, index};
    }
  }
  return nearest;
}

void SwitchChecker::Fail(size_t port, const tb::Beat& beat) {
  const Output& output = outputs_[port];
  const unsigned host = port / 2;
  const auto fail = [&](const roce::PacketView* packet, const std::string& text) {
    reporter_.Fail(host, Reporter::Place::kFrameReceived, reporter_.cycle(), packet, text);
  };
  const std::optional<Origin> origin = NearestOrigin(output, beat);
  if (!origin || origin->first_beat + output.place >= inputs_[origin->input].beats.end()) {
    return fail(nullptr, fmt::format("the switch gave host {} a beat that no one sent", host));
  }
  const BeatLog& beats = inputs_[origin->input].beats;
  std::array<uint8_t, 2 * kLineBytes> headers{};
  for (size_t place = 0; place < 2 && origin->first_beat + place < beats.end(); ++place) {
    std::ranges::copy(beats[origin->first_beat + place].data, &headers[place * kLineBytes]);
  }
  const auto packet = roce::Parse(headers);
  const LoggedBeat& entered = beats[origin->first_beat + output.place];
  const auto [right, wrong] = std::ranges::mismatch(entered.data, beat.data);
  fail(packet ? &*packet : nullptr,
       entered.lanes != beat.keep || right == entered.data.end()
           ? fmt::format("the switch changed the length of a frame from host {} to host {}",
                         origin->input / 2, host)
           : fmt::format("the switch changed a byte: byte {} of a frame came from host {} as "
                         "{:#04x} in cycle {}, and went to host {} as {:#04x}",
                         (output.place * kLineBytes) + (right - entered.data.begin()),
                         origin->input / 2, *right, entered.cycle, host, *wrong));
}

}  // namespace belfry::check
