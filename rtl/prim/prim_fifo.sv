// First-word-fall-through FIFO. It cuts valid, ready and data, and adds one cycle. Depth 2 is a
// full-rate register slice. The read address is a register, so a deep one maps to block RAM.
module prim_fifo #(
  parameter type T     = logic,
  parameter int  Depth = 2
) (
  input  logic clk_i,
  input  logic rst_ni,
  input  logic in_valid_i,
  output logic in_ready_o,
  input  T     in_i,
  output logic out_valid_o,
  input  logic out_ready_i,
  output T     out_o
);
  localparam int AddrWidth = $clog2(Depth);

  if (Depth < 2 || 2 ** AddrWidth != Depth) begin : gen_bad_depth
    $error("%m: Depth must be a power of two, 2 or more");
  end

  /* verilator tracing_off */
  logic [$bits(T)-1:0] slots[Depth];
  logic [AddrWidth:0] write_q, read_q;  // one spare bit, so that full and empty differ

  assign in_ready_o  = (write_q ^ read_q) != (AddrWidth + 1)'(Depth);
  assign out_valid_o = write_q != read_q;
  assign out_o       = slots[read_q[AddrWidth-1:0]];

  always_ff @(posedge clk_i) begin
    if (in_valid_i && in_ready_o) begin
      slots[write_q[AddrWidth-1:0]] <= in_i;
      write_q <= write_q + 1'b1;
    end
    if (out_valid_o && out_ready_i) read_q <= read_q + 1'b1;
    if (!rst_ni) begin
      write_q <= '0;
      read_q  <= '0;
    end
  end
endmodule
