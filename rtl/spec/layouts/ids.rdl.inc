// A reader's or writer's number is its AXI id. Records hold these, so they never change.
enum reader {
  send_wqe = 0 { desc = "Send WQEs."; };
  payload = 1 { desc = "Payload to send."; };
  tx_table = 2 { desc = "The transmitter's page tables."; };
  prefetch = 3 { desc = "Receive WQEs, fetched ahead."; };
  receive_wqe = 4 { desc = "A receive WQE that was not fetched ahead."; };
  rx_table = 5 { desc = "The receiver's page tables."; };
  atomic = 6 { desc = "An atomic's word."; };
  ahead_table = 7 { desc = "The lookahead's page tables."; };
  ahead_atomic = 8 { desc = "An atomic's word, read ahead."; };
};

// The highest goes first.
enum writer {
  payload = 0 { desc = "Payload, and the result of an atomic."; };
  cqe = 1 { desc = "CQEs."; };
  eqe = 2 { desc = "EQEs."; };
  msix = 3 { desc = "MSI-X messages."; };
};

enum reserved_eq {
  async = 0 { desc = "Takes asynchronous events."; };
  fault = 1 { desc = "Takes page faults."; };
};

enum channel {
  sq_doorbell = 0 { desc = "u_doorbell.sq_valid_o, from the doorbell block to the requester"; };
  cq_doorbell = 1 { desc = "u_doorbell.cq_valid_o, from the doorbell block to the CQE writer"; };
  eq_doorbell = 2 { desc = "u_doorbell.eq_valid_o, from the doorbell block to the EQ generator"; };
  completion = 3 { desc = "u_transport.completion_valid_o, from the transport to the CQE writer"; };
  notice = 4 { desc = "u_cqe_writer.notice_valid_o, from the CQE writer to the EQ generator"; };
  async_event = 5 { desc = "u_transport.event_valid_o, from the transport to the EQ generator"; };
  fault = 6 { desc = "u_transport.fault_valid_o, from the transport to the fault queue"; };
  fault_event = 7 { desc = "u_faults.event_valid_o, from the fault queue to the EQ generator"; };
  dma_read = 8 { desc = "u_dma.read_valid_i, from the transport to the DMA port"; };
  payload_write = 9 { desc = "u_dma.write_valid_i[0], from the payload writer to the DMA port"; };
  cqe_write = 10 { desc = "u_dma.write_valid_i[1], from the CQE writer to the DMA port"; };
  eqe_write = 11 { desc = "u_dma.write_valid_i[2], from the EQ generator to the DMA port"; };
  msix_write = 12 { desc = "u_dma.write_valid_i[3], from MSI-X to the DMA port"; };
  command = 13 { desc = "u_transport.command_valid_i, from the command interface to the transport"; };
  request = 14 { desc = "u_transport.request_valid, from the requester to the transmitter"; };
  reply = 15 { desc = "u_transport.reply_valid, from the reply server to the transmitter"; };
  ack_event = 16 { desc = "u_transport.ack_event_valid, from the receiver to the requester"; };
  response = 17 { desc = "u_transport.response_valid, from the receiver to the reply server"; };
  wqe = 18 { desc = "u_transport.u_requester.chunk_valid, from WQE fetch to the executor"; };
  tx_translation = 19 { desc = "u_transport.u_transmitter.translate_valid, from gather to the MMU"; };
  payload = 20 { desc = "u_transport.u_transmitter.payload_valid, from gather to the framer"; };
  beat = 21 { desc = "u_transport.u_transmitter.beat_valid, from the framer to the ICRC"; };
  frame = 22 { desc = "u_transport.u_receiver.frame_valid, from the parser to admission"; };
  admitted = 23 { desc = "u_transport.u_receiver.waiting_valid, from admission to the receive engine"; };
  rx_translation = 24 { desc = "u_transport.u_receiver.translate_valid, from the placer to the MMU"; };
  copy = 25 { desc = "u_transport.u_receiver.copy_valid, from the placer to the payload writer"; };
};

addrmap ids_topic {
  name = "Numbers of clients, EQs and channels";
  desc = "The AXI ids of the NIC's DMA, the EQs that have a fixed use, and the channels between blocks
    that a report can name as stuck.";

  reg {
    field { encode = reader; } reader[4];
    field { encode = writer; } writer[2];
    field { encode = reserved_eq; } reserved_eq[1];
    field { encode = channel; } channel[5];
  } enums;
};
