// Carries a command to the blocks that it concerns.
//
// One that changes a QP or a ring holds that target, and waits for its packets to leave the
// pipelines, so no block has to cope with a table changing under a packet. Other QPs go on. Transmit
// drains while receive still runs: two NICs that do this at once then cannot wait for each other.
//
// One that frees a key or its pages stops nothing. It waits for the packets that are under way, whose
// walks may still bring old entries into the TLBs; empties those; and waits for the packets that may
// have used such an entry meanwhile. Those may have read a table that is being unlinked, so the TLBs
// are emptied once more. No DMA through the key outlives the command.
`include "prim_assert.svh"

module command_sequencer
  import nic_pkg::*;
  import transport_pkg::command_blocks_t;
(
  input  logic               clk_i,
  input  logic               rst_ni,

  // The command, held until done.
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output transport_reply_t   reply_o,

  // Draining: a hold stops the target's new work, and the inputs say where some is still under way.
  output logic               hold_transmit_o,
  output logic               hold_receive_o,
  input  logic               transmitting_i,
  input  logic               acking_i,
  input  logic               receiving_i,
  input  logic               rq_doorbell_i,  // one reaches the tables in the next cycle

  // Fences: passed once the packets that were under way at the mark have ended their DMA.
  output logic               fence_mark_o,
  input  logic               fence_passed_i,

  // Table writes, one cycle each.
  output logic               configure_o,
  output logic               set_rq_o,
  output logic               set_multicast_o,
  output logic               set_prefix_o,
  output logic               flush_o,

  // The blocks that act on it, each held until done.
  output command_blocks_t    valid_o,
  input  command_blocks_t    done_i,
  input  transport_reply_t   requester_reply_i,
  input  psn_t               receive_psn_i,
  input  logic               key_busy_i
);
  typedef enum logic [3:0] {
    Idle, DrainTransmit, SendAcks, DrainReceive, WriteTables, Apply, Settle,
    Mark, AwaitOldWalks, Flush, AwaitOldPages, Done
  } state_e;

  state_e state_q;
  logic drains_q, write_tables, takes_pages;

  function automatic command_blocks_t blocks_for(transport_op_e op);
    case (op)
      OpSetQp, OpResume:   return '{keys: 1'b0, default: 1'b1};
      OpQueryQp:           return '{requester: 1'b1, receiver: 1'b1, default: 1'b0};
      OpSetRqLimit:        return '{receiver: 1'b1, default: 1'b0};
      OpSetKey, OpFreeKey: return '{keys: 1'b1, default: 1'b0};
      default:             return '0;
    endcase
  endfunction

  assign hold_transmit_o = drains_q && state_q != Idle;
  assign hold_receive_o  = drains_q && state_q inside {DrainReceive, WriteTables, Apply, Settle};
  assign write_tables    = state_q == WriteTables;
  assign configure_o     = write_tables && command_i.op == OpSetQp;
  assign set_rq_o        = write_tables && command_i.op == OpSetRq;
  assign set_multicast_o = write_tables && command_i.op == OpSetMulticast;
  assign set_prefix_o    = write_tables && command_i.op == OpSetPrefix;
  assign takes_pages     = command_i.op inside {OpFreeKey, OpInvalidate};
  assign fence_mark_o    = state_q inside {Mark, Flush};
  assign flush_o         = state_q == Flush || (state_q == Done && takes_pages);
  assign command_done_o  = state_q == Done;

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (command_valid_i) begin
        reply_o <= '0;
        // Read responses resume in order only once all that their fault discarded is pending again.
        if (takes_pages || command_i.op inside {OpQueryQp, OpSetRqLimit, OpSetKey} ||
            (command_i.op == OpResume && command_i.fault_side != FaultReadData)) begin
          drains_q <= 1'b0;
          valid_o  <= blocks_for(command_i.op);
          state_q  <= Apply;
        end else begin
          drains_q <= 1'b1;
          state_q  <= DrainTransmit;
        end
      end
      DrainTransmit: if (!transmitting_i) state_q <= SendAcks;
      // A program may destroy its QP as soon as it has a receive CQE; the peer still needs the ACK.
      SendAcks: if (!acking_i) state_q <= DrainReceive;
      DrainReceive: if (!receiving_i && !transmitting_i && !rq_doorbell_i) state_q <= WriteTables;
      WriteTables: begin
        valid_o <= blocks_for(command_i.op);
        state_q <= Apply;
      end
      Apply: begin
        valid_o <= valid_o & ~done_i;
        if (done_i.requester) begin
          reply_o.state    <= requester_reply_i.state;
          reply_o.draining <= requester_reply_i.draining;
          reply_o.send_psn <= requester_reply_i.send_psn;
        end
        if (done_i.receiver) reply_o.receive_psn <= receive_psn_i;
        if (done_i.keys) reply_o.busy <= key_busy_i;
        if (valid_o == '0) state_q <= drains_q ? Settle : takes_pages ? Mark : Done;
      end
      Settle: if (!receiving_i) state_q <= Done;  // the error CQEs of a move to ERR
      Mark: state_q <= AwaitOldWalks;
      AwaitOldWalks: if (fence_passed_i) state_q <= Flush;
      Flush: state_q <= AwaitOldPages;
      AwaitOldPages: if (fence_passed_i) state_q <= Done;
      default: state_q <= Idle;
    endcase
    if (!rst_ni) begin
      state_q <= Idle;
      valid_o <= '0;
    end
  end

  `ASSERT(CommandIsHeldUntilDone_A, state_q == Idle || command_valid_i)
  `ASSERT(OnlyAskedBlocksAnswer_A, (done_i & ~valid_o) == '0)
endmodule
