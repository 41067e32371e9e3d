// The lookup tables of BARs 2 and 4, and their registers.
`include "prim_assert.svh"

module ntb_lookup
  import ntb_pkg::*;
  import ntb_window_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,

  // Table clearing: one entry a cycle, after reset
  input  clear_t      clear_i,

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic        valid_i,
  input  access_t     access_i,
  output word_t       read_data_o,

  // Table read for ntb_window: combinational
  input  lut_index_t  index_i,
  output addr_t       base_o,
  output lut_target_t target_o
);
  /* verilator tracing_off */
  logic [31:2] lut_low[64];
  word_t lut_high[64];
  lut_target_t lut_target[64];
  union packed {
    word_t      word;
    lutoffset_t lutoffset;
    lutudata_t  lutudata;
  } data;  // the written word, as each register's fields
  /* verilator tracing_on */
  logic [4:0] entry_q;
  logic [2:0] bar_q;
  lut_index_t selected;
  logic exists;

  assign selected = clear_i.active ? lut_index_t'(clear_i.index) :
                                     lut_index_t'{bar4: bar_q >= 3'd4, entry: entry_q};
  assign exists   = entry_q < 5'd24 && bar_q inside {3'd2, 3'd4};
  assign data     = clear_i.active ? '0 : access_i.data;
  assign base_o   = {lut_high[index_i], lut_low[index_i], 2'b00};
  assign target_o = lut_target[index_i];

  always_ff @(posedge clk_i) begin
    if (clear_i.active || valid_i && exists) begin
      if (clear_i.active || writes(access_i, LutldataOffset)) lut_low[selected] <= data.word[31:2];
      if (clear_i.active || writes(access_i, LutmdataOffset)) lut_high[selected] <= data.word;
      if (clear_i.active || writes(access_i, LutudataOffset)) begin
        lut_target[selected] <= '{valid: data.lutudata.valid, partition: data.lutudata.partition};
      end
    end
    if (!rst_ni) {bar_q, entry_q} <= '0;
    else if (valid_i && writes(access_i, LutoffsetOffset)) begin
      bar_q   <= data.lutoffset.bar;
      entry_q <= data.lutoffset.entry;
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      read_data_o <= '0;
      if (is_at(access_i, LutoffsetOffset)) begin
        read_data_o <= lutoffset_t'{bar: bar_q, entry: entry_q, default: '0};
      end
      if (exists) begin
        if (is_at(access_i, LutldataOffset)) read_data_o <= {lut_low[selected], 2'b00};
        if (is_at(access_i, LutmdataOffset)) read_data_o <= lut_high[selected];
        if (is_at(access_i, LutudataOffset)) begin
          read_data_o <= lutudata_t'{valid: lut_target[selected].valid,
                                     partition: lut_target[selected].partition, default: '0};
        end
      end
    end
  end

  `ASSERT(NoWriteWhileClearing_A, !(valid_i && access_i.write && clear_i.active))
endmodule
