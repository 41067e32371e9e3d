// Keeps payload reads from outliving a fast key, or a type 2 window, which counts as one here. A burst
// may wait for the wire long after its key was checked, and the receiver, which invalidates keys for
// the peer, must never wait for the wire. So such a burst's key is looked at again as it is read, and
// an invalidation waits only for the reads that host memory already has.
`include "prim_assert.svh"

module fast_key_guard
  import mmu_pkg::*;
  import nic_pkg::*;
#(
  parameter int Beats = 384  // that can be asked for at once
) (
  input  logic             clk_i,
  input  logic             rst_ni,
  output logic             moving_o,  // it needs the next edge of the clock

  // Changes to fast keys. old_reads_ended_o counts from the cycle after an invalidation.
  input  fast_key_update_t update_i,
  output logic             old_reads_ended_o,

  // The next burst, until it is done. One with a fast key is first held, and may then be revoked.
  input  logic             fast_i,
  input  key_index_t       key_i,
  input  logic             done_i,
  output logic             held_o,
  output logic             revoked_o,

  // All reads of payload: bursts that are asked for, and their beats, which arrive in order.
  input  logic             asked_i,
  input  logic [5:0]       last_beat_i,
  input  logic             arrived_i
);
  typedef logic [$clog2(Beats):0] beats_t;

  // Beats that have yet to arrive: all, those up to the last of a fast key, and those that an
  // invalidation waits for.
  beats_t open_d, open_q, fast_q, old_q;
  logic looked_q, registered, updates, marks_q;

  assign updates           = update_i.registered || update_i.invalidated;
  assign held_o            = fast_i && !looked_q;
  assign revoked_o         = looked_q && !registered;
  assign open_d            = open_q - beats_t'(arrived_i) + (asked_i ? beats_t'(last_beat_i) + 1'b1 : '0);
  assign old_reads_ended_o = !marks_q && old_q == '0;
  assign moving_o          = held_o || updates || marks_q;

  prim_ram #(.T(logic), .Depth(NumKeys), .Clear(1'b0)) u_registered (
    .clk_i, .rst_ni,
    .write_i(updates), .write_addr_i(update_i.index), .write_data_i(update_i.registered),
    .read_i(held_o), .read_addr_i(key_i), .data_o(registered)
  );

  always_ff @(posedge clk_i) begin
    looked_q <= fast_i && !done_i;
    marks_q  <= update_i.invalidated;  // a burst may still be asked for in the cycle of the update
    open_q   <= open_d;
    if (asked_i && fast_i) fast_q <= open_d;
    else if (arrived_i && fast_q != '0) fast_q <= fast_q - 1'b1;
    if (marks_q) old_q <= fast_q - beats_t'(arrived_i && fast_q != '0);
    else if (arrived_i && old_q != '0) old_q <= old_q - 1'b1;
    if (!rst_ni) {looked_q, marks_q, open_q, fast_q, old_q} <= '0;
  end

  `ASSERT(NothingRevokedIsRead_A, !asked_i || !(held_o || revoked_o))
  `ASSERT(OnlyOpenReadsAreAwaited_A, old_q <= open_q && fast_q <= open_q)
endmodule
