// What the models of QPs, queues and the switch share while they follow a record.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tb/analyze/story.h"

namespace belfry::analyze {

using RequestPointer = std::shared_ptr<Request>;
using Requests = std::vector<RequestPointer>;

// Whatever is missing reads as zero.
template <typename T>
T Load(std::span<const uint8_t> bytes, size_t offset = 0) {
  T value{};
  if (offset < bytes.size()) {
    std::memcpy(&value, &bytes[offset], std::min(sizeof(T), bytes.size() - offset));
  }
  return value;
}

// Such as "1 byte" and "2 bytes".
std::string Count(uint64_t number, std::string_view noun);

class Narrator {
 public:
  Narrator(Listener& listener, uint64_t patience) : listener_(listener), patience_(patience) {}

  [[nodiscard]] uint64_t cycle() const { return cycle_; }
  void set_cycle(uint64_t cycle) { cycle_ = cycle; }
  // Healthy hardware does not owe anything for this many cycles.
  [[nodiscard]] uint64_t patience() const { return patience_; }

  // A step of no request, of one, or of several. It happens now, unless it has a cycle.
  void Say(Step step, Request* request = nullptr);
  void Say(Step step, const Requests& requests);
  // A step that a long message has thousands of.
  void SayPacket(Step step, Request* request);
  void Close(const Request& request) { listener_.OnRequest(request); }

  void Fault(uint64_t cycle, Block block, std::string text);
  Ending& ending() { return ending_; }

 private:
  Listener& listener_;
  uint64_t patience_;
  uint64_t cycle_ = 0;
  Ending ending_;
};

}  // namespace belfry::analyze
