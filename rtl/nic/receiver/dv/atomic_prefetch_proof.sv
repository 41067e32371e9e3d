// Memory is read only for an atomic whose key has passed its check, and each such piece leaves with
// the word from its own address.
`include "proof.svh"

module atomic_prefetch_proof
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input logic clk_i, offer_i, atomic_i, refused_i, page_i, retire_i, out_ready_i, read_ready_i, answer_i
);
  `PROOF_START(WordsInPage)
  logic in_valid_i, in_ready_o, out_valid_o, read_valid_o, read_data_valid_i, retired_i, reads, offers;
  logic atomic_q, refused_q, page_q;
  logic [1:0] open_q, pages_q;  // the reads under way, the oldest in bit 0
  logic [2:0] atomics_q;  // offered and not retired, which the receiver's queues limit
  piece_t in_i, out_o;
  early_word_t word_o;
  dma_read_t read_o;
  dma_data_t read_data_i;

  atomic_prefetch #(.Pieces(2)) u_prefetch (.landed_i('0), .*);

  assign offers    = running && offer_i && (!in_valid_i || in_ready_o) && atomics_q != '1;
  assign retired_i = retire_i && atomics_q != '0;

  // Each word in memory holds the number of its page.
  assign reads             = read_valid_o && read_ready_i;
  assign read_data_valid_i = answer_i && open_q != '0;
  assign read_data_i       = '{error: 1'b0, data: 512'(pages_q[0])};

  always_comb begin
    in_i             = '0;
    in_i.atomic      = atomic_q;
    in_i.status      = refused_q ? TranslationBadKey : TranslationOk;
    in_i.address[12] = page_q;
  end

  always_ff @(posedge clk_i) begin
    if (!in_valid_i || in_ready_o) begin
      {in_valid_i, atomic_q, refused_q, page_q} <= {offers, atomic_i, refused_i, page_i};
    end
    if (read_data_valid_i) pages_q <= pages_q >> 1;
    if (reads) pages_q[1'(open_q - 2'(read_data_valid_i))] <= read_o.line[6];
    open_q <= open_q + 2'(reads) - 2'(read_data_valid_i);
    atomics_q <= atomics_q + 3'(offers && atomic_i) - 3'(retired_i);
    if (!rst_ni) {in_valid_i, open_q, atomics_q} <= '0;
  end

  logic has_word;

  assign has_word = out_valid_o && out_o.atomic && out_o.status == TranslationOk;

  `ASSERT(NothingIsReadUnchecked_A, !read_valid_o || (in_valid_i && atomic_q && !refused_q))
  `ASSERT(WordIsThePiecesOwn_A, !has_word || word_o.value == 64'(out_o.address[12]))
  `COVER(TwoWordsAreUnderWay_C, open_q == 2'd2)
  `COVER(WordLeaves_C, has_word && word_o.value[0])
endmodule
