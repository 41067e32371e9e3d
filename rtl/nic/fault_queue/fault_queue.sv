// Keeps each open page fault until the fault EQ has room, formats its mlx5 event, and checks the
// token of each resume. Every side of every QP has a slot, so the transport never waits for the EQ.
//
// A token is the slot and a count of the slot's faults. A resume that comes late, twice, or after
// the QP was reset finds the slot closed or the count moved on, and does nothing.
`include "prim_assert.svh"

module fault_queue
  import nic_pkg::*;
  import host_pkg::*;
  import fault_queue_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_ni,
  output logic           idle_o,

  // Settings: the fields of fault_config, which hold still while a fault is open
  input  logic           transport_scheme_i,
  input  logic [15:0]    pages_before_i,
  input  logic [15:0]    pages_after_i,

  // Faults from the transport: one in three cycles, however full the EQ is
  input  logic           fault_valid_i,
  output logic           fault_ready_o,
  input  page_fault_t    fault_i,

  // Resumes and cancels: held until the pulse of command_done_o, beside which stale is valid
  input  logic           command_valid_i,
  input  fault_command_t command_i,
  output logic           command_done_o,
  output logic           command_stale_o,

  // Events to the EQ generator: offered only while the fault EQ has room
  input  logic           event_room_i,
  output logic           event_valid_o,
  input  logic           event_ready_i,
  output fault_event_t   event_o
);
  // ---- Choose, and read the slot ----

  slot_work_e chosen, work_q;
  fault_slot_t chosen_slot, slot_q, head;
  fault_slot_state_t state, next_state;
  /* verilator lint_off UNUSEDSIGNAL */  // the slot says the QP and the side, so the RAM need not
  page_fault_t fault;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [1:0] cancel_side_q;
  logic head_valid, queue_room, event_valid_q;
  logic advance_q;  // the second of the two cycles that work_q lasts

  always_comb begin
    chosen      = SlotNone;
    chosen_slot = head;
    if (work_q == SlotNone) begin
      if (fault_valid_i) begin
        chosen      = SlotOpen;
        chosen_slot = {fault_i.qp, fault_i.side};
      end else if (command_valid_i) begin
        chosen      = SlotClose;
        chosen_slot = command_i.cancel ? {command_i.qp, cancel_side_q} : fault_slot_t'(command_i.token);
      end else if (head_valid && event_room_i && !event_valid_q) begin
        chosen = SlotReport;
      end
    end
  end

  assign fault_ready_o = work_q == SlotNone;

  prim_ram #(.T(fault_slot_state_t), .Depth(4 * NumQps), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance_q), .write_addr_i(slot_q), .write_data_i(next_state),
    .read_i(chosen != SlotNone), .read_addr_i(chosen_slot), .data_o(state)
  );

  prim_ram #(.T(page_fault_t), .Depth(4 * NumQps), .Clear(1'b0), .Live(1'b0)) u_faults (
    .clk_i, .rst_ni,
    .write_i(chosen == SlotOpen), .write_addr_i(chosen_slot), .write_data_i(fault_i),
    .read_i(chosen == SlotReport), .read_addr_i(head), .data_o(fault)
  );

  prim_fifo #(.T(fault_slot_t), .Depth(4 * NumQps)) u_queue (
    .clk_i, .rst_ni,
    .in_valid_i(advance_q && work_q == SlotOpen && !state.queued), .in_ready_o(queue_room),
    .in_i(slot_q),
    .out_valid_o(head_valid), .out_ready_i(chosen == SlotReport), .out_o(head)
  );

  // ---- Update it ----

  logic [47:0] token;

  assign token = transport_scheme_i
      ? 48'(24'({state.generation, slot_q}))
      : 48'(fault_token_t'{generation: state.generation, qp: 30'(slot_q.qp), side: slot_q.side,
                           default: '0});

  assign command_done_o = advance_q && work_q == SlotClose && (!command_i.cancel || cancel_side_q == '1);

  always_comb begin
    next_state = state;
    unique case (work_q)
      SlotOpen:   next_state = '{open: 1'b1, queued: 1'b1, generation: state.generation + 1'b1};
      SlotClose:  if (command_i.cancel || !command_stale_o) next_state.open = 1'b0;
      SlotReport: next_state.queued = 1'b0;
      SlotNone:   ;
    endcase
  end

  // A receive buffer may be far longer than the message, so only the packet in hand is demanded.
  function automatic logic [19:0] demanded_pages();
    logic [31:0] bytes;
    bytes = fault.length;
    if (slot_q.side == FaultIncoming && fault.in_wqe && 32'(fault.packet_length) < bytes) begin
      bytes = 32'(fault.packet_length);
    end
    return bytes == '0 ? 20'd1 : 20'((33'(bytes) + 33'(fault.va[11:0]) + 33'hfff) >> 12);
  endfunction

  function automatic fault_event_t format_event();
    fault_eqe_details_t details;
    details = '0;
    if (!transport_scheme_i) begin
      details.memory.last         = 1'b1;
      details.memory.pages_after  = pages_after_i;
      details.memory.pages_before = pages_before_i;
      details.memory.token        = token;
      details.memory.pages        = demanded_pages();
      details.memory.key          = fault.key;
      details.memory.address      = fault.va & ~addr_t'('hfff);
      return '{subtype: FaultMemory, data: details};
    end
    if (fault.in_wqe) begin
      automatic logic requester = slot_q.side inside {FaultGather, FaultResponse};
      automatic logic in_srq = !requester && fault.shared;
      details.wqe.bytes_committed = fault.committed;
      details.wqe.position        = 32'(fault.wqe);
      details.wqe.packet_length   = 16'(fault.packet_length);
      details.wqe.token           = 32'(token);
      details.wqe.requester       = requester;
      details.wqe.write           = slot_q.side != FaultGather && !in_srq;
      details.wqe.queue           = in_srq ? 24'({fault.srq, RqShared}) : qpn_of(slot_q.qp);
      return '{subtype: FaultWqe, data: details};
    end
    details.rdma.bytes_committed = fault.committed;
    details.rdma.key             = fault.key;
    details.rdma.packet_length   = 16'(fault.packet_length);
    details.rdma.length          = fault.length + fault.committed;
    details.rdma.address         = fault.va - 64'(fault.committed);
    details.rdma.is_rdma         = 1'b1;
    details.rdma.write           = fault.write;
    details.rdma.token           = 24'(token);
    return '{subtype: FaultRdma, data: details};
  endfunction

  always_ff @(posedge clk_i) begin
    advance_q <= work_q != SlotNone && !advance_q;
    if (work_q == SlotNone || advance_q) work_q <= chosen;
    if (work_q == SlotClose) command_stale_o <= !state.open || token != command_i.token;
    if (chosen != SlotNone) slot_q <= chosen_slot;
    if (advance_q && work_q == SlotClose && command_i.cancel) cancel_side_q <= cancel_side_q + 1'b1;

    if (event_valid_o && event_ready_i) event_valid_q <= 1'b0;
    if (advance_q && work_q == SlotReport && state.open) begin
      event_valid_q <= 1'b1;
      event_o       <= format_event();
    end

    if (!rst_ni) begin
      work_q        <= SlotNone;
      advance_q     <= 1'b0;
      cancel_side_q <= '0;
      event_valid_q <= 1'b0;
    end
  end

  assign event_valid_o = event_valid_q && event_room_i;
  assign idle_o        = chosen == SlotNone && work_q == SlotNone && !event_valid_o;

  `ASSERT(QueueHoldsEverySlot_A, work_q != SlotOpen || state.queued || queue_room)
  `ASSERT(ReportedSlotWasQueued_A, !(advance_q && work_q == SlotReport) || state.queued)
  `ASSERT(EventIsNotReplaced_A, !(advance_q && work_q == SlotReport && event_valid_q))
  `ASSERT(CommandIsHeld_A, work_q != SlotClose || command_valid_i)
  `COVER(CancelledWhileQueued_C, work_q == SlotReport && !state.open)
  `COVER(StaleResume_C, command_done_o && !command_i.cancel && command_stale_o)
endmodule
