// Tells when everything that was in a queue at some moment has left it, while more goes on entering.
`include "prim_assert.svh"

module queue_fence #(
  parameter int Depth = 128
) (
  input  logic clk_i,
  input  logic rst_ni,

  // The queue's items, which leave in order.
  input  logic enter_i,
  input  logic leave_i,

  // The fence. One that enters with the mark is ahead of it; passed_o counts from the next cycle.
  input  logic mark_i,
  output logic passed_o
);
  typedef logic [$clog2(Depth):0] count_t;

  count_t held_d, held_q, ahead_q;

  assign held_d   = held_q + count_t'(enter_i) - count_t'(leave_i);
  assign passed_o = ahead_q == '0;

  always_ff @(posedge clk_i) begin
    held_q <= held_d;
    if (mark_i) ahead_q <= held_d;
    else if (leave_i && !passed_o) ahead_q <= ahead_q - 1'b1;
    if (!rst_ni) begin
      held_q  <= '0;
      ahead_q <= '0;
    end
  end

  `ASSERT(QueueHoldsNoMore_A, held_q <= count_t'(Depth))
endmodule
