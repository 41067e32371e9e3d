// Stores each frame in the receive buffer while it computes the ICRC, then passes on its headers if
// it is sound RoCEv2 for this port. Any other frame is counted and its space reused. The headers
// are judged in one cycle between frames, and the ICRC in the next.
`include "prim_assert.svh"

module parser
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,
  input  port_t            port_i,
  output logic             idle_o,
  output transport_stats_t stats_o,

  // The wire: frames coming in.
  input  logic             rx_valid_i,
  output logic             rx_ready_o,
  input  beat_t            rx_data_i,
  input  logic [63:0]      rx_keep_i,
  input  logic             rx_last_i,

  // The receive buffer: beats to store, and how far it has been freed.
  output logic             store_o,
  output rx_pointer_t      store_at_o,
  output beat_t            store_data_o,
  input  rx_pointer_t      freed_i,

  // Frames that passed every check.
  output logic             frame_valid_o,
  input  logic             frame_ready_i,
  output rx_frame_t        frame_o
);
  localparam int MaxBeats = (MaxHeaderBytes + MaxPayload + IcrcBytes + 63) / 64;

  typedef struct packed {
    logic        last;
    logic [63:0] keep;
    beat_t       data;
  } input_t;

  // Those before BadIcrc say that the ICRC means nothing.
  typedef enum logic [2:0] {Truncated, Malformed, BadIcrc, BadTransport, Misaddressed, Sound} verdict_e;

  input_t in;
  logic clk, in_valid, take, judging_q, deciding_q, oversize_q, gapped_q, covering_q, first_q;
  logic [6:0] beats_q;
  logic [6:0] overhead_q;  // bytes of headers, padding and ICRC
  logic [63:0] last_keep_q;
  logic [16:0] end_q, frame_end;  // where the IP packet ends
  logic [16:0] left_q, to_end;    // the same, from this beat
  logic [8*MaxHeaderBytes-1:0] head_q;
  rx_pointer_t start_q;
  beat_t covered_q;
  logic [31:0] crc;
  logic [19:0] ip_sum_q;  // of byte-swapped words, which is all ones when the true sum is

  prim_fifo #(.T(input_t), .Depth(2)) u_input (
    .clk_i(clk), .rst_ni,
    .in_valid_i(rx_valid_i), .in_ready_o(rx_ready_o), .in_i({rx_last_i, rx_keep_i, rx_data_i}),
    .out_valid_o(in_valid), .out_ready_i(take), .out_o(in)
  );

  assign take = in_valid && !judging_q && (!deciding_q || (frame_valid_o && frame_ready_i)) &&
                (store_at_o ^ freed_i) != rx_pointer_t'(RxBufferBeats);
  assign store_o      = take;
  assign store_data_o = in.data;

  // The IPv4 total length, of a first beat.
  logic [15:0] ip_length;

  assign ip_length = {in.data[8*(EthernetBytes+2)+:8], in.data[8*(EthernetBytes+3)+:8]};
  assign frame_end = beats_q == '0 ? 17'(ip_length) + 17'(EthernetBytes) : end_q;
  assign to_end    = beats_q == '0 ? frame_end : left_q;

  // A message followed by its own CRC leaves the register zero, and zeros keep it so. With the ICRC
  // inverted back and the rest cleared, a frame of any length is checked a whole beat at a time.
  always_ff @(posedge clk) begin
    covering_q <= rst_ni && take;
    if (take) begin
      beat_t covered;
      covered = in.data;
      if (to_end[16] || to_end < 17'd68) begin
        if (to_end > 17'(IcrcBytes)) covered ^= ~bytes_below(6'(to_end) - 6'(IcrcBytes));
        else covered = ~covered;
        if (to_end[16]) covered = '0;
        else if (!to_end[6]) covered &= bytes_below(6'(to_end));
      end
      covered_q <= covered;
      first_q   <= beats_q == '0;
      left_q    <= to_end - 17'd64;
    end
  end

  icrc_engine u_crc (
    .clk_i(clk), .valid_i(covering_q), .first_i(first_q), .data_i(covered_q), .crc_o(crc)
  );

  header_t h;
  verdict_e headers_q, verdict;
  packet_length_t length_q;
  logic multicast;

  always_comb begin
    h = 'x;
    if (judging_q || deciding_q) h = swap_header(head_q);
  end

  assign multicast = h.ip.destination[31:28] == 4'he;

  always_ff @(posedge clk) begin
    if (judging_q) begin
      logic [16:0] overhead, last_byte;
      last_byte = end_q - 17'd1;
      overhead  = 17'(overhead_q);
      length_q <= 13'(end_q - overhead);
      if (beats_q == 7'd1 && !last_keep_q[BaseHeaderBytes+IcrcBytes-1]) begin
        headers_q <= Truncated;
      end else if (oversize_q || gapped_q || h.ether_type != EtherTypeIpv4 || h.ip.version != 4'd4 ||
                   h.ip.words != 4'd5 || h.ip.protocol != ProtocolUdp || h.ip.fragment[13:0] != '0 ||
                   fold_sum(ip_sum_q) != '1 || h.udp_destination != RocePort ||
                   h.udp_length != h.ip.length - 16'(IpBytes)) begin
        headers_q <= Malformed;
      end else if (end_q < overhead || last_byte[16:6] >= 11'(beats_q) ||
                   (last_byte[16:6] + 11'd1 == 11'(beats_q) && !last_keep_q[last_byte[5:0]])) begin
        headers_q <= Truncated;
      end else if (h.bth.version != '0 || end_q - overhead > 17'(MaxPayload)) begin
        headers_q <= BadTransport;
      end else if (multicast ? !h.destination_mac[40]
                             : h.ip.destination != port_i.ip || h.destination_mac != port_i.mac) begin
        headers_q <= Misaddressed;
      end else begin
        headers_q <= Sound;
      end
    end
  end

  assign verdict       = headers_q > BadIcrc && crc != '0 ? BadIcrc : headers_q;
  assign frame_valid_o = deciding_q && verdict == Sound;

  always_comb begin
    stats_o = '0;
    frame_o = 'x;
    if (deciding_q) begin
      stats_o.rx_truncated    = verdict == Truncated;
      stats_o.rx_malformed    = verdict inside {Malformed, BadTransport};
      stats_o.rx_bad_icrc     = verdict == BadIcrc;
      stats_o.rx_misaddressed = verdict == Misaddressed;
      stats_o.rx_frames       = frame_valid_o && frame_ready_i;
      stats_o.rx_bytes        = 13'(end_q);
      stats_o.rx_multicast    = stats_o.rx_frames && multicast;
      frame_o = '{
        bth: h.bth, extension: h.extension, source_ip: h.ip.source,
        group_ip: multicast ? h.ip.destination : '0, length: length_q, start: start_q,
        free_to: store_at_o
      };
    end
  end

  assign idle_o = !in_valid && !judging_q && !deciding_q && !covering_q;

  // From the first two bytes of the BTH.
  function automatic logic [6:0] overhead_of(logic [15:0] bytes);
    bth_t bth;
    bth = {bytes[7:0], bytes[15:8], 80'd0};
    return header_bytes(bth.service == 3'(ServiceUd), bth.operation) + 7'(bth.pad) + 7'(IcrcBytes);
  endfunction

  always_ff @(posedge clk) begin
    if (take) begin
      if (beats_q == 7'd0) begin
        overhead_q    <= overhead_of(in.data[8*BaseHeaderBytes-$bits(bth_t)+:16]);
        head_q[511:0] <= in.data;
        ip_sum_q      <= sum_of_words(in.data[8*EthernetBytes+:8*IpBytes]);
      end
      if (beats_q == 7'd1) head_q[8*MaxHeaderBytes-1:512] <= in.data[8*MaxHeaderBytes-513:0];
      if (beats_q == 7'(MaxBeats)) begin
        oversize_q <= 1'b1;
      end else begin
        beats_q    <= beats_q + 7'd1;
        store_at_o <= store_at_o + 1'b1;
      end
      if (in.last ? (~in.keep & (in.keep >> 1)) != '0 : in.keep != '1) gapped_q <= 1'b1;
      end_q       <= frame_end;
      last_keep_q <= in.keep;
      judging_q   <= in.last;
    end
    deciding_q <= judging_q || (frame_valid_o && !frame_ready_i);
    if (frame_valid_o && frame_ready_i) start_q <= store_at_o;
    if (deciding_q && !frame_valid_o) store_at_o <= start_q;
    if (judging_q || !rst_ni) begin
      judging_q  <= 1'b0;
      beats_q    <= '0;
      oversize_q <= 1'b0;
      gapped_q   <= 1'b0;
    end
    if (!rst_ni) begin
      deciding_q <= 1'b0;
      start_q    <= '0;
      store_at_o <= '0;
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(rx_valid_i || !idle_o)
  );

  `ASSERT(BufferIsNotOverrun_A, rx_pointer_t'(store_at_o - freed_i) <= rx_pointer_t'(RxBufferBeats))
  `ASSERT(PayloadLiesInItsFrame_A,
          !frame_valid_o || 17'(frame_o.length) < {rx_pointer_t'(frame_o.free_to - frame_o.start), 6'd0})
endmodule
