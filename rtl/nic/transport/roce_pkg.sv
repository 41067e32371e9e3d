// RoCEv2 over IPv4: headers, opcodes and PSN arithmetic. Header structs are in wire order, first
// byte in the top bits; a beat has its first byte in the low bits.
package roce_pkg;
  import nic_pkg::*;

  parameter logic [15:0] EtherTypeIpv4 = 16'h0800;
  parameter logic [7:0] ProtocolUdp = 8'd17;
  parameter logic [15:0] RocePort = 16'd4791;
  parameter logic [23:0] MulticastQpn = '1;
  parameter int EthernetBytes = 14;
  parameter int IpBytes = 20;
  parameter int BaseHeaderBytes = 54;  // Ethernet, IPv4, UDP and BTH
  parameter int MaxHeaderBytes = 82;
  parameter int IcrcBytes = 4;
  parameter int GrhBytes = 40;
  parameter int MaxPayload = 4096;
  parameter logic [31:0] MaxMessage = 32'h8000_0000;

  typedef logic [12:0] packet_length_t;

  // The low five bits of a BTH opcode; the service is above them.
  typedef enum logic [4:0] {
    SendFirst, SendMiddle, SendLast, SendLastImm, SendOnly, SendOnlyImm,
    WriteFirst, WriteMiddle, WriteLast, WriteLastImm, WriteOnly, WriteOnlyImm,
    ReadRequest, ReadFirst, ReadMiddle, ReadLast, ReadOnly,
    Acknowledge, AtomicAcknowledge, CompareSwap, FetchAdd,
    SendLastInv = 5'h16, SendOnlyInv = 5'h17
  } operation_e;

  parameter logic [7:0] SyndromeAck = 8'h1f;  // no credit information
  parameter logic [2:0] SyndromeKindAck = 3'd0;
  parameter logic [2:0] SyndromeKindRnr = 3'd1;
  parameter logic [7:0] NakSequence = 8'h60;
  parameter logic [7:0] NakInvalidRequest = 8'h61;
  parameter logic [7:0] NakRemoteAccess = 8'h62;
  parameter logic [7:0] NakRemoteOperation = 8'h63;

  typedef struct packed {
    logic [3:0]  version;
    logic [3:0]  words;
    logic [7:0]  tos;
    logic [15:0] length;
    logic [15:0] id;
    logic [15:0] fragment;
    logic [7:0]  ttl;
    logic [7:0]  protocol;
    logic [15:0] checksum;
    logic [31:0] source;
    logic [31:0] destination;
  } ipv4_t;

  typedef struct packed {
    logic [2:0]  service;
    operation_e  operation;
    logic        solicited;
    logic        migrated;
    logic [1:0]  pad;
    logic [3:0]  version;
    logic [15:0] pkey;
    logic [7:0]  congestion;
    logic [23:0] qpn;
    logic        ack_request;
    logic [6:0]  reserved;
    psn_t        psn;
  } bth_t;

  // Extension headers, each filled up to the longest's 28 bytes.
  typedef struct packed {
    logic [31:0]  value;  // immediate data, or a key to invalidate
    logic [191:0] unused;
  } immdt_t;

  typedef struct packed {
    addr_t       va;
    logic [31:0] key;
    logic [31:0] length;
    logic [31:0] immediate;
    logic [63:0] unused;
  } reth_t;

  typedef struct packed {
    addr_t       va;
    logic [31:0] key;
    logic [63:0] swap_or_add;
    logic [63:0] compare;
  } atomic_eth_t;

  typedef struct packed {
    logic [7:0]   syndrome;
    logic [23:0]  msn;
    logic [63:0]  original;
    logic [127:0] unused;
  } aeth_t;

  typedef struct packed {
    logic [31:0]  qkey;
    logic [7:0]   reserved;
    logic [23:0]  source_qpn;
    logic [31:0]  immediate;
    logic [127:0] unused;
  } deth_t;

  // What follows the BTH. The opcode says which member counts.
  typedef union packed {
    immdt_t      immdt;
    reth_t       reth;
    atomic_eth_t atomic;
    aeth_t       aeth;
    deth_t       deth;
  } extension_t;

  typedef struct packed {
    logic [47:0] destination_mac;
    logic [47:0] source_mac;
    logic [15:0] ether_type;
    ipv4_t       ip;
    logic [15:0] udp_source;
    logic [15:0] udp_destination;
    logic [15:0] udp_length;
    logic [15:0] udp_checksum;
    bth_t        bth;
    extension_t  extension;
  } header_t;

  // Between wire order and beat order; it is its own inverse.
  function automatic logic [8*MaxHeaderBytes-1:0] swap_header(logic [8*MaxHeaderBytes-1:0] bytes);
    logic [8*MaxHeaderBytes-1:0] swapped;
    for (int i = 0; i < MaxHeaderBytes / 2; i++) begin
      swapped[16*i+:16] = {bytes[8*(MaxHeaderBytes-2-2*i)+:8], bytes[8*(MaxHeaderBytes-1-2*i)+:8]};
    end
    return swapped;
  endfunction

  // The two halves of the IPv4 header's checksum.
  function automatic logic [19:0] sum_of_words(logic [8*IpBytes-1:0] header);
    logic [19:0] sum;
    sum = '0;
    for (int i = 0; i < IpBytes / 2; i++) sum += 20'(header[16*i+:16]);
    return sum;
  endfunction

  function automatic logic [15:0] fold_sum(logic [19:0] sum);
    logic [16:0] folded;
    folded = 17'(sum[15:0]) + 17'(sum[19:16]);
    return folded[15:0] + 16'(folded[16]);
  endfunction

  typedef struct packed {
    logic send;
    logic write;
    logic read;
    logic atomic;
    logic response;
    logic first;  // of its message; Only is first and last
    logic last;
    logic immediate;
    logic invalidate;
  } traits_t;

  function automatic traits_t traits_of(operation_e op);
    traits_t t;
    t.invalidate = op inside {SendLastInv, SendOnlyInv};
    t.immediate = op inside {SendLastImm, SendOnlyImm, WriteLastImm, WriteOnlyImm};
    t.send = op <= SendOnlyImm || t.invalidate;
    t.write = op >= WriteFirst && op <= WriteOnlyImm;
    t.read = op == ReadRequest;
    t.atomic = op inside {CompareSwap, FetchAdd};
    t.response = op >= ReadFirst && op <= AtomicAcknowledge;
    t.first = !(op inside {SendMiddle, SendLast, SendLastImm, SendLastInv, WriteMiddle, WriteLast,
                           WriteLastImm, ReadMiddle, ReadLast});
    t.last = !(op inside {SendFirst, SendMiddle, WriteFirst, WriteMiddle, ReadFirst, ReadMiddle});
    return t;
  endfunction

  function automatic logic [6:0] header_bytes(logic datagram, operation_e op);
    logic [6:0] extension;
    case (op)
      SendLastImm, SendOnlyImm, SendLastInv, SendOnlyInv, WriteLastImm,
      ReadFirst, ReadLast, ReadOnly, Acknowledge: extension = 7'd4;
      AtomicAcknowledge:                          extension = 7'd12;
      WriteFirst, WriteOnly, ReadRequest:         extension = 7'd16;
      WriteOnlyImm:                               extension = 7'd20;
      CompareSwap, FetchAdd:                      extension = 7'd28;
      default:                                    extension = 7'd0;
    endcase
    if (datagram) extension = op == SendOnlyImm ? 7'd12 : 7'd8;
    return 7'(BaseHeaderBytes) + extension;
  endfunction

  function automatic packet_length_t mtu_bytes(logic [2:0] mtu);
    return 13'd128 << mtu;
  endfunction

  // The PSNs that a message takes.
  function automatic psn_t packets_in(logic [31:0] length, logic [2:0] mtu);
    return length == '0 ? 24'd1 : 24'((length - 32'd1) >> 7 >> mtu) + 24'd1;
  endfunction

  function automatic logic [31:0] bytes_in(psn_t packets, logic [2:0] mtu);
    return {1'b0, packets, 7'd0} << mtu;
  endfunction

  // One message can take exactly half the PSN space, so that distance counts as ahead.
  function automatic logic psn_before(psn_t a, psn_t b);
    return (b - a - 24'd1) < 24'h80_0000;
  endfunction

  // In cycles of 4 ns. The timer starts before the packet has left, so it allows for a full
  // transmit pipeline; the shortest still fires within four times its nominal length.
  function automatic cycles_t ack_timeout_cycles(logic [4:0] code);
    return (64'd1024 << code) + 64'd4096;
  endfunction

  // The waits run 10, 20, 30, 40, 60, 80, 120 us and so on; code 0 stands for 32.
  function automatic cycles_t rnr_wait_cycles(logic [4:0] code);
    if (code == 5'd1) return 64'd2500;
    return (code[0] ? 64'd3750 : 64'd2500) << (code == '0 ? 5'd16 : code >> 1);
  endfunction
endpackage
