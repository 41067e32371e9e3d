#include "tb/regress/result_store.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "sw/base/failure.h"
#include "tb/record/output_folder.h"
#include "tb/regress/scenario_file.h"

namespace belfry::regress {
namespace {

namespace fs = std::filesystem;

uint32_t Checksum(const std::string& text) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

uint32_t ProgramChecksum() {
  std::ostringstream program;
  program << std::ifstream("/proc/self/exe", std::ios::binary).rdbuf();
  return Checksum(program.str());
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  const fs::path outer = fs::weakly_canonical(folder);
  return std::ranges::mismatch(outer, fs::weakly_canonical(file)).in1 == outer.end();
}

}  // namespace

ResultStore::ResultStore(std::string out) : out_(std::move(out)), program_(ProgramChecksum()) {}

std::string ResultStore::ResultPath(const Test& test) const {
  return PathOf("results/" + test.name() + ".json");
}

std::string ResultStore::Fingerprint(const Test& test) const {
  return fmt::format("{:08x}{:08x}", program_, Checksum(FormatScenario(test.scenario)));
}

std::optional<Result> ResultStore::Recall(const Test& test) const {
  auto result = LoadResult(ResultPath(test));
  return result && result->fingerprint == Fingerprint(test) ? result : std::nullopt;
}

void ResultStore::Save(const Test& test, Result result) const {
  result.fingerprint = Fingerprint(test);
  SaveResult(ResultPath(test), result);
}

void ResultStore::CheckClearable(const Test& test, const std::vector<Suite>& inputs) const {
  // There may be millions of results, too many for the folder's list. A crash can leave one empty.
  const std::string result = ResultPath(test);
  if (fs::exists(result) && !fs::is_empty(result) && !tb::HasSignature(result, "\"fingerprint\"")) {
    throw InputError(fmt::format(
        "cannot write {}: Belfry did not write the file that is there; move it, or choose another "
        "--out",
        result));
  }
  const std::string evidence = PathOf(FailureFolder(test));
  if (!fs::exists(evidence)) return;
  for (const Suite& suite : inputs) {
    if (suite.file.empty() || !IsInside(suite.file, evidence)) continue;
    throw InputError(
        fmt::format("{} lies in the folder of a test that is to run again; copy it out, or choose "
                    "another --out",
                    suite.file));
  }
}

bool ResultStore::Clear(const Test& test) const {
  const std::string evidence = PathOf(FailureFolder(test));
  const bool keep = fs::exists(evidence) && !Recall(test);
  if (keep) {
    tb::MakeOutputFolder(PathOf("earlier"));
    std::string kept;
    for (int copy = 1; kept.empty() || fs::exists(kept); ++copy) {
      kept = PathOf(fmt::format("earlier/{}.{}", test.name(), copy));
    }
    fs::rename(evidence, kept);
    if (fs::exists(ResultPath(test))) {
      fs::copy_file(ResultPath(test), kept + "/result.json", fs::copy_options::skip_existing);
    }
  } else if (fs::exists(evidence)) {
    tb::OutputFolder(evidence).Remove();
  }
  fs::remove(ResultPath(test));
  return keep;
}

}  // namespace belfry::regress
