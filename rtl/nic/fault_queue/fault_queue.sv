// Keeps each open page fault until the fault EQ has room, formats its mlx5 event, and checks the
// token of each resume. Every side of every QP has a slot, so the transport never waits for the EQ.
//
// A token is the slot and a count of the slot's faults. A resume that comes late, twice, or after
// the QP was reset finds the slot closed or the count moved on, and does nothing.
`include "prim_assert.svh"

module fault_queue
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_ni,
  output logic           idle_o,
  input  logic           transport_scheme_i,
  input  logic [15:0]    pages_before_i,
  input  logic [15:0]    pages_after_i,

  input  logic           fault_valid_i,
  output logic           fault_ready_o,
  input  page_fault_t    fault_i,

  input  logic           command_valid_i,  // until command_done_o
  input  fault_command_t command_i,
  output logic           command_done_o,
  output logic           command_stale_o,

  input  logic           event_room_i,
  output logic           event_valid_o,
  input  logic           event_ready_i,
  output fault_event_t   event_o
);
  localparam logic [7:0] LastEvent = 8'h80;

  typedef struct packed {
    qp_t         qp;
    fault_side_e side;
  } slot_t;

  typedef struct packed {
    logic        open;
    logic        queued;
    logic [15:0] generation;
  } slot_state_t;

  typedef enum logic [1:0] {None, Open, Close, Report} work_e;

  // ---- Choose, and read the slot ----

  work_e chosen, work_q;
  slot_t chosen_slot, slot_q, oldest;
  slot_state_t state, next_state;
  page_fault_t fault;
  logic [1:0] cancelled_q;
  logic oldest_valid, queue_room, formatted_q;
  logic advance_q;  // the second of the two cycles that work_q lasts

  always_comb begin
    chosen      = None;
    chosen_slot = oldest;
    if (work_q == None) begin
      if (fault_valid_i) begin
        chosen      = Open;
        chosen_slot = {fault_i.qp, fault_i.side};
      end else if (command_valid_i) begin
        chosen      = Close;
        chosen_slot = command_i.cancel ? {command_i.qp, cancelled_q} : slot_t'(command_i.token);
      end else if (oldest_valid && event_room_i && !formatted_q) begin
        chosen = Report;
      end
    end
  end

  assign fault_ready_o = work_q == None;

  prim_ram #(.T(slot_state_t), .Depth(4 * NumQps), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(advance_q), .write_addr_i(slot_q), .write_data_i(next_state),
    .read_i(chosen != None), .read_addr_i(chosen_slot), .data_o(state)
  );

  prim_ram #(.T(page_fault_t), .Depth(4 * NumQps), .Clear(1'b0), .Live(1'b0)) u_faults (
    .clk_i, .rst_ni,
    .write_i(chosen == Open), .write_addr_i(chosen_slot), .write_data_i(fault_i),
    .read_i(chosen == Report), .read_addr_i(oldest), .data_o(fault)
  );

  prim_fifo #(.T(slot_t), .Depth(4 * NumQps)) u_queue (
    .clk_i, .rst_ni,
    .in_valid_i(advance_q && work_q == Open && !state.queued), .in_ready_o(queue_room),
    .in_i(slot_q),
    .out_valid_o(oldest_valid), .out_ready_i(chosen == Report), .out_o(oldest)
  );

  // ---- Update it ----

  logic [47:0] token;

  assign token = transport_scheme_i ? 48'(24'({state.generation, slot_q}))
                                    : {state.generation, 32'(slot_q)};

  assign command_done_o = advance_q && work_q == Close && (!command_i.cancel || cancelled_q == '1);

  always_comb begin
    next_state = state;
    unique case (work_q)
      Open:   next_state = '{open: 1'b1, queued: 1'b1, generation: state.generation + 1'b1};
      Close:  if (command_i.cancel || !command_stale_o) next_state.open = 1'b0;
      Report: next_state.queued = 1'b0;
      None:   ;
    endcase
  end

  // A receive buffer may be far longer than the message, so only the packet in hand is demanded.
  function automatic logic [19:0] demanded_pages();
    logic [31:0] bytes;
    bytes = fault.length;
    if (fault.side == FaultIncoming && fault.in_wqe && 32'(fault.packet_length) < bytes) begin
      bytes = 32'(fault.packet_length);
    end
    return bytes == '0 ? 20'd1 : 20'((33'(bytes) + 33'(fault.va[11:0]) + 33'hfff) >> 12);
  endfunction

  // Bit 0 is the requester, bit 1 a write to memory; 0 stands for an SRQ.
  function automatic logic [31:0] wqe_queue();
    if (fault.side == FaultGather) return {8'd1, qpn_of(fault.qp)};
    if (fault.side == FaultResponse) return {8'd3, qpn_of(fault.qp)};
    return fault.shared ? {8'd0, 24'({fault.srq, RqShared})} : {8'd2, qpn_of(fault.qp)};
  endfunction

  always_ff @(posedge clk_i) begin
    advance_q <= work_q != None && !advance_q;
    if (work_q == None || advance_q) work_q <= chosen;
    if (work_q == Close) command_stale_o <= !state.open || token != command_i.token;
    if (chosen != None) slot_q <= chosen_slot;
    if (advance_q && work_q == Close && command_i.cancel) cancelled_q <= cancelled_q + 1'b1;

    if (event_valid_o && event_ready_i) formatted_q <= 1'b0;
    if (advance_q && work_q == Report && state.open) begin
      formatted_q <= 1'b1;
      if (!transport_scheme_i) begin
        event_o <= {FaultMemory, LastEvent, 8'd0, pages_after_i, pages_before_i, token,
                    demanded_pages(), 12'd0, fault.key, fault.va[63:12], 12'd0};
      end else if (fault.in_wqe) begin
        event_o <= {FaultWqe, fault.committed, 32'(fault.wqe), 32'(fault.packet_length),
                    token[31:0], 64'd0, wqe_queue()};
      end else begin
        event_o <= {FaultRdma, fault.committed, fault.key, 32'(fault.packet_length),
                    fault.length + fault.committed, fault.va - 64'(fault.committed),
                    6'd1, fault.write, 1'b0, token[23:0]};
      end
    end

    if (!rst_ni) begin
      work_q      <= None;
      advance_q   <= 1'b0;
      cancelled_q <= '0;
      formatted_q <= 1'b0;
    end
  end

  assign event_valid_o = formatted_q && event_room_i;
  assign idle_o        = chosen == None && work_q == None && !event_valid_o;

  `ASSERT(QueueHoldsEverySlot_A, work_q != Open || state.queued || queue_room)
  `COVER(CancelledWhileQueued_C, work_q == Report && !state.open)
  `COVER(StaleResume_C, command_done_o && !command_i.cancel && command_stale_o)
endmodule
