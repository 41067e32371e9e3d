// RoCEv2 over IPv4 and IPv6: headers, opcodes and PSN arithmetic. Header structs are in wire order,
// first byte in the top bits; a beat has its first byte in the low bits.
package roce_pkg;
  import nic_pkg::*;

  parameter logic [15:0] EtherTypeIpv4 = 16'h0800;
  parameter logic [15:0] EtherTypeIpv6 = 16'h86dd;
  parameter logic [15:0] EtherTypeVlan = 16'h8100;
  parameter logic [7:0] ProtocolUdp = 8'd17;
  parameter logic [15:0] RocePort = 16'd4791;
  parameter logic [23:0] MulticastQpn = '1;
  parameter int EtherTypeAt = 12;
  parameter int EthernetBytes = 14;
  parameter int VlanBytes = 4;
  parameter int Ipv4Bytes = 20;
  parameter int Ipv6Bytes = 40;
  parameter int UdpBytes = 8;
  parameter int BthBytes = 12;
  parameter int MaxExtensionBytes = 32;  // an XRCETH and an AtomicETH
  parameter int MaxTransportBytes = UdpBytes + BthBytes + MaxExtensionBytes;
  parameter int MaxHeaderBytes = EthernetBytes + VlanBytes + Ipv6Bytes + MaxTransportBytes;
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
    SendLastInv = 5'h16, SendOnlyInv = 5'h17, Flush = 5'h1c, AtomicWrite = 5'h1d
  } operation_e;

  // The top three bits of a BTH opcode are a service_e, or one of these.
  parameter logic [2:0] BthCnp = 3'd4;
  parameter logic [2:0] BthXrc = 3'd5;
  parameter logic [2:0] BthVendor = 3'd6;  // with Acknowledge, a gap report
  parameter logic [7:0] OpcodeCnp = 8'h81;

  // The low two bits of the traffic class.
  parameter logic [1:0] EcnNotCapable = 2'b00;
  parameter logic [1:0] EcnCapable = 2'b10;
  parameter logic [1:0] EcnCongested = 2'b11;

  parameter logic [7:0] SyndromeAck = 8'h1f;  // no credit information
  parameter logic [2:0] SyndromeKindAck = 3'd0;
  parameter logic [2:0] SyndromeKindRnr = 3'd1;
  parameter logic [7:0] NakSequence = 8'h60;
  parameter logic [7:0] NakInvalidRequest = 8'h61;
  parameter logic [7:0] NakRemoteAccess = 8'h62;
  parameter logic [7:0] NakRemoteOperation = 8'h63;

  // What comes before a frame's UDP header.
  typedef struct packed {
    logic vlan;
    logic ipv6;
  } format_t;

  parameter format_t PlainIpv4 = 2'b00;
  parameter format_t PlainIpv6 = 2'b01;
  parameter format_t TaggedIpv4 = 2'b10;
  parameter format_t TaggedIpv6 = 2'b11;

  function automatic logic [6:0] ip_at(format_t format);
    return format.vlan ? 7'(EthernetBytes + VlanBytes) : 7'(EthernetBytes);
  endfunction

  function automatic logic [6:0] udp_at(format_t format);
    case (format)
      PlainIpv4:  return 7'(EthernetBytes + Ipv4Bytes);
      PlainIpv6:  return 7'(EthernetBytes + Ipv6Bytes);
      TaggedIpv4: return 7'(EthernetBytes + VlanBytes + Ipv4Bytes);
      default:    return 7'(EthernetBytes + VlanBytes + Ipv6Bytes);
    endcase
  endfunction

  typedef struct packed {
    logic [15:0] ether_type;
    logic [2:0]  pcp;
    logic        drop_eligible;
    logic [11:0] id;
  } vlan_tag_t;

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
    logic [3:0]   version;
    logic [7:0]   traffic_class;
    logic [19:0]  flow_label;
    logic [15:0]  payload_length;
    logic [7:0]   next_header;
    logic [7:0]   hop_limit;
    logic [127:0] source;
    logic [127:0] destination;
  } ipv6_t;

  typedef struct packed {
    logic [15:0] source;
    logic [15:0] destination;
    logic [15:0] length;
    logic [15:0] checksum;
  } udp_t;

  typedef struct packed {
    logic [2:0]  service;
    operation_e  operation;
    logic        solicited;
    logic        migrated;
    logic [1:0]  pad;
    logic [3:0]  version;
    logic [15:0] pkey;
    logic        fecn;
    logic        becn;
    logic [5:0]  variant;  // reserved, and outside the ICRC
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

  typedef struct packed {
    logic [25:0] reserved;
    logic [1:0]  level;      // 0: the range. 1: the whole region
    logic [3:0]  placement;  // 1: visible. 2: persistent
  } feth_t;

  // On the wire the FETH comes first. Here the RETH keeps its usual place.
  typedef struct packed {
    addr_t       va;
    logic [31:0] key;
    logic [31:0] length;
    feth_t       feth;
    logic [63:0] unused;
  } flush_eth_t;

  // What follows the BTH, and an XRCETH if there is one. The opcode says which member counts.
  typedef union packed {
    immdt_t      immdt;
    reth_t       reth;
    atomic_eth_t atomic;
    aeth_t       aeth;
    deth_t       deth;
    flush_eth_t  flush;
  } extension_t;

  typedef logic [8*MaxExtensionBytes-1:0] extension_bytes_t;  // as they are on the wire

  typedef struct packed {
    udp_t             udp;
    bth_t             bth;
    extension_bytes_t extensions;
  } transport_header_t;

  // Between wire order and beat order. Each is its own inverse.
  function automatic logic [15:0] swap16(logic [15:0] bytes);
    return {bytes[7:0], bytes[15:8]};
  endfunction

  function automatic logic [31:0] swap32(logic [31:0] bytes);
    return {bytes[7:0], bytes[15:8], bytes[23:16], bytes[31:24]};
  endfunction

  function automatic logic [47:0] swap48(logic [47:0] bytes);
    return {swap32(bytes[31:0]), swap16(bytes[47:32])};
  endfunction

  function automatic logic [8*Ipv4Bytes-1:0] swap_ipv4(logic [8*Ipv4Bytes-1:0] bytes);
    logic [Ipv4Bytes/4-1:0][31:0] swapped;
    for (int i = 0; i < Ipv4Bytes / 4; i++) swapped[Ipv4Bytes/4-1-i] = swap32(bytes[32*i+:32]);
    return swapped;
  endfunction

  function automatic logic [8*Ipv6Bytes-1:0] swap_ipv6(logic [8*Ipv6Bytes-1:0] bytes);
    logic [Ipv6Bytes/4-1:0][31:0] swapped;
    for (int i = 0; i < Ipv6Bytes / 4; i++) swapped[Ipv6Bytes/4-1-i] = swap32(bytes[32*i+:32]);
    return swapped;
  endfunction

  function automatic logic [8*MaxTransportBytes-1:0] swap_transport(logic [8*MaxTransportBytes-1:0] bytes);
    logic [MaxTransportBytes/4-1:0][31:0] swapped;
    for (int i = 0; i < MaxTransportBytes / 4; i++) swapped[MaxTransportBytes/4-1-i] = swap32(bytes[32*i+:32]);
    return swapped;
  endfunction

  // The two halves of the IPv4 header's checksum.
  function automatic logic [19:0] sum_of_words(logic [8*Ipv4Bytes-1:0] header);
    logic [19:0] sum;
    sum = '0;
    for (int i = 0; i < Ipv4Bytes / 2; i++) sum += 20'(header[16*i+:16]);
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
    logic flush;
    logic atomic_write;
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
    t.flush = op == Flush;
    t.atomic_write = op == AtomicWrite;
    t.response = op >= ReadFirst && op <= AtomicAcknowledge;
    t.first = !(op inside {SendMiddle, SendLast, SendLastImm, SendLastInv, WriteMiddle, WriteLast,
                           WriteLastImm, ReadMiddle, ReadLast});
    t.last = !(op inside {SendFirst, SendMiddle, WriteFirst, WriteMiddle, ReadFirst, ReadMiddle});
    return t;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */  // only the opcode counts
  function automatic logic is_cnp(bth_t bth);
    return {bth.service, bth.operation} == OpcodeCnp;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic logic has_xrceth(logic [2:0] service, operation_e op);
    return service == BthXrc && !(op >= ReadFirst && op <= AtomicAcknowledge);
  endfunction

  // Of all that lies between the BTH and the payload. A CNP has four words of zeros there.
  function automatic logic [3:0] extension_words(logic [2:0] service, operation_e op);
    logic xrc;
    xrc = service == BthXrc;
    if (service == 3'(ServiceUd)) return op == SendOnlyImm ? 4'd3 : 4'd2;
    if (service == BthCnp) return 4'd4;
    case (op)
      ReadMiddle:                                      return 4'd0;
      ReadFirst, ReadLast, ReadOnly, Acknowledge:      return 4'd1;
      AtomicAcknowledge:                               return 4'd3;
      SendLastImm, SendOnlyImm, WriteLastImm,
      SendLastInv, SendOnlyInv:                        return xrc ? 4'd2 : 4'd1;
      WriteFirst, WriteOnly, ReadRequest, AtomicWrite: return xrc ? 4'd5 : 4'd4;
      WriteOnlyImm, Flush:                             return xrc ? 4'd6 : 4'd5;
      CompareSwap, FetchAdd:                           return xrc ? 4'd8 : 4'd7;
      default:                                         return xrc ? 4'd1 : 4'd0;
    endcase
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

  localparam logic [31:0] IcrcPolynomial = 32'hedb8_8320;
endpackage
