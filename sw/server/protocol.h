// What passes between an application and the simulator: messages on a Unix packet socket, and
// doorbells in shared memory.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "sw/base/descriptor.h"
#include "sw/base/ip_address.h"
#include "sw/driver/uapi.h"

namespace belfry::protocol {

inline constexpr const char* kSocketVariable = "BELFRY_SOCKET";
inline constexpr const char* kHostVariable = "BELFRY_HOST";
// The number of hosts over which `belfry run --spread` deals the ranks.
inline constexpr const char* kSpreadVariable = "BELFRY_SPREAD";
// The name of an abstract datagram socket, on which `belfry run --pair` awaits the server.
inline constexpr const char* kListenVariable = "BELFRY_LISTEN_REPORT";

enum class Operation : uint32_t {
  kList,         // the reply is a ListedDevice for each host
  kOpen,         // argument: host. Brings the client's memory. The reply is an Opened
  kCall,         // argument: uapi::Kind. The request follows
  kMapRing,      // argument: ring. The reply brings its memory
  kOpenChannel,  // argument: uapi::ChannelKind. The reply brings the read end of a pipe
  kWake,         // has no reply
  kStatus,       // argument: host. The reply is a line of text
  // From the child of a fork, on the socket that it has inherited. Brings a new socket, and has no
  // reply. The new one shares this one's context, and takes a kOpen or a kClose.
  kFork,
  // The reply comes once the context has ended, unless a relative holds it. It is EBUSY if events
  // may still reach the client. Argument: as for Connection::Close.
  kClose,
};

// `version` stays first in every version, and a mismatch is answered with EPROTONOSUPPORT.
struct Header {
  uint32_t version = uapi::kVersion;
  Operation operation = Operation::kWake;
  uint32_t argument = 0;
  uint32_t reply_bytes = 0;
};

using Status = int32_t;  // heads a reply: 0 or an errno value

// It brings a DoorbellQueue.
struct Opened {
  uint32_t may_trace = 0;  // the simulator may trace the client
};

struct ListedDevice {
  uint64_t guid = 0;
  uint32_t address = 0;
  uint32_t reserved = 0;
  IpAddress ipv6;  // unspecified if it has none
};

// Every descriptor that stands for one of the kernel's files is the read end of a pipe, whose mode
// says what it is. So dup, fork and close need no bookkeeping. A channel's handle is its inode.
enum class PipeKind : mode_t { kCompletion, kAsync, kManagement, kDevice, kEnded };

constexpr PipeKind PipeKindOf(uapi::ChannelKind kind) { return static_cast<PipeKind>(kind); }
// No other pipe has a use for the sticky bit.
constexpr mode_t ModeOf(PipeKind kind) {
  return S_IFIFO | S_ISVTX | S_IRUSR | static_cast<mode_t>(kind);
}

// An event in a pipe is what Linux would give: all of a uapi::Event, or only its cookie.
constexpr size_t EventBytes(PipeKind kind) {
  return kind == PipeKind::kAsync ? sizeof(uapi::Event) : sizeof(uapi::Event::cookie);
}

struct DoorbellQueue {
  static constexpr uint32_t kEntries = 16384;
  struct Entry {
    std::atomic<uint64_t> offset;
    std::atomic<uint64_t> value;
  };

  alignas(64) std::atomic<uint32_t> produced;
  alignas(64) std::atomic<uint32_t> consumed;
  // The simulator sets it and then looks at `produced` again. A client that finds it set after
  // adding an entry clears it and sends kWake.
  std::atomic<uint32_t> sleeping;
  alignas(64) std::array<Entry, kEntries> entries;
};

inline constexpr size_t kMaxDescriptors = 8;

struct Received {
  ssize_t bytes = 0;  // 0 at the end, and negative with errno set; EMSGSIZE if it did not fit
  std::array<Descriptor, kMaxDescriptors> descriptors;
  bool lacks_descriptors = false;  // this process has too many open files to take them all
};

// Both go on after a signal, and nothing here is a cancellation point. A message is `head`, then
// `body`.
bool Send(int socket, std::span<const std::byte> head, std::span<const std::byte> body = {},
          std::span<const int> descriptors = {});
Received Receive(int socket, std::span<std::byte> head, std::span<std::byte> body);

struct Answer {
  int error = 0;
  bool lost = false;  // the simulator has gone, or has dropped us
  size_t bytes = 0;
  Descriptor descriptor;
};

// A client's request, and its reply.
Answer Ask(int socket, Operation operation, uint32_t argument,
           std::span<const std::byte> request = {}, std::span<std::byte> reply = {},
           std::span<const int> descriptors = {});

template <typename T>
std::span<std::byte> BytesOf(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

class SocketAddress {
 public:
  // A path that begins with a zero byte is abstract.
  explicit SocketAddress(std::string_view path);

  [[nodiscard]] bool fits() const { return size_ != 0; }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_ = 0;
};

// The process at the other end, or -1.
pid_t PeerProcess(int socket);
// The same, but -1 also if it belongs to another user.
pid_t PeerOfSameUser(int socket);
// Invalid, with errno set, unless a simulator of this user answers.
Descriptor Dial(std::string_view path);

}  // namespace belfry::protocol
