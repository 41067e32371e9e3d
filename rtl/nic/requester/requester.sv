// The send queues: sq_control decides whose WQEs to fetch, sq_executor makes packets of them, and
// sq_completions writes their CQEs.
module requester
  import mmu_pkg::*;
  import nic_pkg::*;
  import requester_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  cycles_t            time_i,
  input  logic               hold_turns_i,
  input  logic               hold_doorbells_i,
  output logic               fetching_o,  // a chunk is on its way, or being executed
  output logic               deciding_o,
  output logic               idle_o,
  output cycles_t            deadline_o,
  output transport_stats_t   stats_o,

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

  // Packets for the transmitter, a segment at a time, and the epochs that cancel them.
  output logic               item_valid_o,
  input  logic               item_ready_i,
  output tx_item_t           item_o,
  output epoch_update_t      epoch_o,

  // The receiver: QPs to stop, and what has been issued. Always taken.
  output logic               rx_stop_valid_o,
  output qp_error_t          rx_stop_o,
  output logic               issued_write_o,
  output qp_t                issued_qp_o,
  output issued_t            issued_o,
  output logic               issued_read_write_o,
  output issued_read_t       issued_read_o,

  // Binds and local invalidations, held until done.
  output logic               key_operation_valid_o,
  input  logic               key_operation_done_i,
  output key_operation_t     key_operation_o,
  input  vendor_error_e      key_result_i,

  // Reports to the host. CQEs and events come only while both have room, and faults likewise.
  input  logic               outputs_room_i,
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

  fetch_t fetch_in, fetch;
  chunk_t chunk;
  ring_unit_t unit;
  report_t report_in, report;
  sq_result_t result;
  psn_t signaled_psn;
  logic fetch_in_valid, fetch_room, fetch_valid, fetch_ready;
  logic chunk_room, chunk_valid, chunk_ready, unit_valid, unit_ready;
  logic report_in_valid, report_room, report_valid, report_done;
  logic control_idle, control_fetching, executor_idle, executor_moving, clk;
  logic control_busy, completions_busy, result_valid, result_room, signaled_valid, signaled_room;
  logic timed_out, implied_nak, failed, began;

  sq_control u_control (
    .clk_i, .rst_ni, .time_i, .hold_turns_i, .hold_doorbells_i, .deadline_o,
    .busy_o(control_busy), .fetching_o(control_fetching), .idle_o(control_idle),
    .doorbell_valid_i, .doorbell_done_o(doorbell_ready_o), .doorbell_i,
    .report_valid_i(report_valid), .report_done_o(report_done), .report_i(report),
    .ack_event_valid_i, .ack_event_done_o, .ack_event_qp_i, .ack_event_i,
    .tx_status_valid_i, .tx_status_done_o, .tx_status_i,
    .qp_error_valid_i, .qp_error_done_o, .qp_error_i,
    .command_valid_i, .command_done_o, .command_i, .reply_o, .configure_i,
    .fetch_valid_o(fetch_in_valid), .fetch_room_i(fetch_room), .fetch_o(fetch_in),
    .epoch_o, .rx_stop_valid_o, .rx_stop_o, .outputs_room_i(result_room && fault_room_i),
    .result_valid_o(result_valid), .result_o(result), .fault_valid_o, .fault_o,
    .timed_out_o(timed_out), .implied_nak_o(implied_nak), .failed_o(failed)
  );

  prim_fifo #(.T(fetch_t), .Depth(2)) u_fetches (
    .clk_i(clk), .rst_ni,
    .in_valid_i(fetch_in_valid), .in_ready_o(fetch_room), .in_i(fetch_in),
    .out_valid_o(fetch_valid), .out_ready_i(fetch_ready), .out_o(fetch)
  );

  ring_reader #(.Requests(Chunks), .Beats(128)) u_reader (
    .clk_i, .rst_ni,
    .request_valid_i(fetch_valid && chunk_room),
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

  sq_executor u_executor (
    .clk_i(clk), .rst_ni, .yield_i(hold_turns_i), .idle_o(executor_idle), .configure_i, .command_i,
    .moving_o(executor_moving), .epoch_i(epoch_o),
    .chunk_valid_i(chunk_valid), .chunk_ready_o(chunk_ready), .chunk_i(chunk),
    .unit_valid_i(unit_valid), .unit_ready_o(unit_ready), .unit_i(unit),
    .item_valid_o, .item_ready_i, .item_o,
    .report_valid_o(report_in_valid), .report_ready_i(report_room), .report_o(report_in),
    .key_operation_valid_o, .key_operation_done_i, .key_operation_o, .key_result_i,
    .issued_write_o, .issued_qp_o, .issued_o, .issued_read_write_o, .issued_read_o,
    .signaled_room_i(signaled_room), .signaled_valid_o(signaled_valid), .signaled_psn_o(signaled_psn),
    .began_o(began)
  );

  prim_fifo #(.T(report_t), .Depth(2)) u_reports (
    .clk_i(clk), .rst_ni,
    .in_valid_i(report_in_valid), .in_ready_o(report_room), .in_i(report_in),
    .out_valid_o(report_valid), .out_ready_i(report_done), .out_o(report)
  );

  sq_completions u_completions (
    .clk_i, .rst_ni, .busy_o(completions_busy),
    .select_i(chunk_ready), .select_qp_i(chunk.qp), .room_o(signaled_room),
    .push_i(signaled_valid), .push_psn_i(signaled_psn),
    .result_valid_i(result_valid), .result_ready_o(result_room), .result_i(result),
    .outputs_room_i, .completion_valid_o, .completion_o, .event_valid_o, .event_o
  );

  assign deciding_o = control_busy || completions_busy;
  assign fetching_o = control_fetching || fetch_valid || chunk_valid || !executor_idle || report_valid;
  assign idle_o     = control_idle && !fetching_o && !completions_busy;

  always_comb begin
    stats_o                  = '0;
    stats_o.ack_timeouts     = timed_out;
    stats_o.implied_naks     = implied_nak;
    stats_o.requester_errors = failed;
    stats_o.send_wqes        = began;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(executor_moving || fetch_in_valid || fetch_ready || report_done)
  );
endmodule
