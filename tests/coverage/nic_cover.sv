// Functional cover points of the transport, bound into the NIC by the coverage build.
`include "prim_assert.svh"

module nic_cover
  import host_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import requester_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input logic clk_i,
  input logic rst_ni
);
  /* verilator tracing_off */
  logic began, judged, executed, updated, completed, faulted;
  send_wqe_t wqe;
  logic [31:0] length;
  psn_t packets;
  operation_e operation;
  problem_e problem;
  sq_state_t requester;
  completion_t completion;
  logic [9:0] error;
  event_type_e raised;
  page_fault_t fault;
  transport_stats_t stats;
  logic commanded, moved;
  transport_command_t command;
  rx_config_t responder;

  assign began      = u_transport.u_requester.u_executor.began;
  assign wqe        = u_transport.u_requester.u_executor.wqe_q;
  assign length     = u_transport.u_requester.u_executor.length;
  assign packets    = u_transport.u_requester.u_executor.packets_q;
  assign updated    = u_transport.u_requester.u_control.apply;
  assign requester  = u_transport.u_requester.u_control.next;
  assign judged     = u_transport.u_receiver.u_engine.retire_valid_o &&
                      u_transport.u_receiver.u_engine.done_i &&
                      !u_transport.u_receiver.u_engine.packet_q.refused;
  assign operation  = u_transport.u_receiver.u_engine.packet_q.operation;
  assign problem    = u_transport.u_receiver.u_engine.result_i.problem;
  assign executed   = judged && problem == ProblemNone;
  assign completed  = u_transport.completion_valid_o;
  assign completion = u_transport.completion_o;
  assign error      = completed && completion.kind == CqeError ? completion.vendor : VendorNone;
  assign raised     = u_transport.event_valid_o ? u_transport.event_o.kind : EventNone;
  assign faulted    = u_transport.fault_valid_o;
  assign fault      = u_transport.fault_o;
  assign stats      = u_transport.stats_o;
  assign commanded  = u_transport.command_done_o;
  assign command    = u_transport.command_i;
  assign moved      = commanded && command.op == OpSetQp && command.set_state;
  assign responder  = u_transport.u_receiver.u_engine.cfg;

  // Each kind of send WQE begins
  `COVER(WqeUdSend_C, began && wqe.opcode == WqeUdSend)
  `COVER(WqeUdSendImm_C, began && wqe.opcode == WqeUdSendImm)
  `COVER(WqeSend_C, began && wqe.opcode == WqeSend)
  `COVER(WqeSendImm_C, began && wqe.opcode == WqeSendImm)
  `COVER(WqeSendInv_C, began && wqe.opcode == WqeSendInv)
  `COVER(WqeWrite_C, began && wqe.opcode == WqeWrite)
  `COVER(WqeWriteImm_C, began && wqe.opcode == WqeWriteImm)
  `COVER(WqeRead_C, began && wqe.opcode == WqeRead)
  `COVER(WqeInvalidate_C, began && wqe.opcode == WqeInvalidate)
  `COVER(WqeBind_C, began && wqe.opcode == WqeBind)
  `COVER(WqeFetchAdd_C, began && wqe.opcode == WqeFetchAdd)
  `COVER(WqeCompareSwap_C, began && wqe.opcode == WqeCompareSwap)
  `COVER(WqeInline_C, began && wqe.header.sgl_direct)
  `COVER(WqeFenced_C, began && wqe.fence)
  `COVER(WqeEmpty_C, began && wqe.opcode == WqeSend && length == '0)
  `COVER(WqeLongestList_C, began && !wqe.header.sgl_direct && wqe.header.slots >= 8'd16)
  `COVER(WqeBeyondOneTurn_C, began && wqe.opcode == WqeWrite && length > 32'h1_0000)
  `COVER(WqeLongestMessage_C, began && length == 32'h8000_0000)
  `COVER(WqeAcrossPsnWrap_C, began && wqe.psn + packets < wqe.psn)

  // Each kind of packet is executed
  `COVER(PacketSendFirst_C, executed && operation == SendFirst)
  `COVER(PacketSendMiddle_C, executed && operation == SendMiddle)
  `COVER(PacketSendLast_C, executed && operation == SendLast)
  `COVER(PacketSendLastImm_C, executed && operation == SendLastImm)
  `COVER(PacketSendOnly_C, executed && operation == SendOnly)
  `COVER(PacketSendOnlyImm_C, executed && operation == SendOnlyImm)
  `COVER(PacketWriteFirst_C, executed && operation == WriteFirst)
  `COVER(PacketWriteMiddle_C, executed && operation == WriteMiddle)
  `COVER(PacketWriteLast_C, executed && operation == WriteLast)
  `COVER(PacketWriteLastImm_C, executed && operation == WriteLastImm)
  `COVER(PacketWriteOnly_C, executed && operation == WriteOnly)
  `COVER(PacketWriteOnlyImm_C, executed && operation == WriteOnlyImm)
  `COVER(PacketReadRequest_C, executed && operation == ReadRequest)
  `COVER(PacketReadFirst_C, executed && operation == ReadFirst)
  `COVER(PacketReadMiddle_C, executed && operation == ReadMiddle)
  `COVER(PacketReadLast_C, executed && operation == ReadLast)
  `COVER(PacketReadOnly_C, executed && operation == ReadOnly)
  `COVER(PacketAcknowledge_C, executed && operation == Acknowledge)
  `COVER(PacketAtomicAcknowledge_C, executed && operation == AtomicAcknowledge)
  `COVER(PacketCompareSwap_C, executed && operation == CompareSwap)
  `COVER(PacketFetchAdd_C, executed && operation == FetchAdd)
  `COVER(PacketSendLastInv_C, executed && operation == SendLastInv)
  `COVER(PacketSendOnlyInv_C, executed && operation == SendOnlyInv)

  // Each service, and each way to be addressed
  `COVER(ServiceUcSend_C, executed && responder.service == ServiceUc && operation == SendLast)
  `COVER(ServiceUcWrite_C, executed && responder.service == ServiceUc && operation == WriteLastImm)
  `COVER(ServiceUd_C, executed && responder.service == ServiceUd)
  `COVER(ServiceSmallestMtu_C, executed && operation == WriteMiddle && responder.mtu == 3'd1)
  `COVER(ServiceLargestMtu_C, executed && operation == WriteMiddle && responder.mtu == 3'd5)
  `COVER(ServiceMulticastSent_C, stats.tx_multicast)
  `COVER(ServiceMulticastReceived_C, stats.rx_multicast)
  `COVER(ManagementMad_C, executed && u_transport.u_receiver.u_engine.packet_q.qp == '0)
  `COVER(ManagementArpReceived_C, u_arp.event_valid_o)
  `COVER(ManagementArpSent_C, u_arp.tx_valid_o && !u_arp.transport_valid_i)
  `COVER(ManagementArpAmongFrames_C, u_arp.transport_valid_i && u_arp.tx_ready_i && !u_arp.transport_ready_o)

  // Each state of a QP, and commands that meet traffic
  `COVER(StateReset_C, moved && command.state == QpReset)
  `COVER(StateRtr_C, moved && command.state == QpRtr)
  `COVER(StateSqd_C, moved && command.state == QpSqd)
  `COVER(StateError_C, moved && command.state == QpError)
  `COVER(StateSqe_C, updated && requester.state == QpSqe)
  `COVER(StateChangesWhileSending_C, u_transport.command_valid_i && command.op == OpSetQp && stats.tx_frames)
  `COVER(StateKeyGoesWhileReceiving_C, u_transport.command_valid_i && command.op == OpFreeKey && executed)
  `COVER(FaultInvalidationUnderTraffic_C, u_transport.command_valid_i && command.op == OpInvalidate && executed)
  `COVER(FaultResumed_C, commanded && command.op == OpResume && !command.fault_failed)
  `COVER(FaultRefused_C, commanded && command.op == OpResume && command.fault_failed)

  // Each way for the host and the wire to be slow or to fail
  `COVER(HostStallsReads_C, belfry_nic.m_axi_arvalid_o && !belfry_nic.m_axi_arready_i)
  `COVER(HostStallsWrites_C, belfry_nic.m_axi_wvalid_o && !belfry_nic.m_axi_wready_i)
  `COVER(HostFailsRead_C, belfry_nic.m_axi_rvalid_i && belfry_nic.m_axi_rresp_i[1])
  `COVER(HostFailsWrite_C, belfry_nic.m_axi_bvalid_i && belfry_nic.m_axi_bresp_i[1])
  `COVER(HostStallsCompletions_C, completed && !u_transport.completion_ready_i)
  `COVER(HostWireStalls_C, u_transport.tx_valid_o && !u_transport.tx_ready_i)
  `COVER(HostHoldsUpTheWire_C, u_transport.rx_valid_i && !u_transport.rx_ready_o)

  // Each reason not to execute a packet
  `COVER(ProblemIgnored_C, judged && problem == ProblemIgnored)
  `COVER(ProblemDuplicate_C, judged && problem == ProblemDuplicate)
  `COVER(ProblemAhead_C, judged && problem == ProblemAhead)
  `COVER(ProblemSequence_C, judged && problem == ProblemSequence)
  `COVER(ProblemNotPermitted_C, judged && problem == ProblemNotPermitted)
  `COVER(ProblemResources_C, judged && problem == ProblemResources)
  `COVER(ProblemLength_C, judged && problem == ProblemLength)
  `COVER(ProblemNoWqe_C, judged && problem == ProblemNoWqe)
  `COVER(ProblemBadWqe_C, judged && problem == ProblemBadWqe)
  `COVER(ProblemOverflow_C, judged && problem == ProblemOverflow)
  `COVER(ProblemKey_C, judged && problem == ProblemKey)
  `COVER(ProblemRights_C, judged && problem == ProblemRights)
  `COVER(ProblemRange_C, judged && problem == ProblemRange)
  `COVER(ProblemFault_C, judged && problem == ProblemFault)
  `COVER(ProblemBus_C, judged && problem == ProblemBus)
  `COVER(ProblemInvalidate_C, judged && problem == ProblemInvalidate)

  // Each reason to drop a frame
  `COVER(DropMalformed_C, stats.rx_malformed)
  `COVER(DropTruncated_C, stats.rx_truncated)
  `COVER(DropMisaddressed_C, stats.rx_misaddressed)
  `COVER(DropBadIcrc_C, stats.rx_bad_icrc)
  `COVER(DropBadQp_C, stats.rx_bad_qp)
  `COVER(DropBadPkey_C, stats.rx_bad_pkey)
  `COVER(DropBadQkey_C, stats.rx_bad_qkey)
  `COVER(DropUnreliableDrops_C, stats.rx_unreliable_drops)

  // Each way to recover, and each wait
  `COVER(RetrySequenceNak_C, stats.sequence_naks_received)
  `COVER(RetryImpliedNak_C, stats.implied_naks)
  `COVER(RetryRnrNak_C, stats.rnr_naks_received)
  `COVER(RetryTimeout_C, stats.ack_timeouts)
  `COVER(RetryStrayResponse_C, stats.stray_responses)
  `COVER(RetryDuplicateRead_C, judged && problem == ProblemDuplicate && operation == ReadRequest)
  `COVER(RetryDuplicateAtomic_C, judged && problem == ProblemDuplicate && operation == FetchAdd)
  `COVER(WaitRead_C, updated && requester.waiting == WaitRead)
  `COVER(WaitAcks_C, updated && requester.waiting == WaitAcks)
  `COVER(WaitRnr_C, updated && requester.waiting == WaitRnr)
  `COVER(WaitDrained_C, updated && requester.waiting == WaitDrained)
  `COVER(WaitToFail_C, updated && requester.waiting == WaitToFail)

  // Each type of CQE, and each vendor error. Every region may be read, so TxKeyRights has no cause.
  `COVER(CqeDatagram_C, completed && completion.kind == CqeDatagram)
  `COVER(CqeDatagramImm_C, completed && completion.kind == CqeDatagramImm)
  `COVER(CqeSend_C, completed && completion.kind == CqeSend)
  `COVER(CqeSendImm_C, completed && completion.kind == CqeSendImm)
  `COVER(CqeSendInv_C, completed && completion.kind == CqeSendInv)
  `COVER(CqeWriteImm_C, completed && completion.kind == CqeWriteImm)
  `COVER(CqeArmed_C, completed && completion.kind == CqeArmed)
  `COVER(CqeLocalRequest_C, completed && completion.kind == CqeLocalRequest)
  `COVER(CqeShared_C, completed && completion.queue_id[1:0] == RqShared)
  `COVER(CqeTableIsFull_C, u_transport.u_requester.u_executor.listed_q && u_transport.u_requester.u_executor.list_full_q)
  `COVER(CqeOfAnIdleRequester_C, updated && requester.rx_stopped && !requester.error_reported)
  `COVER(CqeOfAnIdleResponder_C, u_transport.u_receiver.u_retirer.flushes_nothing)
  `COVER(CqeAfterAGap_C, executed && u_transport.u_receiver.u_engine.effects.takes_wqe && u_transport.u_receiver.wqe_skip != '0)
  `COVER(CqeSolicited_C, completed && completion.solicited)
  `COVER(ErrorRxInvalidRequest_C, error == VendorRxInvalidRequest)
  `COVER(ErrorRxPacketLength_C, error == VendorRxPacketLength)
  `COVER(ErrorRxRkeyInvalid_C, error == VendorRxRkeyInvalid)
  `COVER(ErrorRxRkeyRights_C, error == VendorRxRkeyRights)
  `COVER(ErrorRxRkeyRange_C, error == VendorRxRkeyRange)
  `COVER(ErrorRxMessageOverflow_C, error == VendorRxMessageOverflow)
  `COVER(ErrorRxMalformedWqe_C, error == VendorRxMalformedWqe)
  `COVER(ErrorRxBusError_C, error == VendorRxBusError)
  `COVER(ErrorRxReadLengthMismatch_C, error == VendorRxReadLengthMismatch)
  `COVER(ErrorRxNoWqe_C, error == VendorRxNoWqe)
  `COVER(ErrorRxSgeInvalid_C, error == VendorRxSgeInvalid)
  `COVER(ErrorRxInvalidRequestNak_C, error == VendorRxInvalidRequestNak)
  `COVER(ErrorRxRemoteAccessNak_C, error == VendorRxRemoteAccessNak)
  `COVER(ErrorRxRemoteOperationNak_C, error == VendorRxRemoteOperationNak)
  `COVER(ErrorRxRnrNak_C, error == VendorRxRnrNak)
  `COVER(ErrorRxSgeRights_C, error == VendorRxSgeRights)
  `COVER(ErrorRxSgeRange_C, error == VendorRxSgeRange)
  `COVER(ErrorTxRetryLimit_C, error == VendorTxRetryLimit)
  `COVER(ErrorFlushed_C, error == VendorFlushed)
  `COVER(ErrorTxCorruptedWqe_C, error == VendorTxCorruptedWqe)
  `COVER(ErrorTxWqeBusError_C, error == VendorTxWqeBusError)
  `COVER(ErrorTxKeyRange_C, error == VendorTxKeyRange)
  `COVER(ErrorTxKeyInvalid_C, error == VendorTxKeyInvalid)
  `COVER(ErrorTxPayloadBusError_C, error == VendorTxPayloadBusError)
  `COVER(ErrorTxInvalidState_C, error == VendorTxInvalidState)
  `COVER(ErrorTxMisbehavingClient_C, error == VendorTxMisbehavingClient)
  `COVER(ErrorTxMalformedSize_C, error == VendorTxMalformedSize)
  `COVER(ErrorTxMalformedField_C, error == VendorTxMalformedField)
  `COVER(ErrorTxUnsupported_C, error == VendorTxUnsupported)
  `COVER(ErrorTxLengthError_C, error == VendorTxLengthError)
  `COVER(ErrorTxMtuError_C, error == VendorTxMtuError)
  `COVER(ErrorKeyOpAbsent_C, error == VendorKeyOpAbsent)
  `COVER(ErrorKeyOpBadIndex_C, error == VendorKeyOpBadIndex)
  `COVER(ErrorKeyOpBadTag_C, error == VendorKeyOpBadTag)
  `COVER(ErrorKeyOpWrongDomain_C, error == VendorKeyOpWrongDomain)
  `COVER(ErrorKeyOpRights_C, error == VendorKeyOpRights)
  `COVER(ErrorKeyOpRange_C, error == VendorKeyOpRange)
  `COVER(ErrorKeyOpIllegal_C, error == VendorKeyOpIllegal)
  `COVER(ErrorRxBadResponse_C, error == VendorRxBadResponse)
  `COVER(ErrorPageFaultFailed_C, error == VendorPageFaultFailed)
  `COVER(ErrorTxMessageTooLong_C, error == VendorTxMessageTooLong)

  // Each way to change a CQ, or to wait for one
  `COVER(CqResized_C, u_cqe_writer.command_valid_i && u_cqe_writer.command_i.op == CqResize)
  `COVER(CqModerated_C, u_cqe_writer.command_valid_i && u_cqe_writer.command_i.op == CqModify)
  `COVER(CqArmedForSolicited_C, u_cqe_writer.doorbell_valid_i && u_cqe_writer.doorbell_i.arm && u_cqe_writer.doorbell_i.solicited_only)
  `COVER(CqArmMeetsACompletion_C, u_cqe_writer.doorbell_valid_i && u_cqe_writer.doorbell_i.arm && completed)

  // Each event of the transport
  `COVER(EventQpFatal_C, raised == EventQpFatal)
  `COVER(EventEstablished_C, raised == EventEstablished)
  `COVER(EventSqDrained_C, raised == EventSqDrained)
  `COVER(EventRequestError_C, raised == EventRequestError)
  `COVER(EventAccessError_C, raised == EventAccessError)
  `COVER(EventLastWqe_C, raised == EventLastWqe)
  `COVER(EventSrqLimit_C, raised == EventSrqLimit)

  // Each place of a page fault
  `COVER(FaultGather_C, faulted && fault.side == FaultGather)
  `COVER(FaultResponse_C, faulted && fault.side == FaultResponse)
  `COVER(FaultIncoming_C, faulted && fault.side == FaultIncoming)
  `COVER(FaultReadData_C, faulted && fault.side == FaultReadData)
  `COVER(FaultMidMessage_C, faulted && fault.committed != '0)
  `COVER(FaultShared_C, faulted && fault.shared)
  `COVER(FaultTransportScheme_C, faulted && u_faults.transport_scheme_i)
endmodule

bind belfry_nic nic_cover u_cover (.clk_i, .rst_ni);
