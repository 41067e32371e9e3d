// Queues what ntb_window has decoded, and checks each packet as it is about to leave, against its
// target's state at that time. A refused write gets no target, and a refused read is turned round
// as Unsupported Request.
`include "prim_assert.svh"

module ntb_access_check
  import ntb_pkg::*;
  import ntb_window_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic     clk_i,
  input  logic     rst_ni,

  // State of the ports: it counts as it is at next_i
  input  logic     completion_enable_i,
  input  ports_t   link_up_i,
  input  ports_t   bus_master_i,

  // Decoded headers: there is always room, as each packet has a beat in the queue of ntb_ingress
  input  logic     valid_i,
  input  decoded_t decoded_i,
  input  addr_t    address_i,

  // Checked headers: each comes a cycle after next_i, and holds until the next
  output logic     valid_o,
  input  logic     next_i,
  output ports_t   target_o,  // one-hot, or none
  output header_t  header_o,

  // Refusals: a pulse for each
  output logic     refused_o,
  output refusal_t refusal_o
);
  /* verilator tracing_off */
  decoded_t queue[QueueDepth];
  addr_t addresses[QueueDepth];
  /* verilator tracing_on */
  slot_t write_q, read_q;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic [3:0] refusal_reason(decoded_t decoded, ports_t target);
    if (!decoded.windowed) return decoded.reason;
    if (!link_up_i[Index]) return RefusalLinkDown;
    if (decoded.reason != RefusalNone) return decoded.reason;
    if (!decoded.mapped) return RefusalNoMapping;
    if (target == '0 || target[Index]) return RefusalBadTarget;
    if ((link_up_i & target) == '0) return RefusalLinkDown;
    if ((bus_master_i & target) == '0) return RefusalNoBusMaster;
    return is_read(decoded.kind) && !completion_enable_i ? RefusalNoCompletion : RefusalNone;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  assign valid_o = write_q != read_q;

  always_ff @(posedge clk_i) begin
    refused_o <= 1'b0;
    if (next_i) begin
      automatic decoded_t decoded = queue[read_q];
      automatic ports_t target = ports_t'(1) << decoded.partition;
      automatic logic [3:0] reason = refusal_reason(decoded, target);
      automatic logic refused = reason != RefusalNone;
      refused_o <= refused;
      refusal_o <= '{reason: reason, read: is_read(decoded.kind), window: decoded.window};
      target_o  <= refused ? ports_t'(is_read(decoded.kind)) << Index : target;
      header_o  <= '{kind: refused ? Unsupported : decoded.kind, loopback: decoded.loopback,
                     address: addresses[read_q]};
      read_q    <= read_q + 1'b1;
    end
    if (valid_i) begin
      queue[write_q]     <= decoded_i;
      addresses[write_q] <= address_i;
      write_q            <= write_q + 1'b1;
    end
    if (!rst_ni) begin
      refused_o <= 1'b0;
      write_q   <= '0;
      read_q    <= '0;
    end
  end

  `ASSERT(QueueNeverOverflows_A, !valid_i || slot_t'(write_q + 1'b1) != read_q)
  `ASSERT(NextOnlyWhenValid_A, !next_i || valid_o)
endmodule
