// Keeps each QP's pending responses, and sends them when the wire has room, so that receiving never
// waits for transmitting. One ACK or NAK stands for all before it. The last MaxReads reads and
// atomics stay in a ring, from which a duplicate is answered again. Reads take turns by packet.
//
// Three stages: pick an input; apply it, in one phase or several; queue the QP's next turns and store
// its state. The store is forwarded, so one QP can have an input every second cycle.
`include "prim_assert.svh"

module reply_server
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  logic               arriving_i,  // more packets are about to be retired
  output logic               idle_o,
  output transport_stats_t   stats_o,

  // A command that changes a QP: no more of its reads are begun, and these say what is left.
  input  logic               hold_reads_i,
  output logic               reading_o,  // a read response of that QP is on its way out
  output logic               acking_o,   // an ACK that was pending before the hold is still queued
  output logic               busy_o,     // an input of that QP is being applied

  // Inputs, each held until done: responses from the receiver, the framer's status, and commands.
  input  logic               response_valid_i,
  output logic               response_done_o,
  input  qp_t                response_qp_i,
  input  pending_response_t  response_i,
  input  logic               tx_status_valid_i,
  output logic               tx_status_done_o,
  input  tx_status_t         tx_status_i,
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  input  logic               configure_i,

  // CNPs to send, held until done.
  input  logic               cnp_valid_i,
  output logic               cnp_done_o,
  input  cnp_t               cnp_i,

  // While pacing_i holds, a QP that wants a read turn joins its line only once its rate allows.
  input  logic               pacing_i,
  output turn_t              turn_wanted_o,
  input  turn_t              turn_allowed_i,

  // Gaps, held until done: send a report of one, or else send the response with its PSN again.
  input  logic               gap_valid_i,
  output logic               gap_done_o,
  input  logic               gap_reports_i,
  input  gap_t               gap_i,

  // Packets for the transmitter, and the epochs that cancel them.
  output logic               item_valid_o,
  input  logic               item_ready_i,
  output tx_item_t           item_o,
  output epoch_update_t      epoch_o,
  output read_count_t        served_o,  // beside epoch_o

  // QP errors for the requester, held until done: a read could not be served.
  output logic               qp_error_valid_o,
  input  logic               qp_error_done_i,
  output qp_error_t          qp_error_o,

  // Page faults, only while there is room.
  input  logic               fault_room_i,
  output logic               fault_valid_o,
  output page_fault_t        fault_o
);
  localparam int Inputs = 7;
  // While more packets are arriving an ACK waits this many cycles, to stand for them too.
  localparam logic [5:0] AckDelay = 6'd63;

  typedef enum logic [2:0] {OnResponse, OnAckTurn, OnReadTurn, OnTxStatus, OnCommand, OnCnp, OnGap} input_e;
  // Locate and Measure find a packet's place in a read, for Respond, or for Compare and Search.
  typedef enum logic [2:0] {Idle, Apply, Locate, Measure, Compare, Search, Respond} phase_e;

  typedef struct packed {
    logic       selective_repeat;
    logic       xrc;
    logic [2:0] mtu;
    path_t      path;
    logic       has_peer;
  } config_t;

  // The rest of a key that has passed its check is zero.
  typedef logic [$bits(key_index_t)+7:0] short_key_t;

  typedef struct packed {
    psn_t        psn;
    logic [23:0] msn;
    pd_t         pd;
    addr_t       va;      // or the atomic's result
    short_key_t  key;
    logic [31:0] length;  // all ones for an atomic: one more bit would take four more block RAMs
  } read_t;

  // How far one of the pending reads has come. The others are sent from their start.
  typedef struct packed {
    logic        valid;
    read_slot_t  slot;
    psn_t        packet;
    logic [31:0] limit;  // a duplicate may ask for less than the rest
    logic        first;
  } cursor_t;

  typedef struct packed {
    read_slot_t          tail;
    logic [MaxReads-1:0] known;
    logic [MaxReads-1:0] pending;
    logic [MaxReads-1:0] fresh;   // never yet answered in full
    logic [MaxReads-1:0] again;   // answered in full, and asked for once more
    logic                any_pending;
    read_slot_t          oldest;  // of those pending
    read_count_t         served;
    cursor_t             cursor;
    logic                ack_pending;
    logic [7:0]          syndrome;
    psn_t                psn;
    logic [23:0]         msn;
    logic                closed;  // by a fatal NAK, which nothing replaces
    logic                ack_queued;
    logic                read_queued;
    epoch_t              epoch;
    fault_state_t        fault;
  } state_t;

  logic clk, timer_clk;
  phase_e phase_q, phase_d;
  input_e picked_input_q, input_q;
  logic [Inputs-1:0] offered, inside_q, done;
  logic [2:0] chosen;
  logic chosen_valid, pick, picked_q, take, quick_q, finish, storing_q, emit, fail_qp, store_read;
  logic ack_turn_valid, read_turn_valid, ack_room, read_room, queue_ack, queue_read;
  logic ack_due_q, ack_due, raise_fault, withdrawn, bus_error;
  qp_t picked_qp_q, qp_q, stored_qp_q, ack_turn_qp, read_turn_qp;
  read_slot_t slot_q, slot_d;
  logic [5:0] ack_waited_q;
  target_t target;
  config_t cfg;
  state_t state, s, applied_q, stored;
  read_t entry;

  // ---- Picking ----------------------------------------------------------------------------------

  // A CNP, a gap and both kinds of turn make an item, so only one is inside at a time. Turns alternate.
  logic turn_inside, ack_waits, acked_last_q;

  assign turn_inside = inside_q[OnAckTurn] || inside_q[OnReadTurn] || inside_q[OnCnp] || inside_q[OnGap] ||
                       item_valid_o;
  assign ack_waits   = ack_turn_valid && ack_due_q;

  always_comb begin
    offered[OnResponse] = response_valid_i && !inside_q[OnResponse];
    offered[OnAckTurn]  = ack_waits && !turn_inside && !(read_turn_valid && acked_last_q);
    offered[OnReadTurn] = read_turn_valid && !turn_inside && !(ack_waits && !acked_last_q);
    offered[OnTxStatus] = tx_status_valid_i && fault_room_i && !qp_error_valid_o && !inside_q[OnTxStatus];
    offered[OnCommand]  = command_valid_i && !inside_q[OnCommand];
    offered[OnCnp]      = cnp_valid_i && !turn_inside;
    offered[OnGap]      = gap_valid_i && !turn_inside;
  end

  prim_arbiter #(.Inputs(Inputs)) u_arbiter (
    .clk_i(clk), .rst_ni, .request_i(offered), .advance_i(pick), .valid_o(chosen_valid),
    .index_o(chosen)
  );

  assign take = picked_q && (phase_q == Idle || (quick_q && picked_qp_q != qp_q));
  assign pick = chosen_valid && (!picked_q || take);

  always_ff @(posedge clk) begin
    inside_q <= inside_q & ~done | Inputs'(pick) << chosen;
    picked_q <= pick || (picked_q && !take);
    if (pick) begin
      picked_input_q <= input_e'(chosen);
      case (input_e'(chosen))
        OnResponse: picked_qp_q <= response_qp_i;
        OnAckTurn:  picked_qp_q <= ack_turn_qp;
        OnReadTurn: picked_qp_q <= read_turn_qp;
        OnTxStatus: picked_qp_q <= tx_status_i.qp;
        OnCnp:      picked_qp_q <= cnp_i.qp;
        OnGap:      picked_qp_q <= gap_i.qp;
        default:    picked_qp_q <= qp_t'(command_i.index);
      endcase
    end
    // A quick input is sure to finish in Apply.
    quick_q <= take && (picked_input_q inside {OnAckTurn, OnCnp} ||
                        (picked_input_q == OnResponse && response_i.kind != RespondReplay));
    if (take) begin
      input_q <= picked_input_q;
      qp_q    <= picked_qp_q;
    end
    if (inside_q[OnAckTurn] || inside_q[OnReadTurn]) acked_last_q <= inside_q[OnAckTurn];
    if (!rst_ni) {inside_q, picked_q, quick_q, acked_last_q} <= '0;
  end

  // ---- Tables and queues ------------------------------------------------------------------------

  prim_ram #(.T(config_t), .Depth(NumQps), .Clear(1'b0), .Live(1'b0)) u_configs (
    .clk_i(clk), .rst_ni,
    .write_i(configure_i), .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.selective_repeat,
                   command_i.qp.xrc != XrcNone, command_i.qp.mtu, command_i.qp.path,
                   command_i.qp.path.qpn != '0 && !(command_i.set_state && command_i.state == QpReset)}),
    .read_i(take), .read_addr_i(picked_qp_q), .data_o(cfg)
  );

  prim_ram #(.T(state_t), .Depth(NumQps)) u_states (
    .clk_i(clk), .rst_ni,
    .write_i(storing_q), .write_addr_i(stored_qp_q), .write_data_i(stored),
    .read_i(take), .read_addr_i(picked_qp_q), .data_o(state)
  );

  prim_ram #(.T(read_t), .Depth(NumQps * MaxReads), .Clear(1'b0), .Live(1'b0)) u_reads (
    .clk_i(clk), .rst_ni,
    .write_i(store_read), .write_addr_i({qp_q, state.tail}),
    .write_data_i({response_i.psn, response_i.msn, response_i.pd, response_i.va,
                   short_key_t'(response_i.key), response_i.length | {32{response_i.atomic}}}),
    .read_i(phase_q inside {Apply, Search}), .read_addr_i({qp_q, slot_d}), .data_o(entry)
  );

  prim_fifo #(.T(qp_t), .Depth(2 * NumQps)) u_ack_turns (
    .clk_i(clk), .rst_ni,
    .in_valid_i(queue_ack), .in_ready_o(ack_room), .in_i(stored_qp_q),
    .out_valid_o(ack_turn_valid), .out_ready_i(done[OnAckTurn]), .out_o(ack_turn_qp)
  );

  /* verilator lint_off UNUSEDSIGNAL */  // reads have one line
  turn_t joining;
  /* verilator lint_on UNUSEDSIGNAL */

  assign turn_wanted_o = '{valid: queue_read, bulk: 1'b0, qp: stored_qp_q};
  assign joining       = pacing_i ? turn_allowed_i : turn_wanted_o;

  prim_fifo #(.T(qp_t), .Depth(2 * NumQps)) u_read_turns (
    .clk_i(clk), .rst_ni,
    .in_valid_i(joining.valid), .in_ready_o(read_room), .in_i(joining.qp),
    .out_valid_o(read_turn_valid), .out_ready_i(take && picked_input_q == OnReadTurn),
    .out_o(read_turn_qp)
  );

  always_ff @(posedge clk) ack_due_q <= rst_ni && ack_due;

  // Once one ACK is due, so are all that queue behind it.
  assign ack_due = ack_turn_valid && (!arriving_i || ack_waited_q == AckDelay);

  always_ff @(posedge timer_clk) begin
    if (!rst_ni || !ack_turn_valid) ack_waited_q <= '0;
    else if (ack_waited_q != AckDelay) ack_waited_q <= ack_waited_q + 1'b1;
  end

  prim_clock_gate u_timer_gate (
    .clk_i, .rst_ni, .clk_o(timer_clk),
    .enable_i(ack_turn_valid || ack_waited_q != '0)
  );

  // ---- Applying ---------------------------------------------------------------------------------

  cursor_t at, at_q;  // in `entry`
  psn_t packets_q;
  logic [31:0] offset_q, left_q;
  addr_t va_q;
  logic atomic, atomic_q, last_packet_q, found_q, search_ends_q, stale_q, repeats_q, leads_q, behind_cursor_q;

  assign atomic    = entry.length[31:30] == '1;  // no read is longer than 2 GiB
  assign bus_error = tx_status_i.miss.status == TranslationBusError;

  always_ff @(posedge clk) begin
    if (phase_q == Locate) begin
      at_q      <= '{valid: 1'b1, slot: slot_q, packet: '0, limit: entry.length, first: 1'b1};
      atomic_q  <= atomic;
      packets_q <= atomic ? 24'd1 : packets_in(entry.length, cfg.mtu);
      if (input_q == OnTxStatus) at_q.packet <= tx_status_i.psn - entry.psn;
      else if (input_q == OnResponse) at_q.packet <= response_i.psn - entry.psn;
      else if (input_q == OnGap) at_q.packet <= gap_i.psn - entry.psn;
      else if (state.cursor.valid && state.cursor.slot == slot_q) at_q <= state.cursor;
    end
    if (phase_q == Measure) begin
      logic [31:0] offset, left;
      offset = bytes_in(at_q.packet, cfg.mtu);
      left   = at_q.limit - offset;
      offset_q      <= offset;
      va_q          <= entry.va + 64'(offset);
      left_q        <= atomic_q ? '0 : left;
      last_packet_q <= atomic_q || (left[31:13] == '0 && left[12:0] <= mtu_bytes(cfg.mtu));
      found_q       <= state.known[slot_q] && at_q.packet < packets_q;
      if (input_q == OnGap) at_q.first <= at_q.packet == '0;
    end
    if (phase_q == Compare) begin
      search_ends_q   <= found_q || slot_q == state.tail;
      stale_q         <= tx_status_i.epoch != state.epoch;
      behind_cursor_q <= at_q.packet < state.cursor.packet;
      repeats_q       <= found_q && response_i.atomic == atomic_q &&
                         (atomic_q || ((response_i.key == 32'(entry.key) || left_q == '0) &&
                                           response_i.va == va_q && response_i.length <= left_q));
      // The cursor belongs to the oldest read that needs one.
      leads_q <= !state.cursor.valid ||
                 read_slot_t'(slot_q - state.tail) <= read_slot_t'(state.cursor.slot - state.tail);
    end
  end

  always_comb begin
    s           = state;
    phase_d     = phase_q;
    slot_d      = slot_q;
    finish      = 1'b0;
    emit        = 1'b0;
    fail_qp     = 1'b0;
    store_read  = 1'b0;
    raise_fault = 1'b0;
    at          = at_q;
    withdrawn   = 1'b0;

    unique case (phase_q)
      Apply: begin
        finish = 1'b1;
        slot_d = input_q == OnReadTurn ? state.oldest : state.tail - 1'b1;
        case (input_q)
          OnResponse:
          if (response_i.kind == RespondNoMore) begin
            s.pending = '0;
            s.known   = '0;
            s.closed  = 1'b1;
            s.epoch   = state.epoch + 1'b1;
          end else if (state.closed) begin
            finish = 1'b1;
          end else if (response_i.kind == RespondReplay) begin
            finish  = 1'b0;
            phase_d = Locate;
          end else if (response_i.kind == RespondRead) begin
            store_read            = 1'b1;
            s.known[state.tail]   = 1'b1;
            s.pending[state.tail] = 1'b1;
            s.fresh[state.tail]   = 1'b1;
            s.again[state.tail]   = 1'b0;
            s.tail                = state.tail + 1'b1;
            s.ack_pending         = 1'b0;  // the response says as much
            s.syndrome            = '0;    // so a page fault brings back nothing
            s.msn                 = response_i.msn;
            s.fault.failed        = 1'b0;
            if (state.cursor.slot == state.tail) s.cursor.valid = 1'b0;
          end else if (response_i.kind != RespondRepeatedAck || !state.ack_pending) begin
            s.ack_pending = 1'b1;
            s.syndrome    = response_i.syndrome;
            s.psn         = response_i.psn;
            s.msn         = response_i.msn;
            s.closed      = response_i.syndrome > NakSequence;
          end
          OnAckTurn: begin
            s.ack_queued = 1'b0;
            emit         = state.ack_pending && !state.any_pending;
            if (emit) s.ack_pending = 1'b0;
          end
          OnCnp: emit = cfg.has_peer;
          // A QP that is held goes to the back of the queue.
          OnReadTurn:
          if (state.any_pending && !state.fault.open && !is_target(target, qp_q)) begin
            finish  = 1'b0;
            phase_d = Locate;
          end else begin
            s.read_queued = 1'b0;
          end
          OnTxStatus: begin
            finish  = 1'b0;
            phase_d = Locate;
          end
          OnGap:
          if (cfg.selective_repeat && cfg.has_peer && !state.closed) begin
            emit    = gap_reports_i;
            finish  = gap_reports_i || state.fault.open || is_target(target, qp_q);
            phase_d = Locate;
          end
          default:
          if (command_i.op == OpResume && command_i.fault_side == FaultReadData && state.fault.open) begin
            s.fault = '{open: 1'b0, failed: command_i.fault_failed};
          end else if (command_i.op == OpSetQp && command_i.set_state && command_i.state == QpReset) begin
            s             = '0;
            s.ack_queued  = state.ack_queued;
            s.read_queued = state.read_queued;
            s.epoch       = state.epoch;
          end
        endcase
      end

      Locate:  phase_d = Measure;
      Measure: phase_d = input_q == OnReadTurn ? Respond : Compare;
      Compare: phase_d = Search;

      // Newest first, in case the PSNs have wrapped since the oldest.
      Search: begin
        finish  = search_ends_q;
        slot_d  = slot_q - 1'b1;
        phase_d = Locate;
        // The first answer may have arrived after all, and its key have been taken back since.
        withdrawn = !stale_q && (!found_q || state.again[slot_q]) &&
                    tx_status_i.miss.status inside {TranslationBadKey, TranslationBadRights,
                                                    TranslationBadRange};
        if (input_q == OnGap) begin
          // One that has yet to be sent needs no repair.
          if (found_q && (!state.pending[slot_q] ||
                          (state.cursor.valid && state.cursor.slot == slot_q && behind_cursor_q))) begin
            finish  = 1'b0;
            slot_d  = slot_q;
            phase_d = Respond;
          end
        end else if (input_q == OnResponse) begin
          at.limit = offset_q + response_i.length;
          if (repeats_q) begin
            s.pending[slot_q] = 1'b1;
            s.again[slot_q]   = !state.fresh[slot_q];
            if (leads_q) s.cursor = at;
          end
        end else if (finish && !stale_q && !withdrawn &&
                     (tx_status_i.miss.status != TranslationPageAbsent || state.fault.failed)) begin
          fail_qp       = 1'b1;
          s.epoch       = state.epoch + 1'b1;
          s.pending     = '0;
          s.known       = '0;
          s.closed      = 1'b1;
          s.ack_pending = 1'b1;
          s.psn         = tx_status_i.psn;
          s.syndrome    = bus_error ? NakRemoteOperation : NakRemoteAccess;
        end else if (finish) begin
          // The packet that faulted is pending again, and so is each one discarded behind it, which
          // may be the replay of an older read.
          if (!stale_q) begin
            raise_fault   = !withdrawn;
            s.fault       = '{open: !withdrawn, failed: 1'b0};
            s.epoch       = state.epoch + 1'b1;
            s.ack_pending = state.syndrome != '0;  // the last one may overtake the discarded data
          end
          at.first = at.packet == '0;
          if (found_q && withdrawn) begin
            s.known[slot_q]   = 1'b0;
            s.pending[slot_q] = 1'b0;
            if (state.cursor.slot == slot_q) s.cursor.valid = 1'b0;
          end else if (found_q) begin
            s.pending[slot_q] = 1'b1;
            // A first answer that never left in full does not count as one.
            if (!state.fresh[slot_q] && !state.again[slot_q]) begin
              s.fresh[slot_q] = 1'b1;
              s.served        = state.served - 1'b1;
            end
            if (state.cursor.valid && slot_q == state.cursor.slot ? behind_cursor_q
                : !state.pending[slot_q] && leads_q) begin
              s.cursor = at;
            end
          end
        end
      end

      Respond:
      if (input_q == OnGap) begin
        finish          = 1'b1;
        emit            = 1'b1;
        s.again[slot_q] = !state.fresh[slot_q];
      end else begin
        finish          = 1'b1;
        emit            = 1'b1;
        s.read_queued   = 1'b0;
        s.cursor        = at;
        s.cursor.valid  = !last_packet_q;
        s.cursor.packet = at.packet + 24'd1;
        s.cursor.first  = 1'b0;
        if (last_packet_q) begin
          s.pending[slot_q] = 1'b0;
          s.fresh[slot_q]   = 1'b0;
          s.served          = state.served + read_count_t'(state.fresh[slot_q]);
        end
      end

      default: ;
    endcase

    if (finish) phase_d = Idle;
    if (take) phase_d = Apply;
  end

  function automatic tx_item_t make_item();
    tx_item_t item;
    item               = '0;
    item.packet.qp     = qp_q;
    item.packet.epoch  = state.epoch;
    item.packet.path   = cfg.path;
    item.packet.xrc    = cfg.xrc;
    item.segment.first = 1'b1;
    item.segment.last  = 1'b1;
    if (phase_q != Respond) begin
      item.packet.origin         = OriginAck;
      item.packet.operation      = Acknowledge;
      item.packet.psn            = state.psn;
      item.packet.extension.aeth = '{syndrome: state.syndrome, msn: state.msn, default: '0};
      if (input_q == OnCnp) begin
        item.packet.cnp                = 1'b1;
        item.packet.path.udp_source    = '0;
        item.packet.path.traffic_class = cnp_i.traffic_class;
        item.packet.path.pcp           = cnp_i.pcp;
      end
      if (input_q == OnGap) begin
        item.packet.gap_report     = 1'b1;
        item.packet.psn            = gap_i.psn;
        item.packet.extension.aeth = '{syndrome: 8'(gap_i.responses), msn: 24'(gap_i.count), default: '0};
      end
      return item;
    end
    item.packet.origin         = OriginReadResponse;
    item.packet.psn            = entry.psn + at.packet;
    item.packet.length         = last_packet_q ? 13'(left_q) : mtu_bytes(cfg.mtu);
    item.packet.extension.aeth = '{syndrome: SyndromeAck, msn: entry.msn, original: entry.va, unused: '0};
    if (atomic_q) item.packet.operation = AtomicAcknowledge;
    else if (last_packet_q) item.packet.operation = at.first ? ReadOnly : ReadLast;
    else item.packet.operation = at.first ? ReadFirst : ReadMiddle;
    item.segment.committed = offset_q;
    item.segment.source = '{
      purpose: AccessRemoteRead, check_only: 1'b0, qp: qp_q, pd: entry.pd, key: 32'(entry.key),
      va: va_q, span: left_q, length: item.packet.length
    };
    return item;
  endfunction

  always_ff @(posedge clk) begin
    phase_q <= phase_d;
    slot_q  <= slot_d;
    if (item_ready_i) item_valid_o <= 1'b0;
    if (emit) begin
      item_valid_o <= 1'b1;
      item_o       <= make_item();
    end
    if (qp_error_done_i) qp_error_valid_o <= 1'b0;
    if (fail_qp) begin
      qp_error_valid_o <= 1'b1;
      qp_error_o.qp    <= qp_q;
      qp_error_o.raise <= bus_error ? EventQpFatal : EventAccessError;
    end
    if (!rst_ni) begin
      phase_q          <= Idle;
      item_valid_o     <= 1'b0;
      qp_error_valid_o <= 1'b0;
    end
  end

  // ---- Storing ----------------------------------------------------------------------------------

  logic [Inputs-1:0] finished_q;  // the inputs that are not quick are done only here
  logic updates_q, sequence_nak_q, rnr_nak_q, cnp_q, gap_report_q, failed_q;

  always_ff @(posedge clk) begin
    storing_q      <= rst_ni && finish;
    finished_q     <= Inputs'(rst_ni && finish && !quick_q) << input_q;
    fault_valid_o  <= rst_ni && raise_fault;
    failed_q       <= rst_ni && fail_qp;
    sequence_nak_q <= rst_ni && emit && input_q == OnAckTurn && state.syndrome == NakSequence;
    rnr_nak_q      <= rst_ni && emit && input_q == OnAckTurn && state.syndrome[7:5] == SyndromeKindRnr;
    cnp_q          <= rst_ni && emit && input_q == OnCnp;
    gap_report_q   <= rst_ni && emit && input_q == OnGap && phase_q == Apply;
    // The commonest inputs change neither the epoch nor the count of reads served.
    updates_q <= rst_ni && finish && input_q != OnAckTurn &&
                 !(input_q == OnResponse && response_i.kind == RespondAck);
    if (finish) begin
      applied_q   <= s;
      stored_qp_q <= qp_q;
    end
  end

  // The ring's oldest entry is at its tail.
  function automatic read_slot_t oldest_of(logic [MaxReads-1:0] slots, read_slot_t tail);
    logic [MaxReads-1:0] from_tail;
    read_slot_t lowest, lowest_from_tail;
    from_tail        = slots & ({MaxReads{1'b1}} << tail);
    lowest           = '0;
    lowest_from_tail = '0;
    for (int slot = MaxReads - 1; slot >= 0; slot--) begin
      if (slots[slot]) lowest = read_slot_t'(slot);
      if (from_tail[slot]) lowest_from_tail = read_slot_t'(slot);
    end
    return from_tail != '0 ? lowest_from_tail : lowest;
  endfunction

  always_comb begin
    stored             = applied_q;
    stored.any_pending = applied_q.pending != '0;
    stored.oldest      = 'x;
    if (stored.any_pending) stored.oldest = oldest_of(applied_q.pending, applied_q.tail);
    queue_ack  = storing_q && applied_q.ack_pending && !stored.any_pending && !applied_q.ack_queued;
    queue_read = storing_q && stored.any_pending && !applied_q.fault.open && !applied_q.read_queued;
    stored.ack_queued  = applied_q.ack_queued || queue_ack;
    stored.read_queued = applied_q.read_queued || queue_read;
  end

  always_comb begin
    fault_o = '0;
    if (fault_valid_o) begin
      fault_o.qp            = stored_qp_q;
      fault_o.side          = FaultReadData;
      fault_o.key           = tx_status_i.miss.key;
      fault_o.va            = tx_status_i.miss.va;
      fault_o.length        = tx_status_i.miss.span;
      fault_o.committed     = tx_status_i.miss.committed;
      fault_o.packet_length = tx_status_i.length;
    end
  end

  always_comb begin
    stats_o                    = '0;
    stats_o.sequence_naks_sent = sequence_nak_q;
    stats_o.rnr_naks_sent      = rnr_nak_q;
    stats_o.cnps_sent          = cnp_q;
    stats_o.gap_reports_sent   = gap_report_q;
    stats_o.responder_errors   = failed_q;
  end

  assign done             = finished_q | Inputs'(quick_q) << input_q;
  assign response_done_o  = done[OnResponse];
  assign cnp_done_o       = done[OnCnp];
  assign tx_status_done_o = finished_q[OnTxStatus];
  assign command_done_o   = finished_q[OnCommand];
  assign gap_done_o       = finished_q[OnGap];
  assign epoch_o          = '{write: updates_q, qp: stored_qp_q, epoch: applied_q.epoch, reset: 1'b0};
  assign served_o         = applied_q.served;

  // ---- Commands ---------------------------------------------------------------------------------

  logic working, hold_moving, hold_mark, acks_passed;

  // A QP error is rare, and its QP does not matter here.
  qp_hold u_hold (
    .clk_i(clk), .rst_ni, .moving_o(hold_moving), .hold_i(hold_reads_i), .command_i,
    .busy_o(reading_o), .target_o(target), .mark_o(hold_mark),
    .present_i(qp_error_valid_o ||
               (input_q inside {OnReadTurn, OnGap} && !(phase_q inside {Idle, Apply}) && qp_q == target.qp) ||
               (item_valid_o && item_o.packet.origin != OriginAck && item_o.packet.qp == target.qp))
  );

  queue_fence #(.Depth(NumQps)) u_ack_fence (
    .clk_i(clk), .rst_ni, .enter_i(queue_ack), .leave_i(done[OnAckTurn]), .mark_i(hold_mark),
    .passed_o(acks_passed)
  );

  // The target's read turns do nothing, and go on for as long as it is held.
  always_ff @(posedge clk) begin
    acking_o <= !rst_ni || !hold_reads_i || hold_mark || (target.held && !acks_passed);
    busy_o   <= rst_ni && hold_reads_i &&
                ((picked_q && picked_input_q != OnReadTurn && is_target(target, picked_qp_q)) ||
                 (phase_q != Idle && input_q != OnReadTurn && is_target(target, qp_q)) ||
                 (storing_q && !finished_q[OnReadTurn] && is_target(target, stored_qp_q)));
  end

  assign working = picked_q || phase_q != Idle || storing_q;
  assign idle_o  = !working && !ack_turn_valid && !read_turn_valid && !item_valid_o && !qp_error_valid_o &&
                   !ack_due_q && !hold_moving;

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(offered != '0 || working || ack_due != ack_due_q || item_ready_i || qp_error_done_i ||
              configure_i || hold_moving || turn_allowed_i.valid)
  );

  `ASSERT(TurnQueuesHaveRoom_A, (!queue_ack || ack_room) && (!joining.valid || read_room))
  `ASSERT(ItemIsNotOverwritten_A, !emit || !item_valid_o)
  `ASSERT(QuickInputFinishes_A, !quick_q || (phase_q == Apply && finish))
  `ASSERT(StateIsNotStale_A, !(phase_q == Apply && storing_q && stored_qp_q == qp_q))
  `ASSERT(OnlyPendingReadsAreAnswered_A, phase_q != Respond || input_q == OnGap || state.pending[slot_q])
  `ASSERT(NoAckOvertakesReadData_A, !emit || input_q != OnAckTurn || state.pending == '0)
  `ASSERT(FaultHasRoom_A, !fault_valid_o || fault_room_i)
  `ASSERT(InputIsHeldUntilDone_A, (!inside_q[OnResponse] || response_valid_i) &&
                                  (!inside_q[OnTxStatus] || tx_status_valid_i) &&
                                  (!inside_q[OnCommand] || command_valid_i))
endmodule
