// A request stays pending until one message is sent for it, and a masked vector sends none.
`include "proof.svh"

module msix_proof
  import nic_pkg::*;
  import host_pkg::*;
(
  input logic    clk_i, request_valid_i, access_valid_i, whole_i, mask_i, write_ready_i, respond_i,
  input vector_t request_i, entry_i, any_i
);
  `PROOF_START(0)
  `ANY_CONSTANT(vector_t, watched, any_i)
  logic idle_o, write_valid_o, write_done_i, masked_q, function_masked_q, pending_q, allowed, sent;
  logic [63:0] read_data_o;
  logic [3:0] in_flight_q;
  mmio_t access_i;
  dma_write_t write_o;

  // Software writes masks, and gives each vector its own number as the message.
  assign access_i = '{write: 1'b1, strobe: '1, address: 18'((whole_i ? 'h3008 : 'h2008 + 16 * entry_i) / 8),
                      data: whole_i ? 64'(mask_i) : 64'({mask_i, 32'(entry_i)})};
  assign write_done_i = respond_i && in_flight_q != '0;

  msix u_msix (.*);

  logic offered_q, requested_q;

  assign allowed = !masked_q && !function_masked_q;
  assign sent    = write_valid_o && !offered_q && vector_t'(write_o.data) == watched;

  // A message shows a cycle after it is decided, so requests are counted a cycle late too.
  always_ff @(posedge clk_i) begin
    if (access_valid_i && whole_i) function_masked_q <= mask_i;
    if (access_valid_i && !whole_i && entry_i == watched) masked_q <= mask_i;
    in_flight_q <= in_flight_q + 4'(write_valid_o && write_ready_i) - 4'(write_done_i);
    offered_q   <= write_valid_o;
    requested_q <= request_valid_i && request_i == watched;
    pending_q   <= requested_q || (pending_q && !sent);
    if (!rst_ni) {masked_q, function_masked_q, in_flight_q, offered_q, requested_q, pending_q} <= 9'h100;
  end

  `ASSERT(NoMessageUnasked_A, !sent || pending_q)
  `ASSERT(MaskedSendsNothing_A, !sent || $past(allowed))
  `ASSERT(IdleOnlyIfMasked_A, !idle_o || !allowed || !(pending_q || requested_q))
  `COVER(SentAfterUnmasking_C, sent && $past(pending_q && !allowed, 2))
endmodule
