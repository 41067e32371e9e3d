#include "tb/check/reporter.h"

#include <fmt/core.h>

namespace belfry::check {

void Reporter::Fail(unsigned host, Place place, uint64_t cycle, const roce::PacketView* packet,
                    std::string text) {
  tb::FailureSite site;
  if (packet != nullptr) {
    site = RequesterOf(*packet);
    text += site.requester_qpn == 0
                ? fmt::format(" (PSN {:#x}, to QP {})", packet->psn, packet->qpn)
                : fmt::format(" (PSN {:#x} of host {}, QP {})", packet->psn, site.requester_host,
                              site.requester_qpn);
  }
  site.place = place;
  environment_.FailAt(host, site, cycle, text);
}

tb::FailureSite Reporter::RequesterOf(const roce::PacketView& packet) const {
  tb::FailureSite site{.psn = packet.psn};
  for (unsigned host = 0; host < devices_.size(); ++host) {
    const DeviceState& device = *devices_[host];
    if (!device.HasAddress(packet.response() ? packet.destination() : packet.source())) continue;
    site.requester_host = host;
    if (packet.response() || packet.datagram()) {
      site.requester_qpn = packet.response() ? packet.qpn : packet.source_qpn;
    } else {
      device.ForEachQpTo(
          packet.destination_ip, packet.qpn, cycle(),
          [&](uint32_t index, const QpConfig& /*config*/) { site.requester_qpn = QpnOf(index); });
    }
  }
  return site;
}

}  // namespace belfry::check
