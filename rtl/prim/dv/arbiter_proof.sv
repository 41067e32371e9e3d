// An arbiter chooses only requesters, and serves none twice while another waits.
`include "proof.svh"

module arbiter_proof (
  input logic       clk_i, advance_i,
  input logic [4:0] request_i,
  input logic [2:0] any_i
);
  `PROOF_START(0)
  `ANY_CONSTANT(logic [2:0], watched, any_i % 5)
  logic valid_o;
  logic [2:0] index_o;
  logic [4:0] served_q;  // since the watched input began to wait

  prim_arbiter #(.Inputs(5)) u_arbiter (.*);

  always_ff @(posedge clk_i) begin
    if (advance_i) served_q[index_o] <= 1'b1;
    if (!rst_ni || !request_i[watched] || (advance_i && index_o == watched)) served_q <= '0;
  end

  `ASSERT(ValidForAnyRequest_A, valid_o == (request_i != '0))
  `ASSERT(NobodyIsServedTwice_A, !request_i[watched] || !served_q[index_o])
  `COVER(WaitsForAllOthers_C, $countones(served_q) == 4)
endmodule
