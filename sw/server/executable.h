// Recognises programs that the dynamic loader will not give the preload library.
#pragma once

namespace belfry::client {

// If the file is a verbs program that is static, or runs as another user, says on standard error
// that it will find no device. It keeps errno, and is safe after vfork: no allocation, no lock.
void ExplainIfUnserved(const char* path);

}  // namespace belfry::client
