// The requester's view of responses: which PSNs they acknowledge, where read data goes, and what
// sq_control must hear. Nothing acknowledges a read but its own data.
module completer
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,

  // The response and its QP's state. The job is valid with valid_i.
  input  logic             measure_i,  // at least a cycle before valid_i, on the same inputs
  input  logic             valid_i,
  input  rx_packet_t       packet_i,
  input  logic [2:0]       mtu_i,
  input  completer_state_t state_i,
  input  issued_t          issued_i,
  input  issued_read_t     read_i,  // the oldest that is outstanding
  output job_t             job_o,

  // The outcome, with settle_i. The plan is kept from start to settle, because the requester goes
  // on issuing meanwhile.
  output ack_event_t       plan_o,
  input  logic             settle_i,
  input  ack_event_t       plan_i,
  input  result_t          result_i,
  output completer_state_t state_o,
  output effects_t         effects_o
);
  aeth_t aeth;
  psn_t distance_q, to_read_q, covered_q, outstanding_q;
  logic [31:0] offset_q, left_q;
  logic is_ack;

  assign aeth   = packet_i.extension.aeth;
  assign is_ack = aeth.syndrome[7:5] == SyndromeKindAck || packet_i.operation == ReadMiddle;

  always_ff @(posedge clk_i) begin
    if (measure_i) begin
      distance_q    <= packet_i.psn - state_i.unacked;
      covered_q     <= packet_i.psn - state_i.unacked + 24'(is_ack && packet_i.operation == Acknowledge);
      to_read_q     <= state_i.reading ? '0 : read_i.psn - state_i.unacked;
      outstanding_q <= issued_i.end_psn - state_i.unacked;
      offset_q      <= bytes_in(packet_i.psn - read_i.psn, mtu_i);
      left_q        <= read_i.length - bytes_in(packet_i.psn - read_i.psn, mtu_i);
    end
  end

  always_comb begin
    logic has_read, ends, fits;
    job_o    = '0;
    plan_o   = '0;
    has_read = issued_i.reads != state_i.reads_done;
    ends     = 1'b0;
    fits     = 1'b0;
    if (valid_i) begin
      plan_o.reads_done = state_i.reads_done;
      plan_o.unacked    = state_i.unacked + covered_q;
      if (packet_i.operation != ReadMiddle) {plan_o.syndrome, plan_o.msn} = {aeth.syndrome, aeth.msn};

      if (state_i.stopped || state_i.fault.open || distance_q >= outstanding_q) begin
        job_o.problem = ProblemIgnored;
      end else if (has_read && covered_q > to_read_q) begin
        plan_o.kind    = AckImpliedNak;
        plan_o.unacked = state_i.unacked + to_read_q;
      end else if (packet_i.operation == Acknowledge) begin
        plan_o.kind = AckFatal;
        case (aeth.syndrome)
          NakInvalidRequest:  plan_o.vendor = VendorRxInvalidRequestNak;
          NakRemoteAccess:    plan_o.vendor = VendorRxRemoteAccessNak;
          NakRemoteOperation: plan_o.vendor = VendorRxRemoteOperationNak;
          default:            plan_o.vendor = VendorRxBadResponse;
        endcase
        if (is_ack) plan_o.kind = AckProgress;
        if (aeth.syndrome == NakSequence) plan_o.kind = AckSequenceNak;
        if (aeth.syndrome[7:5] == SyndromeKindRnr) plan_o.kind = AckRnrNak;
      end else begin
        job_o.offset = offset_q;
        ends         = left_q <= 32'(mtu_bytes(mtu_i));
        // A resumed read may start again with First or go on with Middle.
        fits = read_i.atomic ? packet_i.operation == AtomicAcknowledge && packet_i.length == '0
               : packet_i.operation != AtomicAcknowledge && packet_i.traits.last == ends &&
                 (packet_i.traits.first || state_i.reading) && packet_i.padded &&
                 packet_i.length == (ends ? 13'(left_q) : mtu_bytes(mtu_i));
        if (!has_read || distance_q != to_read_q || !is_ack || !fits) begin
          plan_o.kind   = AckFatal;
          plan_o.vendor = VendorRxBadResponse;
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

  function automatic vendor_error_e scatter_error(problem_e problem);
    case (problem)
      ProblemNoWqe:    return VendorRxNoWqe;
      ProblemBadWqe:   return VendorRxMalformedWqe;
      ProblemOverflow: return VendorRxReadLengthMismatch;
      ProblemKey:      return VendorRxSgeInvalid;
      ProblemRights:   return VendorRxSgeRights;
      ProblemRange:    return VendorRxSgeRange;
      ProblemFault:    return VendorPageFaultFailed;
      default:         return VendorRxBusError;
    endcase
  endfunction

  always_comb begin
    state_o   = state_i;
    effects_o = '0;
    if (settle_i && result_i.problem != ProblemIgnored) begin
      effects_o.has_ack_event = 1'b1;
      effects_o.ack_event     = plan_i;
      if (result_i.problem == ProblemFault && !state_i.fault.failed) begin
        effects_o.ack_event.kind = AckPageFault;
        effects_o.faulted        = 1'b1;
        state_o.fault.open       = 1'b1;
      end else if (result_i.problem != ProblemNone) begin
        effects_o.ack_event.kind   = AckFatal;
        effects_o.ack_event.vendor = scatter_error(result_i.problem);
      end else if (result_i.has_wqe) begin
        effects_o.takes_wqe            = packet_i.traits.last;
        effects_o.ack_event.unacked    = packet_i.psn + 24'd1;
        effects_o.ack_event.reads_done = state_i.reads_done + read_count_t'(packet_i.traits.last);
        state_o.reading                = !packet_i.traits.last;
        state_o.fault.failed           = 1'b0;
      end
      state_o.unacked    = effects_o.ack_event.unacked;
      state_o.reads_done = effects_o.ack_event.reads_done;
      state_o.stopped    = effects_o.ack_event.kind == AckFatal;
    end
  end
endmodule
