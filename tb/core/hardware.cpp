#include "tb/core/hardware.h"

#include <fcntl.h>
#include <verilated.h>
#include <verilated_fst_c.h>
#include <verilated_save.h>
#include <verilated_syms.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <optional>
#include <stdexcept>

#include "sw/base/failure.h"
#include "tb/core/assertion.h"
#include "tb/core/configuration.h"
#include "tb/core/crew.h"
#include "tb/core/model_clock.h"
#include "tb/core/model_pins.h"
#include "tb/core/reset_registers.h"

// From cmake/direct_cycle.py.
void DirectCycle(Vbelfry_nic& model);
void DirectCycle(Vbelfry_switch& model);

namespace belfry::tb {
namespace {

constexpr int kResetCycles = 2;  // the least that docs/ports.md allows

class MemorySave final : public VerilatedSerialize {
 public:
  explicit MemorySave(std::vector<uint8_t>& into) : into_(into) { m_isOpen = true; }
  void flush() override {
    into_.insert(into_.end(), m_bufp, m_cp);
    m_cp = m_bufp;
  }

 private:
  std::vector<uint8_t>& into_;
};

class MemoryRestore final : public VerilatedDeserialize {
 public:
  explicit MemoryRestore(std::span<const uint8_t> from) : from_(from) {
    m_isOpen = true;
    m_filename = "checkpoint";
    m_endp = m_bufp;
  }

 private:
  // Past the end it supplies zeros, which fail the models' own check values.
  void fill() override {
    const auto kept = static_cast<size_t>(m_endp - m_cp);
    std::memmove(m_bufp, m_cp, kept);
    const size_t added = std::min(from_.size(), bufferSize() - kept);
    std::copy_n(from_.data(), added, m_bufp + kept);
    from_ = from_.subspan(added);
    m_cp = m_bufp;
    m_endp = m_bufp + bufferSize();
    std::fill(m_bufp + kept + added, m_endp, 0);
  }

  std::span<const uint8_t> from_;
};

std::string TopOf(unsigned host) { return "host" + std::to_string(host) + ".belfry_nic."; }

void NoteFrames(Pins& pins) {
  const auto note = [&](const Beat* beat, uint32_t bit) {
    if (beat != nullptr) pins.out.bits = beat->last ? pins.out.bits & ~bit : pins.out.bits | bit;
  };
  note(pins.Sent(), out::kTxInFrame);
  note(pins.Received(), out::kRxInFrame);
}

// Another thread may have written these last. Asked for together, they arrive in the time of one.
template <typename First, typename Last>
void Prefetch(const First& first, const Last& last) {
  const auto* const end = reinterpret_cast<const char*>(&last + 1);
  for (const auto* at = reinterpret_cast<const char*>(&first); at < end; at += kLineBytes) {
    __builtin_prefetch(at);
  }
  __builtin_prefetch(end - 1);
}

// Another thread has read this. Stores end in order, so each that waited for its line would hold up
// all that follow.
void PrefetchForWriting(std::span<const std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
#if defined(__x86_64__)
    asm volatile("prefetchw %0" : : "m"(bytes[at]));  // the built-in needs -mprfchw for it
#else
    __builtin_prefetch(&bytes[at], 1);
#endif
  }
}

template <typename Visit>
void ForEachNic(uint32_t set, Visit visit) {
  for (set &= ~(Crew::kSwitch | Crew::kWatchers); set != 0; set &= set - 1) {
    visit(std::countr_zero(set));
  }
}

}  // namespace

// Only the thread that clocks a model touches it. Its outputs wait here until the cycle has ended,
// because the others still read the pins.
struct Hardware::Models {
  struct alignas(2 * kLineBytes) Sampled : Outputs {};

  explicit Models(std::span<const Pins> of_hosts) : pins(of_hosts) {}

  std::array<Sampled, kMaxHosts> from_nics;
  std::array<Sampled, kMaxHosts> from_switch;
  alignas(2 * kLineBytes) uint64_t cycle = 0;
  alignas(2 * kLineBytes) std::span<const Pins> pins;
  VerilatedContext context;
  std::vector<std::unique_ptr<Vbelfry_nic>> nics;
  std::unique_ptr<Vbelfry_switch> ntb;
  std::vector<ModelClock<Vbelfry_nic>> nic_clocks;
  std::optional<ModelClock<Vbelfry_switch>> ntb_clock;
  std::unique_ptr<VerilatedFstC> waves;
  uint64_t next_traced = kNever;  // the cycle after the last one in the waves
  uint32_t links_down = 0;
  bool gating = true;
  std::function<void()> watchers = [] {};
  std::optional<Crew> crew;

  // With waves, the falling edge has been evaluated and traced.
  template <typename Model>
  void FinishCycle(Model& model, ModelClock<Model>& clock) const {
    if (!waves) {
      if constexpr (BELFRY_DIRECT_CYCLE != 0) {
        if (gating && !clock.resetting()) return DirectCycle(model);
      }
      clock.Fall();
    }
    clock.Rise(!gating);
  }

  void FinishCycles(uint32_t set) {
    // Setting it also writes a variable that all threads share.
    if (Verilated::threadContextp() != &context) Verilated::threadContextp(&context);
    // Early, since the caller takes the pins back as soon as its own models have ended.
    for (unsigned host = 0; (set & Crew::kSwitch) && host < pins.size(); ++host) {
      DriveSwitch(*ntb, host, pins[host]);
    }
    ForEachNic(set, [&](unsigned host) {
      DriveNic(*nics[host], pins[host], cycle);
      FinishCycle(*nics[host], nic_clocks[host]);
      SampleNic(*nics[host], from_nics[host]);
    });
    if (set & Crew::kSwitch) {
      FinishCycle(*ntb, *ntb_clock);
      for (unsigned host = 0; host < pins.size(); ++host) {
        SampleSwitch(*ntb, host, from_switch[host]);
      }
    }
  }

  void Work(uint32_t set) {
    if (crew->threads() > 1) {
      __builtin_prefetch(&cycle);
      if (set & (Crew::kSwitch | Crew::kWatchers)) {
        Prefetch(pins.front(), pins.back());
      } else {
        ForEachNic(set, [&](unsigned host) { Prefetch(pins[host].in, pins[host].out.rx); });
      }
    }
    if (set & Crew::kWatchers) watchers();
    FinishCycles(set);
  }

  void Expect(uint32_t set) const {
    ForEachNic(set, [&](unsigned host) { Prefetch(from_nics[host].bits, from_nics[host].tx); });
    for (unsigned host = 0; (set & Crew::kSwitch) && host < pins.size(); ++host) {
      __builtin_prefetch(&from_switch[host]);
      Prefetch(from_switch[host].rx, from_switch[host].rx);
    }
    PrefetchForWriting(std::as_bytes(pins));
    PrefetchForWriting(std::as_bytes(std::span(&cycle, 1)));
  }

  void EvalAll() const {
    for (const auto& nic : nics) nic->eval();
    ntb->eval();
  }
};

Hardware::Hardware(const Options& options)
    : skip_idle_(options.skip_idle),
      pins_(options.hosts),
      models_(std::make_unique<Models>(pins_)) {
  CheckHosts(options.hosts);
  VerilatedContext& context = models_->context;
  Verilated::threadContextp(&context);
  context.threads(1);
  context.traceEverOn(true);
  context.randReset(options.random_state ? 2 : 0);
  context.randSeed(static_cast<int>(options.seed % INT32_MAX) + 1);
  for (unsigned host = 0; host < options.hosts; ++host) {
    const std::string name = "host" + std::to_string(host);
    models_->nics.push_back(std::make_unique<Vbelfry_nic>(&context, name.c_str()));
    models_->nic_clocks.emplace_back(*models_->nics.back());
  }
  models_->ntb = std::make_unique<Vbelfry_switch>(&context, "ntb");
  models_->ntb_clock.emplace(*models_->ntb);
  models_->gating = skip_idle_;
  Reset();
  models_->crew.emplace(
      options.hosts, options.threads, [models = models_.get()](uint32_t set) { models->Work(set); },
      [models = models_.get()](uint32_t set) { models->Expect(set); });
}

Hardware::~Hardware() {
  Verilated::threadContextp(&models_->context);
  CloseWaves();
}

void Hardware::Reset() {
  Vbelfry_switch& ntb = *models_->ntb;
  Pins absent;
  absent.in.bits = in::kLinkDown;
  absent.out.bits = out::kRxReady;
  ntb.link_up_i = ntb.host_in_valid_i = ntb.host_out_ready_i = 0;
  for (unsigned host = 0; host < SwitchPorts(); ++host) {
    DriveSwitch(ntb, host, host < pins_.size() ? pins_[host] : absent);
  }
  for (unsigned host = 0; host < pins_.size(); ++host) {
    DriveNic(*models_->nics[host], pins_[host], 0);
  }
  const auto reset = [](auto& model, auto& clock) {
    model.rst_ni = 0;
    for (int cycle = 0; cycle < kResetCycles; ++cycle) {
      clock.Fall();
      clock.Rise(true);
    }
    model.rst_ni = 1;
    model.eval();
  };
  models_->context.assertOn(false);  // `unique case` would object to the power-on state
  for (unsigned host = 0; host < pins_.size(); ++host) {
    reset(*models_->nics[host], models_->nic_clocks[host]);
  }
  reset(ntb, *models_->ntb_clock);
  models_->context.assertOn(true);
  for (unsigned host = 0; host < pins_.size(); ++host) {
    Outputs sampled;
    SampleNic(*models_->nics[host], sampled);
    TakeFromNic(sampled, pins_[host].out);
    SampleSwitch(ntb, host, sampled);
    TakeFromSwitch(sampled, pins_[host].out);
  }
}

void Hardware::SetWatchers(std::function<void()> watchers) {
  models_->watchers = std::move(watchers);
}

void Hardware::Clock(uint64_t cycle) {
  Models& models = *models_;
  const auto hosts = static_cast<unsigned>(pins_.size());
  if (models.waves) TraceInputs(cycle);

  constexpr uint32_t kNicInputs = in::kValids & ~(in::kPacket | in::kToSwitch | in::kEthernet);
  uint32_t active_nics = 0;
  uint32_t links_down = 0;
  bool switch_active = !skip_idle_;
  for (unsigned host = 0; host < hosts; ++host) {
    Pins& pins = pins_[host];
    if ((pins.out.bits & (out::kNicBusy | out::kNicValids | out::kRx)) ||
        (pins.in.bits & kNicInputs) || cycle >= pins.out.deadline || !skip_idle_) {
      active_nics |= 1U << host;
    }
    switch_active |= (pins.out.bits & (out::kSwitchBusy | out::kSwitchValids)) ||
                     (pins.in.bits & (in::kPacket | in::kEthernet)) || pins.ToSwitch() != nullptr;
    links_down |= BitIf((pins.in.bits & in::kLinkDown) != 0, 1U << host);
  }
  if (links_down != models.links_down) {
    switch_active = true;
    models.links_down = links_down;
  }
  clocked_ = active_nics;
  models.cycle = cycle;

  const uint32_t active = active_nics | BitIf(switch_active, Crew::kSwitch);
  if (models.waves) {
    models.watchers();
    for (unsigned host = 0; host < hosts; ++host) {
      if (active_nics >> host & 1) models.nic_clocks[host].Fall();
    }
    if (switch_active) models.ntb_clock->Fall();
    models.waves->dump((cycle * kNanosecondsPerCycle) + (kNanosecondsPerCycle / 2));
    models.FinishCycles(active);
  } else {
    models.crew->Run(active | Crew::kWatchers);
  }
  for (unsigned host = 0; host < hosts; ++host) {
    NoteFrames(pins_[host]);
    pins_[host].out.bits &= ~out::kDeadlineMoved;
    if (active_nics >> host & 1) TakeFromNic(models.from_nics[host], pins_[host].out);
    if (switch_active) TakeFromSwitch(models.from_switch[host], pins_[host].out);
  }
}

std::future<void> Hardware::InBackground(std::function<void()> job) {
  return models_->crew->InBackground(std::move(job));
}

// In the waves a cycle starts at its rising edge, where inputs change together with outputs.
void Hardware::TraceInputs(uint64_t cycle) {
  if (models_->next_traced < cycle) TraceRest();
  for (unsigned host = 0; host < pins_.size(); ++host) {
    DriveNic(*models_->nics[host], pins_[host], cycle);
    DriveSwitch(*models_->ntb, host, pins_[host]);
  }
  models_->EvalAll();
  models_->waves->dump(cycle * kNanosecondsPerCycle);
  models_->next_traced = cycle + 1;
}

// Shows the state in which the clock stopped.
void Hardware::TraceRest() {
  for (unsigned host = 0; host < pins_.size(); ++host) {
    Pins quiet = pins_[host];
    quiet.in.bits = BitIf(models_->links_down >> host, in::kLinkDown);
    DriveNic(*models_->nics[host], quiet, models_->next_traced);
    DriveSwitch(*models_->ntb, host, quiet);
  }
  models_->EvalAll();
  models_->waves->dump(models_->next_traced * kNanosecondsPerCycle);
}

std::vector<std::string> Hardware::Variables(unsigned host) const {
  const std::string top = TopOf(host);
  std::vector<std::string> paths;
  for (const auto& [name, scope] : *models_->context.scopeNameMap()) {
    if (!std::string_view(name).starts_with(top) || scope->varsp() == nullptr) continue;
    for (const auto& variable : *scope->varsp()) {
      paths.push_back(std::string(name + top.size()) + "." + variable.first);
    }
  }
  return paths;
}

Variable Hardware::Find(unsigned host, const std::string& path) const {
  const std::string full = TopOf(host) + path;
  const size_t dot = full.rfind('.');
  const VerilatedScope* scope = models_->context.scopeFind(full.substr(0, dot).c_str());
  const VerilatedVar* found = scope != nullptr ? scope->varFind(&full[dot + 1]) : nullptr;
  if (found == nullptr) throw std::logic_error("the RTL has no public variable " + full);
  const size_t entry_bytes = found->entSize();
  return {found->datap(), entry_bytes, entry_bytes == 0 ? 0 : found->totalSize() / entry_bytes};
}

std::vector<Register> Hardware::ResetRegisters() const {
  static const std::set<std::string> kWithResetValue = [] {
    std::set<std::string> paths;
#ifndef BELFRY_COVERAGE
    FindResetRegisters<Vbelfry_nic>(paths);
    FindResetRegisters<Vbelfry_switch>(paths);
#endif
    return paths;
  }();
  Verilated::threadContextp(&models_->context);
  std::vector<Register> registers;
  for (const auto& nic : models_->nics) {
    std::ranges::move(ListRegisters(*nic), std::back_inserter(registers));
  }
  std::ranges::move(ListRegisters(*models_->ntb), std::back_inserter(registers));
  std::erase_if(registers,
                [](const Register& one) { return !kWithResetValue.contains(PathInModel(one)); });
  return registers;
}

void Hardware::OpenWaves(const std::string& path, std::span<const WaveScope> scopes) {
  // The FST writer does not survive a file that it cannot create.
  std::FILE* trial = std::fopen(path.c_str(), "wb");
  if (trial == nullptr) throw InputError("cannot write " + path + ": " + std::strerror(errno));
  std::fclose(trial);
  // Nor does it survive a full disk under the temporary files that it maps.
  constexpr off_t kTemporaryBytesPerHost = 512 << 10;
  trial = std::tmpfile();
  const int error = trial == nullptr ? errno
                                     : posix_fallocate(fileno(trial), 0,
                                                       kTemporaryBytesPerHost * std::ssize(pins_));
  if (trial != nullptr) std::fclose(trial);
  if (error != 0) {
    std::remove(path.c_str());
    throw InputError("cannot write a temporary file for " + path + ": " + std::strerror(error));
  }

  constexpr int kAllLevels = 99;
  auto waves = std::make_unique<VerilatedFstC>();
  for (const WaveScope& scope : scopes) waves->dumpvars(scope.levels, scope.path);
  // Verilator 5.006 reads past its list of chosen signals, unless one of the last model is on it.
  if (!scopes.empty()) waves->dumpvars(1, "ntb.belfry_switch.rst_ni");
  for (const auto& nic : models_->nics) nic->trace(waves.get(), kAllLevels);
  models_->ntb->trace(waves.get(), kAllLevels);
  waves->open(path.c_str());
  models_->waves = std::move(waves);
}

void Hardware::FlushWaves() {
  if (models_->waves) models_->waves->flush();
}

void Hardware::CloseWaves() {
  if (!models_->waves) return;
  // One more point in time, or the last cycle would have no width.
  const uint64_t end = models_->next_traced == kNever ? 0 : models_->next_traced;
  models_->waves->dump(end * kNanosecondsPerCycle);
  models_->waves->dump((end + kWavesTailCycles) * kNanosecondsPerCycle);
  models_->waves->close();
  models_->waves.reset();
}

#ifdef BELFRY_COVERAGE
void Hardware::Save(std::vector<uint8_t>& /*into*/) {}
void Hardware::Restore(std::span<const uint8_t> /*from*/) {
  throw RtlAssertion("this build has no checkpoints");
}
#else
void Hardware::Save(std::vector<uint8_t>& into) {
  MemorySave stream(into);
  stream.write(pins_.data(), pins_.size() * sizeof(Pins));
  stream.write(&models_->links_down, sizeof(models_->links_down));
  for (const auto& nic : models_->nics) stream << *nic;
  stream << *models_->ntb;
  stream.flush();
}

void Hardware::Restore(std::span<const uint8_t> from) {
  MemoryRestore stream(from);
  stream.read(pins_.data(), pins_.size() * sizeof(Pins));
  stream.read(&models_->links_down, sizeof(models_->links_down));
  for (const auto& nic : models_->nics) stream >> *nic;
  stream >> *models_->ntb;
}
#endif

}  // namespace belfry::tb
