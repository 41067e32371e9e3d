// The views, against GTKWave's own reading of the waves.
#include <set>
#include <sstream>
#include <string>

#include "tests/support/program.h"

namespace belfry {
namespace {

// Such as "host0.belfry_nic.time_i[63:0]".
std::set<std::string> SignalsIn(const std::string& waves) {
  std::istringstream dump(Program({"fst2vcd", waves}).Expect(0));
  std::set<std::string> signals;
  Words scopes = {""};
  std::string kind;
  std::string name;
  for (std::string word; dump >> word && word != "$enddefinitions";) {
    if (word == "$scope" && dump >> kind >> name) scopes.push_back(scopes.back() + name + ".");
    if (word == "$upscope") scopes.pop_back();
    if (word == "$var" && dump >> kind >> word >> word >> name >> word) {
      if (word == "[0:0]") word = "[0]";  // as GTKWave has it
      signals.insert(scopes.back() + name + (word == "$end" ? "" : word));
    }
  }
  return signals;
}

TEST_CASE("every view names only signals that exist") {
  const Scratch scratch;
  Expect(0, {"sim", "latency", "--iters", "1", "--out", scratch.path});
  CHECK_THAT(Expect(0, {"replay", scratch.path, "--to", "10", "--waves"}),
             !ContainsSubstring("which the RTL does not have"));
  const std::set<std::string> signals = SignalsIn(scratch / "waves.fst");
  for (const std::string view :
       {"waves", "doorbells", "cqe-writer", "eq-generator", "transport", "network", "paging",
        "payload-in", "payload-out", "round-trip", "switch"}) {
    std::istringstream lines(ContentsOf(scratch / (view + ".gtkw")));
    CHECK_THAT(lines.str(), !ContainsSubstring("no such signal"));
    int traces = 0;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("+{")) continue;
      ++traces;
      const std::string signal = line.substr(line.find("} ") + 2);
      INFO(view << ".txt names " << signal);
      CHECK(signals.contains(signal));
    }
    CHECK(traces > 10);
  }
}

}  // namespace
}  // namespace belfry
