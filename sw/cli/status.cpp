#include "sw/cli/status.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "sw/base/ip_address.h"
#include "sw/server/client.h"

namespace belfry::cli {
namespace {

// Asks for the port's lines, or for the next QP's.
struct Describe {
  static constexpr auto kKind = uapi::Kind{2 * static_cast<uint32_t>(uapi::Kind::kFirstExtension)};
  struct Reply {
    uint32_t qpn = 0;
    std::array<char, 512> text{};  // empty after the last QP
  };
  uint32_t after_qpn = 0;
  uint32_t port = 0;  // 1 asks for the port's lines
};

std::string PortLines(Simulation& simulation, unsigned host) {
  const driver::Device& device = simulation.device(host);
  std::string text = "  address " + IpAddress(device.address()).Text();
  if (const auto ipv6 = device.ipv6_address()) text += " and " + ipv6->Text();
  if (device.vlan() != 0) text += fmt::format(" vlan {}", device.vlan());
  text += fmt::format(" guid {:016x}\n", device.guid());
  if (!simulation.links_loaded()) return text + "  guests have the switch\n";
  for (const ntb::PeerStatus& peer : simulation.link(host).Peers()) {
    if (peer.host >= simulation.hosts()) continue;
    text += fmt::format("  link to host {}: {}\n", peer.host, ntb::Name(peer.state));
  }
  const std::vector<uint32_t> ports = simulation.management().ListeningPorts(device);
  if (ports.empty()) return text;
  constexpr size_t kMostShown = 32;
  text += "  rdma_cm listening on";
  for (const uint32_t port : std::span(ports).first(std::min(ports.size(), kMostShown))) {
    text += fmt::format(" {}", port);
  }
  text += ports.size() > kMostShown ? " ...\n" : "\n";
  return text;
}

std::string QpLine(const driver::QpSummary& qp) {
  constexpr std::array kStates{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  const char* type = qp.type == IBV_QPT_UD ? "UD" : (qp.type == IBV_QPT_UC ? "UC" : "RC");
  if (qp.type == IBV_QPT_XRC_SEND || qp.type == IBV_QPT_XRC_RECV) type = "XRC";
  std::string text = fmt::format("  qp {}: {} {}", qp.qpn, type, kStates.at(qp.state));
  if (!qp.peer_ip.unspecified())
    text += fmt::format(" to {} qp {}", qp.peer_ip.Text(), qp.peer_qpn);
  return text + "\n";
}

Describe::Reply Answer(Simulation& simulation, unsigned host, const Describe& request) {
  Describe::Reply reply;
  std::string text;
  if (request.port != 0) {
    text = PortLines(simulation, host);
  } else if (const auto qp = simulation.device(host).QpAfter(request.after_qpn)) {
    reply.qpn = qp->qpn;
    text = QpLine(*qp);
  }
  text.copy(reply.text.data(), reply.text.size() - 1);
  return reply;
}

}  // namespace

void OfferStatus(Simulation& simulation) {
  for (unsigned host = 0; host < simulation.hosts(); ++host) {
    simulation.device(host).AddService(
        Describe::kKind,
        [&simulation, host](driver::Context& /*context*/, std::span<const std::byte> bytes,
                            std::span<std::byte> reply) {
          Describe request;
          if (bytes.size() != sizeof request || reply.size() != sizeof(Describe::Reply))
            return EPROTO;
          std::memcpy(&request, bytes.data(), sizeof request);
          const Describe::Reply answer = Answer(simulation, host, request);
          std::memcpy(reply.data(), &answer, sizeof answer);
          return 0;
        });
  }
}

int PrintStatus(const std::string& socket_path, unsigned host) {
  const auto connection = client::ConnectAt(socket_path, host);
  if (!connection && errno == EBUSY) {
    fmt::print("  a guest has the NIC\n");
    return 0;
  }
  if (!connection) return errno;
  Describe::Reply reply;
  int error = connection->Call(Describe{.port = 1}, reply);
  while (error == 0 && reply.text.front() != '\0') {
    fmt::print("{}", reply.text.data());
    error = connection->Call(Describe{.after_qpn = reply.qpn}, reply);
  }
  return error;
}

}  // namespace belfry::cli
