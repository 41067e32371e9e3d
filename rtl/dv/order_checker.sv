// Checks that what goes in comes out once, unchanged and in order, by following one item of the
// solver's choice.
`include "prim_assert.svh"

module order_checker #(
  parameter int Width = 1
) (
  input  logic             clk_i,
  input  logic             rst_ni,
  input  logic             follow_i,
  input  logic             in_valid_i,
  input  logic [Width-1:0] in_i,
  input  logic             out_valid_i,
  input  logic [Width-1:0] out_i,
  output logic [2:0]       held_o,
  output logic             arrived_o  // the followed item leaves
);
  logic [2:0] place_q;  // 1 is next out; 0 follows nothing
  logic [Width-1:0] item_q;

  assign arrived_o = out_valid_i && place_q == 3'd1;

  always_ff @(posedge clk_i) begin
    held_o <= held_o + 3'(in_valid_i) - 3'(out_valid_i);
    if (place_q != '0) begin
      place_q <= place_q - 3'(out_valid_i);
    end else if (in_valid_i && follow_i) begin
      place_q <= held_o + 3'd1 - 3'(out_valid_i);
      item_q  <= in_i;
    end
    if (!rst_ni) {held_o, place_q} <= '0;
  end

  `ASSERT(NothingInvented_A, !out_valid_i || held_o != '0)
  `ASSERT(NothingChanged_A, !arrived_o || out_i == item_q)
  `ASSERT(CountFits_A, held_o != '1)
endmodule
