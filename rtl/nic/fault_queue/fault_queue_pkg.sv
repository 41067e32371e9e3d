// The fault queue's command channel, and what is private to it.
package fault_queue_pkg;
  import nic_pkg::*;

  // Held until the fault queue answers.
  typedef struct packed {
    logic        cancel;  // every fault of qp; otherwise close the one that token names
    qp_t         qp;
    logic [47:0] token;
  } fault_command_t;

  // Each side of each QP has a slot. These are also the low bits of a token.
  typedef struct packed {
    qp_t         qp;
    fault_side_e side;
  } fault_slot_t;

  typedef struct packed {
    logic        open;        // raised, and neither resumed nor cancelled
    logic        queued;      // waiting to be reported
    logic [15:0] generation;  // counts the slot's faults
  } fault_slot_state_t;

  typedef enum logic [1:0] {SlotNone, SlotOpen, SlotClose, SlotReport} slot_work_e;
endpackage
