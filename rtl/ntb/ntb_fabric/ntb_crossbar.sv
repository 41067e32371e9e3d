// Chooses, for each port, whose beat it takes. Every port has an arbiter of its own, so a stalled
// port holds up only those who send to it. Senders take turns by whole packets. The data itself is
// selected at each ntb_egress.
//
// The grant is a register. It moves with a packet's last beat, and stays with the last sender while
// nobody else waits. So only a port that was idle needs a cycle to grant a new sender.
`include "prim_assert.svh"

module ntb_crossbar
  import ntb_pkg::*;
  import ntb_fabric_pkg::*;
(
  input  logic                   clk_i,
  input  logic                   rst_ni,
  output logic                   idle_o,

  // Beats from each port's ingress: by sender, then one-hot by target
  input  ports_t [NumPorts-1:0]  valid_i,
  input  ports_t [NumPorts-1:0]  last_i,  // may be set for other targets too
  output ports_t [NumPorts-1:0]  ready_o,

  // Beats from each target's own side: register read data, MSIs and Ethernet frames
  input  ports_t                 reply_valid_i,
  output ports_t                 reply_ready_o,
  input  ports_t                 msi_valid_i,  // seen a cycle late, also when it is withdrawn
  output ports_t                 msi_ready_o,
  input  ports_t                 ethernet_valid_i,
  input  ports_t                 ethernet_last_i,
  output ports_t                 ethernet_ready_o,

  // Transfers to each port's egress: it takes the beat of source_o in this cycle
  input  ports_t                 egress_ready_i,
  output ports_t                 transfer_o,
  output source_t [NumPorts-1:0] source_o
);
  typedef ports_t [NumSources-1:0] matrix_t;  // by source, then target
  typedef logic [NumSources-1:0] sources_t;

  matrix_t requests, grant_q, transfers;
  ports_t msi_q, mid_packet_q;

  function automatic ports_t targets(matrix_t matrix);
    ports_t [8:0] rows = (9 * NumPorts)'(matrix);  // as many as six ports have sources
    ports_t [2:0] thirds = rows[2:0] | rows[5:3] | rows[8:6];
    return thirds[0] | thirds[1] | thirds[2];
  endfunction

  // The first that waits after `last_granted`, going round.
  function automatic sources_t next_grant(sources_t waiting, source_t last_granted);
    sources_t later = waiting & (~sources_t'(1) << last_granted);
    sources_t candidates = later != '0 ? later : waiting;
    sources_t grant;
    for (int s = 0; s < NumSources; s++) begin
      grant[s] = candidates[s] && (candidates & ~(sources_t'('1) << s)) == '0;
    end
    return grant;
  endfunction

  assign idle_o           = msi_q == '0;
  assign requests         = {ethernet_valid_i, msi_q, reply_valid_i, valid_i};
  assign transfers        = requests & grant_q & {NumSources{egress_ready_i}};
  assign transfer_o       = targets(transfers);
  assign ready_o          = transfers[NumPorts-1:0];
  assign reply_ready_o    = transfers[SourceReply];
  assign msi_ready_o      = transfers[SourceMsi];
  assign ethernet_ready_o = transfers[SourceEthernet];

  always_ff @(posedge clk_i) begin
    msi_q <= msi_valid_i & ~msi_ready_o;
    if (requests != '0) begin
      automatic matrix_t waiting = requests & ~grant_q;
      automatic ports_t ending =
          targets(transfers & {ethernet_last_i, {2 * NumPorts{1'b1}}, last_i});

      if (waiting != '0) begin
        automatic ports_t free = ending | ~(mid_packet_q | targets(requests & grant_q));
        automatic ports_t regrant = free & targets(waiting);
        for (int t = 0; t < NumPorts; t++) begin
          if (regrant[t]) begin
            automatic sources_t grant;
            automatic source_t source = '0;
            for (int s = 0; s < NumSources; s++) grant[s] = waiting[s][t];
            grant = next_grant(grant, source_o[t]);
            for (int s = 0; s < NumSources; s++) begin
              grant_q[s][t] <= grant[s];
              source |= grant[s] ? source_t'(s) : '0;
            end
            source_o[t] <= source;
          end
        end
      end
      mid_packet_q <= (mid_packet_q | transfer_o) & ~ending;
    end
    if (!rst_ni) begin
      grant_q      <= matrix_t'({NumPorts{1'b1}});
      source_o     <= '0;
      msi_q        <= '0;
      mid_packet_q <= '0;
    end
  end

  `ASSERT(EveryPortGrantsASource_A, targets(grant_q) == '1)
  `COVER(EveryPortReceives_C, transfer_o == '1)
endmodule
