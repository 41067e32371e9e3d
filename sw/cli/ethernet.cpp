#include "sw/cli/ethernet.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "sw/server/protocol.h"
#include "sw/workloads/workload.h"

namespace belfry::cli {
namespace {

constexpr size_t kLengthBytes = 4;
constexpr size_t kLongestFrame = 65536 + 4096;  // QEMU's
// About what the hardware takes in one turn, so that a backlog stays with the sender.
constexpr size_t kReadBytes = 4096;
constexpr int kPatienceMs = 1000;

}  // namespace

EthernetCable::EthernetCable(tb::System& system, const std::string& path)
    : system_(system), socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const protocol::SocketAddress address(path);
  errno = ENAMETOOLONG;
  if (!address.fits() || connect(socket_.get(), address.get(), address.size()) != 0) {
    throw InputError(fmt::format(
        "--ethernet: cannot connect to {}: {}; QEMU must be listening there, by -netdev "
        "stream,server=on,addr.type=unix,addr.path=...",
        path, std::generic_category().message(errno)));
  }
  system_.hooks().on_ethernet_frame = [this](unsigned sender, std::span<const uint8_t> frame) {
    if (sender == kEthernetHost) Send(frame);
  };
}

EthernetCable::~EthernetCable() { system_.hooks().on_ethernet_frame = nullptr; }

void EthernetCable::Receive() {
  if (!socket_.valid()) return;
  std::array<uint8_t, kReadBytes> bytes{};
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return Unplug("the other end has closed the socket");
  arrived_.insert(arrived_.end(), bytes.begin(), bytes.begin() + count);
  std::span<const uint8_t> rest = arrived_;
  while (rest.size() >= kLengthBytes) {
    uint32_t length = 0;
    std::memcpy(&length, rest.data(), kLengthBytes);
    length = ntohl(length);
    if (length > kLongestFrame)
      return Unplug("the other end does not speak QEMU's stream protocol");
    if (rest.size() < kLengthBytes + length) break;
    if (length != 0) system_.InjectEthernetFrame(kEthernetHost, rest.subspan(kLengthBytes, length));
    rest = rest.subspan(kLengthBytes + length);
  }
  arrived_.erase(arrived_.begin(), arrived_.end() - std::ssize(rest));
}

// An end that has stopped reading is waited for once. After that its frames are lost.
void EthernetCable::Send(std::span<const uint8_t> frame) {
  SendUnsent();
  if (!socket_.valid() || !unsent_.empty()) return;
  const auto length =
      std::bit_cast<std::array<uint8_t, kLengthBytes>>(htonl(static_cast<uint32_t>(frame.size())));
  unsent_.assign(length.begin(), length.end());
  unsent_.insert(unsent_.end(), frame.begin(), frame.end());
  pollfd watched{.fd = socket_.get(), .events = POLLOUT, .revents = 0};
  do {
    SendUnsent();
  } while (!unsent_.empty() && poll(&watched, 1, kPatienceMs) > 0);
}

void EthernetCable::SendUnsent() {
  if (unsent_.empty()) return;
  const ssize_t count = send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (count >= 0) {
    unsent_.erase(unsent_.begin(), unsent_.begin() + count);
  } else if (errno != EAGAIN && errno != EINTR) {
    Unplug("the other end has closed the socket");
  }
}

void EthernetCable::Unplug(const char* cause) {
  fmt::print(stderr, "belfry: --ethernet: {}; its frames are now lost\n", cause);
  socket_.Close();
  unsent_.clear();
}

IpAddress ParseAddress(const std::string& option, const std::string& text) {
  constexpr uint32_t kFirstMulticast = 0xe0000000;
  const IpAddress ip = IpAddress::Parse(text).value_or(IpAddress{});
  // Neither 0.0.0.0/8 nor ::/96, which has the loopback address, is a port's.
  if (ip.ipv6() ? ip.multicast() || ip.prefix == IpAddress::Prefix{}
                : ip.low >> 24 == 0 || ip.low >= kFirstMulticast) {
    throw InputError(
        fmt::format("{} takes a unicast IPv4 or IPv6 address, not '{}'", option, text));
  }
  return ip;
}

}  // namespace belfry::cli
