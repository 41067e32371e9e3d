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

  // ---- 1: the BARs that hold the address --------------------------------------------------------

  logic matched_q;
  finding_t matched_finding_q;
  addr_t matched_address_q, matched_last_q;
  logic [5:0] low_hits_q, high_hits_q, hits;  // by half of the address

  assign hits = low_hits_q & high_hits_q;

  function automatic logic [11:0] match();
    logic [5:0] low = '0, high = '0;
    for (int b = 0; b < 6; b++) begin
      /* verilator lint_off UNUSEDSIGNAL */
      window_setup_t setup = bars_i[b].setup;
      /* verilator lint_on UNUSEDSIGNAL */
      logic paired = is_64_bit(bars_i[b&~1].setup);
      if (memory_enable_i && is_window(setup) && !(paired && b % 2 == 1)) begin
        addr_t start = {paired && b % 2 == 0 ? bars_i[b|1].base : 32'b0, bars_i[b].base};
        addr_t differing = (request_i.address ^ start) & ~offset_mask(setup.size);
        low[b]  = differing[31:0] == '0;
        high[b] = differing[63:32] == '0;
      end
    end
    return {high, low};
  endfunction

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
  logic [5:0] bar_size_q, window_size_q;

  // ---- 3: the range, and the entry of a lookup table --------------------------------------------

  finding_t finding_q;
  addr_t base_q, offset_q;
  logic [1:0] mode_q;
  logic hit_q, shut_q, beyond_q;

  always_ff @(posedge clk_i) begin
    if (chosen_q) begin
      automatic addr_t mask = offset_mask(window_size_q);
      finding_q <= chosen_finding_q;
      hit_q     <= chosen_hit_q;
      mode_q    <= chosen_mode_q;
      base_q    <= chosen_base_q;
      offset_q  <= chosen_address_q & mask;
      slot_o    <= {chosen_finding_q.window[2],
                    5'((chosen_address_q & offset_mask(bar_size_q)) >> window_size_q)};
      shut_q    <= limit_q == '0;
      beyond_q  <= chosen_last_q[63:10] > limit_q ||
                   ((chosen_last_q ^ chosen_address_q) & ~mask) != '0;
    end

    if (matched_q) begin
      /* verilator lint_off UNUSEDSIGNAL */
      automatic window_setup_t setup = '0;
      automatic addr_t limit = '0;
      /* verilator lint_on UNUSEDSIGNAL */
      automatic addr_t base = '0;
      automatic finding_t finding = matched_finding_q;
      for (int b = 5; b >= 0; b--) begin
        if (hits[b] && finding.windowed) begin
          finding.window = 6'(b);
          setup = bars_i[b].setup;
          base  = bars_i[b].translated;
          limit = {b % 2 == 0 && is_64_bit(setup) ? bars_i[b|1].limit : 32'b0, bars_i[b].limit};
        end
      end
      if (finding.windowed) finding.partition = 4'(setup.tpart);
      chosen_finding_q <= finding;
      chosen_hit_q     <= hits != '0;
      chosen_address_q <= matched_address_q;
      chosen_last_q    <= matched_last_q;
      chosen_base_q    <= base;
      chosen_mode_q    <= setup.atran;
      limit_q          <= limit[63:10];
      bar_size_q       <= setup.size;
      window_size_q    <= setup.size - (setup.atran == TranslationDirect ? 6'd0 :
                                        setup.atran == TranslationLut24 ? 6'd5 : 6'd4);
    end

    if (valid_i) begin
      matched_finding_q <= classify();
      matched_address_q <= request_i.address;
      matched_last_q    <= request_i.address + addr_t'(request_i.last_byte);
      {high_hits_q, low_hits_q} <= match();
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
      else if (beyond_q) finding_o.reason = RefusalOutOfRange;
    end
  end
endmodule
