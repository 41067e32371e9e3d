#include "tb/analyze/inspect.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <span>
#include <string_view>

#include "sw/abi/page_table.h"
#include "sw/base/failure.h"
#include "tb/analyze/decode.h"
#include "tb/analyze/wave_reader.h"

namespace belfry::analyze {
namespace {

using Object = InspectRequest::Object;
using Kind = Declaration::Kind;

// A prim_ram. An object's first table has one entry for each object. A deeper one gives each object
// as many neighbouring entries.
struct Table {
  Object object;
  std::string_view path;
  std::string_view title;
};

constexpr auto kTables = std::to_array<Table>({
    {Object::kQp, "u_transport.u_requester.u_control.u_states", "Requester's state"},
    {Object::kQp, "u_transport.u_requester.u_control.u_configs", "Requester's settings"},
    {Object::kQp, "u_transport.u_requester.u_control.u_timers.u_timers", "ACK or RNR timer"},
    {Object::kQp, "u_transport.u_requester.u_loader.u_next", "Start of the next WQE, modulo 32"},
    {Object::kQp, "u_transport.u_requester.u_executor.u_cursors", "Place in the send ring"},
    {Object::kQp, "u_transport.u_requester.u_executor.u_configs", "Settings for requests"},
    {Object::kQp, "u_transport.u_requester.u_executor.u_epochs", "Executor's epoch"},
    {Object::kQp, "u_transport.u_requester.u_completions.u_tails", "Signalled requests begun"},
    {Object::kQp, "u_transport.u_requester.u_completions.u_pushes", "Copy of their count"},
    {Object::kQp, "u_transport.u_requester.u_completions.u_heads", "Signalled requests finished"},
    {Object::kQp, "u_transport.u_requester.u_completions.u_pops", "Copy of their count"},
    {Object::kQp, "u_transport.u_transmitter.u_framer.u_request_epochs", "Epoch of requests"},
    {Object::kQp, "u_transport.u_transmitter.u_framer.u_response_epochs", "Epoch of responses"},
    {Object::kQp, "u_transport.u_transmitter.u_framer.u_sent", "Highest PSN on the wire"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_states", "Responder's and completer's state"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_configs", "Receive settings"},
    {Object::kQp, "u_transport.u_receiver.u_admission.u_configs", "Admission of packets"},
    {Object::kQp, "u_transport.u_receiver.u_reorder.u_streams", "Order of requests, of responses"},
    {Object::kQp, "u_transport.u_receiver.u_reorder.u_refusals", "Packets that are not kept"},
    {Object::kQp, "u_transport.u_receiver.u_reorder.u_issued_reads", "Count of reads issued"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_issued", "Requests issued"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_issued_reads", "Read or atomic issued"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_served", "Reads served"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_rqs.u_states", "Receive queue"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_rqs.u_producers", "Its producer"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_limits", "Limit of the SRQ with this index"},
    {Object::kQp, "u_transport.u_receiver.u_engine.u_xrc.u_entries", "XRC settings of that SRQ"},
    {Object::kQp, "u_transport.u_receiver.u_prefetch.u_rqs.u_states",
     "Prefetch's copy of a receive queue"},
    {Object::kQp, "u_transport.u_receiver.u_prefetch.u_rqs.u_producers",
     "Prefetch's copy of its producer"},
    {Object::kQp, "u_transport.u_receiver.u_prefetch.u_counted",
     "Packets that prefetch has counted"},
    {Object::kQp, "u_transport.u_receiver.u_lookahead.u_predictor.u_configs",
     "Lookahead's settings"},
    {Object::kQp, "u_transport.u_receiver.u_lookahead.u_predictor.u_messages",
     "Latest long message"},
    {Object::kQp, "u_transport.u_receiver.u_writer.u_in_error", "Payload writes are off"},
    {Object::kQp, "u_transport.u_receiver.u_retirer.u_in_error", "Receive side has failed"},
    {Object::kQp, "u_transport.u_receiver.u_stops.u_watched", "Next receive doorbell is watched"},
    {Object::kQp, "u_transport.u_replies.u_states", "Pending responses"},
    {Object::kQp, "u_transport.u_replies.u_configs", "Settings for replies"},
    {Object::kQp, "u_transport.u_replies.u_reads", "Read or atomic to answer"},
    {Object::kQp, "u_transport.u_congestion.u_reaction.u_flows", "Rate"},
    {Object::kQp, "u_transport.u_congestion.u_limiter.u_accounts", "Credit at that rate"},
    {Object::kQp, "u_transport.u_congestion.u_notification.u_last_sent", "Last CNP"},
    {Object::kQp, "u_faults.u_states", "State of a page fault"},
    {Object::kQp, "u_faults.u_faults", "Page fault"},
    {Object::kQp, "u_doorbell.u_work_owners", "Doorbell page"},
    {Object::kCq, "u_cqe_writer.u_states", "Ring"},
    {Object::kCq, "u_cqe_writer.u_bus_failures", "A CQE met a bus error"},
    {Object::kCq, "u_eq_generator.u_notifier.u_states", "Arming and moderation"},
    {Object::kCq, "u_eq_generator.u_backlog.u_listed", "Event that waits for room in its EQ"},
    {Object::kCq, "u_doorbell.u_cq_owners", "Doorbell page"},
    {Object::kEq, "u_eq_generator.u_writer.u_states", "Ring"},
    {Object::kKey, "u_transport.u_keys.u_keys", "Region or window"},
    {Object::kKey, "u_transport.u_requester.u_executor.u_gathered",
     "A request has gathered through it"},
    {Object::kKey, "u_transport.u_transmitter.u_gather.u_guard.u_registered",
     "If it is a fast key: it is registered"},
});

// The endings of the other RAMs' paths: queues, buffers, caches, and the multicast and prefix
// tables.
constexpr auto kOtherRams = std::to_array<std::string_view>(
    {".u_slots", ".u_frames", ".u_even", ".u_odd", ".u_tlb", ".u_members", ".u_word_writes",
     ".u_rivals", ".u_counts", ".u_prefixes", ".u_completions.u_entries", ".u_reorder.u_kept",
     ".u_sent.u_packets", ".u_low_halves", ".u_receive.u_beats"});

constexpr std::string_view kEntries = ".entries";

struct Field {
  std::string name;
  unsigned first_bit = 0;
  const Declaration* signal = nullptr;
};

std::string_view BaseName(const Declaration& member) {
  return std::string_view(member.name).substr(0, member.name.find('['));
}

// Places members from `first_bit` up, lowest first, and returns their width. A struct's first
// member is its highest, and a packed array's element 0 its lowest.
unsigned LayOut(std::span<const Declaration> members, bool overlap, const std::string& prefix,
                unsigned first_bit, std::vector<Field>& fields) {
  unsigned bits = 0;
  while (!members.empty()) {
    size_t start = members.size() - 1;
    while (start > 0 && BaseName(members[start - 1]) == BaseName(members.back())) --start;
    unsigned at = overlap ? 0 : bits;
    const std::span elements = members.subspan(start);
    // Verilators differ in the order in which they list them.
    const bool descending = elements.back().name.ends_with("[0]");
    for (size_t index = 0; index < elements.size(); ++index) {
      const Declaration& element = elements[descending ? elements.size() - 1 - index : index];
      if (element.kind == Kind::kSignal) {
        fields.push_back({prefix + element.name, first_bit + at, &element});
        at += element.bits;
      } else {
        at += LayOut(element.members, element.kind == Kind::kUnion, prefix + element.name + ".",
                     first_bit + at, fields);
      }
    }
    bits = std::max(bits, at);
    members = members.first(start);
  }
  return bits;
}

// An entry has the type of the RAM's output.
std::vector<Field> FieldsOf(const Declaration& root, std::string_view ram, size_t entry_bytes) {
  const Declaration* output = root.Find(fmt::format("host0.belfry_nic.{}.data_o", ram));
  if (output == nullptr) throw std::logic_error(fmt::format("the waves lack {}.data_o", ram));
  if (output->kind == Kind::kSignal) return {{"value", 0, output}};
  std::vector<Field> fields;
  if (LayOut(output->members, output->kind == Kind::kUnion, "", 0, fields) > 8 * entry_bytes) {
    throw std::logic_error(fmt::format("{}.data_o is wider than its entries", ram));
  }
  std::ranges::reverse(fields);
  return fields;
}

std::string ValueOf(const Field& field, std::span<const uint8_t> entry) {
  std::string digits;
  for (unsigned bit = field.first_bit + field.signal->bits; bit-- > field.first_bit;) {
    digits += (entry[bit / 8] >> bit % 8 & 1) != 0 ? '1' : '0';
  }
  const Binary value = WithoutLeadingZeros(digits);
  if (const auto& names = field.signal->enumerators; names && names->contains(value)) {
    return names->at(value);
  }
  if (value.size() <= 32) {
    const uint64_t number = std::stoull(value, nullptr, 2);
    return number < 10 ? std::to_string(number) : fmt::format("{0} ({0:#x})", number);
  }
  std::string text = "0x";
  const std::string padded = std::string(-value.size() % 4, '0') + value;
  for (size_t at = 0; at < padded.size(); at += 4) {
    text += fmt::format("{:x}", std::bitset<4>(padded, at, 4).to_ulong());
  }
  return text;
}

std::string NameOf(const InspectRequest& request) {
  if (request.object == Object::kKey) return fmt::format("key {:#x}", request.id);
  constexpr std::array kNames = {"QP", "CQ", "EQ"};
  return fmt::format("{} {}", kNames.at(static_cast<size_t>(request.object)), request.id);
}

uint32_t IndexOf(const InspectRequest& request) {
  if (request.object == Object::kKey) return Unpack<abi::MemoryKey>(request.id).index();
  if (request.object != Object::kQp) return request.id;
  if (QpnOfQueue(request.id) != request.id) {
    throw InputError(
        fmt::format("there is no QP {}: QP numbers are 1 and the multiples of 4", request.id));
  }
  return IndexOfQueue(request.id);
}

class Inspector final : public tb::ReplayObserver {
 public:
  explicit Inspector(const InspectRequest& request)
      : request_(request), index_(IndexOf(request)), signals_(SignalsOfRtl(1)) {}

  void OnStart(tb::Hardware& hardware) override {
    objects_ =
        Entries(hardware, *std::ranges::find(kTables, request_.object, &Table::object)).count;
    if (index_ >= objects_) {
      throw InputError(fmt::format("there is no {}: the NIC's table has {} entries",
                                   NameOf(request_), objects_));
    }
  }

  void OnEnd(const tb::Hardware& hardware) override {
    const std::vector<std::string> stale = StaleTables(hardware);
    for (const Table& table : kTables) {
      if (table.object != request_.object) continue;
      if (std::ranges::find(stale, table.path) == stale.end()) {
        Show(table, Entries(hardware, table));
      } else {
        text_ += fmt::format("\n{}: the RTL no longer has {}\n", table.title, table.path);
      }
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] tb::Variable Entries(const tb::Hardware& hardware, const Table& table) const {
    return hardware.Find(request_.host, fmt::format("{}{}", table.path, kEntries));
  }

  void Show(const Table& table, const tb::Variable& ram) {
    const std::vector<Field> fields = FieldsOf(signals_, table.path, ram.entry_bytes);
    const size_t each = ram.count / objects_;
    for (size_t index = index_ * each; index < (index_ + 1) * each; ++index) {
      const std::span entry(static_cast<const uint8_t*>(ram.data) + (index * ram.entry_bytes),
                            ram.entry_bytes);
      const bool unused = std::ranges::all_of(entry, [](uint8_t byte) { return byte == 0; });
      if (each > 1 && unused) continue;
      text_ += fmt::format("\n{}: {}[{}]\n", table.title, table.path, index);
      for (const Field& field : fields) {
        text_ += fmt::format("  {:<30} {}\n", field.name, ValueOf(field, entry));
      }
    }
  }

  const InspectRequest& request_;
  size_t index_;
  size_t objects_ = 1;
  Declaration signals_;
  std::string text_;
};

}  // namespace

std::string Inspect(tb::ChunkReader& record, const InspectRequest& request) {
  if (request.host >= record.header().hosts) {
    throw InputError(fmt::format("the record has hosts 0 to {}, and no host {}",
                                 record.header().hosts - 1, request.host));
  }
  if (request.cycle > record.end_cycle()) {
    throw InputError(fmt::format("the record ends at cycle {}, before cycle {}", record.end_cycle(),
                                 request.cycle));
  }
  Inspector inspector(request);
  const uint64_t last = std::max<uint64_t>(request.cycle, 1) - 1;
  const tb::ReplayResult result = tb::Replay(
      record, {.from = last, .to = last, .progress = request.progress, .observer = &inspector});
  // The recorded inputs no longer fit after a difference.
  if (const auto& stop = result.stop(); stop && stop->cycle() < last) {
    throw Failure(fmt::format("the replay cannot reach cycle {}: it stops at {}", request.cycle,
                              stop->what()));
  }
  return fmt::format("Host {}, {}, at the start of cycle {}{}\n{}", request.host, NameOf(request),
                     request.cycle, result.same_rtl ? "" : ", in the RTL as it is now",
                     inspector.text());
}

std::vector<std::string> StaleTables(const tb::Hardware& hardware) {
  const std::vector<std::string> variables = hardware.Variables(0);
  std::vector<std::string> stale;
  for (const Table& table : kTables) {
    if (std::ranges::count(variables, fmt::format("{}{}", table.path, kEntries)) == 0) {
      stale.emplace_back(table.path);
    }
  }
  return stale;
}

std::vector<std::string> UnlistedRams(const tb::Hardware& hardware) {
  std::vector<std::string> unlisted;
  for (std::string path : hardware.Variables(0)) {
    if (!path.ends_with(kEntries)) continue;
    path.resize(path.size() - kEntries.size());
    if (std::ranges::find(kTables, path, &Table::path) == kTables.end() &&
        std::ranges::none_of(kOtherRams, [&](auto ending) { return path.ends_with(ending); })) {
      unlisted.push_back(path);
    }
  }
  return unlisted;
}

}  // namespace belfry::analyze
