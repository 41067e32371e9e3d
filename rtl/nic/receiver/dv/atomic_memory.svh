// What atomic_operand_proof and atomic_run_proof share: one word of memory, of one bit, behind up to
// two writes that land at any time. The proof says with `hits` whether a write reaches the word.
typedef struct packed {
  logic hits;
  logic value;
} write_t;

write_t [1:0] writes_q;  // under way, the oldest first
logic [1:0] open_q;
write_count_t queued_q, landed_o;
early_word_t early_q;
copy_t copy_i;
dma_read_t read_o;
logic [63:0] value_o;
logic latest_q, memory_q, asked_q, reading_q, read_value_q, hits, in_reach;
logic copy_valid_i, write_done_i, want_i, early_valid_i, done_o, error_o, read_valid_o;
logic read_data_valid_i;

// Counts never wrap and ages cover all that is under way, as their real widths ensure.
assign in_reach = queued_q != '1 && !(early_valid_i && queued_q - early_q.landed == write_count_t'(write_age_t'('1)));
assign want_i            = running && asks_i && !asked_q;
assign copy_valid_i      = running && write_i && !asks_i && !asked_q && open_q != 2'd2 && in_reach;
assign write_done_i      = lands_i && open_q != '0;
assign read_data_valid_i = reading_q && answers_i;

always_ff @(posedge clk_i) begin
  if (write_done_i) begin
    if (writes_q[0].hits) memory_q <= writes_q[0].value;
    writes_q[0] <= writes_q[1];
  end
  if (copy_valid_i) begin
    writes_q[1'(open_q - 2'(write_done_i))] <= '{hits: hits, value: value_i};
    queued_q <= queued_q + 1'b1;
    if (hits) latest_q <= value_i;
  end
  open_q <= open_q + 2'(copy_valid_i) - 2'(write_done_i);
  if (reads_ahead_i) {early_valid_i, early_q} <= {1'b1, 1'b0, 64'(memory_q), landed_o, run_t'(0)};
  if (read_valid_o && read_ready_i) {reading_q, read_value_q} <= {1'b1, memory_q};
  if (read_data_valid_i) reading_q <= 1'b0;
  asked_q <= want_i || (asked_q && !done_o);
  if (!rst_ni) {open_q, queued_q, latest_q, memory_q, asked_q, reading_q, early_valid_i, early_q} <= '0;
end
