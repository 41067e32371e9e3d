// The four message registers of each function, and their routes. A word for a full register, or for
// a partition that does not exist, is dropped and the sender sees a failure. Of several senders in
// one cycle the lowest partition wins. A register freed in that same cycle still counts as full.
// A write takes effect a cycle late, once its route is known, so access_i must stay for that cycle.
`include "prim_assert.svh"

module ntb_message
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic                 clk_i,
  input  logic                 rst_ni,
  output logic                 idle_o,

  // Register accesses of each NT function: valid for one cycle; the read data follows in the next
  input  ports_t               valid_i,
  input  access_t              access_i [NumPorts],
  output word_t [NumPorts-1:0] read_data_o,

  // Global register access: valid for one cycle; the read data follows in the next, or zero
  input  logic                 global_valid_i,
  input  access_t              global_i,
  output word_t                global_read_data_o,

  // Interrupt level of each NT function: it follows the registers by a cycle
  output ports_t               interrupt_o
);
  localparam int NumInboxes = 4 * NumPorts;

  // One inbound message register.
  typedef struct packed {
    partition_t partition;
    logic [1:0] slot;
  } inbox_t;

  inbox_t [31:0] route_q;  // by {register, sending partition}
  word_t [NumInboxes-1:0] word_q;
  index_t [NumInboxes-1:0] sender_q;
  logic [NumInboxes-1:0] full_q, failed_q, full_mask_q, failed_mask_q;

  // Last cycle's writes
  ports_t sending_q, clearing_q, masking_q, resetting_q;
  inbox_t [NumPorts-1:0] target_q;
  logic written_q, changed_q;

  assign idle_o = !written_q && !changed_q;

  always_ff @(posedge clk_i) begin
    for (int p = 0; p < NumPorts; p++) begin
      sending_q[p]   <= valid_i[p] && access_i[p].write && is_in(access_i[p], OutmsgOffset, 4);
      clearing_q[p]  <= valid_i[p] && writes(access_i[p], MsgstsOffset);
      masking_q[p]   <= valid_i[p] && writes(access_i[p], MsgstsmskOffset);
      resetting_q[p] <= resets_function(valid_i[p], access_i[p]);
      if (valid_i[p]) target_q[p] <= route_q[{2'(index_of(access_i[p])), partition_t'(p)}];
    end
    written_q <= rst_ni && valid_i != '0;
    changed_q <= rst_ni && written_q;
  end

  // Those who send to an inbox, unless a lower partition does too.
  function automatic ports_t first_senders();
    ports_t first = sending_q;
    for (int p = 0; p < NumPorts; p++) begin
      for (int q = 0; q < p; q++) first[p] &= !(sending_q[q] && target_q[q] == target_q[p]);
    end
    return first;
  endfunction

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      full_q        <= '0;
      failed_q      <= '0;
      full_mask_q   <= '1;
      failed_mask_q <= '1;
      word_q        <= '0;
      sender_q      <= '0;
    end else if (written_q) begin
      automatic ports_t first = first_senders();
      automatic logic [31:0] free = {{32 - NumInboxes{1'b0}}, ~full_q};

      for (int p = 0; p < NumPorts; p++) begin
        /* verilator lint_off UNUSEDSIGNAL */  // the reserved bits
        automatic msgsts_t written = access_i[p].data;  // MSGSTSMSK has the same fields
        /* verilator lint_on UNUSEDSIGNAL */
        if (clearing_q[p]) begin
          full_q[4*p+:4]   <= full_q[4*p+:4] & ~written.full;
          failed_q[4*p+:4] <= failed_q[4*p+:4] & ~written.failed;
        end
        if (masking_q[p]) begin
          full_mask_q[4*p+:4]   <= written.full;
          failed_mask_q[4*p+:4] <= written.failed;
        end
        if (sending_q[p] && !(first[p] && free[target_q[p]])) begin
          failed_q[4*p+:4] <= failed_q[4*p+:4] | 4'b1 << 2'(index_of(access_i[p]));
        end
      end

      if (sending_q != '0) begin
        for (int inbox = 0; inbox < NumInboxes; inbox++) begin
          for (int p = NumPorts - 1; p >= 0; p--) begin
            if (free[inbox] && sending_q[p] && target_q[p] == inbox_t'(inbox)) begin
              full_q[inbox]   <= 1'b1;
              word_q[inbox]   <= access_i[p].data;
              sender_q[inbox] <= index_t'(p);
            end
          end
        end
      end

      for (int p = 0; p < NumPorts; p++) begin
        if (resetting_q[p]) begin
          full_q[4*p+:4]        <= '0;
          failed_q[4*p+:4]      <= '0;
          full_mask_q[4*p+:4]   <= '1;
          failed_mask_q[4*p+:4] <= '1;
          word_q[4*p+:4]        <= '0;
          sender_q[4*p+:4]      <= '0;
        end
      end
    end
  end

  logic [NumInboxes-1:0] unmasked;
  assign unmasked = full_q & ~full_mask_q | failed_q & ~failed_mask_q;

  always_ff @(posedge clk_i) begin
    for (int p = 0; p < NumPorts; p++) interrupt_o[p] <= unmasked[4*p+:4] != '0;
    if (!rst_ni) interrupt_o <= '0;
  end

  logic at_route;
  inbox_t route;
  /* verilator lint_off UNUSEDSIGNAL */  // the reserved bits
  gas_swpmsgctl_route_t new_route;
  /* verilator lint_on UNUSEDSIGNAL */

  assign at_route  = is_in(global_i, GasSwpmsgctlRouteOffset, 32);
  assign new_route = global_i.data;
  assign route     = route_q[5'(index_of(global_i))];

  always_ff @(posedge clk_i) begin
    if (!rst_ni) route_q <= '0;
    else if (global_valid_i && global_i.write && at_route) begin
      route_q[5'(index_of(global_i))] <= '{partition: new_route.partition, slot: new_route.slot};
    end
  end

  function automatic word_t read(index_t p);
    logic [$bits(index_t)+1:0] inbox = {p, 2'(index_of(access_i[p]))};
    word_t data = '0;
    if (is_in(access_i[p], InmsgOffset, 4)) data = word_q[inbox];
    if (is_in(access_i[p], InmsgsrcOffset, 4)) data = word_t'(sender_q[inbox]);
    if (is_at(access_i[p], MsgstsOffset)) begin
      data = msgsts_t'{full: full_q[4*p+:4], failed: failed_q[4*p+:4], default: '0};
    end
    if (is_at(access_i[p], MsgstsmskOffset)) begin
      data = msgstsmsk_t'{full: full_mask_q[4*p+:4], failed: failed_mask_q[4*p+:4], default: '0};
    end
    return data;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) read_data_o[p] <= read(index_t'(p));
    end
    if (global_valid_i) begin
      global_read_data_o <= !at_route ? '0 :
          gas_swpmsgctl_route_t'{partition: route.partition, slot: route.slot, default: '0};
    end
  end

  `ASSERT(AccessStaysForItsWrite_A, (valid_i & (sending_q | clearing_q | masking_q)) == '0)
endmodule
