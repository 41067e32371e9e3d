// Keeps the flush of a QP's receives behind the error that stopped its sends. A program that has one
// CQ for both takes the first failed completion for the cause.
`include "prim_assert.svh"

module flush_order (
  input  logic clk_i,
  input  logic rst_ni,

  // Pulses: the requester has decided on an error CQE, and one has left for the CQE writer.
  input  logic decided_i,
  input  logic left_i,

  // A flush must wait. The requester decides before the receiver offers one.
  output logic hold_o
);
  logic [4:0] errors_d, errors_q;  // the requester's queue and the merge hold fewer than 31

  assign errors_d = errors_q + 5'(decided_i) - 5'(left_i);

  always_ff @(posedge clk_i) begin
    errors_q <= rst_ni ? errors_d : '0;
    hold_o   <= rst_ni && errors_d != '0;
  end

  `ASSERT(OnlyDecidedErrorsLeave_A, !left_i || errors_q != '0)
  `ASSERT(CountFits_A, errors_q != '1)
endmodule
