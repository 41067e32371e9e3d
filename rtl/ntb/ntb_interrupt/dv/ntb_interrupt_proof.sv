// An NT function interrupts only for an unmasked source, and requests an MSI each time one rises. A
// switch event stays latched until it is cleared.
`include "proof.svh"

module ntb_interrupt_proof
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input logic    clk_i, valid_i, message_i, doorbell_i, event_i,
  input logic    msi_enable_i, bus_master_i, intx_disable_i, msi_ready_i,
  input access_t access_i
);
  `PROOF_START(0)
  logic idle_o, intx_o, msi_valid_o, event_q, cleared, refired_q;
  word_t read_data_o;
  ntintsts_t sources;  // the mask has the status's layout
  logic [2:0] mask_q, active, was_active_q, due_q;  // event, doorbell, message

  ntb_interrupt u_interrupt (.*);

  assign sources = access_i.data;
  assign cleared = valid_i && access_i.write && access_i.offset == NtintstsOffset && sources.sevent;
  assign active  = {event_q, doorbell_i, message_i} & ~mask_q;

  always_ff @(posedge clk_i) begin
    if (valid_i && access_i.write && access_i.offset == NtintmskOffset) begin
      mask_q <= {sources.sevent, sources.dbell, sources.msg};
    end
    event_q      <= event_i || (event_q && !cleared);
    refired_q    <= event_i && cleared;
    was_active_q <= active;
    due_q        <= active & (~was_active_q | {refired_q, 2'b00} | (msi_valid_o && msi_ready_i ? '0 : due_q));
    if (!rst_ni) {mask_q, event_q, refired_q, was_active_q, due_q} <= 11'h700;
  end

  `ASSERT(IntxIsTheLevel_A, intx_o == (active != '0 && !msi_enable_i && !intx_disable_i))
  `ASSERT(MsiExactlyWhenDue_A, msi_valid_o == ((due_q & active) != '0 && msi_enable_i && bus_master_i))
  `COVER(EventMeetsItsClear_C, $past(refired_q && was_active_q[2]) && msi_valid_o && active == 3'b100)
endmodule
