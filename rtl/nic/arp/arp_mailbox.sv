// Lets the driver speak ARP, which the transport does not: one frame to send and one received, in
// registers. It sits on the frame streams and delays neither. While enabled it keeps every
// one-beat ARP frame from the transport, and holds the first that names the port's address.
`include "prim_assert.svh"

module arp_mailbox
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,
  input  logic [31:0]  ip_i,

  input  logic         access_valid_i,
  input  mmio_t        access_i,
  output logic [63:0]  read_data_o,
  output logic         event_valid_o,  // a frame has been received
  input  logic         event_ready_i,

  input  logic         transport_valid_i,
  output logic         transport_ready_o,
  input  logic [511:0] transport_data_i,
  input  logic [63:0]  transport_keep_i,
  input  logic         transport_last_i,
  output logic         tx_valid_o,
  input  logic         tx_ready_i,
  output logic [511:0] tx_data_o,
  output logic [63:0]  tx_keep_o,
  output logic         tx_last_o,

  input  logic         rx_valid_i,
  input  logic         rx_ready_i,
  input  logic [511:0] rx_data_i,
  input  logic [63:0]  rx_keep_i,
  input  logic         rx_last_i,
  output logic         rx_valid_o   // to the transport
);
  localparam int FrameBytes = 60;  // Ethernet's shortest
  localparam int EtherTypeAt = 12;
  localparam int TargetIpAt = 38;
  localparam int ArpBytes = 42;
  localparam logic [15:0] SwappedEtherType = 16'h0608;

  logic [7:0][63:0] outgoing_q, incoming_q;
  logic clk, enabled_q, owed_q, sending_q, received_q, tx_in_frame_q, rx_in_frame_q, is_arp;
  int offset;

  assign offset = 32'({access_i.address, 3'b000});
  assign idle_o = !owed_q && !event_valid_o;

  assign tx_valid_o        = sending_q || transport_valid_i;
  assign transport_ready_o = tx_ready_i && !sending_q;
  assign tx_data_o         = sending_q ? outgoing_q : transport_data_i;
  assign tx_keep_o         = sending_q ? 64'({FrameBytes{1'b1}}) : transport_keep_i;
  assign tx_last_o         = sending_q || transport_last_i;

  assign is_arp = enabled_q && !rx_in_frame_q && rx_last_i && rx_keep_i[ArpBytes-1] &&
                  rx_data_i[8*EtherTypeAt+:16] == SwappedEtherType;
  assign rx_valid_o = rx_valid_i && !is_arp;

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      if (offset / 64 == nic_regs_pkg::ArpIncomingOffset / 64) read_data_o = incoming_q[offset[5:3]];
      if (offset == nic_regs_pkg::ArpControlOffset) read_data_o = 64'(enabled_q);
      if (offset == nic_regs_pkg::ArpStatusOffset) read_data_o = 64'({received_q, owed_q});
    end
  end

  always_ff @(posedge clk) begin
    if (event_ready_i) event_valid_o <= 1'b0;
    if (access_valid_i && access_i.write) begin
      if (offset / 64 == nic_regs_pkg::ArpOutgoingOffset / 64 && !owed_q) begin
        outgoing_q[offset[5:3]] <= merge_bytes(outgoing_q[offset[5:3]], access_i.data, access_i.strobe);
      end
      if (access_i.strobe[0]) begin
        if (offset == nic_regs_pkg::ArpControlOffset) enabled_q <= access_i.data[0];
        if (offset == nic_regs_pkg::ArpActionOffset && access_i.data[0]) owed_q <= 1'b1;
        if (offset == nic_regs_pkg::ArpActionOffset && access_i.data[1]) received_q <= 1'b0;
      end
    end

    // The turn comes as a frame ends, or in a gap: a beat on offer may not be withdrawn.
    if (transport_valid_i && transport_ready_o) tx_in_frame_q <= !transport_last_i;
    if (sending_q) begin
      if (tx_ready_i) {sending_q, owed_q} <= '0;
    end else if (owed_q) begin
      sending_q <= transport_valid_i ? tx_ready_i && transport_last_i : !tx_in_frame_q;
    end

    if (rx_valid_i && rx_ready_i) begin
      rx_in_frame_q <= !rx_last_i;
      if (is_arp && !received_q &&
          rx_data_i[8*TargetIpAt+:32] == {ip_i[7:0], ip_i[15:8], ip_i[23:16], ip_i[31:24]}) begin
        incoming_q    <= rx_data_i;
        received_q    <= 1'b1;
        event_valid_o <= 1'b1;
      end
    end

    if (!rst_ni) begin
      {enabled_q, owed_q, sending_q, received_q, tx_in_frame_q, rx_in_frame_q, event_valid_o} <= '0;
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
endmodule
