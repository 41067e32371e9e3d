// Remembers the latest payload write for each value of some tag, such as its page. Tags share
// entries and counts wrap, so it may report a write that never was, but it misses none.
module write_filter
  import nic_pkg::*;
  import receiver_pkg::*;
#(
  parameter int TagBits = 52
) (
  input  logic               clk_i,
  input  logic               rst_ni,
  input  write_age_t         queued_i,  // writes of any kind so far

  // A write, as it is queued.
  input  logic               write_i,
  input  logic [TagBits-1:0] write_tag_i,

  // The question. From the next cycle on: may one of the last `unseen_i` writes have had this tag?
  input  logic               read_i,
  input  logic [TagBits-1:0] read_tag_i,
  input  write_age_t         unseen_i,
  output logic               hit_o
);
  localparam int Most = ClearCycles < 2048 ? $clog2(ClearCycles) : 11;  // one block RAM
  localparam int IndexBits = TagBits < Most ? TagBits : Most;

  function automatic logic [IndexBits-1:0] index_of(logic [TagBits-1:0] tag);
    logic [2:0][IndexBits-1:0] parts;
    parts = (3 * IndexBits)'(tag);
    return parts[0] ^ parts[1] ^ parts[2];
  endfunction

  write_age_t count, age;

  prim_ram #(.T(write_age_t), .Depth(2 ** IndexBits), .Live(1'b0)) u_counts (
    .clk_i, .rst_ni,
    .write_i, .write_addr_i(index_of(write_tag_i)), .write_data_i(queued_i + 1'b1),
    .read_i, .read_addr_i(index_of(read_tag_i)), .data_o(count)
  );

  assign age   = queued_i - count;
  assign hit_o = age < unseen_i;
endmodule
