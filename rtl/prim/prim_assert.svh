// Named checks on clk_i, off during reset. Keep them boolean ($past is allowed), so that one text
// serves Verilator and the Yosys proofs.
`ifndef PRIM_ASSERT_SVH
`define PRIM_ASSERT_SVH

`ifdef SYNTHESIS
`define ASSERT(name, condition)
`define COVER(name, condition)
`else
`define ASSERT(name, condition) \
  name: assert property (@(posedge clk_i) disable iff (!rst_ni) (condition));
`define COVER(name, condition) \
  name: cover property (@(posedge clk_i) disable iff (!rst_ni) (condition));
`endif

`endif
