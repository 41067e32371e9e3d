// Functional cover points of the switch's checks, bound into it by the coverage build.
`include "prim_assert.svh"

module ntb_cover
  import ntb_regs_pkg::*;
(
  input logic       clk_i,
  input logic       rst_ni,
  input logic       refused_i,
  input logic [3:0] reason_i,
  input logic       read_i
);
  /* verilator tracing_off */
  `COVER(RefusedMalformed_C, refused_i && reason_i == RefusalMalformed)
  `COVER(RefusedLinkDown_C, refused_i && reason_i == RefusalLinkDown)
  `COVER(RefusedNoWindow_C, refused_i && reason_i == RefusalNoWindow)
  `COVER(RefusedInactiveWindow_C, refused_i && reason_i == RefusalInactiveWindow)
  `COVER(RefusedOutOfRange_C, refused_i && reason_i == RefusalOutOfRange)
  `COVER(RefusedNoMapping_C, refused_i && reason_i == RefusalNoMapping)
  `COVER(RefusedBadTarget_C, refused_i && reason_i == RefusalBadTarget)
  `COVER(RefusedNoBusMaster_C, refused_i && reason_i == RefusalNoBusMaster)
  `COVER(RefusedNoCompletion_C, refused_i && reason_i == RefusalNoCompletion)
  `COVER(RefusedRead_C, refused_i && read_i)
endmodule

bind ntb_refusals ntb_cover u_cover (
  .clk_i, .rst_ni(!clear_i.active), .refused_i, .reason_i(refusal_i.reason), .read_i(refusal_i.read)
);
