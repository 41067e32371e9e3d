// The NIC's commands: opcodes, results, and the layouts of the argument and reply registers.

enum opcode {
  nop = 0x00 { desc = "Ends once earlier doorbells are delivered and earlier CQEs are in memory."; };
  set_qp = 0x01 { desc = "Index: QP. Arguments: set_qp. Reply: qp_reply. A move to RESET or ERR
    cancels the QP's page faults, and ends only when its CQEs are in memory."; };
  query_qp = 0x02 { desc = "Index: QP. Reply: qp_reply."; };
  set_rq = 0x03 { desc = "Index: RQ id. Arguments: set_rq. Empties the queue."; };
  set_rq_limit = 0x04 { desc = "Index: RQ id. Arguments: set_rq_limit."; };
  set_key = 0x05 { desc = "Index: key bits 31:8. Arguments: set_key. Busy unless the key is free."; };
  free_key = 0x06 { desc = "Index: key bits 31:8. Busy while windows are bound to it; otherwise it
    also does what invalidate does."; };
  invalidate = 0x07 { desc = "Index: key bits 31:8. Ends once the TLBs are clean and earlier DMA has
    ended."; };
  set_multicast = 0x08 { desc = "Index: slot. Arguments: set_multicast."; };
  page_fault_resume = 0x09 { desc = "Arguments: page_fault_resume. Reply: resume_reply."; };
  set_prefix = 0x0a { desc = "Index: an entry of the prefix table, other than 0, that no QP or WQE
    names. Arguments: set_prefix."; };
  set_qp_owner = 0x10 { desc = "Index: QP. Arguments: set_owner. Covers its SQ and its two RQs."; };
  set_srq_owner = 0x11 { desc = "Index: SRQ, which is its RQ id / 4. Arguments: set_owner."; };
  set_cq_owner = 0x12 { desc = "Index: CQ. Arguments: set_owner."; };
  create_cq = 0x20 { desc = "Index: CQ. Arguments: create_cq. It starts unarmed, with no moderation,
    and with both indices at its number of entries."; };
  destroy_cq = 0x21 { desc = "Index: CQ. Afterwards the ring may be freed. An EQE for it may still be
    on its way; test_eq drains that."; };
  modify_cq = 0x22 { desc = "Index: CQ. Arguments: modify_cq."; };
  resize_cq = 0x23 { desc = "Index: CQ. Arguments: resize_cq. Reply: cq_reply."; };
  query_cq = 0x24 { desc = "Index: CQ. Reply: cq_reply, once the entries that it counts are in
    memory."; };
  create_eq = 0x30 { desc = "Index: EQ. Arguments: create_eq. It starts armed, with both indices at
    its number of entries. EQ 0 takes asynchronous events. EQ 1 takes page faults and nothing else."; };
  destroy_eq = 0x31 { desc = "Index: EQ. Afterwards the ring may be freed; its events are dropped."; };
  test_eq = 0x32 { desc = "Index: an EQ other than 1. Queues a test EQE behind every earlier CQE, and
    every earlier event of that EQ. It does not wait for room."; };
  set_port = 0x40 { desc = "Arguments: set_port."; };
  declare_fatal = 0x41 { desc = "Sets status.fatal and raises the device-fatal event, unless it is set."; };
};

enum result {
  ok = 0;
  bad_opcode = 1;
  bad_index = 2 { desc = "The index is beyond its table, or names the wrong kind of queue."; };
  bad_argument = 3 { desc = "A field is outside its range."; };
  busy = 4 { desc = "The key or queue exists already, or the key has windows bound to it."; };
  not_found = 5 { desc = "The CQ or EQ was not created."; };
  too_small = 6 { desc = "resize_cq found more unread entries than the limit."; };
  queue_failed = 7 { desc = "resize_cq found that the CQ has overrun or met a bus error."; };
  event_backlog = 8 { desc = "Thousands of events wait behind a full EQ, and the command could cause
    more. Drain the EQs and try again."; };
  not_ready = 9 { desc = "status.ready is not set yet."; };
  overlapped = 10 { desc = "The command or an argument was written while a command ran. That write
    was ignored, and the running command's own result is lost."; };
};

enum qp_state { \reset = 0; init = 1; rtr = 2; rts = 3; sqd = 4; sqe = 5; err = 6; };
enum service { rc = 0; uc = 1; ud = 3; };
enum xrc_role {
  none = 0;
  initiator = 1 { desc = "It sends XRC requests, and takes only responses."; };
  target = 2 { desc = "It takes only XRC requests. Each names the SRQ that gives the receive, the CQ and
    the PD. It needs cqe_per_request, and its own RQ, left empty."; };
};
enum key_kind {
  free = 0 { desc = "An entry that is not in use. set_key refuses it."; };
  region = 1;
  window1 = 2 { desc = "A memory window of type 1."; };
  window2 = 3 { desc = "A memory window of type 2."; };
};

reg work_ring {
  field { desc = "log2 of the size in 32-byte units, 7 to 24."; } log_units[4:0];
  field { desc = "Bus address / 4096."; } page[63:12];
};

reg entry_ring {
  field { desc = "log2 of the number of entries: 6 to 22 for a CQ, 2 to 20 for an EQ."; } log_entries[4:0];
  field { desc = "Bus address / 4096 of the zeroed ring."; } page[63:12];
};

addrmap set_qp {
  name = "set_qp";
  desc = "Every call writes the whole configuration, so all fields must be in range, except in a
    move to RESET. ERR is left only for RESET, and SQE only with start_send.";
  reg {
    field { encode = qp_state; } state[2:0];
    field { desc = "Move to state."; } set_state[3:3];
    field { desc = "Expect receive_psn next."; } start_receive[4:4];
    field { desc = "Take the next WQE, and its PSN, from the register send."; } start_send[5:5];
    field { desc = "Moving to SQD: raise SQ drained. Moving to ERR: raise QP fatal."; } notify[6:6];
    field { desc = "A CQE for each signalled request, with no arming, and none that completes
      nothing. 0: MANA's rules."; } cqe_per_request[7:7];
    field { encode = service; } service[9:8];
    field { desc = "1 to 5: 256 to 4096 bytes."; } mtu[12:10];
    field { desc = "With service rc."; encode = xrc_role; } xrc[14:13];
    field { desc = "Bits 0 to 4 of ibv_access_flags."; } access[20:16];
    field { desc = "The peer may ask for a flush to global visibility."; } flush_global[21:21];
    field { desc = "It may ask for one to persistence, which every key then refuses."; }
      flush_persistent[22:22];
    field { desc = "Largest send WQE, 2 to 16 units."; } max_wqe_units[28:24];
    field {} ack_timeout[36:32];
    field {} retry_count[39:37];
    field {} rnr_retry[42:40];
    field {} min_rnr_timer[47:43];
    field { desc = "At most limits.reads."; } max_rd_atomic[52:48];
    field { desc = "At most limits.reads."; } max_dest_rd_atomic[60:56];
    field { desc = "RC: send and obey gap reports. Set it from RTR on, if the peer does."; } selective_repeat[61:61];
  } control @ 0x100;
  reg {
    field { desc = "Of an XRC target: its XRC domain."; } pd[15:0];
    field { desc = "RQ id of its own receive queue, or of an SRQ."; } rq[31:16];
    field {} send_cq[47:32];
    field {} recv_cq[63:48];
  } queues;
  work_ring ring;
  reg { field {} mac[47:0]; field {} udp_source[63:48]; } peer;
  reg { field {} ip[31:0]; field {} qpn[55:32]; field {} hop_limit[63:56]; } route;
  reg { field {} qkey[31:0]; field {} receive_psn[55:32]; field {} traffic_class[63:56]; } receive;
  reg {
    field {} psn[23:0];
    field { desc = "The peer has an IPv6 address: route.ip below a prefix."; } ipv6[24:24];
    field { desc = "The priority in its VLAN tags."; } pcp[27:25];
    field { desc = "In units."; } position[58:32];
  } send;
  reg { field { desc = "With send.ipv6: an entry of the prefix table, other than 0."; } prefix[15:0]; } extension;
};

addrmap qp_reply {
  name = "qp_reply";
  reg {
    field { desc = "Oldest unacknowledged."; } send_psn[23:0];
    field { encode = qp_state; } state[26:24];
    field { desc = "In SQD, and not yet drained."; } draining[27:27];
    field { desc = "Next expected."; } receive_psn[55:32];
  } word @ 0x150;
};

addrmap set_rq {
  name = "set_rq";
  work_ring ring @ 0x100;
  reg {
    field {} pd[15:0];
    field { desc = "Usual WQE size, 1 to 8 units: a hint for prefetching."; } wqe_units[19:16];
    field { desc = "An SRQ that serves the XRC targets of a domain."; } xrc[20:20];
    field { desc = "With xrc: where its receives complete."; } cq[47:32];
    field { desc = "With xrc."; } domain[63:48];
  } control;
};

addrmap set_rq_limit {
  name = "set_rq_limit";
  reg {
    field { desc = "One SRQ limit event once fewer units are posted; 0 is off."; } units[26:0];
  } limit @ 0x100;
};

addrmap set_key {
  name = "set_key";
  desc = "A window starts unbound, and needs the first word only. A fast key starts unregistered, and
    needs that word and root.";
  reg {
    field { desc = "Key bits 7:0."; } tag[7:0];
    field { encode = key_kind; } kind[9:8];
    field {} on_demand[10:10];
    field { desc = "Payload writes may be reordered."; } relaxed[11:11];
    field { desc = "Of a region: send WQEs register and invalidate it. It needs at least one level,
      and cannot be on demand."; } fast[12:12];
    field { desc = "Of a region: no two of its pages are the same memory. Atomics in different pages
      then need not wait for each other."; } distinct[13:13];
    field {} pd[31:16];
    field { desc = "Bits 0 to 4 of ibv_access_flags."; } access[36:32];
    field { desc = "The peer may flush it to global visibility."; } flush_global[37:37];
    field { desc = "0 to 5."; } levels[42:40];
    field { desc = "log2(page size) - 12, 0 to 9."; } page_shift[51:48];
  } control @ 0x100;
  reg { field { desc = "First I/O address."; } value[63:0]; } start;
  reg { field { desc = "In bytes."; } value[63:0]; } length;
  reg {
    field { desc = "Bus address / 4096 of the top table; with no levels, of the memory."; } page[63:12];
  } root;
  reg {
    field { desc = "Bits 11:0 of that address. They are 0 unless the region is zero-based and starts inside a page. Atomics are refused unless bits 2:0 are 0."; } low_bits[11:0];
    field { desc = "Bits 63:12 of the I/O address, modulo 2^64, at which entry 0's page begins."; } page[63:12];
  } first;
};

addrmap set_multicast {
  name = "set_multicast";
  reg {
    field { desc = "An IPv4 group, or 0."; } group_ip[31:0];
    field { desc = "QP index."; } member[47:32];
    field { desc = "The QP also joins the IPv6 group below. A slot with neither is free."; } ipv6[48:48];
  } slot @ 0x100;
  reg { field { desc = "Bits 127:64."; } value[63:0]; } ipv6_high;
  reg { field { desc = "Bits 63:0."; } value[63:0]; } ipv6_low;
};

addrmap set_prefix {
  name = "set_prefix";
  desc = "A QP or a UD WQE holds the low 32 bits of an IPv6 address, and names an entry of the prefix
    table for the rest.";
  reg { field { desc = "Bits 127:64 of the address."; } value[63:0]; } ipv6_high @ 0x108;
  reg { field { desc = "Bits 63:32."; } value[63:32]; } ipv6_low;
};

addrmap page_fault_resume {
  name = "page_fault_resume";
  desc = "The 16 big-endian bytes of mlx5's PAGE_FAULT_RESUME, copied as they lie in memory: byte 0
    is bits 7:0 of the first word. fault_config decides the layout.";
  reg { field { desc = "Bytes 0 to 7."; } value[63:0]; } head @ 0x100;
  reg { field { desc = "Bytes 8 to 15."; } value[63:0]; } tail;
};

addrmap resume_reply {
  name = "resume_reply";
  reg { field { desc = "The token named no open fault, so nothing was done."; } stale[0:0]; } word @ 0x150;
};

addrmap set_owner {
  name = "set_owner";
  reg {
    field { desc = "The doorbell page that may ring the queue, besides page 0."; } page[15:0];
  } owner @ 0x100;
};

addrmap create_cq {
  name = "create_cq";
  entry_ring ring @ 0x100;
  reg {
    field { desc = "Any but 1."; } eq[7:0];
    field { desc = "Never pass the reported consumer index; fail with a CQ error."; } detect_overrun[8:8];
    field { desc = "Put the cycle count in each CQE."; } timestamps[9:9];
  } control;
};

addrmap modify_cq {
  name = "modify_cq";
  desc = "An armed CQ holds its event back until it has count entries to announce, or until period
    has passed since the first.";
  reg {
    field { desc = "0: wait for the period alone."; } count[15:0];
    field { desc = "In cycles. 0 turns moderation off."; } period[55:32];
  } moderation @ 0x100;
};

addrmap resize_cq {
  name = "resize_cq";
  desc = "Moves a live CQ to a new ring of N entries. The reply's count is the number of entries
    that are unread in the old ring, all in memory. The NIC leaves that many slots free at the start
    of the new ring; software copies them there with owner 1, and goes on from consumer index N.
    Software must not poll or ring the CQ meanwhile. Arming and moderation carry over.";
  entry_ring ring @ 0x100;
  reg {
    field { desc = "Software's index in the old ring."; } consumer[31:0];
    field { desc = "Most unread entries to accept, N or fewer."; } limit[63:32];
  } control;
};

addrmap cq_reply {
  name = "cq_reply";
  reg {
    field { desc = "resize_cq: unread entries. query_cq: the producer index mod 8N."; } count[31:0];
    field { desc = "It has overrun or met a bus error."; } failed[32:32];
  } word @ 0x150;
};

addrmap create_eq {
  name = "create_eq";
  desc = "In EQ 1's ring of 64-byte entries, software first sets every owner bit to 1.";
  entry_ring ring @ 0x100;
  reg { field { desc = "MSI-X vector."; } vector[15:0]; } control;
};

addrmap set_port {
  name = "set_port";
  desc = "Each change raises a port event on EQ 0, after it has taken effect. In order, with their
    subtypes: address 8, P_Key 7, re-register 9, and down 1 or active 4. Addresses are numbers:
    127.88.0.1 is 0x7f580001. The NIC passes frames whether the port is up or not.";
  reg { field {} mac[47:0]; field {} pkey[63:48]; } link @ 0x100;
  reg {
    field {} ip[31:0];
    field {} up[32:32];
    field { desc = "Ask clients to register again."; } reregister[33:33];
    field { desc = "Raise no events."; } quiet[34:34];
    field { desc = "The port also has the IPv6 address below."; } ipv6[35:35];
    field { desc = "The VLAN of all its frames, in and out. 0: none."; } vlan[47:36];
  } control;
  reg { field { desc = "Bits 127:64."; } value[63:0]; } ipv6_high;
  reg { field { desc = "Bits 63:0."; } value[63:0]; } ipv6_low;
};
