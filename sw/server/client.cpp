#include "sw/server/client.h"

#include <sys/syscall.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "sw/base/environment.h"

namespace belfry::client {
namespace {

using protocol::Answer;
using protocol::Ask;
using protocol::Operation;

// What is no number gives one that no host has.
std::optional<unsigned> NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || text[0] == '\0') return std::nullopt;
  unsigned number = UINT_MAX;
  std::from_chars(text, text + std::strlen(text), number);
  return number;
}

}  // namespace

std::optional<unsigned> ShownHost() {
  if (const auto host = NumberIn(protocol::kHostVariable)) return host;
  const unsigned hosts = NumberIn(protocol::kSpreadVariable).value_or(0);
  if (hosts == 0) return std::nullopt;
  // Slurm's comes last, because the ranks of an mpirun inside a Slurm job all inherit the same one.
  for (const char* const variable :
       {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const auto rank = NumberIn(variable)) return *rank % hosts;
  }
  return std::nullopt;
}

int AskForDevices(std::string_view socket_path,
                  std::span<protocol::ListedDevice, kMaxDevices> into) {
  const Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return -1;
  const Answer answer = Ask(socket.get(), Operation::kList, 0, {}, std::as_writable_bytes(into));
  if (answer.error == 0) return static_cast<int>(answer.bytes / sizeof into[0]);
  errno = answer.error;
  return -1;
}

int ListDevices(std::vector<DeviceEntry>& devices) {
  devices.clear();
  const std::string path = Variable(protocol::kSocketVariable);
  const std::optional<unsigned> only = ShownHost();
  const int error = path.empty() ? 0 : ListDevicesAt(path, devices);
  std::erase_if(devices, [&](const DeviceEntry& device) { return only && only != device.host; });
  return error;
}

int ListDevicesAt(const std::string& socket_path, std::vector<DeviceEntry>& devices) {
  devices.clear();
  std::array<protocol::ListedDevice, kMaxDevices> listed{};
  const int count = AskForDevices(socket_path, listed);
  if (count < 0) return errno;
  for (unsigned host = 0; host < static_cast<unsigned>(count); ++host) {
    const std::string name = "belfry" + std::to_string(host);
    devices.push_back({host, name, listed.at(host).guid});
  }
  return 0;
}

int DescribeDevice(const std::string& socket_path, unsigned host, std::string& line) {
  const Descriptor socket = protocol::Dial(socket_path);
  if (!socket.valid()) return errno;
  line.resize(uapi::kMaxMessageBytes);
  const Answer answer =
      Ask(socket.get(), Operation::kStatus, host, {}, std::as_writable_bytes(std::span(line)));
  line.resize(answer.bytes);
  return answer.error;
}

std::unique_ptr<uapi::Connection> Connect(unsigned host) {
  return ConnectAt(Variable(protocol::kSocketVariable), host);
}

void ReportListening() {
  const char* const variable = std::getenv(protocol::kListenVariable);  // NOLINT(concurrency-*)
  if (variable == nullptr || variable[0] == '\0') return;
  const int saved = errno;
  std::array<char, sizeof(sockaddr_un::sun_path)> name{};
  const size_t length = std::string_view(variable).copy(&name[1], name.size() - 1);
  const protocol::SocketAddress address({name.data(), 1 + length});
  Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  syscall(SYS_sendto, socket.get(), "", 1, MSG_NOSIGNAL, address.get(), address.size());
  socket.Close();
  errno = saved;
}

}  // namespace belfry::client
