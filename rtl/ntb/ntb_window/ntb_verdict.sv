// Queues what ntb_window finds, and decides each packet's fate as it is about to leave, by its
// target's state at that time. The verdict comes a cycle after next_i and holds until the next. A
// refused write gets no target, and a refused read is turned round as Unsupported Request.
module ntb_verdict
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic     clk_i,
  input  logic     rst_ni,
  input  logic     completion_enable_i,
  input  ports_t   link_up_i,
  input  ports_t   bus_master_i,

  // There is always room, as each packet has a beat in the queue of ntb_ingress.
  input  logic     valid_i,
  input  finding_t finding_i,
  input  addr_t    address_i,

  output logic     valid_o,
  input  logic     next_i,
  output ports_t   target_o,  // one-hot, or none
  output header_t  header_o,
  output logic     refused_o, // a pulse
  output refusal_t refusal_o
);
  /* verilator tracing_off */
  finding_t findings[QueueDepth];
  addr_t addresses[QueueDepth];
  /* verilator tracing_on */
  slot_t write_q, read_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic [3:0] judge(finding_t finding, ports_t target);
    if (!finding.windowed) return finding.reason;
    if (!link_up_i[Index]) return RefusalLinkDown;
    if (finding.reason != RefusalNone) return finding.reason;
    if (!finding.mapped) return RefusalNoMapping;
    if (target == '0 || target[Index]) return RefusalBadTarget;
    if ((link_up_i & target) == '0) return RefusalLinkDown;
    if ((bus_master_i & target) == '0) return RefusalNoBusMaster;
    return is_read(finding.kind) && !completion_enable_i ? RefusalNoCompletion : RefusalNone;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign valid_o = write_q != read_q;

  always_ff @(posedge clk_i) begin
    refused_o <= 1'b0;
    if (next_i) begin
      automatic finding_t finding = findings[read_q];
      automatic ports_t target = ports_t'(1) << finding.partition;
      automatic logic [3:0] reason = judge(finding, target);
      automatic logic refused = reason != RefusalNone;
      refused_o <= refused;
      refusal_o <= '{reason: reason, read: is_read(finding.kind), window: finding.window};
      target_o  <= refused ? ports_t'(is_read(finding.kind)) << Index : target;
      header_o  <= '{kind: refused ? Unsupported : finding.kind, loopback: finding.loopback,
                     address: addresses[read_q]};
      read_q    <= read_q + 1'b1;
    end
    if (valid_i) begin
      findings[write_q]  <= finding_i;
      addresses[write_q] <= address_i;
      write_q            <= write_q + 1'b1;
    end
    if (!rst_ni) begin
      refused_o <= 1'b0;
      write_q   <= '0;
      read_q    <= '0;
    end
  end
endmodule
