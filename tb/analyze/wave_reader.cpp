#include "tb/analyze/wave_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "sw/base/failure.h"
#include "tb/analyze/text.h"
#include "tb/analyze/wave_names.h"
#include "tb/core/hardware.h"
#include "tb/record/chunk_file.h"
#include "tb/record/temporary_folder.h"

namespace belfry::analyze {
namespace {

using Words = std::vector<std::string>;
using Enumerators = std::map<Binary, std::string>;

Declaration::Kind KindOfScope(const std::string& kind) {
  if (kind == "module") return Declaration::Kind::kModule;
  return kind == "union" ? Declaration::Kind::kUnion : Declaration::Kind::kStruct;
}

// Newer Verilators put an array's elements in a scope of its name, which paths here leave out.
void CloseScope(std::vector<Declaration>& open) {
  Declaration scope = std::move(open.back());
  open.pop_back();
  std::vector<Declaration>& siblings = open.back().members;
  for (Declaration& member : scope.members) {
    if (member.name.starts_with('[')) member.name.insert(0, scope.name);
  }
  if (!scope.members.empty() && scope.members.front().name.starts_with(scope.name + "[") &&
      scope.members.back().name.starts_with(scope.name + "[")) {
    std::ranges::move(scope.members, std::back_inserter(siblings));
  } else {
    siblings.push_back(std::move(scope));
  }
}

// From "$attrbegin misc 07 TYPE COUNT NAME... VALUE... ID $end".
Enumerators EnumeratorsOf(const Words& words) {
  constexpr size_t kFirstName = 5;
  const size_t count = (words.size() - kFirstName - 2) / 2;
  Enumerators enumerators;
  for (size_t index = kFirstName; index < kFirstName + count; ++index) {
    enumerators.emplace(WithoutLeadingZeros(words[index + count]), words[index]);
  }
  return enumerators;
}

}  // namespace

Binary WithoutLeadingZeros(std::string_view digits) {
  const size_t first = digits.find_first_not_of('0');
  return first == std::string_view::npos ? "0" : Binary(digits.substr(first));
}

const Declaration* Declaration::Find(std::string_view path) const {
  const size_t dot = path.find('.');
  for (const Declaration& member : members) {
    if (member.name != path.substr(0, dot)) continue;
    if (dot == std::string_view::npos) return &member;
    if (const Declaration* found = member.Find(path.substr(dot + 1))) return found;
  }
  return nullptr;
}

WaveReader::WaveReader(const std::string& path)
    // NOLINTNEXTLINE(cert-env33-c): the one argument is quoted
    : pipe_(popen(("fst2vcd -e -f " + ShellWord(path) + " 2>/dev/null").c_str(), "re"), pclose) {
  if (!pipe_ || !ReadDeclarations()) {
    throw InputError(
        "cannot read the RTL's signals: that needs the program fst2vcd, of the package gtkwave");
  }
}

std::optional<Words> WaveReader::NextLine() {
  char* line = nullptr;
  size_t room = 0;
  const bool read = getline(&line, &room, pipe_.get()) >= 0;
  const std::unique_ptr<char, void (*)(void*)> owner(line, std::free);
  if (!read) return std::nullopt;
  std::istringstream words(line);
  return Words(std::istream_iterator<std::string>(words), {});
}

bool WaveReader::ReadDeclarations() {
  std::vector<Declaration> open(1);
  std::map<std::string, std::shared_ptr<const Enumerators>> enums;
  std::shared_ptr<const Enumerators> next_enum;
  while (const std::optional<Words> line = NextLine()) {
    const Words& words = *line;
    if (words.size() < 2) continue;
    if (words[0] == "$scope") {
      open.push_back({.kind = KindOfScope(words[1]), .name = words.at(2)});
    } else if (words[0] == "$upscope" && open.size() > 1) {
      CloseScope(open);
    } else if (words[0] == "$attrbegin" && words.size() >= 6 && words[2] == "07") {
      // An enum is defined once, and then named by its id just before each of its signals.
      auto& known = enums[words[words.size() - 2]];
      if (words.size() == 6) next_enum = known;
      if (words.size() > 6) known = std::make_shared<Enumerators>(EnumeratorsOf(words));
    } else if (words[0] == "$var") {
      open.back().members.push_back({.kind = Declaration::Kind::kSignal,
                                     .name = words.at(4),
                                     .bits = static_cast<unsigned>(std::stoul(words[2])),
                                     .code = words[3],
                                     .enumerators = std::move(next_enum)});
      next_enum = nullptr;
    } else if (words[0] == "$enddefinitions") {
      root_ = std::move(open.front());
      return true;
    }
  }
  return false;
}

std::optional<WaveReader::Change> WaveReader::NextChange() {
  while (const std::optional<Words> line = NextLine()) {
    if (line->empty()) continue;
    const std::string& word = line->front();
    if (word[0] == '#') time_ = std::stoull(word.substr(1));
    if (word[0] == 'b') return Change{time_, line->at(1), WithoutLeadingZeros(word.substr(1))};
    if (word[0] == '0' || word[0] == '1') return Change{time_, word.substr(1), word.substr(0, 1)};
  }
  return std::nullopt;
}

Declaration SignalsOfRtl(unsigned hosts) {
  const tb::TemporaryFolder folder;
  const std::string waves_path = folder.path() + "/waves.fst";
  tb::Hardware({.hosts = hosts}).OpenWaves(waves_path);
  CheckWavesAreWhole(waves_path);
  return WaveReader(waves_path).root();
}

void CheckWavesAreWhole(const std::string& path) {
  if (!ReadNamesBlock(path).empty()) return;

  // One more write meets what the lost ones met.
  const std::string filler(1 << 16, '\0');
  const tb::File again(std::fopen(path.c_str(), "ae"));
  const bool fails = !again || std::fwrite(filler.data(), filler.size(), 1, again.get()) != 1 ||
                     std::fflush(again.get()) != 0;
  const std::string cause = fails ? std::strerror(errno) : "part of it was lost";
  std::error_code ignored;
  std::filesystem::remove(path, ignored);  // no viewer can open it
  throw InputError(fmt::format("cannot write {}: {}", path, cause));
}

}  // namespace belfry::analyze
