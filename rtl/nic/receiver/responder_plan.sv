// Judges a request by its headers and the responder's state, and says what memory work it needs.
// The order of the checks is the specification's: PSN, opcode sequence, permission, resources,
// length. Combinational.
module responder_plan
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  // The request and its QP's state. The job is zero without valid_i.
  input  logic             valid_i,
  input  rx_packet_t       packet_i,
  input  rx_config_t       config_i,
  input  responder_state_t state_i,
  input  read_count_t      served_i,
  output job_t             job_o
);
  traits_t t;
  reth_t reth;
  psn_t distance;
  read_count_t reads_open;
  packet_length_t mtu;
  logic in_sequence, permitted, sized;

  assign t          = packet_i.traits;
  assign reth       = packet_i.extension.reth;
  assign reads_open = state_i.reads - served_i;

  always_comb begin
    job_o       = '0;
    distance    = packet_i.psn - state_i.expected;
    mtu         = mtu_bytes(config_i.mtu);
    in_sequence = 1'b0;
    permitted   = 1'b1;
    sized       = 1'b0;
    if (valid_i) begin
      if (!t.first) in_sequence = state_i.message == (t.send ? MessageSend : MessageWrite);
      else in_sequence = (t.send || t.write || t.read || t.atomic) && state_i.message == MessageNone;
      // Without retransmission, the start of any message brings the responder back in step.
      if (config_i.service != ServiceRc && t.first) begin
        distance    = '0;
        in_sequence = 1'b1;
      end

      job_o.offset = t.first ? '0 : state_i.received;
      job_o.key    = t.first ? reth.key : state_i.key;
      job_o.va     = t.first ? reth.va : state_i.va + 64'(state_i.received);
      job_o.span   = t.first ? reth.length : state_i.length - state_i.received;
      if (t.write) begin
        permitted = config_i.access.remote_write;
        sized = t.last ? job_o.span == 32'(packet_i.length) && packet_i.length <= mtu
                       : job_o.span > 32'(mtu) && packet_i.length == mtu;
        if (job_o.span > MaxMessage) sized = 1'b0;
        if (packet_i.length != '0) job_o.place = PlaceWrite;
      end else if (t.read) begin
        permitted = config_i.access.remote_read;
        sized     = packet_i.length == '0 && reth.length <= MaxMessage;
        if (reth.length != '0) job_o.place = PlaceCheck;
      end else if (t.atomic) begin
        permitted   = config_i.access.remote_atomic;
        sized       = packet_i.length == '0;
        job_o.span  = 32'd8;
        job_o.place = PlaceAtomic;
      end else begin
        job_o.with_grh   = config_i.service == ServiceUd;
        job_o.invalidate = t.invalidate;
        job_o.key        = packet_i.extension.immdt.value;
        sized = job_o.with_grh || (t.last ? packet_i.length <= mtu && (t.first || packet_i.length != '0)
                                          : packet_i.length == mtu);
        if (packet_i.length != '0 || job_o.with_grh) job_o.place = PlaceScatter;
      end

      job_o.holds_wqe = state_i.holds_wqe;
      job_o.wqe       = state_i.wqe;
      if (distance != '0) begin
        job_o.problem = distance[23] ? ProblemDuplicate : ProblemAhead;
      end else if (!in_sequence) begin
        job_o.problem = ProblemSequence;
      end else if (!permitted) begin
        job_o.problem = ProblemNotPermitted;
      end else if ((t.read || t.atomic) && (5'(reads_open) >= config_i.max_reads ||
                                            (t.atomic && reth.va[2:0] != '0))) begin
        job_o.problem = ProblemResources;
      end else if (state_i.fault.open && config_i.service == ServiceRc) begin
        job_o.problem = ProblemFault;  // walking the table again would only delay other QPs
      end else begin
        job_o.needs_wqe = t.send || t.immediate;
        if (!sized || !packet_i.padded) job_o.problem = ProblemLength;
        else if (t.send && job_o.offset >= MaxMessage) job_o.problem = ProblemOverflow;
      end
    end
  end
endmodule
