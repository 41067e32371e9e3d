#include "sw/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "sw/base/failure.h"
#include "tb/options.h"
#include "tb/record/output_folder.h"

namespace belfry::cli {
namespace {

constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
constexpr const char* kClearLine = "\r\033[K";

volatile std::sig_atomic_t caught = 0;

void SetHandlers(void (*handler)(int)) {
  for (const int signal : kSignals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = handler;
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

struct Stream {
  int descriptor = -1;
  int error = 0;
};

Stream standard_output{STDOUT_FILENO};
Stream standard_error{STDERR_FILENO};

// It never reports an error, because fmt would throw from wherever the program happened to print.
ssize_t WriteStream(void* cookie, const char* data, size_t size) {
  Stream& stream = *static_cast<Stream*>(cookie);
  for (size_t done = 0; done < size && stream.error == 0;) {
    const ssize_t written = write(stream.descriptor, data + done, size - done);
    if (written >= 0) {
      done += static_cast<size_t>(written);
    } else if (errno != EINTR) {
      stream.error = errno;
    }
  }
  if (stream.error == EPIPE && !tb::OutputFolder::AnyOpen()) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  return static_cast<ssize_t>(size);
}

std::FILE* Guarded(Stream& stream, int buffering) {
  std::FILE* const file = fopencookie(&stream, "w", {.write = WriteStream});
  std::setvbuf(file, nullptr, buffering, 0);
  return file;
}

}  // namespace

void GuardOutputStreams() {
  // Unlike SIG_IGN, a handler is not passed on to the programs that we start.
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, [](int) {}) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  stdout = Guarded(standard_output, isatty(STDOUT_FILENO) != 0 ? _IOLBF : _IOFBF);
  stderr = Guarded(standard_error, _IONBF);
}

void FlushStandardOutput() {
  std::fflush(stdout);
  if (standard_output.error == 0 || standard_output.error == EPIPE) return;
  throw InputError(
      fmt::format("cannot write the standard output: {}", std::strerror(standard_output.error)));
}

Terminal::Terminal() : is_terminal_(isatty(STDERR_FILENO) != 0) {
  caught = 0;
  SetHandlers([](int signal) { caught = signal; });
}

Terminal::~Terminal() {
  SetHandlers(SIG_DFL);
  if (shown_) std::fputs(kClearLine, stderr);
}

void Terminal::Look(uint64_t cycle, uint64_t evaluated) {
  if (const int signal = caught; signal != 0) {
    caught = 0;
    throw Interrupted(signal);
  }
  if (!is_terminal_) return;
  const Clock::time_point now = Clock::now();
  const double seconds = std::chrono::duration<double>(now - last_time_).count();
  if (seconds < 1) return;
  fmt::print(stderr, "{}cycle {} ({:.3f} ms), {} evaluated, {:.0f} a second", kClearLine, cycle,
             static_cast<double>(cycle * tb::kNanosecondsPerCycle) / 1e6, evaluated,
             static_cast<double>(evaluated - last_evaluated_) / seconds);
  shown_ = true;
  last_time_ = now;
  last_evaluated_ = evaluated;
}

}  // namespace belfry::cli
