// Has admission hold back a command's target, and tells when nothing of that target is left in the
// receiver. It follows what was inside when the hold began through the engine, the retirer and the
// outputs, so other QPs' traffic neither stops nor keeps it waiting.
`include "prim_assert.svh"

module receive_drain
  import nic_pkg::*;
  import receiver_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,

  // The command. busy_o counts from the first cycle of the hold.
  input  logic               hold_i,
  input  transport_command_t command_i,
  output target_t            target_o,
  output logic               busy_o,

  // Packets, from admission to the end of their execution. Stops and commands join them there.
  input  logic               packet_enters_i,
  input  logic               packet_leaves_i,
  input  logic               interrupting_i,  // a stop or a command has yet to reach the retirer

  // The retirer's queue, and then its outputs: the register of reports and two queues of two.
  input  logic               retire_enters_i,
  input  logic               retire_leaves_i,
  input  logic               reporting_i,
  input  logic [1:0]         output_valid_i,
  input  logic [1:0]         output_done_i
);
  typedef enum logic [2:0] {Idle, Mark, AwaitEngine, AwaitRetirer, AwaitOutputs, Drained} state_e;

  state_e state_q;
  logic [1:0][1:0] outputs_ahead_q;
  logic clk, entered_q, report_ahead_q, executed, retired;

  assign idle_o = state_q == Idle;
  assign busy_o = state_q != Drained || interrupting_i;

  queue_fence #(.Depth(256)) u_packets (
    .clk_i(clk), .rst_ni, .enter_i(entered_q), .leave_i(packet_leaves_i), .mark_i(state_q == Mark),
    .passed_o(executed)
  );

  queue_fence u_retirer (
    .clk_i(clk), .rst_ni, .enter_i(retire_enters_i), .leave_i(retire_leaves_i),
    .mark_i(state_q == AwaitEngine), .passed_o(retired)
  );

  always_ff @(posedge clk) begin
    unique case (state_q)
      Idle:         state_q <= Mark;
      Mark:         state_q <= AwaitEngine;
      AwaitEngine:  if (executed) state_q <= AwaitRetirer;
      AwaitRetirer: if (retired) state_q <= AwaitOutputs;
      AwaitOutputs: if (outputs_ahead_q == '0 && !report_ahead_q) state_q <= Drained;
      default:      ;
    endcase
    // A QP stops only once between commands, so this cannot go on for ever.
    if (interrupting_i && state_q > Mark) state_q <= AwaitEngine;
    if (!hold_i || !rst_ni) state_q <= Idle;
  end

  function automatic target_t target_of();
    target_t target;
    target = '{
      by_qp: command_i.op inside {OpSetQp, OpResume}, qp: qp_t'(command_i.index),
      by_rq: command_i.op == OpSetRq, rq: rq_t'(command_i.index),
      by_slot: command_i.op == OpSetMulticast, slot: multicast_slot_t'(command_i.index)
    };
    // A ring of scatter lists is named in no configuration: it goes with its QP.
    if (target.by_rq && target.rq[1:0] == RqScatter) {target.by_qp, target.qp} = {1'b1, qp_t'(target.rq >> 2)};
    return target;
  endfunction

  always_ff @(posedge clk) begin
    entered_q <= rst_ni && packet_enters_i;
    if (hold_i) begin
      if (state_q == Idle) target_o <= target_of();
      report_ahead_q <= state_q != AwaitOutputs || (report_ahead_q && reporting_i);
      for (int i = 0; i < 2; i++) begin
        if (state_q != AwaitOutputs) outputs_ahead_q[i] <= 2'd2;
        else if (!output_valid_i[i]) outputs_ahead_q[i] <= '0;
        else if (output_done_i[i]) outputs_ahead_q[i] <= outputs_ahead_q[i] >> 1;
      end
    end
    if (!hold_i || !rst_ni) {target_o.by_qp, target_o.by_rq, target_o.by_slot} <= '0;
  end

  prim_clock_gate u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(hold_i || !idle_o || packet_enters_i || entered_q || packet_leaves_i ||
              retire_enters_i || retire_leaves_i)
  );

  `ASSERT(NothingIsHeldWithoutACommand_A, !idle_o || !(target_o.by_qp || target_o.by_rq || target_o.by_slot))
endmodule
