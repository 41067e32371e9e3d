// The lookup tables of BARs 2 and 4, and their registers.
module ntb_lookup
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_ni,
  input  clear_t     clear_i,
  input  logic       valid_i,
  input  access_t    access_i,
  output word_t      read_data_o,

  // Combinational
  input  logic [5:0] slot_i,  // {BAR 4, entry}
  output addr_t      base_o,
  output logic [4:0] target_o  // {valid, partition}
);
  /* verilator tracing_off */
  logic [31:2] lut_low[64];
  word_t lut_high[64];
  logic [4:0] lut_target[64];
  /* verilator tracing_on */
  logic [4:0] entry_q;
  logic [2:0] bar_q;
  logic [5:0] selected;
  logic exists;
  word_t data;

  assign selected = clear_i.active ? 6'(clear_i.index) : {bar_q[2], entry_q};
  assign exists   = entry_q < 5'd24 && bar_q inside {3'd2, 3'd4};
  assign data     = clear_i.active ? '0 : access_i.data;
  assign base_o   = {lut_high[slot_i], lut_low[slot_i], 2'b00};
  assign target_o = lut_target[slot_i];

  always_ff @(posedge clk_i) begin
    if (clear_i.active || valid_i && exists) begin
      if (clear_i.active || writes(access_i, LutldataOffset)) lut_low[selected] <= data[31:2];
      if (clear_i.active || writes(access_i, LutmdataOffset)) lut_high[selected] <= data;
      if (clear_i.active || writes(access_i, LutudataOffset)) begin
        lut_target[selected] <= {data[31], data[3:0]};
      end
    end
    if (!rst_ni) {bar_q, entry_q} <= '0;
    else if (valid_i && writes(access_i, LutoffsetOffset)) begin
      {bar_q, entry_q} <= {data[10:8], data[4:0]};
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      read_data_o <= '0;
      if (is_at(access_i, LutoffsetOffset)) read_data_o <= word_t'({bar_q, 3'b000, entry_q});
      if (exists) begin
        if (is_at(access_i, LutldataOffset)) read_data_o <= {lut_low[selected], 2'b00};
        if (is_at(access_i, LutmdataOffset)) read_data_o <= lut_high[selected];
        if (is_at(access_i, LutudataOffset)) begin
          read_data_o <= {lut_target[selected][4], 27'b0, lut_target[selected][3:0]};
        end
      end
    end
  end
endmodule
