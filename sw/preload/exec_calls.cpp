// libc's functions that start a program. They change nothing, but a program that this library
// cannot follow into is told so. They may run after vfork.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdarg>
#include <cstdlib>
#include <string_view>

#include "sw/preload/kernel_path.h"
#include "sw/preload/next.h"
#include "sw/server/executable.h"

namespace belfry::preload {
namespace {

void Examine(const char* path) {
  if (HasSimulator()) client::ExplainIfUnserved(path);
}

// Finds the file as execvp will, unless its path is unusually long.
void ExamineOnPath(const char* name) {
  const std::string_view file = name;
  if (file.find('/') != std::string_view::npos) return Examine(name);
  const int saved = errno;
  const char* const variable = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  std::array<char, 512> path{};
  for (std::string_view rest = variable == nullptr ? "/bin:/usr/bin" : variable; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    if (folder.size() + file.size() + 2 > path.size()) continue;
    char* end = std::ranges::copy(folder, path.data()).out;
    if (!folder.empty()) *end++ = '/';
    *std::ranges::copy(file, end).out = '\0';
    if (access(path.data(), X_OK) != 0) continue;
    Examine(path.data());
    break;
  }
  errno = saved;
}

using Words = char* const*;

// The descriptor may be one that cannot be read, so the file is opened anew.
void ExamineOpenFile(int descriptor, Words arguments) {
  if (!HasSimulator()) return;
  constexpr std::string_view kFolder = "/proc/self/fd/";
  std::array<char, 32> path{};
  std::to_chars(std::ranges::copy(kFolder, path.data()).out, &path.back(), descriptor);
  const bool named = arguments != nullptr && arguments[0] != nullptr;
  client::ExplainIfUnserved(named ? arguments[0] : path.data(), AT_FDCWD, path.data());
}

// Calls `exec` with the arguments of an execl as an array, and leaves `rest` after their null.
template <typename Exec>
int WithArray(const char* first, va_list* rest, Exec exec) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, *rest);
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** const words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(*rest, char*);
  return exec(words);
}

using Actions = const posix_spawn_file_actions_t*;
using Attributes = const posix_spawnattr_t*;
using Spawn = int(pid_t*, const char*, Actions, Attributes, Words, Words);

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int execve(const char* path, Words arguments, Words environment) noexcept {
  Examine(path);
  return Next<"execve", int(const char*, Words, Words)>()(path, arguments, environment);
}

int execv(const char* path, Words arguments) noexcept {
  Examine(path);
  return Next<"execv", int(const char*, Words)>()(path, arguments);
}

int execvp(const char* name, Words arguments) noexcept {
  ExamineOnPath(name);
  return Next<"execvp", int(const char*, Words)>()(name, arguments);
}

int execvpe(const char* name, Words arguments, Words environment) noexcept {
  ExamineOnPath(name);
  return Next<"execvpe", int(const char*, Words, Words)>()(name, arguments, environment);
}

int fexecve(int descriptor, Words arguments, Words environment) noexcept {
  ExamineOpenFile(descriptor, arguments);
  return Next<"fexecve", int(int, Words, Words)>()(descriptor, arguments, environment);
}

int execveat(int folder, const char* path, Words arguments, Words environment, int flags) noexcept {
  if (path[0] == '\0') {
    ExamineOpenFile(folder, arguments);
  } else if (HasSimulator()) {
    client::ExplainIfUnserved(path, folder, path);
  }
  return Next<"execveat", int(int, const char*, Words, Words, int)>()(folder, path, arguments,
                                                                      environment, flags);
}

// libc's own versions of these three would pass our hooks by.
int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArray(first, &rest, [&](Words words) { return execv(path, words); });
  va_end(rest);
  return result;
}

int execlp(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArray(first, &rest, [&](Words words) { return execvp(path, words); });
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArray(
      first, &rest, [&](Words words) { return execve(path, words, va_arg(rest, Words)); });
  va_end(rest);
  return result;
}

int posix_spawn(pid_t* child, const char* path, Actions actions, Attributes attributes,
                Words arguments, Words environment) {
  Examine(path);
  return Next<"posix_spawn", Spawn>()(child, path, actions, attributes, arguments, environment);
}

int posix_spawnp(pid_t* child, const char* name, Actions actions, Attributes attributes,
                 Words arguments, Words environment) {
  ExamineOnPath(name);
  return Next<"posix_spawnp", Spawn>()(child, name, actions, attributes, arguments, environment);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace belfry::preload
