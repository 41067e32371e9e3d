// A port's output from the crossbar: one queue, so that a reply or an MSI follows the writes before
// it. Writes into the bridge's aperture go to the NIC as frames, and the rest to the host.
`include "prim_assert.svh"

module ntb_egress
  import ntb_pkg::*;
  import ntb_fabric_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,
  input  aperture_t    aperture_i,  // writes that land in it go to the frame bridge

  // Transfers from the crossbar: only while ready_o holds
  output logic         ready_o,
  input  logic         transfer_i,
  input  source_t      source_i,
  input  header_t      header_i,  // of the source, if it is a port
  input  beat_t        beat_i,

  // Contents of a reply or an MSI: read when that source is transferred
  input  word_t        reply_i,
  input  logic [3:0]   reply_keep_i,
  input  requester_t   read_id_i,
  input  addr_t        msi_address_i,
  input  logic [15:0]  msi_data_i,

  // Frames from the Ethernet side: AXI4-Stream, and the beat that then waits for the crossbar
  input  logic         eth_tvalid_i,
  input  logic         eth_tready_i,
  input  logic [511:0] eth_tdata_i,
  input  logic [63:0]  eth_tkeep_i,
  input  logic         eth_tlast_i,
  output logic         ethernet_valid_o,
  output logic         ethernet_last_o,

  // Frames to the NIC: AXI4-Stream
  output logic         nic_tvalid_o,
  input  logic         nic_tready_i,
  output logic [511:0] nic_tdata_o,
  output logic [63:0]  nic_tkeep_o,
  output logic         nic_tlast_o,

  // Packets to the host: one beat each
  output logic         host_valid_o,
  input  logic         host_ready_i,
  output logic [2:0]   host_kind_o,
  output requester_t   host_id_o,
  output addr_t        host_address_o,
  output logic [6:0]   host_length_o,
  output logic [511:0] host_data_o
);
  typedef struct packed {
    logic   to_nic;
    kind_e  kind;
    index_t sender;
    addr_t  address;
  } tag_t;

  // Two slots cut the ready path. They are filled in place, not through prim_fifo, so that the wide
  // choice of sender costs a simulator nothing while the port is idle.
  /* verilator tracing_off */
  beat_t slots[2], ethernet_q;
  tag_t tags[2];
  /* verilator tracing_on */
  logic [1:0] write_q, read_q;
  logic [$clog2(MaxFrameBeats)-1:0] beats_sent_q;  // of this packet
  logic mid_packet_q, packet_to_nic_q, queued, to_nic;

  function automatic tag_t tag_of(header_t header);
    case (int'(source_i))
      SourceReply:    return '{kind: Completion, default: '0};
      SourceMsi:      return '{kind: MemoryWrite, address: msi_address_i, default: '0};
      SourceEthernet: return '{kind: MemoryWrite, to_nic: 1'b1, default: '0};
      default: begin
        return '{kind: header.kind, sender: index_t'(source_i), address: header.address,
                 to_nic: header.loopback || header.kind == MemoryWrite && aperture_i.enable &&
                                            header.address[63:16] == aperture_i.address};
      end
    endcase
  endfunction

  // A beat's bytes are packed from bit 0 up, so its length is where they stop.
  function automatic logic [6:0] length_of(logic [63:0] keep);
    logic [63:0] stop = keep << 1 & ~keep;
    if (keep[63]) return 7'd64;
    return {1'b0, |stop[63:32], |(stop & {2{32'hffff_0000}}),
            |(stop & {4{16'hff00}}), |(stop & {8{8'hf0}}), |(stop & {16{4'hc}}),
            |(stop & {32{2'b10}})};
  endfunction

  assign ready_o         = (write_q ^ read_q) != 2'b10;
  assign queued          = write_q != read_q;
  assign ethernet_last_o = ethernet_q.last;
  assign idle_o          = !queued && !nic_tvalid_o && !host_valid_o && !ethernet_valid_o;

  always_ff @(posedge clk_i) begin
    if (eth_tready_i) begin
      ethernet_valid_o <= eth_tvalid_i;
      if (eth_tvalid_i) ethernet_q <= '{last: eth_tlast_i, keep: eth_tkeep_i, data: eth_tdata_i};
    end
    if (!rst_ni) ethernet_valid_o <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (transfer_i) begin
      slots[write_q[0]] <= source_i < source_t'(NumPorts) ? beat_i :
          source_i == source_t'(SourceEthernet) ? ethernet_q :
          '{last: 1'b1, keep: source_i == source_t'(SourceMsi) ? 64'hf : 64'(reply_keep_i),
            data: {480'b0, source_i == source_t'(SourceMsi) ? word_t'(msi_data_i) : reply_i}};
      tags[write_q[0]]  <= tag_of(header_i);
      write_q           <= write_q + 1'b1;
    end
    if (!rst_ni) write_q <= '0;
  end

  // A packet goes one way, even if the aperture moves meanwhile.
  assign to_nic = mid_packet_q ? packet_to_nic_q : tags[read_q[0]].to_nic;

  always_ff @(posedge clk_i) begin
    if (nic_tready_i) nic_tvalid_o <= 1'b0;
    if (host_ready_i) host_valid_o <= 1'b0;
    if (queued && (to_nic ? !nic_tvalid_o || nic_tready_i : !host_valid_o || host_ready_i)) begin
      read_q          <= read_q + 1'b1;
      mid_packet_q    <= !slots[read_q[0]].last;
      packet_to_nic_q <= to_nic;
      beats_sent_q    <= slots[read_q[0]].last ? '0 : beats_sent_q + 1'b1;
      if (to_nic) begin
        nic_tvalid_o <= 1'b1;
        nic_tdata_o  <= slots[read_q[0]].data;
        nic_tkeep_o  <= slots[read_q[0]].keep;
        nic_tlast_o  <= slots[read_q[0]].last;
      end else begin
        host_valid_o   <= 1'b1;
        host_kind_o    <= tags[read_q[0]].kind;
        host_id_o      <= tags[read_q[0]].kind inside {Completion, Unsupported} ?
                          read_id_i : requester_t'(tags[read_q[0]].sender);
        host_address_o <= tags[read_q[0]].address + addr_t'({beats_sent_q, 6'b0});
        host_length_o  <= length_of(slots[read_q[0]].keep);
        host_data_o    <= slots[read_q[0]].data;
      end
    end
    if (!rst_ni) begin
      read_q       <= '0;
      mid_packet_q <= 1'b0;
      beats_sent_q <= '0;
      nic_tvalid_o <= 1'b0;
      host_valid_o <= 1'b0;
    end
  end

  `ASSERT(NoTransferWhenFull_A, !transfer_i || ready_o)
endmodule
