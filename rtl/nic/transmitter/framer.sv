// Builds frames, up to the ICRC: the headers, then the payload packed from any alignment. A frame
// is discarded if its payload could not be read, or if its QP has since moved to another epoch.
// After a failure the framer waits until the QP's owner has done that, so nothing follows a hole.
// The next packet's lengths and checksum are begun while this one's frame is built.
`include "prim_assert.svh"

module framer
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,
  input  port_t            port_i,

  // A write to the table of IPv6 prefixes.
  input  logic             set_prefix_i,
  input  prefix_index_t    prefix_index_i,
  input  prefix_t          prefix_i,

  // Epochs: a packet of an older one is discarded.
  input  epoch_update_t    request_epoch_i,
  input  epoch_update_t    response_epoch_i,
  output transport_stats_t stats_o,
  output logic             moving_o,  // it needs the next edge of the clock

  // Packets, each taken as its frame begins. A pulse says when one has ended, its status included.
  input  logic             packet_valid_i,
  output logic             packet_ready_o,
  input  tx_packet_t       packet_i,
  output logic             packet_done_o,
  output origin_e          origin_o,  // these two are of the packet last taken
  output packet_length_t   length_o,

  // Their payload.
  input  logic             payload_valid_i,
  output logic             payload_ready_o,
  input  payload_t         payload_i,
  input  miss_t            miss_i,

  // Status of a packet, held until done.
  output logic             tx_status_valid_o,  // for the owner that origin_o names
  input  logic             tx_status_done_i,
  output tx_status_t       tx_status_o,

  // Beats of the frame. The length and the discard count with the last.
  output logic             beat_valid_o,
  input  logic             beat_ready_i,
  output beat_t            beat_o,
  output format_t          beat_format_o,
  output logic             beat_last_o,
  output logic [5:0]       beat_length_o,
  output logic             beat_discard_o
);
  typedef enum logic [1:0] {Header, Payload, Tail, Status} state_e;

  // What is still needed of a packet once its headers are built.
  typedef struct packed {
    origin_e        origin;
    qp_t            qp;
    epoch_t         epoch;
    logic           reliable;
    logic           multicast;
    format_t        format;
    operation_e     operation;
    psn_t           psn;
    packet_length_t length;
    packet_length_t frame_bytes;
    psn_t           message_psn;
    position_t      wqe;
    logic           signaled;
  } current_t;

  state_e state_q;
  current_t current_q;
  beat_t residue_q, residue_d;  // zero above fill_q
  logic [5:0] fill_q, fill_d;
  miss_t miss_q;
  epoch_t request_epoch, response_epoch;
  logic [6:0] padded_fill;
  logic stale, failed, needs_status, step;

  prim_ram #(.T(epoch_t), .Depth(NumQps)) u_request_epochs (
    .clk_i, .rst_ni,
    .write_i(request_epoch_i.write), .write_addr_i(request_epoch_i.qp),
    .write_data_i(request_epoch_i.epoch),
    .read_i(packet_ready_o), .read_addr_i(packet_i.qp), .data_o(request_epoch)
  );

  prim_ram #(.T(epoch_t), .Depth(NumQps)) u_response_epochs (
    .clk_i, .rst_ni,
    .write_i(response_epoch_i.write), .write_addr_i(response_epoch_i.qp),
    .write_data_i(response_epoch_i.epoch),
    .read_i(packet_ready_o), .read_addr_i(packet_i.qp), .data_o(response_epoch)
  );

  assign padded_fill = ((7'(fill_q) + 7'd1) & ~7'd3) + 7'd2;  // the headers end on 2 modulo 4
  assign failed      = miss_q.status != TranslationOk;
  assign stale = current_q.origin != OriginAck &&
                 current_q.epoch != (current_q.origin == OriginRequest ? request_epoch : response_epoch);
  assign needs_status = stale ? current_q.origin == OriginReadResponse : failed || !current_q.reliable;

  // ---- Measuring the next packet ----------------------------------------------------------------

  logic measure, measured_q;
  logic [1:0] pad;
  format_t format_q;
  prefix_t prefix;
  logic [7:0] opcode_q, traffic_class_q;
  logic [3:0] extension_words_q;
  logic [6:0] header_length_q;
  packet_length_t udp_length_q, ipv4_length_q;
  logic [19:0] ipv4_sum_q;  // of that header but for its length

  function automatic ipv4_t ipv4_header(logic [7:0] tos, packet_length_t length, logic [15:0] checksum);
    return '{
      version: 4'd4, words: 4'd5, tos: tos, length: 16'(length), id: '0, fragment: 16'h4000,
      ttl: packet_i.path.hop_limit, protocol: ProtocolUdp, checksum: checksum, source: port_i.ip,
      destination: packet_i.path.ip
    };
  endfunction

  assign measure = packet_valid_i && !measured_q;
  assign pad     = -packet_i.length[1:0];

  prim_ram #(.T(prefix_t), .Depth(NumPrefixes), .Clear(1'b0), .Live(1'b0)) u_prefixes (
    .clk_i, .rst_ni,
    .write_i(set_prefix_i), .write_addr_i(prefix_index_i), .write_data_i(prefix_i),
    .read_i(measure && packet_i.path.prefix != '0), .read_addr_i(packet_i.path.prefix), .data_o(prefix)
  );

  always_ff @(posedge clk_i) begin
    measured_q <= rst_ni && packet_valid_i && !packet_ready_o;
    if (measure) begin
      format_t format;
      logic [2:0] service;
      logic [3:0] words;
      logic [7:0] traffic_class;
      packet_length_t rest;  // all that follows the BTH but the ICRC
      format        = '{vlan: port_i.vlan != '0, ipv6: packet_i.path.prefix != '0};
      service       = packet_i.cnp ? BthCnp : packet_i.gap_report ? BthVendor
                      : packet_i.xrc ? BthXrc : 3'(packet_i.service);
      words         = extension_words(service, packet_i.operation);
      rest          = 13'({words, 2'd0}) + packet_i.length + 13'(pad);
      traffic_class = packet_i.path.traffic_class;
      if (port_i.ecn_capable && traffic_class[1:0] == EcnNotCapable) traffic_class[1:0] = EcnCapable;
      format_q          <= format;
      opcode_q          <= packet_i.cnp ? OpcodeCnp : {service, packet_i.operation};
      traffic_class_q   <= traffic_class;
      extension_words_q <= words;
      header_length_q   <= udp_at(format) + 7'(UdpBytes + BthBytes) + 7'({words, 2'd0});
      udp_length_q      <= rest + 13'(UdpBytes + BthBytes + IcrcBytes);
      ipv4_length_q     <= rest + 13'(Ipv4Bytes + UdpBytes + BthBytes + IcrcBytes);
      ipv4_sum_q        <= sum_of_words(ipv4_header(traffic_class, '0, '0));
    end
  end

  // ---- Building the frame -----------------------------------------------------------------------

  function automatic extension_bytes_t extensions(logic [2:0] service, operation_e operation);
    extension_t extension;
    extension_bytes_t bytes;
    extension = packet_i.extension;
    if (operation == Flush) begin
      extension = {extension.flush.feth, extension.flush.va, extension.flush.key, extension.flush.length,
                   extension.flush.unused};
    end
    bytes = has_xrceth(service, operation) ? {32'(packet_i.srqn), extension} : {extension, 32'd0};
    for (int i = 0; i < MaxExtensionBytes / 4; i++) begin
      if (packet_i.cnp || extension_words_q <= 4'(i)) bytes[$bits(bytes)-32*i-1-:32] = '0;
    end
    return bytes;
  endfunction

  // The UDP checksum is zero over IPv6 too, as RoCE has it: the ICRC covers the packet.
  function automatic transport_header_t transport_header();
    transport_header_t h;
    h.udp = '{
      source: packet_i.path.udp_source, destination: RocePort, length: 16'(udp_length_q), checksum: '0
    };
    h.bth = '{
      service: opcode_q[7:5], operation: operation_e'(opcode_q[4:0]),
      solicited: packet_i.solicited && !packet_i.cnp, migrated: 1'b0, pad: pad, version: '0,
      pkey: port_i.pkey, fecn: 1'b0, becn: packet_i.cnp, variant: '0, qpn: packet_i.path.qpn,
      ack_request: packet_i.ack_request && !packet_i.cnp, reserved: '0,
      psn: packet_i.cnp ? '0 : packet_i.psn
    };
    h.extensions = extensions(h.bth.service, h.bth.operation);
    return h;
  endfunction

  // In beat order, and zero past its end.
  function automatic logic [8*MaxHeaderBytes-1:0] build_header();
    logic [8*(MaxHeaderBytes-EtherTypeAt-VlanBytes)-1:0] packet;  // from its EtherType on
    logic [8*MaxTransportBytes-1:0] transport;
    logic [8*EtherTypeAt-1:0] macs;
    ipv6_t ipv6;
    vlan_tag_t tag;
    transport = swap_transport(transport_header());
    macs      = {swap48(port_i.mac), swap48(packet_i.path.mac)};
    ipv6      = 'x;
    tag       = '{ether_type: EtherTypeVlan, pcp: packet_i.path.pcp, drop_eligible: 1'b0, id: port_i.vlan};
    if (format_q.ipv6) begin
      ipv6 = '{
        version: 4'd6, traffic_class: traffic_class_q, flow_label: '0, payload_length: 16'(udp_length_q),
        next_header: ProtocolUdp, hop_limit: packet_i.path.hop_limit, source: port_i.ipv6,
        destination: {prefix, packet_i.path.ip}
      };
      packet = {transport, swap_ipv6(ipv6), swap16(EtherTypeIpv6)};
    end else begin
      packet = $bits(packet)'({
        transport,
        swap_ipv4(ipv4_header(traffic_class_q, ipv4_length_q, ~fold_sum(ipv4_sum_q + 20'(ipv4_length_q)))),
        swap16(EtherTypeIpv4)
      });
    end
    if (format_q.vlan) return {packet, swap32(tag), macs};
    return (8 * MaxHeaderBytes)'({packet, macs});
  endfunction

  always_comb begin
    logic [8*MaxHeaderBytes-1:0] header;
    beat_t rotated, below_fill, below_end;
    logic [6:0] total;
    header       = 'x;
    rotated      = 'x;
    below_fill   = 'x;
    below_end    = 'x;
    total        = 'x;
    residue_d    = 'x;
    fill_d       = '0;
    beat_valid_o = 1'b0;
    beat_o       = residue_q;
    beat_last_o  = 1'b0;
    if (state_q == Header && measured_q) begin
      header       = build_header();
      beat_valid_o = header_length_q[6];
      beat_o       = header[511:0];
      residue_d    = header_length_q[6] ? 512'(header[8*MaxHeaderBytes-1:512]) : header[511:0];
      fill_d       = header_length_q[5:0];
    end else if (state_q == Payload && payload_valid_i) begin
      total        = 7'(fill_q) + payload_i.length;
      rotated      = rotate_bytes(payload_i.data, payload_i.offset - fill_q);
      below_fill   = bytes_below(fill_q);
      below_end    = bytes_below(total[5:0]);
      beat_valid_o = total[6];
      beat_o       = residue_q | (rotated & ~below_fill);
      residue_d    = (total[6] ? rotated : beat_o) & below_end;
      fill_d       = total[5:0];
    end else if (state_q == Tail) begin
      beat_valid_o = 1'b1;
      beat_last_o  = !padded_fill[6];
      residue_d    = '0;
      fill_d       = 6'd2;  // what is left when the padding spills out of this beat
    end
  end

  assign step              = beat_ready_i && (state_q == Header ? measured_q :
                                              state_q == Payload ? payload_valid_i : state_q == Tail);
  assign packet_ready_o    = state_q == Header && step;
  assign payload_ready_o   = state_q == Payload && beat_ready_i;
  assign beat_format_o     = state_q == Header ? format_q : current_q.format;
  assign beat_length_o     = padded_fill[5:0];
  assign beat_discard_o    = stale || failed;
  assign origin_o          = current_q.origin;
  assign length_o          = current_q.length;
  assign tx_status_valid_o = state_q == Status;
  assign tx_status_o = '{
    qp: current_q.qp, psn: current_q.psn, message_psn: current_q.message_psn, wqe: current_q.wqe,
    signaled: current_q.signaled, epoch: current_q.epoch, length: current_q.length, miss: miss_q
  };

  always_ff @(posedge clk_i) begin
    packet_done_o <= rst_ni && (state_q == Status ? tx_status_done_i : step && beat_last_o && !needs_status);
    if (step) begin
      residue_q <= residue_d;
      fill_q    <= fill_d;
      unique case (state_q)
        Header: begin
          current_q <= '{
            origin: packet_i.origin, qp: packet_i.qp, epoch: packet_i.epoch,
            reliable: packet_i.service == ServiceRc, multicast: packet_i.path.qpn == MulticastQpn,
            format: format_q, operation: packet_i.operation, psn: packet_i.psn,
            length: packet_i.length, frame_bytes: udp_length_q + 13'(udp_at(format_q)),
            message_psn: packet_i.message_psn, wqe: packet_i.wqe, signaled: packet_i.signaled
          };
          miss_q.status <= TranslationOk;
          state_q       <= packet_i.length == '0 ? Tail : Payload;
        end
        Payload: begin
          if (!failed && payload_i.missed) miss_q <= miss_i;
          else if (!failed && payload_i.bus_error) miss_q.status <= TranslationBusError;
          if (payload_i.last) state_q <= Tail;
        end
        default: if (beat_last_o) state_q <= needs_status ? Status : Header;
      endcase
    end
    if (!rst_ni || (state_q == Status && tx_status_done_i)) state_q <= Header;
  end

  // ---- Counting, in the cycle after a frame -----------------------------------------------------

  // Only here is it known what has reached the wire, and so what is a retransmission.
  typedef struct packed {
    logic any;
    psn_t psn;  // the highest, counting a read as its first
  } sent_t;

  sent_t sent;
  psn_t request_psn;
  qp_t restart_qp_q;
  logic kept_q, kept_request, resent_d, resent_q, restart_q, restart;

  assign kept_request = kept_q && current_q.origin == OriginRequest && current_q.reliable;
  assign request_psn  = current_q.operation == ReadRequest ? current_q.message_psn : current_q.psn;
  assign resent_d     = kept_request && sent.any && !psn_before(sent.psn, request_psn);
  assign restart      = restart_q && !kept_q;  // other QPs' frames end two cycles apart at least

  prim_ram #(.T(sent_t), .Depth(NumQps)) u_sent (
    .clk_i, .rst_ni,
    .write_i(restart || kept_request), .write_addr_i(restart ? restart_qp_q : current_q.qp),
    .write_data_i({!restart, resent_d ? sent.psn : request_psn}),
    .read_i(packet_ready_o), .read_addr_i(packet_i.qp), .data_o(sent)
  );

  always_ff @(posedge clk_i) begin
    kept_q   <= rst_ni && step && beat_last_o && !beat_discard_o;
    resent_q <= rst_ni && resent_d;
    if (!rst_ni || restart) restart_q <= 1'b0;
    if (rst_ni && request_epoch_i.write && request_epoch_i.reset) begin
      restart_q    <= 1'b1;
      restart_qp_q <= request_epoch_i.qp;
    end
  end

  always_comb begin
    stats_o                       = '0;
    stats_o.retransmitted_packets = resent_q;
    if (kept_q) begin
      stats_o.tx_frames    = 1'b1;
      stats_o.tx_bytes     = current_q.frame_bytes;
      stats_o.tx_multicast = current_q.multicast;
    end
  end

  assign moving_o = measure || step || tx_status_done_i || packet_done_o || kept_q || resent_q ||
                    restart_q || request_epoch_i.write || response_epoch_i.write || set_prefix_i;

  `ASSERT(KeptFrameIsWhole_A, !beat_last_o || beat_discard_o || fill_q == 6'd2 ||
                              padded_fill == 7'(fill_q) + 7'(2'(-current_q.length)))
  `ASSERT(PacketIsHeldUntilTaken_A, !measured_q || packet_valid_i)
  `ASSERT(NoRestartIsLost_A, !(restart_q && !restart && request_epoch_i.write && request_epoch_i.reset))
  `ASSERT(NoRequestMeetsItsRestart_A, !(restart_q && kept_request && restart_qp_q == current_q.qp))
endmodule
