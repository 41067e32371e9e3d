// What is private to the doorbell block. Its channels are in nic_pkg and host_pkg.
package doorbell_pkg;
  parameter int LogUnitBytes = 5;  // doorbells count bytes, and the NIC 32-byte units
  parameter logic [7:0] ArmPsnKind = 8'd1;

  typedef struct packed {
    logic [7:0] page;
    logic [8:0] word;
  } doorbell_address_t;

  // The low half of a doorbell, while it waits for its high half.
  typedef struct packed {
    logic        waiting;
    logic [8:0]  word;
    logic [31:0] data;
  } low_half_t;

  // The offset says which of these a write is.
  typedef union packed {
    nic_regs_pkg::doorbell_sq_t          sq;
    nic_regs_pkg::doorbell_rq_t          rq;
    nic_regs_pkg::doorbell_arm_psn_t     arm_psn;
    nic_regs_pkg::doorbell_cq_t          cq;
    nic_regs_pkg::doorbell_cq_consumer_t cq_consumer;
    nic_regs_pkg::doorbell_eq_t          eq;
  } doorbell_value_t;

  typedef enum logic [2:0] {
    Malformed,
    RingSq,
    RingRq,
    ArmPsn,
    ArmCq,
    SkipCq,    // a CQ doorbell without the arm bit, which asks for nothing
    ReportCq,  // the CQ's consumer index
    RingEq
  } doorbell_kind_e;
endpackage
