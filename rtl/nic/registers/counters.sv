// The 64-bit event counters. An increment shows two cycles later. nic.rdl says which counters exist,
// and belfry_nic what each one counts: nothing here changes when one is added.
module counters
  import host_pkg::*;
  import nic_regs_pkg::counters_increments_t;
(
  input  logic                 clk_i,
  input  logic                 rst_ni,
  output logic                 idle_o,

  // Increments: what each counter grows by in this cycle
  input  counters_increments_t increments_i,

  // Register accesses: one cycle each. The data is zero unless the access names a counter
  input  logic                 access_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */  // counters cannot be written
  input  mmio_t                access_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic [63:0]          read_data_o
);
  localparam int First = nic_regs_pkg::CountersOffset;
  localparam int Count = nic_regs_pkg::CountersCount;

  // All ones for the counters that ordinary traffic moves.
  function automatic counters_increments_t frequent_mask();
    counters_increments_t mask;
    `define COUNTER(name, offset, frequent) mask.name = frequent ? '1 : '0;
    `include "counter_list.svh"
    `undef COUNTER
    return mask;
  endfunction

  localparam counters_increments_t Frequent = frequent_mask();

  counters_increments_t increments_q;
  logic [63:0] counts[Count];
  logic frequent_clk, rare_clk;

  prim_clock_gate u_frequent_gate (.clk_i, .rst_ni, .clk_o(frequent_clk), .enable_i(!idle_o));

  prim_clock_gate u_rare_gate (
    .clk_i, .rst_ni, .clk_o(rare_clk), .enable_i((increments_q & ~Frequent) != '0)
  );

  always_ff @(posedge frequent_clk) increments_q <= rst_ni ? increments_i : '0;

  `define COUNTER(name, offset, frequent) \
    logic [63:0] name``_q; \
    assign counts[(nic_regs_pkg::offset - First) / 8] = name``_q; \
    if (frequent) begin : gen_frequent_``name \
      always_ff @(posedge frequent_clk) name``_q <= rst_ni ? name``_q + 64'(increments_q.name) : '0; \
    end else begin : gen_rare_``name \
      always_ff @(posedge rare_clk) name``_q <= rst_ni ? name``_q + 64'(increments_q.name) : '0; \
    end
  `include "counter_list.svh"
  `undef COUNTER

  // The group starts at a multiple of its size, so the low address bits pick the counter.
  if (First % (8 << $clog2(Count)) != 0) begin : gen_misaligned
    $error("%m: the counters have outgrown the alignment of their offset");
  end

  always_comb begin
    read_data_o = '0;
    if (access_valid_i && offset_of(access_i) inside {[First:First + 8 * Count - 1]}) begin
      read_data_o = counts[$clog2(Count)'(access_i.address)];
    end
  end

  assign idle_o = increments_i == '0 && increments_q == '0;
endmodule
