// Runs programs from a test, and gives it a folder to work in.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/catch.h"

namespace belfry {

using Words = std::vector<std::string>;

// A process, with its standard output and error in one pipe.
class Program {
 public:
  explicit Program(Words words) {
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    pipe_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    // A shell starts a background job with SIGINT ignored.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGINT);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int error =
        posix_spawnp(&pid_, arguments[0], &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    INFO("starting " << words[0]);
    REQUIRE(error == 0);
  }
  ~Program() {
    if (pid_ != 0) {
      kill(pid_, SIGTERM);
      waitpid(pid_, nullptr, 0);
    }
    close(pipe_);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::string& output() const { return output_; }

  // Reads until a whole line holds the text. Returns all that has been read after the text.
  std::string Await(const std::string& text) {
    while (output_.find('\n', output_.find(text)) == std::string::npos) {
      INFO(output_);
      REQUIRE(ReadMore());
    }
    return output_.substr(output_.find(text) + text.size());
  }

  // Returns the exit status, or the signal that ended it as a negative number.
  int Finish() {
    while (ReadMore()) {
    }
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  // Returns its output.
  std::string Expect(int status) {
    const int result = Finish();
    INFO(output_);
    REQUIRE(result == status);
    return output_;
  }

 private:
  bool ReadMore() {
    std::array<char, 4096> chunk{};
    const ssize_t got = read(pipe_, chunk.data(), chunk.size());
    if (got > 0) output_.append(chunk.data(), static_cast<size_t>(got));
    return got > 0;
  }

  pid_t pid_ = 0;
  int pipe_ = -1;
  std::string output_;
};

class Belfry : public Program {
 public:
  explicit Belfry(Words words) : Program(WithProgram(std::move(words))) {}

 private:
  static Words WithProgram(Words words) {
    const char* const program = std::getenv("BELFRY");
    REQUIRE(program != nullptr);
    words.insert(words.begin(), program);
    return words;
  }
};

// Runs `belfry`, and returns its output.
inline std::string Expect(int status, const Words& words) { return Belfry(words).Expect(status); }

struct Scratch {
  Scratch() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~Scratch() { std::filesystem::remove_all(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string operator/(const std::string& name) const { return path + "/" + name; }

  std::string path = std::filesystem::temp_directory_path() / "belfry-test-XXXXXX";
};

inline std::string ContentsOf(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  INFO(path);
  REQUIRE(file.is_open());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

inline uint64_t NumberAfter(const std::string& text, const std::string& before) {
  INFO(text);
  REQUIRE(text.find(before) != std::string::npos);
  return std::stoull(text.substr(text.find(before) + before.size()), nullptr, 0);
}

}  // namespace belfry
