// Passes events to their EQs, and keeps those of a full EQ, in order, until it has room. It holds
// as many as can be pending, so a full EQ delays neither other EQs nor the blocks upstream.
//
// All EQs share one list. When a blocked EQ gets room the list is swept once: each event either
// leaves or goes to the back again. New events wait meanwhile, which keeps the order.
`include "prim_assert.svh"

module event_backlog
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_ni,
  output logic              idle_o,
  output logic              settled_o,      // no event on the list could leave
  output logic              almost_full_o,  // commands that can cause events must be refused
  output logic              delayed_o,      // a pulse for each event that joins the list

  // Events in: one in three cycles, but none during a sweep
  input  logic              in_valid_i,
  output logic              in_ready_o,
  input  eq_event_t         in_i,

  // Events out: only to an EQ that has room
  input  logic [NumEqs-1:0] room_i,
  output logic              out_valid_o,
  input  logic              out_ready_i,  // also says that room_i counts every earlier event
  output eq_event_t         out_o
);
  // Without a further command, a CQ can raise a completion event and an error; a QP can become
  // established, drain, fail and leave its SRQ; and an SRQ can reach its limit.
  localparam int WithoutCommands = 2 * NumCqs + 5 * NumQps;
  localparam int InPipelines = 64;
  localparam int Depth = NumCqs * ((WithoutCommands + NumQps + InPipelines) / NumCqs + 1);

  typedef logic [$clog2(Depth):0] count_t;

  backlog_phase_e phase_q;
  logic [NumEqs-1:0] blocked_q;
  count_t count_q, sweep_left_q;
  logic sweeping_q, sweep_due_q, from_list_q, on_list_q, pop, head_valid, list_room;
  logic is_completion, push;
  eq_event_t head, chosen;
  listed_completion_t listed;

  assign in_ready_o    = phase_q == BacklogIdle && !sweeping_q && !sweep_due_q;
  assign pop           = phase_q == BacklogIdle && sweeping_q && head_valid;
  assign chosen        = sweeping_q ? head : in_i;
  assign is_completion = out_o.kind == EventCompletion;
  assign out_valid_o   = phase_q == BacklogSend;
  assign push          = phase_q == BacklogPush && (from_list_q || !on_list_q);

  prim_ram #(.T(listed_completion_t), .Depth(NumCqs), .Live(1'b0)) u_listed (
    .clk_i, .rst_ni,
    .write_i(from_list_q ? out_valid_o && on_list_q : push && is_completion),
    .write_addr_i(cq_t'(out_o.resource)),
    .write_data_i(listed_completion_t'{valid: !from_list_q, eq: out_o.eq}),
    .read_i(phase_q == BacklogIdle), .read_addr_i(cq_t'(chosen.resource)), .data_o(listed)
  );

  prim_block_fifo #(.T(eq_event_t), .Depth(Depth)) u_list (
    .clk_i, .rst_ni,
    .in_valid_i(push), .in_ready_o(list_room), .in_i(out_o),
    .out_valid_o(head_valid), .out_ready_i(pop), .out_o(head)
  );

  always_ff @(posedge clk_i) begin
    sweep_due_q   <= (blocked_q & room_i) != '0;
    delayed_o     <= push && !from_list_q;
    almost_full_o <= count_q >= count_t'(Depth - WithoutCommands - InPipelines);

    unique case (phase_q)
      BacklogIdle: if (pop || (in_valid_i && in_ready_o)) begin
        phase_q     <= BacklogLookup;
        from_list_q <= sweeping_q;
        out_o       <= chosen;
        if (pop) begin
          count_q      <= count_q - 1'b1;
          sweep_left_q <= sweep_left_q - 1'b1;
          sweeping_q   <= sweep_left_q != 1;
        end
      end else if (sweep_due_q && !sweeping_q) begin
        sweeping_q   <= 1'b1;
        sweep_left_q <= count_q;
        blocked_q    <= '0;
        sweep_due_q  <= 1'b0;
      end
      BacklogLookup: begin
        on_list_q <= is_completion && listed.valid && listed.eq == out_o.eq;
        if (out_ready_i) phase_q <= room_i[out_o.eq] && !blocked_q[out_o.eq] ? BacklogSend : BacklogPush;
      end
      BacklogSend: if (out_ready_i) phase_q <= BacklogIdle;
      BacklogPush: begin
        phase_q <= BacklogIdle;
        if (push) begin
          count_q             <= count_q + 1'b1;
          blocked_q[out_o.eq] <= 1'b1;
        end
      end
    endcase

    if (!rst_ni) begin
      phase_q   <= BacklogIdle;
      blocked_q <= '0;
      count_q   <= '0;
      {sweeping_q, sweep_due_q, delayed_o, almost_full_o} <= '0;
    end
  end

  // The registers that follow the list need one more cycle after its last change.
  logic was_busy_q;
  always_ff @(posedge clk_i) was_busy_q <= phase_q != BacklogIdle;

  assign settled_o = !(sweeping_q || sweep_due_q || (phase_q != BacklogIdle && from_list_q)) &&
                     (blocked_q & room_i) == '0;
  assign idle_o    = settled_o && phase_q == BacklogIdle && !(in_valid_i || was_busy_q);

  `ASSERT(ListNeverFills_A, !push || list_room)
  `ASSERT(SweepStaysOnTheList_A, !sweeping_q || (sweep_left_q != '0 && sweep_left_q <= count_q))
  `COVER(Merged_C, phase_q == BacklogPush && !push)
  `COVER(PushedAgain_C, push && from_list_q)
endmodule
