// One deadline for each QP. Only a lower bound on the earliest is watched. When it passes, one scan
// of the table fires what is due and finds the next, so a cycle costs the same for any number of QPs.
`include "prim_assert.svh"

module qp_timers
  import nic_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,
  input  cycles_t time_i,
  output logic    idle_o,
  output cycles_t deadline_o,
  output logic [$clog2(NumQps):0] running_o,  // how many

  // Updates: start, restart or stop one QP's timer.
  input  logic    set_i,  // the scan pauses for it
  input  qp_t     set_qp_i,
  input  logic    was_running_i,
  input  logic    running_i,
  input  cycles_t set_deadline_i,

  // Expiries, held until done. The timer may have been restarted meanwhile.
  output logic    expired_valid_o,
  input  logic    expired_done_i,
  output qp_t     expired_qp_o
);
  typedef struct packed {
    logic    running;
    cycles_t deadline;
  } timer_t;

  timer_t timer;
  cycles_t earliest_d, earliest_q;
  logic [$clog2(NumQps):0] running_d, running_q;
  qp_t scan_q, highest_q;
  logic scanning_q, firing_q, start, due, step;

  prim_ram #(.T(timer_t), .Depth(NumQps), .Live(1'b0)) u_timers (
    .clk_i, .rst_ni,
    .write_i     (set_i),
    .write_addr_i(set_qp_i),
    .write_data_i({running_i, set_deadline_i}),
    .read_i      (start || step),
    .read_addr_i (start ? highest_q : scan_q - 1'b1),
    .data_o      (timer)
  );

  assign start = !scanning_q && !set_i && time_i >= earliest_q;
  assign due   = scanning_q && timer.running && time_i >= timer.deadline;
  assign step  = firing_q ? expired_done_i : scanning_q && !set_i && !due;

  always_comb begin
    running_d  = running_q;
    earliest_d = earliest_q;
    if (set_i) begin
      running_d = running_q + $bits(running_q)'(running_i) - $bits(running_q)'(was_running_i);
      if (running_i && set_deadline_i < earliest_q) earliest_d = set_deadline_i;
      if (!running_i && running_q == $bits(running_q)'(was_running_i)) earliest_d = Never;
    end else if (start) begin
      earliest_d = Never;
    end else if (scanning_q && timer.running && !due && timer.deadline < earliest_q) begin
      earliest_d = timer.deadline;
    end
  end

  assign idle_o          = !scanning_q && !set_i && !start;
  assign deadline_o      = earliest_q;
  assign running_o       = running_q;
  assign expired_valid_o = firing_q;
  assign expired_qp_o    = scan_q;

  always_ff @(posedge clk_i) begin
    earliest_q <= earliest_d;
    running_q  <= running_d;
    firing_q   <= firing_q ? !expired_done_i : due;
    if (set_i && set_qp_i > highest_q) highest_q <= set_qp_i;
    if (start) begin
      scanning_q <= 1'b1;
      scan_q     <= highest_q;
    end else if (step) begin
      scanning_q <= scan_q != '0;
      scan_q     <= scan_q - 1'b1;
    end
    if (!rst_ni) begin
      earliest_q <= Never;
      running_q  <= '0;
      highest_q  <= '0;
      scanning_q <= 1'b0;
      firing_q   <= 1'b0;
    end
  end

  `ASSERT(OnlyRunningTimersStop_A, !(set_i && was_running_i) || running_q != '0)
  `ASSERT(OnlyAnExpiryIsDone_A, !expired_done_i || firing_q)
endmodule
