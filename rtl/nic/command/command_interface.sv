// The command mailbox: holds the arguments, takes one command at a time through the blocks that it
// concerns, and keeps the result. It also holds the port's addresses.
`include "prim_assert.svh"

module command_interface
  import nic_pkg::*;
  import host_pkg::*;
  import command_pkg::*;
  import fault_queue_pkg::fault_command_t;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  output logic               idle_o,
  output logic               ended_o,   // a pulse for each command
  output logic               failed_o,  // with it, unless the result is ok

  // The device's state, against which a command is checked
  input  logic               tables_ready_i,
  input  logic               transport_scheme_i,
  input  logic               backlog_almost_full_i,
  input  logic [NumEqs-1:0]  eq_live_i,

  // Register accesses: one cycle each. The data is zero unless the register is the mailbox's
  input  logic               access_valid_i,
  input  mmio_t              access_i,
  output logic [63:0]        read_data_o,

  // Transport commands: held until the pulse of done, beside which the reply is valid
  output logic               transport_valid_o,
  output transport_command_t transport_o,
  input  logic               transport_done_i,
  input  transport_reply_t   transport_reply_i,

  // CQ commands: offered until ready, and held until the pulse of done
  output logic               cq_valid_o,
  input  logic               cq_ready_i,
  output cq_command_t        cq_o,
  input  logic               cq_done_i,
  input  cq_reply_t          cq_reply_i,

  // EQ commands: likewise
  output logic               eq_valid_o,
  input  logic               eq_ready_i,
  output eq_command_t        eq_o,
  input  logic               eq_done_i,

  // Fault resumes and cancels: held until the pulse of done
  output logic               fault_valid_o,
  output fault_command_t     fault_o,
  input  logic               fault_done_i,
  input  logic               fault_stale_i,

  // Pulses: a doorbell owner, and the command declare_fatal
  output logic               owner_valid_o,
  output owner_t             owner_o,
  output logic               declare_fatal_o,

  // The port: its addresses and state, and an event for each change
  output port_t              port_o,
  output logic               port_up_o,
  output logic               port_event_valid_o,
  input  logic               port_event_ready_i,
  output logic [3:0]         port_event_o
);
  localparam int Arguments = nic_regs_pkg::ArgumentCount;

  step_e step_q;
  logic [63:0] arguments_q[Arguments];
  logic [7:0] opcode_q;
  logic [23:0] index_q;
  logic [63:0] reply_q;
  result_t decode_result, result_q;
  logic overlapped_q;
  port_changes_t port_changes_q;

  command_decoder u_decoder (
    .clk_i, .decode_i(step_q == Decode), .opcode_i(opcode_q), .index_i(index_q),
    .arguments_i(arguments_q), .tables_ready_i, .transport_scheme_i,
    .backlog_almost_full_i, .eq_live_i,
    .result_o(decode_result), .transport_o, .cq_o, .eq_o, .fault_o, .owner_o
  );

  // ---- Registers ----

  int offset;
  logic is_argument, is_command, writing;
  logic [$clog2(Arguments)-1:0] argument;
  /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
  nic_regs_pkg::command_t command;
  nic_regs_pkg::set_port_link_t link;
  nic_regs_pkg::set_port_control_t port_control;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [127:0] ipv6;

  assign offset       = offset_of(access_i);
  assign is_argument  = (offset & ~(8 * Arguments - 1)) == nic_regs_pkg::ArgumentOffset;
  assign is_command   = offset == nic_regs_pkg::CommandOffset && access_i.strobe[3:0] == '1;
  assign argument     = $bits(argument)'(access_i.address);
  assign writing      = access_valid_i && access_i.write;
  assign command      = access_i.data;
  assign link         = arguments_q[(nic_regs_pkg::SetPortLinkOffset - nic_regs_pkg::ArgumentOffset) / 8];
  assign port_control = arguments_q[(nic_regs_pkg::SetPortControlOffset - nic_regs_pkg::ArgumentOffset) / 8];
  assign ipv6         = {arguments_q[(nic_regs_pkg::SetPortIpv6HighOffset - nic_regs_pkg::ArgumentOffset) / 8],
                         arguments_q[(nic_regs_pkg::SetPortIpv6LowOffset - nic_regs_pkg::ArgumentOffset) / 8]};

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      if (is_argument) read_data_o = arguments_q[argument];
      if (offset == nic_regs_pkg::ReplyOffset) read_data_o = reply_q;
      if (offset == nic_regs_pkg::CommandStatusOffset) begin
        read_data_o = nic_regs_pkg::command_status_t'{
          running: step_q != Idle,
          result: overlapped_q ? nic_regs_pkg::ResultOverlapped : result_q,
          reserved1: '0, reserved16: '0
        };
      end
    end
  end

  // ---- Steps ----

  assign transport_valid_o  = step_q == InTransport;
  assign fault_valid_o      = step_q == InFaults;
  assign cq_valid_o         = step_q == OfferCq;
  assign eq_valid_o         = step_q == OfferEq;
  assign owner_valid_o      = step_q == SetOwner;
  assign declare_fatal_o    = step_q == DeclareFatal;
  assign port_event_valid_o = step_q == PortEvents && port_changes_q != '0;
  assign port_event_o       = port_changes_q.address    ? PortAddressChange
                            : port_changes_q.pkey       ? PortPkeyChange
                            : port_changes_q.reregister ? PortReregister
                            : port_up_o                 ? PortActive : PortDown;
  assign idle_o             = step_q == Idle;
  assign ended_o            = step_q == Ended;
  assign failed_o           = ended_o && result_q != nic_regs_pkg::ResultOk;

  function automatic step_e first_step();
    unique case (opcode_q)
      nic_regs_pkg::OpcodeSetQp, nic_regs_pkg::OpcodeQueryQp, nic_regs_pkg::OpcodeSetRq,
      nic_regs_pkg::OpcodeSetRqLimit, nic_regs_pkg::OpcodeSetKey, nic_regs_pkg::OpcodeFreeKey,
      nic_regs_pkg::OpcodeInvalidate, nic_regs_pkg::OpcodeSetMulticast, nic_regs_pkg::OpcodeSetPrefix:
        return InTransport;
      nic_regs_pkg::OpcodeNop, nic_regs_pkg::OpcodeCreateCq, nic_regs_pkg::OpcodeDestroyCq,
      nic_regs_pkg::OpcodeModifyCq, nic_regs_pkg::OpcodeResizeCq, nic_regs_pkg::OpcodeQueryCq,
      nic_regs_pkg::OpcodeTestEq:
        return OfferCq;
      nic_regs_pkg::OpcodeSetQpOwner, nic_regs_pkg::OpcodeSetSrqOwner, nic_regs_pkg::OpcodeSetCqOwner:
        return SetOwner;
      nic_regs_pkg::OpcodeCreateEq, nic_regs_pkg::OpcodeDestroyEq: return OfferEq;
      nic_regs_pkg::OpcodePageFaultResume:                         return InFaults;
      nic_regs_pkg::OpcodeSetPort:                                 return PortEvents;
      nic_regs_pkg::OpcodeDeclareFatal:                            return DeclareFatal;
      default:                                                     return Ended;
    endcase
  endfunction

  always_ff @(posedge clk_i) begin
    if (writing && (is_argument || is_command)) begin
      if (step_q != Idle) begin
        overlapped_q <= 1'b1;
      end else if (is_argument) begin
        arguments_q[argument] <= merge_bytes(arguments_q[argument], access_i.data, access_i.strobe);
      end else begin
        step_q       <= Decode;
        opcode_q     <= command.opcode;
        index_q      <= command.index;
        overlapped_q <= 1'b0;
        reply_q      <= '0;
      end
    end

    unique case (step_q)
      Decode: step_q <= Dispatch;

      Dispatch: begin
        result_q <= first_step() == Ended ? nic_regs_pkg::ResultBadOpcode : decode_result;
        step_q   <= decode_result == nic_regs_pkg::ResultOk ? first_step() : Ended;
        if (decode_result == nic_regs_pkg::ResultOk && opcode_q == nic_regs_pkg::OpcodeSetPort) begin
          port_o         <= '{
            mac: link.mac, ip: port_control.ip, pkey: link.pkey, has_ipv6: port_control.ipv6,
            ipv6: ipv6, vlan: port_control.vlan, ecn_capable: 1'b0
          };
          port_up_o      <= port_control.up;
          port_changes_q <= port_control.quiet ? '0 : port_changes_t'{
            link_state: port_control.up != port_up_o, reregister: port_control.reregister,
            pkey: link.pkey != port_o.pkey,
            address: link.mac != port_o.mac || port_control.ip != port_o.ip ||
                     port_control.vlan != port_o.vlan || port_control.ipv6 != port_o.has_ipv6 ||
                     (port_control.ipv6 && ipv6 != port_o.ipv6)
          };
        end
      end

      InTransport: if (transport_done_i) begin
        step_q <= Ended;
        if (transport_o.op inside {OpSetKey, OpFreeKey} && transport_reply_i.busy) begin
          result_q <= nic_regs_pkg::ResultBusy;
        end
        if (transport_o.op inside {OpSetQp, OpQueryQp}) begin
          reply_q <= nic_regs_pkg::qp_reply_word_t'{
            state: transport_reply_i.state, draining: transport_reply_i.draining,
            send_psn: transport_reply_i.send_psn, receive_psn: transport_reply_i.receive_psn,
            reserved28: '0, reserved56: '0
          };
        end
        if (transport_o.op == OpSetQp && transport_o.set_state &&
            transport_o.state inside {QpReset, QpError}) step_q <= InFaults;
      end

      InFaults: if (fault_done_i) begin
        if (fault_o.cancel) begin
          step_q <= OfferCq;  // as a fence
        end else begin
          step_q  <= fault_stale_i ? Ended : InTransport;
          reply_q <= nic_regs_pkg::resume_reply_word_t'{stale: fault_stale_i, reserved1: '0};
        end
      end

      OfferCq: if (cq_ready_i) step_q <= InCq;

      InCq: if (cq_done_i) begin
        step_q   <= Ended;
        result_q <= cq_reply_i.result;
        if (cq_o.op inside {CqResize, CqQuery}) begin
          reply_q <= nic_regs_pkg::cq_reply_word_t'{
            count: 32'(cq_reply_i.count), failed: cq_reply_i.failed, reserved33: '0
          };
        end
      end

      OfferEq: if (eq_ready_i) step_q <= InEq;
      InEq: if (eq_done_i) step_q <= Ended;
      SetOwner, DeclareFatal: step_q <= Ended;

      PortEvents: begin
        if (port_changes_q == '0) step_q <= Ended;
        else if (port_event_ready_i) port_changes_q <= port_changes_q & (port_changes_q - 1'b1);
      end

      Ended: step_q <= Idle;
      default: ;
    endcase

    if (!rst_ni) begin
      step_q       <= Idle;
      result_q     <= nic_regs_pkg::ResultOk;
      arguments_q  <= '{default: '0};
      reply_q      <= '0;
      overlapped_q <= 1'b0;
      port_o       <= '{pkey: '1, default: '0};
      port_up_o    <= 1'b0;
    end
  end

  `ASSERT(TransportWasAsked_A, !transport_done_i || step_q == InTransport)
  `ASSERT(CqWasAsked_A, !cq_done_i || step_q == InCq)
  `ASSERT(EqWasAsked_A, !eq_done_i || step_q == InEq)
  `ASSERT(FaultQueueWasAsked_A, !fault_done_i || step_q == InFaults)
  `COVER(Overlapped_C, overlapped_q)
endmodule
