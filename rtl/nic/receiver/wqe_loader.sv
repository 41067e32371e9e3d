// Holds the receive or scatter WQE of the packet being executed. A prefetched one is always taken
// in; if it is not the one wanted, or not all of it, the ring is read again.
`include "prim_assert.svh"

module wqe_loader
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,

  // The packet's prediction. A prefetched WQE is taken in while busy_o.
  input  logic            begin_i,  // a new packet, with this prediction
  input  wqe_prediction_t prediction_i,
  output logic            busy_o,

  // The WQE that the placer wants. Its position is known from the second cycle after begin_i.
  input  logic            want_i,   // held until done_o
  input  ring_t           ring_i,
  input  position_t       position_i,
  input  position_t       producer_i,
  output logic            done_o,
  output logic            bus_error_o,
  output logic            malformed_o,
  output logic [3:0]      units_o,
  output psn_t            psn_o,
  output logic [17:0]     skip_o,  // units of the ring to pass over after it

  // Once done_o, its SGEs one by one.
  output logic            sge_valid_o,
  input  logic            sge_next_i,
  output wqe_sge_t        sge_o,

  // Prefetched units, in the order of the packets.
  input  logic            prefetched_valid_i,
  output logic            prefetched_ready_o,
  input  ring_unit_t      prefetched_i,

  // DMA reads: the WQE, after a wrong prediction.
  output logic            read_valid_o,
  input  logic            read_ready_i,
  output dma_read_t       read_o,
  input  logic            read_data_valid_i,
  input  dma_data_t       read_data_i
);
  typedef enum logic [2:0] {Settled, TakePrefetched, Request, TakeAgain, Check} state_e;

  state_e state_q;
  wqe_sge_t [1:0] slots[MaxReceiveUnits];  // the WQE, two 16-byte slots to a unit
  receive_wqe_t head_q;
  position_t position_q, posted;
  logic [3:0] loaded_q, sge_q, next_slot;
  logic [4:0] wanted_q;
  logic reread_q, error_q, request_ready, again_valid, unit_valid;
  ring_unit_t again, unit;

  ring_reader u_reader (
    .clk_i, .rst_ni,
    .request_valid_i(state_q == Request), .request_ready_o(request_ready),
    .request_i({ring_i, position_i, wanted_q}),
    .unit_valid_o(again_valid), .unit_ready_i(1'b1), .unit_o(again),
    .read_valid_o, .read_ready_i, .read_o, .read_data_valid_i, .read_data_i
  );

  assign prefetched_ready_o = state_q == TakePrefetched;
  assign unit_valid         = state_q == TakePrefetched ? prefetched_valid_i : again_valid;
  assign unit               = state_q == TakePrefetched ? prefetched_i : again;

  assign posted      = producer_i - position_i;
  assign busy_o      = state_q != Settled;
  assign bus_error_o = error_q;
  assign psn_o       = head_q.psn;
  assign skip_o      = error_q ? '0 : head_q.header.inline_length;
  assign sge_valid_o = sge_q != head_q.header.slots[3:0];
  assign next_slot   = sge_q + 4'd2;

  always_ff @(posedge clk_i) begin
    if (unit_valid) begin
      slots[loaded_q[2:0]] <= unit.data;
      if (loaded_q == '0) {sge_o, head_q} <= unit.data;
      loaded_q <= loaded_q + 4'd1;
      if (unit.error) error_q <= 1'b1;
      if (unit.last) state_q <= Check;
    end
    if (state_q == Check) begin
      logic [7:0] size;
      logic whole;
      size  = wqe_units(OobSize8, head_q.header.slots);
      whole = position_q == position_i && size <= 8'(loaded_q) && !error_q;
      state_q     <= Settled;
      done_o      <= whole || reread_q;
      malformed_o <= !whole || head_q.header.oob_size != OobSize8 || head_q.header.slots == '0;
      units_o     <= whole ? size[3:0] : 4'd1;
      sge_q       <= '0;
    end
    if (sge_next_i) begin
      sge_q <= sge_q + 4'd1;
      sge_o <= slots[next_slot[3:1]][next_slot[0]];
    end
    if (want_i && !busy_o && !done_o) begin
      state_q    <= Request;
      position_q <= position_i;
      wanted_q   <= posted < 27'(MaxReceiveUnits) && posted != '0 ? 5'(posted) : 5'(MaxReceiveUnits);
      loaded_q   <= '0;
      error_q    <= 1'b0;
      reread_q   <= 1'b1;
    end
    if (state_q == Request && request_ready) state_q <= TakeAgain;
    if (begin_i) begin
      state_q    <= prediction_i.fetched ? TakePrefetched : Settled;
      position_q <= prediction_i.position;
      loaded_q   <= '0;
      error_q    <= 1'b0;
      reread_q   <= 1'b0;
      done_o     <= 1'b0;
    end
    if (!rst_ni) state_q <= Settled;
  end

  `ASSERT(PacketWaitsForTheLoader_A, !begin_i || !busy_o)
  `ASSERT(WqeFitsItsBuffer_A, !unit_valid || loaded_q < 4'(MaxReceiveUnits))
  `ASSERT(WqeIsTheOneWanted_A, !(want_i && done_o) || (!busy_o && position_q == position_i))
  `ASSERT(OnlyItsSgesAreRead_A, !sge_next_i || (done_o && sge_valid_o))
endmodule
