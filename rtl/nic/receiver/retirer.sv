// Lets a packet's effects out, in order, once its payload is in memory: AXI does not order a CQE,
// a read response or an ACK behind a write. A write that fails turns them into the QP's error, and
// silences the packets that were executed behind it. That error gives buffers back, so it waits for
// the writes that have begun, and payload_writer drops the QP's others.
`include "prim_assert.svh"

module retirer
  import nic_pkg::*;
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
  input  logic               configure_i,
  input  transport_command_t command_i,
  input  logic               retire_valid_i,
  output logic               retire_room_o,
  input  retire_t            retire_i,
  output rx_pointer_t        freed_o,

  output logic               may_write_o,
  input  logic               write_started_i,
  input  logic               write_done_i,
  input  logic               write_error_i,
  output death_t             death_o,

  output logic               owed_valid_o,
  input  logic               owed_done_i,
  output qp_t                owed_qp_o,
  output owed_t              owed_o,
  output logic               news_valid_o,
  input  logic               news_done_i,
  output qp_t                news_qp_o,
  output news_t              news_o,
  output logic               completion_valid_o,
  input  logic               completion_ready_i,
  output completion_t        completion_o,
  output logic               event_valid_o,
  input  logic               event_ready_i,
  output async_event_t       event_o
);
  typedef struct packed {
    logic owed;
    logic news;
    logic cqe;
    logic raise;
    logic limit;
    logic last_wqe;
  } outputs_t;

  retire_t head;
  effects_t e;
  outputs_t due, sent_q, sent, todo;
  logic [$clog2(Depth):0] open_writes_q, unanswered_q;
  logic [5:0] answered_q;
  logic answer_valid, answer_error, take_answer, answer_room;
  logic clk, owed_clk, news_clk;
  logic lands, head_valid, owed_room, news_room, told;
  logic landed_q, error_q, spoilt, released, dead, pop, dies, shared, revive;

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

  assign revive = configure_i && command_i.set_state && command_i.state == QpReset;
  assign death_o = '{
    write: revive || (pop && dies), qp: revive ? qp_t'(command_i.index) : head.qp, dead: !revive
  };

  prim_ram #(.T(logic), .Depth(NumQps), .Live(1'b0)) u_dead (
    .clk_i(clk), .rst_ni,
    .write_i(death_o.write), .write_addr_i(death_o.qp), .write_data_i(death_o.dead),
    .read_i(head_valid), .read_addr_i(head.qp), .data_o(dead)
  );

  assign spoilt      = landed_q && error_q;
  assign released    = landed_q && !(spoilt && unanswered_q != '0);
  assign may_write_o = !spoilt && open_writes_q != $bits(open_writes_q)'(Depth);
  assign take_answer = head_valid && answer_valid && answered_q != head.writes;
  assign lands       = head_valid && answered_q + 6'(take_answer) == head.writes;
  assign shared      = head.rq[1:0] == RqShared;

  always_comb begin
    e    = head.effects;
    due  = '0;
    dies = 1'b0;
    if (released) begin
      if (dead) begin
        // Other QPs go on using an SRQ, so each WQE that was taken from it is handed back.
        e          = '0;
        e.uses_wqe = 1'b1;
        e.vendor   = Flushed;
        if (shared && head.effects.takes_wqe && !head.effects.has_news) e.cqe = CqeError;
      end else if (error_q && e.has_news) begin
        e.news.kind    = NewsFatal;
        e.news.vendor  = RxBusError;
        e.news.unacked = head.psn;
      end else if (error_q) begin
        e.owed.kind     = head.reliable ? OweNak : OweNothing;
        e.owed.psn      = head.psn;
        e.owed.syndrome = NakRemoteOperation;
        e.uses_wqe      = e.takes_wqe || head.held;
        e.cqe           = CqeError;
        e.vendor        = e.uses_wqe ? RxBusError : Flushed;
        e.raise         = EventQpFatal;
      end
      dies = e.cqe == CqeError && !dead;
      if (dies) e.news.kind = NewsFlushed;
      due = '{
        owed: e.owed.kind != OweNothing, news: e.has_news || dies, cqe: e.cqe != CqeNop,
        raise: e.raise != EventNone, limit: head.below_limit, last_wqe: dies && shared
      };
    end
  end

  assign todo      = due & ~sent_q;
  assign waiting_o = head_valid;
  assign busy_o    = head_valid || owed_valid_o || news_valid_o;

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(owed_t)-1:0]), .Depth(2)) u_owed (
    .clk_i(owed_clk), .rst_ni,
    .in_valid_i(todo.owed), .in_ready_o(owed_room), .in_i({head.qp, e.owed}),
    .out_valid_o(owed_valid_o), .out_ready_i(owed_done_i), .out_o({owed_qp_o, owed_o})
  );

  prim_fifo #(.T(logic [$bits(qp_t)+$bits(news_t)-1:0]), .Depth(2)) u_news (
    .clk_i(news_clk), .rst_ni,
    .in_valid_i(todo.news), .in_ready_o(news_room), .in_i({head.qp, e.news}),
    .out_valid_o(news_valid_o), .out_ready_i(news_done_i), .out_o({news_qp_o, news_o})
  );

  prim_clock_gate u_owed_gate (
    .clk_i, .rst_ni, .clk_o(owed_clk),
    .enable_i(todo.owed || owed_done_i)
  );

  prim_clock_gate u_news_gate (
    .clk_i, .rst_ni, .clk_o(news_clk),
    .enable_i(todo.news || news_done_i)
  );

  // Whoever hears of an error must find the QP in ERR, so sq_control is told first.
  assign told               = !dies || !(todo.news || news_valid_o);
  assign completion_valid_o = todo.cqe && told;
  assign event_valid_o      = (todo.raise || todo.limit || todo.last_wqe) && !todo.cqe;

  always_comb begin
    sent = sent_q;
    if (owed_room) sent.owed = 1'b1;
    if (news_room) sent.news = 1'b1;
    if (completion_valid_o && completion_ready_i) sent.cqe = 1'b1;
    if (event_valid_o && event_ready_i) begin
      if (todo.raise) sent.raise = 1'b1;
      else if (todo.limit) sent.limit = 1'b1;
      else sent.last_wqe = 1'b1;
    end
  end

  assign pop      = released && (due & ~sent) == '0;
  assign failed_o = pop && dies && e.owed.kind != OweNoMore;

  always_comb begin
    event_o = '{kind: todo.raise ? e.raise : EventLastWqe, subtype: '0, resource: qpn_of(head.qp)};
    if (!todo.raise && todo.limit) event_o = '{kind: EventSrqLimit, subtype: '0, resource: 24'(head.rq)};
  end

  always_comb begin
    completion_o = '0;
    if (todo.cqe) begin
      completion_o.cq        = head.cq;
      completion_o.kind      = e.cqe;
      completion_o.solicited = head.solicited;
      completion_o.queue_id  = e.cqe == CqeError ? {head.qp, RqReceive} : head.rq;
      if (shared) completion_o.words[5] = 32'(qpn_of(head.qp));
      if (e.cqe == CqeError) begin
        completion_o.vendor   = e.vendor;
        completion_o.words[3] = 32'(e.owed.msn);
        completion_o.words[4] = 32'(e.owed.psn);
        completion_o.words[6] = 32'(e.uses_wqe);
        if (e.uses_wqe) completion_o.words[7] = {head.wqe, 5'd0};
      end else begin
        completion_o.words[4:1] = {head.wqe, 5'd0, e.immediate, 8'd0, head.source, e.length};
      end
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
endmodule
