// Gives the frame ports the manners that an Ethernet MAC expects: the receive stream never stalls,
// bad frames are discarded, and pauses are obeyed and asked for. Until it is enabled it is a wire.
`include "prim_assert.svh"

module mac_adapter
  import mac_pkg::*;
  import nic_regs_pkg::mac_control_t;
  import nic_regs_pkg::mac_thresholds_t;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  output logic            idle_o,
  output mac_stats_t      stats_o,
  output logic            crowded_o,  // frames come faster than the NIC takes them

  // Settings
  /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
  input  mac_control_t    control_i,
  input  mac_thresholds_t thresholds_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic [47:0]     address_i,

  // Frames from the MAC. The mark counts with a last beat
  input  logic            rx_valid_i,
  output logic            rx_ready_o,
  input  frame_beat_t     rx_i,
  input  logic            rx_bad_i,

  // Those frames, to the rest of the NIC
  output logic            received_valid_o,
  input  logic            received_ready_i,
  output frame_beat_t     received_o,

  // Frames from the rest of the NIC, with no gap inside one
  input  logic            send_valid_i,
  output logic            send_ready_o,
  input  frame_beat_t     send_i,

  // Those frames, to the MAC
  output logic            tx_valid_o,
  input  logic            tx_ready_i,
  output frame_beat_t     tx_o
);
  logic clk, active_q, full_q, empty, receive_idle, transmit_idle, stored_valid, pause;
  frame_beat_t stored;
  pause_time_t pause_time;
  mac_fill_t fill;

  mac_receive u_receive (
    .clk_i(clk), .rst_ni, .idle_o(receive_idle), .fill_o(fill),
    .in_valid_i(active_q && rx_valid_i), .in_i(rx_i), .bad_i(rx_bad_i),
    .out_valid_o(stored_valid), .out_ready_i(received_ready_i), .out_o(stored),
    .priority_i(control_i.pause_priority), .pause_o(pause), .pause_time_o(pause_time),
    .overflow_o(stats_o.overflows), .bad_frame_o(stats_o.bad_frames)
  );

  assign stats_o.pauses_received = pause && pause_time != '0;
  assign rx_ready_o              = active_q || received_ready_i;
  assign received_valid_o        = active_q ? stored_valid : rx_valid_i;
  assign received_o              = active_q ? stored : rx_i;

  mac_transmit u_transmit (
    .clk_i(clk), .rst_ni, .idle_o(transmit_idle), .active_i(active_q), .address_i,
    .priority_i(control_i.pause_priority), .pause_i(pause), .pause_time_i(pause_time),
    .full_i(full_q), .pause_sent_o(stats_o.pauses_sent),
    .in_valid_i(send_valid_i), .in_ready_o(send_ready_o), .in_i(send_i),
    .out_valid_o(tx_valid_o), .out_ready_i(tx_ready_i), .out_o(tx_o)
  );

  // It becomes a wire again only once it holds nothing.
  always_ff @(posedge clk) begin
    active_q  <= control_i.enable || (active_q && (!empty || rx_valid_i || send_valid_i));
    full_q    <= control_i.send_pauses && fill > (full_q ? thresholds_i.resume : thresholds_i.pause);
    crowded_o <= fill > thresholds_i.crowded;
    if (!rst_ni) {active_q, full_q, crowded_o} <= '0;
  end

  assign empty  = receive_idle && transmit_idle && !crowded_o;
  assign idle_o = empty && active_q == control_i.enable;

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(!idle_o || (active_q && (rx_valid_i || send_valid_i)))
  );

  `ASSERT(AWireHoldsNothing_A, active_q || empty)
endmodule
