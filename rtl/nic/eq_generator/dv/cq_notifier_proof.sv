// An armed CQ with a new entry yields exactly one event, solicited-only and moderated ones too.
`include "proof.svh"

module cq_notifier_proof
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input logic       clk_i, notify_i, event_ready_i, solicited_i, now_i, any_i,
  input logic [1:0] kind_i, unread_i, count_i,
  input cq_t        cq_i
);
  localparam cq_t Watched = 1;

  `PROOF_START(NumCqs)
  `ANY_CONSTANT(logic, moderated, any_i)
  `COUNT_CALM(!notify_i && event_ready_i)
  logic idle_o, notice_valid_i, notice_ready_o, command_done_o, event_valid_o;
  cycles_t deadline_o;
  cq_notice_t notice_i, notice;
  eq_event_t event_o;

  logic armed_q, any_entry_q, handled, triggers, raised;
  index_t since_solicited_q;
  logic [2:0] pending_q;

  // Commands change the moderation. An arm merges with an event that moderation holds back, so
  // there software waits for its event before it arms again. Time may even go back.
  assign notice_i = '{kind: kind_i[1] ? NoticeEntry : kind_i[0] ? NoticeArm : NoticeCommand,
                      cq: cq_i, solicited: solicited_i, unread: index_t'(unread_i)};
  assign notice_valid_i = running && notify_i && !(moderated && (pending_q != 0 || triggers) &&
                                                   notice_i.kind == NoticeArm && cq_i == Watched);

  cq_notifier u_notifier (
    .time_i(calm_q > 4 ? cycles_t'(3) : cycles_t'(now_i)), .command_op_i(CqModify), .command_eq_i('0),
    .command_moderation_i('{count: 16'(count_i), period: 24'({moderated, 1'b0})}), .*
  );

  // The watched CQ as verbs defines it. It changes in the same cycle as the notifier's table.
  assign notice  = u_notifier.notice_q;
  assign handled = u_notifier.advance && !u_notifier.is_timer_q && notice.cq == Watched;
  assign raised  = event_valid_o && event_ready_i && event_o.resource == resource_t'(Watched);

  always_comb begin
    triggers = 1'b0;
    if (notice.kind == NoticeEntry) triggers = handled && armed_q && (any_entry_q || notice.solicited);
    if (notice.kind == NoticeArm) triggers = handled && notice.unread > (notice.solicited ? since_solicited_q : '0);
  end

  always_ff @(posedge clk_i) begin
    if (handled && notice.kind == NoticeArm) begin
      armed_q     <= 1'b1;
      any_entry_q <= !notice.solicited || (armed_q && any_entry_q);
    end
    if (handled && notice.kind == NoticeEntry) begin
      since_solicited_q <= notice.solicited ? '0 : since_solicited_q + index_t'(since_solicited_q != '1);
    end
    if (triggers) armed_q <= 1'b0;
    pending_q <= pending_q + 3'(triggers) - 3'(raised);
    if (!rst_ni) {armed_q, pending_q, since_solicited_q} <= '0;
  end

  `ASSERT(TakesEachNotice_A, !$past(notice_valid_i && notice_ready_o) ||
          (notice == $past(notice_i) && !u_notifier.is_timer_q && u_notifier.phase_q == NotifierLoad))
  `ASSERT(NoEventUnasked_A, !raised || (pending_q != 0 && event_o.kind == EventCompletion))
  `ASSERT(OnlyATimerMayDelay_A, !idle_o || pending_q == 0 || deadline_o != Never)
  `ASSERT(EventComes_A, calm_q < 24 || pending_q == 0)
  `COVER(HeldByModeration_C, idle_o && pending_q != 0)
  `COVER(SeveralPending_C, raised && pending_q == 2)

  // ---- Invariants ----

  cq_arm_state_t states[NumCqs], state;
  logic [2:0] queued, listings[NumCqs];
  logic working, holding, unswept, sound;

  assign working = u_notifier.phase_q != NotifierIdle;
  assign state   = states[Watched];
  assign holding = state.held != '0;

  always_comb begin
    eq_event_t item;
    {queued, unswept} = '0;
    sound = 1'b1;
    for (int cq = 0; cq < NumCqs; cq++) begin
      listings[cq] = 3'(working && u_notifier.is_timer_q && notice.cq == cq) +
                     3'(u_notifier.push_timer_q && u_notifier.timer_cq_q == cq);
    end
    for (int i = 0; i < 2; i++) begin
      item = `ITEM(u_notifier.u_events, i);
      if (i < `COUNT(u_notifier.u_events)) begin
        queued += 3'(item.resource == resource_t'(Watched));
        sound  &= item.kind == EventCompletion;
      end
      if (i < `COUNT(u_notifier.u_timers)) listings[`ITEM(u_notifier.u_timers, i)] += 1;
      if (u_notifier.sweeping_q && i < u_notifier.sweep_left_q) unswept |= `ITEM(u_notifier.u_timers, i) == Watched;
    end
  end

  for (genvar cq = 0; cq < NumCqs; cq++) begin : gen_cq
    assign states[cq] = u_notifier.u_states.entries[cq];
    `INVARIANT(Listed_A, listings[cq] == 3'(states[cq].in_timer_list))
    `INVARIANT(Held_A, states[cq].held == '0 || (states[cq].arming != Unarmed && states[cq].in_timer_list))
  end

  `INVARIANT(Cleared_A, !u_notifier.u_states.clearing_q)
  `INVARIANT(SameCq_A, state.since_solicited == since_solicited_q &&
      (holding ? !armed_q && moderated : state.arming == (!armed_q ? Unarmed : any_entry_q ? ArmedAny : ArmedSolicited)) &&
      (state.moderation.period == '0 || (moderated && state.moderation.period == 2)))
  `INVARIANT(Pending_A, `COUNT(u_notifier.u_events) <= 2 && sound &&
                        pending_q == queued + 3'(holding))
  `INVARIANT(Notice_A, !working || u_notifier.is_timer_q || notice.kind inside {NoticeEntry, NoticeCommand} ||
                       (notice.kind == NoticeArm && !(notice.cq == Watched && holding)))
  `INVARIANT(Loaded_A, u_notifier.phase_q != NotifierCompute || (u_notifier.state_q == states[notice.cq] &&
                                                  u_notifier.holding_q == (states[notice.cq].held != '0)))
  `INVARIANT(Sweep_A, u_notifier.timer_count_q == `COUNT(u_notifier.u_timers) && u_notifier.timer_count_q <= 2 &&
      (!u_notifier.sweeping_q || (u_notifier.sweep_left_q != 0 && u_notifier.sweep_left_q <= u_notifier.timer_count_q)))
  `INVARIANT(Timed_A, !holding || (state.due <= 3 && (deadline_o <= state.due || unswept ||
      (working && u_notifier.is_timer_q && notice.cq == Watched) ||
      (u_notifier.timer_runs_q && u_notifier.due_q == state.due))))
endmodule
