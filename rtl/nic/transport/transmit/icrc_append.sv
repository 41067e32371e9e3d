// Appends the ICRC, and holds each frame until it is whole: a frame that fails on the way is never
// seen outside, and one that leaves has no gaps. Headers and padded payload come to 2 modulo 4
// bytes, so a last beat is never full.
module icrc_append
  import nic_pkg::*;
  import roce_pkg::*;
#(
  parameter int Beats = 256
) (
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,
  input  logic        valid_i,
  output logic        ready_o,
  input  beat_t       data_i,     // zero past the end
  input  logic        last_i,
  input  logic [5:0]  length_i,   // of a last beat
  input  logic        discard_i,  // with a last beat

  output logic        tx_valid_o,
  input  logic        tx_ready_i,
  output beat_t       tx_data_o,
  output logic [63:0] tx_keep_o,
  output logic        tx_last_o
);
  localparam logic [31:0] Polynomial = 32'hedb8_8320;

  typedef logic [$clog2(Beats):0] pointer_t;
  typedef logic [31:0][31:0] matrix_t;

  typedef struct packed {
    logic       last;
    logic [5:0] length;
    beat_t      data;
  } stored_t;

  // Takes a CRC register back over so many zero bytes.
  function automatic matrix_t rewind_matrix(int bytes);
    matrix_t columns;
    logic [31:0] column;
    column = 32'h8000_0000;
    for (int i = 0; i < 8 * bytes + 32; i++) begin
      if (i >= 8 * bytes) columns[31-(i-8*bytes)] = column;
      column = i < 8 * bytes ? (column[31] ? ((column ^ Polynomial) << 1) | 32'd1 : column << 1)
                             : (column >> 1) ^ (column[0] ? Polynomial : '0);
    end
    return columns;
  endfunction

  // The CRC ran on over 2 + 4 * words zero bytes. They are taken back in two steps.
  localparam matrix_t [3:0] Fine = {
    rewind_matrix(14), rewind_matrix(10), rewind_matrix(6), rewind_matrix(2)
  };
  localparam matrix_t [3:0] Coarse = {
    rewind_matrix(48), rewind_matrix(32), rewind_matrix(16), rewind_matrix(0)
  };

  function automatic logic [31:0] times(matrix_t matrix, logic [31:0] crc);
    logic [31:0] product;
    product = '0;
    for (int i = 0; i < 32; i++) product ^= matrix[i] & {32{crc[i]}};
    return product;
  endfunction

  function automatic logic [31:0] icrc_of(logic [31:0] padded_crc, logic [3:0] words);
    return ~times(Coarse[words[3:2]], times(Fine[words[1:0]], padded_crc));
  endfunction

  stored_t held_q, stored, head;
  logic held_valid_q, discard_q, first_q, spill_q, spills, room, read;
  logic [31:0] crc, icrc;
  pointer_t write_q, committed_q, read_q;

  icrc_engine u_crc (.clk_i, .valid_i(valid_i && ready_o), .first_i(first_q), .data_i, .crc_o(crc));

  assign room    = write_q - read_q != pointer_t'(Beats);
  assign spills  = held_q.last && held_q.length == 6'd62 && !spill_q && !discard_q;
  assign ready_o = !held_valid_q || (room && !spills);

  always_comb begin
    stored = held_q;
    icrc   = 'x;
    if (held_valid_q && held_q.last) begin
      icrc          = icrc_of(crc, ~held_q.length[5:2]);
      stored.last   = !spills;
      stored.length = held_q.length + 6'(IcrcBytes);
      stored.data   = spill_q ? 512'(icrc[31:16])
                              : held_q.data | (512'(icrc) << {held_q.length[5:2], 5'd16});
    end
  end

  assign read = read_q != committed_q && (!tx_valid_o || tx_ready_i);

  prim_ram #(.T(stored_t), .Depth(Beats), .Clear(1'b0), .Live(1'b0)) u_frames (
    .clk_i, .rst_ni,
    .write_i(held_valid_q && room), .write_addr_i(write_q[$clog2(Beats)-1:0]), .write_data_i(stored),
    .read_i(read), .read_addr_i(read_q[$clog2(Beats)-1:0]), .data_o(head)
  );

  assign tx_data_o  = head.data;
  assign tx_last_o  = head.last;
  assign tx_keep_o  = head.last ? ~('1 << head.length) : '1;
  assign idle_o     = !held_valid_q && !tx_valid_o && read_q == committed_q;

  always_ff @(posedge clk_i) begin
    if (read) read_q <= read_q + 1'b1;
    tx_valid_o <= read || (tx_valid_o && !tx_ready_i);
    if (held_valid_q && room) begin
      spill_q <= spills;
      write_q <= held_q.last && discard_q ? committed_q : write_q + 1'b1;
      if (stored.last && !discard_q) committed_q <= write_q + 1'b1;
    end
    if (ready_o) held_valid_q <= valid_i;
    if (valid_i && ready_o) begin
      held_q    <= '{last: last_i, length: length_i, data: data_i};
      discard_q <= discard_i;
      first_q   <= last_i;
    end
    if (!rst_ni) begin
      held_valid_q <= 1'b0;
      tx_valid_o   <= 1'b0;
      first_q      <= 1'b1;
      spill_q      <= 1'b0;
      write_q      <= '0;
      committed_q  <= '0;
      read_q       <= '0;
    end
  end
endmodule
