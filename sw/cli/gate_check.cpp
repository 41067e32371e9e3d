#include "sw/cli/gate_check.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "tb/record/replay.h"

namespace belfry::cli {

GateCheck::GateCheck(const tb::Options& options)
    : options_(options), temporary_(options.out.empty()) {
  if (!options.record)
    throw tb::InputError("--check-gates needs the record; leave out --no-record");
  if (!temporary_) return;
  options_.out = std::filesystem::temp_directory_path() / "belfry-gates-XXXXXX";
  if (mkdtemp(options_.out.data()) == nullptr) {
    throw tb::InputError(fmt::format("cannot make {}: {}", options_.out, std::strerror(errno)));
  }
}

GateCheck::~GateCheck() {
  std::error_code ignored;
  if (temporary_) std::filesystem::remove_all(options_.out, ignored);
}

std::optional<tb::Failure> GateCheck::Run() const {
  tb::ChunkReader record(options_.out);
  const tb::ReplayResult result = tb::Replay(record, {.ungated = true});
  const std::optional<tb::Failure>& stop = result.difference ? result.difference : result.assertion;
  if (!stop) return std::nullopt;
  const std::string message = stop->what();
  const std::string cause = message.substr(message.find(": ") + 2);  // without its cycle
  return tb::Failure(stop->cycle(), "with every clock running, " + cause);
}

}  // namespace belfry::cli
