// Functional cover points of the switch, bound into it by the coverage build.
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

module ntb_signal_cover
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input logic    clk_i,
  input logic    rst_ni,
  input ports_t  valid_i,
  input access_t access_i [NumPorts],
  input ports_t  interrupt_o
);
  /* verilator tracing_off */
  function automatic ports_t writers_of(int offset);
    for (int p = 0; p < NumPorts; p++) writers_of[p] = valid_i[p] && writes(access_i[p], offset);
  endfunction

  `COVER(DoorbellRung_C, writers_of(OutdbellsetOffset) != '0)
  `COVER(DoorbellRungByTwo_C, $countones(writers_of(OutdbellsetOffset)) > 1)
  `COVER(DoorbellMeetsAClear_C, writers_of(OutdbellsetOffset) != '0 && writers_of(IndbellstsOffset) != '0)
  `COVER(DoorbellReachesMany_C, $countones(interrupt_o) > 1)
  `COVER(MessageSent_C, writers_of(OutmsgOffset) != '0)
  `COVER(MessageSentByTwo_C, $countones(writers_of(OutmsgOffset)) > 1)
  `COVER(EventSignalled_C, writers_of(NtgsignalOffset) != '0)
  `COVER(WindowLookupEntrySet_C, writers_of(LutudataOffset) != '0)
endmodule

module ntb_event_cover
  import ntb_pkg::*;
(
  input logic   clk_i,
  input logic   rst_ni,
  input ports_t link_up_i,
  input ports_t link_up_o,
  input ports_t event_o
);
  /* verilator tracing_off */
  `COVER(EventLinkUp_C, (link_up_i & ~link_up_o) != '0)
  `COVER(EventLinkDown_C, (~link_up_i & link_up_o) != '0)
  `COVER(EventReachesMany_C, $countones(event_o) > 1)
endmodule

module ntb_interrupt_cover (
  input logic clk_i,
  input logic rst_ni,
  input logic message_i,
  input logic doorbell_i,
  input logic event_i,
  input logic intx_o,
  input logic msi_valid_o,
  input logic msi_ready_i
);
  /* verilator tracing_off */
  `COVER(InterruptByIntx_C, intx_o)
  `COVER(InterruptByMsi_C, msi_valid_o && msi_ready_i)
  `COVER(InterruptForAMessage_C, msi_valid_o && message_i)
  `COVER(InterruptEventBehindADoorbell_C, event_i && doorbell_i)
endmodule

module ntb_bridge_cover
  import ntb_bridge_pkg::*;
(
  input logic                 clk_i,
  input logic                 rst_ni,
  input logic [NumRoutes-1:0] dropped_o,
  input logic                 nic_tvalid_i,
  input logic                 nic_tready_o,
  input logic                 valid_o,
  input logic                 ready_i,
  input logic                 loopback_o,
  input logic                 ethernet_valid_o
);
  /* verilator tracing_off */
  `COVER(FrameToAPeer_C, valid_o && !loopback_o)
  `COVER(FrameToItsSender_C, valid_o && loopback_o)
  `COVER(FrameToEthernet_C, ethernet_valid_o)
  `COVER(FrameToAPeerThatIsDown_C, dropped_o != '0)
  `COVER(FrameWaits_C, valid_o && !ready_i)
  `COVER(FrameHoldsUpItsNic_C, nic_tvalid_i && !nic_tready_o)
endmodule

bind ntb_doorbell ntb_signal_cover u_cover (.*);
bind ntb_event ntb_event_cover u_cover (.*);
bind ntb_interrupt ntb_interrupt_cover u_cover (.*);
bind ntb_bridge ntb_bridge_cover u_cover (.*);
bind ntb_refusals ntb_cover u_cover (
  .clk_i, .rst_ni(!clear_i.active), .refused_i, .reason_i(refusal_i.reason), .read_i(refusal_i.read)
);
