// Does a packet's memory work: takes its WQE, translates, queues the copies, performs an atomic or
// an invalidation. It says how that went before the next packet starts, but waits for no write.
`include "prim_assert.svh"

module placer
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_ni,

  // The job, from rx_engine. All but job_i hold still until done_o.
  input  logic           start_i,
  input  job_t           job_i,
  output job_t           job_o,     // the one under way
  input  rx_packet_t     packet_i,
  input  pd_t            pd_i,
  input  pd_t            rq_pd_i,
  input  logic           wqe_posted_i,
  output logic           done_o,
  output result_t        result_o,

  // The WQE, from wqe_loader: wanted until done, and then its SGEs one by one.
  input  logic           wqe_busy_i,
  output logic           wqe_want_o,
  input  logic           wqe_done_i,
  input  logic           wqe_bus_error_i,
  input  logic           wqe_malformed_i,
  input  psn_t           wqe_psn_i,
  input  logic           sge_valid_i,
  output logic           sge_next_o,
  input  wqe_sge_t       sge_i,

  // Translation. A packet's first request is previewed, at least a cycle before it is made.
  output logic           preview_valid_o,
  output translate_t     preview_o,
  output logic           translate_valid_o,
  input  logic           translate_ready_i,
  output translate_t     translate_o,

  // Its pieces, of which the first may come with translate_ready_i.
  input  logic           piece_valid_i,
  output logic           piece_ready_o,
  input  piece_t         piece_i,
  input  logic           provisional_i,  // if it is a failure, ask again

  // Copies for payload_writer, each with the I/O address that it was translated from.
  output logic           copy_valid_o,
  input  logic           copy_ready_i,
  output copy_t          copy_o,
  output addr_t          copy_va_o,

  // Invalidation of the key that a send names, held until done.
  output logic           key_operation_valid_o,
  input  logic           key_operation_done_i,
  output key_operation_t key_operation_o,
  input  vendor_error_e  key_result_i,

  // An atomic's word: asked for as its piece is taken, and given once.
  output logic           word_want_o,
  input  logic           word_done_i,
  input  logic           word_error_i,
  input  logic [63:0]    word_i
);
  typedef enum logic [3:0] {
    Idle, Wqe, Sge, Translate, Pieces, AtomicRead, AtomicStore, Invalidate, Done
  } state_e;

  // A datagram's buffer starts with its IPv6 header, or with 20 zeros and its IPv4 header.
  typedef enum logic [1:0] {PartGrhStart, PartGrhEnd, PartPayload} part_e;

  state_e state_d, state_q;
  problem_e problem;
  job_t job_q;
  result_t result_q;        // its `miss` is what is to be translated next
  packet_length_t length_q; // of that translation
  part_e part_q;
  packet_length_t left_q;   // of the part
  rx_byte_t source_q;
  logic [31:0] skip_q;      // bytes from the present SGE's start
  logic short_sge_q;        // it ends before the part does
  atomic_eth_t atomic;
  aeth_t aeth;
  logic scanning, short_sge, piece_taken, translated, copies, fetch_add;

  assign atomic    = packet_i.extension.atomic;
  assign aeth      = packet_i.extension.aeth;
  assign fetch_add = packet_i.operation == FetchAdd;
  assign job_o     = job_q;
  assign result_o  = result_q;

  function automatic problem_e problem_of(translation_status_e status);
    case (status)
      TranslationBadKey:     return ProblemKey;
      TranslationBadRights:  return ProblemRights;
      TranslationBadRange:   return ProblemRange;
      TranslationPageAbsent: return ProblemFault;
      default:               return ProblemBus;
    endcase
  endfunction

  function automatic state_e first_step(place_e place, logic invalidate);
    if (place == PlaceNone) return invalidate ? Invalidate : Done;
    return place == PlaceScatter ? Sge : Translate;
  endfunction

  function automatic packet_length_t first_part_bytes();
    if (job_i.with_grh) return 13'(GrhBytes - Ipv4Bytes);
    return job_i.literal || job_i.place == PlaceAtomic ? 13'd8 : packet_i.length;
  endfunction

  function automatic translate_t request_for(place_e place, logic [31:0] key, addr_t va,
                                             logic [31:0] span, packet_length_t length);
    translate_t request;
    request = '{
      purpose: AccessRemoteWrite, check_only: place == PlaceCheck, qp: packet_i.qp, pd: pd_i,
      key: key, va: va, span: span, length: length
    };
    if (place == PlaceCheck) request.purpose = AccessRemoteRead;
    if (packet_i.traits.atomic_write) request.purpose = AccessRemoteAtomicWrite;
    if (packet_i.traits.flush) begin
      request.purpose = packet_i.extension.flush.feth.level[0] ? AccessRemoteRegionFlush : AccessRemoteFlush;
    end
    if (place == PlaceAtomic) request.purpose = AccessRemoteAtomic;
    if (place == PlaceScatter) begin
      request.purpose = AccessLocalWrite;
      request.pd      = rq_pd_i;
    end
    return request;
  endfunction

  // ---- Translation ------------------------------------------------------------------------------

  assign scanning          = job_q.place == PlaceScatter && state_q inside {Wqe, Sge};
  assign preview_valid_o   = start_i || scanning;
  assign translate_valid_o = state_q == Translate;
  assign piece_ready_o     = state_q inside {Translate, Pieces} && !copy_valid_o;
  assign piece_taken       = piece_valid_i && piece_ready_o;
  assign translated        = piece_taken && piece_i.status == TranslationOk;
  assign copies            = translated && job_q.place inside {PlaceScatter, PlaceWrite};
  assign word_want_o       = translated && job_q.place == PlaceAtomic;

  always_comb begin
    logic [31:0] span;
    {span, short_sge, preview_o} = 'x;
    if (scanning) begin
      span      = sge_i.length - skip_q;
      short_sge = span < 32'(left_q);
      preview_o = request_for(PlaceScatter, sge_i.key, sge_i.address + 64'(skip_q), span,
                              short_sge ? 13'(span) : left_q);
    end else if (start_i) begin
      preview_o = request_for(job_i.place, job_i.key, job_i.va, job_i.span, first_part_bytes());
    end
  end

  always_comb begin
    translate_o = 'x;
    if (translate_valid_o) begin
      translate_o = request_for(job_q.place, result_q.miss.key, result_q.miss.va, result_q.miss.span,
                                length_q);
    end
  end

  // ---- Steps ------------------------------------------------------------------------------------

  assign wqe_want_o = state_q == Wqe && wqe_posted_i;
  assign done_o     = state_q == Done && !wqe_busy_i && (!copy_valid_o || copy_ready_i);

  always_comb begin
    state_d    = state_q;
    problem    = result_q.problem;
    sge_next_o = 1'b0;

    unique case (state_q)
      Idle:
      if (start_i) begin
        problem = job_i.problem;
        if (job_i.needs_wqe) state_d = Wqe;
        else state_d = job_i.problem != ProblemNone ? Done : first_step(job_i.place, job_i.invalidate);
      end

      Wqe:
      if (!wqe_posted_i) begin
        problem = ProblemNoWqe;
        state_d   = Done;
      end else if (wqe_done_i) begin
        state_d = Done;
        if (wqe_bus_error_i) problem = ProblemBus;
        else if (wqe_malformed_i || (job_q.check_psn && wqe_psn_i != job_q.psn)) problem = ProblemBadWqe;
        else if (result_q.problem == ProblemNone) state_d = first_step(job_q.place, job_q.invalidate);
        // The first SGE is nearly always the one, so it gets no cycle of its own.
        if (state_d == Sge && skip_q < sge_i.length) state_d = Translate;
      end

      Sge:
      if (!sge_valid_i) begin
        problem = ProblemOverflow;
        state_d   = Done;
      end else if (skip_q < sge_i.length) begin
        state_d = Translate;
      end else begin
        sge_next_o = 1'b1;
      end

      Translate, Pieces: begin
        if (translate_valid_o && translate_ready_i) state_d = Pieces;
        if (piece_taken && !translated) begin
          state_d = provisional_i ? Translate : Done;
          if (!provisional_i) problem = problem_of(piece_i.status);
        end else if (word_want_o) begin
          state_d = AtomicRead;
        end else if (translated && piece_i.last) begin
          if (short_sge_q || part_q == PartGrhStart || (part_q == PartGrhEnd && packet_i.length != '0)) begin
            state_d = Sge;
          end else begin
            state_d = job_q.invalidate ? Invalidate : Done;
          end
        end
      end

      // No other packet writes between these two steps, so an atomic is indivisible across QPs.
      AtomicRead:
      if (word_done_i) begin
        if (word_error_i) problem = ProblemBus;
        state_d = word_error_i ? Done : AtomicStore;
      end
      AtomicStore: state_d = Done;

      Invalidate:
      if (key_operation_done_i) begin
        if (key_result_i != VendorNone) problem = ProblemInvalidate;
        state_d = Done;
      end

      default: if (done_o) state_d = Idle;
    endcase
  end

  always_ff @(posedge clk_i) begin
    state_q          <= rst_ni ? state_d : Idle;
    result_q.problem <= problem;
    if (preview_valid_o) begin
      result_q.miss.key  <= preview_o.key;
      result_q.miss.va   <= preview_o.va;
      result_q.miss.span <= preview_o.span;
      length_q           <= preview_o.length;
      short_sge_q        <= scanning && short_sge;
    end
    if (start_i) begin
      job_q                   <= job_i;
      result_q.has_wqe        <= 1'b0;
      result_q.writes         <= '0;
      result_q.miss.committed <= '0;
      part_q                  <= job_i.with_grh ? PartGrhStart : PartPayload;
      left_q                  <= first_part_bytes();
      source_q                <= job_i.literal ? '0 : job_i.with_grh ? packet_i.grh : packet_i.payload;
      skip_q                  <= job_i.offset;
    end
    if (wqe_want_o && wqe_done_i) result_q.has_wqe <= 1'b1;
    if (sge_next_o) skip_q <= skip_q - sge_i.length;
    if (state_q == AtomicRead) result_q.original <= word_i;

    if (copy_ready_i) copy_valid_o <= 1'b0;
    if (piece_taken) begin
      result_q.miss.status <= piece_i.status;
      copy_va_o            <= result_q.miss.va;
      copy_o <= '{
        qp: packet_i.qp, address: piece_i.address, length: piece_i.length, relaxed: piece_i.relaxed,
        literal: job_q.literal || (part_q == PartGrhStart && !packet_i.ipv6),
        atomic: 1'b0, value: job_q.literal ? aeth.original : '0, source: source_q
      };
    end
    if (copies) begin
      copy_valid_o            <= 1'b1;
      result_q.writes         <= result_q.writes + 6'd1;
      result_q.miss.va        <= result_q.miss.va + 64'(piece_i.length);
      result_q.miss.span      <= result_q.miss.span - 32'(piece_i.length);
      result_q.miss.committed <= result_q.miss.committed + 32'(piece_i.length);
      length_q                <= length_q - piece_i.length;
      left_q                  <= left_q - piece_i.length;
      skip_q                  <= skip_q + 32'(piece_i.length);
      source_q                <= source_q + rx_byte_t'(piece_i.length);
      if (piece_i.last && !short_sge_q) begin
        part_q <= part_q == PartGrhStart ? PartGrhEnd : PartPayload;
        left_q <= part_q == PartGrhStart ? 13'(Ipv4Bytes) : packet_i.length;
        if (part_q != PartGrhStart) source_q <= packet_i.payload;
      end
    end
    if (state_q == AtomicStore) begin
      logic swaps;
      swaps = fetch_add || result_q.original == atomic.compare;
      copy_valid_o    <= swaps;
      result_q.writes <= 6'(swaps);
      copy_o.relaxed  <= 1'b0;
      copy_o.literal  <= 1'b1;
      copy_o.atomic   <= 1'b1;
      copy_o.source   <= '0;
      copy_o.value    <= atomic.swap_or_add + (fetch_add ? result_q.original : '0);
    end
    if (!rst_ni) copy_valid_o <= 1'b0;
  end

  assign key_operation_valid_o = state_q == Invalidate;

  always_comb begin
    key_operation_o        = '0;
    key_operation_o.remote = 1'b1;
    key_operation_o.qp     = packet_i.qp;
    key_operation_o.pd     = pd_i;
    key_operation_o.key    = job_q.key;
  end

  `ASSERT(OneJobAtATime_A, !start_i || (state_q == Idle && !copy_valid_o))
  `ASSERT(PieceWasAskedFor_A, !piece_taken || state_q == Pieces || translate_ready_i)
  `ASSERT(PiecesAddUpToTheRequest_A, !copies || (piece_i.last ? piece_i.length == length_q : piece_i.length < length_q))
  `ASSERT(CopyStaysInItsSpan_A, !copies || 32'(piece_i.length) <= result_q.miss.span)
  `ASSERT(RefusedJobTouchesNothing_A, !(translate_valid_o || key_operation_valid_o) || result_q.problem == ProblemNone)
  `ASSERT(WordWasWanted_A, !word_done_i || state_q == AtomicRead)
endmodule
