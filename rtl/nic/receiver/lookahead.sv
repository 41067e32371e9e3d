// Prepares packets while earlier ones are still being executed: it checks their keys, translates
// their addresses and reads their atomics' words, for many packets at once. Nothing is changed
// here, so a prediction that turns out wrong costs only time.
//
// A region's key and pages change only by a command, which does not end until these packets have.
// A window or a fast key can be changed by the packet just ahead, so those are refused here, and
// translated in order.
`include "prim_assert.svh"

module lookahead
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
#(
  parameter int Packets = 64  // that can wait for page tables at once
) (
  input  logic                clk_i,
  input  logic                rst_ni,
  input  logic                flush_i,
  output logic                miss_o,

  // Progress further on: the writes that have landed, and each predicted atomic as it retires.
  input  write_count_t        landed_i,
  input  logic                retired_i,

  // Table writes, from the command.
  input  logic                configure_i,
  input  transport_command_t  command_i,

  // Packets, and the units of the WQEs that were fetched for them.
  input  logic                in_valid_i,
  output logic                begins_o,  // once for each, before its key is checked
  output logic                in_ready_o,
  input  waiting_packet_t     in_i,
  input  logic                unit_valid_i,
  output logic                unit_ready_o,
  input  ring_unit_t          unit_i,

  // The same, with each packet's prediction.
  output logic                out_valid_o,
  input  logic                out_ready_i,
  output waiting_packet_t     out_o,
  output address_prediction_t prediction_o,
  output logic                unit_valid_o,
  input  logic                unit_ready_i,
  output ring_unit_t          unit_o,

  // The pieces of those predictions, in order, and the words of atomic ones.
  output logic                piece_valid_o,
  input  logic                piece_ready_i,
  output piece_t              piece_o,
  output early_word_t         word_o,

  // Key lookup: the entry comes in the cycle after ready.
  output logic                lookup_valid_o,
  input  logic                lookup_ready_i,
  output key_index_t          lookup_o,
  input  key_entry_t          entry_i,

  // DMA reads: two readers.
  output logic [ReaderAheadAtomic:ReaderAheadTable]      read_valid_o,
  input  logic [ReaderAheadAtomic:ReaderAheadTable]      read_ready_i,
  output dma_read_t [ReaderAheadAtomic:ReaderAheadTable] read_o,
  input  logic [ReaderAheadAtomic:ReaderAheadTable]      read_data_valid_i,
  input  dma_data_t           read_data_i
);
  typedef struct packed {
    waiting_packet_t     waiting;
    address_prediction_t prediction;
  } predicted_t;

  address_prediction_t prediction;
  piece_t piece;
  logic clk, packet_clk, unit_clk, request_valid, request_ready, packet_room;
  logic unit_want, unit_room, unit_passes, piece_valid, piece_ready;
  logic unit_passed_q;  // a unit takes two cycles to reach the head of u_units

  assign unit_ready_o = unit_want && unit_room;
  assign unit_passes  = unit_valid_i && unit_ready_o;

  address_predictor u_predictor (
    .clk_i(clk), .rst_ni, .configure_i, .command_i,
    .packet_valid_i(in_valid_i && packet_room), .begins_o, .packet_i(in_i.packet),
    .wqe_i(in_i.prediction),
    .unit_want_o(unit_want), .unit_passes_i(unit_passes), .unit_i,
    .prediction_valid_o(in_ready_o), .prediction_o(prediction),
    .request_valid_o(request_valid), .request_ready_i(request_ready)
  );

  // An atomic waits twice: for its page table, and then for its word. So wide a queue would take
  // eight block RAMs, and fill a quarter of each.
  prim_fifo #(.T(predicted_t), .Depth(2 * Packets), .RamStyle("distributed")) u_packets (
    .clk_i(packet_clk), .rst_ni,
    .in_valid_i(in_ready_o), .in_ready_o(packet_room), .in_i({in_i, prediction}),
    .out_valid_o, .out_ready_i, .out_o({out_o, prediction_o})
  );

  prim_block_fifo #(.T(ring_unit_t), .Depth(4 * Packets)) u_units (
    .clk_i(unit_clk), .rst_ni,
    .in_valid_i(unit_passes), .in_ready_o(unit_room), .in_i(unit_i),
    .out_valid_o(unit_valid_o), .out_ready_i(unit_ready_i), .out_o(unit_o)
  );

  always_ff @(posedge unit_clk) unit_passed_q <= rst_ni && unit_passes;

  mmu #(.Pieces(Packets), .Windows(1'b0)) u_mmu (
    .clk_i, .rst_ni, .flush_i, .flush_fast_i(1'b0), .miss_o,
    .request_valid_i(request_valid), .request_ready_o(request_ready), .request_i(prediction.request),
    .piece_valid_o(piece_valid), .piece_ready_i(piece_ready), .piece_o(piece),
    .lookup_valid_o, .lookup_ready_i, .lookup_o, .entry_i,
    .read_valid_o(read_valid_o[ReaderAheadTable]),
    .read_ready_i(read_ready_i[ReaderAheadTable]),
    .read_o(read_o[int'(ReaderAheadTable)]),
    .read_data_valid_i(read_data_valid_i[ReaderAheadTable]), .read_data_i
  );

  atomic_prefetch #(.Pieces(Packets)) u_atomics (
    .clk_i, .rst_ni, .landed_i, .retired_i,
    .in_valid_i(piece_valid), .in_ready_o(piece_ready), .in_i(piece),
    .out_valid_o(piece_valid_o), .out_ready_i(piece_ready_i), .out_o(piece_o), .word_o,
    .read_valid_o(read_valid_o[ReaderAheadAtomic]),
    .read_ready_i(read_ready_i[ReaderAheadAtomic]),
    .read_o(read_o[int'(ReaderAheadAtomic)]),
    .read_data_valid_i(read_data_valid_i[ReaderAheadAtomic]), .read_data_i
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(in_valid_i || request_valid || configure_i)
  );

  prim_clock_gate u_packet_gate (
    .clk_i, .rst_ni, .clk_o(packet_clk),
    .enable_i(in_ready_o || (out_valid_o && out_ready_i))
  );

  prim_clock_gate u_unit_gate (
    .clk_i, .rst_ni, .clk_o(unit_clk),
    .enable_i(unit_passes || unit_passed_q || (unit_valid_o && unit_ready_i))
  );

  `ASSERT(PacketHasRoom_A, !in_ready_o || (in_valid_i && packet_room))
  `ASSERT(UnitsWaitForTheirPacket_A, !unit_passes || (in_valid_i && in_i.prediction.fetched))
endmodule
