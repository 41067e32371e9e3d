// Small pieces of the analyser's messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace belfry::analyze {

// Such as "1 byte" and "2 bytes".
std::string Count(uint64_t number, std::string_view noun);

// The text as one word for a shell.
std::string ShellWord(const std::string& text);

// How this program was started, for commands that it suggests.
std::string ProgramName();

}  // namespace belfry::analyze
