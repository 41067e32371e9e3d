// Functional cover points of keys and translation, bound into the NIC by the coverage build.
`include "prim_assert.svh"

module mmu_cover
  import mmu_pkg::*;
  import nic_pkg::*;
  import transport_pkg::*;
(
  input logic       clk_i,
  input logic       rst_ni,
  input logic       lookup_valid_o,
  input logic       lookup_ready_i,
  input key_entry_t entry_i,
  input logic       miss_o,
  input logic       flush_i,
  input logic       piece_valid_o,
  input logic       piece_ready_i,
  input piece_t     piece_o
);
  /* verilator tracing_off */
  logic looked_up, region;
  page_table_t pages;

  always_ff @(posedge clk_i) looked_up <= lookup_valid_o && lookup_ready_i;
  assign region = looked_up && entry_i.cfg.kind == KeyRegion;
  assign pages  = entry_i.cfg.pages;

  `COVER(PagesOneLevel_C, region && pages.levels == 3'd1)
  `COVER(PagesTwoLevels_C, region && pages.levels == 3'd2)
  `COVER(PagesFourLevelsOrMore_C, region && pages.levels >= 3'd4)
  `COVER(PagesSmallest_C, region && pages.page_shift == 4'd0)
  `COVER(PagesMiddling_C, region && pages.page_shift inside {[4'd1:4'd8]})
  `COVER(PagesLargest_C, region && pages.page_shift == 4'd9)
  `COVER(PagesOnDemand_C, region && pages.on_demand)
  `COVER(PagesRelaxed_C, region && pages.relaxed)
  `COVER(PagesTlbMiss_C, miss_o)
  `COVER(PagesTlbFlush_C, flush_i)
  `COVER(PagesCrossed_C, piece_valid_o && !piece_o.last)
  `COVER(PagesHeldBack_C, piece_valid_o && !piece_ready_i)

  `COVER(RefusedKey_C, piece_valid_o && piece_o.status == TranslationBadKey)
  `COVER(RefusedRights_C, piece_valid_o && piece_o.status == TranslationBadRights)
  `COVER(RefusedRange_C, piece_valid_o && piece_o.status == TranslationBadRange)
  `COVER(RefusedPageAbsent_C, piece_valid_o && piece_o.status == TranslationPageAbsent)

  `COVER(WindowType1Used_C, looked_up && entry_i.cfg.kind == KeyWindow1 && entry_i.bound)
  `COVER(WindowType2Used_C, looked_up && entry_i.cfg.kind == KeyWindow2 && entry_i.bound)
  `COVER(WindowUnboundUsed_C, looked_up && entry_i.cfg.kind == KeyWindow2 && !entry_i.bound)
  `COVER(WindowOnDemand_C, looked_up && entry_i.bound && pages.on_demand)
endmodule

module key_cover
  import mmu_pkg::*;
  import nic_pkg::*;
(
  input logic           clk_i,
  input logic           rst_ni,
  input logic [2:0]     lookup_valid_i,
  input logic [1:0]     operation_valid_i,
  input logic [1:0]     operation_done_o,
  input key_operation_t local_operation_i,
  input vendor_error_e  operation_result_o,
  input logic           command_done_o,
  input logic           command_busy_o
);
  /* verilator tracing_off */
  logic succeeded, bound;

  assign succeeded = operation_done_o[0] && operation_result_o == VendorNone;
  assign bound     = succeeded && local_operation_i.action == mmu_pkg::KeyBind;

  `COVER(WindowType1Bound_C, bound && !local_operation_i.type2 && local_operation_i.length != '0)
  `COVER(WindowType1Unbound_C, bound && local_operation_i.length == '0)
  `COVER(WindowType2Bound_C, bound && local_operation_i.type2)
  `COVER(WindowInvalidated_C, succeeded && local_operation_i.action == mmu_pkg::KeyInvalidate)
  `COVER(WindowInvalidatedByPeer_C, operation_done_o[1] && operation_result_o == VendorNone)
  `COVER(WindowChangesUnderTraffic_C, operation_valid_i != '0 && lookup_valid_i != '0)
  `COVER(WindowHoldsItsRegion_C, command_done_o && command_busy_o)
  `COVER(PagesBothSidesLookUp_C, lookup_valid_i[2] && lookup_valid_i[1:0] != '0)
endmodule

bind mmu mmu_cover u_cover (.*);
bind key_table key_cover u_cover (.*);
