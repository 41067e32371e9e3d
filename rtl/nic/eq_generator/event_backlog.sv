// Passes events to their EQs, and keeps those of a full EQ, in order, until it has room. It holds
// as many as the NIC can owe, so a full EQ delays neither other EQs nor the blocks upstream.
//
// All EQs share one list. When a blocked EQ gets room the list is swept once: each event either
// leaves or goes to the back again. New events wait meanwhile, which keeps the order.
`include "prim_assert.svh"

module event_backlog
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_ni,
  output logic              idle_o,
  output logic              settled_o,  // no kept event could leave
  output logic              crowded_o,  // commands that can cause events must be refused
  output logic              delayed_o,

  input  logic              in_valid_i,
  output logic              in_ready_o,
  input  eq_event_t         in_i,

  input  logic [NumEqs-1:0] room_i,
  output logic              out_valid_o,
  input  logic              out_ready_i,  // also says that room_i counts every earlier event
  output eq_event_t         out_o
);
  // Without a further command, a CQ can raise a completion event and an error; a QP can become
  // established, drain, fail and leave its SRQ; and an SRQ can reach its limit.
  localparam int Unprompted = 2 * NumCqs + 5 * NumQps;
  localparam int InPipelines = 64;
  localparam int Depth = 2 ** $clog2(Unprompted + NumQps + InPipelines);

  typedef logic [$clog2(Depth):0] count_t;

  // The completion event that a CQ has on the list. It stands for later ones too.
  typedef struct packed {
    logic valid;
    eq_t  eq;
  } kept_t;

  typedef enum logic [1:0] {Idle, Look, Send, Keep} phase_e;

  phase_e phase_q;
  logic [NumEqs-1:0] blocked_q;
  count_t kept_q, to_sweep_q;
  logic sweeping_q, wants_sweep_q, from_list_q, on_list_q, pop, oldest_valid, list_room;
  logic is_completion, keep;
  eq_event_t oldest, chosen;
  kept_t kept;

  assign in_ready_o    = phase_q == Idle && !sweeping_q && !wants_sweep_q;
  assign pop           = phase_q == Idle && sweeping_q && oldest_valid;
  assign chosen        = sweeping_q ? oldest : in_i;
  assign is_completion = out_o.kind == EventCompletion;
  assign out_valid_o   = phase_q == Send;
  assign keep          = phase_q == Keep && (from_list_q || !on_list_q);

  prim_ram #(.T(kept_t), .Depth(NumCqs), .Live(1'b0)) u_kept (
    .clk_i, .rst_ni,
    .write_i(from_list_q ? out_valid_o && on_list_q : keep && is_completion),
    .write_addr_i(cq_t'(out_o.resource)), .write_data_i({!from_list_q, out_o.eq}),
    .read_i(phase_q == Idle), .read_addr_i(cq_t'(chosen.resource)), .data_o(kept)
  );

  prim_block_fifo #(.T(eq_event_t), .Depth(Depth)) u_list (
    .clk_i, .rst_ni,
    .in_valid_i(keep), .in_ready_o(list_room), .in_i(out_o),
    .out_valid_o(oldest_valid), .out_ready_i(pop), .out_o(oldest)
  );

  always_ff @(posedge clk_i) begin
    wants_sweep_q <= (blocked_q & room_i) != '0;
    delayed_o     <= keep && !from_list_q;
    crowded_o     <= kept_q >= count_t'(Depth - Unprompted - InPipelines);

    unique case (phase_q)
      Idle: if (pop || (in_valid_i && in_ready_o)) begin
        phase_q     <= Look;
        from_list_q <= sweeping_q;
        out_o       <= chosen;
        if (pop) begin
          kept_q     <= kept_q - 1'b1;
          to_sweep_q <= to_sweep_q - 1'b1;
          sweeping_q <= to_sweep_q != 1;
        end
      end else if (wants_sweep_q && !sweeping_q) begin
        sweeping_q    <= 1'b1;
        to_sweep_q    <= kept_q;
        blocked_q     <= '0;
        wants_sweep_q <= 1'b0;
      end
      Look: begin
        on_list_q <= is_completion && kept.valid && kept.eq == out_o.eq;
        if (out_ready_i) phase_q <= room_i[out_o.eq] && !blocked_q[out_o.eq] ? Send : Keep;
      end
      Send: if (out_ready_i) phase_q <= Idle;
      Keep: begin
        phase_q <= Idle;
        if (keep) begin
          kept_q              <= kept_q + 1'b1;
          blocked_q[out_o.eq] <= 1'b1;
        end
      end
    endcase

    if (!rst_ni) begin
      phase_q   <= Idle;
      blocked_q <= '0;
      kept_q    <= '0;
      {sweeping_q, wants_sweep_q, delayed_o, crowded_o} <= '0;
    end
  end

  // The registers that follow the list need one more cycle after its last change.
  logic was_busy_q;
  always_ff @(posedge clk_i) was_busy_q <= phase_q != Idle;

  assign settled_o = !(sweeping_q || wants_sweep_q || (phase_q != Idle && from_list_q)) &&
                     (blocked_q & room_i) == '0;
  assign idle_o    = settled_o && phase_q == Idle && !(in_valid_i || was_busy_q);

  `ASSERT(ListNeverFills_A, !keep || list_room)
  `ASSERT(SweepStaysOnTheList_A, !sweeping_q || (to_sweep_q != '0 && to_sweep_q <= kept_q))
  `COVER(Merged_C, phase_q == Keep && !keep)
  `COVER(KeptAgain_C, keep && from_list_q)
endmodule
