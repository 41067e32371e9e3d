#include "sw/cm/mad_layer.h"

#include "sw/driver/refusal.h"

namespace belfry::cm {

MadLayer::MadLayer(Port& port) : port_(port) {
  port_.OnReceive([this](const Mad& mad, const MadAddress& from) { Dispatch(mad, from); });
}

MadLayer::~MadLayer() { port_.OnReceive(nullptr); }

MadAgent* MadLayer::ServerOf(const MadClass& mad_class) const {
  for (const auto& [id, agent] : agents_) {
    if (agent->served_ == mad_class) return agent;
  }
  return nullptr;
}

void MadLayer::Dispatch(const Mad& mad, const MadAddress& from) {
  if (mad.Get(field::kBaseVersion) != kBaseVersion) {
    ++unclaimed_;
  } else if (mad.Get<bool>(field::kResponse)) {
    const auto requester = agents_.find(static_cast<uint32_t>(mad.Get(field::kTransaction) >> 32));
    if (requester == agents_.end() || !requester->second->TakeResponse(mad, from)) ++unclaimed_;
  } else if (const MadAgent* const server = ServerOf(ClassOf(mad))) {
    const MadHandler handler = server->handler_;  // it may destroy its agent
    handler(mad, from);
  } else {
    ++unclaimed_;
    const auto method = mad.Get<Method>(field::kMethod);
    if (method == Method::kGet || method == Method::kSet) {
      port_.Send(ResponseTo(mad, MadStatus::kUnsupported), from);
    }
  }
}

MadAgent::MadAgent(MadLayer& layer) : layer_(layer), id_(++layer.last_agent_) {
  layer_.agents_[id_] = this;
}

MadAgent::MadAgent(MadLayer& layer, const MadClass& served, MadHandler handler) : MadAgent(layer) {
  driver::Require(layer.ServerOf(served) == nullptr, EADDRINUSE);
  served_ = served;
  handler_ = std::move(handler);
}

MadAgent::~MadAgent() { layer_.agents_.erase(id_); }

void MadAgent::SendRequest(Mad request, const MadAddress& to, hal::Duration timeout,
                           ResponseHandler handler) {
  const uint32_t number = ++last_request_;
  pending_[number] = {ClassOf(request), to.ip, std::move(handler),
                      layer_.port_.StartTimer(timeout, [this, number] { Close(number, nullptr); })};
  Send(request.Set(field::kTransaction, Transaction(number)), to);
}

bool MadAgent::TakeResponse(const Mad& response, const MadAddress& from) {
  const auto pending = pending_.find(response.Get<uint32_t>(field::kTransaction));
  if (pending == pending_.end() || pending->second.ip != from.ip ||
      pending->second.mad_class.number != ClassOf(response).number) {
    return false;
  }
  Close(pending->first, &response);
  return true;
}

void MadAgent::Close(uint32_t number, const Mad* response) {
  const auto pending = pending_.extract(number);
  pending.mapped().handler(response);
}

}  // namespace belfry::cm
