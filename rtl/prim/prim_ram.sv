// RAM with one write port and one read port; data_o follows a cycle after read_i, and stays.
// With Live it is that entry's present value, later writes included, so a read-modify-write loop
// needs no forwarding of its own. That costs a register and a LUT a bit beside a block RAM.
// With Clear, reset zeroes one entry a cycle, and writes are ignored for Depth cycles.
module prim_ram #(
  parameter  type T         = logic,
  parameter  int  Depth     = 2,
  parameter  bit  Clear     = 1'b1,
  parameter  bit  Live      = 1'b1,
  localparam int  AddrWidth = $clog2(Depth)
) (
  input  logic                 clk_i,
  input  logic                 rst_ni,

  // Write port: it takes effect at this clock edge
  input  logic                 write_i,
  input  logic [AddrWidth-1:0] write_addr_i,
  input  T                     write_data_i,

  // Read port: the data follows in the next cycle
  input  logic                 read_i,
  input  logic [AddrWidth-1:0] read_addr_i,
  output T                     data_o
);
  /* verilator tracing_off */
  logic [$bits(T)-1:0] entries[Depth];
  logic [AddrWidth-1:0] write_addr, read_addr, read_addr_q, cleared_q;
  logic clearing, clearing_q, write;

  assign clearing   = Clear && clearing_q;
  assign write      = clearing || write_i;
  assign write_addr = clearing ? cleared_q : write_addr_i;
  assign read_addr  = read_i || !Live ? read_addr_i : read_addr_q;

  always_ff @(posedge clk_i) begin
    if (read_i || (Live && write)) begin
      data_o      <= entries[read_addr];
      read_addr_q <= read_addr;
      if (Live && write && write_addr == read_addr) data_o <= clearing ? '0 : write_data_i;
    end
    if (write) entries[write_addr] <= clearing ? '0 : write_data_i;
    if (!rst_ni) begin
      clearing_q <= 1'b1;
      cleared_q  <= '0;
    end else if (clearing) begin
      clearing_q <= cleared_q != AddrWidth'(Depth - 1);
      cleared_q  <= cleared_q + 1'b1;
    end
  end
endmodule
