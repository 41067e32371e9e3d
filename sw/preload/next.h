// The libc function that one of ours hides, or another library's wrapper of it.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace belfry::preload {

template <size_t kSize>
struct SymbolName {
  // NOLINTNEXTLINE(google-explicit-constructor): a template argument is written as a literal
  constexpr SymbolName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize]{};
};

// dlsym takes the loader's lock, so every name is looked up while this library is loaded. Only a
// call that comes sooner, from an allocator that is starting, does that for itself.
template <SymbolName kName>
class NextSymbol {
 public:
  static void* Get() {
    static_cast<void>(kFoundAtLoad);
    void* found = address_.load(std::memory_order_relaxed);
    if (found == nullptr) address_ = found = dlsym(RTLD_NEXT, kName.text);
    return found;
  }

 private:
  static inline constinit std::atomic<void*> address_ = nullptr;
  static const bool kFoundAtLoad;
};

template <SymbolName kName>
const bool NextSymbol<kName>::kFoundAtLoad = Get() != nullptr;

template <SymbolName kName, typename Function>
Function* Next() {
  return reinterpret_cast<Function*>(NextSymbol<kName>::Get());
}

}  // namespace belfry::preload
