#include "sw/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "tb/options.h"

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

}  // namespace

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
