// Merges the blocks' reports to the host, and tells when those that it held at some moment have left.
module report_merge #(
  parameter type T      = logic,
  parameter int  Inputs = 2
) (
  input  logic              clk_i,
  input  logic              rst_ni,

  // The blocks' reports. A ready is a register, and means that there is room.
  input  logic [Inputs-1:0] in_valid_i,
  output logic [Inputs-1:0] in_ready_o,
  input  T                  in_i[Inputs],

  // The merged reports, each held until it is taken.
  output logic              out_valid_o,
  input  logic              out_ready_i,
  output T                  out_o,

  // The fence. A report that enters with the mark is ahead of it.
  input  logic              mark_i,
  output logic              passed_o
);
  // Each input holds two and has every Inputs-th turn, after one that may be on offer already.
  localparam int MostAhead = 2 * Inputs + 1;

  logic [$clog2(MostAhead+1)-1:0] ahead_q;

  prim_merge #(.T(T), .Inputs(Inputs)) u_merge (
    .clk_i, .rst_ni, .in_valid_i, .in_ready_o, .in_i, .out_valid_o, .out_ready_i, .out_o
  );

  assign passed_o = !out_valid_o || ahead_q == '0;

  always_ff @(posedge clk_i) begin
    if (in_valid_i != '0 || out_valid_o) begin
      if (mark_i) ahead_q <= $bits(ahead_q)'(MostAhead);
      else if (passed_o) ahead_q <= '0;
      else if (out_ready_i) ahead_q <= ahead_q - 1'b1;
    end
    if (!rst_ni) ahead_q <= '0;
  end
endmodule
