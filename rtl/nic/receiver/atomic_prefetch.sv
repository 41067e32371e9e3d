// Reads the word of each atomic as soon as its key has been checked, and hands it on beside its
// piece. Other pieces only pass through. atomic_operand decides whether the word is still good.
//
// An earlier atomic at the same offset in another page would spoil the word, so the read waits
// until that one has retired. The atomics between the two are executed meanwhile. The latest such
// rival is harmless if it is of the same run, and the read then waits for the one before it.
`include "prim_assert.svh"

module atomic_prefetch
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
#(
  parameter int Pieces = 64  // that can wait for words at once
) (
  input  logic         clk_i,
  input  logic         rst_ni,

  // Progress further on: the writes that have landed, and each atomic piece's packet as it retires.
  input  write_count_t landed_i,
  input  logic         retired_i,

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
  typedef enum logic [1:0] {Pass, AwaitRival, Request} state_e;
  typedef logic [13:0] number_t;  // of an atomic. It wraps, which at worst delays a read

  // The latest atomic at some offset in a page.
  typedef struct packed {
    number_t     number;
    logic [7:0]  gap;  // from the one before, if that is not larger
    logic [13:0] page;
  } rival_t;

  typedef struct packed {
    logic   has_word;
    piece_t piece;
  } queued_t;

  typedef struct packed {
    logic [2:0]   lane;
    write_count_t landed;
    run_t         run;
  } asked_t;

  state_e state_q;
  number_t passed_q, rival_age;
  number_t open_q;  // passed and not retired. Negative if a refused packet retires before its piece comes
  run_t run_q, run;
  run_t run_length_q;  // so far, if that is not larger
  rival_t rival;
  logic [$clog2(WordsInPage)-1:0] offset;
  queued_t queued;
  asked_t asked;
  early_word_t arriving;
  logic clk, word_clk, piece_room, piece_valid, asked_room, asked_valid, word_room, word_valid;
  logic has_word, arrives, read, atomic_passes, rival_is_open, harmless, word_taken;

  assign offset        = in_i.address[3+:$bits(offset)];
  assign has_word      = in_i.atomic && in_i.status == TranslationOk;
  assign arrives       = state_q == Pass && in_valid_i && has_word && piece_room;
  assign read_valid_o  = state_q == Request;
  assign read_o        = '{line: in_i.address[63:6], last_beat: '0};
  assign read          = read_valid_o && read_ready_i;
  assign in_ready_o    = has_word ? read : piece_room;
  assign atomic_passes = in_valid_i && in_ready_o && in_i.atomic;
  assign rival_age     = passed_q - rival.number;
  assign run           = run_q + run_t'(!in_i.sibling);
  assign out_valid_o   = piece_valid && (!queued.has_word || word_valid);
  assign out_o         = queued.piece;
  assign word_taken    = out_valid_o && out_ready_i && queued.has_word;

  always_comb begin
    {rival_is_open, harmless} = 'x;
    if (state_q == AwaitRival) begin
      rival_is_open = !open_q[$bits(open_q)-1] && rival_age < open_q && rival.page != in_i.address[25:12];
      harmless      = in_i.sibling && run_t'(rival_age) < run_length_q &&
                      9'(rival_age[7:0]) + 9'(rival.gap) >= 9'(open_q);
    end
  end

  prim_ram #(.T(rival_t), .Depth(WordsInPage), .Live(1'b0)) u_rivals (
    .clk_i(word_clk), .rst_ni,
    .write_i(read), .write_addr_i(offset),
    .write_data_i({passed_q + 1'b1, rival_age < 255 ? 8'(rival_age + 1'b1) : 8'd255, in_i.address[25:12]}),
    .read_i(arrives), .read_addr_i(offset), .data_o(rival)
  );

  always_ff @(posedge word_clk) begin
    passed_q <= passed_q + number_t'(atomic_passes);
    if (atomic_passes != retired_i) open_q <= open_q + (retired_i ? '1 : number_t'(1));
    if (atomic_passes) begin
      run_q        <= run;
      run_length_q <= in_i.sibling ? run_length_q + run_t'(run_length_q != '1) : run_t'(1);
    end
    if (arrives) state_q <= AwaitRival;
    if (state_q == AwaitRival && (!rival_is_open || harmless)) state_q <= Request;
    if (read || !rst_ni) state_q <= Pass;
    if (!rst_ni) {passed_q, open_q, run_q, run_length_q} <= '0;
  end

  // No word is on its way without its piece here, so the other two queues always have room.
  prim_fifo #(.T(queued_t), .Depth(Pieces)) u_pieces (
    .clk_i(clk), .rst_ni,
    .in_valid_i(in_valid_i && in_ready_o), .in_ready_o(piece_room), .in_i({has_word, in_i}),
    .out_valid_o(piece_valid), .out_ready_i(out_valid_o && out_ready_i), .out_o(queued)
  );

  prim_fifo #(.T(asked_t), .Depth(Pieces)) u_asked (
    .clk_i(word_clk), .rst_ni,
    .in_valid_i(read), .in_ready_o(asked_room), .in_i({in_i.address[5:3], landed_i, run}),
    .out_valid_o(asked_valid), .out_ready_i(read_data_valid_i), .out_o(asked)
  );

  always_comb begin
    arriving = 'x;
    if (read_data_valid_i) begin
      arriving = '{
        error: read_data_i.error, value: read_data_i.data[64*asked.lane+:64], landed: asked.landed,
        run: asked.run
      };
    end
  end

  prim_fifo #(.T(early_word_t), .Depth(Pieces)) u_words (
    .clk_i(word_clk), .rst_ni,
    .in_valid_i(read_data_valid_i), .in_ready_o(word_room), .in_i(arriving),
    .out_valid_o(word_valid), .out_ready_i(word_taken), .out_o(word_o)
  );

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(in_valid_i || (out_valid_o && out_ready_i))
  );

  prim_clock_gate #(.WakeCycles(WordsInPage)) u_word_gate (
    .clk_i, .rst_ni, .clk_o(word_clk),
    .enable_i((in_valid_i && in_i.atomic) || retired_i || read_data_valid_i || word_taken)
  );

  `ASSERT(OnlyACheckedWordIsRead_A, !read_valid_o || (in_valid_i && has_word))
  `ASSERT(RunsDoNotWrap_A, $signed(open_q) < 2 ** $bits(run_t) - 1)
  `ASSERT(ReadHasRoom_A, !read || (piece_room && asked_room))
  `ASSERT(WordWasAskedFor_A, !read_data_valid_i || (asked_valid && word_room))
endmodule
