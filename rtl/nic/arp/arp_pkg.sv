// The frames of ARP and of IPv6's neighbour discovery, as far as the mailbox looks into them. Places
// are in bytes, in a frame without a VLAN tag.
package arp_pkg;
  parameter int FrameBytes = 60;  // Ethernet's shortest, without the FCS
  parameter int TailWords = 4;    // of a second beat

  parameter logic [15:0] ArpEtherType = 16'h0806;
  parameter int TargetIpAt = 38;
  parameter int ArpBytes = 42;

  parameter int NextHeaderAt = 20;
  // The last three bytes of the destination, which an address shares with its solicited-node group.
  parameter int DestinationEndAt = 51;
  parameter int IcmpTypeAt = 54;
  parameter logic [7:0] ProtocolIcmpv6 = 8'd58;
  parameter logic [7:0] NeighbourSolicitation = 8'd135;
  parameter logic [7:0] NeighbourAdvertisement = 8'd136;
endpackage
