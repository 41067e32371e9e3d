// `belfry guest`: Linux in QEMU, on the functions of a simulator of its own or of a `belfry up`.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <future>
#include <memory>
#include <span>
#include <utility>

#include "sw/cli/guest_protocol.h"
#include "sw/cli/guest_session.h"
#include "sw/cli/process.h"
#include "sw/cli/run_command.h"
#include "sw/cli/service.h"
#include "sw/ntb/bridge.h"
#include "tb/analyze/post_run.h"
#include "tb/analyze/text.h"
#include "tb/record/output_folder.h"

namespace belfry::cli {
namespace {

constexpr uint64_t kTwoHosts = UINT64_MAX;
constexpr size_t kConsoleLinesShown = 100;  // an oops and its panic
constexpr const char* kConsoleName = "console.log";

struct Options {
  GuestOptions guest;
  SimulationOptions simulation;
  uint64_t host = kTwoHosts;
  bool attach = false;
  std::string name;
  bool print_headers = false;
};

Descriptor Dial(const std::string& simulator) {
  return protocol::Dial(guest_protocol::SocketBeside(simulator));
}

void CheckUsage(const Options& options) {
  const bool ntb = options.guest.function == tb::Function::kNtb;
  if (options.guest.intx && !ntb) throw InputError("--intx needs --device ntb: the NIC has no pin");
  if (ntb && std::ranges::count(options.simulation.link_faults, LinkFault::Kind::kSilence,
                                &LinkFault::kind) != 0) {
    throw InputError("--silence stops Belfry's own link driver, which --device ntb replaces");
  }
  if (options.simulation.system.ipv6 || options.simulation.system.vlan != 0) {
    throw InputError("a guest takes neither --ipv6 nor --vlan: its NICs speak untagged IPv4");
  }
  // Shared at its own path, one of these would hide what the guest runs on.
  const std::string folder = std::filesystem::current_path();
  for (const char* needed : {"/", "/usr", "/usr/lib", "/run", "/dev", "/proc", "/sys"}) {
    if (folder == needed) {
      throw InputError(
          fmt::format("a guest cannot write to {}: start it from another folder", folder));
    }
  }
  if (options.attach && options.simulation != WithoutFlags()) {
    throw InputError("--attach joins a simulator as it is: give its options to `belfry up`");
  }
  const unsigned hosts = options.simulation.system.hosts;
  if (!options.attach && options.host != kTwoHosts && options.host >= hosts) {
    throw InputError(
        fmt::format("--host {}: the simulator has hosts 0 to {}", options.host, hosts - 1));
  }
}

// One host alone is of use with a peer, so it joins a `belfry up` unless told to be another.
bool Attaches(const Options& options) {
  return options.attach || !options.name.empty() ||
         (options.host != kTwoHosts && options.simulation == WithoutFlags() &&
          Dial(server::Folder::SocketOf(kDefaultName)).valid());
}

void PrintConsoleEnd(const GuestResult& result) {
  const std::vector<std::string> lines = LinesOf(result.console);
  if (lines.empty()) return;
  fmt::print(stderr, "belfry: the last lines of the guest's console:\n");
  for (const std::string& line :
       std::span(lines).last(std::min(lines.size(), kConsoleLinesShown))) {
    fmt::print(stderr, "  {}\n", line);
  }
}

// Writes are posted, so the guest cannot know of these.
void PrintRefusals(Simulation& simulation, const Options& options) {
  for (const unsigned host : options.guest.hosts) {
    for (const auto& [reason, count] : ntb::ReadRefusals(simulation.host(host)).reasons) {
      const std::string& out = options.simulation.system.out;
      fmt::print(stderr, "belfry: the switch refused {} of host {}'s accesses as {}; {}\n", count,
                 host, reason,
                 out.empty() ? "with --out DIR, `belfry explain DIR` says why"
                             : "see `belfry explain " + analyze::ShellWord(out) + "`");
    }
  }
}

int RunAttached(const Options& options, const std::string& socket_path, const GuestImage& image) {
  server::Signals signals;
  const Descriptor simulator = Dial(socket_path);
  if (!simulator.valid()) throw InputError("the simulator has ended, or takes no guests");
  const GuestResult result = RunGuest(simulator.get(), image, options.guest, signals);
  // Whoever comes next finds the functions free.
  shutdown(simulator.get(), SHUT_WR);
  while (!guest_protocol::Hear(simulator.get()).empty()) {
  }
  if (result.failure.empty()) return result.status;
  PrintConsoleEnd(result);
  fmt::print(stderr, "belfry: {}\n", result.failure);
  return result.status;
}

int RunAlone(const Options& options, const GuestImage& image) {
  const tb::Options& system = options.simulation.system;
  if (!system.out.empty()) tb::OutputFolder(system.out).CheckFree(kConsoleName);
  server::Signals signals;
  Descriptor simulator;
  std::future<GuestResult> session;  // its end waits for the service's
  Service service(options.simulation, "");
  bool healthy = service.Start(true);
  GuestResult result;
  if (healthy) {
    simulator = Dial(service.socket_path());
    auto done = SocketPair();
    session = std::async(std::launch::async, [&, end = std::move(done.second)]() mutable {
      const Descriptor closed_at_the_end = std::move(end);
      return RunGuest(simulator.get(), image, options.guest, signals);
    });
    healthy = service.ServeUntil(std::array{done.first.get()});
    result = session.get();
  }

  if (!healthy) result.failure.clear();
  if (!result.failure.empty()) PrintConsoleEnd(result);
  if (healthy && options.guest.function == tb::Function::kNtb) {
    PrintRefusals(service.simulation(), options);
  }
  const bool passed = service.Finish(true, result.failure);
  if (!system.out.empty()) tb::WriteFile(system.out + "/" + kConsoleName, result.console);
  if (!passed) return result.failure.empty() ? kFailed : result.status;
  if (result.status != 0) analyze::ExplainProgramFailure(system);
  return result.status;
}

int Run(Options& options) try {
  if (options.print_headers) {
    fmt::print("{}\n", PrepareHeaders(options.guest.kernel));
    return kPassed;
  }
  options.attach = Attaches(options);
  CheckUsage(options);
  options.guest.hosts = {0, 1};
  if (options.host != kTwoHosts) options.guest.hosts = {static_cast<unsigned>(options.host)};
  const std::string socket_path =
      options.attach ? FindSimulator(options.name, options.guest.hosts.back()) : "";
  CheckQemu();
  const GuestImage image = PrepareImage(options.guest);
  return options.attach ? RunAttached(options, socket_path, image) : RunAlone(options, image);
} catch (const PreparationFailed& failed) {
  return failed.status == kFailed ? kBadUsage : failed.status;
}

void AddGuestFlags(Command& command, GuestOptions& guest) {
  command.Custom("--device", "nic|ntb", "Give the guest the NICs (default) or the NT functions",
                 [&guest](const std::string& text) {
                   if (text != "nic" && text != "ntb") {
                     throw InputError("--device takes nic or ntb, not '" + text + "'");
                   }
                   guest.function = text == "nic" ? tb::Function::kNic : tb::Function::kNtb;
                 });
  command.Repeated("--module", "FILE", "Load this module in place of the driver; may be repeated",
                   [&guest](const std::string& path) {
                     if (access(path.c_str(), R_OK) != 0) {
                       throw InputError("--module: cannot read " + path);
                     }
                     guest.modules.push_back(std::filesystem::canonical(path));
                   });
  command.Custom("--kernel", "SERIES", "Debian's kernel of this series: 6.1 (default) or 6.12",
                 [&guest](const std::string& text) {
                   if (text.find_first_of("123456789") != 0 ||
                       text.find_first_not_of("0123456789.") != std::string::npos) {
                     throw InputError("--kernel takes a series such as 6.12, not '" + text + "'");
                   }
                   guest.kernel = text;
                 });
  command.Flag("--intx", guest.intx, "Keep MSI from the NT functions, so that they use their pins");
  command.Number("--memory", guest.memory_mib, "MiB of RAM (default 1024)", 256, 2048);
  command.Number("--timeout", guest.timeout_seconds,
                 "Seconds that the command may take; the status is then 124", 1);
  command.Number("--patience", guest.patience_seconds,
                 "Seconds without a sign of life that count as a hang (default 60)", 3);
  command.Flag("--console", guest.show_console, "Show the kernel's console on standard error");
}

}  // namespace

void AddGuestCommand(Command& belfry) {
  const auto options = std::make_shared<Options>();
  Command command = belfry.Subcommand("guest", "Boot Linux on the RTL, and run a command in it");
  AddGuestFlags(command, options->guest);
  command.Number("--host", options->host,
                 "Give it this host's function only, from `belfry up` if that is running", 0,
                 tb::kMaxHosts - 1);
  command.Flag("--attach", options->attach, "Use the simulator that `belfry up` keeps running");
  command.Text("--name", options->name, "Use the `belfry up` of this name");
  command.Flag("--headers", options->print_headers,
               "Print the folder to build modules against, and boot nothing");
  command.Rest("COMMAND", options->guest.command,
               "The program and its arguments; without, a shell");
  command.Footer("Example: belfry guest --device ntb -- ls /sys/bus/ntb/devices");
  command.SimulationFlags(options->simulation);
  command.OnRun([options] {
    return tb::UndoIfRefused(options->simulation.system.out, [&] { return Run(*options); });
  });
}

}  // namespace belfry::cli
