// Turns each frame into a posted write to the window that its destination MAC selects.
// Frames cut through a ring in two cycles; a multicast frame stays there and is read once per copy.
// A frame for a peer that is down gets no copy, and one longer than the ring is truncated.
`include "prim_assert.svh"

module ntb_bridge
  import ntb_pkg::*;
  import ntb_bridge_pkg::*;
(
  input  logic                   clk_i,
  input  logic                   rst_ni,
  output logic                   idle_o,

  // Configuration: from ntb_bridge_registers
  input  mac_t                   mac_i,
  input  logic                   flood_i,
  input  route_t [NumRoutes-1:0] routes_i,
  output logic [NumRoutes-1:0]   dropped_o,  // a pulse: a frame for a peer that is not up

  // Frames from the NIC: AXI4-Stream
  input  logic                   nic_tvalid_i,
  output logic                   nic_tready_o,
  input  logic [511:0]           nic_tdata_i,
  input  logic [63:0]            nic_tkeep_i,
  input  logic                   nic_tlast_i,

  // Frames to the port's ingress: each is one write to window_o, or for the NIC itself
  output beat_t                  beat_o,
  output logic                   valid_o,
  input  logic                   ready_i,
  output logic                   loopback_o,
  output addr_t                  window_o,

  // Frames to the Ethernet side: their beats are in beat_o too
  output logic                   ethernet_valid_o,
  input  logic                   ethernet_ready_i
);
  localparam int AddrWidth = $clog2(MaxFrameBeats);
  localparam int MacGroupBit = 0;

  // Where a frame goes: one bit for each copy.
  typedef struct packed {
    logic                 ethernet;
    logic                 loopback;
    logic [NumRoutes-1:0] routes;
  } copies_t;

  // What the reader needs a cycle before the beat.
  typedef struct packed {
    logic    last;
    copies_t copies;
  } tag_t;

  /* verilator tracing_off */
  beat_t ring[MaxFrameBeats];
  tag_t tags[MaxFrameBeats];
  /* verilator tracing_on */
  logic [AddrWidth:0] write_q, read_q, freed_q;

  // ---- From the NIC -----------------------------------------------------------------------------

  logic [AddrWidth-1:0] beats_in_q;
  logic mid_frame_q, truncating_q;
  copies_t frame_copies_q;
  logic [NumRoutes-1:0] matched_q;
  logic looked_up_q;

  assign dropped_o    = looked_up_q && frame_copies_q == '0 ? matched_q : '0;
  assign nic_tready_o = (write_q ^ freed_q) != (AddrWidth + 1)'(MaxFrameBeats);

  always_ff @(posedge clk_i) begin
    looked_up_q <= 1'b0;
    if (nic_tvalid_i && nic_tready_o) begin
      automatic copies_t copies = frame_copies_q;
      automatic logic last = nic_tlast_i || beats_in_q == '1;
      if (!mid_frame_q) begin
        automatic mac_t destination = mac_t'(nic_tdata_i);
        automatic logic multicast = destination[MacGroupBit];
        automatic logic own = destination == mac_i;
        automatic logic [NumRoutes-1:0] matched, up;
        for (int r = 0; r < NumRoutes; r++) begin
          up[r]      = routes_i[r].known && routes_i[r].up;
          matched[r] = routes_i[r].known && routes_i[r].mac == destination;
        end
        copies = '{ethernet: multicast ? flood_i : !own && matched == '0,
                   loopback: multicast || own, routes: multicast ? up : matched & up};
        matched_q <= matched;
      end
      looked_up_q    <= !mid_frame_q;
      mid_frame_q    <= !nic_tlast_i;
      truncating_q   <= !nic_tlast_i && (truncating_q || last);
      beats_in_q     <= nic_tlast_i ? '0 : beats_in_q + 1'b1;
      frame_copies_q <= copies;
      if (!truncating_q) begin
        ring[write_q[AddrWidth-1:0]] <= '{last: last, keep: nic_tkeep_i, data: nic_tdata_i};
        tags[write_q[AddrWidth-1:0]] <= '{last: last, copies: copies};
        write_q <= write_q + 1'b1;
      end
    end
    if (!rst_ni) begin
      looked_up_q  <= 1'b0;
      truncating_q <= 1'b0;
      write_q      <= '0;
      beats_in_q   <= '0;
      mid_frame_q  <= 1'b0;
    end
  end

  // ---- To the window, or the Ethernet side ------------------------------------------------------

  copies_t sent_q;  // copies of the oldest frame that have left

  assign idle_o = write_q == read_q && !valid_o && !ethernet_valid_o;

  always_ff @(posedge clk_i) begin
    if (valid_o ? ready_i : !ethernet_valid_o || ethernet_ready_i) begin
      valid_o          <= 1'b0;
      ethernet_valid_o <= 1'b0;
      if (write_q != read_q) begin
        automatic tag_t tag = tags[read_q[AddrWidth-1:0]];
        automatic copies_t unsent = tag.copies & ~sent_q;
        automatic copies_t rest = unsent & (unsent - 1'b1);
        automatic copies_t copy = unsent ^ rest;

        beat_o           <= ring[read_q[AddrWidth-1:0]];
        valid_o          <= unsent.loopback || unsent.routes != '0;
        ethernet_valid_o <= copy.ethernet;
        loopback_o       <= copy.loopback;
        for (int r = 0; r < NumRoutes; r++) begin
          if (copy.routes[r]) window_o <= routes_i[r].window;
        end

        read_q <= tag.last && rest != '0 ? freed_q : read_q + 1'b1;
        if (rest == '0) freed_q <= read_q + 1'b1;
        if (tag.last) sent_q <= rest == '0 ? '0 : sent_q | copy;
      end
    end
    if (!rst_ni) begin
      valid_o          <= 1'b0;
      ethernet_valid_o <= 1'b0;
      read_q           <= '0;
      freed_q          <= '0;
      sent_q           <= '0;
    end
  end

  `ASSERT(RingNeverOverflows_A,
          (AddrWidth + 1)'(write_q - freed_q) <= (AddrWidth + 1)'(MaxFrameBeats))
  `ASSERT(OneWayOut_A, !(valid_o && ethernet_valid_o))
endmodule
