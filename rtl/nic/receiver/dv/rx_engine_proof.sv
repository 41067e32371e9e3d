// No request of an RC QP is executed twice, or out of turn: whatever lies between two of them, the
// placer gets work only for the PSN that follows the last one executed.
`include "proof.svh"

module rx_engine_proof
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input logic               clk_i, offer_i, stop_i, recheck_i, order_i, end_i, outputs_room_i,
  input logic               fails_i,
  input qp_t                any_i,
  input rx_packet_t         any_packet_i,
  input qp_error_t          rx_stop_i,
  input transport_command_t any_command_i
);
  `PROOF_START(ClearCycles)
  `ANY_CONSTANT(qp_t, watched, any_i)
  logic busy_o, interrupting_o, packet_ready_o, rx_stop_ready_o, command_done_o, rq_update_o;
  logic start_o, wqe_posted_o, done_i, retire_valid_o, fault_valid_o, placing_q, known_q;
  transport_stats_t stats_o;
  transport_command_t command_i;
  psn_t receive_psn_o, next_psn_q;
  rq_t rq_update_rq_o;
  rq_state_t rq_update_state_o, rq_o;
  job_t job_o;
  rx_packet_t packet_i, packet_o;
  pd_t pd_o;
  position_t producer_o, wqe_o;
  problem_e planned_q;
  result_t result_i;
  retire_t retire_o;
  page_fault_t fault_o;

  rx_engine u_engine (
    .issued_clk_i(clk_i), .packet_valid_i(running && offer_i), .counted_i(1'b0), .read_ahead_i(1'b0),
    .rx_stop_valid_i(running && stop_i), .command_valid_i(running && order_i),
    .configure_i(running && !busy_o), .set_rq_i(1'b0), .doorbell_valid_i(1'b0), .doorbell_i('0),
    .issued_write_i(1'b0), .issued_qp_i('0), .issued_i('0), .issued_read_write_i(1'b0),
    .issued_read_i('0), .served_write_i(1'b0), .served_qp_i('0), .served_i('0),
    .refusal_o(), .read_valid_i(1'b0), .read_ready_o(), .read_qp_i('0), .read_slot_i('0), .read_psn_o(),
    .running_job_i('0), .wqe_units_i('0), .wqe_skip_i('0), .*
  );

  // The placer keeps a problem that the plan has found, and may add one.
  assign done_i = placing_q && end_i;

  always_comb begin
    packet_i             = any_packet_i;
    packet_i.traits      = traits_of(any_packet_i.operation);
    command_i            = any_command_i;
    command_i.qp.service = ServiceRc;
    result_i             = '0;
    result_i.problem     = planned_q == ProblemNone && fails_i ? ProblemNoWqe : planned_q;
  end

  logic its_request, works, executed, restarts;
  psn_t psns;

  assign its_request = packet_o.qp == watched && !packet_o.traits.response;
  assign works       = job_o.needs_wqe || (job_o.problem == ProblemNone && job_o != '0);
  assign executed    = done_i && its_request && !u_engine.ignored_q && result_i.problem == ProblemNone;
  assign psns        = packet_o.traits.read ? packets_in(packet_o.extension.reth.length, u_engine.cfg.mtu) : 24'd1;
  assign restarts    = u_engine.commands && outputs_room_i && packet_o.qp == watched &&
                       command_i.op == OpSetQp &&
                       (command_i.start_receive || (command_i.set_state && command_i.state == QpReset));

  always_ff @(posedge clk_i) begin
    placing_q <= rst_ni && (start_o || (placing_q && !done_i));
    if (start_o) planned_q <= job_o.problem;
    if (executed) {known_q, next_psn_q} <= {1'b1, packet_o.psn + psns};
    if (restarts || !rst_ni) known_q <= 1'b0;
  end

  `ASSERT(OnlyTheNextPsnIsExecuted_A, !(start_o && its_request && works && known_q) || packet_o.psn == next_psn_q)
  `COVER(ExecutesASecondPacket_C, executed && known_q)
  `COVER(RefusesARepeat_C, start_o && its_request && known_q && job_o.problem == ProblemDuplicate)

  // As in rx_engine, whose types a proof cannot name.
  typedef enum logic [3:0] {Idle, Measure, MeasureRead, Fit, FindSrq, Plan, Place, Apply, Reply} phase_e;
  typedef struct packed {
    logic [1:0]       flags;
    responder_state_t responder;
    completer_state_t completer;
    srq_life_t        srq;
  } state_t;

  phase_e phase;
  state_t stored;
  rx_config_t [NumQps-1:0] configs;
  logic planned, reliable;

  assign phase   = phase_e'(u_engine.phase_q);
  assign stored  = u_engine.u_states.entries[watched];
  assign planned = phase == Plan || placing_q || (phase == FindSrq && u_engine.work_q == '0);

  always_comb begin
    reliable = 1'b1;
    for (int qp = 0; qp < NumQps; qp++) begin
      configs[qp] = u_engine.u_configs.entries[qp];
      if (configs[qp].service != ServiceRc) reliable = 1'b0;
    end
  end

  `ASSERT(NothingHappensWhileTablesClear_A, running || !(busy_o || placing_q || known_q))
  `ASSERT(ClearingEndsInTime_A, !u_engine.u_states.clearing_q || age_q == 4'd1 + 4'(u_engine.u_states.cleared_q))
  `ASSERT(ConfigsClearInTime_A, !u_engine.u_configs.clearing_q || age_q == 4'd1 + 4'(u_engine.u_configs.cleared_q))
  `ASSERT(ConfigsAreCleared_A, u_engine.u_configs.clearing_q ? !u_engine.u_configs.cleared_q || configs[0] == '0 : reliable)
  `ASSERT(NoRingIsSet_A, !u_engine.set_rq_q)
  `ASSERT(PlacerIsInStep_A, placing_q == (phase == Place))
  `ASSERT(WorkMatchesPhase_A, phase inside {Measure, FindSrq} ||
                              (u_engine.work_q != '0) == (phase == Apply))
  `INVARIANT(TraitsFitTheOperation_A, phase == Idle || u_engine.work_q != '0 || phase == Reply ||
             packet_o.traits == traits_of(packet_o.operation))
  `INVARIANT(PhaseExists_A, phase <= Reply)
  `INVARIANT(OnlyResponsesAreFitted_A, packet_o.traits.response ||
             (phase != MeasureRead && phase != Fit))
  `INVARIANT(TableKnowsTheNextPsn_A, !known_q || stored.responder.expected == next_psn_q)
  `INVARIANT(StateIsFresh_A, phase == Idle ||
             (u_engine.cfg.service == ServiceRc && u_engine.u_states.read_addr_q == packet_o.qp &&
              (packet_o.qp != watched || u_engine.state.responder.expected == stored.responder.expected)))
  `INVARIANT(PlannedWriteFits_A, !planned || placing_q || packet_o.traits.response ||
             u_engine.u_plan.job_q.place != PlaceWrite ||
             ((packet_o.traits.write || packet_o.traits.atomic_write) &&
              u_engine.u_plan.found_q.fills_span == (u_engine.u_plan.job_q.span == 32'(packet_o.length)) &&
              (!(u_engine.u_plan.found_q.span_over_mtu && u_engine.u_plan.found_q.fills_mtu) ||
               u_engine.u_plan.job_q.span > 32'(packet_o.length))))
  `INVARIANT(PlanIsFresh_A, !(planned && its_request) ||
             (u_engine.u_plan.job_q.problem == ProblemNone && !u_engine.u_plan.job_q.needs_wqe &&
              u_engine.psns == psns &&
              u_engine.u_plan.found_q.expected == (packet_o.psn == u_engine.state.responder.expected)))
endmodule
