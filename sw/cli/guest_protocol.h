// What passes between `belfry guest` and a simulator, on a Unix packet socket: one request, and
// then messages of text. The guest has its functions until the socket closes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "sw/server/protocol.h"
#include "tb/host/function_owner.h"

namespace belfry::cli::guest_protocol {

inline constexpr uint32_t kVersion = 1;

// It brings the sockets of the ECAM proxy, of qtest, of the monitor, and of each host's proxy.
struct Request {
  uint32_t version = kVersion;
  uint32_t function = 0;  // a tb::Function
  uint32_t hosts = 0;     // a bit for each
};
inline constexpr size_t kFixedSockets = 3;

// From the simulator. A line of "ADDRESS MAC" follows for each host that a NIC can reach.
inline constexpr std::string_view kAccepted = "accepted\n";
// The cause follows. It may also come later, and ends the guest.
inline constexpr std::string_view kRefused = "refused ";
// From the guest, whose own words they are. `belfry-link` adds "HOST down" or "HOST up".
inline constexpr std::string_view kStarted = "started";
inline constexpr std::string_view kLink = "link ";

inline std::string SocketBeside(const std::string& simulator) { return simulator + "-guests"; }

inline bool Say(int socket, std::string_view text) {
  return protocol::Send(socket, std::as_bytes(std::span(text)));
}

// Empty once the other end has gone.
inline std::string Hear(int socket) {
  std::string text(1024, '\0');
  const ssize_t bytes =
      protocol::Receive(socket, std::as_writable_bytes(std::span(text)), {}).bytes;
  text.resize(bytes > 0 ? static_cast<size_t>(bytes) : 0);
  return text;
}

}  // namespace belfry::cli::guest_protocol
