// The arguments of `belfry regress`.
#include <fmt/core.h>

#include <memory>
#include <optional>
#include <sstream>
#include <tuple>
#include <utility>

#include "sw/cli/command.h"
#include "sw/workloads/workload.h"
#include "tb/regress/runner.h"

namespace belfry::cli {
namespace {

constexpr uint64_t kMostSeeds = 1'000'000;
constexpr uint64_t kMostShards = 1000;

struct Arguments {
  regress::Request request;
  std::vector<regress::SeedRange> seeds;  // if any, in place of the request's default
  uint64_t seed_count = 0;
  bool sharded = false;
};

std::optional<std::pair<uint64_t, uint64_t>> ParsePair(const std::string& text,
                                                       std::string_view mark) {
  const size_t at = text.find(mark);
  const auto first = workloads::ParseNumber(text.substr(0, at));
  const auto second =
      workloads::ParseNumber(at == std::string::npos ? text : text.substr(at + mark.size()));
  return first && second && *first <= *second ? std::optional(std::pair(*first, *second))
                                              : std::nullopt;
}

void AddSeeds(const std::string& text, Arguments& arguments) {
  const auto seeds = ParsePair(text, "..");
  if (!seeds || seeds->second - seeds->first >= kMostSeeds - arguments.seed_count) {
    throw InputError(fmt::format(
        "--seeds takes rising ranges of at most {} seeds in all, such as 1..100; not '{}'",
        kMostSeeds, text));
  }
  arguments.seeds.push_back({seeds->first, seeds->second});
  arguments.seed_count += seeds->second - seeds->first + 1;
}

void AddScenarios(const std::string& text, Arguments& arguments) {
  if (text.empty()) throw InputError("--scenarios needs the name of a file or a folder");
  arguments.request.scenarios.push_back(text);
}

void AddSuites(const std::string& text, Arguments& arguments) {
  std::istringstream list(text);
  for (std::string name; std::getline(list, name, ',');) {
    if (!name.empty()) arguments.request.only.push_back(name);
  }
}

void SetShard(const std::string& text, Arguments& arguments) {
  const auto shard = text.find('/') == std::string::npos ? std::nullopt : ParsePair(text, "/");
  if (!shard || shard->first == 0 || shard->second > UINT32_MAX) {
    throw InputError(
        fmt::format("--shard takes I/N with I from 1 to N, such as 2/4; not '{}'", text));
  }
  if (std::exchange(arguments.sharded, true)) throw InputError("a run takes only one --shard");
  std::tie(arguments.request.shard, arguments.request.shards) = *shard;
}

}  // namespace

void AddRegressCommand(Command& belfry) {
  const auto arguments = std::make_shared<Arguments>();
  regress::Request& request = arguments->request;
  Command command =
      belfry.Subcommand("regress", "Run random traffic and scenario files over many seeds");
  const auto each = [&](const char* name, const char* value, const char* help, auto parse) {
    command.Repeated(name, value, help,
                     [arguments, parse](const std::string& text) { parse(text, *arguments); });
  };
  each("--seeds", "A..B", "Each suite runs once for each (default 1..100); may be repeated",
       AddSeeds);
  command.Number("--jobs", request.jobs, "Tests at a time (default: one for each processor)", 1,
                 1024);
  command.Custom("--out", "DIR", "For the results and the reports (default regress)",
                 [&request](const std::string& text) {
                   if (text.empty()) throw InputError("--out needs the name of a folder");
                   request.out = text;
                 });
  each("--scenarios", "PATH", "Add a scenario file, or a folder of them; may be repeated",
       AddScenarios);
  each("--only", "SUITE,...", "Only these suites, or those whose names begin so; may be repeated",
       AddSuites);
  command.Number("--time-limit", request.time_limit, "Seconds for one test (default 300)", 1,
                 86400);
  command.Number("--triage", request.triage,
                 "Failures that get waves and are shrunk, and each new cause (default 20)");
  command.Number("--shrink-time", request.shrink_time, "Seconds for shrinking one (default 30)", 0,
                 86400);
  command.Flag("--list", request.list, "Only print each test's name and command");
  command.Flag("--resume", request.resume, "Keep the results that this build has left in DIR");
  each("--shard", "I/N", "Only the I-th of N equal parts, from 1", SetShard);
  command.Flag("--slurm", request.slurm, "Run the shards as a Slurm job array, and merge them");
  command.Number("--shards", request.slurm_shards, "With --slurm: how many (default 4)", 1,
                 kMostShards);
  command.Flag("--no-report", request.no_report, "");
  command.OnRun([arguments] {
    if (!arguments->seeds.empty()) arguments->request.seeds = arguments->seeds;
    return regress::RunRegression(arguments->request);
  });
}

}  // namespace belfry::cli
