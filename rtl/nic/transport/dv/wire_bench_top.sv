// The parser, and the framer with its ICRC stage.
module wire_bench_top
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
(
  input  logic           clk_i, rst_ni,
  input  port_t          port_i,

  input  logic           rx_valid_i, rx_last_i, frame_ready_i,
  output logic           rx_ready_o, frame_valid_o,
  input  beat_t          rx_data_i,
  input  logic [63:0]    rx_keep_i,
  output rx_frame_t      frame_o,
  output logic [3:0]     dropped_o,  // misaddressed, bad ICRC, truncated, malformed

  input  logic           set_prefix_i,
  input  prefix_index_t  prefix_index_i,
  input  prefix_t        prefix_i,
  input  logic           packet_valid_i,
  output logic           packet_done_o,
  input  tx_packet_t     packet_i,
  input  logic           payload_valid_i, payload_last_i, payload_error_i,
  output logic           payload_ready_o,
  input  beat_t          payload_data_i,
  input  logic [5:0]     payload_offset_i,
  input  logic [6:0]     payload_length_i,
  output logic           tx_valid_o, tx_last_o,
  input  logic           tx_ready_i,
  output beat_t          tx_data_o,
  output logic [63:0]    tx_keep_o
);
  transport_stats_t stats;
  rx_pointer_t freed_q;

  assign dropped_o = {stats.rx_misaddressed, stats.rx_bad_icrc, stats.rx_truncated, stats.rx_malformed};

  parser u_parser (
    .idle_o(), .stats_o(stats), .store_o(), .store_at_o(), .store_data_o(), .freed_i(freed_q), .*
  );

  always_ff @(posedge clk_i) begin
    if (frame_valid_o && frame_ready_i) freed_q <= frame_o.free_to;
    if (!rst_ni) freed_q <= '0;
  end

  payload_t payload;
  logic beat_valid, beat_ready, beat_last, beat_discard;
  logic [5:0] beat_length;
  beat_t beat;
  format_t beat_format;

  always_comb begin
    payload            = '0;
    payload.data       = payload_data_i;
    payload.offset     = payload_offset_i;
    payload.length     = payload_length_i;
    payload.bus_error  = payload_error_i;
    payload.last       = payload_last_i;
  end

  // The bench holds each packet until it is done.
  logic packet_ready, framing_q;

  always_ff @(posedge clk_i) framing_q <= rst_ni && !packet_done_o && (framing_q || packet_ready);

  framer u_framer (
    .packet_valid_i(packet_valid_i && !framing_q), .packet_ready_o(packet_ready), .origin_o(), .length_o(),
    .request_epoch_i('0), .response_epoch_i('0), .stats_o(), .payload_i(payload),
    .moving_o(), .miss_i('0), .tx_status_valid_o(), .tx_status_done_i(1'b1), .tx_status_o(),
    .beat_valid_o(beat_valid), .beat_ready_i(beat_ready), .beat_o(beat), .beat_last_o(beat_last),
    .beat_format_o(beat_format), .beat_length_o(beat_length), .beat_discard_o(beat_discard), .*
  );

  icrc_append u_append (
    .idle_o(), .valid_i(beat_valid), .ready_o(beat_ready), .data_i(beat), .last_i(beat_last),
    .format_i(beat_format), .length_i(beat_length), .discard_i(beat_discard), .*
  );
endmodule
