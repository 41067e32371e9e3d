#include "sw/cli/simulation.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "sw/driver/local_connection.h"
#include "sw/verbs/provider.h"
#include "sw/workloads/workload.h"
#include "tb/analyze/post_run.h"
#include "tb/core/configuration.h"
#include "tb/record/output_folder.h"

namespace belfry::cli {
namespace {

using nlohmann::json;

constexpr int kReportVersion = 1;
constexpr uint64_t kLinkTimeout = workloads::CyclesOf(std::chrono::seconds(2));

ntb::LinkOptions LinkOptionsOf(uint32_t address, bool ethernet = false) {
  ntb::LinkOptions options;
  const uint64_t mac = MacOf(address);
  options.ethernet = ethernet;
  for (size_t index = 0; index < options.mac.size(); ++index) {
    options.mac[index] = static_cast<uint8_t>(mac >> (40 - (8 * index)));
  }
  return options;
}

json OptionsReport(const SimulationOptions& options) {
  const tb::Options& system = options.system;
  json report;
  report["hosts"] = system.hosts;
  report["seed"] = system.seed;
  report["memory_latency"] = system.memory_latency;
  report["memory_jitter"] = system.memory_jitter;
  report["back_pressure"] = system.back_pressure;
  report["loss"] = system.loss;
  report["corrupt"] = system.corrupt;
  report["duplicate"] = system.duplicate;
  report["reorder"] = system.reorder;
  report["fabric"] = system.ethernet() ? "ethernet" : "ntb";
  if (system.ethernet()) {
    report["link_delay_ns"] = system.LinkDelay() * tb::kNanosecondsPerCycle;
    report["switch_buffer"] = system.SwitchBuffer();
    report["ecn"] = system.ecn;
    report["pfc"] = system.pfc;
  }
  report["recovery"] = system.go_back_n ? "go-back-n" : "selective";
  report["ipv6"] = system.ipv6;
  report["vlan"] = system.vlan;
  report["random_state"] = system.random_state;
  report["skip_idle"] = system.skip_idle;
  report["checks"] = system.checks;
  report["odp_scheme"] = options.odp_scheme == driver::OdpScheme::kMemory ? "memory" : "transport";
  report["eq_entries"] = options.eq_entries;
  report["max_page_size"] = options.max_page_size;
  report["huge_pages"] = options.huge_pages;
  return report;
}

json LinksReport(ntb::Link& link, unsigned hosts) {
  json links = json::array();
  for (const ntb::PeerStatus& peer : link.Peers()) {
    if (peer.host >= hosts) continue;
    json& entry = links.emplace_back();
    entry["host"] = peer.host;
    entry["port"] = peer.port;
    entry["state"] = ntb::Name(peer.state);
    entry["peer_state"] = ntb::Name(peer.peer_state);
    entry["pings_sent"] = peer.pings_sent;
    entry["pings_heard"] = peer.pings_heard;
    entry["ping_misses"] = peer.ping_misses;
    entry["timeouts"] = peer.timeouts;
    entry["times_up"] = peer.times_up;
    entry["frames_dropped"] = peer.frames_dropped;
  }
  return links;
}

json RefusalsReport(const ntb::Refusals& refusals) {
  json report = {{"by_reason", json::object()}, {"by_window", json::array()}};
  for (const auto& reason : refusals.reasons) {
    report["by_reason"][std::string(reason.name)] = reason.count;
  }
  for (const auto& window : refusals.windows) {
    json& entry = report["by_window"].emplace_back();
    entry["port"] = refusals.port;
    entry["window"] = window.name();
    entry["writes"] = window.writes;
    entry["reads"] = window.reads;
  }
  return report;
}

const SimulationOptions& Checked(const SimulationOptions& options) {
  analyze::CheckTrigger(options.waves_on, options.system);
  for (const LinkFault& fault : options.link_faults) {
    if (fault.host >= options.system.hosts) {
      throw InputError(fmt::format("{} names host {}, but the hosts are 0 to {}", fault.option(),
                                   fault.host, options.system.hosts - 1));
    }
  }
  return options;
}

}  // namespace

struct Simulation::Node {
  Node(hal::Host& host, const driver::DeviceOptions& options)
      : device(host, options), link_options(LinkOptionsOf(device.address(), options.ethernet)) {
    LoadLink(host);
  }

  void LoadLink(hal::Host& host) {
    link = std::make_unique<ntb::Link>(host, link_options);
    link->OnChange([this](bool up) { device.SetPortActive(up); });
  }

  driver::Device device;
  ntb::LinkOptions link_options;
  std::unique_ptr<ntb::Link> link;
};

Simulation::Simulation(const SimulationOptions& options)
    : options_(Checked(options)),
      gate_check_(options.check_gates ? std::make_unique<check::GateCheck>(options.system)
                                      : nullptr),
      system_(gate_check_ ? gate_check_->options() : options.system),
      report_(std::make_unique<json>(json::object())) {}

Simulation::~Simulation() = default;

void Simulation::Boot(bool schedule_link_faults) {
  const auto subnet = std::make_shared<driver::Subnet>();
  for (unsigned index = 0; index < hosts(); ++index) {
    driver::DeviceOptions options{.host = index,
                                  .odp_scheme = options_.odp_scheme,
                                  .max_page_size = options_.max_page_size,
                                  .address = index == 0 ? options_.address : 0,
                                  .ethernet = index == 0 && !options_.ethernet.empty(),
                                  .subnet = subnet};
    options.eq_entries = options_.eq_entries;
    options.huge_pages = options_.huge_pages;
    options.go_back_n = options_.system.go_back_n;
    options.vlan = options_.system.vlan;
    if (options_.system.ipv6) {
      const IpAddress usual = driver::HostIpv6(driver::HostIp(index));
      options.ipv6 = index == 0 ? options_.ipv6_address.value_or(usual) : usual;
    }
    options.mac = options_.system.ethernet();
    options.pfc = options_.system.pfc;
    nodes_.push_back(std::make_unique<Node>(host(index), options));
    management_.AddDevice(host(index), device(index));
    system_.AddStation(MacOf(device(index).address()), index);
    system_.NoteProgress();
  }
  for (const auto& node : nodes_) node->link->Start();
  const auto linked = [&](const auto& node) {
    return node->link->peers_up() == hosts() - 1 && node->device.port_active();
  };
  // Until idle too, or the first client would hear the port come up.
  if (!RunUntil([&] { return std::ranges::all_of(nodes_, linked) && system_.idle(); },
                kLinkTimeout)) {
    system_.Fail("stuck: the NTB links have not come up");
    Step(cycle());
  }
  if (schedule_link_faults) ScheduleLinkFaults();
}

void Simulation::UnloadLinks() {
  for (const auto& node : nodes_) node->link->Stop();
  for (const auto& node : nodes_) node->link.reset();
}

void Simulation::LoadLinks() {
  for (unsigned index = 0; index < hosts(); ++index) nodes_[index]->LoadLink(host(index));
  for (const auto& node : nodes_) node->link->Start();
}

bool Simulation::links_loaded() const { return booted() && nodes_.front()->link != nullptr; }

void Simulation::ScheduleLinkFaults() {
  for (const LinkFault& fault : options_.link_faults) {
    if (fault.kind == LinkFault::Kind::kSilence && !booted()) {
      throw InputError("--silence needs a workload that starts with its links up");
    }
    const auto schedule = [&](hal::Duration delay, bool on) {
      fault_timers_.push_back(
          host(fault.host).StartTimer(delay, [this, &fault, on] { ApplyLinkFault(fault, on); }));
    };
    schedule(fault.start, true);
    if (fault.duration) schedule(fault.start + *fault.duration, false);
  }
}

void Simulation::ApplyLinkFault(const LinkFault& fault, bool on) {
  const bool faulty = (faults_on_[{fault.kind, fault.host}] += on ? 1 : -1) > 0;
  if (fault.kind == LinkFault::Kind::kSilence) {
    if (links_loaded()) link(fault.host).SetSilent(faulty);
  } else {
    SetLinkUp(fault.host, !faulty);
  }
}

void Simulation::StartLink(unsigned host, ntb::LinkOptions options) {
  options.mac = LinkOptionsOf(driver::HostIp(host)).mac;
  bare_links_.try_emplace(host, this->host(host), options).first->second.Start();
}

driver::Device& Simulation::device(unsigned host) { return nodes_.at(host)->device; }
ntb::Link& Simulation::link(unsigned host) {
  return links_loaded() ? *nodes_.at(host)->link : bare_links_.at(host);
}

ibv_context* Simulation::OpenDevice(unsigned host) {
  return verbs::OpenContext(driver::ConnectLocally(device(host), [this] { Step(tb::kNever); }));
}

uint64_t Simulation::Counter(unsigned host, std::string_view name) {
  const std::string key(name);
  // Reading the harness's takes no simulated time.
  const driver::Counters harness = system_.Counters(host);
  if (const auto found = harness.find(key); found != harness.end()) return found->second;
  for (const auto& counters : {device(host).HardwareCounters(), device(host).DriverCounters()}) {
    if (const auto found = counters.find(key); found != counters.end()) return found->second;
  }
  throw std::invalid_argument("there is no counter named " + key);
}

void Simulation::FilterFrames(std::function<bool(unsigned sender)> filter) {
  auto& hook = system_.hooks().filter_frame;
  hook = nullptr;
  if (filter)
    hook = [filter = std::move(filter)](unsigned sender, tb::Frame&) { return filter(sender); };
}

void Simulation::ChooseFates(
    std::function<workloads::FrameFate(unsigned sender, std::span<const uint8_t> frame)> choose) {
  auto& hook = system_.hooks().choose_fate;
  hook = nullptr;
  if (!choose) return;
  hook = [choose = std::move(choose)](unsigned sender, std::span<const uint8_t> frame) {
    const workloads::FrameFate fate = choose(sender, frame);
    return tb::FrameFate{.drop = fate.drop, .mark = fate.mark, .delay = fate.delay};
  };
}

void Simulation::FailDma(std::function<bool(uintptr_t address, size_t size)> fails) {
  auto& hook = system_.hooks().bus_error;
  hook = nullptr;
  if (!fails) return;
  hook = [fails = std::move(fails)](const tb::Dma& dma) {
    return dma.application_address != 0 && fails(dma.application_address, dma.bytes.size());
  };
}

void Simulation::AttendTerminal() { terminal_ = std::make_unique<Terminal>(); }

void Simulation::ReportHosts() {
  json& hosts = report()["hosts"];
  for (unsigned index = 0; index < this->hosts(); ++index) {
    json& entry = hosts[index];
    entry["harness_counters"] = system_.Counters(index);
    if (!system_.failure()) {
      const ntb::Refusals refusals = ntb::ReadRefusals(host(index));
      entry["switch_port"] = refusals.port;
      entry["refused"] = RefusalsReport(refusals);
      if (bare_links_.contains(index)) entry["links"] = LinksReport(link(index), this->hosts());
    }
    if (index >= nodes_.size()) continue;
    driver::Device& nic = device(index);
    entry["device"] = nic.name();
    entry["port_active"] = nic.port_active();
    entry["driver_counters"] = nic.DriverCounters();
    entry["objects"] = nic.ObjectCounts();
    // Hardware that has stopped answers no read.
    if (system_.failure()) continue;
    entry["hardware_counters"] = nic.HardwareCounters();
    if (links_loaded()) entry["links"] = LinksReport(link(index), this->hosts());
  }
}

bool Simulation::Finish(const std::string& failure) {
  if (std::exchange(finished_, true)) return !failure_;
  LeaveTerminal();
  const uint64_t cycles = cycle();
  const uint64_t evaluated = system_.evaluated_cycles();
  const std::string& out = options_.system.out;
  const bool workload_failed_first = !failure.empty() && !system_.failure();
  if (!out.empty()) ReportHosts();
  if (!failure.empty()) system_.Fail(failure, cycles);
  system_.Close();
  // Reading the counters of broken hardware can fail too.
  failure_ = workload_failed_first ? Failure(cycles, failure) : system_.failure();
  if (gate_check_ && !failure_) failure_ = gate_check_->Run();

  json& result = report();
  result["version"] = kReportVersion;
  result["configuration"] = tb::Configuration();
  result["options"] = OptionsReport(options_);
  result["cycles"] = cycles;
  result["evaluated_cycles"] = evaluated;
  result["wall_seconds"] =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  result["passed"] = !failure_;
  if (const auto& cause = failure_) {
    result["failure"]["cycle"] = cause->cycle();
    result["failure"]["message"] = cause->what();
    fmt::print(stderr, "belfry: failed at {}\n", cause->what());
  }
  if (!out.empty()) {
    tb::WriteFile(out + "/report.json",
                  result.dump(2, ' ', false, json::error_handler_t::replace) + "\n");
  }
  analyze::PostRun(options_.system, options_.waves_on, system_.failure().has_value());
  return !failure_;
}

}  // namespace belfry::cli
