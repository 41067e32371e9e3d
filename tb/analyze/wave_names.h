// The names of the signals in an FST file. WaveReader gives more, but needs GTKWave, which a
// machine that only runs the simulator may lack.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace belfry::analyze {

// "a.b[2][7:0]" gives "a.b[2]".
std::string_view WithoutBitRange(std::string_view path);

// Each signal's name as GTKWave knows it, by its path without a bit range. Throws InputError.
std::unordered_map<std::string, std::string> ReadSignalNames(const std::string& path);

// A file's block that holds the names, from its kind on. Empty unless the file is whole.
std::string ReadNamesBlock(const std::string& path);

}  // namespace belfry::analyze
