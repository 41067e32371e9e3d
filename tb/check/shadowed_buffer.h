// Registered memory, and a copy that holds what a model says it should contain.
#pragma once

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "sw/workloads/kit.h"
#include "sw/workloads/traffic_plan.h"

namespace belfry::check {

// The scoreboard is written in the terms of the kit and the traffic plan.
using namespace workloads;  // NOLINT(google-build-using-namespace)

class ShadowedBuffer {
 public:
  // Draws the contents and the I/O address, whose alignment sets the page size.
  // An on-demand buffer may instead be reached through an `implicit` region.
  ShadowedBuffer(Node& node, std::string name, size_t size, unsigned access, bool implicit,
                 Random& random);

  [[nodiscard]] size_t size() const { return expected_.size(); }
  [[nodiscard]] const ibv_mr& region() const { return implicit_ ? *implicit_ : *buffer_.region(); }
  [[nodiscard]] Remote At(size_t offset) const {
    return {implicit_ ? HostAddress(offset) : buffer_.At(offset).address, region().rkey};
  }
  [[nodiscard]] bool on_demand() const { return on_demand_; }
  [[nodiscard]] uintptr_t HostAddress(size_t offset) const {
    return std::bit_cast<uintptr_t>(buffer_.bytes().data()) + offset;
  }
  [[nodiscard]] SgeList Sges(const Pieces& pieces) const;

  [[nodiscard]] std::vector<uint8_t> Actual(const Pieces& pieces) const;
  [[nodiscard]] std::vector<uint8_t> Expected(const Pieces& pieces) const;
  // Scatters the data into the copy alone, as the NIC should into memory.
  void Predict(const Pieces& pieces, ConstBytes data);
  // Into both, as the application does.
  void Store(const Pieces& pieces, ConstBytes data);
  // For bytes that may or may not have been written: the copy forgets those that were not.
  void AcceptUnwritten();

  // These describe the first byte that is not as expected.
  [[nodiscard]] std::optional<std::string> FindWrongByte(const Pieces& pieces) const;
  [[nodiscard]] std::optional<std::string> FindWrongByte() const;

  void Prefetch();
  void EvictSomePages(Random& random);
  void EvictAll() { node_.Evict(buffer_.bytes()); }

 private:
  Node& node_;
  std::string name_;
  bool on_demand_;
  Buffer buffer_;
  Owned<ibv_mr> implicit_{nullptr, nullptr};
  Pattern initial_;
  std::vector<uint8_t> expected_;
};

}  // namespace belfry::check
