// The fence is not passed while a report that was there at the mark is still inside.
`include "proof.svh"

module report_merge_proof (
  input logic       clk_i, follow_i, out_ready_i, mark_i,
  input logic [1:0] which_i,
  input logic [2:0] in_valid_i
);
  `PROOF_START(0)
  logic [2:0] in_ready_o, followed;
  logic in_i[3], out_o, out_valid_o, passed_o, enters, inside_q, marked_q;

  assign followed = 3'(follow_i && !inside_q) << which_i;
  assign in_i     = '{followed[0], followed[1], followed[2]};
  assign enters   = (followed & in_valid_i & in_ready_o) != '0;

  report_merge #(.Inputs(3)) u_merge (.*);

  always_ff @(posedge clk_i) begin
    if (enters) inside_q <= 1'b1;
    if ((enters || inside_q) && mark_i) marked_q <= 1'b1;
    if ((out_valid_o && out_ready_i && out_o) || !rst_ni) {inside_q, marked_q} <= '0;
  end

  `ASSERT(MarkedReportHasLeft_A, !(passed_o && marked_q))
  `COVER(PassedUnderTraffic_C, passed_o && out_valid_o && $past(rst_ni && !passed_o))
endmodule
