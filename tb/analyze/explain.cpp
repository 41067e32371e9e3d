#include "tb/analyze/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "tb/analyze/narrator.h"
#include "tb/analyze/story.h"

namespace belfry::analyze {
namespace {

class List {
 public:
  List(std::string heading, uint64_t most) : heading_(std::move(heading)), most_(most) {}

  void Add(const std::string& line) {
    if (count_++ < most_) lines_ += "  " + line + "\n";
  }
  [[nodiscard]] std::string Text() const {
    if (count_ == 0) return "";
    const std::string rest = fmt::format("  and {} more; --all shows them\n", count_ - most_);
    return fmt::format("\n{}:\n{}{}", heading_, lines_, count_ > most_ ? rest : "");
  }

 private:
  std::string heading_;
  uint64_t most_;
  uint64_t count_ = 0;
  std::string lines_;
};

class Collector final : public Listener {
 public:
  // Requests of one queue that share a fate and its reason.
  struct Group {
    std::string label;
    uint64_t count = 0;
  };
  using Groups = std::map<std::tuple<unsigned, uint32_t, bool, std::string>, Group>;

  explicit Collector(uint64_t most)
      : failed("Failed requests", most), unfinished("Unfinished requests", most) {}

  void OnRequest(const Request& request) override {
    ++counts[request.fate];
    const std::string subject = fmt::format("{}: {}", request.Label(), request.title);
    if (request.fate == Fate::kFailed) {
      last_failed = {request.reason_cycle, {}, fmt::format("{} {}", subject, request.reason)};
      failed.Add(last_failed->text);
    } else if (request.fate == Fate::kFlushed) {
      if (Join(flushed, request) && request.reason.find(" waited for ") != std::string::npos) {
        last_abandoned = {request.reason_cycle, {}, request.Label() + ": " + request.reason};
      }
    } else if (request.fate == Fate::kUnfinished && request.title == "receive") {
      Join(receives, request);
    } else if (request.fate == Fate::kUnfinished) {
      const std::string line = fmt::format("{} waits for {}; its last step was at cycle {}",
                                           subject, request.reason, request.reason_cycle);
      unfinished.Add(line);
      if (!oldest_unfinished || request.reason_cycle < oldest_unfinished->cycle) {
        oldest_unfinished = {request.reason_cycle, {}, line};
      }
    }
  }

  std::map<Fate, uint64_t> counts;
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
                       uint64_t most) {
  List list(heading, most);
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
std::optional<Finding> Likeliest(const Ending& ending, const Collector& requests) {
  if (!ending.faults.empty()) {
    return Finding{ending.faults.front().cycle, {}, Located(ending.faults.front())};
  }
  if (ending.failure && ending.failure_is_exact) return Finding{ending.failure->cycle};
  if (!ending.waits.empty()) {
    const Finding first = std::ranges::min(ending.waits, {}, &Finding::cycle);
    return Finding{first.cycle, {}, first.text};
  }
  if (ending.failure && ending.failure->text.starts_with("interrupted")) {
    return Finding{ending.failure->cycle};
  }
  const auto& failed = requests.last_failed;
  const auto& unfinished = requests.oldest_unfinished;
  if (failed && (!unfinished || !ending.failure || !ending.failure->text.starts_with("stuck"))) {
    return failed;
  }
  if (unfinished) return unfinished;
  if (ending.failure && requests.last_abandoned) return requests.last_abandoned;
  if (ending.failure) return Finding{ending.failure->cycle};
  return std::nullopt;
}

}  // namespace

Explanation Explain(tb::ChunkReader& record, uint64_t most) {
  Collector requests(most);
  const Ending ending = Tell(record, requests);

  Explanation result;
  std::string& text = result.text;
  if (ending.failure) {
    text = fmt::format("The run failed at cycle {}: {}\n", ending.failure->cycle,
                       ending.failure->text);
  } else {
    text = fmt::format("The {} at cycle {}.\n",
                       record.complete() ? "run ended" : "record is cut short", record.end_cycle());
  }
  text +=
      fmt::format("Requests and receives: {} succeeded, {} failed, {} flushed, {} unfinished.\n",
                  requests.counts[Fate::kSucceeded], requests.counts[Fate::kFailed],
                  requests.counts[Fate::kFlushed], requests.counts[Fate::kUnfinished]);

  List faults("The hardware broke its own rules", most);
  for (const Finding& fault : ending.faults) faults.Add(Located(fault));
  if (ending.failure && ending.failure_is_exact && ending.failure->block != Block::kHarness) {
    faults.Add(Located(*ending.failure));
  }
  List waits("Stuck at the end", most);
  for (const Finding& wait : ending.waits) waits.Add(wait.text);
  text += faults.Text() + waits.Text() + requests.failed.Text() +
          GroupsText("Flushed", requests.flushed, "because", most) + requests.unfinished.Text() +
          GroupsText("Receives still posted", requests.receives, "waiting for", most);

  if (const std::optional<Finding> lead = Likeliest(ending, requests)) {
    result.headline = lead->text;
    result.cycle = lead->cycle;
  }
  return result;
}

std::string ShellWord(const std::string& text) {
  const bool plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._+-:=@,").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (plain) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

}  // namespace belfry::analyze
