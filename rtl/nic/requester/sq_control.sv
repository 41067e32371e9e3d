// Owns the requester's state, in five stages: pick an input; read its QP's state; sq_rules; compare
// the new cursors; sq_upkeep and the write. It takes an input a cycle, or every third cycle for one
// QP. An input holds still until it is done. Nothing here waits for the transmit pipeline: a QP's
// turn comes only when its chunk has room.
`include "prim_assert.svh"

module sq_control
  import nic_pkg::*;
  import requester_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  cycles_t            time_i,
  input  logic               hold_turns_i,
  input  logic               hold_doorbells_i,  // and timers
  output logic               busy_o,
  output logic               fetching_o,
  output logic               idle_o,
  output cycles_t            deadline_o,

  // Inputs, each held until done: doorbells, the executor's reports, the receiver's ACK events, the
  // framer's status, the reply server's QP errors, and commands.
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
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output transport_reply_t   reply_o,
  input  logic               configure_i,

  // Orders: chunks to fetch, new epochs, and QPs that the receiver must stop.
  output logic               fetch_valid_o,
  input  logic               fetch_room_i,
  output fetch_t             fetch_o,
  output epoch_update_t      epoch_o,
  output logic               rx_stop_valid_o,  // a QP stops once, so a queue for all of them has room
  output qp_error_t          rx_stop_o,

  // Results for sq_completions, and page faults. Each is valid only while both have room.
  input  logic               outputs_room_i,
  output logic               result_valid_o,
  output sq_result_t         result_o,
  output logic               fault_valid_o,
  output page_fault_t        fault_o,

  // Counters: one-cycle pulses.
  output logic               timed_out_o,
  output logic               implied_nak_o,
  output logic               failed_o
);
  localparam int Inputs = 8;

  logic clk;
  cycles_t time_q;  // keeps the input out of the combinational logic
  logic [Inputs-1:0] offered, inside_q, done;
  logic [2:0] chosen;
  logic chosen_valid, picked_q, ruling_q, comparing_q, valid_q, pick, take, advance, apply;
  logic finished_by_rules, held_q, compared_held_q;
  sq_input_e picked_input_q, ruled_input_q, compared_input_q, input_q;
  qp_t picked_qp, ruled_qp_q, compared_qp_q, qp_q, turn_qp, expired_qp;
  logic turn_valid, turn_room, expired_valid, timers_idle;
  sq_config_t cfg, compared_cfg_q, cfg_q;
  sq_step_t step, compared_step_q, step_q;
  sq_order_t order_q;
  sq_state_t state, next;
  sq_actions_t actions;
  logic [4:0] owned;

  // While a QP's doorbells keep coming its turn waits, up to a chunk's worth, because a turn and its
  // report cost as much for one WQE as for eight.
  logic [2:0] batched_q;
  logic batching;

  assign batching = doorbell_valid_i && doorbell_i.qp == turn_qp && batched_q != '1;

  always_ff @(posedge clk) begin
    if (!rst_ni || done[OnTurn]) batched_q <= '0;
    else if (done[OnDoorbell] && turn_valid && batching) batched_q <= batched_q + 3'd1;
  end

  always_comb begin
    offered[OnDoorbell] = doorbell_valid_i && !hold_doorbells_i;
    offered[OnTurn]     = turn_valid && fetch_room_i && !hold_turns_i && !batching;
    offered[OnReport]   = report_valid_i;
    offered[OnAckEvent] = ack_event_valid_i;
    offered[OnTxStatus] = tx_status_valid_i;
    offered[OnTimer]    = expired_valid && !hold_doorbells_i;
    offered[OnQpError]  = qp_error_valid_i;
    offered[OnCommand]  = command_valid_i;
    offered             = offered & ~inside_q;
  end

  prim_arbiter #(.Inputs(Inputs)) u_arbiter (
    .clk_i(clk), .rst_ni, .request_i(offered), .advance_i(pick), .valid_o(chosen_valid),
    .index_o(chosen)
  );

  always_comb begin
    unique case (picked_input_q)
      OnDoorbell: picked_qp = doorbell_i.qp;
      OnTurn:     picked_qp = turn_qp;
      OnReport:   picked_qp = report_i.qp;
      OnAckEvent: picked_qp = ack_event_qp_i;
      OnTxStatus: picked_qp = tx_status_i.qp;
      OnTimer:    picked_qp = expired_qp;
      OnQpError:  picked_qp = qp_error_i.qp;
      OnCommand:  picked_qp = qp_t'(command_i.index);
    endcase
  end

  // The common inputs are let go after sq_rules. The others' owners rely on what they brought
  // about, or their fields go into a CQE or a fault.
  always_comb begin
    case (ruled_input_q)
      OnDoorbell, OnTurn: finished_by_rules = 1'b1;
      OnReport:           finished_by_rules = report_i.stop == StopNone;
      OnAckEvent:         finished_by_rules = ack_event_i.kind == AckProgress;
      OnTxStatus:         finished_by_rules = !tx_status_i.signaled &&
                                              tx_status_i.miss.status == TranslationOk;
      default:            finished_by_rules = 1'b0;
    endcase
  end

  assign advance = !valid_q || outputs_room_i;
  assign apply   = valid_q && outputs_room_i;
  assign take    = picked_q && advance && !(ruling_q && ruled_qp_q == picked_qp) &&
                   !(comparing_q && compared_qp_q == picked_qp);
  assign pick    = chosen_valid && (!picked_q || take);
  assign done    = Inputs'(advance && ruling_q && finished_by_rules) << ruled_input_q |
                   Inputs'(apply && held_q) << input_q;

  always_ff @(posedge clk) begin
    time_q   <= time_i;
    inside_q <= inside_q & ~done | Inputs'(pick) << chosen;
    picked_q <= pick || (picked_q && !take);
    if (pick) picked_input_q <= sq_input_e'(chosen);
    if (take) begin
      ruled_input_q <= picked_input_q;
      ruled_qp_q    <= picked_qp;
    end
    if (advance) begin
      ruling_q    <= take;
      comparing_q <= ruling_q;
      valid_q     <= comparing_q;
    end
    if (advance && comparing_q) begin
      input_q <= compared_input_q;
      held_q  <= compared_held_q;
      qp_q    <= compared_qp_q;
      cfg_q   <= compared_cfg_q;
      step_q  <= compared_step_q;
      order_q <= order_of(compared_step_q.state, compared_step_q.failed_psn);
    end
    if (advance && ruling_q) begin
      compared_input_q <= ruled_input_q;
      compared_held_q  <= !finished_by_rules;
      compared_qp_q    <= ruled_qp_q;
      compared_cfg_q   <= cfg;
      compared_step_q  <= step;
    end
    if (!rst_ni) {inside_q, picked_q, ruling_q, comparing_q, valid_q} <= '0;
  end

  prim_ram #(.T(sq_config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i(clk), .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.sq, command_i.qp.max_wqe_units,
                   command_i.qp.send_cq, command_i.qp.ack_timeout, command_i.qp.retry_count,
                   command_i.qp.rnr_retry, command_i.qp.cqe_per_request}),
    .read_i      (take),
    .read_addr_i (picked_qp),
    .data_o      (cfg)
  );

  prim_ram #(.T(sq_state_t), .Depth(NumQps)) u_states (
    .clk_i(clk), .rst_ni,
    .write_i(apply), .write_addr_i(qp_q), .write_data_i(next),
    .read_i (take),  .read_addr_i (picked_qp), .data_o(state)
  );

  sq_rules u_rules (
    .valid_i  (ruling_q),
    .input_i  (ruled_input_q),
    .config_i (cfg),
    .state_i  (state),
    .time_i(time_q), .doorbell_i, .report_i, .ack_event_i, .tx_status_i, .qp_error_i, .command_i,
    .step_o   (step),
    .owned_o  (owned)
  );

  sq_upkeep u_upkeep (
    .valid_i(valid_q), .time_i(time_q), .config_i(cfg_q), .step_i(step_q), .order_i(order_q),
    .state_o(next), .actions_o(actions)
  );

  prim_fifo #(.T(qp_t), .Depth(2 * NumQps)) u_turns (
    .clk_i(clk), .rst_ni,
    .in_valid_i (apply && actions.enqueue),
    .in_ready_o (turn_room),
    .in_i       (qp_q),
    .out_valid_o(turn_valid),
    .out_ready_i(done[OnTurn]),
    .out_o      (turn_qp)
  );

  qp_timers u_timers (
    .clk_i(clk), .rst_ni, .time_i(time_q), .deadline_o,
    .idle_o         (timers_idle),
    .set_i          (apply && actions.set_timer),
    .set_qp_i       (qp_q),
    .was_running_i  (step_q.was_timing),
    .running_i      (next.timing),
    .set_deadline_i (next.deadline),
    .expired_valid_o(expired_valid),
    .expired_done_i (done[OnTimer]),
    .expired_qp_o   (expired_qp)
  );

  always_comb begin
    position_t posted, wanted;
    fetch_o = 'x;
    posted  = state.producer - state.fetched;
    wanted  = ChunkUnits + 27'(cfg.max_wqe_units) - 27'd1;
    if (owned != '0) begin
      fetch_o.chunk = '{
        qp: ruled_qp_q, epoch: state.epoch, position: state.fetched, owned: owned,
        restart: state.restart, psn: state.sent.psn, unacked: state.unacked,
        reads_done: state.reads_done, draining: state.state == QpSqd, probing: state.probing
      };
      fetch_o.ring       = cfg.ring;
      fetch_o.unit_count = 5'(posted < wanted ? posted : wanted);
    end
  end

  // A result may be empty. Whether there is one must not wait for sq_upkeep, the deepest logic here.
  logic may_finish;

  assign may_finish = result_o.acked || step_q.actions.cqe != CqeNop || step_q.actions.reset ||
                      step_q.actions.to_error || step_q.failure != VendorNone || step_q.gather_failed ||
                      step_q.state.waiting == WaitToFail || step_q.state.armed ||
                      step_q.state.draining || step_q.state.rx_stopped;

  always_comb begin
    result_o = '{
      qp: qp_q, cq: cfg_q.cq,
      acked: step_q.progress && cfg_q.cqe_per_request && cfg_q.service == ServiceRc,
      acked_from: step_q.was_unacked, discard: actions.to_error || actions.reset, cqe: actions.cqe,
      vendor: next.vendor, psn: next.unacked, sequence_number: next.msn, syndrome: next.syndrome,
      position: cfg_q.cqe_per_request ? next.checkpoint : '0, drained: actions.drained
    };
    // Only sq_rules asks for these two.
    if (step_q.actions.cqe == CqeDatagram) begin
      result_o.psn      = tx_status_i.psn;
      result_o.position = tx_status_i.wqe;
    end else if (step_q.actions.cqe == CqeLocalRequest) begin
      result_o.psn             = report_i.psn;
      result_o.sequence_number = report_i.ssn;
    end
  end

  always_comb begin
    fault_o = '0;
    if (actions.fault) begin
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

  assign doorbell_done_o  = done[OnDoorbell];
  assign report_done_o    = done[OnReport];
  assign ack_event_done_o = done[OnAckEvent];
  assign tx_status_done_o = done[OnTxStatus];
  assign qp_error_done_o  = done[OnQpError];
  assign command_done_o   = done[OnCommand];
  assign reply_o = '{
    busy: 1'b0, state: next.state, draining: next.draining, send_psn: next.unacked, receive_psn: '0
  };
  assign fetch_valid_o = advance && owned != '0;
  assign epoch_o = '{
    write: apply && (step_q.rewind || actions.failed || actions.to_error), qp: qp_q,
    epoch: next.epoch, reset: actions.reset
  };
  assign rx_stop_valid_o = apply && actions.to_error;
  assign rx_stop_o       = '{qp: qp_q, raise: actions.raise};
  assign result_valid_o  = apply && may_finish;
  assign fault_valid_o   = apply && actions.fault;
  assign timed_out_o     = apply && actions.timed_out;
  assign implied_nak_o   = apply && actions.implied_nak;
  assign failed_o        = apply && actions.failed;
  assign busy_o          = picked_q || ruling_q || comparing_q || valid_q;
  assign fetching_o      = inside_q[OnTurn];
  assign idle_o          = !busy_o && !turn_valid && timers_idle;

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(offered != '0 || busy_o || !timers_idle || configure_i || time_i >= deadline_o)
  );

  `ASSERT(TurnQueueHasRoom_A, !(apply && actions.enqueue) || turn_room)
  `ASSERT(FetchHasRoom_A, !fetch_valid_o || fetch_room_i)
  `ASSERT(NoResultIsLost_A, !apply || may_finish || !(result_o.discard || actions.drained || actions.cqe != CqeNop))
  `ASSERT(OneErrorCqe_A, !(apply && actions.cqe == CqeError && cfg_q.cqe_per_request) || !step_q.state.error_reported)
  `ASSERT(StoppedQpIsInError_A, !apply || !next.rx_stopped || next.state == QpError)
endmodule
