// No DMA goes through a key or a page after the command that frees it has ended.
//
// The data path is a queue of packets that do DMA until they leave. One that entered before the key
// changed may put old entries into the TLB at any time, and any packet may use what the TLB holds.
// One that did may bring in lines of an unlinked table, which matter once that memory is reused.
`include "proof.svh"

module key_fence_proof
  import nic_pkg::*;
(
  input logic clk_i, start_i, frees_i, key_done_i, enter_i, leave_i, fill_i
);
  `PROOF_START(0)
  localparam int Depth = 4;

  logic running_q, frees_q, done, mark, passed, flush, enter, leave, changed_q, tlb_stale_q;
  logic tlb_unlinked_q;
  logic [3:0] asked;
  logic [2:0] held_q;
  logic [Depth-1:0] present, old_q, stale_q;  // bit 0 leaves next
  transport_command_t command;

  always_comb begin
    command    = '0;
    command.op = frees_q ? OpFreeKey : OpInvalidate;
  end

  command_sequencer u_commands (
    .clk_i, .rst_ni, .command_valid_i(running_q), .command_done_o(done), .command_i(command),
    .reply_o(), .hold_transmit_o(), .hold_receive_o(), .transmitting_i(1'b1), .acking_i(1'b1),
    .receiving_i(1'b1), .rq_doorbell_i(1'b0), .fence_mark_o(mark), .fence_passed_i(passed),
    .configure_o(), .set_rq_o(), .set_multicast_o(), .set_prefix_o(), .flush_o(flush), .valid_o(asked),
    .done_i(asked & {4{key_done_i}}), .requester_reply_i('0), .receive_psn_i('0), .key_busy_i(1'b0)
  );

  queue_fence #(.Depth(Depth)) u_fence (
    .clk_i, .rst_ni, .enter_i(enter), .leave_i(leave), .mark_i(mark), .passed_o(passed)
  );

  assign enter   = enter_i && held_q != Depth;
  assign leave   = leave_i && held_q != '0;
  assign present = ~('1 << held_q);

  always_ff @(posedge clk_i) begin
    logic [Depth-1:0] entering;
    entering = Depth'(enter) << (held_q - 3'(leave));
    held_q  <= held_q + 3'(enter) - 3'(leave);
    old_q   <= old_q >> leave | (changed_q ? '0 : entering);
    stale_q <= (stale_q | old_q | (tlb_stale_q ? present : '0)) >> leave;
    if (flush) {tlb_stale_q, tlb_unlinked_q} <= '0;
    if (fill_i && stale_q != '0) tlb_unlinked_q <= 1'b1;
    if (fill_i && old_q != '0) tlb_stale_q <= 1'b1;

    // Software changes a page table before its command; the key table changes a key during it.
    if (running_q && (!frees_q || (asked != '0 && key_done_i))) changed_q <= 1'b1;
    if (!running_q && start_i) {running_q, frees_q} <= {1'b1, frees_i};
    if (done || !rst_ni) {running_q, changed_q} <= '0;
    if (!rst_ni) {held_q, old_q, stale_q, tlb_stale_q, tlb_unlinked_q} <= '0;
  end

  `ASSERT(NoPacketUsesTheOldKey_A, !done || (old_q | stale_q) == '0)
  `ASSERT(NoOldEntryStays_A, !$past(rst_ni && done) || !(tlb_stale_q || tlb_unlinked_q))
  `COVER(EndsUnderTraffic_C, done && frees_q && held_q == Depth)
endmodule
