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

  if (Depth < 2) begin : gen_bad_depth
    $error("%m: Depth must be 2 or more");
  end

  typedef logic [AddrWidth:0] place_t;  // a lap, and an address

  localparam place_t Lap = place_t'(2 ** AddrWidth);

  place_t write_q, read_q;
  logic read;

  function automatic place_t after(place_t place);
    if (Depth != 2 ** AddrWidth && AddrWidth'(place) == AddrWidth'(Depth - 1)) return ~place & Lap;
    return place + 1'b1;
  endfunction

  assign in_ready_o = (write_q ^ read_q) != Lap;
  assign read       = write_q != read_q && (!out_valid_o || out_ready_i);

  prim_ram #(.T(T), .Depth(Depth), .Clear(1'b0), .Live(1'b0)) u_slots (
    .clk_i, .rst_ni,
    .write_i(in_valid_i && in_ready_o), .write_addr_i(write_q[AddrWidth-1:0]), .write_data_i(in_i),
    .read_i(read), .read_addr_i(read_q[AddrWidth-1:0]), .data_o(out_o)
  );

  always_ff @(posedge clk_i) begin
    if (in_valid_i && in_ready_o) write_q <= after(write_q);
    if (read) read_q <= after(read_q);
    out_valid_o <= read || (out_valid_o && !out_ready_i);
    if (!rst_ni) begin
      write_q     <= '0;
      read_q      <= '0;
      out_valid_o <= 1'b0;
    end
  end
endmodule
