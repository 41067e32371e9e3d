#include "sw/cli/guest_session.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "sw/base/failure.h"
#include "sw/cli/command.h"
#include "sw/cli/guest_protocol.h"
#include "sw/cli/process.h"
#include "tb/guest/qemu.h"

namespace belfry::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr const char* kQemu = "qemu-system-x86_64";
constexpr int kTimedOut = 124;  // as timeout(1) says it
constexpr size_t kConsoleKept = 4 << 20;
constexpr auto kTick = 1s;

bool InBackground() { return isatty(STDIN_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) != getpgrp(); }

// A command gets a terminal of its own if it would have had the user's.
std::string TerminalSize() {
  winsize size{};
  if (isatty(STDIN_FILENO) == 0 || InBackground() || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) {
    return "";
  }
  return fmt::format("rows {} cols {}", size.ws_row, size.ws_col);
}

// While it exists, every key goes to the guest, Ctrl-C too.
class RawTerminal {
 public:
  RawTerminal() {
    tcgetattr(STDIN_FILENO, &earlier_);
    termios raw = earlier_;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  ~RawTerminal() { tcsetattr(STDIN_FILENO, TCSADRAIN, &earlier_); }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;

 private:
  termios earlier_{};
};

// One of the command's two outputs. QEMU does not pass on the closing of a port, so a mark ends it.
struct Stream {
  int destination = -1;
  Descriptor socket = {};
  std::string held = {};  // what may be the start of the mark
  bool ended = false;

  // False if the destination takes no more.
  bool Pass(const std::string& more, std::string_view mark) {
    held += more;
    size_t clear = held.find(mark);
    ended = clear != std::string::npos;
    if (!ended) {
      clear = held.size() - std::min(held.size(), mark.size());
      while (!mark.starts_with(std::string_view(held).substr(clear))) ++clear;
    }
    const bool written = WriteAll(destination, std::string_view(held).substr(0, clear));
    held.erase(0, clear);
    return written;
  }
};

class Session {
 public:
  Session(int simulator, const GuestOptions& options, server::Signals& signals)
      : simulator_(simulator), options_(options), signals_(signals) {}

  GuestResult Run(const GuestImage& image) {
    job_.folder = std::filesystem::current_path();
    job_.terminal = TerminalSize();
    std::random_device random;
    job_.end_mark = fmt::format("\036belfry{:08x}{:08x}", random(), random());
    StartQemu(image);
    while (!ended_) Step();
    terminal_.reset();
    qemu_.reset();
    while (console_.valid()) ReadConsole();
    return std::move(result_);
  }

 private:
  // Returns QEMU's end.
  int Connect(Descriptor& ours) {
    auto [near, far] = SocketPair();
    ours = std::move(near);
    return inherited_.emplace_back(std::move(far)).get();
  }

  tb::GuestSockets AskSimulator() {
    guest_protocol::Request request{.function = static_cast<uint32_t>(options_.function)};
    std::vector<Descriptor> ends;
    tb::GuestSockets sockets{.ecam = Connect(ends.emplace_back()),
                             .qtest = Connect(ends.emplace_back()),
                             .monitor = Connect(ends.emplace_back())};
    for (const unsigned host : options_.hosts) {
      request.hosts |= 1U << host;
      sockets.functions.push_back({host, Connect(ends.emplace_back())});
    }
    protocol::Send(simulator_, protocol::BytesOf(request), {}, NumbersOf(ends));
    const std::string reply = guest_protocol::Hear(simulator_);
    if (reply.empty()) throw InputError("the simulator has ended");
    if (!reply.starts_with(guest_protocol::kAccepted)) {
      throw InputError(reply.substr(guest_protocol::kRefused.size()));
    }
    job_.neighbours = LinesOf(reply.substr(guest_protocol::kAccepted.size()));
    return sockets;
  }

  void StartQemu(const GuestImage& image) {
    tb::QemuMachine machine{.kernel = image.kernel,
                            .memory_mib = options_.memory_mib,
                            .folder = job_.folder,
                            .simulator = AskSimulator(),
                            .console = Connect(console_),
                            .control = Connect(control_),
                            .input = Connect(input_),
                            .output = Connect(streams_[0].socket),
                            .error = Connect(streams_[1].socket)};
    machine.initrd = inherited_.emplace_back(MemoryFile(InitrdOf(image, options_, job_))).get();
    machine.mcfg = inherited_.emplace_back(MemoryFile(tb::McfgTable())).get();
    std::vector<std::string> words = tb::QemuArguments(machine);
    words.insert(words.begin(), kQemu);
    qemu_.emplace(words, machine.console, NumbersOf(inherited_));
    inherited_.clear();
  }

  static std::vector<int> NumbersOf(const std::vector<Descriptor>& descriptors) {
    std::vector<int> numbers(descriptors.size());
    std::ranges::transform(descriptors, numbers.begin(), &Descriptor::get);
    return numbers;
  }

  void Step() {
    const bool reading = started_ && input_open_ && unsent_.empty();
    std::array<pollfd, 8> watched{{{signals_.descriptor(), POLLIN, 0},
                                   {simulator_, POLLIN, 0},
                                   {control_.get(), POLLIN, 0},
                                   {streams_[0].ended ? -1 : streams_[0].socket.get(), POLLIN, 0},
                                   {streams_[1].ended ? -1 : streams_[1].socket.get(), POLLIN, 0},
                                   {reading ? STDIN_FILENO : -1, POLLIN, 0},
                                   {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                   {console_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), std::chrono::milliseconds(kTick).count());
    const auto& [signal, simulator, control, output, error, typed, input, console] = watched;
    if (signal.revents != 0) ReadSignals();
    if (simulator.revents != 0) ReadSimulator();
    if (control.revents != 0) ReadControl();
    if (output.revents != 0) ReadStream(streams_[0]);
    if (error.revents != 0) ReadStream(streams_[1]);
    if (typed.revents != 0) ReadInput();
    if (input.revents != 0) SendInput();
    if (console.revents != 0) ReadConsole();
    if (status_ && streams_[0].ended && streams_[1].ended) {
      End(*status_, started_ ? "" : "the guest could not load its drivers");
    }
    if (!console_.valid()) End(kFailed, WhyQemuEnded());
    CountTime();
  }

  void End(int status, const std::string& failure = {}) {
    if (std::exchange(ended_, true)) return;
    result_.status = status;
    result_.failure = failure;
  }

  [[nodiscard]] const char* WhyQemuEnded() const {
    if (result_.console.find("Kernel panic") != std::string::npos) return "the guest panicked";
    return started_ ? "the guest stopped before its command had ended" : "the guest did not start";
  }

  // By ticks, so that time in which this process was stopped or blocked does not count.
  void CountTime() {
    if (Clock::now() < next_tick_) return;
    next_tick_ = Clock::now() + kTick;
    if (++silent_ticks_ > options_.patience_seconds) {
      End(kFailed, fmt::format("the guest hangs: it has given no sign of life for {} s",
                               options_.patience_seconds));
    }
    // A probe that waits for ever lets the rest of the guest give signs of life.
    if (!started_ && ++loading_ticks_ > 2 * options_.patience_seconds) {
      End(kFailed, fmt::format("the guest hangs: its drivers have not loaded within {} s",
                               2 * options_.patience_seconds));
    }
    if (started_ && options_.timeout_seconds != 0 && ++command_ticks_ > options_.timeout_seconds) {
      End(kTimedOut, fmt::format("the command did not end within {} s", options_.timeout_seconds));
    }
  }

  void ReadSignals() {
    while (const auto caught = signals_.Next()) End(kKilledStatus + caught->number);
  }

  void ReadSimulator() {
    const std::string message = guest_protocol::Hear(simulator_);
    End(kFailed, message.empty() ? "the simulator has ended"
                                 : message.substr(guest_protocol::kRefused.size()));
  }

  void ReadControl() {
    const std::string more = ReadSome(control_.get());
    if (more.empty()) control_.Close();
    for (const char letter : more) {
      if (letter == '\n') Obey(std::exchange(control_line_, {}));
      if (letter != '\n' && letter != '\r') control_line_ += letter;
    }
  }

  void Obey(const std::string& line) {
    constexpr std::string_view kStatus = "status ";
    silent_ticks_ = 0;
    if (line == "failed") status_ = kFailed;
    if (line.starts_with(kStatus)) status_ = std::strtol(&line[kStatus.size()], nullptr, 10);
    if (line == guest_protocol::kStarted) {
      started_ = true;
      if (!job_.terminal.empty()) terminal_.emplace();
      if (InBackground()) CloseInput();
    }
    if (line == guest_protocol::kStarted || line.starts_with(guest_protocol::kLink)) {
      guest_protocol::Say(simulator_, line);
    }
  }

  void ReadStream(Stream& stream) {
    const std::string more = ReadSome(stream.socket.get());
    if (more.empty()) return stream.socket.Close();
    if (stream.Pass(more, job_.end_mark)) return;
    if (errno != EPIPE) throw InputError("cannot write the command's output");
    End(kKilledStatus + SIGPIPE);
  }

  void ReadInput() {
    unsent_ = ReadSome(STDIN_FILENO);
    if (unsent_.empty()) CloseInput();
  }

  void CloseInput() {
    input_open_ = false;
    shutdown(input_.get(), SHUT_WR);
  }

  void SendInput() {
    const ssize_t sent =
        send(input_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
    if (sent >= 0 || errno == EAGAIN) return;
    unsent_.clear();
    CloseInput();
  }

  void ReadConsole() {
    std::string more = ReadSome(console_.get());
    if (more.empty()) console_.Close();
    if (options_.show_console) WriteAll(STDERR_FILENO, more);
    std::erase(more, '\r');
    std::string& console = result_.console;
    console += more;
    if (console.size() > 2 * kConsoleKept) console.erase(0, console.size() - kConsoleKept);
  }

  int simulator_;
  const GuestOptions& options_;
  server::Signals& signals_;
  GuestJob job_;
  std::vector<Descriptor> inherited_;  // until QEMU has them
  Descriptor console_;
  Descriptor control_;
  Descriptor input_;
  std::array<Stream, 2> streams_{{{.destination = STDOUT_FILENO}, {.destination = STDERR_FILENO}}};
  std::optional<Process> qemu_;
  std::optional<RawTerminal> terminal_;

  std::string control_line_;
  std::string unsent_;  // of the standard input
  bool input_open_ = true;
  bool started_ = false;
  uint64_t loading_ticks_ = 0;
  std::optional<int> status_;
  bool ended_ = false;
  Clock::time_point next_tick_;
  uint64_t silent_ticks_ = 0;
  uint64_t command_ticks_ = 0;
  GuestResult result_;
};

}  // namespace

void CheckQemu() {
  const Captured version = Capture({kQemu, "--version"});
  if (version.status != 0) {
    throw InputError(fmt::format("a guest needs {}: install the package qemu-system-x86", kQemu));
  }
  tb::CheckQemuVersion(version.output);
}

GuestResult RunGuest(int simulator, const GuestImage& image, const GuestOptions& options,
                     server::Signals& signals) {
  return Session(simulator, options, signals).Run(image);
}

}  // namespace belfry::cli
