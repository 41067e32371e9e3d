// Checks a request against its key, and turns it into pieces of bus addresses, in order. It takes
// a request every second cycle, and goes on while earlier ones wait for their page tables. One for
// the page last used is answered four cycles later.
`include "prim_assert.svh"

module mmu
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
#(
  parameter int Pieces   = 64,   // that can wait for page tables at once
  parameter int TlbLines = 512,
  parameter bit Windows  = 1'b1  // otherwise windows and fast keys are refused
) (
  input  logic       clk_i,
  input  logic       rst_ni,
  input  logic       flush_i,  // later requests use nothing that was read before
  input  logic       flush_fast_i,  // the same, for the tables of fast keys
  output logic       miss_o,   // a pulse for each TLB miss

  // Requests to translate.
  input  logic       request_valid_i,
  output logic       request_ready_o,
  input  translate_t request_i,

  // Answers: one piece for each page, in order.
  output logic       piece_valid_o,
  input  logic       piece_ready_i,
  output piece_t     piece_o,

  // Key lookup: the entry comes in the cycle after ready.
  output logic       lookup_valid_o,
  input  logic       lookup_ready_i,
  output key_index_t lookup_o,
  input  key_entry_t entry_i,

  // DMA reads: lines of page tables.
  output logic       read_valid_o,
  input  logic       read_ready_i,
  output dma_read_t  read_o,
  input  logic       read_data_valid_i,
  input  dma_data_t  read_data_i
);
  logic clk, walk_clk;

  // ---- Check the key ----------------------------------------------------------------------------

  translate_t request_q;
  logic [51:0] last_root_q, atomic_root_q;
  logic last_write_q;
  checked_request_t checked_in, checked;
  logic checking_q, checked_room, checked_valid;

  assign lookup_valid_o  = request_valid_i && !checking_q && checked_room;
  assign lookup_o        = key_index_t'(request_i.key.index);
  assign request_ready_o = lookup_valid_o && lookup_ready_i;

  function automatic translation_status_e check_key();
    logic remote, aligned, permitted;
    remote = !(request_q.purpose inside {AccessDirect, AccessLocalRead, AccessLocalWrite});
    // An aligned I/O address must give an aligned word on the bus.
    aligned = entry_i.cfg.pages.first[2:0] == '0;
    case (request_q.purpose)
      AccessLocalWrite:        permitted = entry_i.cfg.access.local_write;
      AccessRemoteRead:        permitted = entry_i.cfg.access.remote_read;
      AccessRemoteWrite:       permitted = entry_i.cfg.access.remote_write;
      AccessRemoteAtomic:      permitted = entry_i.cfg.access.remote_atomic && aligned;
      AccessRemoteAtomicWrite: permitted = entry_i.cfg.access.remote_write && aligned;
      AccessRemoteFlush,
      AccessRemoteRegionFlush: permitted = entry_i.cfg.access.flush_global;
      default:                 permitted = 1'b1;
    endcase
    if (request_q.key.index >= 24'(NumKeys) || entry_i.cfg.tag != request_q.key.tag) begin
      return TranslationBadKey;
    end
    if (entry_i.cfg.kind != KeyRegion && !(Windows && remote && entry_i.bound)) begin
      return TranslationBadKey;
    end
    if (entry_i.cfg.pages.fast && !(Windows && entry_i.bound)) return TranslationBadKey;
    if (entry_i.cfg.kind == KeyWindow2 && entry_i.qp != request_q.qp) return TranslationBadKey;
    if (entry_i.cfg.pd != request_q.pd) return TranslationBadKey;
    if (!permitted) return TranslationBadRights;
    if (request_q.purpose == AccessRemoteRegionFlush) return TranslationOk;
    if (request_q.va < entry_i.cfg.start ||
        {1'b0, request_q.va - entry_i.cfg.start} + 65'(request_q.span) > 65'(entry_i.cfg.length)) begin
      return TranslationBadRange;
    end
    return TranslationOk;
  endfunction

  always_comb begin
    checked_in = 'x;
    if (checking_q) begin
      checked_in        = '0;
      checked_in.offset = request_q.va;
      checked_in.once   = request_q.check_only;
      checked_in.atomic = request_q.purpose == AccessRemoteAtomic;
      if (request_q.purpose != AccessDirect) begin
        checked_in.status = check_key();
        checked_in.pages  = entry_i.cfg.pages;
        checked_in.fast   = entry_i.cfg.pages.fast || entry_i.cfg.kind == KeyWindow2;
        checked_in.offset = request_q.va - entry_i.cfg.pages.first;
        checked_in.write  = request_q.purpose inside
                            {AccessLocalWrite, AccessRemoteWrite, AccessRemoteAtomic, AccessRemoteAtomicWrite};
        if (request_q.purpose == AccessRemoteAtomicWrite) checked_in.pages.relaxed = 1'b0;
        checked_in.walk   = checked_in.status == TranslationOk && entry_i.cfg.pages.levels != '0 &&
                            (!request_q.check_only ||
                             (entry_i.cfg.pages.on_demand && request_q.purpose == AccessRemoteRead));
        checked_in.changed = {checked_in.pages.root, checked_in.write} != {last_root_q, last_write_q};
        checked_in.sibling = checked_in.atomic && checked_in.pages.distinct &&
                             checked_in.pages.root == atomic_root_q;
      end
      checked_in.stop = 14'(checked_in.offset[11:0]) + 14'(request_q.length);
    end
  end

  // ---- Split into pages, and start their walks --------------------------------------------------

  typedef struct packed {
    logic        valid;
    logic [51:0] page;
  } last_walk_t;

  typedef struct packed {
    logic  repeats;  // the last walk, so it is dropped
    walk_t walk;
  } wanted_walk_t;

  pending_piece_t pending_in, pending;
  last_walk_t last_walk_q;
  walk_t walk_in;
  wanted_walk_t wanted;
  logic [1:0] pages_done_q;  // of the request
  logic split, pending_room, pending_valid, walk_room, walk_valid, walk_ready, walk_failed;

  prim_fifo #(.T(checked_request_t), .Depth(2)) u_checked (
    .clk_i(clk), .rst_ni,
    .in_valid_i(checking_q), .in_ready_o(checked_room), .in_i(checked_in),
    .out_valid_o(checked_valid), .out_ready_i(split && pending_in.piece.last), .out_o(checked)
  );

  assign split = checked_valid && pending_room && walk_room;

  always_comb begin
    logic [51:0] page;
    logic [11:0] start;
    logic stops_here, same, fits;
    {page, start, stops_here, same, fits, pending_in, walk_in} = 'x;
    if (checked_valid) begin
      page       = checked.offset[63:12] + 52'(pages_done_q);
      start      = pages_done_q == '0 ? checked.offset[11:0] : '0;
      stops_here = checked.stop[13:12] == pages_done_q;
      fits       = stops_here ||
                   (checked.stop[13:12] == pages_done_q + 1'b1 && checked.stop[11:0] == '0);
      walk_in    = '{pages: checked.pages, page: page, write: checked.write};
      // A later piece follows the walk of the page before it, so the comparison needs no sum.
      same       = pages_done_q == '0 && !checked.changed &&
                   last_walk_q == {1'b1, checked.offset[63:12]};
      pending_in = '{
        walks: checked.walk && !same, shares: checked.walk && same,
        piece: '{
          status: checked.status, address: {checked.pages.root + page, start},
          length: (stops_here ? 13'(checked.stop[11:0]) : 13'd4096) - 13'(start),
          relaxed: checked.pages.relaxed, fast: checked.fast, atomic: checked.atomic,
          sibling: checked.sibling, last: fits || checked.once || checked.status != TranslationOk
        }
      };
    end
  end

  // A repeat enters too, which keeps the wide comparison off this queue's control.
  prim_fifo #(.T(wanted_walk_t), .Depth(2)) u_walks (
    .clk_i(walk_clk), .rst_ni,
    .in_valid_i(split && checked.walk), .in_ready_o(walk_room), .in_i({pending_in.shares, walk_in}),
    .out_valid_o(walk_valid), .out_ready_i(walk_ready || wanted.repeats), .out_o(wanted)
  );

  // ---- Join each piece to its page --------------------------------------------------------------

  piece_t piece;
  bus_page_t walked, last_page_q;
  logic walked_valid, piece_room, joined;
  translation_status_e failure_q;  // of an earlier piece of the request

  prim_fifo #(.T(pending_piece_t), .Depth(Pieces)) u_pending (
    .clk_i(clk), .rst_ni,
    .in_valid_i(split), .in_ready_o(pending_room), .in_i(pending_in),
    .out_valid_o(pending_valid), .out_ready_i(joined), .out_o(pending)
  );

  page_walker #(.Walks(Pieces), .Lines(TlbLines)) u_walker (
    .clk_i, .rst_ni, .flush_i, .flush_fast_i, .miss_o, .failed_o(walk_failed),
    .walk_valid_i(walk_valid && !wanted.repeats), .walk_ready_o(walk_ready), .walk_i(wanted.walk),
    .page_valid_o(walked_valid), .page_ready_i(joined && pending.walks), .page_o(walked),
    .read_valid_o, .read_ready_i, .read_o, .read_data_valid_i, .read_data_i
  );

  assign joined = pending_valid && piece_room && (!pending.walks || walked_valid);

  always_comb begin
    bus_page_t page;
    page  = pending.walks ? walked : last_page_q;
    piece = pending.piece;
    if (pending.walks || pending.shares) begin
      piece.status         = page.status;
      piece.address[63:12] = page.page;
    end
    if (failure_q != TranslationOk) piece.status = failure_q;
  end

  // A failure waits for its request's last piece, so that no walk outlives the request.
  prim_fifo #(.T(piece_t), .Depth(2)) u_pieces (
    .clk_i(clk), .rst_ni,
    .in_valid_i(joined && (piece.last || piece.status == TranslationOk)), .in_ready_o(piece_room),
    .in_i(piece),
    .out_valid_o(piece_valid_o), .out_ready_i(piece_ready_i), .out_o(piece_o)
  );

  always_ff @(posedge clk) begin
    checking_q <= request_ready_o;
    if (request_ready_o) request_q <= request_i;
    if (split) pages_done_q <= pending_in.piece.last ? '0 : pages_done_q + 1'b1;
    if (checking_q && request_q.purpose != AccessDirect) begin
      {last_root_q, last_write_q} <= {checked_in.pages.root, checked_in.write};
    end
    if (checking_q && checked_in.atomic) atomic_root_q <= checked_in.pages.root;
    if (split && (checked.walk || checked.changed)) last_walk_q <= {checked.walk, walk_in.page};
    if (joined) failure_q <= piece.last ? TranslationOk : piece.status;
    if (joined && pending.walks) last_page_q <= walked;
    // An absent page may come at any time, so a failure is not shared with later requests.
    if (walk_failed || flush_i || flush_fast_i || !rst_ni) last_walk_q.valid <= 1'b0;
    if (!rst_ni) begin
      checking_q   <= 1'b0;
      failure_q    <= TranslationOk;
      pages_done_q <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(request_ready_o || checking_q || split || joined || walk_failed ||
              (piece_valid_o && piece_ready_i) || flush_i || flush_fast_i)
  );

  prim_clock_gate u_walk_gate (
    .clk_i, .rst_ni, .clk_o(walk_clk),
    .enable_i((split && checked.walk) || walk_valid)
  );

  `ASSERT(CheckedHasRoom_A, !checking_q || checked_room)
  `ASSERT(PieceStaysInItsPage_A,
          !piece_valid_o || 14'(piece_o.address[11:0]) + 14'(piece_o.length) <= 14'd4096)
endmodule
