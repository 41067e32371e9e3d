// Says what kind of request a send WQE is, and whether it is well-formed. Combinational.
module send_wqe_check
  import nic_pkg::*;
  import roce_pkg::*;
  import wqe_pkg::*;
(
  // The WQE and its QP.
  input  send_wqe_t     wqe_i,
  input  logic [36:0]   gathered_i,  // the sum of its SGEs' lengths
  input  service_e      service_i,
  input  logic [2:0]    mtu_i,
  input  logic          may_read_i,

  // The verdict.
  output logic          local_o,     // it changes a key, and takes no PSN
  output logic          fast_o,      // that key is a fast one
  output logic          atomic_o,
  output logic          fetches_o,   // it is answered like a read, and takes one of their slots
  output logic          carries_o,   // its packets have payload
  output logic [31:0]   length_o,    // of that payload, or else of the answer's
  output vendor_error_e error_o
);
  logic datagram, write, flush, supported, long_oob;
  logic [36:0] length;

  always_comb begin
    datagram  = wqe_i.opcode inside {WqeUdSend, WqeUdSendImm};
    write     = wqe_i.opcode inside {WqeWrite, WqeWriteImm, WqeAtomicWrite};
    flush     = wqe_i.opcode == WqeFlush;
    fast_o    = wqe_i.opcode inside {WqeFastRegister, WqeFastInvalidate};
    local_o   = fast_o || wqe_i.opcode inside {WqeBind, WqeInvalidate};
    atomic_o  = wqe_i.opcode inside {WqeFetchAdd, WqeCompareSwap};
    fetches_o = atomic_o || flush || wqe_i.opcode inside {WqeRead, WqeAtomicWrite};
    carries_o = !fetches_o || write;
    long_oob  = datagram || atomic_o || flush || wqe_i.opcode inside {WqeWriteImm, WqeBind, WqeFastRegister};

    if (service_i == ServiceUd) supported = datagram;
    else if (fetches_o) supported = service_i == ServiceRc && may_read_i;
    else if (wqe_i.opcode == WqeSendInv) supported = service_i == ServiceRc;
    else supported = write || local_o || wqe_i.opcode inside {WqeSend, WqeSendImm};

    if (!carries_o) length = flush ? '0 : 37'(wqe_i.operands.rdma.length);
    else if (wqe_i.header.sgl_direct) length = 37'(wqe_i.header.inline_length);
    else length = gathered_i;
    length_o = length[31:0];

    error_o = VendorNone;
    if (wqe_i.header.slots <= 8'(wqe_i.header.padding_slots) || wqe_i.header.oob_in_sgl) begin
      error_o = VendorTxCorruptedWqe;
    end else if (!supported) begin
      error_o = VendorTxUnsupported;
    end else if (wqe_i.header.oob_size != OobSize40 &&
                 (long_oob || wqe_i.header.oob_size != OobSize24)) begin
      error_o = VendorTxMalformedSize;
    end else if (wqe_i.header.sgl_direct &&
                 (!carries_o || wqe_i.header.inline_length > 18'({wqe_i.header.slots, 4'd0}))) begin
      error_o = VendorTxMalformedField;
    end else if (local_o) begin
      error_o = VendorNone;
    end else if (wqe_i.header.data_unit != 14'(mtu_bytes(mtu_i))) begin
      error_o = VendorTxMtuError;
    end else if (length > (datagram ? 37'(MaxPayload) : 37'(MaxMessage))) begin
      error_o = VendorTxMessageTooLong;
    end else if ((write && length_o != wqe_i.operands.rdma.length) ||
                 ((atomic_o || wqe_i.opcode == WqeAtomicWrite) && length_o != 32'd8)) begin
      error_o = VendorTxLengthError;
    end
  end
endmodule
