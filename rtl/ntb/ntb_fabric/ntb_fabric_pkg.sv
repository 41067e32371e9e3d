// The crossbar's sources.
package ntb_fabric_pkg;
  import ntb_pkg::*;

  // Sources 0 to NumPorts - 1 are the ports. These three belong to the target port itself.
  parameter int SourceReply = NumPorts;
  parameter int SourceMsi = NumPorts + 1;
  parameter int SourceEthernet = NumPorts + 2;
  parameter int NumSources = NumPorts + 3;
  typedef logic [$clog2(NumSources)-1:0] source_t;
endpackage
