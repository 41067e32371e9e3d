// Does a packet's memory work: takes its WQE, translates, queues the copies, performs an atomic or
// an invalidation. It says how that went before the next packet starts, but waits for no write.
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
  input  rq_state_t      rq_i,
  input  position_t      producer_i,
  output logic           done_o,
  output result_t        result_o,

  // The WQE, from wqe_loader.
  input  logic           wqe_busy_i,
  output logic           wqe_want_o,
  output position_t      wqe_position_o,
  input  logic           wqe_done_i,
  input  logic           wqe_bus_error_i,
  input  logic           wqe_malformed_i,
  input  logic [3:0]     wqe_units_i,
  input  logic [3:0]     wqe_sges_i,
  input  psn_t           wqe_psn_i,
  output logic [3:0]     sge_index_o,
  input  wqe_sge_t       sge_i,

  // Translation: requests to the MMU, and its answers.
  output logic           translate_valid_o,
  input  logic           translate_ready_i,
  output translate_t     translate_o,
  input  logic           piece_valid_i,
  output logic           piece_ready_o,
  input  piece_t         piece_i,
  input  logic           early_i,   // it was made ahead of time, so a failure is not final

  // Copies for payload_writer.
  output logic           copy_valid_o,
  input  logic           copy_ready_i,
  output copy_t          copy_o,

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
    Idle, Wqe, Sge, Translate, Pieces, AtomicRead, AtomicWrite, Invalidate, Done
  } state_e;

  // A datagram's buffer starts with 20 zeros and its IPv4 header.
  typedef enum logic [1:0] {PartZeros, PartIpHeader, PartPayload} part_e;

  typedef struct packed {
    state_e         state;
    result_t        result;   // its `miss` is what is to be translated next
    logic           closing;  // the translation under way covers all that is left to do
    part_e          part;
    packet_length_t left;     // of the part
    rx_byte_t       source;
    logic [3:0]     sge;
    logic [31:0]    skip;     // bytes from that SGE's start
    addr_t          target;   // of an atomic
  } progress_t;

  progress_t work_d, work_q;
  job_t job_q;
  atomic_eth_t atomic;
  aeth_t aeth;

  assign atomic = packet_i.extension.atomic;
  assign aeth   = packet_i.extension.aeth;
  assign job_o  = job_q;

  function automatic problem_e problem_of(translation_status_e status);
    case (status)
      TranslationBadKey:     return ProblemKey;
      TranslationBadRights:  return ProblemRights;
      TranslationBadRange:   return ProblemRange;
      TranslationPageAbsent: return ProblemFault;
      default:               return ProblemBus;
    endcase
  endfunction

  function automatic state_e first_step(problem_e problem, place_e place, logic invalidate);
    if (problem != ProblemNone) return Done;
    if (place == PlaceNone) return invalidate ? Invalidate : Done;
    return place == PlaceScatter ? Sge : Translate;
  endfunction

  function automatic progress_t beginning();
    progress_t b;
    b                = '0;
    b.result.problem = job_i.problem;
    b.part           = job_i.with_grh ? PartZeros : PartPayload;
    b.skip           = job_i.offset;
    b.result.miss    = '{status: TranslationOk, key: job_i.key, va: job_i.va, span: job_i.span,
                         committed: '0};
    if (job_i.with_grh) b.left = 13'(GrhBytes - IpBytes);
    else if (job_i.literal || job_i.place == PlaceAtomic) b.left = 13'd8;
    else b.left = packet_i.length;
    if (!job_i.literal) b.source = packet_i.payload;
    b.state = job_i.needs_wqe ? Wqe : first_step(job_i.problem, job_i.place, job_i.invalidate);
    return b;
  endfunction

  logic short_sge;

  assign short_sge      = job_q.place == PlaceScatter && work_q.result.miss.span < 32'(work_q.left);
  assign sge_index_o    = work_q.sge;
  assign wqe_position_o = job_q.holds_wqe ? job_q.wqe : rq_i.consumer;
  assign wqe_want_o     = work_q.state == Wqe && (job_q.holds_wqe || producer_i != rq_i.consumer);
  assign piece_ready_o  = work_q.state == Pieces && copy_ready_i;

  always_comb begin
    translate_valid_o = work_q.state == Translate;
    translate_o = '{
      purpose: AccessRemoteWrite, check_only: job_q.place == PlaceCheck, qp: packet_i.qp, pd: pd_i,
      key: work_q.result.miss.key, va: work_q.result.miss.va, span: work_q.result.miss.span,
      length: short_sge ? 13'(work_q.result.miss.span) : work_q.left
    };
    if (job_q.place == PlaceCheck) translate_o.purpose = AccessRemoteRead;
    if (job_q.place == PlaceAtomic) translate_o.purpose = AccessRemoteAtomic;
    if (job_q.place == PlaceScatter) begin
      translate_o.purpose = AccessLocalWrite;
      translate_o.pd      = rq_i.pd;
    end
  end

  always_comb begin
    work_d       = work_q;
    copy_valid_o = 1'b0;
    word_want_o  = 1'b0;
    copy_o = '{
      qp: packet_i.qp, address: piece_i.address, length: piece_i.length, relaxed: piece_i.relaxed,
      literal: job_q.literal || work_q.part == PartZeros, value: job_q.literal ? aeth.original : '0,
      source: work_q.source
    };

    unique case (work_q.state)
      Wqe:
      if (!wqe_want_o) begin
        work_d.result.problem = ProblemNoWqe;
        work_d.state          = Done;
      end else if (wqe_done_i) begin
        work_d.result.has_wqe   = 1'b1;
        work_d.result.wqe_units = wqe_units_i;
        if (wqe_bus_error_i) work_d.result.problem = ProblemBus;
        else if (wqe_malformed_i || (job_q.check_psn && wqe_psn_i != job_q.psn)) begin
          work_d.result.problem = ProblemBadWqe;
        end
        work_d.state = first_step(work_d.result.problem, job_q.place, job_q.invalidate);
      end

      Sge:
      if (work_q.sge == wqe_sges_i) begin
        work_d.result.problem = ProblemOverflow;
        work_d.state          = Done;
      end else if (work_q.skip >= sge_i.length) begin
        work_d.sge  = work_q.sge + 4'd1;
        work_d.skip = work_q.skip - sge_i.length;
      end else begin
        work_d.result.miss.key  = sge_i.key;
        work_d.result.miss.va   = sge_i.address + 64'(work_q.skip);
        work_d.result.miss.span = sge_i.length - work_q.skip;
        work_d.state            = Translate;
      end

      Translate: begin
        work_d.closing = !short_sge && work_q.part == PartPayload && !job_q.invalidate &&
                    job_q.place inside {PlaceScatter, PlaceWrite};
        if (translate_ready_i) work_d.state = Pieces;
      end

      Pieces:
      if (piece_valid_i && piece_ready_o) begin
        if (piece_i.status != TranslationOk && early_i) begin
          work_d.state = Translate;
        end else if (piece_i.status != TranslationOk) begin
          work_d.result.problem     = problem_of(piece_i.status);
          work_d.result.miss.status = piece_i.status;
          work_d.state              = Done;
        end else if (job_q.place == PlaceCheck) begin
          work_d.state = Done;
        end else if (job_q.place == PlaceAtomic) begin
          work_d.target = piece_i.address;
          work_d.state  = AtomicRead;
          word_want_o   = 1'b1;
        end else begin
          copy_valid_o                 = 1'b1;
          work_d.result.writes         = work_q.result.writes + 6'd1;
          work_d.result.miss.va        = work_q.result.miss.va + 64'(piece_i.length);
          work_d.result.miss.span      = work_q.result.miss.span - 32'(piece_i.length);
          work_d.result.miss.committed = work_q.result.miss.committed + 32'(piece_i.length);
          work_d.left                  = work_q.left - piece_i.length;
          work_d.skip                  = work_q.skip + 32'(piece_i.length);
          work_d.source                = work_q.source + rx_byte_t'(piece_i.length);
          if (work_d.left == '0 && work_q.part == PartZeros) begin
            work_d.part   = PartIpHeader;
            work_d.left   = 13'(IpBytes);
            work_d.source = packet_i.frame + rx_byte_t'(EthernetBytes);
          end else if (work_d.left == '0 && work_q.part == PartIpHeader) begin
            work_d.part   = PartPayload;
            work_d.left   = packet_i.length;
            work_d.source = packet_i.payload;
          end
          if (work_d.left == '0) work_d.state = job_q.invalidate ? Invalidate : Done;
          else if (piece_i.last) work_d.state = Sge;
        end
      end

      // No other packet writes between these two steps, so an atomic is indivisible across QPs.
      AtomicRead:
      if (word_done_i) begin
        work_d.result.original = word_i;
        if (word_error_i) work_d.result.problem = ProblemBus;
        work_d.state = word_error_i ? Done : AtomicWrite;
      end
      AtomicWrite: begin
        copy_valid_o = packet_i.operation == FetchAdd || work_q.result.original == atomic.compare;
        copy_o = '{
          qp: packet_i.qp, address: work_q.target, length: 13'd8, relaxed: 1'b0,
          literal: 1'b1, source: '0,
          value: atomic.swap_or_add + (packet_i.operation == FetchAdd ? work_q.result.original : '0)
        };
        if (copy_ready_i) begin
          work_d.result.writes = 6'(copy_valid_o);
          work_d.state         = Done;
        end
      end

      Invalidate:
      if (key_operation_done_i) begin
        if (key_result_i != VendorNone) work_d.result.problem = ProblemInvalidate;
        work_d.state = Done;
      end

      default: ;
    endcase
  end

  // When the last piece of a packet goes well, it shares its cycle with the verdict: that sets the
  // rate of small messages. Every other verdict comes from registers.
  assign done_o = !wqe_busy_i &&
                  (work_q.state == Done || (work_q.closing && piece_valid_i && piece_ready_o &&
                                            piece_i.last && piece_i.status == TranslationOk));

  always_comb begin
    result_o = work_q.result;
    if (work_q.state == Pieces) result_o.writes = work_q.result.writes + 6'd1;
  end

  assign key_operation_valid_o = work_q.state == Invalidate;

  always_comb begin
    key_operation_o        = '0;
    key_operation_o.remote = 1'b1;
    key_operation_o.qp     = packet_i.qp;
    key_operation_o.pd     = pd_i;
    key_operation_o.key    = job_q.key;
  end

  always_ff @(posedge clk_i) begin
    if (work_q.state != Idle) work_q <= work_d;
    if (start_i) begin
      job_q  <= job_i;
      work_q <= beginning();
    end
    if (done_o || !rst_ni) work_q.state <= Idle;
  end
endmodule
