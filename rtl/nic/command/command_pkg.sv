// What is private to the command interface. The channels on which it hands commands to other blocks
// are in nic_pkg, host_pkg and fault_queue_pkg.
package command_pkg;
  import nic_pkg::*;

  // Where the running command is. In "Offer" a block has yet to take it, and "In" it has.
  typedef enum logic [3:0] {
    Idle, Decode, Dispatch, InTransport, InFaults, OfferCq, InCq, OfferEq, InEq, SetOwner,
    DeclareFatal, PortEvents, Ended
  } step_e;

  // The port events that set_port has still to raise. The last member goes first.
  typedef struct packed {
    logic link_state;
    logic reregister;
    logic pkey;
    logic address;
  } port_changes_t;

  // The command's 16 big-endian bytes are written to two registers as they lie in memory.
  function automatic fault_resume_t resume_of(logic [63:0] head, logic [63:0] tail);
    logic [127:0] in_memory, resume;
    in_memory = {tail, head};
    for (int i = 0; i < 16; i++) resume[8*(15-i)+:8] = in_memory[8*i+:8];
    return resume;
  endfunction
endpackage
