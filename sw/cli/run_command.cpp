// `belfry run` and `belfry up`: a simulator for programs in other processes.
#include "sw/cli/run_command.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "sw/base/failure.h"
#include "sw/cli/ethernet.h"
#include "sw/cli/middleware_defaults.h"
#include "sw/cli/service.h"
#include "sw/cli/status.h"
#include "sw/server/client.h"
#include "sw/server/launcher.h"
#include "sw/server/protocol.h"
#include "tb/analyze/post_run.h"
#include "tb/record/output_folder.h"

namespace belfry::cli {
namespace {

constexpr uint64_t kEveryHost = UINT64_MAX;

struct RunOptions {
  SimulationOptions simulation;
  std::vector<std::string> command;
  uint64_t host = kEveryHost;
  bool pair = false;
  bool spread = false;
  bool attach = false;
  bool quiet = false;
  std::string name;
};

void CheckHost(uint64_t host, size_t hosts) {
  if (host == kEveryHost || host < hosts) return;
  throw InputError(fmt::format("--host {}: the simulator has hosts 0 to {}", host, hosts - 1));
}

void CheckUsage(const RunOptions& options) {
  if (options.command.empty()) throw InputError("no command: try `belfry run -- ibv_devinfo`");
  if (options.pair && options.host != kEveryHost) {
    throw InputError("--pair uses hosts 0 and 1, so it takes no --host");
  }
  if (options.spread && (options.pair || options.host != kEveryHost)) {
    throw InputError("--spread picks each rank's host, so it takes neither --pair nor --host");
  }
  if (options.pair && options.simulation.address != 0) {
    throw InputError("--pair reaches host 0 at 127.88.0.1, so it takes no --address");
  }
  if (!options.attach && !options.name.empty()) throw InputError("--name needs --attach");
  if (options.attach && options.simulation != WithoutFlags()) {
    throw InputError("--attach joins a simulator as it is: give its options to `belfry up`");
  }
  if (!options.attach) CheckHost(options.host, options.simulation.system.hosts);
}

std::string NameOf(const RunOptions& options) {
  return options.name.empty() ? kDefaultName : options.name;
}

std::string NameOption(const RunOptions& options) {
  return options.name.empty() ? "" : " --name " + options.name;
}

void CheckReached(const RunOptions& options, int error) {
  if (error == 0) return;
  if (error == ENOENT || error == ECONNREFUSED) {
    throw InputError(fmt::format("no simulator named '{}' is running: start one with `belfry up{}`",
                                 NameOf(options), NameOption(options)));
  }
  throw InputError(fmt::format("cannot reach {}: {}", server::Folder::SocketOf(NameOf(options)),
                               error == EPROTONOSUPPORT ? "it is another version of belfry"
                                                        : std::generic_category().message(error)));
}

// The command inherits it. Call this before the simulator starts a thread.
void PrepareEnvironment(const RunOptions& options, size_t hosts) {
  SetMiddlewareDefaults();
  // NOLINTBEGIN(concurrency-mt-unsafe)
  if (options.spread) {
    setenv(protocol::kSpreadVariable, std::to_string(hosts).c_str(), 1);
  } else {
    unsetenv(protocol::kSpreadVariable);
  }
  // NOLINTEND(concurrency-mt-unsafe)
}

int RunAttached(const RunOptions& options, server::Launcher& launcher) {
  const std::string socket_path = server::Folder::SocketOf(NameOf(options));
  std::vector<client::DeviceEntry> devices;
  CheckReached(options, client::ListDevicesAt(socket_path, devices));
  CheckHost(options.host, devices.size());
  PrepareEnvironment(options, devices.size());
  launcher.Start(socket_path);
  launcher.WaitUntilFinished();
  return launcher.status();
}

int Status(const RunOptions& options) {
  const std::string socket_path = FindSimulator(options.name, 0);
  std::vector<client::DeviceEntry> devices;
  CheckReached(options, client::ListDevicesAt(socket_path, devices));
  for (const client::DeviceEntry& device : devices) {
    std::string line;
    CheckReached(options, client::DescribeDevice(socket_path, device.host, line));
    fmt::print("{}: {}\n", device.name, line);
    CheckReached(options, PrintStatus(socket_path, device.host));
  }
  return 0;
}

int Run(const RunOptions& options) {
  CheckUsage(options);
  server::LaunchOptions launch{.command = options.command, .host = {}, .pair = options.pair};
  if (options.host != kEveryHost) launch.host = static_cast<unsigned>(options.host);
  server::Signals signals;
  server::Launcher launcher(launch, signals);
  if (options.attach) return RunAttached(options, launcher);

  PrepareEnvironment(options, options.simulation.system.hosts);
  Service service(options.simulation, "");
  bool healthy = service.Start();
  const auto interrupted = signals.Next();
  if (healthy && !interrupted) launcher.Start(service.socket_path());
  while (healthy && !launcher.finished()) {
    healthy = service.ServeUntil(launcher.descriptors());
    launcher.Advance();
  }
  const bool passed = service.Finish(options.quiet);
  launcher.WindDown();
  launcher.WaitUntilFinished();
  if (!passed) return 1;
  if (!interrupted && launcher.status() != 0) {
    analyze::ExplainProgramFailure(options.simulation.system);
  }
  return interrupted ? kKilledStatus + interrupted->number : launcher.status();
}

int Up(const RunOptions& options) {
  server::Signals signals;
  Service service(options.simulation, NameOf(options));
  bool serving = service.Start();
  if (serving) {
    fmt::print(stderr,
               "belfry: {} hosts are up. In other terminals: belfry run --attach{} [--host N] -- "
               "COMMAND. Ctrl-C stops.\n",
               service.hosts(), NameOption(options));
  }
  while (serving) {
    serving = service.ServeUntil(std::array{signals.descriptor()});
    if (signals.Next()) serving = false;
  }
  return service.Finish(options.quiet) ? 0 : 1;
}

void SetAddress(SimulationOptions& options, const std::string& text) {
  const IpAddress ip = ParseAddress("--address", text);
  if (ip.ipv6() ? ip == driver::HostIpv6(ip.low) : ip.loopback()) {
    throw InputError(fmt::format("--address cannot be in {}, which the switch uses",
                                 ip.ipv6() ? "fd88::/96" : "127.0.0.0/8"));
  }
  if (ip.ipv6()) {
    options.ipv6_address = ip;
    options.system.ipv6 = true;
  } else {
    options.address = ip.low;
  }
}

void AddSimulatorFlags(Command& command, RunOptions& options) {
  command.Flag("--quiet", options.quiet, "Do not close with the hardware's figures");
  command.Custom("--ethernet", "SOCKET", "Connect host 0's Ethernet side to QEMU's -netdev stream",
                 [&options](const std::string& path) { options.simulation.ethernet = path; });
  command.Custom("--address", "IP",
                 "Host 0's own IPv4 or IPv6 address, or both with a comma between",
                 [&options](const std::string& text) {
                   const size_t comma = text.find(',');
                   SetAddress(options.simulation, text.substr(0, comma));
                   if (comma != std::string::npos)
                     SetAddress(options.simulation, text.substr(comma + 1));
                 });
  command.SimulationFlags(options.simulation);
}

void OnRun(Command& command, const std::shared_ptr<RunOptions>& options,
           int (*action)(const RunOptions&)) {
  command.OnRun([options, action] {
    return tb::UndoIfRefused(options->simulation.system.out, [&] { return action(*options); });
  });
}

}  // namespace

std::string FindSimulator(const std::string& name, uint64_t host) {
  const RunOptions options{.name = name};
  const char* const parent =
      std::getenv(protocol::kSocketVariable);  // NOLINT(concurrency-mt-unsafe)
  std::string socket_path =
      name.empty() && parent != nullptr ? parent : server::Folder::SocketOf(NameOf(options));
  std::vector<client::DeviceEntry> devices;
  CheckReached(options, client::ListDevicesAt(socket_path, devices));
  CheckHost(host, devices.size());
  return socket_path;
}

void AddRunCommands(Command& belfry) {
  const auto options = std::make_shared<RunOptions>();
  Command run = belfry.Subcommand("run", "Run an unmodified verbs program on the RTL");
  run.Flag("--pair", options->pair,
           "Run COMMAND on host 0 and, once it listens, `COMMAND 127.88.0.1` on host 1");
  run.Flag("--spread", options->spread,
           "Give each rank of Open MPI, MPICH or Slurm a host, in turn");
  run.Number("--host", options->host, "Show the command this host's device only", 0,
             tb::kMaxHosts - 1);
  run.Flag("--attach", options->attach, "Use the simulator that `belfry up` keeps running");
  run.Text("--name", options->name, "With --attach: the name that was given to `belfry up`");
  run.Rest("COMMAND", options->command, "The program and its arguments, after --");
  run.Footer("Example: belfry run --pair -- ibv_rc_pingpong -g 0 -c");
  AddSimulatorFlags(run, *options);
  OnRun(run, options, Run);

  Command up = belfry.Subcommand("up", "Keep a simulator running, for `belfry run --attach`");
  up.Text("--name", options->name, "Tells this simulator from your others");
  AddSimulatorFlags(up, *options);
  OnRun(up, options, Up);

  Command status = belfry.Subcommand("status", "Show the ports, links and QPs of a `belfry up`");
  status.Text("--name", options->name, "The name that was given to `belfry up`");
  OnRun(status, options, Status);
}

}  // namespace belfry::cli
