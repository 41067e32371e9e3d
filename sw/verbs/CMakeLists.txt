belfry_add_library(belfry_verbs OPTIMIZE -O2 SOURCES
  address.cpp
  async_events.cpp
  completion_queue.cpp
  context.cpp
  cq_verbs.cpp
  domains.cpp
  memory_verbs.cpp
  mutex.cpp
  pinning.cpp
  qp_verbs.cpp
  queries.cpp
  queue_pair.cpp
  receive_queue.cpp
  request_builder.cpp
  send_queue.cpp
  srq_verbs.cpp
  ucx_flush.cpp
  unsupported.cpp
  vendor_error.cpp
  wqe.cpp
)
# libibverbs comes after the provider on the link line, and supplies only ibv_wc_status_str and
# the other functions that take no object.
target_link_libraries(belfry_verbs INTERFACE ibverbs)
