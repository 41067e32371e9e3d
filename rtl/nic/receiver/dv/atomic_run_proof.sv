// atomic_operand_proof with runs, and without payload: the two together take too long to prove.
// Atomics ask and store in two bus pages, which are the same memory only for atomics of different
// runs. Those in the first page get the value of the last write that was queued for their word.
`include "proof.svh"

module atomic_run_proof
  import nic_pkg::*;
  import receiver_pkg::*;
(
  input logic clk_i, write_i, stores_i, other_page_i, other_run_i, same_memory_i, value_i, lands_i,
  input logic reads_ahead_i, asks_i, read_ready_i, answers_i
);
  `PROOF_START(ClearCycles)
  typedef struct packed {
    logic hits;
    logic value;
  } write_t;

  write_t [1:0] writes_q;  // under way, the oldest first
  logic [1:0] open_q;
  write_count_t queued_q, landed_o;
  early_word_t early_q, early_i;
  copy_t copy_i;
  addr_t address_i;
  dma_read_t read_o;
  logic [63:0] value_o;
  logic latest_q, memory_q, asked_q, reading_q, read_value_q, hits, in_reach;
  logic copy_valid_i, write_done_i, want_i, early_valid_i, done_o, error_o, read_valid_o;
  logic read_data_valid_i, other_page_q, same_run_q, may_store_q;

  atomic_operand u_operand (.qp_i('0), .va_i('0), .copy_va_i('0), .read_data_i(513'(read_value_q)), .*);

  // Counts never wrap and ages cover all that is under way, as their real widths ensure.
  assign in_reach = queued_q != '1 && !(early_valid_i && queued_q - early_q.landed == write_count_t'(write_age_t'('1)));
  assign hits     = !copy_i.address[12] || (same_memory_i && !(copy_i.atomic && same_run_q));
  assign want_i            = running && asks_i && !asked_q;
  assign copy_valid_i      = running && write_i && !asks_i && !asked_q && open_q != 2'd2 && in_reach;
  assign write_done_i      = lands_i && open_q != '0;
  assign read_data_valid_i = reading_q && answers_i;

  // A write is an atomic's own, or an atomic write, which is of no run.
  always_comb begin
    copy_i             = '0;
    copy_i.atomic      = may_store_q && stores_i;
    copy_i.address[12] = copy_i.atomic ? other_page_q : other_page_i;
    copy_i.length      = 13'd8;
    copy_i.literal     = 1'b1;
    copy_i.value[0]    = value_i;
    address_i          = 64'(other_page_i) << 12;
    early_i            = early_q;
    early_i.run        = run_t'(other_page_i && other_run_i);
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
    if (reads_ahead_i) {early_valid_i, early_q} <= {1'b1, 1'b0, 64'(memory_q), landed_o, run_t'(0)};
    if (read_valid_o && read_ready_i) {reading_q, read_value_q} <= {1'b1, memory_q};
    if (read_data_valid_i) reading_q <= 1'b0;
    asked_q <= want_i || (asked_q && !done_o);
    if (want_i) {other_page_q, same_run_q} <= {other_page_i, early_valid_i && !other_run_i};
    may_store_q <= rst_ni && (done_o || (may_store_q && !want_i && !copy_valid_i));
    if (!rst_ni) {open_q, queued_q, latest_q, memory_q, asked_q, reading_q, early_valid_i, early_q} <= '0;
  end

  `ASSERT(WordIsTheLatest_A, !done_o || other_page_q || value_o[0] == latest_q)
  `COVER(IsUsedBesideItsRun_C, done_o && !other_page_q && u_operand.unseen && !u_operand.same_page && !reading_q)
endmodule
