// Marks a block whose clock may be stopped: none of its registers needs to change unless enable_i
// holds, or reset ended less than WakeCycles ago. This version, for FPGAs, passes every edge. The
// simulator takes tb/core/prim_clock_gate.sv, which really gates, and so skips the block's logic.
module prim_clock_gate #(
  parameter int WakeCycles = 0
) (
  input  logic clk_i,
  input  logic rst_ni,

  // Gated clock: it has at least those edges of clk_i before which enable_i held
  input  logic enable_i,
  output logic clk_o
);
  assign clk_o = clk_i;

  logic unused;
  assign unused = ^{rst_ni, enable_i, WakeCycles};
endmodule
