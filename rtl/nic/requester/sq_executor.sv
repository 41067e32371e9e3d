// Turns fetched chunks of send rings into packets. It never waits on a QP's behalf: where a request
// cannot go on, it reports the cursor to sq_control and takes the next chunk. A first transmission,
// the rest of a long message and a retransmission are one case: send from the cursor's PSN on.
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
  input  logic               yield_i,  // yield after each packet
  output logic               idle_o,
  output logic               moving_o,  // it needs the next edge of the clock

  // Table writes, from the command and from sq_control.
  input  logic               configure_i,
  input  transport_command_t command_i,
  input  epoch_update_t      epoch_i,

  // Chunks to execute, and their units from ring_reader.
  input  logic               chunk_valid_i,
  output logic               chunk_ready_o,
  input  chunk_t             chunk_i,
  input  logic               unit_valid_i,
  output logic               unit_ready_o,
  input  ring_unit_t         unit_i,

  // Packets for the transmitter, a segment at a time.
  output logic               item_valid_o,
  input  logic               item_ready_i,
  output tx_item_t           item_o,

  // Reports to sq_control: one for each chunk that ran.
  output logic               report_valid_o,
  input  logic               report_ready_i,
  output report_t            report_o,

  // Signalled RC requests, for sq_completions: the last PSN of each, a cycle after it begins.
  input  logic               signaled_room_i,
  output logic               signaled_valid_o,
  output psn_t               signaled_psn_o,

  // Binds and local invalidations, held until done.
  output logic               key_operation_valid_o,
  input  logic               key_operation_done_i,
  output key_operation_t     key_operation_o,
  input  vendor_error_e      key_result_i,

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
  localparam logic [10:0] Bulk = 11'd256;

  // A request's first packet usually goes from Check straight to Emit.
  typedef enum logic [3:0] {
    Idle, Start, Load, Decode, Check, NextSge, Seek, Cut, Emit, Local, Finish
  } state_e;

  typedef struct packed {
    service_e    service;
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
  logic initialise, issued_more_q;

  // ---- The QP's tables --------------------------------------------------------------------------

  assign initialise = configure_i &&
                      (command_i.start_send || (command_i.set_state && command_i.state == QpReset));
  assign initial_cursor = '{
    running: 1'b0, position: command_i.send_position, psn: command_i.send_psn,
    frontier: command_i.send_position,
    issued: '{end_psn: command_i.start_send ? command_i.send_psn : '0, reads: '0}
  };
  assign issued_write_o = initialise || issued_more_q;
  assign issued_qp_o    = initialise ? qp_t'(command_i.index) : chunk_q.qp;
  assign issued_o       = initialise ? initial_cursor.issued : cursor_q.issued;

  prim_ram #(.T(config_t), .Depth(NumQps), .Clear(1'b0), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i     (configure_i),
    .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service, command_i.qp.pd,
                   command_i.qp.service == ServiceUd ? 3'd5 : command_i.qp.mtu, command_i.qp.path,
                   command_i.qp.qkey, command_i.qp.sq, command_i.qp.max_rd_atomic,
                   command_i.qp.cqe_per_request}),
    .read_i      (chunk_ready_o),
    .read_addr_i (chunk_i.qp),
    .data_o      (cfg)
  );

  prim_ram #(.T(cursor_t), .Depth(NumQps)) u_cursors (
    .clk_i, .rst_ni,
    .write_i(initialise || state_q == Finish), .write_addr_i(issued_qp_o),
    .write_data_i(initialise ? initial_cursor : cursor_q),
    .read_i(chunk_ready_o), .read_addr_i(chunk_i.qp), .data_o(stored)
  );

  prim_ram #(.T(epoch_t), .Depth(NumQps)) u_epochs (
    .clk_i, .rst_ni,
    .write_i(epoch_i.write), .write_addr_i(epoch_i.qp), .write_data_i(epoch_i.epoch),
    .read_i(chunk_ready_o), .read_addr_i(chunk_i.qp), .data_o(epoch)
  );

  // ---- Loading a WQE ----------------------------------------------------------------------------

  wqe_sge_t [1:0] slots[MaxSendUnits];  // the WQE, two 16-byte slots to a unit
  send_wqe_t wqe_q;
  wqe_header_t header;
  position_t at_q;  // of the next unit
  logic [3:0] loaded_q;
  logic [7:0] wqe_size;
  logic [36:0] gathered_q, unit_bytes;
  logic exhausted_q, skipping, more_wqes;

  assign header    = loaded_q == '0 ? wqe_header_t'(unit_i.data) : wqe_q.header;
  assign wqe_size  = wqe_units(header.oob_size, header.slots);
  assign skipping  = loaded_q == '0 && at_q != cursor_q.position;
  assign more_wqes = !exhausted_q && at_q - chunk_q.position < 27'(chunk_q.owned);

  always_comb begin
    wqe_sge_t [1:0] sges;
    logic [7:0] sge;
    sges       = unit_i.data;
    unit_bytes = '0;
    for (int half = 0; half < 2; half++) begin
      sge = 8'({loaded_q, 1'(half)}) - 8'(first_sge_slot(header.oob_size));
      if (sge < header.slots - 8'(header.padding_slots)) unit_bytes += 37'(sges[half].length);
    end
  end

  // ---- Deciding ---------------------------------------------------------------------------------

  typedef struct packed {
    logic          is_local;
    logic          atomic;
    logic          fetches;
    logic [31:0]   length;
    vendor_error_e error;
  } decoded_t;

  decoded_t decoded, decoded_q;
  logic is_local, fetches, is_new_q, silent_q, listed_q, list_full_q;
  logic [31:0] length;
  vendor_error_e vendor_q, verdict_vendor;
  psn_t packets_q, resume_at_q, in_flight_q;
  stop_e stop_q, verdict;
  read_count_t reads_open_q;

  send_wqe_check u_check (
    .wqe_i(wqe_q), .gathered_i(gathered_q), .service_i(cfg.service), .mtu_i(cfg.mtu),
    .may_read_i(cfg.max_reads != '0), .local_o(decoded.is_local), .atomic_o(decoded.atomic),
    .fetches_o(decoded.fetches), .length_o(decoded.length), .error_o(decoded.error)
  );

  assign is_local = decoded_q.is_local;
  assign fetches  = decoded_q.fetches;
  assign length   = decoded_q.length;

  always_ff @(posedge clk_i) begin
    if (state_q == Decode) begin
      listed_q <= cfg.cqe_per_request && cfg.service == ServiceRc && wqe_q.signaled && !decoded.is_local;
      list_full_q <= !signaled_room_i;
      decoded_q    <= decoded;
      is_new_q     <= !position_before(cursor_q.position, cursor_q.frontier);
      packets_q    <= decoded.is_local ? '0 : packets_in(decoded.length, cfg.mtu);
      resume_at_q  <= cursor_q.psn - wqe_q.psn;
      in_flight_q  <= cursor_q.psn - chunk_q.unacked;
      reads_open_q <= cursor_q.issued.reads - chunk_q.reads_done;
    end
  end

  always_comb begin
    verdict        = StopNone;
    verdict_vendor = decoded_q.error;
    if (is_new_q && chunk_q.draining) begin
      verdict = StopDrained;
    end else if (decoded_q.error != VendorNone) begin
      verdict = StopError;
    end else if (is_new_q && (resume_at_q != '0 || cursor_q.psn != cursor_q.issued.end_psn)) begin
      verdict        = StopError;
      verdict_vendor = VendorTxMalformedField;
    end else if (in_flight_q != '0 && ((is_new_q && is_local) || in_flight_q >= 24'h40_0000 ||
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

  logic [4:0] slot_q;
  logic [31:0] offset_q, skip_q, left_q;  // skip_q: bytes that Seek has yet to pass
  packet_length_t filled_q, packet_length_q, wanted_q;
  logic [10:0] spent_q, spent;
  logic last_packet_q, packet_done_q, turn_over;
  psn_t next_psn;
  wqe_sge_t sge_q;  // what is left of it
  path_t path;
  operation_e operation;
  extension_t extension;
  logic solicited;

  // Inline data is read from the ring like any payload: up to the page's end, then the rest.
  function automatic wqe_sge_t inline_sge(logic second);
    addr_t start;
    logic [31:0] first_part;
    start      = ring_address(cfg.ring, cursor_q.position + 27'd1) +
                 (wqe_q.header.oob_size == OobSize40 ? 64'd16 : 64'd0);
    first_part = 32'd4096 - 32'(start[11:0]);
    if (!second) return '{address: start, key: '0, length: first_part};
    return '{address: ring_address(cfg.ring, (cursor_q.position + 27'd1 | 27'd127) + 27'd1), key: '0,
             length: 32'd4096};
  endfunction

  // The next item: as much of a packet as this SGE holds.
  always_ff @(posedge clk_i) begin
    if (state_q inside {Check, Cut}) begin
      logic last;
      packet_length_t bytes;
      last  = left_q[31:13] == '0 && left_q[12:0] <= mtu_bytes(cfg.mtu);
      bytes = last ? 13'(left_q) : mtu_bytes(cfg.mtu);
      last_packet_q   <= last;
      packet_length_q <= bytes;
      wanted_q        <= bytes - filled_q;
      packet_done_q   <= left_q == '0 || sge_q.length[31:13] != '0 ||
                       14'(sge_q.length[12:0]) + 14'(filled_q) >= 14'(bytes);
    end
  end

  assign next_psn  = fetches ? wqe_q.psn + packets_q : cursor_q.psn + 24'd1;
  assign spent     = spent_q + 11'(packet_length_q >> 6);
  assign turn_over = spent >= Quantum || yield_i || epoch != chunk_q.epoch;

  request_header u_header (
    .valid_i(state_q == Emit), .qp_i(chunk_q.qp), .path_i(cfg.path), .qkey_i(cfg.qkey),
    .wqe_i(wqe_q), .offset_i(offset_q), .last_i(last_packet_q), .path_o(path),
    .operation_o(operation), .solicited_o(solicited), .extension_o(extension)
  );

  always_comb begin
    item_o = 'x;
    if (state_q == Emit) begin
      item_o.packet = '{
        origin: OriginRequest, qp: chunk_q.qp, epoch: chunk_q.epoch, path: path,
        service: cfg.service, operation: operation, solicited: solicited,
        ack_request: cfg.service == ServiceRc &&
                     (last_packet_q || turn_over || chunk_q.probing || cursor_q.psn[2:0] == '1),
        psn: cursor_q.psn, extension: extension, length: packet_length_q, message_psn: wqe_q.psn,
        wqe: cursor_q.position, signaled: wqe_q.signaled && last_packet_q
      };
      item_o.segment = '{
        source: '{
          purpose: wqe_q.header.sgl_direct ? AccessDirect : AccessLocalRead, check_only: 1'b0,
          qp: chunk_q.qp, pd: cfg.pd, key: sge_q.key, va: sge_q.address, span: sge_q.length,
          length: packet_done_q ? wanted_q : 13'(sge_q.length)
        },
        committed: offset_q + 32'(filled_q), first: filled_q == '0, last: packet_done_q
      };
    end
  end

  logic sent_packet, ack_requested_q, ack_requested;

  assign item_valid_o = state_q == Emit;
  assign sent_packet  = item_valid_o && item_ready_i && packet_done_q;
  // A turn ends only on a packet that asks for an ACK, or the timer would run on it.
  assign ack_requested    = filled_q == '0 ? turn_over : ack_requested_q;

  assign issued_read_write_o = sent_packet && fetches && is_new_q;
  assign issued_read_o       = '{psn: wqe_q.psn, length: length, atomic: decoded_q.atomic};
  assign began_o             = state_q == Check && verdict == StopNone && is_new_q;

  always_ff @(posedge clk_i) begin
    signaled_valid_o <= rst_ni && began_o && listed_q && epoch == chunk_q.epoch;
    if (state_q == Check) signaled_psn_o <= wqe_q.psn + packets_q - 24'd1;
  end

  send_wqe_window_t window;

  assign window                = wqe_q.operands.window;
  assign key_operation_valid_o = state_q == Local;
  assign key_operation_o = '{
    bind_window: wqe_q.opcode == WqeBind, remote: 1'b0, type2: window.type2, qp: chunk_q.qp,
    pd: cfg.pd, key: wqe_q.opcode == WqeBind ? window.key : wqe_q.operands.invalidate.key,
    new_key: window.new_key, region_key: window.region_key, start: remote_address(wqe_q.operands),
    length: window.length, access: window.access
  };

  assign report_valid_o = state_q == Finish && exhausted_q && !silent_q;
  assign report_o = '{
    qp: chunk_q.qp, epoch: chunk_q.epoch, position: cursor_q.position, psn: cursor_q.psn,
    stop: stop_q, bulk: spent_q >= Bulk, reads_done: chunk_q.reads_done, vendor: vendor_q,
    ssn: wqe_q.ssn, signaled: wqe_q.signaled
  };

  logic finished;

  assign finished      = state_q == Finish && exhausted_q && (silent_q || report_ready_i);
  assign chunk_ready_o = chunk_valid_i && (state_q == Idle || finished);
  assign unit_ready_o  = state_q == Load || (state_q == Finish && !exhausted_q);
  assign idle_o        = state_q == Idle;
  assign moving_o      = chunk_ready_o || configure_i || epoch_i.write || issued_more_q ||
                         signaled_valid_o ||
                         (state_q == Load ? unit_valid_i : !idle_o && (!item_valid_o || item_ready_i));

  task automatic stop(stop_e reason, vendor_error_e vendor = VendorNone);
    state_q          <= Finish;
    stop_q           <= reason;
    vendor_q         <= vendor;
    cursor_q.running <= 1'b0;
  endtask

  always_ff @(posedge clk_i) begin
    if (unit_valid_i && unit_ready_o) begin
      at_q        <= at_q + 27'd1;
      exhausted_q <= unit_i.last;
    end

    if (state_q inside {Decode, NextSge}) begin
      sge_q <= wqe_q.header.sgl_direct ? inline_sge(state_q == NextSge)
                                       : slots[slot_q[4:1]][slot_q[0]];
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
        at_q        <= chunk_q.position;
        exhausted_q <= 1'b0;
        loaded_q    <= '0;
        spent_q     <= '0;
        stop_q      <= StopNone;
        silent_q    <= !(chunk_q.restart || stored.running);
        state_q     <= chunk_q.restart || stored.running ? Load : Finish;
      end

      Load:
      if (unit_valid_i && skipping) begin
        if (unit_i.last || at_q + 27'd1 - chunk_q.position >= 27'(chunk_q.owned)) state_q <= Finish;
      end else if (unit_valid_i) begin
        slots[loaded_q] <= unit_i.data;
        if (loaded_q == 4'd0) wqe_q[255:0] <= unit_i.data;
        if (loaded_q == 4'd1) wqe_q[383:256] <= unit_i.data[127:0];
        gathered_q <= (loaded_q == '0 ? '0 : gathered_q) + unit_bytes;
        loaded_q   <= loaded_q + 4'd1;
        slot_q     <= 5'(first_sge_slot(header.oob_size));
        if (unit_i.error) begin
          stop(StopError, VendorTxWqeBusError);
        end else if (8'(loaded_q) + 8'd1 == wqe_size) begin
          loaded_q <= '0;
          state_q  <= Decode;
        end else if (unit_i.last || wqe_size > 8'(MaxSendUnits)) begin
          stop(StopError, VendorTxCorruptedWqe);
        end
      end

      Decode: begin
        left_q   <= decoded.fetches ? '0 : decoded.length;
        filled_q <= '0;
        state_q  <= Check;
      end

      Check: begin
        offset_q <= bytes_in(resume_at_q, cfg.mtu);
        skip_q   <= bytes_in(resume_at_q, cfg.mtu);
        if (!fetches) left_q <= left_q - bytes_in(resume_at_q, cfg.mtu);
        if (epoch != chunk_q.epoch) begin
          stop(StopYield);
        end else if (!is_new_q && decoded_q.error == VendorNone && resume_at_q >= packets_q) begin
          cursor_q.position <= at_q;
          state_q           <= more_wqes ? Load : Finish;
        end else if (verdict != StopNone) begin
          stop(verdict, verdict_vendor);
        end else begin
          if (is_new_q) cursor_q.frontier <= at_q;
          state_q <= is_local ? Local : resume_at_q == '0 && sge_q.length != '0 ? Emit : Seek;
        end
      end

      NextSge: state_q <= Seek;

      Seek:
      if (left_q != '0 && skip_q >= sge_q.length) begin
        slot_q  <= slot_q + 5'd1;
        skip_q  <= skip_q - sge_q.length;
        state_q <= NextSge;
      end else begin
        sge_q.address <= sge_q.address + 64'(skip_q);
        sge_q.length  <= sge_q.length - skip_q;
        state_q       <= Cut;
      end

      Cut: state_q <= Emit;

      Emit:
      if (item_ready_i && !packet_done_q) begin
        slot_q          <= slot_q + 5'd1;
        skip_q          <= '0;
        filled_q        <= filled_q + 13'(sge_q.length);
        ack_requested_q <= ack_requested;
        state_q         <= NextSge;
      end else if (item_ready_i) begin
        state_q      <= Seek;
        skip_q       <= 32'(wanted_q);
        offset_q     <= offset_q + 32'(packet_length_q);
        left_q       <= left_q - 32'(mtu_bytes(cfg.mtu));
        filled_q     <= '0;
        spent_q      <= spent;
        cursor_q.psn <= next_psn;
        if (cursor_q.psn == cursor_q.issued.end_psn) cursor_q.issued.end_psn <= next_psn;
        if (issued_read_write_o) cursor_q.issued.reads <= cursor_q.issued.reads + 1'b1;
        if (last_packet_q) begin
          cursor_q.position <= at_q;
          state_q           <= more_wqes ? Load : Finish;
        end
        if (chunk_q.probing) stop(StopForAcks);
        else if (ack_requested && (!last_packet_q || more_wqes)) stop(StopYield);
      end

      Local:
      if (key_operation_done_i) begin
        if (key_result_i == VendorNone) cursor_q.position <= at_q;
        stop(key_result_i == VendorNone ? StopLocalDone : StopError, key_result_i);
      end

      Finish: if (finished) state_q <= Idle;
      default: ;
    endcase

    if (chunk_ready_o) begin
      chunk_q <= chunk_i;
      state_q <= Start;
    end
    issued_more_q <= rst_ni && sent_packet;
    if (!rst_ni) state_q <= Idle;
  end

  `ASSERT(TablesHoldStillUnderAChunk_A, !configure_i || state_q == Idle)
  `ASSERT(ReadHasASlot_A, !issued_read_write_o || reads_open_q < read_count_t'(MaxReads))
  `ASSERT(PacketFitsTheMtu_A, !item_valid_o || packet_length_q <= mtu_bytes(cfg.mtu))
endmodule
