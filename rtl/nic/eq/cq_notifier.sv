// Decides when a CQ raises an event: arming, solicited-only arming and moderation. It takes one
// notice a cycle.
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
  localparam logic [3:0] SubtypeOverrun = 4'd1;
  localparam logic [3:0] SubtypeAccess = 4'd2;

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

  // ---- Choose a notice or a timer, and read the CQ ----

  logic valid_q, is_timer_q, accept, advance, take_timer, timer_valid;
  cq_notice_t notice_q;
  cq_t timer_cq, chosen_cq;
  count_t listed_q, listed_d, to_sweep_q;
  cq_state_t state, next_state;

  assign accept         = !valid_q || advance;
  assign take_timer     = to_sweep_q != '0 && !(is_timer_q && notice_valid_i);
  assign notice_ready_o = accept && !take_timer;
  assign chosen_cq      = take_timer ? timer_cq : notice_i.cq;

  prim_ram #(.T(cq_state_t), .Depth(NumCqs)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(notice_q.cq), .write_data_i(next_state),
    .read_i(accept && (take_timer || notice_valid_i)), .read_addr_i(chosen_cq), .data_o(state)
  );

  // ---- Update it ----

  logic raise, wake, enlist, timing, event_room, list_room;
  logic [15:0] waiting;  // entries that the arm asks to hear of
  eq_event_t raised;

  always_comb begin
    next_state = state;
    raised     = '{eq: state.eq, kind: EventCompletion, subtype: '0, resource: resource_t'(notice_q.cq)};
    raise      = 1'b0;
    wake       = 1'b0;
    enlist     = 1'b0;
    timing     = 1'b0;
    waiting    = '0;

    if (valid_q && is_timer_q) begin
      wake              = state.held != '0 && time_i >= state.due;
      timing            = state.held != '0 && !wake;
      enlist            = timing;
      next_state.listed = timing;
    end else if (valid_q) begin
      unique case (notice_q.kind)
        NoticeEntry: begin
          if (notice_q.solicited) next_state.since_solicited = '0;
          else if (state.since_solicited != '1) next_state.since_solicited += 1'b1;
          if (state.arming == ArmedAny || (state.arming == ArmedSolicited && notice_q.solicited)) begin
            waiting = state.held + 16'(state.held != '1);
          end
        end
        NoticeArm: begin
          if (!notice_q.solicited) begin
            next_state.arming = ArmedAny;
            waiting           = 32'(notice_q.unread) > 32'hffff ? '1 : 16'(notice_q.unread);
          end else begin
            if (state.arming == Unarmed) next_state.arming = ArmedSolicited;
            waiting = 16'(state.since_solicited < notice_q.unread);
          end
        end
        NoticeOverrun, NoticeBusError: begin
          next_state.failed = 1'b1;
          raise             = !state.failed;
          raised.eq         = AsyncEq;
          raised.kind       = EventCqError;
          raised.subtype    = notice_q.kind == NoticeOverrun ? SubtypeOverrun : SubtypeAccess;
        end
        NoticeCommand: unique case (command_op_i)
          CqCreate, CqDestroy: begin
            next_state = '{eq: command_eq_i, arming: Unarmed, since_solicited: '1,
                           listed: state.listed, default: '0};
          end
          CqModify: begin
            next_state.moderation = command_moderation_i;
            wake                  = state.held != '0;  // the old terms no longer hold
          end
          CqTestEq: begin
            raise  = 1'b1;
            raised = '{eq: command_eq_i, kind: EventTest, subtype: '0, resource: '0};
          end
          default: ;
        endcase
        default: ;
      endcase

      if (waiting != '0) begin
        wake = state.moderation.period == '0 ||
               (state.moderation.count != '0 && waiting >= state.moderation.count);
        if (waiting > state.held) next_state.held = waiting;
        if (state.held == '0) next_state.due = time_i + cycles_t'(state.moderation.period);
        timing = !wake && state.held == '0;
        enlist = timing && !state.listed;
        if (enlist) next_state.listed = 1'b1;
      end
    end

    if (wake) begin
      raise             = 1'b1;
      next_state.arming = Unarmed;
      next_state.held   = '0;
    end
  end

  assign advance = valid_q && event_room;

  prim_fifo #(.T(eq_event_t)) u_events (
    .clk_i, .rst_ni,
    .in_valid_i(valid_q && raise), .in_ready_o(event_room), .in_i(raised),
    .out_valid_o(event_valid_o), .out_ready_i(event_ready_i), .out_o(event_o)
  );

  // ---- Timers ----

  logic started_valid_q;
  cycles_t started_q;

  prim_fifo #(.T(cq_t), .Depth(NumCqs)) u_timers (
    .clk_i, .rst_ni,
    .in_valid_i(advance && enlist), .in_ready_o(list_room), .in_i(notice_q.cq),
    .out_valid_o(timer_valid), .out_ready_i(accept && take_timer), .out_o(timer_cq)
  );

  assign listed_d = listed_q + count_t'(advance && enlist) - count_t'(accept && take_timer);

  always_ff @(posedge clk_i) begin
    if (accept) begin
      valid_q    <= take_timer || notice_valid_i;
      is_timer_q <= take_timer;
      if (take_timer || notice_valid_i) begin
        notice_q    <= notice_i;
        notice_q.cq <= chosen_cq;
      end
      if (take_timer) to_sweep_q <= to_sweep_q - 1'b1;
    end
    command_done_o <= advance && !is_timer_q && notice_q.kind inside {NoticeCommand, NoticeRefusal};

    listed_q        <= listed_d;
    started_valid_q <= advance && timing;
    if (timing) started_q <= next_state.due;
    if (to_sweep_q == '0 && time_i >= deadline_o) begin
      to_sweep_q <= listed_d;
      deadline_o <= Never;
    end else if (started_valid_q && started_q < deadline_o) begin
      deadline_o <= started_q;
    end

    if (!rst_ni) begin
      valid_q         <= 1'b0;
      is_timer_q      <= 1'b0;
      command_done_o  <= 1'b0;
      started_valid_q <= 1'b0;
      listed_q        <= '0;
      to_sweep_q      <= '0;
      deadline_o      <= Never;
    end
  end

  assign idle_o = !(notice_valid_i || valid_q || event_valid_o || command_done_o || started_valid_q) &&
                  to_sweep_q == '0;

  `ASSERT(ListHoldsEveryCq_A, !(advance && enlist) || list_room)
  `ASSERT(SweepStaysOnTheList_A, !take_timer || timer_valid)
  `ASSERT(HeldOnlyWhileArmed_A, !advance || next_state.held == '0 || next_state.arming != Unarmed)
  `COVER(ArmFindsEntries_C, advance && !is_timer_q && notice_q.kind == NoticeArm && wake)
  `COVER(TimerEnds_C, advance && is_timer_q && wake)
endmodule
