// Gives the placer the present value of an atomic's word. One that was read ahead is good unless a
// write that it did not see may have changed it. It is then taken from that write, or read again.
//
// Two regions can give one page two bus addresses, so addresses that differ prove nothing. Only the
// offset within the page is sure to be the same, and atomics are told apart by that alone, unless
// they are of one run. Payload covers whole pages, so it counts if it is of the same QP, whose order
// must be kept, or if its bus page or its I/O page is the same. Other QPs' payload has no order with
// an atomic.
`include "prim_assert.svh"

module atomic_operand
  import nic_pkg::*;
  import receiver_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,

  // Payload writes: each as the placer queues it, and their answers, in order.
  input  logic         copy_valid_i,
  input  copy_t        copy_i,
  input  addr_t        copy_va_i,
  input  logic         write_done_i,
  output write_count_t landed_o,

  // The question, for one cycle. No write is queued until it is answered.
  input  logic         want_i,
  input  qp_t          qp_i,
  input  addr_t        address_i,
  input  addr_t        va_i,
  input  logic         early_valid_i,
  input  early_word_t  early_i,

  // The answer, for one cycle.
  output logic         done_o,
  output logic         error_o,
  output logic [63:0]  value_o,

  // DMA reads: a word that must be read now.
  output logic         read_valid_o,
  input  logic         read_ready_i,
  output dma_read_t    read_o,
  input  logic         read_data_valid_i,
  input  dma_data_t    read_data_i
);
  typedef enum logic [2:0] {Idle, Judge, AwaitWrites, Request, AwaitData} state_e;

  // The last write of one whole word at some offset in a page.
  typedef struct packed {
    write_count_t count;  // of the writes up to and with this one
    write_gap_t   gap;    // from the one before at this offset; 0 unless this one is of a run
    run_t         run;
    qp_t          qp;
    logic [51:0]  page;
    logic [63:0]  value;
  } word_write_t;

  state_e state_q;
  write_count_t queued_q, landed_q;
  write_age_t unseen_q;  // the latest writes, which the word at hand or a read now would miss
  word_write_t written, last;
  early_word_t early_q;
  qp_t qp_q;
  addr_t address_q;
  logic [2:0] hits;
  logic clk, count_clk, whole_word, payload, early_valid_q, unseen, same_page, apart, known;

  assign whole_word = copy_i.literal && !copy_i.relaxed && copy_i.length == 13'd8 &&
                      copy_i.address[2:0] == '0;
  assign payload    = copy_valid_i && !whole_word;
  assign landed_o   = landed_q;

  always_ff @(posedge count_clk) begin
    if (copy_valid_i) queued_q <= queued_q + 1'b1;
    if (write_done_i) landed_q <= landed_q + 1'b1;
    if (!rst_ni) begin
      queued_q <= '0;
      landed_q <= '0;
    end
  end

  always_comb begin
    written = 'x;
    if (copy_valid_i) begin
      written = '{
        count: queued_q + 1'b1, run: early_q.run, qp: copy_i.qp, page: copy_i.address[63:12],
        gap: copy_i.atomic && early_valid_q ? write_gap_t'(queued_q + 1'b1 - last.count) : '0,
        value: copy_i.value
      };
    end
  end

  prim_ram #(.T(word_write_t), .Depth(WordsInPage), .Live(1'b0)) u_word_writes (
    .clk_i(clk), .rst_ni,
    .write_i(copy_valid_i && whole_word), .write_addr_i(copy_i.address[3+:$clog2(WordsInPage)]),
    .write_data_i(written),
    .read_i(want_i), .read_addr_i(address_i[3+:$clog2(WordsInPage)]), .data_o(last)
  );

  write_filter #(.TagBits($bits(qp_t))) u_by_qp (
    .clk_i(count_clk), .rst_ni, .queued_i(write_age_t'(queued_q)),
    .write_i(payload), .write_tag_i(copy_i.qp),
    .read_i(want_i), .read_tag_i(qp_i), .unseen_i(unseen_q), .hit_o(hits[0])
  );

  write_filter u_by_bus_page (
    .clk_i(count_clk), .rst_ni, .queued_i(write_age_t'(queued_q)),
    .write_i(payload), .write_tag_i(copy_i.address[63:12]),
    .read_i(want_i), .read_tag_i(address_i[63:12]), .unseen_i(unseen_q), .hit_o(hits[1])
  );

  write_filter u_by_io_page (
    .clk_i(count_clk), .rst_ni, .queued_i(write_age_t'(queued_q)),
    .write_i(payload), .write_tag_i(copy_va_i[63:12]),
    .read_i(want_i), .read_tag_i(va_i[63:12]), .unseen_i(unseen_q), .hit_o(hits[2])
  );

  // Another QP's value is not taken: its write is dropped if that QP has failed meanwhile.
  always_comb begin
    {unseen, same_page, apart, known, error_o, value_o} = 'x;
    done_o = 1'b0;
    if (state_q == Judge) begin
      unseen    = last.count > early_q.landed;
      same_page = last.page == address_q[63:12];
      // It is of the same run, and the read saw the write before it.
      apart     = last.run == early_q.run &&
                  write_age_t'(last.count - early_q.landed) <= write_age_t'(last.gap);
      known     = !unseen || (same_page ? last.qp == qp_q : apart);
      done_o    = early_valid_q && !early_q.error && hits == '0 && known;
      error_o   = 1'b0;
      value_o   = unseen && same_page ? last.value : early_q.value;
    end else if (read_data_valid_i) begin
      done_o  = 1'b1;
      error_o = read_data_i.error;
      value_o = read_data_i.data[64*address_q[5:3]+:64];
    end
  end

  assign read_valid_o = state_q == Request;
  assign read_o       = '{line: address_q[63:6], last_beat: '0};

  always_ff @(posedge clk) begin
    if (want_i || state_q != Idle) unseen_q <= write_age_t'(queued_q - (want_i ? early_i.landed : landed_q));
    if (want_i) begin
      state_q       <= Judge;
      qp_q          <= qp_i;
      address_q     <= address_i;
      early_valid_q <= early_valid_i;
      early_q       <= early_i;
    end
    if (state_q == Judge) state_q <= AwaitWrites;
    if (state_q == AwaitWrites && landed_q >= last.count && hits == '0) state_q <= Request;
    if (state_q == Request && read_ready_i) state_q <= AwaitData;
    if (done_o || !rst_ni) state_q <= Idle;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_count_gate (
    .clk_i, .rst_ni, .clk_o(count_clk),
    .enable_i(copy_valid_i || write_done_i || want_i)
  );

  prim_clock_gate #(.WakeCycles(WordsInPage)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(want_i || state_q != Idle || (copy_valid_i && whole_word))
  );

  `ASSERT(NoWriteUnderAnAtomic_A, !copy_valid_i || (state_q == Idle && !want_i))
  `ASSERT(AgesDoNotWrap_A, !(want_i && early_valid_i) || (queued_q - early_i.landed) >> WriteAgeBits == '0)
  `ASSERT(AtomicStoresItsOwnWord_A, !(copy_valid_i && copy_i.atomic) || (whole_word && copy_i.address == address_q))
  `ASSERT(OneQuestionAtATime_A, !want_i || state_q == Idle)
  `ASSERT(WordWasAskedFor_A, !read_data_valid_i || state_q == AwaitData)
endmodule
