#include "tb/regress/toml_table.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <utility>

namespace belfry::regress {

using namespace workloads;  // NOLINT(google-build-using-namespace)

namespace {

constexpr size_t kDeepestNesting = 8;
constexpr size_t kLongestQuote = 60;

// The parser recurses for each bracket and each dot of a key, so depth is refused ahead of it.
void CheckNesting(std::string_view text, const std::string& origin) {
  unsigned line = 1;
  size_t brackets = 0;
  size_t dots = 0;
  std::string_view closer;  // of the string or comment that is open
  while (!text.empty()) {
    const char letter = text.front();
    size_t step = 1;
    if (letter == '\n') ++line;
    if (!closer.empty()) {
      if (letter == '\\' && closer[0] == '"' && !text.substr(1).starts_with('\n')) step = 2;
      if (text.starts_with(closer)) {
        // The quotes that close a multi-line string may follow some of its own.
        step = closer.size() == 1 ? 1 : text.find_first_not_of(letter);
        closer = {};
      }
      if (letter == '\n' && closer.size() == 1) closer = {};
    } else if (letter == '"' || letter == '\'') {
      closer = text.substr(0, text.starts_with(std::string(3, letter)) ? 3 : 1);
      step = closer.size();
    } else if (letter == '#') {
      closer = "\n";
    }
    if (closer.empty()) {
      if (letter == '[' || letter == '{') ++brackets;
      if ((letter == ']' || letter == '}') && brackets > 0) --brackets;
      dots = letter == '\n' || letter == ',' || letter == '=' ? 0 : dots + (letter == '.' ? 1 : 0);
    }
    if (brackets + dots > kDeepestNesting) {
      throw InputError(
          fmt::format("{}:{}: nested more than {} deep", origin, line, kDeepestNesting));
    }
    text.remove_prefix(std::min(step, text.size()));
  }
}

// A scalar as the command line would have it.
std::optional<std::string> TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return std::nullopt;
}

std::string Shown(const toml::node& node) {
  const auto text = TextOf(node);
  if (!text) return node.is_array() ? "this list" : node.is_table() ? "a table" : "a date or time";
  const std::string quote = node.is_string() ? "\"" : "";
  return quote + (text->size() > kLongestQuote ? text->substr(0, kLongestQuote) + "..." : *text) +
         quote;
}

}  // namespace

toml::table ParseToml(std::string_view text, const std::string& origin) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw InputError(fmt::format("{}:1: the file is UTF-16; save it as UTF-8", origin));
  }
  CheckNesting(text, origin);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(
        fmt::format("{}:{}: {}", origin, error.source().begin.line, error.description()));
  }
}

TomlTable::TomlTable(const toml::table& table, const std::string& origin, std::string title)
    : table_(table), origin_(origin), title_(std::move(title)) {}

void TomlTable::Refuse(std::string_view key, const std::string& cause) const {
  const toml::node* const node = table_.get(key);
  const unsigned at = node != nullptr ? node->source().begin.line : line();
  throw InputError(fmt::format("{}:{}: {}", origin_, std::max(at, 1U), cause));
}

void TomlTable::Allow(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : table_) {
    if (std::ranges::count(keys, key.str()) != 0) continue;
    Refuse(key.str(),
           fmt::format("unknown key '{}' in {}, which takes {}", key.str().substr(0, kLongestQuote),
                       title_, keys.empty() ? "none" : fmt::format("{}", fmt::join(keys, ", "))));
  }
}

void TomlTable::Need(std::string_view key) const {
  if (!Has(key)) Refuse(key, fmt::format("{} needs the key '{}'", title_, key));
}

std::optional<std::string> TomlTable::Text(std::string_view key) const {
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_string())
    Refuse(key, fmt::format("{} must be text in quotes, not {}", key, Shown(*node)));
  return TextOf(*node);
}

std::optional<bool> TomlTable::Flag(std::string_view key) const {
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_boolean())
    Refuse(key, fmt::format("{} must be true or false, not {}", key, Shown(*node)));
  return node->as_boolean()->get();
}

uint64_t TomlTable::NumberOf(const toml::node& node, std::string_view key, uint64_t min,
                             uint64_t max) const {
  const auto number = ParseNumber(TextOf(node).value_or(""));
  if (number && *number >= min && *number <= max) return *number;
  const bool has_unit = node.is_string() && !number;
  Refuse(key, fmt::format("{} must be a whole number from {} to {}, not {}{}", key, min, max,
                          Shown(node), has_unit ? "; the units are B, KiB, MiB and GiB" : ""));
}

std::optional<uint64_t> TomlTable::Number(std::string_view key, uint64_t min, uint64_t max) const {
  const toml::node* const node = table_.get(key);
  return node == nullptr ? std::nullopt : std::optional(NumberOf(*node, key, min, max));
}

std::optional<std::array<uint64_t, 2>> TomlTable::Pair(std::string_view key, uint64_t max) const {
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return std::nullopt;
  const toml::array* const list = node->as_array();
  if (list == nullptr || list->size() != 2) {
    Refuse(key, fmt::format("{} must be a number for each end, such as [0, 1], not {}", key,
                            Shown(*node)));
  }
  return std::array{NumberOf((*list)[0], key, 0, max), NumberOf((*list)[1], key, 0, max)};
}

std::optional<uint64_t> TomlTable::Cycles(std::string_view key) const {
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return std::nullopt;
  const auto time = ParseTime(TextOf(*node).value_or(""));
  if (!time || *time > std::chrono::hours(1)) {
    Refuse(key,
           fmt::format(
               "{} must be a time of at most an hour, in ns, us, ms or s, such as \"20us\"; not {}",
               key, Shown(*node)));
  }
  return CyclesOf(*time);
}

std::vector<size_t> TomlTable::Choices(std::string_view key,
                                       const std::vector<std::string_view>& words,
                                       bool many) const {
  std::vector<size_t> chosen;
  const auto choose = [&](const toml::node& node) {
    const std::string text = TextOf(node).value_or("");
    const auto found = std::ranges::find_if(words, [&](std::string_view word) {
      return word.size() == text.size() && strncasecmp(word.data(), text.data(), text.size()) == 0;
    });
    if (found == words.end()) {
      Refuse(key,
             fmt::format("{} must be one of {}; not {}", key, fmt::join(words, ", "), Shown(node)));
    }
    chosen.push_back(found - words.begin());
  };
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return chosen;
  if (many && node->is_array() && !node->as_array()->empty()) {
    for (const toml::node& item : *node->as_array()) choose(item);
  } else {
    choose(*node);
  }
  return chosen;
}

std::optional<TomlTable> TomlTable::Table(std::string_view key) const {
  const toml::node* const node = table_.get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table()) Refuse(key, fmt::format("{0} must be a table, headed [{0}]", key));
  return TomlTable(*node->as_table(), origin_, fmt::format("[{}]", key));
}

std::vector<TomlTable> TomlTable::Tables(std::string_view key) const {
  std::vector<TomlTable> tables;
  const toml::node* const node = table_.get(key);
  if (node == nullptr || (node->is_array() && node->as_array()->empty())) return tables;
  if (!node->is_array_of_tables()) Refuse(key, fmt::format("each {0} must be headed [[{0}]]", key));
  for (const toml::node& item : *node->as_array()) {
    tables.emplace_back(*item.as_table(), origin_, fmt::format("[[{}]]", key));
  }
  return tables;
}

std::vector<Setting> TomlTable::AsSettings() const {
  std::vector<Setting> settings;
  for (const auto& [key, node] : table_) {
    const auto text = TextOf(node);
    if (!text) Refuse(key.str(), fmt::format("{} takes one value, not {}", key.str(), Shown(node)));
    Setting& setting =
        settings.emplace_back(Setting{std::string(key.str()), *text, node.source().begin.line});
    std::ranges::replace(setting.name, '_', '-');
  }
  return settings;
}

}  // namespace belfry::regress
