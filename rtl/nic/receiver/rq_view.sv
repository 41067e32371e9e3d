// A copy of the receive queues' state, for one reader.
module rq_view
  import nic_pkg::*;
  import receiver_pkg::*;
#(
  parameter bit Live = 1'b1  // as prim_ram's, for state_o
) (
  input  logic         clk_i,
  input  logic         rst_ni,

  // Writes: producers from doorbells, the rest from rx_engine.
  input  logic         doorbell_valid_i,
  input  rq_doorbell_t doorbell_i,
  input  logic         update_i,
  input  rq_t          update_rq_i,
  input  rq_state_t    update_state_i,

  // The read port. Its outputs follow a cycle later.
  input  logic         read_i,
  input  rq_t          rq_i,
  output position_t    producer_o,
  output rq_state_t    state_o
);
  prim_ram #(.T(position_t), .Depth(NumRqs), .Live(1'b0)) u_producers (
    .clk_i, .rst_ni,
    .write_i(doorbell_valid_i), .write_addr_i(doorbell_i.rq), .write_data_i(doorbell_i.producer),
    .read_i, .read_addr_i(rq_i), .data_o(producer_o)
  );

  prim_ram #(.T(rq_state_t), .Depth(NumRqs), .Live(Live)) u_states (
    .clk_i, .rst_ni,
    .write_i(update_i), .write_addr_i(update_rq_i), .write_data_i(update_state_i),
    .read_i, .read_addr_i(rq_i), .data_o(state_o)
  );
endmodule
