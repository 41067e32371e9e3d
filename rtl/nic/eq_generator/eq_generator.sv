// Everything between a CQE in memory, an asynchronous event or a page fault, and its interrupt:
//
//   notices > cq_notifier > event_backlog > eqe_writer > msix
//        asynchronous events ^        faults ^
`include "prim_assert.svh"

module eq_generator
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_ni,
  input  cycles_t           time_i,
  output logic              idle_o,
  output cycles_t           deadline_o,  // when the first moderation timer ends
  output eq_stats_t         stats_o,

  // Status: levels, but for the pulse of declare_fatal_i
  output logic [NumEqs-1:0] live_o,     // the EQs that exist
  output logic              backlog_almost_full_o,  // refuse commands that cause events
  input  logic              declare_fatal_i,
  output logic [1:0]        fatal_o,    // nic_regs_pkg::FatalCause*

  // Notices from the CQE writer, with the held CQ command. Done pulses once its notice is handled
  input  logic              notice_valid_i,
  output logic              notice_ready_o,
  input  cq_notice_t        notice_i,
  input  cq_op_e            cq_command_op_i,
  input  eq_t               cq_command_eq_i,
  input  moderation_t       cq_command_moderation_i,
  output logic              cq_command_done_o,

  // Asynchronous events for EQ 0, from the transport and from the port
  input  logic              event_valid_i,
  output logic              event_ready_o,
  input  async_event_t      event_i,
  input  logic              port_event_valid_i,
  output logic              port_event_ready_o,
  input  logic [3:0]        port_event_i,  // the subtype

  // Page faults for EQ 1
  output logic              fault_room_o,
  input  logic              fault_valid_i,  // only while fault_room_o holds
  output logic              fault_ready_o,
  input  fault_event_t      fault_i,

  // EQ doorbells: arms, and consumer indices
  input  logic              doorbell_valid_i,
  output logic              doorbell_ready_o,
  input  eq_doorbell_t      doorbell_i,

  // EQ commands: held until done pulses, when no EQE or interrupt is on its way
  input  logic              command_valid_i,
  output logic              command_ready_o,
  input  eq_command_t       command_i,
  output logic              command_done_o,

  // Register accesses: one cycle each. The data is zero unless the register is one of MSI-X's
  input  logic              access_valid_i,
  input  mmio_t             access_i,
  output logic [63:0]       read_data_o,

  // EQE writes: one beat each. Their responses come in order, as pulses of eqe_done_i
  output logic              eqe_valid_o,
  input  logic              eqe_ready_i,
  output dma_write_t        eqe_o,
  input  logic              eqe_done_i,

  // MSI-X messages: likewise. write_error_i goes with either kind of response
  output logic              message_valid_o,
  input  logic              message_ready_i,
  output dma_write_t        message_o,
  input  logic              message_done_i,
  input  logic              write_error_i
);
  localparam resource_t PortNumber = 1;

  logic notifier_idle, backlog_idle, writer_idle, msix_idle;
  logic cq_event_valid, cq_event_ready;
  eq_event_t cq_event;

  cq_notifier u_notifier (
    .clk_i, .rst_ni, .time_i, .idle_o(notifier_idle), .deadline_o,
    .notice_valid_i, .notice_ready_o, .notice_i,
    .command_op_i(cq_command_op_i), .command_eq_i(cq_command_eq_i),
    .command_moderation_i(cq_command_moderation_i), .command_done_o(cq_command_done_o),
    .event_valid_o(cq_event_valid), .event_ready_i(cq_event_ready), .event_o(cq_event)
  );

  // Asynchronous events go first, so that a test EQE follows those raised before it.
  logic fatal_pending_q, merged_valid, merged_ready;
  eq_event_t merged;

  always_comb begin
    if (fatal_pending_q) begin
      merged = '{eq: AsyncEq, kind: EventDeviceFatal, subtype: 4'(fatal_o), resource: '0};
    end else if (event_valid_i) begin
      merged = '{eq: AsyncEq, kind: event_i.kind, subtype: 4'(event_i.subtype),
                 resource: resource_t'(event_i.resource)};
    end else if (port_event_valid_i) begin
      merged = '{eq: AsyncEq, kind: EventPortChange, subtype: port_event_i, resource: PortNumber};
    end else begin
      merged = cq_event;
    end
  end

  assign merged_valid       = fatal_pending_q || event_valid_i || port_event_valid_i || cq_event_valid;
  assign event_ready_o      = merged_ready && !fatal_pending_q;
  assign port_event_ready_o = event_ready_o && !event_valid_i;
  assign cq_event_ready     = port_event_ready_o && !port_event_valid_i;

  logic [NumEqs-1:0] room;
  logic settled, next_valid, next_ready;
  eq_event_t next;

  event_backlog u_backlog (
    .clk_i, .rst_ni, .idle_o(backlog_idle), .settled_o(settled), .almost_full_o(backlog_almost_full_o),
    .delayed_o(stats_o.delayed),
    .in_valid_i(merged_valid), .in_ready_o(merged_ready), .in_i(merged),
    .room_i(room), .out_valid_o(next_valid), .out_ready_i(next_ready), .out_o(next)
  );

  logic interrupt_valid, writer_done, finishing_q;
  vector_t interrupt;

  assign fault_room_o = live_o[FaultEq] && room[FaultEq];

  eqe_writer u_writer (
    .clk_i, .rst_ni, .idle_o(writer_idle), .live_o, .room_o(room),
    .event_valid_i(next_valid), .event_ready_o(next_ready), .event_i(next),
    .fault_valid_i, .fault_ready_o, .fault_i,
    .doorbell_valid_i, .doorbell_ready_o, .doorbell_i,
    .command_valid_i, .command_ready_o, .command_i, .command_done_o(writer_done),
    .write_valid_o(eqe_valid_o), .write_ready_i(eqe_ready_i), .write_o(eqe_o),
    .write_done_i(eqe_done_i),
    .interrupt_valid_o(interrupt_valid), .interrupt_o(interrupt),
    .dropped_o(stats_o.dropped), .doorbell_ignored_o(stats_o.doorbells_ignored)
  );

  msix u_msix (
    .clk_i, .rst_ni, .idle_o(msix_idle),
    .request_valid_i(interrupt_valid), .request_i(interrupt),
    .access_valid_i, .access_i, .read_data_o,
    .write_valid_o(message_valid_o), .write_ready_i(message_ready_i), .write_o(message_o),
    .write_done_i(message_done_i)
  );

  // A destroyed EQ leaves no event on the backlog, and no interrupt on its way.
  logic finished;
  assign finished = finishing_q && settled && msix_idle;

  logic [1:0] cause;

  always_comb begin
    cause = declare_fatal_i ? nic_regs_pkg::FatalCauseDeclared : nic_regs_pkg::FatalCauseNone;
    if (write_error_i && message_done_i) cause = nic_regs_pkg::FatalCauseInterruptWrite;
    if (write_error_i && eqe_done_i) cause = nic_regs_pkg::FatalCauseEqeWrite;
  end

  always_ff @(posedge clk_i) begin
    finishing_q    <= writer_done || (finishing_q && !finished);
    command_done_o <= rst_ni && finished;
    if (merged_ready) fatal_pending_q <= 1'b0;
    if (fatal_o == nic_regs_pkg::FatalCauseNone && cause != nic_regs_pkg::FatalCauseNone) begin
      fatal_o         <= cause;
      fatal_pending_q <= 1'b1;
    end
    if (!rst_ni) begin
      finishing_q     <= 1'b0;
      fatal_o         <= nic_regs_pkg::FatalCauseNone;
      fatal_pending_q <= 1'b0;
    end
  end

  assign stats_o.cq_errors  = cq_event_valid && cq_event_ready && cq_event.kind == EventCqError;
  assign stats_o.written    = eqe_done_i && !write_error_i;
  assign stats_o.interrupts = message_done_i && !write_error_i;
  assign idle_o             = notifier_idle && backlog_idle && writer_idle && msix_idle &&
                              !(finishing_q || command_done_o);

  `ASSERT(FaultHasRoom_A, !(fault_valid_i && fault_ready_o) || fault_room_o)
  `ASSERT(OneResponseAtATime_A, !(eqe_done_i && message_done_i))
  `ASSERT(OnlyFaultsReachTheFaultEq_A, !next_valid || next.eq != FaultEq)
endmodule
