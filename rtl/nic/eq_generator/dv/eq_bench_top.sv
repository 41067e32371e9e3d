// The EQ generator behind the CQE writer, so that a bench can race arms and polls against real CQEs.
module eq_bench_top
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic         clk_i, rst_ni,
  input  cycles_t      time_i,
  output logic         idle_o, backlog_almost_full_o,
  output cycles_t      deadline_o,
  output eq_stats_t    stats_o,
  output logic [1:0]   fatal_o,

  // The CQE writer's completions, doorbells and commands
  input  logic         completion_valid_i, doorbell_valid_i, command_valid_i,
  output logic         completion_ready_o, doorbell_ready_o, command_ready_o, command_done_o,
  input  completion_t  completion_i,
  input  cq_doorbell_t doorbell_i,
  input  cq_command_t  command_i,
  output cq_reply_t    reply_o,

  // The EQ generator's events, faults, doorbells, commands and registers
  input  logic         event_valid_i, fault_valid_i, eq_doorbell_valid_i, eq_command_valid_i,
  output logic         event_ready_o, fault_ready_o, eq_doorbell_ready_o, eq_command_ready_o,
  output logic         fault_room_o, eq_command_done_o,
  input  async_event_t event_i,
  input  fault_event_t fault_i,
  input  eq_doorbell_t eq_doorbell_i,
  input  eq_command_t  eq_command_i,
  input  logic         access_valid_i,
  input  mmio_t        access_i,
  output logic [63:0]  read_data_o,

  // DMA writes: CQEs, EQEs and MSI-X messages
  output logic         write_valid_o, eqe_valid_o, message_valid_o,
  input  logic         write_ready_i, eqe_ready_i, message_ready_i,
  output dma_write_t   write_o, eqe_o, message_o,
  input  logic         write_done_i, eqe_done_i, message_done_i, write_error_i
);
  logic writer_idle, generator_idle, notice_valid, notice_ready;
  cq_notice_t notice;

  cqe_writer u_cqe_writer (
    .idle_o(writer_idle), .stats_o(),
    .notice_valid_o(notice_valid), .notice_ready_i(notice_ready), .notice_o(notice), .*
  );

  eq_generator u_eq_generator (
    .idle_o(generator_idle), .live_o(), .declare_fatal_i(1'b0),
    .notice_valid_i(notice_valid), .notice_ready_o(notice_ready), .notice_i(notice),
    .cq_command_op_i(command_i.op), .cq_command_eq_i(command_i.eq),
    .cq_command_moderation_i(command_i.moderation), .cq_command_done_o(command_done_o),
    .port_event_valid_i(1'b0), .port_event_ready_o(), .port_event_i('0),
    .doorbell_valid_i(eq_doorbell_valid_i), .doorbell_ready_o(eq_doorbell_ready_o),
    .doorbell_i(eq_doorbell_i),
    .command_valid_i(eq_command_valid_i), .command_ready_o(eq_command_ready_o),
    .command_i(eq_command_i), .command_done_o(eq_command_done_o), .*
  );

  assign idle_o = writer_idle && generator_idle && !access_valid_i;
endmodule
