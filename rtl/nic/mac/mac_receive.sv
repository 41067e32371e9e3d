// Takes a beat in every cycle, and passes on only whole frames. One that is marked bad, or that
// finds the buffer full, is counted and its space reused. MAC control frames end here.
`include "prim_assert.svh"

module mac_receive
  import mac_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,
  output mac_fill_t   fill_o,  // a cycle ago

  // From the MAC: always taken. The mark counts with a frame's last beat
  input  logic        in_valid_i,
  input  frame_beat_t in_i,
  input  logic        bad_i,

  // Whole frames, with no gap inside one
  output logic        out_valid_o,
  input  logic        out_ready_i,
  output frame_beat_t out_o,

  // A pulse for each PFC frame that names this priority
  input  logic [2:0]  priority_i,
  output logic        pause_o,
  output pause_time_t pause_time_o,

  // Counters: one-cycle pulses
  output logic        overflow_o,
  output logic        bad_frame_o
);
  localparam int AddrWidth = $clog2(MacBufferBeats);

  mac_fill_t write_q, whole_q, read_q;  // whole frames end at whole_q
  logic in_frame_q, control_q, overflowed_q, control, overflowed, store, read;
  /* verilator lint_off UNUSEDSIGNAL */  // its source and its reserved byte
  pause_frame_t head;
  /* verilator lint_on UNUSEDSIGNAL */

  always_comb begin
    head = 'x;
    if (in_valid_i && !in_frame_q) head = swap_pause(in_i.data[$bits(pause_frame_t)-1:0]);
  end

  assign control    = in_frame_q ? control_q : head.ether_type == ControlEtherType;
  assign overflowed = overflowed_q || (write_q ^ read_q) == mac_fill_t'(MacBufferBeats);
  assign store      = in_valid_i && !control && !overflowed;
  assign read       = whole_q != read_q && (!out_valid_o || out_ready_i);

  prim_ram #(.T(frame_beat_t), .Depth(MacBufferBeats), .Clear(1'b0), .Live(1'b0)) u_beats (
    .clk_i, .rst_ni,
    .write_i(store), .write_addr_i(write_q[AddrWidth-1:0]), .write_data_i(in_i),
    .read_i(read), .read_addr_i(read_q[AddrWidth-1:0]), .data_o(out_o)
  );

  always_ff @(posedge clk_i) begin
    {pause_o, overflow_o, bad_frame_o} <= '0;
    if (store) write_q <= write_q + 1'b1;
    if (in_valid_i) begin
      in_frame_q   <= !in_i.last;
      control_q    <= control;
      overflowed_q <= overflowed && !in_i.last;
    end
    if (in_valid_i && in_i.last) begin
      if (store && !bad_i) whole_q <= write_q + 1'b1;
      else write_q <= whole_q;
      bad_frame_o  <= bad_i;
      overflow_o   <= !bad_i && !control && overflowed;
      pause_o      <= !bad_i && !in_frame_q && control && in_i.keep[PauseFrameBytes-1] &&
                      head.destination == PauseDestination && head.opcode == PauseOpcode &&
                      head.priorities[priority_i];
      pause_time_o <= head.times[{~priority_i}];
    end
    if (read) read_q <= read_q + 1'b1;
    out_valid_o <= read || (out_valid_o && !out_ready_i);
    fill_o      <= write_q - read_q;
    if (!rst_ni) begin
      {write_q, whole_q, read_q, fill_o}      <= '0;
      {in_frame_q, overflowed_q, out_valid_o} <= '0;
      {pause_o, overflow_o, bad_frame_o}      <= '0;
    end
  end

  assign idle_o = !in_frame_q && whole_q == read_q && !out_valid_o && fill_o == '0 && !pause_o &&
                  !overflow_o && !bad_frame_o;

  `ASSERT(BufferIsNotOverrun_A, mac_fill_t'(write_q - read_q) <= mac_fill_t'(MacBufferBeats))
  `ASSERT(OnlyWholeFramesAreRead_A, mac_fill_t'(whole_q - read_q) <= mac_fill_t'(write_q - read_q))
  `ASSERT(NothingIsLeftOfADroppedFrame_A, in_frame_q || write_q == whole_q)
endmodule
