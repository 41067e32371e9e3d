// The ibv_wr_* way of posting: requests are collected, then posted together or not at all.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sw/verbs/mutex.h"

namespace belfry::verbs {

class QueuePair;

class RequestBuilder {
 public:
  // `operations` is a set of ibv_qp_create_send_ops_flags.
  static bool Supports(uint64_t operations, ibv_qp_type service);

  // Fills in the QP's ibv_wr_* operations.
  RequestBuilder(QueuePair& qp, const ibv_qp_cap& limits);

  // Start takes a lock, which Complete or Abort gives back.
  void Start();
  int Complete();
  void Abort();

  // Begins a request with the QP's present wr_id and wr_flags.
  ibv_send_wr& Add(ibv_wr_opcode opcode);
  ibv_send_wr& Latest();
  void SetList(std::span<const ibv_sge> list);
  void SetInline(std::span<const ibv_data_buf> buffers);
  void Refuse(int error);

 private:
  struct Draft {
    ibv_send_wr request{};
    std::vector<ibv_sge> list;
    std::vector<std::byte> data;
  };

  QueuePair& qp_;
  const ibv_qp_cap limits_;
  BatchMutex mutex_;
  std::vector<Draft> drafts_;  // reused, so that a batch allocates nothing
  ibv_send_wr discarded_{};    // takes the writes of a batch that has failed
  size_t count_ = 0;
  int error_ = 0;
};

}  // namespace belfry::verbs
