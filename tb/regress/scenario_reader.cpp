#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "sw/workloads/scenario.h"
#include "tb/options.h"
#include "tb/regress/registry.h"
#include "tb/regress/scenario_file.h"
#include "tb/regress/scenario_words.h"
#include "tb/regress/toml_table.h"

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

using Keys = std::vector<std::string_view>;
using FaultKind = FaultSpec::Kind;

constexpr size_t kLargestFile = size_t{4} << 20;
constexpr uint64_t kLongestMessage = uint64_t{64} << 20;
constexpr uint64_t kDeepestQueue = 4096;
constexpr uint32_t kDatagramMtu = 4096;
constexpr uint64_t kMostModerated = 1000;
constexpr uint64_t kShortestModeration = CyclesOf(std::chrono::microseconds(1));
constexpr uint64_t kLongestModeration = CyclesOf(std::chrono::milliseconds(4));

template <typename T, size_t kCount>
std::optional<T> Choose(const TomlTable& table, std::string_view key,
                        const Words<T, kCount>& words) {
  Keys names;
  for (const auto& word : words) names.push_back(word.first);
  const std::vector<size_t> chosen = table.Choices(key, names);
  return chosen.empty() ? std::nullopt : std::optional(words.at(chosen[0]).second);
}

class Reader {
 public:
  explicit Reader(const std::string& origin) { scenario_.origin = origin; }

  Scenario Read(const TomlTable& file) {
    file.Need("version");
    if (const auto version = file.Number("version", 1, INT32_MAX); version != kScenarioVersion) {
      file.Refuse("version",
                  fmt::format("this is a version {} scenario, and this belfry reads version {}",
                              version.value_or(0), kScenarioVersion));
    }
    file.Allow({"version", "description", "workload", "random_pauses", "random_invalidation",
                "srq_depth", "system", "options", "qp", "traffic", "fault", "counter"});
    scenario_.description = file.Text("description").value_or("");
    if (const auto system = file.Table("system")) ReadSystem(*system);
    if (file.Has("workload")) {
      ReadWorkload(file);
    } else {
      ReadOwnTraffic(file);
    }
    for (const TomlTable& table : file.Tables("counter")) ReadCounter(table);
    return scenario_;
  }

 private:
  // The command line checks the values, as it does its own.
  void ReadSystem(const TomlTable& table) {
    table.Allow({"hosts",       "seed",          "memory_latency", "memory_jitter", "back_pressure",
                 "loss",        "corrupt",       "duplicate",      "reorder",       "random_state",
                 "odp_scheme",  "max_page_size", "huge_pages",     "eq_entries",    "watchdog",
                 "check_gates", "fabric",        "link_delay",     "switch_buffer", "no_ecn",
                 "pfc",         "recovery",      "ipv6",           "vlan"});
    hosts_ = table.Number("hosts", 2, tb::kMaxHosts).value_or(hosts_);
    for (const char* key : {"random_state", "check_gates", "huge_pages", "no_ecn", "pfc", "ipv6"}) {
      static_cast<void>(table.Flag(key));
    }
    scenario_.system = table.AsSettings();
  }

  void ReadWorkload(const TomlTable& file) {
    for (const char* key :
         {"qp", "traffic", "fault", "random_pauses", "random_invalidation", "srq_depth"}) {
      if (file.Has(key)) {
        file.Refuse(key, fmt::format("a scenario that names a workload cannot have '{}' too", key));
      }
    }
    Keys names;
    for (const Workload* workload : AllWorkloads()) names.push_back(workload->name);
    const Workload& workload = *AllWorkloads()[file.Choices("workload", names).at(0)];
    scenario_.workload = workload.name;
    const auto options = file.Table("options");
    if (!options) return;
    std::vector<std::string> keys;
    for (const Option& option : workload.options) {
      std::ranges::replace(keys.emplace_back(option.name), '-', '_');
    }
    options->Allow({keys.begin(), keys.end()});
    scenario_.options = options->AsSettings();
    for (const Setting& option : scenario_.options) {
      try {
        Settings(workload.options).Set(option.name, option.value);
      } catch (const InputError& error) {
        throw InputError(ComplaintAt(scenario_, option, error.what()));
      }
    }
  }

  void ReadOwnTraffic(const TomlTable& file) {
    if (file.Has("options"))
      file.Refuse("options", "[options] belongs to a workload, and none is named");
    scenario_.random_pauses = file.Flag("random_pauses").value_or(false);
    scenario_.random_invalidation = file.Flag("random_invalidation").value_or(false);
    scenario_.srq_depth = file.Number("srq_depth", 1, kDeepestQueue).value_or(0);
    for (const TomlTable& table : file.Tables("qp")) ReadConnection(table);
    for (const TomlTable& table : file.Tables("traffic")) ReadTraffic(table);
    for (const TomlTable& table : file.Tables("fault")) ReadFault(table);
    if (scenario_.traffic.empty())
      file.Refuse("", "a scenario needs a workload or some [[traffic]]");
  }

  unsigned HostOf(const TomlTable& table, std::string_view key, uint64_t host) const {
    if (host >= hosts_) {
      table.Refuse(
          key, fmt::format("there is no host {}: they count from 0, and [system] has hosts = {}",
                           host, hosts_));
    }
    return static_cast<unsigned>(host);
  }

  void ReadConnection(const TomlTable& table) {
    Keys keys = {"name",   "type",    "hosts",         "mtu",           "psn",
                 "depth",  "srq",     "odp",           "late_receives", "multicast",
                 "expect", "variant", "receive_depth", "implicit"};
    keys.emplace_back("xrc");
    for (const PathWord& word : kPathWords) keys.push_back(word.key);
    table.Allow(keys);
    table.Need("name");
    ConnectionSpec spec = {.name = table.Text("name").value_or("")};
    if (std::ranges::count(scenario_.connections, spec.name, &ConnectionSpec::name) != 0) {
      table.Refuse("name", fmt::format("there is already a QP named '{}'", spec.name));
    }
    if (scenario_.connections.size() == kScenarioConnections) {
      table.Refuse("", fmt::format("a scenario has at most {} QPs", kScenarioConnections));
    }
    spec.type = Choose(table, "type", kTypeWords).value_or(spec.type);
    if (const auto hosts = table.Pair("hosts", UINT32_MAX)) {
      spec.hosts = {HostOf(table, "hosts", hosts->at(0)), HostOf(table, "hosts", hosts->at(1))};
    }
    ReadPath(table, spec.path);
    spec.depth = table.Number("depth", 1, kDeepestQueue).value_or(spec.depth);
    spec.receive_depth = table.Number("receive_depth", 1, kDeepestQueue).value_or(0);
    spec.xrc = table.Flag("xrc").value_or(false);
    spec.srq = table.Flag("srq").value_or(spec.xrc);
    if (spec.xrc && (spec.type != IBV_QPT_RC || !spec.srq))
      table.Refuse("xrc", "xrc is for RC, on the SRQ");
    spec.odp = table.Flag("odp").value_or(false);
    spec.implicit = table.Flag("implicit").value_or(false);
    if (spec.implicit && !spec.odp) table.Refuse("implicit", "implicit needs odp = true");
    if (spec.srq && spec.receive_depth != 0) {
      table.Refuse("receive_depth", "a QP on the SRQ has no receive_depth; set srq_depth");
    }
    spec.late_receives = table.Flag("late_receives").value_or(false);
    spec.multicast = table.Flag("multicast").value_or(false);
    if (spec.multicast) CheckMulticast(table, spec);
    spec.variant = table.Number("variant", 0, INT64_MAX);
    Keys statuses;
    for (int status = 0; status <= IBV_WC_GENERAL_ERR; ++status) {
      statuses.push_back(StatusName(static_cast<ibv_wc_status>(status)));
    }
    if (table.Has("expect")) spec.expect.clear();
    for (const size_t status : table.Choices("expect", statuses, true)) {
      spec.expect.push_back(static_cast<ibv_wc_status>(status));
    }
    if (spec.type != IBV_QPT_RC && spec.late_receives) {
      table.Refuse("type", "late_receives is for RC only");
    }
    if (spec.type == IBV_QPT_UC && spec.srq) table.Refuse("type", "srq is for RC and UD only");
    if (spec.srq && spec.may_fail()) table.Refuse("srq", "a QP that may fail cannot be on the SRQ");
    scenario_.connections.push_back(spec);
  }

  void CheckMulticast(const TomlTable& table, const ConnectionSpec& spec) const {
    if (spec.type != IBV_QPT_UD) table.Refuse("multicast", "multicast is for UD only");
    if (std::ranges::count_if(scenario_.connections, &ConnectionSpec::multicast) ==
        kScenarioMulticasts) {
      table.Refuse("multicast",
                   fmt::format("a scenario has at most {} multicast QPs", kScenarioMulticasts));
    }
  }

  static void ReadPath(const TomlTable& table, Path& path) {
    path.mtu = table.Number("mtu", 256, 4096).value_or(path.mtu);
    if ((path.mtu & (path.mtu - 1)) != 0) {
      table.Refuse("mtu",
                   fmt::format("mtu must be 256, 512, 1024, 2048 or 4096, not {}", path.mtu));
    }
    if (const auto psn = table.Pair("psn", 0xffffff)) {
      path.send_psn = psn->at(0);
      path.receive_psn = psn->at(1);
    }
    for (const PathWord& word : kPathWords) {
      path.*word.field = table.Number(word.key, word.min, word.max).value_or(path.*word.field);
    }
    path.max_dest_rd_atomic = path.max_rd_atomic;
  }

  [[nodiscard]] size_t ConnectionOf(const TomlTable& table) const {
    table.Need("qp");
    const std::string name = table.Text("qp").value_or("");
    const auto found = std::ranges::find(scenario_.connections, name, &ConnectionSpec::name);
    if (found == scenario_.connections.end()) {
      table.Refuse("qp", fmt::format("no [[qp]] has the name '{}'", name));
    }
    return found - scenario_.connections.begin();
  }

  void ReadTraffic(const TomlTable& table) {
    Keys keys = {"qp",   "reverse",     "op",     "size", "count",   "at",
                 "sges", "shared_word", "window", "flaw", "variant", "fast_lkey"};
    for (const auto& word : kFlagWords) keys.push_back(word.first);
    table.Allow(keys);
    table.Need("op");
    TrafficSpec spec = {.connection = ConnectionOf(table),
                        .reverse = table.Flag("reverse").value_or(false),
                        .opcode = Choose(table, "op", kOpcodeWords).value_or(IBV_WR_SEND)};
    const bool binds = spec.opcode == IBV_WR_BIND_MW;
    if (!IsOneWord(spec.opcode) && !binds) table.Need("size");
    spec.size = table.Number("size", 0, kLongestMessage).value_or(binds ? 0 : sizeof(uint64_t));
    spec.count = table.Number("count", 1, kScenarioMessages).value_or(1);
    spec.at = table.Cycles("at").value_or(0);
    spec.sges =
        table.Number("sges", spec.size == 0 ? 0 : 1, IsAtomic(spec.opcode) ? 1 : kScenarioSges);
    for (const auto& [key, flag] : kFlagWords) {
      if (const auto set = table.Flag(key))
        spec.flags = *set ? spec.flags | flag : spec.flags & ~flag;
    }
    spec.shared_word = table.Flag("shared_word").value_or(false);
    spec.window = Choose(table, "window", kWindowWords).value_or(Window::kNone);
    spec.fast_lkey = table.Flag("fast_lkey").value_or(false);
    spec.flaw = Choose(table, "flaw", kFlawWords).value_or(Flaw::kNone);
    spec.variant = table.Number("variant", 0, INT64_MAX);
    if ((messages_ += spec.count) > kScenarioMessages) {
      table.Refuse("count", fmt::format("a scenario has at most {} messages", kScenarioMessages));
    }
    CheckTraffic(table, spec, scenario_.connections[spec.connection]);
    if (spec.flaw != Flaw::kNone) CheckFlaw(table, spec, scenario_.connections[spec.connection]);
    scenario_.traffic.push_back(spec);
  }

  static void CheckTraffic(const TomlTable& table, const TrafficSpec& spec,
                           const ConnectionSpec& qp) {
    if (qp.type == IBV_QPT_UD && !IsSend(spec.opcode)) table.Refuse("op", "a UD QP can only send");
    const bool flushes = spec.opcode == abi::kWrFlush;
    if (qp.type == IBV_QPT_UC && (ReturnsData(spec.opcode) || IsOneWord(spec.opcode) || flushes))
      table.Refuse("op", "a UC QP can only send, write and bind");
    if (qp.type != IBV_QPT_RC && spec.opcode == IBV_WR_SEND_WITH_INV)
      table.Refuse("op", "send_inv is for RC only");
    const bool binds = spec.opcode == IBV_WR_BIND_MW;
    if (binds && spec.size != 0) table.Refuse("size", "a bind has no size");
    const bool fast = spec.window == Window::kFast;
    if (spec.window != Window::kNone && (IsSend(spec.opcode) || binds || spec.shared_word) &&
        !(fast && spec.opcode == IBV_WR_SEND_WITH_INV)) {
      table.Refuse("window", "a window is for a write, read or atomic, and not for shared_word");
    }
    if (flushes && (spec.window != Window::kNone || spec.fast_lkey || spec.sges ||
                    (spec.flaw != Flaw::kNone && spec.flaw != Flaw::kRemoteKey))) {
      table.Refuse("op", "a flush has no window and no buffer, and no flaw but remote_key");
    }
    if (qp.xrc &&
        (spec.window == Window::kType2 || (spec.opcode == IBV_WR_SEND_WITH_INV && !fast))) {
      table.Refuse("qp", "XRC has no type 2 window, so send_inv needs window = \"fast\"");
    }
    if ((fast || spec.fast_lkey) && spec.size > kScenarioFastBytes) {
      table.Refuse("size", fmt::format("a fast key has at most {} bytes", kScenarioFastBytes));
    }
    if (spec.fast_lkey && (qp.type == IBV_QPT_UD || spec.size == 0 ||
                           spec.window != Window::kNone || spec.opcode == IBV_WR_SEND_WITH_INV)) {
      table.Refuse("fast_lkey",
                   "fast_lkey needs RC or UC, a size above 0, and no window or send_inv");
    }
    if (qp.type == IBV_QPT_UD && spec.size > kDatagramMtu)
      table.Refuse("size", "a UD message has at most 4096 bytes");
    if (IsOneWord(spec.opcode) && spec.size != sizeof(uint64_t))
      table.Refuse("size", "an atomic has 8 bytes");
    if ((spec.flags & IBV_SEND_INLINE) != 0 &&
        (ReturnsData(spec.opcode) || binds || flushes || spec.size > kScenarioInlineBytes)) {
      table.Refuse("inline", fmt::format("only a send or write of at most {} bytes can be inline",
                                         kScenarioInlineBytes));
    }
    if (spec.shared_word && (spec.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD || qp.may_fail())) {
      table.Refuse("shared_word", "shared_word is for fetch_add, on a QP that may not fail");
    }
  }

  static void CheckFlaw(const TomlTable& table, const TrafficSpec& spec, const ConnectionSpec& qp) {
    const auto demand = [&](bool condition, const char* need) {
      if (!condition) table.Refuse("flaw", fmt::format("this flaw needs {}", need));
    };
    if (qp.type != IBV_QPT_RC && IsRefusal(spec.flaw)) {
      demand(spec.opcode == IBV_WR_RDMA_WRITE || qp.type == IBV_QPT_UD, "op = write on UC");
      demand(spec.size != 0, "a size above 0");
      return demand(spec.flaw == Flaw::kRemoteKey || spec.window != Window::kNone, "a window");
    }
    demand(
        qp.type == IBV_QPT_RC || spec.flaw == Flaw::kLocalKey || spec.flaw == Flaw::kLocalBusError,
        "an RC QP");
    demand(qp.may_fail(), "the status that it leads to, as `expect` in its [[qp]]");
    if (spec.opcode == IBV_WR_BIND_MW) {
      return demand(spec.flaw == Flaw::kLocalKey, "another op than bind");
    }
    demand(spec.size != 0 || spec.flaw == Flaw::kNoReceive, "a size above 0");
    if (spec.flaw == Flaw::kLocalKey || spec.flaw == Flaw::kLocalBusError) {
      demand((spec.flags & IBV_SEND_INLINE) == 0, "a request that is not inline");
    } else if (spec.flaw == Flaw::kRemoteBusError) {
      demand(spec.opcode != IBV_WR_RDMA_WRITE_WITH_IMM, "another op than write_imm");
    } else if (spec.flaw == Flaw::kRemoteKey || IsWindowFlaw(spec.flaw)) {
      demand(!TakesReceive(spec.opcode), "op = write, read, fetch_add or compare_swap");
      demand(spec.flaw == Flaw::kRemoteKey || spec.window != Window::kNone, "a window");
    } else {
      demand(IsSend(spec.opcode), "op = send, send_imm or send_inv");
      demand(spec.flaw != Flaw::kNoReceive || qp.path.rnr_retry < 7,
             "rnr_retry below 7, which is endless");
    }
  }

  void ReadFault(const TomlTable& table) {
    table.Allow({"kind", "at", "host", "for", "skip", "count", "qp", "reverse", "psn"});
    table.Need("kind");
    FaultSpec spec = {.kind = Choose(table, "kind", kFaultWords).value_or(FaultKind::kDrop),
                      .at = table.Cycles("at").value_or(0)};
    table.Allow(FaultKeys(spec.kind));
    if (spec.chooses_frames()) ReadChoice(table, spec);
    if (spec.names_qp()) {
      spec.connection = ConnectionOf(table);
      spec.reverse = table.Flag("reverse").value_or(false);
      const bool may_fail = scenario_.connections[spec.connection].may_fail();
      if (spec.kind == FaultKind::kQpError &&
          scenario_.connections[spec.connection].type != IBV_QPT_RC) {
        table.Refuse("qp", "qp_error is for RC only");
      }
      if (spec.kind == FaultKind::kQpError && !may_fail) {
        table.Refuse("qp",
                     "qp_error needs the statuses that it leads to, as `expect` in its [[qp]]");
      }
      if (spec.kind == FaultKind::kDrain && may_fail)
        table.Refuse("qp", "drain is for a QP that may not fail");
    } else {
      table.Need("host");
      spec.host = HostOf(table, "host", table.Number("host", 0, UINT32_MAX).value_or(0));
    }
    const bool moderates = spec.kind == FaultKind::kModerateCq;
    if (moderates || spec.kind == FaultKind::kDelay) table.Need("for");
    spec.duration = table.Cycles("for");
    if (moderates && (spec.duration < kShortestModeration || spec.duration > kLongestModeration))
      table.Refuse("for", "moderate_cq holds an event back for 1us to 4ms");
    spec.skip = table.Number("skip", 0, UINT32_MAX).value_or(0);
    spec.count = table.Number("count", 1, moderates ? kMostModerated : UINT32_MAX).value_or(1);
    scenario_.faults.push_back(spec);
  }

  static void ReadChoice(const TomlTable& table, FaultSpec& spec) {
    spec.of_qp = table.Has("qp");
    if (spec.of_qp && table.Has("host")) table.Refuse("host", "name a host or a qp, not both");
    for (const char* key : {"reverse", "psn"}) {
      if (!spec.of_qp && table.Has(key)) table.Refuse(key, fmt::format("{} needs a qp", key));
    }
    if (const auto psn = table.Number("psn", 0, 0xffffff)) spec.psn = static_cast<uint32_t>(*psn);
  }

  static Keys FaultKeys(FaultKind kind) {
    switch (kind) {
      case FaultKind::kLinkDown:
        return {"kind", "at", "host", "for"};
      case FaultKind::kDrop:
      case FaultKind::kMark:
        return {"kind", "at", "host", "qp", "reverse", "psn", "skip", "count"};
      case FaultKind::kDelay:
        return {"kind", "at", "host", "qp", "reverse", "psn", "skip", "count", "for"};
      case FaultKind::kQpError:
        return {"kind", "at", "qp", "reverse"};
      case FaultKind::kDrain:
        return {"kind", "at", "qp", "reverse", "for"};
      case FaultKind::kModerateCq:
        return {"kind", "at", "host", "count", "for"};
      default:
        return {"kind", "at", "host"};
    }
  }

  void ReadCounter(const TomlTable& table) {
    table.Allow({"host", "name", "min", "max"});
    table.Need("host");
    table.Need("name");
    if (!table.Has("max")) table.Need("min");
    const uint64_t min = table.Number("min", 0, INT64_MAX).value_or(0);
    scenario_.counters.push_back(
        {HostOf(table, "host", table.Number("host", 0, UINT32_MAX).value_or(0)),
         table.Text("name").value_or(""), min,
         table.Number("max", min, INT64_MAX).value_or(UINT64_MAX), table.line()});
  }

  Scenario scenario_;
  uint64_t hosts_ = 2;
  uint64_t messages_ = 0;
};

}  // namespace

std::string ComplaintAt(const Scenario& scenario, const Setting& setting, std::string complaint) {
  if (const std::string option = "--" + setting.name; complaint.starts_with(option)) {
    std::string key = setting.name;
    std::ranges::replace(key, '-', '_');
    complaint.replace(0, option.size(), key);
  }
  return fmt::format("{}:{}: {}", scenario.origin, setting.line, complaint);
}

Scenario ParseScenario(std::string_view text, const std::string& origin) {
  if (text.size() > kLargestFile) {
    throw InputError(
        fmt::format("{}: a scenario file has at most {} MiB", origin, kLargestFile >> 20));
  }
  const toml::table file = ParseToml(text, origin);
  return Reader(origin).Read(TomlTable(file, origin, "the file's top level"));
}

Scenario LoadScenario(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text(kLargestFile + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    throw InputError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  return ParseScenario(text, path);
}

}  // namespace belfry::regress
