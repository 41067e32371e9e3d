// Generated from rtl/spec/layouts/wqe.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [4:0] {
  WqeUdSend = 5'h0,
  WqeUdSendImm = 5'h1,
  WqeSend = 5'h2,
  WqeSendImm = 5'h3,
  WqeSendInv = 5'h4,
  WqeWrite = 5'h5,
  WqeWriteImm = 5'h6,
  WqeRead = 5'h7,
  WqeFastRegister = 5'ha,
  WqeInvalidate = 5'hc,
  WqeFlush = 5'h1a,
  WqeAtomicWrite = 5'h1b,
  WqeFastInvalidate = 5'h1c,
  WqeBind = 5'h1d,
  WqeFetchAdd = 5'h1e,
  WqeCompareSwap = 5'h1f
} wqe_opcode_e;

typedef enum logic [2:0] {
  OobSize8 = 3'h2,
  OobSize24 = 3'h6,
  OobSize40 = 3'h7
} oob_size_e;

// The start of every WQE. A receive WQE uses only inline_length, slots, oob_size and check_sn.
typedef struct packed {
  logic sgl_direct;
  logic check_sn;
  logic [13:0] data_unit;
  logic [1:0] reserved46;
  logic gdma_fence;
  logic consume_credit;
  logic oob_in_sgl;
  oob_size_e oob_size;
  logic [7:0] slots;
  logic [7:0] last_vbytes;
  logic [17:0] inline_length;
  logic generation;
  logic [4:0] padding_slots;
} wqe_header_t;

// One piece of a payload. An empty list is written as the dummy SGE: address 1, key 0, length 0.
typedef struct packed {
  logic [31:0] length;
  logic [31:0] key;
  logic [63:0] address;
} wqe_sge_t;

// Send with immediate.
typedef struct packed {
  logic [223:0] reserved160;
  logic [31:0] immediate;
} send_wqe_send_t;

// Send with invalidate, and local invalidate.
typedef struct packed {
  logic [223:0] reserved160;
  logic [31:0] key;
} send_wqe_invalidate_t;

// Write, write with immediate, atomic write and read.
typedef struct packed {
  logic [95:0] reserved288;
  logic [31:0] immediate;
  logic [31:0] length;
  logic [31:0] rkey;
  logic [31:0] address_low;
  logic [31:0] address_high;
} send_wqe_rdma_t;

// Fetch-and-add and compare-and-swap.
typedef struct packed {
  logic [63:0] compare;
  logic [63:0] swap_add;
  logic [31:0] length;
  logic [31:0] rkey;
  logic [31:0] address_low;
  logic [31:0] address_high;
} send_wqe_atomic_t;

// Flush. Up to byte 32 it is as rdma, with the length of the range.
typedef struct packed {
  logic [121:0] reserved262;
  logic [1:0] selectivity;
  logic [3:0] placement;
  logic [127:0] reserved128;
} send_wqe_flush_t;

// Bind a memory window.
typedef struct packed {
  logic [22:0] reserved361;
  logic type2;
  logic [2:0] reserved357;
  logic [4:0] access;
  logic [31:0] region_key;
  logic [63:0] length;
  logic [31:0] new_key;
  logic [31:0] key;
  logic [31:0] address_low;
  logic [31:0] address_high;
} send_wqe_window_t;

// Register a fast key, whose table holds the pages from entry 0 on.
typedef struct packed {
  logic [63:0] first;
  logic [63:0] length;
  logic [27:0] reserved228;
  logic [3:0] access;
  logic [31:0] key;
  logic [31:0] address_low;
  logic [31:0] address_high;
} send_wqe_registration_t;

// UD sends. The address from byte 32 on is Belfry's.
typedef struct packed {
  logic [2:0] pcp;
  logic [12:0] prefix;
  logic [7:0] traffic_class;
  logic [7:0] hop_limit;
  logic [15:0] udp_source;
  logic [47:0] mac;
  logic [31:0] ip;
  logic [63:0] reserved192;
  logic [31:0] immediate;
  logic [31:0] qkey;
} send_wqe_datagram_t;

typedef union packed {
  send_wqe_send_t send;
  send_wqe_invalidate_t invalidate;
  send_wqe_rdma_t rdma;
  send_wqe_atomic_t atomic;
  send_wqe_flush_t flush;
  send_wqe_window_t window;
  send_wqe_registration_t registration;
  send_wqe_datagram_t datagram;
} send_wqe_operands_t;

// A request, up to its SGEs. With oob_size size24 it ends at byte 32.
typedef struct packed {
  send_wqe_operands_t operands;
  logic [7:0] reserved120;
  logic [23:0] ssn;
  logic [23:0] psn;
  logic solicited;
  logic signaled;
  logic fence;
  wqe_opcode_e opcode;
  wqe_header_t header;
} send_wqe_t;

// A receive, or the scatter list of a read or an atomic, up to its SGEs.
typedef struct packed {
  logic [39:0] reserved88;
  logic [23:0] psn;
  wqe_header_t header;
} receive_wqe_t;

/* verilator lint_on SYMRSVDWORD */
