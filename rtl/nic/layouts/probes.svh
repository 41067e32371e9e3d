// Generated from rtl/spec/layouts/probes.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [2:0] {
  ProbeWqe = 3'h0,
  ProbeRequester = 3'h1,
  ProbeTxRefusal = 3'h2,
  ProbeRxRefusal = 3'h3,
  ProbeFault = 3'h4,
  ProbeDrop = 3'h5,
  ProbeProblem = 3'h6
} probe_e;

typedef enum logic [2:0] {
  DropMalformed = 3'h0,
  DropTruncated = 3'h1,
  DropMisaddressed = 3'h2,
  DropBadIcrc = 3'h3,
  DropBadQp = 3'h4,
  DropBadPkey = 3'h5,
  DropBadQkey = 3'h6
} drop_reason_e;

// The requester has begun a send WQE, or has refused it.
typedef struct packed {
  logic [63:0] vendor;
  logic [63:0] end_position;
  logic [63:0] rkey;
  logic [63:0] remote_address;
  logic [63:0] length;
  logic [63:0] packets;
  logic [63:0] psn;
  logic [63:0] signaled;
  logic [63:0] opcode;
  logic [63:0] position;
  logic [63:0] qpn;
} wqe_probe_t;

// A requester's state, or what it waits for, has changed; or its ACK timer has run out.
typedef struct packed {
  logic [63:0] deadline;
  logic [63:0] unacked;
  logic [63:0] timed_out;
  logic [63:0] waiting;
  logic [63:0] state;
  logic [63:0] qpn;
} requester_probe_t;

// An MMU has refused an access. The fields from kind on are those of the key's table entry.
typedef struct packed {
  logic [63:0] window_qpn;
  logic [63:0] bound;
  logic [63:0] length;
  logic [63:0] start;
  logic [63:0] key_pd;
  logic [63:0] tag;
  logic [63:0] kind;
  logic [63:0] pd;
  logic [63:0] span;
  logic [63:0] address;
  logic [63:0] key;
  logic [63:0] purpose;
  logic [63:0] status;
  logic [63:0] qpn;
} refusal_probe_t;

// The transport has raised a page fault.
typedef struct packed {
  logic [63:0] wqe;
  logic [63:0] length;
  logic [63:0] address;
  logic [63:0] key;
  logic [63:0] side;
  logic [63:0] qpn;
} fault_probe_t;

// A frame was dropped.
typedef struct packed {
  logic [63:0] reasons;
} drop_probe_t;

// A packet was not executed.
typedef struct packed {
  logic [63:0] response;
  logic [63:0] psn;
  logic [63:0] problem;
  logic [63:0] qpn;
} problem_probe_t;

/* verilator lint_on SYMRSVDWORD */
