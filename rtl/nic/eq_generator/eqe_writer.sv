// Keeps each EQ's ring, indices and arming, writes an EQE every four cycles, and asks for the
// interrupt once the EQE is in memory. EQ 1 has mlx5's 64-byte entries, the others GDMA's 16-byte.
`include "prim_assert.svh"

module eqe_writer
  import nic_pkg::*;
  import host_pkg::*;
#(
  parameter int InFlight = 32
) (
  input  logic              clk_i,
  input  logic              rst_ni,
  output logic              idle_o,
  output logic [NumEqs-1:0] live_o,
  output logic [NumEqs-1:0] room_o,  // also for an EQ that does not exist, which drops its events

  // Only for an EQ that has room.
  input  logic              event_valid_i,
  output logic              event_ready_o,
  input  eq_event_t         event_i,
  input  logic              fault_valid_i,
  output logic              fault_ready_o,
  input  fault_event_t      fault_i,

  input  logic              doorbell_valid_i,
  output logic              doorbell_ready_o,
  input  eq_doorbell_t      doorbell_i,
  input  logic              command_valid_i,
  output logic              command_ready_o,
  input  eq_command_t       command_i,
  output logic              command_done_o,  // earlier EQEs are in memory

  output logic              write_valid_o,
  input  logic              write_ready_i,
  output dma_write_t        write_o,
  input  logic              write_done_i,

  output logic              interrupt_valid_o,
  output vector_t           interrupt_o,
  output logic              dropped_o,
  output logic              doorbell_ignored_o
);

  typedef struct packed {
    entry_ring_t ring;
    vector_t     msix_vector;
    logic        armed;
    index_t      producer;  // bits above the eighth lap mean nothing
    index_t      unread;    // at most the ring's size
  } eq_state_t;

  typedef enum logic [2:0] {None, Event, Fault, Doorbell, Command} work_e;

  // What to do once the EQEs up to here are in memory.
  typedef struct packed {
    logic    stored;
    logic    announce;
    vector_t msix_vector;
    logic    command;
  } follow_up_t;

  // ---- Choose, and read the EQ ----

  work_e chosen, work_q;
  eq_t chosen_eq, eq_q;
  eq_state_t state, next_state;
  logic accept, measured_q, follow_up_room;

  always_comb begin
    if (doorbell_valid_i)     {chosen, chosen_eq} = {Doorbell, doorbell_i.eq};
    else if (command_valid_i) {chosen, chosen_eq} = {Command, command_i.eq};
    else if (fault_valid_i)   {chosen, chosen_eq} = {Fault, FaultEq};
    else if (event_valid_i)   {chosen, chosen_eq} = {Event, event_i.eq};
    else                      {chosen, chosen_eq} = {None, event_i.eq};
  end

  assign accept           = work_q == None && !write_valid_o && follow_up_room;
  assign doorbell_ready_o = accept;
  assign command_ready_o  = accept && chosen == Command;
  assign fault_ready_o    = accept && chosen == Fault;
  assign event_ready_o    = accept && !(doorbell_valid_i || command_valid_i || fault_valid_i);

  prim_ram #(.T(eq_state_t), .Depth(NumEqs), .Clear(1'b0), .Live(1'b0)) u_states (
    .clk_i, .rst_ni,
    .write_i(measured_q), .write_addr_i(eq_q), .write_data_i(next_state),
    .read_i(accept), .read_addr_i(chosen_eq), .data_o(state)
  );

  // ---- Update it ----

  index_t consumer_q;
  logic arm_q;
  logic [3:0] subtype_q;
  event_type_e kind_q;
  resource_t resource_q;
  follow_up_t follow_up;
  index_t left_q, slot_q, entries_q;
  logic [2:0] lap_q;
  logic live_q, ignored;

  always_comb begin
    next_state = state;
    follow_up  = '{msix_vector: state.msix_vector, default: '0};
    ignored    = 1'b0;
    if (measured_q) unique case (work_q)
      Event, Fault: if (live_q) begin
        follow_up.stored    = 1'b1;
        follow_up.announce  = state.armed;
        next_state.armed    = 1'b0;
        next_state.producer = state.producer + 1'b1;
        next_state.unread   = left_q;
      end
      Doorbell: begin
        ignored = !live_q || left_q > state.unread;
        if (!ignored) begin
          next_state.unread = left_q;
          if (arm_q) begin
            next_state.armed   = left_q == '0;
            follow_up.announce = left_q != '0;
          end
        end
      end
      Command: begin
        follow_up.command = 1'b1;
        next_state = '{ring: command_i.ring, msix_vector: command_i.msix_vector, armed: 1'b1,
                       producer: entries_of(command_i.ring.log_entries), unread: '0};
      end
      default: ;
    endcase
  end

  always_ff @(posedge clk_i) begin
    measured_q <= work_q != None && !measured_q;
    if (work_q != None) begin
      live_q    <= live_o[eq_q];
      entries_q <= entries_of(state.ring.log_entries);
      slot_q    <= slot_of(state.producer, state.ring.log_entries);
      lap_q     <= lap_of(state.producer, state.ring.log_entries);
      left_q    <= work_q == Doorbell ? wrap_index(state.producer - consumer_q, state.ring.log_entries)
                                      : state.unread + 1'b1;
    end
    if (measured_q) work_q <= None;
    if (accept && chosen != None) begin
      work_q     <= chosen;
      eq_q       <= chosen_eq;
      consumer_q <= doorbell_i.consumer;
      arm_q      <= doorbell_i.arm;
      kind_q     <= event_i.kind;
      subtype_q  <= event_i.subtype;
      resource_q <= event_i.resource;
    end

    // A fault's bytes go straight into the idle write register, and get their place later.
    if (fault_ready_o) begin
      write_o.data <= 512'({6'd0, fault_i.subtype, 8'd0, Mlx5PageFault, 8'd0});
      for (int i = 0; i < 28; i++) write_o.data[8*(32+i)+:8] <= fault_i.data[8*(27-i)+:8];
    end
    if (write_ready_i) write_valid_o <= 1'b0;
    if (follow_up.stored) begin
      write_valid_o     <= 1'b1;
      write_o.line      <= {state.ring.page, 6'd0} + (work_q == Fault ? 58'(slot_q) : 58'(slot_q) >> 2);
      write_o.last_beat <= '0;
      write_o.relaxed   <= 1'b0;
      if (work_q == Fault) begin
        write_o.strobe     <= '1;
        write_o.data[8*63] <= !lap_q[0];
      end else begin
        write_o.strobe <= 64'hffff << {slot_q[1:0], 4'd0};
        write_o.data   <= {4{lap_q, 17'd0, subtype_q, kind_q, 64'd0, 32'(resource_q)}};
      end
    end

    if (follow_up.command) begin
      live_o[eq_q] <= command_i.create;
      room_o[eq_q] <= 1'b1;
    end else if (measured_q && live_q && !ignored) begin
      room_o[eq_q] <= left_q != entries_q;
    end
    dropped_o          <= measured_q && work_q inside {Event, Fault} && !live_q;
    doorbell_ignored_o <= ignored;

    if (!rst_ni) begin
      work_q             <= None;
      measured_q            <= 1'b0;
      write_valid_o      <= 1'b0;
      live_o             <= '0;
      room_o             <= '1;
      dropped_o          <= 1'b0;
      doorbell_ignored_o <= 1'b0;
    end
  end

  // ---- Wait for memory ----

  follow_up_t oldest;
  logic oldest_valid, retire;
  logic [$clog2(InFlight):0] responses_q;

  prim_fifo #(.T(follow_up_t), .Depth(InFlight)) u_follow_ups (
    .clk_i, .rst_ni,
    .in_valid_i(follow_up.stored || follow_up.announce || follow_up.command),
    .in_ready_o(follow_up_room), .in_i(follow_up),
    .out_valid_o(oldest_valid), .out_ready_i(retire), .out_o(oldest)
  );

  assign retire            = oldest_valid && (!oldest.stored || responses_q != '0);
  assign interrupt_valid_o = retire && oldest.announce;
  assign interrupt_o       = oldest.msix_vector;
  assign command_done_o    = retire && oldest.command;

  always_ff @(posedge clk_i) begin
    responses_q <= responses_q + $bits(responses_q)'(write_done_i) -
                   $bits(responses_q)'(retire && oldest.stored);
    if (!rst_ni) responses_q <= '0;
  end

  assign idle_o = chosen == None && work_q == None &&
                  !(oldest_valid || dropped_o || doorbell_ignored_o);

  `ASSERT(NeverOverwrites_A, !follow_up.stored || state.unread < entries_q)
  `ASSERT(ResponseWasExpected_A, !write_done_i || oldest_valid)
  `COVER(ArmFindsEntries_C, work_q == Doorbell && follow_up.announce)
  `COVER(Full_C, room_o != '1)
endmodule
