#include "tb/regress/child.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "tb/analyze/text.h"

namespace belfry::regress {
namespace {

constexpr std::string_view kComplaint = "belfry: ";
constexpr std::string_view kFailedAt = "belfry: failed at cycle ";
constexpr off_t kLongestLog = 16384;
constexpr int kCannotRun = 127;

[[noreturn]] void ThrowSystemError(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

[[noreturn]] void Become(const std::string& program, std::vector<std::string>& words, int log,
                         unsigned time_limit) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  alarm(time_limit);
  execvp(program.c_str(), argv.data());
  fmt::print(stderr, "{}cannot run {}: {}\n", kComplaint, words[0], std::strerror(errno));
  _exit(kCannotRun);
}

Ending Run(const std::string& program, std::vector<std::string> words, unsigned time_limit) {
  const auto start = std::chrono::steady_clock::now();
  const int log = memfd_create("log", MFD_CLOEXEC);
  if (log < 0) ThrowSystemError("memfd_create");
  const pid_t child = fork();
  if (child < 0) ThrowSystemError("fork");
  if (child == 0) Become(program, words, log, time_limit);

  Ending ending;
  while (waitpid(child, &ending.status, 0) < 0) {
    if (errno != EINTR) ThrowSystemError("waitpid");
    ending.interrupted = true;
    kill(child, SIGTERM);
  }
  ending.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ending.log.resize(static_cast<size_t>(std::min(lseek(log, 0, SEEK_END), kLongestLog)));
  if (pread(log, ending.log.data(), ending.log.size(), 0) < 0) ThrowSystemError("pread");
  close(log);
  return ending;
}

std::optional<uint64_t> NumberAfter(const std::string& log, std::string_view words) {
  const size_t found = log.find(words);
  if (found == std::string::npos) return std::nullopt;
  return std::strtoull(&log[found + words.size()], nullptr, 10);
}

}  // namespace

bool Ending::timed_out() const { return WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM; }

std::string Ending::Cause() const {
  if (timed_out()) return "over the time limit";
  if (WIFSIGNALED(status))
    return fmt::format("the simulator died: {}", strsignal(WTERMSIG(status)));
  size_t start = log.find(kFailedAt);
  if (start != std::string::npos) start = log.find(": ", start + kFailedAt.size());
  if (start == std::string::npos) start = log.find(": ", log.find(kComplaint));
  if (start == std::string::npos) return fmt::format("exit status {}", WEXITSTATUS(status));
  start += 2;
  return log.substr(start, log.find('\n', start) - start);
}

std::optional<uint64_t> Ending::FailingCycle() const { return NumberAfter(log, kFailedAt); }
std::optional<uint64_t> Ending::SuspectCycle() const { return NumberAfter(log, " --around "); }

Ending RunProgram(const std::string& program, std::vector<std::string> arguments,
                  unsigned time_limit) {
  arguments.insert(arguments.begin(), program);
  return Run(program, std::move(arguments), time_limit);
}

// Through /proc, so that a rebuild in the middle of a regression does not change what is tested.
Ending RunBelfry(const std::vector<std::string>& arguments, unsigned time_limit) {
  std::vector<std::string> words = {program_invocation_name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Run("/proc/self/exe", std::move(words), time_limit);
}

std::string BelfryCommand(const std::vector<std::string>& arguments) {
  std::string command = analyze::ProgramName();
  for (const std::string& word : arguments) command += " " + analyze::ShellWord(word);
  return command;
}

std::string KindOf(const std::string& cause) {
  std::string kind;
  bool in_number = false;
  bool in_file_name = false;  // an assertion's line number tells it from its neighbours
  for (const char letter : cause) {
    const auto code = static_cast<unsigned char>(letter);
    in_file_name = (in_file_name && std::isdigit(code) != 0) || kind.ends_with(".sv:");
    if (in_number && (std::isxdigit(code) != 0 || letter == 'x')) continue;
    in_number = std::isdigit(code) != 0 && !in_file_name;
    kind += in_number ? 'N' : letter;
  }
  return kind;
}

}  // namespace belfry::regress
