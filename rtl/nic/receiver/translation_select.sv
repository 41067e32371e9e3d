// Answers the placer's translations. The one that was predicted for its packet has its pieces
// ready; any other goes to the MMU that works in order. Pieces that nobody wanted are thrown away.
`include "prim_assert.svh"

module translation_select
  import mmu_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_ni,
  output logic                busy_o,  // with pieces to throw away; no packet begins meanwhile

  // The packet: one begins with its prediction, at the earliest as the last one ends.
  input  logic                begin_i,
  input  address_prediction_t prediction_i,
  input  logic                end_i,
  input  logic                resumed_i,  // a page fault was resumed after the prediction was made

  // The placer's requests. The last preview before a packet's first request is that request.
  input  logic                preview_valid_i,
  input  translate_t          preview_i,
  input  logic                request_valid_i,
  output logic                request_ready_o,
  input  translate_t          request_i,

  // Their pieces.
  output logic                piece_valid_o,
  input  logic                piece_ready_i,
  output piece_t              piece_o,
  output logic                early_o,        // it is a predicted one
  output logic                provisional_o,  // if it is a failure, the MMU in order may know better

  // Predicted pieces, of every packet that has a prediction.
  input  logic                early_valid_i,
  output logic                early_ready_o,
  input  piece_t              early_i,

  // The MMU that works in order.
  output logic                mmu_request_valid_o,
  input  logic                mmu_request_ready_i,
  input  logic                mmu_piece_valid_i,
  output logic                mmu_piece_ready_o,
  input  piece_t              mmu_piece_i
);
  translate_t predicted_q;
  logic offered_q;  // the prediction has been neither used nor given up
  logic same_q;     // and it is what was previewed
  logic early_q, given_up, early_ends;
  logic [1:0] unwanted_q;  // predictions whose pieces are still to come

  assign given_up            = offered_q && (request_valid_i ? !same_q : end_i);
  assign request_ready_o     = same_q || mmu_request_ready_i;
  assign mmu_request_valid_o = request_valid_i && !same_q;

  assign busy_o            = unwanted_q != '0;
  assign early_o           = early_q || (request_valid_i && same_q);
  assign piece_valid_o     = early_o ? early_valid_i && !busy_o : mmu_piece_valid_i;
  assign piece_o           = early_q || same_q ? early_i : mmu_piece_i;
  assign early_ready_o     = busy_o || (early_o && piece_ready_i);
  assign mmu_piece_ready_o = piece_ready_i;
  assign early_ends        = early_valid_i && early_ready_o && early_i.last;
  // To walk again for an absent page would stop all QPs for several memory latencies.
  assign provisional_o = early_o && (early_i.status != TranslationPageAbsent || resumed_i);

  always_ff @(posedge clk_i) begin
    unwanted_q <= unwanted_q + 2'(given_up) - 2'(busy_o && early_ends);
    early_q    <= early_o && !(early_ends && !busy_o);
    if (preview_valid_i && offered_q) same_q <= preview_i == predicted_q;
    if (request_valid_i || end_i) {offered_q, same_q} <= '0;
    if (begin_i) begin
      offered_q   <= prediction_i.valid;
      predicted_q <= prediction_i.request;
    end
    if (!rst_ni) {unwanted_q, early_q, offered_q, same_q} <= '0;
  end

  `ASSERT(OnlyTheSameRequestIsAnsweredEarly_A, !(request_valid_i && same_q) || request_i == predicted_q)
  `ASSERT(PacketTakesAllItsPieces_A, !(end_i && early_o))
  `ASSERT(UnwantedFits_A, !given_up || unwanted_q != '1)
endmodule
