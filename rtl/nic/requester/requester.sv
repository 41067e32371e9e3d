// The send queues: sq_control decides whose WQEs to fetch, send_wqe_loader finds them in what is
// fetched, sq_executor makes packets of them, and sq_completions writes their CQEs.
`include "prim_assert.svh"

module requester
  import mmu_pkg::*;
  import nic_pkg::*;
  import requester_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  cycles_t            time_i,
  output logic               idle_o,
  output cycles_t            deadline_o,
  output transport_stats_t   stats_o,

  // A command that changes a QP: first that QP's turns are held, and then its doorbells and its timer.
  input  logic               hold_turns_i,
  output logic               fetching_o,  // a chunk of that QP is on its way, or being executed
  input  logic               hold_doorbells_i,
  output logic               deciding_o,  // an input or a CQE of that QP is under way

  // Commands, held until done, and the table write that they bring.
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output transport_reply_t   reply_o,
  input  logic               configure_i,

  // Doorbells: a new producer, or an arm by PSN.
  input  logic               doorbell_valid_i,
  output logic               doorbell_ready_o,
  input  sq_doorbell_t       doorbell_i,

  // ACK events from the receiver, held until done.
  input  logic               ack_event_valid_i,
  output logic               ack_event_done_o,
  input  qp_t                ack_event_qp_i,
  input  ack_event_t         ack_event_i,

  // Status from the framer, held until done.
  input  logic               tx_status_valid_i,
  output logic               tx_status_done_o,
  input  tx_status_t         tx_status_i,

  // QP errors from the reply server, held until done.
  input  logic               qp_error_valid_i,
  output logic               qp_error_done_o,
  input  qp_error_t          qp_error_i,

  // Requests that the peer misses, held until done.
  input  logic               gap_valid_i,
  output logic               gap_done_o,
  input  gap_t               gap_i,

  // Packets for the transmitter, a segment at a time, and the epochs that cancel them.
  output logic               item_valid_o,
  input  logic               item_ready_i,
  output tx_item_t           item_o,
  output logic               turn_ending_o,  // beside an item: WQEs must soon be fetched again
  input  logic               backlog_i,  // it has enough to send while WQEs are fetched
  output epoch_update_t      epoch_o,

  // While pacing_i holds, a QP that wants a turn joins its line only once the rate limiter lets it.
  input  logic               pacing_i,
  output turn_t              turn_wanted_o,
  input  turn_t              turn_allowed_i,
  input  target_t            over_rate_i,  // it has run out of credit, and ends its turn

  // The receiver: QPs to stop, and what has been issued. Always taken.
  output logic               rx_stop_valid_o,
  output qp_error_t          rx_stop_o,
  output logic               issued_write_o,
  output qp_t                issued_qp_o,
  output issued_t            issued_o,
  output logic               issued_read_write_o,
  output issued_read_t       issued_read_o,

  // Binds, registrations and local invalidations, held until done. An invalidation then waits for
  // the receiver's fence.
  output logic               key_operation_valid_o,
  input  logic               key_operation_done_i,
  output key_operation_t     key_operation_o,
  input  vendor_error_e      key_result_i,
  output logic               fence_mark_o,
  input  logic               fence_passed_i,
  input  logic               old_packets_left_i,

  // Reports to the host. CQEs and events come only while both have room, and faults likewise.
  input  logic               outputs_room_i,
  output logic               failing_o,  // a pulse, some cycles ahead of each error CQE
  output logic               completion_valid_o,
  output completion_t        completion_o,
  output logic               event_valid_o,
  output async_event_t       event_o,
  input  logic               fault_room_i,
  output logic               fault_valid_o,
  output page_fault_t        fault_o,

  // DMA reads: send WQEs.
  output logic               read_valid_o,
  input  logic               read_ready_i,
  output dma_read_t          read_o,
  input  logic               read_data_valid_i,
  input  dma_data_t          read_data_i
);
  // With one small WQE in each, this many chunks hide the memory latency.
  localparam int Chunks = 32;

  fetch_t fetch;
  chunk_t chunk;
  extent_t extent;
  ring_unit_t unit;
  loaded_wqe_t loaded;
  wqe_sge_t sge;
  report_t report_in, report;
  sq_result_t result;
  target_t turns_target, inputs_target;
  qp_t loading_qp;
  psn_t signaled_psn;
  logic [4:0] sge_slot;
  logic fetch_valid, fetch_ready, chunk_room, chunk_valid, chunk_ready, extent_room, extent_valid;
  logic extent_ready, unit_valid, unit_ready, loaded_valid, loaded_ready, first_sge, loading;
  logic report_in_valid, report_room, report_valid, report_done;
  logic control_idle, executor_idle, executor_moving, loader_moving, configuring, clk;
  logic completions_busy, result_valid, result_room, signaled_valid, signaled_room, signaled_local;
  logic turns_hold_moving, turns_mark, chunks_passed;
  logic inputs_hold_moving, inputs_mark, control_has_target, completions_have_target;
  logic timed_out, resent_early, implied_nak, failed, began;

  sent_packet_t repair;
  logic logs, repair_valid, repair_done;

  sent_log u_sent (
    .clk_i, .rst_ni, .sent_i(logs),
    .packet_i({item_o.packet.qp, item_o.packet.epoch, item_o.packet.psn, item_o.packet.wqe}),
    .gap_valid_i, .gap_done_o, .gap_i,
    .repair_valid_o(repair_valid), .repair_done_i(repair_done), .repair_o(repair)
  );

  sq_control u_control (
    .clk_i, .rst_ni, .time_i, .deadline_o, .idle_o(control_idle),
    .hold_turns_i(turns_target), .hold_doorbells_i, .target_i(inputs_target),
    .has_target_o(control_has_target),
    .doorbell_valid_i, .doorbell_done_o(doorbell_ready_o), .doorbell_i,
    .report_valid_i(report_valid), .report_done_o(report_done), .report_i(report),
    .ack_event_valid_i, .ack_event_done_o, .ack_event_qp_i, .ack_event_i,
    .tx_status_valid_i, .tx_status_done_o, .tx_status_i,
    .qp_error_valid_i, .qp_error_done_o, .qp_error_i,
    .repair_valid_i(repair_valid), .repair_done_o(repair_done), .repair_i(repair),
    .command_valid_i(command_valid_i && !configuring), .command_done_o, .command_i, .reply_o, .configure_i,
    .pacing_i, .turn_wanted_o, .turn_allowed_i,
    .fetch_valid_o(fetch_valid), .fetch_ready_i(fetch_ready), .fetch_o(fetch),
    .epoch_o, .rx_stop_valid_o, .rx_stop_o, .outputs_room_i(result_room && fault_room_i),
    .result_valid_o(result_valid), .result_o(result), .fault_valid_o, .fault_o,
    .timed_out_o(timed_out), .resent_early_o(resent_early), .implied_nak_o(implied_nak), .failed_o(failed)
  );

  ring_reader #(.Requests(Chunks), .Beats(128)) u_reader (
    .clk_i, .rst_ni,
    .request_valid_i(fetch_valid && chunk_room && extent_room),
    .request_ready_o(fetch_ready),
    .request_i      ({fetch.ring, fetch.chunk.position, fetch.unit_count}),
    .unit_valid_o(unit_valid), .unit_ready_i(unit_ready), .unit_o(unit),
    .read_valid_o, .read_ready_i, .read_o, .read_data_valid_i, .read_data_i
  );

  prim_fifo #(.T(chunk_t), .Depth(Chunks)) u_chunks (
    .clk_i(clk), .rst_ni,
    .in_valid_i(fetch_ready), .in_ready_o(chunk_room), .in_i(fetch.chunk),
    .out_valid_o(chunk_valid), .out_ready_i(chunk_ready), .out_o(chunk)
  );

  prim_fifo #(.T(extent_t), .Depth(Chunks)) u_extents (
    .clk_i(clk), .rst_ni,
    .in_valid_i(fetch_ready), .in_ready_o(extent_room),
    .in_i({fetch.chunk.qp, 5'(fetch.chunk.position), fetch.owned, fetch.chunk.restart, fetch.chunk.repair}),
    .out_valid_o(extent_valid), .out_ready_i(extent_ready), .out_o(extent)
  );

  send_wqe_loader u_loader (
    .clk_i(clk), .rst_ni, .moving_o(loader_moving), .busy_o(loading), .qp_o(loading_qp),
    .extent_valid_i(extent_valid), .extent_ready_o(extent_ready), .extent_i(extent),
    .unit_valid_i(unit_valid), .unit_ready_o(unit_ready), .unit_i(unit),
    .loaded_valid_o(loaded_valid), .loaded_ready_i(loaded_ready), .loaded_o(loaded),
    .first_sge_i(first_sge), .sge_slot_i(sge_slot), .sge_o(sge)
  );

  // The chunks in u_chunks that are not bulk, and so may hold a small message; and the repairs.
  logic [$clog2(Chunks):0] contenders_q, repairs_q;
  qp_t contender_q;

  always_ff @(posedge clk) begin
    contenders_q <= contenders_q + $bits(contenders_q)'(fetch_ready && !fetch.chunk.bulk) -
                    $bits(contenders_q)'(chunk_ready && !chunk.bulk);
    if (fetch_ready && !fetch.chunk.bulk) contender_q <= fetch.chunk.qp;
    repairs_q <= repairs_q + $bits(repairs_q)'(fetch_ready && fetch.chunk.repair) -
                 $bits(repairs_q)'(chunk_ready && chunk.repair);
    if (!rst_ni) {contenders_q, repairs_q} <= '0;
  end

  sq_executor u_executor (
    .clk_i(clk), .rst_ni, .idle_o(executor_idle), .moving_o(executor_moving),
    .target_i(turns_target), .contended_i(backlog_i && contenders_q != '0), .contender_i(contender_q),
    .over_rate_i,
    .repair_waits_i(repairs_q != '0), .logs_o(logs),
    .configure_i, .configuring_o(configuring), .command_i, .epoch_i(epoch_o),
    .chunk_valid_i(chunk_valid), .chunk_ready_o(chunk_ready), .chunk_i(chunk),
    .loaded_valid_i(loaded_valid), .loaded_ready_o(loaded_ready), .loaded_i(loaded),
    .first_sge_o(first_sge), .sge_slot_o(sge_slot), .sge_i(sge),
    .item_valid_o, .item_ready_i, .item_o, .turn_ending_o,
    .report_valid_o(report_in_valid), .report_ready_i(report_room), .report_o(report_in),
    .key_operation_valid_o, .key_operation_done_i, .key_operation_o, .key_result_i,
    .fence_mark_o, .fence_passed_i, .old_packets_left_i,
    .issued_write_o, .issued_qp_o, .issued_o, .issued_read_write_o, .issued_read_o,
    .signaled_room_i(signaled_room), .signaled_valid_o(signaled_valid), .signaled_psn_o(signaled_psn),
    .signaled_local_o(signaled_local), .began_o(began)
  );

  prim_fifo #(.T(report_t), .Depth(2)) u_reports (
    .clk_i(clk), .rst_ni,
    .in_valid_i(report_in_valid), .in_ready_o(report_room), .in_i(report_in),
    .out_valid_o(report_valid), .out_ready_i(report_done), .out_o(report)
  );

  assign failing_o = result_valid && result.cqe == CqeError;

  sq_completions u_completions (
    .clk_i, .rst_ni, .busy_o(completions_busy),
    .target_i(inputs_target), .mark_i(inputs_mark), .has_target_o(completions_have_target),
    .select_i(chunk_ready), .select_qp_i(chunk.qp), .room_o(signaled_room),
    .push_i(signaled_valid), .push_psn_i(signaled_psn), .push_local_i(signaled_local),
    .result_valid_i(result_valid), .result_ready_o(result_room), .result_i(result),
    .outputs_room_i, .completion_valid_o, .completion_o, .event_valid_o, .event_o
  );

  // ---- Commands ---------------------------------------------------------------------------------

  qp_hold u_turns_hold (
    .clk_i(clk), .rst_ni, .moving_o(turns_hold_moving), .hold_i(hold_turns_i), .command_i,
    .busy_o(fetching_o), .target_o(turns_target), .mark_o(turns_mark),
    .present_i(!chunks_passed || (fetch_valid && fetch.chunk.qp == turns_target.qp) ||
               (loading && loading_qp == turns_target.qp) ||
               (item_valid_o && item_o.packet.qp == turns_target.qp))
  );

  // From a chunk's fetch to its report: u_chunks, the executor and u_reports.
  queue_fence #(.Depth(Chunks + 3)) u_fence (
    .clk_i(clk), .rst_ni, .enter_i(fetch_ready), .leave_i(report_done),
    .mark_i(turns_mark || (fetch_ready && is_target(turns_target, fetch.chunk.qp))), .passed_o(chunks_passed)
  );

  qp_hold u_inputs_hold (
    .clk_i(clk), .rst_ni, .moving_o(inputs_hold_moving), .hold_i(hold_doorbells_i), .command_i,
    .busy_o(deciding_o), .target_o(inputs_target), .mark_o(inputs_mark),
    .present_i(control_has_target || completions_have_target)
  );

  assign idle_o = control_idle && !chunk_valid && !loading && !loader_moving && executor_idle &&
                  !report_valid && !completions_busy && !turns_hold_moving && !inputs_hold_moving;

  always_comb begin
    stats_o                  = '0;
    stats_o.ack_timeouts     = timed_out;
    stats_o.early_resends    = resent_early;
    stats_o.implied_naks     = implied_nak;
    stats_o.requester_errors = failed;
    stats_o.send_wqes        = began;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(executor_moving || loader_moving || fetch_ready || report_done || turns_hold_moving ||
              inputs_hold_moving)
  );

  `ASSERT(DoorbellsAreHeldAfterTurns_A, !hold_doorbells_i || hold_turns_i)
  `ASSERT(OnlyADrainedQpIsConfigured_A, !configure_i || (hold_doorbells_i && chunks_passed))
endmodule
