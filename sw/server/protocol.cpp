#include "sw/server/protocol.h"

#include <cerrno>
#include <cstring>

namespace belfry::protocol {
namespace {

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

iovec PartOf(std::span<const std::byte> bytes) {
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

}  // namespace

bool Send(int socket, std::span<const std::byte> head, std::span<const std::byte> body,
          std::span<const int> descriptors) {
  std::array parts{PartOf(head), PartOf(body)};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  Control control;
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

Received Receive(int socket, std::span<std::byte> head, std::span<std::byte> body) {
  std::array parts{PartOf(head), PartOf(body)};
  Control control;
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  Received received;
  while ((received.bytes = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0) {
    if (errno != EINTR) return received;
  }
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t i = 0; i < (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int); ++i) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + i * sizeof number, sizeof number);
      received.descriptors.at(i) = Descriptor(number);
    }
  }
  if ((message.msg_flags & MSG_TRUNC) != 0) {
    received.bytes = -1;
    errno = EMSGSIZE;
  }
  return received;
}

SocketAddress::SocketAddress(std::string_view path) {
  address_.sun_family = AF_UNIX;
  if (path.size() >= sizeof address_.sun_path) return;
  path.copy(address_.sun_path, path.size());
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
}

pid_t PeerOfSameUser(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return known && peer.uid == geteuid() ? peer.pid : -1;
}

Descriptor Dial(std::string_view path) {
  const SocketAddress address(path);
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!socket.valid()) return socket;
  int error = address.fits() ? EINTR : ENAMETOOLONG;
  while (error == EINTR)
    error = connect(socket.get(), address.get(), address.size()) == 0 ? 0 : errno;
  // Whoever listens is about to be given all of this process's memory.
  if (error == 0 && PeerOfSameUser(socket.get()) < 0) error = EACCES;
  if (error != 0) {
    socket.Close();
    errno = error;
  }
  return socket;
}

}  // namespace belfry::protocol
