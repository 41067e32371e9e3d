// A FIFO that is deep and wide enough for block RAM. It takes two cycles where prim_fifo takes one,
// and so needs no bypass beside the RAM.
module prim_block_fifo #(
  parameter type T     = logic,
  parameter int  Depth = 512
) (
  input  logic clk_i,
  input  logic rst_ni,

  // Input stream: an item moves when valid and ready both hold
  input  logic in_valid_i,
  output logic in_ready_o,
  input  T     in_i,

  // Output stream: the oldest item, held until it is taken
  output logic out_valid_o,
  input  logic out_ready_i,
  output T     out_o
);
  localparam int AddrWidth = $clog2(Depth);

  if (Depth < 2 || 2 ** AddrWidth != Depth) begin : gen_bad_depth
    $error("%m: Depth must be a power of two, 2 or more");
  end

  logic [AddrWidth:0] write_q, read_q;
  logic read;

  assign in_ready_o = (write_q ^ read_q) != (AddrWidth + 1)'(Depth);
  assign read       = write_q != read_q && (!out_valid_o || out_ready_i);

  prim_ram #(.T(T), .Depth(Depth), .Clear(1'b0), .Live(1'b0)) u_slots (
    .clk_i, .rst_ni,
    .write_i(in_valid_i && in_ready_o), .write_addr_i(write_q[AddrWidth-1:0]), .write_data_i(in_i),
    .read_i(read), .read_addr_i(read_q[AddrWidth-1:0]), .data_o(out_o)
  );

  always_ff @(posedge clk_i) begin
    if (in_valid_i && in_ready_o) write_q <= write_q + 1'b1;
    if (read) read_q <= read_q + 1'b1;
    out_valid_o <= read || (out_valid_o && !out_ready_i);
    if (!rst_ni) begin
      write_q     <= '0;
      read_q      <= '0;
      out_valid_o <= 1'b0;
    end
  end
endmodule
