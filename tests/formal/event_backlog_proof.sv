// However the EQs fill and drain, each event leaves once and in its EQ's order. A CQ's completion
// events may merge, but one always follows the last, and they cannot fill the list.
`include "proof.svh"

module event_backlog_proof
  import nic_pkg::*;
  import host_pkg::*;
(
  input logic              clk_i, follow_i, offer_i, completion_i, tag_i, out_ready_i,
  input eq_t               eq_i,
  input logic [NumEqs-1:0] room_i
);
  localparam eq_t Watched = 0;

  `PROOF_START(NumCqs)
  logic idle_o, settled_o, crowded_o, delayed_o, in_valid_i, in_ready_o, out_valid_o;
  logic enters, leaves, arrived, owed_q;
  eq_event_t in_i, out_o;
  logic [1:0] others_q;  // events that are not completions
  logic [2:0] held;

  // One CQ, on the watched EQ, and as many events as the shortened list holds.
  assign in_i = '{eq: completion_i ? Watched : eq_i, kind: completion_i ? EventCompletion : EventTest,
                  subtype: 4'(tag_i), resource: '0};
  assign in_valid_i = running && offer_i && (completion_i ? others_q < 2 : others_q + 2'(owed_q) < 2);
  assign enters     = in_valid_i && in_ready_o;
  assign leaves     = out_valid_o && out_ready_i;

  event_backlog u_backlog (.*);
  order_checker u_order (
    .in_valid_i(enters && !completion_i && eq_i == Watched), .in_i(tag_i),
    .out_valid_i(leaves && out_o.kind == EventTest && out_o.eq == Watched), .out_i(out_o.subtype[0]),
    .held_o(held), .arrived_o(arrived), .*
  );

  always_ff @(posedge clk_i) begin
    others_q <= others_q + 2'(enters && !completion_i) - 2'(leaves && out_o.kind == EventTest);
    if (leaves && out_o.kind == EventCompletion) owed_q <= 1'b0;
    if (enters && completion_i) owed_q <= 1'b1;
    if (!rst_ni) {others_q, owed_q} <= '0;
  end

  `COUNT_CALM(!offer_i && out_ready_i && room_i == NumEqs'(1) << Watched)
  `ASSERT(OnlyWithRoom_A, !out_valid_o || $past(out_valid_o) || $past(room_i[out_o.eq]))
  `ASSERT(NoCompletionUnasked_A, !leaves || out_o.kind != EventCompletion || owed_q)
  `ASSERT(IdleOnlyBehindAFullEq_A, !idle_o || !room_i[Watched] || (held == 0 && !owed_q))
  `ASSERT(Drains_A, calm_q < 20 || (held == 0 && !owed_q))
  `COVER(KeptEventLeaves_C, arrived && !settled_o && others_q == 2)
endmodule
