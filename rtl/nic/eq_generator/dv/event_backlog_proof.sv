// However the EQs fill and drain, each event leaves once and in its EQ's order. A CQ's completion
// events may merge, but one always follows the last, and together they take one place on the list.
`include "proof.svh"

module event_backlog_proof
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input logic              clk_i, offer_i, completion_i, out_ready_i,
  input eq_t               eq_i,
  input logic [NumEqs-1:0] room_i
);
  localparam eq_t Watched = 0;

  `PROOF_START(NumCqs)
  logic idle_o, settled_o, almost_full_o, delayed_o, in_valid_i, in_ready_o, out_valid_o;
  logic enters, leaves, pending_q, waiting;
  eq_event_t in_i, out_o;
  logic [1:0] tests_q, entered_q, left_q;

  // One CQ on the watched EQ, and up to two test events on any. Those of the watched EQ are numbered.
  assign in_i = '{eq: completion_i ? Watched : eq_i, kind: completion_i ? EventCompletion : EventTest,
                  subtype: 4'(entered_q), resource: '0};
  assign in_valid_i = running && offer_i && (completion_i || tests_q < 2);
  assign enters     = in_valid_i && in_ready_o;
  assign leaves     = out_valid_o && out_ready_i;
  assign waiting    = pending_q || entered_q != left_q;

  event_backlog u_backlog (.*);

  function automatic logic numbered(eq_event_t item);
    return item.kind == EventTest && item.eq == Watched;
  endfunction

  always_ff @(posedge clk_i) begin
    tests_q   <= tests_q + 2'(enters && !completion_i) - 2'(leaves && out_o.kind == EventTest);
    entered_q <= entered_q + 2'(enters && numbered(in_i));
    left_q    <= left_q + 2'(leaves && numbered(out_o));
    if (leaves && out_o.kind == EventCompletion) pending_q <= 1'b0;
    if (enters && completion_i) pending_q <= 1'b1;
    if (!rst_ni) {tests_q, entered_q, left_q, pending_q} <= '0;
  end

  `COUNT_CALM(!offer_i && out_ready_i && room_i == NumEqs'(1) << Watched)
  `ASSERT(InOrder_A, !leaves || !numbered(out_o) || (out_o.subtype == 4'(left_q) && left_q != entered_q))
  `ASSERT(OnlyWithRoom_A, !out_valid_o || $past(out_valid_o) || $past(room_i[out_o.eq]))
  `ASSERT(NoCompletionUnasked_A, !leaves || out_o.kind != EventCompletion || pending_q)
  `ASSERT(IdleOnlyBehindAFullEq_A, !idle_o || !room_i[Watched] || !waiting)
  `ASSERT(Drains_A, calm_q < 24 || !waiting)
  `COVER(KeptEventLeaves_C, leaves && numbered(out_o) && !settled_o && pending_q && tests_q == 2)

  // ---- Invariants ----
  // From oldest to newest, the events are: those that the sweep has put back, the one in hand, and
  // those that it has not reached.

  logic [2:0] listed, unswept, tests, completions;
  logic [1:0] number;
  listed_completion_t marker;
  logic [NumEqs-1:0] blocked;
  logic in_hand, sound, any_completion;

  assign listed  = 3'(u_backlog.u_list.write_q - u_backlog.u_list.read_q);
  assign unswept = u_backlog.sweeping_q ? u_backlog.sweep_left_q : '0;
  assign in_hand = u_backlog.phase_q != BacklogIdle;
  assign marker    = u_backlog.u_listed.entries[0];

  always_comb begin
    eq_event_t item;
    logic present;
    {tests, completions, blocked, any_completion} = '0;
    number = left_q;
    sound  = 1'b1;
    for (int place = 0; place < 7; place++) begin
      automatic int i = place % 4;
      item = u_backlog.u_list.u_slots.entries[2'(u_backlog.u_list.read_q + i - u_backlog.head_valid)];
      if (i == 0 && u_backlog.head_valid) item = u_backlog.head;
      if (place == 3) item = out_o;
      present = place == 3 ? in_hand : i < u_backlog.count_q && (i < unswept) == (place > 3);
      if (present) begin
        sound &= item.resource == '0 && (item.kind == EventTest || item.kind == EventCompletion && item.eq == Watched);
        if (numbered(item)) sound &= item.subtype == 4'(number);
        number         += 2'(numbered(item));
        tests          += 3'(item.kind == EventTest);
        any_completion |= item.kind == EventCompletion;
        if (place != 3 || u_backlog.from_list_q) completions += 3'(item.kind == EventCompletion);
        if (place < 3) blocked[item.eq] = 1'b1;
      end
    end
  end

  `INVARIANT(Cleared_A, !u_backlog.u_listed.clearing_q)
  `INVARIANT(Counted_A, listed <= 3 && u_backlog.count_q <= 3 && u_backlog.count_q == listed + 3'(u_backlog.head_valid))
  `INVARIANT(Listed_A, sound && number == entered_q && tests == 3'(tests_q) && tests <= 2)
  `INVARIANT(Blocked_A, blocked == u_backlog.blocked_q && (!u_backlog.sweep_due_q || blocked != '0))
  `INVARIANT(Pending_A, any_completion == pending_q && completions <= 1 &&
                        (!marker.valid || marker.eq == Watched))
  `INVARIANT(Marked_A, marker.valid == (completions == 1) || (out_valid_o && u_backlog.on_list_q))
  `INVARIANT(Sweeping_A, !(u_backlog.sweeping_q && in_hand) || u_backlog.from_list_q)
  `INVARIANT(Looking_A, u_backlog.phase_q != BacklogLookup || u_backlog.listed == marker)
  `INVARIANT(Sending_A, !out_valid_o || (!blocked[out_o.eq] &&
                        u_backlog.on_list_q == (u_backlog.from_list_q && out_o.kind == EventCompletion)))
endmodule
