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

  // Offsets and bits are MANA's, written out here so that the proof does not lean on rtl/spec.
  // A doorbell is compared by its queue, its flag, and the two lowest bits of its value.
  logic [23:0] id;
  logic [11:0] offset;
  logic [5:0] sent, delivered;
  logic [2:0] held;
  page_t owner;
  logic wanted, leaves, arrived;

  assign id     = write_data_i[23:0];
  assign offset = {write_address_i[11:3], 3'b000};

  always_comb begin
    unique case (watched)
      Sq: begin
        wanted = id < NumRqs && (offset == 'h000 && id[1:0] == 0 ||
                                 offset == 'h408 && id[1:0] == 1 && write_data_i[31:24] == 1);
        owner  = qp_owners_q[qp_t'(id[23:2])];
        sent   = {3'(id[23:2]), offset != 0, offset != 0 ? write_data_i[33:32] : write_data_i[38:37]};
        {leaves, delivered} = {sq_valid_o && sq_ready_i, 3'(sq_o.qp), sq_o.arm, sq_o.value[1:0]};
      end
      Rq: begin
        wanted = id < NumRqs && offset == 'h400 && id[1:0] != 3;
        owner  = id[1:0] == 2 ? srq_owners_q[qp_t'(id[23:2])] : qp_owners_q[qp_t'(id[23:2])];
        sent   = {id[2:0], 1'b0, write_data_i[38:37]};
        {leaves, delivered} = {rq_valid_o, 3'(rq_o.rq), 1'b0, rq_o.producer[1:0]};
      end
      Cq: begin
        wanted = id < NumCqs && (offset == 'h800 && write_data_i[63] || offset == 'h808);
        owner  = cq_owners_q[cq_t'(id)];
        sent   = {id[2:0], offset == 'h800, write_data_i[33:32]};
        {leaves, delivered} = {cq_valid_o && cq_ready_i, 3'(cq_o.cq), cq_o.arm, cq_o.index[1:0]};
      end
      Eq: begin
        wanted = id[15:0] < NumEqs && offset == 'hff8;
        owner  = '0;
        sent   = {id[2:0], write_data_i[63], write_data_i[33:32]};
        {leaves, delivered} = {eq_valid_o && eq_ready_i, 3'(eq_o.eq), eq_o.arm, eq_o.consumer[1:0]};
      end
    endcase
  end

  order_checker #(.Width(6)) u_order (
    .in_valid_i(running && write_valid_i && write_ready_o && write_strobe_i == '1 && wanted &&
                (write_address_i[19:12] == '0 || write_address_i[19:12] == 8'(owner))),
    .in_i(sent), .out_valid_i(leaves), .out_i(delivered), .held_o(held), .arrived_o(arrived), .*
  );

  `ASSERT(IdleHoldsNothing_A, !idle_o || held == 0)
  `COVER(ArrivesBehindOthers_C, arrived && held == 3)
  `COVER(RefusesAForeignPage_C, stats_o.foreign && cq_owners_q != '0)
endmodule
