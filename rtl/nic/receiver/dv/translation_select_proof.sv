// A piece that was made ahead is given only to the packet that it was made for, and only for the very
// request that was predicted. A refusal made ahead is never final, so a window, which the lookahead
// always refuses, is translated after every earlier bind and invalidation.
`include "proof.svh"

module translation_select_proof
  import mmu_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input logic                clk_i, start_i, predicts_i, predicted_key_i, previews_i, key_i, asks_i,
  input logic                ends_i, arrives_i, last_i, piece_ready_i, resumed_i,
  input logic                mmu_takes_i, mmu_answers_i,
  input translation_status_e status_i
);
  `PROOF_START(0)
  typedef enum logic [1:0] {Idle, Think, Ask, Receive} step_e;

  step_e step_q;
  logic [1:0] made_q, answered_q, own_q;  // predictions are numbered, and their pieces bear the number
  logic key_q, predicted_key_q, predicted_q, previewed_q, mmu_busy_q, taken;
  logic busy_o, begin_i, end_i, preview_valid_i, request_valid_i, request_ready_o, piece_valid_o;
  logic early_o, provisional_o, early_valid_i, early_ready_o, mmu_request_valid_o;
  logic mmu_request_ready_i, mmu_piece_valid_i, mmu_piece_ready_o;
  address_prediction_t prediction_i;
  translate_t preview_i, request_i;
  piece_t piece_o, early_i, mmu_piece_i;

  translation_select u_select (.*);

  assign end_i               = step_q == Think && ends_i;
  assign begin_i             = running && start_i && !busy_o && (step_q == Idle || end_i);
  assign preview_valid_i     = step_q == Think && previews_i && !ends_i;
  assign request_valid_i     = step_q == Ask;
  assign early_valid_i       = arrives_i && made_q != answered_q;
  assign mmu_request_ready_i = mmu_request_valid_o && mmu_takes_i;
  assign mmu_piece_valid_i   = mmu_busy_q && mmu_answers_i;
  assign taken               = piece_valid_o && piece_ready_i;

  always_comb begin
    {prediction_i, preview_i, request_i, early_i, mmu_piece_i} = '0;
    prediction_i.valid       = predicts_i;
    prediction_i.request.key = 32'(predicted_key_i);
    preview_i.key            = 32'(key_i);
    request_i.key            = 32'(key_q);
    early_i.address          = 64'({1'b1, answered_q});
    early_i.status           = status_i;
    early_i.last             = last_i;
    mmu_piece_i.last         = last_i;
  end

  always_ff @(posedge clk_i) begin
    if (preview_valid_i) {previewed_q, key_q} <= {1'b1, key_i};
    if (step_q == Think && asks_i && (previewed_q || previews_i)) step_q <= Ask;
    if (request_valid_i && request_ready_o) step_q <= Receive;
    if (taken && piece_o.last) step_q <= Think;
    if (end_i) step_q <= Idle;
    if (begin_i) begin
      step_q          <= Think;
      previewed_q     <= 1'b0;
      predicted_q     <= predicts_i;
      predicted_key_q <= predicted_key_i;
      own_q           <= made_q;
      made_q          <= made_q + 2'(predicts_i);
    end
    if (early_valid_i && early_ready_o && last_i) answered_q <= answered_q + 1'b1;
    if (mmu_piece_valid_i && mmu_piece_ready_o && last_i) mmu_busy_q <= 1'b0;
    if (mmu_request_ready_i) mmu_busy_q <= 1'b1;
    if (!rst_ni) {step_q, made_q, answered_q, mmu_busy_q} <= '0;
  end

  logic made_ahead;

  assign made_ahead = piece_valid_o && piece_o.address[2];

  `ASSERT(OnlyRequestsAreAnswered_A, !piece_valid_o || step_q == Receive || (step_q == Ask && request_ready_o))
  `ASSERT(PieceIsThePacketsOwn_A,
          !made_ahead || (predicted_q && piece_o.address[1:0] == own_q && key_q == predicted_key_q))
  `ASSERT(RefusalAheadIsNotFinal_A, !(made_ahead && piece_o.status == TranslationBadKey) || provisional_o)
  `COVER(UsesAPrediction_C, made_ahead && own_q == 2'd2)
  `COVER(AsksAgainBesideUnwantedPieces_C, taken && !made_ahead && busy_o)
endmodule
