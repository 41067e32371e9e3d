// Round-robin choice among requests. The choice is combinational; the turn passes on advance_i.
`include "prim_assert.svh"

module prim_arbiter #(
  parameter  int Inputs     = 2,
  localparam int IndexWidth = $clog2(Inputs)
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,
  input  logic [Inputs-1:0]     request_i,
  input  logic                  advance_i,
  output logic                  valid_o,
  output logic [IndexWidth-1:0] index_o
);
  logic [IndexWidth-1:0] served_q;

  assign valid_o = request_i != '0;

  always_comb begin
    logic [Inputs-1:0] later, candidates, winner;
    later      = request_i & ({Inputs{1'b1}} << 1 << served_q);
    candidates = later != '0 ? later : request_i;
    winner     = candidates & -candidates;
    index_o    = '0;
    if (valid_o) begin
      for (int i = 1; i < Inputs; i++) index_o |= winner[i] ? IndexWidth'(i) : '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) served_q <= '0;
    else if (valid_o && advance_i) served_q <= index_o;
  end

  `ASSERT(ChoosesARequester_A, !valid_o || request_i[index_o])
endmodule
