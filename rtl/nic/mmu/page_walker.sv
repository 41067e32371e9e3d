// Finds a page in a key's radix table. The TLB holds 64-byte lines of the tables by bus address,
// so one miss brings eight pages, and windows share their region's lines. The last answer is kept
// beside it and needs no cycle. The request holds still until done_o.
module page_walker
  import nic_pkg::*;
  import transport_pkg::*;
#(
  parameter int Lines = 512
) (
  input  logic                clk_i,
  input  logic                rst_ni,
  input  logic                flush_i,
  output logic                miss_o,

  // The page to find, held until done_o.
  input  logic                valid_i,
  input  page_table_t         pages_i,
  input  logic [51:0]         page_i,  // in 4 KiB, from the table's first page
  input  logic                write_i,

  // The answer: a bus address / 4096, unless the status says why not.
  output logic                done_o,
  output translation_status_e status_o,
  output logic [51:0]         page_o,

  // DMA reads: one line of a page table at a time.
  output logic                read_valid_o,
  input  logic                read_ready_i,
  output dma_read_t           read_o,
  input  logic                read_data_valid_i,
  input  dma_data_t           read_data_i
);
  typedef enum logic [2:0] {Idle, Start, Look, Fetch, Fill, LookAgain, Fail} state_e;
  typedef logic [$clog2(Lines)-1:0] slot_t;

  typedef struct packed {
    logic [51:0] page;
    logic        writable;
    logic        readable;
  } pte_t;

  typedef struct packed {
    logic [57:0] line;
    pte_t [7:0]  entries;
  } tlb_line_t;

  typedef struct packed {
    logic        valid;
    logic [51:0] root;
    logic [51:0] page;
    pte_t        pte;
  } recent_t;

  state_e state_d, state_q;
  translation_status_e failure_d, failure_q;
  recent_t recent_q;
  logic [Lines-1:0] present_q;
  logic [2:0] level_d, level_q;
  logic [51:0] index_q;  // of the page among the key's own
  logic [60:0] entry_d, entry_q;  // bus address / 8
  logic fresh_d, fresh_q;  // software adds entries unannounced, so only a fresh line can fault
  logic hit, look, found, usable;
  tlb_line_t line, filled;
  pte_t pte;

  // Upper levels have half of the TLB to themselves, so that a stream of leaves cannot evict them.
  function automatic slot_t slot_of(logic [57:0] address, logic [2:0] level);
    return {level != '0, ($bits(slot_t) - 1)'(address ^ (address >> 6))};
  endfunction

  function automatic logic [51:0] index_from(logic [2:0] level);
    case (level)
      3'd0:    return index_q;
      3'd1:    return index_q >> 9;
      3'd2:    return index_q >> 18;
      3'd3:    return index_q >> 27;
      3'd4:    return index_q >> 36;
      default: return index_q >> 45;
    endcase
  endfunction

  prim_ram #(.T(tlb_line_t), .Depth(Lines), .Clear(1'b0), .Live(1'b0)) u_tlb (
    .clk_i, .rst_ni,
    .write_i     (read_data_valid_i && !read_data_i.error),
    .write_addr_i(slot_of(entry_q[60:3], level_q)),
    .write_data_i(filled),
    .read_i      (look),
    .read_addr_i (slot_of(entry_d[60:3], level_d)),
    .data_o      (line)
  );

  always_comb begin
    page_table_entry_t [7:0] entries;
    entries = read_data_i.data;
    filled  = 'x;
    if (read_data_valid_i) begin
      filled.line = entry_q[60:3];
      for (int i = 0; i < 8; i++) begin
        filled.entries[i] = '{
          page: entries[i].page, writable: entries[i].writable, readable: entries[i].readable
        };
      end
    end
  end

  assign hit = recent_q.valid && recent_q.root == pages_i.root && recent_q.page == page_i &&
               (write_i ? recent_q.pte.writable : recent_q.pte.readable);

  always_comb begin
    state_d   = state_q;
    failure_d = failure_q;
    level_d   = level_q;
    entry_d   = entry_q;
    fresh_d   = fresh_q;
    look      = 1'b0;
    found     = 1'b0;
    usable    = 1'b0;
    pte       = 'x;
    unique case (state_q)
      Idle: if (valid_i && !hit) state_d = Start;
      Start: begin
        level_d   = pages_i.levels - 3'd1;
        entry_d   = {pages_i.root, 9'(index_from(level_d))};
        fresh_d   = 1'b0;
        look      = 1'b1;
        failure_d = TranslationBadRange;
        state_d   = index_from(pages_i.levels) == '0 ? Look : Fail;
      end
      Look: begin
        pte    = line.entries[entry_q[2:0]];
        usable = present_q[slot_of(entry_q[60:3], level_q)] && line.line == entry_q[60:3] &&
                 (write_i && level_q == '0 ? pte.writable : pte.readable);
        if (!usable) begin
          failure_d = pages_i.on_demand ? TranslationPageAbsent : TranslationBadKey;
          state_d   = fresh_q ? Fail : Fetch;
        end else if (level_q == '0) begin
          found   = 1'b1;
          state_d = Idle;
        end else begin
          level_d = level_q - 3'd1;
          entry_d = {pte.page, 9'(index_from(level_d))};
          fresh_d = 1'b0;
          look    = 1'b1;
        end
      end
      Fetch: if (read_ready_i) state_d = Fill;
      Fill:
      if (read_data_valid_i) begin
        fresh_d   = 1'b1;
        failure_d = TranslationBusError;
        state_d   = read_data_i.error ? Fail : LookAgain;
      end
      LookAgain: begin
        look    = 1'b1;
        state_d = Look;
      end
      default: if (valid_i) state_d = Idle;
    endcase
  end

  assign done_o       = state_q == Fail || (state_q == Idle && hit);
  assign status_o     = state_q == Fail ? failure_q : TranslationOk;
  assign page_o       = recent_q.pte.page;
  assign read_valid_o = state_q == Fetch;
  assign read_o       = '{line: entry_q[60:3], last_beat: '0};
  assign miss_o       = read_valid_o && read_ready_i;

  always_ff @(posedge clk_i) begin
    state_q   <= rst_ni ? state_d : Idle;
    failure_q <= failure_d;
    level_q   <= level_d;
    entry_q   <= entry_d;
    fresh_q   <= fresh_d;
    if (state_q == Idle) index_q <= page_i >> pages_i.page_shift;
    if (found) begin
      recent_q <= '{valid: 1'b1, root: pages_i.root, page: page_i, pte: pte};
      recent_q.pte.page <= pte.page | (page_i & ~('1 << pages_i.page_shift));
    end
    if (read_data_valid_i && !read_data_i.error) present_q[slot_of(entry_q[60:3], level_q)] <= 1'b1;
    if (flush_i || !rst_ni) begin
      present_q      <= '0;
      recent_q.valid <= 1'b0;
    end
  end
endmodule
