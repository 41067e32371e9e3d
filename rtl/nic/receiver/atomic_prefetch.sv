// Reads the word of each atomic as soon as its key has been checked, and hands it on beside its
// piece. Other pieces only pass through. atomic_operand decides whether the word is still good.
`include "prim_assert.svh"

module atomic_prefetch
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
#(
  // More would hide a longer latency, but the further ahead a word is read, the likelier it is
  // that an earlier atomic spoils it.
  parameter int Words = 16
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  write_count_t landed_i,

  // Pieces from the MMU.
  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  piece_t       in_i,

  // The same pieces; word_o belongs to one that is atomic and was translated.
  output logic         out_valid_o,
  input  logic         out_ready_i,
  output piece_t       out_o,
  output early_word_t  word_o,

  // DMA reads: the words' lines.
  output logic         read_valid_o,
  input  logic         read_ready_i,
  output dma_read_t    read_o,
  input  logic         read_data_valid_i,
  input  dma_data_t    read_data_i
);
  typedef struct packed {
    logic [2:0]   lane;
    write_count_t landed;
  } asked_t;

  function automatic logic has_word(piece_t piece);
    return piece.atomic && piece.status == TranslationOk;
  endfunction

  asked_t asked;
  early_word_t arriving;
  logic clk, word_clk, piece_room, piece_valid, asked_room, asked_valid, word_room, word_valid;
  logic read, word_taken;

  assign read_valid_o = in_valid_i && has_word(in_i) && piece_room;
  assign read_o       = '{line: in_i.address[63:6], last_beat: '0};
  assign read         = read_valid_o && read_ready_i;
  assign in_ready_o   = piece_room && (!has_word(in_i) || read_ready_i);
  assign out_valid_o  = piece_valid && (!has_word(out_o) || word_valid);
  assign word_taken   = out_valid_o && out_ready_i && has_word(out_o);

  // No word is on its way without its piece here, so the other two queues always have room.
  prim_fifo #(.T(piece_t), .Depth(Words)) u_pieces (
    .clk_i(clk), .rst_ni,
    .in_valid_i(in_valid_i && in_ready_o), .in_ready_o(piece_room), .in_i,
    .out_valid_o(piece_valid), .out_ready_i(out_valid_o && out_ready_i), .out_o
  );

  prim_fifo #(.T(asked_t), .Depth(Words)) u_asked (
    .clk_i(word_clk), .rst_ni,
    .in_valid_i(read), .in_ready_o(asked_room), .in_i({in_i.address[5:3], landed_i}),
    .out_valid_o(asked_valid), .out_ready_i(read_data_valid_i), .out_o(asked)
  );

  always_comb begin
    arriving = 'x;
    if (read_data_valid_i) begin
      arriving = '{
        error: read_data_i.error, value: read_data_i.data[64*asked.lane+:64], landed: asked.landed
      };
    end
  end

  prim_fifo #(.T(early_word_t), .Depth(Words)) u_words (
    .clk_i(word_clk), .rst_ni,
    .in_valid_i(read_data_valid_i), .in_ready_o(word_room), .in_i(arriving),
    .out_valid_o(word_valid), .out_ready_i(word_taken), .out_o(word_o)
  );

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(in_valid_i || (out_valid_o && out_ready_i))
  );

  prim_clock_gate u_word_gate (
    .clk_i, .rst_ni, .clk_o(word_clk),
    .enable_i(read || read_data_valid_i || word_taken)
  );

  `ASSERT(ReadHasRoom_A, !read || asked_room)
  `ASSERT(WordWasAskedFor_A, !read_data_valid_i || (asked_valid && word_room))
endmodule
