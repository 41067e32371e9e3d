#include "tb/analyze/wave_names.h"

#include <lz4.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "sw/base/failure.h"

namespace belfry::analyze {
namespace {

constexpr uint8_t kPackedOnce = 6;  // the two kinds of block that Verilator writes names in
constexpr uint8_t kPackedTwice = 7;

// What an entry of that block is, unless it is a signal.
constexpr uint8_t kAttribute = 252;
constexpr uint8_t kAttributeEnd = 253;
constexpr uint8_t kScope = 254;
constexpr uint8_t kScopeEnd = 255;

// Throws std::out_of_range at the end of its bytes.
struct Cursor {
  uint8_t Byte() { return static_cast<uint8_t>(bytes.at(at++)); }
  uint64_t BigEndian() {
    uint64_t value = 0;
    for (size_t count = 0; count < sizeof(value); ++count) value = value << 8 | Byte();
    return value;
  }
  uint64_t Varint() {
    const uint8_t low = Byte();
    return low < 0x80 ? low : (low & 0x7fU) | Varint() << 7;
  }
  std::string Text() {
    std::string text;
    while (const uint8_t letter = Byte()) text += static_cast<char>(letter);
    return text;
  }

  std::string_view bytes;
  size_t at = 0;
};

std::string Unpacked(std::string_view packed, uint64_t size) {
  std::string text(size, '\0');
  if (LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                          static_cast<int>(size)) != static_cast<int>(size)) {
    throw std::out_of_range("LZ4");
  }
  return text;
}

std::string EntriesOf(std::string_view block) {
  Cursor head{block};
  const uint8_t kind = head.Byte();
  head.BigEndian();
  const uint64_t size = head.BigEndian();
  if (kind == kPackedOnce) return Unpacked(block.substr(head.at), size);
  const uint64_t inner_size = head.Varint();
  return Unpacked(Unpacked(block.substr(head.at), inner_size), size);
}

// The file has "name [7:0]". GTKWave drops the space, and makes "[0]" of "[0:0]".
std::string AsShown(std::string name) {
  std::erase(name, ' ');
  if (name.ends_with("[0:0]")) name.erase(name.size() - 3, 2);
  return name;
}

}  // namespace

std::string_view WithoutBitRange(std::string_view path) {
  const size_t open = path.rfind('[');
  return path.find(':', open) == std::string_view::npos ? path : path.substr(0, open);
}

// An FST file is a chain of blocks: a byte for the kind, then a big-endian length that counts
// itself. The names of the signals are written last.
std::string ReadNamesBlock(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](uint64_t position, uint64_t count) {
    std::string bytes(count, '\0');
    file.seekg(static_cast<std::streamoff>(position)).read(bytes.data(), std::ssize(bytes));
    return bytes;
  };
  std::string names;
  for (uint64_t position = 0; !error && position != size;) {
    const std::string bytes = read(position, 1 + sizeof(uint64_t));
    Cursor head{bytes};
    const uint8_t kind = head.Byte();
    const uint64_t length = head.BigEndian();
    if (!file || length < sizeof(length) || length >= size - position) return "";
    if (kind == kPackedOnce || kind == kPackedTwice) names = read(position, 1 + length);
    position += 1 + length;
  }
  return names;
}

std::unordered_map<std::string, std::string> ReadSignalNames(const std::string& path) try {
  const std::string entries = EntriesOf(ReadNamesBlock(path));
  std::unordered_map<std::string, std::string> names;
  std::vector<std::string> scopes = {""};
  for (Cursor cursor{entries}; cursor.at != entries.size();) {
    const uint8_t entry = cursor.Byte();
    if (entry == kScopeEnd && scopes.size() > 1) scopes.pop_back();
    if (entry == kScopeEnd || entry == kAttributeEnd) continue;
    cursor.at += entry == kAttribute ? 2 : 1;  // its kinds, or a signal's direction
    const std::string name = scopes.back() + cursor.Text();
    if (entry == kScope) {
      scopes.push_back(name + ".");
      cursor.Text();  // the module
      continue;
    }
    cursor.Varint();  // an attribute's value, or a signal's width
    if (entry == kAttribute) continue;
    cursor.Varint();  // the signal that it equals
    names.emplace(AsShown(std::string(WithoutBitRange(name))), AsShown(name));
  }
  return names;
} catch (const std::out_of_range&) {
  throw InputError("cannot read the names of the signals in " + path);
}

}  // namespace belfry::analyze
