#include "tb/check/gate_check.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "tb/record/replay.h"

namespace belfry::check {

using namespace tb;  // NOLINT(google-build-using-namespace)

GateCheck::GateCheck(const Options& options) : options_(options), temporary_(options.out.empty()) {
  if (!options.record) throw InputError("--check-gates needs the record; leave out --no-record");
  if (!temporary_) return;
  options_.out = std::filesystem::temp_directory_path() / "belfry-gates-XXXXXX";
  if (mkdtemp(options_.out.data()) == nullptr) {
    throw InputError(fmt::format("cannot make {}: {}", options_.out, std::strerror(errno)));
  }
}

GateCheck::~GateCheck() {
  std::error_code ignored;
  if (temporary_) std::filesystem::remove_all(options_.out, ignored);
}

std::optional<Failure> GateCheck::Run() const {
  ChunkReader record(options_.out);
  const ReplayResult result = Replay(record, {.ungated = true});
  const std::optional<Failure>& stop = result.difference ? result.difference : result.assertion;
  if (!stop) return std::nullopt;
  const std::string message = stop->what();
  const std::string cause = message.substr(message.find(": ") + 2);  // without its cycle
  return Failure(stop->cycle(), "with every clock running, " + cause);
}

}  // namespace belfry::check
