// The receiver, with the key table that it looks into.
module receiver_bench_top
  import mmu_pkg::*;
  import nic_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  port_t              port_i,
  input  logic               flush_i,
  input  cycles_t            time_i,
  output logic               idle_o,
  output cycles_t            deadline_o,
  output logic               arriving_o,
  output transport_stats_t   stats_o,

  input  logic               fence_mark_i,
  output logic               fence_passed_o,

  input  logic               hold_i,
  output logic               busy_o,

  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output psn_t               receive_psn_o,
  input  logic               configure_i,
  input  logic               set_rq_i,
  input  logic               set_multicast_i,
  input  logic               set_prefix_i,

  input  logic               doorbell_valid_i,
  input  rq_doorbell_t       doorbell_i,

  input  logic               rx_stop_valid_i,
  input  qp_error_t          rx_stop_i,

  input  logic               issued_write_i,
  input  qp_t                issued_qp_i,
  input  issued_t            issued_i,
  input  logic               issued_read_write_i,
  input  issued_read_t       issued_read_i,

  input  logic               served_write_i,
  input  qp_t                served_qp_i,
  input  read_count_t        served_i,

  output logic               response_valid_o,
  input  logic               response_done_i,
  output qp_t                response_qp_o,
  output pending_response_t  response_o,

  output logic               ack_event_valid_o,
  input  logic               ack_event_done_i,
  output qp_t                ack_event_qp_o,
  output ack_event_t         ack_event_o,

  output logic               gap_found_o,
  output logic               gap_reported_o,
  output gap_t               gap_o,
  output logic               gap_stayed_o,

  output logic               completion_valid_o,
  input  logic               completion_ready_i,
  output completion_t        completion_o,
  output logic               event_valid_o,
  input  logic               event_ready_i,
  output async_event_t       event_o,
  input  logic               fault_room_i,
  output logic               fault_valid_o,
  output page_fault_t        fault_o,

  input  logic               key_command_valid_i,
  output logic               key_command_done_o,

  output logic [5:0]         read_valid_o,
  input  logic [5:0]         read_ready_i,
  output dma_read_t [5:0]    read_o,
  input  logic [5:0]         read_data_valid_i,
  input  dma_data_t          read_data_i,
  output logic               write_valid_o,
  input  logic               write_ready_i,
  output dma_write_t         write_o,
  input  logic               write_done_i,
  input  logic               write_error_i,

  input  logic               rx_valid_i,
  output logic               rx_ready_o,
  input  beat_t              rx_data_i,
  input  logic [63:0]        rx_keep_i,
  input  logic               rx_last_i
);
  logic [2:0] lookup_valid, lookup_ready;
  key_index_t [2:0] lookup;
  key_entry_t entry_i;
  key_operation_t key_operation_o;
  vendor_error_e key_result_i;
  logic key_operation_valid_o;
  logic [1:0] operation_done;

  assign {lookup_valid[2], lookup[2]} = '0;

  congestion_t congestion;
  logic unused_congestion;
  assign unused_congestion = ^congestion;

  receiver u_receiver (
    .lookup_valid_o(lookup_valid[1:0]), .lookup_ready_i(lookup_ready[1:0]), .lookup_o(lookup[1:0]),
    .key_operation_done_i(operation_done[1]), .flush_fast_i(1'b0),
    .crowded_i(1'b0), .congestion_o(congestion), .*
  );

  key_table u_keys (
    .clk_i, .rst_ni,
    .lookup_valid_i(lookup_valid), .lookup_ready_o(lookup_ready), .lookup_i(lookup), .entry_o(entry_i),
    .operation_valid_i({key_operation_valid_o, 1'b0}), .operation_done_o(operation_done),
    .local_operation_i('0), .remote_operation_i(key_operation_o), .operation_result_o(key_result_i),
    .command_valid_i(key_command_valid_i), .command_done_o(key_command_done_o), .command_i,
    .command_busy_o(), .fast_key_o(), .old_reads_ended_i(1'b1), .old_packets_left_i(1'b1)
  );
endmodule
