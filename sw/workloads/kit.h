// Owning wrappers for the public verbs API, for workloads and system tests. A call that fails
// throws Failure, and a wait steps the simulation.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sw/abi/verbs_extensions.h"
#include "sw/base/failure.h"
#include "sw/workloads/cluster.h"
#include "sw/workloads/memory.h"

namespace belfry::workloads {

using belfry::Failure;

template <typename T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

inline constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned kFullAccess = IBV_ACCESS_LOCAL_WRITE | kRemoteAccess;
inline constexpr unsigned kOnDemandAccess = kFullAccess | IBV_ACCESS_ON_DEMAND;
inline constexpr uint32_t kGrhBytes = 40;
inline constexpr uint32_t kMulticastQpn = 0xffffff;

constexpr bool IsSend(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_SEND_WITH_INV;
}
constexpr bool IsWrite(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM ||
         opcode == IBV_WR_ATOMIC_WRITE;
}
constexpr bool IsAtomic(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}
constexpr bool IsOneWord(ibv_wr_opcode opcode) {
  return IsAtomic(opcode) || opcode == IBV_WR_ATOMIC_WRITE;
}
constexpr bool ReturnsData(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_READ || IsAtomic(opcode);
}
constexpr bool HasImmediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}
constexpr bool IsLocal(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV;
}
constexpr bool TakesReceive(ibv_wr_opcode opcode) { return IsSend(opcode) || HasImmediate(opcode); }

// "RETRY_EXC_ERR", as the enumerator is spelled.
std::string_view StatusName(ibv_wc_status status);
std::string Describe(const ibv_wc& completion);

// The GID of an IPv4 address, given as a number.
ibv_gid GidOf(uint32_t ip);

// Throws if a verb returned an error number, or no object.
void Require(int error, std::string_view verb);
[[noreturn]] void ThrowErrno(std::string_view verb);
template <typename T>
Owned<T> Own(T* object, int (*destroy)(T*), std::string_view verb) {
  if (object == nullptr) ThrowErrno(verb);
  return {object, destroy};
}

// A context and a protection domain on one host.
class Node {
 public:
  Node(Cluster& cluster, unsigned host);

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  [[nodiscard]] unsigned host() const { return host_; }
  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] ibv_pd* pd() const { return pd_.get(); }
  // The IPv6 one if the port has it.
  [[nodiscard]] const ibv_gid& gid() const { return gid_; }
  // A multicast group of the same family: this IPv4 one, or ff0e:: followed by its bits.
  [[nodiscard]] ibv_gid GroupOf(uint32_t ip) const;
  [[nodiscard]] ibv_device_attr limits() const;
  [[nodiscard]] uint64_t Counter(std::string_view name) const {
    return cluster_.Counter(host_, name);
  }

  // Asynchronous events, already acknowledged.
  std::optional<ibv_async_event> PollEvent();
  ibv_async_event AwaitEvent();

  Owned<ibv_ah> AddressOf(const ibv_gid& gid);
  Owned<ibv_mw> AllocateWindow(ibv_mw_type type);
  Owned<ibv_mr> AllocateFastRegion();
  // A private one, or with a descriptor that file's.
  Owned<ibv_xrcd> OpenXrcDomain(int descriptor = -1);
  // Takes the pages from the device's on-demand regions, as swapping them out would.
  void Evict(ConstBytes bytes);
  // Returns the error number.
  [[nodiscard]] int Advise(ibv_advise_mr_advice advice, ibv_sge range);

 private:
  Cluster& cluster_;
  unsigned host_;
  Owned<ibv_context> context_;
  Owned<ibv_pd> pd_;
  ibv_gid gid_{};
};

// Gives a fast region that is not registered these bytes, or none.
void MapFastRegion(ibv_mr& region, Bytes bytes);

struct Remote {
  uint64_t address = 0;
  uint32_t key = 0;
};

// Registered memory.
class Buffer {
 public:
  // The region's I/O address is its host address, unless `iova` is given.
  Buffer(Node& node, size_t size, unsigned access = kFullAccess, std::optional<uint64_t> iova = {});

  [[nodiscard]] Bytes bytes() const { return pages_.bytes(); }
  [[nodiscard]] Bytes bytes(size_t offset, size_t length) const {
    return bytes().subspan(offset, length);
  }
  [[nodiscard]] ibv_mr* region() const { return region_.get(); }
  [[nodiscard]] ibv_sge Sge(size_t offset, size_t length) const {
    return {iova_ + offset, static_cast<uint32_t>(length), lkey_};
  }
  [[nodiscard]] Remote At(size_t offset) const { return {iova_ + offset, rkey_}; }
  // Sge and At go on giving the stale keys.
  void Deregister() { Require(ibv_dereg_mr(region_.release()), "ibv_dereg_mr"); }

 private:
  Pages pages_;
  uint64_t iova_;
  Owned<ibv_mr> region_;
  uint32_t lkey_;
  uint32_t rkey_;
};

// A completion queue with a channel of its own.
class Cq {
 public:
  explicit Cq(Node& node, int entries = 256, int vector = 0);

  [[nodiscard]] ibv_cq* get() const { return cq_.get(); }
  std::optional<ibv_wc> Poll();
  ibv_wc Await();

  void Arm(bool solicited_only = false);
  // Takes and acknowledges one event of the channel, if there is one.
  bool PollEvent();
  void AwaitEvent();

 private:
  Cluster& cluster_;
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> cq_;
};

using SgeList = std::vector<ibv_sge>;

class Srq {
 public:
  Srq(Node& node, uint32_t depth, uint32_t sges = 1);
  Srq(Node& node, ibv_xrcd& domain, Cq& cq, uint32_t depth, uint32_t sges = 1);

  // By which XRC requests name it.
  [[nodiscard]] uint32_t number() const;
  [[nodiscard]] ibv_srq* get() const { return srq_.get(); }
  void PostReceive(uint64_t id, const SgeList& sges);

 private:
  Owned<ibv_srq> srq_;
};

struct QpShape {
  ibv_qp_type type = IBV_QPT_RC;
  uint32_t send_depth = 64;
  uint32_t receive_depth = 64;
  uint32_t sges = 1;
  uint32_t inline_bytes = 0;
  ibv_srq* srq = nullptr;
  ibv_xrcd* xrcd = nullptr;  // of IBV_QPT_XRC_RECV
};

// The attributes of one end of a connection.
struct Path {
  uint32_t mtu = 4096;
  uint32_t send_psn = 0x100;
  uint32_t receive_psn = 0x200;
  uint8_t ack_timeout = 14;
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;
  uint8_t min_rnr_timer = 1;
  uint8_t max_rd_atomic = 16;  // these two are cut to what the device allows
  uint8_t max_dest_rd_atomic = 16;
  unsigned access = kRemoteAccess | abi::kAccessFlushGlobal;
  uint32_t qkey = 0x11111111;

  // The other end's.
  [[nodiscard]] Path Reversed() const;
};

struct Datagram {
  ibv_ah* address = nullptr;
  uint32_t qpn = 0;
  uint32_t qkey = 0;
};

struct Request {
  uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  SgeList sges = {};
  Remote remote = {};
  unsigned flags = IBV_SEND_SIGNALED;
  uint32_t immediate = 0;  // as it goes in the work request; or the key to invalidate
  uint64_t compare_add = 0;
  uint64_t swap = 0;
  Datagram to = {};
  ibv_mw* window = nullptr;  // to bind, with `immediate` as its new key
  ibv_mw_bind_info binding = {};
  uint32_t srqn = 0;
  uint64_t flush_length = 0;
  uint8_t flush_placement = abi::kFlushGlobal;
  uint8_t flush_level = abi::kFlushRange;
};

class Qp {
 public:
  Qp(Node& node, Cq& send_cq, Cq& receive_cq, const QpShape& shape = {});

  [[nodiscard]] ibv_qp* get() const { return qp_.get(); }
  [[nodiscard]] Node& node() const { return node_; }
  [[nodiscard]] uint32_t number() const { return qp_->qp_num; }
  [[nodiscard]] ibv_qp_attr Query() const;
  [[nodiscard]] ibv_qp_state state() const { return Query().qp_state; }

  // UD ignores the peer.
  void ToInit(const Path& path);
  void ToRtr(const ibv_gid& peer, uint32_t peer_qpn, const Path& path);
  void ToRts(const Path& path);
  void Connect(const ibv_gid& peer, uint32_t peer_qpn, const Path& path);
  // For the transitions that take no attribute.
  void MoveTo(ibv_qp_state state);
  void Destroy() { Require(ibv_destroy_qp(qp_.release()), "ibv_destroy_qp"); }

  // Returns the error number.
  [[nodiscard]] int TryPost(const Request& request);
  void Post(const Request& request) { Require(TryPost(request), "ibv_post_send"); }
  [[nodiscard]] int TryPostReceive(uint64_t id, const SgeList& sges);
  void PostReceive(uint64_t id, const SgeList& sges) {
    Require(TryPostReceive(id, sges), "ibv_post_recv");
  }

 private:
  Node& node_;
  Owned<ibv_qp> qp_;
};

// Takes both from RESET to RTS. `path` is the first one's.
void Connect(Qp& first, Qp& second, const Path& path = {});

// A QP with a CQ for each side and memory to work on.
struct Endpoint {
  Endpoint(Node& node, const QpShape& shape, size_t bytes, unsigned access = kFullAccess);

  Buffer buffer;
  Cq send_cq;
  Cq receive_cq;
  Qp qp;
};

// Two connected endpoints.
struct Pair {
  Pair(Node& first, Node& second, const QpShape& shape = {}, const Path& path = {},
       size_t bytes = 65536, unsigned access = kFullAccess);

  Endpoint a;
  Endpoint b;
};

}  // namespace belfry::workloads
