#include "tb/host/mmio_master.h"

#include <fmt/core.h>

namespace belfry::tb {

void MmioMaster::StartRead(uint32_t offset) {
  read_ = offset;
  read_taken_ = false;
}

void MmioMaster::Tick(Pins& pins) {
  const auto unasked = [&](const char* port) {
    environment_.Fail(fmt::format("host {}'s NIC port {}: an answer to nothing", host_, port));
  };
  if (pins.out.bits & out::kMmioWritten) {
    if (unanswered_ == 0) return unasked("s_axil_b");
    --unanswered_;
  }
  if (pins.out.bits & out::kMmioReply) {
    if (!read_ || !read_taken_) return unasked("s_axil_r");
    read_data_ = pins.out.mmio_reply.response == 0 ? pins.out.mmio_reply.data : UINT64_MAX;
    environment_.Note(host_, EventKind::kMmioRead, *read_, read_data_);
    read_.reset();
  }

  constexpr uint32_t kBoth = in::kMmioAddress | in::kMmioData;
  if (!writes_.empty()) {
    const MmioWrite& write = pins.in.mmio_write = writes_.front();
    pins.in.bits |= kBoth & ~taken_;
    taken_ |= pins.TakenInputs() & kBoth;
    if (taken_ != kBoth) return;
    const auto strobe = static_cast<uint8_t>(write.strobe);
    environment_.Note(host_, EventKind::kMmioWrite, write.offset, write.data, {&strobe, 1});
    writes_.pop_front();
    taken_ = 0;
    ++unanswered_;
  } else if (read_ && !read_taken_ && unanswered_ == 0) {
    pins.in.mmio_read = *read_;
    pins.in.bits |= in::kMmioRead;
    read_taken_ = (pins.out.bits & out::kMmioReadReady) != 0;
  }
}

}  // namespace belfry::tb
