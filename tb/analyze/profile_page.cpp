// profile.html: tables whose cells hold the plots, as inline SVG.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "tb/analyze/profile_report.h"
#include "tb/analyze/text.h"

namespace belfry::analyze {
namespace {

// By Activity. They stay distinct for the colour-blind.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#f0c419", "#9fd0ee", "#f1f2f4"};
constexpr std::array kMeanings = {"it does work", "it can take nothing else until an answer comes",
                                  "a later stage takes nothing from it",
                                  "its data is on the way, and it has room to ask for more", ""};

constexpr const char* kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; margin: 2em auto; max-width: 76em;
       padding: 0 1em; }
h1 { font-size: 1.5em; margin-bottom: .2em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 1.6em 0 .3em; }
.verdict { border-left: 4px solid #d55e00; background: #fdf4ee; padding: .5em 1em; }
.verdict p { margin: .3em 0; }
.verdict p:first-child { font-weight: 600; }
.note { color: #566070; font-size: .9em; margin: .2em 0 .6em; }
.key { display: inline-block; width: .9em; height: .9em; margin: 0 .3em -.1em 0; }
table { border-collapse: collapse; width: 100%; }
th { text-align: left; color: #566070; font-weight: 500; font-size: .9em; }
td, th { padding: .15em .9em .15em 0; white-space: nowrap; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.first td { border-top: 1px solid #d5d9df; }
.total td { border-block: 1px solid #d5d9df; font-weight: 600; }
.axis { display: flex; justify-content: space-between; gap: 1.5em; }
.reason { white-space: normal; min-width: 12em; }
svg { display: block; width: 100%; }
)";

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

// Both axes run from 0 to 100.
std::string Plot(const std::string& shapes, int height = 20) {
  return fmt::format(R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none" height="{}" )"
                     R"(shape-rendering="crispEdges">{}</svg>)",
                     height, shapes);
}

std::string Box(double x, double y, double width, double height, const char* colour,
                const std::string& tip = "") {
  return fmt::format(
      R"(<rect x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}" fill="{}">{}</rect>)", x, y,
      width, height, colour, tip.empty() ? "" : "<title>" + Escaped(tip) + "</title>");
}

std::string TimeSection(const Profile& profile) {
  std::string html = "<h2>The hardware's time</h2><table>\n";
  for (const TimeShare& share : TimeSharesOf(profile)) {
    const double percent = Percent(share.cycles, profile.window.to - profile.window.from);
    html += fmt::format(
        R"(<tr><td>{}<td class="number">{} cycles<td class="number">{:.1f}%<td width="60%">{})"
        "\n",
        share.name, share.cycles, percent,
        Plot(Box(0, 0, 100, 100, kColours.back()) + Box(0, 0, percent, 100, kColours.front())));
  }
  return html + "</table>\n";
}

std::string WholeRunPlot(const StageProfile& stage, uint64_t working) {
  std::string shapes;
  double x = 0;
  for (size_t activity = 0; activity < stage.cycles.size(); ++activity) {
    const double width = Percent(stage.cycles[activity], working);
    shapes += Box(x, 0, width, 100, kColours[activity],
                  fmt::format("{} {:.1f}%", kActivityNames[activity], width));
    x += width;
  }
  return Plot(shapes);
}

std::string OverTimePlot(const StageProfile& stage) {
  std::string shapes = Box(0, 0, 100, 100, kColours.back());
  const double width = Percent(1, stage.slices.size());
  for (size_t index = 0; index < stage.slices.size(); ++index) {
    const ActivityCycles& slice = stage.slices[index];
    const uint64_t cycles = std::accumulate(slice.begin(), slice.end(), uint64_t{0});
    double y = 100;
    for (size_t activity = 0; activity + 1 < slice.size(); ++activity) {
      if (slice[activity] == 0) continue;
      const double height = Percent(slice[activity], cycles);
      y -= height;
      shapes +=
          Box(Percent(index, stage.slices.size()), y, width + 0.02, height, kColours[activity]);
    }
  }
  return Plot(shapes);
}

std::string StageSection(const Profile& profile) {
  std::string html = R"(<h2>Stages</h2><p class="note">)";
  for (size_t activity = 0; activity + 1 < kColours.size(); ++activity) {
    html += fmt::format(R"(<span class="key" style="background:{}"></span><b>{}</b>: {}<br>)",
                        kColours[activity], kActivityNames[activity], kMeanings[activity]);
  }
  html += fmt::format(
      R"(</p><table><tr><th><th><th width="17%">All {} working cycles<th class="number">Occupied)"
      R"(<th width="36%">Over time, with idle time left out<div class="axis"><span>cycle {}</span>)"
      R"(<span>{}</span></div><th>Mostly)"
      "\n",
      profile.working, profile.slice_starts.front(), profile.window.to - 1);
  std::optional<unsigned> host;
  for (const StageProfile& stage : profile.stages) {
    if (!IsUsed(stage, profile.working)) continue;
    const bool first = std::exchange(host, stage.host) != stage.host;
    html += fmt::format(R"(<tr{}><td>{}<td>{}<td>{}<td class="number">{:.0f}%<td>{})"
                        R"(<td class="reason">{})"
                        "\n",
                        first ? R"( class="first")" : "",
                        first ? fmt::format("host {}", stage.host) : "", Escaped(stage.name),
                        WholeRunPlot(stage, profile.working),
                        Percent(stage.occupied(), profile.working), OverTimePlot(stage),
                        Escaped(MainReasonOf(stage, profile.working)));
  }
  return html + "</table>\n";
}

std::string LatencySection(const LatencyProfile& latency) {
  const uint64_t scale = latency.total.Percentile(99);

  std::string html = fmt::format(
      R"(<h2>Latency of {}</h2><p class="note">In cycles since the step before. The dark bar is )"
      R"(the median, and the light one the 99th percentile.</p><table><tr><th>Step)"
      R"(<th class="number">Median<th class="number">90%<th class="number">99%)"
      R"(<th class="number">Longest<th width="55%"><div class="axis"><span>0</span>)"
      "<span>{} cycles</span></div>\n",
      Count(latency.total.count(), latency.operation), scale);
  const auto add = [&](const char* style, const std::string& name, const Distribution& cycles) {
    html += fmt::format(R"(<tr class="{}"><td>{})", style, name);
    for (const double percent : kPercentiles) {
      html += fmt::format(R"(<td class="number">{})", cycles.Percentile(percent));
    }
    const auto bar = [&](double percent, Activity colour) {
      return Box(0, 0, Percent(cycles.Percentile(percent), scale), 100,
                 kColours.at(static_cast<size_t>(colour)));
    };
    html += "<td>" + Plot(bar(99, Activity::kStarved) + bar(50, Activity::kBusy), 16) + "\n";
  };
  for (const LatencyProfile::Row& row : latency.steps) add("", row.name, row.cycles);
  add("total", "all, from posted", latency.total);
  for (const LatencyProfile::Row& row : latency.completion) add("", row.name, row.cycles);
  return html + "</table>\n";
}

}  // namespace

std::string PageOf(const Profile& profile, const std::string& title) {
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
      "<title>Belfry profile of {0}</title>\n<style>{1}</style>\n"
      "<h1>Profile of {0}</h1>\n<p>{2}</p>\n<div class=\"verdict\">",
      Escaped(title), kStyle, RateOf(profile));
  for (const std::string& sentence : VerdictOf(profile)) html += "<p>" + Escaped(sentence) + "</p>";
  html += "</div>\n" + TimeSection(profile);
  if (!profile.stages.empty()) html += StageSection(profile);
  for (const LatencyProfile& latency : profile.latencies) html += LatencySection(latency);
  return html + "</html>\n";
}

}  // namespace belfry::analyze
