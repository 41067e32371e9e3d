// Once the block is empty, sq_control has had the newest producer of each QP, and its newest arm.
// When a command may go, it has had those that came before the command, and no later ones.
`include "proof.svh"

module sq_doorbells_proof
  import nic_pkg::*;
(
  input logic       clk_i, ring_i, arm_i, any_arm_i, use_i, done_i, commanding_i,
  input qp_t        qp_i, any_qp_i,
  input logic [1:0] value_i
);
  `PROOF_START(0)
  `ANY_CONSTANT(qp_t, watched, any_qp_i)
  `ANY_CONSTANT(logic, watched_arm, any_arm_i)
  logic moving_o, idle_o, before_command_o, in_valid_i, in_ready_o, arriving_o, out_valid_o;
  logic out_in_use_i, out_done_i, commanding_q, held_q;
  transport_command_t command_i;
  sq_doorbell_t in_i, out_o, used_q;
  logic [1:0] rung_q, before_q, delivered_q;

  always_comb begin
    command_i       = '0;
    command_i.op    = OpSetQp;
    command_i.index = 16'(watched);
  end

  assign in_valid_i   = running && ring_i;
  assign in_i         = '{qp: qp_i, arm: arm_i, value: position_t'(value_i)};
  assign out_in_use_i = running && out_valid_o && use_i;
  assign out_done_i   = out_in_use_i && done_i;

  sq_doorbells u_doorbells (.*);

  always_ff @(posedge clk_i) begin
    if (in_valid_i && in_ready_o && qp_i == watched && arm_i == watched_arm) begin
      rung_q <= value_i;
    end
    if (!commanding_q) before_q <= rung_q;
    if (out_done_i && out_o.qp == watched && out_o.arm == watched_arm) delivered_q <= 2'(out_o.value);
    commanding_q <= commanding_i;
    held_q       <= out_in_use_i && !out_done_i;
    used_q       <= out_o;
    if (!rst_ni) {rung_q, before_q, delivered_q, commanding_q} <= '0;
  end

  `ASSERT(NewestIsDelivered_A, !idle_o || delivered_q == rung_q)
  `ASSERT(CommandHasItsPlace_A, !commanding_q || before_command_o || delivered_q == before_q)
  `ASSERT(DoorbellInUseHoldsStill_A, !held_q || out_o == used_q)
  `COVER(Merges_C, u_doorbells.moves_up && out_valid_o && !out_done_i)
  `COVER(LateDoorbellWaits_C, commanding_q && !before_command_o && delivered_q != rung_q)
endmodule
