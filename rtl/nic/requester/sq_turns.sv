// The QPs that wait for a turn, in two lines. A QP whose last turn sent much payload stands in the
// bulk line, which gets only a few chunks into the pipeline at a time. So a small message never finds
// many long turns ahead of it.
//
// A turn and its report cost as much for one WQE as for eight. So while doorbells keep coming and
// few QPs wait, a turn lingers, and the doorbells get sq_control's time.
`include "prim_assert.svh"

module sq_turns
  import nic_pkg::*;
(
  input  logic clk_i,
  input  logic rst_ni,
  output logic moving_o,  // it needs the next edge of the clock
  output logic idle_o,

  // QPs that join a line. Each stands there once at most, so there is room.
  input  logic enqueue_i,
  input  qp_t  enqueue_qp_i,
  input  logic enqueue_bulk_i,

  // The next turn. Once one is offered it stays on turn_qp_o until it is taken.
  input  logic ringing_i,  // a doorbell waits
  output logic turn_valid_o,
  input  logic turn_ready_i,
  output qp_t  turn_qp_o,
  output logic turn_bulk_o,  // stays until the next

  // Bulk chunks: a turn that was taken may still start one; one starts; one has been reported.
  input  logic turn_pending_i,
  input  logic bulk_started_i,
  input  logic started_narrow_i,
  input  logic bulk_ended_i,
  input  logic ended_narrow_i
);
  // With 4 KiB in each, these hide the latency of fetching the next. A narrow chunk counts as two.
  localparam int BulkChunks = 6;
  localparam int FewQps = 8;

  typedef logic [$clog2(BulkChunks):0] count_t;

  function automatic count_t weight(logic valid, logic narrow);
    return count_t'({valid && narrow, valid && !narrow});
  endfunction

  logic [1:0] waiting, room, load;
  qp_t [1:0] heads;
  count_t bulk_chunks_q;
  logic [$clog2(NumQps):0] queued_q;
  logic [3:0] lingered_q;
  logic enqueued_q, loaded_q, lingers_d, lingers_q, bulk_may_go;

  for (genvar line = 0; line < 2; line++) begin : gen_line
    prim_fifo #(.T(qp_t), .Depth(NumQps)) u_line (
      .clk_i, .rst_ni,
      .in_valid_i(enqueue_i && enqueue_bulk_i == 1'(line)), .in_ready_o(room[line]), .in_i(enqueue_qp_i),
      .out_valid_o(waiting[line]), .out_ready_i(load[line]), .out_o(heads[line])
    );
  end

  assign bulk_may_go  = waiting[1] && bulk_chunks_q < count_t'(BulkChunks) &&
                        !(turn_bulk_o && (waiting[0] || turn_pending_i));
  assign load         = loaded_q ? '0 : {bulk_may_go, waiting[0] && !bulk_may_go};
  assign lingers_d    = ringing_i && 32'(queued_q) < FewQps && lingered_q != '1;
  assign turn_valid_o = loaded_q && !lingers_q;
  assign moving_o     = load != '0 || lingers_q || bulk_started_i || bulk_ended_i || enqueued_q;
  assign idle_o       = !loaded_q && waiting == '0 && !lingers_q;

  always_ff @(posedge clk_i) begin
    lingers_q <= lingers_d;
    if (loaded_q && lingers_q && lingered_q != '1) lingered_q <= lingered_q + 4'd1;
    if (turn_ready_i) begin
      loaded_q   <= 1'b0;
      lingered_q <= '0;
    end
    queued_q   <= queued_q + $bits(queued_q)'(enqueued_q) - $bits(queued_q)'(turn_ready_i);
    enqueued_q <= enqueue_i;
    if (load != '0) begin
      loaded_q    <= 1'b1;
      turn_qp_o   <= heads[load[1]];
      turn_bulk_o <= load[1];
    end
    bulk_chunks_q <= bulk_chunks_q + weight(bulk_started_i, started_narrow_i) -
                     weight(bulk_ended_i, ended_narrow_i);
    if (!rst_ni) {loaded_q, lingers_q, lingered_q, enqueued_q, queued_q, turn_bulk_o, bulk_chunks_q} <= '0;
  end

  `ASSERT(LineHasRoom_A, !enqueue_i || room[enqueue_bulk_i])
  `ASSERT(FewBulkChunks_A, bulk_chunks_q <= count_t'(BulkChunks + 1))
endmodule
