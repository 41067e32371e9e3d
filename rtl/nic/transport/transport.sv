// The transport: everything between a doorbell and the wire, and between the wire and a completion.
module transport
  import congestion_pkg::*;
  import mmu_pkg::*;
  import nic_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
#(
  localparam int Readers = int'(ReaderAheadAtomic) + 1
) (
  // Clock and status. With idle_o, nothing happens before a deadline unless an input changes.
  input  logic                    clk_i,
  input  logic                    rst_ni,
  input  cycles_t                 time_i,
  output logic                    idle_o,
  output cycles_t                 deadlines_o[3],
  input  port_t                   port_i,
  output transport_stats_t        stats_o,

  // Congestion control: its registers, and whether the MAC adapter's buffer is filling.
  input  dcqcn_settings_t         dcqcn_i,
  input  logic                    crowded_i,

  // Commands, held until done.
  input  logic                    command_valid_i,
  output logic                    command_done_o,  // one cycle, with reply_o
  input  transport_command_t      command_i,
  output transport_reply_t        reply_o,

  // Doorbells, already checked for range and owner.
  input  logic                    sq_doorbell_valid_i,
  output logic                    sq_doorbell_ready_o,
  input  sq_doorbell_t            sq_doorbell_i,
  input  logic                    rq_doorbell_valid_i,  // always taken
  input  rq_doorbell_t            rq_doorbell_i,

  // Reports to the host: CQEs, asynchronous events and page faults.
  output logic                    completion_valid_o,
  input  logic                    completion_ready_i,
  output completion_t             completion_o,
  output logic                    event_valid_o,
  input  logic                    event_ready_i,
  output async_event_t            event_o,
  output logic                    fault_valid_o,
  input  logic                    fault_ready_i,  // must not wait for the fault EQ
  output page_fault_t             fault_o,

  // DMA: clients of nic_dma, with a bit for each reader_e.
  output logic [Readers-1:0]      read_valid_o,
  input  logic [Readers-1:0]      read_ready_i,
  output dma_read_t [Readers-1:0] read_o,
  input  logic [Readers-1:0]      read_data_valid_i,
  input  dma_data_t               read_data_i,
  output logic                    write_valid_o,
  input  logic                    write_ready_i,
  output dma_write_t              write_o,
  input  logic                    write_done_i,  // one cycle for each burst, in order
  input  logic                    write_error_i,

  // The wire: Ethernet frames with no FCS, as AXI4-Stream.
  output logic                    tx_valid_o,
  input  logic                    tx_ready_i,
  output beat_t                   tx_data_o,
  output logic [63:0]             tx_keep_o,
  output logic                    tx_last_o,
  input  logic                    rx_valid_i,
  output logic                    rx_ready_o,
  input  beat_t                   rx_data_i,
  input  logic [63:0]             rx_keep_i,
  input  logic                    rx_last_i
);
  logic command_clk, host_clk;
  transport_stats_t requester_stats, receiver_stats, replies_stats, transmitter_stats;
  logic requester_idle, receiver_idle, replies_idle, transmitter_idle;
  logic fetching, deciding, gathering, reading, acking, replying, receiving;

  // ---- Commands and keys ------------------------------------------------------------------------

  logic hold_transmit, hold_receive, configure, set_rq, set_multicast, set_prefix, flush, key_busy;
  logic fence_mark, transmit_fence_passed, receive_fence_passed;
  logic [2:0] reported;  // the CQEs, events and faults of the command's target have left
  command_blocks_t block_valid, block_done;
  transport_reply_t requester_reply;
  psn_t receive_psn;
  logic [2:0] lookup_valid, lookup_ready;
  logic [1:0] key_operation_valid, key_operation_done;
  key_index_t [2:0] lookup;
  key_entry_t key_entry;
  key_operation_t local_key_operation, remote_key_operation;
  vendor_error_e key_result;
  fast_key_update_t fast_key;
  logic old_reads_ended, old_packets_left, invalidation_mark;

  command_sequencer u_commands (
    .clk_i(command_clk), .rst_ni, .command_valid_i, .command_done_o, .command_i, .reply_o,
    .hold_transmit_o(hold_transmit), .hold_receive_o(hold_receive),
    .transmitting_i(fetching || reading || gathering), .acking_i(acking),
    .receiving_i(receiving || deciding || replying || reported != '1),
    .rq_doorbell_i(rq_doorbell_valid_i),
    .fence_mark_o(fence_mark), .fence_passed_i(transmit_fence_passed && receive_fence_passed),
    .configure_o(configure), .set_rq_o(set_rq), .set_multicast_o(set_multicast), .flush_o(flush),
    .set_prefix_o(set_prefix),
    .valid_o(block_valid), .done_i(block_done), .requester_reply_i(requester_reply),
    .receive_psn_i(receive_psn), .key_busy_i(key_busy)
  );

  prim_clock_gate u_command_gate (
    .clk_i, .rst_ni, .clk_o(command_clk),
    .enable_i(command_valid_i)
  );

  key_table u_keys (
    .clk_i, .rst_ni,
    .lookup_valid_i(lookup_valid), .lookup_ready_o(lookup_ready), .lookup_i(lookup),
    .entry_o(key_entry),
    .operation_valid_i(key_operation_valid), .operation_done_o(key_operation_done),
    .local_operation_i(local_key_operation), .remote_operation_i(remote_key_operation),
    .operation_result_o(key_result),
    .fast_key_o(fast_key), .old_reads_ended_i(old_reads_ended), .old_packets_left_i(old_packets_left),
    .command_valid_i(block_valid.keys), .command_done_o(block_done.keys), .command_i,
    .command_busy_o(key_busy)
  );

  // ---- To the host: from the requester, the receiver and the reply server -----------------------

  logic [1:0] completion_valid, completion_room, event_valid, event_room;
  logic [2:0] fault_valid, fault_room;
  completion_t completions[2];
  async_event_t events[2];
  page_fault_t faults[3];
  logic mark_reports, failing, hold_flush, flush_waits, received_valid;

  // Any report may be the target's, until that is held and has nothing left in the blocks.
  assign mark_reports = !hold_receive || receiving || deciding || replying;

  flush_order u_flush_order (
    .clk_i(host_clk), .rst_ni, .decided_i(failing), .hold_o(hold_flush),
    .left_i(completion_valid_o && completion_ready_i && completion_o.is_sq && completion_o.kind == CqeError)
  );

  assign flush_waits         = hold_flush && completions[1].vendor == VendorFlushed;
  assign completion_valid[1] = received_valid && !flush_waits;

  report_merge #(.T(completion_t), .Inputs(2)) u_completions (
    .clk_i(host_clk), .rst_ni, .in_valid_i(completion_valid), .in_ready_o(completion_room),
    .in_i(completions),
    .out_valid_o(completion_valid_o), .out_ready_i(completion_ready_i), .out_o(completion_o),
    .mark_i(mark_reports), .passed_o(reported[0])
  );

  report_merge #(.T(async_event_t), .Inputs(2)) u_events (
    .clk_i(host_clk), .rst_ni, .in_valid_i(event_valid), .in_ready_o(event_room), .in_i(events),
    .out_valid_o(event_valid_o), .out_ready_i(event_ready_i), .out_o(event_o),
    .mark_i(mark_reports), .passed_o(reported[1])
  );

  report_merge #(.T(page_fault_t), .Inputs(3)) u_faults (
    .clk_i(host_clk), .rst_ni, .in_valid_i(fault_valid), .in_ready_o(fault_room), .in_i(faults),
    .out_valid_o(fault_valid_o), .out_ready_i(fault_ready_i), .out_o(fault_o),
    .mark_i(mark_reports), .passed_o(reported[2])
  );

  prim_clock_gate u_host_gate (
    .clk_i, .rst_ni, .clk_o(host_clk),
    .enable_i(failing || completion_valid != '0 || event_valid != '0 || fault_valid != '0 ||
              completion_valid_o || event_valid_o || fault_valid_o)
  );

  // ---- The data path ----------------------------------------------------------------------------

  tx_item_t request, reply;
  epoch_update_t request_epoch, reply_epoch;
  tx_status_t tx_status;
  qp_t ack_event_qp, response_qp, issued_qp;
  ack_event_t ack_event;
  pending_response_t response;
  qp_error_t qp_error, rx_stop;
  issued_t issued;
  issued_read_t issued_read;
  read_count_t served;
  logic request_valid, request_ready, reply_valid, reply_ready, turn_ending, transmit_backlog;
  logic request_status_valid, request_status_done, reply_status_valid, reply_status_done;
  logic ack_event_valid, ack_event_done, response_valid, response_done, qp_error_valid;
  logic qp_error_done, rx_stop_valid;
  logic issued_write, issued_read_write, arriving, rq_doorbell_valid_q;
  rq_doorbell_t rq_doorbell_q;

  congestion_t congestion;
  cnp_t cnp;
  charge_t charge;
  turn_t request_turn_wanted, request_turn_allowed, read_turn_wanted, read_turn_allowed;
  target_t over_rate;
  logic cnp_valid, cnp_done, pacing, congestion_idle;
  gap_t gap, request_gap, reply_gap;
  logic gap_found, gap_reported, gap_stayed, gaps_idle, request_gap_valid, request_gap_done;
  logic reply_gap_valid, reply_gap_done, reply_gap_reports;

  gap_queue u_gaps (
    .clk_i, .rst_ni, .idle_o(gaps_idle), .found_i(gap_found), .reported_i(gap_reported), .gap_i(gap),
    .stayed_i(gap_stayed),
    .request_valid_o(request_gap_valid), .request_done_i(request_gap_done), .request_o(request_gap),
    .reply_valid_o(reply_gap_valid), .reply_done_i(reply_gap_done), .reply_reports_o(reply_gap_reports),
    .reply_o(reply_gap)
  );

  requester u_requester (
    .clk_i, .rst_ni, .time_i, .hold_turns_i(hold_transmit), .hold_doorbells_i(hold_receive),
    .fetching_o(fetching), .deciding_o(deciding), .idle_o(requester_idle),
    .deadline_o(deadlines_o[0]), .stats_o(requester_stats),
    .gap_valid_i(request_gap_valid), .gap_done_o(request_gap_done), .gap_i(request_gap),
    .command_valid_i(block_valid.requester), .command_done_o(block_done.requester), .command_i,
    .reply_o(requester_reply), .configure_i(configure),
    .doorbell_valid_i(sq_doorbell_valid_i), .doorbell_ready_o(sq_doorbell_ready_o),
    .doorbell_i(sq_doorbell_i),
    .ack_event_valid_i(ack_event_valid), .ack_event_done_o(ack_event_done),
    .ack_event_qp_i(ack_event_qp), .ack_event_i(ack_event),
    .tx_status_valid_i(request_status_valid), .tx_status_done_o(request_status_done),
    .tx_status_i(tx_status),
    .qp_error_valid_i(qp_error_valid), .qp_error_done_o(qp_error_done), .qp_error_i(qp_error),
    .item_valid_o(request_valid), .item_ready_i(request_ready), .item_o(request),
    .turn_ending_o(turn_ending), .backlog_i(transmit_backlog),
    .pacing_i(pacing), .turn_wanted_o(request_turn_wanted), .turn_allowed_i(request_turn_allowed),
    .over_rate_i(over_rate),
    .epoch_o(request_epoch), .rx_stop_valid_o(rx_stop_valid), .rx_stop_o(rx_stop),
    .issued_write_o(issued_write), .issued_qp_o(issued_qp), .issued_o(issued),
    .issued_read_write_o(issued_read_write), .issued_read_o(issued_read),
    .key_operation_valid_o(key_operation_valid[0]), .key_operation_done_i(key_operation_done[0]),
    .key_operation_o(local_key_operation), .key_result_i(key_result),
    .fence_mark_o(invalidation_mark), .fence_passed_i(receive_fence_passed),
    .old_packets_left_i(old_packets_left),
    .outputs_room_i(completion_room[0] && event_room[0]), .fault_room_i(fault_room[0]),
    .failing_o(failing), .completion_valid_o(completion_valid[0]), .completion_o(completions[0]),
    .event_valid_o(event_valid[0]), .event_o(events[0]),
    .fault_valid_o(fault_valid[0]), .fault_o(faults[0]),
    .read_valid_o(read_valid_o[ReaderSendWqe]),
    .read_ready_i(read_ready_i[ReaderSendWqe]),
    .read_o(read_o[ReaderSendWqe]),
    .read_data_valid_i(read_data_valid_i[ReaderSendWqe]), .read_data_i
  );

  transmitter u_transmitter (
    .clk_i, .rst_ni, .port_i, .flush_i(flush), .idle_o(transmitter_idle),
    .hold_i(hold_transmit), .command_i, .gathering_o(gathering), .backlog_o(transmit_backlog),
    .set_prefix_i(set_prefix),
    .stats_o(transmitter_stats), .fence_mark_i(fence_mark), .fence_passed_o(transmit_fence_passed),
    .request_valid_i(request_valid), .request_ready_o(request_ready), .request_i(request),
    .turn_ending_i(turn_ending),
    .request_epoch_i(request_epoch), .request_status_valid_o(request_status_valid),
    .request_status_done_i(request_status_done),
    .reply_valid_i(reply_valid), .reply_ready_o(reply_ready), .reply_i(reply),
    .reply_epoch_i(reply_epoch), .reply_status_valid_o(reply_status_valid),
    .reply_status_done_i(reply_status_done), .tx_status_o(tx_status),
    .lookup_valid_o(lookup_valid[2]), .lookup_ready_i(lookup_ready[2]), .lookup_o(lookup[2]),
    .entry_i(key_entry),
    .fast_key_i(fast_key), .old_reads_ended_o(old_reads_ended), .old_packets_left_o(old_packets_left),
    .read_valid_o(read_valid_o[ReaderTxTable:ReaderPayload]),
    .read_ready_i(read_ready_i[ReaderTxTable:ReaderPayload]),
    .read_o(read_o[ReaderTxTable:ReaderPayload]),
    .read_data_valid_i(read_data_valid_i[ReaderTxTable:ReaderPayload]), .read_data_i,
    .tx_valid_o, .tx_ready_i, .tx_data_o, .tx_keep_o, .tx_last_o
  );

  receiver u_receiver (
    .clk_i, .rst_ni, .port_i, .hold_i(hold_receive), .flush_i(flush), .busy_o(receiving),
    .idle_o(receiver_idle), .arriving_o(arriving), .stats_o(receiver_stats),
    .time_i, .deadline_o(deadlines_o[1]),
    .gap_found_o(gap_found), .gap_reported_o(gap_reported), .gap_o(gap), .gap_stayed_o(gap_stayed),
    .fence_mark_i(fence_mark || invalidation_mark), .fence_passed_o(receive_fence_passed),
    .crowded_i, .congestion_o(congestion),
    .command_valid_i(block_valid.receiver), .command_done_o(block_done.receiver), .command_i,
    .receive_psn_o(receive_psn), .configure_i(configure), .set_rq_i(set_rq),
    .set_multicast_i(set_multicast), .set_prefix_i(set_prefix),
    .doorbell_valid_i(rq_doorbell_valid_q), .doorbell_i(rq_doorbell_q),
    .rx_stop_valid_i(rx_stop_valid), .rx_stop_i(rx_stop),
    .issued_write_i(issued_write), .issued_qp_i(issued_qp), .issued_i(issued),
    .issued_read_write_i(issued_read_write), .issued_read_i(issued_read),
    .served_write_i(reply_epoch.write), .served_qp_i(reply_epoch.qp), .served_i(served),
    .response_valid_o(response_valid), .response_done_i(response_done), .response_qp_o(response_qp),
    .response_o(response),
    .ack_event_valid_o(ack_event_valid), .ack_event_done_i(ack_event_done),
    .ack_event_qp_o(ack_event_qp), .ack_event_o(ack_event),
    .completion_valid_o(received_valid), .completion_ready_i(completion_room[1] && !flush_waits),
    .completion_o(completions[1]),
    .event_valid_o(event_valid[1]), .event_ready_i(event_room[1]), .event_o(events[1]),
    .fault_room_i(fault_room[1]), .fault_valid_o(fault_valid[1]), .fault_o(faults[1]),
    .lookup_valid_o(lookup_valid[1:0]), .lookup_ready_i(lookup_ready[1:0]), .lookup_o(lookup[1:0]),
    .entry_i(key_entry),
    .key_operation_valid_o(key_operation_valid[1]), .key_operation_done_i(key_operation_done[1]),
    .key_operation_o(remote_key_operation), .key_result_i(key_result),
    .flush_fast_i(fast_key.registered),
    .read_valid_o(read_valid_o[ReaderAheadAtomic:ReaderPrefetch]),
    .read_ready_i(read_ready_i[ReaderAheadAtomic:ReaderPrefetch]),
    .read_o(read_o[ReaderAheadAtomic:ReaderPrefetch]),
    .read_data_valid_i(read_data_valid_i[ReaderAheadAtomic:ReaderPrefetch]), .read_data_i,
    .write_valid_o, .write_ready_i, .write_o, .write_done_i, .write_error_i,
    .rx_valid_i, .rx_ready_o, .rx_data_i, .rx_keep_i, .rx_last_i
  );

  reply_server u_replies (
    .clk_i, .rst_ni, .hold_reads_i(hold_transmit), .reading_o(reading), .acking_o(acking),
    .busy_o(replying), .idle_o(replies_idle), .stats_o(replies_stats), .arriving_i(arriving),
    .gap_valid_i(reply_gap_valid), .gap_done_o(reply_gap_done), .gap_reports_i(reply_gap_reports),
    .gap_i(reply_gap),
    .response_valid_i(response_valid), .response_done_o(response_done), .response_qp_i(response_qp),
    .response_i(response),
    .tx_status_valid_i(reply_status_valid), .tx_status_done_o(reply_status_done),
    .tx_status_i(tx_status),
    .command_valid_i(block_valid.replies), .command_done_o(block_done.replies), .command_i,
    .configure_i(configure),
    .cnp_valid_i(cnp_valid), .cnp_done_o(cnp_done), .cnp_i(cnp),
    .pacing_i(pacing), .turn_wanted_o(read_turn_wanted), .turn_allowed_i(read_turn_allowed),
    .item_valid_o(reply_valid), .item_ready_i(reply_ready), .item_o(reply), .epoch_o(reply_epoch),
    .served_o(served), .qp_error_valid_o(qp_error_valid), .qp_error_done_i(qp_error_done),
    .qp_error_o(qp_error),
    .fault_room_i(fault_room[2]), .fault_valid_o(fault_valid[2]), .fault_o(faults[2])
  );

  always_comb begin
    charge = 'x;
    charge.valid = 1'b0;
    if (pacing && request_ready && request.segment.first) begin
      charge = '{valid: 1'b1, request: 1'b1, qp: request.packet.qp, beats: frame_beats(request.packet.length)};
    end else if (pacing && reply_ready && reply.packet.origin == OriginReadResponse) begin
      charge = '{valid: 1'b1, request: 1'b0, qp: reply.packet.qp, beats: frame_beats(reply.packet.length)};
    end
  end

  congestion_control u_congestion (
    .clk_i, .rst_ni, .time_i, .settings_i(dcqcn_i), .idle_o(congestion_idle),
    .deadline_o(deadlines_o[2]), .arrival_i(congestion), .charge_i(charge),
    .reset_valid_i(configure && command_i.set_state && command_i.state == QpReset),
    .reset_qp_i(qp_t'(command_i.index)),
    .cnp_valid_o(cnp_valid), .cnp_done_i(cnp_done), .cnp_o(cnp), .pacing_o(pacing),
    .request_turn_i(request_turn_wanted), .request_turn_o(request_turn_allowed),
    .read_turn_i(read_turn_wanted), .read_turn_o(read_turn_allowed), .over_rate_o(over_rate)
  );

  assign idle_o = requester_idle && receiver_idle && replies_idle && transmitter_idle && congestion_idle &&
                  gaps_idle && !command_valid_i && !completion_valid_o && !event_valid_o && !fault_valid_o &&
                  !rq_doorbell_valid_q && stats_o == '0;

  // A receive doorbell waits a cycle, so that u_commands sees it coming.
  logic doorbell_clk;

  always_ff @(posedge doorbell_clk) begin
    rq_doorbell_valid_q <= rst_ni && rq_doorbell_valid_i;
    rq_doorbell_q       <= rq_doorbell_i;
  end

  prim_clock_gate u_doorbell_gate (
    .clk_i, .rst_ni, .clk_o(doorbell_clk),
    .enable_i(rq_doorbell_valid_i || rq_doorbell_valid_q)
  );

  always_ff @(posedge clk_i) begin
    stats_o <= rst_ni ? requester_stats | receiver_stats | replies_stats | transmitter_stats : '0;
  end
endmodule
