// Generated from rtl/spec/layouts/cqe.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [7:0] {
  CqeNop = 8'h0,
  CqeDatagram = 8'h1,
  CqeDatagramImm = 8'h2,
  CqeSend = 8'h3,
  CqeSendImm = 8'h4,
  CqeSendInv = 8'h5,
  CqeWriteImm = 8'h6,
  CqeArmed = 8'h7,
  CqeLocalRequest = 8'h8,
  CqeError = 8'h22
} cqe_type_e;

typedef enum logic [1:0] {
  RqReceive = 2'h0,
  RqScatter = 2'h1,
  RqShared = 2'h2
} rq_kind_e;

// The number by which doorbells and CQEs name a work queue.
typedef struct packed {
  logic [7:0] reserved24;
  logic [21:0] index;
  rq_kind_e kind;
} queue_id_t;

// A receive. It names the QP's receive queue, or the SRQ.
typedef struct packed {
  logic [71:0] reserved184;
  logic [23:0] qpn;
  logic [31:0] position;
  logic [31:0] immediate;
  logic [6:0] reserved89;
  logic ipv6;
  logic [23:0] source;
  logic [31:0] length;
} cqe_receive_t;

// A signalled UD or UC request has left. It names the SQ, and completes every request up to its
// PSN.
typedef struct packed {
  logic [167:0] reserved88;
  logic [23:0] psn;
  logic [31:0] position;
} cqe_sent_t;

// It names the QP's scatter queue, and completes every request up to its PSN.
typedef struct packed {
  logic [167:0] reserved88;
  logic [23:0] psn;
  logic [7:0] syndrome;
  logic [23:0] msn;
} cqe_armed_t;

// Without cqe_per_request, written even if it is not signalled. It names the SQ, and completes
// every request up to this one.
typedef struct packed {
  logic [167:0] reserved88;
  logic [23:0] ssn;
  logic [7:0] reserved56;
  logic [23:0] psn;
} cqe_local_request_t;

// The send side's names the SQ. The receive side's names the QP's own receive queue, even with an
// SRQ. On XRC it names the SRQ.
typedef struct packed {
  logic [31:0] position;
  logic [30:0] reserved193;
  logic has_wqe;
  logic [7:0] reserved184;
  logic [23:0] qpn;
  logic [7:0] reserved152;
  logic [23:0] responder_psn;
  logic [7:0] reserved120;
  logic [23:0] responder_msn;
  logic [7:0] reserved88;
  logic [23:0] psn;
  logic [7:0] syndrome;
  logic [23:0] msn;
} cqe_error_t;

typedef union packed {
  cqe_receive_t receive;
  cqe_sent_t sent;
  cqe_armed_t armed;
  cqe_local_request_t local_request;
  cqe_error_t error;
} cqe_details_t;

// The NIC writes a CQE in one piece. Software reads its owner first.
typedef struct packed {
  logic [2:0] owner;
  logic [3:0] reserved505;
  logic is_sq;
  logic [23:0] queue_id;
  logic [31:0] reserved448;
  logic [31:0] timestamp_low;
  logic [31:0] timestamp_high;
  logic [127:0] reserved256;
  cqe_details_t details;
  logic [13:0] reserved18;
  vendor_error_e vendor_error;
  cqe_type_e kind;
} cqe_t;

/* verilator lint_on SYMRSVDWORD */
