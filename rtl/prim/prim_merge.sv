// Merges streams round-robin. Each input has a two-entry FIFO, so its ready does not depend on the
// others and can serve as "there is room".
module prim_merge #(
  parameter type T      = logic,
  parameter int  Inputs = 2
) (
  input  logic              clk_i,
  input  logic              rst_ni,

  // Input streams: each keeps its own order
  input  logic [Inputs-1:0] in_valid_i,
  output logic [Inputs-1:0] in_ready_o,
  input  T                  in_i[Inputs],

  // Output stream: an item is held until it is taken
  output logic              out_valid_o,
  input  logic              out_ready_i,
  output T                  out_o
);
  typedef logic [$clog2(Inputs)-1:0] index_t;

  logic [Inputs-1:0] waiting;
  T heads[Inputs];
  index_t grant, chosen, held_q;
  logic stalled_q;  // the output holds still until it is taken

  for (genvar i = 0; i < Inputs; i++) begin : gen_input
    prim_fifo #(.T(T), .Depth(2)) u_fifo (
      .clk_i, .rst_ni,
      .in_valid_i(in_valid_i[i]), .in_ready_o(in_ready_o[i]), .in_i(in_i[i]),
      .out_valid_o(waiting[i]), .out_ready_i(out_ready_i && chosen == index_t'(i)), .out_o(heads[i])
    );
  end

  prim_arbiter #(.Inputs(Inputs)) u_arbiter (
    .clk_i, .rst_ni, .request_i(waiting), .advance_i(!stalled_q), .valid_o(out_valid_o),
    .index_o(grant)
  );

  assign chosen = stalled_q ? held_q : grant;
  assign out_o  = heads[chosen];

  always_ff @(posedge clk_i) begin
    stalled_q <= rst_ni && out_valid_o && !out_ready_i;
    held_q    <= chosen;
  end
endmodule
