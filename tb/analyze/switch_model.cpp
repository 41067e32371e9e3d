#include "tb/analyze/switch_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "sw/ntb/ntb_regs.h"
#include "tb/core/pins.h"

namespace belfry::analyze {
namespace {

using tb::PacketKind;

// The NT function's registers, by IDT's names.
constexpr uint64_t kNtIntSts = ntb_regs::ntintsts::kOffset;
constexpr uint64_t kNtIntMsk = ntb_regs::ntintmsk::kOffset;
constexpr uint64_t kOutDbellSet = ntb_regs::outdbellset::kOffset;
constexpr uint64_t kInDbellSts = ntb_regs::indbellsts::kOffset;
constexpr uint64_t kInDbellMsk = ntb_regs::indbellmsk::kOffset;
constexpr uint64_t kOutMsg = ntb_regs::outmsg::kOffset;
constexpr uint64_t kGasaAddr = ntb_regs::gasaaddr::kOffset;
constexpr uint64_t kGasaData = ntb_regs::gasadata::kOffset;

constexpr uint64_t kCauseLifetime = 300;  // cycles, well above the switch's own latency

}  // namespace

void SwitchModel::OnPacketToSwitch(const tb::Event& event) {
  Function& function = functions_.at(event.host);
  const auto kind = PacketKind(event.b);
  const std::optional<uint64_t> in_bar0 = function.windows.RegisterAt(event.a);
  if (kind == PacketKind::kConfigRead) function.reading = event.a;
  if (kind == PacketKind::kMemoryRead) function.reading = in_bar0;
  if (kind == PacketKind::kBridgeRead) function.reading_bridge = event.a;
  if (kind == PacketKind::kMemoryWrite && !in_bar0) return function.windows.OnWindowWrite(event.a);
  if (kind != PacketKind::kConfigWrite && kind != PacketKind::kMemoryWrite) return;
  // A narrow write counts as one of its word, with zeros around it.
  const uint64_t offset = kind == PacketKind::kConfigWrite ? event.a : event.a % 4096;
  const auto value = Load<uint32_t>(event.bytes);
  OnRegisterWrite(event.host, offset - (offset % 4), value << (8 * (offset % 4)));
}

void SwitchModel::OnRegisterWrite(unsigned host, uint64_t offset, uint32_t value) {
  Function& own = functions_.at(host);
  own.windows.OnRegisterWrite(offset, value);
  const auto add_step = [&](const char* name, std::string detail) {
    log_.AddStep(
        {.host = host, .block = Block::kSwitch, .name = name, .detail = std::move(detail)});
  };
  if (offset == kOutDbellSet) {
    add_step("NTB doorbell", fmt::format("bits {:#x}", value));
    for (Function& function : functions_) {
      function.ever_rung |= value;
      if ((value & ~function.mask) != 0 || !function.mask_known) {
        AddCause(function);
      } else if (value != 0) {
        function.masked_ring = {log_.cycle(), host, value};
      }
    }
  } else if (offset == kInDbellMsk) {
    add_step("NTB doorbell mask", fmt::format("{:#010x}", value));
    if ((own.mask & ~value & own.ever_rung) != 0) AddCause(own);
    own.mask = value;
    own.mask_known = true;
    own.mask_written = log_.cycle();
  } else if (offset == kNtIntMsk) {
    if ((std::exchange(own.interrupt_mask, value) & ~value) != 0) AddCause(own);
  } else if (offset == ntb_regs::pciedctl::kOffset && ntb_regs::pciedctl::kFlr.Get(value) != 0) {
    add_step("NT function reset", "");
    own = {.mask_written = log_.cycle(), .windows = own.windows};
    AddCause(own);  // one may be on its way
  } else if (offset == kGasaAddr) {
    own.global_address = value;
  } else if (offset != kInDbellSts && offset != kNtIntSts) {
    if (offset >= kOutMsg && offset < kOutMsg + 0x10) {
      add_step("NTB message",
               fmt::format("{:#x} through register {}", value, (offset - kOutMsg) / 4));
    }
    const uint32_t distant = offset == kGasaData ? own.global_address % 4096 : 0;
    for (Function& function : functions_) {
      function.mask_known &= distant != kInDbellMsk && distant != kOutDbellSet;
    }
    OnOtherCause();
  }
}

void SwitchModel::OnPacketFromSwitch(const tb::Event& event) {
  Function& function = functions_.at(event.host);
  const auto kind = PacketKind(event.b);
  if (kind == PacketKind::kMemoryWrite && event.a >> 20 == 0xfee) OnInterrupt(event.host, "MSI");
  if (kind != PacketKind::kCompletion) return;
  if (const auto offset = std::exchange(function.reading_bridge, std::nullopt)) {
    return function.windows.OnBridgeRead(*offset, Load<uint32_t>(event.bytes));
  }
  if (std::exchange(function.reading, std::nullopt) == kNtIntSts &&
      ntb_regs::ntintsts::kDbell.Get(Load<uint32_t>(event.bytes)) != 0 &&
      (function.ever_rung & ~function.mask) == 0) {
    ReportIgnoredMask(event.host, "NTINTSTS showed a doorbell");
  }
}

void SwitchModel::OnInterrupt(unsigned host, const char* how) {
  log_.AddStep({.host = host, .block = Block::kSwitch, .name = "NTB interrupt", .detail = how});
  Function& function = functions_.at(host);
  const auto stale = [&](uint64_t cycle) { return cycle + kCauseLifetime < log_.cycle(); };
  std::erase_if(function.causes, stale);
  if (!function.causes.empty()) {
    function.causes.pop_front();
  } else if (function.masked_ring && !stale(function.masked_ring->cycle)) {
    ReportIgnoredMask(host, "the switch interrupted it");
  }
}

void SwitchModel::ReportIgnoredMask(unsigned host, const char* symptom) {
  Function& function = functions_.at(host);
  const std::optional<Ring> ring = std::exchange(function.masked_ring, std::nullopt);
  if (!ring || !function.mask_known) return;
  log_.AddViolation(
      ring->cycle, Block::kSwitch,
      fmt::format("host {} rang NTB doorbells {:#x}, which host {} has masked (INDBELLMSK "
                  "is {:#010x} since cycle {}), yet {} at cycle {}: the doorbell logic "
                  "ignores the mask",
                  ring->host, ring->bits, host, function.mask, function.mask_written, symptom,
                  log_.cycle()));
}

void SwitchModel::OnOtherCause() {
  for (Function& function : functions_) AddCause(function);
}

void SwitchModel::End() {
  for (unsigned host = 0; host < functions_.size(); ++host) {
    std::ranges::move(functions_[host].windows.Refusals(host),
                      std::back_inserter(log_.end_state().refusals));
  }
}

void SwitchModel::AddCause(Function& function) {
  constexpr size_t kMaxCauses = 64;
  if (function.causes.size() == kMaxCauses) function.causes.pop_front();
  function.causes.push_back(log_.cycle());
}

}  // namespace belfry::analyze
