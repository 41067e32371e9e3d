// The requester's view of responses: which PSNs they acknowledge, where read data goes, and what
// sq_control must hear. Nothing acknowledges a read but its own data.
`include "prim_assert.svh"

module completer
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,

  // The response and its QP's state, which hold still through the steps.
  input  rx_packet_t       packet_i,
  input  logic [2:0]       mtu_i,
  input  completer_state_t state_i,
  input  issued_t          issued_i,
  input  issued_read_t     read_i,  // the oldest that is outstanding, from measure_read_i on

  // The steps, in this order. A plain ACK or NAK needs no fit_i. The job is zero without valid_i.
  input  logic             measure_i,
  input  logic             measure_read_i,
  input  logic             fit_i,
  input  logic             valid_i,
  output job_t             job_o,

  // The outcome. Without settle_i nothing changes.
  input  logic             settle_i,
  input  result_t          result_i,
  output completer_state_t state_o,
  output effects_t         effects_o
);
  aeth_t aeth;
  ack_event_t plan_q;
  psn_t distance_q, to_read_q, covered_q, outstanding_q;
  logic [31:0] offset_q, left_q;
  logic is_ack_q, has_read_q, stray_q, skips_read_q, fits_q, carries_data;

  assign aeth         = packet_i.extension.aeth;
  assign carries_data = !stray_q && !skips_read_q && packet_i.operation != Acknowledge;

  function automatic ack_event_t plan();
    ack_event_t p;
    p            = '0;
    p.reads_done = state_i.reads_done;
    p.unacked    = state_i.unacked + (skips_read_q ? to_read_q : covered_q);
    if (packet_i.operation != ReadMiddle) {p.syndrome, p.msn} = {aeth.syndrome, aeth.msn};
    if (skips_read_q) begin
      p.kind = AckImpliedNak;
    end else if (packet_i.operation == Acknowledge) begin
      p.kind = AckFatal;
      case (aeth.syndrome)
        NakInvalidRequest:  p.vendor = VendorRxInvalidRequestNak;
        NakRemoteAccess:    p.vendor = VendorRxRemoteAccessNak;
        NakRemoteOperation: p.vendor = VendorRxRemoteOperationNak;
        default:            p.vendor = VendorRxBadResponse;
      endcase
      if (is_ack_q) p.kind = AckProgress;
      if (aeth.syndrome == NakSequence) p.kind = AckSequenceNak;
      if (aeth.syndrome[7:5] == SyndromeKindRnr) p.kind = AckRnrNak;
    end else if (!fits_q) begin
      p.kind   = AckFatal;
      p.vendor = VendorRxBadResponse;
    end
    return p;
  endfunction

  always_ff @(posedge clk_i) begin
    if (measure_i) begin
      logic positive;
      positive = aeth.syndrome[7:5] == SyndromeKindAck;
      is_ack_q      <= positive || packet_i.operation == ReadMiddle;
      has_read_q    <= issued_i.reads != state_i.reads_done;
      distance_q    <= packet_i.psn - state_i.unacked;
      covered_q     <= packet_i.psn - state_i.unacked + 24'(positive && packet_i.operation == Acknowledge);
      outstanding_q <= issued_i.end_psn - state_i.unacked;
    end
    if (measure_read_i) begin
      psn_t to_read;
      to_read = state_i.reading ? '0 : read_i.psn - state_i.unacked;
      to_read_q    <= to_read;
      stray_q      <= state_i.stopped || state_i.fault.open || distance_q >= outstanding_q;
      skips_read_q <= has_read_q && covered_q > to_read;
      offset_q     <= bytes_in(packet_i.psn - read_i.psn, mtu_i);
      left_q       <= read_i.length - bytes_in(packet_i.psn - read_i.psn, mtu_i);
    end
    if (fit_i) begin
      logic ends, shaped;
      ends = left_q <= 32'(mtu_bytes(mtu_i));
      // A resumed read may start again with First or go on with Middle.
      shaped = read_i.atomic ? packet_i.operation == AtomicAcknowledge && packet_i.length == '0
               : packet_i.operation != AtomicAcknowledge && packet_i.traits.last == ends &&
                 (packet_i.traits.first || state_i.reading) && packet_i.padded &&
                 packet_i.length == (packet_i.traits.last ? 13'(left_q) : mtu_bytes(mtu_i));
      fits_q <= shaped && has_read_q && is_ack_q && distance_q == to_read_q;
    end
    if (valid_i) plan_q <= plan();
  end

  always_comb begin
    job_o = '0;
    if (valid_i) begin
      job_o.offset    = offset_q;
      job_o.check_psn = 1'b1;
      job_o.psn       = read_i.psn;
      job_o.literal   = read_i.atomic;
      job_o.needs_wqe = carries_data && fits_q;
      if (stray_q) job_o.problem = ProblemIgnored;
      if (job_o.needs_wqe && (read_i.atomic || packet_i.length != '0)) job_o.place = PlaceScatter;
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
      effects_o.ack_event     = plan_q;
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

  `ASSERT(ReadDataIsTheNextExpected_A, !(settle_i && result_i.has_wqe) || packet_i.psn == state_i.unacked + to_read_q)
  `ASSERT(OnlyAnIssuedReadEnds_A, !effects_o.takes_wqe || has_read_q)
endmodule
