#include "tb/analyze/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tb/analyze/likely_cause.h"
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

  Collector(uint64_t limit, CauseFinder& causes)
      : failed("Failed requests", limit),
        unfinished("Unfinished requests", limit),
        causes_(causes) {}

  void OnStep(const Step& step, const Request* request) override { causes_.OnStep(step, request); }

  void OnRequest(const Request& request) override {
    causes_.OnRequest(request);
    ++counts[request.outcome];
    if (request.outcome == Outcome::kFailed) {
      failed.Add(ProblemOf(request));
    } else if (request.outcome == Outcome::kFlushed) {
      Join(flushed, request);
    } else if (request.outcome == Outcome::kUnfinished && IsUnusedReceive(request)) {
      Join(receives, request);
    } else if (request.outcome == Outcome::kUnfinished) {
      unfinished.Add(ProblemOf(request));
    }
  }

  std::map<Outcome, uint64_t> counts;
  List failed;
  List unfinished;
  Groups flushed;
  Groups receives;

 private:
  static void Join(Groups& groups, const Request& request) {
    Group& group = groups[{request.host, request.qpn, request.receive, request.reason}];
    if (group.count++ == 0) group.label = request.Label();
  }

  CauseFinder& causes_;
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

}  // namespace

Explanation Explain(tb::ChunkReader& record, uint64_t limit) {
  CauseFinder causes(record);
  Collector requests(limit, causes);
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

  List violations("The hardware broke its own rules", limit);
  for (const Finding& violation : end_state.violations) violations.Add(Located(violation));
  if (end_state.failure && end_state.failure_is_exact &&
      end_state.failure->block != Block::kHarness) {
    violations.Add(Located(*end_state.failure));
  }
  List stalls("Stuck at the end", limit);
  for (const Finding& stall : end_state.stalls) stalls.Add(stall.text);
  List refusals("Refused by the switch", limit);
  for (const std::string& refusal : end_state.refusals) refusals.Add(refusal);
  text += causes.PacketHistory() + violations.Text() + stalls.Text() + refusals.Text() +
          requests.failed.Text() + GroupsText("Flushed", requests.flushed, "because", limit) +
          requests.unfinished.Text() +
          GroupsText("Receives still posted", requests.receives, "waiting for", limit);

  const LikelyCause cause = causes.Conclude(end_state);
  result.likely_cause = cause.text;
  result.block = cause.block;
  result.cycle = cause.cycle;
  return result;
}

}  // namespace belfry::analyze
