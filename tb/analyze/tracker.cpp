#include "tb/analyze/tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "sw/abi/ids.h"
#include "tb/analyze/qp_model.h"
#include "tb/analyze/queue_model.h"
#include "tb/analyze/switch_model.h"
#include "tb/analyze/transaction_log.h"
#include "tb/record/payload_monitor.h"
#include "tb/record/replay.h"

namespace belfry::analyze {
namespace {

namespace regs = nic_regs;
using tb::EventKind;

// The number in "name key=value key=value", or 0.
uint32_t FieldOf(std::string_view text, std::string_view key) {
  const size_t at = text.find(fmt::format(" {}=", key));
  uint32_t value = 0;
  if (at != std::string_view::npos) {
    std::from_chars(text.data() + at + key.size() + 2, text.data() + text.size(), value);
  }
  return value;
}

// The block that an assertion's path or a port's name points to.
Block BlockNamedIn(std::string_view text) {
  static constexpr auto kPaths = std::to_array<std::pair<std::string_view, Block>>({
      {"belfry_switch", Block::kSwitch},
      {"the switch", Block::kSwitch},
      {"u_doorbell", Block::kDoorbell},
      {"u_cqe_writer", Block::kCqeWriter},
      {"u_msix", Block::kMsix},
      {"u_eq_generator", Block::kEqGenerator},
      {"u_mmu", Block::kMmu},
      {"u_requester", Block::kRequester},
      {"u_transmitter", Block::kTransmitter},
      {"u_receiver", Block::kReceiver},
  });
  for (const auto& [path, block] : kPaths) {
    if (text.find(path) != std::string_view::npos) return block;
  }
  return Block::kHarness;
}

bool IsOfNicsWork(EventKind kind) {
  using enum EventKind;
  return kind == kProbe || kind == kQueueWrite || kind == kPayloadRead || kind == kPayloadWrite;
}

class EventDecoder {
 public:
  EventDecoder(const tb::RecordHeader& header, Listener& listener)
      : log_(listener, 5000 + (8 * header.longest_latency)),
        qps_(log_),
        switch_(log_, header.hosts) {
    for (unsigned host = 0; host < header.hosts; ++host) nics_.push_back({{log_, host}});
  }

  void On(const tb::Event& event);

  EndState End() {
    qps_.End();
    switch_.End();
    for (Nic& nic : nics_) nic.queues.End(idle_at_end_);
    std::ranges::stable_sort(log_.end_state().violations, {}, &Finding::cycle);
    return std::move(log_.end_state());
  }

 private:
  struct Nic {
    QueueModel queues;
    std::deque<uint64_t> posted;
    std::map<uint64_t, uint64_t> registers;
    QueueModel::Arguments arguments{};
    std::optional<uint64_t> command;
    std::map<uint64_t, std::pair<uint64_t, uint32_t>> low_halves;  // by page: offset and word
    std::set<std::pair<regs::Opcode, uint32_t>> objects;           // by the command that ends each
    bool resetting = false;
  };

  void OnWrite(const tb::Event& event);
  void OnDoorbell(const tb::Event& event, uint64_t posted);
  void OnReset(unsigned host);
  void OnRead(const tb::Event& event);
  void OnQueueWrite(const tb::Event& event);
  void OnText(const tb::Event& event);
  void OnFailure(const tb::Event& event);

  TransactionLog log_;
  QpModel qps_;
  SwitchModel switch_;
  std::deque<Nic> nics_;
  std::map<std::pair<unsigned, unsigned>, std::optional<bool>> links_up_;
  bool idle_at_end_ = false;
};

void EventDecoder::On(const tb::Event& event) {
  log_.set_cycle(event.cycle);
  const auto add_step = [&](Block block, std::string name, std::string detail, Mark mark = {}) {
    log_.AddStep({0, event.host, block, std::move(name), std::move(detail), mark});
  };
  if (IsOfNicsWork(event.kind) && nics_[event.host].resetting) return;
  switch (event.kind) {
    case EventKind::kText:
      return OnText(event);
    case EventKind::kFailure:
      return OnFailure(event);
    case EventKind::kMmioPosted:
      return nics_[event.host].posted.push_back(event.cycle);
    case EventKind::kMmioWrite:
      return OnWrite(event);
    case EventKind::kMmioRead:
      return OnRead(event);
    case EventKind::kFrameSent:
    case EventKind::kFrameReceived:
    case EventKind::kFrameFault:
      return qps_.OnFrame(event);
    case EventKind::kProbe:
      return qps_.OnProbe(event);
    case EventKind::kPayloadRead:
    case EventKind::kPayloadWrite:
      return qps_.OnPayloadDma(event);
    case EventKind::kFailureSite:
      return;
    case EventKind::kQueueWrite:
      return OnQueueWrite(event);
    case EventKind::kInterrupt:
      return add_step(Block::kSoftware, "handler runs",
                      fmt::format("for interrupt data {:#x}", event.a));
    case EventKind::kPacketToSwitch:
      return switch_.OnPacketToSwitch(event);
    case EventKind::kPacketFromSwitch:
      return switch_.OnPacketFromSwitch(event);
    case EventKind::kIntx:
      if (event.a != 0) switch_.OnInterrupt(event.host, "INTx");
      return;
    case EventKind::kLink:
      switch_.OnOtherCause();
      qps_.OnLink(event.host, event.a != 0);
      return add_step(Block::kSwitch, event.a != 0 ? "link up" : "link down", "", Mark::kLink);
    case EventKind::kBusError:
      if (event.b != 0) nics_[event.host].queues.OnFailedWrite(event.a);
      return add_step(
          Block::kHarness, "bus error",
          fmt::format("on a {} {:#x}", event.b != 0 ? "write to" : "read from", event.a));
    case EventKind::kStuck:
      if (event.cycle - event.a < log_.hang_cycles() / 8) return;
      return log_.end_state().stalls.push_back(
          {event.a, BlockNamedIn(event.text()),
           fmt::format("{}: valid without ready since cycle {}", event.text(), event.a)});
    case EventKind::kEnd:
      idle_at_end_ = event.a != 0;
      return;
  }
}

void EventDecoder::OnDoorbell(const tb::Event& event, uint64_t posted) {
  namespace doorbell = regs::doorbell;
  Nic& nic = nics_[event.host];
  const auto strobe = Load<uint8_t>(event.bytes);
  const uint64_t page = event.a / doorbell::kStride;
  const uint64_t offset = doorbell::kOffset + (event.a % doorbell::kStride & ~uint64_t{7});
  const auto low = nic.low_halves.extract(page);
  if (strobe == 0x0f) nic.low_halves[page] = {offset, static_cast<uint32_t>(event.b)};
  const bool paired = strobe == 0xf0 && low && low.mapped().first == offset;
  if (strobe != 0xff && !paired) return;
  const uint64_t value = paired ? event.b >> 32 << 32 | low.mapped().second : event.b;
  qps_.OnDoorbell(event.host, offset, value, posted);
  nic.queues.OnDoorbell(offset, value);
}

// To the models it is as if software had destroyed everything. What the NIC still does before it
// stops is left out.
void EventDecoder::OnReset(unsigned host) {
  namespace control = regs::set_qp::control;
  Nic& nic = nics_[host];
  log_.AddStep({.host = host, .block = Block::kSoftware, .name = "function reset"});
  const QueueModel::Arguments to_reset{control::kSetState(1) |
                                       control::kState(regs::QpState::kReset)};
  for (const auto& [opcode, index] : std::exchange(nic.objects, {})) {
    qps_.OnCommand(host, static_cast<unsigned>(opcode), index, to_reset);
    nic.queues.OnCommandDone(static_cast<unsigned>(opcode), index, to_reset, true);
  }
  nic.queues.OnRegisterWrite(regs::msix_function::kOffset, 0);
  nic.command.reset();
  nic.low_halves.clear();
  nic.resetting = true;
}

void EventDecoder::OnWrite(const tb::Event& event) {
  Nic& nic = nics_[event.host];
  const uint64_t posted = nic.posted.empty() ? event.cycle : nic.posted.front();
  if (!nic.posted.empty()) nic.posted.pop_front();
  const auto strobe = Load<uint8_t>(event.bytes);
  if (event.a >= regs::doorbell::kOffset) return OnDoorbell(event, posted);
  if (event.a == regs::function_reset::kOffset && regs::function_reset::kStart.Get(event.b) != 0) {
    return OnReset(event.host);
  }

  const uint64_t offset = event.a & ~uint64_t{7};
  const uint64_t lanes = ((strobe & 1) != 0 ? UINT32_MAX : 0) |
                         ((strobe & 0x10) != 0 ? uint64_t{UINT32_MAX} << 32 : 0);
  uint64_t& value = nic.registers[offset];
  value = (value & ~lanes) | (event.b & lanes);
  nic.queues.OnRegisterWrite(offset, value);
  if (const uint64_t index = (offset - regs::argument::kOffset) / 8; index < nic.arguments.size()) {
    nic.arguments[index] = value;
  }
  if (offset != regs::command::kOffset || (strobe & 1) == 0) return;
  nic.command = value;
  const auto opcode = static_cast<unsigned>(regs::command::kOpcode.Get(value));
  const auto index = static_cast<uint32_t>(regs::command::kIndex.Get(value));
  nic.resetting = false;
  using enum regs::Opcode;
  for (const auto& [makes, ends] :
       {std::pair{kSetQp, kSetQp}, std::pair{kSetRq, kSetRq}, std::pair{kCreateCq, kDestroyCq},
        std::pair{kCreateEq, kDestroyEq}}) {
    if (regs::Opcode(opcode) == makes) nic.objects.emplace(ends, index);
  }
  qps_.OnCommand(event.host, opcode, index, nic.arguments);
  nic.queues.OnCommandStart(opcode, index, nic.arguments);
}

void EventDecoder::OnRead(const tb::Event& event) {
  namespace status = regs::command_status;
  Nic& nic = nics_[event.host];
  if (event.a != status::kOffset || !nic.command || status::kRunning.Get(event.b) != 0) return;
  const auto opcode = static_cast<unsigned>(regs::command::kOpcode.Get(*nic.command));
  const auto index = static_cast<uint32_t>(regs::command::kIndex.Get(*nic.command));
  const auto result = regs::Result(status::kResult.Get(event.b));
  nic.command.reset();
  nic.queues.OnCommandDone(opcode, index, nic.arguments, result == regs::Result::kOk);
  if (result == regs::Result::kOk) return;
  log_.AddStep(
      {.host = event.host,
       .block = Block::kSoftware,
       .name = "command refused",
       .detail = fmt::format("{} {}: {}", Name(regs::Opcode(opcode)), index, Name(result))});
}

void EventDecoder::OnQueueWrite(const tb::Event& event) {
  QueueModel& queues = nics_[event.host].queues;
  if (static_cast<abi::Writer>(event.b) == abi::Writer::kEqe) queues.OnEqe(event.a, event.bytes);
  if (static_cast<abi::Writer>(event.b) == abi::Writer::kMsix)
    queues.OnMessage(Load<uint32_t>(event.bytes));
  if (static_cast<abi::Writer>(event.b) == abi::Writer::kCqe) {
    queues.OnCqe(event.a, Load<abi::Cqe>(event.bytes),
                 [&](const abi::Cqe& cqe) { return qps_.Complete(event.host, cqe); });
  }
}

void EventDecoder::OnText(const tb::Event& event) {
  const std::string_view text = event.text();
  const std::string_view name = text.substr(0, text.find(' '));
  if (name == "polled") {
    return nics_[event.host].queues.OnPolled(FieldOf(text, "cq.id"), FieldOf(text, "index"));
  }
  Step step{.host = event.host,
            .block = Block::kSoftware,
            .name = std::string(name),
            .detail = std::string(text.substr(std::min(name.size() + 1, text.size()))),
            .qpn = FieldOf(text, "qpn")};
  if (name == "page_fault_resume") {
    return qps_.OnFaultResolved(event.host, FieldOf(text, "qpn"), FieldOf(text, "error") != 0,
                                std::move(step));
  }
  if (name == "ntb_link") {
    // A link that comes up for the first time is not marked.
    std::optional<bool>& was_up = links_up_[{event.host, FieldOf(text, "peer")}];
    const bool up = text.ends_with("state=up");
    if (was_up.value_or(up) != up) step.mark = Mark::kLink;
    if (up || was_up) was_up = up;
  }
  log_.AddStep(std::move(step));
}

void EventDecoder::OnFailure(const tb::Event& event) {
  const std::string cause(event.text());
  const Block block = BlockNamedIn(cause);
  log_.end_state().failure = {event.a, block, cause};
  log_.end_state().failure_is_exact = event.b == 0 && !cause.starts_with("stuck");
  log_.AddStep({event.a, 0, block, "run failed", cause,
                cause.starts_with("assertion") ? Mark::kAssertion : Mark::kFailure});
}

}  // namespace

EndState TrackRequests(tb::ChunkReader& record, Listener& listener, uint64_t from) {
  EventDecoder decoder(record.header(), listener);
  tb::ReadEvents(record, [&](const tb::Event& event) {
    const bool command =
        (event.kind == EventKind::kMmioWrite || event.kind == EventKind::kMmioRead) &&
        event.a < regs::doorbell::kOffset;
    const bool text = event.kind == EventKind::kText && event.text().starts_with("ntb_link");
    if (event.cycle < from && !command && !text) return true;
    decoder.On(event);
    return !listener.done();
  });
  return decoder.End();
}

}  // namespace belfry::analyze
