// The regression's results for a terminal, a CI server and a browser.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "tb/analyze/text.h"
#include "tb/regress/child.h"
#include "tb/regress/result.h"

namespace belfry::regress {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --bad: #c62828; --good: #2e7d32; --line: #8884; --box: #8881; }
@media (prefers-color-scheme: dark) { :root { --bad: #ff8a80; --good: #81c784; } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { margin-bottom: 0; } h3 { font-size: 1rem; margin: 1.8rem 0 .4rem; }
.bad { color: var(--bad); } .good { color: var(--good); }
table { border-collapse: collapse; }
th, td { padding: .2rem .9rem; border-bottom: 1px solid var(--line); text-align: right; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
details { border-left: 3px solid var(--line); padding-left: .8rem; margin: .3rem 0; }
summary { cursor: pointer; }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .4rem; margin: .5rem 0; }
dt { font-weight: 600; } dd { margin: 0; }
pre { background: var(--box); padding: .4rem .6rem; margin: 0; white-space: pre-wrap; font-size: 13px; max-height: 24rem; overflow-y: auto; }
pre.command { user-select: all; }
)";

// The length of the UTF-8 character that starts the text, or 0 if XML cannot hold it.
size_t CharacterLength(std::string_view text) {
  const auto byte = [&](size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  if (byte(0) < 0x80) return byte(0) >= 0x20 || byte(0) == '\n' || byte(0) == '\t' ? 1 : 0;
  const auto length = static_cast<size_t>(__builtin_clz(~(byte(0) << 24)));
  if (length < 2 || length > 4) return 0;
  uint32_t code = byte(0) & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  const uint32_t least = length == 2 ? 0x80 : 1U << (5 * length - 4);
  const bool barred = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
  return code >= least && code <= 0x10ffff && !barred ? length : 0;
}

// For XML and HTML, in text and in attributes.
std::string Escaped(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    if (length == 0) {
      escaped += "\ufffd";
    } else if (std::string_view("<>&\"'").find(text[0]) != std::string_view::npos) {
      escaped += fmt::format("&#{};", static_cast<int>(text[0]));
    } else {
      escaped += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

std::string Link(const std::string& path) {
  std::string url;
  for (const char letter : path) {
    const auto code = static_cast<unsigned char>(letter);
    const bool plain = std::isalnum(code) != 0 || letter == '/' || letter == '.' || letter == '-';
    url += plain ? std::string(1, letter) : fmt::format("%{:02X}", code);
  }
  return fmt::format("<a href=\"{}\">{}</a>", url, Escaped(path));
}

struct Tally {
  std::vector<const Result*> results;
  std::vector<uint64_t> not_run;
  size_t failed = 0;
  double seconds = 0;

  [[nodiscard]] size_t total() const { return results.size() + not_run.size(); }
  [[nodiscard]] size_t passed() const { return results.size() - failed; }
};

std::map<std::string, Tally> BySuite(const Summary& summary) {
  std::map<std::string, Tally> suites;
  for (const Result& result : summary.results) {
    Tally& tally = suites[result.suite];
    tally.results.push_back(&result);
    tally.failed += result.passed ? 0 : 1;
    tally.seconds += result.seconds;
  }
  for (const auto& [suite, seed] : summary.not_run) suites[suite].not_run.push_back(seed);
  return suites;
}

using Group = std::pair<std::string, std::vector<const Result*>>;

// The commonest cause first. A failure that could not be traced to a block joins the others with
// its kind of message, if those were all traced to the same one.
std::vector<Group> ByCause(const Summary& summary) {
  std::map<std::string, std::set<std::string>> traced;
  for (const Result& result : summary.results) {
    if (!result.block.empty()) traced[KindOf(result.cause)].insert(GroupOf(result));
  }
  std::map<std::string, std::vector<const Result*>> causes;
  for (const Result& result : summary.results) {
    if (result.passed) continue;
    const std::set<std::string>& alike = traced[KindOf(result.cause)];
    const bool joins = result.block.empty() && alike.size() == 1;
    causes[joins ? *alike.begin() : GroupOf(result)].push_back(&result);
  }
  std::vector<Group> groups(causes.begin(), causes.end());
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.second.size(); });
  return groups;
}

std::string HtmlFailure(const Result& result, bool open) {
  std::string html = fmt::format("<details{}><summary>{}, seed {}{}</summary><dl>\n",
                                 open ? " open" : "", Escaped(result.suite), result.seed,
                                 result.cycle ? fmt::format(", at cycle {}", *result.cycle) : "");
  const auto row = [&](std::string_view name, const std::string& content) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", name, content);
  };
  row("Cause", Escaped(result.cause));
  if (!result.likely_cause.empty()) row("Likely cause", Escaped(result.likely_cause));
  row("Command", "<pre class=\"command\">" + Escaped(result.command) + "</pre>");
  if (!result.waves.empty()) {
    row("Waves", Link(result.waves));
  } else if (result.cycle) {
    row("Waves",
        "None were kept (see --triage). With --out DIR, the command says how to get them.");
  }
  if (!result.shrunk.empty())
    row("Shrunk", Link(result.shrunk_path) + "<pre>" + Escaped(result.shrunk) + "</pre>");
  if (!result.log.empty()) row("Output", "<pre>" + Escaped(result.log) + "</pre>");
  return html + "</dl></details>\n";
}

// One failure is shown, if possible with waves; the others must not push the next cause far down.
std::string HtmlGroup(const std::string& kind, std::vector<const Result*> results) {
  std::stable_partition(results.begin(), results.end(),
                        [](const Result* one) { return !one->waves.empty(); });
  std::string html = fmt::format("<h3><span class=\"bad\">{}</span> {}</h3>\n{}",
                                 analyze::Count(results.size(), "failure"), Escaped(kind),
                                 HtmlFailure(*results.front(), true));
  if (results.size() == 1) return html;
  html += fmt::format("<details><summary>{} more</summary>\n", results.size() - 1);
  for (size_t i = 1; i < results.size(); ++i) html += HtmlFailure(*results[i], false);
  return html + "</details>\n";
}

}  // namespace

std::string TextReport(const Summary& summary) {
  std::string text;
  for (const auto& [suite, tally] : BySuite(summary)) {
    text +=
        fmt::format("  {:<24} {} of {} passed{}\n", suite, tally.passed(), tally.total(),
                    tally.not_run.empty() ? "" : fmt::format(", {} not run", tally.not_run.size()));
  }
  for (const auto& [kind, results] : ByCause(summary)) {
    text += fmt::format("  {}: {}\n", analyze::Count(results.size(), "failure"), kind);
    if (kind == KindOf(results.front()->cause)) continue;
    std::map<std::string, size_t> messages;
    for (const Result* result : results) ++messages[KindOf(result->cause)];
    for (const auto& [message, count] : messages)
      text += fmt::format("    {:>4} {}\n", count, message);
  }
  return text;
}

std::string JunitReport(const Summary& summary) {
  std::string xml =
      fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\">\n",
                  Escaped(summary.title));
  for (const auto& [suite, tally] : BySuite(summary)) {
    const std::string name = Escaped(suite);
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\" "
        "time=\"{:.2f}\">\n",
        name, tally.total(), tally.failed, tally.not_run.size(), tally.seconds);
    for (const Result* result : tally.results) {
      xml += fmt::format(R"(    <testcase classname="{}" name="seed {}" time="{:.2f}")", name,
                         result->seed, result->seconds);
      if (result->passed) {
        xml += "/>\n";
        continue;
      }
      std::string details = result->command + "\n";
      if (!result->likely_cause.empty()) details += "likely cause: " + result->likely_cause + "\n";
      if (!result->waves.empty()) details += "waves: " + result->waves + "\n";
      if (!result->shrunk.empty()) details += "shrunk: " + result->shrunk_path + "\n";
      xml += fmt::format(
          ">\n      <failure message=\"{}\" type=\"{}\">{}</failure>\n      "
          "<system-out>{}</system-out>\n"
          "    </testcase>\n",
          Escaped(result->cause), Escaped(GroupOf(*result)), Escaped(details),
          Escaped(result->log));
    }
    for (const uint64_t seed : tally.not_run) {
      xml += fmt::format(
          "    <testcase classname=\"{}\" name=\"seed {}\"><skipped message=\"not "
          "run\"/></testcase>\n",
          name, seed);
    }
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

std::string HtmlReport(const Summary& summary) {
  const std::vector<Group> groups = ByCause(summary);
  const auto failed =
      static_cast<size_t>(std::ranges::count(summary.results, false, &Result::passed));
  const bool passed = failed == 0 && summary.not_run.empty();
  std::string verdict =
      fmt::format("{} of {} passed", summary.results.size() - failed,
                  analyze::Count(summary.results.size() + summary.not_run.size(), "test"));
  if (failed != 0) verdict += fmt::format(", {} failed", failed);
  if (!summary.not_run.empty()) verdict += fmt::format(", {} not run", summary.not_run.size());
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}: {1}</title><style>{2}</style></head><body>\n<h1 "
      "class=\"{3}\">{1}</h1>\n<p>{0}</p>\n"
      "<table><tr><th>Suite</th><th>Passed</th><th>Failed</th><th>Not "
      "run</th><th>Seconds</th></tr>\n",
      Escaped(summary.title), verdict, kStyle, passed ? "good" : "bad");
  for (const auto& [suite, tally] : BySuite(summary)) {
    html += fmt::format("<tr><td>{}</td><td>{}</td><td{}>{}</td><td>{}</td><td>{:.0f}</td></tr>\n",
                        Escaped(suite), tally.passed(), tally.failed == 0 ? "" : " class=\"bad\"",
                        tally.failed, tally.not_run.size(), tally.seconds);
  }
  html += "</table>\n";
  if (!groups.empty()) {
    html +=
        fmt::format("<h2>{}</h2>\n<p>N stands for a number that differs between failures.</p>\n",
                    analyze::Count(groups.size(), "cause"));
  }
  for (const auto& [kind, results] : groups) html += HtmlGroup(kind, results);
  return html + "</body></html>\n";
}

}  // namespace belfry::regress
