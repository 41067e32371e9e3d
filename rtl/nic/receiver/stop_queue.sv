// Queues the QPs that the requester has taken to ERR, for rx_engine to stop.
//
// A QP that stops with no receive posted may write no CQE. The first receive doorbell after the stop
// therefore queues the QP once more, as a recheck, so that the new receive is flushed.
`include "prim_assert.svh"

module stop_queue
  import nic_pkg::*;
  import transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  input  logic         hold_i,  // offer no recheck
  output logic         busy_o,  // with stops, which a command must wait for
  output logic         idle_o,

  // Stops and receive doorbells, always taken.
  input  logic         stop_valid_i,
  input  qp_error_t    stop_i,
  input  logic         doorbell_valid_i,
  input  rq_doorbell_t doorbell_i,

  // Work for rx_engine, which reads the receive queue's producer as it takes it.
  output logic         valid_o,
  input  logic         ready_i,
  output qp_error_t    stop_o,
  output logic         recheck_o
);
  qp_error_t stop;
  qp_t rung_qp_q, recheck_qp;
  logic rings, rung_q, watched, wakes, stop_room, stop_valid, stop_taken, recheck_room, recheck_valid;

  assign rings      = doorbell_valid_i && doorbell_i.rq[1:0] == RqReceive;
  assign wakes      = rung_q && watched;
  assign recheck_o  = !stop_valid;
  assign valid_o    = stop_valid ? !wakes : recheck_valid && !hold_i;  // u_watched has one write port
  assign stop_o     = stop_valid ? stop : '{qp: recheck_qp, raise: EventNone};
  assign stop_taken = stop_valid && ready_i;
  assign busy_o     = stop_valid;
  assign idle_o     = !stop_valid && !rung_q && !recheck_valid;

  prim_fifo #(.T(qp_error_t), .Depth(NumQps)) u_stops (
    .clk_i, .rst_ni,
    .in_valid_i(stop_valid_i), .in_ready_o(stop_room), .in_i(stop_i),
    .out_valid_o(stop_valid), .out_ready_i(stop_taken), .out_o(stop)
  );

  // Live, so that a doorbell in the very cycle of the stop is seen by one or the other.
  prim_ram #(.T(logic), .Depth(NumQps)) u_watched (
    .clk_i, .rst_ni,
    .write_i(wakes || stop_taken), .write_addr_i(wakes ? rung_qp_q : stop.qp), .write_data_i(!wakes),
    .read_i(rings), .read_addr_i(qp_t'(doorbell_i.rq >> 2)), .data_o(watched)
  );

  prim_fifo #(.T(qp_t), .Depth(2 * NumQps)) u_rechecks (
    .clk_i, .rst_ni,
    .in_valid_i(wakes), .in_ready_o(recheck_room), .in_i(rung_qp_q),
    .out_valid_o(recheck_valid), .out_ready_i(ready_i && recheck_o), .out_o(recheck_qp)
  );

  always_ff @(posedge clk_i) begin
    rung_q <= rst_ni && rings;
    if (rings) rung_qp_q <= qp_t'(doorbell_i.rq >> 2);
  end

  `ASSERT(StopHasRoom_A, !stop_valid_i || stop_room)
  `ASSERT(RecheckHasRoom_A, !wakes || recheck_room)
endmodule
