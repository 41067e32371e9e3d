#include "sw/server/protocol.h"

#include <sys/syscall.h>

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

ucred CredentialsOf(int socket) {
  ucred peer{.pid = -1};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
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
  while (syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) < 0) {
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
  while ((received.bytes = syscall(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC)) < 0) {
    // A reset is reported once, ahead of what the other end said before it hung up.
    if (errno != EINTR && errno != ECONNRESET) return received;
  }
  received.lacks_descriptors = (message.msg_flags & MSG_CTRUNC) != 0;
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

Answer Ask(int socket, Operation operation, uint32_t argument, std::span<const std::byte> request,
           std::span<std::byte> reply, std::span<const int> descriptors) {
  Header header{.operation = operation,
                .argument = argument,
                .reply_bytes = static_cast<uint32_t>(reply.size())};
  Status status = 0;
  Received received;
  // A simulator that turns us away says why, and may hang up before we have asked.
  if (Send(socket, BytesOf(header), request, descriptors) || errno == EPIPE ||
      errno == ECONNRESET) {
    received = Receive(socket, BytesOf(status), reply);
  }
  if (received.bytes < std::ssize(BytesOf(status))) return {.error = EIO, .lost = true};
  return {.error = received.lacks_descriptors ? EMFILE : status,
          .bytes = static_cast<size_t>(received.bytes) - sizeof status,
          .descriptor = std::move(received.descriptors[0])};
}

SocketAddress::SocketAddress(std::string_view path) {
  address_.sun_family = AF_UNIX;
  if (path.size() >= sizeof address_.sun_path) return;
  path.copy(address_.sun_path, path.size());
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
}

pid_t PeerProcess(int socket) { return CredentialsOf(socket).pid; }

pid_t PeerOfSameUser(int socket) {
  const ucred peer = CredentialsOf(socket);
  return peer.uid == geteuid() ? peer.pid : -1;
}

Descriptor Dial(std::string_view path) {
  const SocketAddress address(path);
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!socket.valid()) return socket;
  int error = address.fits() ? EINTR : ENAMETOOLONG;
  while (error == EINTR) {
    error = syscall(SYS_connect, socket.get(), address.get(), address.size()) == 0 ? 0 : errno;
  }
  // Whoever listens is about to be given all of this process's memory.
  if (error == 0 && PeerOfSameUser(socket.get()) < 0) error = EACCES;
  if (error != 0) {
    socket.Close();
    errno = error;
  }
  return socket;
}

}  // namespace belfry::protocol
