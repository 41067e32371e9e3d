// No payload is read unless the MMU has passed it. And once the packets before a fence have had all
// their payload handed on, no read for them is open, and none is asked for.
`include "proof.svh"

module gather_proof
  import gather_pkg::*;
  import mmu_pkg::*;
  import nic_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input logic clk_i, offer_i, last_segment_i, owner_i, accept_i, answer_i, refuse_i, last_piece_i,
  input logic two_beats_i, read_ready_i, arrive_i, payload_ready_i, mark_i
);
  `PROOF_START(0)
  logic segment_valid_i, segment_ready_o, translate_valid_o, translate_ready_i, piece_valid_i;
  logic piece_ready_o, read_valid_o, read_data_valid_i, payload_valid_o;
  segment_t segment_i;
  translate_t translate_o;
  piece_t piece_i;
  dma_read_t read_o;
  payload_t payload_o;
  miss_t miss_o;

  gather #(.Beats(2), .Pieces(2), .Bursts(2), .Misses(2)) u_gather (
    .slow_memory_o(), .origin_i('0), .epoch_i(epoch_t'(owner_i)), .read_data_i('0),
    .fast_key_i('0), .old_reads_ended_o(), .*
  );

  // The fence lies between two packets, and at most three are ahead of it. A bit of each address says
  // whether it is of one of those, and another whether the MMU refused it.
  localparam int OldBit = 12;
  localparam int RefusedBit = 13;

  logic marked_q, mid_packet_q, enters, leaves, asked, answered;
  logic [1:0] ahead_q, translating_q, translating_old_q;
  logic [1:0] open_q, old_open_q, beats;

  assign segment_valid_i   = running && offer_i && segment_ready_o && (marked_q || ahead_q != '1);
  assign translate_ready_i = running && accept_i && translate_valid_o;
  assign piece_valid_i     = running && answer_i && translating_q != '0;
  assign read_data_valid_i = running && arrive_i && open_q != '0;
  assign enters            = segment_valid_i && last_segment_i && !marked_q;
  assign leaves            = payload_valid_o && payload_ready_i && payload_o.last && ahead_q != '0;
  assign asked             = read_valid_o && read_ready_i;
  assign answered          = piece_valid_i && piece_ready_o && piece_i.last;
  assign beats             = asked ? 2'(read_o.last_beat) + 2'd1 : '0;

  always_comb begin
    segment_i                    = '0;
    segment_i.source.va[OldBit]  = !marked_q;
    segment_i.source.length      = 13'd1;
    segment_i.last               = last_segment_i;
    piece_i                      = '0;
    piece_i.status               = refuse_i ? TranslationBadKey : TranslationOk;
    piece_i.address[OldBit]      = translating_old_q != '0;
    piece_i.address[RefusedBit]  = refuse_i;
    piece_i.length               = two_beats_i ? 13'd128 : 13'd64;
    piece_i.last                 = last_piece_i || refuse_i;
  end

  always_ff @(posedge clk_i) begin
    if (segment_valid_i) mid_packet_q <= !last_segment_i;
    if (mark_i && !mid_packet_q && !segment_valid_i) marked_q <= 1'b1;
    ahead_q           <= ahead_q + 2'(enters) - 2'(leaves);
    translating_q     <= translating_q + 2'(translate_ready_i) - 2'(answered);
    translating_old_q <= translating_old_q + 2'(translate_ready_i && translate_o.va[OldBit]) -
                         2'(answered && translating_old_q != '0);
    open_q            <= open_q + beats - 2'(read_data_valid_i);
    old_open_q        <= old_open_q + (read_o.line[OldBit-6] ? beats : '0) -
                         2'(read_data_valid_i && old_open_q != '0);
    if (!rst_ni) {marked_q, mid_packet_q, ahead_q, translating_q, translating_old_q, open_q, old_open_q} <= '0;
  end

  `ASSERT(NothingRefusedIsRead_A, !read_valid_o || !read_o.line[RefusedBit-6])
  `ASSERT(NoDmaOutlivesTheFence_A,
          !marked_q || ahead_q != '0 ||
          (old_open_q == '0 && translating_old_q == '0 && !(read_valid_o && read_o.line[OldBit-6])))

  // A walk through gather's queues, oldest first. An item is old if fewer packets end before it than
  // are ahead of the fence.
  logic [3:0] ends, needed, old_needed, buffered;
  logic [2:0] misses, old_pending;
  logic sound, ended;

  function automatic logic is_old(logic [3:0] ends_before);
    return !marked_q || ends_before < 4'(ahead_q);
  endfunction

  function automatic logic is_sound(stretch_t stretch);
    return stretch.offset == '0 && stretch.length inside {13'd0, 13'd64, 13'd128};
  endfunction

  assign buffered = 4'(2'(u_gather.u_beats.write_q - u_gather.u_beats.read_q)) + 4'(u_gather.beat_valid);

  always_comb begin
    stretch_t stretch;
    burst_t burst;
    pending_t pending;
    work_t work;
    logic [3:0] left;
    ends        = 4'(u_gather.cut_valid_q && u_gather.last_q);
    ended       = !u_gather.cut_valid_q || u_gather.last_q;
    needed      = 4'(u_gather.cut_valid_q && u_gather.needs_beat_q);
    old_needed  = is_old('0) ? needed : '0;
    misses      = 3'(u_gather.cut_valid_q && u_gather.missed_q);
    old_pending = '0;
    sound       = u_gather.handed_q == '0 ||
                  (u_gather.handed_q == 13'd64 && u_gather.stretch_valid && u_gather.stretch.length == 13'd128);
    for (int i = 0; i < 2; i++) begin
      stretch = `ITEM(u_gather.u_stretches, i);
      left    = 4'(stretch.length >> 6) - 4'(i == 0 && u_gather.handed_q != '0);
      if (`COUNT(u_gather.u_stretches) > i) begin
        sound &= is_sound(stretch) && !(stretch.missed && stretch.length != '0);
        needed += left;
        if (is_old(ends)) old_needed += left;
        misses += 3'(stretch.missed);
        ended = stretch.last;
        ends += 4'(ended);
      end
    end
    for (int i = 0; i < 2; i++) begin
      burst = `ITEM(u_gather.u_bursts, i);
      if (`COUNT(u_gather.u_bursts) > i) begin
        sound &= is_sound(burst.stretch) && !burst.fast && burst.reads == (burst.stretch.length != '0) &&
                 burst.read.line[OldBit-6] == is_old(ends);
        if (burst.reads) begin
          sound &= !burst.read.line[RefusedBit-6] && !burst.stretch.missed &&
                   burst.read.last_beat == 6'(burst.stretch.length == 13'd128);
        end
        misses += 3'(burst.stretch.missed);
        ended = burst.stretch.last;
        ends += 4'(ended);
      end
    end
    for (int i = 0; i < 2; i++) begin
      pending = `ITEM(u_gather.u_pending, i);
      if (`COUNT(u_gather.u_pending) > i) begin
        old_pending += 3'(is_old(ends));
        ended = pending.last;
        ends += 4'(ended);
      end
    end
    for (int i = 0; i < 2; i++) begin
      work = `ITEM(u_gather.u_work, i);
      if (`COUNT(u_gather.u_work) > i) begin
        sound &= work.segment.source.va[OldBit] == is_old(ends);
        ended = work.segment.last;
        ends += 4'(ended);
      end
    end
  end

  `INVARIANT(QueuesAreSound_A, sound && `COUNT(u_gather.u_work) != 3 && `COUNT(u_gather.u_pending) != 3 &&
                               `COUNT(u_gather.u_bursts) != 3 && `COUNT(u_gather.u_stretches) != 3)
  `INVARIANT(MissesAreCounted_A, misses == 3'(`COUNT(u_gather.u_misses)) && misses != 3)
  `INVARIANT(SegmentsAreCounted_A, translating_q == `COUNT(u_gather.u_pending) &&
                                   3'(translating_old_q) == old_pending)
  `INVARIANT(PacketsAreCounted_A, marked_q ? 4'(ahead_q) <= ends : 4'(ahead_q) == ends && (ended || mid_packet_q))
  `INVARIANT(NoKeyIsFast_A, !u_gather.u_guard.looked_q && u_gather.u_guard.fast_q == '0 &&
                            u_gather.u_guard.old_q == '0)
  `INVARIANT(ReserveIsABurst_A, u_gather.reserve_q == 2 && (!u_gather.timing_q || u_gather.countdown_q == 2))
  `INVARIANT(BeatsAreCounted_A, needed <= 4'd2 && needed == 4'(open_q) + buffered &&
                                4'(u_gather.credits_q) == 4'd2 - needed &&
                                u_gather.burst_fits_q == (needed == '0) &&
                                4'(old_open_q) == (old_needed > buffered ? old_needed - buffered : '0))

  `COVER(FencePassesWhileOthersRead_C, marked_q && leaves && ahead_q == 2'd1 && open_q != '0)
  `COVER(OldReadIsOpenAtTheMark_C, marked_q && old_open_q == 2'd2)
endmodule
