// Decides when a CQ raises an event: arming, solicited-only arming and moderation. It takes a
// notice every three cycles.
//
// CQs whose moderation timer runs are on a list, which is swept when the earliest timer ends. So a
// cycle costs the same however many timers run.
`include "prim_assert.svh"

module cq_notifier
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  input  cycles_t     time_i,
  output logic        idle_o,
  output cycles_t     deadline_o,  // when the first timer ends

  // Notices from the CQE writer, with the held CQ command. Done pulses once its notice is handled
  input  logic        notice_valid_i,
  output logic        notice_ready_o,
  input  cq_notice_t  notice_i,
  input  cq_op_e      command_op_i,
  input  eq_t         command_eq_i,
  input  moderation_t command_moderation_i,
  output logic        command_done_o,

  // Events: completions, CQ errors and tests, in the order of their notices
  output logic        event_valid_o,
  input  logic        event_ready_i,
  output eq_event_t   event_o
);
  typedef logic [$clog2(NumCqs):0] count_t;

  // ---- Choose a notice or a timer, and read the CQ ----

  notifier_phase_e phase_q;
  logic is_timer_q, accept, advance, take_timer, timer_valid, sweeping_q;
  cq_notice_t notice_q;
  cq_t timer_cq, chosen_cq;
  count_t timer_count_q, sweep_left_q;
  cq_arm_state_t ram_state, state_q, state_d;

  assign advance        = phase_q == NotifierUpdate;
  assign accept         = phase_q == NotifierIdle || advance;
  assign take_timer     = sweeping_q && !(advance && is_timer_q);  // notices get every other turn
  assign notice_ready_o = accept && !take_timer;
  assign chosen_cq      = take_timer ? timer_cq : notice_i.cq;

  prim_ram #(.T(cq_arm_state_t), .Depth(NumCqs)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(notice_q.cq), .write_data_i(state_d),
    .read_i(accept), .read_addr_i(chosen_cq), .data_o(ram_state)
  );

  // ---- Update it ----

  logic raise, fire, push_timer, timer_runs, holding_q, expired_q, event_room, list_room;
  cycles_t due_q;
  eq_event_t new_event;

  pending_entries_t pending_q;
  logic unmoderated_q;

  // Each case has its own comparisons, so that they do not follow the count.
  function automatic pending_entries_t count_pending();
    logic [15:0] wanted = state_q.moderation.count;
    logic [31:0] unread = 32'(notice_q.unread);
    if (notice_q.kind != NoticeArm) begin
      return '{any: notice_q.kind == NoticeEntry && state_q.arming != Unarmed &&
                    (state_q.arming != ArmedSolicited || notice_q.solicited),
               enough: wanted != '0 && 17'(state_q.held) + 17'd1 >= 17'(wanted), more: 1'b1,
               count: state_q.held == '1 ? '1 : state_q.held + 1'b1};
    end
    if (notice_q.solicited) begin
      return '{any: state_q.since_solicited < notice_q.unread, enough: wanted == 16'd1,
               more: !holding_q, count: 16'd1};
    end
    return '{any: unread != '0, enough: wanted != '0 && unread >= 32'(wanted),
             more: unread > 32'(state_q.held), count: unread >> 16 != '0 ? '1 : 16'(unread)};
  endfunction

  always_comb begin
    state_d    = state_q;
    new_event  = '{eq: state_q.eq, kind: EventCompletion, subtype: '0,
                   resource: resource_t'(notice_q.cq)};
    raise      = 1'b0;
    fire       = 1'b0;
    push_timer = 1'b0;
    timer_runs = 1'b0;

    if (advance && is_timer_q) begin
      fire                  = holding_q && expired_q;
      timer_runs            = holding_q && !expired_q;
      push_timer            = timer_runs;
      state_d.in_timer_list = timer_runs;
    end else if (advance) begin
      unique case (notice_q.kind)
        NoticeEntry: begin
          if (notice_q.solicited) state_d.since_solicited = '0;
          else if (state_q.since_solicited != '1) state_d.since_solicited += 1'b1;
        end
        NoticeArm: begin
          if (!notice_q.solicited) state_d.arming = ArmedAny;
          else if (state_q.arming == Unarmed) state_d.arming = ArmedSolicited;
        end
        NoticeOverrun, NoticeBusError: begin
          state_d.failed    = 1'b1;
          raise             = !state_q.failed;
          new_event.eq      = AsyncEq;
          new_event.kind    = EventCqError;
          new_event.subtype = notice_q.kind == NoticeOverrun ? CqOverran : CqWriteFailed;
        end
        NoticeCommand: unique case (command_op_i)
          CqCreate, CqDestroy: begin
            state_d = '{eq: command_eq_i, arming: Unarmed, since_solicited: '1,
                           in_timer_list: state_q.in_timer_list, default: '0};
          end
          CqModify: begin
            state_d.moderation = command_moderation_i;
            fire               = holding_q;  // the old terms no longer hold
          end
          CqTestEq: begin
            raise     = 1'b1;
            new_event = '{eq: command_eq_i, kind: EventTest, subtype: '0, resource: '0};
          end
          default: ;
        endcase
        default: ;
      endcase

      if (pending_q.any) begin
        fire = unmoderated_q || pending_q.enough;
        if (pending_q.more) state_d.held = pending_q.count;
        timer_runs = !fire && !holding_q;
        push_timer = timer_runs && !state_q.in_timer_list;
        if (push_timer) state_d.in_timer_list = 1'b1;
      end
    end

    state_d.due = due_q;
    if (fire) begin
      raise          = 1'b1;
      state_d.arming = Unarmed;
      state_d.held   = '0;
    end
  end

  always_ff @(posedge clk_i) begin
    unique case (phase_q)
      NotifierLoad: begin
        phase_q   <= NotifierCompute;
        state_q   <= ram_state;
        holding_q <= ram_state.held != '0;
      end
      NotifierCompute: begin
        if (event_room) phase_q <= NotifierUpdate;
        pending_q     <= count_pending();
        unmoderated_q <= state_q.moderation.period == '0;
        expired_q     <= time_i >= state_q.due;
        due_q         <= holding_q ? state_q.due : time_i + cycles_t'(state_q.moderation.period);
      end
      default: begin
        phase_q <= take_timer || notice_valid_i ? NotifierLoad : NotifierIdle;
        if (take_timer || notice_valid_i) begin
          is_timer_q  <= take_timer;
          notice_q    <= notice_i;
          notice_q.cq <= chosen_cq;
        end
      end
    endcase
    command_done_o <= advance && !is_timer_q && notice_q.kind inside {NoticeCommand, NoticeRefusal};
    if (!rst_ni) begin
      phase_q        <= NotifierIdle;
      command_done_o <= 1'b0;
    end
  end

  prim_fifo #(.T(eq_event_t)) u_events (
    .clk_i, .rst_ni,
    .in_valid_i(raise), .in_ready_o(event_room), .in_i(new_event),
    .out_valid_o(event_valid_o), .out_ready_i(event_ready_i), .out_o(event_o)
  );

  // ---- Timers ----
  // A timer joins the list, and lowers the deadline, in the cycle after NotifierUpdate.

  logic timer_runs_q, push_timer_q, deadline_passed_q, start_sweep, pop;
  cq_t timer_cq_q;

  assign pop         = accept && take_timer;
  assign start_sweep = deadline_passed_q && !sweeping_q && !timer_runs_q;

  prim_fifo #(.T(cq_t), .Depth(NumCqs)) u_timers (
    .clk_i, .rst_ni,
    .in_valid_i(push_timer_q), .in_ready_o(list_room), .in_i(timer_cq_q),
    .out_valid_o(timer_valid), .out_ready_i(pop), .out_o(timer_cq)
  );

  always_ff @(posedge clk_i) begin
    timer_runs_q      <= timer_runs;
    push_timer_q      <= push_timer;
    timer_cq_q        <= notice_q.cq;
    deadline_passed_q <= !start_sweep && time_i >= deadline_o;
    if (push_timer_q != pop) timer_count_q <= pop ? timer_count_q - 1'b1 : timer_count_q + 1'b1;
    if (timer_runs_q && due_q < deadline_o) deadline_o <= due_q;
    if (pop) begin
      sweep_left_q <= sweep_left_q - 1'b1;
      sweeping_q   <= sweep_left_q != 1;
    end
    if (start_sweep) begin
      sweep_left_q <= timer_count_q;
      sweeping_q   <= timer_valid;
      deadline_o   <= Never;
    end

    if (!rst_ni) begin
      {timer_runs_q, push_timer_q, deadline_passed_q, sweeping_q} <= '0;
      timer_count_q <= '0;
      deadline_o    <= Never;
    end
  end

  assign idle_o = phase_q == NotifierIdle &&
                  !(notice_valid_i || event_valid_o || command_done_o ||
                    timer_runs_q || deadline_passed_q || sweeping_q);

  `ASSERT(ListHoldsEveryCq_A, !push_timer_q || list_room)
  `ASSERT(CqIsListedOnce_A, !push_timer || is_timer_q || !state_q.in_timer_list)
  `ASSERT(SweepStaysOnTheList_A, !sweeping_q || timer_valid)
  `ASSERT(HeldOnlyWhileArmed_A, !advance || state_d.held == '0 || state_d.arming != Unarmed)
  `ASSERT(EventHasRoom_A, !raise || event_room)
  `COVER(ArmFindsEntries_C, !is_timer_q && notice_q.kind == NoticeArm && fire)
  `COVER(TimerEnds_C, is_timer_q && fire)
endmodule
