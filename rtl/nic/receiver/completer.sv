// The requester's view of responses: which PSNs they acknowledge, where read data goes, and what
// sq_control must hear. Nothing acknowledges a read but its own data.
module completer
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             measure_i,  // at least a cycle before valid_i, on the same inputs
  input  logic             valid_i,
  input  rx_packet_t       packet_i,
  input  logic [2:0]       mtu_i,
  input  completer_state_t state_i,
  input  asked_t           asked_i,
  input  asked_read_t      read_i,  // the oldest that is outstanding
  output job_t             job_o,

  // The plan is kept from start to settle, because the requester goes on asking meanwhile.
  output news_t            plan_o,
  input  logic             settle_i,
  input  news_t            plan_i,
  input  result_t          result_i,
  output completer_state_t state_o,
  output effects_t         effects_o
);
  aeth_t aeth;
  psn_t distance, to_read, covered, outstanding;
  logic [31:0] offset, left;
  logic is_ack;

  assign aeth   = packet_i.extension;
  assign is_ack = aeth.syndrome[7:5] == SyndromeKindAck || packet_i.operation == ReadMiddle;

  always_ff @(posedge clk_i) begin
    if (measure_i) begin
      distance    <= packet_i.psn - state_i.unacked;
      covered     <= packet_i.psn - state_i.unacked + 24'(is_ack && packet_i.operation == Acknowledge);
      to_read     <= state_i.reading ? '0 : read_i.psn - state_i.unacked;
      outstanding <= asked_i.end_psn - state_i.unacked;
      offset      <= bytes_in(packet_i.psn - read_i.psn, mtu_i);
      left        <= read_i.length - bytes_in(packet_i.psn - read_i.psn, mtu_i);
    end
  end

  always_comb begin
    logic has_read, ends, fits;
    job_o    = '0;
    plan_o   = '0;
    has_read = asked_i.reads != state_i.reads_done;
    ends     = 1'b0;
    fits     = 1'b0;
    if (valid_i) begin
      plan_o.reads_done = state_i.reads_done;
      plan_o.unacked    = state_i.unacked + covered;
      if (packet_i.operation != ReadMiddle) {plan_o.syndrome, plan_o.msn} = {aeth.syndrome, aeth.msn};

      if (state_i.stopped || state_i.fault.open || distance >= outstanding) begin
        job_o.problem = ProblemIgnored;
      end else if (has_read && covered > to_read) begin
        plan_o.kind    = NewsImpliedNak;
        plan_o.unacked = state_i.unacked + to_read;
      end else if (packet_i.operation == Acknowledge) begin
        plan_o.kind = NewsFatal;
        case (aeth.syndrome)
          NakInvalidRequest:  plan_o.vendor = RxInvalidRequestNak;
          NakRemoteAccess:    plan_o.vendor = RxRemoteAccessNak;
          NakRemoteOperation: plan_o.vendor = RxRemoteOperationNak;
          default:            plan_o.vendor = RxBadResponse;
        endcase
        if (is_ack) plan_o.kind = NewsProgress;
        if (aeth.syndrome == NakSequence) plan_o.kind = NewsSequenceNak;
        if (aeth.syndrome[7:5] == SyndromeKindRnr) plan_o.kind = NewsRnrNak;
      end else begin
        job_o.offset = offset;
        ends         = left <= 32'(mtu_bytes(mtu_i));
        // A resumed read may start again with First or go on with Middle.
        fits = read_i.atomic ? packet_i.operation == AtomicAcknowledge && packet_i.length == '0
               : packet_i.operation != AtomicAcknowledge && packet_i.traits.last == ends &&
                 (packet_i.traits.first || state_i.reading) && packet_i.padded &&
                 packet_i.length == (ends ? 13'(left) : mtu_bytes(mtu_i));
        if (!has_read || distance != to_read || !is_ack || !fits) begin
          plan_o.kind   = NewsFatal;
          plan_o.vendor = RxBadResponse;
        end else begin
          job_o.needs_wqe = 1'b1;
          job_o.check_psn = 1'b1;
          job_o.psn       = read_i.psn;
          job_o.literal   = read_i.atomic;
          if (read_i.length != '0) job_o.place = PlaceScatter;
        end
      end
    end
  end

  function automatic vendor_e scatter_error(problem_e problem);
    case (problem)
      ProblemNoWqe:    return RxNoWqe;
      ProblemBadWqe:   return RxMalformedWqe;
      ProblemOverflow: return RxReadLengthMismatch;
      ProblemKey:      return RxSgeInvalid;
      ProblemRights:   return RxSgeRights;
      ProblemRange:    return RxSgeRange;
      ProblemFault:    return PageFaultFailed;
      default:         return RxBusError;
    endcase
  endfunction

  always_comb begin
    state_o   = state_i;
    effects_o = '0;
    if (settle_i && result_i.problem != ProblemIgnored) begin
      effects_o.has_news = 1'b1;
      effects_o.news     = plan_i;
      if (result_i.problem == ProblemFault && !state_i.fault.failed) begin
        effects_o.news.kind = NewsFault;
        effects_o.faulted   = 1'b1;
        state_o.fault.open  = 1'b1;
      end else if (result_i.problem != ProblemNone) begin
        effects_o.news.kind   = NewsFatal;
        effects_o.news.vendor = scatter_error(result_i.problem);
      end else if (result_i.has_wqe) begin
        effects_o.takes_wqe       = packet_i.traits.last;
        effects_o.news.unacked    = packet_i.psn + 24'd1;
        effects_o.news.reads_done = state_i.reads_done + read_count_t'(packet_i.traits.last);
        state_o.reading           = !packet_i.traits.last;
        state_o.fault.failed      = 1'b0;
      end
      state_o.unacked    = effects_o.news.unacked;
      state_o.reads_done = effects_o.news.reads_done;
      state_o.stopped    = effects_o.news.kind == NewsFatal;
    end
  end
endmodule
