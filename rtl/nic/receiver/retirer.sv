// Lets a packet's effects out, in order, once its payload is in memory: AXI does not order a CQE,
// a read response or an ACK behind a write. A write that fails turns them into the QP's error, and
// silences the packets that were executed behind it. That error gives buffers back, so it waits for
// the writes that have begun, and payload_writer drops the QP's others.
`include "prim_assert.svh"

module retirer
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
#(
  parameter int Depth = 64
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               busy_o,
  output logic               waiting_o,  // with packets that have not been retired
  output logic               failed_o,

  // Table writes: a move to RESET clears the QP's error.
  input  logic               configure_i,
  input  transport_command_t command_i,

  // Executed packets, in order. Retiring one frees the receive buffer up to freed_o.
  input  logic               retire_valid_i,
  output logic               retire_room_o,
  input  retire_t            retire_i,
  output rx_pointer_t        freed_o,

  // Payload writes: bursts that start, their answers in order, and the QPs to write no more for.
  output logic               may_write_o,
  input  logic               write_started_i,
  input  logic               write_done_i,
  input  logic               write_error_i,
  output error_update_t      error_update_o,

  // Responses for the reply server to send, held until done.
  output logic               response_valid_o,
  input  logic               response_done_i,
  output qp_t                response_qp_o,
  output pending_response_t  response_o,

  // ACK events for the requester, held until done.
  output logic               ack_event_valid_o,
  input  logic               ack_event_done_i,
  output qp_t                ack_event_qp_o,
  output ack_event_t         ack_event_o,

  // Reports to the host. A packet's CQE leaves before its events.
  output logic               completion_valid_o,
  input  logic               completion_ready_i,
  output completion_t        completion_o,
  output logic               event_valid_o,
  input  logic               event_ready_i,
  output async_event_t       event_o
);
  typedef struct packed {
    logic response;
    logic ack_event;
    logic cqe;
    logic raise;
    logic limit;
    logic last_wqe;
  } outputs_t;

  typedef struct packed {
    logic in_error;
    logic reported;  // by a CQE
  } qp_status_t;

  retire_t head;
  effects_t e;
  outputs_t due, sent_q, sent, todo;
  logic [$clog2(Depth):0] open_writes_q, unanswered_q;
  logic [5:0] answered_q;
  logic answer_valid, answer_error, take_answer, answer_room;
  logic clk, response_clk, ack_event_clk;
  logic lands, head_valid, response_room, ack_event_room, requester_knows;
  logic landed_q, error_q, write_failed, released, in_error, pop, enters_error, shared, qp_reset;
  logic reported, flushes_nothing;

  prim_fifo #(.T(retire_t), .Depth(Depth)) u_packets (
    .clk_i(clk), .rst_ni,
    .in_valid_i(retire_valid_i), .in_ready_o(retire_room_o), .in_i(retire_i),
    .out_valid_o(head_valid), .out_ready_i(pop), .out_o(head)
  );

  prim_fifo #(.T(logic), .Depth(Depth)) u_answers (
    .clk_i(clk), .rst_ni,
    .in_valid_i(write_done_i), .in_ready_o(answer_room), .in_i(write_error_i),
    .out_valid_o(answer_valid), .out_ready_i(take_answer), .out_o(answer_error)
  );

  assign qp_reset = configure_i && command_i.set_state && command_i.state == QpReset;
  assign error_update_o = '{
    write: qp_reset || (pop && enters_error), qp: qp_reset ? qp_t'(command_i.index) : head.qp,
    in_error: !qp_reset
  };

  prim_ram #(.T(qp_status_t), .Depth(NumQps), .Live(1'b0)) u_in_error (
    .clk_i(clk), .rst_ni,
    .write_i(error_update_o.write || (pop && in_error)), .write_addr_i(error_update_o.qp),
    .write_data_i(qp_reset ? '0 : {1'b1, reported || due.cqe}),
    .read_i(head_valid), .read_addr_i(head.qp), .data_o({in_error, reported})
  );

  assign write_failed = landed_q && error_q;
  assign released     = landed_q && !(write_failed && unanswered_q != '0);
  assign may_write_o  = !write_failed && open_writes_q != $bits(open_writes_q)'(Depth);
  assign take_answer  = head_valid && answer_valid && answered_q != head.writes;
  assign lands        = head_valid && answered_q + 6'(take_answer) == head.writes;
  assign shared       = head.rq[1:0] == RqShared;

  always_comb begin
    e               = head.effects;
    due             = '0;
    enters_error    = 1'b0;
    flushes_nothing = 1'b0;
    if (released) begin
      if (in_error) begin
        // Other QPs go on using an SRQ, so each WQE that was taken from it is handed back. A QP's own
        // queue gets the error CQE that was held back, once it has a receive to flush.
        e          = '0;
        e.uses_wqe = shared;
        e.vendor   = VendorFlushed;
        if (shared ? head.effects.takes_wqe && !head.effects.has_ack_event
                   : head.has_receives && !reported) e.cqe = CqeError;
      end else if (error_q && e.has_ack_event) begin
        e.ack_event.kind    = AckFatal;
        e.ack_event.vendor  = VendorRxBusError;
        e.ack_event.unacked = head.psn;
      end else if (error_q) begin
        e.response.kind     = head.reliable ? RespondNak : RespondNothing;
        e.response.psn      = head.psn;
        e.response.syndrome = NakRemoteOperation;
        e.uses_wqe          = e.takes_wqe || head.held;
        e.cqe               = CqeError;
        e.vendor            = e.uses_wqe ? VendorRxBusError : VendorFlushed;
        e.raise             = EventQpFatal;
      end
      enters_error    = e.cqe == CqeError && !in_error;
      flushes_nothing = enters_error && head.cqe_per_request &&
                        !(shared ? e.uses_wqe : head.has_receives);
      if (enters_error) e.ack_event.kind = AckRxStopped;
      due = '{
        response: e.response.kind != RespondNothing, ack_event: e.has_ack_event || enters_error,
        cqe: e.cqe != CqeNop && !flushes_nothing, raise: e.raise != EventNone,
        limit: head.below_limit, last_wqe: enters_error && shared
      };
    end
  end

  assign todo      = due & ~sent_q;
  assign waiting_o = head_valid;
  assign busy_o    = head_valid || response_valid_o || ack_event_valid_o;

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(pending_response_t)-1:0]), .Depth(2)) u_responses (
    .clk_i(response_clk), .rst_ni,
    .in_valid_i(todo.response), .in_ready_o(response_room), .in_i({head.qp, e.response}),
    .out_valid_o(response_valid_o), .out_ready_i(response_done_i), .out_o({response_qp_o, response_o})
  );

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(ack_event_t)-1:0]), .Depth(2)) u_ack_events (
    .clk_i(ack_event_clk), .rst_ni,
    .in_valid_i(todo.ack_event), .in_ready_o(ack_event_room), .in_i({head.qp, e.ack_event}),
    .out_valid_o(ack_event_valid_o), .out_ready_i(ack_event_done_i),
    .out_o({ack_event_qp_o, ack_event_o})
  );

  prim_clock_gate u_response_gate (
    .clk_i, .rst_ni, .clk_o(response_clk),
    .enable_i(todo.response || response_done_i)
  );

  prim_clock_gate u_ack_event_gate (
    .clk_i, .rst_ni, .clk_o(ack_event_clk),
    .enable_i(todo.ack_event || ack_event_done_i)
  );

  // Whoever hears of an error must find the QP in ERR, so sq_control is told first.
  assign requester_knows    = !enters_error || !(todo.ack_event || ack_event_valid_o);
  assign completion_valid_o = todo.cqe && requester_knows;
  assign event_valid_o      = (todo.raise || todo.limit || todo.last_wqe) && !todo.cqe && requester_knows;

  always_comb begin
    sent = sent_q;
    if (response_room) sent.response = 1'b1;
    if (ack_event_room) sent.ack_event = 1'b1;
    if (completion_valid_o && completion_ready_i) sent.cqe = 1'b1;
    if (event_valid_o && event_ready_i) begin
      if (todo.raise) sent.raise = 1'b1;
      else if (todo.limit) sent.limit = 1'b1;
      else sent.last_wqe = 1'b1;
    end
  end

  assign pop      = released && (due & ~sent) == '0;
  assign failed_o = pop && enters_error && e.response.kind != RespondNoMore;

  always_comb begin
    event_o = '{kind: todo.raise ? e.raise : EventLastWqe, subtype: '0, resource: qpn_of(head.qp)};
    if (!todo.raise && todo.limit) event_o = '{kind: EventSrqLimit, subtype: '0, resource: 24'(head.rq)};
  end

  always_comb begin
    cqe_details_t details;
    details      = '0;
    completion_o = '0;
    if (todo.cqe) begin
      if (e.cqe == CqeError) begin
        completion_o.vendor         = e.vendor;
        details.error.responder_msn = e.response.msn;
        details.error.responder_psn = e.response.psn;
        details.error.has_wqe       = e.uses_wqe;
        if (e.uses_wqe) details.error.position = byte_position(head.wqe);
        if (shared) details.error.qpn = qpn_of(head.qp);
      end else begin
        details.receive.length    = e.length;
        details.receive.source    = head.source;
        details.receive.immediate = e.immediate;
        details.receive.position  = byte_position(head.wqe);
        if (shared) details.receive.qpn = qpn_of(head.qp);
      end
      completion_o.words     = details;
      completion_o.cq        = head.cq;
      completion_o.kind      = e.cqe;
      completion_o.solicited = head.solicited;
      completion_o.queue_id  = e.cqe == CqeError ? {head.qp, RqReceive} : head.rq;
    end
  end

  always_ff @(posedge clk) begin
    open_writes_q <= open_writes_q + $bits(open_writes_q)'(write_started_i) -
                     $bits(open_writes_q)'(take_answer);
    unanswered_q  <= unanswered_q + $bits(unanswered_q)'(write_started_i) -
                     $bits(unanswered_q)'(write_done_i);
    if (released) sent_q <= sent;
    if (take_answer) begin
      answered_q <= answered_q + 6'd1;
      if (answer_error) error_q <= 1'b1;
    end
    if (lands) landed_q <= 1'b1;
    if (pop) freed_o <= head.free_to;
    if (pop || !rst_ni) begin
      landed_q   <= 1'b0;
      error_q    <= 1'b0;
      answered_q <= '0;
      sent_q     <= '0;
    end
    if (!rst_ni) begin
      open_writes_q <= '0;
      unanswered_q  <= '0;
      freed_o       <= '0;
    end
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(retire_valid_i || write_started_i || write_done_i || take_answer || lands ||
              configure_i)
  );

  `ASSERT(AnswerHasRoom_A, !write_done_i || answer_room)
  `ASSERT(OnlyStartedWritesAreAnswered_A, !write_done_i || unanswered_q != '0)
  `ASSERT(NothingLeavesBeforeItsWrites_A, due == '0 || answered_q == head.writes)
  `ASSERT(NoSuccessAfterAnError_A, !completion_valid_o || !in_error || completion_o.kind == CqeError)
endmodule
