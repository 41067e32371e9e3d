// The corners that the workloads `random` and `random-queues` must reach. The coverage build binds
// these into the NIC, and so does tests/system/check/planted, whose test demands each of a few seeds.
`include "prim_assert.svh"

module random_cover
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input logic clk_i,
  input logic rst_ni
);
  /* verilator tracing_off */
  `define CQES u_cqe_writer
  `define EQES u_eq_generator.u_writer
  `define CONTROL u_transport.u_requester.u_control
  `define EXECUTOR u_transport.u_requester.u_executor
  `define ENGINE u_transport.u_receiver.u_engine
  `define RX_MMU u_transport.u_receiver.u_mmu
  `define TX_MMU u_transport.u_transmitter.u_mmu

  function automatic logic in_third_lap(position_t position, logic [4:0] log_units);
    return position >> log_units >= 27'd2;
  endfunction

  function automatic logic rq_in_third_lap(logic [1:0] kind);
    return `ENGINE.rq_update_o && `ENGINE.rq_update_rq_o[1:0] == kind &&
           in_third_lap(`ENGINE.rq_update_state_o.consumer, `ENGINE.rq_update_state_o.ring.log_units);
  endfunction

  function automatic logic enters_sqe(service_e service);
    return `CONTROL.apply && `CONTROL.next.state == QpSqe && `CONTROL.cfg_q.service == service;
  endfunction

  // Rings of every kind wrap again and again. A CQ and an EQ start in lap 1.
  `COVER(SendRingWraps_C, `EXECUTOR.began &&
                          in_third_lap(`EXECUTOR.cursor_q.position, `EXECUTOR.cfg.ring.log_units))
  `COVER(ReceiveRingWraps_C, rq_in_third_lap(RqReceive))
  `COVER(ScatterRingWraps_C, rq_in_third_lap(RqScatter))
  `COVER(SharedRingWraps_C, rq_in_third_lap(RqShared))
  `COVER(CqWraps_C, `CQES.write_cqe && `CQES.lap_q == 3'd3)
  `COVER(FaultEqWraps_C, `EQES.in_flight.has_eqe && `EQES.eq_q == 4'd1 && `EQES.lap_q == 3'd3)

  // Counters wrap
  `COVER(CqOwnerWraps_C, `CQES.write_cqe && `CQES.lap_q == '0)
  `COVER(EqOwnerWraps_C, `EQES.in_flight.has_eqe && `EQES.eq_q != 4'd1 && `EQES.lap_q == '0)
  `COVER(PsnWraps_C, `EXECUTOR.began && `EXECUTOR.wqe_q.psn + `EXECUTOR.packets_q < `EXECUTOR.wqe_q.psn)
  `COVER(SendPositionWraps_C, `EXECUTOR.began && `EXECUTOR.end_q < `EXECUTOR.cursor_q.position)
  `COVER(ReadCountWraps_C, `EXECUTOR.issued_read_write_o && `EXECUTOR.issued_o.reads == '1)
  `COVER(PrefetchCountWraps_C, `ENGINE.rq_update_o && `ENGINE.rq_update_state_o.counted == '1)

  // Queues are full, or run dry
  `COVER(SqIsFull_C, `CONTROL.apply && `CONTROL.next.state == QpRts &&
                     `CONTROL.next.producer - `CONTROL.next.fetched + 27'(`CONTROL.cfg_q.max_wqe_units) ==
                         27'd1 << `CONTROL.cfg_q.ring.log_units)
  `COVER(CqIsFull_C, `CQES.state_q.live && `CQES.state_d.overrun && !`CQES.state_q.overrun)
  `COVER(EqIsFull_C, `EQES.room_o != '1)
  `COVER(ReceiveQueueRunsDry_C, u_transport.stats_o.rnr_naks_sent)

  // Services and kinds of memory
  `COVER(UdOnSrq_C, u_transport.completion_valid_o && u_transport.completion_o.kind == CqeDatagram &&
                    !u_transport.completion_o.is_sq && u_transport.completion_o.queue_id[1:0] == RqShared)
  `COVER(UcThroughWindow_C, `RX_MMU.checking_q && `RX_MMU.entry_i.bound && `ENGINE.cfg.service == ServiceUc)
  `COVER(ImplicitRegion_C, `TX_MMU.checking_q && `TX_MMU.entry_i.cfg.length[63:47] != '0)

  // Errors on UC and UD
  `COVER(UcSendFails_C, enters_sqe(ServiceUc))
  `COVER(UdSendFails_C, enters_sqe(ServiceUd))
  `COVER(UcWriteIsRefused_C, `RX_MMU.checking_q && `ENGINE.cfg.service == ServiceUc &&
                             `RX_MMU.checked_in.status != TranslationOk)
  `COVER(UdQkeyIsRefused_C, u_transport.stats_o.rx_bad_qkey)

  `undef CQES
  `undef EQES
  `undef CONTROL
  `undef EXECUTOR
  `undef ENGINE
  `undef RX_MMU
  `undef TX_MMU
endmodule

bind belfry_nic random_cover u_random_cover (.clk_i, .rst_ni);
