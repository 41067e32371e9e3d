// Just enough of an NVMe-oF target, as an ordinary verbs program: it takes one Connect command,
// reads the data that the command points to, prints the names in it, and ends.
#include <endian.h>
#include <rdma/rdma_verbs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// From the NVMe over Fabrics specification.
static struct {
  struct {
    uint8_t head[24];
    uint64_t address;
    uint64_t length_and_key;  // 3 bytes, then 4
    uint8_t rest[24];
  } command;
  struct {
    uint8_t head[256];
    char subsystem[256];
    char host[512];
  } data;
} memory;

static void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  _Exit(1);
}

int main(void) {
  struct rdma_addrinfo hints = {.ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  struct ibv_qp_init_attr shape = {.cap = {1, 1, 1, 1, 0}, .sq_sig_all = 1};
  struct rdma_cm_id* listener = NULL;
  struct rdma_cm_id* id = NULL;
  struct ibv_wc done;
  require(rdma_getaddrinfo("0.0.0.0", "4420", &hints, &address) == 0, "rdma_getaddrinfo");
  require(rdma_create_ep(&listener, address, NULL, &shape) == 0, "rdma_create_ep");
  require(rdma_listen(listener, 1) == 0, "rdma_listen");
  fputs("listening\n", stderr);
  require(rdma_get_request(listener, &id) == 0, "rdma_get_request");

  struct ibv_mr* region = rdma_reg_msgs(id, &memory, sizeof memory);
  require(region != NULL, "rdma_reg_msgs");
  require(rdma_post_recv(id, NULL, &memory.command, sizeof memory.command, region) == 0, "receive");
  require(rdma_accept(id, NULL) == 0, "rdma_accept");
  require(rdma_get_recv_comp(id, &done) == 1 && done.status == IBV_WC_SUCCESS, "the command");
  require(rdma_post_read(id, NULL, &memory.data, sizeof memory.data, region, 0,
                         le64toh(memory.command.address),
                         (uint32_t)(le64toh(memory.command.length_and_key) >> 24)) == 0,
          "read");
  require(rdma_get_send_comp(id, &done) == 1 && done.status == IBV_WC_SUCCESS, "its data");
  printf("%.255s wants %.255s\n", memory.data.host, memory.data.subsystem);
  return 0;
}
