// The opcode, address and extension headers of one packet of a send WQE. Combinational.
module request_header
  import nic_pkg::*;
  import roce_pkg::*;
  import wqe_pkg::*;
(
  // The packet: its QP, its WQE and its place in the message.
  input  logic        valid_i,
  input  qp_t         qp_i,
  input  path_t       path_i,
  input  logic [31:0] qkey_i,
  input  send_wqe_t   wqe_i,
  input  logic [31:0] offset_i,  // of the packet in the message
  input  logic        last_i,

  // Its headers. Only the bytes of the extension that the opcode has are defined.
  output path_t       path_o,
  output operation_e  operation_o,
  output logic        solicited_o,
  output extension_t  extension_o
);
  logic first;
  addr_t va;
  send_wqe_datagram_t datagram;
  send_wqe_rdma_t rdma;
  send_wqe_atomic_t atomic;

  assign first    = offset_i == '0;
  assign va       = remote_address(wqe_i.operands);
  assign datagram = wqe_i.operands.datagram;
  assign rdma     = wqe_i.operands.rdma;
  assign atomic   = wqe_i.operands.atomic;

  always_comb begin
    path_o      = path_i;
    operation_o = SendOnly;
    extension_o = 'x;
    solicited_o = wqe_i.solicited && last_i;
    if (valid_i) begin
      case (wqe_i.opcode)
        WqeUdSend, WqeUdSendImm: begin
          operation_o = wqe_i.opcode == WqeUdSendImm ? SendOnlyImm : SendOnly;
          path_o = '{
            mac: datagram.mac, ip: datagram.ip, udp_source: datagram.udp_source,
            hop_limit: datagram.hop_limit, traffic_class: datagram.traffic_class, qpn: wqe_i.ssn,
            prefix: prefix_index_t'(datagram.prefix), pcp: datagram.pcp
          };
          // A Q_Key with its top bit set stands for the QP's own.
          extension_o.deth.qkey       = datagram.qkey[31] ? qkey_i : datagram.qkey;
          extension_o.deth.reserved   = '0;
          extension_o.deth.source_qpn = qpn_of(qp_i);
          extension_o.deth.immediate  = datagram.immediate;
        end
        WqeWrite, WqeWriteImm: begin
          if (!last_i) operation_o = first ? WriteFirst : WriteMiddle;
          else if (wqe_i.opcode == WqeWrite) operation_o = first ? WriteOnly : WriteLast;
          else operation_o = first ? WriteOnlyImm : WriteLastImm;
          if (first) begin
            extension_o.reth.va        = va;
            extension_o.reth.key       = rdma.rkey;
            extension_o.reth.length    = rdma.length;
            extension_o.reth.immediate = rdma.immediate;
          end else begin
            extension_o.immdt.value = rdma.immediate;
          end
          if (wqe_i.opcode == WqeWrite) solicited_o = 1'b0;
        end
        WqeRead: begin
          operation_o             = ReadRequest;
          solicited_o             = 1'b0;
          extension_o.reth.va     = va + 64'(offset_i);
          extension_o.reth.key    = rdma.rkey;
          extension_o.reth.length = rdma.length - offset_i;
        end
        WqeFlush, WqeAtomicWrite: begin
          operation_o              = wqe_i.opcode == WqeFlush ? Flush : AtomicWrite;
          solicited_o              = 1'b0;
          extension_o.flush.va     = va;
          extension_o.flush.key    = rdma.rkey;
          extension_o.flush.length = rdma.length;
          extension_o.flush.feth   = '{
            reserved: '0, level: wqe_i.operands.flush.selectivity,
            placement: wqe_i.operands.flush.placement
          };
        end
        WqeFetchAdd, WqeCompareSwap: begin
          operation_o = wqe_i.opcode == WqeFetchAdd ? FetchAdd : CompareSwap;
          solicited_o = 1'b0;
          extension_o.atomic = '{
            va: va, key: atomic.rkey, swap_or_add: atomic.swap_add, compare: atomic.compare
          };
        end
        default: begin
          if (!last_i) operation_o = first ? SendFirst : SendMiddle;
          else if (wqe_i.opcode == WqeSendImm) operation_o = first ? SendOnlyImm : SendLastImm;
          else if (wqe_i.opcode == WqeSendInv) operation_o = first ? SendOnlyInv : SendLastInv;
          else operation_o = first ? SendOnly : SendLast;
          extension_o.immdt.value = wqe_i.operands.send.immediate;  // or the key to invalidate
        end
      endcase
    end
  end
endmodule
