// Holds a doorbell for sq_control. While it waits, later ones of the same QP that move the producer
// on a little replace it, so a busy QP spends few of its inputs on doorbells.
//
// A command comes after the doorbells that were here before it. One of its QP that comes later waits
// until the command has ended.
`include "prim_assert.svh"

module sq_doorbells
  import nic_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               moving_o,  // it needs the next edge of the clock
  output logic               idle_o,

  // The command, while commanding_i.
  input  logic               commanding_i,
  input  transport_command_t command_i,
  output logic               before_command_o,  // a doorbell of its QP must go first

  // Doorbells from the host.
  input  logic               in_valid_i,
  output logic               in_ready_o,
  input  sq_doorbell_t       in_i,

  // To sq_control. One that is arriving is in out_o from the next cycle on.
  output logic               arriving_o,
  output logic               out_valid_o,
  input  logic               out_in_use_i,  // it must hold still
  input  logic               out_done_i,
  output sq_doorbell_t       out_o
);
  localparam int SmallestRing = 7;  // log2 of its units

  sq_doorbell_t second_q;
  logic late_q, names_qp, second_named, second_free, merges, moves_up;

  assign names_qp     = command_i.op inside {OpSetQp, OpQueryQp, OpResume};
  assign second_named = names_qp && second_q.qp == qp_t'(command_i.index);
  assign second_free  = !in_ready_o && !(late_q && commanding_i && second_named);
  // Within one lap of any ring, so that merging hides no doorbell that is out of range.
  assign merges = second_q.qp == out_o.qp && !second_q.arm && !out_o.arm &&
                  second_q.value >> SmallestRing == out_o.value >> SmallestRing &&
                  second_q.value[SmallestRing-1:0] >= out_o.value[SmallestRing-1:0];
  assign moves_up   = second_free && (!out_valid_o || out_done_i || (merges && !out_in_use_i));
  assign arriving_o = in_valid_i && in_ready_o && !out_valid_o && !commanding_i;

  assign before_command_o = (!in_ready_o && !late_q && second_named) ||
                            (out_valid_o && names_qp && out_o.qp == qp_t'(command_i.index));
  assign idle_o   = in_ready_o && !out_valid_o;
  assign moving_o = in_valid_i || !idle_o;

  always_ff @(posedge clk_i) begin
    if (out_done_i) out_valid_o <= 1'b0;
    if (!commanding_i) late_q <= 1'b0;
    if (arriving_o) begin
      out_valid_o <= 1'b1;
      out_o       <= in_i;
    end else if (in_valid_i && in_ready_o) begin
      in_ready_o <= 1'b0;
      second_q   <= in_i;
      late_q     <= commanding_i;
    end else if (moves_up) begin
      in_ready_o  <= 1'b1;
      out_valid_o <= 1'b1;
      out_o       <= second_q;
    end
    if (!rst_ni) begin
      in_ready_o  <= 1'b1;
      out_valid_o <= 1'b0;
    end
  end

  `ASSERT(OnlyAHeldDoorbellIsUsed_A, !(out_in_use_i || out_done_i) || out_valid_o)
  `ASSERT(IdleHoldsNoDoorbell_A, !idle_o || !(out_valid_o || before_command_o))
endmodule
