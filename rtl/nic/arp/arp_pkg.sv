// An ARP frame for IPv4 on Ethernet, as far as the mailbox looks into it. Places are in bytes.
package arp_pkg;
  parameter int EtherTypeAt = 12;
  parameter int TargetIpAt = 38;
  parameter int ArpBytes = 42;
  parameter int FrameBytes = 60;  // Ethernet's shortest, without the FCS
  parameter logic [15:0] ArpEtherType = 16'h0806;

  // The wire has a number's high byte first, and a beat has its first byte in the lowest bits.
  function automatic logic [15:0] on_wire16(logic [15:0] number);
    return {number[7:0], number[15:8]};
  endfunction

  function automatic logic [31:0] on_wire32(logic [31:0] number);
    return {on_wire16(number[15:0]), on_wire16(number[31:16])};
  endfunction
endpackage
