// The recent values of one entry of the NIC's tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tb/options.h"

namespace belfry::check {

// A command takes effect at some time between its start and its end, and a packet may be under way
// meanwhile. So a value counts from the start of the command that set it to the end of the next.
template <typename T>
class History {
 public:
  struct Version {
    T value;
    uint64_t until = tb::kNever;
  };

  void Begin(const T& value) { versions_.push_back({value}); }
  void Undo() { versions_.pop_back(); }
  // The newest value has replaced the others.
  void Commit(uint64_t cycle) {
    if (versions_.size() > 1) versions_[versions_.size() - 2].until = cycle;
    if (versions_.size() <= kMostVersions) return;
    forgotten_until_ = versions_.front().until;
    versions_.erase(versions_.begin());
  }

  [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }
  [[nodiscard]] const T* newest() const {
    return versions_.empty() ? nullptr : &versions_.back().value;
  }

  // Whether a value that has counted since that cycle satisfies the predicate.
  template <typename Predicate>
  bool Any(uint64_t since, Predicate holds) const {
    for (size_t index = versions_.size(); index-- > 0 && versions_[index].until >= since;) {
      if (holds(versions_[index].value)) return true;
    }
    return false;
  }
  // Values that counted before this cycle may have been forgotten.
  [[nodiscard]] uint64_t forgotten_until() const { return forgotten_until_; }

 private:
  static constexpr size_t kMostVersions = 16;

  std::vector<Version> versions_;
  uint64_t forgotten_until_ = 0;
};

}  // namespace belfry::check
