// Recognises programs that the dynamic loader will not give the preload library.
#pragma once

#include <fcntl.h>

namespace belfry::client {

// If the file is a verbs program that is static, or runs as another user, says on standard error
// that it will find no device. It keeps errno, and is safe after vfork: no allocation, no lock.
// The message calls it `name`, and `folder` and `path` are those of openat.
void ExplainIfUnserved(const char* name, int folder, const char* path);

inline void ExplainIfUnserved(const char* path) { ExplainIfUnserved(path, AT_FDCWD, path); }

}  // namespace belfry::client
