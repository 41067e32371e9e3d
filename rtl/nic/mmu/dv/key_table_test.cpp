// The rules of windows and fast keys in docs/queues.md, and what each change of a key waits for.
#include <array>
#include <functional>
#include <optional>

#include "Vkey_table.h"
#include "rtl/dv/bench.h"
#include "rtl_types/mmu_pkg.h"

namespace belfry::bench {
namespace {

using Operation = sv::KeyOperation;

constexpr uint32_t kPd = 7;
constexpr uint32_t kTag = 0x11;
constexpr uint32_t kNewTag = 0x22;
constexpr uint64_t kStart = 0xffff'ffff'ffff'0000;  // the region ends with the address space
constexpr uint64_t kLength = 0x10000;
constexpr sv::Access kBindable = {.bind_window = true, .local_write = true};
constexpr sv::PageTable kTable = {.root = 0x55, .levels = 2, .first = kStart};
enum Key : uint8_t {
  kFree,
  kRegion,
  kSecondRegion,
  kReadOnly,
  kPlain,
  kForeign,
  kType1,
  kType2,
  kFast
};

Operation Bind(uint32_t window, uint32_t region = kRegion) {
  return {.action = sv::kKeyBind,
          .type2 = window != kType1,
          .qp = 3,
          .pd = kPd,
          .key = {window, kTag},
          .new_key = {window, kNewTag},
          .region_key = {region, kTag},
          .start = kStart,
          .length = kLength,
          .access = {.remote_write = true}};
}

Operation Register() {
  return {.action = sv::kKeyRegister,
          .fast = true,
          .pd = kPd,
          .key = {kFast, kNewTag},
          .start = 0x1234,
          .length = 99,
          .access = {.remote_read = true},
          .first = 0x1000};
}

Operation Invalidate(uint32_t key, bool remote = false) {
  return {
      .action = sv::kKeyInvalidate, .remote = remote, .qp = 3, .pd = kPd, .key = {key, kNewTag}};
}

class Bench : public Clocked<Vkey_table> {
 public:
  Bench() {
    Reset(sv::kClearCycles);
    const auto set = [&](Key key, sv::KeyKind kind, sv::Access access = {}, uint32_t pd = kPd) {
      sv::KeyConfig config = {.kind = kind, .tag = kTag, .pd = pd};
      if (kind == sv::kKeyRegion) config = {kind, kTag, pd, access, kStart, kLength, kTable};
      config.pages.fast = key == kFast;
      REQUIRE(Command(sv::kOpSetKey, key, config));
      REQUIRE(Entry(key) == sv::KeyEntry{.cfg = config});
    };
    for (const Key key : {kRegion, kSecondRegion, kFast}) set(key, sv::kKeyRegion, kBindable);
    set(kReadOnly, sv::kKeyRegion, {.bind_window = true});
    set(kPlain, sv::kKeyRegion, {.local_write = true});
    set(kForeign, sv::kKeyRegion, kBindable, kPd + 1);
    set(kType1, sv::kKeyWindow1);
    set(kType2, sv::kKeyWindow2);
  }

  // False if it is refused.
  bool Command(sv::TransportOp op, uint32_t key, const sv::KeyConfig& config = {}) {
    Put(rtl().command_i, sv::TransportCommand{.op = op, .index = key, .key = config});
    commanding = true;
    RunUntil([&] { return !commanding; });
    return !refused_;
  }

  void Offer(const Operation& operation) { offered[operation.remote ? 1 : 0] = operation; }
  [[nodiscard]] bool done() const { return !offered[0] && !offered[1]; }
  sv::VendorError Run(const Operation& operation) {
    Offer(operation);
    RunUntil([&] { return done(); });
    return results[operation.remote ? 1 : 0];
  }
  using Clocked::Run;

  sv::KeyEntry Entry(uint32_t key) {
    lookups[Below(3)] = key;
    found.clear();
    RunUntil([&] { return !found.empty(); });
    return found[0].second;
  }

  std::vector<sv::KeyEntry> Table() {
    std::vector<sv::KeyEntry> table;
    for (uint32_t key = kFree; key <= kFast; ++key) table.push_back(Entry(key));
    return table;
  }

  // It must change nothing, and announce nothing.
  void Refuses(
      Operation operation, sv::VendorError error,
      const std::function<void(Operation&)>& spoil = [](Operation&) {}) {
    spoil(operation);
    const auto before = Table();
    updates.clear();
    CHECK(Run(operation) == error);
    CHECK(Table() == before);
    CHECK(updates.empty());
  }

  bool commanding = false;
  bool old_reads_ended = true;
  bool old_packets_left = true;
  std::array<std::optional<Operation>, 2> offered;
  std::array<sv::VendorError, 2> results{};
  std::array<std::optional<uint32_t>, 3> lookups;
  std::vector<std::pair<unsigned, sv::KeyEntry>> found;  // with its port
  std::vector<sv::FastKeyUpdate> updates;

 private:
  static constexpr unsigned kIndexBits = sv::FastKeyUpdate::kBits - 2;

  void Drive() override {
    auto& top = rtl();
    top.command_valid_i = commanding;
    top.old_reads_ended_i = old_reads_ended;
    top.old_packets_left_i = old_packets_left;
    top.operation_valid_i = (offered[0] ? 1 : 0) | (offered[1] ? 2 : 0);
    if (offered[0]) Put(top.local_operation_i, *offered[0]);
    if (offered[1]) Put(top.remote_operation_i, *offered[1]);
    top.lookup_valid_i = top.lookup_i = 0;
    for (unsigned port = 0; port < lookups.size(); ++port) {
      top.lookup_valid_i |= (lookups[port] ? 1 : 0) << port;
      top.lookup_i |= uint64_t{lookups[port].value_or(kFree)} << (kIndexBits * port);
    }
  }

  void Sample() override {
    auto& top = rtl();
    if (granted_) found.emplace_back(*granted_, Get<sv::KeyEntry>(top.entry_o));
    granted_.reset();
    for (unsigned port = 0; port < lookups.size(); ++port) {
      if (((top.lookup_valid_i & top.lookup_ready_o) >> port & 1) == 0) continue;
      lookups[port].reset();
      granted_ = port;
    }
    for (unsigned side = 0; side < offered.size(); ++side) {
      if ((top.operation_done_o >> side & 1) == 0) continue;
      offered[side].reset();
      results[side] = static_cast<sv::VendorError>(top.operation_result_o);
    }
    if (top.command_done_o) {
      REQUIRE(std::exchange(commanding, false));
      refused_ = top.command_busy_o != 0;
    }
    const auto update = Get<sv::FastKeyUpdate>(top.fast_key_o);
    if (update.registered || update.invalidated) updates.push_back(update);
  }

  std::optional<unsigned> granted_;
  bool refused_ = false;
};

TEST_CASE_METHOD(Bench, "A bind that breaks one rule names it, and changes nothing") {
  const Operation bind = Bind(GENERATE(kType1, kType2));
  const uint32_t window = bind.key.index;
  Refuses(Bind(sv::kNumKeys), sv::kVendorKeyOpBadIndex);
  Refuses(Bind(kFree), sv::kVendorKeyOpAbsent);
  Refuses(Bind(kSecondRegion), sv::kVendorKeyOpIllegal);
  Refuses(bind, sv::kVendorKeyOpIllegal, [](Operation& op) { op.type2 = !op.type2; });
  Refuses(bind, sv::kVendorKeyOpBadIndex, [](Operation& op) { ++op.new_key.index; });
  Refuses(Bind(window, kForeign), sv::kVendorKeyOpWrongDomain, [](Operation& op) { ++op.pd; });
  Refuses(Bind(window, kForeign), sv::kVendorKeyOpWrongDomain);
  Refuses(Bind(window, sv::kNumKeys), sv::kVendorKeyOpBadIndex);
  for (const Key key : {kFree, kType1, kType2}) Refuses(Bind(window, key), sv::kVendorKeyOpAbsent);
  Refuses(Bind(window, kFast), sv::kVendorKeyOpIllegal);
  Refuses(bind, sv::kVendorKeyOpBadTag, [](Operation& op) { ++op.region_key.tag; });
  Refuses(Bind(window, kPlain), sv::kVendorKeyOpRights);
  Refuses(Bind(window, kReadOnly), sv::kVendorKeyOpRights);
  Refuses(Bind(window, kReadOnly), sv::kVendorKeyOpRights,
          [](Operation& op) { op.access = {.remote_atomic = true}; });
  Refuses(bind, sv::kVendorKeyOpRange, [](Operation& op) { --op.start; });
  Refuses(bind, sv::kVendorKeyOpRange, [](Operation& op) { ++op.length; });
  Refuses(Bind(kType2), sv::kVendorKeyOpRange, [](Operation& op) { op.length = 0; });
  Operation reads = Bind(window, kReadOnly);
  reads.access = {.remote_read = true};
  CHECK(Run(reads) == sv::kVendorNone);
}

TEST_CASE_METHOD(Bench,
                 "A window takes its region's table, and keeps the region from being freed") {
  Operation bind = Bind(GENERATE(kType1, kType2));
  const uint32_t window = bind.key.index;
  bind.start += 8;
  bind.length = 100;
  const sv::KeyKind kind = Entry(window).cfg.kind;
  REQUIRE(Run(bind) == sv::kVendorNone);
  CHECK(Entry(window) ==
        sv::KeyEntry{
            {kind, kNewTag, kPd, bind.access, bind.start, 100, kTable}, true, bind.qp, kRegion});
  CHECK_FALSE(Command(sv::kOpFreeKey, kRegion));
  CHECK_FALSE(Command(sv::kOpSetKey, window, {.kind = kind}));
  SECTION("until it is freed") { CHECK(Command(sv::kOpFreeKey, window)); }
  SECTION("until it is bound elsewhere, and then to nothing") {
    if (window == kType2) {
      Refuses(bind, sv::kVendorKeyOpIllegal);
      CHECK(Run(Invalidate(window)) == sv::kVendorNone);
    }
    CHECK(Run(Bind(window, kSecondRegion)) == sv::kVendorNone);
    CHECK_FALSE(Command(sv::kOpFreeKey, kSecondRegion));
    bind.length = 0;
    CHECK(Run(window == kType1 ? bind : Invalidate(window, true)) == sv::kVendorNone);
  }
  CHECK_FALSE(Entry(window).bound);
  CHECK((Command(sv::kOpFreeKey, kRegion) && Command(sv::kOpFreeKey, kSecondRegion)));
  CHECK(Entry(kRegion) == sv::KeyEntry{});
}

TEST_CASE_METHOD(Bench, "Only a fast key that is not registered takes a registration") {
  Refuses(Register(), sv::kVendorKeyOpIllegal, [](Operation& op) { op.key.index = kRegion; });
  Refuses(Register(), sv::kVendorKeyOpWrongDomain, [](Operation& op) { ++op.pd; });
  Refuses(Register(), sv::kVendorKeyOpRights, [](Operation& op) { op.access.remote_write = true; });
  Refuses(Register(), sv::kVendorKeyOpRights,
          [](Operation& op) { op.access.remote_atomic = true; });
  const Operation op = Register();
  REQUIRE(Run(op) == sv::kVendorNone);
  const sv::PageTable pages = {.root = 0x55, .levels = 2, .first = op.first, .fast = true};
  CHECK(Entry(kFast) ==
        sv::KeyEntry{{sv::kKeyRegion, kNewTag, kPd, op.access, op.start, op.length, pages}, true});
  Refuses(op, sv::kVendorKeyOpIllegal);
}

TEST_CASE_METHOD(Bench, "The peer invalidates only what is open to it, and its owner twice too") {
  for (const Operation& op : {Bind(kType1), Bind(kType2)}) REQUIRE(Run(op) == sv::kVendorNone);
  for (const bool remote : {false, true}) {
    Refuses(Invalidate(kType1, remote), sv::kVendorKeyOpIllegal);
    Refuses(Invalidate(kRegion, remote), sv::kVendorKeyOpIllegal,
            [](Operation& op) { op.key.tag = kTag; });
    Refuses(Invalidate(kType2, remote), sv::kVendorKeyOpBadTag,
            [](Operation& op) { ++op.key.tag; });
  }
  Refuses(Invalidate(kType2), sv::kVendorKeyOpIllegal, [](Operation& op) { op.fast = true; });
  Refuses(Invalidate(kType2, true), sv::kVendorKeyOpIllegal, [](Operation& op) { ++op.qp; });

  Operation op = Register();
  op.access = GENERATE(sv::Access{}, sv::Access{.remote_read = true},
                       sv::Access{.remote_write = true}, sv::Access{.remote_atomic = true});
  const bool is_remote = op.access != sv::Access{};
  op.access.local_write = true;
  REQUIRE(Run(op) == sv::kVendorNone);
  Refuses(Invalidate(kFast), sv::kVendorKeyOpBadTag, [](Operation& other) { ++other.key.tag; });
  if (!is_remote) Refuses(Invalidate(kFast, true), sv::kVendorKeyOpRights);
  for (const Key key : {kType2, kFast}) {
    CHECK(Run(Invalidate(key, is_remote)) == sv::kVendorNone);
    CHECK_FALSE(Entry(key).bound);
    Refuses(Invalidate(key, true), sv::kVendorKeyOpIllegal);
    CHECK(Run(Invalidate(key)) == sv::kVendorNone);
  }
}

TEST_CASE_METHOD(Bench, "A key's new life waits for old packets, and its end for old reads") {
  const auto waits_for = [&](const Operation& operation, bool& condition) {
    old_packets_left = old_reads_ended = true;
    condition = false;
    updates.clear();
    Offer(operation);
    Run(30);
    const bool waited = !done();
    condition = true;
    RunUntil([&] { return done(); });
    CHECK(results[operation.remote ? 1 : 0] == sv::kVendorNone);
    return waited;
  };
  using Updates = std::vector<sv::FastKeyUpdate>;
  const bool remote = GENERATE(false, true);
  for (bool* const condition : {&old_packets_left, &old_reads_ended}) {
    const bool of_packets = condition == &old_packets_left;
    for (const Operation& opens : {Register(), Bind(kType2)}) {
      const uint32_t key = opens.key.index;
      CHECK(waits_for(opens, *condition) == of_packets);
      CHECK(updates == Updates{{.registered = true, .index = key}});
      CHECK(waits_for(Invalidate(key, remote), *condition) == !of_packets);
      CHECK(updates == Updates{{.invalidated = true, .index = key}});
    }
    // The second bind of a type 1 window ends the life that the first began.
    CHECK(waits_for(Bind(kType1), *condition) == !of_packets);
    CHECK(updates == (of_packets ? Updates{} : Updates{{.invalidated = true, .index = kType1}}));
  }
  updates.clear();
  old_reads_ended = old_packets_left = false;
  CHECK((Command(sv::kOpFreeKey, kType1) && Command(sv::kOpFreeKey, kFast) && updates.empty()));
}

TEST_CASE_METHOD(Bench,
                 "Lookups go by priority and find their keys, while three clients change others") {
  REQUIRE(Run(Register()) == sv::kVendorNone);
  const std::array keys = {kReadOnly, kPlain, kForeign};
  const std::vector<sv::KeyEntry> table = Table();
  found.clear();
  Offer(Bind(kType2));
  Offer(Invalidate(kFast, true));
  Put(rtl().command_i, sv::TransportCommand{.op = sv::kOpFreeKey, .index = kType1});
  commanding = true;
  size_t rounds = 0;
  for (; commanding || !done(); ++rounds) {
    std::ranges::copy(keys, lookups.begin());
    RunUntil([&] { return !lookups[2]; });
  }
  Step();
  REQUIRE(found.size() == 3 * rounds);
  for (size_t n = 0; n < found.size(); ++n) {
    CHECK(found[n] == std::pair{static_cast<unsigned>(n % 3), table[keys[n % 3]]});
  }
  CHECK(results == std::array{sv::kVendorNone, sv::kVendorNone});
  CHECK((Entry(kType2).bound && !Entry(kFast).bound && Entry(kType1) == sv::KeyEntry{}));
}

}  // namespace
}  // namespace belfry::bench
