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
  `include "atomic_memory.svh"

  early_word_t early_i;
  addr_t address_i;
  logic other_page_q, same_run_q, may_store_q;

  atomic_operand u_operand (.qp_i('0), .va_i('0), .copy_va_i('0), .read_data_i(513'(read_value_q)), .*);

  assign hits = !copy_i.address[12] || (same_memory_i && !(copy_i.atomic && same_run_q));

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
    if (want_i) {other_page_q, same_run_q} <= {other_page_i, early_valid_i && !other_run_i};
    may_store_q <= rst_ni && (done_o || (may_store_q && !want_i && !copy_valid_i));
  end

  `ASSERT(WordIsTheLatest_A, !done_o || other_page_q || value_o[0] == latest_q)
  `COVER(IsUsedBesideItsRun_C, done_o && !other_page_q && u_operand.unseen && !u_operand.same_page && !reading_q)
endmodule
