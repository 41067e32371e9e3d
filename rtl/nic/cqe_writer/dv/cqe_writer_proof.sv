// Each completion of a live CQ becomes one CQE, in order, in the right slot with the right owner.
// With overrun detection none passes the consumer, and no notice precedes its CQE's response.
`include "proof.svh"

module cqe_writer_proof
  import nic_pkg::*;
  import host_pkg::*;
  import cqe_writer_pkg::*;
(
  input logic         clk_i, complete_i, ring_i, start_i, respond_i, tag_i, flag_i,
  input logic         write_ready_i, notice_ready_i,
  input cq_t          cq_i,
  input cq_doorbell_t doorbell_i,
  input logic [1:0]   op_i,
  input logic         big_i
);
  localparam cq_t Watched = 1;

  `PROOF_START(NumCqs)
  logic idle_o, completion_valid_i, completion_ready_o, doorbell_valid_i, doorbell_ready_o;
  logic command_valid_i, command_ready_o, command_running_q;
  logic write_valid_o, write_done_i, notice_valid_o, retired;
  cq_stats_t stats_o;
  completion_t completion_i;
  cq_command_t command_i;
  cq_reply_t reply_o;
  dma_write_t write_o;
  cq_notice_t notice_o;
  logic [1:0] in_flight_q, landed_q;

  assign completion_valid_i = running && complete_i;
  assign doorbell_valid_i   = running && ring_i;
  assign write_done_i       = respond_i && in_flight_q != '0;
  assign retired            = notice_valid_o && notice_ready_i;
  assign completion_i = '{cq: cq_i, queue_id: rq_t'({tag_i, cq_i}), kind: CqeSend, default: '0};

  cqe_writer #(.InFlight(2)) u_writer (.time_i('0), .write_error_i(1'b0), .*);

  cq_op_e op_q;
  cq_t cq_q;
  logic big_q, flag_q;

  assign command_i = '{op: op_q, cq: cq_q, ring: '{page: 52'(big_q), log_entries: big_q ? 5'd2 : 5'd1},
                       detect_overrun: flag_q, default: '0};

  always_ff @(posedge clk_i) begin
    if (command_ready_o) command_valid_i <= 1'b0;
    if (retired && notice_o.kind inside {NoticeCommand, NoticeRefusal}) command_running_q <= 1'b0;
    if (!command_running_q) begin
      op_q <= op_i[1] ? CqCreate : op_i[0] ? CqDestroy : CqFence;
      {cq_q, big_q, flag_q} <= {cq_i, big_i, flag_i};
      {command_valid_i, command_running_q} <= {2{running && start_i}};
    end
    in_flight_q <= in_flight_q + 2'(write_valid_o && write_ready_i) - 2'(write_done_i);
    landed_q    <= landed_q + 2'(write_done_i) - 2'(retired && notice_o.kind == NoticeEntry);
    if (!rst_ni) {command_valid_i, command_running_q, in_flight_q, landed_q} <= '0;
  end

  // The watched CQ as software would work it out, with N entries and indices modulo 8N. It changes
  // in the same cycle as the writer's table.
  logic live_q, overrun_q, detect_q, four_q, completes, full;
  index_t producer_q, consumer_q, reported_q;
  logic completing_q, reporting_q, commanding_q, working_q, tag_q;

  assign completes = u_writer.advance && completing_q && live_q && !overrun_q;
  assign full = detect_q && (four_q ? 5'(producer_q - consumer_q) >= 4 : 4'(producer_q - consumer_q) >= 2);

  cqe_t cqe;
  logic taken, due_q;
  logic [6:0] expected_q;  // tag, page, owner, slot

  assign cqe   = write_o.data;
  assign taken = completion_valid_i && completion_ready_o || doorbell_valid_i && doorbell_ready_o ||
                 command_ready_o;

  always_ff @(posedge clk_i) begin
    if (u_writer.advance) working_q <= 1'b0;
    if (taken) begin
      working_q    <= 1'b1;
      completing_q <= completion_valid_i && completion_ready_o && cq_i == Watched;
      reporting_q  <= doorbell_valid_i && doorbell_ready_o && doorbell_i.cq == Watched && !doorbell_i.arm;
      commanding_q <= command_ready_o && cq_q == Watched;
      reported_q   <= doorbell_i.index;
      tag_q        <= tag_i;
    end
    if (write_ready_i) due_q <= 1'b0;
    if (completes && full) overrun_q <= 1'b1;
    if (completes && !full) begin
      producer_q <= producer_q + 1'b1;
      due_q      <= 1'b1;
      expected_q <= {tag_q, four_q, four_q ? producer_q[4:0] : {producer_q[3:1], 1'b0, producer_q[0]}};
    end
    if (u_writer.advance && reporting_q) consumer_q <= reported_q;
    if (u_writer.advance && commanding_q && op_q == CqDestroy) live_q <= 1'b0;
    if (u_writer.advance && commanding_q && op_q == CqCreate && !live_q) begin
      {live_q, overrun_q, detect_q, four_q} <= {2'b10, flag_q, big_q};
      {producer_q, consumer_q} <= {2{big_q ? index_t'(4) : index_t'(2)}};
    end
    if (!rst_ni) {live_q, working_q, due_q, producer_q, consumer_q} <= '0;
  end

  `COUNT_CALM(!(complete_i || ring_i || command_valid_i) && write_ready_i && respond_i && notice_ready_i)
  `ASSERT(OneAtATime_A, u_writer.advance ? working_q : !(taken && working_q))
  `ASSERT(WritesExactlyWhenDue_A, (write_valid_o && cq_t'(cqe.queue_id) == Watched) == due_q)
  `ASSERT(NeverReplacesAWaitingCqe_A, !(u_writer.advance && write_valid_o))
  `ASSERT(RightSlotAndOwner_A, !due_q || expected_q == {cqe.queue_id[1], write_o.line[6],
                                                        cqe.owner, write_o.line[1:0]})
  `ASSERT(NoticeFollowsItsCqe_A, !notice_valid_o || notice_o.kind != NoticeEntry || landed_q != '0)
  `ASSERT(IdleHoldsNothing_A, !idle_o || !(working_q || due_q || in_flight_q != '0 || landed_q != '0))
  `ASSERT(Drains_A, calm_q < 12 || !(working_q || due_q))
  `COVER(SecondLap_C, due_q && cqe.owner == 3'd2 && detect_q)
  `COVER(Overruns_C, retired && notice_o.kind == NoticeOverrun)

  // ---- Invariants ----

  cq_state_t entry;
  logic [2:0] cqes, commands;
  logic errors;

  assign entry = u_writer.u_states.entries[Watched];

  always_comb begin
    cq_notice_t notice;
    cqes     = '0;
    commands = 3'(command_valid_i) + 3'(working_q && u_writer.work_q == Command);
    errors   = u_writer.u_bus_failures.entries[Watched];
    for (int i = 0; i < 2; i++) begin
      notice = `ITEM(u_writer.u_in_flight, i);
      if (i < `COUNT(u_writer.u_in_flight)) begin
        cqes     += 3'(notice.kind == NoticeEntry);
        commands += 3'(notice.kind inside {NoticeCommand, NoticeRefusal});
        errors   |= notice.kind == NoticeBusError;
      end
      if (i < `COUNT(u_writer.u_responses)) errors |= `ITEM(u_writer.u_responses, i);
    end
  end

  `INVARIANT(Cleared_A, !u_writer.u_states.clearing_q && !u_writer.u_bus_failures.clearing_q)
  `INVARIANT(SameCq_A, live_q ? entry == cq_state_t'{
      live: 1'b1, overrun: overrun_q, detect_overrun: detect_q, producer: producer_q, consumer: consumer_q,
      ring: '{page: 52'(four_q), log_entries: four_q ? 5'd2 : 5'd1}, default: '0} : !entry.live)
  `INVARIANT(Phase_A, u_writer.phase_q <= Update && working_q == (u_writer.phase_q != Idle))
  `INVARIANT(SameWork_A, !working_q || (u_writer.work_q != None &&
      completing_q == (u_writer.work_q == Completion && u_writer.completion_q.cq == Watched) &&
      reporting_q == (u_writer.work_q == Doorbell && u_writer.doorbell_q.cq == Watched && !u_writer.doorbell_q.arm) &&
      commanding_q == (u_writer.work_q == Command && cq_q == Watched) && reported_q == u_writer.doorbell_q.index &&
      (u_writer.work_q != Completion || u_writer.completion_q.queue_id[1:0] == {tag_q, u_writer.completion_q.cq})))
  `INVARIANT(Loaded_A, u_writer.phase_q != Compute || u_writer.work_cq != Watched || (u_writer.state_q == entry &&
      !u_writer.bus_failed && (!completing_q || u_writer.consumer_q == entry.consumer)))
  `INVARIANT(OneCommand_A, commands == 3'(command_running_q) && op_q inside {CqFence, CqCreate, CqDestroy})
  `INVARIANT(InFlight_A, `COUNT(u_writer.u_in_flight) <= 2 && `COUNT(u_writer.u_responses) == landed_q &&
                         cqes == 3'(write_valid_o) + 3'(in_flight_q) + 3'(landed_q) && !errors)
endmodule
