// Keeps a rate for each QP that has had a CNP. A CNP only leaves a note. Once a tick, or as often
// as their number allows, a lap visits those QPs: it runs their timers, cuts or raises their rates,
// and gives each the credit that it has earned. A QP that is back at line rate leaves the list.
`include "prim_assert.svh"

module reaction_point
  import congestion_pkg::*;
  import nic_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  input  cycles_t         time_i,
  /* verilator lint_off UNUSEDSIGNAL */  // some are for the other modules
  input  dcqcn_settings_t settings_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic            idle_o,
  output cycles_t         deadline_o,  // of the next lap
  output logic            limiting_o,  // some QP is in the list

  // Pulses: a CNP has come for a QP, or the QP has been reset
  input  logic            event_valid_i,
  input  logic            event_reset_i,
  input  qp_t             event_qp_i,

  // One refill for each visit
  output logic            refill_valid_o,
  input  logic            refill_ready_i,
  output refill_t         refill_o
);
  // With more waiting, a CNP is lost, as it could have been on the wire.
  localparam int Events = 32;
  // A little more than frames of 4 KiB can use.
  localparam fraction_t LineRate = 16'hfc00;

  typedef enum logic [3:0] {Idle, Load, Note, Judge, Weigh, Multiply, Change, Bound, Store} phase_e;

  typedef struct packed {
    logic reset;
    qp_t  qp;
  } event_t;

  typedef struct packed {
    logic       listed;
    logic       notified;  // in this alpha period
    logic       owes_cut;
    logic       raised;    // since the last cut
    logic [3:0] steps;     // likewise
    fraction_t  rate;
    fraction_t  target;
    fraction_t  alpha;
    ticks_t     since_alpha;
    ticks_t     since_cut;
    ticks_t     since_raise;
  } flow_t;

  phase_e phase_q;
  event_t waiting;
  flow_t stored, flow_q;
  qp_t listed_qp, qp_q;
  logic event_valid, event_room, listed_valid, list_room, take_event, take_visit, store, relist;
  logic visiting_q, reset_q, joins_q, weighs_q, cuts_q, raises_q, due_q, start_lap;
  logic [$clog2(NumQps):0] listed_q, unvisited_q;
  logic [15:0] lap_tick_q;
  logic [6:0] elapsed_q;  // ticks from the last lap to this one
  fraction_t step_q, cut_q;
  credit_t earned_q;

  // Events and visits take turns.
  assign take_visit = phase_q == Idle && unvisited_q != '0 && !(event_valid && visiting_q);
  assign take_event = phase_q == Idle && event_valid && !take_visit;
  assign store      = phase_q == Store && (!visiting_q || refill_ready_i);
  assign relist     = store && (visiting_q ? flow_q.listed : joins_q);

  // A reset that finds no room waits here. Room comes sooner than another command can.
  logic reset_waits_q;
  qp_t reset_qp_q;

  always_ff @(posedge clk_i) begin
    if (event_reset_i) reset_qp_q <= event_qp_i;
    reset_waits_q <= rst_ni && (event_reset_i || reset_waits_q) && !event_room;
  end

  prim_fifo #(.T(event_t), .Depth(Events)) u_events (
    .clk_i, .rst_ni,
    .in_valid_i(event_valid_i || reset_waits_q), .in_ready_o(event_room),
    .in_i(reset_waits_q ? {1'b1, reset_qp_q} : {event_reset_i, event_qp_i}),
    .out_valid_o(event_valid), .out_ready_i(take_event), .out_o(waiting)
  );

  prim_fifo #(.T(qp_t), .Depth(NumQps)) u_list (
    .clk_i, .rst_ni,
    .in_valid_i(relist), .in_ready_o(list_room), .in_i(qp_q),
    .out_valid_o(listed_valid), .out_ready_i(take_visit), .out_o(listed_qp)
  );

  prim_ram #(.T(flow_t), .Depth(NumQps), .Live(1'b0)) u_flows (
    .clk_i, .rst_ni,
    .write_i(store), .write_addr_i(qp_q), .write_data_i(flow_q),
    .read_i(take_visit || take_event), .read_addr_i(take_visit ? listed_qp : waiting.qp), .data_o(stored)
  );

  // ---- One QP -----------------------------------------------------------------------------------

  function automatic ticks_t later(ticks_t since);
    logic [$bits(ticks_t):0] sum;
    sum = {1'b0, since} + $bits(sum)'(elapsed_q);
    return sum[$bits(ticks_t)] ? '1 : ticks_t'(sum);
  endfunction

  always_ff @(posedge clk_i) begin
    unique case (phase_q)
      Idle:
      if (take_visit || take_event) begin
        visiting_q <= take_visit;
        reset_q    <= waiting.reset;
        qp_q       <= take_visit ? listed_qp : waiting.qp;
        phase_q    <= Load;
      end

      Load: begin
        flow_q <= stored;
        if (visiting_q) begin
          flow_q.since_alpha <= later(stored.since_alpha);
          flow_q.since_cut   <= later(stored.since_cut);
          flow_q.since_raise <= later(stored.since_raise);
        end
        phase_q <= visiting_q ? Judge : Note;
      end

      // A QP that is reset is raised to line rate at its next visit, and a new one is cut there.
      Note: begin
        if (reset_q || !flow_q.listed) begin
          flow_q <= '{
            rate: '1, target: '1, alpha: settings_i.decrease.first_alpha, since_cut: '1, since_raise: '1,
            default: '0
          };
        end
        flow_q.listed   <= flow_q.listed || !reset_q;
        flow_q.notified <= !reset_q;
        flow_q.owes_cut <= !reset_q;
        joins_q         <= !flow_q.listed && !reset_q;
        phase_q         <= Store;
      end

      Judge: begin
        logic cuts;
        cuts = flow_q.owes_cut && flow_q.since_cut >= settings_i.decrease.period;
        cuts_q   <= cuts;
        raises_q <= !cuts && flow_q.since_raise >= settings_i.increase.period;
        weighs_q <= flow_q.since_alpha >= settings_i.decrease.alpha_period;
        step_q   <= flow_q.steps < 4'(settings_i.increase.fast_steps) ? '0
                  : flow_q.steps == 4'(settings_i.increase.fast_steps) ? settings_i.increase.additive
                  : settings_i.increase.hyper;
        earned_q <= credit_t'((23'(flow_q.rate) * 23'(elapsed_q)) >>
                              ($bits(fraction_t) - LogTickCycles - CreditFractionBits));
        phase_q  <= Weigh;
      end

      Weigh: begin
        logic [$bits(fraction_t):0] target;
        fraction_t move;
        target = 17'(flow_q.target) + 17'(step_q);
        move   = (flow_q.notified ? ~flow_q.alpha : flow_q.alpha) >> settings_i.decrease.alpha_shift;
        if (weighs_q) begin
          flow_q.alpha       <= flow_q.notified ? flow_q.alpha + move : flow_q.alpha - move;
          flow_q.notified    <= 1'b0;
          flow_q.since_alpha <= '0;
        end
        if (cuts_q && flow_q.raised) flow_q.target <= flow_q.rate;
        if (raises_q) flow_q.target <= target[$bits(fraction_t)] ? '1 : fraction_t'(target);
        phase_q <= Multiply;
      end

      Multiply: begin
        cut_q   <= fraction_t'((32'(flow_q.rate) * 32'(flow_q.alpha)) >> ($bits(fraction_t) + 1));
        phase_q <= Change;
      end

      Change: begin
        if (cuts_q) begin
          flow_q.rate      <= flow_q.rate - cut_q;
          flow_q.owes_cut  <= 1'b0;
          flow_q.steps     <= '0;
          flow_q.since_cut <= '0;
        end
        if (raises_q) begin
          flow_q.rate <= fraction_t'((17'(flow_q.rate) + 17'(flow_q.target) + 17'd1) >> 1);
          if (flow_q.steps != '1) flow_q.steps <= flow_q.steps + 1'b1;
        end
        if (cuts_q || raises_q) begin
          flow_q.raised      <= raises_q;
          flow_q.since_raise <= '0;
        end
        phase_q <= Bound;
      end

      Bound: begin
        if (flow_q.rate < settings_i.decrease.least_rate) flow_q.rate <= settings_i.decrease.least_rate;
        flow_q.listed <= settings_i.control.enable &&
                         !(raises_q && !flow_q.owes_cut && flow_q.rate >= LineRate);
        phase_q       <= Store;
      end

      default: if (store) phase_q <= Idle;
    endcase
    if (!rst_ni) begin
      phase_q    <= Idle;
      visiting_q <= 1'b0;
    end
  end

  assign refill_valid_o = phase_q == Store && visiting_q;
  assign refill_o       = '{qp: qp_q, limited: flow_q.listed, credit: earned_q};

  // ---- Laps -------------------------------------------------------------------------------------

  logic joins, leaves;

  assign start_lap  = due_q && phase_q == Idle && unvisited_q == '0;
  assign joins      = relist && !visiting_q;
  assign leaves     = store && visiting_q && !flow_q.listed;
  assign limiting_o = listed_q != '0;

  always_ff @(posedge clk_i) begin
    due_q <= time_i >= deadline_o && !start_lap;
    if (take_visit) unvisited_q <= unvisited_q - 1'b1;
    if (joins) listed_q <= listed_q + 1'b1;
    if (leaves) listed_q <= listed_q - 1'b1;
    if (start_lap) begin
      logic [15:0] elapsed;
      elapsed = time_i[LogTickCycles+:16] - lap_tick_q;
      elapsed_q   <= elapsed[15:7] != '0 ? '1 : elapsed[6:0];
      unvisited_q <= listed_q;
    end
    if (start_lap || (joins && !limiting_o)) begin
      lap_tick_q <= time_i[LogTickCycles+:16];
      deadline_o <= {time_i[63:LogTickCycles] + 1'b1, LogTickCycles'(0)};
    end
    if (!rst_ni || (leaves && listed_q == 1)) begin
      deadline_o <= Never;
      due_q      <= 1'b0;
    end
    if (!rst_ni) {listed_q, unvisited_q} <= '0;
  end

  assign idle_o = phase_q == Idle && !event_valid && unvisited_q == '0 && !due_q;

  `ASSERT(OneResetWaitsAtATime_A, !(event_reset_i && reset_waits_q))
  `ASSERT(ListHasRoom_A, !relist || list_room)
  `ASSERT(ListHoldsTheLap_A, !take_visit || listed_valid)
  `ASSERT(OnlyListedQpsAreVisited_A, phase_q != Judge || flow_q.listed)
  `ASSERT(ListHasADeadline_A, limiting_o == (deadline_o != Never))
endmodule
