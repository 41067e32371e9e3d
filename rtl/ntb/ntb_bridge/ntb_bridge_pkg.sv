// The frame bridge's routes.
package ntb_bridge_pkg;
  import ntb_pkg::*;

  parameter int NumRoutes = NumPorts - 1;

  typedef logic [47:0] mac_t;  // the first byte on the wire is in bits 7:0

  // The way to one peer.
  typedef struct packed {
    mac_t  mac;
    logic  known;   // that address is on the switch
    logic  up;      // else its frames are dropped
    addr_t window;  // the bus address that leads to its aperture
  } route_t;
endpackage
