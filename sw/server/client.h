// The application's end of the simulator's socket. `belfry run` names the socket in BELFRY_SOCKET,
// and with BELFRY_HOST limits a program to one device. Everything here is thread-safe, throws only
// std::bad_alloc, and maps its memory by raw system calls, past any interposed mmap.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sw/driver/connection.h"

namespace belfry::client {

struct DeviceEntry {
  unsigned host = 0;
  std::string name;
  uint64_t guid = 0;       // host order
  std::string sysfs_path;  // a folder that holds board_id
};

// Returns 0 or an errno value. Without BELFRY_SOCKET the list is empty.
int ListDevices(std::vector<DeviceEntry>& devices);
// Every device of the simulator that listens there, whatever the environment says.
int ListDevicesAt(const std::string& socket_path, std::vector<DeviceEntry>& devices);
// The port's state and the objects alive, as "name=value name=value".
int DescribeDevice(const std::string& socket_path, unsigned host, std::string& line);

// Returns null and sets errno on failure. In the child of a fork the connection is dead and its
// rings are blank private memory, so nothing that it does reaches the parent's queues.
std::unique_ptr<uapi::Connection> Connect(unsigned host);
std::unique_ptr<uapi::Connection> ConnectAt(const std::string& socket_path, unsigned host);

// Tells `belfry run --pair` that the server now listens. Keeps errno.
void ReportListening();

}  // namespace belfry::client
