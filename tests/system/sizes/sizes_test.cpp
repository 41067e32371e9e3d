// What must hold in every configuration. It sees only the program, and the sizes in docs/sizes.md.
#include <fmt/core.h>

#include <string>

#include "tests/support/program.h"

namespace belfry {
namespace {

struct Sizes {
  std::string name;
  unsigned qps, cqs, keys, reads, ports;
};

Sizes Built() {
  const std::string version = Expect(0, {"--version"});
  if (version.ends_with("configuration small\n")) return {"small", 64, 128, 512, 4, 2};
  if (version.ends_with("configuration large\n")) return {"large", 16384, 32768, 32768, 16, 6};
  return {"default", 1024, 2048, 4096, 16, 6};
}

std::string Text(unsigned number) { return std::to_string(number); }

TEST_CASE("the device reports the configuration's sizes") {
  const Sizes sizes = Built();
  const std::string info = Expect(0, {"run", "--quiet", "--", "ibv_devinfo", "-v"});
  const auto reported = [&](const std::string& name) {
    return std::stoul(info.substr(info.find(name + ":") + name.size() + 1));
  };
  // Entry 0 of each table is not for programs.
  CHECK(reported("max_qp") == sizes.qps - 1);
  CHECK(reported("max_cq") == sizes.cqs - 1);
  CHECK(reported("max_mr") == sizes.keys - 1);
  CHECK(reported("max_qp_rd_atom") == sizes.reads);
}

TEST_CASE("the workloads pass on every port") {
  const std::string ports = Text(Built().ports);
  for (const char* workload : {"tour", "errors", "paging", "ntb-selftest", "connect-rate"}) {
    Expect(0, {"sim", workload, "--hosts", ports});
  }
}

TEST_CASE("every QP carries reads and sends, and one more is refused") {
  const Sizes sizes = Built();
  for (const char* operation : {"read", "send"}) {
    Expect(0, {"sim", "bandwidth", "--op", operation, "--size", "64", "--qps", Text(sizes.qps - 1),
               "--iters", Text((2 * sizes.qps) + 1000), "--memory-latency", "20"});
  }
  const auto refusal = ContainsSubstring("has room for " + Text(sizes.qps - 1));
  CHECK_THAT(Expect(2, {"sim", "bandwidth", "--qps", Text(sizes.qps)}), refusal);
  CHECK_THAT(Expect(2, {"sim", "connect-rate", "--connections", Text(sizes.qps)}), refusal);
}

TEST_CASE("a scenario that needs more than the hardware has is refused, by regress too") {
  const Sizes sizes = Built();
  const Scratch scratch;
  const std::string file = scratch / "needy.toml";
  const auto check = [&](bool fits, const std::string& tables, const std::string& refusal) {
    std::ofstream(file) << "version = 1\n"
                        << tables << "[[traffic]]\nqp = 'q0'\nop = 'read'\nsize = 8\n";
    if (fits) {
      Expect(0, {"sim", file});
      return;
    }
    CHECK_THAT(Expect(2, {"sim", file}), ContainsSubstring(refusal));
    CHECK_THAT(Expect(2, {"regress", "--scenarios", file, "--out", scratch / "out"}),
               ContainsSubstring(refusal) && ContainsSubstring("needy.toml"));
  };
  check(sizes.ports >= 3, "[system]\nhosts = 3\n[[qp]]\nname = 'q0'\n",
        "2 ports, not 3, in the configuration small");
  check(sizes.reads >= 8, "[[qp]]\nname = 'q0'\nmax_rd_atomic = 8\n",
        "needs 8 reads at a time on q0, and the NIC has room for 4");
  std::string qps;
  for (int count = 0; count < 64; ++count) qps += fmt::format("[[qp]]\nname = 'q{}'\n", count);
  check(sizes.qps > 64, qps, "needs 64 QPs on host 0, and the NIC has room for 63");
}

TEST_CASE("inspect reaches the last QP and the last CQ") {
  const Sizes sizes = Built();
  const Scratch scratch;
  Expect(0, {"sim", "latency", "--iters", "1", "--out", scratch.path});
  Expect(0, {"inspect", scratch.path, "--qp", Text(4 * (sizes.qps - 1))});
  Expect(0, {"inspect", scratch.path, "--cq", Text(sizes.cqs - 1)});
  CHECK_THAT(Expect(2, {"inspect", scratch.path, "--qp", Text(4 * sizes.qps)}),
             ContainsSubstring(fmt::format("has {} entries", sizes.qps)));
}

TEST_CASE("a record of another configuration is read, but not replayed") {
  constexpr int kConfigurationByte = 14;
  const Sizes sizes = Built();
  const Scratch ours;
  const Scratch theirs;
  Expect(0, {"sim", "latency", "--iters", "1", "--out", ours.path});
  std::string record = ContentsOf(ours / "record.bin");
  const std::string other = sizes.name == "small" ? "large" : "small";
  record.at(kConfigurationByte) = other == "small" ? 1 : 2;
  std::ofstream(theirs / "record.bin") << record;

  const std::string refusal =
      fmt::format("made by the configuration {}, and this belfry is {}", other, sizes.name);
  for (const Words& words : {Words{"replay", theirs.path, "--waves"}, Words{"profile", theirs.path},
                             Words{"inspect", theirs.path, "--qp", "4"}}) {
    CHECK_THAT(Expect(2, words), ContainsSubstring(refusal));
  }
  CHECK(std::distance(std::filesystem::directory_iterator(theirs.path), {}) == 1);
  CHECK(Expect(0, {"log", theirs.path}) == Expect(0, {"log", ours.path}));
  CHECK_THAT(Expect(0, {"diff", ours.path, theirs.path}),
             ContainsSubstring(fmt::format("configurations, {} and {}", sizes.name, other)));
}

}  // namespace
}  // namespace belfry
