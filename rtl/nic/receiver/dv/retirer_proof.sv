// No response, ACK event or CQE of a packet leaves before its writes and all earlier ones have been
// answered, and none says that it succeeded if one of its own writes failed.
`include "proof.svh"

module retirer_proof
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input logic clk_i, copy_i, end_i, follow_i, start_i, answer_i, write_error_i,
  input logic response_done_i, ack_event_done_i, completion_ready_i, event_ready_i,
  input logic is_response_i, has_cqe_i, resets_i,
  input qp_t  qp_i
);
  `PROOF_START(NumQps)
  logic busy_o, waiting_o, reporting_o, failed_o, retire_valid_i, retire_room_o, retired_o;
  logic read_ahead_retired_o, may_write_o, write_started_i, write_done_i;
  logic response_valid_o, ack_event_valid_o, completion_valid_o, event_valid_o;
  retire_t retire_i;
  rx_pointer_t freed_o;
  error_update_t error_update_o;
  qp_t response_qp_o, ack_event_qp_o;
  pending_response_t response_o;
  ack_event_t ack_event_o;
  completion_t completion_o;
  async_event_t event_o;

  retirer #(.Depth(2)) u_retirer (.*);

  // One packet is followed, from its first write on. The lowest bit of its PSN and CQ marks it.
  logic [1:0] writes_q;  // of the packet being executed
  logic [1:0] unstarted_q, unanswered_q;
  logic [2:0] ahead_q;  // writes up to the followed packet's last that have no answer
  logic [2:0] before_q;  // and of those, the ones of earlier packets
  logic following_q, ended_q, spoilt_q, copies, marked, leaves, succeeds;

  assign marked          = following_q && !ended_q;
  assign retire_valid_i  = running && end_i && retire_room_o;
  assign copies          = running && copy_i && !end_i && writes_q != 2'd2 && unstarted_q != 2'd2;
  assign write_started_i = running && start_i && may_write_o && unstarted_q != '0;
  assign write_done_i    = running && answer_i && unanswered_q != '0;

  always_comb begin
    retire_i                           = '0;
    retire_i.qp                        = qp_i;
    retire_i.reliable                  = 1'b1;
    retire_i.resets                    = resets_i;
    retire_i.writes                    = 6'(writes_q);
    retire_i.psn                       = 24'(marked);
    retire_i.cq                        = cq_t'(marked);
    retire_i.effects.has_ack_event     = is_response_i;
    retire_i.effects.ack_event.unacked = 24'(marked);
    retire_i.effects.response.psn      = 24'(marked);
    retire_i.effects.response.kind     = is_response_i ? RespondNothing : RespondAck;
    retire_i.effects.cqe               = has_cqe_i && !is_response_i ? CqeSend : CqeNop;
  end

  always_ff @(posedge clk_i) begin
    writes_q     <= retire_valid_i ? '0 : writes_q + 2'(copies);
    unstarted_q  <= unstarted_q + 2'(copies) - 2'(write_started_i);
    unanswered_q <= unanswered_q + 2'(write_started_i) - 2'(write_done_i);
    ahead_q      <= ahead_q + 3'(copies && !ended_q) - 3'(write_done_i && ahead_q != '0);
    before_q     <= before_q + 3'(copies && !following_q) - 3'(write_done_i && before_q != '0);
    if (retire_valid_i && following_q) ended_q <= 1'b1;
    if (retire_valid_i && follow_i) following_q <= 1'b1;
    if (write_done_i && write_error_i && before_q == '0 && ahead_q != '0) spoilt_q <= 1'b1;
    if (!rst_ni) {writes_q, unstarted_q, unanswered_q, ahead_q, before_q, following_q, ended_q, spoilt_q} <= '0;
  end

  assign leaves = (response_valid_o && response_o.psn[0]) || (completion_valid_o && completion_o.cq[0]) ||
                  (ack_event_valid_o && ack_event_o.unacked[0]);
  assign succeeds = (response_valid_o && response_o.psn[0] && response_o.kind == RespondAck) ||
                    (completion_valid_o && completion_o.cq[0] && completion_o.kind == CqeSend) ||
                    (ack_event_valid_o && ack_event_o.unacked[0] && ack_event_o.kind == AckProgress);

  `ASSERT(PayloadComesFirst_A, !leaves || (ended_q && ahead_q == '0))
  `ASSERT(FailedWriteIsNoSuccess_A, !(succeeds && spoilt_q))
  `COVER(SucceedsWithWritesBehindIt_C, succeeds && unanswered_q != '0)
  `COVER(ReportsItsFailure_C, leaves && spoilt_q)

  // Writes are counted from the first of the oldest packet. The followed one has those from `first` to
  // before `last`.
  logic [1:0] packets, answers, held;
  logic [6:0] promised, arrived, first, last;
  logic well_formed, failure_kept, shown, shown_as_success;

  assign packets = `COUNT(u_retirer.u_packets);
  assign answers = `COUNT(u_retirer.u_answers);
  assign arrived = 7'(u_retirer.answered_q) + 7'(answers);

  always_comb begin
    retire_t item;
    pending_response_t response;
    ack_event_t ack_event;
    {promised, first, last, held} = '0;
    well_formed = 1'b1;
    for (int i = 0; i < 2; i++) begin
      item = `ITEM(u_retirer.u_packets, i);
      if (i < packets) begin
        if (item.psn[0]) {first, last, held} = {promised, promised + 7'(item.writes), held + 2'd1};
        promised += 7'(item.writes);
        well_formed &= item.writes <= 6'd2 && item.cq[0] == item.psn[0] &&
                       item.effects.response.psn[0] == item.psn[0] &&
                       item.effects.ack_event.unacked[0] == item.psn[0] &&
                       (!item.effects.has_ack_event ||
                        (item.effects.cqe == CqeNop && item.effects.response.kind == RespondNothing));
      end
    end
    if (!ended_q) last = promised + 7'(writes_q);
    if (!ended_q) first = following_q ? promised : last;

    failure_kept = held != '0 && u_retirer.head.psn[0] && u_retirer.error_q;
    shown = u_retirer.todo_q.cqe && completion_o.cq[0];
    shown_as_success = shown && completion_o.kind == CqeSend;
    for (int i = 0; i < 2; i++) begin
      logic responds, tells;
      failure_kept |= i < answers && `ITEM(u_retirer.u_answers, i) &&
                      7'(u_retirer.answered_q) + 7'(i) >= first && 7'(u_retirer.answered_q) + 7'(i) < last;
      response  = pending_response_t'(`ITEM(u_retirer.u_responses, i));
      ack_event = ack_event_t'(`ITEM(u_retirer.u_ack_events, i));
      responds  = i < `COUNT(u_retirer.u_responses) && response.psn[0];
      tells     = i < `COUNT(u_retirer.u_ack_events) && ack_event.unacked[0];
      shown |= responds || tells;
      shown_as_success |= (responds && response.kind == RespondAck) || (tells && ack_event.kind == AckProgress);
    end
  end

  `INVARIANT(QueuesAreSound_A, packets != 2'd3 && answers != 2'd3 && well_formed &&
                               `COUNT(u_retirer.u_responses) != 2'd3 && `COUNT(u_retirer.u_ack_events) != 2'd3)
  `INVARIANT(CountsAgree_A, u_retirer.unanswered_q == unanswered_q && writes_q != 2'd3 && unstarted_q != 2'd3 &&
                            3'(u_retirer.open_writes_q) == 3'(unanswered_q) + 3'(answers) &&
                            u_retirer.open_writes_q != 2'd3)
  `INVARIANT(NoWriteIsLost_A, 7'(unstarted_q) + 7'(unanswered_q) + arrived == promised + 7'(writes_q))
  `INVARIANT(HeadIsCounted_A,
             packets == '0 ? {u_retirer.answered_q, u_retirer.landed_q, u_retirer.error_q} == '0
             : u_retirer.landed_q ? u_retirer.answered_q == u_retirer.head.writes
                                  : u_retirer.answered_q <= u_retirer.head.writes)
  `INVARIANT(HeadIsNoted_A, !u_retirer.landed_q ||
             {u_retirer.has_cqe_q, u_retirer.fatal_q} ==
             {u_retirer.head.effects.cqe != CqeNop, u_retirer.head.effects.cqe == CqeError})
  `INVARIANT(OneIsFollowed_A, held <= 2'(ended_q) && (following_q || !(ended_q || spoilt_q)))
  `INVARIANT(ItsWritesAreCounted_A, 7'(ahead_q) == (last > arrived ? last - arrived : '0) &&
                                    7'(before_q) == (first > arrived ? first - arrived : '0))
  `INVARIANT(ItsFailureIsKept_A, !spoilt_q || (ended_q && held == '0 ? !shown_as_success : failure_kept))
  `INVARIANT(ItIsShownOnceRetired_A, !shown || (ended_q && held == '0))
endmodule
