// Channels between the blocks of the NIC's host side. These are the types on the ports of doorbell,
// cqe_writer and eq_generator, which other designs may use alone. What is private to a block is in
// its own package.
package host_pkg;
  import nic_pkg::*;

  typedef logic [$clog2(NumEqs)-1:0] eq_t;
  typedef logic [$clog2(NumVectors)-1:0] vector_t;
  typedef logic [$clog2(NumDoorbellPages)-1:0] page_t;
  typedef logic [7:0] result_t;  // nic_regs_pkg::Result*

  parameter eq_t AsyncEq = eq_t'(ReservedAsync);
  parameter eq_t FaultEq = eq_t'(ReservedFault);

  // ---- Rings that the NIC fills -----------------------------------------------------------------

  parameter int unsigned MinLogCqes = 6;
  parameter int unsigned MaxLogCqes = 22;
  parameter int unsigned MinLogEqes = 2;
  parameter int unsigned MaxLogEqes = 20;

  // Counts entries modulo eight laps. The lap is the entry's owner field.
  typedef logic [MaxLogCqes+2:0] index_t;

  typedef struct packed {
    logic [51:0] page;  // bus address / 4096
    logic [4:0]  log_entries;
  } entry_ring_t;

  function automatic index_t entries_of(logic [4:0] log_entries);
    return index_t'(1) << log_entries;
  endfunction

  function automatic index_t slot_of(index_t index, logic [4:0] log_entries);
    return index & ~({$bits(index_t){1'b1}} << log_entries);
  endfunction

  function automatic logic [2:0] lap_of(index_t index, logic [4:0] log_entries);
    return 3'(index >> log_entries);
  endfunction

  function automatic index_t wrap_index(index_t index, logic [4:0] log_entries);
    return index & ~({{MaxLogCqes{1'b1}}, 3'b000} << log_entries);
  endfunction

  // ---- Registers and doorbells ------------------------------------------------------------------

  typedef struct packed {
    logic        write;
    logic [20:3] address;
    logic [7:0]  strobe;
    logic [63:0] data;
  } mmio_t;

  // For comparing with the offsets of nic_regs_pkg.
  /* verilator lint_off UNUSEDSIGNAL */
  function automatic int offset_of(mmio_t access);
    return 32'({access.address, 3'b000});
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic logic [63:0] merge_bytes(logic [63:0] old, logic [63:0] data,
                                              logic [7:0] strobe);
    logic [63:0] mask;
    for (int i = 0; i < 8; i++) mask[8*i+:8] = {8{strobe[i]}};
    return old & ~mask | data & mask;
  endfunction

  typedef struct packed {
    cq_t    cq;
    logic   arm;  // otherwise index is the consumer's
    logic   solicited_only;
    index_t index;
  } cq_doorbell_t;

  typedef struct packed {
    eq_t    eq;
    logic   arm;
    index_t consumer;
  } eq_doorbell_t;

  typedef enum logic [1:0] {OwnerOfQp, OwnerOfSrq, OwnerOfCq} owner_kind_e;

  typedef struct packed {
    owner_kind_e kind;
    qp_t         qp;  // or SRQ
    cq_t         cq;
    page_t       page;
  } owner_t;

  // ---- Commands: each is held until its block answers -------------------------------------------

  typedef enum logic [2:0] {
    CqFence, CqCreate, CqDestroy, CqModify, CqResize, CqQuery, CqTestEq
  } cq_op_e;

  typedef struct packed {
    logic [15:0] count;
    logic [23:0] period;
  } moderation_t;

  typedef struct packed {
    cq_op_e      op;
    cq_t         cq;
    entry_ring_t ring;
    eq_t         eq;
    logic        detect_overrun;
    logic        timestamps;
    moderation_t moderation;
    index_t      consumer;
    index_t      limit;
  } cq_command_t;

  typedef struct packed {
    result_t result;
    logic    failed;
    index_t  count;
  } cq_reply_t;

  typedef struct packed {
    logic        create;  // or destroy
    eq_t         eq;
    entry_ring_t ring;
    vector_t     msix_vector;
  } eq_command_t;

  // ---- From a CQE to an interrupt ---------------------------------------------------------------

  typedef enum logic [2:0] {
    NoticeEntry,     // one more CQE is in memory
    NoticeArm,
    NoticeOverrun,
    NoticeBusError,
    NoticeCommand,   // the held cq_command_t succeeded in the CQE writer
    NoticeRefusal    // it did not
  } notice_e;

  // A notice tells the EQ generator what has happened to a CQ. It leaves the CQE writer only when
  // every CQE before it is in memory.
  typedef struct packed {
    notice_e kind;
    cq_t     cq;
    logic    solicited;  // NoticeEntry: is solicited. NoticeArm: wants only those
    index_t  unread;     // NoticeArm: entries from the armed index on
  } cq_notice_t;

  parameter int ResourceWidth = $bits(rq_t) > $bits(cq_t) ? $bits(rq_t) : $bits(cq_t);
  typedef logic [ResourceWidth-1:0] resource_t;

  typedef struct packed {
    fault_subtype_e subtype;
    logic [223:0]   data;  // a fault_eqe_details_t
  } fault_event_t;

  // ---- Counters: each bit is a one-cycle pulse --------------------------------------------------

  typedef struct packed {
    logic delivered;
    logic malformed;
    logic foreign;
  } doorbell_stats_t;

  typedef struct packed {
    logic written;
    logic dropped;
  } cq_stats_t;

  typedef struct packed {
    logic cq_errors;
    logic written;
    logic delayed;
    logic dropped;
    logic doorbells_ignored;
    logic interrupts;
  } eq_stats_t;
endpackage
