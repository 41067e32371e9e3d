// The opcode, address and extension headers of one packet of a send WQE. Combinational.
module request_header
  import nic_pkg::*;
  import roce_pkg::*;
  import wqe_pkg::*;
(
  input  logic        valid_i,
  input  qp_t         qp_i,
  input  path_t       path_i,
  input  logic [31:0] qkey_i,
  input  send_wqe_t   wqe_i,
  input  logic [31:0] offset_i,  // of the packet in the message
  input  logic        last_i,
  output path_t       path_o,
  output operation_e  operation_o,
  output logic        solicited_o,
  output extension_t  extension_o
);
  logic first;
  addr_t va;

  assign first = offset_i == '0;
  assign va    = {wqe_i.word[4], wqe_i.word[5]};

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
            mac: {wqe_i.word[10][15:0], wqe_i.word[9]}, ip: wqe_i.word[8],
            udp_source: wqe_i.word[10][31:16], hop_limit: wqe_i.word[11][7:0],
            traffic_class: wqe_i.word[11][15:8], qpn: wqe_i.ssn
          };
          extension_o[223:128] = {wqe_i.word[4][31] ? qkey_i : wqe_i.word[4], 8'd0, qpn_of(qp_i),
                                  wqe_i.word[5]};
        end
        WqeWrite, WqeWriteImm: begin
          if (!last_i) operation_o = first ? WriteFirst : WriteMiddle;
          else if (wqe_i.opcode == WqeWrite) operation_o = first ? WriteOnly : WriteLast;
          else operation_o = first ? WriteOnlyImm : WriteLastImm;
          if (first) extension_o[223:64] = {va, wqe_i.word[6], wqe_i.word[7], wqe_i.word[8]};
          else extension_o[223:192] = wqe_i.word[8];
          if (wqe_i.opcode == WqeWrite) solicited_o = 1'b0;
        end
        WqeRead: begin
          operation_o         = ReadRequest;
          solicited_o         = 1'b0;
          extension_o[223:96] = {va + 64'(offset_i), wqe_i.word[6], wqe_i.word[7] - offset_i};
        end
        WqeFetchAdd, WqeCompareSwap: begin
          operation_o = wqe_i.opcode == WqeFetchAdd ? FetchAdd : CompareSwap;
          solicited_o = 1'b0;
          extension_o = {va, wqe_i.word[6], wqe_i.word[9:8], wqe_i.word[11:10]};
        end
        default: begin
          if (!last_i) operation_o = first ? SendFirst : SendMiddle;
          else if (wqe_i.opcode == WqeSendImm) operation_o = first ? SendOnlyImm : SendLastImm;
          else if (wqe_i.opcode == WqeSendInv) operation_o = first ? SendOnlyInv : SendLastInv;
          else operation_o = first ? SendOnly : SendLast;
          extension_o[223:192] = wqe_i.word[4];
        end
      endcase
    end
  end
endmodule
