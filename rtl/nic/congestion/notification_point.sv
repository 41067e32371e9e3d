// Answers congested packets with CNPs: at most one for a QP in each interval.
module notification_point
  import nic_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  input  logic [23:0] time_i,
  input  logic [15:0] interval_i,
  output logic        idle_o,

  // A pulse for each congested packet
  input  logic        congested_i,
  input  qp_t         qp_i,

  // CNPs to send, held until done
  output logic        cnp_valid_o,
  input  logic        cnp_done_i,
  output qp_t         cnp_qp_o
);
  // With more waiting, a packet gets none, and its QP's next one may.
  localparam int Waiting = 32;

  logic [23:0] last_sent, now_q, interval_start_q;
  qp_t qp_q;
  logic checking_q, wrapped_q, room, notify, after_start, before_now;

  // The times wrap, so one that seems to lie ahead is long past, unless the interval spans the wrap.
  assign after_start = last_sent > interval_start_q;
  assign before_now  = last_sent <= now_q;
  assign notify = checking_q && room && !(wrapped_q ? after_start || before_now : after_start && before_now);
  assign idle_o = !checking_q && !cnp_valid_o;

  always_ff @(posedge clk_i) begin
    checking_q <= rst_ni && congested_i;
    if (congested_i) begin
      qp_q             <= qp_i;
      now_q            <= time_i;
      interval_start_q <= time_i - 24'(interval_i);
      wrapped_q        <= time_i < 24'(interval_i);
    end
  end

  prim_ram #(.T(logic [23:0]), .Depth(NumQps)) u_last_sent (
    .clk_i, .rst_ni,
    .write_i(notify), .write_addr_i(qp_q), .write_data_i(now_q),
    .read_i(congested_i), .read_addr_i(qp_i), .data_o(last_sent)
  );

  prim_fifo #(.T(qp_t), .Depth(Waiting)) u_waiting (
    .clk_i, .rst_ni,
    .in_valid_i(notify), .in_ready_o(room), .in_i(qp_q),
    .out_valid_o(cnp_valid_o), .out_ready_i(cnp_done_i), .out_o(cnp_qp_o)
  );
endmodule
