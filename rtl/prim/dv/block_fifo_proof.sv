// A block FIFO keeps order, takes at least its depth, and offers an item within two cycles.
`include "proof.svh"

module block_fifo_proof (
  input logic       clk_i, follow_i, in_valid_i, out_ready_i,
  input logic [1:0] in_i
);
  localparam int Depth = 3;  // event_backlog's proof covers a power of two

  `PROOF_START(0)
  logic in_ready_o, out_valid_o, arrived;
  logic [1:0] out_o;
  logic [2:0] held;

  prim_block_fifo #(.T(logic [1:0]), .Depth(Depth)) u_fifo (.*);
  order_checker #(.Width(2)) u_order (
    .in_valid_i(in_valid_i && in_ready_o), .out_valid_i(out_valid_o && out_ready_i), .out_i(out_o),
    .held_o(held), .arrived_o(arrived), .*
  );

  `ASSERT(ReadyUnlessFull_A, in_ready_o || held >= Depth)
  `ASSERT(ValidUnlessEmpty_A, out_valid_o || held == 0 || $past(held == 0 || out_valid_o))
  `COVER(LeavesAFullFifo_C, arrived && !in_ready_o)
endmodule
