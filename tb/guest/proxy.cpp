#include "tb/guest/proxy.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "tb/guest/fault.h"

namespace belfry::tb {
namespace {

// QEMU 7's messages, in this machine's byte order.
enum Command : uint8_t {
  kMapRam,
  kAnswer,
  kWriteConfig,
  kReadConfig,
  kWriteBar,
  kReadBar,
  kSetInterruptFiles,  // of no use without KVM
  kReset,
};

constexpr size_t kMostFiles = 8;
constexpr size_t kInterruptFiles = 2;

struct Header {
  uint32_t command = 0;
  uint32_t padding = 0;
  uint64_t size = 0;
};

struct RamMap {
  std::array<uint64_t, kMostFiles> addresses;
  std::array<uint64_t, kMostFiles> sizes;
  std::array<uint64_t, kMostFiles> file_offsets;
};

struct ConfigAccess {
  uint32_t offset;
  uint32_t value;
  uint32_t size;
};

struct BarAccess {
  uint64_t address;
  uint64_t value;
  uint32_t size;
  uint8_t is_memory;
};

struct Answer {
  Header header{.command = kAnswer, .size = sizeof(uint64_t)};
  uint64_t value = 0;
};

template <typename T>
T Decode(std::span<const std::byte> bytes) {
  T value{};
  if (bytes.size() != sizeof value) {
    throw GuestFault(fmt::format("QEMU sent a message of {} bytes, where {} belong", bytes.size(),
                                 sizeof value));
  }
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

bool Proxy::Serve() {
  if (!Receive()) return false;
  while (received_.size() >= sizeof(Header)) {
    const auto header = Decode<Header>(std::span(received_).first(sizeof(Header)));
    if (header.size > sizeof(RamMap)) {
      throw GuestFault(fmt::format("QEMU sent a message of {} bytes", header.size));
    }
    const size_t whole = sizeof header + header.size;
    if (received_.size() < whole) break;
    if (const auto value =
            Execute(header.command, std::span(received_).subspan(sizeof header, header.size))) {
      const Answer answer{.value = *value};
      // QEMU waits for each answer, so there is room unless it has gone.
      if (send(socket_, &answer, sizeof answer, MSG_NOSIGNAL | MSG_DONTWAIT) != sizeof answer) {
        return false;
      }
    }
    received_.erase(received_.begin(), received_.begin() + static_cast<ptrdiff_t>(whole));
  }
  if (files_.size() > kMostFiles) throw GuestFault("QEMU sent files that no message asks for");
  return true;
}

bool Proxy::Receive() {
  std::array<std::byte, sizeof(Header) + sizeof(RamMap)> bytes{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  iovec part{bytes.data(), bytes.size()};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t got = recvmsg(socket_, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  received_.insert(received_.end(), bytes.begin(), bytes.begin() + got);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message); rights && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      std::memcpy(&files_.emplace_back(), CMSG_DATA(rights) + at, sizeof(int));
    }
  }
  return true;
}

std::optional<uint64_t> Proxy::Execute(uint32_t command, std::span<const std::byte> payload) {
  switch (command) {
    case kMapRam:
      MapRam(payload);
      return std::nullopt;
    case kWriteConfig:
    case kReadConfig:
      return AccessConfig(command == kWriteConfig, payload);
    case kWriteBar:
    case kReadBar:
      return AccessMemory(command == kWriteBar, payload);
    case kSetInterruptFiles:
      CloseFiles(kInterruptFiles);
      return std::nullopt;
    case kReset:
      function_.Reset();
      return 0;
    default:
      throw GuestFault(fmt::format("QEMU sent the unknown command {}", command));
  }
}

uint64_t Proxy::AccessConfig(bool write, std::span<const std::byte> payload) {
  const auto [offset, value, size] = Decode<ConfigAccess>(payload);
  if (!PciFunction::IsConfigAccess(offset, size)) return write ? 0 : UINT32_MAX;
  if (!write) return function_.ReadConfig(offset, size);
  function_.WriteConfig(offset, size, value);
  return 0;
}

uint64_t Proxy::AccessMemory(bool write, std::span<const std::byte> payload) {
  const auto [address, value, size, is_memory] = Decode<BarAccess>(payload);
  if (size == 0 || size > sizeof value) {
    throw GuestFault(fmt::format("QEMU sent an access of {} bytes", size));
  }
  if (is_memory == 0) return write ? 0 : UINT64_MAX;
  if (!write) return function_.ReadMemory(address, size);
  function_.WriteMemory(address, size, value);
  return 0;
}

void Proxy::MapRam(std::span<const std::byte> payload) {
  const auto map = Decode<RamMap>(payload);
  std::vector<GuestRam::Part> parts;
  for (size_t index = 0; index < kMostFiles && map.sizes[index] != 0; ++index) {
    if (index == files_.size()) throw GuestFault("the files of the guest's RAM did not arrive");
    parts.push_back(
        {map.addresses[index], map.sizes[index], map.file_offsets[index], files_[index]});
  }
  if (ram_ != nullptr) ram_->Map(parts);
  CloseFiles(parts.size());
}

void Proxy::CloseFiles(size_t count) {
  for (count = std::min(count, files_.size()); count != 0; --count) {
    close(files_.front());
    files_.pop_front();
  }
}

}  // namespace belfry::tb
