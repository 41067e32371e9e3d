#include "tb/record/payload_monitor.h"

namespace belfry::tb {
namespace {

template <typename T>
T& Signal(const Hardware& hardware, unsigned host, const std::string& name) {
  return *static_cast<T*>(hardware.Find(host, "u_payload_probe." + name).data);
}

}  // namespace

PayloadMonitor::PacketSignals::PacketSignals(const Hardware& hardware, unsigned host,
                                             const std::string& prefix)
    : valid(Signal<uint8_t>(hardware, host, prefix + "valid")),
      qpn(Signal<uint32_t>(hardware, host, prefix + "qpn")),
      psn(Signal<uint32_t>(hardware, host, prefix + "psn")),
      response(Signal<uint8_t>(hardware, host, prefix + "response")) {}

PayloadMonitor::PayloadMonitor(const Environment& environment, unsigned host, Hardware& hardware)
    : environment_(environment),
      host_(host),
      segment_(hardware, host, "segment_"),
      piece_valid_(Signal<uint8_t>(hardware, host, "piece_valid")),
      piece_last_(Signal<uint8_t>(hardware, host, "piece_last")),
      piece_address_(Signal<uint64_t>(hardware, host, "piece_address")),
      piece_length_(Signal<uint32_t>(hardware, host, "piece_length")),
      beat_valid_(Signal<uint8_t>(hardware, host, "beat_valid")),
      copy_(hardware, host, "copy_"),
      copy_address_(Signal<uint64_t>(hardware, host, "copy_address")),
      copy_length_(Signal<uint32_t>(hardware, host, "copy_length")) {
  Signal<uint8_t>(hardware, host, "enabled") = environment.recorder != nullptr;
}

// Broken RTL may keep no order, so any queue may be empty.
void PayloadMonitor::ReadProbe() {
  if (segment_.valid) segments_.push_back(segment_.Read());
  if (piece_valid_ && !segments_.empty()) {
    const uint64_t beats = (piece_address_ % kLineBytes + piece_length_ - 1) / kLineBytes + 1;
    if (piece_length_ != 0) {
      reads_.push_back({segments_.front(), piece_address_, piece_length_, beats});
    }
    if (piece_last_) segments_.pop_front();
  }
  if (beat_valid_ && !reads_.empty() && --reads_.front().beats_left == 0) {
    Note(EventKind::kPayloadRead, reads_.front());
    reads_.pop_front();
  }
  if (copy_.valid) writes_.push_back({copy_.Read(), copy_address_, copy_length_});
}

void PayloadMonitor::OnBurstWritten(bool has_bytes) {
  if (writes_.empty()) return;
  if (has_bytes) Note(EventKind::kPayloadWrite, writes_.front());
  writes_.pop_front();
}

void PayloadMonitor::Note(EventKind kind, const Transfer& transfer) const {
  environment_.Note(host_, kind, transfer.address, transfer.length,
                    {reinterpret_cast<const uint8_t*>(&transfer.packet), sizeof(PacketId)});
}

}  // namespace belfry::tb
