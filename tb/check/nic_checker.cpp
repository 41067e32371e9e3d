#include "tb/check/nic_checker.h"

#include "sw/abi/ids.h"

namespace belfry::check {
namespace {

namespace regs = nic_regs;
namespace in = tb::in;
namespace out = tb::out;
using tb::kLineBytes;

using abi::Reader;

}  // namespace

NicChecker::NicChecker(Reporter& reporter, unsigned host) : nic_(reporter, host) {
  reporter.AddDevice(nic_.device);
}

void NicChecker::Watch(const tb::Pins& pins, bool pristine) {
  if ((pins.in.bits & in::kValids) == 0 && (pins.out.bits & out::kValids) == 0) {
    if ((pins.out.bits & out::kNicBusy) == 0 && nic_.bursts_answered == payload_bursts_) {
      receiver_.packets().OnIdle();
    }
    return;
  }
  const uint32_t inputs = pins.TakenInputs();
  const uint32_t outputs = pins.TakenOutputs();
  if (inputs & in::kMmioData) nic_.flow.OnRegisterWrite(pins.in.mmio_write);
  nic_.flow.Watch(pins);
  if (pins.out.bits & out::kTx) transmitter_.OnOffer(pins.out.tx, (outputs & out::kTx) != 0);
  if (!nic_.device.known()) return;

  if ((inputs & (in::kMmioData | in::kMmioRead)) || (outputs & out::kMmioReply)) {
    WatchRegisters(pins, inputs);
  }
  if (outputs & out::kReadAddress) OnReadAddress(pins.out.read_address);
  if (inputs & in::kReadData) OnReadData(pins.in.read_data);
  if (const tb::Beat* beat = pins.Received()) receiver_.packets().OnBeat(*beat, pristine);

  if (outputs & out::kWriteAddress) {
    const tb::Burst& burst = pins.out.write_address;
    if (static_cast<abi::Writer>(burst.id) == abi::Writer::kPayload) ++payload_bursts_;
    writes_.push_back({burst.address, burst.id, payload_bursts_});
    for (; !early_beats_.empty() && !writes_.empty(); early_beats_.pop_front()) {
      OnWriteData(early_beats_.front().beat, early_beats_.front().cycle);
    }
  }
  if ((outputs & out::kWriteData) && writes_.empty()) {
    early_beats_.push_back({pins.out.write_data, nic_.reporter.cycle()});
  } else if (outputs & out::kWriteData) {
    OnWriteData(pins.out.write_data, nic_.reporter.cycle());
  }
  if (inputs & in::kWriteResponse) OnWriteResponse(pins.in.write_response);
}

void NicChecker::WatchRegisters(const tb::Pins& pins, uint32_t inputs) {
  if (pins.out.bits & out::kMmioReply) {
    const auto ending =
        nic_.device.OnRegisterRead(nic_.reporter.cycle(), register_read_, pins.out.mmio_reply.data);
    if (ending) rings_.OnCommandEnd(ending->command, ending->refused);
    // A refused command may have been taken for a start.
    if (ending && ending->refused && ending->command.opcode == regs::Opcode::kSetQp) {
      if (QpProgress* qp = nic_.progress(ending->command.index)) {
        qp->requester.sent.Forget();
        qp->requester.acknowledged.Forget();
        qp->responder.expected.Forget();
        qp->responder.started = tb::kNever;
      }
    }
  }
  if (inputs & in::kMmioRead) register_read_ = pins.in.mmio_read;
  if ((inputs & in::kMmioData) == 0) return;
  const bool busy = (pins.out.bits & out::kNicBusy) != 0;
  if (const Command* command = nic_.device.OnRegisterWrite(pins.in.mmio_write, busy)) {
    rings_.OnCommandStart(*command);
    if (command->opcode == regs::Opcode::kSetQp) OnSetQp(*command);
  }
}

void NicChecker::OnSetQp(const Command& command) {
  using namespace regs::set_qp;  // NOLINT(google-build-using-namespace)
  const uint64_t control = command.At(control::kOffset);
  RequesterState& requester = nic_.qps[command.index].requester;
  if (control::kStartSend.Get(control) != 0) {
    const auto psn = static_cast<uint32_t>(send::kPsn.Get(command.At(send::kOffset)));
    requester = {.started = nic_.reporter.cycle(), .drains_asked = requester.drains_asked};
    requester.sent.Start(psn);
    requester.acknowledged.Start(psn);
    requester.responses.floor = psn;
  }
  if (control::kStartReceive.Get(control) != 0) {
    receiver_.packets().OnStartReceive(command.index,
                                       receive::kReceivePsn.Get(command.At(receive::kOffset)));
  }
  if (control::kSetState.Get(control) != 0) {
    const bool to_sqd = regs::QpState(control::kState.Get(control)) == regs::QpState::kSqd;
    if (to_sqd && !requester.in_sqd && control::kNotify.Get(control) != 0) ++requester.drains_asked;
    requester.in_sqd = to_sqd;
    requester.drained = requester.drained && to_sqd;
  }
}

void NicChecker::OnReadAddress(const tb::Burst& burst) {
  const auto reader = static_cast<Reader>(burst.id);
  std::optional<uint32_t> queue;
  if (reader == Reader::kSendWqe) queue = nic_.device.send_rings().Find(burst.address);
  if (reader == Reader::kPrefetch || reader == Reader::kReceiveWqe) {
    queue = nic_.device.receive_rings().Find(burst.address);
  }
  reads_[burst.id].push_back({burst.address, burst.id, queue ? *queue : NicView::kNoQueue});
}

void NicChecker::OnReadData(const tb::ReadBeat& beat) {
  const unsigned id = beat.response.id;
  OpenBurst& burst = reads_[id].front();
  const auto add_to = [&](BeatLog& log) {
    log.Append() = {beat.data, burst.address, beat.response.error ? 0 : UINT64_MAX,
                    nic_.reporter.cycle(), burst.tag};
  };
  switch (static_cast<Reader>(id)) {
    case Reader::kSendWqe:
      add_to(nic_.send_wqes);
      OnSendWqeRead();
      break;
    case Reader::kPayload:
      add_to(nic_.payload_reads);
      break;
    case Reader::kTxTable:
    case Reader::kRxTable:
    case Reader::kAheadTable:
      if (!beat.response.error) {
        nic_.device.translator().OnTableRead(burst.address, beat.data, nic_.reporter.cycle());
      }
      break;
    case Reader::kPrefetch:
    case Reader::kReceiveWqe:
      add_to(nic_.receive_wqes.at(id - static_cast<unsigned>(Reader::kPrefetch)));
      break;
    case Reader::kAtomic:
    case Reader::kAheadAtomic:
      add_to(nic_.atomic_reads);
      break;
  }
  burst.address += kLineBytes;
  if (beat.last) reads_[id].pop_front();
}

// Looks for changes to keys that end in the newest beat.
void NicChecker::OnSendWqeRead() {
  const uint64_t newest = (nic_.send_wqes.end() - 1) * kLineBytes;
  for (uint64_t position = newest - std::min<uint64_t>(newest, kWqeUnitBytes); position <= newest;
       position += kWqeUnitBytes) {
    const auto wqe = LoadAt<abi::SendWqe>(nic_.send_wqes, position);
    if (wqe && wqe->opcode() == abi::WqeOpcode::kBind && wqe->oob_size() == abi::OobSize::kSize40) {
      nic_.device.translator().OnBindRead(*wqe);
    } else if (wqe && (wqe->opcode() == abi::WqeOpcode::kFastRegister ||
                       wqe->opcode() == abi::WqeOpcode::kFastInvalidate)) {
      OnFastKeyWqeRead(*wqe, nic_.send_wqes[position / kLineBytes]);
    }
  }
}

void NicChecker::OnFastKeyWqeRead(const abi::SendWqe& wqe, const LoggedBeat& start) {
  const auto qp = static_cast<uint32_t>(start.tag);
  const QpProgress* const progress = nic_.progress(qp);
  const History<QpConfig>* const configs = nic_.device.qp(qp);
  if (progress == nullptr || configs == nullptr) return;
  // A read may end in the middle of a WQE, and the next beat is then of another.
  const LoggedBeat& end = nic_.send_wqes[nic_.send_wqes.end() - 1];
  const uint64_t ring_bytes = configs->newest()->ring.bytes;
  const bool follows = end.tag == start.tag && ring_bytes != 0 &&
                       (end.address - start.address) % ring_bytes == kLineBytes;
  if (&end != &start && !follows) return;
  nic_.device.translator().fast_keys().OnWqeRead(wqe, {qp, progress->requester.started});
}

void NicChecker::OnWriteData(const tb::Beat& beat, uint64_t cycle) {
  OpenBurst& burst = writes_.front();
  const LoggedBeat written{beat.data, burst.address, beat.keep, cycle, burst.tag};
  if (static_cast<abi::Writer>(burst.id) == abi::Writer::kPayload) {
    receiver_.OnPayloadWrite(nic_.payload_writes.Append() = written);
  } else if (static_cast<abi::Writer>(burst.id) == abi::Writer::kCqe) {
    rings_.OnCqeWrite(written);
  } else if (static_cast<abi::Writer>(burst.id) == abi::Writer::kEqe) {
    rings_.OnEqeWrite(written);
  }
  burst.address += kLineBytes;
  if (beat.last) writes_.pop_front();
}

void NicChecker::OnWriteResponse(const tb::Response& response) {
  if (static_cast<abi::Writer>(response.id) != abi::Writer::kPayload) return;
  const uint64_t burst = ++nic_.bursts_answered;
  if (!response.error) return;
  nic_.last_failed_burst = burst;
  BeatLog& writes = nic_.payload_writes;
  for (uint64_t index = writes.end(); index-- > writes.begin() && writes[index].tag >= burst;) {
    if (writes[index].tag == burst) writes[index].lanes = 0;
  }
}

}  // namespace belfry::check
