// Turns the WQEs of each chunk into packets. It never waits on a QP's behalf: where a request
// cannot go on, it reports the cursor to sq_control and takes the next chunk. A first transmission,
// the rest of a long message and a retransmission are one case: send from the cursor's PSN on.
// A request of one packet and one SGE takes three cycles, and a chunk two more.
`include "prim_assert.svh"

module sq_executor
  import mmu_pkg::*;
  import nic_pkg::*;
  import requester_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,
  output logic               moving_o,  // it needs the next edge of the clock

  // Reasons to end a turn early.
  input  target_t            target_i,
  input  logic               contended_i,  // the wire has work, and a chunk that is not bulk waits
  input  qp_t                contender_i,  // the QP of the newest such chunk
  input  target_t            over_rate_i,  // it has run out of credit
  input  logic               repair_waits_i,  // a repair is among the chunks that wait

  // Table writes, from the command and from sq_control. The command waits while configuring_o.
  input  logic               configure_i,
  output logic               configuring_o,
  input  transport_command_t command_i,
  input  epoch_update_t      epoch_i,

  // Chunks to execute, and their WQEs and SGEs from send_wqe_loader.
  input  logic               chunk_valid_i,
  output logic               chunk_ready_o,
  input  chunk_t             chunk_i,
  input  logic               loaded_valid_i,
  output logic               loaded_ready_o,
  input  loaded_wqe_t        loaded_i,
  output logic               first_sge_o,
  output logic [4:0]         sge_slot_o,
  input  wqe_sge_t           sge_i,

  // Packets for the transmitter, a segment at a time.
  output logic               item_valid_o,
  input  logic               item_ready_i,
  output tx_item_t           item_o,
  output logic               turn_ending_o,  // it is among the last of a long turn, and no chunk follows
  output logic               logs_o,  // a pulse beside the last item of an RC packet, unless it is a repair

  // Reports to sq_control: one for each chunk.
  output logic               report_valid_o,
  input  logic               report_ready_i,
  output report_t            report_o,

  // Signalled RC requests, for sq_completions: the last PSN of each, a cycle after it begins.
  // A local one comes once it has taken effect, with the PSN before it.
  input  logic               signaled_room_i,
  output logic               signaled_valid_o,
  output psn_t               signaled_psn_o,
  output logic               signaled_local_o,

  // Binds, registrations and local invalidations, held until done. An invalidation then waits for
  // the receiver's fence, behind which lie the last writes through its key. So does the bind of a
  // type 1 window, which also waits for the last reads through its old range to leave.
  output logic               key_operation_valid_o,
  input  logic               key_operation_done_i,
  output key_operation_t     key_operation_o,
  input  vendor_error_e      key_result_i,
  output logic               fence_mark_o,
  input  logic               fence_passed_i,
  input  logic               old_packets_left_i,

  // Issued requests, for the receiver's copy. Always taken.
  output logic               issued_write_o,
  output qp_t                issued_qp_o,
  output issued_t            issued_o,
  output logic               issued_read_write_o,
  output issued_read_t       issued_read_o,

  // Counter: a one-cycle pulse for each new request.
  output logic               began_o
);
  // A turn, in beats of payload: 64 KiB.
  localparam logic [10:0] Quantum = 11'd1024;
  localparam logic [10:0] Long = 11'd256;
  // A turn that has sent this much gives way to small messages, and its QP joins the bulk line.
  localparam logic [10:0] Large = 11'd64;

  // A request's first packet usually goes from Check straight to Emit.
  typedef enum logic [3:0] {
    Idle, Start, Decode, Check, NextSge, Seek, Cut, Emit, Local, Mark, AwaitWrites, Applied, Finish
  } state_e;

  typedef struct packed {
    service_e    service;
    logic        xrc;
    pd_t         pd;
    logic [2:0]  mtu;
    path_t       path;
    logic [31:0] qkey;
    ring_t       ring;
    logic [4:0]  max_reads;
    logic        cqe_per_request;
  } config_t;

  typedef struct packed {
    logic      running;   // false after a stop
    position_t position;
    psn_t      psn;
    position_t frontier;  // the first WQE that was never begun
    issued_t   issued;
  } cursor_t;

  state_e state_q;
  chunk_t chunk_q;
  config_t cfg;
  cursor_t stored, cursor_q, initial_cursor;
  epoch_t epoch;
  logic initialise, issued_more_q, emit, finished;

  // ---- The QP's tables --------------------------------------------------------------------------

  // Other QPs' writes go first.
  assign initialise = configuring_o && !emit && !issued_more_q && !finished;
  assign initial_cursor = '{
    running: 1'b0, position: command_i.send_position, psn: command_i.send_psn,
    frontier: command_i.send_position,
    issued: '{end_psn: command_i.start_send ? command_i.send_psn : '0, reads: '0}
  };

  prim_ram #(.T(config_t), .Depth(NumQps), .Clear(1'b0), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.xrc != XrcNone, command_i.qp.pd,
                   command_i.qp.service == ServiceUd ? 3'd5 : command_i.qp.mtu, command_i.qp.path,
                   command_i.qp.qkey, command_i.qp.sq, command_i.qp.max_rd_atomic,
                   command_i.qp.cqe_per_request}),
    .read_i      (chunk_ready_o),
    .read_addr_i (chunk_i.qp),
    .data_o      (cfg)
  );

  prim_ram #(.T(cursor_t), .Depth(NumQps)) u_cursors (
    .clk_i, .rst_ni,
    .write_i(initialise || (finished && !chunk_q.repair)),
    .write_addr_i(finished ? chunk_q.qp : qp_t'(command_i.index)),
    .write_data_i(finished ? cursor_q : initial_cursor),
    .read_i(chunk_ready_o), .read_addr_i(chunk_i.qp), .data_o(stored)
  );

  prim_ram #(.T(epoch_t), .Depth(NumQps)) u_epochs (
    .clk_i, .rst_ni,
    .write_i(epoch_i.write), .write_addr_i(epoch_i.qp), .write_data_i(epoch_i.epoch),
    .read_i(chunk_ready_o), .read_addr_i(chunk_i.qp), .data_o(epoch)
  );

  // ---- Deciding ---------------------------------------------------------------------------------

  typedef struct packed {
    logic          is_local;
    logic          fast;
    logic          atomic;
    logic          fetches;
    logic          carries;
    logic [31:0]   length;
    vendor_error_e error;
  } decoded_t;

  send_wqe_t wqe_q;
  position_t end_q;  // of the WQE
  decoded_t decoded, decoded_q;
  logic decode, last_wqe_q, is_local, fetches, is_new_q, dropped_q, listed_q, list_full_q, follows_q;
  logic overlaps_q;  // a local request that need not wait for acknowledgements
  logic gathered, drains, applies, listed_local_q;
  logic [31:0] length;
  vendor_error_e vendor_q, verdict_vendor;
  psn_t packets_q, resume_at_q, in_flight_q;
  stop_e stop_q, verdict;
  read_count_t reads_open_q;

  send_wqe_check u_check (
    .wqe_i(loaded_i.wqe), .gathered_i(loaded_i.gathered), .service_i(cfg.service), .mtu_i(cfg.mtu),
    .may_read_i(cfg.max_reads != '0), .local_o(decoded.is_local), .fast_o(decoded.fast),
    .atomic_o(decoded.atomic), .fetches_o(decoded.fetches), .carries_o(decoded.carries),
    .length_o(decoded.length), .error_o(decoded.error)
  );

  assign decode   = state_q == Decode && loaded_valid_i;
  assign is_local = decoded_q.is_local;
  assign fetches  = decoded_q.fetches;
  assign length   = decoded_q.length;

  always_ff @(posedge clk_i) begin
    if (decode) begin
      wqe_q        <= loaded_i.wqe;
      end_q        <= cursor_q.position + 27'(loaded_i.unit_count);
      listed_q     <= cfg.cqe_per_request && cfg.service == ServiceRc && loaded_i.wqe.signaled &&
                      (!decoded.is_local || decoded.fast);
      overlaps_q   <= cfg.cqe_per_request && cfg.service == ServiceRc && decoded.fast;
      list_full_q  <= !signaled_room_i;
      follows_q    <= cursor_q.psn == loaded_i.wqe.psn && cursor_q.psn == cursor_q.issued.end_psn;
      decoded_q    <= decoded;
      is_new_q     <= !position_before(cursor_q.position, cursor_q.frontier);
      packets_q    <= decoded.is_local ? '0 : packets_in(decoded.length, cfg.mtu);
      resume_at_q  <= cursor_q.psn - loaded_i.wqe.psn;
      in_flight_q  <= cursor_q.psn - chunk_q.unacked;
      reads_open_q <= cursor_q.issued.reads - chunk_q.reads_done;
    end
  end

  // A key that payload has been gathered through is needed again if the QP goes back.
  assign drains = is_local && (!overlaps_q || wqe_q.fence || wqe_q.header.gdma_fence ||
                               (wqe_q.opcode == WqeFastInvalidate && gathered));

  always_comb begin
    verdict        = StopNone;
    verdict_vendor = decoded_q.error;
    if (is_new_q && chunk_q.draining) begin
      verdict = StopDrained;
    end else if (decoded_q.error != VendorNone) begin
      verdict = StopError;
    end else if (is_new_q && !follows_q) begin
      verdict        = StopError;
      verdict_vendor = VendorTxMalformedField;
    end else if (in_flight_q != '0 && ((is_new_q && drains) || in_flight_q >= 24'h40_0000 ||
                                     (is_new_q && fetches && packets_q > 24'h40_0000))) begin
      verdict = StopForAcks;  // at most half of the PSN space may be unacknowledged
    end else if (is_new_q && listed_q && list_full_q) begin
      verdict = StopForAcks;
    end else if (is_new_q && reads_open_q != '0 &&
                 (wqe_q.fence || wqe_q.header.gdma_fence ||
                  (fetches && 5'(reads_open_q) >= cfg.max_reads))) begin
      verdict = StopForRead;
    end
  end

  // ---- Emitting ---------------------------------------------------------------------------------

  logic [31:0] offset_q, skip_q, left_q;  // skip_q: bytes that Seek has yet to pass
  packet_length_t filled_q, packet_length_q, wanted_q;
  logic [10:0] spent_q, spent;
  logic [8:0] owed_q;  // beats that small messages have had, which large ones may now have too
  logic last_packet_q, packet_done_q, must_yield_q, contended_d, contended_q, turn_over;
  psn_t next_psn;
  wqe_sge_t sge_q;  // what is left of it
  path_t path;
  operation_e operation;
  extension_t extension;
  logic solicited;

  // Inline data is read from the ring like any payload: up to the page's end, then the rest.
  function automatic wqe_sge_t inline_sge(oob_size_e oob_size, logic second);
    addr_t start;
    logic [31:0] first_part;
    start      = ring_address(cfg.ring, cursor_q.position + 27'd1) | (oob_size == OobSize40 ? 64'd16 : 64'd0);
    first_part = 32'd4096 - 32'(start[11:0]);
    if (!second) return '{address: start, key: '0, length: first_part};
    return '{address: ring_address(cfg.ring, (cursor_q.position + 27'd1 | 27'd127) + 27'd1), key: '0,
             length: 32'd4096};
  endfunction

  // The next item: as much of a packet as this SGE holds.
  always_ff @(posedge clk_i) begin
    if (state_q inside {Check, Cut}) begin
      logic last;
      logic [13:0] reach;
      packet_length_t bytes;
      last  = left_q[31:13] == '0 && left_q[12:0] <= mtu_bytes(cfg.mtu);
      bytes = last ? 13'(left_q) : mtu_bytes(cfg.mtu);
      reach = 14'(sge_q.length[12:0]) + 14'(filled_q);
      last_packet_q   <= last;
      packet_length_q <= bytes;
      wanted_q        <= bytes - filled_q;
      packet_done_q   <= sge_q.length[31:13] != '0 || reach >= 14'(mtu_bytes(cfg.mtu)) ||
                         (last && reach >= 14'(left_q[12:0]));
      must_yield_q    <= is_target(target_i, chunk_q.qp) || is_target(over_rate_i, chunk_q.qp) ||
                         epoch != chunk_q.epoch;
    end
    contended_q <= contended_d;
  end

  assign contended_d = repair_waits_i || (contended_i && contender_i != chunk_q.qp && owed_q <= 9'(Large));
  assign next_psn    = fetches ? wqe_q.psn + packets_q : cursor_q.psn + 24'd1;
  assign spent       = spent_q + 11'(packet_length_q >> 6);
  assign turn_over   = spent >= Quantum || must_yield_q || (contended_q && spent >= Large);

  request_header u_header (
    .valid_i(state_q == Emit), .qp_i(chunk_q.qp), .path_i(cfg.path), .qkey_i(cfg.qkey),
    .wqe_i(wqe_q), .offset_i(offset_q), .last_i(last_packet_q), .path_o(path),
    .operation_o(operation), .solicited_o(solicited), .extension_o(extension)
  );

  assign emit = state_q == Emit && !item_valid_o;

  always_ff @(posedge clk_i) begin
    item_valid_o <= rst_ni && (emit || (item_valid_o && !item_ready_i));
    if (emit) begin
      turn_ending_o <= chunk_q.bulk && !chunk_valid_i &&
                       (spent_q >= Quantum - Long ||
                        ((last_wqe_q || (loaded_valid_i && loaded_i.last)) && left_q <= 32'({Long, 6'd0})));
      item_o.packet <= '{
        origin: OriginRequest, qp: chunk_q.qp, epoch: chunk_q.epoch, path: path,
        xrc: cfg.xrc, srqn: wqe_q.ssn, cnp: 1'b0, gap_report: 1'b0,
        service: cfg.service, operation: operation, solicited: solicited,
        ack_request: cfg.service == ServiceRc &&
                     (last_packet_q || turn_over || chunk_q.probing || cursor_q.psn[2:0] == '1),
        psn: cursor_q.psn, extension: extension, length: packet_length_q, message_psn: wqe_q.psn,
        wqe: cursor_q.position, signaled: wqe_q.signaled && last_packet_q
      };
      item_o.segment <= '{
        source: '{
          purpose: wqe_q.header.sgl_direct ? AccessDirect : AccessLocalRead, check_only: 1'b0,
          qp: chunk_q.qp, pd: cfg.pd, key: sge_q.key, va: sge_q.address, span: sge_q.length,
          length: packet_done_q ? wanted_q : 13'(sge_q.length)
        },
        committed: offset_q + 32'(filled_q), first: filled_q == '0, last: packet_done_q
      };
    end
  end

  logic sent_packet, issues_read, began, ack_requested_q, ack_requested;

  assign sent_packet   = emit && packet_done_q;
  // A turn ends only on a packet that asks for an ACK, or the timer would run on it.
  assign ack_requested = filled_q == '0 ? turn_over : ack_requested_q;
  assign issues_read   = sent_packet && fetches && is_new_q;
  assign began         = state_q == Check && verdict == StopNone && is_new_q && epoch == chunk_q.epoch;

  assign logs_o = issued_more_q && item_o.packet.service == ServiceRc && !chunk_q.repair;

  // A read is written into the slot that the old count names, and then the new count follows.
  always_ff @(posedge clk_i) begin
    issued_more_q       <= rst_ni && sent_packet;
    issued_read_write_o <= rst_ni && issues_read;
    issued_write_o      <= rst_ni && (initialise || issued_more_q);
    if (issues_read) begin
      issued_read_o <= '{psn: wqe_q.psn, length: decoded_q.carries ? '0 : length, atomic: decoded_q.atomic};
    end
    if (initialise) begin
      issued_qp_o <= qp_t'(command_i.index);
      issued_o    <= initial_cursor.issued;
    end else if (issues_read || issued_more_q) begin
      issued_qp_o <= chunk_q.qp;
      issued_o    <= cursor_q.issued;
    end
    if (configure_i) begin
      configuring_o <= command_i.start_send || (command_i.set_state && command_i.state == QpReset);
    end
    if (!rst_ni || initialise) configuring_o <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (issued_more_q) begin
      logic [8:0] beats;
      beats = 9'(frame_beats(item_o.packet.length));
      if (chunk_q.bulk || spent_q >= Large) owed_q <= owed_q > beats ? owed_q - beats : '0;
      else if (owed_q < 9'(Long)) owed_q <= owed_q + beats;
    end
    if (!rst_ni) owed_q <= '0;
  end

  always_ff @(posedge clk_i) begin
    // A local request that is refused stays new, and may begin again.
    began_o          <= rst_ni && (is_local ? state_q == Applied : began);
    signaled_valid_o <= rst_ni && listed_q && (is_local ? applies : began);
    if (state_q == Check) signaled_psn_o <= wqe_q.psn + packets_q - 24'd1;
  end

  // ---- Local requests ---------------------------------------------------------------------------

  send_wqe_window_t window;
  send_wqe_registration_t registration;
  memory_key_t sge_key, named_key;
  logic registers, invalidates, rebinds, gathers;

  assign window       = wqe_q.operands.window;
  assign registration = wqe_q.operands.registration;
  assign sge_key      = sge_q.key;
  assign named_key    = loaded_i.wqe.operands.invalidate.key;
  assign registers    = wqe_q.opcode == WqeFastRegister;
  assign invalidates  = !registers && wqe_q.opcode != WqeBind;
  assign rebinds      = wqe_q.opcode == WqeBind && !window.type2;
  assign gathers      = emit && !wqe_q.header.sgl_direct && packet_length_q != '0;
  assign applies      = state_q == AwaitWrites ? fence_passed_i
                      : key_operation_done_i && key_result_i == VendorNone && !invalidates;

  assign signaled_local_o      = is_local;
  assign fence_mark_o          = state_q == Mark;
  assign key_operation_valid_o = state_q == Local;
  // A bind and a registration have their key, start and length in the same places.
  assign key_operation_o = '{
    action: invalidates ? KeyInvalidate : registers ? KeyRegister : KeyBind, fast: decoded_q.fast,
    remote: 1'b0, type2: window.type2, qp: chunk_q.qp, pd: cfg.pd,
    key: invalidates ? wqe_q.operands.invalidate.key : window.key, new_key: window.new_key,
    region_key: window.region_key, start: remote_address(wqe_q.operands), length: window.length,
    access: registers ? access_t'(registration.access) : access_t'(window.access),
    first: registration.first
  };

  // Whether a key has been gathered through since its last fast registration.
  prim_ram #(.T(logic), .Depth(NumKeys), .Live(1'b0)) u_gathered (
    .clk_i, .rst_ni,
    .write_i(gathers || (state_q == Applied && registers)),
    .write_addr_i(key_index_t'(is_local ? key_operation_o.key.index : sge_key.index)),
    .write_data_i(!is_local),
    .read_i(decode && decoded.fast), .read_addr_i(key_index_t'(named_key.index)), .data_o(gathered)
  );

  // ---- Steps ------------------------------------------------------------------------------------

  // A QP with eight packets in flight is judged by what eight such messages would spend. Its turns
  // may be short only because it is being favoured, and equal QPs would then stay in different lines.
  logic streams_large_q, streams_long_q;

  always_ff @(posedge clk_i) begin
    if (state_q == Start) {streams_large_q, streams_long_q} <= '0;
    if (state_q == Check && decoded_q.carries && in_flight_q >= 24'd8) begin
      streams_large_q <= length >= 32'({Large, 3'd0});
      streams_long_q  <= length >= 32'({Long, 3'd0});
    end
  end

  assign report_valid_o = state_q == Finish && last_wqe_q;
  assign report_o = '{
    qp: chunk_q.qp, epoch: chunk_q.epoch, position: cursor_q.position, psn: cursor_q.psn,
    dropped: dropped_q, was_bulk: chunk_q.bulk, was_narrow: chunk_q.narrow, stop: stop_q,
    bulk: spent_q >= Large || streams_large_q,
    long_turn: spent_q >= Long || streams_long_q || (stop_q == StopYield && spent_q >= Large),
    reads_done: chunk_q.reads_done, vendor: vendor_q, ssn: wqe_q.ssn, signaled: wqe_q.signaled,
    listed: listed_local_q
  };

  assign finished       = report_valid_o && report_ready_i;
  assign chunk_ready_o  = chunk_valid_i && (state_q == Idle || finished);
  assign loaded_ready_o = state_q == Decode || (state_q == Finish && !last_wqe_q);
  assign first_sge_o    = state_q == Decode;
  assign idle_o         = state_q == Idle && !item_valid_o && !issued_write_o;
  assign moving_o       = chunk_ready_o || configure_i || configuring_o || epoch_i.write || issued_more_q ||
                          issued_write_o || began_o || item_ready_i || contended_d != contended_q ||
                          (loaded_ready_o ? loaded_valid_i : state_q == Emit ? emit : state_q != Idle);

  task automatic stop(stop_e reason, vendor_error_e vendor = VendorNone);
    state_q          <= Finish;
    stop_q           <= reason;
    vendor_q         <= vendor;
    cursor_q.running <= 1'b0;
  endtask

  always_ff @(posedge clk_i) begin
    if (loaded_valid_i && loaded_ready_o) last_wqe_q <= loaded_i.last;

    if (decode || state_q == NextSge) begin
      wqe_header_t header;
      header = first_sge_o ? loaded_i.wqe.header : wqe_q.header;
      sge_q <= header.sgl_direct ? inline_sge(header.oob_size, !first_sge_o) : sge_i;
    end

    unique case (state_q)
      Start: begin
        psn_t psn;
        psn = chunk_q.restart ? chunk_q.psn : stored.psn;
        // Late ACKs may have overtaken a retransmission.
        if (psn_before(psn, chunk_q.unacked) && !psn_before(chunk_q.unacked, psn)) psn = chunk_q.unacked;
        cursor_q         <= stored;
        cursor_q.psn     <= psn;
        cursor_q.running <= chunk_q.restart || stored.running;
        if (chunk_q.restart) cursor_q.position <= chunk_q.position;
        {last_wqe_q, listed_local_q} <= '0;
        spent_q    <= '0;
        stop_q     <= StopNone;
        dropped_q  <= chunk_q.repair || !(chunk_q.restart || stored.running);
        state_q    <= chunk_q.restart || stored.running ? Decode : Finish;
      end

      Decode:
      if (loaded_valid_i) begin
        sge_slot_o <= 5'(first_sge_slot(loaded_i.wqe.header.oob_size));
        left_q     <= decoded.carries ? decoded.length : '0;
        filled_q   <= '0;
        if (loaded_i.empty) state_q <= Finish;
        else if (loaded_i.error != VendorNone) stop(StopError, loaded_i.error);
        else state_q <= Check;
      end

      Check: begin
        offset_q <= bytes_in(resume_at_q, cfg.mtu);
        skip_q   <= bytes_in(resume_at_q, cfg.mtu);
        if (!fetches) left_q <= left_q - bytes_in(resume_at_q, cfg.mtu);
        if (epoch != chunk_q.epoch) begin
          stop(StopYield);
        end else if (!is_new_q && decoded_q.error == VendorNone && resume_at_q >= packets_q) begin
          cursor_q.position <= end_q;
          state_q           <= last_wqe_q ? Finish : Decode;
        end else if (verdict != StopNone) begin
          stop(verdict, verdict_vendor);
        end else begin
          if (is_new_q && !is_local) cursor_q.frontier <= end_q;
          state_q <= is_local ? Local : resume_at_q == '0 && sge_q.length != '0 ? Emit : Seek;
        end
      end

      NextSge: state_q <= Seek;

      Seek:
      if (left_q != '0 && skip_q >= sge_q.length) begin
        sge_slot_o <= sge_slot_o + 5'd1;
        skip_q     <= skip_q - sge_q.length;
        state_q    <= NextSge;
      end else begin
        sge_q.address <= sge_q.address + 64'(skip_q);
        sge_q.length  <= sge_q.length - skip_q;
        state_q       <= Cut;
      end

      Cut: state_q <= Emit;

      Emit:
      if (emit && !packet_done_q) begin
        sge_slot_o      <= sge_slot_o + 5'd1;
        skip_q          <= '0;
        filled_q        <= filled_q + 13'(sge_q.length);
        ack_requested_q <= ack_requested;
        state_q         <= NextSge;
      end else if (emit) begin
        state_q      <= Seek;
        skip_q       <= 32'(wanted_q);
        offset_q     <= offset_q + 32'(packet_length_q);
        left_q       <= left_q - 32'(mtu_bytes(cfg.mtu));
        filled_q     <= '0;
        spent_q      <= spent;
        cursor_q.psn <= next_psn;
        if (cursor_q.psn == cursor_q.issued.end_psn) cursor_q.issued.end_psn <= next_psn;
        if (issues_read) cursor_q.issued.reads <= cursor_q.issued.reads + 1'b1;
        if (last_packet_q) begin
          cursor_q.position <= end_q;
          state_q           <= last_wqe_q ? Finish : Decode;
        end
        if (chunk_q.probing) stop(StopForAcks);
        else if (ack_requested && !(last_packet_q && last_wqe_q)) stop(StopYield);
      end

      Local:
      if (key_operation_done_i) begin
        if (key_result_i != VendorNone) stop(StopError, key_result_i);
        else state_q <= invalidates || rebinds ? Mark : Applied;
      end

      Mark: state_q <= AwaitWrites;
      AwaitWrites: if (fence_passed_i && (old_packets_left_i || !rebinds)) state_q <= Applied;

      // Only now is it behind the frontier: one that failed is tried again if the QP goes back.
      Applied: begin
        cursor_q.position <= end_q;
        cursor_q.frontier <= end_q;
        if (listed_q) listed_local_q <= 1'b1;
        if (overlaps_q) state_q <= last_wqe_q ? Finish : Decode;
        else stop(StopLocalDone);
      end

      Finish: if (finished) state_q <= Idle;
      default: ;
    endcase

    if (chunk_ready_o) begin
      chunk_q <= chunk_i;
      state_q <= Start;
    end
    if (!rst_ni) state_q <= Idle;
  end

  `ASSERT(TablesHoldStillUnderAChunk_A,
          !(configure_i || configuring_o) || state_q == Idle || chunk_q.qp != qp_t'(command_i.index))
  `ASSERT(LocalRequestTakesEffectOnce_A, state_q != Local || is_new_q)
  `ASSERT(ReadHasASlot_A, !issues_read || reads_open_q < read_count_t'(MaxReads))
  `ASSERT(PacketFitsTheMtu_A, !emit || packet_length_q <= mtu_bytes(cfg.mtu))
  `ASSERT(SegmentFitsItsPacket_A, !item_valid_o || item_o.segment.source.length <= item_o.packet.length)
  `ASSERT(EmptyChunkHasNoMore_A, !(loaded_valid_i && loaded_i.empty) || loaded_i.last)
endmodule
