// An armed CQ with a new entry yields exactly one event, solicited-only and moderated ones too.
`include "proof.svh"

module cq_notifier_proof
  import nic_pkg::*;
  import host_pkg::*;
(
  input logic       clk_i, notify_i, event_ready_i, solicited_i, late_i,
  input logic [1:0] kind_i, unread_i, now_i,
  input cq_t        cq_i,
  input logic [2:0] any_i
);
  localparam cq_t Watched = 1;

  `PROOF_START(NumCqs)
  `ANY_CONSTANT(logic [2:0], terms, any_i)
  logic idle_o, notice_valid_i, notice_ready_o, command_done_o, event_valid_o;
  cycles_t deadline_o;
  cq_notice_t notice_i;
  eq_event_t event_o;

  logic armed_q, any_entry_q, taken, triggers, raised;
  index_t since_solicited_q;
  logic [2:0] owed_q;

  // Each CQ is created once; later commands change its moderation.
  logic [NumCqs-1:0] created_q;
  logic command_q, creating_q;

  // Time may jump about. Under moderation an arm merges with an event that is held back, so there
  // software waits for its event before it arms again.
  assign notice_i = '{kind: kind_i[1] ? NoticeEntry : kind_i[0] ? NoticeArm : NoticeCommand,
                      cq: cq_i, solicited: solicited_i, unread: index_t'(unread_i)};
  assign notice_valid_i = running && notify_i && (created_q[cq_i] || notice_i.kind == NoticeCommand) &&
                          !(notice_i.kind == NoticeCommand && command_q) &&
                          !(notice_i.kind == NoticeArm && cq_i == Watched && terms[0] && owed_q != 0);

  cq_notifier u_notifier (
    .time_i(late_i ? 64'd7 : 64'(now_i)), .command_op_i(creating_q ? CqCreate : CqModify),
    .command_eq_i('0), .command_moderation_i('{count: 16'(terms[2:1]), period: 24'(terms[0]) * 2}), .*
  );

  assign taken  = notice_valid_i && notice_ready_o && cq_i == Watched;
  assign raised = event_valid_o && event_ready_i && event_o.resource == resource_t'(Watched);

  always_comb begin
    unique case (notice_i.kind)
      NoticeEntry: triggers = taken && armed_q && (any_entry_q || solicited_i);
      NoticeArm:   triggers = taken && unread_i > (solicited_i ? since_solicited_q : '0);
      default:     triggers = 1'b0;
    endcase
  end

  always_ff @(posedge clk_i) begin
    if (command_done_o) command_q <= 1'b0;
    if (notice_valid_i && notice_ready_o && notice_i.kind == NoticeCommand) begin
      {command_q, creating_q, created_q[cq_i]} <= {1'b1, !created_q[cq_i], 1'b1};
    end
    if (taken && notice_i.kind == NoticeArm) begin
      armed_q     <= 1'b1;
      any_entry_q <= !solicited_i || (armed_q && any_entry_q);
    end
    if (taken && notice_i.kind == NoticeEntry) begin
      since_solicited_q <= solicited_i ? '0 : since_solicited_q + index_t'(since_solicited_q != '1);
    end
    if (triggers) armed_q <= 1'b0;
    owed_q <= owed_q + 3'(triggers) - 3'(raised);
    if (!rst_ni) begin
      {command_q, created_q, armed_q, owed_q} <= '0;
      since_solicited_q <= '1;
    end
  end

  `COUNT_CALM(!notify_i && event_ready_i && late_i)
  `ASSERT(NoEventUnasked_A, !raised || (owed_q != 0 && event_o.kind == EventCompletion))
  `ASSERT(OnlyATimerMayDelay_A, !idle_o || owed_q == 0 || deadline_o != Never)
  `ASSERT(EventComes_A, calm_q < 24 || owed_q == 0)
  `COVER(HeldByModeration_C, idle_o && owed_q != 0)
  `COVER(SeveralOwed_C, raised && owed_q == 2)
endmodule
