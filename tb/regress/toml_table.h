// Typed, checked access to a TOML table. Every complaint names the file and the line.
#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sw/workloads/scenario.h"

namespace belfry::regress {

// Throws InputError, as does everything here.
toml::table ParseToml(std::string_view text, const std::string& origin);

class TomlTable {
 public:
  // `title` is how the table is written, such as "[[qp]]".
  TomlTable(const toml::table& table, const std::string& origin, std::string title);

  // Refuses any other key.
  void Allow(const std::vector<std::string_view>& keys) const;
  void Need(std::string_view key) const;
  [[nodiscard]] bool Has(std::string_view key) const { return table_.contains(key); }
  [[nodiscard]] unsigned line() const { return table_.source().begin.line; }

  [[nodiscard]] std::optional<std::string> Text(std::string_view key) const;
  [[nodiscard]] std::optional<bool> Flag(std::string_view key) const;
  // An integer, or a size such as "64KiB".
  [[nodiscard]] std::optional<uint64_t> Number(std::string_view key, uint64_t min,
                                               uint64_t max) const;
  [[nodiscard]] std::optional<std::array<uint64_t, 2>> Pair(std::string_view key,
                                                            uint64_t max) const;
  // A time such as "1.5ms".
  [[nodiscard]] std::optional<uint64_t> Cycles(std::string_view key) const;
  // Indices in `words` of one word, or of a list if `many`. Case does not matter.
  [[nodiscard]] std::vector<size_t> Choices(std::string_view key,
                                            const std::vector<std::string_view>& words,
                                            bool many = false) const;

  [[nodiscard]] std::optional<TomlTable> Table(std::string_view key) const;
  [[nodiscard]] std::vector<TomlTable> Tables(std::string_view key) const;
  // Every entry, as an option of the command line.
  [[nodiscard]] std::vector<workloads::Setting> AsSettings() const;

  // At the key's line, or else at the table's.
  [[noreturn]] void Refuse(std::string_view key, const std::string& cause) const;

 private:
  [[nodiscard]] uint64_t NumberOf(const toml::node& node, std::string_view key, uint64_t min,
                                  uint64_t max) const;

  const toml::table& table_;
  const std::string& origin_;
  std::string title_;
};

}  // namespace belfry::regress
