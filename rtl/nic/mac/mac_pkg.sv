// MAC control frames, and the receive buffer.
package mac_pkg;
  import nic_pkg::*;

  // Enough for the frames that still come after a pause, on a link of a microsecond.
  parameter int MacBufferBeats = 1024;
  typedef logic [$clog2(MacBufferBeats):0] mac_fill_t;  // in beats; also a free-running place

  parameter logic [47:0] PauseDestination = 48'h0180_c200_0001;
  parameter logic [15:0] ControlEtherType = 16'h8808;
  parameter logic [15:0] PauseOpcode = 16'h0101;
  parameter int PauseFrameBytes = 60;

  typedef logic [15:0] pause_time_t;  // the unit, 512 bit times, is one cycle

  // A PFC frame without its padding, in wire order: the first byte is in the top bits.
  typedef struct packed {
    logic [47:0]       destination;
    logic [47:0]       source;
    logic [15:0]       ether_type;
    logic [15:0]       opcode;
    logic [7:0]        reserved;
    logic [7:0]        priorities;  // those whose times count
    pause_time_t [7:0] times;       // priority 0 comes first, and so is element 7
  } pause_frame_t;

  // Between wire order and beat order; it is its own inverse.
  function automatic pause_frame_t swap_pause(pause_frame_t frame);
    localparam int Bytes = $bits(pause_frame_t) / 8;
    pause_frame_t swapped;
    for (int i = 0; i < Bytes; i++) swapped[8*i+:8] = frame[8*(Bytes-1-i)+:8];
    return swapped;
  endfunction

  typedef struct packed {
    logic        last;
    logic [63:0] keep;
    beat_t       data;
  } frame_beat_t;

  // Each bit is a one-cycle pulse.
  typedef struct packed {
    logic overflows;
    logic bad_frames;
    logic pauses_sent;
    logic pauses_received;
  } mac_stats_t;
endpackage
