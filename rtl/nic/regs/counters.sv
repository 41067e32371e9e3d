// The 64-bit event counters. An event shows two cycles after its pulse.
module counters
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,
  output logic             idle_o,
  input  transport_stats_t transport_i,
  input  host_stats_t      host_i,

  input  logic             read_i,
  input  logic [20:3]      read_address_i,
  output logic [63:0]      read_data_o
);
  localparam int First = nic_regs_pkg::CountersOffset / 8;
  localparam int Count = nic_regs_pkg::CountersDmaWriteErrorsOffset / 8 - First + 1;

  logic [Count-1:0][63:0] counts_q;
  transport_stats_t transport_q, pulses;
  host_stats_t host_q;

  // The byte counts mean something only beside their frames' pulses.
  always_comb begin
    pulses = transport_i;
    if (!transport_i.tx_frames) pulses.tx_bytes = '0;
    if (!transport_i.rx_frames) pulses.rx_bytes = '0;
  end

  `define COUNT(name, amount) \
    if ((amount) != '0) begin \
      counts_q[nic_regs_pkg::Counters``name``Offset/8-First] <= \
          counts_q[nic_regs_pkg::Counters``name``Offset/8-First] + 64'(amount); \
    end

  always_ff @(posedge clk_i) begin
    transport_q <= pulses;
    host_q      <= host_i;
    if (transport_q != '0) begin
      `COUNT(TxFrames, transport_q.tx_frames)
      `COUNT(TxBytes, transport_q.tx_bytes)
      `COUNT(TxMulticast, transport_q.tx_multicast)
      `COUNT(RxFrames, transport_q.rx_frames)
      `COUNT(RxBytes, transport_q.rx_bytes)
      `COUNT(RxMulticast, transport_q.rx_multicast)
      `COUNT(RxMalformed, transport_q.rx_malformed)
      `COUNT(RxTruncated, transport_q.rx_truncated)
      `COUNT(RxMisaddressed, transport_q.rx_misaddressed)
      `COUNT(RxBadIcrc, transport_q.rx_bad_icrc)
      `COUNT(RxBadQp, transport_q.rx_bad_qp)
      `COUNT(RxBadPkey, transport_q.rx_bad_pkey)
      `COUNT(RxBadQkey, transport_q.rx_bad_qkey)
      `COUNT(RxUnreliableDrops, transport_q.rx_unreliable_drops)
      `COUNT(DuplicateRequests, transport_q.duplicate_requests)
      `COUNT(OutOfSequence, transport_q.out_of_sequence)
      `COUNT(StrayResponses, transport_q.stray_responses)
      `COUNT(SequenceNaksSent, transport_q.sequence_naks_sent)
      `COUNT(SequenceNaksReceived, transport_q.sequence_naks_received)
      `COUNT(RnrNaksSent, transport_q.rnr_naks_sent)
      `COUNT(RnrNaksReceived, transport_q.rnr_naks_received)
      `COUNT(ImpliedNaks, transport_q.implied_naks)
      `COUNT(AckTimeouts, transport_q.ack_timeouts)
      `COUNT(RetransmittedPackets, transport_q.retransmitted_packets)
      `COUNT(RequesterErrors, transport_q.requester_errors)
      `COUNT(ResponderErrors, transport_q.responder_errors)
      `COUNT(SendWqes, transport_q.send_wqes)
      `COUNT(TxTlbMisses, transport_q.tx_tlb_misses)
      `COUNT(RxTlbMisses, transport_q.rx_tlb_misses)
    end
    if (host_q != '0) begin
      `COUNT(Doorbells, host_q.doorbell.delivered)
      `COUNT(DoorbellsMalformed, host_q.doorbell.malformed)
      `COUNT(DoorbellsForeign, host_q.doorbell.foreign)
      `COUNT(EqDoorbellsIgnored, host_q.eq.doorbells_ignored)
      `COUNT(Cqes, host_q.cq.written)
      `COUNT(CqesDropped, host_q.cq.dropped)
      `COUNT(CqErrors, host_q.eq.cq_errors)
      `COUNT(Eqes, host_q.eq.written)
      `COUNT(EqesDelayed, host_q.eq.delayed)
      `COUNT(EqesDropped, host_q.eq.dropped)
      `COUNT(Interrupts, host_q.eq.interrupts)
      `COUNT(PageFaults, host_q.page_faults)
      `COUNT(StaleResumes, host_q.stale_resumes)
      `COUNT(Commands, host_q.commands)
      `COUNT(CommandsFailed, host_q.commands_failed)
      `COUNT(DmaReadErrors, host_q.dma_read_errors)
      `COUNT(DmaWriteErrors, host_q.dma_write_errors)
    end
    if (!rst_ni) begin
      counts_q    <= '0;
      transport_q <= '0;
      host_q      <= '0;
    end
  end

  `undef COUNT

  logic [$clog2(Count)-1:0] wanted;

  assign wanted = read_address_i[3+:$bits(wanted)];

  always_comb begin
    read_data_o = '0;
    if (read_i && 32'(read_address_i) inside {[First:First + Count - 1]}) read_data_o = counts_q[wanted];
  end

  assign idle_o = pulses == '0 && host_i == '0 && transport_q == '0 && host_q == '0;
endmodule
