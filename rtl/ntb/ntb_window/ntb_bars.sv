// An NT function's six BARs and their direct translations. Reset gives the set-up that a board's
// EEPROM would: the registers, a direct window, 24 lookup-table windows and a 64-bit direct window.
module ntb_bars
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_ni,
  input  logic       valid_i,
  input  access_t    access_i,
  output word_t      read_data_o,
  output bar_t [5:0] bars_o
);
  localparam word_t SetupBits = 32'h8000_ffff;
  localparam word_t LimitBits = 32'hffff_fc00;
  localparam word_t [5:0] PresetSetup = {
    32'h0, 32'h8000_014c, 32'h0, 32'h8000_115c, 32'h8000_0140, 32'h8000_04c0
  };
  // Drivers never write the limit of a lookup-table BAR, so it starts open.
  localparam logic [5:0] PresetOpen = 6'b00_1100;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      for (int b = 0; b < 6; b++) begin
        bars_o[b] <= '{setup: PresetSetup[b], limit: {32{PresetOpen[b]}}, default: '0};
      end
    end else if (valid_i && access_i.write) begin
      for (int b = 0; b < 6; b++) begin
        case (int'(access_i.offset))
          BarOffset + BarStride * b:            bars_o[b].base <= access_i.data;
          WindowSetupOffset + WindowStride * b: bars_o[b].setup <= access_i.data & SetupBits;
          WindowLimitOffset + WindowStride * b: bars_o[b].limit <= access_i.data;
          WindowLtbaseOffset + WindowStride * b: begin
            bars_o[b].translated[31:0] <= {access_i.data[31:2], 2'b00};
          end
          WindowUtbaseOffset + WindowStride * b: bars_o[b].translated[63:32] <= access_i.data;
          default: ;
        endcase
      end
    end
  end

  function automatic word_t shown(int offset, word_t value);
    return value & {32{is_at(access_i, offset)}};
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic word_t read();
    word_t data = '0;
    for (int b = 0; b < 6; b++) begin
      window_setup_t own = bars_o[b].setup;
      window_setup_t even = bars_o[b&~1].setup;
      logic upper_half = b % 2 == 1 && even.en && even.kind == 2'd2;
      word_t address = upper_half ? bars_o[b].base & ~32'(offset_mask(even.size) >> 32) :
                       own.en ? bars_o[b].base & ~32'(offset_mask(own.size)) | 32'(own[3:0]) : '0;
      data |= shown(BarOffset + BarStride * b, address) |
              shown(WindowSetupOffset + WindowStride * b, own) |
              shown(WindowLimitOffset + WindowStride * b,
                    bars_o[b].limit & (upper_half ? '1 : LimitBits)) |
              shown(WindowLtbaseOffset + WindowStride * b, bars_o[b].translated[31:0]) |
              shown(WindowUtbaseOffset + WindowStride * b, bars_o[b].translated[63:32]);
    end
    return data;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  always_ff @(posedge clk_i) begin
    if (valid_i) read_data_o <= read();
  end
endmodule
