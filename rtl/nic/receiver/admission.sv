// Finds the QP that a frame is for, and refuses it unless service, peer, P_Key and Q_Key agree.
// A multicast frame is offered to each attached QP in turn. One for a command's target waits, and is
// judged anew once the command has ended.
`include "prim_assert.svh"

module admission
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::congestion_t;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  port_t              port_i,
  output logic               busy_o,
  output transport_stats_t   stats_o,

  // The command: what it holds back, and its table writes.
  input  target_t            target_i,
  input  logic               configure_i,
  input  logic               set_multicast_i,
  input  logic               set_prefix_i,
  input  transport_command_t command_i,

  // Frames from the parser.
  input  logic               frame_valid_i,
  output logic               frame_ready_o,
  input  rx_frame_t          frame_i,

  // CNPs, which go on as refused packets, and congested packets other than datagrams. While
  // crowded_i holds, each one with payload counts as congested.
  input  logic               crowded_i,
  output congestion_t        congestion_o,

  // Packets: one for each QP that a frame is for, refused or not.
  output logic               packet_valid_o,
  input  logic               packet_ready_i,
  output rx_packet_t         packet_o
);
  // A connection's frame over IPv6 takes two more steps, for the upper bits of its source.
  typedef enum logic [2:0] {Wait, Member, ReadPrefix, ComparePrefix, Judge, Held, Release} state_e;

  typedef struct packed {
    logic          takes_gap_reports;
    service_e      service;
    xrc_role_e     xrc;
    prefix_index_t peer_prefix;
    logic [31:0]   peer_ip;
    logic [31:0]   qkey;
    rq_t           rq;
  } config_t;

  typedef struct packed {
    logic [31:0]  group_ip;
    logic [127:0] group_ipv6;
    qp_t          qp;
  } member_t;

  state_e state_q;
  multicast_slot_t slot_q;
  qp_t qp_q, qp;
  config_t cfg;
  rq_t rq, named_srq_q;
  logic names_srq_q;
  member_t member;
  traits_t traits_q;
  logic gap_report;
  prefix_t peer_prefix;
  logic cnp_q;
  logic multicast_q, misnamed_q, bad_pkey_q;  // found in the frame alone, a cycle before it is judged
  logic multicast, in_group, datagram, start, next_member, targeted, resumes, bad_qp, bad_pkey, bad_qkey;

  assign multicast   = frame_i.multicast;
  assign in_group    = state_q == Member &&
                       (frame_i.format.ipv6 ? member.group_ipv6 == {frame_i.prefix, frame_i.group_ip}
                                            : member.group_ip == frame_i.group_ip);
  assign datagram    = frame_i.bth.service == 3'(ServiceUd);
  assign gap_report  = frame_i.bth.service == BthVendor && frame_i.bth.operation == Acknowledge;
  assign start       = state_q == Wait && frame_valid_i;
  assign qp          = multicast ? member.qp : qp_t'(frame_i.bth.qpn >> 2);
  assign next_member = state_q == Member ? !in_group
                                         : state_q == Judge && multicast_q && packet_ready_i && !targeted;
  // An XRC request that names no SRQ at all goes on with the QP's own queue, for the engine to refuse.
  assign rq          = names_srq_q ? named_srq_q : cfg.rq;
  assign targeted    = (target_i.by_qp && target_i.qp == qp_q) ||
                       (target_i.by_rq && target_i.rq == rq) ||
                       (target_i.by_slot && multicast_q && target_i.slot == slot_q);
  assign resumes     = state_q == Held && !(target_i.by_qp || target_i.by_rq || target_i.by_slot);

  prim_ram #(.T(config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i(configure_i), .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.selective_repeat,
                   command_i.qp.service, command_i.qp.xrc, command_i.qp.path.prefix, command_i.qp.path.ip,
                   command_i.qp.qkey, command_i.qp.rq}),
    .read_i(start || state_q == Member), .read_addr_i(qp), .data_o(cfg)
  );

  prim_ram #(.T(member_t), .Depth(NumMulticastSlots), .Live(1'b0)) u_members (
    .clk_i, .rst_ni,
    .write_i(set_multicast_i), .write_addr_i(multicast_slot_t'(command_i.index)),
    .write_data_i({command_i.group_ip, command_i.ipv6, command_i.member}),
    .read_i(start || next_member || resumes),
    .read_addr_i(start ? '0 : resumes ? slot_q : slot_q + 1'b1), .data_o(member)
  );

  prim_ram #(.T(prefix_t), .Depth(NumPrefixes), .Clear(1'b0), .Live(1'b0)) u_prefixes (
    .clk_i, .rst_ni,
    .write_i(set_prefix_i), .write_addr_i(prefix_index_t'(command_i.index)),
    .write_data_i(command_i.ipv6[127:32]),
    .read_i(state_q == ReadPrefix), .read_addr_i(cfg.peer_prefix), .data_o(peer_prefix)
  );

  always_comb begin
    packet_o = 'x;
    bad_qp   = 1'b0;
    bad_pkey = 1'b0;
    bad_qkey = 1'b0;
    if (state_q == Judge) begin
      bad_qp   = misnamed_q ||
                 (cnp_q ? cfg.service == ServiceUd
                  : gap_report ? !cfg.takes_gap_reports
                  : frame_i.bth.service != (cfg.xrc == XrcNone ? 3'(cfg.service) : BthXrc) ||
                    cfg.xrc == (traits_q.response ? XrcTarget : XrcInitiator)) ||
                 (!datagram && (frame_i.source_ip != cfg.peer_ip ||
                                frame_i.format.ipv6 != (cfg.peer_prefix != '0)));
      bad_pkey = !bad_qp && bad_pkey_q;
      bad_qkey = !bad_qp && !bad_pkey_q && datagram && frame_i.extension.deth.qkey != cfg.qkey;
      packet_o = '{
        refused: bad_qp || bad_pkey || bad_qkey || cnp_q, untimely: 1'b0, qp: qp_q,
        rq: traits_q.response ? {qp_q, RqScatter} : rq, operation: frame_i.bth.operation,
        traits: traits_q, solicited: frame_i.bth.solicited, ack_request: frame_i.bth.ack_request,
        padded: frame_i.length[1:0] + frame_i.bth.pad == 2'd0, psn: frame_i.bth.psn,
        extension: frame_i.extension, length: frame_i.length,
        ipv6: frame_i.format.ipv6,
        grh: rx_byte_t'({frame_i.start, 6'd0}) + rx_byte_t'(udp_at(frame_i.format)) - rx_byte_t'(GrhBytes),
        payload: rx_byte_t'({frame_i.start, 6'd0}) + rx_byte_t'(frame_i.payload_at),
        free_to: multicast ? frame_i.start : frame_i.free_to
      };
    end else if (state_q == Release) begin
      packet_o.refused = 1'b1;
      packet_o.traits  = '0;
      packet_o.free_to = frame_i.free_to;
    end
  end

  logic [2:0] refusal_q;

  assign packet_valid_o = state_q == Release || (state_q == Judge && !targeted);
  assign frame_ready_o  = packet_valid_o && packet_ready_i && (state_q == Release || !multicast_q);
  assign busy_o         = state_q != Wait || refusal_q != '0 || congestion_o.valid;

  always_comb begin
    stats_o = '0;
    {stats_o.rx_bad_qp, stats_o.rx_bad_pkey, stats_o.rx_bad_qkey} = refusal_q;
    stats_o.cnps_received = congestion_o.valid && congestion_o.cnp;
    stats_o.rx_ecn_marked = congestion_o.valid && congestion_o.marked;
  end

  always_ff @(posedge clk_i) begin
    congestion_o.valid <= 1'b0;
    if (state_q == Judge && (cnp_q || frame_i.congested || (crowded_i && frame_i.length != '0))) begin
      congestion_o <= '{
        valid: packet_valid_o && packet_ready_i && !datagram && !bad_qp && !bad_pkey, cnp: cnp_q,
        marked: frame_i.congested && !cnp_q, qp: qp_q
      };
    end
    if (!rst_ni) congestion_o.valid <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    refusal_q <= rst_ni && packet_valid_o && packet_ready_i ? {bad_qp, bad_pkey, bad_qkey} : '0;
    if (start || state_q == Member) qp_q <= qp;
    if (start) begin
      slot_q         <= '0;
      state_q        <= multicast ? Member : frame_i.format.ipv6 && !datagram ? ReadPrefix : Judge;
      multicast_q    <= multicast;
      cnp_q          <= is_cnp(frame_i.bth);
      traits_q       <= traits_of(frame_i.bth.operation);
      named_srq_q    <= rq_t'(frame_i.srqn);
      names_srq_q    <= has_xrceth(frame_i.bth.service, frame_i.bth.operation) &&
                        frame_i.srqn < 24'(NumRqs) && frame_i.srqn[1:0] == RqShared;
      misnamed_q <= (multicast ? frame_i.bth.qpn != MulticastQpn || !datagram
                               : frame_i.bth.qpn != qpn_of(qp_t'(frame_i.bth.qpn >> 2))) ||
                    (datagram && !(frame_i.bth.operation inside {SendOnly, SendOnlyImm})) ||
                    (frame_i.bth.service == 3'(ServiceUc) && frame_i.bth.operation > WriteOnlyImm);
      bad_pkey_q <= frame_i.bth.pkey[14:0] != port_i.pkey[14:0] || port_i.pkey[14:0] == '0 ||
                    !(frame_i.bth.pkey[15] || port_i.pkey[15]);
    end else if (next_member) begin
      slot_q  <= slot_q + 1'b1;
      state_q <= slot_q == '1 ? Release : Member;
    end else if (state_q == Member) begin
      state_q <= Judge;
    end else if (state_q == ReadPrefix) begin
      state_q <= ComparePrefix;
    end else if (state_q == ComparePrefix) begin
      if (frame_i.prefix != peer_prefix) misnamed_q <= 1'b1;
      state_q <= Judge;
    end else if (state_q == Judge && targeted) begin
      state_q <= Held;
    end else if (resumes) begin
      state_q <= multicast ? Member : Wait;
    end
    if (!rst_ni || frame_ready_o) state_q <= Wait;
  end

  `ASSERT(FrameHoldsStill_A, state_q == Wait || frame_valid_i)
  `ASSERT(QpIsHeldWhileItChanges_A, !configure_i || (target_i.by_qp && target_i.qp == qp_t'(command_i.index)))
endmodule
