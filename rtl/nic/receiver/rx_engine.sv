// Owns each QP's receive state, and executes packets one after another, in four registered steps:
// measure against the state, plan, let the placer do the memory work, settle. The next packet's state
// is read as the last one's is written, and the RAM forwards it if the QP is the same. A stop from
// sq_control and a command take the same path, so they fall between two packets.
`include "prim_assert.svh"

module rx_engine
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               issued_clk_i,  // the same clock, running for issued_write_i too
  input  logic               rst_ni,
  output logic               busy_o,
  output logic               interrupting_o,  // with a stop or a command
  output transport_stats_t   stats_o,

  // Work, by falling priority: stops, commands (held until done), packets.
  input  logic               packet_valid_i,
  output logic               packet_ready_o,
  input  rx_packet_t         packet_i,
  input  logic               counted_i,     // by wqe_prefetch
  input  logic               read_ahead_i,  // by atomic_prefetch
  input  logic               rx_stop_valid_i,
  output logic               rx_stop_ready_o,
  input  qp_error_t          rx_stop_i,
  input  logic               recheck_i,  // the QP has stopped before: only look for receives to flush
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output psn_t               receive_psn_o,

  // Table writes, from the command and from doorbells. A ring is set later, between two packets.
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

  // For reorder_buffer: whether a QP takes packets; and an issued read's PSN, a cycle after ready.
  output refusal_update_t    refusal_o,
  input  logic               read_valid_i,
  output logic               read_ready_o,
  input  qp_t                read_qp_i,
  input  read_slot_t         read_slot_i,
  output psn_t               read_psn_o,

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
  output position_t          wqe_o,  // that it would use; valid with start_o
  output logic               wqe_posted_o,
  input  logic               done_i,
  input  result_t            result_i,
  input  logic [3:0]         wqe_units_i,  // of its WQE, from the cycle before done_i at the latest
  input  logic [17:0]        wqe_skip_i,

  // Results. Work starts only while both the retirer and the fault queue have room.
  // A page fault follows its packet by a cycle.
  input  logic               outputs_room_i,
  output logic               retire_valid_o,
  output retire_t            retire_o,
  output logic               fault_valid_o,
  output page_fault_t        fault_o
);
  // Only responses take MeasureRead and Fit, and only an XRC target's work takes FindSrq. Stops and
  // commands go on to Apply.
  typedef enum logic [3:0] {Idle, Measure, MeasureRead, Fit, FindSrq, Plan, Place, Apply, Reply} phase_e;
  typedef enum logic [1:0] {WorkPacket, WorkStop, WorkCommand} work_e;

  typedef struct packed {
    logic             receiving;
    logic             failed;
    responder_state_t responder;
    completer_state_t completer;
    srq_life_t        srq;  // of the WQE that an XRC target holds
  } state_t;

  phase_e phase_d, phase_q;
  work_e work_q;
  rx_packet_t packet_q;
  event_type_e raise_q;
  logic counted_q, read_ahead_q, recheck_q, ignored_q, set_rq_q;
  logic interrupted_q;  // no packet is taken, because a stop or a command waits
  logic finish, take, take_command, is_response, stops, commands, xrc;
  qp_t next_qp;
  rq_t next_rq;
  rx_config_t cfg;
  state_t state, next;
  issued_t issued;
  issued_read_t oldest_read;
  read_count_t served;
  position_t limit;

  assign packet_ready_o  = packet_valid_i && !interrupted_q && (phase_q == Idle || done_i);
  assign rx_stop_ready_o = interrupted_q && phase_q == Idle && rx_stop_valid_i;
  assign take_command    = interrupted_q && phase_q == Idle && !rx_stop_valid_i &&
                           (command_valid_i || set_rq_q);
  assign take            = rx_stop_ready_o || take_command || packet_ready_o;
  assign next_qp = !interrupted_q ? packet_i.qp : rx_stop_valid_i ? rx_stop_i.qp : qp_t'(command_i.index);
  assign next_rq = !interrupted_q ? packet_i.rq
                 : rx_stop_valid_i ? {rx_stop_i.qp, RqReceive} : rq_t'(command_i.index);

  assign is_response    = work_q == WorkPacket && packet_q.traits.response;
  assign stops          = phase_q == Apply && work_q == WorkStop;
  assign commands       = phase_q == Apply && work_q == WorkCommand;
  assign start_o        = phase_q == Plan && outputs_room_i;
  assign finish         = done_i || (phase_q == Apply && outputs_room_i);
  assign busy_o         = phase_q != Idle || interrupted_q || set_rq_q || fault_valid_o || refusal_o.write;
  assign interrupting_o = set_rq_q || work_q != WorkPacket;
  assign command_done_o = phase_q == Reply && !set_rq_q;
  assign receive_psn_o  = state.responder.expected;
  assign packet_o       = packet_q;
  assign xrc            = cfg.xrc_target && work_q != WorkCommand;

  always_comb begin
    phase_d = phase_q;
    unique case (phase_q)
      Measure:     phase_d = xrc ? FindSrq : work_q != WorkPacket ? Apply : is_response ? MeasureRead : Plan;
      FindSrq:     phase_d = work_q != WorkPacket ? Apply : Plan;
      MeasureRead: phase_d = packet_q.operation == Acknowledge ? Plan : Fit;
      Fit:         phase_d = Plan;
      Plan:        if (start_o) phase_d = Place;
      Place:       if (finish) phase_d = Idle;
      Apply:       if (finish) phase_d = commands ? Reply : Idle;
      default:     phase_d = Idle;
    endcase
    if (take) phase_d = Measure;
  end

  always_ff @(posedge clk_i) begin
    phase_q       <= phase_d;
    interrupted_q <= rx_stop_valid_i || command_valid_i || set_rq_q;
    set_rq_q      <= set_rq_i || (set_rq_q && phase_q != Reply);
    if (finish) work_q <= WorkPacket;
    if (packet_ready_o) begin
      packet_q     <= packet_i;
      counted_q    <= counted_i;
      read_ahead_q <= read_ahead_i;
    end else if (take) begin
      work_q      <= rx_stop_ready_o ? WorkStop : WorkCommand;
      packet_q.qp <= next_qp;
      packet_q.rq <= next_rq;
      raise_q     <= rx_stop_i.raise;
      recheck_q   <= recheck_i;
    end
    if (phase_q == Measure) begin
      logic held;
      held = state.responder.holds_wqe && !is_response;
      ignored_q    <= packet_q.refused || !state.receiving;
      pd_o         <= xrc ? rq_o.pd : cfg.pd;
      wqe_o        <= held ? state.responder.wqe : rq_o.consumer;
      wqe_posted_o <= held || producer_o != rq_o.consumer;
    end
    if (!rst_ni) begin
      phase_q       <= Idle;
      work_q        <= WorkPacket;
      interrupted_q <= 1'b0;
      set_rq_q      <= 1'b0;
    end
  end

  // ---- Tables -----------------------------------------------------------------------------------

  prim_ram #(.T(rx_config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.xrc == XrcTarget, command_i.qp.pd,
                   command_i.qp.access, command_i.qp.flush_persistent, command_i.qp.mtu,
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
    .read_i(read_ready_o ? read_valid_i : phase_q == Measure && is_response),
    .read_addr_i(read_ready_o ? {read_qp_i, read_slot_i}
                              : {packet_q.qp, read_slot_t'(state.completer.reads_done)}),
    .data_o(oldest_read)
  );

  // The completer needs its read only until the plan is made.
  assign read_ready_o = phase_q inside {Idle, Place};
  assign read_psn_o   = oldest_read.psn;

  prim_ram #(.T(read_count_t), .Depth(NumQps), .Live(1'b0)) u_served (
    .clk_i, .rst_ni,
    .write_i(served_write_i), .write_addr_i(served_qp_i), .write_data_i(served_i),
    .read_i(take), .read_addr_i(next_qp), .data_o(served)
  );

  rq_view u_rqs (
    .clk_i, .rst_ni, .doorbell_valid_i, .doorbell_i,
    .update_i(rq_update_o), .update_rq_i(rq_update_rq_o), .update_state_i(rq_update_state_o),
    .read_i(take), .rq_i(next_rq), .producer_o, .state_o(rq_o)
  );

  logic shared, sets_ring, sets_limit, below_limit;

  assign shared     = packet_q.rq[1:0] == RqShared;
  assign sets_ring  = commands && set_rq_q;
  assign sets_limit = commands && command_i.op == OpSetRqLimit;

  prim_ram #(.T(position_t), .Depth(NumQps)) u_limits (
    .clk_i, .rst_ni,
    .write_i     (shared && (sets_ring || sets_limit || below_limit)),
    .write_addr_i(qp_t'(packet_q.rq >> 2)),
    .write_data_i(sets_limit ? command_i.limit_units : '0),
    .read_i(packet_ready_o), .read_addr_i(qp_t'(packet_i.rq >> 2)), .data_o(limit)
  );

  srq_life_t srq_life;
  rq_t srq;
  cq_t srq_cq;
  logic srq_usable, wqe_lost;

  xrc_srqs u_xrc (
    .clk_i, .rst_ni, .read_i(phase_q == Measure && (xrc || work_q == WorkCommand)),
    .judge_i(phase_q == FindSrq), .rq_i(packet_q.rq), .domain_i(cfg.pd),
    .holds_wqe_i(xrc && state.responder.holds_wqe), .held_i(state.srq),
    .usable_o(srq_usable), .wqe_lost_o(wqe_lost), .life_o(srq_life), .rq_o(srq), .cq_o(srq_cq),
    .set_i(finish && sets_ring && shared), .config_i(command_i.srq)
  );

  // ---- Rules ------------------------------------------------------------------------------------

  job_t request_job, response_job;
  psn_t psns;
  responder_state_t responder;
  completer_state_t completer_next;
  effects_t request_effects, response_effects, effects;
  logic plans, settle, dropped, resets;

  assign plans  = phase_q == Plan && !ignored_q;
  assign settle = done_i && !ignored_q;
  assign resets = commands && command_i.op == OpSetQp && command_i.set_state && command_i.state == QpReset;

  responder_plan u_plan (
    .clk_i, .rst_ni, .measure_i(phase_q == Measure && !is_response), .packet_i(packet_q),
    .config_i(cfg), .state_i(state.responder), .served_i(served), .valid_i(plans && !is_response),
    .bad_srq_i(xrc && !srq_usable), .job_o(request_job), .psns_o(psns)
  );

  responder_settle u_settle (
    .valid_i(settle && !is_response), .packet_i(packet_q), .config_i(cfg), .state_i(state.responder),
    .pd_i(pd_o), .wqe_lost_i(xrc && wqe_lost),
    .consumer_i(rq_o.consumer), .job_i(running_job_i), .psns_i(psns), .result_i, .state_o(responder),
    .effects_o(request_effects), .dropped_o(dropped)
  );

  completer u_completer (
    .clk_i, .rst_ni, .packet_i(packet_q), .mtu_i(cfg.mtu), .state_i(state.completer),
    .issued_i(issued), .read_i(oldest_read), .measure_i(phase_q == Measure && is_response),
    .measure_read_i(phase_q == MeasureRead), .fit_i(phase_q == Fit), .valid_i(plans && is_response),
    .job_o(response_job), .settle_i(settle && is_response), .result_i,
    .state_o(completer_next), .effects_o(response_effects)
  );

  assign job_o = is_response ? response_job : request_job;

  always_comb begin
    next           = state;
    next.responder = responder;
    next.completer = completer_next;
    if (xrc && !state.responder.holds_wqe) next.srq = srq_life;
    effects        = is_response ? response_effects : request_effects;
    if (stops && !recheck_q && !state.failed) begin
      effects.response.kind = RespondNoMore;
      effects.cqe           = CqeError;
      effects.vendor        = VendorFlushed;
      effects.uses_wqe      = state.responder.holds_wqe && !(xrc && wqe_lost);
      effects.raise         = raise_q;
    end
    if (effects.cqe == CqeError) begin
      next.receiving = 1'b0;
      next.failed    = 1'b1;
    end
    if (commands && command_i.op == OpSetQp) begin
      if (command_i.set_state) next.responder.announce = command_i.state == QpRtr;
      if (resets) next = '0;
      if (command_i.start_receive && (resets || !state.failed)) begin
        next.receiving          = 1'b1;
        next.responder.expected = command_i.receive_psn;
      end
      if (command_i.start_send) begin
        next.completer         = '0;
        next.completer.unacked = command_i.send_psn;
      end
    end
    if (commands && command_i.op == OpResume) begin
      if (command_i.fault_side == FaultIncoming && state.responder.fault.open) begin
        next.responder.fault = '{open: 1'b0, failed: command_i.fault_failed && !state.responder.fault_dropped};
      end
      if (command_i.fault_side == FaultResponse && state.completer.fault.open) begin
        next.completer.fault   = '{open: 1'b0, failed: command_i.fault_failed};
        effects.has_ack_event  = 1'b1;
        effects.ack_event.kind = AckFaultResumed;
      end
    end
  end

  // ---- Results ----------------------------------------------------------------------------------

  position_t next_consumer_q;
  rx_pointer_t free_to_q;

  always_ff @(posedge clk_i) begin
    next_consumer_q <= rq_o.consumer + 27'(wqe_skip_i) + 27'(wqe_units_i);
    if (packet_ready_o) free_to_q <= packet_i.free_to;
    if (!rst_ni) free_to_q <= '0;
  end

  assign below_limit    = effects.takes_wqe && shared && producer_o - next_consumer_q < limit;
  assign rq_update_o    = sets_ring || (done_i && !packet_q.refused && (counted_q || result_i.has_wqe));
  assign rq_update_rq_o = packet_q.rq;

  // `counted` runs on when a ring is set, as wqe_prefetch's own count does.
  always_comb begin
    rq_update_state_o = rq_o;
    if (sets_ring) begin
      rq_update_state_o = '{
        ring: command_i.ring, pd: command_i.ring_pd, consumer: '0, wqe_units: command_i.wqe_units,
        counted: rq_o.counted
      };
    end else begin
      rq_update_state_o.counted = rq_o.counted + 8'(counted_q);
      if (effects.takes_wqe) begin
        rq_update_state_o.consumer  = next_consumer_q;
        rq_update_state_o.wqe_units = wqe_units_i;
      end
    end
  end

  assign retire_valid_o = finish;

  always_comb begin
    retire_o = 'x;
    if (retire_valid_o) begin
      retire_o = '{
        effects: effects, qp: packet_q.qp, xrc: xrc, rq: xrc ? srq : cfg.rq, cq: xrc ? srq_cq : cfg.cq,
        reliable: cfg.service == ServiceRc, solicited: packet_q.solicited, psn: packet_q.psn,
        source: cfg.service == ServiceUd ? packet_q.extension.deth.source_qpn : packet_q.psn,
        ipv6_grh: cfg.service == ServiceUd && packet_q.ipv6,
        wqe: wqe_o, held: state.responder.holds_wqe, below_limit: below_limit,
        cqe_per_request: cfg.cqe_per_request,
        has_receives: wqe_posted_o && (stops || (phase_q == Place && !packet_q.refused && !is_response)),
        resets: resets, read_ahead: phase_q == Place && read_ahead_q,
        writes: phase_q == Place ? result_i.writes : '0, free_to: free_to_q
      };
    end
  end

  always_ff @(posedge clk_i) begin
    fault_valid_o <= rst_ni && effects.faulted;
    if (done_i && result_i.problem == ProblemFault) begin
      fault_o <= '{
        qp: packet_q.qp, side: is_response ? FaultResponse : FaultIncoming,
        in_wqe: running_job_i.place == PlaceScatter, write: !packet_q.traits.read,
        shared: shared && running_job_i.place == PlaceScatter, srq: qp_t'(packet_q.rq >> 2),
        wqe: wqe_o, key: result_i.miss.key, va: result_i.miss.va, length: result_i.miss.span,
        committed: running_job_i.offset + result_i.miss.committed, packet_length: packet_q.length
      };
    end
  end

  always_ff @(posedge clk_i) begin
    refusal_o.write <= 1'b0;
    if (finish && rst_ni) begin
      logic not_ready;
      not_ready = effects.response.kind == RespondNak && effects.response.syndrome[7:5] == SyndromeKindRnr;
      refusal_o <= '{
        write: resets || effects.cqe == CqeError || not_ready ||
               (state.responder.nak_sent && !next.responder.nak_sent),
        qp: packet_q.qp,
        refusal: effects.cqe == CqeError ? RefusesAll : not_ready ? RefusesRequests : RefusesNothing
      };
    end
  end

  always_comb begin
    stats_o = '0;
    if (done_i) begin
      stats_o.rx_bad_qp              = ignored_q && !packet_q.refused;
      stats_o.rx_unreliable_drops    = dropped;
      stats_o.duplicate_requests     = result_i.problem == ProblemDuplicate;
      stats_o.out_of_sequence        = result_i.problem == ProblemAhead;
      stats_o.stray_responses        = result_i.problem == ProblemIgnored;
      stats_o.sequence_naks_received = response_effects.ack_event.kind == AckSequenceNak;
      stats_o.rnr_naks_received      = response_effects.ack_event.kind == AckRnrNak;
    end
  end

  `ASSERT(PlacerEndsOnlyItsJob_A, !done_i || phase_q == Place)
  `ASSERT(WqeSizeIsKnownInTime_A,
          !effects.takes_wqe || next_consumer_q == rq_o.consumer + 27'(wqe_skip_i) + 27'(wqe_units_i))
  `ASSERT(QpHoldsStillUnderAPacket_A, !configure_i || phase_q == Idle || work_q != WorkPacket ||
                                      packet_q.refused || packet_q.qp != qp_t'(command_i.index))
  `ASSERT(RingHoldsStillUnderAPacket_A, !set_rq_q || phase_q inside {Idle, Reply} || work_q != WorkPacket ||
                                        packet_q.refused || packet_q.rq != rq_t'(command_i.index))
  `ASSERT(OnlyAPostedWqeIsTaken_A, !effects.takes_wqe || producer_o != rq_o.consumer)
  `ASSERT(OnlyRcIsAnswered_A, request_effects.response.kind == RespondNothing || cfg.service == ServiceRc)
  `ASSERT(IgnoredPacketWritesNothing_A, !(done_i && ignored_q) || result_i.writes == '0)
endmodule
