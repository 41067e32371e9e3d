// First-word-fall-through FIFO. It cuts valid, ready and data, and adds one cycle. Depth 2 is a
// full-rate register slice. The read address is a register, so a deep one maps to block RAM.
module prim_fifo #(
  parameter type   T        = logic,
  parameter int    Depth    = 2,
  /* verilator lint_off UNUSEDPARAM */
  parameter string RamStyle = "auto"  // for synthesis; "distributed" keeps it out of block RAM
  /* verilator lint_on UNUSEDPARAM */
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

  /* verilator tracing_off */
  (* ram_style = RamStyle *) logic [$bits(T)-1:0] slots[Depth];
  logic [AddrWidth-1:0] write_q, read_q;
  logic push, pop;

  assign push  = in_valid_i && in_ready_o;
  assign pop   = out_valid_o && out_ready_i;
  assign out_o = slots[read_q];

  always_ff @(posedge clk_i) begin
    if (push) begin
      slots[write_q] <= in_i;
      write_q        <= write_q + 1'b1;
      out_valid_o    <= 1'b1;
      in_ready_o     <= write_q + 1'b1 != read_q;
    end
    if (pop) begin
      read_q     <= read_q + 1'b1;
      in_ready_o <= 1'b1;
      if (!push) out_valid_o <= read_q + 1'b1 != write_q;
    end
    if (!rst_ni) begin
      write_q     <= '0;
      read_q      <= '0;
      in_ready_o  <= 1'b1;
      out_valid_o <= 1'b0;
    end
  end
endmodule
