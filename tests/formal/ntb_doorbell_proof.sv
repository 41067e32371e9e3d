// In the switch, a ring that the global masks allow stays pending until it is cleared, even if the
// clear comes in the same cycle. A port's interrupt is up exactly while one is pending and unmasked.
`include "proof.svh"

module ntb_doorbell_proof
  import ntb_pkg::*;
(
  input logic    clk_i, global_valid_i,
  input ports_t  valid_i,
  input access_t access_i[NumPorts], global_i
);
  `PROOF_START(0)
  word_t [NumPorts-1:0] read_data_o, pending_q, mask_q;
  word_t global_read_data_o;
  ports_t interrupt_o;
  ports_t [31:0] outbound_mask_q, inbound_mask_q;

  ntb_doorbell u_doorbell (.*);

  function automatic logic sets(int port, int offset, int n);
    return valid_i[port] && access_i[port].write && access_i[port].offset == offset && access_i[port].data[n];
  endfunction

  always_ff @(posedge clk_i) begin
    for (int n = 0; n < 32; n++) begin
      if (global_valid_i && global_i.write) begin
        if (global_i.offset / 4 == 'h3ed00 / 4 + n) outbound_mask_q[n] <= ports_t'(global_i.data);
        if (global_i.offset / 4 == 'h3ed80 / 4 + n) inbound_mask_q[n] <= ports_t'(global_i.data);
      end
      for (int to = 0; to < NumPorts; to++) begin
        if (sets(to, 'h428, n)) pending_q[to][n] <= 1'b0;
        for (int from = 0; from < NumPorts; from++) begin
          if (sets(from, 'h420, n) && !outbound_mask_q[n][from] && !inbound_mask_q[n][to]) begin
            pending_q[to][n] <= 1'b1;
          end
        end
      end
    end
    for (int p = 0; p < NumPorts; p++) begin
      if (valid_i[p] && access_i[p].write && access_i[p].offset == 'h42c) mask_q[p] <= access_i[p].data;
    end
    if (!rst_ni) begin
      {pending_q, outbound_mask_q, inbound_mask_q} <= '0;
      mask_q <= '1;
    end
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    `ASSERT(InterruptsUnlessMasked_A, interrupt_o[p] == ((pending_q[p] & ~mask_q[p]) != '0))
    `ASSERT(StatusShowsIt_A, !$past(rst_ni && valid_i[p] && access_i[p].offset == 'h428) ||
                             read_data_o[p] == $past(pending_q[p]))
  end

  `COVER(RingMeetsItsClear_C, sets(0, 'h420, 3) && sets(1, 'h428, 3) && interrupt_o[1])
endmodule
