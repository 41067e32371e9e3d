// Lets the driver speak ARP and IPv6's neighbour discovery, which the transport does not: one frame
// to send and one received, in registers. It sits on the frame streams and delays neither. While
// enabled it keeps those frames from the transport, and holds the first that is for the port.
`include "prim_assert.svh"

module arp_mailbox
  import nic_pkg::*;
  import host_pkg::*;
  import arp_pkg::*;
  import roce_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,
  input  port_t        port_i,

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

  // Frames from the wire: only their valid passes through here, and is held low for the mailbox's
  input  logic         rx_valid_i,
  input  logic         rx_ready_i,
  input  logic [511:0] rx_data_i,
  input  logic [63:0]  rx_keep_i,
  input  logic         rx_last_i,
  output logic         rx_valid_o   // to the transport
);
  logic [7:0][63:0] outgoing_q, incoming_q;
  logic [TailWords-1:0][63:0] outgoing_tail_q, incoming_tail_q;
  logic [4:0] tail_bytes_q;
  logic clk, enabled_q, discovery_q, send_pending_q, sending_q, sending_tail_q, received_q;
  logic tx_in_frame_q, rx_in_frame_q;
  logic diverting_q, filling_q;  // the rest of this frame is kept from the transport, and is stored
  int offset;
  logic [2:0] word;  // of a frame

  assign offset = offset_of(access_i);
  assign word   = 3'(access_i.address);
  assign idle_o = !send_pending_q && !event_valid_o;

  assign tx_valid_o        = sending_q || transport_valid_i;
  assign transport_ready_o = tx_ready_i && !sending_q;

  always_comb begin
    tx_data_o = transport_data_i;
    tx_keep_o = transport_keep_i;
    tx_last_o = transport_last_i;
    if (sending_q) begin
      tx_data_o = outgoing_q;
      tx_keep_o = tail_bytes_q == '0 ? 64'({FrameBytes{1'b1}}) : '1;
      tx_last_o = tail_bytes_q == '0 || sending_tail_q;
      if (sending_tail_q) begin
        tx_data_o[64*TailWords-1:0] = outgoing_tail_q;
        tx_keep_o                   = ~({64{1'b1}} << tail_bytes_q);
      end
    end
  end

  // A first beat's bytes. Only frames that are tagged as the port's own are looked at.
  `define FIELD(at, bytes) (on_vlan ? rx_data_i[8*((at)+VlanBytes)+:8*(bytes)] : rx_data_i[8*(at)+:8*(bytes)])
  logic is_arp, is_discovery, for_port;

  always_comb begin
    logic on_vlan;
    logic [15:0] ether_type;
    {is_arp, is_discovery, for_port, on_vlan, ether_type} = '0;
    if ((enabled_q || discovery_q) && !rx_in_frame_q) begin
      on_vlan    = port_i.vlan != '0;
      ether_type = swap16(`FIELD(EtherTypeAt, 2));
      if (!on_vlan || swap16(rx_data_i[8*EtherTypeAt+:16]) == EtherTypeVlan) begin
        is_arp       = enabled_q && ether_type == ArpEtherType && rx_last_i &&
                       (on_vlan ? rx_keep_i[ArpBytes+VlanBytes-1] : rx_keep_i[ArpBytes-1]);
        is_discovery = discovery_q && ether_type == EtherTypeIpv6 && !rx_last_i &&
                       `FIELD(NextHeaderAt, 1) == ProtocolIcmpv6 &&
                       `FIELD(IcmpTypeAt, 1) inside {NeighbourSolicitation, NeighbourAdvertisement};
      end
      for_port = rx_last_i ? swap32(`FIELD(TargetIpAt, 4)) == port_i.ip
                           : swap32({8'd0, `FIELD(DestinationEndAt, 3)}) == {port_i.ipv6[23:0], 8'd0};
    end
  end
  `undef FIELD

  assign rx_valid_o = rx_valid_i && !is_arp && !is_discovery && !diverting_q;

  function automatic nic_regs_pkg::arp_control_t control();
    return '{enable: enabled_q, discovery: discovery_q, reserved2: '0};
  endfunction

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      if (offset / 64 == nic_regs_pkg::ArpIncomingOffset / 64) read_data_o = incoming_q[word];
      if (offset / 32 == nic_regs_pkg::ArpIncomingTailOffset / 32) read_data_o = incoming_tail_q[word[1:0]];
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
      if (offset / 32 == nic_regs_pkg::ArpOutgoingTailOffset / 32 && !send_pending_q) begin
        outgoing_tail_q[word[1:0]] <= merge_bytes(outgoing_tail_q[word[1:0]], access_i.data, access_i.strobe);
      end
      /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
      if (offset == nic_regs_pkg::ArpControlOffset) begin
        automatic nic_regs_pkg::arp_control_t written =
            merge_bytes(control(), access_i.data, access_i.strobe);
        enabled_q   <= written.enable;
        discovery_q <= written.discovery;
      end
      if (offset == nic_regs_pkg::ArpActionOffset) begin
        automatic nic_regs_pkg::arp_action_t action = merge_bytes('0, access_i.data, access_i.strobe);
        if (action.send && !send_pending_q) {send_pending_q, tail_bytes_q} <= {1'b1, action.tail_bytes};
        if (action.free) received_q <= 1'b0;
      end
      /* verilator lint_on UNUSEDSIGNAL */
    end

    // The turn comes as a frame ends, or in a gap: a beat on offer may not be withdrawn.
    if (transport_valid_i && transport_ready_o) tx_in_frame_q <= !transport_last_i;
    if (sending_q) begin
      if (tx_ready_i) {sending_q, send_pending_q, sending_tail_q} <= {3{!tx_last_o}};
    end else if (send_pending_q) begin
      sending_q <= transport_valid_i ? tx_ready_i && transport_last_i : !tx_in_frame_q;
    end

    if (rx_valid_i && rx_ready_i) begin
      rx_in_frame_q <= !rx_last_i;
      diverting_q   <= !rx_last_i && (diverting_q || is_discovery);
      filling_q     <= is_discovery && for_port && !received_q;
      if ((is_arp || is_discovery) && for_port && !received_q) incoming_q <= rx_data_i;
      if (filling_q) incoming_tail_q <= rx_data_i[64*TailWords-1:0];
      if (filling_q || (is_arp && for_port && !received_q)) {received_q, event_valid_o} <= '1;
    end

    if (!rst_ni) begin
      {enabled_q, discovery_q, send_pending_q, sending_q, sending_tail_q, received_q} <= '0;
      {tx_in_frame_q, rx_in_frame_q, diverting_q, filling_q, event_valid_o} <= '0;
      {outgoing_q, incoming_q} <= '0;
      {outgoing_tail_q, incoming_tail_q} <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(access_valid_i || !idle_o || (transport_valid_i && transport_last_i == tx_in_frame_q) ||
              (rx_valid_i && (is_arp || filling_q || rx_last_i == rx_in_frame_q)))
  );

  logic unused;
  assign unused = ^{rx_keep_i, port_i};

  `ASSERT(BetweenFrames_A, !(sending_q && tx_in_frame_q))
  `ASSERT(SendsOnlyOnRequest_A, !sending_q || send_pending_q)
  `ASSERT(HeldFrameIsNotOverwritten_A, !(filling_q && received_q))
endmodule
