// Decides when a CQ raises an event: arming, solicited-only arming and moderation. It takes a
// notice every three cycles.
//
// CQs whose moderation timer runs are on a list, which is swept when the earliest timer ends. So a
// cycle costs the same however many timers run.
`include "prim_assert.svh"

module cq_notifier
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  input  cycles_t     time_i,
  output logic        idle_o,
  output cycles_t     deadline_o,

  input  logic        notice_valid_i,
  output logic        notice_ready_o,
  input  cq_notice_t  notice_i,
  input  cq_op_e      command_op_i,
  input  eq_t         command_eq_i,
  input  moderation_t command_moderation_i,
  output logic        command_done_o,

  output logic        event_valid_o,
  input  logic        event_ready_i,
  output eq_event_t   event_o
);
  typedef enum logic [1:0] {Unarmed, ArmedSolicited, ArmedAny} arming_e;

  typedef struct packed {
    eq_t         eq;
    logic        failed;
    arming_e     arming;
    index_t      since_solicited;  // entries after the last solicited one; saturates
    moderation_t moderation;
    logic [15:0] held;             // entries whose event moderation holds back; saturates
    cycles_t     due;
    logic        listed;
  } cq_state_t;

  typedef logic [$clog2(NumCqs):0] count_t;

  // The next notice or timer is chosen during Update.
  typedef enum logic [1:0] {Idle, Load, Measure, Update} phase_e;

  // ---- Choose a notice or a timer, and read the CQ ----

  phase_e phase_q;
  logic is_timer_q, accept, advance, take_timer, timer_valid, sweeping_q;
  cq_notice_t notice_q;
  cq_t timer_cq, chosen_cq;
  count_t listed_q, to_sweep_q;
  cq_state_t stored, state_q, next_state;

  assign advance        = phase_q == Update;
  assign accept         = phase_q == Idle || advance;
  assign take_timer     = sweeping_q && !(advance && is_timer_q);  // notices get every other turn
  assign notice_ready_o = accept && !take_timer;
  assign chosen_cq      = take_timer ? timer_cq : notice_i.cq;

  prim_ram #(.T(cq_state_t), .Depth(NumCqs)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(notice_q.cq), .write_data_i(next_state),
    .read_i(accept), .read_addr_i(chosen_cq), .data_o(stored)
  );

  // ---- Update it ----

  logic raise, wake, enlist, timing, holding_q, expired_q, event_room, list_room;
  cycles_t due_q;
  eq_event_t raised;

  // The entries that the arm asks to hear of.
  typedef struct packed {
    logic        any;
    logic        enough;  // for the moderation's count, if it has one
    logic        more;    // than are held, or the count has saturated
    logic [15:0] count;
  } waiting_t;

  waiting_t waiting_q;
  logic unmoderated_q;

  // Each case has its own comparisons, so that they do not follow the count.
  function automatic waiting_t count_waiting();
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
    next_state = state_q;
    raised     = '{eq: state_q.eq, kind: EventCompletion, subtype: '0,
                   resource: resource_t'(notice_q.cq)};
    raise      = 1'b0;
    wake       = 1'b0;
    enlist     = 1'b0;
    timing     = 1'b0;

    if (advance && is_timer_q) begin
      wake              = holding_q && expired_q;
      timing            = holding_q && !expired_q;
      enlist            = timing;
      next_state.listed = timing;
    end else if (advance) begin
      unique case (notice_q.kind)
        NoticeEntry: begin
          if (notice_q.solicited) next_state.since_solicited = '0;
          else if (state_q.since_solicited != '1) next_state.since_solicited += 1'b1;
        end
        NoticeArm: begin
          if (!notice_q.solicited) next_state.arming = ArmedAny;
          else if (state_q.arming == Unarmed) next_state.arming = ArmedSolicited;
        end
        NoticeOverrun, NoticeBusError: begin
          next_state.failed = 1'b1;
          raise             = !state_q.failed;
          raised.eq         = AsyncEq;
          raised.kind       = EventCqError;
          raised.subtype    = notice_q.kind == NoticeOverrun ? CqOverran : CqWriteFailed;
        end
        NoticeCommand: unique case (command_op_i)
          CqCreate, CqDestroy: begin
            next_state = '{eq: command_eq_i, arming: Unarmed, since_solicited: '1,
                           listed: state_q.listed, default: '0};
          end
          CqModify: begin
            next_state.moderation = command_moderation_i;
            wake                  = holding_q;  // the old terms no longer hold
          end
          CqTestEq: begin
            raise  = 1'b1;
            raised = '{eq: command_eq_i, kind: EventTest, subtype: '0, resource: '0};
          end
          default: ;
        endcase
        default: ;
      endcase

      if (waiting_q.any) begin
        wake = unmoderated_q || waiting_q.enough;
        if (waiting_q.more) next_state.held = waiting_q.count;
        timing = !wake && !holding_q;
        enlist = timing && !state_q.listed;
        if (enlist) next_state.listed = 1'b1;
      end
    end

    next_state.due = due_q;
    if (wake) begin
      raise             = 1'b1;
      next_state.arming = Unarmed;
      next_state.held   = '0;
    end
  end

  always_ff @(posedge clk_i) begin
    unique case (phase_q)
      Load: begin
        phase_q   <= Measure;
        state_q   <= stored;
        holding_q <= stored.held != '0;
      end
      Measure: begin
        if (event_room) phase_q <= Update;
        waiting_q     <= count_waiting();
        unmoderated_q <= state_q.moderation.period == '0;
        expired_q     <= time_i >= state_q.due;
        due_q         <= holding_q ? state_q.due : time_i + cycles_t'(state_q.moderation.period);
      end
      default: begin
        phase_q <= take_timer || notice_valid_i ? Load : Idle;
        if (take_timer || notice_valid_i) begin
          is_timer_q  <= take_timer;
          notice_q    <= notice_i;
          notice_q.cq <= chosen_cq;
        end
      end
    endcase
    command_done_o <= advance && !is_timer_q && notice_q.kind inside {NoticeCommand, NoticeRefusal};
    if (!rst_ni) begin
      phase_q        <= Idle;
      command_done_o <= 1'b0;
    end
  end

  prim_fifo #(.T(eq_event_t)) u_events (
    .clk_i, .rst_ni,
    .in_valid_i(raise), .in_ready_o(event_room), .in_i(raised),
    .out_valid_o(event_valid_o), .out_ready_i(event_ready_i), .out_o(event_o)
  );

  // ---- Timers ----
  // A timer joins the list, and lowers the deadline, in the cycle after Update.

  logic timing_q, enlist_q, overdue_q, start_sweep, pop;
  cq_t timed_q;

  assign pop         = accept && take_timer;
  assign start_sweep = overdue_q && !sweeping_q && !timing_q;

  prim_fifo #(.T(cq_t), .Depth(NumCqs)) u_timers (
    .clk_i, .rst_ni,
    .in_valid_i(enlist_q), .in_ready_o(list_room), .in_i(timed_q),
    .out_valid_o(timer_valid), .out_ready_i(pop), .out_o(timer_cq)
  );

  always_ff @(posedge clk_i) begin
    timing_q  <= timing;
    enlist_q  <= enlist;
    timed_q   <= notice_q.cq;
    overdue_q <= !start_sweep && time_i >= deadline_o;
    if (enlist_q != pop) listed_q <= pop ? listed_q - 1'b1 : listed_q + 1'b1;
    if (timing_q && due_q < deadline_o) deadline_o <= due_q;
    if (pop) begin
      to_sweep_q <= to_sweep_q - 1'b1;
      sweeping_q <= to_sweep_q != 1;
    end
    if (start_sweep) begin
      to_sweep_q <= listed_q;
      sweeping_q <= timer_valid;
      deadline_o <= Never;
    end

    if (!rst_ni) begin
      {timing_q, enlist_q, overdue_q, sweeping_q} <= '0;
      listed_q   <= '0;
      deadline_o <= Never;
    end
  end

  assign idle_o = phase_q == Idle &&
                  !(notice_valid_i || event_valid_o || command_done_o || timing_q || overdue_q || sweeping_q);

  `ASSERT(ListHoldsEveryCq_A, !enlist_q || list_room)
  `ASSERT(SweepStaysOnTheList_A, !sweeping_q || timer_valid)
  `ASSERT(HeldOnlyWhileArmed_A, !advance || next_state.held == '0 || next_state.arming != Unarmed)
  `COVER(ArmFindsEntries_C, !is_timer_q && notice_q.kind == NoticeArm && wake)
  `COVER(TimerEnds_C, is_timer_q && wake)
endmodule
