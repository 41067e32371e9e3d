// Withholds the clock from logic that has nothing to do, which then costs a simulator nothing.
// That logic must keep its state if it is clocked while enable_i is low, because synthesis gets a
// plain wire. enable_i must hold during reset.
module prim_clock_gate (
  input  logic clk_i,
  input  logic enable_i,
  output logic clk_o
);
`ifdef SYNTHESIS
  assign clk_o = clk_i;
`else
  assign clk_o = clk_i || !enable_i;  // rests high, so an enable that follows an edge makes none
`endif
endmodule
