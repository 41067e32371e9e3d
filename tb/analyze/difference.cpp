#include "tb/analyze/difference.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "sw/abi/ids.h"
#include "sw/abi/roce.h"
#include "tb/analyze/decode.h"
#include "tb/analyze/describe.h"
#include "tb/analyze/likely_cause.h"
#include "tb/analyze/tracker.h"
#include "tb/record/codec.h"
#include "tb/record/payload_monitor.h"

namespace belfry::analyze {
namespace {

using tb::PortDifference;
using Bytes = std::span<const uint8_t>;
using Fields = std::vector<std::pair<std::string, std::string>>;  // names and values

constexpr size_t kBytesInRow = 8;

std::string Hex(uint64_t value) { return fmt::format("{:#x}", value); }

void AddRows(Fields& fields, Bytes data, uint64_t keep, const auto& name_of_byte) {
  for (size_t at = 0; at < data.size(); at += kBytesInRow) {
    if ((keep >> at & 0xff) == 0) continue;
    fields.emplace_back(fmt::format("bytes {} to {}{}", at, at + kBytesInRow - 1, name_of_byte(at)),
                        fmt::format("{:02x}", fmt::join(data.subspan(at, kBytesInRow), " ")));
  }
}

void AddRows(Fields& fields, Bytes data, uint64_t keep) {
  AddRows(fields, data, keep, [](size_t /*at*/) { return ""; });
}

Fields FieldsOf(const tb::Burst& burst) {
  return {{"address", Hex(burst.address)},       {"beats", std::to_string(burst.beats)},
          {"id", std::to_string(burst.id)},      {"size", std::to_string(burst.size)},
          {"burst", std::to_string(burst.kind)}, {"relaxed", std::to_string(burst.relaxed)}};
}

Fields FieldsOf(const tb::Packet& packet) {
  Fields fields = {{"address", Hex(packet.address)},
                   {"kind", std::to_string(static_cast<unsigned>(packet.kind))},
                   {"id", Hex(packet.id)},
                   {"length", std::to_string(packet.length)}};
  AddRows(fields, packet.data, tb::KeepOf(packet.length));
  return fields;
}

Fields FieldsOf(const abi::Cqe& cqe) {
  Fields fields = {{"CQE kind", std::string(Name(cqe.kind()))},
                   {"CQE queue_id", std::to_string(cqe.queue_id())},
                   {"CQE is_sq", std::to_string(cqe.is_sq())},
                   {"CQE owner", std::to_string(cqe.owner())}};
  if (IsError(cqe)) fields.emplace_back("CQE vendor_error", Name(cqe.vendor_error()));
  if (IsForSends(cqe)) {
    fields.emplace_back("CQE psn", Hex(PsnOf(cqe)));
  } else if (!IsError(cqe)) {
    fields.emplace_back("CQE length", std::to_string(cqe.receive_length()));
    fields.emplace_back("CQE source", Hex(cqe.receive_source()));
    fields.emplace_back("CQE immediate", Hex(cqe.receive_immediate()));
    fields.emplace_back("CQE position", std::to_string(cqe.receive_position()));
  }
  return fields;
}

Fields FieldsOf(const abi::Eqe& eqe) {
  return {{"EQE kind", std::string(Name(eqe.kind()))},
          {"EQE subtype", std::to_string(eqe.subtype())},
          {"EQE resource", std::to_string(eqe.resource())},
          {"EQE owner", std::to_string(eqe.owner())}};
}

Fields FieldsOf(const roce::PacketView& packet) {
  using Info = roce::OpcodeInfo;
  const Info info = packet.info();
  Fields fields = {{"opcode", packet.Name()},
                   {"BTH PSN", Hex(packet.psn)},
                   {"BTH QPN", std::to_string(packet.qpn)},
                   {"BTH P_Key", Hex(packet.pkey)},
                   {"BTH AckReq", std::to_string(packet.ack_request)},
                   {"BTH solicited", std::to_string(packet.solicited)},
                   {"IP source", packet.source().Text()},
                   {"IP destination", packet.destination().Text()},
                   {"traffic class", Hex(packet.traffic_class)},
                   {"VLAN", std::to_string(packet.vlan)},
                   {"VLAN priority", std::to_string(packet.pcp)},
                   {"payload length", std::to_string(packet.payload_bytes)}};
  const auto add = [&](unsigned headers, const char* name, uint64_t value) {
    if ((info.headers & headers) != 0) fields.emplace_back(name, Hex(value));
  };
  add(Info::kXrcEth, "XRCETH SRQ", packet.srqn);
  add(Info::kFeth, "FETH placement", packet.flush_placement);
  add(Info::kFeth, "FETH level", packet.flush_level);
  add(Info::kDeth, "DETH Q_Key", packet.qkey);
  add(Info::kDeth, "DETH source QPN", packet.source_qpn);
  add(Info::kReth | Info::kAtomicEth, "remote address", packet.address);
  add(Info::kReth | Info::kAtomicEth, "R_Key", packet.key);
  add(Info::kReth, "RETH length", packet.length);
  add(Info::kAtomicEth, "swap or add", packet.swap_add);
  add(Info::kAtomicEth, "compare", packet.compare);
  add(Info::kAeth, "AETH syndrome", packet.syndrome);
  add(Info::kAeth, "AETH MSN", packet.msn);
  add(Info::kAtomicAckEth, "original value", packet.original);
  add(Info::kImmediate | Info::kIeth, "immediate or key", packet.immediate);
  return fields;
}

Fields FieldsOfFrameBeat(const tb::Beat& beat, const tb::BeatTracker::Frame& before) {
  std::vector<uint8_t> head = before.head;
  if (head.size() == before.bytes) head.insert(head.end(), beat.data.begin(), beat.data.end());
  const auto packet = roce::Parse(head, UINT16_MAX);
  const auto layout = roce::Locate(head);
  const size_t payload_at =
      packet && layout ? layout->bth + roce::kBthBytes + packet->info().extension_bytes() : 0;
  Fields fields = packet && before.bytes < payload_at ? FieldsOf(*packet) : Fields{};
  fields.emplace_back("tkeep", Hex(beat.keep));
  fields.emplace_back("tlast", std::to_string(beat.last));
  AddRows(fields, beat.data, beat.keep,
          [&](size_t at) { return fmt::format(", at offset {} of the frame", before.bytes + at); });
  return fields;
}

Fields FieldsOfWriteBeat(const tb::Beat& beat, const std::optional<tb::Burst>& burst) {
  Fields fields;
  if (burst && static_cast<abi::Writer>(burst->id) == abi::Writer::kCqe)
    fields = FieldsOf(Load<abi::Cqe>(beat.data));
  if (burst && static_cast<abi::Writer>(burst->id) == abi::Writer::kEqe &&
      std::popcount(beat.keep) == abi::Eqe::kBytes) {
    fields = FieldsOf(Load<abi::Eqe>(Bytes(beat.data).subspan(std::countr_zero(beat.keep))));
  }
  fields.emplace_back("wstrb", Hex(beat.keep));
  fields.emplace_back("wlast", std::to_string(beat.last));
  AddRows(fields, beat.data, beat.keep,
          [&](size_t at) { return burst ? ", to " + Hex(burst->address + at) : ""; });
  return fields;
}

Fields FieldsOfOutput(const PortDifference& difference, const tb::Pins& pins) {
  namespace out = tb::out;
  const tb::Outputs& outputs = pins.out;
  switch (difference.port.bit) {
    case out::kMmioWritten:
      return {{"bresp", std::to_string(outputs.mmio_written)}};
    case out::kMmioReply:
      return {{"rdata", Hex(outputs.mmio_reply.data)},
              {"rresp", std::to_string(outputs.mmio_reply.response)}};
    case out::kWriteAddress:
      return FieldsOf(outputs.write_address);
    case out::kReadAddress:
      return FieldsOf(outputs.read_address);
    case out::kWriteData:
      return FieldsOfWriteBeat(outputs.write_data,
                               difference.beats.WriteBeat(difference.second.pins));
    case out::kTx:
      return FieldsOfFrameBeat(outputs.tx, difference.beats.frame(out::kTx));
    case out::kRx:
      return FieldsOfFrameBeat(outputs.rx, difference.beats.frame(out::kRx));
    case out::kEthernet:
      return FieldsOfFrameBeat(outputs.ethernet, {});
    case out::kPacket:
      return FieldsOf(outputs.packet);
    default:
      return {{"deadline", std::to_string(outputs.deadline)}};
  }
}

Fields FieldsOfInput(uint32_t bit, const tb::Inputs& inputs) {
  namespace in = tb::in;
  switch (bit) {
    case in::kMmioAddress:
    case in::kMmioData:
      return {{"offset", Hex(inputs.mmio_write.offset)},
              {"wdata", Hex(inputs.mmio_write.data)},
              {"wstrb", Hex(inputs.mmio_write.strobe)}};
    case in::kMmioRead:
      return {{"offset", Hex(inputs.mmio_read)}};
    case in::kReadData: {
      Fields fields = {{"rid", std::to_string(inputs.read_data.response.id)},
                       {"error", std::to_string(inputs.read_data.response.error)},
                       {"rlast", std::to_string(inputs.read_data.last)}};
      AddRows(fields, inputs.read_data.data, UINT64_MAX);
      return fields;
    }
    case in::kWriteResponse:
      return {{"bid", std::to_string(inputs.write_response.id)},
              {"error", std::to_string(inputs.write_response.error)}};
    case in::kPacket:
      return FieldsOf(inputs.packet);
    default: {
      const tb::Beat& beat = bit == in::kToSwitch ? inputs.to_switch
                             : bit == in::kToNic  ? inputs.to_nic
                                                  : inputs.ethernet;
      Fields fields = {{"tkeep", Hex(beat.keep)}, {"tlast", std::to_string(beat.last)}};
      AddRows(fields, beat.data, beat.keep);
      return fields;
    }
  }
}

bool HasValues(const PortDifference& difference, const PortDifference::Side& side) {
  return difference.input || side.has_values || !difference.IsSet(side);
}

Fields FieldsOf(const PortDifference& difference, const PortDifference::Side& side) {
  const uint32_t bit = difference.port.bit;
  const bool set = difference.IsSet(side);
  if (difference.port.size == 0) {
    // Pins has the opposite of idle_o.
    const bool inverted = !difference.input && (bit & (tb::out::kNicBusy | tb::out::kSwitchBusy));
    return {{"level", std::to_string(set != inverted)}};
  }
  Fields fields;
  if (set && HasValues(difference, side)) {
    fields =
        difference.input ? FieldsOfInput(bit, side.pins.in) : FieldsOfOutput(difference, side.pins);
  }
  const bool deadline = !difference.input && bit == tb::out::kDeadlineMoved;
  fields.insert(fields.begin(), {deadline ? "changes" : "valid", std::to_string(set)});
  return fields;
}

// Finds the first step from the difference's cycle on that the port works for. A check may have
// ended the run before that step, and then its site tells the request.
class StepFinder final : public Listener {
 public:
  StepFinder(const PortDifference& difference, std::optional<LocatedSite> site)
      : difference_(difference) {
    if (site && site->cycle == difference.cycle && site->host == difference.host)
      site_ = site->site;
    const tb::Pins& pins = difference.second.pins;
    if (difference.port.bit == tb::out::kWriteAddress && difference.IsSet(difference.second)) {
      writer_ = pins.out.write_address.id;
    } else if (const auto burst = difference.beats.WriteBeat(pins)) {
      writer_ = burst->id;
    }
  }

  void OnStep(const Step& step, const Request* request) override {
    if (site_ && request != nullptr && IsOfPacket(*site_, step, *request)) {
      site_line_ = fmt::format("{} ({}), in its packet with PSN {:#x}", request->Label(),
                               request->title, site_->psn);
    }
    if (done() || step.host != difference_.host) return;
    if (step.cycle < difference_.cycle || !Serves(step)) return;
    line_ = fmt::format("{}{}, in cycle {}{}{}",
                        request ? fmt::format("{} ({}): ", request->Label(), request->title) : "",
                        step.name, step.cycle, step.detail.empty() ? "" : ": ", step.detail);
  }
  [[nodiscard]] bool done() const override { return !line_.empty(); }
  [[nodiscard]] const std::string& line() const { return done() ? line_ : site_line_; }

 private:
  [[nodiscard]] bool Serves(const Step& step) const {
    using enum StepKind;
    switch (difference_.port.bit) {
      case tb::out::kTx:
        return step.block == Block::kTransmitter && step.kind != kPayloadRead;
      case tb::out::kRx:
        return step.kind == kRequestReceived || step.kind == kResponseReceived;
      case tb::out::kReadAddress:
        return step.kind == kWqeFetched || step.kind == kPayloadRead ||
               step.kind == kPayloadWritten;
      default:
        break;
    }
    // Format 1 has no payload steps; an ACK follows the write that it waited for.
    const bool payload =
        step.kind == kPayloadWritten ||
        (!difference_.first.has_values && (step.kind == kAckSent || step.kind == kCqe));
    if (!writer_)
      return payload || step.kind == kCqe || step.kind == kEqe || step.kind == kInterrupt;
    if (static_cast<abi::Writer>(*writer_) == abi::Writer::kPayload) return payload;
    return step.kind == (static_cast<abi::Writer>(*writer_) == abi::Writer::kCqe   ? kCqe
                         : static_cast<abi::Writer>(*writer_) == abi::Writer::kEqe ? kEqe
                                                                                   : kInterrupt);
  }

  const PortDifference& difference_;
  std::optional<unsigned> writer_;
  std::optional<tb::FailureSite> site_;
  std::string line_;
  std::string site_line_;
};

std::string RegisterLine(tb::ChunkReader& record, const PortDifference& difference) {
  std::string line;
  tb::ReadEvents(record, [&](const tb::Event& event) {
    if (event.kind == tb::EventKind::kMmioRead && event.host == difference.host &&
        event.cycle >= difference.cycle) {
      line = fmt::format(
          "  It answers a read of the register at {:#x}, which gave {:#x} in cycle {}\n", event.a,
          event.b, event.cycle);
    }
    return line.empty();
  });
  return line;
}

}  // namespace

std::string PortNameOf(const PortDifference& difference) {
  if (!difference.input) return tb::PortName(difference.host, difference.port);
  return fmt::format("host {}'s input {}", difference.host, difference.port.name);
}

std::string FieldTable(const PortDifference& difference, const std::string& first,
                       const std::string& second) {
  const std::array sides = {FieldsOf(difference, difference.first),
                            FieldsOf(difference, difference.second)};
  const std::array absent = {HasValues(difference, difference.first) ? "-" : "not recorded",
                             HasValues(difference, difference.second) ? "-" : "not recorded"};
  const auto value = [&](size_t side, const std::string& name) -> std::string {
    const auto found = std::ranges::find(sides[side], name, &Fields::value_type::first);
    return found == sides[side].end() ? absent[side] : found->second;
  };

  std::vector<std::array<std::string, 3>> rows = {{"field", first, second}};
  for (const Fields& fields : sides) {
    for (const auto& field : fields) {
      const std::array row = {field.first, value(0, field.first), value(1, field.first)};
      if (row[1] != row[2] && std::ranges::find(rows, row) == rows.end()) rows.push_back(row);
    }
  }
  if (rows.size() == 1) return "";
  std::array<size_t, 2> widths{};
  for (const auto& row : rows) {
    for (size_t index = 0; index < widths.size(); ++index) {
      widths[index] = std::max(widths[index], row[index].size());
    }
  }
  std::string text;
  for (const auto& [name, left, right] : rows) {
    text += fmt::format("  {:<{}}   {:<{}}   {}\n", name, widths[0], left, widths[1], right);
  }
  return text;
}

std::string RequestLine(tb::ChunkReader& record, const PortDifference& difference) {
  namespace out = tb::out;
  constexpr uint32_t kForRequests =
      out::kTx | out::kRx | out::kReadAddress | out::kWriteAddress | out::kWriteData;
  if (difference.input) return "";
  if (difference.port.bit == out::kMmioReply) return RegisterLine(record, difference);
  if (!(difference.port.bit & kForRequests)) return "";
  StepFinder finder(difference, ReadFailureSite(record));
  TrackRequests(record, finder);
  if (finder.line().empty()) return "";
  // Reads overtake each other, and a port that was idle in the record served nothing there.
  const bool certain = difference.IsSet(difference.first) &&
                       (difference.port.bit & (out::kTx | out::kRx) ||
                        (difference.port.bit == out::kWriteData && difference.first.has_values));
  return fmt::format("  {} {}\n", certain ? "It belongs to" : "The nearest step is", finder.line());
}

}  // namespace belfry::analyze
