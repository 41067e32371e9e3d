// Appends the ICRC, and holds each frame until it is whole: a frame that fails on the way is never
// seen outside, and one that leaves has no gaps. Headers and padded payload come to 2 modulo 4
// bytes, so a last beat is never full. The ICRC is finished while its frame waits, and joins it on
// the way out.
`include "prim_assert.svh"

module icrc_append
  import nic_pkg::*;
  import roce_pkg::format_t;
  import roce_pkg::IcrcPolynomial;
#(
  parameter int Beats = 256
) (
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,

  // Beats from the framer.
  input  logic        valid_i,
  output logic        ready_o,
  input  beat_t       data_i,     // zero past the end
  input  format_t     format_i,   // with a first beat
  input  logic        last_i,
  input  logic [5:0]  length_i,   // of a last beat
  input  logic        discard_i,  // with a last beat

  // The wire: whole frames.
  output logic        tx_valid_o,
  input  logic        tx_ready_i,
  output beat_t       tx_data_o,
  output logic [63:0] tx_keep_o,
  output logic        tx_last_o
);
  typedef logic [$clog2(Beats):0] pointer_t;
  typedef logic [31:0][31:0] matrix_t;

  typedef enum logic [1:0] {
    Middle,
    Last,
    Spilling,  // has room for half of the ICRC
    Spilled    // the other half
  } place_e;

  typedef struct packed {
    place_e     place;
    logic [3:0] words;  // whole, before the ICRC
    beat_t      data;
  } stored_t;

  // Takes a CRC register back over so many zero bytes.
  function automatic matrix_t rewind_matrix(int bytes);
    matrix_t columns;
    logic [31:0] column;
    column = 32'h8000_0000;
    for (int i = 0; i < 8 * bytes + 32; i++) begin
      if (i >= 8 * bytes) columns[31-(i-8*bytes)] = column;
      column = i < 8 * bytes ? (column[31] ? ((column ^ IcrcPolynomial) << 1) | 32'd1 : column << 1)
                             : (column >> 1) ^ (column[0] ? IcrcPolynomial : '0);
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

  // ---- In ---------------------------------------------------------------------------------------

  stored_t held_q;
  format_t format_q;
  logic held_valid_q, discard_q, first_q, room_q, store, ends;
  logic [31:0] crc;
  pointer_t write_q, start_q, committed_q, read_q;

  assign store   = held_valid_q && room_q;
  assign ends    = store && held_q.place inside {Last, Spilled};
  assign ready_o = !held_valid_q || (room_q && held_q.place != Spilling);

  icrc_engine u_crc (
    .clk_i, .valid_i(store && held_q.place != Spilled), .first_i(first_q), .format_i(format_q),
    .data_i(held_q.data), .crc_o(crc)
  );

  always_ff @(posedge clk_i) begin
    // One beat's slack for the write under way, and one so that u_icrcs holds every frame's ICRC.
    room_q <= !rst_ni || write_q - read_q < pointer_t'(Beats - 2);
    if (store) begin
      write_q <= ends && discard_q ? start_q : write_q + 1'b1;
      first_q <= ends;
      if (ends && !discard_q) start_q <= write_q + 1'b1;
      if (held_q.place == Spilling) held_q.place <= Spilled;
    end
    if (ready_o) held_valid_q <= valid_i;
    if (valid_i && ready_o) begin
      held_q <= '{
        place: !last_i ? Middle : length_i == 6'd62 ? Spilling : Last, words: length_i[5:2], data: data_i
      };
      format_q  <= format_i;
      discard_q <= discard_i;
    end
    if (!rst_ni) begin
      held_valid_q <= 1'b0;
      first_q      <= 1'b1;
      write_q      <= '0;
      start_q      <= '0;
    end
  end

  // ---- The ICRC ---------------------------------------------------------------------------------

  logic summed_q, rewound_q, icrc_room, unused_icrc_valid;
  logic [3:0] zero_words_q;
  logic [1:0] coarse_q;
  logic [31:0] fine_q, finished, icrc;

  always_ff @(posedge clk_i) begin
    summed_q    <= rst_ni && ends && !discard_q;
    rewound_q   <= rst_ni && summed_q;
    committed_q <= rst_ni ? start_q : '0;
    if (ends) zero_words_q <= ~held_q.words;
    if (summed_q) begin
      fine_q   <= times(Fine[zero_words_q[1:0]], crc);
      coarse_q <= zero_words_q[3:2];
    end
  end

  always_comb begin
    finished = 'x;
    if (rewound_q) finished = ~times(Coarse[coarse_q], fine_q);
  end

  prim_fifo #(.T(logic [31:0]), .Depth(Beats)) u_icrcs (
    .clk_i, .rst_ni,
    .in_valid_i(rewound_q), .in_ready_o(icrc_room), .in_i(finished),
    .out_valid_o(unused_icrc_valid), .out_ready_i(tx_valid_o && tx_ready_i && tx_last_o), .out_o(icrc)
  );

  // ---- Out --------------------------------------------------------------------------------------

  stored_t head;
  logic read;

  assign read = read_q != committed_q && (!tx_valid_o || tx_ready_i);

  prim_ram #(.T(stored_t), .Depth(Beats), .Clear(1'b0), .Live(1'b0)) u_frames (
    .clk_i, .rst_ni,
    .write_i(store), .write_addr_i(write_q[$clog2(Beats)-1:0]), .write_data_i(held_q),
    .read_i(read), .read_addr_i(read_q[$clog2(Beats)-1:0]), .data_o(head)
  );

  always_comb begin
    tx_data_o = head.data;
    if (tx_valid_o && head.place == Spilled) begin
      tx_data_o[15:0] = icrc[31:16];
    end else if (tx_valid_o && head.place != Middle) begin
      for (int i = 0; i < 15; i++) if (head.words == 4'(i)) tx_data_o[32*i+16+:32] = icrc;
      if (head.place == Spilling) tx_data_o[511:496] = icrc[15:0];
    end
  end

  assign tx_last_o = head.place inside {Last, Spilled};
  assign tx_keep_o = tx_last_o ? ~('1 << {head.words + 4'd1, 2'd2}) : '1;
  assign idle_o    = !held_valid_q && !tx_valid_o && read_q == start_q;

  always_ff @(posedge clk_i) begin
    if (read) read_q <= read_q + 1'b1;
    tx_valid_o <= read || (tx_valid_o && !tx_ready_i);
    if (!rst_ni) begin
      tx_valid_o <= 1'b0;
      read_q     <= '0;
    end
  end

  `ASSERT(IcrcHasRoom_A, !rewound_q || icrc_room)
endmodule
