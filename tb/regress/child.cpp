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
#include <sstream>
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
  prctl(PR_SET_PDEATHSIG, SIGTERM);  // on which a run finishes its files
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
  // The verdict is at the end.
  const off_t size = lseek(log, 0, SEEK_END);
  const off_t kept = std::min(size, kLongestLog);
  ending.log.resize(static_cast<size_t>(kept));
  if (pread(log, ending.log.data(), ending.log.size(), size - kept) < 0) ThrowSystemError("pread");
  close(log);
  return ending;
}

// The rest of the first line that starts with the words. A file's name elsewhere cannot pose as
// one.
std::optional<std::string> LineAfter(const std::string& log, std::string_view words) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(words)) return line.substr(words.size());
  }
  return std::nullopt;
}

}  // namespace

bool Ending::refused() const { return WIFEXITED(status) && WEXITSTATUS(status) == 2; }
bool Ending::stopped() const { return WIFEXITED(status) && WEXITSTATUS(status) > 128; }

std::string Ending::Cause() const {
  if (WIFSIGNALED(status)) {
    if (WTERMSIG(status) == SIGALRM) return kOverTheTimeLimit;
    return fmt::format("the simulator died: {}", strsignal(WTERMSIG(status)));
  }
  if (const auto line = LineAfter(log, kFailedAt); line && !refused()) {
    return line->substr(line->find(' ') + 1);
  }
  // The complaint that ended it is the last.
  const size_t last = ("\n" + log).rfind("\n" + std::string(kComplaint));
  if (last == std::string::npos) return fmt::format("exit status {}", WEXITSTATUS(status));
  return LineAfter(log.substr(last), kComplaint).value_or("");
}

std::optional<uint64_t> Ending::FailingCycle() const {
  const auto line = LineAfter(log, kFailedAt);
  return line ? std::optional(std::strtoull(line->c_str(), nullptr, 10)) : std::nullopt;
}

std::optional<uint64_t> Ending::SuspectCycle() const {
  constexpr std::string_view kOption = " --around ";
  const size_t found = log.rfind(kOption);
  if (found == std::string::npos || !LineAfter(log, "  in waves:")) return std::nullopt;
  return std::strtoull(&log[found + kOption.size()], nullptr, 10);
}

std::string Ending::LikelyCause() const {
  return LineAfter(log, "belfry: likely cause: ").value_or("");
}

std::string Ending::LikelyBlock() const {
  return LineAfter(log, "belfry: likely block: ").value_or("");
}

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

std::string AsOperand(const std::string& path) {
  return path.starts_with('-') || path.find('/') == std::string::npos ? "./" + path : path;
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
