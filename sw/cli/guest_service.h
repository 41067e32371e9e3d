// Lends a simulation's PCI functions to guests. Belfry's own driver lets go of a function while a
// guest has it, and takes it up again, after a reset, once the guest has gone.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/cli/guest_protocol.h"
#include "sw/cli/simulation.h"
#include "sw/server/server.h"
#include "tb/guest/guest.h"

namespace belfry::cli {

class GuestService {
 public:
  // Listens beside the server's socket. It may outlive the server.
  GuestService(Simulation& simulation, server::Server& server, const std::string& socket_path,
               bool schedule_link_faults);

 private:
  struct Client {
    Descriptor socket;
    tb::Function function = tb::Function::kNic;
    std::vector<unsigned> hosts = {};
    protocol::Received request = {};  // holds QEMU's sockets
    std::unique_ptr<tb::Guest> guest = {};
    std::vector<unsigned> links_down = {};
  };

  void Accept();
  void Admit(Client& client);
  // Why it cannot have its functions, or nothing.
  [[nodiscard]] std::string Obstacle(const Client& client) const;
  void Lend(Client& client);
  [[nodiscard]] std::string Neighbours() const;
  void ServeQemu(Client& client, int socket);
  void Listen(Client& client);
  void TakeBack(Client& client);
  void Drop(Client& client);

  Simulation& simulation_;
  server::Server& server_;
  bool schedule_link_faults_;
  Descriptor listener_;
  std::list<Client> clients_;
};

}  // namespace belfry::cli
