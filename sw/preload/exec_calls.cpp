// libc's functions that start a program. They change nothing, but a program that this library
// cannot follow into is told so. They may run after vfork.
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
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
  for (std::string_view rest = variable == nullptr ? "" : variable; !rest.empty();) {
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
