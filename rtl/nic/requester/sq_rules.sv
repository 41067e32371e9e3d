// The requester's rules: what one input does to a QP's state. Combinational.
module sq_rules
  import nic_pkg::*;
  import requester_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  // The QP, and which input it has.
  input  logic               valid_i,
  input  sq_input_e          input_i,
  input  cycles_t            time_i,
  input  sq_config_t         config_i,
  input  sq_state_t          state_i,
  input  logic               held_i,  // by a command, so that nothing is fetched

  // The inputs. Only the one that input_i names counts.
  input  sq_doorbell_t       doorbell_i,
  input  report_t            report_i,
  input  ack_event_t         ack_event_i,
  input  tx_status_t         tx_status_i,
  input  qp_error_t          qp_error_i,
  input  transport_command_t command_i,
  input  epoch_t             repair_epoch_i,
  input  psn_t               repair_psn_i,

  // The result, for sq_upkeep.
  output sq_step_t           step_o,
  output logic               fetch_o,
  output logic [4:0]         posted_o  // units that wait to be fetched, or 31 if there are more
);
  localparam logic [2:0] EndlessRnrRetry = 3'd7;

  sq_state_t s;
  sq_actions_t act;
  position_t posted;
  logic sending, progress, rewind, retry, gather_failed, out_of_retries, out_of_rnr_retries;
  vendor_error_e failure;

  function automatic vendor_error_e gather_error(translation_status_e status);
    case (status)
      TranslationBadKey:     return VendorTxKeyInvalid;
      TranslationBadRights:  return VendorTxKeyRights;
      TranslationBadRange:   return VendorTxKeyRange;
      TranslationPageAbsent: return VendorPageFaultFailed;
      default:               return VendorTxPayloadBusError;
    endcase
  endfunction

  always_comb begin
    s             = state_i;
    act           = '0;
    fetch_o       = 1'b0;
    posted        = 'x;
    posted_o      = 'x;
    sending       = state_i.state inside {QpRts, QpSqd};
    progress      = 1'b0;
    rewind        = 1'b0;
    retry         = 1'b0;
    gather_failed = 1'b0;
    failure       = VendorNone;
    {out_of_retries, out_of_rnr_retries} = 'x;

    if (valid_i) begin
      unique case (input_i)
        OnDoorbell:
        if (doorbell_i.arm) begin
          if (sending && !(s.armed && psn_before(s.armed_psn, doorbell_i.value[23:0]))) begin
            s.armed     = 1'b1;
            s.armed_psn = doorbell_i.value[23:0];
          end
        end else if (sending) begin
          if (((doorbell_i.value - s.producer) & (position_t'('1) << config_i.ring.log_units)) != '0) begin
            failure = VendorTxMisbehavingClient;
          end
          // Once all is acknowledged, its last turn says nothing about its next.
          if (s.sent.position == s.producer && s.unacked == s.sent.psn) s.bulk = 1'b0;
          s.producer = doorbell_i.value;
        end else if (s.state inside {QpInit, QpRtr}) begin
          failure = VendorTxInvalidState;
        end else if (s.state == QpError) begin
          s.producer = doorbell_i.value;  // there is now something to flush
        end

        OnTurn: begin
          s.queued    = held_i;
          act.enqueue = held_i;
          posted      = s.producer - s.fetched;
          posted_o    = posted >> 5 == '0 ? 5'(posted) : '1;
          fetch_o     = !held_i && may_fetch(state_i) && has_work(state_i);
          if (fetch_o) begin
            s.fetched = posted >> $clog2(ChunkUnits) == '0 ? s.producer : s.fetched + ChunkUnits;
            s.restart = 1'b0;
          end
        end

        // After a rewind the packet is sent again anyway.
        OnRepair:
        fetch_o = !held_i && sending && config_i.retry_count != '0 && repair_epoch_i == s.epoch &&
                  !psn_before(repair_psn_i, s.unacked);

        OnReport: begin
          // It has taken effect, and is not begun again if the QP has gone back meanwhile.
          if (sending && !report_i.dropped && report_i.stop == StopLocalDone &&
              (report_i.signaled || !config_i.cqe_per_request)) begin
            act.cqe = CqeLocalRequest;
          end
          if (sending && !report_i.dropped && report_i.epoch == s.epoch) begin
            s.bulk   = report_i.bulk;
            s.sent   = '{position: report_i.position, psn: report_i.psn};
            s.narrow = report_i.long_turn || report_i.stop != StopNone || s.silent;
            // One turn finds out whether the peer is back; gigabytes may be outstanding.
            if (s.silent && report_i.long_turn) s.waiting = WaitAcks;
            if (report_i.stop != StopNone) s.restart = 1'b1;
            if (report_i.stop != StopNone || position_before(s.fetched, report_i.position)) begin
              s.fetched = report_i.position;
            end
            unique case (report_i.stop)
              StopForRead:   if (report_i.reads_done == s.reads_done) s.waiting = WaitRead;
              StopForAcks:   s.waiting = WaitAcks;
              StopDrained:   s.waiting = WaitDrained;
              StopError: begin
                s.waiting = WaitToFail;
                s.vendor  = report_i.vendor;
              end
              default: ;
            endcase
          end
        end

        OnAckEvent:
        if (ack_event_i.kind == AckRxStopped) begin
          s.rx_stopped = 1'b1;
          act.to_error = s.state != QpError;
          if (!config_i.cqe_per_request) act.cqe = CqeError;
        end else if (ack_event_i.kind == AckFaultResumed) begin
          s.response_fault = 1'b0;
        end else if (sending) begin
          progress = ack_event_i.unacked != s.unacked;
          if (ack_event_i.reads_done != s.reads_done && s.waiting == WaitRead) s.waiting = WaitNone;
          s.unacked    = ack_event_i.unacked;
          s.reads_done = ack_event_i.reads_done;
          s.msn        = ack_event_i.msn;
          s.syndrome   = ack_event_i.syndrome;
        end

        OnTxStatus:
        if (sending && tx_status_i.miss.status == TranslationOk) begin
          progress  = 1'b1;
          s.unacked = tx_status_i.psn + 24'd1;
          if (tx_status_i.signaled) act.cqe = CqeDatagram;
        end else if (sending && (tx_status_i.epoch != s.epoch || psn_before(tx_status_i.psn, s.unacked))) begin
          // The QP has gone back since, and must not skip what lay before this packet. Or this is a
          // resend of what has completed meanwhile, whose buffer may be gone.
          rewind = 1'b1;
        end else if (sending) begin
          rewind              = 1'b1;
          act.fault           = tx_status_i.miss.status == TranslationPageAbsent &&
                                !s.gather_fault.failed;
          gather_failed       = !act.fault;
          s.gather_fault.open = act.fault;
          s.vendor            = gather_error(tx_status_i.miss.status);
        end

        OnTimer:
        if (s.timing && time_i >= s.deadline) begin
          s.timing  = 1'b0;
          s.silent  = s.waiting != WaitRnr;
          s.waiting = WaitNone;
          s.narrow  = 1'b1;
          if (s.early) begin
            // As after a time-out, but it uses up no retry.
            act.resent_early = 1'b1;
            rewind           = 1'b1;
            s.retrying       = 1'b1;
            s.resent_early   = 1'b1;
            s.backoff        = state_i.backoff + 4'd1;
          end else if (s.silent) begin
            act.timed_out = 1'b1;
            retry         = 1'b1;
            s.backoff     = NoMoreEarlyResends;
          end
        end

        OnQpError: begin
          act.to_error = !(s.state inside {QpReset, QpError});
          act.raise    = qp_error_i.raise;
        end

        OnCommand:
        if (command_i.op == OpResume) begin
          if (command_i.fault_side == FaultGather && s.gather_fault.open) begin
            s.gather_fault = '{open: 1'b0, failed: command_i.fault_failed};
          end
        end else if (command_i.op == OpSetQp) begin
          if ((command_i.set_state && command_i.state == QpReset) ||
              (command_i.start_send && s.state != QpError)) begin
            // The QP may still stand in the turn queue, and its packets in the pipeline.
            s        = '0;
            s.state  = state_i.state == QpSqe ? QpRts : state_i.state;
            s.queued = state_i.queued;
            s.epoch  = state_i.epoch;
            if (command_i.start_send) begin
              s.producer   = command_i.send_position;
              s.checkpoint = command_i.send_position;
              s.unacked    = command_i.send_psn;
              s.candidate  = '{position: command_i.send_position, psn: command_i.send_psn};
            end
            rewind    = 1'b1;
            act.reset = 1'b1;
          end
          if (command_i.set_state && command_i.state == QpError) begin
            act.to_error = !(s.state inside {QpReset, QpError});
            act.raise    = command_i.notify ? EventQpFatal : EventNone;
          end else if (command_i.set_state &&
                       (command_i.state == QpReset || !(s.state inside {QpError, QpSqe}))) begin
            if (command_i.state != s.state) begin
              s.draining     = command_i.state == QpSqd;
              s.tell_drained = command_i.notify;
              if (s.waiting == WaitDrained) s.waiting = WaitNone;
            end
            s.state = command_i.state;
          end
        end
      endcase

      // Counted from the stored state, so that the arithmetic need not wait for `progress`.
      out_of_retries     = progress ? config_i.retry_count == '0 : state_i.retries >= config_i.retry_count;
      out_of_rnr_retries = progress ? config_i.rnr_retry == '0 : state_i.rnr_retries >= config_i.rnr_retry;
      if (progress) begin
        s.retries             = '0;
        s.rnr_retries         = '0;
        s.retrying            = 1'b0;
        s.probing             = 1'b0;
        s.silent              = 1'b0;
        s.resent_early        = 1'b0;
        s.gather_fault.failed = 1'b0;
      end

      // NAKs, after the progress that they imply. While a retry is under way or the QP is held,
      // they speak of packets that will be sent again anyway.
      if (input_i == OnAckEvent && sending) begin
        unique case (ack_event_i.kind)
          AckSequenceNak, AckImpliedNak: begin
            retry           = !s.retrying && s.waiting != WaitRnr && !s.gather_fault.open;
            act.implied_nak = retry && ack_event_i.kind == AckImpliedNak;
            if (retry) s.backoff = '0;  // packets are being lost, not delayed
          end
          AckRnrNak:
          if (s.waiting != WaitRnr) begin
            // The answer to an early resend is not counted.
            if (!state_i.resent_early) begin
              if (config_i.rnr_retry != EndlessRnrRetry && out_of_rnr_retries) failure = VendorRxRnrNak;
              s.rnr_retries = progress ? 3'd1 : state_i.rnr_retries + 3'd1;
            end
            rewind         = 1'b1;
            s.retries      = '0;  // the peer is alive
            s.retrying     = 1'b0;
            s.resent_early = 1'b0;
            s.probing      = 1'b1;
            s.waiting      = WaitRnr;
            s.timing       = 1'b1;
            act.set_timer  = 1'b1;
          end
          AckFatal: failure = ack_event_i.vendor;
          AckPageFault: begin
            rewind           = 1'b1;
            s.response_fault = 1'b1;
            s.retrying       = 1'b1;
          end
          default: ;
        endcase
      end

      if (retry) begin
        if (out_of_retries) failure = VendorTxRetryLimit;
        rewind     = 1'b1;
        s.retries  = progress ? 3'd1 : state_i.retries + 3'd1;
        s.retrying = 1'b1;
      end
    end
  end

  assign step_o = '{
    state: s, actions: act, progress: progress, rewind: rewind, gather_failed: gather_failed,
    failed_psn: tx_status_i.message_psn, failure: failure, was_timing: state_i.timing,
    was_unacked: state_i.unacked, listed: sending && input_i == OnReport && report_i.listed
  };
endmodule
