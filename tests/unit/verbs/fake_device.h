// Stands in for the driver and the NIC, so that a test sees the provider's every byte and doorbell,
// and writes each CQE itself.
#pragma once

#include <infiniband/verbs.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ostream>
#include <vector>

#include "sw/abi/cqe.h"
#include "sw/verbs/provider.h"

namespace belfry::verbs::test {

using Words = std::vector<uint32_t>;
using Ids = std::vector<uint64_t>;

inline constexpr uint32_t kQpn = 0x10;  // of the first QP; the next has 0x14
inline constexpr uint32_t kScatterRq = 0x11;
inline constexpr uint32_t kSharedRq = 0x06;
inline constexpr uint32_t kCqId = 5;
inline constexpr uint32_t kCqEntries = 64;
inline constexpr uint32_t kSq = 1 << 24;  // added to a CQE's queue id

struct Doorbell {
  bool operator==(const Doorbell&) const = default;
  uint32_t offset;
  uint64_t value;
};
using Rung = std::vector<Doorbell>;
std::ostream& operator<<(std::ostream& out, const Doorbell& doorbell);

struct QpOptions {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_qp_cap cap{64, 64, 1, 1, 0};
  ibv_srq* srq = nullptr;
  uint32_t psn = 0x100;
  ibv_mtu mtu = IBV_MTU_1024;
  uint64_t send_ops = 0;
};

// One context, with one PD and one CQ.
class FakeDevice {
 public:
  FakeDevice();
  ~FakeDevice();
  FakeDevice(const FakeDevice&) = delete;
  FakeDevice& operator=(const FakeDevice&) = delete;

  // In RTS.
  ibv_qp* MakeQp(const QpOptions& options = {});
  static void Connect(ibv_qp* qp, const QpOptions& options = {});
  static void MoveTo(ibv_qp* qp, ibv_qp_state state);

  // Those since the last call, but for reports of the CQ's consumer index.
  Rung TakeDoorbells();
  // The first words as literals, for the tests of the format itself.
  void WriteCqe(uint32_t queue, const Words& words, uint64_t timestamp = 0);
  template <std::same_as<abi::Cqe> Cqe>  // so that a list of words never means this one
  void WriteCqe(uint32_t queue, const Cqe& cqe) {
    WriteCqe(queue, Words(cqe.words.begin(), cqe.words.end()));
  }
  void Acknowledge(uint32_t psn) { WriteCqe(kScatterRq, {7, 0x1F000000, psn}); }
  std::vector<ibv_wc> Poll(int at_most = 1000) const;
  Ids PollIds(int at_most = 1000) const;

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  ibv_cq* cq = nullptr;

  // The driver's side.
  Rung doorbells;
  std::map<uint32_t, uint32_t> qp_states;
  uapi::ModifyQp last_modify;
  int signals = 0;
  bool dead = false;
  bool out_of_memory = false;  // for rings
  uint32_t producer = kCqEntries;
};

// `count` words from a byte position, going round the ring's end.
Words ReadRing(const RawRing& ring, uint64_t position, size_t count);

// A signalled request, unless `flags` says otherwise.
ibv_send_wr Request(uint64_t id, ibv_wr_opcode opcode, unsigned flags = IBV_SEND_SIGNALED);
int Post(ibv_qp* qp, ibv_send_wr request, std::vector<ibv_sge> list = {});
int PostReceive(ibv_qp* qp, uint64_t id, std::vector<ibv_sge> list = {});

}  // namespace belfry::verbs::test
