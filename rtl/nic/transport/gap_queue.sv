// Takes gaps from the receiver, which never waits, to the block that acts on them. A gap that finds no
// room is dropped, and the requester then goes back instead.
//
// A lost report would cost far more than it takes to send, so each is sent twice, and the second of
// two equal ones is ignored. A packet that is lost again costs as much. Once that has happened, the
// next 127 gaps are reported four times, which has the peer repeat each packet twice.
`include "prim_assert.svh"

module gap_queue
  import transport_pkg::*;
(
  input  logic clk_i,
  input  logic rst_ni,
  output logic idle_o,

  // Gaps, a pulse for each: those that the receiver has found, and those that the peer reports.
  input  logic found_i,
  input  logic reported_i,
  input  gap_t gap_i,
  input  logic stayed_i,  // a pulse: one that was reported has not filled in time

  // To the requester, held until done: send these requests again.
  output logic request_valid_o,
  input  logic request_done_i,
  output gap_t request_o,

  // To the reply server, held until done: send a report, or else this one response again.
  output logic reply_valid_o,
  input  logic reply_done_i,
  output logic reply_reports_o,
  output gap_t reply_o
);
  localparam int Depth = 16;

  gap_t last_q, head;
  logic clk, copy_due_q, news, head_valid, head_reports, load, unused_request_room, unused_reply_room;
  logic [5:0] left_q;  // of what is on offer
  logic [6:0] wary_q;  // gaps that are yet to be reported four times

  assign news = reported_i && !(copy_due_q && gap_i == last_q);

  prim_fifo #(.T(gap_t), .Depth(Depth)) u_requests (
    .clk_i(clk), .rst_ni,
    .in_valid_i(news && !gap_i.responses), .in_ready_o(unused_request_room), .in_i(gap_i),
    .out_valid_o(request_valid_o), .out_ready_i(request_done_i), .out_o(request_o)
  );

  prim_fifo #(.T(logic [$bits(gap_t):0]), .Depth(Depth)) u_replies (
    .clk_i(clk), .rst_ni,
    .in_valid_i(found_i || (news && gap_i.responses)), .in_ready_o(unused_reply_room), .in_i({found_i, gap_i}),
    .out_valid_o(head_valid), .out_ready_i(load), .out_o({head_reports, head})
  );

  assign load   = head_valid && !reply_valid_o;
  assign idle_o = !request_valid_o && !head_valid && !reply_valid_o;

  always_ff @(posedge clk) begin
    if (reported_i) {copy_due_q, last_q} <= {news, gap_i};
    if (load) begin
      {reply_valid_o, reply_reports_o, reply_o} <= {1'b1, head_reports, head};
      left_q <= !head_reports ? head.count : wary_q != '0 ? 6'd4 : 6'd2;
      if (head_reports && wary_q != '0) wary_q <= wary_q - 1'b1;
    end
    if (stayed_i) wary_q <= '1;
    if (reply_done_i) begin
      reply_valid_o <= left_q != 6'd1;
      left_q        <= left_q - 6'd1;
      if (!reply_reports_o) reply_o.psn <= reply_o.psn + 24'd1;
    end
    if (!rst_ni) {copy_due_q, reply_valid_o, wary_q} <= '0;
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(found_i || reported_i || stayed_i || request_done_i || load || reply_done_i)
  );

  `ASSERT(OneGapAtATime_A, !(found_i && reported_i))
  `ASSERT(GapIsNotEmpty_A, !(found_i || reported_i) || gap_i.count != '0)
endmodule
