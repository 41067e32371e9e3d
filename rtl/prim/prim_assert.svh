// Named checks on clk_i, off during reset. Keep them boolean, so that one text serves Verilator and
// the Yosys proofs. $past is for proofs only: a model would copy its signals in every cycle.
`ifndef PRIM_ASSERT_SVH
`define PRIM_ASSERT_SVH

`ifdef SYNTHESIS
`define ASSERT(name, condition)
`define COVER(name, condition)
`elsif VERILATOR
// The same checks: a concurrent one would copy its signals at every evaluation.
`define ASSERT(name, condition) \
  always_ff @(posedge clk_i) if (!(condition) && rst_ni) begin \
    /* verilator coverage_block_off */ \
    name: assert (1'b0); \
  end
`define COVER(name, condition) \
  always_ff @(posedge clk_i) name: cover (rst_ni && (condition));
`else
`define ASSERT(name, condition) \
  name: assert property (@(posedge clk_i) disable iff (!rst_ni) (condition));
`define COVER(name, condition) \
  name: cover property (@(posedge clk_i) disable iff (!rst_ni) (condition));
`endif

`endif
