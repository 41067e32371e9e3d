#include "tb/analyze/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace belfry::analyze {

std::string Count(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string ShellWord(const std::string& text) {
  const bool plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._+-:=@,").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (plain && !text.empty()) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string ProgramName() {
  const bool is_belfry = std::strcmp(program_invocation_short_name, "belfry") == 0;
  return is_belfry ? ShellWord(program_invocation_name) : "belfry";
}

}  // namespace belfry::analyze
