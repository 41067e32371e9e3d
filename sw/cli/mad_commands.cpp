// `belfry ping` and `belfry counters`: MADs from one host of a running simulator to any port.
#include <fmt/core.h>

#include <memory>
#include <optional>
#include <system_error>

#include "sw/abi/gid.h"
#include "sw/cli/command.h"
#include "sw/cli/ethernet.h"
#include "sw/cli/run_command.h"
#include "sw/cm/agents.h"
#include "sw/cm/uapi.h"
#include "sw/server/client.h"
#include "sw/workloads/workload.h"

namespace belfry::cli {
namespace {

namespace field = cm::field;
using cm::Mad;
using cm::Method;

struct MadOptions {
  std::string name;
  uint64_t host = 0;
  IpAddress address;  // unspecified for the host's own
  uint64_t timeout_ms = 1000;
  uint64_t count = 3;
  bool extended = false;
  bool vendor = false;
  bool reset = false;
};

void Check(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "the simulator refused");
}

class MadClient {
 public:
  explicit MadClient(const MadOptions& options) : options_(options), address_(options.address) {
    connection_ = client::ConnectAt(FindSimulator(options.name, options.host),
                                    static_cast<unsigned>(options.host));
    if (connection_) channel_ = connection_->OpenChannel(uapi::ChannelKind::kCompletion);
    if (!channel_) Check(errno);
    uapi::QueryPort::Reply port;
    Check(connection_->Call(uapi::QueryPort{}, port));
    if (address_.unspecified()) address_ = abi::IpOf(port.gid);
    if (address_.ipv6() && abi::IpOf(port.ipv6_gid).unspecified()) {
      throw InputError(fmt::format("{} needs a simulator that was started with --ipv6", target()));
    }
  }

  [[nodiscard]] std::string target() const { return address_.Text(); }

  // Nothing if no answer came in time.
  std::optional<cm::request::MadResponse> Try(const Mad& request) {
    Check(connection_->Call(
        cm::request::SendMad{.channel = channel_->handle(),
                             .ip = address_,
                             .timeout_ms = static_cast<uint32_t>(options_.timeout_ms),
                             .mad = request}));
    uapi::Event event;
    Check(channel_->Wait(event));
    cm::request::MadResponse answer;
    const int error = connection_->Call(cm::request::ReceiveMad{}, answer);
    if (error == ETIMEDOUT) return std::nullopt;
    Check(error);
    if (const auto status = answer.mad.Get(field::kStatus)) {
      throw std::runtime_error(
          fmt::format("{} refused the MAD with status {:#06x}", target(), status));
    }
    return answer;
  }

  Mad Request(const Mad& request) {
    constexpr int kTries = 3;
    for (int tries = 0; tries < kTries; ++tries) {
      if (const auto answer = Try(request)) return answer->mad;
    }
    throw std::runtime_error(fmt::format("{} does not answer", target()));
  }

 private:
  const MadOptions& options_;
  IpAddress address_;
  std::unique_ptr<uapi::Connection> connection_;
  std::unique_ptr<uapi::Channel> channel_;
};

int Ping(const MadOptions& options) {
  if (options.address.unspecified()) throw InputError("no address: try `belfry ping 127.88.0.2`");
  MadClient client(options);
  uint64_t answered = 0;
  for (uint64_t sent = 0; sent < options.count; ++sent) {
    const auto answer = client.Try(cm::MakeMad(cm::kPingClass, Method::kGet, 0));
    if (!answer) {
      fmt::print("No answer from {}\n", client.target());
      continue;
    }
    ++answered;
    fmt::print("Pong from {} ({}): {:.2f} us of simulated time\n",
               cm::TextIn(answer->mad, field::kVendorData), client.target(),
               static_cast<double>(answer->nanoseconds) / 1e3);
  }
  fmt::print("{} sent, {} answered\n", options.count, answered);
  return answered != 0 ? kPassed : kFailed;
}

void PrintCounter(std::string_view name, uint64_t value) {
  fmt::print("{:.<33}{}\n", std::string(name) + ":", value);
}

void PrintStatistics(MadClient& client) {
  namespace statistics = field::statistics;
  constexpr unsigned kMostCounters = 1024;
  for (unsigned first = 0; first < kMostCounters; first += statistics::kEntries) {
    const Mad answer =
        client.Request(cm::MakeMad(cm::kStatisticsClass, Method::kGet, statistics::kId)
                           .Set(field::kModifier, first));
    for (unsigned entry = 0; entry < statistics::kEntries; ++entry) {
      const std::string name = cm::TextIn(answer, statistics::Name(entry));
      if (name.empty()) return;
      PrintCounter(name, answer.Get(statistics::Value(entry)));
    }
  }
}

int Counters(const MadOptions& options) {
  if (options.vendor && (options.extended || options.reset)) {
    throw InputError("--vendor takes neither --extended nor --reset");
  }
  MadClient client(options);
  if (options.vendor) {
    PrintStatistics(client);
    return kPassed;
  }
  const uint16_t attribute = options.extended ? field::extended::kId : field::counters::kId;
  Mad request = cm::MakeMad(cm::kPerformanceClass, Method::kGet, attribute);
  const Mad answer = client.Request(request.Set(field::kPortSelect, uapi::kPort));
  for (const cm::PortCounter& counter : cm::PortCounters()) {
    if (counter.attribute == attribute) PrintCounter(counter.name, answer.Get(counter.field));
  }
  if (options.reset) {
    client.Request(
        request.Set(field::kMethod, Method::kSet).Set(field::kCounterSelect, UINT16_MAX));
  }
  return kPassed;
}

Command Declare(Command& belfry, const std::string& name, const std::string& help,
                const std::shared_ptr<MadOptions>& options, int (*action)(const MadOptions&)) {
  constexpr uint64_t kLongestTimeout = 3'600'000;
  Command command = belfry.Subcommand(name, help);
  command.Custom("ADDRESS", "", "The port to ask, such as 127.88.0.2",
                 [options, name](const std::string& text) {
                   options->address = ParseAddress("belfry " + name, text);
                 });
  command.Text("--name", options->name, "The name that was given to `belfry up`");
  command.Number("--host", options->host, "The host that asks (default 0)", 0, tb::kMaxHosts - 1);
  command.Number("--timeout", options->timeout_ms, "Milliseconds for an answer (default 1000)", 1,
                 kLongestTimeout);
  command.OnRun([options, action] { return action(*options); });
  return command;
}

}  // namespace

void AddMadCommands(Command& belfry) {
  const auto options = std::make_shared<MadOptions>();
  Declare(belfry, "ping", "Ping a port by MAD, as ibping does", options, Ping)
      .Number("--count", options->count, "Pings to send (default 3)", 1);
  Command counters = Declare(belfry, "counters", "Read a port's counters by MAD, as perfquery does",
                             options, Counters);
  counters.Flag("--extended", options->extended, "The 64-bit traffic counters");
  counters.Flag("--vendor", options->vendor, "All of the NIC's own counters");
  counters.Flag("--reset", options->reset, "Clear the counters after reading them");
}

}  // namespace belfry::cli
