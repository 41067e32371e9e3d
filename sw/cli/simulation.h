// Joins the software to the simulated machine: a driver and an NTB link on each host.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sw/cli/link_fault.h"
#include "sw/cli/terminal.h"
#include "sw/cm/stack.h"
#include "sw/driver/device.h"
#include "sw/ntb/link.h"
#include "sw/workloads/cluster.h"
#include "tb/check/gate_check.h"
#include "tb/system.h"

namespace belfry::cli {

struct SimulationOptions {
  tb::Options system;
  driver::OdpScheme odp_scheme = driver::OdpScheme::kMemory;
  size_t max_page_size = size_t{2} << 20;
  std::vector<LinkFault> link_faults;
  uint32_t address = 0;  // of host 0, in place of its usual one
  std::string ethernet;  // the socket that host 0's Ethernet side leads to
  std::string waves_on;  // a trigger: see docs/debugging.md
  bool check_gates = false;
  uint32_t eq_entries = 0;                // 0: the driver chooses
  bool huge_pages = false;                // all memory counts as huge pages
  std::optional<IpAddress> ipv6_address;  // of host 0 with system.ipv6, in place of its usual one

  bool operator==(const SimulationOptions&) const = default;
};

class Simulation : public workloads::Cluster {
 public:
  // Resets the hardware and loads no driver.
  explicit Simulation(const SimulationOptions& options = {});
  ~Simulation() override;

  // Loads every driver, and runs until every link is up and every port ACTIVE.
  void Boot(bool schedule_link_faults = true);
  [[nodiscard]] bool booted() const { return !nodes_.empty(); }

  [[nodiscard]] const SimulationOptions& options() const { return options_; }
  tb::System& system() { return system_; }
  driver::Device& device(unsigned host);
  cm::Stack& management() { return management_; }
  // Starts the clock of the options' link faults. Boot calls it.
  void ScheduleLinkFaults();

  // Takes the links' driver off every NT function, so that guests can have them, and puts it back.
  void UnloadLinks();
  void LoadLinks();
  [[nodiscard]] bool links_loaded() const;

  ntb::Link& link(unsigned host) override;
  void StartLink(unsigned host, ntb::LinkOptions options) override;
  void SetLinkUp(unsigned host, bool up) override { system_.SetLinkUp(host, up); }

  [[nodiscard]] unsigned hosts() const override { return system_.hosts(); }
  hal::Host& host(unsigned index) override { return system_.host(index); }
  ibv_context* OpenDevice(unsigned host) override;
  uint64_t Counter(unsigned host, std::string_view name) override;
  [[nodiscard]] bool perfect_wire() const override {
    const tb::Options& wire = options_.system;
    return wire.loss + wire.corrupt + wire.duplicate + wire.reorder == 0 &&
           options_.link_faults.empty();
  }
  [[nodiscard]] bool on_ethernet() const override { return options_.system.ethernet(); }
  [[nodiscard]] bool lossless() const override {
    constexpr uint64_t kLongestPausedLink = 550;  // cycles for which a NIC's buffer has headroom
    const tb::Options& wire = options_.system;
    return perfect_wire() &&
           (!on_ethernet() || (wire.pfc && wire.LinkDelay() <= kLongestPausedLink));
  }
  void FilterFrames(std::function<bool(unsigned sender)> filter) override;
  void ChooseFates(
      std::function<workloads::FrameFate(unsigned sender, std::span<const uint8_t> frame)> choose)
      override;
  void FailDma(std::function<bool(uintptr_t address, size_t size)> fails) override;
  [[nodiscard]] uint64_t cycle() const override { return system_.cycle(); }
  void Step(uint64_t limit) override;
  void NoteProgress() override { system_.NoteProgress(); }

  // From now on Step shows progress on a terminal, and throws Interrupted after SIGINT, SIGTERM or
  // SIGHUP.
  void AttendTerminal();
  void LeaveTerminal() { terminal_.reset(); }

  // What goes into report.json. Finish adds the options, the result, cycles and counters.
  nlohmann::json& report() { return *report_; }
  // Ends the run: closes the record, waves and capture, and writes report.json and waves.gtkw.
  // `failure` says why the run failed, if the hardware does not know. A failed run prints its cause
  // and the command that opens its waves, on standard error. Returns whether it passed.
  bool Finish(const std::string& failure = {});

 private:
  struct Node;

  void ApplyLinkFault(const LinkFault& fault, bool on);
  void ReportHosts();

  SimulationOptions options_;
  std::unique_ptr<check::GateCheck> gate_check_;
  tb::System system_;
  std::vector<std::unique_ptr<Node>> nodes_;
  cm::Stack management_;
  std::map<unsigned, ntb::Link> bare_links_;
  std::vector<std::unique_ptr<hal::Registration>> fault_timers_;
  std::map<std::pair<LinkFault::Kind, unsigned>, int> faults_on_;  // by host: they may overlap
  std::unique_ptr<nlohmann::json> report_;
  std::unique_ptr<Terminal> terminal_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool finished_ = false;
  std::optional<Failure> failure_;  // once it has finished
};

}  // namespace belfry::cli
