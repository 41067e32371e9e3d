// Finds pages in keys' radix tables, many at a time, and answers in order. A walk that misses the
// TLB steps aside until its line arrives, so the others go on. The TLB holds 64-byte lines of the
// tables by bus address: one miss brings eight pages, and windows share their region's lines.
`include "prim_assert.svh"

module page_walker
  import mmu_pkg::*;
  import nic_pkg::*;
  import transport_pkg::*;
#(
  parameter int Walks = 64,  // under way at once
  parameter int Lines = 512
) (
  input  logic      clk_i,
  input  logic      rst_ni,
  input  logic      flush_i,   // empties the TLB; lines that are on their way still enter it
  input  logic      flush_fast_i,  // the same, for the part that fast keys use
  output logic      miss_o,
  output logic      failed_o,  // a walk has just failed; its answer may still have to wait

  // Walks. The caller has at most `Walks` of them unanswered.
  input  logic      walk_valid_i,
  output logic      walk_ready_o,
  input  walk_t     walk_i,

  // Answers, in the order of the walks.
  output logic      page_valid_o,
  input  logic      page_ready_i,
  output bus_page_t page_o,

  // DMA reads: lines of page tables.
  output logic      read_valid_o,
  input  logic      read_ready_i,
  output dma_read_t read_o,
  input  logic      read_data_valid_i,
  input  dma_data_t read_data_i
);
  typedef enum logic [1:0] {Idle, Start, Look} state_e;
  typedef logic [$clog2(Walks)-1:0] slot_t;
  typedef logic [$clog2(Lines)-1:0] set_t;

  typedef struct packed {
    logic [51:0] page;
    logic        writable;
    logic        readable;
  } pte_t;

  typedef struct packed {
    logic [57:0] line;
    pte_t [7:0]  entries;
  } tlb_line_t;

  // How far a walk has come: it needs the entry at `address`, in a table of that level.
  typedef struct packed {
    slot_t       slot;
    logic [2:0]  level;
    logic [60:0] address;  // on the bus, in entries
    logic [51:0] index;    // of the page among the key's own
    logic [8:0]  subpage;  // which 4 KiB of a larger page
    logic        write;
    logic        on_demand;
    logic        fast;
  } step_t;

  typedef struct packed {
    step_t step;
    logic  error;
    pte_t  pte;
  } fetched_t;

  // Upper levels have half of the TLB, so that a stream of leaves cannot evict them. Fast keys share
  // the top of that half, so that a registration costs the other keys little.
  localparam int FastLines = Lines >= 8 ? Lines / 8 : 1;

  function automatic set_t set_of(step_t step);
    logic [57:0] line;
    line = step.address[60:3];
    return {step.level != '0, ($bits(set_t) - 1)'(line ^ (line >> 6))} |
           (step.fast ? set_t'(Lines - FastLines) : '0);
  endfunction

  function automatic logic [51:0] index_from(logic [51:0] index, logic [2:0] level);
    case (level)
      3'd0:    return index;
      3'd1:    return index >> 9;
      3'd2:    return index >> 18;
      3'd3:    return index >> 27;
      3'd4:    return index >> 36;
      default: return index >> 45;
    endcase
  endfunction

  // One level down, into the table at that page.
  function automatic step_t descended(step_t step, logic [51:0] table_page);
    step_t next;
    next         = step;
    next.level   = step.level - 3'd1;
    next.address = {table_page, 9'(index_from(step.index, next.level))};
    return next;
  endfunction

  logic clk;

  // ---- The TLB, and the walks that wait for memory ----------------------------------------------

  step_t step_d, step_q, missed_step_q, waiting;
  fetched_t arriving, fetched;
  tlb_line_t line, filled;
  logic [Lines-1:0] present_q;
  logic look, missed_d, missed_q, fill, read_room, fetched_valid, take_fetched;
  logic waiting_valid, waiting_room, fetched_room;

  assign fill   = read_data_valid_i && !read_data_i.error;
  assign miss_o = missed_q;

  always_comb begin
    page_table_entry_t [7:0] entries;
    entries  = 'x;
    filled   = 'x;
    arriving = 'x;
    if (read_data_valid_i) begin
      entries     = read_data_i.data;
      filled.line = waiting.address[60:3];
      for (int i = 0; i < 8; i++) begin
        filled.entries[i] = '{
          page: entries[i].page, writable: entries[i].writable, readable: entries[i].readable
        };
      end
      arriving = '{step: waiting, error: read_data_i.error, pte: filled.entries[waiting.address[2:0]]};
    end
  end

  prim_ram #(.T(tlb_line_t), .Depth(Lines), .Clear(1'b0), .Live(1'b0)) u_tlb (
    .clk_i(clk), .rst_ni,
    .write_i(fill), .write_addr_i(set_of(waiting)), .write_data_i(filled),
    .read_i(look), .read_addr_i(set_of(step_d)), .data_o(line)
  );

  prim_fifo #(.T(dma_read_t), .Depth(Walks)) u_reads (
    .clk_i(clk), .rst_ni,
    .in_valid_i(missed_q), .in_ready_o(read_room), .in_i({missed_step_q.address[60:3], 6'd0}),
    .out_valid_o(read_valid_o), .out_ready_i(read_ready_i), .out_o(read_o)
  );

  prim_fifo #(.T(step_t), .Depth(Walks)) u_waiting (
    .clk_i(clk), .rst_ni,
    .in_valid_i(missed_q), .in_ready_o(waiting_room), .in_i(missed_step_q),
    .out_valid_o(waiting_valid), .out_ready_i(read_data_valid_i), .out_o(waiting)
  );

  prim_fifo #(.T(fetched_t), .Depth(Walks)) u_fetched (
    .clk_i(clk), .rst_ni,
    .in_valid_i(read_data_valid_i), .in_ready_o(fetched_room), .in_i(arriving),
    .out_valid_o(fetched_valid), .out_ready_i(take_fetched), .out_o(fetched)
  );

  // ---- One step of one walk a cycle -------------------------------------------------------------

  state_e state_d, state_q;
  slot_t started_q, answer_slot_q;
  pte_t fetched_pte_q;
  bus_page_t answer_d, answer_q;
  logic fresh_q;  // software adds entries unannounced, so only an entry from memory can fault
  logic error_q, answering_d, answering_q, free;
  logic overwritten_q;  // the line was read as it was being filled

  // A step at the last level always ends its turn, so the next walk can follow at once.
  assign free         = state_q == Idle || (state_q == Look && step_q.level == '0);
  assign take_fetched = free && fetched_valid;
  assign walk_ready_o = free && !fetched_valid;
  assign failed_o     = answering_q && answer_q.status != TranslationOk;

  always_comb begin
    pte_t pte;
    logic usable;
    state_d     = state_q;
    step_d      = step_q;
    look        = 1'b0;
    missed_d    = 1'b0;
    answering_d = 1'b0;
    answer_d    = 'x;
    pte         = 'x;
    usable      = 1'b0;
    if (state_q == Start) begin
      step_d      = descended(step_q, step_q.address[60:9]);
      look        = 1'b1;
      answering_d = index_from(step_q.index, step_q.level) != '0;
      answer_d    = '{status: TranslationBadRange, page: '0};
      state_d     = answering_d ? Idle : Look;
    end else if (state_q == Look) begin
      pte    = fresh_q ? fetched_pte_q : line.entries[step_q.address[2:0]];
      usable = (step_q.write && step_q.level == '0 ? pte.writable : pte.readable) &&
               (fresh_q ? !error_q : present_q[set_of(step_q)] && !overwritten_q &&
                                     line.line == step_q.address[60:3]);
      step_d      = descended(step_q, pte.page);
      look        = step_q.level != '0;
      missed_d    = !usable && !fresh_q;
      answering_d = usable ? step_q.level == '0 : fresh_q;
      answer_d    = '{status: TranslationOk, page: pte.page | 52'(step_q.subpage)};
      if (!usable) begin
        answer_d.status = error_q ? TranslationBusError
                        : step_q.on_demand ? TranslationPageAbsent : TranslationBadKey;
      end
      state_d = usable && look ? Look : Idle;
    end
  end

  always_ff @(posedge clk) begin
    state_q     <= state_d;
    missed_q    <= missed_d;
    answering_q <= answering_d;
    if (state_q != Idle) begin
      missed_step_q <= step_q;
      answer_q      <= answer_d;
      answer_slot_q <= step_q.slot;
    end
    if (look) begin
      step_q        <= step_d;
      fresh_q       <= 1'b0;
      overwritten_q <= fill && set_of(waiting) == set_of(step_d);
    end
    if (take_fetched) begin
      state_q       <= Look;
      step_q        <= fetched.step;
      fresh_q       <= 1'b1;
      error_q       <= fetched.error;
      fetched_pte_q <= fetched.pte;
    end else if (walk_valid_i && walk_ready_o) begin
      state_q   <= Start;
      started_q <= started_q + 1'b1;
      step_q <= '{
        slot: started_q, level: walk_i.pages.levels, address: {walk_i.pages.root, 9'd0},
        index: walk_i.page >> walk_i.pages.page_shift,
        subpage: 9'(walk_i.page) & ~(9'h1ff << walk_i.pages.page_shift),
        write: walk_i.write, on_demand: walk_i.pages.on_demand, fast: walk_i.pages.fast
      };
    end
    if (fill) present_q[set_of(waiting)] <= 1'b1;
    if (flush_fast_i) present_q[Lines-1-:FastLines] <= '0;
    if (flush_i || !rst_ni) present_q <= '0;
    if (!rst_ni) begin
      state_q     <= Idle;
      started_q   <= '0;
      missed_q    <= 1'b0;
      answering_q <= 1'b0;
    end
  end

  // ---- Answers, back in order -------------------------------------------------------------------

  /* verilator tracing_off */
  logic [$bits(bus_page_t)-1:0] answers[Walks];
  /* verilator tracing_on */
  logic [Walks-1:0] answered_q;
  slot_t oldest_q, second_q;

  assign page_o = answers[oldest_q];

  function automatic logic is_answered(slot_t slot);
    return answered_q[slot] || (answering_q && answer_slot_q == slot);
  endfunction

  always_ff @(posedge clk) begin
    if (answering_q) begin
      answers[answer_slot_q]    <= answer_q;
      answered_q[answer_slot_q] <= 1'b1;
    end
    if (page_valid_o && page_ready_i) begin
      answered_q[oldest_q] <= 1'b0;
      oldest_q             <= second_q;
      second_q             <= second_q + 1'b1;
      page_valid_o         <= is_answered(second_q);
    end else if (answering_q && answer_slot_q == oldest_q) begin
      page_valid_o <= 1'b1;
    end
    if (!rst_ni) begin
      answered_q   <= '0;
      oldest_q     <= '0;
      second_q     <= slot_t'(1);
      page_valid_o <= 1'b0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(walk_valid_i || state_q != Idle || missed_q || answering_q || read_valid_o ||
              read_data_valid_i || fetched_valid || (page_valid_o && page_ready_i) || flush_i ||
              flush_fast_i)
  );

  `ASSERT(MissHasRoom_A, !missed_q || (waiting_room && read_room))
  `ASSERT(LineWasAskedFor_A, !read_data_valid_i || (waiting_valid && fetched_room))
  `ASSERT(OneAnswerForEachWalk_A, !answering_q || !answered_q[answer_slot_q])
endmodule
