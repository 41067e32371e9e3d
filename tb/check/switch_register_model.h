// What docs/ntb.md and docs/ntb-registers.md promise of the switch's registers, as a model that
// takes one access at a time. A host's number is also that of its partition.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "sw/ntb/ntb_regs.h"

namespace belfry::check {

class SwitchRegisterModel {
 public:
  static constexpr std::array<unsigned, 6> kPorts = {0, 2, 4, 6, 8, 12};
  static constexpr unsigned kLookupEntries = 24;
  static constexpr std::array kLookupWords = {
      ntb_regs::lutldata::kOffset, ntb_regs::lutmdata::kOffset, ntb_regs::lutudata::kOffset};

  enum class Space : uint8_t { kFunction, kGlobal, kBridge };
  struct Register {
    std::string_view name;
    uint32_t value = 0;
    uint32_t writable = 0;
    uint32_t clears = 0;  // the bits that a written 1 clears
  };
  using Registers = std::map<uint64_t, Register>;

  // The links of the first `hosts` are up.
  SwitchRegisterModel(unsigned ports, unsigned hosts);

  // Every register but BARs and those that only select or reach others.
  [[nodiscard]] const Registers& registers(Space space, unsigned host) const;
  [[nodiscard]] uint32_t Read(Space space, unsigned host, uint64_t offset) const {
    return registers(space, host).at(offset).value;
  }
  void Write(Space space, unsigned host, uint64_t offset, uint32_t value);
  void SetLinkUp(unsigned host, bool up);

  [[nodiscard]] uint64_t messages(unsigned host) const { return functions_.at(host).messages; }
  [[nodiscard]] bool intx(unsigned host) const;

  // Why an access that has found its window may not go on to `target`.
  [[nodiscard]] ntb_regs::Refusal Judge(unsigned host, uint32_t requester, unsigned target,
                                        bool read) const;
  [[nodiscard]] bool link_up(unsigned host) const {
    return host < functions_.size() && functions_.at(host).link_up;
  }
  void CountRefusal(unsigned host, ntb_regs::Refusal reason, unsigned window, bool read);

 private:
  struct Function {
    Registers own;
    Registers bridge;
    bool link_up = false;
    std::map<uint32_t, std::array<uint32_t, 3>> lookup;  // by LUTOFFSET
    uint32_t unmasked = 0;                               // of NTINTSTS, as last seen
    uint32_t risen = 0;                                  // and not yet sent
    uint64_t messages = 0;
  };
  // A bit for each link-up, link-down and signal source.
  using Sources = std::array<uint32_t, 3>;

  void AddFunction(unsigned host);
  void AddGlobals();
  uint32_t& At(unsigned host, uint64_t offset) { return functions_.at(host).own.at(offset).value; }
  uint32_t& Global(uint64_t offset) { return global_.at(offset).value; }
  void WriteFunction(unsigned host, uint64_t offset, uint32_t value);
  void RingDoorbells(unsigned host, uint32_t doorbells);
  void SendMessage(unsigned host, unsigned outbox, uint32_t word);
  // Brings all that follows from other registers up to date.
  void Update(const Sources& fired = {});
  void UpdateEvents(const Sources& fired);
  void UpdateFunction(unsigned host);

  std::vector<Function> functions_;
  Registers global_;
  std::map<uint32_t, uint32_t> mapping_;
  Sources active_{};
  uint32_t told_ = 0;  // the partitions that were unmasked at the last change
};

}  // namespace belfry::check
