// The receive buffer, and the copies from it to host memory at any alignment. Even and odd beats
// are in separate RAMs, so the two that an output beat straddles are read in one cycle.
`include "prim_assert.svh"

module payload_writer
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_ni,

  // Beats from the parser, into the buffer.
  input  logic          store_i,
  input  rx_pointer_t   store_at_i,
  input  beat_t         store_data_i,

  // Copies from the placer: one burst each.
  input  logic          copy_valid_i,
  output logic          copy_ready_o,
  input  copy_t         copy_i,

  // The retirer, which counts bursts and knows which QPs have failed.
  input  logic          may_start_i,  // there is room for one more write response
  output logic          started_o,
  input  error_update_t error_update_i,  // their copies write no byte

  // DMA writes of payload.
  output logic          write_valid_o,
  input  logic          write_ready_i,
  output dma_write_t    write_o
);
  localparam int BeatWidth = $clog2(RxBufferBeats);

  typedef struct packed {
    copy_t      copy;
    logic [5:0] last_beat;
    logic [5:0] last_byte;  // of that beat
  } burst_t;

  copy_t copy, copy_q;
  logic clk, copy_valid, step, in_error, read_q, advance;
  logic [5:0] beat_q, last_beat, last_byte, shift_q, last_beat_q;
  logic [63:0] strobe_q;
  logic odd_q, unused_lap;
  rx_byte_t source;
  logic [BeatWidth-1:0] low;
  beat_t even, odd;

  prim_fifo #(.T(burst_t), .Depth(16)) u_copies (
    .clk_i(clk), .rst_ni,
    .in_valid_i(copy_valid_i), .in_ready_o(copy_ready_o),
    .in_i({copy_i, last_beat_of(copy_i.address[5:0], copy_i.length),
           copy_i.address[5:0] + copy_i.length[5:0] - 6'd1}),
    .out_valid_o(copy_valid), .out_ready_i(step && beat_q == last_beat), .out_o({copy, last_beat, last_byte})
  );

  assign advance    = !write_valid_o || write_ready_i;
  assign step       = copy_valid && advance && (beat_q != '0 || may_start_i);
  assign started_o  = step && beat_q == '0;
  assign source     = copy.source - rx_byte_t'(copy.address[5:0]) + rx_byte_t'({beat_q, 6'd0});
  assign low        = source[BeatWidth+5:6];
  assign unused_lap = store_at_i[BeatWidth];

  prim_ram #(.T(beat_t), .Depth(RxBufferBeats / 2), .Clear(1'b0), .Live(1'b0)) u_even (
    .clk_i(clk), .rst_ni,
    .write_i(store_i && !store_at_i[0]), .write_addr_i(store_at_i[BeatWidth-1:1]),
    .write_data_i(store_data_i),
    .read_i(step), .read_addr_i(low[BeatWidth-1:1] + (BeatWidth - 1)'(low[0])), .data_o(even)
  );

  prim_ram #(.T(beat_t), .Depth(RxBufferBeats / 2), .Clear(1'b0), .Live(1'b0)) u_odd (
    .clk_i(clk), .rst_ni,
    .write_i(store_i && store_at_i[0]), .write_addr_i(store_at_i[BeatWidth-1:1]),
    .write_data_i(store_data_i),
    .read_i(step), .read_addr_i(low[BeatWidth-1:1]), .data_o(odd)
  );

  prim_ram #(.T(logic), .Depth(NumQps), .Live(1'b0)) u_in_error (
    .clk_i(clk), .rst_ni,
    .write_i(error_update_i.write), .write_addr_i(error_update_i.qp),
    .write_data_i(error_update_i.in_error),
    .read_i(step), .read_addr_i(copy.qp), .data_o(in_error)
  );

  // A beat is read from the buffer in one cycle, and rotated into place in the next.
  always_ff @(posedge clk) begin
    if (advance) begin
      read_q        <= step;
      write_valid_o <= read_q;
    end
    if (advance && read_q) begin
      beat_t from_odd, lanes;
      // The earlier beat gives the lanes from `shift_q` up, the later one the rest.
      from_odd = bytes_below(shift_q) ^ {512{odd_q}};
      lanes = copy_q.literal ? {8{copy_q.value}} : (odd & from_odd) | (even & ~from_odd);
      write_o <= '{
        line: copy_q.address[63:6], last_beat: last_beat_q, relaxed: copy_q.relaxed,
        strobe: in_error ? '0 : strobe_q, data: rotate_bytes(lanes, shift_q)
      };
    end
    if (step) begin
      copy_q        <= copy;
      last_beat_q   <= last_beat;
      shift_q       <= source[5:0];
      odd_q         <= low[0];
      beat_q        <= beat_q == last_beat ? '0 : beat_q + 6'd1;
      strobe_q      <= (beat_q == '0 ? {64{1'b1}} << copy.address[5:0] : '1) &
                       (beat_q == last_beat ? {64{1'b1}} >> ~last_byte : '1);
    end
    if (!rst_ni) begin
      write_valid_o <= 1'b0;
      read_q        <= 1'b0;
      beat_q        <= '0;
    end
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(store_i || copy_valid_i || copy_valid || read_q || write_valid_o ||
              error_update_i.write)
  );

  `ASSERT(BurstIsNotCutShort_A, beat_q == '0 || copy_valid)
  `ASSERT(BurstStaysInItsPage_A, !copy_valid_i || (copy_i.length != '0 && 14'(copy_i.address[11:0]) + 14'(copy_i.length) <= 14'd4096))
endmodule
