// A FIFO, an arbiter, a RAM and a merge, side by side.
module prim_bench_top (
  input  logic        clk_i, rst_ni,

  // prim_fifo
  input  logic        in_valid_i, out_ready_i,
  output logic        in_ready_o, out_valid_o,
  input  logic [15:0] in_i,
  output logic [15:0] out_o,

  // prim_arbiter
  input  logic [4:0]  request_i,
  input  logic        advance_i,
  output logic        valid_o,
  output logic [2:0]  index_o,

  // prim_ram
  input  logic        write_i, read_i,
  input  logic [2:0]  write_addr_i, read_addr_i,
  input  logic [15:0] write_data_i,
  output logic [15:0] data_o,

  // prim_merge
  input  logic [2:0]  merge_valid_i,
  output logic [2:0]  merge_ready_o,
  input  logic [15:0] merge_i[3],
  output logic        merged_valid_o,
  output logic [15:0] merged_o
);
  prim_fifo #(.T(logic [15:0]), .Depth(4)) u_fifo (.*);
  prim_arbiter #(.Inputs(5)) u_arbiter (.*);
  prim_ram #(.T(logic [15:0]), .Depth(8)) u_ram (.*);
  prim_merge #(.T(logic [15:0]), .Inputs(3)) u_merge (
    .clk_i, .rst_ni, .in_valid_i(merge_valid_i), .in_ready_o(merge_ready_o), .in_i(merge_i),
    .out_valid_o(merged_valid_o), .out_ready_i, .out_o(merged_o)
  );
endmodule
