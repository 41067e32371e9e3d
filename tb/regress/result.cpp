#include "tb/regress/result.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "tb/record/output_folder.h"
#include "tb/regress/child.h"

namespace belfry::regress {
namespace {

using nlohmann::json;

constexpr int kResultVersion = 1;

constexpr std::pair<const char*, std::string Result::*> kTexts[] = {
    {"suite", &Result::suite},
    {"fingerprint", &Result::fingerprint},
    {"command", &Result::command},
    {"cause", &Result::cause},
    {"likely_cause", &Result::likely_cause},
    {"block", &Result::block},
    {"log", &Result::log},
    {"waves", &Result::waves},
    {"shrunk_path", &Result::shrunk_path},
    {"shrunk", &Result::shrunk}};

}  // namespace

bool Result::timed_out() const { return cause == kOverTheTimeLimit; }

std::string GroupOf(const Result& result) {
  return result.block.empty() ? KindOf(result.cause) : "likely block: " + result.block;
}

void SaveResult(const std::string& path, const Result& result) {
  json file;
  file["version"] = kResultVersion;
  file["seed"] = result.seed;
  file["passed"] = result.passed;
  file["seconds"] = result.seconds;
  if (result.cycle) file["cycle"] = *result.cycle;
  if (result.waves_cycle) file["waves_cycle"] = *result.waves_cycle;
  for (const auto& [key, text] : kTexts) {
    if (!(result.*text).empty()) file[key] = result.*text;
  }
  tb::ReplaceFile(path, file.dump(2, ' ', false, json::error_handler_t::replace) + "\n");
}

std::optional<Result> LoadResult(const std::string& path) {
  std::ifstream stream(path);
  if (!stream) return std::nullopt;
  try {
    const json file = json::parse(stream);
    if (file.at("version") != kResultVersion) return std::nullopt;
    Result result = {
        .seed = file.at("seed"), .passed = file.at("passed"), .seconds = file.at("seconds")};
    if (file.contains("cycle")) result.cycle = file["cycle"].get<uint64_t>();
    if (file.contains("waves_cycle")) result.waves_cycle = file["waves_cycle"].get<uint64_t>();
    for (const auto& [key, text] : kTexts) result.*text = file.value(key, "");
    return result;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace belfry::regress
