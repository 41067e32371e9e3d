#include "sw/server/signals.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace belfry::server {
namespace {

volatile std::sig_atomic_t pipe_writer = -1;

void OnSignal(int number, siginfo_t* info, void* /*context*/) {
  const int saved = errno;
  const bool has_key = number == SIGINT || number == SIGQUIT;
  const Signals::Caught caught{number, has_key && info->si_code == SI_KERNEL};
  [[maybe_unused]] const ssize_t written = write(pipe_writer, &caught, sizeof caught);
  errno = saved;
}

}  // namespace

Signals::Signals() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  reader_ = Descriptor(ends[0]);
  writer_ = Descriptor(ends[1]);
  pipe_writer = ends[1];
  struct sigaction action {};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM}) {
    struct sigaction previous {};
    sigaction(number, nullptr, &previous);
    if (number == SIGHUP && previous.sa_handler == SIG_IGN) continue;  // under nohup
    sigaction(number, &action, nullptr);
    previous_.emplace_back(number, previous);
    sigaddset(&handled, number);
  }
  // Whoever started us may have blocked one, and a command's end would then go unseen.
  pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
}

Signals::~Signals() {
  alarm(0);
  for (const auto& [number, previous] : previous_) sigaction(number, &previous, nullptr);
}

std::optional<Signals::Caught> Signals::Next() {
  Caught caught;
  while (read(reader_.get(), &caught, sizeof caught) == sizeof caught) {
    if (caught.number != SIGCHLD) return caught;
  }
  return std::nullopt;
}

}  // namespace belfry::server
