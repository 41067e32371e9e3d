// Each event becomes one EQE, in order, in a free slot with the right owner. An armed EQ with
// entries asks for exactly one interrupt, after they are in memory.
`include "proof.svh"

module eqe_writer_proof
  import nic_pkg::*;
  import host_pkg::*;
  import eq_generator_pkg::*;
(
  input logic         clk_i, offer_i, ring_i, respond_i, write_ready_i, tag_i, any_i,
  input eq_t          eq_i,
  input eq_doorbell_t doorbell_i
);
  localparam int Entries = 2;

  `PROOF_START(10)
  `ANY_CONSTANT(eq_t, watched, any_i)
  logic idle_o, event_valid_i, event_ready_o, fault_valid_i, fault_ready_o, dropped_o;
  logic doorbell_valid_i, doorbell_ready_o, doorbell_ignored_o, command_ready_o, command_done_o;
  logic write_valid_o, write_done_i, interrupt_valid_o;
  logic [NumEqs-1:0] live_o, room_o;
  eq_event_t event_i;
  fault_event_t fault_i;
  dma_write_t write_o;
  vector_t interrupt_o;

  // Both EQs are created first, each on the page and vector of its own number.
  logic [1:0] offered_q, created_q, in_flight_q;
  eq_command_t command_i;

  assign command_i = '{create: 1'b1, eq: created_q[0], msix_vector: vector_t'(created_q[0]),
                       ring: '{page: 52'(created_q[0]), log_entries: 5'($clog2(Entries))}};
  assign event_valid_i    = running && offer_i && eq_i != FaultEq && room_o[eq_i];
  assign fault_valid_i    = running && offer_i && eq_i == FaultEq && room_o[eq_i];
  assign doorbell_valid_i = running && ring_i;
  assign write_done_i     = respond_i && in_flight_q != '0;
  assign event_i          = '{eq: eq_i, kind: EventTest, subtype: '0, resource: resource_t'(tag_i)};
  assign fault_i          = '{subtype: FaultMemory, data: fault_eqe_memory_t'{last: tag_i, default: '0}};

  eqe_writer #(.InFlight(2)) u_writer (.command_valid_i(!running && created_q != 2 && offered_q == created_q), .*);

  // The watched EQ as software would work it out. It changes in the same cycle as the writer's table.
  logic [3:0] producer_q, consumer_q, rung_q, unread, left;
  logic armed_q, storing_q, ringing_q, arming_q, tag_q, stores, rings, asks, announced, due_q;
  logic [1:0] pending_q, unlanded_q, awaited_q;
  logic [4:0] expected_q, written;  // tag, owner, slot
  eqe_t eqe;
  fault_eqe_t fault_eqe;

  assign unread    = producer_q - consumer_q;
  assign left      = producer_q - rung_q;
  assign stores    = u_writer.update_q && storing_q;
  assign rings     = u_writer.update_q && ringing_q && left <= unread;
  assign asks      = stores && armed_q || rings && arming_q && left != 0;
  assign announced = interrupt_valid_o && interrupt_o == vector_t'(watched);
  assign eqe       = eqe_t'(write_o.data);
  assign fault_eqe = beat_of_fault(write_o.data);  // swapping the bytes undoes itself
  assign written   = watched == FaultEq
      ? {fault_eqe.details.memory.last, 2'b00, fault_eqe.owner, write_o.line[0]}
      : {1'(eqe.resource), eqe.owner, write_o.strobe[16]};

  logic taken;
  assign taken = event_valid_i && event_ready_o || fault_ready_o;

  always_ff @(posedge clk_i) begin
    offered_q   <= offered_q + 2'(command_ready_o);
    created_q   <= created_q + 2'(command_done_o);
    in_flight_q <= in_flight_q + 2'(write_valid_o && write_ready_i) - 2'(write_done_i);
    unlanded_q  <= unlanded_q + 2'(taken) - 2'(write_done_i);
    pending_q   <= pending_q + 2'(asks) - 2'(announced);
    if (u_writer.update_q) {storing_q, ringing_q} <= '0;
    if (taken && eq_i == watched) {storing_q, tag_q} <= {1'b1, tag_i};
    if (doorbell_valid_i && doorbell_ready_o && doorbell_i.eq == watched) begin
      {ringing_q, arming_q, rung_q} <= {1'b1, doorbell_i.arm, 4'(doorbell_i.consumer)};
    end

    if (write_ready_i) due_q <= 1'b0;
    if (stores) begin
      producer_q <= producer_q + 1'b1;
      due_q      <= 1'b1;
      expected_q <= {tag_q, watched == FaultEq ? {2'b00, !producer_q[1]} : producer_q[3:1], producer_q[0]};
    end
    if (rings) consumer_q <= rung_q;
    if (rings && arming_q) armed_q <= 1'b1;
    if (asks) armed_q <= 1'b0;
    // The writes that the oldest pending interrupt must wait for.
    if (write_done_i && awaited_q != 0) awaited_q <= awaited_q - 1'b1;
    if (asks && pending_q == 0) awaited_q <= unlanded_q - 2'(write_done_i);
    if (!rst_ni) begin
      {offered_q, created_q, in_flight_q, unlanded_q, awaited_q, pending_q} <= '0;
      {storing_q, ringing_q, due_q} <= '0;
      {producer_q, consumer_q, armed_q} <= {{2{4'(Entries)}}, 1'b1};
    end
  end

  `COUNT_CALM(!offer_i && !ring_i && write_ready_i && respond_i)
  `ASSERT(OneAtATime_A, !(taken && (storing_q || ringing_q || due_q)))
  `ASSERT(WritesExactlyWhenDue_A, (write_valid_o && write_o.line[6] == watched) == due_q)
  `ASSERT(RightSlotAndOwner_A, !due_q || written == expected_q)
  `ASSERT(NeverPassesTheConsumer_A, unread <= Entries)
  `ASSERT(RoomIsOffered_A, room_o[watched] == (unread < Entries))
  `ASSERT(InterruptIsPendingAndFollowsItsEqe_A, !announced || (pending_q != 0 && awaited_q == 0))
  `ASSERT(IdleHoldsNothing_A, !idle_o || !(storing_q || due_q || pending_q != 0))
  `ASSERT(Drains_A, calm_q < 9 || !(storing_q || due_q || pending_q != 0))
  `COVER(SecondLap_C, due_q && producer_q > 2 * Entries)
  `COVER(ArmFindsEntries_C, rings && asks && consumer_q != Entries)

  // ---- Invariants ----

  logic [2:0] stored, pending, stored_until_pending;
  logic commands;

  always_comb begin
    in_flight_t item;
    {stored, pending, stored_until_pending, commands} = '0;
    for (int i = 0; i < 2; i++) begin
      item = `ITEM(u_writer.u_in_flight, i);
      if (i < `COUNT(u_writer.u_in_flight)) begin
        stored += 3'(item.has_eqe);
        if (pending == 0) stored_until_pending = stored;
        pending  += 3'(item.raise_interrupt && item.msix_vector == vector_t'(watched));
        commands |= item.end_command;
      end
    end
  end

  for (genvar eq = 0; eq < NumEqs; eq++) begin : gen_eq
    eq_state_t entry;
    assign entry = u_writer.u_states.entries[eq];
    `INVARIANT(Created_A, live_o[eq] && entry.msix_vector == vector_t'(eq) &&
                          entry.ring == entry_ring_t'{page: 52'(eq), log_entries: 5'd1})
    `INVARIANT(Room_A, entry.unread <= Entries && room_o[eq] == (entry.unread < Entries))
    `INVARIANT(SameEq_A, eq != watched ||
                         {entry.armed, entry.producer, entry.unread} == {armed_q, producer_q, unread})
  end

  `INVARIANT(Working_A, u_writer.work_q <= WorkDoorbell && (u_writer.work_q != WorkNone || !(storing_q || ringing_q)))
  `INVARIANT(InFlight_A, `COUNT(u_writer.u_in_flight) <= 2 && !commands &&
                         pending == 3'(pending_q) &&
                         stored == 3'(write_valid_o) + 3'(in_flight_q) + 3'(u_writer.responses_q))
  `INVARIANT(Unlanded_A, 3'(unlanded_q) ==
                         3'(u_writer.work_q inside {WorkEvent, WorkFault}) + 3'(write_valid_o) + 3'(in_flight_q))
  `INVARIANT(Awaited_A, awaited_q == 0 ||
                        (pending != 0 &&
                         3'(awaited_q) + 3'(u_writer.responses_q) == stored_until_pending))
endmodule
