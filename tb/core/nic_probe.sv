// Reports what the NIC's ports do not show, for `belfry log` and `belfry explain`. It is bound into
// the simulated NIC only. rtl/spec/layouts/probes.rdl.inc describes what each probe's words hold.
module nic_probe
  import mmu_pkg::*;
  import nic_pkg::*;
  import requester_pkg::*;
  import transport_pkg::*;
(
  input logic clk_i,
  input logic rst_ni
);
  `include "layouts/probes.svh"

  localparam int Probes = 7;
  localparam int Words = 14;

  // The harness reads these after each edge. Nothing else does, so they need no delayed assignment.
  /* verilator tracing_off */
  logic watched /* verilator public_flat_rw */;  // set while a run is recorded
  logic [7:0] fired /* verilator public_flat_rd */;
  logic [63:0] words[Probes * Words] /* verilator public_flat_rd */;
  logic [31:0] stalled /* verilator public_flat_rd */;

  initial watched = 1'b0;

  `define EXECUTOR u_transport.u_requester.u_executor
  `define CONTROL u_transport.u_requester.u_control
  `define ENGINE u_transport.u_receiver.u_engine

  function automatic logic [6:0] at(probe_e probe, int word);
    return 7'(Words * int'(probe) + word);
  endfunction

  // sq_control has read another QP's state by the time that it applies an input.
  wait_reason_e waiting_ruled_q, waiting_was_q;
  qp_state_e state_ruled_q, state_was_q;

  always_ff @(posedge clk_i) begin
    if (`CONTROL.advance) begin
      waiting_ruled_q <= `CONTROL.state.waiting;
      state_ruled_q   <= `CONTROL.state.state;
      waiting_was_q   <= waiting_ruled_q;
      state_was_q     <= state_ruled_q;
    end
  end

  // verilator lint_off BLKSEQ
  // verilator lint_off UNUSEDSIGNAL
  task automatic refusal(probe_e probe, translation_status_e status, translate_t request, key_entry_t entry);
    fired[probe] = 1'b1;
    words[at(probe, RefusalProbeQpn)] = 64'(qpn_of(request.qp));
    words[at(probe, RefusalProbeStatus)] = 64'(status);
    words[at(probe, RefusalProbePurpose)] = 64'(request.purpose);
    words[at(probe, RefusalProbeKey)] = 64'(request.key);
    words[at(probe, RefusalProbeAddress)] = request.va;
    words[at(probe, RefusalProbeSpan)] = 64'(request.span);
    words[at(probe, RefusalProbePd)] = 64'(request.pd);
    words[at(probe, RefusalProbeKind)] =
        request.key.index < 24'(NumKeys) ? 64'(entry.cfg.kind) : 64'(KeyFree);
    words[at(probe, RefusalProbeTag)] = 64'(entry.cfg.tag);
    words[at(probe, RefusalProbeKeyPd)] = 64'(entry.cfg.pd);
    words[at(probe, RefusalProbeStart)] = entry.cfg.start;
    words[at(probe, RefusalProbeLength)] = entry.cfg.length;
    words[at(probe, RefusalProbeBound)] = 64'(entry.bound);
    words[at(probe, RefusalProbeWindowQpn)] = 64'(qpn_of(entry.qp));
  endtask
  // verilator lint_on UNUSEDSIGNAL

  always @(posedge clk_i) if (watched) begin
    fired = '0;
    if (rst_ni) begin
      if (`EXECUTOR.began ||
          (`EXECUTOR.report_valid_o && `EXECUTOR.report_ready_i && `EXECUTOR.stop_q == StopError &&
           !`EXECUTOR.chunk_q.repair)) begin
        fired[ProbeWqe] = 1'b1;
        words[at(ProbeWqe, WqeProbeQpn)] = 64'(qpn_of(`EXECUTOR.chunk_q.qp));
        words[at(ProbeWqe, WqeProbePosition)] = 64'({`EXECUTOR.cursor_q.position, 5'd0});
        words[at(ProbeWqe, WqeProbeOpcode)] = 64'(`EXECUTOR.wqe_q.opcode);
        words[at(ProbeWqe, WqeProbeSignaled)] = 64'(`EXECUTOR.wqe_q.signaled);
        words[at(ProbeWqe, WqeProbePsn)] =
            `EXECUTOR.began ? 64'(`EXECUTOR.wqe_q.psn) : 64'(`EXECUTOR.cursor_q.psn);
        words[at(ProbeWqe, WqeProbePackets)] = 64'(`EXECUTOR.packets_q);
        words[at(ProbeWqe, WqeProbeLength)] = 64'(`EXECUTOR.length);
        words[at(ProbeWqe, WqeProbeRemoteAddress)] = wqe_pkg::remote_address(`EXECUTOR.wqe_q.operands);
        words[at(ProbeWqe, WqeProbeRkey)] = 64'(`EXECUTOR.wqe_q.operands.rdma.rkey);
        words[at(ProbeWqe, WqeProbeEndPosition)] = 64'({`EXECUTOR.end_q, 5'd0});
        words[at(ProbeWqe, WqeProbeVendor)] = `EXECUTOR.began ? '0 : 64'(`EXECUTOR.vendor_q);
      end

      if (`CONTROL.apply && (`CONTROL.next.waiting != waiting_was_q ||
                             `CONTROL.next.state != state_was_q ||
                             `CONTROL.actions.timed_out || `CONTROL.actions.resent_early)) begin
        fired[ProbeRequester] = 1'b1;
        words[at(ProbeRequester, RequesterProbeQpn)] = 64'(qpn_of(`CONTROL.qp_q));
        words[at(ProbeRequester, RequesterProbeState)] = 64'(`CONTROL.next.state);
        words[at(ProbeRequester, RequesterProbeWaiting)] = 64'(`CONTROL.next.waiting);
        words[at(ProbeRequester, RequesterProbeTimedOut)] =
            64'({`CONTROL.actions.resent_early, `CONTROL.actions.timed_out});
        words[at(ProbeRequester, RequesterProbeUnacked)] = 64'(`CONTROL.next.unacked);
        words[at(ProbeRequester, RequesterProbeDeadline)] = `CONTROL.next.deadline;
      end

      if (u_transport.u_transmitter.u_mmu.checking_q &&
          u_transport.u_transmitter.u_mmu.checked_in.status != TranslationOk) begin
        refusal(ProbeTxRefusal, u_transport.u_transmitter.u_mmu.checked_in.status,
                u_transport.u_transmitter.u_mmu.request_q, u_transport.u_transmitter.u_mmu.entry_i);
      end
      if (u_transport.u_receiver.u_mmu.checking_q &&
          u_transport.u_receiver.u_mmu.checked_in.status != TranslationOk) begin
        refusal(ProbeRxRefusal, u_transport.u_receiver.u_mmu.checked_in.status,
                u_transport.u_receiver.u_mmu.request_q, u_transport.u_receiver.u_mmu.entry_i);
      end

      if (u_transport.fault_valid_o && u_transport.fault_ready_i) begin
        fired[ProbeFault] = 1'b1;
        words[at(ProbeFault, FaultProbeQpn)] = 64'(qpn_of(u_transport.fault_o.qp));
        words[at(ProbeFault, FaultProbeSide)] = 64'(u_transport.fault_o.side);
        words[at(ProbeFault, FaultProbeKey)] = 64'(u_transport.fault_o.key);
        words[at(ProbeFault, FaultProbeAddress)] = u_transport.fault_o.va;
        words[at(ProbeFault, FaultProbeLength)] = 64'(u_transport.fault_o.length);
        words[at(ProbeFault, FaultProbeWqe)] = 64'({u_transport.fault_o.wqe, 5'd0});
      end

      words[at(ProbeDrop, DropProbeReasons)] =
          64'(u_transport.stats_o.rx_malformed) << DropMalformed |
          64'(u_transport.stats_o.rx_truncated) << DropTruncated |
          64'(u_transport.stats_o.rx_misaddressed) << DropMisaddressed |
          64'(u_transport.stats_o.rx_bad_icrc) << DropBadIcrc |
          64'(u_transport.stats_o.rx_bad_qp) << DropBadQp |
          64'(u_transport.stats_o.rx_bad_pkey) << DropBadPkey |
          64'(u_transport.stats_o.rx_bad_qkey) << DropBadQkey |
          64'(u_mac.stats_o.overflows) << DropOverflow |
          64'(u_mac.stats_o.bad_frames) << DropBadFrame;
      fired[ProbeDrop] = words[at(ProbeDrop, DropProbeReasons)] != '0;

      if (`ENGINE.retire_valid_o && `ENGINE.done_i && !`ENGINE.packet_q.refused &&
          `ENGINE.result_i.problem != ProblemNone) begin
        fired[ProbeProblem] = 1'b1;
        words[at(ProbeProblem, ProblemProbeQpn)] = 64'(qpn_of(`ENGINE.packet_q.qp));
        words[at(ProbeProblem, ProblemProbeProblem)] = 64'(`ENGINE.result_i.problem);
        words[at(ProbeProblem, ProblemProbePsn)] = 64'(`ENGINE.packet_q.psn);
        words[at(ProbeProblem, ProblemProbeResponse)] = 64'(`ENGINE.packet_q.traits.response);
      end
    end

    stalled = '0;
    stalled[ChannelSqDoorbell] = u_doorbell.sq_valid_o && !u_doorbell.sq_ready_i;
    stalled[ChannelCqDoorbell] = u_doorbell.cq_valid_o && !u_doorbell.cq_ready_i;
    stalled[ChannelEqDoorbell] = u_doorbell.eq_valid_o && !u_doorbell.eq_ready_i;
    stalled[ChannelCompletion] = u_transport.completion_valid_o && !u_transport.completion_ready_i;
    stalled[ChannelNotice] = u_cqe_writer.notice_valid_o && !u_cqe_writer.notice_ready_i;
    stalled[ChannelAsyncEvent] = u_transport.event_valid_o && !u_transport.event_ready_i;
    stalled[ChannelFault] = u_transport.fault_valid_o && !u_transport.fault_ready_i;
    stalled[ChannelFaultEvent] = u_faults.event_valid_o && !u_faults.event_ready_i;
    stalled[ChannelDmaRead] = (u_dma.read_valid_i & ~u_dma.read_ready_o) != '0;
    stalled[ChannelPayloadWrite] =
        u_dma.write_valid_i[WriterPayload] && !u_dma.write_ready_o[WriterPayload];
    stalled[ChannelCqeWrite] = u_dma.write_valid_i[WriterCqe] && !u_dma.write_ready_o[WriterCqe];
    stalled[ChannelEqeWrite] = u_dma.write_valid_i[WriterEqe] && !u_dma.write_ready_o[WriterEqe];
    stalled[ChannelMsixWrite] = u_dma.write_valid_i[WriterMsix] && !u_dma.write_ready_o[WriterMsix];
    stalled[ChannelCommand] = u_transport.command_valid_i && !u_transport.command_done_o;
    stalled[ChannelRequest] = u_transport.request_valid && !u_transport.request_ready;
    stalled[ChannelReply] = u_transport.reply_valid && !u_transport.reply_ready;
    stalled[ChannelAckEvent] = u_transport.ack_event_valid && !u_transport.ack_event_done;
    stalled[ChannelResponse] = u_transport.response_valid && !u_transport.response_done;
    stalled[ChannelWqe] = u_transport.u_requester.chunk_valid && !u_transport.u_requester.chunk_ready;
    stalled[ChannelTxTranslation] =
        u_transport.u_transmitter.translate_valid && !u_transport.u_transmitter.translate_ready;
    stalled[ChannelPayload] =
        u_transport.u_transmitter.payload_valid && !u_transport.u_transmitter.payload_ready;
    stalled[ChannelBeat] = u_transport.u_transmitter.beat_valid && !u_transport.u_transmitter.beat_ready;
    stalled[ChannelFrame] = u_transport.u_receiver.frame_valid && !u_transport.u_receiver.frame_ready;
    stalled[ChannelAdmitted] =
        u_transport.u_receiver.waiting_valid && !u_transport.u_receiver.waiting_ready;
    stalled[ChannelRxTranslation] =
        u_transport.u_receiver.translate_valid && !u_transport.u_receiver.translate_ready;
    stalled[ChannelCopy] = u_transport.u_receiver.copy_valid && !u_transport.u_receiver.copy_ready;
  end
  // verilator lint_on BLKSEQ

  `undef EXECUTOR
  `undef CONTROL
  `undef ENGINE
endmodule

bind belfry_nic nic_probe u_probe (.clk_i, .rst_ni(core_rst_n));
