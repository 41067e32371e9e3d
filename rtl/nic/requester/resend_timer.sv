// Says when a timer that starts now runs out, and measures each QP's round trip. It works beside two
// of sq_control's stages.
//
// The wait before an early resend is twice the round trip and some slack, doubled for each early
// resend since the last measurement. Once that reaches a quarter of the ACK time-out, the QP waits
// for the time-out instead.
module resend_timer
  import nic_pkg::*;
  import requester_pkg::*;
  import roce_pkg::*;
(
  input  logic                    clk_i,
  input  cycles_t                 time_i,
  input  logic [$clog2(NumQps):0] timers_i,  // that run

  // Beside sq_rules: the QP's stored state.
  input  logic                    ruling_i,
  input  ticks_t                  round_trip_i,
  input  tick_count_t             sampled_at_i,

  // A stage later: what sq_rules has made of it, and the QP's settings.
  input  logic                    comparing_i,
  input  logic                    rnr_i,  // the timer is for an RNR wait
  input  logic [4:0]              rnr_code_i,
  input  logic [3:0]              backoff_i,
  input  logic [4:0]              ack_timeout_i,
  input  logic [2:0]              retry_count_i,

  // From then on, for sq_upkeep.
  output timing_t                 timing_o
);
  // Queues can fill at any moment, here and at the peer.
  localparam int Slack = 3072 >> TickShift;
  // A responder answers reads a packet of each QP at a time, and may have other requesters.
  localparam int SlackForEachQp = 256 >> TickShift;
  localparam ticks_t FirstRoundTrip = ticks_t'(8192 >> TickShift);

  logic [19:0] base_q;
  tick_count_t now, elapsed_q;
  ticks_t decayed_q;

  assign now = tick_count_t'(time_i >> TickShift);

  always_ff @(posedge clk_i) begin
    if (ruling_i) begin
      base_q    <= 20'({round_trip_i == '0 ? FirstRoundTrip : round_trip_i, 1'b0}) + 20'(Slack) +
                   20'(timers_i) * 20'(SlackForEachQp);
      elapsed_q <= now - sampled_at_i;
      decayed_q <= round_trip_i - (round_trip_i >> 3);
    end
    if (comparing_i) begin
      logic [34:0] ticks;
      ticks_t sample;
      logic early;
      ticks  = 35'(base_q) << backoff_i;
      early  = !rnr_i && retry_count_i != '0 && backoff_i != NoMoreEarlyResends &&
               (ticks & ~35'd0 << (8 - TickShift) << ack_timeout_i) == '0;
      sample = elapsed_q >> $bits(ticks_t) == '0 ? ticks_t'(elapsed_q) | ticks_t'(1) : '1;
      timing_o <= '{
        deadline: time_i + (early ? cycles_t'(ticks) << TickShift
                                  : rnr_i ? rnr_wait_cycles(rnr_code_i) : ack_timeout_cycles(ack_timeout_i)),
        early: early, now: now,
        round_trip: sample > decayed_q ? sample : decayed_q  // it rises at once, and falls slowly
      };
    end
  end
endmodule
