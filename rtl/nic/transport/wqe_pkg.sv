// GDMA work queue entries, with Belfry's additions. Structs list the top bits first, so they read
// from the end of the WQE to its start.
package wqe_pkg;
  import nic_pkg::*;

  parameter int MaxSendUnits = 16;
  parameter int MaxReceiveUnits = 8;

  typedef enum logic [4:0] {
    WqeUdSend      = 5'd0,
    WqeUdSendImm   = 5'd1,
    WqeSend        = 5'd2,
    WqeSendImm     = 5'd3,
    WqeSendInv     = 5'd4,
    WqeWrite       = 5'd5,
    WqeWriteImm    = 5'd6,
    WqeRead        = 5'd7,
    WqeInvalidate  = 5'd12,
    WqeBind        = 5'd29,
    WqeFetchAdd    = 5'd30,
    WqeCompareSwap = 5'd31
  } wqe_opcode_e;

  parameter logic [2:0] OobSize8 = 3'd2;
  parameter logic [2:0] OobSize24 = 3'd6;
  parameter logic [2:0] OobSize40 = 3'd7;

  typedef struct packed {
    logic        sgl_direct;
    logic        check_sn;
    logic [13:0] data_unit;
    logic [1:0]  reserved;
    logic        fence;
    logic        consume_credit;
    logic        oob_in_sgl;
    logic [2:0]  oob_size;
    logic [7:0]  slots;
    logic [7:0]  last_vbytes;
    logic [17:0] inline_length;
    logic        generation;
    logic [4:0]  padding_slots;
  } wqe_header_t;

  typedef struct packed {
    logic [11:4][31:0] word;  // by offset / 4; their meaning depends on the opcode
    logic [7:0]        reserved;
    logic [23:0]       ssn;   // on UD, the destination QPN
    psn_t              psn;
    logic              solicited;
    logic              signaled;
    logic              fence;
    wqe_opcode_e       opcode;
    wqe_header_t       header;
  } send_wqe_t;

  typedef struct packed {
    logic [39:0] reserved;
    psn_t        psn;
    wqe_header_t header;
  } receive_wqe_t;

  // WQEs are counted in 16-byte slots: header and OOB, then one for each SGE.
  function automatic logic [1:0] first_sge_slot(logic [2:0] oob_size);
    return oob_size == OobSize40 ? 2'd3 : oob_size == OobSize24 ? 2'd2 : 2'd1;
  endfunction

  function automatic logic [7:0] wqe_units(logic [2:0] oob_size, logic [7:0] slots);
    return 8'((9'(first_sge_slot(oob_size)) + 9'(slots) + 9'd1) >> 1);
  endfunction
endpackage
