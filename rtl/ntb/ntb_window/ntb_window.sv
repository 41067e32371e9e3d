// Finds the window of a packet that wants to leave its partition, checks its range and translates
// its address. It takes a packet every cycle, and gives its finding three cycles later.
module ntb_window
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic       clk_i,
  input  logic       rst_ni,

  input  bar_t [5:0] bars_i,
  input  logic       bars_changing_i,  // they may differ in the next cycle
  input  logic       memory_enable_i,

  // ntb_lookup
  output logic [5:0] slot_o,
  input  addr_t      slot_base_i,
  input  logic [4:0] slot_target_i,

  input  logic       valid_i,
  output logic       ready_o,
  input  request_t   request_i,
  input  logic       mapped_i,

  output logic       valid_o,
  output finding_t   finding_o,
  output addr_t      address_o
);
  localparam logic [5:0] NoWindow = 6'd7;
  localparam logic [5:0] FirstOfBar2 = 6'd8;
  localparam logic [5:0] FirstOfBar4 = 6'd32;

  // The first two stages both read the BARs, and must see the same.
  assign ready_o = !bars_changing_i;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_64_bit(window_setup_t setup);
    return setup.en && setup.kind == 2'd2;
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
  finding_t matched_finding_q;
  addr_t matched_address_q, matched_last_q;
  logic [5:0] decoding_q;
  logic [5:0][3:0] quarters_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic [3:0] compare(window_setup_t setup, word_t low, word_t high);
    addr_t start = {is_64_bit(setup) ? high : '0, low};
    return zero_quarters((request_i.address ^ start) & ~offset_mask(setup.size));
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic finding_t classify();
    finding_t finding = '{kind: request_i.kind, loopback: request_i.loopback, mapped: mapped_i,
                          reason: RefusalNone, window: NoWindow, partition: 4'(Index), default: '0};
    if (request_i.malformed) finding.reason = RefusalMalformed;
    else if (request_i.kind inside {Completion, Unsupported}) begin
      // Its read was checked, and the reader waits for it even if a link has dropped since.
      finding.partition = 4'(request_i.id);
      if (request_i.id >= requester_t'(NumPorts)) finding.reason = RefusalMalformed;
    end else finding.windowed = !request_i.loopback;
    return finding;
  endfunction

  // ---- 2: the lowest of them --------------------------------------------------------------------

  logic chosen_q, chosen_hit_q;
  finding_t chosen_finding_q;
  addr_t chosen_address_q, chosen_last_q, chosen_base_q;
  logic [63:10] limit_q;
  logic [1:0] chosen_mode_q;
  logic [5:0] window_size_q;

  // ---- 3: the range, and the entry of a lookup table --------------------------------------------

  finding_t finding_q;
  addr_t base_q, offset_q;
  logic [1:0] mode_q;
  logic hit_q, shut_q, beyond_q;
  logic [3:0] within_q;  // the last byte is in the same window

  always_ff @(posedge clk_i) begin
    if (chosen_q) begin
      automatic addr_t mask = offset_mask(window_size_q);
      automatic logic [11:0] near = 12'(chosen_address_q >> {window_size_q[5:3], 3'b000});
      finding_q <= chosen_finding_q;
      hit_q     <= chosen_hit_q;
      mode_q    <= chosen_mode_q;
      base_q    <= chosen_base_q;
      offset_q  <= chosen_address_q & mask;
      slot_o    <= {chosen_finding_q.window[2], 5'(near >> window_size_q[2:0]) &
                                                {chosen_mode_q == TranslationLut24, 4'hf}};
      shut_q    <= limit_q == '0;
      beyond_q  <= chosen_last_q[63:10] > limit_q;
      within_q  <= zero_quarters((chosen_last_q ^ chosen_address_q) & ~mask);
    end

    if (matched_q) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic window_setup_t setup = '0;
      automatic addr_t limit = '0;
      /* verilator lint_on UNUSEDSIGNAL */
      automatic addr_t base = '0;
      automatic finding_t finding = matched_finding_q;
      chosen_hit_q <= 1'b0;
      for (int b = 5; b >= 0; b--) begin
        if (decoding_q[b] && quarters_q[b] == '1 && finding.windowed) begin
          chosen_hit_q <= 1'b1;
          finding.window = 6'(b);
          setup = bars_i[b].setup;
          base  = bars_i[b].translated;
          limit = {b % 2 == 0 && is_64_bit(setup) ? bars_i[b|1].limit : 32'b0, bars_i[b].limit};
        end
      end
      if (finding.windowed) finding.partition = 4'(setup.tpart);
      chosen_finding_q <= finding;
      chosen_address_q <= matched_address_q;
      chosen_last_q    <= matched_last_q;
      chosen_base_q    <= base;
      chosen_mode_q    <= setup.atran;
      limit_q          <= limit[63:10];
      window_size_q    <= setup.size - (setup.atran == TranslationDirect ? 6'd0 :
                                        setup.atran == TranslationLut24 ? 6'd5 : 6'd4);
    end

    if (valid_i) begin
      matched_finding_q <= classify();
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
    logic open, in_table;
    finding_o = finding_q;
    address_o = '0;
    open      = 1'b1;
    in_table  = 1'b1;
    if (valid_o && finding_q.windowed) begin
      if (mode_q != TranslationDirect) begin
        {open, finding_o.partition} = slot_target_i;
        in_table = finding_q.window inside {6'd2, 6'd4} &&
                   slot_o[4:0] < (mode_q == TranslationLut24 ? 5'd24 : 5'd12);
        if (in_table) finding_o.window = (slot_o[5] ? FirstOfBar4 : FirstOfBar2) + 6'(slot_o[4:0]);
      end
      address_o = (mode_q == TranslationDirect ? base_q : slot_base_i) + offset_q;
      if (!hit_q) finding_o.reason = RefusalNoWindow;
      else if (!in_table) finding_o.reason = RefusalOutOfRange;
      else if (!open || shut_q) finding_o.reason = RefusalInactiveWindow;
      else if (beyond_q || within_q != '1) finding_o.reason = RefusalOutOfRange;
    end
  end
endmodule
