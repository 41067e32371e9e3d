// The NIC delivers each well-formed doorbell of a queue's owner once and in order, and no other.
`include "proof.svh"

module doorbell_proof
  import nic_pkg::*;
  import host_pkg::*;
(
  input logic        clk_i, follow_i, ring_i, set_owner_i, sq_ready_i, cq_ready_i, eq_ready_i,
  input logic [1:0]  any_i,
  input logic [19:3] write_address_i,
  input logic [7:0]  write_strobe_i,
  input logic [63:0] write_data_i,
  input owner_t      owner_i
);
  typedef enum logic [1:0] {Sq, Rq, Cq, Eq} block_e;

  `PROOF_START(ClearCycles)
  `ANY_CONSTANT(block_e, watched, block_e'(any_i))
  logic tables_ready_i, idle_o, write_valid_i, write_ready_o, owner_valid_i;
  logic sq_valid_o, rq_valid_o, cq_valid_o, eq_valid_o;
  doorbell_stats_t stats_o;
  sq_doorbell_t sq_o;
  rq_doorbell_t rq_o;
  cq_doorbell_t cq_o;
  eq_doorbell_t eq_o;

  assign tables_ready_i = running;
  assign write_valid_i  = ring_i && !owner_valid_i;
  assign owner_valid_i  = running && set_owner_i && idle_o && owner_i.kind != 2'd3;

  doorbell u_doorbell (.*);

  page_t [NumQps-1:0] qp_owners_q, srq_owners_q;
  page_t [NumCqs-1:0] cq_owners_q;

  always_ff @(posedge clk_i) begin
    if (owner_valid_i && owner_i.kind == OwnerOfQp) qp_owners_q[owner_i.qp] <= owner_i.page;
    if (owner_valid_i && owner_i.kind == OwnerOfSrq) srq_owners_q[owner_i.qp] <= owner_i.page;
    if (owner_valid_i && owner_i.kind == OwnerOfCq) cq_owners_q[owner_i.cq] <= owner_i.page;
    if (!rst_ni) {qp_owners_q, srq_owners_q, cq_owners_q} <= '0;
  end

  localparam int LogUnitBytes = 5;  // doorbells count bytes, and the NIC 32-byte units

  // A doorbell is compared by its queue, its flag, and the two lowest bits of its value.
  doorbell_pkg::doorbell_address_t address;
  doorbell_pkg::doorbell_value_t value;
  queue_id_t queue;
  int offset;  // of the same doorbell in page 0
  logic [5:0] sent, delivered;
  logic [2:0] held;
  page_t owner;
  logic arm_psn, arm_cq, wanted, leaves, arrived;

  assign address = write_address_i;
  assign value   = write_data_i;
  assign queue   = 32'(value.sq.id);
  assign offset  = nic_regs_pkg::DoorbellOffset + 8 * int'(address.word);
  assign arm_psn = offset == nic_regs_pkg::DoorbellArmPsnOffset;
  assign arm_cq  = offset == nic_regs_pkg::DoorbellCqOffset;

  always_comb begin
    unique case (watched)
      Sq: begin
        wanted = value.sq.id < NumRqs &&
                 (offset == nic_regs_pkg::DoorbellSqOffset && queue.kind == RqReceive ||
                  arm_psn && queue.kind == RqScatter && value.arm_psn.kind == doorbell_pkg::ArmPsnKind);
        owner  = qp_owners_q[qp_t'(queue.index)];
        sent   = {3'(queue.index), arm_psn,
                  arm_psn ? 2'(value.arm_psn.psn) : 2'(value.sq.producer >> LogUnitBytes)};
        {leaves, delivered} = {sq_valid_o && sq_ready_i, 3'(sq_o.qp), sq_o.arm, 2'(sq_o.value)};
      end
      Rq: begin
        wanted = value.rq.id < NumRqs && offset == nic_regs_pkg::DoorbellRqOffset &&
                 (queue.kind == RqReceive || queue.kind == RqScatter || queue.kind == RqShared);
        owner  = queue.kind == RqShared ? srq_owners_q[qp_t'(queue.index)]
                                        : qp_owners_q[qp_t'(queue.index)];
        sent   = {3'(value.rq.id), 1'b0, 2'(value.rq.producer >> LogUnitBytes)};
        {leaves, delivered} = {rq_valid_o, 3'(rq_o.rq), 1'b0, 2'(rq_o.producer)};
      end
      Cq: begin
        wanted = value.cq.id < NumCqs &&
                 (arm_cq && value.cq.arm || offset == nic_regs_pkg::DoorbellCqConsumerOffset);
        owner  = cq_owners_q[cq_t'(value.cq.id)];
        sent   = {3'(value.cq.id), arm_cq, 2'(value.cq.index)};
        {leaves, delivered} = {cq_valid_o && cq_ready_i, 3'(cq_o.cq), cq_o.arm, 2'(cq_o.index)};
      end
      Eq: begin
        wanted = value.eq.id < NumEqs && offset == nic_regs_pkg::DoorbellEqOffset;
        owner  = '0;
        sent   = {3'(value.eq.id), value.eq.arm, 2'(value.eq.index)};
        {leaves, delivered} = {eq_valid_o && eq_ready_i, 3'(eq_o.eq), eq_o.arm, 2'(eq_o.consumer)};
      end
    endcase
  end

  order_checker #(.Width(6)) u_order (
    .in_valid_i(running && write_valid_i && write_ready_o && write_strobe_i == '1 && wanted &&
                (address.page == '0 || address.page == 8'(owner))),
    .in_i(sent), .out_valid_i(leaves), .out_i(delivered), .held_o(held), .arrived_o(arrived), .*
  );

  `ASSERT(IdleHoldsNothing_A, !idle_o || held == 0)
  `COVER(ArrivesBehindOthers_C, arrived && held == 3)
  `COVER(RefusesAForeignPage_C, stats_o.foreign && cq_owners_q != '0)
endmodule
