#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "sw/driver/refusal.h"

namespace belfry::driver {

class Context;

// The objects of one kind, by hardware number. Numbers go round in turn, so that a late packet or
// a stale handle seldom meets a new object. Number 0 is never handed out.
template <typename Object>
class Table {
 public:
  explicit Table(uint32_t limit) : limit_(limit) {}

  [[nodiscard]] uint32_t capacity() const { return limit_ - 1; }
  [[nodiscard]] size_t size() const { return objects_.size(); }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

  // A free number, which stays free until Add: a creation that fails has nothing to give back.
  uint32_t NextNumber() {
    Require(objects_.size() - objects_.count(0) < capacity(), ENOMEM);
    do {
      last_ = last_ % capacity() + 1;
    } while (objects_.contains(last_));
    return last_;
  }

  Object& Add(uint32_t number, Object object) {
    return objects_.emplace(number, std::move(object)).first->second;
  }
  void Remove(uint32_t number) { objects_.erase(number); }

  Object* Find(uint32_t number) {
    const auto found = objects_.find(number);
    return found == objects_.end() ? nullptr : &found->second;
  }

  // Another context's object is refused just as a missing one is.
  Object& Owned(const Context& context, uint32_t number) {
    Object* const object = Find(number);
    Require(object != nullptr && object->owner == &context);
    return *object;
  }

  // `visit` may remove the object that it is given.
  template <typename Visitor>
  void ForEachOwned(const Context& context, Visitor visit) {
    for (auto next = objects_.begin(); next != objects_.end();) {
      Object& object = (next++)->second;
      if (object.owner == &context) visit(object);
    }
  }

 private:
  uint32_t limit_;
  uint32_t last_ = 0;
  std::map<uint32_t, Object> objects_;
};

// Counts as one user of a protection domain or a queue, for as long as it lives.
template <typename Object>
class Use {
 public:
  Use() = default;
  explicit Use(Object& object) : object_(&object) { ++object_->users; }
  Use(Use&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Use& operator=(Use&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Use() {
    if (object_ != nullptr) --object_->users;
  }

  [[nodiscard]] Object* get() const { return object_; }
  Object* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  Object* object_ = nullptr;
};

}  // namespace belfry::driver
