// Judges a request by its headers and the responder's state, and says what memory work it needs.
// One cycle measures the request, and the next applies the checks in the specification's order:
// PSN, opcode sequence, XRC SRQ, permission, resources, length.
`include "prim_assert.svh"

module responder_plan
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_ni,

  // The request and its QP's state, which hold still from measure_i on.
  input  logic             measure_i,
  input  rx_packet_t       packet_i,
  input  rx_config_t       config_i,
  input  responder_state_t state_i,
  input  read_count_t      served_i,

  // The plan, from the cycle after measure_i. The job is zero without valid_i.
  input  logic             valid_i,
  input  logic             bad_srq_i,  // of an XRC request
  output job_t             job_o,
  output psn_t             psns_o  // that the request takes
);
  typedef struct packed {
    logic duplicate;
    logic expected;
    logic in_sequence;
    logic permitted;
    logic no_resources;  // or the word of an atomic is not aligned
    logic persistent;
    logic faulting;
    logic empty;
    logic within_mtu;
    logic fills_mtu;
    logic fills_span;
    logic span_over_mtu;
    logic span_too_long;
  } findings_t;

  traits_t t;
  reth_t reth;
  feth_t feth;
  job_t job_q;  // but for its problem and its WQE
  findings_t found_q;

  assign t    = packet_i.traits;
  assign reth = packet_i.extension.reth;
  assign feth = packet_i.extension.flush.feth;

  function automatic logic permitted();
    if (t.write || t.atomic_write) return config_i.access.remote_write;
    if (t.read) return config_i.access.remote_read;
    if (t.atomic) return config_i.access.remote_atomic;
    return !t.flush || (feth.level <= 2'd1 && feth.placement inside {[4'd1:4'd3]} &&
                        (config_i.access.flush_global || !feth.placement[0]) &&
                        (config_i.flush_persistent || !feth.placement[1]));
  endfunction

  always_ff @(posedge clk_i) begin
    if (measure_i) begin
      job_t job;
      psn_t distance;
      read_count_t reads_open;
      packet_length_t mtu;
      logic [31:0] span;
      logic restarts;
      distance   = packet_i.psn - state_i.expected;
      reads_open = state_i.reads - served_i;
      mtu        = mtu_bytes(config_i.mtu);
      span       = t.first ? reth.length : state_i.length - state_i.received;
      // Without retransmission, the start of any message brings the responder back in step.
      restarts = config_i.service != ServiceRc && t.first;

      job        = '0;
      job.offset = t.first ? '0 : state_i.received;
      job.key    = t.first ? reth.key : state_i.key;
      job.va     = t.first ? reth.va : state_i.va + 64'(state_i.received);
      job.span   = span;
      if (t.write || t.atomic_write) begin
        if (packet_i.length != '0) job.place = PlaceWrite;
      end else if (t.flush) begin
        job.place = PlaceCheck;  // the retirer answers it only once earlier writes have landed
      end else if (t.read) begin
        if (reth.length != '0) job.place = PlaceCheck;
      end else if (t.atomic) begin
        job.span  = 32'd8;
        job.place = PlaceAtomic;
      end else begin
        job.with_grh   = config_i.service == ServiceUd;
        job.invalidate = t.invalidate;
        job.key        = packet_i.extension.immdt.value;
        if (packet_i.length != '0 || job.with_grh) job.place = PlaceScatter;
      end

      job_q  <= job;
      psns_o <= t.read ? packets_in(reth.length, config_i.mtu) : 24'd1;
      found_q <= '{
        duplicate: distance[23],
        expected: restarts || packet_i.psn == state_i.expected,
        in_sequence: t.first ? restarts || ((t.send || t.write || takes_read_slot(t)) &&
                                            state_i.message == MessageNone)
                             : state_i.message == (t.send ? MessageSend : MessageWrite),
        permitted: permitted(),
        no_resources: takes_read_slot(t) && (5'(reads_open) >= config_i.max_reads ||
                                             ((t.atomic || t.atomic_write) && reth.va[2:0] != '0)),
        persistent: t.flush && feth.placement[1],
        faulting: state_i.fault.open && config_i.service == ServiceRc,
        empty: packet_i.length == '0,
        within_mtu: packet_i.length <= mtu,
        fills_mtu: packet_i.length == mtu,
        fills_span: span == 32'(packet_i.length),
        span_over_mtu: span > 32'(mtu),
        span_too_long: span > MaxMessage
      };
    end
  end

  function automatic logic sized();
    if (t.read) return found_q.empty && !found_q.span_too_long;
    if (t.atomic || t.flush) return found_q.empty;
    if (t.atomic_write) return found_q.fills_span && packet_i.length == 13'd8;
    if (t.write) begin
      return t.last ? found_q.fills_span && found_q.within_mtu
                    : found_q.span_over_mtu && found_q.fills_mtu && !found_q.span_too_long;
    end
    return job_q.with_grh ||
           (t.last ? found_q.within_mtu && (t.first || !found_q.empty) : found_q.fills_mtu);
  endfunction

  always_comb begin
    job_o = '0;
    if (valid_i) begin
      job_o = job_q;
      if (!found_q.expected) begin
        job_o.problem = found_q.duplicate ? ProblemDuplicate : ProblemAhead;
      end else if (!found_q.in_sequence) begin
        job_o.problem = ProblemSequence;
      end else if (bad_srq_i) begin
        job_o.problem = ProblemSrq;
      end else if (!found_q.permitted) begin
        job_o.problem = ProblemNotPermitted;
      end else if (found_q.no_resources) begin
        job_o.problem = ProblemResources;
      end else if (found_q.faulting) begin
        job_o.problem = ProblemFault;  // walking the table again would only delay other QPs
      end else begin
        job_o.needs_wqe = t.send || t.immediate;
        if (!sized() || !packet_i.padded) job_o.problem = ProblemLength;
        else if (t.send && job_q.offset >= MaxMessage) job_o.problem = ProblemOverflow;
        else if (found_q.persistent) job_o.problem = ProblemRights;  // no key has that right
      end
    end
  end

  `ASSERT(WriteStaysInItsMessage_A,
          job_o.place != PlaceWrite || job_o.problem != ProblemNone || 32'(packet_i.length) <= job_o.span)
endmodule
