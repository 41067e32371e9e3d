// Reads packets' payload from host memory, in order. Translation runs well ahead of the reads, and
// the reads ahead of the framer, so neither a TLB miss nor the memory latency idles the wire.
`include "prim_assert.svh"

module gather
  import gather_pkg::*;
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
#(
  parameter int Beats  = 384,  // read ahead of the framer at most: a latency of 288 cycles is covered
  parameter int Pieces = 64,   // that can wait for translation, and as many again for their data
  parameter int Bursts = 16,   // translated, and waiting to be read
  parameter int Misses = 8
) (
  input  logic       clk_i,
  input  logic       rst_ni,
  output logic       slow_memory_o,  // the latency last measured is over half of Beats

  // Segments to read.
  input  logic       segment_valid_i,
  output logic       segment_ready_o,
  input  segment_t   segment_i,
  input  logic [1:0] origin_i,
  input  epoch_t     epoch_i,

  // Payload of those segments, in order, a beat at a time.
  output logic       payload_valid_o,
  input  logic       payload_ready_i,
  output payload_t   payload_o,
  output miss_t      miss_o,  // beside a payload that is `missed`

  // Translation: requests to the MMU, and its answers.
  output logic       translate_valid_o,
  input  logic       translate_ready_i,
  output translate_t translate_o,
  input  logic       piece_valid_i,
  output logic       piece_ready_o,
  input  piece_t     piece_i,

  // Changes to fast keys, as for fast_key_guard.
  input  fast_key_update_t fast_key_i,
  output logic       old_reads_ended_o,

  // DMA reads: payload.
  output logic       read_valid_o,
  input  logic       read_ready_i,
  output dma_read_t  read_o,
  input  logic       read_data_valid_i,
  input  dma_data_t  read_data_i
);
  typedef logic [$clog2(Beats):0] credit_t;

  logic translate_clk, read_clk;

  // ---- Translation ------------------------------------------------------------------------------
  // After a miss the framer drops the rest of that QP's packets. They are not translated, because
  // each would walk the table in host memory again.

  work_t work;
  pending_t pending;
  owner_t owner, missed_owner_q;
  burst_t burst_in, burst;
  miss_t miss_in, miss;
  packet_length_t translated_q;
  logic work_valid, pending_room, pending_valid, burst_room, miss_room, miss_valid;
  logic after_miss, piece_taken, missed, missed_q, revoked_q;

  prim_fifo #(.T(work_t), .Depth(2)) u_work (
    .clk_i(translate_clk), .rst_ni,
    .in_valid_i(segment_valid_i), .in_ready_o(segment_ready_o), .in_i({segment_i, origin_i, epoch_i}),
    .out_valid_o(work_valid), .out_ready_i(translate_ready_i), .out_o(work)
  );

  assign owner             = '{qp: work.segment.source.qp, origin: work.origin, epoch: work.epoch};
  assign after_miss        = miss_valid && owner == missed_owner_q;
  assign translate_valid_o = work_valid && pending_room;

  always_comb begin
    translate_o = work.segment.source;
    if (after_miss) translate_o.purpose = AccessDirect;
  end

  prim_fifo #(.T(pending_t), .Depth(Pieces)) u_pending (
    .clk_i(translate_clk), .rst_ni,
    .in_valid_i (translate_ready_i),
    .in_ready_o (pending_room),
    .in_i       ({owner, after_miss, work.segment.source.key, work.segment.source.va,
                  work.segment.source.span, work.segment.committed, work.segment.last}),
    .out_valid_o(pending_valid),
    .out_ready_i(piece_taken && piece_i.last),
    .out_o      (pending)
  );

  assign piece_ready_o = burst_room && miss_room;
  assign piece_taken   = piece_valid_i && piece_ready_o;
  assign missed        = piece_i.status != TranslationOk;
  assign burst_in = '{
    reads: !missed && !pending.after_miss, fast: piece_i.fast && !missed,
    key: key_index_t'(pending.key.index),
    read: '{line: piece_i.address[63:6], last_beat: last_beat_of(piece_i.address[5:0], piece_i.length)},
    stretch: '{offset: piece_i.address[5:0], length: missed || pending.after_miss ? '0 : piece_i.length,
               missed: missed, revoked: 1'b0, last: pending.last && piece_i.last}
  };

  always_comb begin
    miss_in = 'x;
    if (piece_valid_i && missed) begin
      miss_in = '{
        status: piece_i.status, key: pending.key, va: pending.va + 64'(translated_q),
        span: pending.span - 32'(translated_q), committed: pending.committed + 32'(translated_q)
      };
    end
  end

  prim_fifo #(.T(miss_t), .Depth(Misses)) u_misses (
    .clk_i(translate_clk), .rst_ni,
    .in_valid_i(piece_taken && missed), .in_ready_o(miss_room), .in_i(miss_in),
    .out_valid_o(miss_valid), .out_ready_i(payload_valid_o && payload_ready_i && missed_q),
    .out_o(miss)
  );

  always_comb begin
    miss_o = miss;
    if (revoked_q) miss_o.status = TranslationBadKey;
  end

  always_ff @(posedge translate_clk) begin
    if (piece_taken) translated_q <= piece_i.last ? '0 : translated_q + piece_i.length;
    if (piece_taken && missed) missed_owner_q <= pending.owner;
    if (!rst_ni) translated_q <= '0;
  end

  prim_clock_gate u_translate_gate (
    .clk_i, .rst_ni, .clk_o(translate_clk),
    .enable_i(segment_valid_i || translate_ready_i || piece_taken || miss_valid)
  );

  // ---- Reading ----------------------------------------------------------------------------------

  stretch_t stretch_in, stretch;
  dma_data_t beat;
  credit_t credits_d, credits_q;
  logic burst_fits_q;  // however long it is
  packet_length_t handed_q, left;
  logic burst_valid, burst_done, stretch_room, stretch_valid, beat_valid, beat_room;
  logic payload_taken, stretch_ends, cut, cut_valid_q, needs_beat_q, last_q;
  logic held, revoked, reads, guard_moving;
  logic [5:0] offset_q;
  logic [6:0] length_q;
  logic arrived_q;  // a beat takes two cycles to reach the head of u_beats
  logic [6:0] to_beat_end;

  prim_fifo #(.T(burst_t), .Depth(Bursts)) u_bursts (
    .clk_i(read_clk), .rst_ni,
    .in_valid_i(piece_taken), .in_ready_o(burst_room), .in_i(burst_in),
    .out_valid_o(burst_valid), .out_ready_i(burst_done), .out_o(burst)
  );

  fast_key_guard #(.Beats(Beats)) u_guard (
    .clk_i(read_clk), .rst_ni, .moving_o(guard_moving), .update_i(fast_key_i), .old_reads_ended_o,
    .fast_i(burst_valid && burst.fast), .key_i(burst.key), .done_i(burst_done), .held_o(held),
    .revoked_o(revoked),
    .asked_i(read_valid_o && read_ready_i), .last_beat_i(read_o.last_beat), .arrived_i(read_data_valid_i)
  );

  always_comb begin
    stretch_in = burst.stretch;
    if (revoked) {stretch_in.length, stretch_in.revoked} = {13'd0, 1'b1};
  end

  assign reads        = burst.reads && !revoked;
  assign read_o       = burst.read;
  assign read_valid_o = burst_valid && stretch_room && reads && !held && burst_fits_q;
  assign burst_done   = read_valid_o ? read_ready_i : burst_valid && stretch_room && !reads;
  assign credits_d    = credits_q + credit_t'(payload_taken && needs_beat_q) -
                        (read_valid_o && read_ready_i ? credit_t'(read_o.last_beat) + 1'b1 : '0);

  prim_fifo #(.T(stretch_t), .Depth(Pieces)) u_stretches (
    .clk_i(read_clk), .rst_ni,
    .in_valid_i(burst_done), .in_ready_o(stretch_room), .in_i(stretch_in),
    .out_valid_o(stretch_valid), .out_ready_i(cut && stretch_ends), .out_o(stretch)
  );

  prim_block_fifo #(.T(dma_data_t), .Depth(2 ** $clog2(Beats))) u_beats (
    .clk_i(read_clk), .rst_ni,
    .in_valid_i(read_data_valid_i), .in_ready_o(beat_room), .in_i(read_data_i),
    .out_valid_o(beat_valid), .out_ready_i(payload_taken && needs_beat_q), .out_o(beat)
  );

  assign left            = stretch.length - handed_q;
  assign to_beat_end     = 7'd64 - (handed_q == '0 ? 7'(stretch.offset) : '0);
  assign stretch_ends    = left <= 13'(to_beat_end);
  assign cut             = stretch_valid && (!cut_valid_q || payload_taken);
  assign payload_valid_o = cut_valid_q && (!needs_beat_q || beat_valid);
  assign payload_taken   = payload_valid_o && payload_ready_i;
  assign payload_o = '{
    data: beat.data, offset: offset_q, length: length_q, bus_error: beat.error && needs_beat_q,
    missed: missed_q || revoked_q, last: last_q
  };

  // A host that answers in order makes every read of a WQE or a page table wait for the payload that
  // was asked for before it. So no more is asked for than covers the latency, which is measured on
  // each long burst that finds none under way. The credits that are not needed stay in reserve.
  localparam int Burst = MaxPayload / 64;
  localparam int MostReserve = Beats - Burst / 2 > Burst ? Beats - Burst / 2 : Burst;

  credit_t reserve_q, countdown_q;
  logic timing_q;

  always_ff @(posedge read_clk) begin
    if (timing_q && countdown_q != credit_t'(Burst)) countdown_q <= countdown_q - 1'b1;
    if (timing_q && read_data_valid_i) begin
      timing_q      <= 1'b0;
      reserve_q     <= countdown_q;
      slow_memory_o <= 32'(countdown_q) + Beats / 2 < MostReserve;
    end
    if (read_valid_o && read_ready_i && credits_q == credit_t'(Beats) &&
        read_o.last_beat >= 6'(Burst / 4)) begin
      timing_q    <= 1'b1;
      countdown_q <= credit_t'(MostReserve);
    end
    if (!rst_ni) begin
      timing_q      <= 1'b0;
      reserve_q     <= credit_t'(Burst);
      slow_memory_o <= 1'b0;
    end
  end

  always_ff @(posedge read_clk) begin
    arrived_q   <= read_data_valid_i;
    cut_valid_q <= cut || (cut_valid_q && !payload_taken);
    // Which bytes of the next beat count is known before the beat is.
    if (cut) begin
      handed_q     <= stretch_ends ? '0 : handed_q + 13'(to_beat_end);
      offset_q     <= handed_q == '0 ? stretch.offset : '0;
      length_q     <= stretch_ends ? 7'(left) : to_beat_end;
      needs_beat_q <= stretch.length != '0;
      missed_q     <= stretch.missed;
      revoked_q    <= stretch.revoked;
      last_q       <= stretch.last && stretch_ends;
    end
    credits_q    <= credits_d;
    burst_fits_q <= credits_d >= reserve_q;
    if (!rst_ni) begin
      handed_q     <= '0;
      cut_valid_q  <= 1'b0;
      credits_q    <= credit_t'(Beats);
      burst_fits_q <= 1'b1;
    end
  end

  prim_clock_gate u_read_gate (
    .clk_i, .rst_ni, .clk_o(read_clk),
    .enable_i(piece_taken || burst_done || read_data_valid_i || arrived_q || cut || payload_taken ||
              timing_q || guard_moving)
  );

  `ASSERT(PieceHasItsSegment_A, !piece_valid_i || pending_valid)
  `ASSERT(SegmentIsNotEmpty_A, !segment_valid_i || segment_i.source.length != '0)
  `ASSERT(BeatHasRoom_A, !read_data_valid_i || beat_room)
  `ASSERT(MissHasItsCause_A, !(payload_valid_o && missed_q) || miss_valid)
endmodule
