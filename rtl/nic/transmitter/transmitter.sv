// From packets to frames on the wire. Requests and the responder's replies take turns by packet.
module transmitter
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,
  input  port_t            port_i,
  input  logic             flush_i,
  output logic             gathering_o,  // a packet other than an ACK is being built
  output logic             idle_o,
  output transport_stats_t stats_o,

  // The fence: passed once the packets that were here at the mark have read all their payload.
  input  logic             fence_mark_i,
  output logic             fence_passed_o,

  // Requests: the requester's packets and epochs, and their status, held until done.
  input  logic             request_valid_i,
  output logic             request_ready_o,
  input  tx_item_t         request_i,
  input  epoch_update_t    request_epoch_i,
  output logic             request_status_valid_o,
  input  logic             request_status_done_i,

  // Replies: the same for the reply server. The two share tx_status_o.
  input  logic             reply_valid_i,
  output logic             reply_ready_o,
  input  tx_item_t         reply_i,
  input  epoch_update_t    reply_epoch_i,
  output logic             reply_status_valid_o,
  input  logic             reply_status_done_i,
  output tx_status_t       tx_status_o,

  // Key lookup: the entry comes in the cycle after ready.
  output logic             lookup_valid_o,
  input  logic             lookup_ready_i,
  output key_index_t       lookup_o,
  input  key_entry_t       entry_i,

  // DMA reads: two readers.
  output logic [1:0]       read_valid_o,  // payload, page tables
  input  logic [1:0]       read_ready_i,
  output dma_read_t [1:0]  read_o,
  input  logic [1:0]       read_data_valid_i,
  input  dma_data_t        read_data_i,

  // The wire: frames going out.
  output logic             tx_valid_o,
  input  logic             tx_ready_i,
  output beat_t            tx_data_o,
  output logic [63:0]      tx_keep_o,
  output logic             tx_last_o
);
  // Packets wait here for a page table and then for their payload. The queue holds enough to hide
  // both latencies, and no more, since every other QP's packets and the ACKs go behind them.
  localparam int Packets = 128;
  localparam int Beats = 640;
  typedef logic [$clog2(2 * Beats)-1:0] beats_t;

  function automatic beats_t beats_of(packet_length_t length);
    return beats_t'(length[12:6]) + beats_t'(2);
  endfunction

  tx_item_t item;
  tx_packet_t packet;
  logic [$clog2(Packets):0] gathering_q;
  beats_t beats_q;
  logic mid_packet_q, replied_q, from_reply, take, packet_room, full, segment_room;
  logic packet_valid, packet_done, tx_status_valid, append_idle, tlb_miss, framer_moving, clk;
  transport_stats_t framer_stats;

  assign full = !packet_room || beats_q >= beats_t'(Beats);

  // Only a request has more than one segment.
  assign from_reply      = reply_valid_i && !mid_packet_q && !(request_valid_i && replied_q);
  assign item            = from_reply ? reply_i : request_i;
  assign take            = (from_reply || request_valid_i) && segment_room &&
                           (!full || mid_packet_q);
  assign request_ready_o = take && !from_reply;
  assign reply_ready_o   = take && from_reply;

  always_ff @(posedge clk) begin
    if (take) begin
      mid_packet_q <= !item.segment.last;
      replied_q    <= from_reply;
    end
    gathering_q <= gathering_q +
                   $bits(gathering_q)'(take && item.segment.first && item.packet.origin != OriginAck) -
                   $bits(gathering_q)'(packet_done && packet.origin != OriginAck);
    beats_q <= beats_q + (take && item.segment.first ? beats_of(item.packet.length) : '0) -
               (packet_done ? beats_of(packet.length) : '0);
    if (!rst_ni) begin
      beats_q      <= '0;
      mid_packet_q <= 1'b0;
      replied_q    <= 1'b0;
      gathering_q  <= '0;
    end
  end

  prim_fifo #(.T(tx_packet_t), .Depth(Packets)) u_packets (
    .clk_i(clk), .rst_ni,
    .in_valid_i(take && item.segment.first), .in_ready_o(packet_room), .in_i(item.packet),
    .out_valid_o(packet_valid), .out_ready_i(packet_done), .out_o(packet)
  );

  queue_fence #(.Depth(Packets)) u_fence (
    .clk_i(clk), .rst_ni, .enter_i(take && item.segment.first), .leave_i(packet_done),
    .mark_i(fence_mark_i), .passed_o(fence_passed_o)
  );

  translate_t translate;
  piece_t piece;
  payload_t payload;
  miss_t miss;
  tx_status_t tx_status;
  logic tx_status_done, tx_status_clk;
  beat_t beat;
  logic translate_valid, translate_ready, piece_valid, piece_ready, payload_valid, payload_ready;
  logic beat_valid, beat_ready, beat_last, beat_discard;
  logic [5:0] beat_length;

  gather #(.Pieces(Packets / 2)) u_gather (
    .clk_i, .rst_ni,
    .segment_valid_i(take && item.packet.length != '0), .segment_ready_o(segment_room),
    .segment_i(item.segment), .origin_i(item.packet.origin), .epoch_i(item.packet.epoch),
    .payload_valid_o(payload_valid), .payload_ready_i(payload_ready), .payload_o(payload),
    .miss_o(miss),
    .translate_valid_o(translate_valid), .translate_ready_i(translate_ready), .translate_o(translate),
    .piece_valid_i(piece_valid), .piece_ready_o(piece_ready), .piece_i(piece),
    .read_valid_o(read_valid_o[0]), .read_ready_i(read_ready_i[0]), .read_o(read_o[0]),
    .read_data_valid_i(read_data_valid_i[0]), .read_data_i
  );

  mmu #(.Pieces(Packets / 2)) u_mmu (
    .clk_i, .rst_ni, .flush_i, .miss_o(tlb_miss),
    .request_valid_i(translate_valid), .request_ready_o(translate_ready), .request_i(translate),
    .piece_valid_o(piece_valid), .piece_ready_i(piece_ready), .piece_o(piece),
    .lookup_valid_o, .lookup_ready_i, .lookup_o, .entry_i,
    .read_valid_o(read_valid_o[1]), .read_ready_i(read_ready_i[1]), .read_o(read_o[1]),
    .read_data_valid_i(read_data_valid_i[1]), .read_data_i
  );

  framer u_framer (
    .clk_i(clk), .rst_ni, .port_i, .request_epoch_i, .response_epoch_i(reply_epoch_i),
    .stats_o(framer_stats), .moving_o(framer_moving),
    .packet_valid_i(packet_valid), .packet_done_o(packet_done), .packet_i(packet),
    .payload_valid_i(payload_valid), .payload_ready_o(payload_ready), .payload_i(payload),
    .miss_i(miss),
    .tx_status_valid_o(tx_status_valid), .tx_status_done_i(tx_status_done), .tx_status_o(tx_status),
    .beat_valid_o(beat_valid), .beat_ready_i(beat_ready), .beat_o(beat), .beat_last_o(beat_last),
    .beat_length_o(beat_length), .beat_discard_o(beat_discard)
  );

  icrc_append u_append (
    .clk_i(clk), .rst_ni, .idle_o(append_idle),
    .valid_i(beat_valid), .ready_o(beat_ready), .data_i(beat), .last_i(beat_last),
    .length_i(beat_length), .discard_i(beat_discard),
    .tx_valid_o, .tx_ready_i, .tx_data_o, .tx_keep_o, .tx_last_o
  );

  // The copy follows the status, which may turn stale while it waits.
  assign tx_status_done = request_status_done_i || reply_status_done_i;

  always_ff @(posedge tx_status_clk) begin
    tx_status_o               <= tx_status;
    request_status_valid_o <= rst_ni && tx_status_valid && !tx_status_done &&
                              packet.origin == OriginRequest;
    reply_status_valid_o   <= rst_ni && tx_status_valid && !tx_status_done &&
                              packet.origin != OriginRequest;
  end

  prim_clock_gate u_tx_status_gate (
    .clk_i, .rst_ni, .clk_o(tx_status_clk),
    .enable_i(tx_status_valid)
  );

  assign gathering_o = gathering_q != '0;
  assign idle_o      = !packet_valid && append_idle;

  always_comb begin
    stats_o               = framer_stats;
    stats_o.tx_tlb_misses = tlb_miss;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(take || fence_mark_i || framer_moving || !append_idle)
  );
endmodule
