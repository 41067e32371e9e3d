// The NTB switch, with a frame bridge for the NIC of each of its six hosts. Index n of every array
// is host n, which is in partition n on IDT port 0, 2, 4, 6, 8 or 12. No output depends
// combinationally on an input. While idle_o holds, no input is valid and link_up_i is steady, the
// clock may be stopped. An absent host has link_up_i and its valids low and its readies high.
module belfry_switch (
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,

  // Nothing crosses to or from a port whose link is down. Its host still reaches the registers.
  input  logic [5:0]   link_up_i,
  output logic [5:0]   intx_o,

  // Packets from each host, one beat each: 1 to 64 bytes at any address, data from bit 0 up.
  //   kind 0, 1  memory write, read   address: a bus address in one of the BARs
  //   kind 2, 3  config write, read   address: offset in the NT function, 4 bytes
  //   kind 4, 5  bridge write, read   address: offset in the bridge's registers, 4 bytes
  //   kind 6, 7  completion with data, Unsupported Request
  // A request's id is its PCI requester id; a completion repeats the id of the read that it
  // answers. A host has one read open at a time.
  input  logic [5:0]   host_in_valid_i,
  output logic [5:0]   host_in_ready_o,
  input  logic [2:0]   host_in_kind_i    [6],
  input  logic [15:0]  host_in_id_i      [6],
  input  logic [63:0]  host_in_address_i [6],
  input  logic [6:0]   host_in_length_i  [6],
  input  logic [511:0] host_in_data_i    [6],

  // Packets to each host: memory writes (MSI is one), memory reads and completions.
  output logic [5:0]   host_out_valid_o,
  input  logic [5:0]   host_out_ready_i,
  output logic [2:0]   host_out_kind_o    [6],
  output logic [15:0]  host_out_id_o      [6],
  output logic [63:0]  host_out_address_o [6],
  output logic [6:0]   host_out_length_o  [6],
  output logic [511:0] host_out_data_o    [6],

  // Frames that each NIC sends, and that it receives: AXI4-Stream
  input  logic [5:0]   nic_tx_tvalid_i,
  output logic [5:0]   nic_tx_tready_o,
  input  logic [511:0] nic_tx_tdata_i [6],
  input  logic [63:0]  nic_tx_tkeep_i [6],
  input  logic [5:0]   nic_tx_tlast_i,
  output logic [5:0]   nic_rx_tvalid_o,
  input  logic [5:0]   nic_rx_tready_i,
  output logic [511:0] nic_rx_tdata_o [6],
  output logic [63:0]  nic_rx_tkeep_o [6],
  output logic [5:0]   nic_rx_tlast_o,

  // Each NIC's Ethernet side, for addresses that are not on the switch. Unused: tie tready high.
  output logic [5:0]   eth_tx_tvalid_o,
  input  logic [5:0]   eth_tx_tready_i,
  output logic [511:0] eth_tx_tdata_o [6],
  output logic [63:0]  eth_tx_tkeep_o [6],
  output logic [5:0]   eth_tx_tlast_o,
  input  logic [5:0]   eth_rx_tvalid_i,
  output logic [5:0]   eth_rx_tready_o,
  input  logic [511:0] eth_rx_tdata_i [6],
  input  logic [63:0]  eth_rx_tkeep_i [6],
  input  logic [5:0]   eth_rx_tlast_i
);
endmodule
