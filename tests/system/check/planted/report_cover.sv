// Stands in for `COVER in the copy of random_cover.sv, since this build has no coverage counters.
`define REPORT(seen, name, condition) \
  bit seen = 1'b0; \
  always @(posedge clk_i) if (planted == 5 && !seen && rst_ni) begin \
    if (condition) begin \
      seen <= 1'b1; \
      $fdisplay(32'h8000_0002, "reached %s", name); \
    end \
  end
