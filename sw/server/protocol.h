// What passes between an application and the simulator: messages on a Unix packet socket, and
// doorbells in shared memory.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "sw/driver/descriptor.h"
#include "sw/driver/uapi.h"

namespace belfry::protocol {

inline constexpr const char* kSocketVariable = "BELFRY_SOCKET";
inline constexpr const char* kHostVariable = "BELFRY_HOST";
// The name of an abstract datagram socket, on which `belfry run --pair` awaits the server.
inline constexpr const char* kListenVariable = "BELFRY_LISTEN_REPORT";

enum class Operation : uint32_t {
  kList,     // the reply is a ListedDevice for each host
  kOpen,     // argument: host. Brings /proc/self and its `mem`; the reply brings a DoorbellQueue
  kCall,     // argument: uapi::Kind. The request follows
  kMapRing,  // argument: ring. The reply brings its memory
  kWatch,    // argument: channel. The reply brings a socket that is readable while events wait
  kWake,     // has no reply
  kStatus,   // argument: host. The reply is a line of text
};

// `version` stays first in every version, and a mismatch is answered with EPROTONOSUPPORT.
struct Header {
  uint32_t version = uapi::kVersion;
  Operation operation = Operation::kWake;
  uint32_t argument = 0;
  uint32_t reply_bytes = 0;
};

using Status = int32_t;  // heads a reply: 0 or an errno value

struct ListedDevice {
  uint64_t guid = 0;
};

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

inline constexpr size_t kMaxDescriptors = 2;

struct Received {
  ssize_t bytes = 0;  // 0 at the end, and negative with errno set; EMSGSIZE if it did not fit
  std::array<Descriptor, kMaxDescriptors> descriptors;
};

// Both go on after a signal. A message is `head`, then `body`.
bool Send(int socket, std::span<const std::byte> head, std::span<const std::byte> body = {},
          std::span<const int> descriptors = {});
Received Receive(int socket, std::span<std::byte> head, std::span<std::byte> body);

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

// The process at the other end, or -1 if it belongs to another user.
pid_t PeerOfSameUser(int socket);
// Invalid, with errno set, unless a simulator of this user answers.
Descriptor Dial(std::string_view path);

}  // namespace belfry::protocol
