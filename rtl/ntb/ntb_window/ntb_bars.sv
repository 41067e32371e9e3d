// An NT function's six BARs and their direct translations. Reset gives the set-up that a board's
// EEPROM would: the registers, a direct window, 24 lookup-table windows and a 64-bit direct window.
module ntb_bars
  import ntb_pkg::*;
  import ntb_window_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_ni,

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic       valid_i,
  input  access_t    access_i,
  output word_t      read_data_o,

  // BARs: they change only in the cycle after an access or a reset
  output bar_t [5:0] bars_o
);
  localparam word_t SetupBits = ~window_setup_t'{reserved16: '1, default: '0};
  localparam word_t LimitBits = ~word_t'(1023);  // a limit counts in KiB

  function automatic window_setup_t preset(int bar);
    case (bar)
      0: return '{en: 1'b1, size: 6'd12, mode: 1'b1, default: '0};
      1: return '{en: 1'b1, size: 6'd20, default: '0};
      2: begin
        return '{en: 1'b1, size: 6'd21, kind: Bar64Bit, prefetchable: 1'b1,
                 atran: TranslationLut24, default: '0};
      end
      4: return '{en: 1'b1, size: 6'd20, kind: Bar64Bit, prefetchable: 1'b1, default: '0};
      default: return '0;
    endcase
  endfunction

  // Drivers never write the limit of a lookup-table BAR, so it starts open.
  localparam logic [5:0] PresetOpen = 6'b00_1100;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      for (int b = 0; b < 6; b++) begin
        bars_o[b] <= '{setup: preset(b), limit: {32{PresetOpen[b]}}, default: '0};
      end
    end else if (valid_i && access_i.write) begin
      for (int b = 0; b < 6; b++) begin
        case (int'(access_i.offset))
          BarOffset + BarStride * b:            bars_o[b].base <= access_i.data;
          WindowSetupOffset + WindowStride * b: bars_o[b].setup <= access_i.data & SetupBits;
          WindowLimitOffset + WindowStride * b: bars_o[b].limit <= access_i.data;
          WindowLtbaseOffset + WindowStride * b: begin
            bars_o[b].translated[31:0] <= word_aligned(access_i.data);
          end
          WindowUtbaseOffset + WindowStride * b: bars_o[b].translated[63:32] <= access_i.data;
          default: ;
        endcase
      end
    end
  end

  function automatic word_t if_addressed(int offset, word_t value);
    return value & {32{is_at(access_i, offset)}};
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic word_t read();
    word_t data = '0;
    for (int b = 0; b < 6; b++) begin
      window_setup_t own = bars_o[b].setup;
      window_setup_t even = bars_o[b&~1].setup;
      logic upper_half = b % 2 == 1 && even.en && even.kind == Bar64Bit;
      word_t flags = word_t'({own.prefetchable, own.kind, own.io});
      word_t address = upper_half ? bars_o[b].base & ~32'(offset_mask(even.size) >> 32) :
                       own.en ? bars_o[b].base & ~32'(offset_mask(own.size)) | flags : '0;
      data |= if_addressed(BarOffset + BarStride * b, address) |
              if_addressed(WindowSetupOffset + WindowStride * b, own) |
              if_addressed(WindowLimitOffset + WindowStride * b,
                           bars_o[b].limit & (upper_half ? '1 : LimitBits)) |
              if_addressed(WindowLtbaseOffset + WindowStride * b, bars_o[b].translated[31:0]) |
              if_addressed(WindowUtbaseOffset + WindowStride * b, bars_o[b].translated[63:32]);
    end
    return data;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  always_ff @(posedge clk_i) begin
    if (valid_i) read_data_o <= read();
  end
endmodule
