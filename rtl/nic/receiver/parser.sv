// Stores each frame in the receive buffer while it computes the ICRC, then passes on its headers if
// it is sound RoCEv2 for this port. Any other frame is counted and its space reused. The headers
// are judged in one cycle between frames, and the ICRC in the next.
`include "prim_assert.svh"

module parser
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,
  input  port_t            port_i,
  output logic             idle_o,
  output transport_stats_t stats_o,

  // The wire: frames coming in.
  input  logic             rx_valid_i,
  output logic             rx_ready_o,
  input  beat_t            rx_data_i,
  input  logic [63:0]      rx_keep_i,
  input  logic             rx_last_i,

  // The receive buffer: beats to store, and how far it has been freed.
  output logic             store_o,
  output rx_pointer_t      store_at_o,
  output beat_t            store_data_o,
  input  rx_pointer_t      freed_i,

  // Frames that passed every check.
  output logic             frame_valid_o,
  input  logic             frame_ready_i,
  output rx_frame_t        frame_o
);
  localparam int MaxBeats = (MaxHeaderBytes + MaxPayload + IcrcBytes + 63) / 64;
  localparam int ShortestFrame = EthernetBytes + Ipv4Bytes + UdpBytes + BthBytes + IcrcBytes;
  localparam int TaggedIpAt = EthernetBytes + VlanBytes;

  // What a beat says of its frame, if it is the first.
  typedef struct packed {
    format_t     format;
    logic [16:0] ip_end;  // where the IP packet ends
  } outline_t;

  typedef struct packed {
    outline_t    outline;
    logic        last;
    logic [63:0] keep;
    beat_t       data;
  } input_t;

  // Those before BadIcrc say that the ICRC means nothing.
  typedef enum logic [2:0] {Truncated, Malformed, BadIcrc, BadTransport, Misaddressed, Sound} verdict_e;

  input_t in;
  logic clk, in_valid, take, judging_q, deciding_q, oversize_q, gapped_q, covering_q, first_q;
  logic [6:0] beats_q;
  format_t format, format_q;
  logic bad_version_q;     // of the BTH
  logic [6:0] payload_at_q;
  logic [6:0] overhead_q;  // bytes of headers, padding and ICRC
  logic [63:0] last_keep_q;
  logic [16:0] end_q;           // where the IP packet ends
  logic [16:0] left_q, to_end;  // the same, from this beat
  logic [8*MaxHeaderBytes-1:0] head_q;
  rx_pointer_t start_q;
  beat_t covered_q;
  logic [31:0] crc;
  logic [19:0] ip_sum_q;  // of byte-swapped words, which is all ones when the true sum is

  // A bit or two tell the three EtherTypes apart; all of them are judged later.
  function automatic outline_t outline();
    format_t found;
    logic [7:0] outer;
    logic [15:0] length;
    outer      = rx_data_i[8*EtherTypeAt+:8] & 8'h83;
    found.vlan = outer == EtherTypeVlan[15:8];
    found.ipv6 = found.vlan ? rx_data_i[8*(EtherTypeAt+VlanBytes)+7] : outer == (EtherTypeIpv6[15:8] & 8'h83);
    case (found)
      PlainIpv4:  length = rx_data_i[8*(EthernetBytes+2)+:16];
      PlainIpv6:  length = rx_data_i[8*(EthernetBytes+4)+:16];
      TaggedIpv4: length = rx_data_i[8*(TaggedIpAt+2)+:16];
      default:    length = rx_data_i[8*(TaggedIpAt+4)+:16];
    endcase
    return {found, 17'(swap16(length)) + (found.ipv6 ? 17'(udp_at(found)) : 17'(ip_at(found)))};
  endfunction

  outline_t arriving;

  always_comb begin
    arriving = 'x;
    if (rx_valid_i) arriving = outline();
  end

  prim_fifo #(.T(input_t), .Depth(2)) u_input (
    .clk_i(clk), .rst_ni,
    .in_valid_i(rx_valid_i), .in_ready_o(rx_ready_o), .in_i({arriving, rx_last_i, rx_keep_i, rx_data_i}),
    .out_valid_o(in_valid), .out_ready_i(take), .out_o(in)
  );

  assign take = in_valid && !judging_q && (!deciding_q || (frame_valid_o && frame_ready_i)) &&
                (store_at_o ^ freed_i) != rx_pointer_t'(RxBufferBeats);
  assign store_o      = take;
  assign store_data_o = in.data;

  assign format = beats_q == '0 ? in.outline.format : format_q;
  assign to_end = beats_q == '0 ? in.outline.ip_end : left_q;

  // A message followed by its own CRC leaves the register zero, and zeros keep it so. With the ICRC
  // inverted back and the rest cleared, a frame of any length is checked a whole beat at a time.
  always_ff @(posedge clk) begin
    covering_q <= rst_ni && take;
    if (take) begin
      beat_t covered;
      covered = in.data;
      if (to_end[16] || to_end < 17'd68) begin
        if (to_end > 17'(IcrcBytes)) covered ^= ~bytes_below(6'(to_end) - 6'(IcrcBytes));
        else covered = ~covered;
        if (to_end[16]) covered = '0;
        else if (!to_end[6]) covered &= bytes_below(6'(to_end));
      end
      covered_q <= covered;
      first_q   <= beats_q == '0;
      left_q    <= to_end - 17'd64;
    end
  end

  icrc_engine u_crc (
    .clk_i(clk), .valid_i(covering_q), .first_i(first_q), .format_i(format_q), .data_i(covered_q),
    .crc_o(crc)
  );

  // ---- The headers ------------------------------------------------------------------------------

  function automatic ipv4_t ipv4_header();
    return swap_ipv4(format_q.vlan ? head_q[8*TaggedIpAt+:8*Ipv4Bytes] : head_q[8*EthernetBytes+:8*Ipv4Bytes]);
  endfunction

  function automatic ipv6_t ipv6_header();
    return swap_ipv6(format_q.vlan ? head_q[8*TaggedIpAt+:8*Ipv6Bytes] : head_q[8*EthernetBytes+:8*Ipv6Bytes]);
  endfunction

  function automatic udp_t udp_header();
    logic [8*UdpBytes-1:0] bytes;
    case (format_q)
      PlainIpv4:  bytes = head_q[8*(EthernetBytes+Ipv4Bytes)+:8*UdpBytes];
      PlainIpv6:  bytes = head_q[8*(EthernetBytes+Ipv6Bytes)+:8*UdpBytes];
      TaggedIpv4: bytes = head_q[8*(TaggedIpAt+Ipv4Bytes)+:8*UdpBytes];
      default:    bytes = head_q[8*(TaggedIpAt+Ipv6Bytes)+:8*UdpBytes];
    endcase
    return {swap32(bytes[31:0]), swap32(bytes[63:32])};
  endfunction

  function automatic transport_header_t transport_header();
    logic [8*MaxTransportBytes-1:0] bytes;
    case (format_q)
      PlainIpv4:  bytes = head_q[8*(EthernetBytes+Ipv4Bytes)+:8*MaxTransportBytes];
      PlainIpv6:  bytes = head_q[8*(EthernetBytes+Ipv6Bytes)+:8*MaxTransportBytes];
      TaggedIpv4: bytes = head_q[8*(TaggedIpAt+Ipv4Bytes)+:8*MaxTransportBytes];
      default:    bytes = head_q[8*(TaggedIpAt+Ipv6Bytes)+:8*MaxTransportBytes];
    endcase
    return swap_transport(bytes);
  endfunction

  // What the headers before UDP's say, whatever their format.
  typedef struct packed {
    logic well_formed;
    logic multicast;
    logic ours;
  } network_t;

  /* verilator lint_off UNUSEDSIGNAL */  // each function reads a part of the headers
  function automatic network_t judge_network(logic [15:0] udp_length);
    network_t n;
    vlan_tag_t tag;
    logic [15:0] ether_type;
    logic [47:0] mac;
    mac        = swap48(head_q[47:0]);
    tag        = swap32(head_q[8*EtherTypeAt+:32]);
    ether_type = format_q.vlan ? swap16(head_q[8*(TaggedIpAt-2)+:16]) : tag.ether_type;
    if (format_q.ipv6) begin
      ipv6_t ip;
      ip            = ipv6_header();
      n.well_formed = ether_type == EtherTypeIpv6 && ip.version == 4'd6 &&
                      ip.next_header == ProtocolUdp && udp_length == ip.payload_length;
      n.multicast   = ip.destination[127:120] == 8'hff;
      n.ours        = port_i.has_ipv6 && (n.multicast || ip.destination == port_i.ipv6);
    end else begin
      ipv4_t ip;
      ip            = ipv4_header();
      n.well_formed = ether_type == EtherTypeIpv4 && ip.version == 4'd4 && ip.words == 4'd5 &&
                      ip.protocol == ProtocolUdp && ip.fragment[13:0] == '0 &&
                      fold_sum(ip_sum_q) == '1 && udp_length == ip.length - 16'(Ipv4Bytes);
      n.multicast   = ip.destination[31:28] == 4'he;
      n.ours        = n.multicast || ip.destination == port_i.ip;
    end
    if (format_q.vlan && tag.ether_type != EtherTypeVlan) n.well_formed = 1'b0;
    if (n.multicast ? !mac[40] : mac != port_i.mac) n.ours = 1'b0;
    // A tag with the ID 0 only gives a priority.
    if ((format_q.vlan ? tag.id : '0) != port_i.vlan) n.ours = 1'b0;
    return n;
  endfunction

  verdict_e headers_q, verdict;
  packet_length_t length_q;
  logic multicast_q;

  always_ff @(posedge clk) begin
    if (judging_q) begin
      logic [16:0] overhead, last_byte;
      udp_t udp;
      network_t network;
      udp       = udp_header();
      network   = judge_network(udp.length);
      last_byte = end_q - 17'd1;
      overhead  = 17'(overhead_q);
      length_q    <= 13'(end_q - overhead);
      multicast_q <= network.multicast;
      if (beats_q == 7'd1 && (format_q.ipv6 || !last_keep_q[ShortestFrame-1])) begin
        headers_q <= Truncated;
      end else if (oversize_q || gapped_q || !network.well_formed || udp.destination != RocePort) begin
        headers_q <= Malformed;
      end else if (end_q < overhead || last_byte[16:6] >= 11'(beats_q) ||
                   (last_byte[16:6] + 11'd1 == 11'(beats_q) && !last_keep_q[last_byte[5:0]])) begin
        headers_q <= Truncated;
      end else if (bad_version_q || end_q - overhead > 17'(MaxPayload)) begin
        headers_q <= BadTransport;
      end else begin
        headers_q <= network.ours ? Sound : Misaddressed;
      end
    end
  end

  function automatic rx_frame_t parsed();
    rx_frame_t frame;
    transport_header_t h;
    extension_t rest;
    feth_t feth;
    h                = transport_header();
    frame            = 'x;
    frame.bth        = h.bth;
    frame.srqn       = h.extensions[$bits(extension_t)+:24];
    frame.format     = format_q;
    frame.multicast  = multicast_q;
    frame.payload_at = payload_at_q;
    frame.length     = length_q;
    frame.start      = start_q;
    frame.free_to    = store_at_o;
    rest = has_xrceth(h.bth.service, h.bth.operation) ? h.extensions[0+:$bits(extension_t)]
                                                      : h.extensions[32+:$bits(extension_t)];
    frame.extension = rest;
    if (h.bth.operation == Flush) begin
      {feth, frame.extension.flush.va, frame.extension.flush.key, frame.extension.flush.length} =
          rest[$bits(rest)-1:64];
      frame.extension.flush.feth = feth;
    end
    if (format_q.ipv6) begin
      ipv6_t ip;
      ip              = ipv6_header();
      frame.congested = ip.traffic_class[1:0] == EcnCongested;
      frame.source_ip = ip.source[31:0];
      frame.group_ip  = ip.destination[31:0];
      frame.prefix    = multicast_q ? ip.destination[127:32] : ip.source[127:32];
    end else begin
      ipv4_t ip;
      ip              = ipv4_header();
      frame.congested = ip.tos[1:0] == EcnCongested;
      frame.source_ip = ip.source;
      frame.group_ip  = ip.destination;
    end
    return frame;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign verdict       = headers_q > BadIcrc && crc != '0 ? BadIcrc : headers_q;
  assign frame_valid_o = deciding_q && verdict == Sound;

  always_comb begin
    stats_o = '0;
    frame_o = 'x;
    if (deciding_q) begin
      stats_o.rx_truncated    = verdict == Truncated;
      stats_o.rx_malformed    = verdict inside {Malformed, BadTransport};
      stats_o.rx_bad_icrc     = verdict == BadIcrc;
      stats_o.rx_misaddressed = verdict == Misaddressed;
      stats_o.rx_frames       = frame_valid_o && frame_ready_i;
      stats_o.rx_bytes        = stats_o.rx_frames ? 13'(end_q) : '0;
      stats_o.rx_multicast    = stats_o.rx_frames && multicast_q;
      frame_o                 = parsed();
    end
  end

  assign idle_o = !in_valid && !judging_q && !deciding_q && !covering_q;

  // The first two bytes of the BTH, from the beat that has them: the second for tagged IPv6.
  function automatic bth_t bth_start();
    logic [15:0] bytes;
    case (format)
      PlainIpv4:  bytes = in.data[8*(EthernetBytes+Ipv4Bytes+UdpBytes)+:16];
      PlainIpv6:  bytes = in.data[8*(EthernetBytes+Ipv6Bytes+UdpBytes)+:16];
      TaggedIpv4: bytes = in.data[8*(TaggedIpAt+Ipv4Bytes+UdpBytes)+:16];
      default:    bytes = in.data[8*(TaggedIpAt+Ipv6Bytes+UdpBytes-64)+:16];
    endcase
    return {swap16(bytes), 80'd0};
  endfunction

  // A tag moves only the first word of the IPv4 header to its end, as far as their sum goes.
  function automatic logic [19:0] ipv4_sum();
    return sum_of_words({format.vlan ? in.data[8*(EthernetBytes+Ipv4Bytes)+:32] : in.data[8*EthernetBytes+:32],
                         in.data[8*TaggedIpAt+:8*(Ipv4Bytes-VlanBytes)]});
  endfunction

  always_ff @(posedge clk) begin
    if (take) begin
      if (beats_q == 7'(format == TaggedIpv6)) begin
        /* verilator lint_off UNUSEDSIGNAL */
        bth_t bth;
        /* verilator lint_on UNUSEDSIGNAL */
        logic [6:0] before_payload;
        bth            = bth_start();
        before_payload = udp_at(format) + 7'({extension_words(bth.service, bth.operation), 2'd0});
        bad_version_q <= bth.version != '0;
        payload_at_q  <= before_payload + 7'(UdpBytes + BthBytes);
        overhead_q    <= before_payload + 7'(bth.pad) + 7'(UdpBytes + BthBytes + IcrcBytes);
      end
      if (beats_q == 7'd0) begin
        format_q      <= format;
        end_q         <= in.outline.ip_end;
        head_q[511:0] <= in.data;
        ip_sum_q      <= ipv4_sum();
      end
      if (beats_q == 7'd1) head_q[8*MaxHeaderBytes-1:512] <= in.data[8*MaxHeaderBytes-513:0];
      if (beats_q == 7'(MaxBeats)) begin
        oversize_q <= 1'b1;
      end else begin
        beats_q    <= beats_q + 7'd1;
        store_at_o <= store_at_o + 1'b1;
      end
      if (in.last ? (~in.keep & (in.keep >> 1)) != '0 : in.keep != '1) gapped_q <= 1'b1;
      last_keep_q <= in.keep;
      judging_q   <= in.last;
    end
    deciding_q <= judging_q || (frame_valid_o && !frame_ready_i);
    if (frame_valid_o && frame_ready_i) start_q <= store_at_o;
    if (deciding_q && !frame_valid_o) store_at_o <= start_q;
    if (judging_q || !rst_ni) begin
      judging_q  <= 1'b0;
      beats_q    <= '0;
      oversize_q <= 1'b0;
      gapped_q   <= 1'b0;
    end
    if (!rst_ni) begin
      deciding_q <= 1'b0;
      start_q    <= '0;
      store_at_o <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(rx_valid_i || !idle_o)
  );

  `ASSERT(BufferIsNotOverrun_A, rx_pointer_t'(store_at_o - freed_i) <= rx_pointer_t'(RxBufferBeats))
  `ASSERT(PayloadLiesInItsFrame_A,
          !frame_valid_o || 32'(frame_o.length) < 32'({rx_pointer_t'(frame_o.free_to - frame_o.start), 6'd0}))
endmodule
