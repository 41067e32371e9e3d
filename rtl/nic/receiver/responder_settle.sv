// From how a request went: the responder's next state, its reply, its CQE and its event.
// Combinational.
module responder_settle
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  // The request, its QP's state before it, and how its job went.
  input  logic             valid_i,
  input  rx_packet_t       packet_i,
  input  rx_config_t       config_i,
  input  responder_state_t state_i,
  input  pd_t              pd_i,
  input  logic             wqe_lost_i,  // the one that it holds has gone with its SRQ
  input  position_t        consumer_i,
  input  job_t             job_i,
  input  psn_t             psns_i,  // that it takes
  input  result_t          result_i,

  // The outcome. Without valid_i nothing changes.
  output responder_state_t state_o,
  output effects_t         effects_o,
  output logic             dropped_o  // a UC or UD packet
);
  typedef struct packed {
    logic [7:0]    nak;     // 0: the problem is not fatal
    vendor_error_e vendor;  // for a receive WQE that is in use
    event_type_e   raise;   // otherwise
  } penalty_t;

  traits_t t;
  reth_t reth;
  deth_t deth;
  responder_state_t s;
  effects_t e;
  penalty_t penalty;
  logic reliable;

  assign t        = packet_i.traits;
  assign reth     = packet_i.extension.reth;
  assign deth     = packet_i.extension.deth;
  assign reliable = config_i.service == ServiceRc;

  function automatic penalty_t refused_key(vendor_error_e local_key, vendor_error_e remote_key);
    if (t.send) return '{NakRemoteOperation, local_key, EventQpFatal};
    return '{reliable ? NakRemoteAccess : '0, remote_key, EventAccessError};
  endfunction

  function automatic penalty_t penalty_for(problem_e problem);
    logic [7:0] invalid;
    invalid = reliable ? NakInvalidRequest : '0;
    case (problem)
      ProblemSequence, ProblemNotPermitted, ProblemSrq:
                         return '{invalid, VendorRxInvalidRequest, EventRequestError};
      ProblemResources:  return '{invalid, VendorRxInvalidRequest, EventAccessError};
      ProblemLength:     return '{invalid, t.send ? VendorRxPacketLength : VendorRxInvalidRequest,
                                  EventAccessError};
      ProblemOverflow:   return '{NakInvalidRequest, VendorRxMessageOverflow, EventRequestError};
      ProblemBadWqe:     return '{NakRemoteOperation, VendorRxMalformedWqe, EventQpFatal};
      ProblemBus:        return '{NakRemoteOperation, VendorRxBusError, EventQpFatal};
      ProblemInvalidate: return '{NakRemoteAccess, VendorRxRkeyInvalid, EventAccessError};
      ProblemKey:        return refused_key(VendorRxSgeInvalid, VendorRxRkeyInvalid);
      ProblemRights:     return refused_key(VendorRxSgeRights, VendorRxRkeyRights);
      ProblemRange:      return refused_key(VendorRxSgeRange, VendorRxRkeyRange);
      ProblemFault:      return state_i.fault.failed
                                ? refused_key(VendorPageFaultFailed, VendorRxRkeyInvalid) : '0;
      default:           return '0;
    endcase
  endfunction

  always_comb begin
    s         = state_i;
    e         = '0;
    penalty   = '0;
    dropped_o = 1'b0;
    if (valid_i) begin
      penalty    = penalty_for(result_i.problem);
      e.uses_wqe = result_i.has_wqe || (state_i.holds_wqe && !wqe_lost_i);
      e.response = '{
        kind: RespondNothing, psn: packet_i.psn, msn: state_i.msn, syndrome: SyndromeAck,
        atomic: t.atomic, pd: pd_i, va: reth.va, key: reth.key,
        length: t.atomic ? 32'd8 : t.read ? reth.length : '0
      };
      if (state_i.announce && config_i.service != ServiceUd) e.raise = EventEstablished;
      s.announce = 1'b0;

      if (result_i.problem == ProblemNone) begin
        s.expected     = packet_i.psn + psns_i;
        s.msn          = state_i.msn + 24'(t.last);
        s.nak_sent     = 1'b0;
        s.fault.failed = 1'b0;
        s.message      = t.last ? MessageNone : t.send ? MessageSend : MessageWrite;
        s.received     = job_i.offset + 32'(packet_i.length);
        s.reads        = state_i.reads + read_count_t'(takes_read_slot(t));
        if (t.first) {s.va, s.key, s.length} = {reth.va, reth.key, reth.length};
        e.uses_wqe  = result_i.has_wqe;
        e.takes_wqe = result_i.has_wqe && !state_i.holds_wqe;
        if (result_i.has_wqe) s.holds_wqe = !t.last;
        if (e.takes_wqe) s.wqe = consumer_i;

        e.response.msn = s.msn;
        if (t.atomic) e.response.va = result_i.original;
        if (takes_read_slot(t)) e.response.kind = RespondRead;
        else if (packet_i.ack_request) e.response.kind = RespondAck;

        e.length    = s.received;
        e.immediate = packet_i.extension.immdt.value;
        if (job_i.with_grh) begin
          e.cqe       = t.immediate ? CqeDatagramImm : CqeDatagram;
          e.length    = 32'(packet_i.length) + 32'(GrhBytes);
          e.immediate = deth.immediate;
        end else if (t.send && t.last) begin
          e.cqe = t.immediate ? CqeSendImm : t.invalidate ? CqeSendInv : CqeSend;
        end else if (t.immediate) begin
          e.cqe = CqeWriteImm;
          if (t.first) e.immediate = reth.immediate;
        end
        if (!t.immediate && !t.invalidate) e.immediate = '0;

      end else if (penalty.nak != '0) begin
        e.response.kind     = RespondNak;
        e.response.syndrome = penalty.nak;
        e.cqe               = CqeError;
        e.takes_wqe         = result_i.has_wqe && !state_i.holds_wqe;
        e.vendor            = e.uses_wqe ? penalty.vendor : VendorFlushed;
        e.raise         = e.uses_wqe && !(result_i.problem inside {ProblemBadWqe, ProblemBus})
                          ? EventNone : penalty.raise;

      end else begin
        e.faulted = result_i.problem == ProblemFault && !state_i.fault.open && !state_i.fault.failed;
        if (e.faulted) s.fault_dropped = !reliable && !t.send;
        if (result_i.problem == ProblemFault) s.fault = '{open: !state_i.fault.failed, failed: 1'b0};
        if (!reliable) begin
          dropped_o = 1'b1;
          s.message = MessageNone;  // a half-filled WQE stays held for the next message
        end else if (result_i.problem == ProblemDuplicate) begin
          e.response.kind = takes_read_slot(t) ? RespondReplay : RespondRepeatedAck;
          if (e.response.kind == RespondRepeatedAck) e.response.psn = state_i.expected - 24'd1;
        end else if (result_i.problem != ProblemAhead || !state_i.nak_sent) begin
          s.nak_sent      = 1'b1;
          e.response.kind = RespondNak;
          e.response.psn  = state_i.expected;
          e.response.syndrome = result_i.problem == ProblemAhead ? NakSequence
                                                             : {SyndromeKindRnr, config_i.min_rnr_timer};
        end
      end
      if (!reliable) e.response.kind = RespondNothing;
    end
  end

  assign state_o   = s;
  assign effects_o = e;
endmodule
