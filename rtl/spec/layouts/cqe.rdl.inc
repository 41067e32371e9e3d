enum cqe_type {
  nop = 0 { desc = "Never written."; };
  datagram = 1 { desc = "A UD receive. Details: receive. With is_sq, a signalled UD or UC request. Details: sent."; };
  datagram_imm = 2 { desc = "A UD receive with an immediate. Details: receive."; };
  send = 3 { desc = "An RC or UC receive. Details: receive."; };
  send_imm = 4 { desc = "The same, with an immediate."; };
  send_inv = 5 { desc = "The same, and a key was invalidated."; };
  write_imm = 6 { desc = "A write with immediate used up a receive. Details: receive."; };
  armed = 7 { desc = "A signalled RC request, or the armed PSN, is acknowledged. Details: armed."; };
  local_request = 8 { desc = "A bind or a local invalidate is done. Details: local_request."; };
  error = 34 { desc = "A side of the QP has stopped. Details: error."; };
};

enum rq_kind {
  receive = 0 { desc = "A QP's receive queue, whose id is its QPN. SQ ids also end in 0."; };
  scatter = 1 { desc = "A QP's scatter lists of reads and atomics."; };
  shared = 2 { desc = "A shared receive queue."; };
};

addrmap cqe_topic {
  name = "Completion queue entries";
  desc = "Little-endian.";

  reg {
    field { encode = cqe_type; } cqe_type[8];
    field { encode = rq_kind; } rq_kind[2];
  } enums;

  regfile {
    desc = "The number by which doorbells and CQEs name a work queue.";
    layout_bytes = 4;
    reg {
      field { encode = rq_kind; } kind `AT(0, 1, 0);
      field { desc = "The table index of the QP, or of the SRQ."; } index `AT(0, 23, 2);
    } common;
  } queue_id;

  regfile {
    desc = "The NIC writes a CQE in one piece. Software reads its owner first.";
    layout_bytes = 64;
    reg {
      field { encode = cqe_type; } kind `AT(0, 7, 0);
      field { desc = "Of an error CQE."; encode = vendor_error; } vendor_error `AT(0, 17, 8);
      field { desc = "By kind."; has_variants; } details `BYTES(4, 28);
      field { desc = "The cycle count, high half first, if the CQ has timestamps."; }
        timestamp_high `AT(48, 31, 0);
      field {} timestamp_low `AT(52, 31, 0);
      field { desc = "The work queue that it speaks of."; } queue_id `AT(60, 23, 0);
      field { desc = "That is an SQ id, not an RQ id."; } is_sq `AT(60, 24, 24);
      field { desc = "The ring's lap, modulo 8. The first is 1."; } owner `AT(60, 31, 29);
    } common;
    reg {
      desc = "A receive. It names the QP's receive queue, or the SRQ.";
      field { desc = "Of the message, in bytes. On UD it includes the 40-byte GRH."; } length `AT(4, 31, 0);
      field { desc = "On UD, the sender's QPN. Otherwise the last packet's PSN."; } source `AT(8, 23, 0);
      field { desc = "Belfry's, on UD: the GRH is an IPv6 header."; } ipv6 `AT(8, 24, 24);
      field { desc = "The immediate, or the key that was invalidated."; } immediate `AT(12, 31, 0);
      field { desc = "The WQE's free-running position, in bytes."; } position `AT(16, 31, 0);
      field { desc = "Belfry's: on an SRQ, the QP that took the WQE."; } qpn `AT(20, 23, 0);
    } receive;
    reg {
      desc = "A signalled UD or UC request has left. It names the SQ, and completes every request up to its PSN.";
      field { desc = "The WQE's free-running position, in bytes."; } position `AT(4, 31, 0);
      field { desc = "Belfry's: the request's last PSN."; } psn `AT(8, 23, 0);
    } sent;
    reg {
      desc = "It names the QP's scatter queue, and completes every request up to its PSN.";
      field { desc = "From the last acknowledgement."; } msn `AT(4, 23, 0);
      field { desc = "An AETH syndrome, always that of an ACK."; } syndrome `AT(4, 31, 24);
      field { desc = "The request's last PSN. After an arm: the highest PSN acknowledged."; } psn `AT(8, 23, 0);
    } armed;
    reg {
      desc = "Without cqe_per_request, written even if it is not signalled. It names the SQ, and completes every request up to this one.";
      field { desc = "The next PSN."; } psn `AT(4, 23, 0);
      field { desc = "The request's SSN."; } ssn `AT(8, 23, 0);
    } local_request;
    reg {
      desc = "The send side's names the SQ. The receive side's names the QP's own receive queue, even with an SRQ. On XRC it names the SRQ.";
      field { desc = "Send side: from the last acknowledgement."; } msn `AT(4, 23, 0);
      field { desc = "Send side: its AETH syndrome."; } syndrome `AT(4, 31, 24);
      field { desc = "Send side: requests that end before this PSN succeeded, and the oldest other one
        takes the error."; } psn `AT(8, 23, 0);
      field { desc = "Receive side: the responder's MSN."; } responder_msn `AT(12, 23, 0);
      field { desc = "Receive side: the responder's PSN."; } responder_psn `AT(16, 23, 0);
      field { desc = "Belfry's, receive side: on an SRQ, the QP."; } qpn `AT(20, 23, 0);
      field { desc = "Belfry's, receive side: a WQE was in use, and takes the error."; } has_wqe `AT(24, 0, 0);
      field { desc = "Belfry's: that WQE's free-running position, in bytes. Send side, with
        cqe_per_request: every WQE before this position succeeded."; } position `AT(28, 31, 0);
    } error;
  } cqe;
};
