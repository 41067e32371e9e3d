// Reads stretches of rings, many at a time, and hands them out in order, a 32-byte unit a cycle.
`include "prim_assert.svh"

module ring_reader
  import nic_pkg::*;
  import transport_pkg::*;
#(
  parameter int Requests = 2,
  parameter int Beats    = 16  // 16 or more: the longest request must fit
) (
  input  logic       clk_i,
  input  logic       rst_ni,

  // Requests: a stretch of a ring, held until ready.
  input  logic       request_valid_i,
  output logic       request_ready_o,
  input  ring_read_t request_i,

  // Units of those stretches, in order.
  output logic       unit_valid_o,
  input  logic       unit_ready_i,
  output ring_unit_t unit_o,

  // DMA reads: only what there is room for, so the data needs no ready.
  output logic       read_valid_o,
  input  logic       read_ready_i,
  output dma_read_t  read_o,
  input  logic       read_data_valid_i,
  input  dma_data_t  read_data_i
);
  localparam int LongestBurst = 16;

  typedef struct packed {
    logic       skips_lower;  // starts in the second half of its first line
    logic       skips_upper;  // ends in the first half of its last
    logic [3:0] last_beat;
  } stretch_t;

  // A beat is marked as it arrives, so that its units come straight from the RAM.
  typedef struct packed {
    logic      skips_lower;
    logic      skips_upper;
    logic      last;
    dma_data_t read;
  } marked_t;

  typedef logic [$clog2(Beats):0] credit_t;

  logic [4:0] issued_q, burst_units, last_unit;
  logic [3:0] arrivals_q;
  position_t position;
  credit_t credits_d, credits_q;
  logic clk, arrived_q;  // a beat takes two cycles to reach the head of u_beats
  logic stretch_room, split, issue, burst_valid_q, burst_fits_q, sent, last_arrives;
  logic lower_done_q, upper_half, beat_done;
  stretch_t stretch;
  marked_t beat;

  // A ring wraps on a page boundary, so one rule splits bursts for both.
  always_comb begin
    position    = request_i.position + 27'(issued_q);
    burst_units = request_i.unit_count - issued_q;
    split       = 8'(request_i.position[6:0]) + 8'(request_i.unit_count) > 8'd128;
    if (split && issued_q == '0) burst_units = 5'(-position[4:0]);
  end

  assign issue           = request_valid_i && !burst_valid_q && (stretch_room || issued_q != '0);
  assign request_ready_o = issue && (issued_q != '0 || !split);
  assign read_valid_o    = burst_valid_q && burst_fits_q;
  assign sent            = read_valid_o && read_ready_i;
  assign last_unit       = 5'(request_i.position[0]) + request_i.unit_count - 5'd1;
  assign last_arrives    = arrivals_q == stretch.last_beat;
  assign credits_d       = credits_q - (sent ? credit_t'(read_o.last_beat) + 1'b1 : '0) + credit_t'(beat_done);

  logic stretch_valid, beat_room;

  prim_fifo #(.T(stretch_t), .Depth(Requests)) u_stretches (
    .clk_i(clk), .rst_ni,
    .in_valid_i (issue && issued_q == '0),
    .in_ready_o (stretch_room),
    .in_i       ({request_i.position[0], !last_unit[0], last_unit[4:1]}),
    .out_valid_o(stretch_valid),
    .out_ready_i(read_data_valid_i && last_arrives),
    .out_o      (stretch)
  );

  prim_block_fifo #(.T(marked_t), .Depth(Beats)) u_beats (
    .clk_i(clk), .rst_ni,
    .in_valid_i (read_data_valid_i),
    .in_ready_o (beat_room),
    .in_i       ({stretch.skips_lower && arrivals_q == '0, stretch.skips_upper && last_arrives,
                  last_arrives, read_data_i}),
    .out_valid_o(unit_valid_o),
    .out_ready_i(beat_done),
    .out_o      (beat)
  );

  assign upper_half = beat.skips_lower || lower_done_q;
  assign unit_o = '{
    error: beat.read.error,
    last: beat.last && (upper_half || beat.skips_upper),
    data: upper_half ? beat.read.data[511:256] : beat.read.data[255:0]
  };
  assign beat_done = unit_valid_o && unit_ready_i && (upper_half || beat.skips_upper);

  always_ff @(posedge clk) begin
    if (issue) begin
      issued_q         <= request_ready_o ? '0 : burst_units;
      read_o.line      <= 58'(ring_address(request_i.ring, position) >> 6);
      read_o.last_beat <= (6'(position[0]) + 6'(burst_units) - 6'd1) >> 1;
    end
    arrived_q     <= read_data_valid_i;
    burst_valid_q <= issue || (burst_valid_q && !sent);
    if (read_data_valid_i) arrivals_q <= last_arrives ? '0 : arrivals_q + 4'd1;
    if (unit_valid_o && unit_ready_i) lower_done_q <= !beat_done;
    credits_q    <= credits_d;
    burst_fits_q <= credits_d >= credit_t'(LongestBurst);
    if (!rst_ni) begin
      issued_q      <= '0;
      arrivals_q    <= '0;
      lower_done_q  <= 1'b0;
      burst_fits_q  <= 1'b1;
      burst_valid_q <= 1'b0;
      credits_q     <= credit_t'(Beats);
    end
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(issue || sent || read_data_valid_i || arrived_q || (unit_valid_o && unit_ready_i))
  );

  `ASSERT(BeatHasRoom_A, !read_data_valid_i || beat_room)
  `ASSERT(BeatHasItsStretch_A, !read_data_valid_i || stretch_valid)
  `ASSERT(RequestIsNotEmpty_A, !request_valid_i || request_i.unit_count != '0)
endmodule
