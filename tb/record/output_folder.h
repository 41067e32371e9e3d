#pragma once

#include <string>

namespace belfry::tb {

// Makes the folder and its parents, and checks that it can be written. Throws InputError.
void MakeOutputFolder(const std::string& path);

// Removes what an earlier run left there, which would pass for this run's.
void RemoveOldOutputs(const std::string& path);

// Throws InputError.
void WriteFile(const std::string& path, const std::string& text);

}  // namespace belfry::tb
