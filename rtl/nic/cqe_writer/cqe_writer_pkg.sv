// What is private to the CQE writer. Its channels are in nic_pkg and host_pkg.
package cqe_writer_pkg;
  import host_pkg::*;

  // One entry of the CQ table.
  typedef struct packed {
    logic        live;
    logic        overrun;
    logic        detect_overrun;
    logic        timestamps;
    entry_ring_t ring;
    index_t      producer;  // bits above the eighth lap mean nothing
    index_t      consumer;  // as last reported by doorbell
  } cq_state_t;

  // The input that the pipeline is working on.
  typedef enum logic [1:0] {None, Completion, Doorbell, Command} work_e;

  typedef enum logic [2:0] {
    Idle,
    Load,     // the table's entry arrives
    Compute,  // the slot, the owner and the unread entries; waits here for room
    Check,    // only for doorbells and commands
    Update    // the entry is written back, and the next input is chosen
  } phase_e;
endpackage
