// What follows from any change to a requester: its checkpoint, a rewind, a failure, its CQE,
// the drained event, its timer, its round trip and its next turn. Combinational.
module sq_upkeep
  import nic_pkg::*;
  import requester_pkg::*;
  import transport_pkg::*;
(
  // The result of sq_rules.
  input  logic        valid_i,
  input  timing_t     timing_i,
  input  sq_config_t  config_i,
  input  sq_step_t    step_i,
  input  sq_order_t   order_i,  // of step_i

  // The state to store, and what to do with it.
  output sq_state_t   state_o,
  output sq_actions_t actions_o
);
  sq_state_t was, s;
  sq_actions_t act;
  logic outstanding;

  assign was         = step_i.state;
  assign outstanding = order_i.outstanding;

  always_comb begin
    s   = was;
    act = step_i.actions;

    if (valid_i) begin
      s.waiting = order_i.waiting;
      if (order_i.promoted) s.checkpoint = was.candidate.position;

      if (order_i.candidate_passed && was.sampling) begin
        s.round_trip = timing_i.round_trip;
        s.backoff    = '0;
      end

      if (step_i.rewind) begin
        s.sent     = '{position: s.checkpoint, psn: outstanding ? step_i.failed_psn : was.unacked};
        s.fetched  = s.checkpoint;
        s.restart  = 1'b1;
        s.sampling = 1'b0;  // an ACK would not say which transmission it answers
      end else begin
        if (order_i.candidate_passed) begin
          s.candidate  = was.sent;
          s.sampling   = outstanding && !was.retrying;
          s.sampled_at = timing_i.now;
        end
        if (order_i.all_succeeded) s.checkpoint = was.sent.position;
      end

      act.failed = order_i.fails;
      if (act.failed && config_i.service != ServiceRc && was.state inside {QpRts, QpSqd}) begin
        act.cqe = CqeError;  // it also completes the requests before the failing one
        s.state = QpSqe;
      end else if (act.failed || act.to_error) begin
        act.to_error = 1'b1;
        s.state      = QpError;
      end
      if (act.failed || act.to_error) begin
        s.vendor   = !act.failed ? VendorFlushed : step_i.failure != VendorNone ? step_i.failure : was.vendor;
        s.waiting  = WaitNone;
        s.armed    = 1'b0;
        s.draining = 1'b0;
      end
      if (step_i.rewind || act.failed || act.to_error) s.epoch = was.epoch + 1'b1;

      // A QP that has stopped with no request to fail keeps its error CQE until one is posted.
      if (config_i.cqe_per_request && was.rx_stopped && !was.error_reported && order_i.has_request) begin
        act.cqe = CqeError;
      end
      if (act.cqe == CqeError) s.error_reported = 1'b1;

      if (s.armed && act.cqe == CqeNop && order_i.armed_passed) begin
        act.cqe = CqeArmed;
        s.armed = 1'b0;
      end

      if (s.draining && !outstanding && (s.waiting == WaitDrained || order_i.all_sent)) begin
        act.drained = was.tell_drained;
        s.draining  = 1'b0;
      end

      if (s.waiting != WaitRnr) begin
        s.timing = outstanding && s.state inside {QpRts, QpSqd} && config_i.service == ServiceRc &&
                   config_i.ack_timeout != '0;
        act.set_timer = s.timing && (step_i.progress || !was.timing);
      end
      if (act.set_timer) {s.deadline, s.early} = {timing_i.deadline, timing_i.early};
      if (s.timing != step_i.was_timing) act.set_timer = 1'b1;

      // A turn that finds nothing to fetch is harmless, so after a rewind the QP just takes one.
      act.enqueue = !was.queued && may_fetch(s) && (step_i.rewind || order_i.has_work);
      if (act.enqueue) s.queued = 1'b1;
    end
  end

  assign state_o   = s;
  assign actions_o = act;
endmodule
