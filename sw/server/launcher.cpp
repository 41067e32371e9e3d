#include "sw/server/launcher.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "sw/base/environment.h"
#include "sw/base/failure.h"
#include "sw/server/executable.h"
#include "sw/server/folder.h"
#include "sw/server/protocol.h"

namespace belfry::server {
namespace {

constexpr const char* kLibraryName = "libbelfry-preload.so";
constexpr const char* kServerAddress = "127.88.0.1";
constexpr unsigned kGraceSeconds = 5;

std::string ErrorText(int error) { return std::generic_category().message(error); }

std::string Resolved(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  return realpath(path.c_str(), buffer.data()) == nullptr ? "" : buffer.data();
}

bool IsProgram(const std::string& path) {
  struct stat status {};
  if (access(path.c_str(), X_OK) != 0 || stat(path.c_str(), &status) != 0) return false;
  errno = EISDIR;
  return !S_ISDIR(status.st_mode);
}

// Done ahead of the spawn, so that a mistyped command costs no start of the simulator.
std::string FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (IsProgram(name)) return name;
    throw InputError(fmt::format("cannot run {}: {}", name, ErrorText(errno)));
  }
  const std::string folders = Variable("PATH", "/usr/bin:/bin") + ":";
  for (size_t start = 0, end = 0; (end = folders.find(':', start)) != std::string::npos;
       start = end + 1) {
    std::string path = (end == start ? "." : folders.substr(start, end - start)) + "/" + name;
    if (IsProgram(path)) return path;
  }
  throw InputError(fmt::format("cannot run {}: command not found", name));
}

std::string FindLibrary() {
  const std::string program = Resolved("/proc/self/exe");
  const std::string folder = program.substr(0, program.rfind('/'));
  for (const char* place : {"/../lib/", "/../lib/belfry/", "/../lib64/belfry/"}) {
    if (std::string path = Resolved(folder + place + kLibraryName); !path.empty()) return path;
  }
  throw InputError(
      fmt::format("cannot find {} in {}/../lib or {}/../lib/belfry", kLibraryName, folder, folder));
}

// The kernel picks an unused abstract name, so there is no file to remove.
std::string BindAnywhere(const Descriptor& socket) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket.get(), generic, sizeof address.sun_family) != 0 ||
      getsockname(socket.get(), generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  }
  return &address.sun_path[1];
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// An empty value removes the variable.
void Assign(std::vector<std::string>& environment, const std::string& name,
            const std::string& value) {
  std::erase_if(environment,
                [&](const std::string& entry) { return entry.starts_with(name + "="); });
  if (!value.empty()) environment.push_back(name + "=" + value);
}

}  // namespace

Launcher::Launcher(LaunchOptions options, Signals& signals)
    : options_(std::move(options)),
      signals_(signals),
      program_(FindProgram(options_.command.at(0))),
      library_(FindLibrary()) {
  client::ExplainIfUnserved(program_.c_str());
  getrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  // The dynamic loader splits LD_PRELOAD at these, and knows no quoting.
  if (library_.find_first_of(" :") != std::string::npos) {
    library_file_ = Descriptor(open(library_.c_str(), O_RDONLY | O_CLOEXEC));
    library_ = fmt::format("/proc/{}/fd/{}", getpid(), library_file_.get());
  }
}

Launcher::~Launcher() {
  SignalAll(SIGKILL);
  for (const pid_t child : running_) waitpid(child, nullptr, 0);
}

void Launcher::Start(const std::string& socket_path) {
  socket_path_ = socket_path;
  if (!options_.pair) return Spawn(options_.command, options_.host, "");
  listen_report_ = Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  Spawn(options_.command, 0, BindAnywhere(listen_report_));
}

void Launcher::Spawn(std::vector<std::string> arguments, std::optional<unsigned> host,
                     const std::string& listen_report) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  // AddressSanitizer insists on being the first library, for the sake of malloc, which we leave
  // alone.
  Assign(environment, "ASAN_OPTIONS", "verify_asan_link_order=0:" + Variable("ASAN_OPTIONS"));
  const std::string preloaded = Variable("LD_PRELOAD");
  Assign(environment, "LD_PRELOAD", preloaded.empty() ? library_ : preloaded + ":" + library_);
  Assign(environment, protocol::kSocketVariable, socket_path_);
  Assign(environment, protocol::kHostVariable, host ? std::to_string(*host) : "");
  Assign(environment, protocol::kListenVariable, listen_report);
  rlimit own_limit{};
  prlimit(0, RLIMIT_NOFILE, &descriptor_limit_, &own_limit);
  pid_t child = 0;
  const int error = posix_spawn(&child, program_.c_str(), nullptr, nullptr,
                                Pointers(arguments).data(), Pointers(environment).data());
  setrlimit(RLIMIT_NOFILE, &own_limit);
  if (error != 0) throw InputError(fmt::format("cannot run {}: {}", program_, ErrorText(error)));
  running_.push_back(child);
}

std::vector<int> Launcher::descriptors() const {
  return {signals_.descriptor(), listen_report_.get()};  // poll skips an invalid one
}

void Launcher::Advance() {
  while (const auto caught = signals_.Next()) {
    if (caught->number == SIGALRM && next_signal_ != 0) {
      SignalAll(std::exchange(next_signal_, SIGKILL));
      alarm(kGraceSeconds);
    } else if (!caught->from_keyboard) {
      // Ctrl-C is the command's to interpret: a shell or a debugger carries on.
      SignalAll(caught->number);
      listen_report_.Close();
      next_signal_ = SIGKILL;
      alarm(kGraceSeconds);
    }
  }
  Reap();
  char byte = 0;
  if (!finished() && listen_report_.valid() && recv(listen_report_.get(), &byte, 1, 0) >= 0) {
    listen_report_.Close();
    std::vector<std::string> client = options_.command;
    client.emplace_back(kServerAddress);
    Spawn(std::move(client), 1, "");
  }
}

void Launcher::Reap() {
  std::erase_if(running_, [&](pid_t child) {
    int result = 0;
    if (waitpid(child, &result, WNOHANG) != child) return false;
    const int status = WIFSIGNALED(result) ? kKilledStatus + WTERMSIG(result) : WEXITSTATUS(result);
    if (WIFSIGNALED(result) && WTERMSIG(result) != SIGINT && WTERMSIG(result) != SIGPIPE) {
      fmt::print(stderr, "belfry: {} was ended by a signal: {}\n", options_.command[0],
                 strsignal(WTERMSIG(result)));  // NOLINT(concurrency-mt-unsafe)
    }
    if (status_ == 0) status_ = status;
    return true;
  });
  if (finished() && listen_report_.valid() && status_ == 0) {
    fmt::print(stderr, "belfry: {} ended without waiting for a client, so none was started\n",
               options_.command[0]);
    status_ = 1;
  }
  // The other half of a pair may wait for ever for a peer that has failed.
  if (!finished() && status_ != 0) WindDown();
}

void Launcher::WindDown() {
  listen_report_.Close();
  if (next_signal_ != 0) return;
  next_signal_ = SIGTERM;
  alarm(kGraceSeconds);
}

void Launcher::WaitUntilFinished() {
  while (!finished()) {
    std::vector<pollfd> watched;
    for (const int descriptor : descriptors()) watched.push_back({descriptor, POLLIN, 0});
    poll(watched.data(), watched.size(), -1);
    Advance();
  }
}

void Launcher::SignalAll(int number) const {
  for (const pid_t child : running_) kill(child, number);
}

}  // namespace belfry::server
