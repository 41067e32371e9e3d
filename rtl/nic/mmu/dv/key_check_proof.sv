// Nothing is read, and no address is given out, through a key that does not allow it.
//
// The requests and the entries are free, but every entry has one flaw, of the solver's choice.
`include "proof.svh"

module key_check_proof
  import mmu_pkg::*;
  import nic_pkg::*;
  import transport_pkg::*;
(
  input logic       clk_i, flush_i, flush_fast_i, request_valid_i, piece_ready_i, lookup_ready_i,
  input logic       read_ready_i,
  input logic [2:0] flaw_i,
  input translate_t any_request_i,
  input key_entry_t any_entry_i
);
  `PROOF_START(0)
  translate_t request_i, asked_q;
  key_entry_t entry_i;
  piece_t piece_o;
  logic request_ready_o, piece_valid_o, read_valid_o;

  always_comb begin
    request_i = any_request_i;
    if (!(request_i.purpose inside {AccessLocalWrite, AccessRemoteRead, AccessRemoteAtomic})) begin
      request_i.purpose = AccessRemoteWrite;
    end
    request_i.span[0] = 1'b1;

    entry_i = any_entry_i;
    case (flaw_i)
      3'd0: entry_i.cfg.tag[0] = !asked_q.key.tag[0];
      3'd1: entry_i.cfg.pd[0] = !asked_q.pd[0];
      3'd2: entry_i.cfg.access = '0;
      3'd3: entry_i.cfg.length = '0;
      3'd4: {entry_i.cfg.kind, entry_i.qp} = {KeyWindow2, ~asked_q.qp};
      3'd5: {entry_i.cfg.pages.fast, entry_i.bound} = 2'b10;
      default: {entry_i.cfg.kind, entry_i.bound} = {KeyFree, 1'b0};
    endcase
  end

  always_ff @(posedge clk_i) if (request_ready_o) asked_q <= request_i;

  mmu #(.Pieces(2), .TlbLines(4)) u_mmu (
    .miss_o(), .lookup_valid_o(), .lookup_o(), .read_o(), .read_data_valid_i(1'b0),
    .read_data_i('0), .*
  );

  `ASSERT(NoTableIsRead_A, !read_valid_o)
  `ASSERT(NoAddressIsGiven_A, !piece_valid_o || piece_o.status != TranslationOk)
  `COVER(OutOfRange_C, piece_valid_o && piece_o.status == TranslationBadRange)

  function automatic logic refused(piece_t piece);
    return piece.status != TranslationOk && 14'(piece.address[11:0]) + 14'(piece.length) <= 14'd4096;
  endfunction

  `INVARIANT(Checking_I, !u_mmu.checking_q ||
                         (u_mmu.request_q == asked_q && asked_q.span[0] && u_mmu.checked_room &&
                          asked_q.purpose inside {AccessLocalWrite, AccessRemoteRead,
                                                  AccessRemoteWrite, AccessRemoteAtomic}))
  `INVARIANT(Counts_I, `COUNT(u_mmu.u_checked) != 3 && `COUNT(u_mmu.u_pending) != 3 &&
                       `COUNT(u_mmu.u_pieces) != 3 && u_mmu.pages_done_q == '0)
  `INVARIANT(NoWalk_I, `COUNT(u_mmu.u_walks) == 0 && u_mmu.u_walker.state_q == '0 &&
                       !u_mmu.u_walker.missed_q && !u_mmu.u_walker.answering_q &&
                       `COUNT(u_mmu.u_walker.u_reads) == 0 && `COUNT(u_mmu.u_walker.u_fetched) == 0)

  for (genvar i = 0; i < 2; i++) begin : gen_item
    checked_request_t checked;
    pending_piece_t pending;
    piece_t piece;
    assign checked = `ITEM(u_mmu.u_checked, i);
    assign pending = `ITEM(u_mmu.u_pending, i);
    assign piece   = `ITEM(u_mmu.u_pieces, i);
    `INVARIANT(Checked_I, `COUNT(u_mmu.u_checked) <= i || (checked.status != TranslationOk &&
                          !checked.walk && checked.stop >= 14'(checked.offset[11:0])))
    `INVARIANT(Pending_I, `COUNT(u_mmu.u_pending) <= i ||
                          (!pending.walks && !pending.shares && refused(pending.piece)))
    `INVARIANT(Piece_I, `COUNT(u_mmu.u_pieces) <= i || refused(piece))
  end
endmodule
