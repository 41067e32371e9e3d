// The 32 doorbells. A ring has no destination: it reaches every partition that the global masks
// allow, the sender's too. A ring beats a clear in the same cycle, but not a function's reset.
module ntb_doorbell
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic                 clk_i,
  input  logic                 rst_ni,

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
  word_t [NumPorts-1:0] pending_q, mask_q;
  // GODBELLMSK and GIDBELLMSK, kept by partition where the registers go by doorbell
  word_t [7:0] outbound_mask_q, inbound_mask_q;
  word_t rung;
  logic [4:0] doorbell;
  logic at_outbound_mask, at_inbound_mask;

  assign doorbell         = 5'(index_of(global_i));
  assign at_outbound_mask = is_in(global_i, GasGodbellmskOffset, 32);
  assign at_inbound_mask  = is_in(global_i, GasGidbellmskOffset, 32);

  always_comb begin
    rung = '0;
    if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        rung |= ones_to(valid_i[p], access_i[p], OutdbellsetOffset) & ~outbound_mask_q[p];
      end
    end
  end

  always_ff @(posedge clk_i) begin
    for (int p = 0; p < NumPorts; p++) interrupt_o[p] <= (pending_q[p] & ~mask_q[p]) != '0;
    if (!rst_ni) interrupt_o <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      pending_q <= '0;
      mask_q    <= {NumPorts{IndbellmskReset}};
    end else if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        pending_q[p] <= pending_q[p] & ~ones_to(valid_i[p], access_i[p], IndbellstsOffset) |
                        rung & ~inbound_mask_q[p];
        if (valid_i[p] && writes(access_i[p], IndbellmskOffset)) mask_q[p] <= access_i[p].data;
        if (resets_function(valid_i[p], access_i[p])) begin
          pending_q[p] <= '0;
          mask_q[p]    <= IndbellmskReset;
        end
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      outbound_mask_q <= '0;
      inbound_mask_q  <= '0;
    end else if (global_valid_i && global_i.write) begin
      for (int x = 0; x < 8; x++) begin
        if (at_outbound_mask) outbound_mask_q[x][doorbell] <= global_i.data[x];
        if (at_inbound_mask) inbound_mask_q[x][doorbell] <= global_i.data[x];
      end
    end
  end

  function automatic word_t read_global();
    word_t data = '0;
    for (int x = 0; x < 8; x++) begin
      if (at_outbound_mask) data[x] = outbound_mask_q[x][doorbell];
      if (at_inbound_mask) data[x] = inbound_mask_q[x][doorbell];
    end
    if (is_at(global_i, GasGdbellstsOffset)) begin
      for (int p = 0; p < NumPorts; p++) data |= pending_q[p];
    end
    return data;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i != '0) begin
      for (int p = 0; p < NumPorts; p++) begin
        read_data_o[p] <= is_at(access_i[p], IndbellstsOffset) ? pending_q[p] :
                          is_at(access_i[p], IndbellmskOffset) ? mask_q[p] : '0;
      end
    end
    if (global_valid_i) global_read_data_o <= read_global();
  end
endmodule
