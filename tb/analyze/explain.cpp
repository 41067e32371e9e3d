#include "tb/analyze/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "tb/analyze/text.h"
#include "tb/analyze/tracker.h"

namespace belfry::analyze {
namespace {

class List {
 public:
  List(std::string heading, uint64_t limit) : heading_(std::move(heading)), limit_(limit) {}

  void Add(const std::string& line) {
    if (count_++ < limit_) lines_ += "  " + line + "\n";
  }
  [[nodiscard]] std::string Text() const {
    if (count_ == 0) return "";
    const std::string rest = fmt::format("  and {} more; --all shows them\n", count_ - limit_);
    return fmt::format("\n{}:\n{}{}", heading_, lines_, count_ > limit_ ? rest : "");
  }

 private:
  std::string heading_;
  uint64_t limit_;
  uint64_t count_ = 0;
  std::string lines_;
};

class Collector final : public Listener {
 public:
  // Requests of one queue that share an outcome and its reason.
  struct Group {
    std::string label;
    uint64_t count = 0;
  };
  using Groups = std::map<std::tuple<unsigned, uint32_t, bool, std::string>, Group>;

  explicit Collector(uint64_t limit)
      : failed("Failed requests", limit), unfinished("Unfinished requests", limit) {}

  void OnRequest(const Request& request) override {
    ++counts[request.outcome];
    const std::string subject = fmt::format("{}: {}", request.Label(), request.title);
    if (request.outcome == Outcome::kFailed) {
      last_failed = {request.reason_cycle, {}, fmt::format("{} {}", subject, request.reason)};
      failed.Add(last_failed->text);
    } else if (request.outcome == Outcome::kFlushed) {
      if (Join(flushed, request) && request.reason.find(" waited for ") != std::string::npos) {
        last_abandoned = {request.reason_cycle, {}, request.Label() + ": " + request.reason};
      }
    } else if (request.outcome == Outcome::kUnfinished && request.title == "receive") {
      Join(receives, request);
    } else if (request.outcome == Outcome::kUnfinished) {
      const std::string line = fmt::format("{} waits for {}; its last step was at cycle {}",
                                           subject, request.reason, request.reason_cycle);
      unfinished.Add(line);
      if (!oldest_unfinished || request.reason_cycle < oldest_unfinished->cycle) {
        oldest_unfinished = {request.reason_cycle, {}, line};
      }
    }
  }

  std::map<Outcome, uint64_t> counts;
  List failed;
  List unfinished;
  Groups flushed;
  Groups receives;
  std::optional<Finding> last_failed;
  std::optional<Finding> oldest_unfinished;
  std::optional<Finding> last_abandoned;

 private:
  // True for the first of a group.
  static bool Join(Groups& groups, const Request& request) {
    Group& group = groups[{request.host, request.qpn, request.receive, request.reason}];
    if (group.count++ == 0) group.label = request.Label();
    return group.count == 1;
  }
};

std::string GroupsText(const char* heading, const Collector::Groups& groups, const char* link,
                       uint64_t limit) {
  List list(heading, limit);
  for (const auto& [key, group] : groups) {
    const std::string more = group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "";
    list.Add(fmt::format("{}{}: {} {}", group.label, more, link, std::get<std::string>(key)));
  }
  return list.Text();
}

std::string Located(const Finding& finding) {
  return fmt::format("{}, cycle {}: {}", Name(finding.block), finding.cycle, finding.text);
}

// A check that names its own cycle is the best lead. A hang, or a workload's complaint, comes later
// than its cause.
std::optional<Finding> LikelyCause(const EndState& end_state, const Collector& requests) {
  if (!end_state.violations.empty()) {
    return Finding{end_state.violations.front().cycle, {}, Located(end_state.violations.front())};
  }
  if (end_state.failure && end_state.failure_is_exact) return Finding{end_state.failure->cycle};
  if (!end_state.stalls.empty()) {
    const Finding first = std::ranges::min(end_state.stalls, {}, &Finding::cycle);
    return Finding{first.cycle, {}, first.text};
  }
  if (end_state.failure && end_state.failure->text.starts_with("interrupted")) {
    return Finding{end_state.failure->cycle};
  }
  const auto& failed = requests.last_failed;
  const auto& unfinished = requests.oldest_unfinished;
  if (failed &&
      (!unfinished || !end_state.failure || !end_state.failure->text.starts_with("stuck"))) {
    return failed;
  }
  if (unfinished) return unfinished;
  if (end_state.failure && requests.last_abandoned) return requests.last_abandoned;
  if (end_state.failure) return Finding{end_state.failure->cycle};
  return std::nullopt;
}

}  // namespace

Explanation Explain(tb::ChunkReader& record, uint64_t limit) {
  Collector requests(limit);
  const EndState end_state = TrackRequests(record, requests);

  Explanation result;
  std::string& text = result.text;
  if (end_state.failure) {
    text = fmt::format("The run failed at cycle {}: {}\n", end_state.failure->cycle,
                       end_state.failure->text);
  } else {
    text = fmt::format("The {} at cycle {}.\n",
                       record.complete() ? "run ended" : "record is cut short", record.end_cycle());
  }
  text +=
      fmt::format("Requests and receives: {} succeeded, {} failed, {} flushed, {} unfinished.\n",
                  requests.counts[Outcome::kSucceeded], requests.counts[Outcome::kFailed],
                  requests.counts[Outcome::kFlushed], requests.counts[Outcome::kUnfinished]);

  List faults("The hardware broke its own rules", limit);
  for (const Finding& fault : end_state.violations) faults.Add(Located(fault));
  if (end_state.failure && end_state.failure_is_exact &&
      end_state.failure->block != Block::kHarness) {
    faults.Add(Located(*end_state.failure));
  }
  List waits("Stuck at the end", limit);
  for (const Finding& wait : end_state.stalls) waits.Add(wait.text);
  text += faults.Text() + waits.Text() + requests.failed.Text() +
          GroupsText("Flushed", requests.flushed, "because", limit) + requests.unfinished.Text() +
          GroupsText("Receives still posted", requests.receives, "waiting for", limit);

  if (const std::optional<Finding> lead = LikelyCause(end_state, requests)) {
    result.likely_cause = lead->text;
    result.cycle = lead->cycle;
  }
  return result;
}

}  // namespace belfry::analyze
