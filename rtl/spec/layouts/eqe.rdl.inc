enum event_type {
  none = 0 { desc = "Never written."; };
  completion = 3 { desc = "An armed CQ has a new entry. Resource: CQ id."; };
  test = 64 { desc = "Asked for by the command test_eq."; };
  qp_fatal = 176 { desc = "A QP has entered ERR, and no other event says why. Resource: QPN."; };
  established = 194 { desc = "A QP in RTR has its first request. Resource: QPN."; };
  sq_drained = 195 { desc = "A QP in SQD has no request left under way. Resource: QPN."; };
  cq_error = 196 { desc = "A CQ has failed. Resource: CQ id. Subtype: cq_failure."; };
  device_fatal = 200 { desc = "Subtype: the fatal field of the register status."; };
  port_change = 201 { desc = "Resource: 1, the port. Subtype: port_event."; };
  request_error = 208 { desc = "The responder met an invalid request. Resource: QPN."; };
  access_error = 209 { desc = "The responder refused an access. Resource: QPN."; };
  last_wqe = 211 { desc = "A QP in ERR will take no more WQEs from its SRQ. Resource: QPN."; };
  srq_limit = 212 { desc = "An SRQ has fallen below its limit. Resource: RQ id."; };
};

enum port_event {
  down = 1;
  active = 4;
  lid_change = 6 { desc = "Never raised: RoCE has no LIDs."; };
  pkey_change = 7;
  address_change = 8;
  reregister = 9 { desc = "Clients are asked to register again."; };
  arp_received = 15 { desc = "Belfry's: the ARP mailbox holds a frame."; };
};

enum cq_failure {
  overran = 1 { desc = "A CQE would have passed the reported consumer index."; };
  write_failed = 2 { desc = "A CQE met a bus error."; };
};

addrmap eqe_topic {
  name = "Event queue entries";
  desc = "The entries of every EQ but that of page faults. Little-endian. The types from 192 on are
    Belfry's: 192 plus mlx5's number for the event, with mlx5's subtypes.";

  reg {
    field { encode = event_type; } event_type[8];
    field { encode = port_event; } port_event[4];
    field { encode = cq_failure; } cq_failure[4];
  } enums;

  regfile {
    layout_bytes = 16;
    reg {
      field { desc = "The queue that it speaks of."; } resource `AT(0, 23, 0);
      field { encode = event_type; } kind `AT(12, 7, 0);
      field { desc = "Belfry's."; } subtype `AT(12, 15, 8);
      field { desc = "The ring's lap, modulo 8. The first is 1."; } owner `AT(12, 31, 29);
    } common;
  } eqe;
};
