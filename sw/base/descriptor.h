#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace belfry {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { Close(); }

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] bool valid() const { return number_ >= 0; }
  [[nodiscard]] int Release() { return std::exchange(number_, -1); }
  // libc's close is a cancellation point, which a destructor must not have.
  void Close() {
    if (valid()) syscall(SYS_close, Release());
  }

 private:
  int number_ = -1;
};

}  // namespace belfry
