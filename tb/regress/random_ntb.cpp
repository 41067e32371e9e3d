// The workload `random-ntb`: the hosts take turns to write the switch's registers, drop their links
// and reach through windows. Every register, interrupt and refusal is held against
// check::SwitchRegisterModel.
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "sw/base/random.h"
#include "sw/workloads/steps.h"
#include "tb/check/switch_register_model.h"
#include "tb/core/configuration.h"
#include "tb/host/host.h"
#include "tb/regress/no_memory.h"
#include "tb/regress/random.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)
using namespace ntb_regs;   // NOLINT(google-build-using-namespace)

namespace {

using Model = check::SwitchRegisterModel;
using Space = Model::Space;

constexpr uint64_t kSwitchPatience = 5000;  // cycles
constexpr uint64_t kIntxInterval = 100;     // a line that stays up runs its handler this often
constexpr uint64_t kEntryBytes = 1 << 16;   // of a window of BAR 2's lookup table
constexpr uint64_t kLine = 64;
constexpr unsigned kLookupBar = 2;
// As the refusal counters number the windows.
constexpr unsigned kNoWindow = 7;
constexpr unsigned kFirstOfLookupBar = 8;
constexpr std::array<uint64_t, 5> kBarAddresses = {0, 0xe010'0000, 0x12'e020'0000, 0,
                                                   0x34'0050'0000};

constexpr Option kRandomNtbOptions[] = {
    {"iters", Option::Kind::kNumber, "writes, link changes and accesses", "1000", 1, 1'000'000}};

struct Endpoint {
  uint32_t requester = 0;
  std::unique_ptr<hal::DmaBuffer> memory;
  std::vector<std::byte> expected;
  std::unique_ptr<hal::DmaMapping> no_memory;
  std::unique_ptr<hal::Interrupt> msi;
  std::unique_ptr<hal::Registration> intx;
  uint64_t messages = 0;
  uint64_t intx_calls = 0;
};

class NtbTest {
 public:
  NtbTest(Cluster& cluster, uint64_t seed)
      : cluster_(cluster),
        random_(seed),
        model_(tb::SwitchPorts(), cluster.hosts()),
        nodes_(cluster.hosts()) {}

  // Other hosts than the first and one more would only repeat them.
  void CompareAll() {
    CompareSpace(Space::kGlobal, Host());
    for (const unsigned host : {0U, 1 + static_cast<unsigned>(random_.Below(nodes_.size() - 1))}) {
      CompareSpace(Space::kFunction, host);
      CompareSpace(Space::kBridge, host);
    }
  }

  void Start() {
    for (unsigned host = 0; host < nodes_.size(); ++host) {
      Endpoint& node = nodes_[host];
      hal::Host& machine = cluster_.host(host);
      node.requester = machine.ntb().Read32(reqidcap::kOffset);
      node.memory = machine.AllocateDma(2 * kEntryBytes, hal::Sharing::kPrivate);
      node.expected.resize(node.memory->bytes().size());
      node.no_memory = MapNoMemory(machine, 1);
      node.msi = machine.RequestInterrupt([&node] { ++node.messages; });
      node.intx = machine.RequestNtbIntx([&node] { ++node.intx_calls; });
      Write(Space::kFunction, host, msiaddr::kOffset, node.msi->address());
      Write(Space::kFunction, host, msiuaddr::kOffset, node.msi->address() >> 32);
      Write(Space::kFunction, host, msidata::kOffset, node.msi->data());
      for (const unsigned bar : {1, 2, 4}) AssignBar(host, bar);
      Admit(host);
    }
  }

  void Step() {
    const unsigned host = Host();
    const uint64_t draw = random_.Below(100);
    if (draw < 42) {
      WriteSignals(host);
    } else if (draw < 46) {
      AccessPart(host);
    } else if (draw < 50) {
      WriteLookup(host);
    } else if (draw < 63) {
      WriteEventMasks(host);
    } else if (draw < 78) {
      WriteAny(host);
    } else if (draw < 83) {
      const bool up = !model_.link_up(host) || random_.Percent(40);
      cluster_.SetLinkUp(host, up);
      model_.SetLinkUp(host, up);
      Compare(Space::kFunction, host, pcielctlsts::kOffset);
    } else if (draw < 88) {
      Admit(host);
    } else {
      return Access(host);
    }
    CompareInterrupts();
  }

 private:
  unsigned Host() { return random_.Below(nodes_.size()); }
  uint32_t Word() { return static_cast<uint32_t>(random_.Next()); }
  // Masks are mostly open and statuses mostly cleared, or nothing would ever rise.
  uint32_t Sparse() { return random_.Pick({0U, 1U << random_.Below(32), Word() & Word(), Word()}); }

  uint32_t Read(Space space, unsigned host, uint64_t offset) {
    hal::Host& machine = cluster_.host(host);
    if (space == Space::kBridge) return machine.bridge().Read32(offset);
    if (space == Space::kFunction) return machine.ntb().Read32(offset);
    machine.ntb().Write32(gasaaddr::kOffset, offset);
    return machine.ntb().Read32(gasadata::kOffset);
  }

  void Compare(Space space, unsigned host, uint64_t offset) {
    const Model::Register& expected = model_.registers(space, host).at(offset);
    // A function's registers are also in the global space.
    const bool from_afar = space == Space::kFunction && offset != ntmtbldata::kOffset &&
                           std::exchange(flushed_, true) && random_.Percent(15);
    const uint32_t found = from_afar ? Read(Space::kGlobal, Host(),
                                            0x1000 + (0x2000 * Model::kPorts.at(host)) + offset)
                                     : Read(space, host, offset);
    flushed_ = true;
    cluster_.NoteProgress();
    if (found == expected.value) return;
    throw Failure(
        fmt::format("the switch's register {} at {:#x} reads {:#x} for host {}, not {:#x}",
                    expected.name, offset, found, host, expected.value));
  }

  void CompareSpace(Space space, unsigned host) {
    for (const auto& entry : model_.registers(space, host)) Compare(space, host, entry.first);
  }

  // The read makes sure that it has acted before another host's turn.
  void Write(Space space, unsigned host, uint64_t offset, uint64_t value) {
    hal::Host& machine = cluster_.host(host);
    const auto word = static_cast<uint32_t>(value);
    if (space == Space::kGlobal) machine.ntb().Write32(gasaaddr::kOffset, offset);
    (space == Space::kBridge ? machine.bridge() : machine.ntb())
        .Write32(space == Space::kGlobal ? gasadata::kOffset : offset, word);
    model_.Write(space, host, offset, word);
    flushed_ = false;
    Compare(space, host, offset);
  }

  void CompareInterrupts() {
    const unsigned looked_at = Host();
    for (const uint64_t offset : {ntintsts::kOffset, indbellsts::kOffset, msgsts::kOffset}) {
      Compare(Space::kFunction, looked_at, offset);
    }
    for (Endpoint& node : nodes_) node.intx_calls = 0;
    cluster_.RunFor(random_.Percent(25) ? kIntxInterval : 1);
    for (unsigned host = 0; host < nodes_.size(); ++host) {
      const Endpoint& node = nodes_[host];
      const uint64_t messages = model_.messages(host);
      cluster_.RunUntil([&] { return node.messages >= messages; }, kSwitchPatience);
      Verify(node.messages == messages, fmt::format("the switch has sent host {} {} MSIs, not {}",
                                                    host, node.messages, messages));
      if (model_.intx(host) && host != looked_at) continue;
      if (model_.intx(host))
        cluster_.RunUntil([&] { return node.intx_calls != 0; }, kSwitchPatience);
      Verify((node.intx_calls != 0) == model_.intx(host),
             fmt::format("host {}'s INTx is {}", host, model_.intx(host) ? "down" : "up"));
    }
  }

  void WriteSignals(unsigned host) {
    const auto write = [&](uint64_t offset, uint64_t value) {
      Write(Space::kFunction, host, offset, value);
    };
    const uint64_t outbox = random_.Below(outmsg::kCount);
    const uint64_t draw = random_.Below(100);
    if (draw < 15) return write(outdbellset::kOffset, Sparse());
    if (draw < 30) return write(indbellsts::kOffset, ~Sparse());
    if (draw < 35) return write(indbellmsk::kOffset, Sparse());
    if (draw < 58) {
      namespace route = gas::swpmsgctl::route;
      const unsigned target = random_.Percent(85) ? Host() : random_.Below(8);
      const uint64_t slot = random_.Below(inmsg::kCount);
      Write(Space::kGlobal, host,
            route::kOffset + (outbox * gas::swpmsgctl::kStride) + (host * route::kStride),
            route::kPartition(target) | route::kSlot(slot));
      write(outmsg::kOffset + (4 * outbox), Word());
      if (target >= nodes_.size()) return;
      Compare(Space::kFunction, target, inmsg::kOffset + (4 * slot));
      return Compare(Space::kFunction, target, inmsgsrc::kOffset + (4 * slot));
    }
    if (draw < 68) return write(msgsts::kOffset, ~Sparse());
    if (draw < 73) return write(msgstsmsk::kOffset, Sparse());
    if (draw < 85) return write(ntintsts::kOffset, ~Sparse());
    if (draw < 92) return write(ntintmsk::kOffset, Sparse());
    if (draw < 96) return write(msicap::kOffset, Word());
    write(ntgsignal::kOffset, ~Sparse());
  }

  void WriteEventMasks(unsigned host) {
    using namespace gas;  // NOLINT(google-build-using-namespace)
    const uint64_t mask = random_.Pick({semsk::kOffset, sepmsk::kOffset, selinkupmsk::kOffset,
                                        selinkdnmsk::kOffset, segsigmsk::kOffset});
    const uint64_t status =
        random_.Pick({selinkupsts::kOffset, selinkdnsts::kOffset, segsigsts::kOffset});
    if (random_.Percent(60)) {
      Write(Space::kGlobal, host, mask, Sparse());
    } else {
      Write(Space::kGlobal, host, status, ~Sparse());
    }
    for (const uint64_t offset : {sests::kOffset, gdbellsts::kOffset, status}) {
      Compare(Space::kGlobal, host, offset);
    }
  }

  // Anything but what says where MSIs go, and how large the BARs are.
  void WriteAny(unsigned host) {
    const Space space = random_.Pick({Space::kFunction, Space::kGlobal, Space::kBridge});
    const Model::Registers& all = model_.registers(space, host);
    const uint64_t count = space == Space::kBridge ? 35 : all.size();  // the rest are counters
    const auto& [offset, chosen] = *std::next(all.begin(), static_cast<int>(random_.Below(count)));
    if (chosen.name.starts_with("MSI") || chosen.name == "BARSETUP") return;
    Write(space, host, offset, Word());
  }

  // One or two bytes of a configuration register. Only PCI's own may be written so.
  void AccessPart(unsigned host) {
    const uint64_t offset = random_.Pick({pciid::kOffset, pcicmdsts::kOffset, pciint::kOffset,
                                          msicap::kOffset, ntctl::kOffset, ntsdata::kOffset});
    const size_t size = random_.Pick({1, 2});
    const size_t lane = random_.Percent(85) ? size * random_.Below(4 / size) : 1;
    uint32_t word = model_.Read(Space::kFunction, host, offset);
    const auto part = std::as_writable_bytes(std::span(&word, 1)).subspan(lane, size);
    const bool aligned = lane % size == 0;
    auto& machine = dynamic_cast<tb::Host&>(cluster_.host(host));

    std::vector<std::byte> found(size);
    const bool answered = machine.ReadFromSwitch(tb::PacketKind::kConfigRead, offset + lane, found);
    Verify(answered == aligned && (!answered || std::ranges::equal(found, part)),
           fmt::format("host {}'s read of {} bytes at {:#x} in the switch went wrong", host, size,
                       offset + lane));
    if (!answered) CompareRefusal(host, Refusal::kMalformed, kNoWindow, true);

    std::ranges::generate(part, [&] { return static_cast<std::byte>(random_.Next()); });
    machine.WriteToSwitch(tb::PacketKind::kConfigWrite, offset + lane, part);
    flushed_ = false;
    if (aligned && offset < ntctl::kOffset) {
      model_.Write(Space::kFunction, host, offset, word);
    } else {
      CompareRefusal(host, Refusal::kMalformed, kNoWindow, false);
    }
    Compare(Space::kFunction, host, offset);
  }

  // Entries of the lookup tables, and their neighbours that do not exist.
  void WriteLookup(unsigned host) {
    const uint64_t entry = random_.Pick({0U, Model::kLookupEntries - 1, Model::kLookupEntries});
    for (const unsigned bar : {random_.Pick({2U, 4U}), random_.Pick({0U, 3U, 5U, 2U, 4U})}) {
      Write(Space::kFunction, host, lutoffset::kOffset,
            lutoffset::kBar(bar) | lutoffset::kEntry(entry));
      for (const uint64_t offset : Model::kLookupWords) Compare(Space::kFunction, host, offset);
      Write(Space::kFunction, host,
            Model::kLookupWords.at(random_.Below(Model::kLookupWords.size())), Word());
    }
  }

  void AssignBar(unsigned host, unsigned bar) {
    hal::Registers& registers = cluster_.host(host).ntb();
    const uint64_t offset = bar::kOffset + (bar * bar::kStride);
    const uint32_t setup =
        model_.Read(Space::kFunction, host, window::setup::kOffset + (bar * window::kStride));
    const uint32_t flags = setup & 0xf;
    registers.Write32(offset, UINT32_MAX);
    Verify(registers.Read32(offset) == (UINT32_MAX << window::setup::kSize.Get(setup) | flags),
           fmt::format("BAR {} of host {} does not have the shape of its BARSETUP", bar, host));
    registers.Write32(offset, static_cast<uint32_t>(kBarAddresses.at(bar)));
    if (bar != 1) registers.Write32(offset + 4, kBarAddresses.at(bar) >> 32);
  }

  // Sets, mostly, what lets a host's accesses out and others' in.
  void Admit(unsigned host) {
    const auto mostly = [&](ntb_regs::Field field) { return field(random_.Percent(88)); };
    const auto write = [&](uint64_t offset, uint64_t value) {
      Write(Space::kFunction, host, offset, value);
    };
    uint64_t command = pcicmdsts::kIntxDisable(random_.Percent(20));
    command |= mostly(pcicmdsts::kMemory);
    write(pcicmdsts::kOffset, command | mostly(pcicmdsts::kBme));
    const uint64_t unprotected = ntctl::kIdprotdis(random_.Percent(15));
    write(ntctl::kOffset, unprotected | mostly(ntctl::kCpen));
    uint64_t entry = mostly(ntmtbldata::kValid);
    entry |= ntmtbldata::kRequester(nodes_[host].requester ^ (random_.Percent(8) ? 1 : 0));
    entry |= ntmtbldata::kPartition(random_.Percent(8) ? host + 1 : host);
    write(ntmtbladdr::kOffset, (host * 63) / (nodes_.size() - 1));
    write(ntmtbldata::kOffset, entry);
  }

  // An access, and what its window makes of it.
  struct Reach {
    unsigned bar = 0;
    uint64_t offset = 0;  // in the BAR
    unsigned window = 0;
    unsigned target = 0;
    uint64_t place = 0;  // in the target's memory
    bool has_memory = true;
    Refusal refusal = Refusal::kNone;
  };

  Reach OpenWindow(unsigned host) {
    const auto write = [&](uint64_t offset, uint64_t value) {
      Write(Space::kFunction, host, offset, value);
    };
    Reach reach = {.bar = random_.Pick({1U, kLookupBar, kLookupBar, 4U})};
    reach.window = reach.bar;
    reach.target = (host + 1 + random_.Below(nodes_.size() - 1)) % nodes_.size();
    if (random_.Percent(10)) reach.target = random_.Below(8);
    reach.offset = random_.Pick({uint64_t{0}, kEntryBytes - kLine, random_.Below(kEntryBytes)});
    const uint64_t shift = kLine * random_.Below(kEntryBytes / kLine);
    reach.place = shift + reach.offset;
    const Endpoint& target = nodes_[reach.target % nodes_.size()];
    reach.has_memory = reach.offset != 0 || random_.Percent(75);
    const uint64_t base =
        reach.has_memory ? target.memory->bus_address() + shift : target.no_memory->PageAddress(0);
    const uint64_t place = reach.bar * window::kStride;
    bool active = true;
    if (reach.bar == kLookupBar) {
      const unsigned entry = random_.Below(Model::kLookupEntries + 2);
      active = random_.Percent(90);
      reach.offset += entry * kEntryBytes;
      write(lutoffset::kOffset, lutoffset::kBar(reach.bar) | lutoffset::kEntry(entry));
      write(lutldata::kOffset, base);
      write(lutmdata::kOffset, base >> 32);
      write(lutudata::kOffset, lutudata::kValid(active) | lutudata::kPartition(reach.target));
      if (entry < Model::kLookupEntries) reach.window = kFirstOfLookupBar + entry;
    } else {
      const uint32_t setup = model_.Read(Space::kFunction, host, window::setup::kOffset + place);
      write(window::setup::kOffset + place,
            (setup & ~window::setup::kTpart.Mask()) | window::setup::kTpart(reach.target));
      write(window::ltbase::kOffset + place, base);
      write(window::utbase::kOffset + place, base >> 32);
    }
    const uint64_t address = kBarAddresses.at(reach.bar) + reach.offset;
    const uint64_t limit = random_.Pick({address, address, address, address + 4096, address + 4096,
                                         address + 4096, address - 1024, uint64_t{0}});
    write(window::limit::kOffset + place, limit);
    if (reach.bar != 1) write(window::limit::kOffset + place + window::kStride, limit >> 32);

    if (limit < address) reach.refusal = Refusal::kOutOfRange;
    if (limit == 0 || !active) reach.refusal = Refusal::kInactiveWindow;
    if (reach.window == kLookupBar) reach.refusal = Refusal::kOutOfRange;
    if (pcicmdsts::kMemory.Get(model_.Read(Space::kFunction, host, pcicmdsts::kOffset)) == 0) {
      reach.refusal = Refusal::kNoWindow;
      reach.window = kNoWindow;
    }
    if (!model_.link_up(host)) reach.refusal = Refusal::kLinkDown;
    return reach;
  }

  void Access(unsigned host) {
    const Reach reach = OpenWindow(host);
    hal::Window& window = cluster_.host(host).ntb_window(reach.bar);
    std::vector<std::byte> bytes(random_.Between(1, kLine - (reach.offset % kLine)));
    for (const bool read : {false, true}) {
      Refusal refusal = reach.refusal;
      if (refusal == Refusal::kNone) {
        refusal = model_.Judge(host, nodes_[host].requester, reach.target, read);
      }
      std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random_.Next()); });
      if (!read) window.Write(reach.offset, bytes);
      if (refusal == Refusal::kNone && !reach.has_memory) {
        Verify(!read || !window.Read(reach.offset, bytes),
               fmt::format("host {}'s read passed, though its target did not support it", host));
        continue;
      }
      const bool passed = read ? window.Read(reach.offset, bytes) : refusal == Refusal::kNone;
      Verify(passed == (refusal == Refusal::kNone),
             fmt::format("host {}'s read through window {} {}, where its refusal should be {}",
                         host, reach.window, passed ? "passed" : "was refused", Name(refusal)));
      if (!passed) {
        CompareRefusal(host, refusal, reach.window, read);
        continue;
      }
      Endpoint& target = nodes_.at(reach.target);
      const auto expected = std::span(target.expected).subspan(reach.place, bytes.size());
      if (!read) std::ranges::copy(bytes, expected.begin());
      const auto found = read ? bytes : target.memory->bytes().subspan(reach.place, bytes.size());
      Verify(
          cluster_.RunUntil([&] { return std::ranges::equal(found, expected); }, kSwitchPatience),
          fmt::format("host {}'s {} through window {} has wrong bytes", host,
                      read ? "read" : "write", reach.window));
    }
  }

  void CompareRefusal(unsigned host, Refusal refusal, unsigned window, bool read) {
    using namespace bridge;  // NOLINT(google-build-using-namespace)
    model_.CountRefusal(host, refusal, window, read);
    for (const uint64_t offset :
         {last_refusal::kOffset, refused::kOffset + (4 * static_cast<uint64_t>(refusal)),
          (read ? refused_reads::kOffset : refused_writes::kOffset) + (uint64_t{4} * window)}) {
      Compare(Space::kBridge, host, offset);
    }
  }

  Cluster& cluster_;
  Random random_;
  Model model_;
  std::vector<Endpoint> nodes_;
  bool flushed_ = true;  // no write is under way
};

void RunRandomNtb(Cluster& cluster, const Settings& settings, Outcome& outcome) {
  NtbTest test(cluster, settings.seed());
  RunStep(outcome, "reset values", [&] {
    test.CompareAll();
    return "";
  });
  if (!outcome.passed()) return;
  RunStep(outcome, "registers, interrupts and windows", [&] {
    test.Start();
    for (uint64_t n = 0; n < settings.Number("iters"); ++n) test.Step();
    test.CompareAll();
    return "";
  });
  // A write that met freed memory would be reported in place of the failure.
  if (!outcome.passed()) cluster.RunFor(kSwitchPatience);
}

}  // namespace

const Workload kRandomNtb = {"random-ntb",
                             "the switch's registers, interrupts and windows, against a model",
                             kRandomNtbOptions, RunRandomNtb, Boot::kBare};

}  // namespace belfry::regress
