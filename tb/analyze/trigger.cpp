#include "tb/analyze/trigger.h"

#include <array>
#include <charconv>
#include <string_view>
#include <utility>

#include "sw/abi/roce.h"
#include "sw/base/failure.h"
#include "tb/analyze/tracker.h"

namespace belfry::analyze {
namespace {

constexpr std::string_view kSignal = "signal:";
constexpr auto kMarks = std::to_array<std::pair<std::string_view, Mark>>({
    {"error-cqe", Mark::kErrorCqe},
    {"nak", Mark::kNak},
    {"retransmission", Mark::kRetransmission},
    {"page-fault", Mark::kPageFault},
    {"assertion", Mark::kAssertion},
    {"link", Mark::kLink},
});

// Takes "KEY" and a 24-bit number from the front of the text.
std::optional<uint32_t> Take(std::string_view& text, std::string_view key) {
  if (!text.starts_with(key)) return std::nullopt;
  const bool hex = text.substr(key.size()).starts_with("0x");
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data() + key.size() + (hex ? 2 : 0),
                                            text.data() + text.size(), value, hex ? 16 : 10);
  if (error != std::errc() || value > roce::kPsnMask) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

class TriggerMatcher final : public Listener {
 public:
  explicit TriggerMatcher(const Trigger& trigger) : trigger_(trigger) {}

  void OnStep(const Step& step, const Request* request) override {
    if (!found_ && trigger_.Matches(step, request)) found_ = step;
  }
  [[nodiscard]] bool done() const override { return found_.has_value(); }
  [[nodiscard]] const std::optional<Step>& found() const { return found_; }

 private:
  const Trigger& trigger_;
  std::optional<Step> found_;
};

}  // namespace

Trigger::Trigger(const std::string& text, unsigned hosts) : text_(text) {
  if (text.starts_with(kSignal)) {
    signal_.emplace(text.substr(kSignal.size()), hosts);
    return;
  }
  std::string names;
  for (const auto& [name, mark] : kMarks) {
    if (name == text) mark_ = mark;
    names += std::string(name) + ", ";
  }
  if (mark_ != Mark::kNone) return;
  std::string_view rest = text;
  qpn_ = Take(rest, "qp=");
  psn_ = Take(rest, ",psn=");
  if (!qpn_ || !rest.empty()) {
    throw InputError("--waves-on takes " + names + "qp=QPN[,psn=PSN] or signal:PATH=VALUE, not '" +
                     text + "'");
  }
}

bool Trigger::Matches(const Step& step, const Request* request) const {
  if (!qpn_) return step.mark == mark_;
  const uint32_t qpn = request != nullptr ? request->qpn : step.qpn;
  return qpn == *qpn_ && step.psn && (!psn_ || step.psn == psn_);
}

std::optional<Step> Trigger::Find(tb::ChunkReader& record, const tb::Progress& progress) const {
  if (signal_) {
    const std::optional<uint64_t> cycle = signal_->Find(record, progress);
    if (!cycle) return std::nullopt;
    return Step{.cycle = *cycle, .host = signal_->host(), .name = text_.substr(kSignal.size())};
  }
  TriggerMatcher matcher(*this);
  TrackRequests(record, matcher);
  return matcher.found();
}

}  // namespace belfry::analyze
