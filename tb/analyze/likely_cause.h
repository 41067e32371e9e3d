// Chooses the one thing to blame for a failure. Tests provoke errors on purpose, so a request is
// blamed only if something links it to the failure.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tb/analyze/tracker.h"
#include "tb/core/event.h"
#include "tb/options.h"

namespace belfry::analyze {

// Where a check of the harness saw the fault that ended a run.
struct LocatedSite {
  uint64_t cycle = 0;
  unsigned host = 0;
  tb::FailureSite site;

  [[nodiscard]] bool in_payload() const { return site.place <= tb::FailureSite::kDmaWrite; }
};
std::optional<LocatedSite> ReadFailureSite(tb::ChunkReader& record);
// Whether the step is one of the packet that the site names.
bool IsOfPacket(const tb::FailureSite& site, const Step& step, const Request& request);

struct LikelyCause {
  std::string text;
  std::optional<Block> block;
  std::optional<uint64_t> cycle;
};

class CauseFinder final : public Listener {
 public:
  explicit CauseFinder(tb::ChunkReader& record);

  void OnStep(const Step& step, const Request* request) override;
  void OnRequest(const Request& request) override;

  // Call these once the whole record has been tracked.
  [[nodiscard]] LikelyCause Conclude(const EndState& end) const;
  // A paragraph with the steps of the packet in which a check saw its fault, or nothing.
  [[nodiscard]] std::string PacketHistory() const;

 private:
  // What the failure's message names.
  struct Mention {
    unsigned host = 0;
    uint32_t qpn = 0;
    std::optional<uint64_t> number;
    bool receive = false;
  };
  struct FailedRequest {
    LikelyCause cause;
    unsigned host = 0;
    uint64_t reported = 0;  // the cycle of its CQE
  };

  void ReadMessage(const std::string& message, uint64_t cycle);
  [[nodiscard]] bool NamesStatusOf(const Request& request) const;
  [[nodiscard]] bool NothingPostedAfter(const FailedRequest& failed) const;
  [[nodiscard]] LikelyCause CauseAtSite(const LocatedSite& found) const;
  [[nodiscard]] std::optional<LikelyCause> CauseOfWaiting(const EndState& end) const;

  std::string message_;
  std::optional<Mention> mention_;
  std::optional<uint64_t>
      due_since_;  // the message says that something has been awaited since then
  std::optional<LocatedSite> site_;

  std::string site_request_;
  std::vector<Step> site_steps_;
  std::optional<LikelyCause> mentioned_;
  std::optional<FailedRequest> last_failed_;
  std::optional<FailedRequest> last_with_named_status_;
  std::optional<LikelyCause> oldest_unfinished_;
  std::optional<LikelyCause> last_torn_down_;  // while it waited
  std::array<uint64_t, tb::kMaxHosts> last_posted_{};
  uint64_t last_success_ = 0;
};

// A line on a request that did not succeed: why it failed, or what it waits for.
std::string ProblemOf(const Request& request);
// It is posted, and no message has come for it.
bool IsUnusedReceive(const Request& request);
// Such as "CQE writer, cycle 7: host 0 wrote...".
std::string Located(const Finding& finding);

}  // namespace belfry::analyze
