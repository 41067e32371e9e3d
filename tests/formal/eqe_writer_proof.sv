// Each event becomes one EQE, in order, in a free slot with the right owner. An armed EQ with
// entries asks for exactly one interrupt, after they are in memory.
`include "proof.svh"

module eqe_writer_proof
  import nic_pkg::*;
  import host_pkg::*;
(
  input logic         clk_i, follow_i, offer_i, ring_i, respond_i, write_ready_i, tag_i, any_i,
  input eq_t          eq_i,
  input eq_doorbell_t doorbell_i
);
  localparam int Entries = 4;

  `PROOF_START(0)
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
  logic open;
  eq_command_t command_i;

  assign command_i = '{create: 1'b1, eq: created_q[0], msix_vector: vector_t'(created_q[0]),
                       ring: '{page: 52'(created_q[0]), log_entries: 5'($clog2(Entries))}};
  assign open             = created_q == 2;
  assign event_valid_i    = open && offer_i && eq_i != FaultEq && room_o[eq_i];
  assign fault_valid_i    = open && offer_i && eq_i == FaultEq && room_o[eq_i];
  assign doorbell_valid_i = open && ring_i;
  assign write_done_i     = respond_i && in_flight_q != '0;
  assign event_i          = '{eq: eq_i, kind: EventTest, subtype: '0, resource: resource_t'(tag_i)};
  assign fault_i          = '{subtype: FaultMemory, data: {8'(tag_i), 216'd0}};

  eqe_writer #(.InFlight(2)) u_writer (.command_valid_i(running && !open && offered_q == created_q), .*);

  index_t producer_q, consumer_q, unread, left;
  logic armed_q, stores, rings, asks, announced, arrived, interrupt_arrived;
  logic [2:0] held, owed, unlanded_q, awaited_q;

  assign unread    = producer_q - consumer_q;
  assign left      = producer_q - doorbell_i.consumer;
  assign stores    = (event_ready_o || fault_ready_o) && eq_i == watched;
  assign rings     = doorbell_valid_i && doorbell_ready_o && doorbell_i.eq == watched && left <= unread;
  assign asks      = stores && armed_q || rings && doorbell_i.arm && left != 0;
  assign announced = interrupt_valid_o && interrupt_o == vector_t'(watched);

  always_ff @(posedge clk_i) begin
    offered_q   <= offered_q + 2'(command_ready_o);
    created_q   <= created_q + 2'(command_done_o);
    in_flight_q <= in_flight_q + 2'(write_valid_o && write_ready_i) - 2'(write_done_i);
    unlanded_q  <= unlanded_q + 3'(event_ready_o || fault_ready_o) - 3'(write_done_i);
    if (stores) producer_q <= producer_q + 1'b1;
    if (rings) consumer_q <= doorbell_i.consumer;
    if (rings && doorbell_i.arm) armed_q <= 1'b1;
    if (asks) armed_q <= 1'b0;
    // The writes that the oldest owed interrupt must wait for.
    if (write_done_i && awaited_q != 0) awaited_q <= awaited_q - 1'b1;
    if (asks && owed == 0) awaited_q <= unlanded_q + 3'(stores) - 3'(write_done_i);
    if (!rst_ni) begin
      {offered_q, created_q, in_flight_q, unlanded_q, awaited_q} <= '0;
      {producer_q, consumer_q, armed_q} <= {{2{index_t'(Entries)}}, 1'b1};
    end
  end

  logic [1:0] strobed;
  assign strobed = {write_o.strobe[48] || write_o.strobe[32], write_o.strobe[48] || write_o.strobe[16]};

  order_checker #(.Width(6)) u_entries (
    .in_valid_i(stores),
    .in_i({tag_i, watched == FaultEq ? {2'b00, !producer_q[2]} : producer_q[4:2], producer_q[1:0]}),
    .out_valid_i(write_valid_o && write_ready_i && write_o.line[6] == watched),
    .out_i(watched == FaultEq ? {write_o.data[256], write_o.data[506:504], write_o.line[1:0]}
                              : {write_o.data[0], write_o.data[127:125], strobed}),
    .held_o(held), .arrived_o(arrived), .*
  );

  order_checker u_interrupts (
    .in_valid_i(asks), .in_i(1'b0), .out_valid_i(announced), .out_i(1'b0), .held_o(owed),
    .arrived_o(interrupt_arrived), .*
  );

  `COUNT_CALM(!offer_i && !ring_i && write_ready_i && respond_i)
  `ASSERT(NeverPassesTheConsumer_A, unread <= Entries)
  `ASSERT(RoomIsOffered_A, !idle_o || room_o[watched] == (unread < Entries))
  `ASSERT(InterruptFollowsItsEqe_A, !announced || awaited_q == 0)
  `ASSERT(IdleHoldsNothing_A, !idle_o || (held == 0 && owed == 0))
  `ASSERT(Drains_A, calm_q < 8 || (held == 0 && owed == 0))
  `COVER(SecondLap_C, arrived && producer_q > 2 * Entries)
  `COVER(ArmFindsEntries_C, interrupt_arrived && unread == Entries && consumer_q != Entries)
endmodule
