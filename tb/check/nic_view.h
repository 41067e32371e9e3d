// All that the checks of one NIC know: what it was told, and what it has lately read and written.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "tb/check/device_state.h"
#include "tb/check/flow_control.h"
#include "tb/check/psn_tracking.h"
#include "tb/check/recent_log.h"
#include "tb/check/reporter.h"

namespace belfry::check {

struct NicView {
  // The tag of a WQE read from no known ring.
  static constexpr uint64_t kNoQueue = UINT64_MAX;
  // Several times what the NIC can have under way.
  static constexpr size_t kLoggedBeats = 4096;

  NicView(Reporter& reporter_of_run, unsigned index) : reporter(reporter_of_run), host(index) {}

  // Of a QP that software has set; otherwise null.
  QpProgress* progress(uint32_t index) {
    const auto found = qps.find(index);
    return found == qps.end() ? nullptr : &found->second;
  }
  // `text` goes on from "host N's NIC ".
  void Fail(Reporter::Place place, uint64_t cycle, const roce::PacketView* packet,
            const std::string& text) {
    reporter.Fail(host, place, cycle, packet, "host " + std::to_string(host) + "'s NIC " + text);
  }

  Reporter& reporter;
  unsigned host;
  DeviceState device;
  FlowControl flow{reporter, host};
  std::unordered_map<uint32_t, QpProgress> qps;

  BeatLog send_wqes{kLoggedBeats};  // tagged with the QP's index
  // One log for each AXI id, whose beats may interleave. Tagged with the RQ's id.
  std::array<BeatLog, 2> receive_wqes{BeatLog(kLoggedBeats), BeatLog(kLoggedBeats)};
  BeatLog payload_reads{kLoggedBeats};
  BeatLog atomic_reads{kLoggedBeats};
  BeatLog payload_writes{kLoggedBeats};  // tagged with the burst's number, from 1
  uint64_t bursts_answered = 0;
  uint64_t last_failed_burst = 0;
};

}  // namespace belfry::check
