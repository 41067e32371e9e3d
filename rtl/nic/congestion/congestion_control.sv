// DCQCN: CNPs for the congested packets that arrive, and a rate for each QP that gets CNPs.
module congestion_control
  import congestion_pkg::*;
  import nic_pkg::*;
  import roce_pkg::EcnCapable;
  import transmitter_pkg::target_t;
  import transport_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  input  cycles_t         time_i,
  input  dcqcn_settings_t settings_i,
  output logic            idle_o,
  output cycles_t         deadline_o,

  // Pulses: a CNP or a congested packet has arrived; a QP is reset; a packet is sent
  /* verilator lint_off UNUSEDSIGNAL */  // why it is congested does not matter
  input  congestion_t     arrival_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic            reset_valid_i,
  input  qp_t             reset_qp_i,
  input  charge_t         charge_i,

  // CNPs for the reply server to send, held until done
  output logic            cnp_valid_o,
  input  logic            cnp_done_i,
  output cnp_t            cnp_o,

  // While pacing_o holds, a QP that wants a turn joins its line only once the turn comes back
  output logic            pacing_o,
  input  turn_t           request_turn_i,
  output turn_t           request_turn_o,
  input  turn_t           read_turn_i,
  output turn_t           read_turn_o,
  output target_t         over_rate_o  // a requester that should end its turn
);
  logic clk, congested, notified, resets, limiting, refill_valid, refill_ready;
  logic notifying_idle, reacting_idle, limiter_idle;
  refill_t refill;

  assign congested = settings_i.control.enable && arrival_i.valid && !arrival_i.cnp;
  assign notified  = settings_i.control.enable && arrival_i.valid && arrival_i.cnp;
  assign resets    = reset_valid_i && pacing_o;

  notification_point u_notification (
    .clk_i(clk), .rst_ni, .time_i(time_i[23:0]), .interval_i(settings_i.control.cnp_interval),
    .idle_o(notifying_idle), .congested_i(congested), .qp_i(arrival_i.qp),
    .cnp_valid_o, .cnp_done_i, .cnp_qp_o(cnp_o.qp)
  );

  assign cnp_o.traffic_class = {settings_i.control.cnp_dscp, EcnCapable};
  assign cnp_o.pcp           = settings_i.control.cnp_priority;

  reaction_point u_reaction (
    .clk_i(clk), .rst_ni, .time_i, .settings_i, .idle_o(reacting_idle), .deadline_o,
    .limiting_o(limiting),
    .event_valid_i(notified || resets), .event_reset_i(resets),
    .event_qp_i(resets ? reset_qp_i : arrival_i.qp),
    .refill_valid_o(refill_valid), .refill_ready_i(refill_ready), .refill_o(refill)
  );

  rate_limiter u_limiter (
    .clk_i(clk), .rst_ni, .idle_o(limiter_idle), .limiting_i(limiting),
    .burst_i(settings_i.increase.burst), .pacing_o,
    .refill_valid_i(refill_valid), .refill_ready_o(refill_ready), .refill_i(refill), .charge_i,
    .request_turn_i, .request_turn_o, .read_turn_i, .read_turn_o, .over_rate_o
  );

  assign idle_o = notifying_idle && reacting_idle && limiter_idle;

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(!idle_o || congested || notified ||
              (pacing_o && (reset_valid_i || charge_i.valid || request_turn_i.valid ||
                            read_turn_i.valid || time_i >= deadline_o)))
  );
endmodule
