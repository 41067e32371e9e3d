// Checks a request against its key, and turns it into pieces of bus addresses, in order. It takes
// a request every second cycle; one for the page last used is answered three cycles later.
module mmu
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_ni,
  input  logic       flush_i,  // only while no request is inside
  output logic       miss_o,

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
  logic clk;

  typedef struct packed {
    translation_status_e status;
    logic                walk;    // otherwise `offset` counts from the root itself
    logic                write;
    logic                once;
    page_table_t         pages;
    addr_t               offset;  // from the table's first page
    packet_length_t      length;
  } checked_t;

  translate_t request_q;
  checked_t checked_in, checked;
  logic checking_q, checked_room, checked_valid;

  assign lookup_valid_o  = request_valid_i && !checking_q && checked_room;
  assign lookup_o        = key_index_t'(request_i.key.index);
  assign request_ready_o = lookup_valid_o && lookup_ready_i;

  function automatic translation_status_e judge();
    logic remote, permitted;
    remote = request_q.purpose inside {AccessRemoteRead, AccessRemoteWrite, AccessRemoteAtomic};
    case (request_q.purpose)
      AccessLocalWrite:   permitted = entry_i.cfg.access.local_write;
      AccessRemoteRead:   permitted = entry_i.cfg.access.remote_read;
      AccessRemoteWrite:  permitted = entry_i.cfg.access.remote_write;
      // An aligned I/O address must give an aligned word on the bus.
      AccessRemoteAtomic: permitted = entry_i.cfg.access.remote_atomic &&
                                      entry_i.cfg.pages.first[2:0] == '0;
      default:            permitted = 1'b1;
    endcase
    if (request_q.key.index >= 24'(NumKeys) || entry_i.cfg.tag != request_q.key.tag) begin
      return TranslationBadKey;
    end
    if (entry_i.cfg.kind != KeyRegion && !(remote && entry_i.bound)) return TranslationBadKey;
    if (entry_i.cfg.kind == KeyWindow2 && entry_i.qp != request_q.qp) return TranslationBadKey;
    if (entry_i.cfg.pd != request_q.pd) return TranslationBadKey;
    if (!permitted) return TranslationBadRights;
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
      checked_in.length = request_q.length;
      checked_in.offset = request_q.va;
      checked_in.once   = request_q.check_only;
      if (request_q.purpose != AccessDirect) begin
        checked_in.status = judge();
        checked_in.pages  = entry_i.cfg.pages;
        checked_in.offset = request_q.va - entry_i.cfg.pages.first;
        checked_in.write  = request_q.purpose inside
                            {AccessLocalWrite, AccessRemoteWrite, AccessRemoteAtomic};
        checked_in.walk   = checked_in.status == TranslationOk && entry_i.cfg.pages.levels != '0 &&
                            (!request_q.check_only || entry_i.cfg.pages.on_demand);
      end
    end
  end

  piece_t piece;
  packet_length_t done_q, left, to_page_end;
  addr_t offset;
  logic piece_room, emit, walked;
  logic [51:0] walked_page;
  translation_status_e walk_status;

  prim_fifo #(.T(checked_t), .Depth(2)) u_checked (
    .clk_i(clk), .rst_ni,
    .in_valid_i (checking_q),
    .in_ready_o (checked_room),
    .in_i       (checked_in),
    .out_valid_o(checked_valid),
    .out_ready_i(emit && piece.last),
    .out_o      (checked)
  );

  assign offset = checked.offset + 64'(done_q);

  page_walker u_walker (
    .clk_i(clk), .rst_ni, .flush_i, .miss_o,
    .valid_i  (checked_valid && checked.walk && piece_room),
    .pages_i  (checked.pages),
    .page_i   (offset[63:12]),
    .write_i  (checked.write),
    .done_o   (walked),
    .status_o (walk_status),
    .page_o   (walked_page),
    .read_valid_o, .read_ready_i, .read_o, .read_data_valid_i, .read_data_i
  );

  assign emit = checked_valid && piece_room && (!checked.walk || walked);

  always_comb begin
    left          = checked.length - done_q;
    to_page_end   = 13'd4096 - 13'(offset[11:0]);
    piece.status  = checked.walk ? walk_status : checked.status;
    piece.address = {checked.walk ? walked_page : checked.pages.root + offset[63:12], offset[11:0]};
    piece.length  = left < to_page_end ? left : to_page_end;
    piece.relaxed = checked.pages.relaxed;
    piece.last    = left <= to_page_end || checked.once || piece.status != TranslationOk;
  end

  prim_fifo #(.T(piece_t), .Depth(2)) u_pieces (
    .clk_i(clk), .rst_ni,
    .in_valid_i (emit),
    .in_ready_o (piece_room),
    .in_i       (piece),
    .out_valid_o(piece_valid_o),
    .out_ready_i(piece_ready_i),
    .out_o      (piece_o)
  );

  always_ff @(posedge clk) begin
    checking_q <= request_ready_o;
    if (request_ready_o) request_q <= request_i;
    if (emit) done_q <= piece.last ? '0 : done_q + piece.length;
    if (!rst_ni) begin
      checking_q <= 1'b0;
      done_q     <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(request_ready_o || checking_q || (checked_valid && piece_room) ||
              (piece_valid_o && piece_ready_i) || flush_i)
  );
endmodule
