// Chooses, for each port, whose beat it takes. Every port has an arbiter of its own, so a stalled
// port holds up only those who send to it. Senders take turns by whole packets. The data itself is
// selected at each ntb_egress.
//
// The turn is a register. It passes with a packet's last beat, and stays with the last sender while
// nobody else waits. So only a port that was idle needs a cycle to turn to a new sender.
`include "prim_assert.svh"

module ntb_crossbar
  import ntb_pkg::*;
(
  input  logic                   clk_i,
  input  logic                   rst_ni,
  output logic                   idle_o,

  input  ports_t  [NumPorts-1:0] valid_i,  // by sender: its one target
  input  ports_t  [NumPorts-1:0] last_i,   // the same, or more, with a packet's last beat
  output ports_t  [NumPorts-1:0] ready_o,  // the same, if that target takes the beat

  // By target: what its own side has for it
  input  ports_t                 reply_valid_i,
  output ports_t                 reply_ready_o,
  input  ports_t                 msi_valid_i,  // seen a cycle late, also when it is withdrawn
  output ports_t                 msi_ready_o,
  input  ports_t                 ethernet_valid_i,
  input  ports_t                 ethernet_last_i,
  output ports_t                 ethernet_ready_o,

  input  ports_t                 room_i,
  output ports_t                 move_o,
  output source_t [NumPorts-1:0] source_o
);
  typedef ports_t [NumSources-1:0] matrix_t;  // by source, then target
  typedef logic [NumSources-1:0] sources_t;

  matrix_t offers, turn_q, moving;
  ports_t msi_q, mid_packet_q;

  function automatic ports_t targets(matrix_t matrix);
    ports_t [2:0] thirds = matrix[2:0] | matrix[5:3] | matrix[8:6];
    return thirds[0] | thirds[1] | thirds[2];
  endfunction

  // The first that waits after `served`, going round.
  function automatic sources_t next_turn(sources_t waiting, source_t served);
    sources_t later = waiting & (~sources_t'(1) << served);
    sources_t candidates = later != '0 ? later : waiting;
    sources_t turn;
    for (int s = 0; s < NumSources; s++) begin
      turn[s] = candidates[s] && (candidates & ~(sources_t'('1) << s)) == '0;
    end
    return turn;
  endfunction

  assign idle_o           = msi_q == '0;
  assign offers           = {ethernet_valid_i, msi_q, reply_valid_i, valid_i};
  assign moving           = offers & turn_q & {NumSources{room_i}};
  assign move_o           = targets(moving);
  assign ready_o          = moving[NumPorts-1:0];
  assign reply_ready_o    = moving[SourceReply];
  assign msi_ready_o      = moving[SourceMsi];
  assign ethernet_ready_o = moving[SourceEthernet];

  always_ff @(posedge clk_i) begin
    msi_q <= msi_valid_i & ~msi_ready_o;
    if (offers != '0) begin
      automatic matrix_t waiting = offers & ~turn_q;
      automatic ports_t ending = targets(moving & {ethernet_last_i, {2 * NumPorts{1'b1}}, last_i});

      if (waiting != '0) begin
        automatic ports_t free = ending | ~(mid_packet_q | targets(offers & turn_q));
        automatic ports_t passing = free & targets(waiting);
        for (int t = 0; t < NumPorts; t++) begin
          if (passing[t]) begin
            automatic sources_t turn;
            automatic source_t source = '0;
            for (int s = 0; s < NumSources; s++) turn[s] = waiting[s][t];
            turn = next_turn(turn, source_o[t]);
            for (int s = 0; s < NumSources; s++) begin
              turn_q[s][t] <= turn[s];
              source |= turn[s] ? source_t'(s) : '0;
            end
            source_o[t] <= source;
          end
        end
      end
      mid_packet_q <= (mid_packet_q | move_o) & ~ending;
    end
    if (!rst_ni) begin
      turn_q       <= matrix_t'({NumPorts{1'b1}});
      source_o     <= '0;
      msi_q        <= '0;
      mid_packet_q <= '0;
    end
  end

  `COVER(EveryPortReceives_C, move_o == '1)
endmodule
