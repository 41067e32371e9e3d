// Chooses, for each port, whose beat it takes. Every port has an arbiter of its own, so a stalled
// port holds up only those who send to it. Senders take turns by whole packets. The data itself is
// selected at each ntb_egress.
`include "prim_assert.svh"

module ntb_crossbar
  import ntb_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,

  input  ports_t  valid_i [NumPorts],  // by sender: its one target
  input  ports_t  last_i,
  output ports_t  ready_o,

  // By target: what its own side has for it
  input  ports_t  reply_valid_i,
  input  ports_t  msi_valid_i,
  input  ports_t  ethernet_valid_i,
  input  ports_t  ethernet_last_i,

  input  ports_t  room_i,
  output ports_t  move_o,
  output source_t source_o [NumPorts]
);
  ports_t granted[NumPorts];

  always_comb begin
    ready_o = '0;
    for (int t = 0; t < NumPorts; t++) ready_o |= granted[t];
  end

  for (genvar t = 0; t < NumPorts; t++) begin : gen_target
    logic [NumSources-1:0] requests, last, allowed_q;  // in mid-packet, only its sender is allowed
    logic any;

    always_comb begin
      requests = '0;
      for (int s = 0; s < NumPorts; s++) requests[s] = valid_i[s][t];
      requests[SourceReply]    = reply_valid_i[t];
      requests[SourceMsi]      = msi_valid_i[t];
      requests[SourceEthernet] = ethernet_valid_i[t];
    end

    prim_arbiter #(.Inputs(NumSources)) u_turn (
      .clk_i, .rst_ni, .request_i(requests & allowed_q), .advance_i(room_i[t]), .valid_o(any),
      .index_o(source_o[t])
    );

    assign last       = {ethernet_last_i[t], 2'b11, last_i};
    assign move_o[t]  = any && room_i[t];
    assign granted[t] = ports_t'(move_o[t]) << source_o[t];

    always_ff @(posedge clk_i) begin
      if (!rst_ni) allowed_q <= '1;
      else if (move_o[t]) allowed_q <= last[source_o[t]] ? '1 : NumSources'(1) << source_o[t];
    end
  end

  `COVER(EveryPortReceives_C, move_o == '1)
endmodule
