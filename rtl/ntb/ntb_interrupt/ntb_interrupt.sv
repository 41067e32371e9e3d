// An NT function's interrupt. INTx is a level. An MSI is requested whenever any one unmasked source
// rises, and the request stays until it is sent or that source is no longer pending.
`include "prim_assert.svh"

module ntb_interrupt
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,
  output logic    idle_o,

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic    valid_i,
  input  access_t access_i,
  output word_t   read_data_o,

  // Sources: two levels, and a pulse that is latched here
  input  logic    message_i,
  input  logic    doorbell_i,
  input  logic    event_i,

  // PCI configuration: it chooses between INTx and MSI
  input  logic    msi_enable_i,
  input  logic    bus_master_i,
  input  logic    intx_disable_i,

  // Interrupt: the INTx level, or an MSI request, which is withdrawn if its source is cleared
  output logic    intx_o,
  output logic    msi_valid_o,
  input  logic    msi_ready_i
);
  typedef logic [3:0] sources_t;  // bit for bit as NTINTSTS

  localparam sources_t EventBit = sources_t'(ntintsts_t'{sevent: 1'b1, default: '0});

  logic event_q, clear_event;
  logic [7:0] mask_q;
  sources_t status, pending, pending_q, msi_request_q;

  assign status      = sources_t'(ntintsts_t'{sevent: event_q, dbell: doorbell_i, msg: message_i,
                                              default: '0});
  assign pending     = status & ~sources_t'(mask_q);
  assign clear_event = (sources_t'(ones_to(valid_i, access_i, NtintstsOffset)) & EventBit) != '0;
  assign intx_o      = pending != '0 && !msi_enable_i && !intx_disable_i;
  assign msi_valid_o = (msi_request_q & pending) != '0 && msi_enable_i && bus_master_i;
  assign idle_o      = pending_q == pending && !msi_valid_o;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      event_q       <= 1'b0;
      mask_q        <= 8'(NtintmskReset);
      pending_q     <= '0;
      msi_request_q <= '0;
    end else if (valid_i || event_i || !idle_o) begin
      event_q       <= event_i || event_q && !clear_event;
      // An event that meets its clear leaves the bit set, and must count as a new rise.
      pending_q     <= clear_event ? pending & ~EventBit : pending;
      msi_request_q <= pending & (~pending_q | (msi_valid_o && msi_ready_i ? '0 : msi_request_q));
      if (valid_i && writes(access_i, NtintmskOffset)) mask_q <= 8'(access_i.data & NtintmskReset);
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      read_data_o <= is_at(access_i, NtintstsOffset) ? word_t'(status) :
                     is_at(access_i, NtintmskOffset) ? word_t'(mask_q) : '0;
    end
  end

  `ASSERT(IntxOrMsi_A, !(intx_o && msi_valid_o))
  `COVER(EventMeetsItsClear_C, event_i && clear_event)
endmodule
