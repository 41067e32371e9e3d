// XRC domains, and the target QPs that processes share through them.
#include <fcntl.h>

#include <algorithm>
#include <iterator>

#include "sw/driver/state.h"

namespace belfry::driver {
namespace {

XrcDomain& DomainFor(DeviceState& device, const uapi::OpenXrcd& request) {
  XrcDomain domain;
  if (request.has_file != 0) {
    domain.file.emplace(request.file_device, request.file_inode);
    for (auto& [id, other] : device.xrc_domains) {
      if (other.file != domain.file) continue;
      Require((request.flags & O_EXCL) == 0);
      return other;
    }
    Require((request.flags & O_CREAT) != 0, EAGAIN);
  }
  domain.id = device.xrc_domains.NextNumber();
  return device.xrc_domains.Add(domain.id, domain);
}

}  // namespace

uapi::Handle Serve(Context& context, const uapi::OpenXrcd& request) {
  DeviceState& device = context.device();
  const uint32_t id = device.xrcds.NextNumber();
  XrcDomain& domain = DomainFor(device, request);
  device.xrcds.Add(id, {.owner = &context, .id = id, .domain = Use(domain)});
  device.Trace("open_xrcd", "domain={}", domain.id);
  return {id};
}

void Serve(Context& context, const uapi::CloseXrcd& request) {
  DeviceState& device = context.device();
  const Xrcd& xrcd = device.xrcds.Owned(context, request.xrcd);
  Require(xrcd.users == 0, EBUSY);
  const XrcDomain& domain = *xrcd.domain.get();
  device.xrcds.Remove(request.xrcd);
  if (domain.users == 0) device.xrc_domains.Remove(uint32_t{domain.id});
}

void Serve(Context& context, const uapi::OpenQp& request) {
  DeviceState& device = context.device();
  Xrcd& xrcd = device.xrcds.Owned(context, request.xrcd);
  Qp* const qp = device.qps.Find(QueueIndex(request.qpn));
  Require(qp != nullptr && qp->qpn() == request.qpn && qp->xrc_target() &&
          &qp->xrc_domain() == xrcd.domain.get());
  qp->openers.push_back({Use(xrcd), {request.cookie, {}}});
}

void CloseXrcTargets(Context& context) {
  DeviceState& device = context.device();
  const auto is_its = [&](const Opener& opener) { return opener.xrcd->owner == &context; };
  for (auto next = device.qps.begin(); next != device.qps.end();) {
    Qp& qp = (next++)->second;
    for (const Opener& opener : qp.openers) {
      if (is_its(opener)) context.DiscardEvents(opener.events);
    }
    if (qp.openers.empty() || !std::ranges::all_of(qp.openers, is_its)) {
      qp.openers.remove_if(is_its);
      continue;
    }
    qp.openers.erase(std::next(qp.openers.begin()), qp.openers.end());
    try {
      Serve(context, uapi::DestroyQp{.qpn = qp.qpn(), .cookie = qp.openers.front().events.cookie});
    } catch (const Refusal&) {
      device.qps.Remove(uint32_t{qp.index});
    }
  }
}

bool XrcTargetReaches(DeviceState& device, const Qp& target, const Pd& pd) {
  return std::any_of(device.srqs.begin(), device.srqs.end(), [&](const auto& entry) {
    const Srq& srq = entry.second;
    return srq.xrcd && srq.xrcd->domain.get() == &target.xrc_domain() && srq.pd.get() == &pd;
  });
}

}  // namespace belfry::driver
