// The application's end of the simulator's socket. `belfry run` names the socket in BELFRY_SOCKET,
// and with BELFRY_HOST limits a program to one device. Everything here is thread-safe, throws only
// std::bad_alloc, and is no cancellation point unless it waits for an event.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sw/driver/connection.h"
#include "sw/server/protocol.h"

namespace belfry::client {

struct DeviceEntry {
  unsigned host = 0;
  std::string name;
  uint64_t guid = 0;  // in host order
};

// The one host whose device this process sees, or nothing for all. It does not allocate.
std::optional<unsigned> ShownHost();

inline constexpr unsigned kMaxDevices = 64;

// Fills in every device of the simulator that listens there. Returns their number, or -1 with errno
// set. It neither allocates nor locks.
int AskForDevices(std::string_view socket_path,
                  std::span<protocol::ListedDevice, kMaxDevices> into);

// Returns 0 or an errno value. Without BELFRY_SOCKET the list is empty.
int ListDevices(std::vector<DeviceEntry>& devices);
// Every device of the simulator that listens there, whatever the environment says.
int ListDevicesAt(const std::string& socket_path, std::vector<DeviceEntry>& devices);
// The port's state and the objects alive, as "name=value name=value".
int DescribeDevice(const std::string& socket_path, unsigned host, std::string& line);

// Returns null and sets errno on failure.
std::unique_ptr<uapi::Connection> Connect(unsigned host);
std::unique_ptr<uapi::Connection> ConnectAt(const std::string& socket_path, unsigned host);

// These four take any descriptor, and neither allocate nor lock.

// Nothing unless it is one of ours. Keeps errno.
std::optional<protocol::PipeKind> KindOf(int descriptor, uint32_t* inode = nullptr);
// A channel's handle, or 0.
uint32_t ChannelOf(int descriptor);
// As Channel::Wait.
int ReadEvent(int descriptor, uapi::Event& event);
// What a read that found the end of the file should give. A channel ends with its simulator.
ssize_t ReadPastEnd(int descriptor, std::span<std::byte> into);

// Tells `belfry run --pair` that the server now listens. Keeps errno, and neither allocates nor
// locks.
void ReportListening();

}  // namespace belfry::client
