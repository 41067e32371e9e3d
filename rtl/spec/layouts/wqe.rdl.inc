enum wqe_opcode {
  ud_send = 0 { desc = "Operands: datagram."; };
  ud_send_imm = 1 { desc = "Operands: datagram."; };
  send = 2 { desc = "RC and UC. No operands."; };
  send_imm = 3 { desc = "Operands: send."; };
  send_inv = 4 { desc = "Operands: invalidate."; };
  write = 5 { desc = "Operands: rdma."; };
  write_imm = 6 { desc = "Operands: rdma."; };
  read = 7 { desc = "Operands: rdma. It has the dummy SGE, and a scatter WQE is posted first."; };
  fast_register = 10 { desc = "Operands: registration, which are Belfry's."; };
  invalidate = 12 { desc = "Local invalidate. Operands: invalidate."; };
  flush = 26 { desc = "Belfry's. Operands: flush. Posted like a read of no bytes."; };
  atomic_write = 27 { desc = "Belfry's. Operands: rdma. It has 8 bytes of payload, and a scatter WQE
    like a read of no bytes."; };
  fast_invalidate = 28 { desc = "Belfry's: a local invalidate of a fast key, which does not wait for
    acknowledgements. Operands: invalidate."; };
  bind = 29 { desc = "Belfry's. Operands: window."; };
  fetch_add = 30 { desc = "Belfry's. Operands: atomic. Posted like a read."; };
  compare_swap = 31 { desc = "Belfry's. Operands: atomic. Posted like a read."; };
};

enum oob_size {
  size8 = 2 { desc = "A receive WQE. The SGEs start at byte 16."; };
  size24 = 6 { desc = "A send WQE whose operands end by byte 32, where the SGEs start."; };
  size40 = 7 { desc = "UD sends, writes with immediate, atomics, flushes, binds and fast registrations. The SGEs start at byte 48."; };
};

addrmap wqe_topic {
  name = "Work queue entries";
  desc = "A WQE is a header, out-of-band data (OOB) that says what to do, and SGEs that say where the
    payload is. It is padded to whole units: 512 bytes at most on a send queue, and 256 on a receive
    queue. Everything is little-endian.";

  reg {
    field { encode = wqe_opcode; } wqe_opcode[5];
    field { encode = oob_size; } oob_size[3];
  } enums;

  regfile {
    desc = "The start of every WQE. A receive WQE uses only inline_length, slots, oob_size and check_sn.";
    layout_bytes = 8;
    reg {
      field { desc = "How many of the last slots are only padding."; } padding_slots `AT(0, 4, 0);
      field { desc = "MANA's; ignored."; } generation `AT(0, 5, 5);
      field { desc = "Belfry's: bytes of inline data, with sgl_direct. On a receive WQE: the units
        after it that the NIC passes over."; } inline_length `AT(0, 23, 6);
      field { desc = "MANA's; ignored."; } last_vbytes `AT(0, 31, 24);
      field { desc = "16-byte slots after the OOB, each an SGE or inline data. A send WQE counts its
        padding too. MANA's num_sgl_entries."; } slots `AT(4, 7, 0);
      field { encode = oob_size; } oob_size `AT(4, 10, 8);
      field { desc = "MANA's separate address vector; refused."; } oob_in_sgl `AT(4, 11, 11);
      field { desc = "MANA's; ignored."; } consume_credit `AT(4, 12, 12);
      field { desc = "Acts as the send WQE's fence."; } gdma_fence `AT(4, 13, 13);
      field { desc = "The QP's path MTU in bytes; 4096 on UD."; } data_unit `AT(4, 29, 16);
      field { desc = "MANA sets it on a request that uses up a receive, and on a scatter WQE;
        ignored."; } check_sn `AT(4, 30, 30);
      field { desc = "Belfry's: the slots hold the payload itself."; } sgl_direct `AT(4, 31, 31);
    } common;
  } wqe_header;

  regfile {
    desc = "One piece of a payload. An empty list is written as the dummy SGE: address 1, key 0, length 0.";
    layout_bytes = 16;
    reg {
      field { desc = "I/O address."; } address `BYTES(0, 8);
      field { desc = "L_Key. Not checked if the length is 0."; } key `AT(8, 31, 0);
      field { desc = "In bytes."; } length `AT(12, 31, 0);
    } common;
  } wqe_sge;

  regfile {
    desc = "A request, up to its SGEs. With oob_size size24 it ends at byte 32.";
    layout_bytes = 48;
    reg {
      field { holds = "wqe_header"; } header `BYTES(0, 8);
      field { encode = wqe_opcode; } opcode `AT(8, 4, 0);
      field { desc = "Wait for earlier reads and atomics. A request for a fast key waits for all
        earlier requests."; } fence `AT(8, 5, 5);
      field { desc = "Software wants a work completion."; } signaled `AT(8, 6, 6);
      field { desc = "Set the packet's solicited event bit."; } solicited `AT(8, 7, 7);
      field { desc = "Of the first packet. Software assigns it."; } psn `AT(8, 31, 8);
      field { desc = "Send sequence number: 1 for the first request. On UD, the destination QPN. On
        XRC, unless the request is local, the peer's SRQ."; }
        ssn `AT(12, 23, 0);
      field { desc = "By opcode."; has_variants; } operands `BYTES(16, 32);
    } common;
    reg {
      desc = "Send with immediate.";
      field { desc = "As a number; the wire carries it big-endian."; } immediate `AT(16, 31, 0);
    } send;
    reg {
      desc = "Send with invalidate, and local invalidate.";
      field { desc = "The key to invalidate."; } key `AT(16, 31, 0);
    } invalidate;
    reg {
      desc = "Write, write with immediate, atomic write and read.";
      field { desc = "Remote address, high half first."; } address_high `AT(16, 31, 0);
      field {} address_low `AT(20, 31, 0);
      field { desc = "R_Key."; } rkey `AT(24, 31, 0);
      field { desc = "Of the whole message, in bytes."; } length `AT(28, 31, 0);
      field { desc = "Of a write with immediate."; } immediate `AT(32, 31, 0);
    } rdma;
    reg {
      desc = "Fetch-and-add and compare-and-swap.";
      field { desc = "Remote address, high half first."; } address_high `AT(16, 31, 0);
      field {} address_low `AT(20, 31, 0);
      field { desc = "R_Key."; } rkey `AT(24, 31, 0);
      field { desc = "8."; } length `AT(28, 31, 0);
      field { desc = "The value to swap in, or to add."; } swap_add `BYTES(32, 8);
      field { desc = "The value to compare with."; } compare `BYTES(40, 8);
    } atomic;
    reg {
      desc = "Flush. Up to byte 32 it is as rdma, with the length of the range.";
      field { desc = "1: global visibility. 2: persistence."; } placement `AT(32, 3, 0);
      field { desc = "0: the range. 1: the whole region."; } selectivity `AT(32, 5, 4);
    } flush;
    reg {
      desc = "Bind a memory window.";
      field { desc = "First I/O address, high half first."; } address_high `AT(16, 31, 0);
      field {} address_low `AT(20, 31, 0);
      field { desc = "The window's present key."; } key `AT(24, 31, 0);
      field { desc = "Its key afterwards."; } new_key `AT(28, 31, 0);
      field { desc = "In bytes."; } length `BYTES(32, 8);
      field { desc = "The key of the region to bind to."; } region_key `AT(40, 31, 0);
      field { desc = "Bits 0 to 4 of ibv_access_flags."; } access `AT(44, 4, 0);
      field { desc = "The window is of type 2."; } type2 `AT(44, 8, 8);
    } window;
    reg {
      desc = "Register a fast key, whose table holds the pages from entry 0 on.";
      field { desc = "First I/O address, high half first."; } address_high `AT(16, 31, 0);
      field {} address_low `AT(20, 31, 0);
      field { desc = "The key, with the tag that it is to have."; } key `AT(24, 31, 0);
      field { desc = "Bits 0 to 3 of ibv_access_flags."; } access `AT(28, 3, 0);
      field { desc = "In bytes."; } length `BYTES(32, 8);
      field { desc = "The I/O address, modulo 2^64, at which entry 0's page begins. Atomics are refused
        unless bits 2:0 are 0."; } first `BYTES(40, 8);
    } registration;
    reg {
      desc = "UD sends. The address from byte 32 on is Belfry's.";
      field { desc = "Q_Key."; } qkey `AT(16, 31, 0);
      field {} immediate `AT(20, 31, 0);
      field { desc = "Destination IPv4 address, as a number, or the low 32 bits of an IPv6 one."; } ip `AT(32, 31, 0);
      field { desc = "Destination MAC address, as a number."; } mac `BYTES(36, 6);
      field { desc = "UDP source port."; } udp_source `AT(40, 31, 16);
      field {} hop_limit `AT(44, 7, 0);
      field {} traffic_class `AT(44, 15, 8);
      field { desc = "0 for IPv4. For IPv6, the entry of the prefix table that has the address's other
        bits."; } prefix `AT(44, 28, 16);
      field { desc = "The priority in its VLAN tag."; } pcp `AT(44, 31, 29);
    } datagram;
  } send_wqe;

  regfile {
    desc = "A receive, or the scatter list of a read or an atomic, up to its SGEs.";
    layout_bytes = 16;
    reg {
      field { holds = "wqe_header"; } header `BYTES(0, 8);
      field { desc = "Of a scatter WQE: the first PSN of its request."; } psn `AT(8, 23, 0);
    } common;
  } receive_wqe;
};
