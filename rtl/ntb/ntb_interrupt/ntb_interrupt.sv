// An NT function's interrupt. INTx is a level. An MSI is owed whenever any one unmasked source
// rises, and stays owed until it is sent or that source is no longer pending.
`include "prim_assert.svh"

module ntb_interrupt
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,
  output logic    idle_o,
  input  logic    valid_i,
  input  access_t access_i,
  output word_t   read_data_o,

  input  logic    message_i,
  input  logic    doorbell_i,
  input  logic    event_i,  // a pulse, latched here

  input  logic    msi_enable_i,
  input  logic    bus_master_i,
  input  logic    intx_disable_i,
  output logic    intx_o,
  output logic    msi_valid_o,
  input  logic    msi_ready_i
);
  logic event_q, clear_event;
  logic [7:0] mask_q;
  logic [3:0] status, pending, seen_q, owed_q;

  assign status      = {event_q, 1'b0, doorbell_i, message_i};
  assign pending     = status & ~mask_q[3:0];
  assign clear_event = valid_i && writes(access_i, NtintstsOffset) && access_i.data[3];
  assign intx_o      = pending != '0 && !msi_enable_i && !intx_disable_i;
  assign msi_valid_o = (owed_q & pending) != '0 && msi_enable_i && bus_master_i;
  assign idle_o      = seen_q == pending && !msi_valid_o;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      event_q <= 1'b0;
      mask_q  <= 8'(NtintmskReset);
      seen_q  <= '0;
      owed_q  <= '0;
    end else if (valid_i || event_i || !idle_o) begin
      event_q <= event_i || event_q && !clear_event;
      // An event that meets its clear leaves the bit set, and must count as a new rise.
      seen_q  <= pending & ~{clear_event, 3'b000};
      owed_q  <= pending & (~seen_q | (msi_valid_o && msi_ready_i ? '0 : owed_q));
      if (valid_i && writes(access_i, NtintmskOffset)) mask_q <= 8'(access_i.data & NtintmskReset);
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      read_data_o <= is_at(access_i, NtintstsOffset) ? word_t'(status) :
                     is_at(access_i, NtintmskOffset) ? word_t'(mask_q) : '0;
    end
  end

  `COVER(EventMeetsItsClear_C, event_i && clear_event)
endmodule
