// Starts to read the WQE that a packet will probably need, while earlier packets are still being
// executed. The prediction assumes that those succeed and that WQEs keep their size.
// wqe_loader checks it, and reads again if it was wrong.
`include "prim_assert.svh"

module wqe_prefetch
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  output logic            busy_o,

  // Receive queue updates, from doorbells and from rx_engine.
  input  logic            doorbell_valid_i,
  input  rq_doorbell_t    doorbell_i,
  input  logic            update_i,
  input  rq_t             update_rq_i,
  input  rq_state_t       update_state_i,

  // Packets: they pass through in order, and gain a prediction.
  input  logic            in_valid_i,
  output logic            in_ready_o,
  input  rx_packet_t      in_i,
  output logic            out_valid_o,  // only while there is room
  input  logic            out_room_i,
  output rx_packet_t      out_o,
  output wqe_prediction_t prediction_o,

  // Ring reads of the predicted WQEs.
  output logic            request_valid_o,
  input  logic            request_ready_i,
  output ring_read_t      request_o
);
  typedef enum logic [1:0] {Idle, Count, Locate, Offer} state_e;

  state_e state_q;
  logic take, needs_wqe, continues;
  logic [7:0] counted, ahead;
  logic [11:0] ahead_units_q;
  position_t producer;
  rq_state_t rq;
  wqe_prediction_t prediction_q;

  assign in_ready_o = state_q == Idle;
  assign take       = in_valid_i && in_ready_o;
  assign busy_o     = state_q != Idle;

  // An XRC request needs its queue's PD even if it needs no WQE.
  always_comb begin
    prediction_o    = prediction_q;
    prediction_o.pd = rq.pd;
  end

  rq_view #(.Live(1'b0)) u_rqs (
    .clk_i, .rst_ni, .doorbell_valid_i, .doorbell_i, .update_i, .update_rq_i, .update_state_i,
    .read_i(take), .rq_i(in_i.rq), .producer_o(producer), .state_o(rq)
  );

  prim_ram #(.T(logic [7:0]), .Depth(NumRqs), .Live(1'b0)) u_counted (
    .clk_i, .rst_ni,
    .write_i(state_q == Offer && prediction_o.counted), .write_addr_i(out_o.rq),
    .write_data_i(counted + 8'd1),
    .read_i(take), .read_addr_i(in_i.rq), .data_o(counted)
  );

  // A send takes its WQE with its first packet; a read gives its WQE up with its last.
  assign needs_wqe = !out_o.refused && !out_o.untimely &&
                     (out_o.traits.send || out_o.traits.immediate ||
                      (out_o.traits.response && out_o.operation != Acknowledge));
  assign continues = out_o.traits.send && !out_o.traits.first;
  assign ahead     = counted - rq.counted;

  assign request_valid_o = state_q == Offer && prediction_o.fetched && out_room_i;
  assign out_valid_o = out_room_i && (state_q == Offer ? !prediction_o.fetched || request_ready_i
                                                       : state_q == Count && !needs_wqe);

  always_ff @(posedge clk_i) begin
    if (state_q == Count && needs_wqe) begin
      state_q       <= Locate;
      ahead_units_q <= 12'(ahead) * 12'(rq.wqe_units);
    end
    if (state_q == Locate) begin
      position_t position, next, stride;
      stride   = 27'(rq.wqe_units);
      next     = rq.consumer + 27'(ahead_units_q);
      position = next - (continues ? stride : '0);
      state_q <= Offer;
      prediction_q <= '{
        fetched: stride != '0 && !position_before(producer, next + (continues ? '0 : stride)),
        counted: out_o.traits.response ? out_o.traits.last : !continues, position: position,
        pd: '0
      };
      request_o <= '{ring: rq.ring, position: position, unit_count: 5'(rq.wqe_units)};
    end
    if (take) begin
      state_q      <= Count;
      out_o        <= in_i;
      prediction_q <= '0;
    end
    if (out_valid_o || !rst_ni) state_q <= Idle;
  end

  `ASSERT(RefusedPacketReadsNothing_A, !request_valid_o || !out_o.refused)
  `ASSERT(PredictedWqeFitsTheLoader_A, !request_valid_o || request_o.unit_count <= 5'(wqe_pkg::MaxReceiveUnits))
endmodule
