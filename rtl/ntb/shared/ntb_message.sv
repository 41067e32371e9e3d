// The four message registers of each function, and their routes. A word for a full register, or for
// a partition that does not exist, is dropped and the sender sees a failure. Of several senders in
// one cycle the lowest partition wins. A register freed in that same cycle still counts as full.
module ntb_message
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic                  clk_i,
  input  logic                  rst_ni,
  input  ports_t                valid_i,
  input  access_t               access_i [NumPorts],
  output word_t  [NumPorts-1:0] read_data_o,
  input  logic                  global_valid_i,
  input  access_t               global_i,
  output word_t                 global_read_data_o,
  output ports_t                interrupt_o
);
  localparam int NumInboxes = 4 * NumPorts;

  typedef logic [4:0] inbox_t;  // {partition, register}

  inbox_t [31:0] route_q;  // by {register, sending partition}
  word_t [NumInboxes-1:0] word_q;
  index_t [NumInboxes-1:0] sender_q;
  logic [NumInboxes-1:0] full_q, failed_q, full_mask_q, failed_mask_q;

  // This cycle's sends
  logic [NumInboxes-1:0] filled, failed;
  inbox_t [NumPorts-1:0] target;
  ports_t delivered;

  always_comb begin
    filled    = '0;
    failed    = '0;
    target    = '0;
    delivered = '0;
    if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        if (valid_i[p] && access_i[p].write && is_in(access_i[p], OutmsgOffset, 4)) begin
          target[p]    = route_q[{access_i[p].offset[3:2], index_t'(p)}];
          delivered[p] = target[p] < inbox_t'(NumInboxes) && !full_q[target[p]] &&
                         !filled[target[p]];
          if (delivered[p]) filled[target[p]] = 1'b1;
          else failed[{index_t'(p), access_i[p].offset[3:2]}] = 1'b1;
        end
      end
    end
  end

  logic [NumInboxes-1:0] unmasked;
  assign unmasked = full_q & ~full_mask_q | failed_q & ~failed_mask_q;
  always_comb begin
    for (int p = 0; p < NumPorts; p++) interrupt_o[p] = unmasked[4*p+:4] != '0;
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      full_q        <= '0;
      failed_q      <= '0;
      full_mask_q   <= '1;
      failed_mask_q <= '1;
    end else if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        full_q[4*p+:4] <= filled[4*p+:4] |
            full_q[4*p+:4] & ~4'(ones_to(valid_i[p], access_i[p], MsgstsOffset) >> 16);
        failed_q[4*p+:4] <= failed[4*p+:4] |
            failed_q[4*p+:4] & ~4'(ones_to(valid_i[p], access_i[p], MsgstsOffset));
        if (valid_i[p] && writes(access_i[p], MsgstsmskOffset)) begin
          full_mask_q[4*p+:4]   <= access_i[p].data[19:16];
          failed_mask_q[4*p+:4] <= access_i[p].data[3:0];
        end
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      word_q   <= '0;
      sender_q <= '0;
    end else if (delivered != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        if (delivered[p]) begin
          word_q[target[p]]   <= access_i[p].data;
          sender_q[target[p]] <= index_t'(p);
        end
      end
    end
  end

  logic at_route;
  inbox_t route;
  assign at_route = is_in(global_i, GasSwpmsgctlOffset, 32);
  assign route    = route_q[global_i.offset[6:2]];

  always_ff @(posedge clk_i) begin
    if (!rst_ni) route_q <= '0;
    else if (global_valid_i && global_i.write && at_route) begin
      route_q[global_i.offset[6:2]] <= {global_i.data[6:4], global_i.data[1:0]};
    end
  end

  function automatic word_t read(index_t p);
    inbox_t inbox = {p, access_i[p].offset[3:2]};
    word_t data = '0;
    if (is_in(access_i[p], InmsgOffset, 4)) data = word_q[inbox];
    if (is_in(access_i[p], InmsgsrcOffset, 4)) data = word_t'(sender_q[inbox]);
    if (is_at(access_i[p], MsgstsOffset)) data = {12'b0, full_q[4*p+:4], 12'b0, failed_q[4*p+:4]};
    if (is_at(access_i[p], MsgstsmskOffset)) begin
      data = {12'b0, full_mask_q[4*p+:4], 12'b0, failed_mask_q[4*p+:4]};
    end
    return data;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) read_data_o[p] <= read(index_t'(p));
    end
    if (global_valid_i) begin
      global_read_data_o <= at_route ? word_t'({route[4:2], 2'b00, route[1:0]}) : '0;
    end
  end
endmodule
