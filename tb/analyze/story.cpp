#include "tb/analyze/story.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <utility>

#include "tb/analyze/narrator.h"
#include "tb/analyze/qp_model.h"
#include "tb/analyze/queue_model.h"
#include "tb/analyze/switch_model.h"
#include "tb/record/replay.h"

namespace belfry::analyze {
namespace {

namespace regs = nic_regs;
using tb::EventKind;

constexpr size_t kMostPacketSteps = 40;
constexpr size_t kMostSteps = 200;
constexpr size_t kMostFaults = 8;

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

class Teller {
 public:
  Teller(const tb::RecordHeader& header, Listener& listener)
      : narrator_(listener, 5000 + (8 * header.longest_latency)),
        qps_(narrator_),
        switch_(narrator_, header.hosts) {
    for (unsigned host = 0; host < header.hosts; ++host) nics_.push_back({{narrator_, host}});
  }

  void On(const tb::Event& event);

  Ending End() {
    qps_.End();
    for (Nic& nic : nics_) nic.queues.End(idle_at_end_);
    std::ranges::stable_sort(narrator_.ending().faults, {}, &Finding::cycle);
    return std::move(narrator_.ending());
  }

 private:
  struct Nic {
    QueueModel queues;
    std::deque<uint64_t> posted;
    std::map<uint64_t, uint64_t> registers;
    QueueModel::Arguments arguments{};
    std::optional<uint64_t> command;
  };

  void OnWrite(const tb::Event& event);
  void OnRead(const tb::Event& event);
  void OnQueueWrite(const tb::Event& event);
  void OnText(const tb::Event& event);
  void OnFailure(const tb::Event& event);

  Narrator narrator_;
  QpModel qps_;
  SwitchModel switch_;
  std::deque<Nic> nics_;
  std::map<std::pair<unsigned, unsigned>, std::optional<bool>> links_up_;
  bool idle_at_end_ = false;
};

void Teller::On(const tb::Event& event) {
  narrator_.set_cycle(event.cycle);
  const auto say = [&](Block block, std::string name, std::string detail, Mark mark = {}) {
    narrator_.Say({0, event.host, block, std::move(name), std::move(detail), mark});
  };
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
    case EventKind::kQueueWrite:
      return OnQueueWrite(event);
    case EventKind::kInterrupt:
      return say(Block::kSoftware, "handler runs",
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
      return say(Block::kSwitch, event.a != 0 ? "link up" : "link down", "", Mark::kLink);
    case EventKind::kBusError:
      return say(Block::kHarness, "bus error",
                 fmt::format("on a {} {:#x}", event.b != 0 ? "write to" : "read from", event.a));
    case EventKind::kStuck:
      if (event.cycle - event.a < narrator_.patience() / 8) return;
      return narrator_.ending().waits.push_back(
          {event.a, BlockNamedIn(event.text()),
           fmt::format("{}: valid without ready since cycle {}", event.text(), event.a)});
    case EventKind::kEnd:
      idle_at_end_ = event.a != 0;
      return;
  }
}

void Teller::OnWrite(const tb::Event& event) {
  namespace doorbell = regs::doorbell;
  Nic& nic = nics_[event.host];
  const uint64_t posted = nic.posted.empty() ? event.cycle : nic.posted.front();
  if (!nic.posted.empty()) nic.posted.pop_front();
  const auto strobe = Load<uint8_t>(event.bytes);
  if (event.a >= doorbell::kOffset) {
    if (strobe != 0xff) return;
    const uint64_t offset = doorbell::kOffset + (event.a % doorbell::kStride);
    qps_.OnDoorbell(event.host, offset, event.b, posted);
    return nic.queues.OnDoorbell(offset, event.b);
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
  qps_.OnCommand(event.host, opcode, index, nic.arguments);
  nic.queues.OnCommandStart(opcode, index, nic.arguments);
}

void Teller::OnRead(const tb::Event& event) {
  namespace status = regs::command_status;
  Nic& nic = nics_[event.host];
  if (event.a != status::kOffset || !nic.command || status::kRunning.Get(event.b) != 0) return;
  const auto opcode = static_cast<unsigned>(regs::command::kOpcode.Get(*nic.command));
  const auto index = static_cast<uint32_t>(regs::command::kIndex.Get(*nic.command));
  const auto result = regs::Result(status::kResult.Get(event.b));
  nic.command.reset();
  nic.queues.OnCommandDone(opcode, index, nic.arguments, result == regs::Result::kOk);
  if (result == regs::Result::kOk) return;
  narrator_.Say(
      {.host = event.host,
       .block = Block::kSoftware,
       .name = "command refused",
       .detail = fmt::format("{} {}: {}", Name(regs::Opcode(opcode)), index, Name(result))});
}

void Teller::OnQueueWrite(const tb::Event& event) {
  enum AxiId : uint8_t { kCqe = 1, kEqe, kMessage };
  QueueModel& queues = nics_[event.host].queues;
  if (event.b == kEqe) queues.OnEqe(event.a, event.bytes);
  if (event.b == kMessage) queues.OnMessage(Load<uint32_t>(event.bytes));
  if (event.b == kCqe) {
    queues.OnCqe(event.a, Load<Cqe>(event.bytes),
                 [&](const Cqe& cqe) { return qps_.Complete(event.host, cqe); });
  }
}

void Teller::OnText(const tb::Event& event) {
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
    // Coming up for the first time is no news.
    std::optional<bool>& was_up = links_up_[{event.host, FieldOf(text, "peer")}];
    const bool up = text.ends_with("state=up");
    if (was_up.value_or(up) != up) step.mark = Mark::kLink;
    if (up || was_up) was_up = up;
  }
  narrator_.Say(std::move(step));
}

void Teller::OnFailure(const tb::Event& event) {
  const std::string cause(event.text());
  const Block block = BlockNamedIn(cause);
  narrator_.ending().failure = {event.a, block, cause};
  narrator_.ending().failure_is_exact = event.b == 0 && !cause.starts_with("stuck");
  narrator_.Say({event.a, 0, block, "run failed", cause,
                 cause.starts_with("assertion") ? Mark::kAssertion : Mark::kFailure});
}

}  // namespace

std::string_view Name(Block block) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"software", "doorbell", "requester", "transmitter", "wire", "receiver", "MMU", "CQE writer",
       "EQ generator", "MSI-X", "switch", "harness"});
  return kNames.at(static_cast<size_t>(block));
}

std::string Request::Label() const {
  return fmt::format("host {}, QP {}, {} {}", host, qpn, receive ? "receive" : "request", number);
}

std::string Count(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

void Narrator::Say(Step step, Request* request) {
  if (step.cycle == 0) step.cycle = cycle_;
  listener_.OnStep(step, request);
  if (request == nullptr) return;
  // A request that is retried for ever keeps its beginning and its end.
  if (request->steps.size() == kMostSteps) {
    request->steps.erase(request->steps.end() - kMostPacketSteps);
    ++request->steps_left_out;
  }
  request->steps.push_back(std::move(step));
}

void Narrator::Say(Step step, const Requests& requests) {
  if (requests.empty()) return Say(std::move(step));
  for (const RequestPointer& request : requests) Say(step, request.get());
}

void Narrator::SayPacket(Step step, Request* request) {
  if (request == nullptr || request->steps.size() < kMostPacketSteps || step.mark == Mark::kNak) {
    return Say(std::move(step), request);
  }
  step.cycle = cycle_;
  listener_.OnStep(step, request);
  ++request->steps_left_out;
}

void Narrator::Fault(uint64_t cycle, Block block, std::string text) {
  if (ending_.faults.size() < kMostFaults)
    ending_.faults.push_back({cycle, block, std::move(text)});
}

Ending Tell(tb::ChunkReader& record, Listener& listener, uint64_t from) {
  Teller teller(record.header(), listener);
  tb::ReadEvents(record, [&](const tb::Event& event) {
    const bool command =
        (event.kind == EventKind::kMmioWrite || event.kind == EventKind::kMmioRead) &&
        event.a < regs::doorbell::kOffset;
    const bool text = event.kind == EventKind::kText && event.text().starts_with("ntb_link");
    if (event.cycle < from && !command && !text) return true;
    teller.On(event);
    return !listener.satisfied();
  });
  return teller.End();
}

}  // namespace belfry::analyze
