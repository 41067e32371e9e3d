// `belfry run` and `belfry up`, from outside.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "sw/server/client.h"
#include "sw/server/protocol.h"
#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

// Gives each test simulators of its own, and shows what they leave behind.
struct Sandbox {
  Sandbox() {
    REQUIRE(mkdtemp(path.data()) != nullptr);
    setenv("XDG_RUNTIME_DIR", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  }
  ~Sandbox() { fs::remove_all(path); }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  [[nodiscard]] bool clean() const { return fs::is_empty(path); }
  [[nodiscard]] std::string socket() const {
    return fs::directory_iterator(path)->path() / "socket";
  }

  std::string path = "/tmp/belfry-test-XXXXXX";
};

struct Up : Belfry {
  explicit Up(const Words& words = {"up"}) : Belfry(words) { Await("hosts are up"); }
};

long StatusField(pid_t pid, const std::string& name) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  std::string word;
  while (status >> word && word != name) {
  }
  long value = 0;
  status >> value;
  return value;
}

long CountDescriptors(pid_t pid) {
  return std::distance(fs::directory_iterator("/proc/" + std::to_string(pid) + "/fd"), {});
}

long CountMappings(pid_t pid) {
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

TEST_CASE_METHOD(Sandbox, "run serves a client through each kind of trouble") {
  const std::string scene = GENERATE("once", "killed-peer", "scribblers", "fork", "fork-init",
                                     "daemon", "stuck-beside-busy", "absent-peer");
  INFO(scene);
  CHECK_THAT(Expect(0, {"run", "--", TEST_CLIENT, scene}), ContainsSubstring("simulated time"));
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "run returns the command's status") {
  CHECK(Expect(7, {"run", "--", "sh", "-c", "exit 7"}).empty());
  CHECK_THAT(Expect(128 + SIGKILL, {"run", "--", "sh", "-c", "kill -9 $$"}),
             ContainsSubstring("Killed"));
  CHECK_THAT(Expect(1, {"run", "--pair", "--", "true"}), ContainsSubstring("without waiting"));
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "run is not put off by a SIGCHLD that it inherits, blocked and pending") {
  // It arrives during the boot, as that of a child of the shell may.
  const std::string script =
      "import os, signal; os.kill(os.getpid(), signal.SIGCHLD);"
      "os.execl(os.environ['BELFRY'], 'belfry', 'run', '--', 'echo', 'started')";
  Program run({"env", "--block-signal=CHLD", "/usr/bin/python3", "-c", script});
  CHECK_THAT(run.Expect(0), ContainsSubstring("started"));
}

TEST_CASE_METHOD(Sandbox, "wrong usage gives one line and status 2") {
  const auto [words, cause] = GENERATE(table<Words, std::string>({
      {{"run"}, "no command"},
      {{"run", "--", "no-such-program"}, "command not found"},
      {{"run", "--", "/etc/passwd"}, "Permission denied"},
      {{"run", "--host", "2", "--", "true"}, "hosts 0 to 1"},
      {{"run", "--pair", "--host", "0", "--", "true"}, "no --host"},
      {{"run", "--out", "/proc/none", "--", "true"}, "/proc/none"},
      {{"run", "--attach", "--", "true"}, "belfry up"},
      {{"run", "--attach", "--loss", "0.1", "--", "true"}, "give its options"},
      {{"up", "--name", "../x"}, "--name takes"},
      {{"status"}, "belfry up"},
  }));
  const std::string output = Expect(2, words);
  CHECK_THAT(output, ContainsSubstring(cause));
  CHECK(std::ranges::count(output, '\n') == 1);
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "two runs do not meet, and a signal ends one with its command") {
  Belfry first({"run", "--", TEST_CLIENT, "stream"});
  const pid_t client = std::stoi(first.Await("ready "));
  Expect(0, {"run", "--", TEST_CLIENT, "once"});
  kill(first.pid(), SIGINT);
  CHECK(first.Finish() == 128 + SIGINT);
  CHECK(kill(client, 0) != 0);
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "up serves attached commands, under one name at a time") {
  Up up;
  CHECK_THAT(Expect(2, {"up"}), ContainsSubstring("running already"));
  Expect(0, {"run", "--attach", "--", TEST_CLIENT, "once"});
  Expect(1, {"run", "--attach", "--host", "1", "--", TEST_CLIENT, "once"});  // it needs two
  Expect(2, {"run", "--attach", "--host", "2", "--", "true"});
  kill(up.pid(), SIGINT);
  CHECK(up.Finish() == 0);
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "clients of a killed simulator get errors, and the next one clears up") {
  {
    Up up;
    Belfry client({"run", "--attach", "--", TEST_CLIENT, "survive"});
    client.Await("ready ");
    kill(up.pid(), SIGKILL);
    const int status = client.Finish();
    INFO(client.output());
    CHECK(status == 0);
    Belfry run({"run", "--", "sh", "-c", "kill -9 $PPID"});
    CHECK(run.Finish() == -SIGKILL);
  }
  CHECK_FALSE(clean());
  { const Up again; }
  CHECK(clean());
}

TEST_CASE_METHOD(Sandbox, "a client of another version is told so") {
  const Up up;
  const Descriptor connection = protocol::Dial(socket());
  uint32_t version = uapi::kVersion + 1;
  protocol::Status status = 0;
  REQUIRE(protocol::Send(connection.get(), protocol::BytesOf(version)));
  CHECK(protocol::Receive(connection.get(), protocol::BytesOf(status), {}).bytes == sizeof status);
  CHECK(status == EPROTONOSUPPORT);
}

TEST_CASE_METHOD(Sandbox, "only its user can enter a simulator's folder") {
  const Up up;
  CHECK(fs::status(fs::path(socket()).parent_path()).permissions() == fs::perms::owner_all);
}

// Only root can become someone else, so CMakeLists.txt runs this one by itself.
TEST_CASE_METHOD(Sandbox, "another user cannot attach, and is told why", "[.root]") {
  const Up up;
  const fs::path folder = fs::path(socket()).parent_path();
  CHECK_THAT(Expect(1, {"run", "--attach", "--", TEST_CLIENT, "other-user"}),
             ContainsSubstring("belongs to another user"));

  // Even with the way open, each end refuses the other.
  for (const fs::path& entry : {fs::path(path), folder, fs::path(socket())}) {
    fs::permissions(entry, fs::perms::all);
  }
  const std::string socket_path = socket();
  const pid_t child = fork();
  if (child == 0) {
    constexpr uid_t kNobody = 65534;
    if (setuid(kNobody) != 0 || protocol::Dial(socket_path).valid() || errno != EACCES) _exit(1);
    const protocol::SocketAddress address(socket_path);
    const int raw = ::socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (connect(raw, address.get(), address.size()) != 0) _exit(2);
    protocol::Header list{.operation = protocol::Operation::kList};
    protocol::Send(raw, protocol::BytesOf(list));
    _exit(protocol::Receive(raw, protocol::BytesOf(list), protocol::BytesOf(list)).bytes > 0 ? 3
                                                                                             : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE_METHOD(Sandbox, "200 clients killed under traffic leave the simulator as it was") {
  // The checkers' logs and tables take thousands of clients to fill, which would hide a leak.
  const bool checks = GENERATE(false, true);
  const int rounds = checks ? 20 : 200;
  const int warm_up = checks ? 3 : 50;  // until the heap has reached its high-water mark
  const Up up(checks ? Words{"up"} : Words{"up", "--no-checks"});
  const std::string empty = Expect(0, {"status"});
  const auto kill_one = [&] {
    Belfry run({"run", "--attach", "--", TEST_CLIENT, "stream"});
    const pid_t client = std::stoi(run.Await("ready "));
    REQUIRE_THAT(Expect(0, {"status"}), ContainsSubstring("qps=1"));
    kill(client, SIGKILL);
    REQUIRE(run.Finish() == 128 + SIGKILL);
    REQUIRE(Expect(0, {"status"}) == empty);
  };
  // By its second answer the simulator has closed the sockets of all who left before the first.
  const Descriptor own = protocol::Dial(socket());
  const auto descriptors = [&] {
    std::array<protocol::ListedDevice, 2> devices{};
    for (int round = 0; round < 2; ++round) {
      REQUIRE(
          protocol::Ask(own.get(), protocol::Operation::kList, 0, {}, protocol::BytesOf(devices))
              .error == 0);
    }
    return CountDescriptors(up.pid());
  };
  const long descriptors_before = descriptors();
  for (int round = 0; round < warm_up; ++round) kill_one();
  const long mappings = CountMappings(up.pid());
  const long kilobytes = StatusField(up.pid(), "RssAnon:");  // pages of code come and go
  for (int round = 0; round < rounds; ++round) kill_one();
  CHECK(descriptors() == descriptors_before);
  CHECK(CountMappings(up.pid()) <= mappings + 2);
#ifndef __SANITIZE_ADDRESS__  // it keeps freed memory aside
  if (!checks) CHECK(StatusField(up.pid(), "RssAnon:") <= kilobytes + 512);
#else
  static_cast<void>(kilobytes);
#endif
  Expect(0, {"run", "--attach", "--", TEST_CLIENT, "once"});
}

}  // namespace
}  // namespace belfry
