// Holds frames back while the peer has asked for a pause, and puts this port's own PFC frames
// between them. It acts only as a frame ends or in a gap, and delays no beat within a frame.
//
// A parser needs a cycle after each frame. So one is left here, or a single sender would congest it.
`include "prim_assert.svh"

module mac_transmit
  import mac_pkg::*;
  import nic_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,
  input  logic        active_i,  // otherwise it does not follow the frames
  input  logic [47:0] address_i,
  input  logic [2:0]  priority_i,

  // A pulse for each pause that the peer asks for. Its time replaces the last
  input  logic        pause_i,
  input  pause_time_t pause_time_i,

  // While this holds, the peer is kept paused
  input  logic        full_i,
  output logic        pause_sent_o,  // a pulse, but not for a frame that resumes

  // Frames from the transport
  input  logic        in_valid_i,
  output logic        in_ready_o,
  input  frame_beat_t in_i,

  // Frames to the MAC
  output logic        out_valid_o,
  input  logic        out_ready_i,
  output frame_beat_t out_o
);
  pause_time_t paused_q;  // cycles left
  pause_time_t asked_q;   // cycles since the peer was paused, up to half of its time
  logic [47:0] address_q;
  logic [2:0] priority_q;
  logic in_frame_q, closed_q, sending_q, peer_paused_q, between_frames, must_tell;

  function automatic frame_beat_t pause_beat();
    pause_frame_t frame;
    frame = '{
      destination: PauseDestination, source: address_q, ether_type: ControlEtherType,
      opcode: PauseOpcode, reserved: '0, priorities: 8'd1 << priority_q, times: '0
    };
    frame.times[{~priority_q}] = {$bits(pause_time_t){peer_paused_q}};
    return '{last: 1'b1, keep: 64'({PauseFrameBytes{1'b1}}), data: beat_t'(swap_pause(frame))};
  endfunction

  always_comb begin
    out_o = in_i;
    if (sending_q) out_o = pause_beat();
  end

  assign out_valid_o    = sending_q || (in_valid_i && !closed_q);
  assign in_ready_o     = out_ready_i && !sending_q && !closed_q;
  assign between_frames = out_valid_o ? out_ready_i && (sending_q || in_i.last) : !in_frame_q;
  assign must_tell      = full_i != peer_paused_q || asked_q[$bits(pause_time_t)-1];

  always_ff @(posedge clk_i) begin
    if (pause_i) paused_q <= pause_time_i;
    else if (paused_q != '0) paused_q <= paused_q - 1'b1;
    if (peer_paused_q && !must_tell) asked_q <= asked_q + 1'b1;
    if (active_i && in_valid_i && in_ready_o) in_frame_q <= !in_i.last;
    if (between_frames) begin
      closed_q  <= paused_q != '0 || (active_i && out_valid_o);
      sending_q <= must_tell;
    end
    if (between_frames && must_tell) begin
      peer_paused_q <= full_i;
      asked_q       <= '0;
      address_q     <= address_i;
      priority_q    <= priority_i;
    end
    pause_sent_o <= sending_q && out_ready_i && peer_paused_q;
    if (!rst_ni) begin
      {paused_q, asked_q} <= '0;
      {in_frame_q, closed_q, sending_q, peer_paused_q, pause_sent_o} <= '0;
    end
  end

  assign idle_o = paused_q == '0 && !in_frame_q && !closed_q && !sending_q && !peer_paused_q &&
                  !full_i && !pause_sent_o;

  `ASSERT(ActsOnlyBetweenFrames_A, !(in_frame_q && (sending_q || closed_q)))
endmodule
