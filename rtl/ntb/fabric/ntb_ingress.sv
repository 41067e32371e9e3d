// A port's way into the crossbar. The host and the bridge take turns, by whole packets. The first
// beat goes to ntb_window as it is registered here, and its verdict holds for the whole packet, so
// a link that drops in mid-frame cuts nothing short.
module ntb_ingress
  import ntb_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,

  input  logic         host_valid_i,
  output logic         host_ready_o,
  input  request_t     host_request_i,
  input  logic [511:0] host_data_i,
  output logic         host_crossing_o,

  input  logic         bridge_valid_i,
  output logic         bridge_ready_o,
  input  request_t     bridge_request_i,
  input  beat_t        bridge_beat_i,

  input  logic         skip_mapping_i,
  input  mapping_t     mapping_i,
  output logic         searching_o,

  output logic         check_o,
  output request_t     request_o,
  output logic         mapped_o,
  input  ports_t       target_i,

  output ports_t       valid_o,  // by target
  input  logic         ready_i,
  output beat_t        beat_o
);
  logic valid_q, from_host_q, mid_frame_q, from_host, offered, unknown, room, take;

  // The mapping table's answer for the last requester
  requester_t requester_q;
  logic known_q, found_q;
  logic [5:0] entries_seen_q;

  assign from_host = !mid_frame_q && host_valid_i && !(bridge_valid_i && from_host_q);
  assign offered   = from_host || bridge_valid_i;
  assign request_o = from_host ? host_request_i : bridge_request_i;
  assign unknown   = offered && !mid_frame_q && !skip_mapping_i && !request_o.loopback &&
                     request_o.kind inside {MemoryWrite, MemoryRead} &&
                     !(known_q && requester_q == request_o.id);
  assign room      = !valid_q || ready_i || target_i == '0;
  assign take      = offered && !unknown && room;

  assign host_ready_o    = take && from_host;
  assign bridge_ready_o  = take && !from_host;
  assign check_o         = take && !mid_frame_q;
  assign mapped_o        = skip_mapping_i || found_q;
  assign valid_o         = valid_q ? target_i : '0;
  assign host_crossing_o = valid_q && from_host_q;
  assign idle_o          = !valid_q && !searching_o;

  always_ff @(posedge clk_i) begin
    if (room) valid_q <= take;
    if (take) begin
      from_host_q <= from_host;
      mid_frame_q <= !from_host && !bridge_beat_i.last;
      if (from_host) begin
        beat_o <= '{last: 1'b1, keep: ~(~64'd1 << host_request_i.last_byte[5:0]),
                    data: host_data_i};
      end else beat_o <= bridge_beat_i;
    end
    if (!rst_ni) begin
      valid_q     <= 1'b0;
      from_host_q <= 1'b0;
      mid_frame_q <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni || mapping_i.changed) begin
      known_q     <= 1'b0;
      searching_o <= 1'b0;
    end else if (searching_o) begin
      if (mapping_i.shown) begin
        if (mapping_i.valid && mapping_i.partition == index_t'(Index) &&
            mapping_i.requester == requester_q) begin
          found_q <= 1'b1;
        end
        entries_seen_q <= entries_seen_q + 1'b1;
        known_q        <= entries_seen_q == '1;
        searching_o    <= entries_seen_q != '1;
      end
    end else if (unknown) begin
      requester_q    <= request_o.id;
      known_q        <= 1'b0;
      found_q        <= 1'b0;
      entries_seen_q <= '0;
      searching_o    <= 1'b1;
    end
  end
endmodule
