// Lets the driver speak ARP, which the transport does not: one frame to send and one received, in
// registers. It sits on the frame streams and delays neither. While enabled it keeps every
// one-beat ARP frame from the transport, and holds the first that names the port's address.
`include "prim_assert.svh"

module arp_mailbox
  import nic_pkg::*;
  import host_pkg::*;
  import arp_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,
  input  logic [31:0]  ip_i,  // the port's address

  // Register accesses: one cycle each. The data is zero unless the register is the mailbox's
  input  logic         access_valid_i,
  input  mmio_t        access_i,
  output logic [63:0]  read_data_o,

  // The port event that says a frame has been received
  output logic         event_valid_o,
  input  logic         event_ready_i,

  // Frames from the transport: held back only while the mailbox's own frame is on offer
  input  logic         transport_valid_i,
  output logic         transport_ready_o,
  input  logic [511:0] transport_data_i,
  input  logic [63:0]  transport_keep_i,
  input  logic         transport_last_i,

  // Frames to the wire: the transport's, with the mailbox's between two of them
  output logic         tx_valid_o,
  input  logic         tx_ready_i,
  output logic [511:0] tx_data_o,
  output logic [63:0]  tx_keep_o,
  output logic         tx_last_o,

  // Frames from the wire: only their valid passes through here, and is held low for ARP
  input  logic         rx_valid_i,
  input  logic         rx_ready_i,
  input  logic [511:0] rx_data_i,
  input  logic [63:0]  rx_keep_i,
  input  logic         rx_last_i,
  output logic         rx_valid_o   // to the transport
);
  logic [7:0][63:0] outgoing_q, incoming_q;
  logic clk, enabled_q, send_pending_q, sending_q, received_q, tx_in_frame_q, rx_in_frame_q, is_arp;
  int offset;
  logic [2:0] word;  // of a frame

  assign offset = offset_of(access_i);
  assign word   = 3'(access_i.address);
  assign idle_o = !send_pending_q && !event_valid_o;

  assign tx_valid_o        = sending_q || transport_valid_i;
  assign transport_ready_o = tx_ready_i && !sending_q;
  assign tx_data_o         = sending_q ? outgoing_q : transport_data_i;
  assign tx_keep_o         = sending_q ? 64'({FrameBytes{1'b1}}) : transport_keep_i;
  assign tx_last_o         = sending_q || transport_last_i;

  assign is_arp     = enabled_q && !rx_in_frame_q && rx_last_i && rx_keep_i[ArpBytes-1] &&
                      rx_data_i[8*EtherTypeAt+:16] == on_wire16(ArpEtherType);
  assign rx_valid_o = rx_valid_i && !is_arp;

  function automatic nic_regs_pkg::arp_control_t control();
    return '{enable: enabled_q, reserved1: '0};
  endfunction

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      if (offset / 64 == nic_regs_pkg::ArpIncomingOffset / 64) read_data_o = incoming_q[word];
      if (offset == nic_regs_pkg::ArpControlOffset) read_data_o = control();
      if (offset == nic_regs_pkg::ArpStatusOffset) begin
        read_data_o = nic_regs_pkg::arp_status_t'{
          sending: send_pending_q, received: received_q, reserved2: '0
        };
      end
    end
  end

  always_ff @(posedge clk) begin
    if (event_ready_i) event_valid_o <= 1'b0;
    if (access_valid_i && access_i.write) begin
      if (offset / 64 == nic_regs_pkg::ArpOutgoingOffset / 64 && !send_pending_q) begin
        outgoing_q[word] <= merge_bytes(outgoing_q[word], access_i.data, access_i.strobe);
      end
      /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
      if (offset == nic_regs_pkg::ArpControlOffset) begin
        automatic nic_regs_pkg::arp_control_t written =
            merge_bytes(control(), access_i.data, access_i.strobe);
        enabled_q <= written.enable;
      end
      if (offset == nic_regs_pkg::ArpActionOffset) begin
        automatic nic_regs_pkg::arp_action_t action = merge_bytes('0, access_i.data, access_i.strobe);
        if (action.send) send_pending_q <= 1'b1;
        if (action.free) received_q <= 1'b0;
      end
      /* verilator lint_on UNUSEDSIGNAL */
    end

    // The turn comes as a frame ends, or in a gap: a beat on offer may not be withdrawn.
    if (transport_valid_i && transport_ready_o) tx_in_frame_q <= !transport_last_i;
    if (sending_q) begin
      if (tx_ready_i) {sending_q, send_pending_q} <= '0;
    end else if (send_pending_q) begin
      sending_q <= transport_valid_i ? tx_ready_i && transport_last_i : !tx_in_frame_q;
    end

    if (rx_valid_i && rx_ready_i) begin
      rx_in_frame_q <= !rx_last_i;
      if (is_arp && !received_q && rx_data_i[8*TargetIpAt+:32] == on_wire32(ip_i)) begin
        incoming_q    <= rx_data_i;
        received_q    <= 1'b1;
        event_valid_o <= 1'b1;
      end
    end

    if (!rst_ni) begin
      {enabled_q, send_pending_q, sending_q, received_q} <= '0;
      {tx_in_frame_q, rx_in_frame_q, event_valid_o} <= '0;
      {outgoing_q, incoming_q} <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(access_valid_i || !idle_o ||
              (transport_valid_i && transport_last_i == tx_in_frame_q) || (rx_valid_i && (is_arp ||
              rx_last_i == rx_in_frame_q)))
  );

  logic unused;
  assign unused = ^{rx_keep_i[63:ArpBytes], rx_keep_i[ArpBytes-2:0]};

  `ASSERT(BetweenFrames_A, !(sending_q && tx_in_frame_q))
  `ASSERT(SendsOnlyOnRequest_A, !sending_q || send_pending_q)
endmodule
