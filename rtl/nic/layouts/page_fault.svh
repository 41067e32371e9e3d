// Generated from rtl/spec/layouts/page_fault.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [7:0] {
  Mlx5PageFault = 8'hc
} mlx5_event_e;

typedef enum logic [15:0] {
  Mlx5PageFaultResume = 16'h204
} mlx5_opcode_e;

typedef enum logic [1:0] {
  FaultWqe = 2'h0,
  FaultRdma = 2'h1,
  FaultMemory = 2'h2
} fault_subtype_e;

typedef enum logic [1:0] {
  FaultGather = 2'h0,
  FaultResponse = 2'h1,
  FaultIncoming = 2'h2,
  FaultReadData = 2'h3
} fault_side_e;

// What this NIC puts in a token, taken as a number. Each side of a QP has at most one fault open.
typedef struct packed {
  logic [15:0] reserved48;
  logic [15:0] generation;
  logic [29:0] qp;
  fault_side_e side;
} fault_token_t;

// The driver reads the WQE to find the pages.
typedef struct packed {
  logic [31:0] bytes_committed;
  logic [31:0] position;
  logic [15:0] reserved320;
  logic [15:0] packet_length;
  logic [31:0] token;
  logic [69:0] reserved384;
  logic write;
  logic requester;
  logic [23:0] queue;
} fault_eqe_wqe_t;

// An incoming write, read or atomic.
typedef struct packed {
  logic [31:0] bytes_committed;
  logic [31:0] key;
  logic [15:0] reserved320;
  logic [15:0] packet_length;
  logic [31:0] length;
  logic [63:0] address;
  logic [4:0] reserved448;
  logic is_rdma;
  logic write;
  logic reserved455;
  logic [23:0] token;
} fault_eqe_rdma_t;

// A range of a region. Pages are of 4 KiB, whatever the region's page size.
typedef struct packed {
  logic last;
  logic [14:0] reserved257;
  logic [15:0] pages_after;
  logic [15:0] pages_before;
  logic [47:0] token;
  logic [19:0] pages;
  logic [11:0] reserved372;
  logic [31:0] key;
  logic [63:0] address;
} fault_eqe_memory_t;

typedef union packed {
  fault_eqe_wqe_t wqe;
  fault_eqe_rdma_t rdma;
  fault_eqe_memory_t memory;
} fault_eqe_details_t;

// An entry of EQ 1. Big-endian: byte 0 is in the top bits.
typedef struct packed {
  logic [7:0] reserved0;
  mlx5_event_e kind;
  logic [7:0] reserved16;
  logic [7:0] subtype;
  logic [223:0] reserved32;
  fault_eqe_details_t details;
  logic [30:0] reserved480;
  logic owner;
} fault_eqe_t;

// The transport scheme. The NIC reads only the token.
typedef struct packed {
  logic [3:0] reserved65;
  logic is_rdma;
  logic write;
  logic requester;
  logic [23:0] queue;
  logic [7:0] reserved96;
  logic [23:0] token;
} fault_resume_transport_t;

// The memory scheme.
typedef struct packed {
  logic [14:0] reserved65;
  logic [47:0] token;
} fault_resume_memory_t;

typedef union packed {
  fault_resume_transport_t transport;
  fault_resume_memory_t memory;
} fault_resume_target_t;

// The arguments of the command page_fault_resume. fault_config says which scheme is in use. Big-
// endian: byte 0 is in the top bits.
typedef struct packed {
  mlx5_opcode_e opcode;
  logic [31:0] reserved16;
  logic [15:0] op_mod;
  logic failed;
  fault_resume_target_t target;
} fault_resume_t;

/* verilator lint_on SYMRSVDWORD */
