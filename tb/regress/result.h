// How a test ended. Each result is a file of its own, which is all that resuming, shards and a
// farm need to share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace belfry::regress {

inline constexpr const char* kClockGate = "clock gate";

struct Result {
  std::string suite;
  uint64_t seed = 0;
  std::string fingerprint = {};  // of the program and the test: a result counts only for the same
  bool passed = false;
  double seconds = 0;
  std::string command;
  // Of a failure. The paths start at the regression's folder.
  std::string cause = {};
  std::string log = {};
  std::optional<uint64_t> cycle = {};
  std::string likely_cause = {};  // only one that is linked to the failure
  std::string block = {};         // where that cause lies, or kClockGate
  std::optional<uint64_t> waves_cycle = {};
  std::string waves = {};
  std::string shrunk_path = {};
  std::string shrunk = {};

  [[nodiscard]] bool timed_out() const;
};

// What the failures of one bug most likely share: the block to blame, or else the kind of message.
std::string GroupOf(const Result& result);

// Whole or not at all, even if the process is killed.
void SaveResult(const std::string& path, const Result& result);
// Nothing if the file is absent, damaged or of another version.
std::optional<Result> LoadResult(const std::string& path);

struct Summary {
  std::string title;
  std::vector<Result> results;
  std::vector<std::pair<std::string, uint64_t>> not_run;  // suite and seed
};

std::string TextReport(const Summary& summary);
std::string JunitReport(const Summary& summary);
std::string HtmlReport(const Summary& summary);

}  // namespace belfry::regress
