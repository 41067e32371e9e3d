// What is private to the EQ generator and its four parts. Its channels are in nic_pkg and host_pkg.
package eq_generator_pkg;
  import nic_pkg::*;
  import host_pkg::*;

  // An event on its way to a 16-byte EQE.
  typedef struct packed {
    eq_t         eq;
    event_type_e kind;
    logic [3:0]  subtype;
    resource_t   resource;
  } eq_event_t;

  // ---- cq_notifier ------------------------------------------------------------------------------

  typedef enum logic [1:0] {Unarmed, ArmedSolicited, ArmedAny} arming_e;

  // One entry of the notifier's table of CQs.
  typedef struct packed {
    eq_t         eq;
    logic        failed;
    arming_e     arming;
    index_t      since_solicited;  // entries after the last solicited one; saturates
    moderation_t moderation;
    logic [15:0] held;             // entries whose event moderation holds back; saturates
    cycles_t     due;              // when moderation lets it go
    logic        in_timer_list;
  } cq_arm_state_t;

  // The entries that the arm asks to hear of.
  typedef struct packed {
    logic        any;
    logic        enough;  // for the moderation's count, if it has one
    logic        more;    // than are held, so count replaces held
    logic [15:0] count;
  } pending_entries_t;

  // The next notice or timer is chosen during NotifierUpdate.
  typedef enum logic [1:0] {
    NotifierIdle, NotifierLoad, NotifierCompute, NotifierUpdate
  } notifier_phase_e;

  // ---- event_backlog ----------------------------------------------------------------------------

  // The completion event that a CQ has on the list. It stands for later ones too.
  typedef struct packed {
    logic valid;
    eq_t  eq;
  } listed_completion_t;

  typedef enum logic [1:0] {BacklogIdle, BacklogLookup, BacklogSend, BacklogPush} backlog_phase_e;

  // ---- eqe_writer -------------------------------------------------------------------------------

  // One entry of the EQ table.
  typedef struct packed {
    entry_ring_t ring;
    vector_t     msix_vector;
    logic        armed;
    index_t      producer;  // bits above the eighth lap mean nothing
    index_t      unread;    // at most the ring's size
  } eq_state_t;

  typedef enum logic [2:0] {WorkNone, WorkEvent, WorkFault, WorkDoorbell, WorkCommand} eq_work_e;

  // What to do once the EQEs up to here are in memory.
  typedef struct packed {
    logic    has_eqe;  // so a write response is due
    logic    raise_interrupt;
    vector_t msix_vector;
    logic    end_command;
  } in_flight_t;

  // A fault EQE is big-endian, and a beat has its first byte in the lowest bits.
  function automatic beat_t beat_of_fault(fault_eqe_t eqe);
    beat_t beat;
    for (int i = 0; i < 64; i++) beat[8*i+:8] = eqe[8*(63-i)+:8];
    return beat;
  endfunction
endpackage
