// Keeps each EQ's ring, indices and arming, writes an EQE every four cycles, and asks for the
// interrupt once the EQE is in memory. EQ 1 has mlx5's 64-byte entries, the others GDMA's 16-byte.
`include "prim_assert.svh"

module eqe_writer
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
#(
  parameter int InFlight = 32
) (
  input  logic              clk_i,
  input  logic              rst_ni,
  output logic              idle_o,
  output logic [NumEqs-1:0] live_o,  // the EQs that exist
  output logic [NumEqs-1:0] room_o,  // also for an EQ that does not exist, which drops its events

  // Events and page faults: only for an EQ that has room
  input  logic              event_valid_i,
  output logic              event_ready_o,
  input  eq_event_t         event_i,
  input  logic              fault_valid_i,
  output logic              fault_ready_o,
  input  fault_event_t      fault_i,

  // EQ doorbells: arms, and consumer indices
  input  logic              doorbell_valid_i,
  output logic              doorbell_ready_o,
  input  eq_doorbell_t      doorbell_i,

  // EQ commands: held until done pulses, when earlier EQEs are in memory
  input  logic              command_valid_i,
  output logic              command_ready_o,
  input  eq_command_t       command_i,
  output logic              command_done_o,

  // EQE writes: one beat each. Their responses come in order, as pulses of write_done_i
  output logic              write_valid_o,
  input  logic              write_ready_i,
  output dma_write_t        write_o,
  input  logic              write_done_i,

  // Pulses: an interrupt request, and two counters
  output logic              interrupt_valid_o,
  output vector_t           interrupt_o,
  output logic              dropped_o,
  output logic              doorbell_ignored_o
);
  // ---- Choose, and read the EQ ----

  eq_work_e chosen, work_q;
  eq_t chosen_eq, eq_q;
  eq_state_t state, next_state;
  logic accept, update_q, in_flight_room;

  always_comb begin
    if (doorbell_valid_i)     {chosen, chosen_eq} = {WorkDoorbell, doorbell_i.eq};
    else if (command_valid_i) {chosen, chosen_eq} = {WorkCommand, command_i.eq};
    else if (fault_valid_i)   {chosen, chosen_eq} = {WorkFault, FaultEq};
    else if (event_valid_i)   {chosen, chosen_eq} = {WorkEvent, event_i.eq};
    else                      {chosen, chosen_eq} = {WorkNone, event_i.eq};
  end

  assign accept           = work_q == WorkNone && !write_valid_o && in_flight_room;
  assign doorbell_ready_o = accept;
  assign command_ready_o  = accept && chosen == WorkCommand;
  assign fault_ready_o    = accept && chosen == WorkFault;
  assign event_ready_o    = accept && !(doorbell_valid_i || command_valid_i || fault_valid_i);

  prim_ram #(.T(eq_state_t), .Depth(NumEqs), .Clear(1'b0), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(update_q), .write_addr_i(eq_q), .write_data_i(next_state),
    .read_i(accept), .read_addr_i(chosen_eq), .data_o(state)
  );

  // ---- Update it ----

  index_t consumer_q;
  logic arm_q;
  logic [3:0] subtype_q;
  event_type_e kind_q;
  resource_t resource_q;
  in_flight_t in_flight;
  index_t unread_q, slot_q, entries_q;
  logic [2:0] lap_q;
  logic live_q, ignored;

  function automatic eqe_t format_eqe();
    return '{owner: lap_q, kind: kind_q, subtype: 8'(subtype_q), resource: 24'(resource_q),
             default: '0};
  endfunction

  function automatic beat_t format_fault();
    fault_eqe_t eqe;
    eqe         = '0;
    eqe.kind    = Mlx5PageFault;
    eqe.subtype = 8'(fault_i.subtype);
    eqe.details = fault_i.data;
    return beat_of_fault(eqe);
  endfunction

  // mlx5's owner is 0 on the first lap, which is lap 1 here.
  function automatic beat_t fault_owner();
    fault_eqe_t eqe;
    eqe       = '0;
    eqe.owner = !lap_q[0];
    return beat_of_fault(eqe);
  endfunction

  always_comb begin
    next_state = state;
    in_flight  = '{msix_vector: state.msix_vector, default: '0};
    ignored    = 1'b0;
    if (update_q) unique case (work_q)
      WorkEvent, WorkFault: if (live_q) begin
        in_flight.has_eqe         = 1'b1;
        in_flight.raise_interrupt = state.armed;
        next_state.armed          = 1'b0;
        next_state.producer       = state.producer + 1'b1;
        next_state.unread         = unread_q;
      end
      WorkDoorbell: begin
        ignored = !live_q || unread_q > state.unread;
        if (!ignored) begin
          next_state.unread = unread_q;
          if (arm_q) begin
            next_state.armed          = unread_q == '0;
            in_flight.raise_interrupt = unread_q != '0;
          end
        end
      end
      WorkCommand: begin
        in_flight.end_command = 1'b1;
        next_state            = '{ring: command_i.ring, msix_vector: command_i.msix_vector, armed: 1'b1,
                                  producer: entries_of(command_i.ring.log_entries), unread: '0};
      end
      default: ;
    endcase
  end

  always_ff @(posedge clk_i) begin
    update_q <= work_q != WorkNone && !update_q;
    if (work_q != WorkNone) begin
      live_q    <= live_o[eq_q];
      entries_q <= entries_of(state.ring.log_entries);
      slot_q    <= slot_of(state.producer, state.ring.log_entries);
      lap_q     <= lap_of(state.producer, state.ring.log_entries);
      unread_q  <= work_q == WorkDoorbell
                   ? wrap_index(state.producer - consumer_q, state.ring.log_entries) : state.unread + 1'b1;
    end
    if (update_q) work_q <= WorkNone;
    if (accept && chosen != WorkNone) begin
      work_q     <= chosen;
      eq_q       <= chosen_eq;
      consumer_q <= doorbell_i.consumer;
      arm_q      <= doorbell_i.arm;
      kind_q     <= event_i.kind;
      subtype_q  <= event_i.subtype;
      resource_q <= event_i.resource;
    end

    // A fault's bytes go straight into the idle write register, and get their place later.
    if (fault_ready_o) write_o.data <= format_fault();
    if (write_ready_i) write_valid_o <= 1'b0;
    if (in_flight.has_eqe) begin
      write_valid_o     <= 1'b1;
      write_o.line      <= {state.ring.page, 6'd0} +
                           (work_q == WorkFault ? 58'(slot_q) : 58'(slot_q) >> 2);
      write_o.last_beat <= '0;
      write_o.relaxed   <= 1'b0;
      if (work_q == WorkFault) begin
        write_o.strobe <= '1;
        write_o.data   <= write_o.data | fault_owner();
      end else begin
        write_o.strobe <= 64'hffff << {slot_q[1:0], 4'd0};
        write_o.data   <= {4{format_eqe()}};
      end
    end

    if (in_flight.end_command) begin
      live_o[eq_q] <= command_i.create;
      room_o[eq_q] <= 1'b1;
    end else if (update_q && live_q && !ignored) begin
      room_o[eq_q] <= unread_q != entries_q;
    end
    dropped_o          <= update_q && work_q inside {WorkEvent, WorkFault} && !live_q;
    doorbell_ignored_o <= ignored;

    if (!rst_ni) begin
      work_q             <= WorkNone;
      update_q           <= 1'b0;
      write_valid_o      <= 1'b0;
      live_o             <= '0;
      room_o             <= '1;
      dropped_o          <= 1'b0;
      doorbell_ignored_o <= 1'b0;
    end
  end

  // ---- Wait for memory ----

  in_flight_t head;
  logic head_valid, retire;
  logic [$clog2(InFlight):0] responses_q;

  prim_fifo #(.T(in_flight_t), .Depth(InFlight)) u_in_flight (
    .clk_i, .rst_ni,
    .in_valid_i(in_flight.has_eqe || in_flight.raise_interrupt || in_flight.end_command),
    .in_ready_o(in_flight_room), .in_i(in_flight),
    .out_valid_o(head_valid), .out_ready_i(retire), .out_o(head)
  );

  assign retire            = head_valid && (!head.has_eqe || responses_q != '0);
  assign interrupt_valid_o = retire && head.raise_interrupt;
  assign interrupt_o       = head.msix_vector;
  assign command_done_o    = retire && head.end_command;

  always_ff @(posedge clk_i) begin
    responses_q <= responses_q + $bits(responses_q)'(write_done_i) -
                   $bits(responses_q)'(retire && head.has_eqe);
    if (!rst_ni) responses_q <= '0;
  end

  assign idle_o = chosen == WorkNone && work_q == WorkNone &&
                  !(head_valid || dropped_o || doorbell_ignored_o);

  `ASSERT(NeverOverwrites_A, !in_flight.has_eqe || state.unread < entries_q)
  `ASSERT(ResponseWasExpected_A, !write_done_i || head_valid)
  `ASSERT(EqeIsNotReplaced_A, !(in_flight.has_eqe && write_valid_o))
  `COVER(ArmFindsEntries_C, work_q == WorkDoorbell && in_flight.raise_interrupt)
  `COVER(Full_C, room_o != '1)
endmodule
