// A block's view of a command that holds one QP: which QP that is, and whether the block still has
// something of it. Both are registers. The answer is "busy" until the block has had time to look.
module qp_hold
  import nic_pkg::*;
  import transmitter_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               moving_o,  // it needs the next edge of the clock

  // From command_sequencer, and the answer to it.
  input  logic               hold_i,
  input  transport_command_t command_i,
  output logic               busy_o,

  // To the block, a cycle later. Its queues' fences are marked until the target is known.
  output target_t            target_o,
  output logic               mark_o,
  input  logic               present_i  // something of the target is in the block
);
  logic was_held_q;  // the fences take their mark a cycle after it has returned

  assign moving_o = hold_i || !mark_o || was_held_q;

  always_ff @(posedge clk_i) begin
    target_o.held <= rst_ni && hold_i && command_i.op inside {OpSetQp, OpResume};
    if (hold_i) target_o.qp <= qp_t'(command_i.index);
    mark_o     <= !rst_ni || !hold_i;
    was_held_q <= rst_ni && !mark_o;
    busy_o     <= !rst_ni || !hold_i || mark_o || (target_o.held && present_i);
  end
endmodule
