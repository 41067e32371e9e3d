// The NTB switch, with a frame bridge for the NIC of each of its NumPorts hosts. Index n of every
// array is host n, which is in partition n on IDT port 0, 2, 4, 6, 8 or 12. No output depends
// combinationally on an input. While idle_o holds, no input is valid and link_up_i is steady, the
// clock may be stopped. An absent host has link_up_i and its valids low and its readies high.
module belfry_switch
  import ntb_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,

  // Links and INTx: nothing crosses to or from a port whose link is down, but its host still
  // reaches the registers.
  input  ports_t       link_up_i,
  output ports_t       intx_o,

  // Packets from each host, one beat each: 1 to 64 bytes at any address, data from bit 0 up.
  //   kind 0, 1  memory write, read   address: a bus address in one of the BARs
  //   kind 2, 3  config write, read   address: offset in the NT function; 4 bytes, or 1 or 2
  //   kind 4, 5  bridge write, read   address: offset in the bridge's registers, 4 bytes
  //   kind 6, 7  completion with data, Unsupported Request
  // A request's id is its PCI requester id; a completion repeats the id of the read that it
  // answers. A host has one read open at a time.
  input  ports_t       host_in_valid_i,
  output ports_t       host_in_ready_o,
  input  logic [2:0]   host_in_kind_i    [NumPorts],
  input  logic [15:0]  host_in_id_i      [NumPorts],
  input  logic [63:0]  host_in_address_i [NumPorts],
  input  logic [6:0]   host_in_length_i  [NumPorts],
  input  logic [511:0] host_in_data_i    [NumPorts],

  // Packets to each host: memory writes (MSI is one), memory reads and completions.
  output ports_t       host_out_valid_o,
  input  ports_t       host_out_ready_i,
  output logic [2:0]   host_out_kind_o    [NumPorts],
  output logic [15:0]  host_out_id_o      [NumPorts],
  output logic [63:0]  host_out_address_o [NumPorts],
  output logic [6:0]   host_out_length_o  [NumPorts],
  output logic [511:0] host_out_data_o    [NumPorts],

  // Frames that each NIC sends, and that it receives: AXI4-Stream
  input  ports_t       nic_tx_tvalid_i,
  output ports_t       nic_tx_tready_o,
  input  logic [511:0] nic_tx_tdata_i [NumPorts],
  input  logic [63:0]  nic_tx_tkeep_i [NumPorts],
  input  ports_t       nic_tx_tlast_i,
  output ports_t       nic_rx_tvalid_o,
  input  ports_t       nic_rx_tready_i,
  output logic [511:0] nic_rx_tdata_o [NumPorts],
  output logic [63:0]  nic_rx_tkeep_o [NumPorts],
  output ports_t       nic_rx_tlast_o,

  // Each NIC's Ethernet side, for addresses that are not on the switch. Unused: tie tready high.
  output ports_t       eth_tx_tvalid_o,
  input  ports_t       eth_tx_tready_i,
  output logic [511:0] eth_tx_tdata_o [NumPorts],
  output logic [63:0]  eth_tx_tkeep_o [NumPorts],
  output ports_t       eth_tx_tlast_o,
  input  ports_t       eth_rx_tvalid_i,
  output ports_t       eth_rx_tready_o,
  input  logic [511:0] eth_rx_tdata_i [NumPorts],
  input  logic [63:0]  eth_rx_tkeep_i [NumPorts],
  input  ports_t       eth_rx_tlast_i
);
  import ntb_bridge_pkg::*;
  import ntb_fabric_pkg::*;
  import ntb_window_pkg::*;

  if (NumPorts < 2 || NumPorts > 6) begin : gen_bad_ports
    $error("%m: NumPorts must be 2 to 6");
  end

  // The registers share a clock gate. Each port has one for its ingress and one for its egress.
  logic control_clk, control_idle;
  ports_t link_up, function_idle, searching, counting, in_idle, out_idle, in_enable, out_enable;

  prim_clock_gate u_control_gate (
    .clk_i, .rst_ni, .clk_o(control_clk),
    .enable_i(!control_idle || (searching | counting | host_in_valid_i | link_up_i ^ link_up) != '0)
  );

  // Tables clear themselves: all of them after power-up, and a function's own after its reset.
  clear_t clear_q, clear_all;
  ports_t reset_starts, resetting_q;
  logic powering_up_q;

  assign clear_all = '{active: powering_up_q, index: clear_q.index};

  always_ff @(posedge control_clk) begin
    if (clear_q.active) clear_q <= clear_q + 1'b1;  // the carry ends it
    if (clear_q.index == '1) {powering_up_q, resetting_q} <= '0;
    if (reset_starts != '0 || !rst_ni) begin
      clear_q       <= '{active: 1'b1, index: '0};
      resetting_q   <= rst_ni ? reset_starts : '1;
      powering_up_q <= !rst_ni;
    end
  end

  // ---- Registers that span the functions --------------------------------------------------------

  ports_t request_valid, done, valid, bus_master;
  ports_t doorbell_interrupt, message_interrupt, switch_event;
  access_t request[NumPorts], access[NumPorts], global_access;
  requester_t requester[NumPorts];
  logic [17:0] global_address[NumPorts];
  logic [6:0] mapping_entry[NumPorts];
  word_t reply[NumPorts], read_data[NumPorts];
  word_t [NumPorts-1:0] doorbell_data, message_data;
  word_t doorbell_global_data, message_global_data, event_global_data, mapping_global_data;
  logic global_valid, message_idle, event_idle, mapping_idle;
  mapping_t mapping;

  ntb_register_bus u_register_bus (
    .clk_i(control_clk), .rst_ni, .hold_i(clear_q.active), .request_valid_i(request_valid),
    .request_i(request), .requester_i(requester),
    .global_address_i(global_address), .mapping_entry_i(mapping_entry),
    .done_o(done), .reply_o(reply), .valid_o(valid), .access_o(access), .read_data_i(read_data),
    .global_valid_o(global_valid), .global_o(global_access),
    .global_read_data_i(doorbell_global_data | message_global_data | event_global_data |
                        mapping_global_data)
  );

  ntb_doorbell u_doorbell (
    .clk_i(control_clk), .rst_ni, .valid_i(valid), .access_i(access), .read_data_o(doorbell_data),
    .global_valid_i(global_valid), .global_i(global_access),
    .global_read_data_o(doorbell_global_data), .interrupt_o(doorbell_interrupt)
  );

  ntb_message u_message (
    .clk_i(control_clk), .rst_ni, .idle_o(message_idle), .valid_i(valid), .access_i(access),
    .read_data_o(message_data), .global_valid_i(global_valid), .global_i(global_access),
    .global_read_data_o(message_global_data), .interrupt_o(message_interrupt)
  );

  ntb_event u_event (
    .clk_i(control_clk), .rst_ni, .idle_o(event_idle), .link_up_i, .link_up_o(link_up),
    .valid_i(valid), .access_i(access), .global_valid_i(global_valid), .global_i(global_access),
    .global_read_data_o(event_global_data), .event_o(switch_event)
  );

  ntb_mapping u_mapping (
    .clk_i(control_clk), .rst_ni, .idle_o(mapping_idle), .clear_i(clear_all),
    .global_valid_i(global_valid), .global_i(global_access),
    .global_read_data_o(mapping_global_data), .searching_i(searching), .mapping_o(mapping)
  );

  // ---- Ports and the crossbar -------------------------------------------------------------------

  ports_t [NumPorts-1:0] target, last, sent;
  // Whatever an index selects exists, so a simulator checks no bounds.
  localparam int Indices = 2 ** $bits(index_t);
  header_t header[Indices];
  beat_t beat[Indices];
  source_t [NumPorts-1:0] source;
  ports_t reply_valid, reply_ready, msi_valid, msi_ready, egress_ready, transfer, host_valid;
  ports_t ethernet_valid, ethernet_last, ethernet_ready;
  logic crossbar_idle;

  ntb_crossbar u_crossbar (
    .clk_i, .rst_ni, .idle_o(crossbar_idle), .valid_i(target), .last_i(last), .ready_o(sent),
    .reply_valid_i(reply_valid), .reply_ready_o(reply_ready), .msi_valid_i(msi_valid),
    .msi_ready_o(msi_ready), .ethernet_valid_i(ethernet_valid), .ethernet_last_i(ethernet_last),
    .ethernet_ready_o(ethernet_ready), .egress_ready_i(egress_ready), .transfer_o(transfer),
    .source_o(source)
  );

  for (genvar p = NumPorts; p < Indices; p++) begin : gen_absent
    assign header[p] = '0;
    assign beat[p]   = '0;
  end

  assign control_idle = !clear_q.active && message_idle && event_idle && mapping_idle &&
                        function_idle == '1;
  assign idle_o       = control_idle && crossbar_idle && (in_idle & out_idle) == '1;
  assign in_enable    = ~in_idle | nic_tx_tvalid_i | host_valid | {NumPorts{mapping.changed}};
  assign out_enable   = ~out_idle | eth_rx_tvalid_i | transfer;

  assign eth_rx_tready_o = ~ethernet_valid | ethernet_ready;

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    word_t config_data, interrupt_data, bars_data, lookup_data, refusals_data, bridge_data;
    logic in_clk, out_clk, interrupt_idle, host_idle, bridge_idle, ingress_idle;

    assign read_data[p] = config_data | interrupt_data | bars_data | lookup_data | refusals_data |
                          bridge_data | doorbell_data[p] | message_data[p];
    assign function_idle[p] = interrupt_idle && host_idle;
    assign in_idle[p]       = bridge_idle && ingress_idle;

    prim_clock_gate u_in_gate (.clk_i, .rst_ni, .enable_i(in_enable[p]), .clk_o(in_clk));
    prim_clock_gate u_out_gate (.clk_i, .rst_ni, .enable_i(out_enable[p]), .clk_o(out_clk));

    // The NT function
    control_t control;
    addr_t msi_address;
    logic [15:0] msi_data;
    bar_t [5:0] bars;
    lut_index_t lookup_index;
    lut_target_t lookup_target;
    addr_t lookup_base;
    logic refused;
    refusal_t refusal;

    // The interrupt is reset a cycle before the rest, since the crossbar may yet send one MSI.
    logic function_rst_n;

    assign bus_master[p]   = control.bus_master;
    assign reset_starts[p] = resets_function(valid[p], access[p]);
    assign function_rst_n  = rst_ni && !resetting_q[p];

    ntb_config #(.Index(p)) u_config (
      .clk_i(control_clk), .rst_ni(function_rst_n), .link_up_i(link_up[p]), .valid_i(valid[p]),
      .access_i(access[p]), .read_data_o(config_data), .control_o(control),
      .msi_address_o(msi_address), .msi_data_o(msi_data), .global_address_o(global_address[p]),
      .mapping_entry_o(mapping_entry[p])
    );

    ntb_interrupt u_interrupt (
      .clk_i(control_clk), .rst_ni(function_rst_n && !reset_starts[p]), .idle_o(interrupt_idle),
      .valid_i(valid[p]),
      .access_i(access[p]), .read_data_o(interrupt_data), .message_i(message_interrupt[p]),
      .doorbell_i(doorbell_interrupt[p]), .event_i(switch_event[p]),
      .msi_enable_i(control.msi_enable), .bus_master_i(control.bus_master),
      .intx_disable_i(control.intx_disable), .intx_o(intx_o[p]), .msi_valid_o(msi_valid[p]),
      .msi_ready_i(msi_ready[p])
    );

    ntb_bars u_bars (
      .clk_i(control_clk), .rst_ni(function_rst_n), .valid_i(valid[p]), .access_i(access[p]),
      .read_data_o(bars_data), .bars_o(bars)
    );

    ntb_lookup u_lookup (
      .clk_i(control_clk), .rst_ni(function_rst_n),
      .clear_i('{active: resetting_q[p], index: clear_q.index}), .valid_i(valid[p]), .access_i(access[p]),
      .read_data_o(lookup_data), .index_i(lookup_index), .base_o(lookup_base),
      .target_o(lookup_target)
    );

    ntb_refusals u_refusals (
      .clk_i(control_clk), .clear_i(clear_all), .valid_i(valid[p]), .access_i(access[p]),
      .read_data_o(refusals_data), .refused_i(refused), .refusal_i(refusal)
    );

    // The frame bridge
    mac_t mac;
    requester_t bridge_requester;
    logic flood, bridge_valid, bridge_ready, loopback;
    aperture_t aperture;
    route_t [NumRoutes-1:0] routes;
    logic [NumRoutes-1:0] dropped;
    addr_t bridge_window;
    beat_t bridge_beat;

    ntb_bridge_registers u_bridge_registers (
      .clk_i(control_clk), .rst_ni, .valid_i(valid[p]), .access_i(access[p]),
      .read_data_o(bridge_data), .mac_o(mac), .requester_o(bridge_requester), .flood_o(flood),
      .aperture_o(aperture), .routes_o(routes), .dropped_i(dropped)
    );

    ntb_bridge u_bridge (
      .clk_i(in_clk), .rst_ni, .idle_o(bridge_idle), .mac_i(mac), .flood_i(flood),
      .routes_i(routes), .dropped_o(dropped), .nic_tvalid_i(nic_tx_tvalid_i[p]),
      .nic_tready_o(nic_tx_tready_o[p]), .nic_tdata_i(nic_tx_tdata_i[p]),
      .nic_tkeep_i(nic_tx_tkeep_i[p]), .nic_tlast_i(nic_tx_tlast_i[p]), .beat_o(bridge_beat),
      .valid_o(bridge_valid), .ready_i(bridge_ready), .loopback_o(loopback),
      .window_o(bridge_window), .ethernet_valid_o(eth_tx_tvalid_o[p]),
      .ethernet_ready_i(eth_tx_tready_i[p])
    );

    assign eth_tx_tdata_o[p] = bridge_beat.data;
    assign eth_tx_tkeep_o[p] = bridge_beat.keep;
    assign eth_tx_tlast_o[p] = bridge_beat.last;

    // Ingress and egress
    logic host_ready, host_in_flight, window_valid, window_ready, mapped, decoded_valid;
    request_t host_request, window_request;
    decoded_t decoded;
    addr_t translated;
    ports_t checked_target;
    logic target_valid, target_next, last_beat;
    logic [511:0] host_data;
    word_t reply_data;
    logic [3:0] reply_keep;
    requester_t read_id;
    index_t sender;

    assign sender       = index_t'(source[p]);
    assign requester[p] = host_request.id;
    assign last[p]      = {NumPorts{last_beat}};
    assign counting[p]  = refused || dropped != '0;

    ntb_host_port u_host_port (
      .clk_i(control_clk), .rst_ni, .idle_o(host_idle), .enable_i(!powering_up_q),
      .memory_enable_i(control.memory_enable), .bar0_setup_i(bars[0].setup),
      .bar0_base_i({bars[1].base, bars[0].base}), .in_valid_i(host_in_valid_i[p]),
      .in_ready_o(host_in_ready_o[p]), .in_kind_i(host_in_kind_i[p]), .in_id_i(host_in_id_i[p]),
      .in_address_i(host_in_address_i[p]), .in_length_i(host_in_length_i[p]),
      .in_data_i(host_in_data_i[p]), .ingress_valid_o(host_valid[p]), .ingress_ready_i(host_ready),
      .request_o(host_request), .data_o(host_data), .in_flight_i(host_in_flight),
      .access_valid_o(request_valid[p]), .access_o(request[p]), .access_done_i(done[p]),
      .access_data_i(reply[p]), .reply_valid_o(reply_valid[p]), .reply_ready_i(reply_ready[p]),
      .reply_o(reply_data), .reply_keep_o(reply_keep), .read_id_o(read_id)
    );

    ntb_ingress #(.Index(p)) u_ingress (
      .clk_i(in_clk), .rst_ni, .idle_o(ingress_idle), .host_valid_i(host_valid[p]),
      .host_ready_o(host_ready), .host_request_i(host_request), .host_data_i(host_data),
      .host_in_flight_o(host_in_flight), .bridge_valid_i(bridge_valid),
      .bridge_ready_o(bridge_ready), .bridge_loopback_i(loopback),
      .bridge_requester_i(bridge_requester), .bridge_window_i(bridge_window),
      .bridge_beat_i(bridge_beat), .skip_mapping_i(control.skip_mapping), .mapping_i(mapping),
      .searching_o(searching[p]), .request_valid_o(window_valid), .request_ready_i(window_ready),
      .request_o(window_request), .mapped_o(mapped), .target_valid_i(target_valid),
      .target_next_o(target_next), .target_i(checked_target), .valid_o(target[p]),
      .ready_i(sent[p]), .last_o(last_beat), .beat_o(beat[p])
    );

    ntb_window #(.Index(p)) u_window (
      .clk_i(in_clk), .rst_ni, .bars_i(bars), .bars_changing_i(valid[p] || resetting_q[p]),
      .memory_enable_i(control.memory_enable), .lut_index_o(lookup_index), .lut_base_i(lookup_base),
      .lut_target_i(lookup_target), .valid_i(window_valid), .ready_o(window_ready),
      .request_i(window_request), .mapped_i(mapped), .valid_o(decoded_valid), .decoded_o(decoded),
      .address_o(translated)
    );

    ntb_access_check #(.Index(p)) u_access_check (
      .clk_i(in_clk), .rst_ni, .completion_enable_i(control.completion_enable), .link_up_i(link_up),
      .bus_master_i(bus_master), .valid_i(decoded_valid), .decoded_i(decoded),
      .address_i(translated), .valid_o(target_valid), .next_i(target_next),
      .target_o(checked_target), .header_o(header[p]), .refused_o(refused), .refusal_o(refusal)
    );

    ntb_egress u_egress (
      .clk_i(out_clk), .rst_ni, .idle_o(out_idle[p]), .aperture_i(aperture),
      .ready_o(egress_ready[p]), .transfer_i(transfer[p]), .source_i(source[p]),
      .header_i(header[sender]), .beat_i(beat[sender]),
      .reply_i(reply_data), .reply_keep_i(reply_keep), .read_id_i(read_id),
      .msi_address_i(msi_address), .msi_data_i(msi_data),
      .eth_tvalid_i(eth_rx_tvalid_i[p]), .eth_tready_i(eth_rx_tready_o[p]),
      .eth_tdata_i(eth_rx_tdata_i[p]), .eth_tkeep_i(eth_rx_tkeep_i[p]),
      .eth_tlast_i(eth_rx_tlast_i[p]), .ethernet_valid_o(ethernet_valid[p]),
      .ethernet_last_o(ethernet_last[p]), .nic_tvalid_o(nic_rx_tvalid_o[p]),
      .nic_tready_i(nic_rx_tready_i[p]), .nic_tdata_o(nic_rx_tdata_o[p]),
      .nic_tkeep_o(nic_rx_tkeep_o[p]), .nic_tlast_o(nic_rx_tlast_o[p]),
      .host_valid_o(host_out_valid_o[p]), .host_ready_i(host_out_ready_i[p]),
      .host_kind_o(host_out_kind_o[p]), .host_id_o(host_out_id_o[p]),
      .host_address_o(host_out_address_o[p]), .host_length_o(host_out_length_o[p]),
      .host_data_o(host_out_data_o[p])
    );
  end
endmodule
