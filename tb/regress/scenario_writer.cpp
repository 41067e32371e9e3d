#include <fmt/core.h>

#include <algorithm>

#include "sw/workloads/scenario.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/scenario_words.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f || letter == '"' || letter == '\\') {
      quoted += fmt::format("\\u{:04x}", code);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

template <typename T, size_t kCount>
std::string WordOf(const Words<T, kCount>& words, T value) {
  return Quoted(std::ranges::find(words, value, &std::pair<std::string_view, T>::second)->first);
}

// Values that are the default are left out.
class Writer {
 public:
  explicit Writer(const Scenario& scenario) : scenario_(scenario) {}

  std::string Write() {
    Put("version", kScenarioVersion);
    if (!scenario_.description.empty()) Put("description", Quoted(scenario_.description));
    if (!scenario_.workload.empty()) Put("workload", Quoted(scenario_.workload));
    PutIfNot("random_pauses", scenario_.random_pauses, false);
    PutIfNot("random_invalidation", scenario_.random_invalidation, false);
    PutIfNot("srq_depth", scenario_.srq_depth, 0);
    PutSettings("system", scenario_.system);
    PutSettings("options", scenario_.options);
    for (const ConnectionSpec& connection : scenario_.connections) PutConnection(connection);
    for (const TrafficSpec& traffic : scenario_.traffic) PutTraffic(traffic);
    for (const FaultSpec& fault : scenario_.faults) PutFault(fault);
    for (const CounterSpec& counter : scenario_.counters) {
      text_ += "\n[[counter]]\n";
      Put("host", counter.host);
      Put("name", Quoted(counter.name));
      Put("min", counter.min);
      PutIfNot("max", counter.max, UINT64_MAX);
    }
    return text_;
  }

 private:
  template <typename T>
  void Put(std::string_view key, const T& value) {
    text_ += fmt::format("{} = {}\n", key, value);
  }
  template <typename T, typename Default>
  void PutIfNot(std::string_view key, T value, Default usual) {
    if (value != static_cast<T>(usual)) Put(key, value);
  }
  void PutTime(std::string_view key, uint64_t cycles) {
    Put(key, fmt::format("\"{}ns\"", cycles * kNanosecondsPerCycle));
  }
  void PutEnd(size_t connection, bool reverse) {
    Put("qp", Quoted(scenario_.connections.at(connection).name));
    PutIfNot("reverse", reverse, false);
  }

  void PutSettings(std::string_view table, const std::vector<Setting>& settings) {
    if (!settings.empty()) text_ += fmt::format("\n[{}]\n", table);
    for (Setting setting : settings) {
      std::ranges::replace(setting.name, '-', '_');
      const std::string& value = setting.value;
      const bool number = !value.empty() && value.size() < 18 &&
                          (value[0] != '0' || value == "0" || value[1] == '.') &&
                          value.find_first_not_of("0123456789.") == std::string::npos;
      Put(setting.name, number || value == "true" || value == "false" ? value : Quoted(value));
    }
  }

  void PutConnection(const ConnectionSpec& connection) {
    const ConnectionSpec usual;
    text_ += "\n[[qp]]\n";
    Put("name", Quoted(connection.name));
    Put("type", WordOf(kTypeWords, connection.type));
    Put("hosts", fmt::format("[{}, {}]", connection.hosts[0], connection.hosts[1]));
    PutIfNot("mtu", connection.path.mtu, usual.path.mtu);
    Put("psn",
        fmt::format("[{:#x}, {:#x}]", connection.path.send_psn, connection.path.receive_psn));
    for (const PathWord& word : kPathWords) {
      PutIfNot(word.key, unsigned{connection.path.*word.field}, usual.path.*word.field);
    }
    PutIfNot("depth", connection.depth, usual.depth);
    PutIfNot("receive_depth", connection.receive_depth, 0);
    PutIfNot("srq", connection.srq, false);
    PutIfNot("xrc", connection.xrc, false);
    PutIfNot("odp", connection.odp, false);
    PutIfNot("implicit", connection.odp && connection.implicit, false);
    PutIfNot("late_receives", connection.late_receives, false);
    PutIfNot("multicast", connection.multicast, false);
    std::string statuses;
    for (const ibv_wc_status status : connection.expect) {
      statuses += (statuses.empty() ? "" : ", ") + Quoted(StatusName(status));
    }
    if (connection.may_fail()) Put("expect", "[" + statuses + "]");
    if (connection.variant) Put("variant", *connection.variant);
  }

  void PutTraffic(const TrafficSpec& traffic) {
    text_ += "\n[[traffic]]\n";
    PutEnd(traffic.connection, traffic.reverse);
    Put("op", WordOf(kOpcodeWords, traffic.opcode));
    Put("size", traffic.size);
    PutIfNot("count", traffic.count, 1);
    if (traffic.at != 0) PutTime("at", traffic.at);
    if (traffic.sges) Put("sges", *traffic.sges);
    for (const auto& [key, flag] : kFlagWords) {
      PutIfNot(key, (traffic.flags & flag) != 0, flag == IBV_SEND_SIGNALED);
    }
    PutIfNot("shared_word", traffic.shared_word, false);
    PutIfNot("fast_lkey", traffic.fast_lkey, false);
    if (traffic.window != Window::kNone) Put("window", WordOf(kWindowWords, traffic.window));
    if (traffic.flaw != Flaw::kNone) Put("flaw", WordOf(kFlawWords, traffic.flaw));
    if (traffic.variant) Put("variant", *traffic.variant);
  }

  void PutFault(const FaultSpec& fault) {
    text_ += "\n[[fault]]\n";
    Put("kind", WordOf(kFaultWords, fault.kind));
    PutTime("at", fault.at);
    if (fault.names_qp()) {
      PutEnd(fault.connection, fault.reverse);
    } else {
      Put("host", fault.host);
    }
    if (fault.duration) PutTime("for", *fault.duration);
    if (fault.psn) Put("psn", fmt::format("{:#x}", *fault.psn));
    PutIfNot("skip", fault.skip, 0);
    PutIfNot("count", fault.count, 1);
  }

  const Scenario& scenario_;
  std::string text_;
};

}  // namespace

std::string FormatScenario(const Scenario& scenario) { return Writer(scenario).Write(); }

}  // namespace belfry::regress
