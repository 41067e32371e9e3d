// The mapping table: which requesters of which partition may cross. It is a plain RAM. While a port
// looks for a requester the entries are broadcast in turn, and each port caches its last answer.
`include "prim_assert.svh"

module ntb_mapping
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_ni,
  output logic     idle_o,

  // Table clearing: one entry a cycle, after reset
  input  clear_t   clear_i,

  // Global register access: valid for one cycle; the read data follows in the next, or zero
  input  logic     global_valid_i,
  input  access_t  global_i,
  output word_t    global_read_data_o,

  // Search: while any port asks, one entry a cycle goes to all of them
  input  ports_t   searching_i,
  output mapping_t mapping_o
);
  localparam word_t Implemented = ~ntmtbldata_t'{reserved20: '1, default: '0};

  word_t entries[64];
  logic [5:0] next_q, addressed;
  logic at_entry, write;

  assign at_entry  = global_valid_i && is_in(global_i, MappingSpace, 64);
  assign write     = at_entry && global_i.write;
  assign addressed = clear_i.active ? 6'(clear_i.index) : 6'(index_of(global_i));
  assign idle_o    = !mapping_o.changed && !mapping_o.shown;

  always_ff @(posedge clk_i) begin
    if (clear_i.active || write) begin
      entries[addressed] <= clear_i.active ? '0 : global_i.data & Implemented;
    end
    if (global_valid_i) global_read_data_o <= at_entry ? entries[addressed] : '0;

    mapping_o.changed <= write;
    mapping_o.shown   <= searching_i != '0;
    if (searching_i != '0) begin
      /* verilator lint_off UNUSEDSIGNAL */  // the attributes have no effect
      automatic ntmtbldata_t entry = entries[next_q];
      /* verilator lint_on UNUSEDSIGNAL */
      mapping_o.partition <= entry.partition;
      mapping_o.requester <= entry.requester;
      mapping_o.valid     <= entry.valid;
      next_q              <= next_q + 1'b1;
    end
    if (!rst_ni) next_q <= '0;
  end

  `ASSERT(NoWriteWhileClearing_A, !(write && clear_i.active))
endmodule
