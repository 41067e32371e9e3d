// Bugs in the real RTL are caught, and named. CMakeLists.txt beside this file plants them.
#include <fmt/core.h>

#include <filesystem>
#include <regex>
#include <set>
#include <string>

#include "tests/support/program.h"

namespace belfry {
namespace {

enum class Bug {
  kNone,
  kLastOwner,
  kBitSent,
  kBitWritten,
  kBitAtOneAlignment,
  kShowCovers,
  kGate,
  kNoReset,
  kReservedBit,
  kFaultLength,
  kEarlyGate
};

std::string Planted(Bug bug, int status, Words words) {
  const char* const belfry = std::getenv("BELFRY");
  REQUIRE(belfry != nullptr);
  const auto build = std::filesystem::path(belfry).parent_path().parent_path();
  words.insert(words.begin(), {"env", fmt::format("BELFRY_PLANTED_BUG={}", static_cast<int>(bug)),
                               build / "tests/belfry_planted"});
  return Program(words).Expect(status);
}

std::set<std::string> Matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  std::set<std::string> found;
  for (std::sregex_iterator at(text.begin(), text.end(), expression), end; at != end; ++at) {
    found.insert((*at)[1]);
  }
  return found;
}

// Every failure must have the one cause, and all be in the one group.
void RegressionFinds(Bug bug, const std::string& cause, const std::string& block) {
  const Scratch folder;
  const std::string output =
      Planted(bug, 1,
              {"regress", "--seeds", "1..3", "--only", "random,invalidation", "--triage", "1",
               "--shrink-time", "0", "--out", folder / "out"});
  INFO(output);
  CHECK(Matches(output, "host \\d's NIC (\\w+ \\w+ \\w+ \\w+)") == std::set{cause});
  CHECK(Matches(output, "\\d+ failures?: (.*)") == std::set{"likely block: " + block});
}

TEST_CASE("wrong owner bits in a CQ's last slot fail the regression") {
  RegressionFinds(Bug::kLastOwner, "wrote wrong owner bits", "CQE writer");
}

TEST_CASE("a payload bit that is flipped at one alignment fails the regression") {
  RegressionFinds(Bug::kBitAtOneAlignment, "wrote a wrong byte", "receiver");
}

TEST_CASE("triage says that open clock gates cure a failure") {
  const Scratch folder;
  const std::string output =
      Planted(Bug::kGate, 1,
              {"regress", "--seeds", "1..1", "--only", "directed-tour", "--triage", "1",
               "--shrink-time", "0", "--out", folder / "out"});
  CHECK_THAT(output, ContainsSubstring("likely block: clock gate") &&
                         ContainsSubstring("with every gate open (--no-skip) the run passes"));
}

TEST_CASE("the check of gates names the register that a gate leaves behind") {
  CHECK_THAT(Planted(Bug::kEarlyGate, 1, {"sim", "tour", "--check-gates"}),
             ContainsSubstring("with every clock running, host0.belfry_nic.u_transport.") &&
                 ContainsSubstring("was_held_q becomes 0x00, and not 0x01"));
}

TEST_CASE("the check of gates finds a missing reset that the run survives") {
  // Every power-on state but one in four shows it.
  CHECK_THAT(Planted(Bug::kNoReset, 1,
                     {"regress", "--only", "ungated", "--seeds", "1..3", "--triage", "0", "--out",
                      Scratch() / "out"}),
             ContainsSubstring("a register lacks its reset value"));
}

TEST_CASE("a page fault with a wrong field fails the run") {
  const auto paging = [](Bug bug) {
    return Planted(bug, 1, {"sim", "paging", "--odp-scheme", "transport"});
  };
  CHECK_THAT(paging(Bug::kReservedBit), ContainsSubstring("page fault with reserved bits set"));
  CHECK_THAT(paging(Bug::kFaultLength), ContainsSubstring("those of no request that arrived"));
}

TEST_CASE("a payload bit that is flipped in every beat fails a stock program's run") {
  const Scratch folder;
  const auto pingpong = [&](Bug bug, int status, const std::string& option) {
    return Planted(bug, status,
                   {"run", "--pair", "--out", folder / "out", option, "--", "ibv_rc_pingpong", "-g",
                    "0", "-c", "-n", "5"});
  };
  pingpong(Bug::kNone, 0, "--pcap");
  // The program does not notice by itself.
  pingpong(Bug::kBitSent, 0, "--no-checks");
  const std::string sent = pingpong(Bug::kBitSent, 1, "--pcap");
  CHECK_THAT(sent, ContainsSubstring("host 1's NIC sent a wrong byte: payload byte 9 "));
  CHECK_THAT(sent, ContainsSubstring("likely cause") && ContainsSubstring("request 1"));
  const std::string written = pingpong(Bug::kBitWritten, 1, "--pcap");
  CHECK_THAT(written, ContainsSubstring("host 0's NIC wrote a wrong byte: payload byte 37 "));
  CHECK_THAT(written, ContainsSubstring("likely cause") && ContainsSubstring("request 1"));
}

TEST_CASE("random reaches each of its cover points") {
  std::set<std::string> missing =
      Matches(ContentsOf("tests/coverage/random_cover.sv"), "`COVER\\((\\w+)_C");
  REQUIRE(missing.size() > 10);
  // Only a run without the driver can overrun a CQ, or start a ring near its position's wrap.
  for (const char* seed : {"1", "2", "3"}) {
    const std::string output =
        Planted(Bug::kShowCovers, 0, {"sim", "random-queues", "--seed", seed});
    for (const std::string& name : Matches(output, "reached (\\w+)")) missing.erase(name);
  }
  for (int seed = 1; seed <= 60 && !missing.empty(); ++seed) {
    // It takes many QPs that fault at once to fill an EQ, and one busy QP to wrap a CQ's owner.
    const bool alone = seed % 4 == 3;
    const char* const qps = seed % 4 == 0 ? "40" : "0";
    const std::string output =
        Planted(Bug::kShowCovers, 0,
                {"sim", "random", "--seed", std::to_string(seed), "--qps", alone ? "1" : qps,
                 "--iters", alone ? "600" : "200", "--size", "600", "--odp", "--eq-entries", "4",
                 "--memory-latency", "200"});
    for (const std::string& name : Matches(output, "reached (\\w+)")) missing.erase(name);
  }
  CAPTURE(missing);
  CHECK(missing.empty());
}

}  // namespace
}  // namespace belfry
