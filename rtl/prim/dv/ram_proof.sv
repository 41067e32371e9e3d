// A RAM starts zeroed. It shows the entry last read: as it is now if Live, else as it was then.
`include "proof.svh"

module ram_proof (
  input logic       clk_i, write_i, read_i,
  input logic [1:0] write_addr_i, read_addr_i, write_data_i
);
  `PROOF_START(4)
  logic [3:0][1:0] entries_q;
  logic [1:0] live_data, plain_data, address_q, read_q;
  logic shown_q;

  prim_ram #(.T(logic [1:0]), .Depth(4)) u_live (.data_o(live_data), .*);
  prim_ram #(.T(logic [1:0]), .Depth(4), .Live(1'b0)) u_plain (.data_o(plain_data), .*);

  always_ff @(posedge clk_i) begin
    if (write_i) entries_q[write_addr_i] <= write_data_i;
    if (read_i) {shown_q, address_q, read_q} <= {1'b1, read_addr_i, entries_q[read_addr_i]};
    if (!running) {entries_q, shown_q} <= '0;
  end

  `ASSERT(LiveFollowsWrites_A, !shown_q || live_data == entries_q[address_q])
  `ASSERT(PlainHolds_A, !shown_q || plain_data == read_q)
  `COVER(TheyDiffer_C, shown_q && live_data != plain_data)
endmodule
