#include "tb/check/gate_check.h"

#include "tb/check/twin.h"
#include "tb/record/replay.h"

namespace belfry::check {

using namespace tb;  // NOLINT(google-build-using-namespace)

namespace {

std::optional<Failure> ReplayBeside(const std::string& folder, const Options& of_twin) {
  ChunkReader record(folder);
  Twin twin(of_twin);
  try {
    const ReplayResult result = Replay(record, {.observer = &twin, .ungated = true});
    return result.stop();
  } catch (const Failure& difference) {
    return difference;
  }
}

Failure Because(const std::string& reason, const Failure& stop) {
  const std::string message = stop.what();
  return {stop.cycle(), reason + message.substr(message.find(": ") + 2)};  // without its cycle
}

}  // namespace

GateCheck::GateCheck(const Options& options) : options_(options) {
  if (!options.record) throw InputError("--check-gates needs the record; leave out --no-record");
  if (options.out.empty()) options_.out = temporary_.emplace().path();
}

std::optional<Failure> GateCheck::Run() const {
  Options twin = {.hosts = options_.hosts,
                  .seed = options_.seed + 1,
                  .random_state = options_.random_state,
                  .skip_idle = options_.skip_idle};
  const std::optional<Failure> stop = ReplayBeside(options_.out, twin);
  if (!stop) return std::nullopt;
  // One replay tries both, as it mostly passes. A second tells which of them mattered.
  twin.seed = options_.seed;
  if (const auto of_gates = twin.random_state ? ReplayBeside(options_.out, twin) : stop) {
    return Because("with every clock running, ", *of_gates);
  }
  return Because("a register lacks its reset value, and its power-on state reaches others: ",
                 *stop);
}

}  // namespace belfry::check
