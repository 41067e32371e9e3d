// The running ICRC of a frame, a whole beat at a time. The caller zeroes what lies past the end.
module icrc_engine
  import nic_pkg::*;
  import roce_pkg::*;
(
  input  logic        clk_i,

  // Beats of a frame. The CRC includes each from the next cycle on.
  input  logic        valid_i,
  input  logic        first_i,
  input  format_t     format_i,  // with the first
  input  beat_t       data_i,
  output logic [31:0] crc_o  // not inverted
);
  localparam int Nibbles = $bits(beat_t) / 4;

  typedef logic [Nibbles-1:0][15:0][31:0] shares_t;

  // What each value of each four bits of a beat adds to the CRC.
  function automatic shares_t all_shares();
    shares_t shares;
    logic [15:0][31:0] share;
    logic [31:0] column;
    column = IcrcPolynomial;
    for (int nibble = Nibbles - 1; nibble >= 0; nibble--) begin
      share = '0;
      for (int place = 3; place >= 0; place--) begin
        for (int value = 0; value < 16; value++) if (value[place]) share[value] ^= column;
        column = (column >> 1) ^ (column[0] ? IcrcPolynomial : '0);
      end
      shares[nibble] = share;
    end
    return shares;
  endfunction

  typedef logic [1:0][511:0] head_t;  // a frame's first two beats

  function automatic head_t byte_range(int first, int count);
    return ~({1024{1'b1}} << 8 * count) << 8 * first;
  endfunction

  // From a zero register, four bytes of ones before the IP header are the same as the standard's
  // eight from all ones. What a switch or a router may change counts as ones too: the traffic class,
  // the flow label, the hop limit, both checksums and BTH byte 4.
  function automatic head_t ones_of(format_t format);
    int ip, udp;
    head_t ones;
    ip   = int'(ip_at(format));
    udp  = int'(udp_at(format));
    ones = byte_range(ip - 4, 4) | byte_range(udp + 6, 2) | byte_range(udp + UdpBytes + 4, 1);
    if (format.ipv6) return ones | (1024'h0f << 8 * ip) | byte_range(ip + 1, 3) | byte_range(ip + 7, 1);
    return ones | byte_range(ip + 1, 1) | byte_range(ip + 8, 1) | byte_range(ip + 10, 2);
  endfunction

  localparam shares_t Shares = all_shares();
  localparam head_t Ipv4Ones = ones_of(PlainIpv4), TaggedIpv4Ones = ones_of(TaggedIpv4);
  localparam head_t Ipv6Ones = ones_of(PlainIpv6), TaggedIpv6Ones = ones_of(TaggedIpv6);
  localparam beat_t Covered = '1 << 8 * (EthernetBytes - 4), TaggedCovered = Covered << 8 * VlanBytes;

  logic [63:0] next_ones_q;  // over IPv6, some lie at the start of the second beat

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      beat_t bits;
      logic [31:0] sum;
      next_ones_q <= '0;
      if (!first_i) begin
        bits       = data_i;
        bits[63:0] = (data_i[63:0] | next_ones_q) ^ 64'(crc_o);
      end else if (!format_i.ipv6) begin
        if (format_i.vlan) bits = (data_i & TaggedCovered) | TaggedIpv4Ones[0];
        else bits = (data_i & Covered) | Ipv4Ones[0];
      end else begin
        if (format_i.vlan) bits = (data_i & TaggedCovered) | TaggedIpv6Ones[0];
        else bits = (data_i & Covered) | Ipv6Ones[0];
        next_ones_q <= format_i.vlan ? TaggedIpv6Ones[1][63:0] : Ipv6Ones[1][63:0];
      end
      sum  = '0;
      for (int word = 0; word < Nibbles / 8; word++) begin
        for (int i = 0; i < 8; i++) sum ^= Shares[8*word+i][bits[32*word+4*i+:4]];
      end
      crc_o <= sum;
    end
  end
endmodule
