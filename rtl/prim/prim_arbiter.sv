// Round-robin choice among requests. The choice is combinational; priority rotates on advance_i.
`include "prim_assert.svh"

module prim_arbiter #(
  parameter  int Inputs     = 2,
  localparam int IndexWidth = $clog2(Inputs)
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,

  // Requests: a request may be withdrawn at any time
  input  logic [Inputs-1:0]     request_i,

  // Grant: in the same cycle; advance_i says that it was used
  input  logic                  advance_i,
  output logic                  valid_o,
  output logic [IndexWidth-1:0] index_o
);
  logic [IndexWidth-1:0] last_grant_q;

  assign valid_o = request_i != '0;

  always_comb begin
    logic [Inputs-1:0] later, candidates, winner;
    later      = request_i & ({Inputs{1'b1}} << 1 << last_grant_q);
    candidates = later != '0 ? later : request_i;
    winner     = candidates & -candidates;
    index_o    = '0;
    if (valid_o) begin
      for (int i = 1; i < Inputs; i++) index_o |= winner[i] ? IndexWidth'(i) : '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) last_grant_q <= '0;
    else if (valid_o && advance_i) last_grant_q <= index_o;
  end

  `ASSERT(ChoosesARequester_A, !valid_o || request_i[index_o])
endmodule
