// A merge keeps each input's order, holds its output until it is taken, and starves no input.
`include "proof.svh"

module merge_proof (
  input logic       clk_i, follow_i, out_ready_i, any_i,
  input logic [1:0] in_valid_i, data_i
);
  `PROOF_START(0)
  `ANY_CONSTANT(logic, watched, any_i)
  logic [1:0] in_ready_o, in_i[2], out_o, passed_over_q;  // the top data bit names the input
  logic [2:0] held;
  logic out_valid_o, taken, arrived;

  assign in_i  = '{{1'b0, data_i[0]}, {1'b1, data_i[1]}};
  assign taken = out_valid_o && out_ready_i;

  prim_merge #(.T(logic [1:0])) u_merge (.*);
  order_checker u_order (
    .in_valid_i(in_valid_i[watched] && in_ready_o[watched]), .in_i(data_i[watched]),
    .out_valid_i(taken && out_o[1] == watched), .out_i(out_o[0]), .held_o(held),
    .arrived_o(arrived), .*
  );

  always_ff @(posedge clk_i) begin
    if (taken) passed_over_q <= out_o[1] == watched || held == 0 ? '0 : passed_over_q + 1'b1;
    if (!rst_ni) passed_over_q <= '0;
  end

  `ASSERT(HoldsStill_A, !$past(rst_ni && out_valid_o && !out_ready_i) ||
                        (out_valid_o && out_o == $past(out_o)))
  `ASSERT(OffersWhatItHolds_A, held == 0 || out_valid_o)
  `ASSERT(NobodyStarves_A, passed_over_q <= 2)
  `COVER(ArrivesAfterAnother_C, arrived && passed_over_q != 0)
endmodule
