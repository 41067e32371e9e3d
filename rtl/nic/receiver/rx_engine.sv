// Owns each QP's receive state, and executes packets one after another: plan from the headers, let
// the placer do the memory work, settle. A stop from sq_control and a command take the same path,
// so they fall between two packets.
`include "prim_assert.svh"

module rx_engine
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               issued_clk_i,  // the same clock, running for issued_write_i too
  input  logic               rst_ni,
  output logic               busy_o,
  output transport_stats_t   stats_o,

  // Work, by falling priority: stops, commands (held until done), packets.
  input  logic               packet_valid_i,
  output logic               packet_ready_o,
  input  rx_packet_t         packet_i,
  input  logic               counted_i,
  input  logic               rx_stop_valid_i,
  output logic               rx_stop_ready_o,
  input  qp_error_t          rx_stop_i,
  input  logic               recheck_i,  // the QP has stopped before: only look for receives to flush
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output psn_t               receive_psn_o,

  // Table writes, from the command and from doorbells.
  input  logic               configure_i,
  input  logic               set_rq_i,
  input  logic               doorbell_valid_i,
  input  rq_doorbell_t       doorbell_i,

  // Issued requests from the requester, and served reads from the reply server.
  input  logic               issued_write_i,
  input  qp_t                issued_qp_i,
  input  issued_t            issued_i,
  input  logic               issued_read_write_i,
  input  issued_read_t       issued_read_i,
  input  logic               served_write_i,
  input  qp_t                served_qp_i,
  input  read_count_t        served_i,

  // Receive queue updates, for wqe_prefetch's copy.
  output logic               rq_update_o,
  output rq_t                rq_update_rq_o,
  output rq_state_t          rq_update_state_o,

  // The placer's job, and how it went.
  output logic               start_o,
  output job_t               job_o,
  input  job_t               running_job_i,
  output rx_packet_t         packet_o,
  output pd_t                pd_o,
  output rq_state_t          rq_o,
  output position_t          producer_o,
  input  logic               done_i,
  input  result_t            result_i,
  input  logic [17:0]        wqe_skip_i,  // of its WQE, from the cycle before done_i at the latest

  // Results. Work starts only while both the retirer and the fault queue have room.
  input  logic               outputs_room_i,
  output logic               retire_valid_o,
  output retire_t            retire_o,
  output logic               fault_valid_o,
  output page_fault_t        fault_o
);
  typedef enum logic [2:0] {Idle, FindRead, Measure, Plan, Place, Stop, Command} phase_e;

  typedef struct packed {
    logic             receiving;
    logic             failed;
    responder_state_t responder;
    completer_state_t completer;
  } state_t;

  phase_e phase_q;
  rx_packet_t packet_q;
  event_type_e raise_q;
  ack_event_t plan, plan_q;
  logic counted_q, recheck_q, ignored_q, finish, free, take, take_command;
  qp_t next_qp;
  rx_config_t cfg;
  state_t state, next;
  issued_t issued;
  issued_read_t oldest_read;
  read_count_t served;
  position_t limit;

  assign finish = phase_q == Place ? done_i : phase_q inside {Stop, Command} && outputs_room_i;
  assign free   = phase_q == Idle || (finish && phase_q != Command);

  assign rx_stop_ready_o = free && rx_stop_valid_i;
  assign take_command    = free && !rx_stop_valid_i && command_valid_i;
  assign packet_ready_o  = free && !rx_stop_valid_i && !command_valid_i && packet_valid_i;
  assign take            = rx_stop_ready_o || take_command || packet_ready_o;
  assign next_qp = rx_stop_valid_i ? rx_stop_i.qp
                 : command_valid_i ? qp_t'(command_i.index) : packet_i.qp;
  assign start_o        = phase_q == Plan && outputs_room_i;
  assign busy_o         = phase_q != Idle;
  assign command_done_o = phase_q == Command && finish;
  assign receive_psn_o  = next.responder.expected;
  assign packet_o       = packet_q;
  assign pd_o           = cfg.pd;

  always_ff @(posedge clk_i) begin
    if (phase_q == FindRead) phase_q <= Measure;
    if (phase_q == Measure) phase_q <= Plan;
    if (start_o) begin
      phase_q   <= Place;
      plan_q    <= plan;
      ignored_q <= packet_q.refused || !state.receiving;
    end
    if (finish) phase_q <= Idle;
    if (take) begin
      packet_q    <= packet_i;
      packet_q.qp <= next_qp;
      counted_q   <= counted_i;
      raise_q     <= rx_stop_i.raise;
      recheck_q   <= recheck_i;
      if (!packet_ready_o) phase_q <= rx_stop_ready_o ? Stop : Command;
      else phase_q <= packet_i.traits.response ? FindRead : Plan;
    end
    if (!rst_ni) phase_q <= Idle;
  end

  // ---- Tables -----------------------------------------------------------------------------------

  prim_ram #(.T(rx_config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.pd, command_i.qp.access, command_i.qp.mtu,
                   command_i.qp.rq, command_i.qp.recv_cq, command_i.qp.min_rnr_timer,
                   command_i.qp.max_dest_rd_atomic, command_i.qp.cqe_per_request}),
    .read_i(take), .read_addr_i(next_qp), .data_o(cfg)
  );

  prim_ram #(.T(state_t), .Depth(NumQps)) u_states (
    .clk_i, .rst_ni,
    .write_i(finish), .write_addr_i(packet_q.qp), .write_data_i(next),
    .read_i(take), .read_addr_i(next_qp), .data_o(state)
  );

  prim_ram #(.T(issued_t), .Depth(NumQps), .Live(1'b0)) u_issued (
    .clk_i(issued_clk_i), .rst_ni,
    .write_i(issued_write_i), .write_addr_i(issued_qp_i), .write_data_i(issued_i),
    .read_i(packet_ready_o), .read_addr_i(next_qp), .data_o(issued)
  );

  prim_ram #(.T(issued_read_t), .Depth(NumQps * MaxReads), .Clear(1'b0), .Live(1'b0)) u_issued_reads (
    .clk_i, .rst_ni,
    .write_i(issued_read_write_i), .write_addr_i({issued_qp_i, read_slot_t'(issued_i.reads)}),
    .write_data_i(issued_read_i),
    .read_i(phase_q == FindRead), .read_addr_i({packet_q.qp, read_slot_t'(state.completer.reads_done)}),
    .data_o(oldest_read)
  );

  prim_ram #(.T(read_count_t), .Depth(NumQps), .Live(1'b0)) u_served (
    .clk_i, .rst_ni,
    .write_i(served_write_i), .write_addr_i(served_qp_i), .write_data_i(served_i),
    .read_i(take), .read_addr_i(next_qp), .data_o(served)
  );

  rq_view u_rqs (
    .clk_i, .rst_ni, .doorbell_valid_i, .doorbell_i,
    .update_i(rq_update_o), .update_rq_i(rq_update_rq_o), .update_state_i(rq_update_state_o),
    .read_i(packet_ready_o || rx_stop_ready_o),
    .rq_i(rx_stop_valid_i ? {rx_stop_i.qp, RqReceive} : packet_i.rq), .producer_o, .state_o(rq_o)
  );

  logic set_limit, shared;

  assign shared    = packet_q.rq[1:0] == RqShared;
  assign set_limit = (set_rq_i || (phase_q == Command && command_i.op == OpSetRqLimit)) &&
                     command_i.index[1:0] == RqShared;

  prim_ram #(.T(position_t), .Depth(NumQps)) u_limits (
    .clk_i, .rst_ni,
    .write_i     (set_limit || (retire_valid_o && retire_o.below_limit)),
    .write_addr_i(set_limit ? qp_t'(command_i.index >> 2) : qp_t'(packet_q.rq >> 2)),
    .write_data_i(set_limit && !set_rq_i ? command_i.limit_units : '0),
    .read_i(packet_ready_o), .read_addr_i(qp_t'(packet_i.rq >> 2)), .data_o(limit)
  );

  // ---- Rules ------------------------------------------------------------------------------------

  job_t request_job, response_job;
  responder_state_t responder;
  completer_state_t completer_next;
  effects_t request_effects, response_effects, effects;
  logic is_response, settle, dropped;

  assign is_response = packet_q.traits.response;
  assign settle      = phase_q == Place && done_i && !ignored_q;

  responder_plan u_plan (
    .valid_i(phase_q == Plan && !is_response), .packet_i(packet_q), .config_i(cfg),
    .state_i(state.responder), .served_i(served), .job_o(request_job)
  );

  responder_settle u_settle (
    .valid_i(settle && !is_response), .packet_i(packet_q), .config_i(cfg), .state_i(state.responder),
    .consumer_i(rq_o.consumer), .job_i(running_job_i), .result_i, .state_o(responder),
    .effects_o(request_effects), .dropped_o(dropped)
  );

  completer u_completer (
    .clk_i, .measure_i(phase_q == Measure),
    .valid_i(phase_q == Plan && is_response), .packet_i(packet_q), .mtu_i(cfg.mtu),
    .state_i(state.completer), .issued_i(issued), .read_i(oldest_read), .job_o(response_job),
    .plan_o(plan), .settle_i(settle && is_response), .plan_i(plan_q), .result_i,
    .state_o(completer_next), .effects_o(response_effects)
  );

  assign job_o = packet_q.refused || !state.receiving ? '0 : is_response ? response_job : request_job;

  always_comb begin
    next           = state;
    next.responder = responder;
    next.completer = completer_next;
    effects        = is_response ? response_effects : request_effects;
    if (phase_q == Stop && !recheck_q && !state.failed) begin
      effects.response.kind = RespondNoMore;
      effects.cqe           = CqeError;
      effects.vendor        = VendorFlushed;
      effects.uses_wqe      = state.responder.holds_wqe;
      effects.raise         = raise_q;
    end
    if (effects.cqe == CqeError) begin
      next.receiving = 1'b0;
      next.failed    = 1'b1;
    end
    if (phase_q == Command && command_i.op == OpSetQp) begin
      if (command_i.set_state) next.responder.announce = command_i.state == QpRtr;
      if (command_i.set_state && command_i.state == QpReset) next = '0;
      if (command_i.start_receive && !next.failed) begin
        next.receiving          = 1'b1;
        next.responder.expected = command_i.receive_psn;
      end
      if (command_i.start_send) begin
        next.completer         = '0;
        next.completer.unacked = command_i.send_psn;
      end
    end
    if (phase_q == Command && command_i.op == OpResume) begin
      if (command_i.fault_side == FaultIncoming && state.responder.fault.open) begin
        next.responder.fault = '{open: 1'b0, failed: command_i.fault_failed};
      end
      if (command_i.fault_side == FaultResponse && state.completer.fault.open) begin
        next.completer.fault   = '{open: 1'b0, failed: command_i.fault_failed};
        effects.has_ack_event  = 1'b1;
        effects.ack_event.kind = AckFaultResumed;
      end
    end
  end

  // ---- Results ----------------------------------------------------------------------------------

  position_t wqe, skipped_q, next_consumer;
  logic knows_receives;

  // The gap after a WQE is added a cycle early, to keep it off the path to the limit's comparison.
  always_ff @(posedge clk_i) skipped_q <= rq_o.consumer + 27'(wqe_skip_i);

  assign next_consumer  = skipped_q + 27'(result_i.wqe_units);
  assign knows_receives = phase_q == Stop || (phase_q == Place && !packet_q.refused && !is_response);
  assign wqe = state.responder.holds_wqe && (phase_q == Stop || !is_response) ? state.responder.wqe
                                                                              : rq_o.consumer;
  assign rq_update_o    = set_rq_i || (phase_q == Place && done_i && !packet_q.refused &&
                                       (counted_q || result_i.has_wqe));
  assign rq_update_rq_o = set_rq_i ? rq_t'(command_i.index) : packet_q.rq;

  always_comb begin
    rq_update_state_o         = rq_o;
    rq_update_state_o.counted = rq_o.counted + 8'(counted_q);
    if (effects.takes_wqe) begin
      rq_update_state_o.consumer  = next_consumer;
      rq_update_state_o.wqe_units = result_i.wqe_units;
    end
    if (set_rq_i) begin
      rq_update_state_o = '{
        ring: command_i.ring, pd: command_i.ring_pd, consumer: '0, wqe_units: command_i.wqe_units,
        counted: '0
      };
    end
  end

  rx_pointer_t free_to_q;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) free_to_q <= '0;
    else if (packet_ready_o) free_to_q <= packet_i.free_to;
  end

  assign retire_valid_o = finish && (phase_q != Command || effects.has_ack_event);
  assign fault_valid_o  = finish && effects.faulted;

  always_comb begin
    retire_o = 'x;
    if (retire_valid_o) begin
      retire_o = '{
        effects: effects, qp: packet_q.qp, rq: cfg.rq, cq: cfg.cq,
        reliable: cfg.service == ServiceRc, solicited: packet_q.solicited, psn: packet_q.psn,
        source: cfg.service == ServiceUd ? packet_q.extension.deth.source_qpn : packet_q.psn, wqe: wqe,
        held: state.responder.holds_wqe,
        below_limit: effects.takes_wqe && shared && producer_o - next_consumer < limit,
        cqe_per_request: cfg.cqe_per_request,
        has_receives: knows_receives && (state.responder.holds_wqe || producer_o != rq_o.consumer),
        writes: phase_q == Place ? result_i.writes : '0, free_to: free_to_q
      };
    end
  end

  always_comb begin
    fault_o = 'x;
    if (fault_valid_o) begin
      fault_o = '{
        qp: packet_q.qp, side: is_response ? FaultResponse : FaultIncoming,
        in_wqe: running_job_i.place == PlaceScatter, write: !packet_q.traits.read,
        shared: shared && running_job_i.place == PlaceScatter, srq: qp_t'(packet_q.rq >> 2),
        wqe: wqe, key: result_i.miss.key, va: result_i.miss.va, length: result_i.miss.span,
        committed: running_job_i.offset + result_i.miss.committed, packet_length: packet_q.length
      };
    end
  end

  always_comb begin
    stats_o = '0;
    if (phase_q == Place && done_i) begin
      stats_o.rx_bad_qp              = ignored_q && !packet_q.refused;
      stats_o.rx_unreliable_drops    = dropped;
      stats_o.duplicate_requests     = result_i.problem == ProblemDuplicate;
      stats_o.out_of_sequence        = result_i.problem == ProblemAhead;
      stats_o.stray_responses        = result_i.problem == ProblemIgnored;
      stats_o.sequence_naks_received = effects.ack_event.kind == AckSequenceNak;
      stats_o.rnr_naks_received      = effects.ack_event.kind == AckRnrNak;
    end
  end

  `ASSERT(GapIsKnownInTime_A, !(finish && effects.takes_wqe) || skipped_q == rq_o.consumer + 27'(wqe_skip_i))
  `ASSERT(TablesHoldStillUnderAPacket_A, !(configure_i || set_rq_i) || phase_q == Idle)
  `ASSERT(OnlyAPostedWqeIsTaken_A, !(finish && effects.takes_wqe) || producer_o != rq_o.consumer)
endmodule
