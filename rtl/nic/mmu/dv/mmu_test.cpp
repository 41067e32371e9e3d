#include <cstring>

#include "Vmmu_bench_top.h"
#include "rtl/dv/bench.h"
#include "rtl_types/nic_pkg.h"
#include "sw/abi/page_table.h"
#include "sw/abi/status.h"

namespace belfry::bench {
namespace {

using Use = abi::AccessPurpose;
using Status = abi::TranslationStatus;
using enum abi::AccessPurpose;
using enum abi::TranslationStatus;

constexpr uint64_t kBase = 0x7f00'0000'0000;
constexpr uint64_t kBus = 0x40'0000'0000;

uint32_t Key(uint32_t index, uint32_t tag) {
  return abi::MemoryKey().set_index(index).set_tag(tag).words[0];
}

abi::PageTableEntry ReadOnly(uint64_t bus) {
  return abi::PageTableEntry().set_page(bus / 4096).set_readable(true);
}

abi::PageTableEntry ReadWrite(uint64_t bus) { return ReadOnly(bus).set_writable(true); }

struct Region {
  uint32_t key = 0x1234;
  uint16_t pd = 7;
  uint8_t access = 0xf;  // ibv_access_flags
  uint64_t start = kBase;
  uint64_t size = 1 << 20;
  uint64_t root = 0x1000;
  uint64_t first = kBase;
  uint8_t levels = 2;
  uint8_t page_shift = 0;
  bool on_demand = false;
};

struct Request {
  uint64_t va = kBase;
  uint16_t length = 8;
  Use use = kLocalRead;
  uint32_t key = 0x1234;
  uint16_t pd = 7;
  uint32_t span = length;
};

struct Piece {
  Status status = kOk;
  uint64_t address = 0;
  uint64_t length = 0;
  bool last = true;
  bool operator==(const Piece&) const = default;
};
using Pieces = std::vector<Piece>;

class Bench : public Clocked<Vmmu_bench_top> {
 public:
  Bench() { Reset(sv::kClearCycles); }

  // False if the key table refuses.
  bool Set(const Region& region, bool free = false) {
    auto& top = rtl();
    top.free_i = free;
    top.new_key_i = region.key;
    top.new_pd_i = region.pd;
    top.access_i = region.access;
    top.start_i = region.start;
    top.size_i = region.size;
    top.root_i = region.root;
    top.first_i = region.first;
    top.levels_i = region.levels;
    top.page_shift_i = region.page_shift;
    top.on_demand_i = region.on_demand;
    commanding_ = true;
    RunUntil([&] { return !commanding_; });
    return !refused_;
  }

  void Map(const Region& region, uint64_t va, abi::PageTableEntry entry) {
    const uint64_t page = (va - region.first) >> (12 + region.page_shift);
    uint64_t table = region.root;
    for (unsigned level = region.levels - 1; level > 0; --level) {
      abi::PageTableEntry& link = tables_[table + 8 * (page >> 9 * level & 511)];
      if (!link.readable()) link.set_page(1 + Below(1ULL << 50)).set_readable(true);
      table = link.page() * 4096;
    }
    tables_[table + 8 * (page & 511)] = entry;
  }

  void Flush() {
    flushing_ = true;
    Step();
  }

  Pieces Translate(const std::vector<Request>& requests) {
    requests_.assign(requests.begin(), requests.end());
    unanswered_ = requests.size();
    RunUntil([&] { return unanswered_ == 0; });
    return std::exchange(pieces_, {});
  }

  Status Judge(const Request& request) { return Translate({request}).back().status; }

  uint64_t table_reads = 0;
  size_t most_reads_open = 0;
  double answer_chance = 0.3;
  bool broken_bus = false;

 private:
  void Drive() override {
    auto& top = rtl();
    top.command_valid_i = commanding_;
    top.flush_i = std::exchange(flushing_, false);
    top.request_valid_i = !requests_.empty();
    if (!requests_.empty()) {
      const Request& next = requests_.front();
      top.purpose_i = static_cast<uint8_t>(next.use);
      top.pd_i = next.pd;
      top.key_i = next.key;
      top.va_i = next.va;
      top.span_i = next.span;
      top.length_i = next.length;
    }
    top.piece_ready_i = Chance(0.6);
    top.read_ready_i = Chance(0.6);
    top.read_data_valid_i = !reads_.empty() && Chance(answer_chance);
    if (!top.read_data_valid_i) return;
    top.read_error_i = broken_bus;
    std::array<abi::PageTableEntry, 8> line{};
    for (size_t i = 0; i < line.size(); ++i) line[i] = tables_[64 * reads_.front() + 8 * i];
    std::memcpy(top.read_beat_i.data(), line.data(), sizeof line);
    reads_.pop_front();
  }

  void Sample() override {
    auto& top = rtl();
    if (top.command_done_o) {
      commanding_ = false;
      refused_ = top.command_busy_o != 0;
    }
    if (top.request_valid_i && top.request_ready_o) requests_.pop_front();
    if (top.read_valid_o && top.read_ready_i) {
      reads_.push_back(top.read_line_o);
      ++table_reads;
      most_reads_open = std::max(most_reads_open, reads_.size());
    }
    if (!top.piece_valid_o || !top.piece_ready_i) return;
    Piece piece{.status = static_cast<Status>(top.status_o), .last = top.last_o != 0};
    if (piece.status == kOk) piece = {kOk, top.address_o, top.length_o, piece.last};
    pieces_.push_back(piece);
    unanswered_ -= top.last_o;
  }

  std::map<uint64_t, abi::PageTableEntry> tables_;
  std::deque<Request> requests_;
  std::deque<uint64_t> reads_;
  Pieces pieces_;
  size_t unanswered_ = 0;
  bool commanding_ = false;
  bool refused_ = false;
  bool flushing_ = false;
};

TEST_CASE_METHOD(Bench, "Requests split at 4 KiB, through tables of every depth and page size") {
  std::vector<Request> requests;
  Pieces expected;
  uint32_t index = 0;
  for (uint8_t levels = 1; levels <= 5; ++levels) {
    for (uint8_t shift = 0; shift <= 9; ++shift) {
      ++index;
      const uint64_t page = 4096ULL << shift;
      const Region region{.key = Key(index, 0x5a),
                          .size = page << std::min(9 * levels, 41),
                          .root = 4096ULL * index,
                          .levels = levels,
                          .page_shift = shift};
      REQUIRE(Set(region));
      for (int i = 0; i < 6; ++i) {
        // A page and its neighbour, which lies elsewhere on the bus.
        const uint64_t va = kBase + (Below(region.size / page / 16) * 16 + 2ULL * i + 1) * page;
        const uint64_t bus = Below(1ULL << 42) << 21;
        const uint64_t next_bus = Below(1ULL << 42) << 21;
        Map(region, va, ReadWrite(bus));
        Map(region, va + page, ReadWrite(next_bus));
        const uint64_t before = 1 + Below(2048);
        const uint64_t after = 1 + Below(2048);
        const uint64_t inside = Below(page / 8) * 8;
        requests.push_back(
            {va + page - before, static_cast<uint16_t>(before + after), kRemoteWrite, region.key});
        requests.push_back({va + inside, 8, kLocalRead, region.key});
        expected.insert(expected.end(), {{kOk, bus + page - before, before, false},
                                         {kOk, next_bus, after},
                                         {kOk, bus + inside, 8}});
      }
    }
  }
  CHECK(Translate(requests) == expected);
  CHECK(Translate(requests) == expected);  // now partly from the TLB
}

TEST_CASE_METHOD(Bench, "A region without levels, and a direct address, need no table") {
  REQUIRE(Set({.start = kBase + 100, .root = kBus, .levels = 0}));
  CHECK(Translate({{kBase + 0x2ffc, 8}, {0x5008, 16, kDirect, 0}}) ==
        Pieces{{kOk, kBus + 0x2ffc, 4, false}, {kOk, kBus + 0x3000, 4}, {kOk, 0x5008, 16}});
  CHECK(table_reads == 0);
}

TEST_CASE_METHOD(Bench, "A zero-based region may start inside a page") {
  const uint64_t inside = GENERATE(8, 129, 4092);
  const Region region{.start = 0, .first = 0 - inside};
  REQUIRE(Set(region));
  Map(region, 0, ReadWrite(kBus));
  Map(region, 4096, ReadWrite(kBus - 8192));
  CHECK(Translate({{0, 4096}}) ==
        Pieces{{kOk, kBus + inside, 4096 - inside, false}, {kOk, kBus - 8192, inside}});
  CHECK(Judge({0 - inside}) == kBadRange);
  CHECK(Judge({0, 8, kRemoteAtomic}) == (inside % 8 == 0 ? kOk : kBadRights));
}

TEST_CASE_METHOD(Bench, "Key, domain and bounds are checked to the byte") {
  const Region region{.start = kBase + 100, .size = 1000, .root = kBus, .levels = 0};
  CHECK(Judge({kBase + 100}) == kBadKey);
  REQUIRE(Set(region));
  CHECK_FALSE(Set({.key = 0x1299}));
  CHECK(Judge({kBase + 100, 1000}) == kOk);
  CHECK(Judge({kBase + 99}) == kBadRange);
  CHECK(Judge({kBase + 100, 1001}) == kBadRange);
  CHECK(Judge({kBase + 1100, 1}) == kBadRange);
  CHECK(Judge({.va = kBase + 100, .span = 1001}) == kBadRange);
  CHECK(Judge({~uint64_t{3}}) == kBadRange);
  CHECK(Judge({.va = kBase + 100, .key = 0x1235}) == kBadKey);
  CHECK(Judge({.va = kBase + 100, .key = 0x101234}) == kBadKey);
  CHECK(Judge({.va = kBase + 100, .pd = 8}) == kBadKey);
  REQUIRE(Set(region, true));
  CHECK(Judge({kBase + 100}) == kBadKey);
}

TEST_CASE_METHOD(Bench, "Each use needs its own access flag") {
  const std::map<Use, uint8_t> flags{
      {kLocalRead, 0}, {kLocalWrite, 1}, {kRemoteWrite, 2}, {kRemoteRead, 4}, {kRemoteAtomic, 8}};
  for (uint8_t access = 0; access < 16; ++access) {
    const uint32_t key = Key(access + 1U, 0);
    REQUIRE(Set({.key = key, .access = access, .levels = 0}));
    for (const auto& [use, flag] : flags) {
      CHECK(Judge({kBase, 8, use, key}) == ((access & flag) == flag ? kOk : kBadRights));
    }
  }
}

TEST_CASE_METHOD(Bench, "An added page or right is seen at once, a removed one after a flush") {
  const Region region{.on_demand = true};
  REQUIRE(Set(region));
  CHECK(Judge({kBase}) == kPageAbsent);
  Map(region, kBase, ReadOnly(kBus));
  CHECK(Translate({{kBase + 4092}}) == Pieces{{kOk, kBus + 4092, 4, false}, {kPageAbsent}});
  CHECK(Judge({kBase}) == kOk);
  CHECK(Judge({kBase, 8, kLocalWrite}) == kPageAbsent);
  Map(region, kBase, ReadWrite(kBus));
  CHECK(Judge({kBase, 8, kRemoteAtomic}) == kOk);
  Map(region, kBase, {});
  Flush();
  CHECK(Judge({kBase}) == kPageAbsent);
}

TEST_CASE_METHOD(Bench, "One miss brings eight pages, and a bus error is not cached") {
  const Region region{};
  REQUIRE(Set(region));
  std::vector<Request> requests;
  for (uint64_t page = 0; page < 64; ++page) {
    Map(region, kBase + 4096 * page, ReadOnly(kBus - 8192 * page));
    requests.push_back({kBase + 4096 * page});
  }
  broken_bus = true;
  CHECK(Judge({kBase}) == kBusError);
  broken_bus = false;
  table_reads = 0;
  for (const Request& request : requests) REQUIRE(Judge(request) == kOk);
  CHECK(Translate(requests).back() == Piece{kOk, kBus - 8192ULL * 63, 8});
  CHECK(table_reads == 1 + 8);
}

TEST_CASE_METHOD(Bench, "Hits and failures keep their place among many misses") {
  constexpr uint64_t kPages = 1 << 16;
  const Region region{.size = 4096 * kPages, .on_demand = true};
  REQUIRE(Set(region));
  const auto bus_of = [](uint64_t page) { return kBus + 8192 * page; };
  const auto present = [](uint64_t page) { return page % 7 != 0; };
  for (uint64_t page = 0; page < kPages; ++page) {
    if (present(page)) Map(region, kBase + 4096 * page, ReadOnly(bus_of(page)));
  }
  std::vector<Request> requests;
  Pieces expected;
  for (uint64_t i = 0, page = 0; i < 3000; ++i) {
    if (Chance(0.8)) page = Below(Chance(0.3) ? 16 : kPages - 1);
    const bool crosses = Chance(0.3);
    requests.push_back({kBase + 4096 * page + (crosses ? 4092 : 0)});
    if (!present(page)) {
      expected.push_back({kPageAbsent});
    } else if (!crosses) {
      expected.push_back({kOk, bus_of(page), 8});
    } else {
      expected.push_back({kOk, bus_of(page) + 4092, 4, false});
      expected.push_back(present(page + 1) ? Piece{kOk, bus_of(page + 1), 4} : Piece{kPageAbsent});
    }
  }
  answer_chance = 0.05;
  CHECK(Translate(requests) == expected);
  CHECK(most_reads_open > 16);
}

}  // namespace
}  // namespace belfry::bench
