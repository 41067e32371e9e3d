// Recorded runs hold these layouts and numbers, so they never change.

enum probe {
  wqe = 0 { desc = "Reports a wqe_probe."; };
  requester = 1 { desc = "A requester_probe."; };
  tx_refusal = 2 { desc = "A refusal_probe, of the transmit MMU."; };
  rx_refusal = 3 { desc = "A refusal_probe, of the receive MMU."; };
  fault = 4 { desc = "A fault_probe."; };
  drop = 5 { desc = "A drop_probe."; };
  problem = 6 { desc = "A problem_probe."; };
};

// Each description completes the sentence "The frame was dropped, because ...".
enum drop_reason {
  malformed = 0 { desc = "a header field is wrong"; };
  truncated = 1 { desc = "it is shorter than its headers say"; };
  misaddressed = 2 { desc = "it is for another address"; };
  bad_icrc = 3 { desc = "its ICRC is wrong"; };
  bad_qp = 4 { desc = "its QP does not exist, is not ready to receive, or has another service or peer"; };
  bad_pkey = 5 { desc = "its P_Key is wrong"; };
  bad_qkey = 6 { desc = "its Q_Key is wrong"; };
  overflow = 7 { desc = "the NIC's buffer was full"; };
  bad_frame = 8 { desc = "the MAC marked it as bad"; };
};

addrmap probes_topic {
  name = "Probes";
  desc = "What the simulated NIC reports to a run's record, from inside. These are not in host memory,
    and not in hardware.";

  reg {
    field { encode = probe; } probe[3];
    field { encode = drop_reason; } drop_reason[4];
  } enums;

  regfile {
    desc = "The requester has begun a send WQE, or has refused it.";
    layout_bytes = 88;
    plain_words;
    reg {
      field {} qpn[64];
      field { desc = "Of the WQE, in bytes."; } position[64];
      field { encode = wqe_opcode; } opcode[64];
      field {} signaled[64];
      field {} psn[64];
      field {} packets[64];
      field { desc = "In bytes."; } length[64];
      field {} remote_address[64];
      field {} rkey[64];
      field { desc = "The position after the WQE."; } end_position[64];
      field { desc = "Why it was refused."; encode = vendor_error; } vendor[64];
    } common;
  } wqe_probe;

  regfile {
    desc = "A requester's state, or what it waits for, has changed; or its ACK timer has run out.";
    layout_bytes = 48;
    plain_words;
    reg {
      field {} qpn[64];
      field { desc = "A qp_state of the command set_qp."; } state[64];
      field { encode = wait_reason; } waiting[64];
      field { desc = "1 for an ACK time-out, 2 for an early resend."; } timed_out[64];
      field { desc = "The oldest unacknowledged PSN."; } unacked[64];
      field { desc = "In cycles."; } deadline[64];
    } common;
  } requester_probe;

  regfile {
    desc = "An MMU has refused an access. The fields from kind on are those of the key's table entry.";
    layout_bytes = 112;
    plain_words;
    reg {
      field {} qpn[64];
      field { encode = translation_status; } status[64];
      field { encode = access_purpose; } purpose[64];
      field {} key[64];
      field {} address[64];
      field { desc = "In bytes."; } span[64];
      field { desc = "The QP's."; } pd[64];
      field { desc = "A key_kind of the command set_key."; } kind[64];
      field {} tag[64];
      field {} key_pd[64];
      field {} start[64];
      field {} length[64];
      field { desc = "Of a window."; } bound[64];
      field { desc = "The QP that a type 2 window serves."; } window_qpn[64];
    } common;
  } refusal_probe;

  regfile {
    desc = "The transport has raised a page fault.";
    layout_bytes = 48;
    plain_words;
    reg {
      field {} qpn[64];
      field { encode = fault_side; } side[64];
      field {} key[64];
      field {} address[64];
      field {} length[64];
      field { desc = "Its position, in bytes."; } wqe[64];
    } common;
  } fault_probe;

  regfile {
    desc = "A frame was dropped.";
    layout_bytes = 8;
    plain_words;
    reg {
      field { desc = "A bit for each drop_reason."; } reasons[64];
    } common;
  } drop_probe;

  regfile {
    desc = "A packet was not executed.";
    layout_bytes = 32;
    plain_words;
    reg {
      field {} qpn[64];
      field { encode = problem; } problem[64];
      field {} psn[64];
      field { desc = "It is a response, not a request."; } response[64];
    } common;
  } problem_probe;
};
