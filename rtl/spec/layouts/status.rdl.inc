// Recorded runs hold these numbers: add new ones at the end.

enum wait_reason {
  none = 0;
  read = 1 { desc = "For a read or an atomic to complete."; };
  acks = 2 { desc = "For acknowledgements."; };
  rnr = 3 { desc = "For the RNR timer."; };
  drained = 4 { desc = "To leave SQD."; };
  to_fail = 5 { desc = "For earlier requests to complete, before a WQE's error is reported."; };
};

enum access_purpose {
  direct = 0 { desc = "The address is a bus address, and has no key."; };
  local_read = 1;
  local_write = 2;
  remote_read = 3;
  remote_write = 4;
  remote_atomic = 5;
  remote_atomic_write = 6;
  remote_flush = 7;
  remote_region_flush = 8 { desc = "A flush of the whole region, so the address means nothing."; };
};

enum translation_status {
  ok = 0;
  bad_key = 1 { desc = "The key is not valid."; };
  bad_rights = 2 { desc = "It lacks the right."; };
  bad_range = 3 { desc = "The access leaves the region."; };
  page_absent = 4;
  bus_error = 5 { desc = "On reading the page table."; };
};

// Each description completes the sentence "The packet was not executed, because ...".
enum problem {
  none = 0;
  ignored = 1 { desc = "nothing was waiting for it"; };
  duplicate = 2 { desc = "it is a duplicate"; };
  ahead = 3 { desc = "an earlier packet is missing"; };
  sequence = 4 { desc = "its opcode does not follow from the packet before"; };
  not_permitted = 5 { desc = "the QP does not permit this operation"; };
  resources = 6 { desc = "max_dest_rd_atomic is exceeded, or an atomic or an atomic write is misaligned"; };
  length = 7 { desc = "its length is wrong"; };
  no_wqe = 8 { desc = "no receive is posted"; };
  bad_wqe = 9 { desc = "the receive WQE is malformed"; };
  overflow = 10 { desc = "the message is longer than the receive buffer"; };
  key = 11 { desc = "a key is not valid"; };
  rights = 12 { desc = "a key lacks the right"; };
  range = 13 { desc = "it reaches outside a region"; };
  fault = 14 { desc = "a page is not present"; };
  bus = 15 { desc = "its memory gave a bus error"; };
  invalidate = 16 { desc = "the key cannot be invalidated"; };
  srq = 17 { desc = "it names no SRQ of the QP's XRC domain, or not the one that its message began on"; };
};

addrmap status_topic {
  name = "States inside the transport";
  desc = "What a requester waits for, why memory is accessed, how a translation ended, and why a packet
    was not executed. Waves and the probes show them; a driver never sees them.";

  reg {
    field { encode = wait_reason; } wait_reason[3];
    field { encode = access_purpose; } access_purpose[4];
    field { encode = translation_status; } translation_status[3];
    field { encode = problem; } problem[5];
  } enums;
};
