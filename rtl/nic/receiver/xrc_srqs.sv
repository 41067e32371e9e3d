// The SRQs that XRC requests may name, and whether a target QP may use the one in hand.
//
// A target does not keep its SRQs alive, and it holds a WQE from a send's first packet to its last.
// So that WQE counts only while its SRQ's number has not been set anew.
`include "prim_assert.svh"

module xrc_srqs
  import nic_pkg::*;
  import receiver_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,

  // The work in hand, which holds still from read_i on. judge_i comes in the next cycle.
  input  logic        read_i,
  input  logic        judge_i,
  input  rq_t         rq_i,
  input  pd_t         domain_i,
  input  logic        holds_wqe_i,
  input  srq_life_t   held_i,

  // The verdict, from the cycle after judge_i. It speaks of the SRQ of the WQE, if one is held.
  output logic        usable_o,
  output logic        wqe_lost_o,
  output srq_life_t   life_o,
  output rq_t         rq_o,
  output cq_t         cq_o,

  // A command sets the SRQ that was read.
  input  logic        set_i,
  input  srq_config_t config_i
);
  typedef struct packed {
    srq_config_t     cfg;
    srq_generation_t generation;
  } entry_t;

  entry_t entry;

  assign rq_o   = holds_wqe_i ? {held_i.index, RqShared} : rq_i;
  assign life_o = '{index: qp_t'(rq_o >> 2), generation: entry.generation};
  assign cq_o   = entry.cfg.cq;

  prim_ram #(.T(entry_t), .Depth(NumQps), .Live(1'b0)) u_entries (
    .clk_i, .rst_ni,
    .write_i(set_i), .write_addr_i(life_o.index), .write_data_i({config_i, entry.generation + 1'b1}),
    .read_i, .read_addr_i(life_o.index), .data_o(entry)
  );

  always_ff @(posedge clk_i) begin
    if (judge_i) begin
      logic lost;
      lost = holds_wqe_i && held_i.generation != entry.generation;
      wqe_lost_o <= lost;
      usable_o   <= rq_i[1:0] == RqShared && rq_i == rq_o && !lost && entry.cfg.xrc &&
                    entry.cfg.domain == domain_i;
    end
  end

  `ASSERT(OnlyTheNamedSrqIsSet_A, !set_i || (!holds_wqe_i && rq_i[1:0] == RqShared))
endmodule
