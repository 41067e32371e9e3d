// The running ICRC of a frame, a whole beat at a time. The caller zeroes what lies past the end.
module icrc_engine
  import nic_pkg::*;
(
  input  logic        clk_i,
  input  logic        valid_i,
  input  logic        first_i,
  input  beat_t       data_i,
  output logic [31:0] crc_o  // not inverted
);
  localparam logic [31:0] Polynomial = 32'hedb8_8320;

  // The bits of a beat whose parity is one bit of the CRC.
  function automatic beat_t taps_of(logic [4:0] crc_bit);
    beat_t taps;
    logic [31:0] column;
    column = Polynomial;
    for (int i = 511; i >= 0; i--) begin
      taps[i] = column[crc_bit];
      column  = (column >> 1) ^ (column[0] ? Polynomial : '0);
    end
    return taps;
  endfunction

  function automatic logic [31:0][511:0] all_taps();
    logic [31:0][511:0] taps;
    for (int i = 0; i < 32; i++) taps[i] = taps_of(5'(i));
    return taps;
  endfunction

  function automatic beat_t byte_range(int first, int last);
    return ('1 << 8 * first) & ~('1 << 8 * (last + 1));
  endfunction

  localparam logic [31:0][511:0] Taps = all_taps();

  // From a zero register, four bytes of ones in place of the Ethernet header are the same as the
  // standard's eight from all ones. TOS, TTL, both checksums and BTH byte 4 count as ones.
  localparam beat_t Ignored = byte_range(0, 9);
  localparam beat_t Ones = byte_range(10, 13) | byte_range(15, 15) | byte_range(22, 22) |
                           byte_range(24, 25) | byte_range(40, 41) | byte_range(46, 46);

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      beat_t bits;
      bits = first_i ? (data_i & ~Ignored) | Ones : data_i ^ 512'(crc_o);
      for (int i = 0; i < 32; i++) crc_o[i] <= ^(bits & Taps[i]);
    end
  end
endmodule
