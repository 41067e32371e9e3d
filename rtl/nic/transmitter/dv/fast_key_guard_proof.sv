// Once the guard says that the old reads have ended, no read through an invalidated key is open, and
// none begins until the key is registered again. It says so as soon as memory has answered.
`include "proof.svh"

module fast_key_guard_proof
  import mmu_pkg::*;
  import nic_pkg::*;
(
  input logic       clk_i, offers_i, is_fast_i, takes_i, two_beats_i, answers_i, updates_i, registers_i,
  input key_index_t burst_key_i, updated_key_i, watched_i
);
  `PROOF_START(0)
  `ANY_CONSTANT(key_index_t, watched, watched_i)
  localparam int Beats = 4;

  fast_key_update_t update_i;
  key_index_t key_i;
  logic [2:0] open_d, open_q, its_q;  // beats to come: all, and those up to the watched key's last
  logic offered_q, fast_q, dead_q, its_burst;
  logic moving_o, old_reads_ended_o, fast_i, done_i, held_o, revoked_o, asked_i, arrived_i;

  fast_key_guard #(.Beats(Beats)) u_guard (.last_beat_i(6'(two_beats_i)), .*);

  assign update_i  = '{registered: running && updates_i && registers_i,
                       invalidated: running && updates_i && !registers_i, index: updated_key_i};
  assign fast_i    = offered_q && fast_q;
  assign its_burst = fast_i && key_i == watched;
  assign asked_i   = offered_q && !held_o && !revoked_o && takes_i && open_q <= 3'(Beats - 2);
  assign done_i    = asked_i || (revoked_o && takes_i);
  assign arrived_i = answers_i && open_q != '0;
  assign open_d    = open_q - 3'(arrived_i) + (asked_i ? 3'd1 + 3'(two_beats_i) : '0);

  always_ff @(posedge clk_i) begin
    if (!offered_q || done_i) {offered_q, fast_q, key_i} <= {running && offers_i, is_fast_i, burst_key_i};
    open_q <= open_d;
    its_q  <= asked_i && its_burst ? open_d : its_q - 3'(arrived_i && its_q != '0);
    if (running && updates_i && updated_key_i == watched) dead_q <= !registers_i;
    if (!rst_ni) {offered_q, open_q, its_q, dead_q} <= '0;
  end

  `COUNT_CALM(!updates_i && answers_i)
  `ASSERT(NoReadOutlivesItsKey_A, !(dead_q && old_reads_ended_o) || its_q == '0)
  `ASSERT(NoReadBeginsThroughADeadKey_A, !(dead_q && its_burst && asked_i))
  `ASSERT(OnlyMemoryIsAwaited_A, calm_q <= 5'(Beats + 1) || old_reads_ended_o)
  `COVER(WaitsForARead_C, dead_q && its_q > 3'd2)
  `COVER(RevokesABurst_C, dead_q && its_burst && revoked_o)
endmodule
