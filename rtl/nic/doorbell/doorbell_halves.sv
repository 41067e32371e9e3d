// Joins a doorbell that comes as two 32-bit writes: the low half, and then the high half. Each page
// keeps one low half, which the next write to that page uses up or replaces. Other writes pass
// unchanged and with no delay, so `doorbell` counts a high half that has no partner as malformed.
`include "prim_assert.svh"

module doorbell_halves
  import nic_pkg::*;
  import host_pkg::*;
  import doorbell_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,

  // Writes to the doorbell pages: each is held until it is taken. A high half takes three cycles
  input  logic        valid_i,
  output logic        ready_o,
  input  logic [19:3] address_i,
  input  logic [7:0]  strobe_i,
  input  logic [63:0] data_i,

  // The same, without the low halves. The address is address_i
  output logic        valid_o,
  input  logic        ready_i,
  output logic [7:0]  strobe_o,
  output logic [63:0] data_o
);
  doorbell_address_t address;
  low_half_t low;
  logic exists, is_low, is_high, looked_up_q, compared_q, paired_q;

  assign address = address_i;
  assign exists  = 32'(address.page) < NumDoorbellPages;
  assign is_low  = strobe_i == 8'h0f;
  assign is_high = strobe_i == 8'hf0;

  prim_ram #(.T(low_half_t), .Depth(NumDoorbellPages), .Live(1'b0)) u_low_halves (
    .clk_i, .rst_ni,
    .write_i(valid_i && ready_o && exists), .write_addr_i(page_t'(address.page)),
    .write_data_i(low_half_t'{waiting: is_low, word: address.word, data: data_i[31:0]}),
    .read_i(valid_i && is_high && !looked_up_q), .read_addr_i(page_t'(address.page)), .data_o(low)
  );

  assign valid_o  = valid_i && !is_low && (!is_high || compared_q);
  assign ready_o  = is_low || ready_i && (!is_high || compared_q);
  assign strobe_o = paired_q ? '1 : strobe_i;
  assign data_o   = {data_i[63:32], paired_q ? low.data : data_i[31:0]};

  always_ff @(posedge clk_i) begin
    looked_up_q <= valid_i && is_high;
    compared_q  <= looked_up_q;
    paired_q    <= looked_up_q && low.waiting && low.word == address.word;
    if (!valid_i || ready_o || !rst_ni) {looked_up_q, compared_q, paired_q} <= '0;
  end

  `ASSERT(OnlyAHighHalfIsPaired_A, !(valid_i && paired_q) || is_high)
endmodule
