enum mlx5_event { page_fault = 0x0c; };
enum mlx5_opcode { page_fault_resume = 0x0204; };

enum fault_subtype {
  wqe = 0 { desc = "Transport scheme: the address came from a WQE. Details: wqe."; };
  rdma = 1 { desc = "Transport scheme: the address came from the wire. Details: rdma."; };
  memory = 2 { desc = "Memory scheme. Details: memory."; };
};

enum fault_side {
  gather = 0 { desc = "The requester, reading the payload of a send or write."; };
  response = 1 { desc = "The requester, storing a read or atomic response."; };
  incoming = 2 { desc = "The responder, executing a request."; };
  read_data = 3 { desc = "The responder, part-way through a read response."; };
};

addrmap page_fault_topic {
  name = "Page faults";
  desc = "The event and its resume command are mlx5's, and big-endian. [Paging](paging.md) explains
    their use.";

  reg {
    field { encode = mlx5_event; } mlx5_event[8];
    field { encode = mlx5_opcode; } mlx5_opcode[16];
    field { encode = fault_subtype; } fault_subtype[2];
    field { encode = fault_side; } fault_side[2];
  } enums;

  regfile {
    desc = "What this NIC puts in a token, taken as a number. Each side of a QP has at most one fault open.";
    layout_bytes = 8;
    reg {
      field { encode = fault_side; } side `AT(0, 1, 0);
      field { desc = "The QP's table index, in as many low bits as sizes.qps needs. In the transport
        scheme the generation fills the rest of the token's 24 bits."; } qp `AT(0, 31, 2);
      field { desc = "Memory scheme: counts the side's faults, so that a late or repeated resume is
        harmless."; } generation `AT(4, 15, 0);
    } common;
  } fault_token;

  regfile {
    desc = "An entry of EQ 1.";
    layout_bytes = 64;
    big_endian;
    reg {
      field { encode = mlx5_event; } kind `BYTES(1, 1);
      field { encode = fault_subtype; } subtype `BYTES(3, 1);
      field { desc = "By subtype."; has_variants; } details `BYTES(32, 28);
      field { desc = "0 on the ring's first lap, then 1, 0 and so on."; } owner `BE(60, 0, 0);
    } common;
    reg {
      desc = "The driver reads the WQE to find the pages.";
      field { desc = "Bytes of the message already moved."; } bytes_committed `BYTES(32, 4);
      field { desc = "The WQE's free-running position, in units. mlx5's wqe_index is its low 16 bits."; }
        position `BYTES(36, 4);
      field { desc = "Of the packet in hand, at a responder."; } packet_length `BYTES(42, 2);
      field { desc = "Only bits 23:0 go back in the resume."; } token `BYTES(44, 4);
      field { desc = "The access writes memory. Clear for an SRQ."; } write `BE(56, 25, 25);
      field { desc = "The WQE is the requester's: a request, or with write a scatter list."; }
        requester `BE(56, 24, 24);
      field { desc = "The QPN; with neither bit above set, an SRQ's RQ id."; } queue `BE(56, 23, 0);
    } wqe;
    reg {
      desc = "An incoming write, read or atomic.";
      field { desc = "Bytes of the operation already moved."; } bytes_committed `BYTES(32, 4);
      field { desc = "R_Key."; } key `BYTES(36, 4);
      field { desc = "Of the packet in hand."; } packet_length `BYTES(42, 2);
      field { desc = "Of the whole operation, before bytes_committed is taken off."; } length `BYTES(44, 4);
      field { desc = "Where the whole operation starts."; } address `BYTES(48, 8);
      field { desc = "1."; } is_rdma `BE(56, 26, 26);
      field { desc = "The access writes memory."; } write `BE(56, 25, 25);
      field {} token `BE(56, 23, 0);
    } rdma;
    reg {
      desc = "A range of a region. Pages are of 4 KiB, whatever the region's page size.";
      field { desc = "The token's last event. Always 1."; } last `BE(32, 31, 31);
      field { desc = "Pages to prefetch after the demanded ones."; } pages_after `BYTES(34, 2);
      field { desc = "And before them."; } pages_before `BYTES(36, 2);
      field {} token `BYTES(38, 6);
      field { desc = "Pages that must be entered."; } pages `BE(44, 31, 12);
      field {} key `BYTES(48, 4);
      field { desc = "I/O address of the first demanded page."; } address `BYTES(52, 8);
    } memory;
  } fault_eqe;

  regfile {
    desc = "The arguments of the command page_fault_resume. fault_config says which scheme is in use.";
    layout_bytes = 16;
    big_endian;
    reg {
      field { encode = mlx5_opcode; } opcode `BYTES(0, 2);
      field { desc = "0."; } op_mod `BYTES(6, 2);
      field { desc = "The pages could not be entered, so the request fails."; } failed `BE(8, 31, 31);
      field { desc = "By scheme."; has_variants; } target[127:65];
    } common;
    reg {
      desc = "The transport scheme. The NIC reads only the token.";
      field { desc = "As in the event."; } is_rdma `BE(8, 26, 26);
      field { desc = "As in the event."; } write `BE(8, 25, 25);
      field { desc = "As in the event."; } requester `BE(8, 24, 24);
      field { desc = "A WQE event's queue, or an RDMA event's token."; } queue `BE(8, 23, 0);
      field {} token `BE(12, 23, 0);
    } transport;
    reg {
      desc = "The memory scheme.";
      field {} token `BYTES(10, 6);
    } memory;
  } fault_resume;
};
