// Reads waves back. Their declarations are Verilator's own account of the RTL's signals, struct
// members and enums, so names and layouts that are taken from them cannot drift.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace belfry::analyze {

// A value as binary digits, with no leading zeros. Zero is "0".
using Binary = std::string;
Binary WithoutLeadingZeros(std::string_view digits);

// A module, a struct, a union, an array or a signal.
struct Declaration {
  enum class Kind : uint8_t { kModule, kStruct, kUnion, kSignal };

  Kind kind = Kind::kModule;
  std::string name;  // an array's elements are siblings, such as "words[0]" and "words[1]"
  std::vector<Declaration> members;
  unsigned bits = 0;
  std::string code;  // stands for the signal in changes
  std::shared_ptr<const std::map<Binary, std::string>> enumerators;

  // Such as "host0.belfry_nic.time_i". Null if there is none.
  [[nodiscard]] const Declaration* Find(std::string_view path) const;
};

// Runs GTKWave's fst2vcd, because Verilator's library only writes. Throws InputError.
class WaveReader {
 public:
  struct Change {
    uint64_t time = 0;  // in nanoseconds
    std::string code;
    Binary value;
  };

  explicit WaveReader(const std::string& path);

  [[nodiscard]] const Declaration& root() const { return root_; }
  std::optional<Change> NextChange();

 private:
  std::optional<std::vector<std::string>> NextLine();
  bool ReadDeclarations();

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe_;
  Declaration root_;
  uint64_t time_ = 0;
};

// Every signal of a system with that many hosts, as the present RTL has them. Throws InputError.
Declaration SignalsOfRtl(unsigned hosts);

// Throws InputError if the file was cut short, as by a full disk. Verilator's writer does not say.
void CheckWavesAreWhole(const std::string& path);

}  // namespace belfry::analyze
