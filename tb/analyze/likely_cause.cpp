#include "tb/analyze/likely_cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "sw/workloads/kit.h"
#include "tb/analyze/decode.h"
#include "tb/analyze/log.h"
#include "tb/record/replay.h"

namespace belfry::analyze {
namespace {

struct Place {
  const char* name;
  Block block;
};

// By tb::FailureSite::Place.
constexpr auto kPlaces = std::to_array<Place>({
    {"DMA read", Block::kTransmitter},
    {"outgoing frame", Block::kTransmitter},
    {"incoming frame", Block::kSwitch},
    {"DMA write", Block::kReceiver},
    {"CQE", Block::kCqeWriter},
    {"EQE", Block::kEqGenerator},
});

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The last step in which the hardware moved its data, or failing that any.
uint64_t DataCycleOf(const Request& request) {
  for (const StepKind kind : {StepKind::kPayloadWritten, StepKind::kCqe, StepKind::kRequestSent}) {
    if (const uint64_t cycle = request.LastCycleOf(kind); cycle != 0) return cycle;
  }
  return request.reason_cycle;
}

}  // namespace

std::optional<LocatedSite> ReadFailureSite(tb::ChunkReader& record) {
  std::optional<LocatedSite> found;
  tb::ReadEvents(record, [&](const tb::Event& event) {
    if (event.kind != tb::EventKind::kFailureSite) return true;
    const auto site = Load<tb::FailureSite>(event.bytes);
    if (site.place < kPlaces.size()) found = {event.a, event.host, site};
    return false;
  });
  return found;
}

bool IsOfPacket(const tb::FailureSite& site, const Step& step, const Request& request) {
  return !request.receive && request.host == site.requester_host &&
         request.qpn == site.requester_qpn && step.psn == site.psn;
}

CauseFinder::CauseFinder(tb::ChunkReader& record) : site_(ReadFailureSite(record)) {
  tb::ReadEvents(record, [&](const tb::Event& event) {
    if (event.kind == tb::EventKind::kFailure) ReadMessage(std::string(event.text()), event.a);
    return event.kind != tb::EventKind::kFailure;
  });
}

void CauseFinder::ReadMessage(const std::string& message, uint64_t cycle) {
  static const std::regex kLabel(R"(host (\d), QP (\d{1,8})(, (request|receive) (\d{1,18}))?)");
  message_ = message;
  static const std::regex kDue(R"((?:due|no progress) since cycle (\d{1,18}))");
  static const std::regex kWaited(R"(has waited (\d{1,18}) cycles)");
  std::smatch match;
  if (std::regex_search(message, match, kWaited)) {
    due_since_ = cycle - std::min<uint64_t>(cycle, std::stoull(match[1]));
  }
  if (std::regex_search(message, match, kDue)) due_since_ = std::stoull(match[1]);
  if (!std::regex_search(message, match, kLabel)) return;
  mention_ = {.host = static_cast<unsigned>(std::stoul(match[1])),
              .qpn = static_cast<uint32_t>(std::stoul(match[2])),
              .receive = match[4] == "receive"};
  if (match[3].matched) mention_->number = std::stoull(match[5]);
}

void CauseFinder::OnStep(const Step& step, const Request* request) {
  if (request == nullptr || request->receive) return;
  if (step.kind == StepKind::kPosted) {
    last_posted_.at(step.host) = std::max(last_posted_.at(step.host), step.cycle);
  }
  if (!site_ || !IsOfPacket(site_->site, step, *request)) return;
  // A PSN comes round again.
  std::string name = fmt::format("{} ({})", request->Label(), request->title);
  if (name != site_request_) site_steps_.clear();
  site_request_ = std::move(name);
  site_steps_.push_back(step);
}

void CauseFinder::OnRequest(const Request& request) {
  const bool same_qp = mention_ && mention_->host == request.host && mention_->qpn == request.qpn;
  const bool named =
      same_qp && mention_->number == request.number && mention_->receive == request.receive;
  if (request.outcome == Outcome::kSucceeded) {
    last_success_ = std::max(last_success_, DataCycleOf(request));
    if (named) mentioned_ = {.cycle = DataCycleOf(request)};
    return;
  }
  if (IsUnusedReceive(request) && !named) return;
  const LikelyCause cause{.text = ProblemOf(request), .cycle = request.reason_cycle};
  if (named) mentioned_ = cause;
  if (request.outcome == Outcome::kFailed) {
    last_failed_ = {cause, request.host, request.LastCycleOf(StepKind::kCqe)};
    if (NamesStatusOf(request) && (same_qp || !mention_)) last_with_named_status_ = last_failed_;
  } else if (request.outcome == Outcome::kUnfinished) {
    if (!oldest_unfinished_ || cause.cycle < oldest_unfinished_->cycle) oldest_unfinished_ = cause;
  } else if (Contains(request.reason, " waited for ") &&
             (!last_torn_down_ || last_torn_down_->cycle != cause.cycle)) {
    last_torn_down_ = cause;
  }
}

// "expected X, got Y" names an error that was wanted, so what follows "got" decides.
bool CauseFinder::NamesStatusOf(const Request& request) const {
  const size_t got = message_.rfind(" got ");
  const std::string_view text =
      std::string_view(message_).substr(got == std::string::npos ? 0 : got);
  const auto status = static_cast<ibv_wc_status>(request.status);
  return Contains(text, workloads::StatusName(status)) || Contains(text, ibv_wc_status_str(status));
}

bool CauseFinder::NothingPostedAfter(const FailedRequest& failed) const {
  // Software goes on posting until it polls the error.
  return last_posted_.at(failed.host) <= failed.reported;
}

LikelyCause CauseFinder::CauseAtSite(const LocatedSite& found) const {
  const Place& place = kPlaces.at(found.site.place);
  LikelyCause cause{.block = place.block, .cycle = found.cycle};
  if (site_request_.empty()) return cause;
  cause.text =
      fmt::format("{}: the packet with PSN {:#x} first went wrong in host {}'s {}, at cycle {}",
                  site_request_, found.site.psn, found.host, place.name, found.cycle);
  return cause;
}

std::optional<LikelyCause> CauseFinder::CauseOfWaiting(const EndState& end) const {
  if (end.stalls.empty()) {
    if (oldest_unfinished_) return oldest_unfinished_;
    // A program that gives up waiting tears its QPs down, and does nothing more.
    return last_torn_down_ && last_torn_down_->cycle >= last_success_ ? last_torn_down_
                                                                      : std::nullopt;
  }
  const Finding first = std::ranges::min(end.stalls, {}, &Finding::cycle);
  LikelyCause cause{.text = first.text, .cycle = first.cycle};
  if (first.block != Block::kHarness) cause.block = first.block;
  return cause;
}

LikelyCause CauseFinder::Conclude(const EndState& end) const {
  if (site_ && (site_->in_payload() || end.violations.empty())) return CauseAtSite(*site_);
  if (!end.violations.empty()) {
    const Finding& first = end.violations.front();
    return {Located(first), first.block, first.cycle};
  }
  if (!end.failure) {
    if (last_failed_ && NothingPostedAfter(*last_failed_)) return last_failed_->cause;
    if (const auto waiting = CauseOfWaiting(end)) return *waiting;
    return {.cycle = last_failed_ ? last_failed_->cause.cycle : std::nullopt};
  }

  LikelyCause unexplained{.cycle = due_since_.value_or(end.failure->cycle)};
  if (end.failure_is_exact) {
    if (end.failure->block != Block::kHarness) unexplained.block = end.failure->block;
    return unexplained;
  }
  if (last_with_named_status_ && (mention_ || NothingPostedAfter(*last_with_named_status_))) {
    return last_with_named_status_->cause;
  }
  if (mentioned_) return *mentioned_;
  if (message_.starts_with("stuck")) {
    return CauseOfWaiting(end).value_or(unexplained);
  }
  // Ctrl-C always leaves requests unfinished, but not channels stuck.
  if (message_.starts_with("interrupted") && !end.stalls.empty()) {
    return CauseOfWaiting(end).value_or(unexplained);
  }
  return unexplained;
}

std::string CauseFinder::PacketHistory() const {
  if (!site_ || site_request_.empty()) return "";
  std::string text = fmt::format("\nThe fault is in {}.\n", CauseAtSite(*site_).text);
  for (const Step& step : site_steps_) text += TextOf(step);
  return text;
}

std::string ProblemOf(const Request& request) {
  const std::string subject = fmt::format("{}: {}", request.Label(), request.title);
  switch (request.outcome) {
    case Outcome::kFlushed:
      return fmt::format("{} was flushed, because {}", subject, request.reason);
    case Outcome::kUnfinished:
      return fmt::format("{} waits for {}; its last step was at cycle {}", subject, request.reason,
                         request.reason_cycle);
    default:
      return fmt::format("{} {}", subject, request.reason);
  }
}

bool IsUnusedReceive(const Request& request) {
  return request.receive && request.outcome == Outcome::kUnfinished &&
         request.LastCycleOf(StepKind::kCqe) == 0;
}

std::string Located(const Finding& finding) {
  return fmt::format("{}, cycle {}: {}", Name(finding.block), finding.cycle, finding.text);
}

}  // namespace belfry::analyze
