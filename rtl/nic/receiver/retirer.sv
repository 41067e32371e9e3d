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
  output logic               reporting_o,  // the CQE or an event of the last one has yet to leave
  output logic               failed_o,

  // Executed packets, in order. Retiring one frees the receive buffer up to freed_o.
  input  logic               retire_valid_i,
  output logic               retire_room_o,
  input  retire_t            retire_i,
  output logic               retired_o,
  output logic               read_ahead_retired_o,  // a cycle later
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
  // What goes to the host, in this order.
  typedef struct packed {
    logic cqe;
    logic raise;
    logic limit;
    logic last_wqe;
  } reports_t;

  typedef struct packed {
    logic in_error;
    logic reported;  // by a CQE
  } qp_status_t;

  retire_t head;
  effects_t e;
  reports_t due, todo_q;
  event_type_e raise_q;
  qp_t qp_q;
  rq_t rq_q;
  logic [$clog2(Depth):0] open_writes_q, unanswered_q;
  logic [5:0] answered_q;
  logic answer_valid, answer_error, take_answer, answer_room;
  logic clk, response_clk, ack_event_clk;
  logic lands, head_valid, response_room, ack_event_room, requester_knows, responds, tells_requester;
  logic landed_q, error_q, write_failed, in_error, pop, enters_error, entered_error_q, shared;
  logic reported, flushes_nothing;
  logic has_cqe_q, fatal_q;  // the head's own CQE, noted as it lands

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

  assign error_update_o = '{write: pop && (head.resets || enters_error), qp: head.qp, in_error: !head.resets};

  prim_ram #(.T(qp_status_t), .Depth(NumQps), .Live(1'b0)) u_in_error (
    .clk_i(clk), .rst_ni,
    .write_i(pop && (head.resets || enters_error || in_error)), .write_addr_i(head.qp),
    .write_data_i(head.resets ? '0 : {1'b1, reported || due.cqe}),
    .read_i(lands), .read_addr_i(head.qp), .data_o({in_error, reported})
  );

  // A packet lands in one cycle, with the last of its answers, and leaves in a later one.
  assign write_failed = landed_q && error_q;
  assign may_write_o  = !write_failed && !open_writes_q[$clog2(Depth)];
  assign take_answer  = head_valid && answer_valid && answered_q != head.writes;
  assign lands        = head_valid && !landed_q &&
                        (answered_q == head.writes || (answer_valid && answered_q + 6'd1 == head.writes));
  assign pop          = landed_q && !(error_q && unanswered_q != '0) && response_room &&
                        ack_event_room && !reporting_o;
  assign shared       = head.rq[1:0] == RqShared;
  assign retired_o    = pop;

  always_comb begin
    e = 'x;
    {due, responds, tells_requester, enters_error, flushes_nothing} = '0;
    if (landed_q) begin
      e = head.effects;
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
      enters_error    = !in_error && (fatal_q || (error_q && !head.effects.has_ack_event));
      flushes_nothing = enters_error && head.cqe_per_request &&
                        !(shared ? e.uses_wqe : head.has_receives);
      if (enters_error) e.ack_event.kind = AckRxStopped;
      responds        = pop && e.response.kind != RespondNothing;
      tells_requester = pop && (e.has_ack_event || enters_error);
      // After a bus error the engine takes WQEs until it is stopped, so the last-WQE event waits for that.
      due = '{
        cqe: in_error ? e.cqe == CqeError : (has_cqe_q || enters_error) && !flushes_nothing,
        raise: e.raise != EventNone,
        limit: head.below_limit, last_wqe: fatal_q && shared && !head.xrc
      };
    end
  end

  assign waiting_o   = head_valid;
  assign reporting_o = todo_q != '0;
  assign busy_o      = head_valid || reporting_o || response_valid_o || ack_event_valid_o || failed_o ||
                       read_ahead_retired_o;

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(pending_response_t)-1:0]), .Depth(2)) u_responses (
    .clk_i(response_clk), .rst_ni,
    .in_valid_i(responds), .in_ready_o(response_room), .in_i({head.qp, e.response}),
    .out_valid_o(response_valid_o), .out_ready_i(response_done_i), .out_o({response_qp_o, response_o})
  );

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(ack_event_t)-1:0]), .Depth(2)) u_ack_events (
    .clk_i(ack_event_clk), .rst_ni,
    .in_valid_i(tells_requester), .in_ready_o(ack_event_room), .in_i({head.qp, e.ack_event}),
    .out_valid_o(ack_event_valid_o), .out_ready_i(ack_event_done_i),
    .out_o({ack_event_qp_o, ack_event_o})
  );

  prim_clock_gate u_response_gate (
    .clk_i, .rst_ni, .clk_o(response_clk),
    .enable_i(responds || response_done_i)
  );

  prim_clock_gate u_ack_event_gate (
    .clk_i, .rst_ni, .clk_o(ack_event_clk),
    .enable_i(tells_requester || ack_event_done_i)
  );

  // Whoever hears of an error must find the QP in ERR, so sq_control is told first.
  assign requester_knows    = !(entered_error_q && ack_event_valid_o);
  assign completion_valid_o = todo_q.cqe && requester_knows;
  assign event_valid_o      = reporting_o && !todo_q.cqe && requester_knows;

  always_comb begin
    event_o = '{kind: todo_q.raise ? raise_q : EventLastWqe, subtype: '0, resource: qpn_of(qp_q)};
    if (!todo_q.raise && todo_q.limit) event_o = '{kind: EventSrqLimit, subtype: '0, resource: 24'(rq_q)};
  end

  function automatic completion_t completion();
    completion_t c;
    cqe_details_t details;
    details = '0;
    c       = '0;
    if (in_error || enters_error) begin
      c.vendor                    = e.vendor;
      c.queue_id                  = head.xrc ? head.rq : {head.qp, RqReceive};
      details.error.responder_msn = e.response.msn;
      details.error.responder_psn = e.response.psn;
      details.error.has_wqe       = e.uses_wqe;
      if (e.uses_wqe) details.error.position = byte_position(head.wqe);
      if (shared) details.error.qpn = qpn_of(head.qp);
    end else begin
      c.queue_id                = head.rq;
      details.receive.length    = e.length;
      details.receive.source    = head.source;
      details.receive.ipv6      = head.ipv6_grh;
      details.receive.immediate = e.immediate;
      details.receive.position  = byte_position(head.wqe);
      if (shared) details.receive.qpn = qpn_of(head.qp);
    end
    c.words     = details;
    c.cq        = head.cq;
    c.kind      = e.cqe;
    c.solicited = head.solicited;
    return c;
  endfunction

  always_ff @(posedge clk) begin
    if (write_started_i != take_answer) begin
      open_writes_q <= write_started_i ? open_writes_q + 1'b1 : open_writes_q - 1'b1;
    end
    if (write_started_i != write_done_i) begin
      unanswered_q <= write_done_i ? unanswered_q - 1'b1 : unanswered_q + 1'b1;
    end
    if (take_answer) begin
      answered_q <= answered_q + 6'd1;
      if (answer_error) error_q <= 1'b1;
    end
    if (lands) begin
      landed_q  <= 1'b1;
      has_cqe_q <= head.effects.cqe != CqeNop;
      fatal_q   <= head.effects.cqe == CqeError;
    end

    if (completion_valid_o && completion_ready_i) todo_q.cqe <= 1'b0;
    if (event_valid_o && event_ready_i) begin
      if (todo_q.raise) todo_q.raise <= 1'b0;
      else if (todo_q.limit) todo_q.limit <= 1'b0;
      else todo_q.last_wqe <= 1'b0;
    end
    failed_o             <= pop && enters_error && head.effects.response.kind != RespondNoMore;
    read_ahead_retired_o <= pop && head.read_ahead;
    if (pop) begin
      todo_q          <= due;
      raise_q         <= e.raise;
      qp_q            <= head.qp;
      rq_q            <= head.rq;
      entered_error_q <= enters_error;
      freed_o         <= head.free_to;
      if (has_cqe_q || in_error || error_q) completion_o <= completion();
    end
    if (pop || !rst_ni) {landed_q, error_q, answered_q} <= '0;
    if (!rst_ni) {open_writes_q, unanswered_q, freed_o, todo_q, failed_o, read_ahead_retired_o} <= '0;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(retire_valid_i || write_started_i || write_done_i || take_answer || lands || pop ||
              reporting_o || failed_o || read_ahead_retired_o)
  );

  `ASSERT(PacketHasRoom_A, !retire_valid_i || retire_room_o)
  `ASSERT(AnswerHasRoom_A, !write_done_i || answer_room)
  `ASSERT(OnlyStartedWritesAreAnswered_A, !write_done_i || unanswered_q != '0)
  `ASSERT(NothingLeavesBeforeItsWrites_A, !pop || (head_valid && answered_q == head.writes))
  `ASSERT(NoSuccessAfterAnError_A, !(pop && due.cqe && (in_error || error_q)) || e.cqe == CqeError)
endmodule
