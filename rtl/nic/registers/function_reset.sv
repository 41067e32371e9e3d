// Function-level reset. It lets the frame that is leaving end, then the DMA bursts that have begun,
// and only then resets the core: all but the register port. Until that moment the core sees nothing
// but back pressure. The rest of a frame that is arriving is discarded.
`include "prim_assert.svh"

module function_reset
  import host_pkg::*;
  import registers_pkg::*;
(
  input  logic  clk_i,
  input  logic  rst_ni,

  // Register accesses: one cycle each. None may start unless accesses_open_o holds
  input  logic  access_valid_i,
  input  mmio_t access_i,
  output logic  accesses_open_o,

  // The frame streams, as at the pins. While one is not open, no beat passes between pin and core
  input  logic  tx_valid_i,
  input  logic  tx_ready_i,
  input  logic  tx_last_i,
  output logic  tx_open_o,
  input  logic  rx_valid_i,
  input  logic  rx_ready_i,
  input  logic  rx_last_i,
  output logic  rx_open_o,

  // DMA: no burst begins while it is stopped
  output logic  dma_stop_o,
  input  logic  dma_quiet_i,

  // The reset: pending from the register's write until the core leaves it
  output logic  pending_o,
  output logic  core_rst_no
);
  logic phase_clk, frame_clk, start, tx_in_frame_q, rx_in_frame_q;
  reset_phase_e phase_q;
  // While it holds, the simulator opens every clock gate, as it does at power-up.
  logic core_reset_q /* verilator public_flat_rd */;
  /* verilator lint_off UNUSEDSIGNAL */  // the reserved bits
  nic_regs_pkg::function_reset_t written;
  /* verilator lint_on UNUSEDSIGNAL */

  assign written = access_i.data;
  assign start   = access_valid_i && access_i.write && access_i.strobe[0] && written.start &&
                   offset_of(access_i) == nic_regs_pkg::FunctionResetOffset;

  assign pending_o       = phase_q != ResetIdle;
  assign tx_open_o       = phase_q inside {ResetIdle, ResetEndFrame};
  assign dma_stop_o      = !tx_open_o;
  assign accesses_open_o = phase_q inside {ResetIdle, ResetEndFrame, ResetEndBursts};
  assign core_rst_no     = rst_ni && !core_reset_q;

  always_ff @(posedge phase_clk) begin
    unique case (phase_q)
      ResetIdle: if (start) phase_q <= ResetEndFrame;
      ResetEndFrame: begin
        if (tx_valid_i ? tx_ready_i && tx_last_i : !tx_in_frame_q) phase_q <= ResetEndBursts;
      end
      ResetEndBursts: if (dma_quiet_i) phase_q <= ResetEndAccess;
      ResetEndAccess: phase_q <= ResetFirstCycle;
      ResetFirstCycle: phase_q <= ResetLastCycle;
      default: phase_q <= ResetIdle;
    endcase
    core_reset_q <= phase_q inside {ResetEndAccess, ResetFirstCycle};
    if (!rst_ni) begin
      phase_q      <= ResetIdle;
      core_reset_q <= 1'b0;
    end
  end

  always_ff @(posedge frame_clk) begin
    automatic logic rx_in_frame = rx_valid_i && rx_ready_i ? !rx_last_i : rx_in_frame_q;
    if (tx_valid_i && tx_ready_i) tx_in_frame_q <= !tx_last_i;
    rx_in_frame_q <= rx_in_frame;
    rx_open_o     <= !core_reset_q && (rx_open_o || !rx_in_frame);
    if (!rst_ni) begin
      tx_in_frame_q <= 1'b0;
      rx_in_frame_q <= 1'b0;
      rx_open_o     <= 1'b1;
    end
  end

  prim_clock_gate u_phase_gate (.clk_i, .rst_ni, .clk_o(phase_clk), .enable_i(start || pending_o));

  prim_clock_gate u_frame_gate (
    .clk_i, .rst_ni, .clk_o(frame_clk),
    .enable_i(tx_valid_i && tx_last_i == tx_in_frame_q || rx_valid_i && rx_last_i == rx_in_frame_q ||
              core_reset_q || !rx_open_o)
  );

  `ASSERT(ResetsOnlyWhenQuiet_A, !core_reset_q || dma_quiet_i && !tx_in_frame_q && !access_valid_i)
endmodule
