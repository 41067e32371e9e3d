#include "sw/cli/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <functional>
#include <system_error>

#include "sw/base/failure.h"

namespace belfry::cli {
namespace {

constexpr int kNotFound = 127;

[[noreturn]] void Fail(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// `set_up` runs between fork and exec, so it may make only system calls.
pid_t Spawn(std::vector<std::string>& words, const std::function<void()>& set_up) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const pid_t child = fork();
  if (child < 0) Fail("cannot start a process");
  if (child != 0) return child;
  set_up();
  execvp(pointers[0], pointers.data());
  _exit(kNotFound);
}

int Await(pid_t child) {
  int result = 0;
  while (waitpid(child, &result, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(result) ? kKilledStatus + WTERMSIG(result) : WEXITSTATUS(result);
}

void AwaitReady(int descriptor, short events) {
  pollfd watched{.fd = descriptor, .events = events, .revents = 0};
  poll(&watched, 1, -1);
}

}  // namespace

Process::Process(std::vector<std::string> words, int output, std::span<const int> inherited)
    : pid_(Spawn(words, [&] {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setsid();
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        for (const int descriptor : inherited) fcntl(descriptor, F_SETFD, 0);
      })) {}

Process::~Process() {
  kill(pid_, SIGKILL);
  Await(pid_);
}

Captured Capture(std::vector<std::string> words) {
  auto ends = SocketPair();
  const pid_t child = Spawn(words, [&] { dup2(ends.second.get(), STDOUT_FILENO); });
  ends.second.Close();
  Captured captured;
  for (std::string more; !(more = ReadSome(ends.first.get())).empty();) captured.output += more;
  captured.status = Await(child);
  return captured;
}

std::pair<Descriptor, Descriptor> SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    Fail("cannot make a socket");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor MemoryFile(const std::string& contents) {
  Descriptor file(memfd_create("belfry-guest", MFD_CLOEXEC));
  if (!file.valid() || !WriteAll(file.get(), contents)) Fail("cannot make a file in memory");
  return file;
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (written < 0) AwaitReady(descriptor, POLLOUT);
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::string ReadSome(int descriptor) {
  std::array<char, 16384> buffer{};
  for (;;) {
    const ssize_t got = read(descriptor, buffer.data(), buffer.size());
    if (got >= 0) return {buffer.data(), static_cast<size_t>(got)};
    if (errno != EINTR && errno != EAGAIN) return "";
    AwaitReady(descriptor, POLLIN);
  }
}

}  // namespace belfry::cli
