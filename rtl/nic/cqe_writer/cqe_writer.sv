// Writes a 64-byte CQE every three cycles, and keeps each CQ's ring, producer and consumer.
//
// Arm doorbells and commands take the same path as CQEs, and all leave as notices, in order, once
// the CQEs before them are in memory. So the EQ generator sees one history of each CQ, and no race
// between an arm and a CQE on its way.
`include "prim_assert.svh"

module cqe_writer
  import nic_pkg::*;
  import host_pkg::*;
#(
  parameter int InFlight = 64  // full rate needs a third of the write latency
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  cycles_t      time_i,
  output logic         idle_o,
  output cq_stats_t    stats_o,

  input  logic         completion_valid_i,
  output logic         completion_ready_o,
  input  completion_t  completion_i,
  input  logic         doorbell_valid_i,
  output logic         doorbell_ready_o,
  input  cq_doorbell_t doorbell_i,
  input  logic         command_valid_i,
  output logic         command_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */  // the EQ and the moderation are the EQ generator's
  input  cq_command_t  command_i,  // held until its notice has been handled
  /* verilator lint_on UNUSEDSIGNAL */
  output cq_reply_t    reply_o,

  output logic         write_valid_o,
  input  logic         write_ready_i,
  output dma_write_t   write_o,
  input  logic         write_done_i,
  input  logic         write_error_i,

  output logic         notice_valid_o,
  input  logic         notice_ready_i,
  output cq_notice_t   notice_o
);
  typedef struct packed {
    logic        live;
    logic        overrun;
    logic        detect_overrun;
    logic        timestamps;
    entry_ring_t ring;
    index_t      producer;  // bits above the eighth lap mean nothing
    index_t      consumer;
  } cq_state_t;

  typedef enum logic [1:0] {None, Completion, Doorbell, Command} work_e;

  // Judge is for doorbells and commands only. The next piece of work is chosen during Update.
  typedef enum logic [2:0] {Idle, Load, Measure, Judge, Update} phase_e;

  // ---- Choose, and read the CQ ----
  // Doorbells go first: a consumer index must count before the CQEs of work posted after it. The
  // doorbell block queues two, so after three in a row the others may have a turn.

  phase_e phase_q;
  work_e chosen, work_q;
  cq_t chosen_cq, work_cq;
  completion_t completion_q;
  cq_doorbell_t doorbell_q;
  logic [1:0] doorbells_ahead_q;
  logic accept, advance, others_wait, doorbell_turn, command_waited_q;

  assign others_wait   = completion_valid_i || command_valid_i;
  assign doorbell_turn = doorbell_valid_i && doorbells_ahead_q != '1;

  always_comb begin
    chosen    = None;
    chosen_cq = command_i.cq;
    if (doorbell_turn) begin
      chosen    = Doorbell;
      chosen_cq = doorbell_i.cq;
    end else if (completion_valid_i && !command_waited_q) begin
      chosen    = Completion;
      chosen_cq = completion_i.cq;
    end else if (command_valid_i) begin
      chosen = Command;
    end
  end

  assign work_cq = work_q == Doorbell ? doorbell_q.cq : work_q == Command ? command_i.cq : completion_q.cq;

  assign advance            = phase_q == Update;
  assign accept             = phase_q == Idle || advance;
  assign doorbell_ready_o   = accept && doorbells_ahead_q != '1;
  assign completion_ready_o = accept && !doorbell_turn && !command_waited_q;
  assign command_ready_o    = accept && chosen == Command;

  cq_state_t stored, state_q, next_state;
  cq_t updated_cq_q;
  logic updated_q, bus_failed, retire;

  // A read beside a write misses it, and Load then keeps the updated state_q.
  prim_ram #(.T(cq_state_t), .Depth(NumCqs), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(work_cq), .write_data_i(next_state),
    .read_i(accept && chosen != None), .read_addr_i(chosen_cq), .data_o(stored)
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

  logic failed_q, behind_q, lapped, store, announce, notice_room;
  logic [2:0] lap_q;
  index_t reader_q, unread_q, entries_q, slot_q;
  cq_notice_t notice;

  // Whether a whole ring or more is unread.
  assign lapped = (unread_q & (entries_q | entries_q << 1 | entries_q << 2)) != '0;

  function automatic result_t judge_command();
    if (command_i.op inside {CqFence, CqTestEq}) return nic_regs_pkg::ResultOk;
    if (command_i.op == CqCreate) return state_q.live ? nic_regs_pkg::ResultBusy : nic_regs_pkg::ResultOk;
    if (!state_q.live) return nic_regs_pkg::ResultNotFound;
    if (command_i.op != CqResize) return nic_regs_pkg::ResultOk;
    if (failed_q) return nic_regs_pkg::ResultQueueFailed;
    if (unread_q > entries_q) return nic_regs_pkg::ResultBadArgument;
    return unread_q > command_i.limit ? nic_regs_pkg::ResultTooSmall : nic_regs_pkg::ResultOk;
  endfunction

  always_comb begin
    next_state = state_q;
    store      = 1'b0;
    announce   = 1'b0;
    notice     = '{kind: NoticeEntry, cq: work_cq, solicited: 1'b0, unread: '0};

    if (advance) unique case (work_q)
      Completion: if (state_q.live && !failed_q) begin
        announce = 1'b1;
        if (state_q.detect_overrun && lapped) begin
          next_state.overrun = 1'b1;
          notice.kind        = NoticeOverrun;
        end else begin
          store               = 1'b1;
          next_state.producer = state_q.producer + 1'b1;
          notice.solicited    = completion_q.solicited || completion_q.kind == CqeError;
        end
      end

      Doorbell: if (doorbell_q.arm) begin
        announce         = state_q.live;
        notice.kind      = NoticeArm;
        notice.solicited = doorbell_q.solicited_only;
        if (behind_q) notice.unread = unread_q;
      end else begin
        next_state.consumer = doorbell_q.index;
      end

      Command: begin
        announce    = 1'b1;
        notice.kind = reply_o.result == nic_regs_pkg::ResultOk ? NoticeCommand : NoticeRefusal;
        if (notice.kind == NoticeCommand) begin
          if (command_i.op inside {CqCreate, CqResize}) begin
            next_state.ring     = command_i.ring;
            next_state.consumer = entries_q;
            next_state.producer = entries_q + (command_i.op == CqResize ? unread_q : '0);
          end
          if (command_i.op == CqCreate) begin
            next_state.live           = 1'b1;
            next_state.overrun        = 1'b0;
            next_state.detect_overrun = command_i.detect_overrun;
            next_state.timestamps     = command_i.timestamps;
          end
          if (command_i.op == CqDestroy) next_state.live = 1'b0;
        end
      end

      None: ;
    endcase
  end

  always_ff @(posedge clk_i) begin
    if (write_ready_i) write_valid_o <= 1'b0;
    if (store) write_valid_o <= 1'b1;

    unique case (phase_q)
      Load: begin
        automatic logic missed = updated_q && updated_cq_q == work_cq;
        phase_q  <= Measure;
        reader_q <= work_q == Doorbell ? doorbell_q.index
                  : work_q == Command  ? command_i.consumer
                  : missed             ? state_q.consumer : stored.consumer;
        if (!missed) state_q <= stored;
      end

      Measure: begin
        if (!write_valid_o && notice_room) phase_q <= work_q == Completion ? Update : Judge;
        failed_q  <= state_q.overrun || bus_failed;
        unread_q  <= wrap_index(state_q.producer - reader_q, state_q.ring.log_entries);
        entries_q <= entries_of(state_q.ring.log_entries);
        slot_q    <= slot_of(state_q.producer, state_q.ring.log_entries);
        lap_q     <= lap_of(state_q.producer, state_q.ring.log_entries);
      end

      Judge: begin
        phase_q  <= Update;
        behind_q <= unread_q <= entries_q << 2;  // beyond four laps, the arm is ahead of the producer
        if (work_q == Command) begin
          entries_q      <= entries_of(command_i.ring.log_entries);
          reply_o.result <= judge_command();
          reply_o.failed <= failed_q;
          reply_o.count  <= command_i.op == CqResize
                            ? unread_q : wrap_index(state_q.producer, state_q.ring.log_entries);
        end
      end

      default: begin
        phase_q           <= chosen == None ? Idle : Load;
        doorbells_ahead_q <= doorbell_turn && others_wait ? doorbells_ahead_q + 1'b1 : '0;
        if (chosen != None) begin
          work_q           <= chosen;
          command_waited_q <= command_valid_i && chosen != Command;
          if (completion_valid_i) completion_q <= completion_i;
          doorbell_q <= doorbell_i;
        end
      end
    endcase

    updated_q <= advance;
    if (advance) begin
      state_q           <= next_state;
      updated_cq_q      <= work_cq;
      write_o.line      <= {state_q.ring.page, 6'd0} + 58'(slot_q);
      write_o.last_beat <= '0;
      write_o.relaxed   <= 1'b0;
      write_o.strobe    <= '1;
      write_o.data      <= {lap_q, 4'd0, completion_q.is_sq, 24'(completion_q.queue_id),
                            32'd0,
                            state_q.timestamps ? {time_i[31:0], time_i[63:32]} : 64'd0,
                            128'd0,
                            completion_q.words,
                            14'd0, completion_q.vendor, completion_q.kind};
    end

    stats_o.written <= write_done_i && !write_error_i;
    stats_o.dropped <= advance && work_q == Completion && !store;

    if (!rst_ni) begin
      phase_q           <= Idle;
      doorbells_ahead_q <= '0;
      command_waited_q  <= 1'b0;
      write_valid_o     <= 1'b0;
      stats_o           <= '0;
    end
  end

  // ---- Wait for memory ----

  logic oldest_valid, response_valid, response_room, response_error;
  cq_notice_t oldest;

  prim_fifo #(.T(cq_notice_t), .Depth(InFlight)) u_in_flight (
    .clk_i, .rst_ni,
    .in_valid_i(announce), .in_ready_o(notice_room), .in_i(notice),
    .out_valid_o(oldest_valid), .out_ready_i(retire), .out_o(oldest)
  );

  prim_fifo #(.T(logic), .Depth(InFlight)) u_responses (
    .clk_i, .rst_ni,
    .in_valid_i(write_done_i), .in_ready_o(response_room), .in_i(write_error_i),
    .out_valid_o(response_valid), .out_ready_i(retire && oldest.kind == NoticeEntry),
    .out_o(response_error)
  );

  always_comb begin
    notice_o = oldest;
    if (oldest.kind == NoticeEntry && response_error) notice_o.kind = NoticeBusError;
  end

  assign notice_valid_o = oldest_valid && (oldest.kind != NoticeEntry || response_valid);
  assign retire         = notice_valid_o && notice_ready_i;
  assign idle_o         = phase_q == Idle && !(doorbell_valid_i || others_wait || oldest_valid) && stats_o == '0;

  `ASSERT(ResponseWasExpected_A, !write_done_i || (oldest_valid && response_room))
  `COVER(Overrun_C, retire && notice_o.kind == NoticeOverrun)
  `COVER(BusError_C, retire && notice_o.kind == NoticeBusError)
  `COVER(AllInFlight_C, !notice_room)
endmodule
