// Finds the window of a packet that wants to leave its partition, checks its range and translates
// its address. It takes a packet every cycle, and gives the result three cycles later.
`include "prim_assert.svh"

module ntb_window
  import ntb_pkg::*;
  import ntb_window_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic        clk_i,
  input  logic        rst_ni,

  // Configuration: from ntb_bars and ntb_config
  input  bar_t [5:0]  bars_i,
  input  logic        bars_changing_i,  // they may differ in the next cycle
  input  logic        memory_enable_i,

  // Lookup table read: ntb_lookup answers in the same cycle
  output lut_index_t  lut_index_o,
  input  addr_t       lut_base_i,
  input  lut_target_t lut_target_i,

  // Headers from the ingress: one for each packet
  input  logic        valid_i,
  output logic        ready_o,
  input  request_t    request_i,
  input  logic        mapped_i,

  // Decoded headers: with the translated address; they cannot be stalled
  output logic        valid_o,
  output decoded_t    decoded_o,
  output addr_t       address_o
);
  // Windows as the refusal counters number them; 0 to 5 are the BARs themselves.
  localparam logic [5:0] NoWindow = 6'd7;
  localparam logic [5:0] FirstOfBar2 = 6'd8;
  localparam logic [5:0] FirstOfBar4 = 6'd32;

  // The first two stages both read the BARs, and must see the same.
  assign ready_o = !bars_changing_i;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_64_bit(window_setup_t setup);
    return setup.en && setup.kind == Bar64Bit;
  endfunction

  function automatic logic is_window(window_setup_t setup);
    return setup.en && !setup.io && !setup.mode;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // Half of a wide comparison; the next stage does the rest.
  function automatic logic [3:0] zero_quarters(addr_t bits);
    return {bits[63:48] == '0, bits[47:32] == '0, bits[31:16] == '0, bits[15:0] == '0};
  endfunction

  // ---- 1: the BARs that hold the address --------------------------------------------------------

  logic matched_q;
  decoded_t matched_decoded_q;
  addr_t matched_address_q, matched_last_q;
  logic [5:0] decoding_q;
  logic [5:0][3:0] quarters_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic [3:0] compare(window_setup_t setup, word_t low, word_t high);
    addr_t start = {is_64_bit(setup) ? high : '0, low};
    return zero_quarters((request_i.address ^ start) & ~offset_mask(setup.size));
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic decoded_t classify();
    decoded_t decoded = '{kind: request_i.kind, loopback: request_i.loopback, mapped: mapped_i,
                          reason: RefusalNone, window: NoWindow, partition: 4'(Index), default: '0};
    if (request_i.malformed) decoded.reason = RefusalMalformed;
    else if (request_i.kind inside {Completion, Unsupported}) begin
      // Its read was checked, and the reader waits for it even if a link has dropped since.
      decoded.partition = 4'(request_i.id);
      if (request_i.id >= requester_t'(NumPorts)) decoded.reason = RefusalMalformed;
    end else decoded.windowed = !request_i.loopback;
    return decoded;
  endfunction

  // ---- 2: the lowest of them --------------------------------------------------------------------

  logic chosen_q, chosen_hit_q;
  decoded_t chosen_decoded_q;
  addr_t chosen_address_q, chosen_last_q, chosen_base_q;
  logic [63:10] limit_q;
  logic [1:0] chosen_mode_q;
  logic [5:0] window_size_q;

  // ---- 3: the range, and the entry of a lookup table --------------------------------------------

  decoded_t decoded_q;
  addr_t base_q, offset_q;
  logic [1:0] mode_q;
  logic hit_q, disabled_q, over_limit_q;
  logic [3:0] same_window_q;  // the last byte is in the same window

  always_ff @(posedge clk_i) begin
    if (chosen_q) begin
      automatic addr_t mask = offset_mask(window_size_q);
      automatic logic [11:0] shifted = 12'(chosen_address_q >> {window_size_q[5:3], 3'b000});
      automatic logic [4:0] entry_mask = {chosen_mode_q == TranslationLut24, 4'hf};
      decoded_q     <= chosen_decoded_q;
      hit_q         <= chosen_hit_q;
      mode_q        <= chosen_mode_q;
      base_q        <= chosen_base_q;
      offset_q      <= chosen_address_q & mask;
      lut_index_o   <= '{bar4: (chosen_decoded_q.window & 6'd4) != '0,
                         entry: 5'(shifted >> window_size_q[2:0]) & entry_mask};
      disabled_q    <= limit_q == '0;
      over_limit_q  <= chosen_last_q[63:10] > limit_q;
      same_window_q <= zero_quarters((chosen_last_q ^ chosen_address_q) & ~mask);
    end

    if (matched_q) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic window_setup_t setup = '0;
      automatic addr_t limit = '0;
      /* verilator lint_on UNUSEDSIGNAL */
      automatic addr_t base = '0;
      automatic decoded_t decoded = matched_decoded_q;
      chosen_hit_q <= 1'b0;
      for (int b = 5; b >= 0; b--) begin
        if (decoding_q[b] && quarters_q[b] == '1 && decoded.windowed) begin
          chosen_hit_q <= 1'b1;
          decoded.window = 6'(b);
          setup = bars_i[b].setup;
          base  = bars_i[b].translated;
          limit = {b % 2 == 0 && is_64_bit(setup) ? bars_i[b|1].limit : 32'b0, bars_i[b].limit};
        end
      end
      if (decoded.windowed) decoded.partition = 4'(setup.tpart);
      chosen_decoded_q <= decoded;
      chosen_address_q <= matched_address_q;
      chosen_last_q    <= matched_last_q;
      chosen_base_q    <= base;
      chosen_mode_q    <= setup.atran;
      limit_q          <= limit[63:10];
      window_size_q    <= setup.size - (setup.atran == TranslationDirect ? 6'd0 :
                                        setup.atran == TranslationLut24 ? 6'd5 : 6'd4);
    end

    if (valid_i) begin
      matched_decoded_q <= classify();
      matched_address_q <= request_i.address;
      matched_last_q    <= request_i.address + addr_t'(request_i.last_byte);
      decoding_q        <= '0;
      for (int b = 0; b < 6; b++) begin
        if (is_window(bars_i[b].setup) && !(b % 2 == 1 && is_64_bit(bars_i[b&~1].setup))) begin
          decoding_q[b] <= memory_enable_i;
          quarters_q[b] <= compare(bars_i[b].setup, bars_i[b].base,
                                   b % 2 == 0 ? bars_i[b|1].base : '0);
        end
      end
    end

    valid_o   <= rst_ni && chosen_q;
    chosen_q  <= rst_ni && matched_q;
    matched_q <= rst_ni && valid_i && ready_o;
  end

  // ---- 4: the translation -----------------------------------------------------------------------

  always_comb begin
    logic entry_valid, in_table;
    decoded_o   = decoded_q;
    address_o   = '0;
    entry_valid = 1'b1;
    in_table    = 1'b1;
    if (valid_o && decoded_q.windowed) begin
      if (mode_q != TranslationDirect) begin
        entry_valid         = lut_target_i.valid;
        decoded_o.partition = lut_target_i.partition;
        in_table = decoded_q.window inside {6'd2, 6'd4} &&
                   lut_index_o.entry < (mode_q == TranslationLut24 ? 5'd24 : 5'd12);
        if (in_table) begin
          decoded_o.window = (lut_index_o.bar4 ? FirstOfBar4 : FirstOfBar2) + 6'(lut_index_o.entry);
        end
      end
      address_o = (mode_q == TranslationDirect ? base_q : lut_base_i) + offset_q;
      if (!hit_q) decoded_o.reason = RefusalNoWindow;
      else if (!in_table) decoded_o.reason = RefusalOutOfRange;
      else if (!entry_valid || disabled_q) decoded_o.reason = RefusalInactiveWindow;
      else if (over_limit_q || same_window_q != '1) decoded_o.reason = RefusalOutOfRange;
    end
  end

  `ASSERT(OnlyAWindowTranslates_A, !valid_o || !decoded_o.windowed || decoded_o.reason != RefusalNone ||
                                   decoded_o.window != NoWindow)
endmodule
