#include "tb/regress/slurm.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <sstream>

#include "sw/base/failure.h"
#include "sw/workloads/workload.h"
#include "tb/analyze/text.h"
#include "tb/regress/child.h"

namespace belfry::regress {
namespace {

std::string ShardCommand(const Request& request, uint64_t jobs) {
  using analyze::ShellWord;
  std::string command = fmt::format(
      "exec {} regress --shard \"$SLURM_ARRAY_TASK_ID/{}\" --resume --no-report --jobs {} "
      "--time-limit {} --triage {} --shrink-time {} --out={}",
      ShellWord(std::filesystem::read_symlink("/proc/self/exe")), request.slurm_shards, jobs,
      request.time_limit, request.triage, request.shrink_time, ShellWord(request.out));
  for (const auto& [first, last] : request.seeds) {
    command += fmt::format(" --seeds {}..{}", first, last);
  }
  for (const std::string& name : request.only) command += " --only=" + ShellWord(name);
  for (const std::string& path : request.scenarios) command += " --scenarios=" + ShellWord(path);
  return command;
}

// It is a line of its own, before any ";cluster".
std::string JobIdIn(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line = line.substr(0, line.find(';')); workloads::ParseNumber(line)) return line;
  }
  return "";
}

}  // namespace

void RunThroughSlurm(const Request& request, tb::OutputFolder& folder) {
  const uint64_t jobs = std::max<uint64_t>(request.jobs, 1);
  for (uint64_t shard = 1; shard <= request.slurm_shards; ++shard) {
    folder.Claim(fmt::format("slurm-{}.log", shard));
  }
  std::string logs;
  for (const char letter : request.out) logs.append(letter == '%' ? 2 : 1, letter);
  fmt::print("Waiting for a Slurm job array of {} shards; their logs are {}/slurm-N.log\n",
             request.slurm_shards, request.out);
  std::fflush(stdout);
  const Ending ending = RunProgram(
      "sbatch",
      {"--wait", "--parsable", "--job-name=belfry-regress",
       fmt::format("--array=1-{}", request.slurm_shards), fmt::format("--cpus-per-task={}", jobs),
       "--output=" + logs + "/slurm-%a.log", "--wrap=" + ShardCommand(request, jobs)},
      0);

  const std::string job = JobIdIn(ending.log);
  if (job.empty() && !ending.interrupted) {
    const std::string reason = ending.log.starts_with("belfry: ") ? ending.Cause() : ending.log;
    throw InputError("Slurm did not take the job: " +
                     reason.substr(0, reason.find_last_not_of('\n') + 1));
  }
  if (!job.empty() && ending.interrupted) RunProgram("scancel", {job}, 0);
}

}  // namespace belfry::regress
