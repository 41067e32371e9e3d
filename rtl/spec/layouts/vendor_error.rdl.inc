enum vendor_error {
  none = 0x000 { desc = "No error."; };
  rx_invalid_request = 0x003 { desc = "Invalid incoming request. REM_INV_REQ_ERR."; };
  rx_packet_length = 0x005 { desc = "Bad packet length. LOC_LEN_ERR."; };
  rx_rkey_invalid = 0x043 { desc = "The incoming R_Key is not valid. REM_ACCESS_ERR; on a receive, LOC_ACCESS_ERR."; };
  rx_rkey_rights = 0x083 { desc = "It lacks the right. Status as above."; };
  rx_rkey_range = 0x0c3 { desc = "The access leaves its region. Status as above."; };
  rx_message_overflow = 0x102 { desc = "The message exceeds the receive buffer. LOC_LEN_ERR."; };
  rx_misbehaving_client = 0x108 { desc = "The provider reports this when the device has gone. FATAL_ERR."; };
  rx_malformed_wqe = 0x109 { desc = "Bad receive WQE. LOC_QP_OP_ERR."; };
  rx_client_id = 0x10a { desc = "MANA only: a queue of another engine. FATAL_ERR."; };
  rx_gfid = 0x10b { desc = "MANA only: a queue of another function. LOC_ACCESS_ERR."; };
  rx_bus_error = 0x10c { desc = "Bus error on the receive side. FATAL_ERR."; };
  rx_read_length_mismatch = 0x10f { desc = "A read response has the wrong length. LOC_LEN_ERR."; };
  rx_no_wqe = 0x111 { desc = "No WQE where one was required. FATAL_ERR."; };
  rx_sge_invalid = 0x143 { desc = "A scatter key is not valid. LOC_PROT_ERR."; };
  rx_ring_invalid = 0x145 { desc = "MANA only: the receive ring's key is not valid. FATAL_ERR."; };
  rx_invalid_request_nak = 0x161 { desc = "The peer sent an invalid-request NAK. REM_INV_REQ_ERR, where MANA's provider gives REM_OP_ERR."; };
  rx_remote_access_nak = 0x162 { desc = "The peer sent a remote-access NAK. REM_ACCESS_ERR."; };
  rx_remote_operation_nak = 0x163 { desc = "The peer sent a remote-operation NAK. REM_OP_ERR."; };
  rx_rnr_nak = 0x164 { desc = "RNR retries are used up. RNR_RETRY_EXC_ERR."; };
  rx_sge_rights = 0x183 { desc = "A scatter key is not writable. LOC_PROT_ERR, where MANA's provider gives LOC_ACCESS_ERR."; };
  rx_ring_rights = 0x185 { desc = "MANA only: the receive ring's key lacks the right. FATAL_ERR."; };
  rx_sge_range = 0x1c3 { desc = "A scatter SGE leaves its region. LOC_PROT_ERR."; };
  rx_ring_range = 0x1c5 { desc = "MANA only: the receive ring leaves its region. FATAL_ERR."; };
  tx_retry_limit = 0x1c6 { desc = "Transport retries are used up. RETRY_EXC_ERR."; };
  flushed = 0x1c7 { desc = "The queue stopped for a cause on the other side, or by command. WR_FLUSH_ERR."; };
  tx_corrupted_wqe = 0x201 { desc = "Bad WQE header. LOC_QP_OP_ERR."; };
  tx_ring_rights = 0x202 { desc = "MANA only: the send ring's key lacks the right. LOC_PROT_ERR."; };
  tx_ring_range = 0x203 { desc = "MANA only: the send ring leaves its region. LOC_PROT_ERR."; };
  tx_ring_invalid = 0x204 { desc = "MANA only: the send ring's key is not valid. LOC_PROT_ERR."; };
  tx_wqe_bus_error = 0x205 { desc = "Bus error on the WQE. LOC_QP_OP_ERR."; };
  tx_key_rights = 0x206 { desc = "A gather key lacks the right. LOC_PROT_ERR."; };
  tx_key_range = 0x207 { desc = "A gather SGE leaves its region. LOC_PROT_ERR."; };
  tx_key_invalid = 0x208 { desc = "A gather key is not valid. LOC_PROT_ERR."; };
  tx_payload_bus_error = 0x209 { desc = "Bus error on the payload. LOC_QP_OP_ERR."; };
  tx_invalid_state = 0x20a { desc = "The queue is in the wrong state. LOC_QP_OP_ERR."; };
  tx_misbehaving_client = 0x20b { desc = "Software broke a rule of the ring. LOC_QP_OP_ERR."; };
  tx_malformed_size = 0x210 { desc = "Bad OOB size. LOC_QP_OP_ERR."; };
  tx_malformed_field = 0x211 { desc = "Bad OOB field. LOC_QP_OP_ERR."; };
  tx_qp_state = 0x212 { desc = "MANA only: the QP is in the wrong state. FATAL_ERR."; };
  tx_invalid_npt = 0x213 { desc = "MANA only. FATAL_ERR."; };
  tx_invalid_sgid = 0x214 { desc = "MANA only: bad source GID. FATAL_ERR."; };
  tx_unsupported = 0x215 { desc = "Unknown opcode. LOC_QP_OP_ERR."; };
  tx_length_error = 0x216 { desc = "Bad message length. LOC_QP_OP_ERR."; };
  tx_mtu_error = 0x217 { desc = "Bad MTU. LOC_QP_OP_ERR."; };
  tx_vfid_mismatch = 0x218 { desc = "MANA only: a QP of another function. FATAL_ERR."; };
  key_op_absent = 0x220 { desc = "Bind or invalidate: the key is free. MW_BIND_ERR on a bind, otherwise LOC_PROT_ERR."; };
  key_op_bad_index = 0x221 { desc = "Its index is beyond the table. Status as above."; };
  key_op_bad_tag = 0x222 { desc = "Its tag is wrong. Status as above."; };
  key_op_wrong_domain = 0x223 { desc = "It is of another protection domain. Status as above."; };
  key_op_rights = 0x224 { desc = "The region lacks a right. Status as above."; };
  key_op_table_overflow = 0x225 { desc = "MANA only: the page table is too big. Status as above."; };
  key_op_range = 0x226 { desc = "The window leaves its region. Status as above."; };
  key_op_illegal = 0x227 { desc = "The key is of the wrong kind or in the wrong state. Status as above."; };
  rx_bad_response = 0x300 { desc = "Belfry's: a response of the wrong kind or size. BAD_RESP_ERR."; };
  page_fault_failed = 0x301 { desc = "Belfry's: a page fault could not be resolved. LOC_PROT_ERR."; };
  tx_message_too_long = 0x302 { desc = "Belfry's: a message above 2 GiB, or above the MTU on UD. LOC_LEN_ERR."; };
};

addrmap vendor_error_topic {
  name = "Vendor errors";
  desc = "The cause in an error CQE, which verbs returns as vendor_err, and the ibv_wc_status that the
    provider makes of it. Other codes give GENERAL_ERR. The provider itself uses 0xFFF for the
    requests that it flushes.";

  reg { field { encode = vendor_error; } vendor_error[10]; } enums;
};
