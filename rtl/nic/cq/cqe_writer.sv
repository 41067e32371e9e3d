// Writes one 64-byte CQE a cycle, and keeps each CQ's ring, producer and consumer.
//
// Arm doorbells and commands take the same path as CQEs, and all leave as notices, in order, once
// the CQEs before them are in memory. So the EQ generator sees one history of each CQ, and no race
// between an arm and a CQE on its way.
`include "prim_assert.svh"

module cqe_writer
  import nic_pkg::*;
  import host_pkg::*;
#(
  parameter int InFlight = 128  // sets the rate: InFlight CQEs in each write latency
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

  // ---- Choose, and read the CQ ----
  // Doorbells go first: a consumer index must count before the CQEs of work posted after it.

  work_e chosen, work_q;
  cq_t chosen_cq, work_cq;
  completion_t completion_q;
  cq_doorbell_t doorbell_q;
  logic accept, advance, command_waited_q;

  always_comb begin
    chosen    = None;
    chosen_cq = command_i.cq;
    if (doorbell_valid_i) begin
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

  assign accept             = work_q == None || advance;
  assign doorbell_ready_o   = accept;
  assign completion_ready_o = accept && !doorbell_valid_i && !command_waited_q;
  assign command_ready_o    = accept && chosen == Command;

  cq_state_t state, next_state;
  logic bus_failed, retire;

  prim_ram #(.T(cq_state_t), .Depth(NumCqs)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance), .write_addr_i(work_cq), .write_data_i(next_state),
    .read_i(accept && chosen != None), .read_addr_i(chosen_cq), .data_o(state)
  );

  // Apart from the rest, because the far end of the pipeline writes it.
  prim_ram #(.T(logic), .Depth(NumCqs)) u_bus_failures (
    .clk_i, .rst_ni,
    .write_i(retire && (notice_o.kind == NoticeBusError ||
                        (notice_o.kind == NoticeCommand && command_i.op == CqCreate))),
    .write_addr_i(notice_o.cq), .write_data_i(notice_o.kind == NoticeBusError),
    .read_i(accept && chosen != None), .read_addr_i(chosen_cq), .data_o(bus_failed)
  );

  // ---- Update it ----

  logic failed, store, announce, entry_room, notice_room;
  index_t reader, unread;
  cq_notice_t notice;
  result_t result;

  assign failed  = state.overrun || bus_failed;
  assign advance = work_q != None && entry_room && notice_room;

  always_comb begin
    next_state = state;
    store      = 1'b0;
    announce   = 1'b0;
    result     = nic_regs_pkg::ResultOk;
    notice     = '{kind: NoticeEntry, cq: work_cq, solicited: 1'b0, unread: '0};
    reader     = work_q == Doorbell ? doorbell_q.index
               : work_q == Command  ? command_i.consumer : state.consumer;
    unread     = wrap_index(state.producer - reader, state.ring.log_entries);

    unique case (work_q)
      Completion: if (state.live && !failed) begin
        announce = 1'b1;
        if (state.detect_overrun && lap_of(unread, state.ring.log_entries) != '0) begin
          next_state.overrun = 1'b1;
          notice.kind        = NoticeOverrun;
        end else begin
          store               = 1'b1;
          next_state.producer = state.producer + 1'b1;
          notice.solicited    = completion_q.solicited || completion_q.kind == CqeError;
        end
      end

      Doorbell: if (doorbell_q.arm) begin
        announce         = state.live;
        notice.kind      = NoticeArm;
        notice.solicited = doorbell_q.solicited_only;
        // More than four laps behind is ahead of the producer.
        if (unread <= entries_of(state.ring.log_entries) << 2) notice.unread = unread;
      end else begin
        next_state.consumer = doorbell_q.index;
      end

      Command: begin
        if (command_i.op == CqCreate) begin
          if (state.live) result = nic_regs_pkg::ResultBusy;
        end else if (!(command_i.op inside {CqFence, CqTestEq}) && !state.live) begin
          result = nic_regs_pkg::ResultNotFound;
        end else if (command_i.op == CqResize) begin
          if (failed) result = nic_regs_pkg::ResultQueueFailed;
          else if (lap_of(unread, state.ring.log_entries) != '0 &&
                   unread != entries_of(state.ring.log_entries)) result = nic_regs_pkg::ResultBadArgument;
          else if (unread > command_i.limit) result = nic_regs_pkg::ResultTooSmall;
        end
        announce    = 1'b1;
        notice.kind = result == nic_regs_pkg::ResultOk ? NoticeCommand : NoticeRefusal;
        if (notice.kind == NoticeCommand) begin
          if (command_i.op inside {CqCreate, CqResize}) begin
            next_state.ring     = command_i.ring;
            next_state.consumer = entries_of(command_i.ring.log_entries);
            next_state.producer = next_state.consumer + (command_i.op == CqResize ? unread : '0);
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

  assign entry_room = !write_valid_o || write_ready_i;

  always_ff @(posedge clk_i) begin
    if (accept) begin
      work_q           <= chosen;
      command_waited_q <= command_valid_i && chosen != Command;
      if (chosen == Completion) completion_q <= completion_i;
      if (chosen == Doorbell) doorbell_q <= doorbell_i;
    end

    if (entry_room) write_valid_o <= advance && store;
    if (advance && store) begin
      write_o.line      <= {state.ring.page, 6'd0} +
                           58'(slot_of(state.producer, state.ring.log_entries));
      write_o.last_beat <= '0;
      write_o.relaxed   <= 1'b0;
      write_o.strobe    <= '1;
      write_o.data      <= {lap_of(state.producer, state.ring.log_entries), 4'd0,
                            completion_q.is_sq, 24'(completion_q.queue_id),
                            32'd0,
                            state.timestamps ? {time_i[31:0], time_i[63:32]} : 64'd0,
                            128'd0,
                            completion_q.words,
                            14'd0, completion_q.vendor, completion_q.kind};
    end

    if (advance && work_q == Command) begin
      reply_o.result <= result;
      reply_o.failed <= failed;
      reply_o.count  <= command_i.op == CqResize ? unread
                                                 : wrap_index(state.producer, state.ring.log_entries);
    end

    stats_o.written <= write_done_i && !write_error_i;
    stats_o.dropped <= advance && work_q == Completion && !store;

    if (!rst_ni) begin
      work_q           <= None;
      command_waited_q <= 1'b0;
      write_valid_o    <= 1'b0;
      stats_o          <= '0;
    end
  end

  // ---- Wait for memory ----

  logic oldest_valid, response_valid, response_room, response_error;
  cq_notice_t oldest;

  prim_fifo #(.T(cq_notice_t), .Depth(InFlight)) u_in_flight (
    .clk_i, .rst_ni,
    .in_valid_i(advance && announce), .in_ready_o(notice_room), .in_i(notice),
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
  assign idle_o         = chosen == None && work_q == None && !oldest_valid && stats_o == '0;

  `ASSERT(ResponseWasExpected_A, !write_done_i || (oldest_valid && response_room))
  `COVER(Overrun_C, retire && notice_o.kind == NoticeOverrun)
  `COVER(BusError_C, retire && notice_o.kind == NoticeBusError)
  `COVER(AllInFlight_C, !notice_room)
endmodule
