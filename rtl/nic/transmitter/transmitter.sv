// From packets to frames on the wire. Requests and the responder's replies take turns by packet.
`include "prim_assert.svh"

module transmitter
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  port_t              port_i,
  input  logic               flush_i,
  output logic               idle_o,
  output transport_stats_t   stats_o,

  // A command that changes a QP: gathering_o falls once none of its packets is here, but for ACKs.
  input  logic               hold_i,
  input  transport_command_t command_i,
  output logic               gathering_o,
  input  logic               set_prefix_i,  // a table write, from command_i

  // The fence: passed once the packets that were here at the mark have read all their payload.
  input  logic               fence_mark_i,
  output logic               fence_passed_o,

  // Requests: the requester's packets and epochs, and their status, held until done.
  input  logic               request_valid_i,
  output logic               request_ready_o,
  input  tx_item_t           request_i,
  input  logic               turn_ending_i,  // beside a request: WQEs must soon be fetched again
  output logic               backlog_o,  // enough is queued to outlast a fetch of WQEs
  input  epoch_update_t      request_epoch_i,
  output logic               request_status_valid_o,
  input  logic               request_status_done_i,

  // Replies: the same for the reply server. The two share tx_status_o.
  input  logic               reply_valid_i,
  output logic               reply_ready_o,
  input  tx_item_t           reply_i,
  input  epoch_update_t      reply_epoch_i,
  output logic               reply_status_valid_o,
  input  logic               reply_status_done_i,
  output tx_status_t         tx_status_o,

  // Key lookup: the entry comes in the cycle after ready.
  output logic               lookup_valid_o,
  input  logic               lookup_ready_i,
  output key_index_t         lookup_o,
  input  key_entry_t         entry_i,

  // Changes to fast keys. After an invalidation the reads through that key end, and then the packets
  // that were here leave.
  input  fast_key_update_t   fast_key_i,
  output logic               old_reads_ended_o,
  output logic               old_packets_left_o,

  // DMA reads: two readers.
  output logic [ReaderTxTable:ReaderPayload]      read_valid_o,
  input  logic [ReaderTxTable:ReaderPayload]      read_ready_i,
  output dma_read_t [ReaderTxTable:ReaderPayload] read_o,
  input  logic [ReaderTxTable:ReaderPayload]      read_data_valid_i,
  input  dma_data_t          read_data_i,

  // The wire: frames going out.
  output logic               tx_valid_o,
  input  logic               tx_ready_i,
  output beat_t              tx_data_o,
  output logic [63:0]        tx_keep_o,
  output logic               tx_last_o
);
  // Packets wait here for a page table and then for their payload. The queue holds enough to hide
  // both latencies, and no more, since every other QP's packets and the ACKs go behind them. Requests
  // and replies can each have half of the beats whatever the other holds, so they share the wire
  // evenly whatever the size of their packets.
  localparam int Packets = 128;
  localparam int Beats = 512;
  localparam int SlowMemoryBeats = 704;
  // The last packets of a long turn may take this many more, which lasts while WQEs are fetched.
  localparam int Overdraft = 256;
  typedef logic [$clog2(2 * Beats):0] beats_t;

  tx_item_t item;
  tx_packet_t packet;
  target_t target;
  origin_e framed_origin;
  packet_length_t framed_length;
  beats_t request_beats_q, reply_beats_q, beats, limit, beats_in, beats_out;
  logic request_full_q, reply_full_q, overdrawn_q, counted_q, request_waits, reply_waits;
  logic mid_packet_q, replied_q, from_reply, take, enqueue, packet_room, segment_room;
  logic packet_valid, packet_ready, packet_done, tx_status_valid, append_idle, tlb_miss;
  logic framer_moving, hold_moving, hold_mark, target_passed, slow_memory, clk;
  transport_stats_t framer_stats;

  // Only a request has more than one segment.
  assign request_waits   = request_valid_i &&
                           (mid_packet_q || !request_full_q || (turn_ending_i && !overdrawn_q));
  assign reply_waits     = reply_valid_i && !mid_packet_q && !reply_full_q;
  assign from_reply      = reply_waits && !(request_waits && replied_q);
  assign item            = from_reply ? reply_i : request_i;
  assign take            = (request_waits || reply_waits) && segment_room && (packet_room || mid_packet_q);
  assign enqueue         = take && !mid_packet_q;
  assign request_ready_o = take && !from_reply;
  assign reply_ready_o   = take && from_reply;

  assign beats     = request_beats_q + reply_beats_q;
  assign limit     = beats_t'(slow_memory ? SlowMemoryBeats : Beats);
  assign beats_in  = enqueue ? beats_t'(frame_beats(item.packet.length)) : '0;
  assign beats_out = packet_done ? beats_t'(frame_beats(framed_length)) : '0;

  always_ff @(posedge clk) begin
    if (take) begin
      mid_packet_q <= !item.segment.last;
      replied_q    <= from_reply;
    end
    counted_q <= enqueue || packet_done;
    if (enqueue || packet_done) begin
      request_beats_q <= request_beats_q - (framed_origin == OriginRequest ? beats_out : '0) +
                         (from_reply ? '0 : beats_in);
      reply_beats_q   <= reply_beats_q - (framed_origin == OriginRequest ? '0 : beats_out) +
                         (from_reply ? beats_in : '0);
    end
    if (counted_q) begin
      request_full_q <= beats >= limit && request_beats_q >= beats_t'(Beats / 2);
      reply_full_q   <= beats >= limit && reply_beats_q >= beats_t'(Beats / 2);
      overdrawn_q    <= beats >= limit + beats_t'(Overdraft);
      backlog_o      <= beats >= limit - beats_t'(MaxPayload / 64);
    end
    if (!rst_ni) begin
      {request_beats_q, reply_beats_q}                     <= '0;
      {request_full_q, reply_full_q, backlog_o, counted_q} <= '0;
      {overdrawn_q, mid_packet_q, replied_q}               <= '0;
    end
  end

  prim_block_fifo #(.T(tx_packet_t), .Depth(Packets)) u_packets (
    .clk_i(clk), .rst_ni,
    .in_valid_i(enqueue), .in_ready_o(packet_room), .in_i(item.packet),
    .out_valid_o(packet_valid), .out_ready_i(packet_ready), .out_o(packet)
  );

  // Beside the queue's packets, the fences count one at its head and two in the framer.
  queue_fence #(.Depth(Packets + 3)) u_fence (
    .clk_i(clk), .rst_ni, .enter_i(enqueue), .leave_i(packet_done),
    .mark_i(fence_mark_i), .passed_o(fence_passed_o)
  );

  queue_fence #(.Depth(Packets + 3)) u_fast_key_fence (
    .clk_i(clk), .rst_ni, .enter_i(enqueue), .leave_i(packet_done),
    .mark_i(fast_key_i.invalidated), .passed_o(old_packets_left_o)
  );

  qp_hold u_hold (
    .clk_i(clk), .rst_ni, .moving_o(hold_moving), .hold_i, .command_i, .busy_o(gathering_o),
    .target_o(target), .mark_o(hold_mark), .present_i(!target_passed)
  );

  queue_fence #(.Depth(Packets + 3)) u_target_fence (
    .clk_i(clk), .rst_ni, .enter_i(enqueue), .leave_i(packet_done),
    .mark_i(hold_mark || (enqueue && item.packet.origin != OriginAck && is_target(target, item.packet.qp))),
    .passed_o(target_passed)
  );

  translate_t translate;
  piece_t piece;
  payload_t payload;
  miss_t miss;
  tx_status_t tx_status;
  logic tx_status_done, tx_status_clk;
  beat_t beat;
  format_t beat_format;
  logic translate_valid, translate_ready, piece_valid, piece_ready, payload_valid, payload_ready;
  logic beat_valid, beat_ready, beat_last, beat_discard;
  logic [5:0] beat_length;

  gather #(.Pieces(Packets / 2)) u_gather (
    .clk_i, .rst_ni, .slow_memory_o(slow_memory), .fast_key_i, .old_reads_ended_o,
    .segment_valid_i(take && item.packet.length != '0), .segment_ready_o(segment_room),
    .segment_i(item.segment), .origin_i(item.packet.origin), .epoch_i(item.packet.epoch),
    .payload_valid_o(payload_valid), .payload_ready_i(payload_ready), .payload_o(payload),
    .miss_o(miss),
    .translate_valid_o(translate_valid), .translate_ready_i(translate_ready), .translate_o(translate),
    .piece_valid_i(piece_valid), .piece_ready_o(piece_ready), .piece_i(piece),
    .read_valid_o(read_valid_o[ReaderPayload]),
    .read_ready_i(read_ready_i[ReaderPayload]),
    .read_o(read_o[int'(ReaderPayload)]),
    .read_data_valid_i(read_data_valid_i[ReaderPayload]), .read_data_i
  );

  mmu #(.Pieces(Packets / 2)) u_mmu (
    .clk_i, .rst_ni, .flush_i, .flush_fast_i(fast_key_i.registered), .miss_o(tlb_miss),
    .request_valid_i(translate_valid), .request_ready_o(translate_ready), .request_i(translate),
    .piece_valid_o(piece_valid), .piece_ready_i(piece_ready), .piece_o(piece),
    .lookup_valid_o, .lookup_ready_i, .lookup_o, .entry_i,
    .read_valid_o(read_valid_o[ReaderTxTable]),
    .read_ready_i(read_ready_i[ReaderTxTable]),
    .read_o(read_o[int'(ReaderTxTable)]),
    .read_data_valid_i(read_data_valid_i[ReaderTxTable]), .read_data_i
  );

  framer u_framer (
    .clk_i(clk), .rst_ni, .port_i, .request_epoch_i, .response_epoch_i(reply_epoch_i),
    .set_prefix_i, .prefix_index_i(prefix_index_t'(command_i.index)), .prefix_i(command_i.ipv6[127:32]),
    .stats_o(framer_stats), .moving_o(framer_moving),
    .packet_valid_i(packet_valid), .packet_ready_o(packet_ready), .packet_i(packet),
    .packet_done_o(packet_done), .origin_o(framed_origin), .length_o(framed_length),
    .payload_valid_i(payload_valid), .payload_ready_o(payload_ready), .payload_i(payload),
    .miss_i(miss),
    .tx_status_valid_o(tx_status_valid), .tx_status_done_i(tx_status_done), .tx_status_o(tx_status),
    .beat_valid_o(beat_valid), .beat_ready_i(beat_ready), .beat_o(beat), .beat_last_o(beat_last),
    .beat_format_o(beat_format), .beat_length_o(beat_length), .beat_discard_o(beat_discard)
  );

  icrc_append u_append (
    .clk_i(clk), .rst_ni, .idle_o(append_idle),
    .valid_i(beat_valid), .ready_o(beat_ready), .data_i(beat), .last_i(beat_last),
    .format_i(beat_format), .length_i(beat_length), .discard_i(beat_discard),
    .tx_valid_o, .tx_ready_i, .tx_data_o, .tx_keep_o, .tx_last_o
  );

  // The copy holds still between statuses, so the simulator can skip their owners' rules.
  assign tx_status_done = request_status_done_i || reply_status_done_i;

  always_ff @(posedge tx_status_clk) begin
    if (tx_status_valid) tx_status_o <= tx_status;
    request_status_valid_o <= rst_ni && tx_status_valid && !tx_status_done && framed_origin == OriginRequest;
    reply_status_valid_o   <= rst_ni && tx_status_valid && !tx_status_done && framed_origin != OriginRequest;
  end

  prim_clock_gate u_tx_status_gate (
    .clk_i, .rst_ni, .clk_o(tx_status_clk),
    .enable_i(tx_status_valid)
  );

  // Every packet counts two beats at least.
  assign idle_o = request_beats_q == '0 && reply_beats_q == '0 && !counted_q && !framer_moving && append_idle;

  always_comb begin
    stats_o               = framer_stats;
    stats_o.tx_tlb_misses = tlb_miss;
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(take || counted_q || fence_mark_i || hold_moving || framer_moving || !append_idle ||
              fast_key_i.invalidated)
  );

  `ASSERT(SegmentsComeInOrder_A, !take || item.segment.first == !mid_packet_q)
  `ASSERT(ReplyHasOneSegment_A, !reply_valid_i || (reply_i.segment.first && reply_i.segment.last))
  `ASSERT(BeatsAreCountedOnce_A, beats < beats_t'(3 * Beats))
  `ASSERT(OnlyItsOwnerEndsAStatus_A, (!request_status_done_i || request_status_valid_o) &&
                                     (!reply_status_done_i || reply_status_valid_o))
endmodule
