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
  output logic              out_valid_o,  // withdrawn if the EQ fills first
  input  logic              out_ready_i,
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

  logic [NumEqs-1:0] blocked_q;
  count_t kept_q, to_sweep_q;
  logic valid_q, from_list_q, sweeping, wants_sweep, accept, advance, oldest_valid, list_room;
  logic is_completion, on_list, keep;
  eq_event_t oldest, chosen;
  kept_t kept;

  assign sweeping    = to_sweep_q != '0;
  assign wants_sweep = (blocked_q & room_i) != '0;
  assign accept      = !valid_q || advance;
  assign in_ready_o  = accept && !sweeping && !wants_sweep;
  assign chosen      = sweeping ? oldest : in_i;

  assign is_completion = out_o.kind == EventCompletion;
  assign on_list       = is_completion && kept.valid && kept.eq == out_o.eq;
  assign out_valid_o   = valid_q && room_i[out_o.eq] && !blocked_q[out_o.eq];
  assign keep          = valid_q && !out_valid_o && (from_list_q || !on_list);
  assign advance       = valid_q && (out_valid_o ? out_ready_i : list_room);

  prim_ram #(.T(kept_t), .Depth(NumCqs)) u_kept (
    .clk_i, .rst_ni,
    .write_i(advance && (from_list_q ? on_list && !keep : is_completion && keep)),
    .write_addr_i(cq_t'(out_o.resource)), .write_data_i({keep, out_o.eq}),
    .read_i(accept), .read_addr_i(cq_t'(chosen.resource)), .data_o(kept)
  );

  prim_fifo #(.T(eq_event_t), .Depth(Depth)) u_list (
    .clk_i, .rst_ni,
    .in_valid_i(keep), .in_ready_o(list_room), .in_i(out_o),
    .out_valid_o(oldest_valid), .out_ready_i(accept && sweeping), .out_o(oldest)
  );

  always_ff @(posedge clk_i) begin
    if (accept) begin
      valid_q <= sweeping || (in_valid_i && in_ready_o);
      if (sweeping || in_valid_i) begin
        from_list_q <= sweeping;
        out_o       <= chosen;
      end
      if (sweeping) to_sweep_q <= to_sweep_q - 1'b1;
    end
    if (advance && keep) blocked_q[out_o.eq] <= 1'b1;
    if (wants_sweep && !sweeping && !valid_q) begin
      to_sweep_q <= kept_q;
      blocked_q  <= '0;
    end
    kept_q    <= kept_q + count_t'(advance && keep) - count_t'(accept && sweeping);
    delayed_o <= advance && keep && !from_list_q;

    if (!rst_ni) begin
      valid_q    <= 1'b0;
      blocked_q  <= '0;
      kept_q     <= '0;
      to_sweep_q <= '0;
      delayed_o  <= 1'b0;
    end
  end

  assign crowded_o = kept_q >= count_t'(Depth - Unprompted - InPipelines);
  assign settled_o = !(sweeping || wants_sweep || (valid_q && from_list_q));
  assign idle_o    = settled_o && !(in_valid_i || valid_q || delayed_o);

  `ASSERT(ListNeverFills_A, list_room)
  `ASSERT(SweepStaysOnTheList_A, !sweeping || oldest_valid)
  `COVER(Merged_C, advance && !out_valid_o && !keep)
  `COVER(KeptAgain_C, advance && keep && from_list_q)
endmodule
