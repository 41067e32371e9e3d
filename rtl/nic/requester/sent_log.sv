// Remembers the WQE of each of the latest RC request packets, so that one that the peer misses can be
// made again alone. It searches back to the gap's first packet, an entry a cycle, and then
// forward through the gap. A packet that has left the log is recovered by going back.
`include "prim_assert.svh"

module sent_log
  import nic_pkg::*;
  import requester_pkg::*;
  import transport_pkg::*;
#(
  parameter int Entries = 512  // a power of two
) (
  input  logic         clk_i,
  input  logic         rst_ni,

  // Packets, as the executor makes them. Always taken.
  input  logic         sent_i,
  input  sent_packet_t packet_i,

  // Gaps in the requests, held until done.
  input  logic         gap_valid_i,
  output logic         gap_done_o,
  input  gap_t         gap_i,

  // The packets of the gap, oldest first, each held until done.
  output logic         repair_valid_o,
  input  logic         repair_done_i,
  output sent_packet_t repair_o
);
  typedef enum logic [2:0] {Idle, Back, Offer, Step, Forward, Done} state_e;
  typedef logic [$clog2(Entries)-1:0] index_t;

  state_e state_q;
  index_t tail_q, at, at_q, left_q;  // left_q: entries that the search back has yet to see
  logic clk, same_qp, first, read;
  psn_t into;

  assign same_qp = repair_o.qp == gap_i.qp;
  assign first   = same_qp && repair_o.psn == gap_i.psn;
  assign into    = repair_o.psn - gap_i.psn;
  assign read    = (state_q == Idle && gap_valid_i) || (state_q == Back && !first) || state_q == Step;
  assign at      = state_q == Step ? at_q + 1'b1 : (state_q == Idle ? tail_q : at_q) - 1'b1;

  prim_ram #(.T(sent_packet_t), .Depth(Entries), .Live(1'b0)) u_packets (
    .clk_i(clk), .rst_ni,
    .write_i(sent_i), .write_addr_i(tail_q), .write_data_i(packet_i),
    .read_i(read), .read_addr_i(at), .data_o(repair_o)
  );

  assign repair_valid_o = state_q == Offer;
  assign gap_done_o     = state_q == Done;

  always_ff @(posedge clk) begin
    if (sent_i) tail_q <= tail_q + 1'b1;
    if (read) at_q <= at;
    unique case (state_q)
      Idle: begin
        left_q <= '1;
        if (gap_valid_i) state_q <= Back;
      end
      Back: begin
        left_q <= left_q - 1'b1;
        if (first) state_q <= Offer;
        else if (left_q == '0) state_q <= Done;
      end
      Offer:   if (repair_done_i) state_q <= Step;
      Step:    state_q <= at == tail_q ? Done : Forward;
      Forward: state_q <= !same_qp ? Step : into < 24'(gap_i.count) ? Offer : Done;
      default: state_q <= Idle;
    endcase
    if (!rst_ni) begin
      state_q <= Idle;
      tail_q  <= '0;
    end
  end

  prim_clock_gate #(.WakeCycles(Entries)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk), .enable_i(sent_i || gap_valid_i)
  );

  `ASSERT(GapIsHeldUntilDone_A, state_q == Idle || gap_valid_i)
  `ASSERT(OnlyRequestsAreSought_A, !gap_valid_i || !gap_i.responses)
endmodule
