// Counts a port's refused accesses, by reason and by window.
module ntb_refusals
  import ntb_pkg::*;
  import ntb_window_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic     clk_i,

  // Table clearing: one entry a cycle, after reset
  input  clear_t   clear_i,

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic     valid_i,
  input  access_t  access_i,
  output word_t    read_data_o,

  // Refusals to count: a pulse for each
  input  logic     refused_i,
  input  refusal_t refusal_i
);
  /* verilator tracing_off */
  word_t by_reason[16];
  word_t by_window[128];  // writes, then reads
  /* verilator tracing_on */
  logic [3:0] last_reason_q;

  always_ff @(posedge clk_i) begin
    if (clear_i.active || refused_i) begin
      automatic logic [3:0] reason = clear_i.active ? clear_i.index[3:0] : refusal_i.reason;
      automatic logic [6:0] window = clear_i.active ? clear_i.index :
                                                      {refusal_i.read, refusal_i.window};
      by_reason[reason] <= clear_i.active ? '0 : by_reason[reason] + 1'b1;
      by_window[window] <= clear_i.active ? '0 : by_window[window] + 1'b1;
      last_reason_q     <= clear_i.active ? RefusalNone : reason;
    end
    if (valid_i) begin
      read_data_o <=
          is_in(access_i, BridgeSpace + BridgeRefusedOffset, 16) ? by_reason[4'(index_of(access_i))] :
          is_in(access_i, BridgeSpace + BridgeRefusedWritesOffset, 64) ||
          is_in(access_i, BridgeSpace + BridgeRefusedReadsOffset, 64) ?
              by_window[7'(index_of(access_i))] :
          is_at(access_i, BridgeSpace + BridgeLastRefusalOffset) ? word_t'(last_reason_q) : '0;
    end
  end
endmodule
