#include "sw/cli/command.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "sw/base/failure.h"
#include "sw/workloads/workload.h"
#include "tb/core/configuration.h"

namespace belfry::cli {
namespace {

constexpr uint64_t kLongestLatency = 100'000;
constexpr auto kLongestLink = std::chrono::milliseconds(10);
constexpr uint64_t kSmallestSwitchBuffer = 8 << 10;  // holds the longest frame
constexpr uint64_t kLargestSwitchBuffer = 1 << 30;
constexpr uint64_t kLastVlan = 4094;

uint64_t ParseNumber(const std::string& name, const std::string& text, uint64_t min, uint64_t max) {
  const std::string_view bare = std::string_view(name).substr(name.find_first_not_of('-'));
  const std::array options = {
      workloads::Option{.name = bare, .fallback = text, .min = min, .max = max}};
  return workloads::Settings(options).Set(bare, text).Number(bare);
}

double ParseChance(const std::string& name, const std::string& text, bool may_be_certain) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= 0 &&
      (may_be_certain ? value <= 1 : value < 1)) {
    return value;
  }
  throw InputError(fmt::format("{} takes a probability from 0 to {}1, not '{}'", name,
                               may_be_certain ? "" : "below ", text));
}

// False for the first word, and true for the second.
bool ParseEither(const std::string& name, const std::string& text, std::string_view first,
                 std::string_view second) {
  if (text == first || text == second) return text == second;
  throw InputError(fmt::format("{} takes {} or {}, not '{}'", name, first, second, text));
}

void NetworkFlags(Command& command, tb::Options& system) {
  command.Custom("--fabric", "ntb|ethernet", "What carries the frames (default ntb)",
                 [&system](const std::string& text) {
                   system.fabric = ParseEither("--fabric", text, "ntb", "ethernet")
                                       ? tb::Fabric::kEthernet
                                       : tb::Fabric::kNtb;
                 });
  command.Custom(
      "--link-delay", "TIME", "Ethernet: one way, from NIC to NIC (default 1us)",
      [&system](const std::string& text) {
        const auto time = workloads::ParseTime(text);
        if (!time || *time > kLongestLink) {
          throw InputError(
              "--link-delay takes a time of up to 10ms, in ns, us or ms, such as 2us; not '" +
              text + "'");
        }
        system.link_delay = workloads::CyclesOf(*time);
      });
  command.Custom(
      "--switch-buffer", "BYTES", "Ethernet: the buffer of each egress port (default 512K)",
      [&system](const std::string& text) {
        system.switch_buffer =
            ParseNumber("--switch-buffer", text, kSmallestSwitchBuffer, kLargestSwitchBuffer);
      });
  command.OnFlag("--no-ecn", "Ethernet: the switch marks no frame as congested",
                 [&system] { system.ecn = false; });
  command.Flag("--pfc", system.pfc,
               "Ethernet: the switch and the NICs pause each other before they are full");
  command.Custom("--recovery", "selective|go-back-n",
                 "What is sent again after a loss (default selective)",
                 [&system](const std::string& text) {
                   system.go_back_n = ParseEither("--recovery", text, "selective", "go-back-n");
                 });
  command.Flag("--ipv6", system.ipv6,
               "Give each host an IPv6 address as GID 1, which workloads then use");
  command.Custom("--vlan", "ID", "Tag frames with this VLAN, 1 to 4094",
                 [&system](const std::string& text) {
                   system.vlan = static_cast<uint16_t>(ParseNumber("--vlan", text, 1, kLastVlan));
                 });
}

int Complain(std::string message, int status) {
  std::ranges::replace(message, '\n', ' ');
  std::fflush(stdout);
  fmt::print(stderr, "belfry: {}\n", message);
  return status;
}

int ParseAndRun(int argc, char** argv, const std::function<void(Command&)>& declare) {
  CLI::App app("An RDMA NIC and an NTB switch, simulated from their RTL.", "belfry");
  app.set_version_flag("--version", "belfry " BELFRY_VERSION + tb::ConfigurationSuffix());
  app.require_subcommand(0, 1);
  // CLI11 would look into another program's arguments.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  Command::Parse parse{.after_dashes = {std::min(dashes + 1, end), end}};
  Command root(app, parse);
  declare(root);
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
    if (!parse.after_dashes.empty()) throw CLI::ExtrasError(parse.after_dashes);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError(fmt::format("{}; see 'belfry {}--help'", error.what(),
                                 chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
  if (!parse.action)
    throw InputError("name a command, such as 'belfry sim tour'; see 'belfry --help'");
  return parse.action();
}

}  // namespace

int Main(int argc, char** argv, const std::function<void(Command&)>& declare) {
  GuardOutputStreams();
  try {
    const int status = ParseAndRun(argc, argv, declare);
    FlushStandardOutput();
    return status;
  } catch (const InputError& error) {
    return Complain(error.what(), kBadUsage);
  } catch (const std::filesystem::filesystem_error& error) {
    return Complain(error.what(), kBadUsage);
  } catch (const std::exception& error) {
    return Complain(error.what(), kFailed);
  }
}

Command Command::Subcommand(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help), *parse_};
}

void Command::OnRun(Action action) {
  app_->callback([parse = parse_, action = std::move(action)] { parse->action = action; });
}

void Command::Flag(const std::string& name, bool& value, const std::string& help) {
  OnFlag(name, help, [&value] { value = true; });
}

void Command::OnFlag(const std::string& name, const std::string& help,
                     const std::function<void()>& handler) {
  CLI::Option* option = app_->add_flag_callback(name, handler, help);
  if (help.empty()) option->group("");
}

void Command::Text(const std::string& name, std::string& value, const std::string& help) {
  Custom(name, name.starts_with('-') ? "TEXT" : "", help,
         [&value](const std::string& text) { value = text; });
}

void Command::Number(const std::string& name, uint64_t& value, const std::string& help,
                     uint64_t min, uint64_t max) {
  Custom(name, "N", help,
         [=, &value](const std::string& text) { value = ParseNumber(name, text, min, max); });
}

void Command::Custom(const std::string& name, const std::string& value_name,
                     const std::string& help,
                     const std::function<void(const std::string&)>& parser) {
  CLI::Option* option = app_->add_option(
      name,
      [parser](const CLI::results_t& values) {
        parser(values.back());
        return true;
      },
      help);
  option->type_name(value_name);
  if (name.starts_with('-')) option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  if (help.empty()) option->group("");
}

void Command::Repeated(const std::string& name, const std::string& value_name,
                       const std::string& help,
                       const std::function<void(const std::string&)>& parser) {
  app_->add_option(name)->description(help)->type_name(value_name)->take_all()->each(parser);
}

void Command::Rest(const std::string& name, std::vector<std::string>& values,
                   const std::string& help) {
  app_->parse_complete_callback(
      [parse = parse_, &values] { values = std::exchange(parse->after_dashes, {}); });
  Footer(fmt::format("After the options: -- {}...\n  {}", name, help));
}

void Command::Default(const std::string& name, const std::string& value) const {
  CLI::Option* const option = app_->get_option(name);
  if (option->count() == 0) option->add_result(value)->run_callback();
}

void Command::Footer(const std::string& text) {
  const std::string earlier = app_->get_footer();
  app_->footer(earlier.empty() ? text : earlier + "\n\n" + text);
}

SimulationOptions WithoutFlags() { return {.system = {.threads = 0}}; }

void Command::SimulationFlags(SimulationOptions& options) {
  options = WithoutFlags();
  tb::Options& system = options.system;
  const auto small = [&](const std::string& name, const std::string& value_name, unsigned& value,
                         const std::string& help, uint64_t min, uint64_t max) {
    Custom(name, value_name, fmt::format("{} (default {})", help, value),
           [=, &value](const std::string& text) {
             value = static_cast<unsigned>(ParseNumber(name, text, min, max));
           });
  };
  const auto chance = [&](const std::string& name, double& value, const std::string& help) {
    const bool may_be_certain = &value != &system.back_pressure;
    Custom(name, "P", help, [=, &value](const std::string& text) {
      value = ParseChance(name, text, may_be_certain);
    });
  };

  Custom("--hosts", "N",
         fmt::format("Hosts on the switch, 2 to {} (default {})", tb::SwitchPorts(), system.hosts),
         [&system](const std::string& text) {
           system.hosts = ParseNumber("--hosts", text, 2, tb::kMaxHosts);
           tb::CheckHosts(system.hosts);
         });
  Number("--seed", system.seed, "Seed of everything random (default 1)");
  small("--memory-latency", "CYCLES", system.memory_latency, "Latency of host memory", 0,
        kLongestLatency);
  small("--memory-jitter", "CYCLES", system.memory_jitter,
        "Random extra latency, which reorders AXI ids", 0, kLongestLatency);
  chance("--back-pressure", system.back_pressure, "Chance that a host channel stalls in a cycle");
  NetworkFlags(*this, system);
  chance("--loss", system.loss, "Chance that a RoCE frame is lost");
  chance("--corrupt", system.corrupt, "Chance that one of its bits is flipped");
  chance("--duplicate", system.duplicate, "Chance that it arrives twice");
  chance("--reorder", system.reorder, "Chance that later frames pass it");
  for (const auto& [kind, help] :
       {std::pair{LinkFault::Kind::kLinkDown, "Take a host's link down, such as 1@20us+100ms"},
        std::pair{LinkFault::Kind::kSilence, "Stop a host's heartbeat, such as 1@1s+5s"}}) {
    const std::string name(LinkFault{.kind = kind}.option());
    Repeated(name, "HOST@START[+DURATION]", std::string(help) + "; may be repeated",
             [&options, kind = kind](const std::string& text) {
               options.link_faults.push_back(ParseLinkFault(kind, text));
             });
  }
  Flag("--random-state", system.random_state, "Power up with random flip-flops and RAMs");
  OnFlag("--no-skip", "Evaluate idle cycles too", [&system] { system.skip_idle = false; });
  OnFlag("--no-checks", "Do not check frames, rings and payload, for speed",
         [&system] { system.checks = false; });
  Flag("--check-gates", options.check_gates,
       "Afterwards, replay with no clock gated, and compare outputs and registers");
  Number("--threads", system.threads,
         "For the models (default: one a host, as far as there are processors)", 1, tb::kMaxHosts);
  Number("--watchdog", system.watchdog_cycles,
         "Busy cycles without progress that fail the run (default 1000000)", 1);

  Custom("--odp-scheme", "memory|transport", "Format of page faults (default memory)",
         [&options](const std::string& text) {
           options.odp_scheme = ParseEither("--odp-scheme", text, "memory", "transport")
                                    ? driver::OdpScheme::kTransport
                                    : driver::OdpScheme::kMemory;
         });
  Flag("--huge-pages", options.huge_pages, "Take all memory to be made of huge pages");
  Custom("--max-page-size", "BYTES",
         "Largest page of a region on huge pages, 4K to 2M (default 2M)",
         [&options](const std::string& text) {
           options.max_page_size = ParseNumber("--max-page-size", text, 4 << 10, 2 << 20);
           if (!std::has_single_bit(options.max_page_size)) {
             throw InputError("--max-page-size takes a power of two, not '" + text + "'");
           }
         });
  Custom("--eq-entries", "N",
         "Entries of each EQ, a power of two from 4 (default: so many that none fills)",
         [&options](const std::string& text) {
           options.eq_entries = ParseNumber("--eq-entries", text, 4, 1 << 16);
           if (!std::has_single_bit(options.eq_entries)) {
             throw InputError("--eq-entries takes a power of two, not '" + text + "'");
           }
         });

  Custom("--out", "DIR", "Write report.json and the record for replay there",
         [&system](const std::string& text) {
           if (text.empty()) throw InputError("--out needs the name of a folder");
           system.out = text;
         });
  Flag("--waves", system.waves, "Also waves.fst and waves.gtkw, of the whole run");
  Custom("--waves-on", "EVENT",
         "Waves around the first error-cqe, nak, retransmission, page-fault, assertion, link, "
         "qp=QPN[,psn=PSN] or signal:PATH=VALUE",
         [&options](const std::string& text) { options.waves_on = text; });
  Flag("--pcap", system.pcap, "Also wire.pcap");
  OnFlag("--no-record", "Leave out the record", [&system] { system.record = false; });
}

}  // namespace belfry::cli
