// The running ICRC of a frame, a whole beat at a time. The caller zeroes what lies past the end.
module icrc_engine
  import nic_pkg::*;
(
  input  logic        clk_i,

  // Beats of a frame. The CRC includes each from the next cycle on.
  input  logic        valid_i,
  input  logic        first_i,
  input  beat_t       data_i,
  output logic [31:0] crc_o  // not inverted
);
  localparam logic [31:0] Polynomial = 32'hedb8_8320;

  localparam int Nibbles = $bits(beat_t) / 4;

  typedef logic [Nibbles-1:0][15:0][31:0] shares_t;

  // What each value of each four bits of a beat adds to the CRC.
  function automatic shares_t all_shares();
    shares_t shares;
    logic [15:0][31:0] share;
    logic [31:0] column;
    column = Polynomial;
    for (int nibble = Nibbles - 1; nibble >= 0; nibble--) begin
      share = '0;
      for (int place = 3; place >= 0; place--) begin
        for (int value = 0; value < 16; value++) if (value[place]) share[value] ^= column;
        column = (column >> 1) ^ (column[0] ? Polynomial : '0);
      end
      shares[nibble] = share;
    end
    return shares;
  endfunction

  function automatic beat_t byte_range(int first, int last);
    return ('1 << 8 * first) & ~('1 << 8 * (last + 1));
  endfunction

  localparam shares_t Shares = all_shares();

  // From a zero register, four bytes of ones in place of the Ethernet header are the same as the
  // standard's eight from all ones. TOS, TTL, both checksums and BTH byte 4 count as ones.
  localparam beat_t Ignored = byte_range(0, 9);
  localparam beat_t Ones = byte_range(10, 13) | byte_range(15, 15) | byte_range(22, 22) |
                           byte_range(24, 25) | byte_range(40, 41) | byte_range(46, 46);

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      beat_t bits;
      logic [31:0] sum;
      bits = first_i ? (data_i & ~Ignored) | Ones : data_i ^ 512'(crc_o);
      sum  = '0;
      for (int word = 0; word < Nibbles / 8; word++) begin
        for (int i = 0; i < 8; i++) sum ^= Shares[8*word+i][bits[32*word+4*i+:4]];
      end
      crc_o <= sum;
    end
  end
endmodule
