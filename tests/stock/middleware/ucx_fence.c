// UCX's fence must order an atomic that UCX emulates, here one of 32 bits, before a put that the
// NIC executes. Each word gets 1 added and then 100 put, so 101 shows that the put came first.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

enum { kWords = 200 };

static ucp_worker_h origin, target;
static atomic_bool finished;

static void Check(ucs_status_t status) {
  if (status == UCS_OK) return;
  fprintf(stderr, "%s\n", ucs_status_string(status));
  _Exit(2);
}

static void Await(ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) {
    Check(UCS_PTR_STATUS(request));
    return;
  }
  while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(origin);
  Check(ucp_request_check_status(request));
  ucp_request_free(request);
}

static ucp_context_h Open(ucp_worker_h* worker) {
  ucp_context_h context;
  Check(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_RMA | UCP_FEATURE_AMO32},
                 NULL, &context));
  Check(ucp_worker_create(context,
                          &(ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                                 .thread_mode = UCS_THREAD_MODE_SERIALIZED},
                          worker));
  return context;
}

static void* Serve(void* unused) {
  while (!finished) ucp_worker_progress(target);
  return unused;
}

int main(void) {
  static uint32_t words[kWords];
  Open(&origin);
  ucp_context_h context = Open(&target);

  const ucp_mem_map_params_t range = {
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = words,
      .length = sizeof words};
  ucp_mem_h region;
  void* packed_key;
  ucp_address_t* address;
  size_t size;
  Check(ucp_mem_map(context, &range, &region));
  Check(ucp_rkey_pack(context, region, &packed_key, &size));
  Check(ucp_worker_get_address(target, &address, &size));

  pthread_t server;
  if (pthread_create(&server, NULL, Serve, NULL) != 0) return 2;
  const ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                .address = address};
  ucp_ep_h endpoint;
  ucp_rkey_h key;
  Check(ucp_ep_create(origin, &peer, &endpoint));
  Check(ucp_ep_rkey_unpack(endpoint, packed_key, &key));

  const uint32_t added = 1;
  const uint32_t put = 100;
  const ucp_request_param_t plain = {0};
  const ucp_request_param_t word = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                    .datatype = ucp_dt_make_contig(sizeof added)};
  for (int i = 0; i < kWords; ++i) {
    const uintptr_t remote = (uintptr_t)&words[i];
    Await(ucp_atomic_op_nbx(endpoint, UCP_ATOMIC_OP_ADD, &added, 1, remote, key, &word));
    Check(ucp_worker_fence(origin));
    Await(ucp_put_nbx(endpoint, &put, sizeof put, remote, key, &plain));
  }
  Await(ucp_ep_flush_nbx(endpoint, &plain));
  finished = 1;
  pthread_join(server, NULL);

  int wrong = 0;
  for (int i = 0; i < kWords; ++i) wrong += words[i] != put;
  printf("%d of %d words are wrong\n", wrong, kWords);
  return wrong != 0;
}
