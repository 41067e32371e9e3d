// The RDMA NIC. No output depends combinationally on an input. While idle_o holds, no input is
// valid and time_i is before deadline_o, the clock may be stopped.
module belfry_nic (
  input  logic         clk_i,
  input  logic         rst_ni,
  input  logic [63:0]  time_i,      // cycles
  output logic         idle_o,
  output logic [63:0]  deadline_o,  // all ones: none

  // Registers and doorbells: AXI4-Lite
  input  logic         s_axil_awvalid_i,
  output logic         s_axil_awready_o,
  input  logic [20:0]  s_axil_awaddr_i,
  input  logic         s_axil_wvalid_i,
  output logic         s_axil_wready_o,
  input  logic [63:0]  s_axil_wdata_i,
  input  logic [7:0]   s_axil_wstrb_i,
  output logic         s_axil_bvalid_o,
  input  logic         s_axil_bready_i,
  output logic [1:0]   s_axil_bresp_o,
  input  logic         s_axil_arvalid_i,
  output logic         s_axil_arready_o,
  input  logic [20:0]  s_axil_araddr_i,
  output logic         s_axil_rvalid_o,
  input  logic         s_axil_rready_i,
  output logic [63:0]  s_axil_rdata_o,
  output logic [1:0]   s_axil_rresp_o,

  // Host memory: AXI4, incrementing bursts of 64-byte beats
  output logic         m_axi_awvalid_o,
  input  logic         m_axi_awready_i,
  output logic [3:0]   m_axi_awid_o,
  output logic [63:0]  m_axi_awaddr_o,
  output logic [7:0]   m_axi_awlen_o,
  output logic [2:0]   m_axi_awsize_o,
  output logic [1:0]   m_axi_awburst_o,
  output logic         m_axi_awuser_o,  // relaxed ordering
  output logic         m_axi_wvalid_o,
  input  logic         m_axi_wready_i,
  output logic [511:0] m_axi_wdata_o,
  output logic [63:0]  m_axi_wstrb_o,
  output logic         m_axi_wlast_o,
  input  logic         m_axi_bvalid_i,
  output logic         m_axi_bready_o,
  input  logic [3:0]   m_axi_bid_i,
  input  logic [1:0]   m_axi_bresp_i,
  output logic         m_axi_arvalid_o,
  input  logic         m_axi_arready_i,
  output logic [3:0]   m_axi_arid_o,
  output logic [63:0]  m_axi_araddr_o,
  output logic [7:0]   m_axi_arlen_o,
  output logic [2:0]   m_axi_arsize_o,
  output logic [1:0]   m_axi_arburst_o,
  input  logic         m_axi_rvalid_i,
  output logic         m_axi_rready_o,
  input  logic [3:0]   m_axi_rid_i,
  input  logic [511:0] m_axi_rdata_i,
  input  logic [1:0]   m_axi_rresp_i,
  input  logic         m_axi_rlast_i,

  // Ethernet frames without FCS: AXI4-Stream
  output logic         tx_tvalid_o,
  input  logic         tx_tready_i,
  output logic [511:0] tx_tdata_o,
  output logic [63:0]  tx_tkeep_o,
  output logic         tx_tlast_o,
  input  logic         rx_tvalid_i,
  output logic         rx_tready_o,
  input  logic [511:0] rx_tdata_i,
  input  logic [63:0]  rx_tkeep_i,
  input  logic         rx_tlast_i,
  input  logic         rx_tuser_i   // with a last beat: the frame is bad
);
  import nic_pkg::*;
  import host_pkg::*;
  import dma_pkg::*;
  import fault_queue_pkg::fault_command_t;
  import mac_pkg::frame_beat_t;

  localparam logic [1:0] Okay = 2'b00;
  localparam logic [1:0] Incrementing = 2'b01;
  localparam logic [2:0] LogBeatBytes = 3'd6;

  logic port_idle, doorbell_idle, command_idle, counters_idle, transport_idle;
  logic cqe_idle, eq_idle, fault_idle, dma_idle, arp_idle, mac_idle, tables_ready;
  logic port_clk, command_clk, cqe_clk, eq_clk;
  logic core_rst_n;  // also a function-level reset, which spares only u_port and u_reset
  cycles_t transport_deadlines[3];
  cycles_t eq_deadline;
  transport_stats_t transport_stats;
  doorbell_stats_t doorbell_stats;
  cq_stats_t cq_stats;
  eq_stats_t eq_stats;
  mac_pkg::mac_stats_t mac_stats;

  // ---- Registers --------------------------------------------------------------------------------
  // A register access waits until the doorbells before it have reached their blocks.

  logic request_valid, request_ready, is_doorbell, doorbell_ready, access_valid_q;
  logic accesses_open, reset_pending, tx_open, rx_open, tx_valid, rx_ready, dma_stop, dma_quiet;
  mmio_t request, access_q;
  logic [63:0] device_data, command_data, counter_data, msix_data, arp_data, network_data;

  axil_port u_port (
    .clk_i(port_clk), .rst_ni, .idle_o(port_idle),
    .awvalid_i(s_axil_awvalid_i), .awready_o(s_axil_awready_o), .awaddr_i(s_axil_awaddr_i[20:3]),
    .wvalid_i(s_axil_wvalid_i), .wready_o(s_axil_wready_o), .wdata_i(s_axil_wdata_i),
    .wstrb_i(s_axil_wstrb_i), .bvalid_o(s_axil_bvalid_o), .bready_i(s_axil_bready_i),
    .arvalid_i(s_axil_arvalid_i), .arready_o(s_axil_arready_o), .araddr_i(s_axil_araddr_i[20:2]),
    .rvalid_o(s_axil_rvalid_o), .rready_i(s_axil_rready_i), .rdata_o(s_axil_rdata_o),
    .request_valid_o(request_valid), .request_ready_i(request_ready), .request_o(request),
    .read_done_i(access_valid_q && !access_q.write),
    .read_data_i(device_data | command_data | counter_data | msix_data | arp_data | network_data)
  );

  assign s_axil_bresp_o = Okay;
  assign s_axil_rresp_o = Okay;
  assign is_doorbell    = request.write && request.address[$clog2(nic_regs_pkg::DoorbellOffset)];
  assign request_ready  = is_doorbell ? doorbell_ready : doorbell_idle && accesses_open;

  always_ff @(posedge command_clk) begin
    access_valid_q <= rst_ni && request_valid && !is_doorbell && doorbell_idle && accesses_open;
    if (request_valid && !is_doorbell) access_q <= request;
  end

  function_reset u_reset (
    .clk_i, .rst_ni, .access_valid_i(access_valid_q), .access_i(access_q),
    .accesses_open_o(accesses_open),
    .tx_valid_i(tx_tvalid_o), .tx_ready_i(tx_tready_i), .tx_last_i(tx_tlast_o), .tx_open_o(tx_open),
    .rx_valid_i(rx_tvalid_i), .rx_ready_i(rx_tready_o), .rx_last_i(rx_tlast_i), .rx_open_o(rx_open),
    .dma_stop_o(dma_stop), .dma_quiet_i(dma_quiet), .pending_o(reset_pending),
    .core_rst_no(core_rst_n)
  );

  assign tx_tvalid_o = tx_valid && tx_open;
  assign rx_tready_o = rx_ready || !rx_open;

  logic port_up, transport_scheme;
  logic [1:0] fatal;
  logic [15:0] pages_before, pages_after;

  device_registers u_registers (
    .clk_i(command_clk), .rst_ni(core_rst_n), .time_i, .port_up_i(port_up), .fatal_i(fatal),
    .reset_pending_i(reset_pending), .tables_ready_o(tables_ready),
    .transport_scheme_o(transport_scheme), .pages_before_o(pages_before), .pages_after_o(pages_after),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(device_data)
  );

  nic_regs_pkg::mac_control_t mac_control;
  nic_regs_pkg::mac_thresholds_t mac_thresholds;
  congestion_pkg::dcqcn_settings_t dcqcn;

  network_registers u_network_registers (
    .clk_i(command_clk), .rst_ni(core_rst_n), .mac_control_o(mac_control),
    .mac_thresholds_o(mac_thresholds), .dcqcn_o(dcqcn),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(network_data)
  );

  // ---- Commands ---------------------------------------------------------------------------------

  logic transport_command_valid, transport_command_done;
  transport_command_t transport_command;
  transport_reply_t transport_reply;
  logic cq_command_valid, cq_command_ready, cq_command_done;
  cq_command_t cq_command;
  cq_reply_t cq_reply;
  logic eq_command_valid, eq_command_ready, eq_command_done;
  eq_command_t eq_command;
  logic fault_command_valid, fault_command_done, fault_command_stale;
  fault_command_t fault_command;
  logic owner_valid, declare_fatal, backlog_almost_full, port_event_valid, port_event_ready;
  logic command_ended, command_failed;
  owner_t owner;
  port_t commanded_port, port;
  logic [3:0] port_event;
  logic [NumEqs-1:0] eq_live;

  command_interface u_command (
    .clk_i(command_clk), .rst_ni(core_rst_n), .idle_o(command_idle),
    .ended_o(command_ended), .failed_o(command_failed),
    .tables_ready_i(tables_ready), .transport_scheme_i(transport_scheme),
    .backlog_almost_full_i(backlog_almost_full), .eq_live_i(eq_live),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(command_data),
    .transport_valid_o(transport_command_valid), .transport_o(transport_command),
    .transport_done_i(transport_command_done), .transport_reply_i(transport_reply),
    .cq_valid_o(cq_command_valid), .cq_ready_i(cq_command_ready), .cq_o(cq_command),
    .cq_done_i(cq_command_done), .cq_reply_i(cq_reply),
    .eq_valid_o(eq_command_valid), .eq_ready_i(eq_command_ready), .eq_o(eq_command),
    .eq_done_i(eq_command_done),
    .fault_valid_o(fault_command_valid), .fault_o(fault_command),
    .fault_done_i(fault_command_done), .fault_stale_i(fault_command_stale),
    .owner_valid_o(owner_valid), .owner_o(owner), .declare_fatal_o(declare_fatal),
    .port_o(commanded_port), .port_up_o(port_up), .port_event_valid_o(port_event_valid),
    .port_event_ready_i(port_event_ready), .port_event_o(port_event)
  );

  always_comb begin
    port             = commanded_port;
    port.ecn_capable = dcqcn.control.enable;
  end

  // ---- Doorbells --------------------------------------------------------------------------------

  logic sq_doorbell_valid, sq_doorbell_ready, rq_doorbell_valid;
  logic cq_doorbell_valid, cq_doorbell_ready, eq_doorbell_valid, eq_doorbell_ready;
  sq_doorbell_t sq_doorbell;
  rq_doorbell_t rq_doorbell;
  cq_doorbell_t cq_doorbell;
  eq_doorbell_t eq_doorbell;

  logic whole_valid, whole_ready;
  logic [7:0] whole_strobe;
  logic [63:0] whole_data;

  doorbell_halves u_halves (
    .clk_i(port_clk), .rst_ni(core_rst_n),
    .valid_i(request_valid && is_doorbell), .ready_o(doorbell_ready),
    .address_i(request.address[19:3]), .strobe_i(request.strobe), .data_i(request.data),
    .valid_o(whole_valid), .ready_i(whole_ready), .strobe_o(whole_strobe), .data_o(whole_data)
  );

  doorbell u_doorbell (
    .clk_i(port_clk), .rst_ni(core_rst_n), .tables_ready_i(tables_ready), .idle_o(doorbell_idle),
    .stats_o(doorbell_stats),
    .write_valid_i(whole_valid), .write_ready_o(whole_ready),
    .write_address_i(request.address[19:3]), .write_strobe_i(whole_strobe),
    .write_data_i(whole_data),
    .owner_valid_i(owner_valid), .owner_i(owner),
    .sq_valid_o(sq_doorbell_valid), .sq_ready_i(sq_doorbell_ready), .sq_o(sq_doorbell),
    .rq_valid_o(rq_doorbell_valid), .rq_o(rq_doorbell),
    .cq_valid_o(cq_doorbell_valid), .cq_ready_i(cq_doorbell_ready), .cq_o(cq_doorbell),
    .eq_valid_o(eq_doorbell_valid), .eq_ready_i(eq_doorbell_ready), .eq_o(eq_doorbell)
  );

  // ---- Transport --------------------------------------------------------------------------------

  logic completion_valid, completion_ready, event_valid, event_ready, fault_valid, fault_ready;
  completion_t completion;
  async_event_t async_event;
  page_fault_t fault;
  logic [NumReaders-1:0] read_valid, read_ready, read_data_valid;
  dma_read_t [NumReaders-1:0] read;
  dma_data_t read_data;
  logic [NumWriters-1:0] write_valid, write_ready, write_done;
  dma_write_t write[NumWriters];
  logic write_error;
  logic frame_valid, frame_ready, frame_last, received_valid, arp_event_valid;
  logic [511:0] frame_data;
  logic [63:0] frame_keep;
  logic incoming_valid, incoming_ready, outgoing_valid, outgoing_ready, crowded;
  frame_beat_t incoming, outgoing;

  transport u_transport (
    .clk_i, .rst_ni(core_rst_n), .time_i, .idle_o(transport_idle), .deadlines_o(transport_deadlines),
    .port_i(port), .stats_o(transport_stats), .dcqcn_i(dcqcn), .crowded_i(crowded),
    .command_valid_i(transport_command_valid), .command_done_o(transport_command_done),
    .command_i(transport_command), .reply_o(transport_reply),
    .sq_doorbell_valid_i(sq_doorbell_valid), .sq_doorbell_ready_o(sq_doorbell_ready),
    .sq_doorbell_i(sq_doorbell),
    .rq_doorbell_valid_i(rq_doorbell_valid), .rq_doorbell_i(rq_doorbell),
    .completion_valid_o(completion_valid), .completion_ready_i(completion_ready),
    .completion_o(completion),
    .event_valid_o(event_valid), .event_ready_i(event_ready), .event_o(async_event),
    .fault_valid_o(fault_valid), .fault_ready_i(fault_ready), .fault_o(fault),
    .read_valid_o(read_valid), .read_ready_i(read_ready), .read_o(read),
    .read_data_valid_i(read_data_valid), .read_data_i(read_data),
    .write_valid_o(write_valid[WriterPayload]), .write_ready_i(write_ready[WriterPayload]),
    .write_o(write[WriterPayload]), .write_done_i(write_done[WriterPayload]),
    .write_error_i(write_error),
    .tx_valid_o(frame_valid), .tx_ready_i(frame_ready), .tx_data_o(frame_data),
    .tx_keep_o(frame_keep), .tx_last_o(frame_last),
    .rx_valid_i(received_valid), .rx_ready_o(incoming_ready), .rx_data_i(incoming.data),
    .rx_keep_i(incoming.keep), .rx_last_i(incoming.last)
  );

  arp_mailbox u_arp (
    .clk_i, .rst_ni(core_rst_n), .idle_o(arp_idle), .port_i(port),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(arp_data),
    .event_valid_o(arp_event_valid), .event_ready_i(port_event_ready && !port_event_valid),
    .transport_valid_i(frame_valid), .transport_ready_o(frame_ready), .transport_data_i(frame_data),
    .transport_keep_i(frame_keep), .transport_last_i(frame_last),
    .tx_valid_o(outgoing_valid), .tx_ready_i(outgoing_ready), .tx_data_o(outgoing.data),
    .tx_keep_o(outgoing.keep), .tx_last_o(outgoing.last),
    .rx_valid_i(incoming_valid), .rx_ready_i(incoming_ready), .rx_data_i(incoming.data),
    .rx_keep_i(incoming.keep), .rx_last_i(incoming.last), .rx_valid_o(received_valid)
  );

  mac_adapter u_mac (
    .clk_i, .rst_ni(core_rst_n), .idle_o(mac_idle), .stats_o(mac_stats), .crowded_o(crowded),
    .control_i(mac_control), .thresholds_i(mac_thresholds), .address_i(port.mac),
    .rx_valid_i(rx_tvalid_i && rx_open), .rx_ready_o(rx_ready),
    .rx_i({rx_tlast_i, rx_tkeep_i, rx_tdata_i}), .rx_bad_i(rx_tuser_i),
    .received_valid_o(incoming_valid), .received_ready_i(incoming_ready), .received_o(incoming),
    .send_valid_i(outgoing_valid), .send_ready_o(outgoing_ready), .send_i(outgoing),
    .tx_valid_o(tx_valid), .tx_ready_i(tx_tready_i && tx_open),
    .tx_o({tx_tlast_o, tx_tkeep_o, tx_tdata_o})
  );

  // ---- Completions, faults and interrupts -------------------------------------------------------

  logic notice_valid, notice_ready, fault_event_room, fault_event_valid, fault_event_ready;
  cq_notice_t notice;
  fault_event_t fault_event;

  cqe_writer u_cqe_writer (
    .clk_i(cqe_clk), .rst_ni(core_rst_n), .time_i, .idle_o(cqe_idle), .stats_o(cq_stats),
    .completion_valid_i(completion_valid), .completion_ready_o(completion_ready),
    .completion_i(completion),
    .doorbell_valid_i(cq_doorbell_valid), .doorbell_ready_o(cq_doorbell_ready),
    .doorbell_i(cq_doorbell),
    .command_valid_i(cq_command_valid), .command_ready_o(cq_command_ready), .command_i(cq_command),
    .reply_o(cq_reply),
    .write_valid_o(write_valid[WriterCqe]), .write_ready_i(write_ready[WriterCqe]),
    .write_o(write[WriterCqe]), .write_done_i(write_done[WriterCqe]), .write_error_i(write_error),
    .notice_valid_o(notice_valid), .notice_ready_i(notice_ready), .notice_o(notice)
  );

  fault_queue u_faults (
    .clk_i(eq_clk), .rst_ni(core_rst_n), .idle_o(fault_idle), .transport_scheme_i(transport_scheme),
    .pages_before_i(pages_before), .pages_after_i(pages_after),
    .fault_valid_i(fault_valid), .fault_ready_o(fault_ready), .fault_i(fault),
    .command_valid_i(fault_command_valid), .command_i(fault_command),
    .command_done_o(fault_command_done), .command_stale_o(fault_command_stale),
    .event_room_i(fault_event_room), .event_valid_o(fault_event_valid),
    .event_ready_i(fault_event_ready), .event_o(fault_event)
  );

  eq_generator u_eq_generator (
    .clk_i(eq_clk), .rst_ni(core_rst_n), .time_i, .idle_o(eq_idle), .deadline_o(eq_deadline),
    .stats_o(eq_stats),
    .live_o(eq_live), .backlog_almost_full_o(backlog_almost_full),
    .declare_fatal_i(declare_fatal), .fatal_o(fatal),
    .notice_valid_i(notice_valid), .notice_ready_o(notice_ready), .notice_i(notice),
    .cq_command_op_i(cq_command.op), .cq_command_eq_i(cq_command.eq),
    .cq_command_moderation_i(cq_command.moderation), .cq_command_done_o(cq_command_done),
    .event_valid_i(event_valid), .event_ready_o(event_ready), .event_i(async_event),
    .port_event_valid_i(port_event_valid || arp_event_valid), .port_event_ready_o(port_event_ready),
    .port_event_i(port_event_valid ? port_event : PortArpReceived),
    .fault_room_o(fault_event_room), .fault_valid_i(fault_event_valid),
    .fault_ready_o(fault_event_ready), .fault_i(fault_event),
    .doorbell_valid_i(eq_doorbell_valid), .doorbell_ready_o(eq_doorbell_ready),
    .doorbell_i(eq_doorbell),
    .command_valid_i(eq_command_valid), .command_ready_o(eq_command_ready), .command_i(eq_command),
    .command_done_o(eq_command_done),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(msix_data),
    .eqe_valid_o(write_valid[WriterEqe]), .eqe_ready_i(write_ready[WriterEqe]),
    .eqe_o(write[WriterEqe]), .eqe_done_i(write_done[WriterEqe]),
    .message_valid_o(write_valid[WriterMsix]), .message_ready_i(write_ready[WriterMsix]),
    .message_o(write[WriterMsix]), .message_done_i(write_done[WriterMsix]),
    .write_error_i(write_error)
  );

  // ---- Host memory ------------------------------------------------------------------------------

  nic_dma u_dma (
    .clk_i, .rst_ni(core_rst_n), .idle_o(dma_idle), .stop_i(dma_stop), .quiet_o(dma_quiet),
    .read_valid_i(read_valid), .read_ready_o(read_ready), .read_i(read),
    .read_data_valid_o(read_data_valid), .read_data_o(read_data),
    .write_valid_i(write_valid), .write_ready_o(write_ready), .write_i(write),
    .write_done_o(write_done), .write_error_o(write_error),
    .awvalid_o(m_axi_awvalid_o), .awready_i(m_axi_awready_i), .awid_o(m_axi_awid_o),
    .awaddr_o(m_axi_awaddr_o), .awlen_o(m_axi_awlen_o), .awuser_o(m_axi_awuser_o),
    .wvalid_o(m_axi_wvalid_o), .wready_i(m_axi_wready_i), .wdata_o(m_axi_wdata_o),
    .wstrb_o(m_axi_wstrb_o), .wlast_o(m_axi_wlast_o),
    .bvalid_i(m_axi_bvalid_i), .bid_i(m_axi_bid_i), .berror_i(m_axi_bresp_i != Okay),
    .arvalid_o(m_axi_arvalid_o), .arready_i(m_axi_arready_i), .arid_o(m_axi_arid_o),
    .araddr_o(m_axi_araddr_o), .arlen_o(m_axi_arlen_o),
    .rvalid_i(m_axi_rvalid_i), .rid_i(m_axi_rid_i), .rdata_i(m_axi_rdata_i),
    .rerror_i(m_axi_rresp_i != Okay), .rlast_i(m_axi_rlast_i)
  );

  assign m_axi_awsize_o  = LogBeatBytes;
  assign m_axi_awburst_o = Incrementing;
  assign m_axi_arsize_o  = LogBeatBytes;
  assign m_axi_arburst_o = Incrementing;
  assign m_axi_bready_o  = 1'b1;
  assign m_axi_rready_o  = 1'b1;

  // Strobes pick the bytes of a register.
  logic unused;
  assign unused = ^{s_axil_awaddr_i[2:0], s_axil_araddr_i[1:0]};

  // ---- Clocks -----------------------------------------------------------------------------------

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_port_gate (
    .clk_i, .rst_ni(core_rst_n), .clk_o(port_clk),
    .enable_i(s_axil_awvalid_i || s_axil_wvalid_i || s_axil_arvalid_i || !port_idle ||
              !doorbell_idle || owner_valid)
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_command_gate (
    .clk_i, .rst_ni(core_rst_n), .clk_o(command_clk),
    .enable_i((request_valid && !is_doorbell) || access_valid_q || !command_idle)
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_cqe_gate (
    .clk_i, .rst_ni(core_rst_n), .clk_o(cqe_clk),
    .enable_i(!cqe_idle || completion_valid || cq_doorbell_valid || cq_command_valid)
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_eq_gate (
    .clk_i, .rst_ni(core_rst_n), .clk_o(eq_clk),
    .enable_i(!eq_idle || !fault_idle || !command_idle || access_valid_q || notice_valid ||
              event_valid || arp_event_valid || eq_doorbell_valid ||
              write_done[WriterMsix:WriterEqe] != '0 || eq_stats != '0 || time_i >= eq_deadline)
  );

  // ---- Counters ---------------------------------------------------------------------------------
  // One line for each counter of nic.rdl: what it grows by in this cycle. The pattern has no
  // default, so a counter that is described but missing here stops the build.

  nic_regs_pkg::counters_increments_t increments;

  assign increments = '{
    tx_frames:              transport_stats.tx_frames,
    tx_bytes:               transport_stats.tx_bytes,
    tx_multicast:           transport_stats.tx_multicast,
    rx_frames:              transport_stats.rx_frames,
    rx_bytes:               transport_stats.rx_bytes,
    rx_multicast:           transport_stats.rx_multicast,
    rx_malformed:           transport_stats.rx_malformed,
    rx_truncated:           transport_stats.rx_truncated,
    rx_misaddressed:        transport_stats.rx_misaddressed,
    rx_bad_icrc:            transport_stats.rx_bad_icrc,
    rx_bad_qp:              transport_stats.rx_bad_qp,
    rx_bad_pkey:            transport_stats.rx_bad_pkey,
    rx_bad_qkey:            transport_stats.rx_bad_qkey,
    rx_unreliable_drops:    transport_stats.rx_unreliable_drops,
    duplicate_requests:     transport_stats.duplicate_requests,
    out_of_sequence:        transport_stats.out_of_sequence,
    stray_responses:        transport_stats.stray_responses,
    sequence_naks_sent:     transport_stats.sequence_naks_sent,
    sequence_naks_received: transport_stats.sequence_naks_received,
    rnr_naks_sent:          transport_stats.rnr_naks_sent,
    rnr_naks_received:      transport_stats.rnr_naks_received,
    implied_naks:           transport_stats.implied_naks,
    ack_timeouts:           transport_stats.ack_timeouts,
    early_resends:          transport_stats.early_resends,
    early_packets:          transport_stats.early_packets,
    early_packets_dropped:  transport_stats.early_packets_dropped,
    gap_reports_sent:       transport_stats.gap_reports_sent,
    gap_reports_received:   transport_stats.gap_reports_received,
    retransmitted_packets:  transport_stats.retransmitted_packets,
    requester_errors:       transport_stats.requester_errors,
    responder_errors:       transport_stats.responder_errors,
    send_wqes:              transport_stats.send_wqes,
    tx_tlb_misses:          transport_stats.tx_tlb_misses,
    rx_tlb_misses:          transport_stats.rx_tlb_misses,
    doorbells:              doorbell_stats.delivered,
    doorbells_malformed:    doorbell_stats.malformed,
    doorbells_foreign:      doorbell_stats.foreign,
    eq_doorbells_ignored:   eq_stats.doorbells_ignored,
    cqes:                   cq_stats.written,
    cqes_dropped:           cq_stats.dropped,
    cq_errors:              eq_stats.cq_errors,
    eqes:                   eq_stats.written,
    eqes_delayed:           eq_stats.delayed,
    eqes_dropped:           eq_stats.dropped,
    interrupts:             eq_stats.interrupts,
    page_faults:            fault_valid && fault_ready,
    stale_resumes:          fault_command_done && !fault_command.cancel && fault_command_stale,
    commands:               command_ended,
    commands_failed:        command_failed,
    rx_overflows:           mac_stats.overflows,
    rx_bad_frames:          mac_stats.bad_frames,
    pauses_sent:            mac_stats.pauses_sent,
    pauses_received:        mac_stats.pauses_received,
    rx_ecn_marked:          transport_stats.rx_ecn_marked,
    cnps_sent:              transport_stats.cnps_sent,
    cnps_received:          transport_stats.cnps_received,
    dma_read_errors:        read_data_valid != '0 && read_data.error,
    dma_write_errors:       write_error
  };

  counters u_counters (
    .clk_i, .rst_ni(core_rst_n), .idle_o(counters_idle), .increments_i(increments),
    .access_valid_i(access_valid_q), .access_i(access_q), .read_data_o(counter_data)
  );

  // ---- Status -----------------------------------------------------------------------------------

  assign idle_o = tables_ready && port_idle && !access_valid_q && doorbell_idle && command_idle &&
                  counters_idle && transport_idle && cqe_idle && eq_idle && fault_idle && dma_idle &&
                  arp_idle && mac_idle;

  // All pairs are compared side by side: in turn, the comparisons would be the NIC's longest path.
  always_comb begin
    cycles_t a, b, c, d;
    logic a_first, b_first;
    a          = transport_deadlines[0];
    b          = transport_deadlines[1];
    c          = transport_deadlines[2];
    d          = eq_deadline;
    a_first    = a < b && a < c && a < d;
    b_first    = b < c && b < d;
    deadline_o = a_first ? a : b_first ? b : c < d ? c : d;
  end
endmodule
