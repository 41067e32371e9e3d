// A port's input to the crossbar. The host and the bridge take turns, by whole packets. Beats wait
// in a queue while the packet's header goes through ntb_window and ntb_access_check. Its target
// holds for the whole packet, so a link that drops in mid-frame cuts nothing short.
`include "prim_assert.svh"

module ntb_ingress
  import ntb_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,

  // Packets from the host: one beat each
  input  logic         host_valid_i,
  output logic         host_ready_o,
  input  request_t     host_request_i,
  input  logic [511:0] host_data_i,
  output logic         host_in_flight_o,  // the last one is still in the queue

  // Frames from the bridge: each is one write to its window
  input  logic         bridge_valid_i,
  output logic         bridge_ready_o,
  input  logic         bridge_loopback_i,
  input  requester_t   bridge_requester_i,
  input  addr_t        bridge_window_i,
  input  beat_t        bridge_beat_i,

  // Mapping table search: while searching_o holds, mapping_i shows one entry a cycle
  input  logic         skip_mapping_i,
  input  mapping_t     mapping_i,
  output logic         searching_o,

  // Headers to ntb_window: one for each packet
  output logic         request_valid_o,
  input  logic         request_ready_i,
  output request_t     request_o,
  output logic         mapped_o,

  // Targets from ntb_access_check: one for each packet, in order
  input  logic         target_valid_i,
  output logic         target_next_o,
  input  ports_t       target_i,  // from the cycle after target_next_o

  // Beats to the crossbar: valid and ready go by target
  output ports_t       valid_o,
  input  ports_t       ready_i,
  output logic         last_o,
  output beat_t        beat_o
);
  /* verilator tracing_off */
  beat_t queue[QueueDepth];
  /* verilator tracing_on */
  logic [QueueDepth-1:0] lasts_q;
  slot_t write_q, read_q, head_q, host_slot_q;

  // ---- Into the queue ---------------------------------------------------------------------------

  logic has_space_q, request_valid_q, from_host_q, mid_frame_q, from_host, accept, push;

  assign from_host       = !mid_frame_q && host_valid_i && !(bridge_valid_i && from_host_q);
  assign accept          = has_space_q && (!request_valid_q || !searching_o && request_ready_i);
  assign push            = accept && (from_host || bridge_valid_i);
  assign host_ready_o    = accept && from_host;
  assign bridge_ready_o  = accept && !from_host;
  assign request_valid_o = request_valid_q && !searching_o;

  // The mapping table's answer for the last requester
  requester_t requester_q;
  logic cached_q, found_q;
  logic [5:0] entries_seen_q;

  // A frame's length is not known yet, so the window must have room for the longest.
  function automatic request_t frame_request();
    return '{kind: MemoryWrite, loopback: bridge_loopback_i, malformed: 1'b0,
             id: bridge_requester_i, last_byte: 13'(64 * MaxFrameBeats - 1),
             address: bridge_window_i};
  endfunction

  function automatic logic needs_search(kind_e kind, logic loopback, requester_t id);
    return !skip_mapping_i && !loopback && kind inside {MemoryWrite, MemoryRead} &&
           !(cached_q && requester_q == id);
  endfunction

  always_ff @(posedge clk_i) begin
    has_space_q <= slot_t'(write_q - read_q) < slot_t'(QueueDepth / 2);
    if (request_valid_o && request_ready_i) request_valid_q <= 1'b0;

    if (searching_o) begin
      if (mapping_i.changed) begin
        mapped_o       <= 1'b0;
        found_q        <= 1'b0;
        entries_seen_q <= '0;
      end else if (mapping_i.shown) begin
        if (mapping_i.valid && mapping_i.partition == partition_t'(Index) &&
            mapping_i.requester == request_o.id) begin
          mapped_o <= 1'b1;
          found_q  <= 1'b1;
        end
        if (entries_seen_q == '1) begin
          requester_q <= request_o.id;
          cached_q    <= 1'b1;
          searching_o <= 1'b0;
        end
        entries_seen_q <= entries_seen_q + 1'b1;
      end
    end

    if (push) begin
      if (!mid_frame_q) begin
        automatic logic search = from_host ?
            needs_search(host_request_i.kind, 1'b0, host_request_i.id) :
            needs_search(MemoryWrite, bridge_loopback_i, bridge_requester_i);
        request_valid_q <= 1'b1;
        request_o       <= from_host ? host_request_i : frame_request();
        mapped_o        <= skip_mapping_i || found_q && !search;
        searching_o     <= search;
        if (search) found_q <= 1'b0;
      end
      queue[write_q]   <= !from_host ? bridge_beat_i :
          '{last: 1'b1, keep: ~(~64'd1 << host_request_i.last_byte[5:0]), data: host_data_i};
      lasts_q[write_q] <= from_host || bridge_beat_i.last;
      write_q          <= write_q + 1'b1;
      from_host_q      <= from_host;
      mid_frame_q      <= !from_host && !bridge_beat_i.last;
    end

    if (mapping_i.changed) cached_q <= 1'b0;
    if (!rst_ni) begin
      has_space_q     <= 1'b1;
      request_valid_q <= 1'b0;
      write_q         <= '0;
      from_host_q     <= 1'b0;
      mid_frame_q     <= 1'b0;
      cached_q        <= 1'b0;
      searching_o     <= 1'b0;
      entries_seen_q  <= '0;
    end
  end

  // ---- Out of it --------------------------------------------------------------------------------

  logic valid_q;

  assign target_next_o = target_valid_i && last_o && (ready_i != '0 || valid_o == '0);
  assign valid_o       = valid_q ? target_i : '0;
  assign beat_o        = queue[head_q];
  assign idle_o        = write_q == read_q && !valid_q;

  always_ff @(posedge clk_i) begin
    if (ready_i != '0 || valid_o == '0) begin
      if (valid_q && head_q == host_slot_q) host_in_flight_o <= 1'b0;
      valid_q <= 1'b0;
      if (last_o ? target_valid_i : write_q != read_q) begin
        valid_q <= 1'b1;
        last_o  <= lasts_q[read_q];
        head_q  <= read_q;
        read_q  <= read_q + 1'b1;
      end
    end
    if (host_ready_o) begin
      host_in_flight_o <= 1'b1;
      host_slot_q      <= write_q;
    end
    if (!rst_ni) begin
      valid_q          <= 1'b0;
      last_o           <= 1'b1;
      read_q           <= '0;
      host_in_flight_o <= 1'b0;
    end
  end

  `ASSERT(AtMostOneTarget_A, $onehot0(valid_o))
  `ASSERT(ReadyOnlyFromItsTarget_A, (ready_i & ~valid_o) == '0)
  `ASSERT(NeverOverwritesTheHead_A, !(push && valid_q && write_q == head_q))
endmodule
