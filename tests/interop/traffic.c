// traffic server|client rc|ud ADDRESS
// Checked traffic between two ends that rdma_cm joins. It is plain C on the public API, so one
// binary runs on Belfry and on Soft-RoCE.
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) Check(condition, #condition, __LINE__)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { kLargest = 65539, kGrhBytes = 40 };
enum Pattern { kSent = 1, kEchoed, kWritten, kRead };

static const size_t kRcSizes[] = {1, 61, 4096, 10001, kLargest};
static const size_t kUdSizes[] = {1, 61, 1000, 4096};
static const uint64_t kFirstWord = 0x1122334455667788;
static const uint64_t kAdded = 0x0100000000000099;
static const uint64_t kSwapped = 0xfedcba9876543210;

static struct Memory {
  uint64_t word;
  uint8_t in[kGrhBytes + kLargest];
  uint8_t out[kLargest];
  uint8_t window[kLargest];
} memory;

struct Remote {
  uint64_t address;
  uint32_t key;
};

static struct rdma_cm_id* id;
static struct ibv_mr* region;

static void Check(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "traffic.c:%d: failed: %s (%s)\n", line, text, strerror(errno));
  exit(1);
}

static uint8_t ByteOf(enum Pattern pattern, size_t size, size_t index) {
  return (uint8_t)(index % 251 * 7 + index / 251 + size + 64 * (size_t)pattern);
}

static void Fill(uint8_t* bytes, enum Pattern pattern, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes[i] = ByteOf(pattern, size, i);
}

static void Expect(const uint8_t* bytes, enum Pattern pattern, size_t size) {
  for (size_t i = 0; i < size; ++i) CHECK(bytes[i] == ByteOf(pattern, size, i));
}

static void PostReceive(void) {
  CHECK(rdma_post_recv(id, NULL, memory.in, sizeof memory.in, region) == 0);
}

static struct ibv_wc Receive(size_t size) {
  struct ibv_wc done;
  CHECK(rdma_get_recv_comp(id, &done) == 1);
  CHECK(done.status == IBV_WC_SUCCESS && done.byte_len == size);
  return done;
}

static void Run(struct ibv_send_wr request, void* bytes, size_t size) {
  struct ibv_sge local = {(uintptr_t)bytes, (uint32_t)size, region->lkey};
  struct ibv_send_wr* bad = NULL;
  struct ibv_wc done;
  request.sg_list = &local;
  request.num_sge = 1;
  CHECK(ibv_post_send(id->qp, &request, &bad) == 0);
  CHECK(rdma_get_send_comp(id, &done) == 1);
  CHECK(done.status == IBV_WC_SUCCESS);
}

static void Send(enum Pattern pattern, size_t size, struct ibv_send_wr to) {
  Fill(memory.out, pattern, size);
  to.opcode = IBV_WR_SEND;
  Run(to, memory.out, size);
}

static void Move(enum ibv_wr_opcode opcode, struct Remote remote, size_t size) {
  Run((struct ibv_send_wr){.opcode = opcode,
                           .wr.rdma = {remote.address + offsetof(struct Memory, window),
                                       remote.key}},
      memory.window, size);
}

static uint64_t Atomic(enum ibv_wr_opcode opcode, struct Remote remote, uint64_t first,
                       uint64_t swap) {
  Run((struct ibv_send_wr){.opcode = opcode,
                           .wr.atomic = {remote.address, first, swap, remote.key}},
      &memory.word, sizeof memory.word);
  return memory.word;
}

// The server checks each write when the send behind it arrives, and then refills its window.
static void RcClient(void) {
  struct Remote remote;
  CHECK(rdma_connect(id, NULL) == 0);
  memcpy(&remote, id->event->param.conn.private_data, sizeof remote);
  for (size_t i = 0; i < COUNT(kRcSizes); ++i) {
    const size_t size = kRcSizes[i];
    PostReceive();
    Fill(memory.window, kWritten, size);
    Move(IBV_WR_RDMA_WRITE, remote, size);
    Send(kSent, size, (struct ibv_send_wr){0});
    Receive(size);
    Expect(memory.in, kEchoed, size);
    Move(IBV_WR_RDMA_READ, remote, size);
    Expect(memory.window, kRead, size);
  }
  CHECK(Atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, remote, kAdded, 0) == kFirstWord);
  CHECK(Atomic(IBV_WR_ATOMIC_CMP_AND_SWP, remote, kFirstWord, 0) == kFirstWord + kAdded);
  CHECK(Atomic(IBV_WR_ATOMIC_CMP_AND_SWP, remote, kFirstWord + kAdded, kSwapped) ==
        kFirstWord + kAdded);
  CHECK(rdma_disconnect(id) == 0);
}

static void RcServer(void) {
  const struct Remote own = {(uintptr_t)&memory, region->rkey};
  struct rdma_conn_param terms = {.private_data = &own,
                                  .private_data_len = sizeof own,
                                  .responder_resources = 1,
                                  .rnr_retry_count = 7};
  struct rdma_cm_event* event = NULL;
  memory.word = kFirstWord;
  PostReceive();
  CHECK(rdma_accept(id, &terms) == 0);
  for (size_t i = 0; i < COUNT(kRcSizes); ++i) {
    const size_t size = kRcSizes[i];
    Receive(size);
    Expect(memory.in, kSent, size);
    Expect(memory.window, kWritten, size);
    Fill(memory.window, kRead, size);
    PostReceive();
    Send(kEchoed, size, (struct ibv_send_wr){0});
  }
  CHECK(rdma_get_cm_event(id->channel, &event) == 0 && event->event == RDMA_CM_EVENT_DISCONNECTED);
  CHECK(rdma_ack_cm_event(event) == 0);
  CHECK(memory.word == kSwapped);
}

static void UdClient(void) {
  CHECK(rdma_connect(id, NULL) == 0);
  struct rdma_ud_param* const found = &id->event->param.ud;
  struct ibv_ah* const address = ibv_create_ah(id->pd, &found->ah_attr);
  CHECK(address != NULL);
  for (size_t i = 0; i < COUNT(kUdSizes); ++i) {
    PostReceive();
    Send(kSent, kUdSizes[i], (struct ibv_send_wr){.wr.ud = {address, found->qp_num, found->qkey}});
    CHECK(Receive(kGrhBytes + kUdSizes[i]).src_qp == found->qp_num);
    Expect(memory.in + kGrhBytes, kEchoed, kUdSizes[i]);
  }
}

static void UdServer(void) {
  PostReceive();
  CHECK(rdma_accept(id, NULL) == 0);
  for (size_t i = 0; i < COUNT(kUdSizes); ++i) {
    struct ibv_wc done = Receive(kGrhBytes + kUdSizes[i]);
    Expect(memory.in + kGrhBytes, kSent, kUdSizes[i]);
    struct ibv_ah* const address =
        ibv_create_ah_from_wc(id->pd, &done, (struct ibv_grh*)memory.in, id->port_num);
    CHECK(address != NULL);
    PostReceive();
    Send(kEchoed, kUdSizes[i],
         (struct ibv_send_wr){.wr.ud = {address, done.src_qp, RDMA_UDP_QKEY}});
  }
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: traffic server|client rc|ud ADDRESS\n", stderr);
    return 2;
  }
  const bool server = strcmp(argv[1], "server") == 0;
  const bool datagram = strcmp(argv[2], "ud") == 0;
  const struct rdma_addrinfo hints = {.ai_flags = server ? RAI_PASSIVE : 0,
                                      .ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC,
                                      .ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP};
  struct ibv_qp_init_attr shape = {.cap = {2, 2, 1, 1, 0}, .sq_sig_all = 1};
  struct rdma_addrinfo* place = NULL;
  CHECK(rdma_getaddrinfo(argv[3], "7471", &hints, &place) == 0);
  CHECK(rdma_create_ep(&id, place, NULL, &shape) == 0);
  rdma_freeaddrinfo(place);
  if (server) CHECK(rdma_listen(id, 1) == 0 && rdma_get_request(id, &id) == 0);
  region = ibv_reg_mr(id->pd, &memory, sizeof memory,
                      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                          IBV_ACCESS_REMOTE_ATOMIC);
  CHECK(region != NULL);
  if (server) {
    datagram ? UdServer() : RcServer();
  } else {
    datagram ? UdClient() : RcClient();
  }
  rdma_destroy_ep(id);
  printf("%s %s: every byte checked\n", argv[2], argv[1]);
  return 0;
}
