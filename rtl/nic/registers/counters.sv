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

  logic [63:0] counts[Count];
  logic common_clk, rare_clk;
  transport_stats_t transport_q, pulses, rare_transport;
  host_stats_t host_q, rare_host;

  // The byte counts mean something only beside their frames' pulses.
  always_comb begin
    pulses = transport_i;
    if (!transport_i.tx_frames) pulses.tx_bytes = '0;
    if (!transport_i.rx_frames) pulses.rx_bytes = '0;
  end

  // Those that ordinary traffic moves have a clock of their own.
  always_comb begin
    rare_transport           = transport_q;
    rare_transport.tx_frames = '0;
    rare_transport.tx_bytes  = '0;
    rare_transport.rx_frames = '0;
    rare_transport.rx_bytes  = '0;
    rare_transport.send_wqes = '0;
    rare_host                    = host_q;
    rare_host.doorbell.delivered = '0;
    rare_host.cq.written         = '0;
  end

  prim_clock_gate u_common_gate (
    .clk_i, .rst_ni, .clk_o(common_clk),
    .enable_i(!idle_o)
  );

  prim_clock_gate u_rare_gate (
    .clk_i, .rst_ni, .clk_o(rare_clk),
    .enable_i(rare_transport != '0 || rare_host != '0)
  );

  always_ff @(posedge common_clk) begin
    transport_q <= rst_ni ? pulses : '0;
    host_q      <= rst_ni ? host_i : '0;
  end

  `define COUNT(name, clock, amount) \
    logic [63:0] count_``name; \
    assign counts[nic_regs_pkg::Counters``name``Offset/8-First] = count_``name; \
    always_ff @(posedge clock) count_``name <= rst_ni ? count_``name + 64'(amount) : '0;

  `COUNT(TxFrames, common_clk, transport_q.tx_frames)
  `COUNT(TxBytes, common_clk, transport_q.tx_bytes)
  `COUNT(TxMulticast, rare_clk, transport_q.tx_multicast)
  `COUNT(RxFrames, common_clk, transport_q.rx_frames)
  `COUNT(RxBytes, common_clk, transport_q.rx_bytes)
  `COUNT(RxMulticast, rare_clk, transport_q.rx_multicast)
  `COUNT(RxMalformed, rare_clk, transport_q.rx_malformed)
  `COUNT(RxTruncated, rare_clk, transport_q.rx_truncated)
  `COUNT(RxMisaddressed, rare_clk, transport_q.rx_misaddressed)
  `COUNT(RxBadIcrc, rare_clk, transport_q.rx_bad_icrc)
  `COUNT(RxBadQp, rare_clk, transport_q.rx_bad_qp)
  `COUNT(RxBadPkey, rare_clk, transport_q.rx_bad_pkey)
  `COUNT(RxBadQkey, rare_clk, transport_q.rx_bad_qkey)
  `COUNT(RxUnreliableDrops, rare_clk, transport_q.rx_unreliable_drops)
  `COUNT(DuplicateRequests, rare_clk, transport_q.duplicate_requests)
  `COUNT(OutOfSequence, rare_clk, transport_q.out_of_sequence)
  `COUNT(StrayResponses, rare_clk, transport_q.stray_responses)
  `COUNT(SequenceNaksSent, rare_clk, transport_q.sequence_naks_sent)
  `COUNT(SequenceNaksReceived, rare_clk, transport_q.sequence_naks_received)
  `COUNT(RnrNaksSent, rare_clk, transport_q.rnr_naks_sent)
  `COUNT(RnrNaksReceived, rare_clk, transport_q.rnr_naks_received)
  `COUNT(ImpliedNaks, rare_clk, transport_q.implied_naks)
  `COUNT(AckTimeouts, rare_clk, transport_q.ack_timeouts)
  `COUNT(RetransmittedPackets, rare_clk, transport_q.retransmitted_packets)
  `COUNT(RequesterErrors, rare_clk, transport_q.requester_errors)
  `COUNT(ResponderErrors, rare_clk, transport_q.responder_errors)
  `COUNT(SendWqes, common_clk, transport_q.send_wqes)
  `COUNT(TxTlbMisses, rare_clk, transport_q.tx_tlb_misses)
  `COUNT(RxTlbMisses, rare_clk, transport_q.rx_tlb_misses)
  `COUNT(Doorbells, common_clk, host_q.doorbell.delivered)
  `COUNT(DoorbellsMalformed, rare_clk, host_q.doorbell.malformed)
  `COUNT(DoorbellsForeign, rare_clk, host_q.doorbell.foreign)
  `COUNT(EqDoorbellsIgnored, rare_clk, host_q.eq.doorbells_ignored)
  `COUNT(Cqes, common_clk, host_q.cq.written)
  `COUNT(CqesDropped, rare_clk, host_q.cq.dropped)
  `COUNT(CqErrors, rare_clk, host_q.eq.cq_errors)
  `COUNT(Eqes, rare_clk, host_q.eq.written)
  `COUNT(EqesDelayed, rare_clk, host_q.eq.delayed)
  `COUNT(EqesDropped, rare_clk, host_q.eq.dropped)
  `COUNT(Interrupts, rare_clk, host_q.eq.interrupts)
  `COUNT(PageFaults, rare_clk, host_q.page_faults)
  `COUNT(StaleResumes, rare_clk, host_q.stale_resumes)
  `COUNT(Commands, rare_clk, host_q.commands)
  `COUNT(CommandsFailed, rare_clk, host_q.commands_failed)
  `COUNT(DmaReadErrors, rare_clk, host_q.dma_read_errors)
  `COUNT(DmaWriteErrors, rare_clk, host_q.dma_write_errors)

  `undef COUNT

  logic [$clog2(Count)-1:0] wanted;

  assign wanted = read_address_i[3+:$bits(wanted)];

  always_comb begin
    read_data_o = '0;
    if (read_i && 32'(read_address_i) inside {[First:First + Count - 1]}) read_data_o = counts[wanted];
  end

  assign idle_o = pulses == '0 && host_i == '0 && transport_q == '0 && host_q == '0;
endmodule
