// What `belfry regress` is asked to do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace belfry::regress {

struct SeedRange {
  uint64_t first = 0;
  uint64_t last = 0;
};

struct Request {
  std::vector<SeedRange> seeds = {{1, 100}};  // they may overlap
  std::vector<std::string> scenarios;         // files, or folders of them
  std::vector<std::string> only;              // names of suites, or their beginnings
  std::string out = "regress";
  uint64_t jobs = 0;  // one for each processor; under Slurm, one for each shard
  uint64_t time_limit = 300;
  uint64_t triage = 20;
  uint64_t shrink_time = 30;
  uint64_t shard = 1;
  uint64_t shards = 1;
  uint64_t slurm_shards = 4;
  bool list = false;
  bool resume = false;
  bool slurm = false;
  bool no_report = false;
};

}  // namespace belfry::regress
