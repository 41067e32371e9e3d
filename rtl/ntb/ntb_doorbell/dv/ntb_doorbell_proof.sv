// In the switch, a ring that the global masks allow stays pending until it is cleared, even if the
// clear comes in the same cycle, or until its function is reset. A port's interrupt is up exactly
// while one is pending and unmasked, a cycle later.
`include "proof.svh"

module ntb_doorbell_proof
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input logic    clk_i, global_valid_i,
  input ports_t  valid_i,
  input access_t access_i[NumPorts], global_i
);
  `PROOF_START(0)
  word_t [NumPorts-1:0] read_data_o, pending_q, mask_q;
  word_t global_read_data_o;
  ports_t interrupt_o;
  word_t [NumPorts-1:0] outbound_mask_q, inbound_mask_q;  // one bit for each doorbell
  word_t rung;

  ntb_doorbell u_doorbell (.*);

  function automatic logic written(int port, logic [18:0] offset);
    return valid_i[port] && access_i[port].write && access_i[port].offset == offset;
  endfunction

  always_comb begin
    rung = '0;
    for (int p = 0; p < NumPorts; p++) if (written(p, OutdbellsetOffset)) rung |= access_i[p].data & ~outbound_mask_q[p];
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    always_ff @(posedge clk_i) begin
      pending_q[p] <= rung & ~inbound_mask_q[p] | pending_q[p] & ~(written(p, IndbellstsOffset) ? access_i[p].data : '0);
      if (written(p, IndbellmskOffset)) mask_q[p] <= access_i[p].data;
      if (written(p, PciedctlOffset) && access_i[p].data[15]) {mask_q[p], pending_q[p]} <= {32'hffffffff, 32'd0};
      for (int d = 0; d < 32; d++) begin
        if (global_valid_i && global_i.write) begin
          if (global_i.offset >> 2 == GasGidbellmskOffset / 4 + d) inbound_mask_q[p][d] <= global_i.data[p];
          if (global_i.offset >> 2 == GasGodbellmskOffset / 4 + d) outbound_mask_q[p][d] <= global_i.data[p];
        end
      end
      if (!rst_ni) {mask_q[p], pending_q[p], outbound_mask_q[p], inbound_mask_q[p]} <= {32'hffffffff, 96'd0};
    end

    // This makes the others inductive.
    `ASSERT(SameState_A, {u_doorbell.pending_q[p], u_doorbell.mask_q[p], u_doorbell.outbound_mask_q[p],
                          u_doorbell.inbound_mask_q[p]} ==
                         {pending_q[p], mask_q[p], outbound_mask_q[p], inbound_mask_q[p]})
    `ASSERT(InterruptsUnlessMasked_A, interrupt_o[p] == $past(rst_ni && (pending_q[p] & ~mask_q[p]) != '0))
    `ASSERT(StatusShowsIt_A, !$past(rst_ni && valid_i[p] && access_i[p].offset == IndbellstsOffset) ||
                             read_data_o[p] == $past(pending_q[p]))
  end

  `COVER(RingMeetsItsClear_C, written(1, IndbellstsOffset) && (access_i[1].data & rung) != '0 && interrupt_o[1])
endmodule
