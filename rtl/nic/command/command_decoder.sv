// Checks a command's index and arguments, and turns them into the command of the block that runs
// it. The outputs are registered on decode_i and hold until the next one.
module command_decoder
  import nic_pkg::*;
  import host_pkg::*;
  import command_pkg::*;
  import fault_queue_pkg::fault_command_t;
(
  input  logic               clk_i,

  // The command: read in the cycle of decode_i
  input  logic               decode_i,
  input  logic [7:0]         opcode_i,
  input  logic [23:0]        index_i,
  input  logic [63:0]        arguments_i[nic_regs_pkg::ArgumentCount],

  // The device's state, against which it is checked
  input  logic               tables_ready_i,
  input  logic               transport_scheme_i,
  input  logic               backlog_almost_full_i,
  input  logic [NumEqs-1:0]  eq_live_i,

  // The result, and the command as each block would take it
  output result_t            result_o,
  output transport_command_t transport_o,
  output cq_command_t        cq_o,
  output eq_command_t        eq_o,
  output fault_command_t     fault_o,
  output owner_t             owner_o
);
  // nic_pkg's enumerations take the registers' values without translation.
  if (QpReset != nic_regs_pkg::QpStateReset || QpInit != nic_regs_pkg::QpStateInit ||
      QpRtr != nic_regs_pkg::QpStateRtr || QpRts != nic_regs_pkg::QpStateRts ||
      QpSqd != nic_regs_pkg::QpStateSqd || QpSqe != nic_regs_pkg::QpStateSqe ||
      QpError != nic_regs_pkg::QpStateErr || ServiceRc != nic_regs_pkg::ServiceRc ||
      ServiceUc != nic_regs_pkg::ServiceUc || ServiceUd != nic_regs_pkg::ServiceUd ||
      XrcInitiator != nic_regs_pkg::XrcRoleInitiator || XrcTarget != nic_regs_pkg::XrcRoleTarget ||
      KeyFree != nic_regs_pkg::KeyKindFree || KeyRegion != nic_regs_pkg::KeyKindRegion ||
      KeyWindow1 != nic_regs_pkg::KeyKindWindow1 ||
      KeyWindow2 != nic_regs_pkg::KeyKindWindow2) begin : gen_bad_enums
    $error("%m: an enumeration of nic_pkg differs from commands.rdl.inc");
  end

  if (nic_regs_pkg::ResizeCqRingOffset != nic_regs_pkg::CreateCqRingOffset ||
      nic_regs_pkg::CreateEqRingOffset != nic_regs_pkg::CreateCqRingOffset) begin : gen_bad_rings
    $error("%m: create_cq, resize_cq and create_eq must take their ring in the same argument");
  end

  if (nic_regs_pkg::SetPrefixIpv6HighOffset != nic_regs_pkg::SetMulticastIpv6HighOffset ||
      nic_regs_pkg::SetPrefixIpv6LowOffset != nic_regs_pkg::SetMulticastIpv6LowOffset) begin : gen_bad_ipv6
    $error("%m: set_prefix and set_multicast must take their IPv6 address in the same arguments");
  end

  // Views of the argument registers, whose reserved bits go unread.
  /* verilator lint_off UNUSEDSIGNAL */
  nic_regs_pkg::set_qp_control_t qp_control;
  nic_regs_pkg::set_qp_queues_t qp_queues;
  nic_regs_pkg::set_qp_ring_t qp_ring;
  nic_regs_pkg::set_qp_peer_t qp_peer;
  nic_regs_pkg::set_qp_route_t qp_route;
  nic_regs_pkg::set_qp_receive_t qp_receive;
  nic_regs_pkg::set_qp_send_t qp_send;
  nic_regs_pkg::set_qp_extension_t qp_extension;
  nic_regs_pkg::set_rq_ring_t rq_ring;
  nic_regs_pkg::set_rq_control_t rq_control;
  nic_regs_pkg::set_rq_limit_limit_t rq_limit;
  nic_regs_pkg::set_key_control_t key_control;
  nic_regs_pkg::set_key_root_t key_root;
  nic_regs_pkg::set_key_first_t key_first;
  nic_regs_pkg::set_multicast_slot_t multicast;
  nic_regs_pkg::set_owner_owner_t owner;
  nic_regs_pkg::create_cq_ring_t entry_ring;
  nic_regs_pkg::create_cq_control_t cq_control;
  nic_regs_pkg::modify_cq_moderation_t moderation;
  nic_regs_pkg::resize_cq_control_t resize;
  nic_regs_pkg::create_eq_control_t eq_control;
  logic [63:0] key_start, key_length, resume_head, resume_tail, ipv6_high, ipv6_low;
  /* verilator lint_on UNUSEDSIGNAL */

  `define ARGUMENT(name) arguments_i[(nic_regs_pkg::name - nic_regs_pkg::ArgumentOffset) / 8]
  assign qp_control  = `ARGUMENT(SetQpControlOffset);
  assign qp_queues   = `ARGUMENT(SetQpQueuesOffset);
  assign qp_ring     = `ARGUMENT(SetQpRingOffset);
  assign qp_peer     = `ARGUMENT(SetQpPeerOffset);
  assign qp_route    = `ARGUMENT(SetQpRouteOffset);
  assign qp_receive  = `ARGUMENT(SetQpReceiveOffset);
  assign qp_send     = `ARGUMENT(SetQpSendOffset);
  assign qp_extension = `ARGUMENT(SetQpExtensionOffset);
  assign rq_ring     = `ARGUMENT(SetRqRingOffset);
  assign rq_control  = `ARGUMENT(SetRqControlOffset);
  assign rq_limit    = `ARGUMENT(SetRqLimitLimitOffset);
  assign key_control = `ARGUMENT(SetKeyControlOffset);
  assign key_start   = `ARGUMENT(SetKeyStartOffset);
  assign key_length  = `ARGUMENT(SetKeyLengthOffset);
  assign key_root    = `ARGUMENT(SetKeyRootOffset);
  assign key_first   = `ARGUMENT(SetKeyFirstOffset);
  assign multicast   = `ARGUMENT(SetMulticastSlotOffset);
  assign ipv6_high   = `ARGUMENT(SetMulticastIpv6HighOffset);
  assign ipv6_low    = `ARGUMENT(SetMulticastIpv6LowOffset);
  assign resume_head = `ARGUMENT(PageFaultResumeHeadOffset);
  assign resume_tail = `ARGUMENT(PageFaultResumeTailOffset);
  assign owner       = `ARGUMENT(SetOwnerOwnerOffset);
  assign entry_ring  = `ARGUMENT(CreateCqRingOffset);
  assign cq_control  = `ARGUMENT(CreateCqControlOffset);
  assign moderation  = `ARGUMENT(ModifyCqModerationOffset);
  assign resize      = `ARGUMENT(ResizeCqControlOffset);
  assign eq_control  = `ARGUMENT(CreateEqControlOffset);
  `undef ARGUMENT

  // ---- Checks ----

  /* verilator lint_off UNUSEDSIGNAL */  // each function reads a part of a layout
  function automatic rq_kind_e kind_of_rq(rq_t rq);
    queue_id_t id = 32'(rq);
    return id.kind;
  endfunction

  function automatic logic index_valid();
    unique case (opcode_i)
      nic_regs_pkg::OpcodeSetQp, nic_regs_pkg::OpcodeQueryQp, nic_regs_pkg::OpcodeSetQpOwner,
      nic_regs_pkg::OpcodeSetSrqOwner:
        return index_i < 24'(NumQps);
      nic_regs_pkg::OpcodeSetRq, nic_regs_pkg::OpcodeSetRqLimit:
        return index_i < 24'(NumRqs) && kind_of_rq(rq_t'(index_i)) <= RqShared;
      nic_regs_pkg::OpcodeSetKey, nic_regs_pkg::OpcodeFreeKey, nic_regs_pkg::OpcodeInvalidate:
        return index_i < 24'(NumKeys);
      nic_regs_pkg::OpcodeSetMulticast:
        return index_i < 24'(NumMulticastSlots);
      nic_regs_pkg::OpcodeSetPrefix:
        return index_i < 24'(NumPrefixes) && index_i != '0;
      nic_regs_pkg::OpcodeSetCqOwner, nic_regs_pkg::OpcodeCreateCq, nic_regs_pkg::OpcodeDestroyCq,
      nic_regs_pkg::OpcodeModifyCq, nic_regs_pkg::OpcodeResizeCq, nic_regs_pkg::OpcodeQueryCq:
        return index_i < 24'(NumCqs);
      nic_regs_pkg::OpcodeCreateEq, nic_regs_pkg::OpcodeDestroyEq:
        return index_i < 24'(NumEqs);
      nic_regs_pkg::OpcodeTestEq:
        return index_i < 24'(NumEqs) && index_i != 24'(FaultEq);
      default:
        return 1'b1;
    endcase
  endfunction

  function automatic logic xrc_valid();
    if (qp_control.xrc == XrcNone) return 1'b1;
    return qp_control.service == ServiceRc && kind_of_rq(rq_t'(qp_queues.rq)) == RqReceive &&
           (qp_control.xrc == XrcInitiator || (qp_control.xrc == XrcTarget && qp_control.cqe_per_request));
  endfunction

  function automatic logic qp_valid();
    if (qp_control.set_state && qp_control.state == QpReset) return 1'b1;
    return (!qp_control.set_state || qp_control.state <= QpError) &&
           qp_control.service inside {ServiceRc, ServiceUc, ServiceUd} && xrc_valid() &&
           qp_control.mtu inside {[1:5]} && qp_control.max_wqe_units inside {[2:16]} &&
           qp_control.max_rd_atomic <= 5'(MaxReads) &&
           qp_control.max_dest_rd_atomic <= 5'(MaxReads) && qp_ring.log_units inside {[7:24]} &&
           (!qp_send.ipv6 || qp_extension.prefix inside {[1:16'(NumPrefixes - 1)]}) &&
           17'(qp_queues.rq) < 17'(NumRqs) &&
           kind_of_rq(rq_t'(qp_queues.rq)) inside {RqReceive, RqShared} &&
           qp_queues.send_cq < 16'(NumCqs) && qp_queues.recv_cq < 16'(NumCqs);
  endfunction

  function automatic logic key_valid();
    if (key_control.kind != KeyRegion) return key_control.kind != KeyFree;
    if (key_control.fast && (key_control.levels == '0 || key_control.on_demand)) return 1'b0;
    return key_control.levels <= 3'd5 && key_control.page_shift <= 4'd9;
  endfunction

  function automatic logic arguments_valid();
    logic cq_ring_valid;
    fault_resume_t resume = resume_of(resume_head, resume_tail);
    cq_ring_valid = entry_ring.log_entries inside {[5'(MinLogCqes):5'(MaxLogCqes)]};
    unique case (opcode_i)
      nic_regs_pkg::OpcodeSetQp:
        return qp_valid();
      nic_regs_pkg::OpcodeSetRq:
        return rq_ring.log_units inside {[7:24]} && rq_control.wqe_units inside {[1:8]} &&
               (!rq_control.xrc || (kind_of_rq(rq_t'(index_i)) == RqShared && rq_control.cq < 16'(NumCqs)));
      nic_regs_pkg::OpcodeSetKey:
        return key_valid();
      nic_regs_pkg::OpcodeSetMulticast:
        return multicast.member < 16'(NumQps);
      nic_regs_pkg::OpcodePageFaultResume:
        return resume.opcode == Mlx5PageFaultResume;
      nic_regs_pkg::OpcodeSetQpOwner, nic_regs_pkg::OpcodeSetSrqOwner, nic_regs_pkg::OpcodeSetCqOwner:
        return owner.page < 16'(NumDoorbellPages);
      nic_regs_pkg::OpcodeCreateCq:
        return cq_ring_valid && cq_control.eq < 8'(NumEqs) && cq_control.eq != 8'(FaultEq);
      nic_regs_pkg::OpcodeResizeCq:
        return cq_ring_valid && resize.limit <= 32'(entries_of(entry_ring.log_entries));
      nic_regs_pkg::OpcodeCreateEq:
        return entry_ring.log_entries inside {[5'(MinLogEqes):5'(MaxLogEqes)]} &&
               eq_control.vector < 16'(NumVectors);
      default:
        return 1'b1;
    endcase
  endfunction

  function automatic result_t check();
    if (!tables_ready_i) return nic_regs_pkg::ResultNotReady;
    if (!index_valid()) return nic_regs_pkg::ResultBadIndex;
    if (!arguments_valid()) return nic_regs_pkg::ResultBadArgument;
    if (backlog_almost_full_i && opcode_i inside {
      nic_regs_pkg::OpcodeSetQp, nic_regs_pkg::OpcodeSetRqLimit, nic_regs_pkg::OpcodeCreateCq,
      nic_regs_pkg::OpcodeTestEq, nic_regs_pkg::OpcodeSetPort
    }) return nic_regs_pkg::ResultEventBacklog;
    unique case (opcode_i)
      nic_regs_pkg::OpcodeCreateCq:
        if (!eq_live_i[eq_t'(cq_control.eq)]) return nic_regs_pkg::ResultNotFound;
      nic_regs_pkg::OpcodeCreateEq:
        if (eq_live_i[eq_t'(index_i)]) return nic_regs_pkg::ResultBusy;
      nic_regs_pkg::OpcodeDestroyEq, nic_regs_pkg::OpcodeTestEq:
        if (!eq_live_i[eq_t'(index_i)]) return nic_regs_pkg::ResultNotFound;
      default: ;
    endcase
    return nic_regs_pkg::ResultOk;
  endfunction

  // ---- Translation ----

  function automatic transport_op_e transport_op();
    unique case (opcode_i)
      nic_regs_pkg::OpcodeSetQp:           return OpSetQp;
      nic_regs_pkg::OpcodeSetRq:           return OpSetRq;
      nic_regs_pkg::OpcodeSetRqLimit:      return OpSetRqLimit;
      nic_regs_pkg::OpcodeSetKey:          return OpSetKey;
      nic_regs_pkg::OpcodeFreeKey:         return OpFreeKey;
      nic_regs_pkg::OpcodeInvalidate:      return OpInvalidate;
      nic_regs_pkg::OpcodeSetMulticast:    return OpSetMulticast;
      nic_regs_pkg::OpcodeSetPrefix:       return OpSetPrefix;
      nic_regs_pkg::OpcodePageFaultResume: return OpResume;
      default:                             return OpQueryQp;
    endcase
  endfunction

  function automatic cq_op_e cq_op();
    unique case (opcode_i)
      nic_regs_pkg::OpcodeCreateCq:  return CqCreate;
      nic_regs_pkg::OpcodeDestroyCq: return CqDestroy;
      nic_regs_pkg::OpcodeModifyCq:  return CqModify;
      nic_regs_pkg::OpcodeResizeCq:  return CqResize;
      nic_regs_pkg::OpcodeQueryCq:   return CqQuery;
      nic_regs_pkg::OpcodeTestEq:    return CqTestEq;
      default:                       return CqFence;
    endcase
  endfunction

  always_ff @(posedge clk_i) begin
    if (decode_i) begin
      automatic fault_resume_t resume = resume_of(resume_head, resume_tail);
      automatic fault_token_t token = transport_scheme_i ? 64'(resume.target.transport.token)
                                                         : 64'(resume.target.memory.token);
      result_o <= check();

      transport_o.op    <= transport_op();
      transport_o.index <= opcode_i == nic_regs_pkg::OpcodePageFaultResume
                           ? 16'(qp_t'(token.qp)) : 16'(index_i);
      transport_o.qp    <= '{
        service: service_e'(qp_control.service), xrc: xrc_role_e'(qp_control.xrc), pd: qp_queues.pd,
        access: {qp_control.flush_global, qp_control.access},
        flush_persistent: qp_control.flush_persistent,
        mtu: qp_control.mtu, qkey: qp_receive.qkey,
        path: '{mac: qp_peer.mac, ip: qp_route.ip, udp_source: qp_peer.udp_source,
                hop_limit: qp_route.hop_limit, traffic_class: qp_receive.traffic_class,
                qpn: qp_route.qpn, pcp: qp_send.pcp,
                prefix: qp_send.ipv6 ? prefix_index_t'(qp_extension.prefix) : '0},
        sq: '{page: qp_ring.page, log_units: qp_ring.log_units},
        max_wqe_units: qp_control.max_wqe_units, rq: rq_t'(qp_queues.rq),
        send_cq: cq_t'(qp_queues.send_cq), recv_cq: cq_t'(qp_queues.recv_cq),
        ack_timeout: qp_control.ack_timeout, retry_count: qp_control.retry_count,
        rnr_retry: qp_control.rnr_retry, min_rnr_timer: qp_control.min_rnr_timer,
        max_rd_atomic: qp_control.max_rd_atomic, max_dest_rd_atomic: qp_control.max_dest_rd_atomic,
        selective_repeat: qp_control.selective_repeat && qp_control.service == 2'(ServiceRc),
        cqe_per_request: qp_control.cqe_per_request
      };
      transport_o.set_state     <= qp_control.set_state;
      transport_o.state         <= qp_state_e'(qp_control.state);
      transport_o.start_receive <= qp_control.start_receive;
      transport_o.receive_psn   <= qp_receive.receive_psn;
      transport_o.start_send    <= qp_control.start_send;
      transport_o.send_psn      <= qp_send.psn;
      transport_o.send_position <= qp_send.position;
      transport_o.notify        <= qp_control.notify;
      transport_o.ring          <= '{page: rq_ring.page, log_units: rq_ring.log_units};
      transport_o.ring_pd       <= rq_control.pd;
      transport_o.wqe_units     <= rq_control.wqe_units;
      transport_o.srq           <= '{xrc: rq_control.xrc, domain: rq_control.domain, cq: cq_t'(rq_control.cq)};
      transport_o.limit_units   <= rq_limit.units_;
      transport_o.key           <= '{
        kind: key_kind_e'(key_control.kind), tag: key_control.tag, pd: key_control.pd,
        access: {key_control.flush_global, key_control.access}, start: key_start, length: key_length,
        pages: '{root: key_root.page, levels: key_control.levels,
                 page_shift: key_control.page_shift, first: {key_first.page, key_first.low_bits},
                 on_demand: key_control.on_demand, relaxed: key_control.relaxed,
                 distinct: key_control.distinct,
                 fast: key_control.fast && key_control.kind == KeyRegion}
      };
      transport_o.group_ip     <= multicast.group_ip;
      transport_o.ipv6         <= opcode_i == nic_regs_pkg::OpcodeSetPrefix || multicast.ipv6
                                  ? {ipv6_high, ipv6_low} : '0;
      transport_o.member       <= qp_t'(multicast.member);
      transport_o.fault_side   <= token.side;
      transport_o.fault_failed <= resume.failed;

      cq_o <= '{
        op: cq_op(), cq: cq_t'(index_i),
        ring: '{page: entry_ring.page, log_entries: entry_ring.log_entries},
        eq: opcode_i == nic_regs_pkg::OpcodeTestEq ? eq_t'(index_i) : eq_t'(cq_control.eq),
        detect_overrun: cq_control.detect_overrun, timestamps: cq_control.timestamps,
        moderation: '{count: moderation.count, period: moderation.period},
        consumer: index_t'(resize.consumer), limit: index_t'(resize.limit)
      };
      eq_o <= '{
        create: opcode_i == nic_regs_pkg::OpcodeCreateEq, eq: eq_t'(index_i),
        ring: '{page: entry_ring.page, log_entries: entry_ring.log_entries},
        msix_vector: vector_t'(eq_control.vector)
      };
      fault_o <= '{cancel: opcode_i == nic_regs_pkg::OpcodeSetQp, qp: qp_t'(index_i),
                   token: 48'(token)};
      owner_o <= '{
        kind: opcode_i == nic_regs_pkg::OpcodeSetQpOwner ? OwnerOfQp
            : opcode_i == nic_regs_pkg::OpcodeSetSrqOwner ? OwnerOfSrq : OwnerOfCq,
        qp: qp_t'(index_i), cq: cq_t'(index_i), page: page_t'(owner.page)
      };
    end
  end
  /* verilator lint_on UNUSEDSIGNAL */
endmodule
