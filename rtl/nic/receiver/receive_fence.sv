// Tells when the packets whose keys may have been checked by some moment have finished all their
// DMA. They are first executed, then their unused translations end, and then their writes land.
`include "prim_assert.svh"

module receive_fence (
  input  logic clk_i,
  input  logic rst_ni,

  // Packets, from the lookahead's key check to the end of their execution.
  input  logic packet_enters_i,
  input  logic packet_leaves_i,
  input  logic discarding_i,

  // Payload writes, from the placer to their answers.
  input  logic write_enters_i,
  input  logic write_leaves_i,

  // The fence. passed_o counts from the cycle after the mark.
  input  logic mark_i,
  output logic passed_o,

  // A page fault is resumed; the packet being executed may have been translated before that.
  input  logic resume_i,
  output logic resumed_o
);
  logic clk, executing_q, packets_passed, executed, writes_passed, resume_passed;

  assign executed = executing_q && packets_passed && !discarding_i;
  assign passed_o = !executing_q && writes_passed;

  queue_fence #(.Depth(256)) u_packets (
    .clk_i(clk), .rst_ni, .enter_i(packet_enters_i), .leave_i(packet_leaves_i), .mark_i,
    .passed_o(packets_passed)
  );

  queue_fence u_writes (
    .clk_i(clk), .rst_ni, .enter_i(write_enters_i), .leave_i(write_leaves_i), .mark_i(executed),
    .passed_o(writes_passed)
  );

  queue_fence #(.Depth(256)) u_resumes (
    .clk_i(clk), .rst_ni, .enter_i(packet_enters_i), .leave_i(packet_leaves_i), .mark_i(resume_i),
    .passed_o(resume_passed)
  );

  assign resumed_o = !resume_passed;

  always_ff @(posedge clk) executing_q <= rst_ni && (mark_i || (executing_q && !executed));

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(packet_enters_i || packet_leaves_i || write_enters_i || write_leaves_i || mark_i ||
              executing_q || resume_i)
  );

  `ASSERT(NoPacketOutlivesTheFence_A, !passed_o || packets_passed)
endmodule
