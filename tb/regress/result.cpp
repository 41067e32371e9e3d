#include "tb/regress/result.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "sw/base/failure.h"
#include "tb/record/output_folder.h"

namespace belfry::regress {
namespace {

using nlohmann::json;

constexpr int kResultVersion = 1;

constexpr std::pair<const char*, std::string Result::*> kTexts[] = {
    {"suite", &Result::suite},
    {"fingerprint", &Result::fingerprint},
    {"command", &Result::command},
    {"cause", &Result::cause},
    {"log", &Result::log},
    {"waves", &Result::waves},
    {"shrunk_path", &Result::shrunk_path},
    {"shrunk", &Result::shrunk}};

}  // namespace

void WriteAtomically(const std::string& path, const std::string& text) {
  tb::ReplaceFile(path, text);
}

void SaveResult(const std::string& path, const Result& result) {
  json file;
  file["version"] = kResultVersion;
  file["seed"] = result.seed;
  file["passed"] = result.passed;
  file["seconds"] = result.seconds;
  if (result.cycle) file["cycle"] = *result.cycle;
  for (const auto& [key, text] : kTexts) {
    if (!(result.*text).empty()) file[key] = result.*text;
  }
  WriteAtomically(path, file.dump(2, ' ', false, json::error_handler_t::replace) + "\n");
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
    for (const auto& [key, text] : kTexts) result.*text = file.value(key, "");
    return result;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace belfry::regress
