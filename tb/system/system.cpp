#include "tb/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tb/check/port_checker.h"
#include "tb/check/run_checker.h"
#include "tb/check/watchdog.h"
#include "tb/core/assertion.h"
#include "tb/core/configuration.h"
#include "tb/core/environment.h"
#include "tb/core/hardware.h"
#include "tb/host/host.h"
#include "tb/net/capture.h"
#include "tb/net/ethernet_switch.h"
#include "tb/record/monitor.h"
#include "tb/record/output_folder.h"
#include "tb/record/recorder.h"

namespace belfry::tb {
namespace {

const Options& Checked(const Options& options) {
  CheckHosts(options.hosts);
  if (options.out.empty() && (options.waves || options.pcap)) {
    throw InputError(fmt::format("--{} needs --out DIR", options.waves ? "waves" : "pcap"));
  }
  for (const auto& [given, name] :
       {std::pair{options.link_delay.has_value(), "link-delay"},
        std::pair{options.switch_buffer.has_value(), "switch-buffer"},
        std::pair{!options.ecn, "no-ecn"}, std::pair{options.pfc, "pfc"}}) {
    if (given && !options.ethernet())
      throw InputError(fmt::format("--{} needs --fabric ethernet", name));
  }
  return options;
}

}  // namespace

class System::Impl {
 public:
  struct Node {
    Node(Impl& system, unsigned index)
        : host(system.environment, index, system.scheduler,
               [&system](uint64_t limit) { system.Advance(limit); }),
          checker(system.environment, index),
          monitor(system.environment, index, system.hardware) {}

    Host host;
    check::PortChecker checker;
    Monitor monitor;
    FrameCollector sent;
  };

  explicit Impl(const Options& options)
      : folder(OpenRunFolder(Checked(options))),
        environment{.options = options},
        hardware(options),
        scheduler(environment),
        watchdog(environment) {
    if (!options.out.empty() && options.record) {
      recorder = std::make_unique<Recorder>(options, hardware);
      environment.recorder = recorder.get();
    }
    if (options.checks) checks.emplace(environment);
    hardware.SetWatchers([this] {
      if (checks) checks->Watch(hardware.pins());
      if (recorder) recorder->Cycle(environment.cycle);
    });
    if (options.pcap) capture.emplace(options.out + "/wire.pcap");
    if (options.waves) hardware.OpenWaves(options.out + "/waves.fst");
    if (options.ethernet()) ethernet.emplace(environment);
    for (unsigned index = 0; index < options.hosts; ++index) {
      nodes.push_back(std::make_unique<Node>(*this, index));
      if (ethernet) nodes.back()->host.wire().PlugInto(*ethernet);
    }
  }

  // No model and no agent has work in this cycle. Frames may be on their way.
  [[nodiscard]] bool Still() const {
    const auto pins = hardware.pins();
    for (size_t index = 0; index < nodes.size(); ++index) {
      const Outputs& outputs = pins[index].out;
      if ((outputs.bits & (out::kValids | out::kNicBusy | out::kSwitchBusy)) ||
          outputs.deadline <= environment.cycle || !nodes[index]->host.idle()) {
        return false;
      }
    }
    return true;
  }

  // When a frame on its way next needs a cycle.
  [[nodiscard]] uint64_t NetworkDue() const {
    uint64_t due = ethernet ? ethernet->due() : kNever;
    for (const auto& node : nodes) due = std::min(due, node->host.wire().due());
    return due;
  }

  [[nodiscard]] bool Quiet() const { return Still() && NetworkDue() == kNever; }

  [[nodiscard]] uint64_t NicDeadline() const {
    uint64_t deadline = kNever;
    for (const Pins& pins : hardware.pins()) deadline = std::min(deadline, pins.out.deadline);
    return deadline;
  }

  // When a handler is next due.
  [[nodiscard]] uint64_t HandlerDeadline() const {
    if (in_handler) return kNever;
    uint64_t deadline = scheduler.next_due();
    for (size_t index = 0; index < nodes.size(); ++index) {
      deadline = std::min(deadline, nodes[index]->host.IntxDue(hardware.pins()[index]));
    }
    return deadline;
  }

  // One cycle, or idle time up to `limit`.
  void Advance(uint64_t limit) {
    if (OnlyWaits()) {
      environment.cycle =
          std::max(environment.cycle, std::min({limit, NicDeadline(), NetworkDue()}));
    } else {
      Tick();
    }
  }

  // While not quiet: one cycle, or the time for which frames only travel.
  void Work(uint64_t limit) {
    const uint64_t until = OnlyWaits() ? std::min(limit, HandlerDeadline()) : 0;
    if (until > environment.cycle && !environment.failure) return Advance(until);
    Tick();
  }

  [[nodiscard]] bool OnlyWaits() const {
    return environment.options.skip_idle && Still() && NetworkDue() > environment.cycle;
  }

  void Tick() {
    if (environment.failure) return;
    const auto pins = hardware.pins();
    if (ethernet) ethernet->Tick();
    for (unsigned index = 0; index < nodes.size(); ++index) {
      Node& node = *nodes[index];
      node.host.Tick(pins[index]);
      node.checker.Check(pins[index]);
      if (environment.recorder) node.monitor.Watch(pins[index]);
      if (capture || environment.hooks.on_frame) Publish(index, node.sent.Collect(pins[index]));
    }
    try {
      if (recorder) recorder->CheckpointIfDue(environment.cycle);
      hardware.Clock(environment.cycle);
      for (unsigned index = 0; environment.recorder && index < nodes.size(); ++index) {
        if (hardware.clocked(index)) nodes[index]->monitor.ReadProbes();
      }
    } catch (const RtlAssertion& assertion) {
      environment.Fail(assertion.what());
    } catch (const InputError& error) {
      StopRecording();
      write_error = error;
      environment.Fail(error.what());
    }
    ++environment.cycle;
    ++evaluated;
  }

  void Publish(unsigned sender, const Frame* frame) {
    if (frame == nullptr) return;
    if (capture) capture->Write(environment.cycle, *frame);
    if (environment.hooks.on_frame) environment.hooks.on_frame(sender, *frame);
  }

  // Runs what is due, and reports a failure.
  void Dispatch() {
    if (!environment.failure && HandlerDeadline() <= environment.cycle) {
      in_handler = true;
      const std::unique_ptr<bool, void (*)(bool*)> guard(&in_handler,
                                                         [](bool* flag) { *flag = false; });
      try {
        RunHandlers();
      } catch (const std::exception&) {
        // A driver's complaint about dead hardware would hide the cause.
        if (!environment.failure) throw;
      }
    }
    if (environment.failure) throw Failure(*environment.failure);
  }

  std::unique_ptr<Recorder> StopRecording() {
    environment.recorder = nullptr;
    return std::move(recorder);
  }

  void RunHandlers() {
    scheduler.RunDue();
    for (size_t index = 0; index < nodes.size(); ++index) {
      Host& host = nodes[index]->host;
      if (host.IntxDue(hardware.pins()[index]) <= environment.cycle) host.RunIntxHandler();
    }
  }

  std::optional<OutputFolder> folder;
  std::optional<InputError> write_error;
  Environment environment;
  Hardware hardware;
  Scheduler scheduler;
  check::Watchdog watchdog;
  std::optional<check::RunChecker> checks;
  std::optional<EthernetSwitch> ethernet;
  std::vector<std::unique_ptr<Node>> nodes;
  std::optional<Capture> capture;
  std::unique_ptr<Recorder> recorder;
  uint64_t evaluated = 0;
  bool in_handler = false;
};

System::System(const Options& options) : impl_(std::make_unique<Impl>(options)) {}

System::~System() {
  try {
    Close();
  } catch (const InputError& error) {
    fmt::print(stderr, "belfry: {}\n", error.what());
  }
}

const Options& System::options() const { return impl_->environment.options; }
hal::Host& System::host(unsigned index) { return impl_->nodes.at(index)->host; }
uint64_t System::cycle() const { return impl_->environment.cycle; }
uint64_t System::evaluated_cycles() const { return impl_->evaluated; }

void System::Step(uint64_t limit) {
  Impl& self = *impl_;
  if (!self.Quiet()) {
    self.watchdog.BeforeBusyStep(limit != kNever);
    self.Work(limit);
  } else if (const uint64_t until = std::min(limit, next_deadline()); until > cycle()) {
    self.watchdog.BeforeIdleStep(until, limit != kNever, nic_deadline() != kNever);
    if (!self.environment.failure) self.Advance(until);
  } else {
    // A timer that restarts itself at once would otherwise spin unseen.
    self.watchdog.BeforeBusyStep(limit != kNever);
  }
  self.Dispatch();
}

uint64_t System::Run(uint64_t cycles) {
  Impl& self = *impl_;
  uint64_t done = 0;
  for (self.Dispatch(); done < cycles && !self.Quiet(); ++done) {
    self.watchdog.BeforeBusyStep(false);
    self.Work(kNever);
    self.Dispatch();
  }
  return done;
}

void System::SkipTo(uint64_t cycle) {
  const uint64_t until = std::min(cycle, next_deadline());
  if (until != kNever && until > this->cycle() && impl_->Quiet() && !failure()) {
    impl_->Advance(until);
  }
  impl_->Dispatch();
}

bool System::idle() const { return impl_->Quiet() && impl_->HandlerDeadline() > cycle(); }

uint64_t System::next_deadline() const {
  return std::min(impl_->NicDeadline(), impl_->HandlerDeadline());
}

uint64_t System::nic_deadline() const { return impl_->NicDeadline(); }
void System::NoteProgress() { impl_->environment.progressed = true; }
void System::EnableWatchdog(bool enabled) { impl_->watchdog.set_enabled(enabled); }
Hooks& System::hooks() { return impl_->environment.hooks; }

void System::SetLinkUp(unsigned host, bool up) { impl_->nodes.at(host)->host.port().SetLinkUp(up); }

void System::InjectFrame(unsigned host, std::span<const uint8_t> frame) {
  impl_->nodes.at(host)->host.wire().InjectToNic(frame);
}

void System::InjectEthernetFrame(unsigned host, std::span<const uint8_t> frame) {
  impl_->nodes.at(host)->host.wire().InjectFromEthernet(frame);
}

void System::AddStation(uint64_t mac, unsigned host) {
  if (impl_->ethernet && host < hosts()) impl_->ethernet->AddStation(mac, host);
}

void System::SetBackPressure(double chance) { impl_->environment.options.back_pressure = chance; }

void System::SetRequesterId(unsigned host, uint16_t id) {
  impl_->nodes.at(host)->host.port().set_requester_id(id);
}

void System::Fail(const std::string& cause, uint64_t cycle) {
  impl_->environment.Fail(cause, cycle);
}

const std::optional<Failure>& System::failure() const { return impl_->environment.failure; }

std::map<std::string, uint64_t> System::Counters(unsigned host) const {
  const HostCounters& counters = impl_->nodes.at(host)->host.counters();
  std::map<std::string, uint64_t> all = {{"frames_sent", counters.frames_sent},
                                         {"frames_lost", counters.frames_lost},
                                         {"frames_corrupted", counters.frames_corrupted},
                                         {"frames_duplicated", counters.frames_duplicated},
                                         {"frames_reordered", counters.frames_reordered},
                                         {"dma_reads", counters.dma_reads},
                                         {"dma_writes", counters.dma_writes},
                                         {"dma_writes_reordered", counters.dma_writes_reordered},
                                         {"bus_errors", counters.bus_errors},
                                         {"interrupts", counters.interrupts},
                                         {"stray_interrupts", counters.stray_interrupts}};
  if (impl_->ethernet) all.merge(impl_->ethernet->Counters(host));
  return all;
}

void System::Flush() {
  if (impl_->folder) impl_->folder->Commit();
  if (impl_->recorder) impl_->recorder->Flush();
  if (impl_->capture) impl_->capture->Flush();
  impl_->hardware.FlushWaves();
}

void System::Close() {
  Impl& self = *impl_;
  const DeferredSignals whole_files;
  // An exception that ends the run may be a refusal, which is to leave the earlier run in place.
  if (self.folder && std::uncaught_exceptions() == 0) self.folder->Commit();
  self.hardware.CloseWaves();
  for (const auto& node : self.nodes) {
    node->checker.NoteStuck();
    node->monitor.NoteStuck();
  }
  self.environment.Note(0, EventKind::kEnd, self.Quiet());
  const std::unique_ptr<Recorder> recorder = self.StopRecording();
  std::optional<Capture> capture = std::exchange(self.capture, std::nullopt);
  if (capture) capture->Flush();
  if (recorder) recorder->End(cycle());
  self.folder.reset();
  if (const auto error = std::exchange(self.write_error, {})) throw InputError(*error);
}

}  // namespace belfry::tb
