// Keeps RC packets that come before their turn, and passes them on in order once the gap has filled.
// Their frames stay where they are in the receive buffer: only the headers are stored here, and the
// buffer is not freed beyond the oldest.
//
// rx_engine still judges every packet. This block only follows the PSNs that it has passed on, so it
// may be ahead of the engine, after an RNR NAK say. Packets that it takes for duplicates pass as
// they come, and the engine recovers by itself.
//
// A packet that comes in its turn passes in the cycle in which it is offered.
`include "prim_assert.svh"

module reorder_buffer
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  cycles_t            time_i,
  output logic               idle_o,
  output cycles_t            deadline_o,
  output transport_stats_t   stats_o,

  // The command: what it holds back, and its table write. It waits while configuring_o.
  input  target_t            target_i,
  input  logic               configure_i,
  output logic               configuring_o,
  input  transport_command_t command_i,

  // The frame that admission works on, from a cycle before its packet.
  input  logic               frame_valid_i,
  /* verilator lint_off UNUSEDSIGNAL */  // the rest comes with the packet
  input  bth_t               bth_i,
  /* verilator lint_on UNUSEDSIGNAL */

  // Packets. One that is offered may be withdrawn, on either side.
  input  logic               in_valid_i,
  output logic               in_ready_o,
  input  rx_packet_t         in_i,
  output logic               out_valid_o,
  input  logic               out_ready_i,
  output rx_packet_t         out_o,

  // From the engine: whether a QP takes packets. Always taken.
  input  refusal_update_t    refusal_i,

  // Issued reads: each QP's count, and the first PSN of one, which follows a cycle after ready.
  input  logic               issued_write_i,
  input  qp_t                issued_qp_i,
  input  read_count_t        issued_reads_i,
  output logic               read_valid_o,
  input  logic               read_ready_i,
  output qp_t                read_qp_o,
  output read_slot_t         read_slot_o,
  input  psn_t               read_psn_i,

  // Gaps, a pulse for each: those found here, and those that the peer reports.
  output logic               gap_found_o,
  output logic               gap_reported_o,
  output gap_t               gap_o,
  output logic               gap_stayed_o  // a pulse: one that was reported has not filled in time
);
  localparam int Packets = RxBufferBeats / 8;
  localparam int Buckets = 8 * Packets;
  // Room for the frames that arrive while a packet is given up and its space is freed.
  localparam int SpareBeats = 384;
  // A packet goes when its fourth period of 8,192 cycles ends.
  localparam int PeriodShift = 13;

  if (RxBufferBeats != 1024 && RxBufferBeats != 2048 && RxBufferBeats != 4096) begin : gen_bad_size
    $error("%m: RxBufferBeats must be 1024, 2048 or 4096");
  end

  typedef logic [$clog2(Packets)-1:0] slot_t;
  typedef logic [$clog2(Packets):0] count_t;  // free-running
  typedef logic [$clog2(Buckets)-1:0] bucket_t;
  typedef logic [$clog2(Packets):0] generation_t;  // it cannot wrap while a packet is kept

  // A QP's requests, or its responses.
  typedef struct packed {
    qp_t  qp;
    logic responses;
  } stream_id_t;

  typedef struct packed {
    logic        sorted;
    logic        selective;
    logic [2:0]  mtu;
    psn_t        next;
    logic        rewound;     // by an RNR NAK, so what comes before `next` is no duplicate
    logic        keeping;
    psn_t        kept_to;     // the PSN after the furthest that was kept
    generation_t generation;  // packets of another have been given up
    // Responses skip the PSNs of sends and writes. Between reads, `next` is only a guess.
    logic        located;
    read_count_t reads_done;
  } stream_t;

  typedef struct packed {
    rx_packet_t  packet;
    rx_pointer_t start;
    generation_t generation;
    logic [2:0]  period;
  } kept_t;

  typedef enum logic [3:0] {
    Idle, Recall, Begin, Locate, Located, Fetch, Measure, Decide, Store, Configure
  } state_e;
  // Whose packet it is: admission's; the oldest that is kept; or the next of a stream.
  typedef enum logic [1:0] {Arrival, Oldest, Successor} source_e;

  logic clk, issued_clk;
  state_e state_q;
  source_e source_q;
  stream_id_t id, id_q;
  stream_t stream, s_q, stored;
  logic [$bits(refusal_e)-1:0] refusal;
  read_count_t issued_reads;
  kept_t kept;
  rx_packet_t packet;
  slot_t found_slot, slot_q;
  count_t head_q, tail_q, count;
  logic live[Packets];
  rx_pointer_t newest_q, pin_q, freed_q;  // the end of the last frame; of what may be freed; of what was
  cycles_t period_q;
  logic [1:0] unconfigured_q;
  logic loaded_q, reliable_q, report_q, taken_q, passed_q, checked_q, crowded_q, empty_q;
  logic load, read_stream, arrived, passes, idles, configures, inspects, frees, held;

  // ---- Choosing the work ------------------------------------------------------------------------

  assign count      = tail_q - head_q;
  assign held       = target_i.by_qp || target_i.by_rq;
  assign arrived    = state_q == Idle && loaded_q && in_valid_i;
  assign idles      = state_q == Idle && !(loaded_q && in_valid_i);
  assign configures = idles && configuring_o;
  assign inspects   = idles && !configuring_o && !held && !empty_q && live[slot_t'(head_q)] &&
                      (!checked_q || crowded_q);
  assign load       = idles && !configures && !inspects && !loaded_q && frame_valid_i;
  assign frees      = idles && !loaded_q && !frame_valid_i && freed_q != pin_q;

  logic awaits_reads, plain, in_turn;

  assign awaits_reads = stream.reads_done != issued_reads;
  assign plain        = in_i.refused || !reliable_q || (!report_q && !stream.sorted) ||
                        (!report_q && id_q.responses && !awaits_reads && !stream.keeping);
  assign in_turn      = !plain && !report_q && !stream.keeping && in_i.psn == stream.next &&
                        in_i.operation != Acknowledge;
  assign passes       = arrived && (plain || in_turn);

  always_comb begin
    id = '{qp: qp_t'(bth_i.qpn >> 2), responses: bth_i.operation inside {[ReadFirst:AtomicAcknowledge]}};
    if (state_q == Recall) id = '{qp: kept.packet.qp, responses: kept.packet.traits.response};
    else if (configuring_o) id = '{qp: qp_t'(command_i.index), responses: !unconfigured_q[0]};
  end

  assign read_stream   = load || configures || state_q == Recall;
  assign configuring_o = unconfigured_q != '0;

  // ---- Judging a packet that is not simply the next ----------------------------------------------

  psn_t psns_q, after, gap_from;
  logic [5:0] gap_q;
  logic refusing_q, in_window_q, current_q, expected_q, early_q, near_q, extends_q, overdue_q;
  logic last_q, targeted, is_ack;
  logic executes, keeps, gives_up, forwards, leaves, decided;

  assign packet   = source_q == Arrival ? in_i : kept.packet;
  assign is_ack   = packet.operation == Acknowledge;
  assign gap_from = s_q.keeping ? s_q.kept_to : s_q.next;
  assign targeted = (target_i.by_qp && target_i.qp == id_q.qp) || (target_i.by_rq && target_i.rq == packet.rq);

  always_comb begin
    {executes, keeps, gives_up, forwards, leaves} = '0;
    if (state_q == Decide) begin
      if (source_q == Arrival) begin
        executes = expected_q;
        keeps    = early_q && near_q && !refusing_q;
        gives_up = early_q && !keeps;
        // A plain peer is owed the NAK that the engine sends for an early packet.
        forwards = !(keeps && s_q.selective);
      end else if (!targeted) begin
        executes = current_q && expected_q;
        leaves   = executes || (source_q == Oldest && (!current_q || !early_q || overdue_q));
        gives_up = leaves && current_q && early_q;
        // The engine has not yet seen it, and starts the recovery if it is still early.
        forwards = executes || (leaves && current_q && s_q.selective);
      end
    end
  end

  logic withdrawn;

  assign withdrawn   = source_q == Arrival && state_q inside {Begin, Locate, Located, Measure, Decide} &&
                       !in_valid_i;
  assign decided     = state_q == Decide && !withdrawn && (out_ready_i || !forwards);
  assign out_valid_o = passes || frees || (forwards && !withdrawn);
  assign in_ready_o  = arrived ? (passes ? out_ready_i : report_q) : decided && source_q == Arrival;

  always_comb begin
    out_o = packet;
    // Counted as taking a WQE, it would spoil the predictions of all the packets behind it.
    out_o.untimely = forwards && !executes && (early_q || !s_q.rewound);
    if (frees) begin
      out_o.refused = 1'b1;
      out_o.traits  = '0;
    end
    if (frees || keeps || (source_q == Arrival ? !empty_q : slot_q != slot_t'(head_q))) out_o.free_to = pin_q;
  end

  assign read_valid_o = state_q == Locate && id_q.responses && !s_q.located && s_q.reads_done != issued_reads;
  assign read_qp_o    = id_q.qp;
  assign read_slot_o  = read_slot_t'(s_q.reads_done);

  // ---- Tables -----------------------------------------------------------------------------------

  /* verilator lint_off UNUSEDSIGNAL */  // the PSN's low bits serve
  function automatic bucket_t bucket_of(stream_id_t stream_id, psn_t psn);
    logic [31:0] reversed;
    // A streaming operator would do, but Verilator 5.052 can lose the cast of its operand.
    reversed = '0;
    for (int i = 0; i < $bits(stream_id); i++) reversed[31-i] = stream_id[i];
    return bucket_t'(psn) ^ reversed[31-:$bits(bucket_t)];
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic stream_t advanced(stream_t from, logic last);
    stream_t to;
    to            = from;
    to.next       = from.next + psns_q;
    to.rewound    = 1'b0;
    to.located    = !last;
    to.reads_done = from.reads_done + read_count_t'(last);
    return to;
  endfunction

  function automatic stream_t configured();
    stream_t to;
    logic starts, resets;
    to     = stream;
    resets = command_i.set_state && command_i.state == QpReset;
    starts = id_q.responses ? command_i.start_send : command_i.start_receive;
    if (starts || resets) begin
      to            = '0;
      to.generation = stream.generation + 1'b1;
      to.next       = id_q.responses ? command_i.send_psn : command_i.receive_psn;
      // A plain responder answers every later read again, so its responses are not worth keeping.
      to.sorted = starts && command_i.qp.service == ServiceRc &&
                  (command_i.qp.selective_repeat || !id_q.responses);
    end
    to.selective = command_i.qp.selective_repeat;
    to.mtu       = command_i.qp.mtu;
    return to;
  endfunction

  always_comb begin
    stored = 'x;
    if (passed_q) stored = advanced(stream, last_q);
    else if (state_q == Configure) stored = configured();
    else if (state_q == Store) stored = s_q;
  end

  prim_ram #(.T(stream_t), .Depth(2 * NumQps)) u_streams (
    .clk_i(clk), .rst_ni,
    .write_i(passed_q || state_q inside {Store, Configure}), .write_addr_i(id_q), .write_data_i(stored),
    .read_i(read_stream), .read_addr_i(id), .data_o(stream)
  );

  prim_ram #(.T(logic [$bits(refusal_e)-1:0]), .Depth(NumQps), .Live(1'b0)) u_refusals (
    .clk_i(clk), .rst_ni,
    .write_i(refusal_i.write), .write_addr_i(refusal_i.qp), .write_data_i(refusal_i.refusal),
    .read_i(read_stream), .read_addr_i(id.qp), .data_o(refusal)
  );

  prim_ram #(.T(read_count_t), .Depth(NumQps), .Live(1'b0)) u_issued_reads (
    .clk_i(issued_clk), .rst_ni,
    .write_i(issued_write_i), .write_addr_i(issued_qp_i), .write_data_i(issued_reads_i),
    .read_i(read_stream && id.responses), .read_addr_i(id.qp), .data_o(issued_reads)
  );

  // In the order of arrival, as their frames are.
  prim_ram #(.T(kept_t), .Depth(Packets), .Clear(1'b0), .Live(1'b0)) u_kept (
    .clk_i(clk), .rst_ni,
    .write_i(decided && keeps), .write_addr_i(slot_t'(tail_q)),
    .write_data_i({in_i, newest_q, s_q.generation, period_q[PeriodShift+:3]}),
    .read_i(inspects || state_q == Fetch), .read_addr_i(state_q == Fetch ? found_slot : slot_t'(head_q)),
    .data_o(kept)
  );

  // Where a stream's PSN was last stored. A packet that loses its bucket is sent again. An ACK
  // needs none: it leaves as the oldest, once the reads before it are whole.
  prim_ram #(.T(slot_t), .Depth(Buckets), .Clear(1'b0), .Live(1'b0)) u_slots (
    .clk_i(clk), .rst_ni,
    .write_i(decided && keeps && !is_ack), .write_addr_i(bucket_of(id_q, in_i.psn)),
    .write_data_i(slot_t'(tail_q)),
    .read_i(state_q == Locate), .read_addr_i(bucket_of(id_q, s_q.next)), .data_o(found_slot)
  );

  always_ff @(posedge clk) begin
    if (decided && (keeps || leaves)) live[keeps ? slot_t'(tail_q) : slot_q] <= keeps;
  end

  // ---- Steps ------------------------------------------------------------------------------------

  assign after = packet.psn + psns_q;

  task automatic give_up(generation_t generation);
    s_q.keeping    <= 1'b0;
    s_q.generation <= generation + 1'b1;
    checked_q      <= 1'b0;
  endtask

  always_ff @(posedge clk) begin
    passed_q <= arrived && in_turn && out_ready_i;
    if (read_stream) id_q <= id;
    if (load) begin
      reliable_q <= !(bth_i.service inside {3'(ServiceUc), 3'(ServiceUd)});
      report_q   <= bth_i.service == BthVendor;
    end
    loaded_q <= load || (loaded_q && state_q == Idle && !in_ready_o && !configures && !inspects);
    if (arrived || state_q == Measure) begin
      psns_q <= packet.traits.read ? packets_in(packet.extension.reth.length, stream.mtu) : 24'd1;
      last_q <= packet.traits.last;
    end

    unique case (state_q)
      Idle:
      if (configures) begin
        state_q <= Configure;
      end else if (inspects) begin
        state_q     <= Recall;
        source_q    <= Oldest;
        slot_q      <= slot_t'(head_q);
        in_window_q <= 1'b1;
        checked_q   <= 1'b1;
      end else if (arrived && !passes && !report_q) begin
        state_q <= Begin;
      end

      Recall: begin
        state_q <= Begin;
        pin_q   <= kept.start;
      end

      Begin: begin
        logic refusing;
        refusing = refusal == RefusesAll || (refusal == RefusesRequests && !id_q.responses);
        state_q    <= Locate;
        s_q        <= stream;
        refusing_q <= refusing;
        if (refusing) s_q.rewound <= 1'b1;
        if (refusing && stream.keeping) give_up(stream.generation);
      end

      Locate:
      if (read_valid_o) begin
        if (read_ready_i) state_q <= Located;
      end else begin
        state_q <= source_q == Successor ? Fetch : Measure;
        if (!psn_before(s_q.next, s_q.kept_to) || (id_q.responses && !s_q.located)) s_q.keeping <= 1'b0;
      end

      Located: begin
        state_q     <= Locate;
        s_q.next    <= read_psn_i;
        s_q.located <= 1'b1;
      end

      Fetch: begin
        state_q     <= s_q.keeping ? Measure : Store;
        slot_q      <= found_slot;
        in_window_q <= count_t'(slot_t'(found_slot - slot_t'(head_q))) < count;
      end

      Measure: begin
        psn_t distance, gap;
        logic awaited;
        distance = packet.psn - s_q.next;
        gap      = packet.psn - gap_from + 24'(is_ack);
        // NAKs pass as they come.
        awaited = !id_q.responses ||
                  (s_q.located && !(is_ack && packet.extension.aeth.syndrome[7:5] != SyndromeKindAck));
        state_q    <= Decide;
        current_q  <= in_window_q && live[slot_q] && kept.generation == s_q.generation &&
                      {packet.qp, packet.traits.response} == id_q;
        expected_q <= awaited && !is_ack && packet.psn == s_q.next;
        early_q    <= awaited && !distance[23] && (is_ack || packet.psn != s_q.next);
        // The table can fill while a command keeps `inspects` from making room.
        near_q     <= (gap[23] || gap <= 24'(MaxGap)) && count != count_t'(Packets);
        extends_q  <= !gap[23];
        gap_q      <= 6'(gap);
        overdue_q  <= rx_pointer_t'(newest_q - kept.start) > rx_pointer_t'(RxBufferBeats - SpareBeats) ||
                      count >= count_t'(Packets - 2) || 3'(period_q[PeriodShift+:3] - kept.period) >= 3'd4;
      end

      Decide:
      if (decided) begin
        state_q <= Store;
        if (executes) begin
          s_q <= advanced(s_q, last_q);
          checked_q <= 1'b0;
          if (s_q.keeping) begin
            state_q  <= Locate;
            source_q <= Successor;
          end
        end
        if (keeps) begin
          s_q.keeping <= 1'b1;
          tail_q      <= tail_q + 1'b1;
          if (extends_q) s_q.kept_to <= after;
        end
        if (gives_up && s_q.keeping) give_up(s_q.generation);
      end

      default: begin
        state_q  <= Idle;
        source_q <= Arrival;
        if (state_q == Configure) unconfigured_q[id_q.responses] <= 1'b0;
      end
    endcase
    if (withdrawn) state_q <= Idle;
    if (configure_i) unconfigured_q <= '1;

    if (!empty_q && !live[slot_t'(head_q)]) begin
      head_q    <= head_q + 1'b1;
      empty_q   <= count == 1;
      checked_q <= 1'b0;
    end
    if (decided && keeps) empty_q <= 1'b0;
    taken_q <= in_ready_o;
    if (in_ready_o) newest_q <= in_i.free_to;
    if (empty_q) pin_q <= newest_q;
    if (out_valid_o && out_ready_i) {pin_q, freed_q} <= {2{out_o.free_to}};
    crowded_q <= !empty_q && (rx_pointer_t'(newest_q - pin_q) > rx_pointer_t'(RxBufferBeats - SpareBeats) ||
                              count >= count_t'(Packets - 2));

    period_q <= time_i | ~(Never << PeriodShift);
    if (empty_q || held || period_q[PeriodShift] != time_i[PeriodShift] ||
        (refusal_i.write && refusal_i.refusal != RefusesNothing)) begin
      checked_q <= 1'b0;
    end

    if (!rst_ni) begin
      state_q  <= Idle;
      source_q <= Arrival;
      empty_q  <= 1'b1;
      {head_q, tail_q, newest_q, pin_q, freed_q}               <= '0;
      {unconfigured_q, loaded_q, taken_q, passed_q, crowded_q} <= '0;
    end
  end

  // ---- Reports ----------------------------------------------------------------------------------

  logic kept_q, dropped_q;

  always_ff @(posedge clk) begin
    gap_found_o    <= rst_ni && decided && keeps && s_q.selective && extends_q && gap_q != '0;
    gap_reported_o <= rst_ni && arrived && report_q && !in_i.refused && in_i.extension.aeth.syndrome[7:1] == '0 &&
                      in_i.extension.aeth.msn inside {[1:24'(MaxGap)]};
    gap_stayed_o   <= rst_ni && decided && gives_up && source_q == Oldest && s_q.selective;
    kept_q         <= rst_ni && decided && keeps;
    dropped_q      <= rst_ni && decided && leaves && !executes && (early_q || !current_q);
    if (arrived && report_q) begin
      gap_o <= '{qp: in_i.qp, responses: in_i.extension.aeth.syndrome[0], psn: in_i.psn,
                 count: 6'(in_i.extension.aeth.msn)};
    end else if (keeps) begin
      gap_o <= '{qp: id_q.qp, responses: id_q.responses, psn: gap_from, count: gap_q};
    end
  end

  always_comb begin
    stats_o                       = '0;
    stats_o.early_packets         = kept_q;
    stats_o.early_packets_dropped = dropped_q;
    stats_o.gap_reports_received  = gap_reported_o;
  end

  assign deadline_o = empty_q ? Never : period_q;
  assign idle_o     = state_q == Idle && !configuring_o && !taken_q && freed_q == pin_q &&
                      !crowded_q && (empty_q ? pin_q == newest_q : checked_q && live[slot_t'(head_q)]);

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(frame_valid_i || !idle_o || configure_i || refusal_i.write ||
              (!empty_q && (held || period_q[PeriodShift] != time_i[PeriodShift])))
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_issued_gate (
    .clk_i, .rst_ni, .clk_o(issued_clk), .enable_i(issued_write_i || (read_stream && id.responses))
  );

  `ASSERT(EmptyFollowsTheCount_A, empty_q == (count == '0))
  `ASSERT(KeptPacketHasRoom_A, !keeps || count != count_t'(Packets))
  `ASSERT(BufferIsFreedInOrder_A, !out_valid_o ||
                                  rx_pointer_t'(out_o.free_to - freed_q) <= rx_pointer_t'(RxBufferBeats))
  `ASSERT(KeptFrameIsNotFreed_A, !(state_q == Decide && executes && source_q != Arrival) ||
                                 rx_pointer_t'(kept.start - freed_q) < rx_pointer_t'(RxBufferBeats))
  `ASSERT(PacketIsOfTheLoadedStream_A, !(arrived && !plain) || {in_i.qp, in_i.traits.response} == id_q)
endmodule
