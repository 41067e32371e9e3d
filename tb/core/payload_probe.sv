// Says which packet each DMA of payload is for, to tb/record/payload_monitor.h, which finds these
// variables by name. It is bound into the simulated NIC only.
module payload_probe
  import nic_pkg::*;
  import transmitter_pkg::*;
(
  input logic clk_i,
  input logic rst_ni
);
  /* verilator tracing_off */
  /* verilator coverage_off */
  logic enabled /* verilator public_flat_rw */;  // set while a run is recorded

  // The transmitter takes a stretch of a packet's payload to gather.
  logic        segment_valid /* verilator public_flat_rd */;
  logic [23:0] segment_qpn /* verilator public_flat_rd */;
  logic [23:0] segment_psn /* verilator public_flat_rd */;
  logic        segment_response /* verilator public_flat_rd */;
  // The oldest segment's next piece is translated, and becomes one burst unless its length is 0.
  logic        piece_valid /* verilator public_flat_rd */;
  logic        piece_last /* verilator public_flat_rd */;
  logic [63:0] piece_address /* verilator public_flat_rd */;
  logic [31:0] piece_length /* verilator public_flat_rd */;
  // A beat of the oldest burst arrives.
  logic        beat_valid /* verilator public_flat_rd */;
  // The payload writer takes a copy, which becomes one burst.
  logic        copy_valid /* verilator public_flat_rd */;
  logic [23:0] copy_qpn /* verilator public_flat_rd */;
  logic [23:0] copy_psn /* verilator public_flat_rd */;
  logic        copy_response /* verilator public_flat_rd */;
  logic [63:0] copy_address /* verilator public_flat_rd */;
  logic [31:0] copy_length /* verilator public_flat_rd */;

  initial enabled = 1'b0;

  `define TX u_transport.u_transmitter
  `define RX u_transport.u_receiver

  // The harness reads these after each edge. Nothing else does, so they need no delayed assignment.
  // verilator lint_off BLKSEQ
  always @(posedge clk_i) if (enabled && rst_ni) begin
    segment_valid = `TX.u_gather.segment_valid_i;
    if (segment_valid) begin
      segment_qpn      = qpn_of(`TX.item.packet.qp);
      segment_psn      = `TX.item.packet.psn;
      segment_response = `TX.item.packet.origin != OriginRequest;
    end

    piece_valid = `TX.u_gather.piece_taken;
    if (piece_valid) begin
      piece_last    = `TX.piece.last;
      piece_address = `TX.piece.address;
      piece_length  = 32'(`TX.u_gather.burst_in.stretch.length);
    end
    beat_valid = `TX.u_gather.read_data_valid_i;

    copy_valid = `RX.copy_valid && `RX.copy_ready;
    if (copy_valid) begin
      copy_qpn      = qpn_of(`RX.packet.qp);
      copy_psn      = `RX.packet.psn;
      copy_response = `RX.packet.traits.response;
      copy_address  = `RX.copy.address;
      copy_length   = 32'(`RX.copy.length);
    end
  end
  // verilator lint_on BLKSEQ

  `undef TX
  `undef RX
endmodule

bind belfry_nic payload_probe u_payload_probe (.clk_i, .rst_ni(core_rst_n));
