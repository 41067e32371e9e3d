// Writes a 64-byte CQE every three cycles, and keeps each CQ's ring, producer and consumer.
//
// Arm doorbells and commands take the same path as CQEs, and all leave as notices, in order, once
// the CQEs before them are in memory. So the EQ generator sees one history of each CQ, and no race
// between an arm and a CQE on its way.
`include "prim_assert.svh"

module cqe_writer
  import nic_pkg::*;
  import host_pkg::*;
  import cqe_writer_pkg::*;
#(
  parameter int InFlight = 64  // full rate needs a third of the write latency
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  cycles_t      time_i,   // for timestamps
  output logic         idle_o,
  output cq_stats_t    stats_o,  // pulses for the counters

  // Completions from the transport: each becomes one CQE, unless its CQ has failed or is gone
  input  logic         completion_valid_i,
  output logic         completion_ready_o,
  input  completion_t  completion_i,

  // CQ doorbells: arms, and consumer indices
  input  logic         doorbell_valid_i,
  output logic         doorbell_ready_o,
  input  cq_doorbell_t doorbell_i,

  // CQ commands: one at a time. The reply holds from the command's notice until the next command
  input  logic         command_valid_i,
  output logic         command_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */  // the EQ and the moderation are the EQ generator's
  input  cq_command_t  command_i,  // held until its notice has been handled
  /* verilator lint_on UNUSEDSIGNAL */
  output cq_reply_t    reply_o,

  // CQE writes: one beat each. Their responses come in order, as pulses of write_done_i
  output logic         write_valid_o,
  input  logic         write_ready_i,
  output dma_write_t   write_o,
  input  logic         write_done_i,
  input  logic         write_error_i,

  // Notices to the EQ generator: one for each CQE, arm and command, once earlier CQEs are in memory
  output logic         notice_valid_o,
  input  logic         notice_ready_i,
  output cq_notice_t   notice_o
);
  // ---- Choose, and read the CQ ----
  // Doorbells go first: a consumer index must count before the CQEs of work posted after it. The
  // doorbell block queues two, so after three in a row the others may have a turn.

  phase_e phase_q;
  work_e chosen, work_q;
  cq_t chosen_cq, work_cq;
  completion_t completion_q;
  cq_doorbell_t doorbell_q;
  logic [1:0] doorbell_streak_q;
  logic accept, advance, others_waiting, doorbell_granted, command_is_next_q;

  assign others_waiting   = completion_valid_i || command_valid_i;
  assign doorbell_granted = doorbell_valid_i && doorbell_streak_q != '1;

  always_comb begin
    chosen    = None;
    chosen_cq = command_i.cq;
    if (doorbell_granted) begin
      chosen    = Doorbell;
      chosen_cq = doorbell_i.cq;
    end else if (completion_valid_i && !command_is_next_q) begin
      chosen    = Completion;
      chosen_cq = completion_i.cq;
    end else if (command_valid_i) begin
      chosen = Command;
    end
  end

  assign work_cq = work_q == Doorbell ? doorbell_q.cq
                 : work_q == Command  ? command_i.cq : completion_q.cq;

  assign advance            = phase_q == Update;
  assign accept             = phase_q == Idle || advance;
  assign doorbell_ready_o   = accept && doorbell_streak_q != '1;
  assign completion_ready_o = accept && !doorbell_granted && !command_is_next_q;
  assign command_ready_o    = accept && chosen == Command;

  cq_state_t ram_state, state_q, state_d;
  cq_t updated_cq_q;
  logic updated_q, bus_failed, retire;

  // A read beside a write misses it, and Load then keeps the updated state_q.
  prim_ram #(.T(cq_state_t), .Depth(NumCqs), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(work_cq), .write_data_i(state_d),
    .read_i(accept && chosen != None), .read_addr_i(chosen_cq), .data_o(ram_state)
  );

  // Apart from the rest, because the far end of the pipeline writes it.
  prim_ram #(.T(logic), .Depth(NumCqs), .Live(1'b0)) u_bus_failures (
    .clk_i, .rst_ni,
    .write_i(retire && (notice_o.kind == NoticeBusError ||
                        (notice_o.kind == NoticeCommand && command_i.op == CqCreate))),
    .write_addr_i(notice_o.cq), .write_data_i(notice_o.kind == NoticeBusError),
    .read_i(phase_q == Load), .read_addr_i(work_cq), .data_o(bus_failed)
  );

  // ---- Update it ----

  logic failed_q, arm_is_behind_q, ring_full, write_cqe, push_notice, notice_room;
  logic [2:0] lap_q;
  index_t consumer_q, unread_q, entries_q, slot_q;
  cq_notice_t notice;

  // Whether a whole ring or more is unread.
  assign ring_full = (unread_q & (entries_q | entries_q << 1 | entries_q << 2)) != '0;

  function automatic result_t command_result();
    if (command_i.op inside {CqFence, CqTestEq}) return nic_regs_pkg::ResultOk;
    if (command_i.op == CqCreate) return state_q.live ? nic_regs_pkg::ResultBusy : nic_regs_pkg::ResultOk;
    if (!state_q.live) return nic_regs_pkg::ResultNotFound;
    if (command_i.op != CqResize) return nic_regs_pkg::ResultOk;
    if (failed_q) return nic_regs_pkg::ResultQueueFailed;
    if (unread_q > entries_q) return nic_regs_pkg::ResultBadArgument;
    return unread_q > command_i.limit ? nic_regs_pkg::ResultTooSmall : nic_regs_pkg::ResultOk;
  endfunction

  function automatic cqe_t format_cqe();
    cqe_t cqe;
    cqe              = '0;
    cqe.kind         = completion_q.kind;
    cqe.vendor_error = vendor_error_e'(completion_q.vendor);
    cqe.details      = completion_q.words;
    cqe.queue_id     = 24'(completion_q.queue_id);
    cqe.is_sq        = completion_q.is_sq;
    cqe.owner        = lap_q;
    if (state_q.timestamps) {cqe.timestamp_high, cqe.timestamp_low} = time_i;
    return cqe;
  endfunction

  always_comb begin
    state_d     = state_q;
    write_cqe   = 1'b0;
    push_notice = 1'b0;
    notice      = '{kind: NoticeEntry, cq: work_cq, solicited: 1'b0, unread: '0};

    if (advance) unique case (work_q)
      Completion: if (state_q.live && !failed_q) begin
        push_notice = 1'b1;
        if (state_q.detect_overrun && ring_full) begin
          state_d.overrun = 1'b1;
          notice.kind     = NoticeOverrun;
        end else begin
          write_cqe        = 1'b1;
          state_d.producer = state_q.producer + 1'b1;
          notice.solicited = completion_q.solicited || completion_q.kind == CqeError;
        end
      end

      Doorbell: if (doorbell_q.arm) begin
        push_notice      = state_q.live;
        notice.kind      = NoticeArm;
        notice.solicited = doorbell_q.solicited_only;
        if (arm_is_behind_q) notice.unread = unread_q;
      end else begin
        state_d.consumer = doorbell_q.index;
      end

      Command: begin
        push_notice = 1'b1;
        notice.kind = reply_o.result == nic_regs_pkg::ResultOk ? NoticeCommand : NoticeRefusal;
        if (notice.kind == NoticeCommand) begin
          if (command_i.op inside {CqCreate, CqResize}) begin
            state_d.ring     = command_i.ring;
            state_d.consumer = entries_q;
            state_d.producer = entries_q + (command_i.op == CqResize ? unread_q : '0);
          end
          if (command_i.op == CqCreate) begin
            state_d.live           = 1'b1;
            state_d.overrun        = 1'b0;
            state_d.detect_overrun = command_i.detect_overrun;
            state_d.timestamps     = command_i.timestamps;
          end
          if (command_i.op == CqDestroy) state_d.live = 1'b0;
        end
      end

      None: ;
    endcase
  end

  always_ff @(posedge clk_i) begin
    if (write_ready_i) write_valid_o <= 1'b0;
    if (write_cqe) write_valid_o <= 1'b1;

    unique case (phase_q)
      Load: begin
        automatic logic forward = updated_q && updated_cq_q == work_cq;
        phase_q    <= Compute;
        consumer_q <= work_q == Doorbell ? doorbell_q.index
                    : work_q == Command  ? command_i.consumer
                    : forward            ? state_q.consumer : ram_state.consumer;
        if (!forward) state_q <= ram_state;
      end

      Compute: begin
        if (!write_valid_o && notice_room) phase_q <= work_q == Completion ? Update : Check;
        failed_q  <= state_q.overrun || bus_failed;
        unread_q  <= wrap_index(state_q.producer - consumer_q, state_q.ring.log_entries);
        entries_q <= entries_of(state_q.ring.log_entries);
        slot_q    <= slot_of(state_q.producer, state_q.ring.log_entries);
        lap_q     <= lap_of(state_q.producer, state_q.ring.log_entries);
      end

      Check: begin
        phase_q         <= Update;
        // Beyond four laps, the arm is ahead of the producer.
        arm_is_behind_q <= unread_q <= entries_q << 2;
        if (work_q == Command) begin
          entries_q      <= entries_of(command_i.ring.log_entries);
          reply_o.result <= command_result();
          reply_o.failed <= failed_q;
          reply_o.count  <= command_i.op == CqResize
                            ? unread_q : wrap_index(state_q.producer, state_q.ring.log_entries);
        end
      end

      default: begin
        phase_q           <= chosen == None ? Idle : Load;
        doorbell_streak_q <= doorbell_granted && others_waiting ? doorbell_streak_q + 1'b1 : '0;
        if (chosen != None) begin
          work_q            <= chosen;
          command_is_next_q <= command_valid_i && chosen != Command;
          if (completion_valid_i) completion_q <= completion_i;
          doorbell_q <= doorbell_i;
        end
      end
    endcase

    updated_q <= advance;
    if (advance) begin
      state_q           <= state_d;
      updated_cq_q      <= work_cq;
      write_o.line      <= {state_q.ring.page, 6'd0} + 58'(slot_q);
      write_o.last_beat <= '0;
      write_o.relaxed   <= 1'b0;
      write_o.strobe    <= '1;
      write_o.data      <= format_cqe();
    end

    stats_o.written <= write_done_i && !write_error_i;
    stats_o.dropped <= advance && work_q == Completion && !write_cqe;

    if (!rst_ni) begin
      phase_q           <= Idle;
      doorbell_streak_q <= '0;
      command_is_next_q <= 1'b0;
      write_valid_o     <= 1'b0;
      stats_o           <= '0;
    end
  end

  // ---- Wait for memory ----

  logic head_valid, response_valid, response_room, response_error;
  cq_notice_t head;

  prim_fifo #(.T(cq_notice_t), .Depth(InFlight)) u_in_flight (
    .clk_i, .rst_ni,
    .in_valid_i(push_notice), .in_ready_o(notice_room), .in_i(notice),
    .out_valid_o(head_valid), .out_ready_i(retire), .out_o(head)
  );

  prim_fifo #(.T(logic), .Depth(InFlight)) u_responses (
    .clk_i, .rst_ni,
    .in_valid_i(write_done_i), .in_ready_o(response_room), .in_i(write_error_i),
    .out_valid_o(response_valid), .out_ready_i(retire && head.kind == NoticeEntry),
    .out_o(response_error)
  );

  always_comb begin
    notice_o = head;
    if (head.kind == NoticeEntry && response_error) notice_o.kind = NoticeBusError;
  end

  assign notice_valid_o = head_valid && (head.kind != NoticeEntry || response_valid);
  assign retire         = notice_valid_o && notice_ready_i;
  assign idle_o         = phase_q == Idle && !(doorbell_valid_i || others_waiting || head_valid) &&
                          stats_o == '0;

  `ASSERT(ResponseWasExpected_A, !write_done_i || (head_valid && response_room))
  `ASSERT(NoticeHasRoom_A, !push_notice || notice_room)
  `ASSERT(OnlyAWaitingCommandIsNext_A, !command_is_next_q || command_valid_i)
  `ASSERT(CqeIsNotReplaced_A, !(advance && write_valid_o))
  `ASSERT(OnlyLiveCqsAreWritten_A, !write_cqe || (state_q.live && !state_q.overrun))
  `COVER(Overrun_C, retire && notice_o.kind == NoticeOverrun)
  `COVER(BusError_C, retire && notice_o.kind == NoticeBusError)
  `COVER(AllInFlight_C, !notice_room)
endmodule
