// The simulator's clock gate, in place of the one in rtl/prim. The harness, which makes the clock,
// gives each gate a pulse with it while the gate is open (tb/core/model_clock.h). Verilator evaluates
// logic only on an edge of a clock that feeds it, so a stopped block costs nothing.
module prim_clock_gate #(
  parameter int WakeCycles = 0
) (
  input  logic clk_i,
  input  logic rst_ni,
  input  logic enable_i,
  output logic clk_o
);
  /* verilator tracing_off */
  /* verilator coverage_off */
  logic gate_open /* verilator public_flat_rd */;
  logic gate_pulse /* verilator public_flat_rw */;

  assign clk_o = gate_pulse;

  if (WakeCycles == 0) begin : gen_plain
    assign gate_open = enable_i;
  end else begin : gen_waking
    int cycles_left;

    assign gate_open = enable_i || cycles_left >= 0;

    always_ff @(posedge clk_o) begin
      if (!rst_ni) cycles_left <= WakeCycles;
      else if (cycles_left >= 0) cycles_left <= cycles_left - 1;
    end
  end
  /* verilator coverage_on */
endmodule
