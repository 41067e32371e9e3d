// An atomic gets the value of the last write that was queued for its word, whenever the word was read
// ahead and however late the writes land. An atomic may reach the word by any bus address; payload
// counts if it shares the QP, the bus page or the I/O page.
`include "proof.svh"

module atomic_operand_proof
  import nic_pkg::*;
  import receiver_pkg::*;
(
  input logic       clk_i, write_i, whole_word_i, same_page_i, same_offset_i, value_i, lands_i,
  input logic [2:0] differs_i,  // from the atomic that asks: QP, bus page, I/O page
  input logic       reads_ahead_i, asks_i, read_ready_i, answers_i
);
  `PROOF_START(ClearCycles)
  typedef struct packed {
    logic hits;
    logic value;
  } write_t;

  write_t [1:0] writes_q;  // under way, the oldest first
  logic [1:0] open_q;
  write_count_t queued_q, landed_o;
  early_word_t early_i;
  copy_t copy_i;
  addr_t copy_va_i;
  dma_read_t read_o;
  logic [63:0] value_o;
  logic latest_q, memory_q, asked_q, reading_q, read_value_q, hits, in_reach;
  logic copy_valid_i, write_done_i, want_i, early_valid_i, done_o, error_o, read_valid_o;
  logic read_data_valid_i;

  atomic_operand u_operand (.qp_i('0), .address_i('0), .va_i('0), .read_data_i(513'(read_value_q)), .*);

  // Counts never wrap and ages cover all that is under way, as their real widths ensure.
  assign in_reach = queued_q != '1 && !(early_valid_i && queued_q - early_i.landed == write_count_t'(write_age_t'('1)));
  assign hits     = (same_page_i || !differs_i[1]) && (whole_word_i ? same_offset_i : differs_i != '1);
  assign want_i            = running && asks_i && !asked_q;
  assign copy_valid_i      = running && write_i && !asks_i && !asked_q && open_q != 2'd2 && in_reach;
  assign write_done_i      = lands_i && open_q != '0;
  assign read_data_valid_i = reading_q && answers_i;

  always_comb begin
    copy_i             = '0;
    copy_i.qp          = qp_t'(differs_i[0]);
    copy_i.address[12] = differs_i[1];
    copy_i.address[3]  = !same_offset_i;
    copy_i.length      = 13'd8;
    copy_i.literal     = whole_word_i;
    copy_i.value[0]    = value_i;
    copy_va_i          = 64'(differs_i[2]) << 12;
  end

  always_ff @(posedge clk_i) begin
    if (write_done_i) begin
      if (writes_q[0].hits) memory_q <= writes_q[0].value;
      writes_q[0] <= writes_q[1];
    end
    if (copy_valid_i) begin
      writes_q[1'(open_q - 2'(write_done_i))] <= '{hits: hits, value: value_i};
      queued_q <= queued_q + 1'b1;
      if (hits) latest_q <= value_i;
    end
    open_q <= open_q + 2'(copy_valid_i) - 2'(write_done_i);
    if (reads_ahead_i) {early_valid_i, early_i} <= {1'b1, 1'b0, 64'(memory_q), landed_o, run_t'(0)};
    if (read_valid_o && read_ready_i) {reading_q, read_value_q} <= {1'b1, memory_q};
    if (read_data_valid_i) reading_q <= 1'b0;
    asked_q <= want_i || (asked_q && !done_o);
    if (!rst_ni) {open_q, queued_q, latest_q, memory_q, asked_q, reading_q, early_valid_i, early_i} <= '0;
  end

  `ASSERT(WordIsTheLatest_A, !done_o || value_o[0] == latest_q)
  `COVER(IsForwarded_C, done_o && latest_q != memory_q)
  `COVER(IsUsedBesideOtherWrites_C, done_o && !reading_q && open_q == 2'd2 && !writes_q[0].hits && !writes_q[1].hits)
  `COVER(IsReadAgain_C, done_o && reading_q && early_valid_i && early_i.value[0] != latest_q)
endmodule
