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
  `include "atomic_memory.svh"

  addr_t copy_va_i;

  atomic_operand u_operand (
    .qp_i('0), .address_i('0), .va_i('0), .early_i(early_q), .read_data_i(513'(read_value_q)), .*
  );

  assign hits = (same_page_i || !differs_i[1]) && (whole_word_i ? same_offset_i : differs_i != '1);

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

  `ASSERT(WordIsTheLatest_A, !done_o || value_o[0] == latest_q)
  `COVER(IsForwarded_C, done_o && latest_q != memory_q)
  `COVER(IsUsedBesideOtherWrites_C, done_o && !reading_q && open_q == 2'd2 && !writes_q[0].hits && !writes_q[1].hits)
  `COVER(IsReadAgain_C, done_o && reading_q && early_valid_i && early_q.value[0] != latest_q)
endmodule
