// Shares a port's management QP among agents.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "sw/cm/port.h"

namespace belfry::cm {

class MadAgent;

class MadLayer {
 public:
  explicit MadLayer(Port& port);
  // Its agents must have gone.
  ~MadLayer();
  MadLayer(const MadLayer&) = delete;
  MadLayer& operator=(const MadLayer&) = delete;

  [[nodiscard]] Port& port() const { return port_; }
  [[nodiscard]] uint64_t unclaimed() const { return unclaimed_; }

 private:
  friend class MadAgent;

  void Dispatch(const Mad& mad, const MadAddress& from);
  [[nodiscard]] MadAgent* ServerOf(const MadClass& mad_class) const;

  Port& port_;
  std::map<uint32_t, MadAgent*> agents_;
  uint32_t last_agent_ = 0;
  uint64_t unclaimed_ = 0;
};

// A MAD is lent to a handler for the length of the call. Nothing reaches an agent once it is
// destroyed, which its own handlers may do.
class MadAgent {
 public:
  // The response is null if none came in time.
  using ResponseHandler = std::function<void(const Mad* response)>;

  // An agent that only sends requests.
  explicit MadAgent(MadLayer& layer);
  // Also takes a class's unsolicited MADs. Throws Refusal(EADDRINUSE) if another agent has them.
  MadAgent(MadLayer& layer, const MadClass& served, MadHandler handler);
  ~MadAgent();
  MadAgent(const MadAgent&) = delete;
  MadAgent& operator=(const MadAgent&) = delete;

  [[nodiscard]] uint64_t Transaction(uint32_t number) const { return uint64_t{id_} << 32 | number; }
  void Send(const Mad& mad, const MadAddress& to) const { layer_.port_.Send(mad, to); }
  // Fills in the transaction id.
  void SendRequest(Mad request, const MadAddress& to, hal::Duration timeout,
                   ResponseHandler handler);

 private:
  friend class MadLayer;

  struct PendingRequest {
    MadClass mad_class;
    IpAddress ip;
    ResponseHandler handler;
    Timer timer;
  };

  bool TakeResponse(const Mad& response, const MadAddress& from);
  void Close(uint32_t number, const Mad* response);

  MadLayer& layer_;
  uint32_t id_;
  std::optional<MadClass> served_;
  MadHandler handler_;
  std::map<uint32_t, PendingRequest> pending_;
  uint32_t last_request_ = 0;
};

}  // namespace belfry::cm
