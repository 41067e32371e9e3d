// A NIC with no driver, for workloads that test its registers. It keeps what each counter should
// be.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sw/driver/nic_regs.h"
#include "sw/workloads/cluster.h"

namespace belfry::regress {

// What does not match throws Failure.
class BareNic {
 public:
  static constexpr uint64_t kLongestPatience = 100'000;

  explicit BareNic(workloads::Cluster& cluster) : cluster_(cluster), host_(cluster.host(0)) {}

  // The cycles that anything which was asked of it may take. At first they suffice for any NIC to
  // clear its tables and for any memory.
  [[nodiscard]] uint64_t patience() const { return patience_; }
  void set_patience(uint64_t cycles) { patience_ = cycles; }

  hal::Host& host() { return host_; }
  uint64_t Read(uint64_t offset) { return host_.nic().Read64(offset); }
  void Write(uint64_t offset, uint64_t value) { host_.nic().Write64(offset, value); }
  void Expect(std::string_view name, uint64_t offset, uint64_t value, uint64_t mask = UINT64_MAX);
  // Polls until the field has that value.
  void Await(std::string_view name, uint64_t offset, nic_regs::Field field, uint64_t value);

  void Run(nic_regs::Opcode opcode, uint32_t index, const std::vector<uint64_t>& arguments = {},
           nic_regs::Result expected = nic_regs::Result::kOk);
  // `offset` is that of the doorbell in page 0.
  void Ring(uint32_t page, uint64_t offset, uint64_t value);

  // A counter is named by its offset.
  void Count(uint64_t counter, uint64_t events = 1);
  void Ignore(uint64_t counter) { ignored_.insert(counter); }
  // These wait for the counters that should have moved, or for all. They return a complaint.
  [[nodiscard]] std::optional<std::string> AwaitCounters();
  [[nodiscard]] std::optional<std::string> AwaitAllCounters();

 private:
  // Returns the last value that it read.
  template <typename Predicate>
  uint64_t Poll(uint64_t offset, Predicate done);

  workloads::Cluster& cluster_;
  hal::Host& host_;
  uint64_t patience_ = kLongestPatience;
  std::map<uint64_t, uint64_t> counts_;
  std::set<uint64_t> moved_;
  std::set<uint64_t> ignored_;
};

}  // namespace belfry::regress
