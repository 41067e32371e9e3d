// `belfry sim` and `belfry replay`, from outside.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "sw/abi/roce.h"
#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

Words With(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words Lossy(const Words& more) {
  return With({"sim",
               "bandwidth",
               "--op",
               "send",
               "--size",
               "3000",
               "--iters",
               "60",
               "--qps",
               "3",
               "--mtu",
               "1024",
               "--loss",
               "0.03",
               "--reorder",
               "0.03",
               "--memory-jitter",
               "40",
               "--back-pressure",
               "0.1",
               "--random-state",
               "--pcap"},
              more);
}

TEST_CASE("wrong usage gives one line that names the cause, and status 2") {
  const auto [words, cause] = GENERATE(table<Words, std::string>({
      {Words(), "name a command"},
      {{"simulate"}, "simulate"},
      {{"sim"}, "name a workload"},
      {{"sim", "nonesuch"}, "unknown workload 'nonesuch'"},
      {{"sim", "tour", "extra"}, "extra"},
      {{"sim", "tour", "--nonesuch"}, "--nonesuch"},
      {{"sim", "tour", "--size", "64"}, "no option --size"},
      {{"sim", "tour", "--hosts", "7"}, "--hosts"},
      {{"sim", "tour", "--threads", "7"}, "--threads"},
      {{"sim", "tour", "--seed", "-1"}, "--seed"},
      {{"sim", "tour", "--loss", "1.5"}, "--loss takes a probability"},
      {{"sim", "tour", "--loss", "nan"}, "--loss takes a probability"},
      {{"sim", "tour", "--back-pressure", "1"}, "below 1"},
      {{"sim", "tour", "--waves"}, "--waves needs --out"},
      {{"sim", "tour", "--waves-on", "nak"}, "--waves-on needs --out"},
      {{"sim", "tour", "--waves-on", "qp=4,psn="}, "--waves-on takes"},
      {{"sim", "tour", "--out", "/dev/null/x"}, "cannot write to the folder /dev/null/x"},
      {{"replay"}, "name the folder"},
      {{"log", "tests"}, "cannot read tests/record.bin"},
  }));
  const std::string output = Expect(2, words);
  CHECK_THAT(output, ContainsSubstring(cause));
  CHECK(std::ranges::count(output, '\n') == 1);
}

TEST_CASE("a seed gives the same capture twice, with waves, without a record, and in a replay") {
  const Scratch scratch;
  Expect(0, Lossy({"--out", scratch / "a"}));
  const std::string capture = ContentsOf(scratch / "a/wire.pcap");
  REQUIRE(capture.size() > 180000);
  for (const Words& more : {Words{}, Words{"--waves"}, Words{"--no-record"},
                            Words{"--threads", "1"}, Words{"--threads", "2"}}) {
    Expect(0, Lossy(With({"--out", scratch / "b"}, more)));
    CHECK((ContentsOf(scratch / "b/wire.pcap") == capture));
  }
  Expect(0, {"replay", scratch / "a", "--pcap", "--out", scratch / "c"});
  CHECK((ContentsOf(scratch / "c/wire.pcap") == capture));

  Expect(0, {"replay", scratch / "a", "--pcap", "--to", "10"});
  CHECK((ContentsOf(scratch / "a/wire.pcap") == capture));
  Expect(0, Lossy({"--out", scratch / "b", "--seed", "2"}));
  CHECK((ContentsOf(scratch / "b/wire.pcap") != capture));
}

TEST_CASE("tshark decodes every frame of the tour, and each has its ICRC") {
  const Scratch scratch;
  Expect(0, {"sim", "tour", "--pcap", "--out", scratch.path});
  const std::string capture = ContentsOf(scratch / "wire.pcap");
  const auto word = [&](size_t at) {
    uint32_t value = 0;
    std::memcpy(&value, &capture.at(at), sizeof(value));
    return value;
  };
  const std::vector<uint8_t> bytes(capture.begin(), capture.end());
  std::string numbers;
  int frames = 0;
  for (size_t at = 24; at < bytes.size(); at += 16 + word(at + 8)) {
    const size_t ip = at + 16 + 14;
    const size_t icrc = ip + (bytes.at(ip + 2) << 8 | bytes.at(ip + 3)) - 4;
    CHECK(word(icrc) == roce::Icrc(std::span(bytes).subspan(ip, icrc - ip)));
    numbers += std::to_string(++frames) + "\n";
  }
  REQUIRE(frames > 100);
  const std::string decoded =
      Program({"tshark", "-n", "-r", scratch / "wire.pcap", "-Y",
               "infiniband.bth && !_ws.malformed", "-T", "fields", "-e", "frame.number"})
          .Expect(0);
  CHECK_THAT(decoded, ContainsSubstring(numbers));
}

// The distribution's programs cannot load a library that was built with a sanitizer.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("a stock program's run replays without the program") {
  const Scratch scratch;
  // Its status does not matter: the last ACK may be lost after its peer has gone.
  Belfry({"run", "--pair", "--loss", "0.01", "--pcap", "--out", scratch / "a", "--",
          "ibv_rc_pingpong", "-g", "0", "-n", "100", "-p", "18390"})
      .Finish();
  Expect(0, {"replay", scratch / "a", "--pcap", "--out", scratch / "b"});
  REQUIRE(fs::file_size(scratch / "a/wire.pcap") > size_t{200} * 4096);
  CHECK((ContentsOf(scratch / "a/wire.pcap") == ContentsOf(scratch / "b/wire.pcap")));
}
#endif

TEST_CASE("a truncated, foreign, newer or damaged record gives a clear message") {
  const Scratch scratch;
  Expect(0, {"sim", "bandwidth", "--size", "65536", "--iters", "40", "--out", scratch.path});
  std::string record = ContentsOf(scratch / "record.bin");
  const auto expect = [&](int status, const std::string& bytes, const std::string& message) {
    std::ofstream(scratch / "record.bin", std::ios::binary) << bytes;
    for (const char* command : {"replay", "log", "explain"}) {
      CHECK_THAT(Expect(status, {command, scratch.path}), ContainsSubstring(message));
    }
  };
  expect(0, record.substr(0, record.size() * 2 / 3), "is cut short; it reaches cycle");
  expect(2, record.substr(0, 100), "cut short before its first cycles");
  expect(2, record.substr(0, 20), "inside its header");
  expect(2, "", "inside its header");
  expect(2, ContentsOf(scratch / "report.json"), "is not a Belfry record");
  expect(2, record.substr(0, 8) + '\x63' + record.substr(9), "has format 99");
  expect(2, record.substr(0, 12) + '\x63' + record.substr(13), "is damaged");
  for (size_t at = 200; at < record.size(); at += 97) record[at] ^= 1;
  expect(2, record, "is damaged near byte");
}

TEST_CASE("Ctrl-C leaves readable waves, a whole capture, a report and a record") {
  const Scratch scratch;
  Belfry run({"sim", "bandwidth", "--size", "4096", "--iters", "10000000", "--waves", "--pcap",
              "--out", scratch.path});
  while (!fs::exists(scratch / "wire.pcap") || fs::file_size(scratch / "wire.pcap") == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  kill(run.pid(), SIGINT);
  CHECK_THAT(run.Expect(130), ContainsSubstring("interrupted"));
  CHECK_THAT(ContentsOf(scratch / "report.json"), ContainsSubstring("\"passed\": false"));
  Program({"fst2vcd", scratch / "waves.fst", "-o", "/dev/null"}).Expect(0);
  Expect(0, {"replay", scratch.path, "--pcap"});
  CHECK((ContentsOf(scratch / "wire.pcap") == ContentsOf(scratch / "replay/wire.pcap")));
}

TEST_CASE("a trigger captures the cycles around its event") {
  const auto [words, trigger, step] = GENERATE(table<Words, std::string, std::string>({
      {{"errors"}, "error-cqe", "CQE"},
      {{"errors"}, "nak", "NAK"},
      {{"bandwidth", "--iters", "20", "--loss", "0.1"}, "retransmission", "sent again"},
      {{"tour"}, "page-fault", "page fault"},
      {{"link-flap"}, "link", "link"},
      {{"bandwidth", "--iters", "20"}, "qp=4", "WQE fetched"},
  }));
  const Scratch scratch;
  const std::string output =
      Expect(0, With(With({"sim"}, words), {"--waves-on", trigger, "--out", scratch.path}));
  CHECK_THAT(output.substr(output.find("triggered at")), ContainsSubstring(step));
  const uint64_t time = 4 * NumberAfter(output, "triggered at cycle ");
  const std::string dump = Program({"fst2vcd", scratch / "waves.fst"}).Expect(0);
  CHECK(dump.find("\n#" + std::to_string(time) + "\n") != std::string::npos);
  CHECK(NumberAfter(dump, "\n#") < time);
  CHECK(std::ranges::count(dump, '\n') > 1000);
  CHECK(dump.find("\n#0\n") == std::string::npos);
}

TEST_CASE("a failed run prints a command that writes its waves") {
  const Scratch scratch;
  const std::string output = Expect(1, {"sim", "bandwidth", "--iters", "1", "--size", "64",
                                        "--loss", "1", "--out", scratch.path});
  CHECK_THAT(output, ContainsSubstring("of 16 packets sent, 0 reached host 1, and the wire lost"));
  const std::string cycle =
      std::to_string(NumberAfter(output, "replay " + scratch.path + " --around "));
  Expect(0, {"replay", scratch.path, "--around", cycle});
  CHECK(fs::file_size(scratch / "waves.fst") > 0);
}

}  // namespace
}  // namespace belfry
