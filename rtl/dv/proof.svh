// What every proof starts with. A proof's inputs are free; it obeys a port's rules by gating them,
// so there are no assumptions that could contradict each other.
`include "prim_assert.svh"

// One cycle of reset from any state, then `running` once the tables have cleared themselves.
`define PROOF_START(clear_cycles) \
  logic [3:0] age_q = '0; \
  logic rst_ni, running; \
  assign rst_ni  = age_q != '0; \
  assign running = age_q > (clear_cycles); \
  always_ff @(posedge clk_i) if (!running) age_q <= age_q + 1'b1;

// A value that is free but never changes.
`define ANY_CONSTANT(type, name, source) \
  type name; \
  always_ff @(posedge clk_i) if (!rst_ni) name <= source;

// `calm_q` counts the cycles in a row for which the condition has held.
`define COUNT_CALM(condition) \
  logic [4:0] calm_q; \
  always_ff @(posedge clk_i) calm_q <= running && (condition) ? calm_q + 5'(calm_q != '1) : '0;

// A fact about the block's insides that is proved with the rest, and makes the rest inductive.
`define INVARIANT(name, condition) `ASSERT(name, !running || (condition))

// Looks into a prim_fifo of two entries; item 0 is the oldest. The count is 3 if its flags and
// its pointers disagree.
`define COUNT(fifo) \
  (fifo.write_q != fifo.read_q ? (fifo.in_ready_o && fifo.out_valid_o ? 2'd1 : 2'd3) : \
   fifo.in_ready_o == fifo.out_valid_o ? 2'd3 : {fifo.out_valid_o, 1'b0})
`define ITEM(fifo, i) fifo.slots[1'(fifo.read_q + i)]
