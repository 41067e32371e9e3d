#include "sw/cli/guest_service.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "sw/base/ip_address.h"
#include "sw/driver/nic_regs.h"
#include "tb/guest/fault.h"

namespace belfry::cli {
namespace {

using guest_protocol::Say;
using tb::Function;

void Refuse(int socket, const std::string& cause) {
  Say(socket, std::string(guest_protocol::kRefused) + cause);
}

// 192.0.2.1 and on, as tb/guest/image/bin/belfry-addresses sets them.
constexpr uint32_t AddressInGuest(unsigned host) { return 0xc000'0201 + host; }

std::string MacText(uint64_t mac) {
  std::string text;
  for (int shift = 40; shift >= 0; shift -= 8) text += fmt::format(":{:02x}", mac >> shift & 0xff);
  return text.substr(1);
}

}  // namespace

GuestService::GuestService(Simulation& simulation, server::Server& server,
                           const std::string& socket_path, bool schedule_link_faults)
    : simulation_(simulation),
      server_(server),
      schedule_link_faults_(schedule_link_faults),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const std::string path = guest_protocol::SocketBeside(socket_path);
  const protocol::SocketAddress address(path);
  if (bind(listener_.get(), address.get(), address.size()) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw InputError("cannot listen on " + path + ": " + std::generic_category().message(errno));
  }
  server_.Watch(listener_.get(), [this] { Accept(); });
}

void GuestService::Accept() {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid() || protocol::PeerOfSameUser(socket.get()) < 0) return;
  Client& client = clients_.emplace_back(Client{.socket = std::move(socket)});
  server_.Watch(client.socket.get(),
                [this, &client] { client.guest ? Listen(client) : Admit(client); });
}

void GuestService::Admit(Client& client) {
  guest_protocol::Request request;
  client.request = protocol::Receive(client.socket.get(), protocol::BytesOf(request), {});
  client.function = request.function == 0 ? Function::kNic : Function::kNtb;
  for (unsigned host = 0; host < tb::kMaxHosts; ++host) {
    if ((request.hosts >> host & 1) != 0) client.hosts.push_back(host);
  }
  const auto sockets = std::ranges::count_if(client.request.descriptors, &Descriptor::valid);
  const bool understood =
      client.request.bytes == sizeof request && request.version == guest_protocol::kVersion &&
      std::cmp_equal(sockets, guest_protocol::kFixedSockets + client.hosts.size());
  const std::string obstacle =
      understood ? Obstacle(client) : "the simulator is another version of belfry";
  if (obstacle.empty()) return Lend(client);
  Refuse(client.socket.get(), obstacle);
  Drop(client);
}

std::string GuestService::Obstacle(const Client& client) const {
  for (const unsigned host : client.hosts) {
    if (host >= simulation_.hosts()) {
      return fmt::format("--host {}: the simulator has hosts 0 to {}", host,
                         simulation_.hosts() - 1);
    }
  }
  if (client.function == Function::kNic && simulation_.options().system.vlan != 0) {
    return "the simulator has --vlan, but a guest's NIC sends only untagged frames";
  }
  for (const Client& other : clients_) {
    if (!other.guest) continue;
    if (other.function != client.function) {
      return "another guest has the other --device: the NICs' frames need the switch to themselves";
    }
    const auto both = std::ranges::find_first_of(client.hosts, other.hosts);
    if (both != client.hosts.end()) return fmt::format("another guest has host {}", *both);
  }
  for (unsigned host = 0; host < simulation_.hosts(); ++host) {
    if (!simulation_.device(host).in_use()) continue;
    if (client.function == Function::kNtb) {
      return fmt::format("a program is using host {}'s NIC, whose frames need the switch", host);
    }
    if (std::ranges::count(client.hosts, host) != 0) {
      return fmt::format("a program is using host {}'s NIC: start it with another --host", host);
    }
  }
  return "";
}

void GuestService::Lend(Client& client) {
  const auto& given = client.request.descriptors;
  tb::GuestSockets sockets{
      .ecam = given[0].get(), .qtest = given[1].get(), .monitor = given[2].get()};
  for (const unsigned host : client.hosts) {
    sockets.functions.push_back(
        {host, given.at(guest_protocol::kFixedSockets + sockets.functions.size()).get()});
    if (client.function != Function::kNic) continue;
    driver::Device& device = simulation_.device(host);
    simulation_.management().Stop(device);
    device.Unload();
    device.subnet().AddGuest(AddressInGuest(host), MacOf(device.address()));
  }
  if (client.function == Function::kNtb && simulation_.links_loaded()) simulation_.UnloadLinks();
  client.guest = std::make_unique<tb::Guest>(
      simulation_.system(), client.function, sockets,
      [this](unsigned host) { return MacOf(simulation_.device(host).address()); });
  for (const int socket : client.guest->sockets()) {
    server_.Watch(socket, [this, &client, socket] { ServeQemu(client, socket); });
  }
  Say(client.socket.get(), std::string(guest_protocol::kAccepted) + Neighbours());
}

// To Linux, all of 127.0.0.0/8 is itself.
std::string GuestService::Neighbours() const {
  std::string lines;
  for (unsigned host = 0; host < simulation_.hosts(); ++host) {
    const driver::Device& device = simulation_.device(host);
    if (!device.loaded() || IpAddress(device.address()).loopback()) continue;
    lines += fmt::format("{} {}\n", IpAddress(device.address()).Text(),
                         MacText(MacOf(device.address())));
  }
  return lines;
}

void GuestService::ServeQemu(Client& client, int socket) {
  try {
    if (client.guest->Serve(socket)) return;
  } catch (const tb::GuestFault& fault) {
    Refuse(client.socket.get(), fault.what());
  }
  server_.Unwatch(socket);
}

void GuestService::Listen(Client& client) {
  const std::string message = guest_protocol::Hear(client.socket.get());
  if (message.empty()) {
    TakeBack(client);
    return Drop(client);
  }
  if (message == guest_protocol::kStarted && std::exchange(schedule_link_faults_, false)) {
    simulation_.ScheduleLinkFaults();
  }
  if (!message.starts_with(guest_protocol::kLink)) return;
  const auto host = static_cast<unsigned>(message[guest_protocol::kLink.size()] - '0');
  if (host >= simulation_.hosts()) {
    return Refuse(client.socket.get(), fmt::format("belfry-link: the simulator has hosts 0 to {}",
                                                   simulation_.hosts() - 1));
  }
  const bool up = message.ends_with("up");
  simulation_.SetLinkUp(host, up);
  std::erase(client.links_down, host);
  if (!up) client.links_down.push_back(host);
}

void GuestService::TakeBack(Client& client) {
  for (const int socket : client.guest->sockets()) server_.Unwatch(socket);
  for (const unsigned host : client.links_down) simulation_.SetLinkUp(host, true);
  // Other guests learn that this one has gone as they would of a machine that is switched off.
  const auto set_links = [&](bool up) {
    if (client.function != Function::kNtb) return;
    for (const unsigned host : client.hosts) simulation_.SetLinkUp(host, up);
  };
  set_links(false);
  client.guest->Reset();
  client.guest.reset();
  set_links(true);
  if (client.function == Function::kNic) {
    for (const unsigned host : client.hosts) {
      simulation_.device(host).subnet().RemoveGuest(AddressInGuest(host));
      // The guest's reset has turned MSI-X off, and Belfry's driver has no configuration space.
      simulation_.host(host).nic().Write64(nic_regs::msix_function::kOffset, 0);
      simulation_.device(host).Load();
    }
    simulation_.management().Start();
  } else if (std::ranges::none_of(clients_,
                                  [](const Client& any) { return any.guest != nullptr; })) {
    simulation_.LoadLinks();
  }
}

void GuestService::Drop(Client& client) {
  server_.Unwatch(client.socket.get());
  clients_.remove_if([&](const Client& other) { return &other == &client; });
}

}  // namespace belfry::cli
