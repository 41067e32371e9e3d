// Owns the requester's state, in five stages: pick an input; read its QP's state; sq_rules; compare
// the new cursors; sq_upkeep and the write. It takes an input a cycle. The write is forwarded to the
// read, so one QP can have one every third cycle. An input holds still until it is done. Nothing here
// waits for the transmit pipeline: a QP's turn comes only when its chunk has room.
`include "prim_assert.svh"

module sq_control
  import nic_pkg::*;
  import requester_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  cycles_t            time_i,
  output logic               idle_o,
  output cycles_t            deadline_o,

  // A command that changes a QP holds its turns, and later its doorbells and its timer.
  input  target_t            hold_turns_i,
  input  logic               hold_doorbells_i,
  input  target_t            target_i,  // held from the cycle after hold_doorbells_i
  output logic               has_target_o,

  // Inputs, each held until done: doorbells, the executor's reports, the receiver's ACK events, the
  // framer's status, the reply server's QP errors, packets that the peer misses, and commands.
  input  logic               doorbell_valid_i,
  output logic               doorbell_done_o,
  input  sq_doorbell_t       doorbell_i,
  input  logic               report_valid_i,
  output logic               report_done_o,
  input  report_t            report_i,
  input  logic               ack_event_valid_i,
  output logic               ack_event_done_o,
  input  qp_t                ack_event_qp_i,
  input  ack_event_t         ack_event_i,
  input  logic               tx_status_valid_i,
  output logic               tx_status_done_o,
  input  tx_status_t         tx_status_i,
  input  logic               qp_error_valid_i,
  output logic               qp_error_done_o,
  input  qp_error_t          qp_error_i,
  input  logic               repair_valid_i,
  output logic               repair_done_o,
  input  sent_packet_t       repair_i,
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output transport_reply_t   reply_o,
  input  logic               configure_i,

  // Orders: chunks to fetch, held until ready; new epochs; and QPs that the receiver must stop.
  output logic               fetch_valid_o,
  input  logic               fetch_ready_i,
  output fetch_t             fetch_o,
  output epoch_update_t      epoch_o,
  output logic               rx_stop_valid_o,  // a QP stops once, so a queue for all of them has room
  output qp_error_t          rx_stop_o,

  // While pacing_i holds, a QP that wants a turn joins its line only once the rate limiter lets it.
  input  logic               pacing_i,
  output turn_t              turn_wanted_o,
  input  turn_t              turn_allowed_i,

  // Results for sq_completions, and page faults. Each is valid only while both have room.
  input  logic               outputs_room_i,
  output logic               result_valid_o,
  output sq_result_t         result_o,
  output logic               fault_valid_o,
  output page_fault_t        fault_o,

  // Counters: one-cycle pulses.
  output logic               timed_out_o,
  output logic               resent_early_o,
  output logic               implied_nak_o,
  output logic               failed_o
);
  localparam int Inputs = 9;

  logic clk;
  cycles_t time_q;  // keeps the input out of the combinational logic
  timing_t timing;
  logic [$clog2(NumQps):0] timers;
  logic [Inputs-1:0] offered, inside_q, ruled_done_q, applied_done_q, done;
  logic [3:0] chosen;
  logic chosen_valid, picked_q, ruling_q, comparing_q, valid_q, pick, take, advance, apply;
  logic finished_by_rules, compared_late_q, deferred, compared_deferred_q, deferred_q, fetches;
  sq_input_e picked_input_q, ruled_input_q, compared_input_q, input_q;
  qp_t picked_qp_q, ruled_qp_q, compared_qp_q, qp_q, turn_qp, expired_qp;
  logic turn_valid, turn_bulk, ruled_bulk_q, turns_moving, turns_idle, expired_valid, timers_idle;
  sq_config_t cfg, compared_cfg_q, cfg_q;
  sq_step_t step, compared_step_q, step_q;
  sq_order_t order_q;
  sq_state_t state, next;
  sq_actions_t actions;
  logic [4:0] posted;

  // ---- Picking ----------------------------------------------------------------------------------

  sq_doorbell_t doorbell;
  logic doorbell_arriving, doorbell_valid, doorbells_moving, doorbells_idle, doorbell_first;

  sq_doorbells u_doorbells (
    .clk_i(clk), .rst_ni, .moving_o(doorbells_moving), .idle_o(doorbells_idle),
    .commanding_i(hold_doorbells_i || command_valid_i), .command_i, .before_command_o(doorbell_first),
    .in_valid_i(doorbell_valid_i), .in_ready_o(doorbell_done_o), .in_i(doorbell_i),
    .arriving_o(doorbell_arriving), .out_valid_o(doorbell_valid),
    .out_in_use_i(ruled_done_q[OnDoorbell]), .out_done_i(done[OnDoorbell]), .out_o(doorbell)
  );

  logic expiry_free_q, command_free_q;

  always_ff @(posedge clk) begin
    expiry_free_q  <= rst_ni && expired_valid && !done[OnTimer] && !is_target(target_i, expired_qp);
    command_free_q <= rst_ni && command_valid_i && !done[OnCommand] && !command_done_o && !doorbell_first;
  end

  always_comb begin
    offered[OnDoorbell] = doorbell_valid || doorbell_arriving;
    offered[OnTurn]     = turn_valid && !fetch_valid_o && !inside_q[OnRepair];
    offered[OnRepair]   = repair_valid_i && !fetch_valid_o && !inside_q[OnTurn];
    offered[OnReport]   = report_valid_i;
    offered[OnAckEvent] = ack_event_valid_i;
    offered[OnTxStatus] = tx_status_valid_i;
    offered[OnTimer]    = expiry_free_q;
    offered[OnQpError]  = qp_error_valid_i;
    offered[OnCommand]  = command_free_q;
    offered             = offered & ~inside_q;
  end

  // Doorbells go first. They then outrun the executor, so WQEs gather and a turn finds several. One
  // is inside for two cycles after it is picked, which leaves the others their chance.
  logic [3:0] other;
  logic other_valid;

  prim_arbiter #(.Inputs(Inputs)) u_arbiter (
    .clk_i(clk), .rst_ni, .request_i(offered & ~(Inputs'(1) << OnDoorbell)),
    .advance_i(pick && !offered[OnDoorbell]), .valid_o(other_valid), .index_o(other)
  );

  assign chosen_valid = offered[OnDoorbell] || other_valid;
  assign chosen       = offered[OnDoorbell] ? OnDoorbell : other;

  // The common inputs are let go after sq_rules. The others' owners rely on what they brought
  // about, or their fields go into a CQE or a fault.
  always_comb begin
    case (picked_input_q)
      OnDoorbell, OnTurn, OnRepair: finished_by_rules = 1'b1;
      OnReport:   finished_by_rules = report_i.stop == StopNone;
      OnAckEvent: finished_by_rules = ack_event_i.kind == AckProgress;
      OnTxStatus: finished_by_rules = !tx_status_i.signaled && tx_status_i.miss.status == TranslationOk;
      default:    finished_by_rules = 1'b0;
    endcase
  end

  assign advance  = !valid_q || outputs_room_i;
  assign apply    = valid_q && outputs_room_i;
  assign take     = picked_q && advance && !(ruling_q && ruled_qp_q == picked_qp_q) &&
                    !(comparing_q && compared_qp_q == picked_qp_q);
  assign pick     = chosen_valid && (!picked_q || take);
  assign done     = advance ? ruled_done_q | applied_done_q : '0;
  // The turn of a QP that is held changes nothing, and goes to the back of its line.
  assign deferred = ruled_done_q[OnTurn] && is_target(hold_turns_i, ruled_qp_q);

  always_ff @(posedge clk) begin
    time_q   <= time_i;
    inside_q <= inside_q & ~done | Inputs'(pick) << chosen;
    picked_q <= pick || (picked_q && !take);
    if (pick) begin
      picked_input_q <= sq_input_e'(chosen);
      unique case (sq_input_e'(other))
        OnTurn:     picked_qp_q <= turn_qp;
        OnReport:   picked_qp_q <= report_i.qp;
        OnAckEvent: picked_qp_q <= ack_event_qp_i;
        OnTxStatus: picked_qp_q <= tx_status_i.qp;
        OnTimer:    picked_qp_q <= expired_qp;
        OnQpError:  picked_qp_q <= qp_error_i.qp;
        OnRepair:   picked_qp_q <= repair_i.qp;
        default:    picked_qp_q <= qp_t'(command_i.index);
      endcase
      if (offered[OnDoorbell]) picked_qp_q <= doorbell_valid ? doorbell.qp : doorbell_i.qp;
    end
    if (take) begin
      ruled_input_q <= picked_input_q;
      ruled_qp_q    <= picked_qp_q;
      ruled_bulk_q  <= turn_bulk;
    end
    if (advance) begin
      ruling_q       <= take;
      comparing_q    <= ruling_q;
      valid_q        <= comparing_q;
      ruled_done_q   <= Inputs'(take && finished_by_rules) << picked_input_q;
      applied_done_q <= Inputs'(comparing_q && compared_late_q) << compared_input_q;
    end
    if (advance && comparing_q) begin
      input_q    <= compared_input_q;
      deferred_q <= compared_deferred_q;
      qp_q       <= compared_qp_q;
      cfg_q      <= compared_cfg_q;
      step_q     <= compared_step_q;
      order_q    <= order_of(compared_step_q);
    end
    if (advance && ruling_q) begin
      compared_input_q    <= ruled_input_q;
      compared_late_q     <= ruled_done_q == '0;
      compared_deferred_q <= deferred;
      compared_qp_q       <= ruled_qp_q;
      compared_cfg_q      <= cfg;
      compared_step_q     <= step;
    end
    if (!rst_ni) {inside_q, ruled_done_q, applied_done_q, picked_q, ruling_q, comparing_q, valid_q} <= '0;
  end

  // ---- Applying ---------------------------------------------------------------------------------

  prim_ram #(.T(sq_config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i(clk), .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.sq, command_i.qp.max_wqe_units,
                   command_i.qp.send_cq, command_i.qp.ack_timeout, command_i.qp.retry_count,
                   command_i.qp.rnr_retry, command_i.qp.cqe_per_request}),
    .read_i      (take),
    .read_addr_i (picked_qp_q),
    .data_o      (cfg)
  );

  prim_ram #(.T(sq_state_t), .Depth(NumQps)) u_states (
    .clk_i(clk), .rst_ni,
    .write_i(apply), .write_addr_i(qp_q), .write_data_i(next),
    .read_i (take),  .read_addr_i (picked_qp_q), .data_o(state)
  );

  sq_rules u_rules (
    .valid_i(ruling_q), .input_i(ruled_input_q), .config_i(cfg), .state_i(state), .time_i(time_q),
    .held_i(is_target(hold_turns_i, ruled_qp_q)), .doorbell_i(doorbell), .report_i, .ack_event_i,
    .tx_status_i, .qp_error_i, .repair_epoch_i(repair_i.epoch), .repair_psn_i(repair_i.psn),
    .command_i, .step_o(step), .fetch_o(fetches), .posted_o(posted)
  );

  resend_timer u_resend_timer (
    .clk_i(clk), .time_i(time_q), .timers_i(timers),
    .ruling_i(advance && ruling_q), .round_trip_i(state.round_trip), .sampled_at_i(state.sampled_at),
    .comparing_i(advance && comparing_q), .rnr_i(compared_step_q.state.waiting == WaitRnr),
    .rnr_code_i(compared_step_q.state.syndrome[4:0]), .backoff_i(compared_step_q.state.backoff),
    .ack_timeout_i(compared_cfg_q.ack_timeout), .retry_count_i(compared_cfg_q.retry_count),
    .timing_o(timing)
  );

  sq_upkeep u_upkeep (
    .valid_i(valid_q && !deferred_q), .timing_i(timing), .config_i(cfg_q), .step_i(step_q),
    .order_i(order_q), .state_o(next), .actions_o(actions)
  );

  // ---- Orders and results -----------------------------------------------------------------------

  logic applied_q, set_timer_q, was_timing_q, timing_q;
  qp_t timer_qp_q;
  cycles_t timer_deadline_q;

  turn_t joining;

  assign turn_wanted_o = '{valid: apply && actions.enqueue, bulk: step_q.state.bulk, qp: qp_q};
  assign joining       = pacing_i ? turn_allowed_i : turn_wanted_o;

  sq_turns u_turns (
    .clk_i(clk), .rst_ni, .moving_o(turns_moving), .idle_o(turns_idle),
    .enqueue_i(joining.valid), .enqueue_qp_i(joining.qp), .enqueue_bulk_i(joining.bulk),
    .ringing_i(doorbell_valid), .turn_valid_o(turn_valid), .turn_ready_i(take && picked_input_q == OnTurn),
    .turn_qp_o(turn_qp), .turn_bulk_o(turn_bulk), .turn_pending_i(inside_q[OnTurn] || fetch_valid_o),
    .bulk_started_i(fetch_valid_o && fetch_ready_i && fetch_o.chunk.bulk),
    .started_narrow_i(fetch_o.chunk.narrow),
    .bulk_ended_i(report_done_o && report_i.was_bulk), .ended_narrow_i(report_i.was_narrow)
  );

  qp_timers u_timers (
    .clk_i(clk), .rst_ni, .time_i(time_q), .deadline_o, .idle_o(timers_idle), .running_o(timers),
    .set_i(set_timer_q), .set_qp_i(timer_qp_q), .was_running_i(was_timing_q), .running_i(timing_q),
    .set_deadline_i(timer_deadline_q),
    .expired_valid_o(expired_valid), .expired_done_i(done[OnTimer]), .expired_qp_o(expired_qp)
  );

  always_ff @(posedge clk) begin
    if (fetch_ready_i) fetch_valid_o <= 1'b0;
    if (done[OnTurn]) begin
      logic [4:0] wanted;
      wanted = 5'(ChunkUnits) + cfg.max_wqe_units - 5'd1;
      fetch_valid_o <= fetches;
      fetch_o.chunk <= '{
        qp: ruled_qp_q, epoch: state.epoch, position: state.fetched, restart: state.restart,
        psn: state.sent.psn, unacked: state.unacked, reads_done: state.reads_done,
        draining: state.state == QpSqd, probing: state.probing, bulk: ruled_bulk_q,
        narrow: state.narrow, repair: 1'b0
      };
      fetch_o.ring       <= cfg.ring;
      fetch_o.owned      <= posted < 5'(ChunkUnits) ? posted : 5'(ChunkUnits);
      fetch_o.unit_count <= posted < wanted ? posted : wanted;
    end
    if (done[OnRepair]) begin
      fetch_valid_o <= fetches;
      fetch_o.chunk <= '{
        qp: ruled_qp_q, epoch: state.epoch, position: repair_i.position, restart: 1'b1, psn: repair_i.psn,
        unacked: state.unacked, reads_done: state.reads_done, draining: 1'b1, probing: 1'b1, bulk: 1'b0,
        narrow: 1'b0, repair: 1'b1
      };
      fetch_o.ring       <= cfg.ring;
      fetch_o.owned      <= 5'd1;
      fetch_o.unit_count <= cfg.max_wqe_units;
    end

    set_timer_q     <= apply && actions.set_timer;
    epoch_o.write   <= apply && (step_q.rewind || actions.failed || actions.to_error);
    rx_stop_valid_o <= apply && actions.to_error;
    timed_out_o     <= apply && actions.timed_out;
    resent_early_o  <= apply && actions.resent_early;
    implied_nak_o   <= apply && actions.implied_nak;
    failed_o        <= apply && actions.failed;
    if (apply) begin
      timer_qp_q       <= qp_q;
      was_timing_q     <= step_q.was_timing;
      timing_q         <= next.timing;
      timer_deadline_q <= next.deadline;
      epoch_o.qp       <= qp_q;
      epoch_o.epoch    <= next.epoch;
      epoch_o.reset    <= actions.reset;
      rx_stop_o        <= '{qp: qp_q, raise: actions.raise};
    end

    command_done_o <= done[OnCommand];
    if (done[OnCommand]) begin
      reply_o <= '{
        busy: 1'b0, state: next.state, draining: next.draining, send_psn: next.unacked, receive_psn: '0
      };
    end
    applied_q <= apply;
    if (!rst_ni) begin
      {fetch_valid_o, set_timer_q, epoch_o.write, rx_stop_valid_o} <= '0;
      {timed_out_o, resent_early_o, implied_nak_o, failed_o, command_done_o, applied_q} <= '0;
    end
  end

  // A result may be empty. Whether there is one must not wait for sq_upkeep.
  logic may_finish;

  assign may_finish = result_o.acked || step_q.actions.cqe != CqeNop || step_q.actions.reset ||
                      step_q.actions.to_error || order_q.fails || step_q.state.armed ||
                      step_q.state.draining || step_q.state.rx_stopped;

  always_comb begin
    result_o = '{
      qp: qp_q, cq: cfg_q.cq,
      acked: (step_q.progress || step_q.listed) && cfg_q.cqe_per_request && cfg_q.service == ServiceRc,
      acked_from: step_q.was_unacked, discard: actions.to_error || actions.reset, cqe: actions.cqe,
      vendor: next.vendor, psn: next.unacked, sequence_number: next.msn, syndrome: next.syndrome,
      position: cfg_q.cqe_per_request ? next.checkpoint : '0, drained: actions.drained
    };
    if (actions.cqe == CqeDatagram) begin
      result_o.psn      = tx_status_i.psn;
      result_o.position = tx_status_i.wqe;
    end else if (actions.cqe == CqeLocalRequest) begin
      result_o.psn             = report_i.psn;
      result_o.sequence_number = report_i.ssn;
    end
  end

  always_comb begin
    fault_o = '0;
    if (step_q.actions.fault) begin
      fault_o.qp        = qp_q;
      fault_o.side      = FaultGather;
      fault_o.in_wqe    = 1'b1;
      fault_o.wqe       = tx_status_i.wqe;
      fault_o.key       = tx_status_i.miss.key;
      fault_o.va        = tx_status_i.miss.va;
      fault_o.length    = tx_status_i.miss.span;
      fault_o.committed = tx_status_i.miss.committed;
    end
  end

  assign report_done_o    = done[OnReport];
  assign ack_event_done_o = done[OnAckEvent];
  assign tx_status_done_o = done[OnTxStatus];
  assign qp_error_done_o  = done[OnQpError];
  assign repair_done_o    = done[OnRepair];
  assign result_valid_o   = apply && may_finish && !deferred_q;
  assign fault_valid_o    = apply && step_q.actions.fault;

  // The target's turns do nothing, and go on for as long as it is held.
  assign has_target_o = doorbell_first || (expiry_free_q && expired_qp == target_i.qp) ||
                        (picked_q && picked_input_q != OnTurn && picked_qp_q == target_i.qp) ||
                        (ruling_q && ruled_input_q != OnTurn && ruled_qp_q == target_i.qp) ||
                        (comparing_q && !compared_deferred_q && compared_qp_q == target_i.qp) ||
                        (valid_q && !deferred_q && qp_q == target_i.qp) ||
                        (rx_stop_valid_o && rx_stop_o.qp == target_i.qp);

  logic busy;

  assign busy   = picked_q || ruling_q || comparing_q || valid_q || applied_q || command_valid_i || !timers_idle;
  assign idle_o = !busy && turns_idle && doorbells_idle && !fetch_valid_o;

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(offered != '0 || busy || doorbells_moving || turns_moving || fetch_ready_i || configure_i ||
              turn_allowed_i.valid || time_i >= deadline_o)
  );

  `ASSERT(FetchIsNotOverwritten_A, !(done[OnTurn] || done[OnRepair]) || !fetch_valid_o)
  `ASSERT(HeldQpFetchesNothing_A, !(deferred && fetches))
  `ASSERT(DoorbellKeepsItsQp_A, !ruled_done_q[OnDoorbell] || doorbell.qp == ruled_qp_q)
  `ASSERT(InputIsHeldUntilDone_A, (!inside_q[OnReport] || report_valid_i) &&
                                  (!inside_q[OnAckEvent] || ack_event_valid_i) &&
                                  (!inside_q[OnTxStatus] || tx_status_valid_i) &&
                                  (!inside_q[OnQpError] || qp_error_valid_i) &&
                                  (!inside_q[OnCommand] || command_valid_i))
  `ASSERT(StatusIsStillThere_A, !(valid_q && (step_q.actions.fault || step_q.actions.cqe == CqeDatagram)) ||
                                (input_q == OnTxStatus && applied_done_q[OnTxStatus]))
  `ASSERT(SentDatagramIsProgress_A, !(valid_q && step_q.actions.cqe == CqeDatagram) || step_q.progress)
  `ASSERT(NoResultIsLost_A,
          !apply || may_finish || !(result_o.discard || actions.drained || actions.cqe != CqeNop))
  `ASSERT(OneErrorCqe_A,
          !(apply && actions.cqe == CqeError && cfg_q.cqe_per_request) || !step_q.state.error_reported)
  `ASSERT(NoEarlyResendInAnRnrWait_A, !(apply && next.waiting == WaitRnr) || !next.early)
  `ASSERT(StoppedQpIsInError_A, !apply || !next.rx_stopped || next.state == QpError)
endmodule
