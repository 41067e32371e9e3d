// The frame bridge's addresses, routes and drop counters.
module ntb_bridge_registers
  import ntb_pkg::*;
  import ntb_bridge_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic                   clk_i,
  input  logic                   rst_ni,

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic                   valid_i,
  input  access_t                access_i,
  output word_t                  read_data_o,

  // Configuration: for ntb_bridge, ntb_ingress and ntb_egress
  output mac_t                   mac_o,
  output requester_t             requester_o,
  output logic                   flood_o,
  output aperture_t              aperture_o,
  output route_t [NumRoutes-1:0] routes_o,

  // Dropped frames: a pulse, by route
  input  logic [NumRoutes-1:0]   dropped_i
);
  word_t [NumRoutes-1:0] dropped_q;
  int offset;
  /* verilator tracing_off */
  union packed {
    word_t                  word;
    bridge_control_t        control;
    bridge_mac_high_t       mac_high;
    bridge_aperture_low_t   aperture_low;
    bridge_route_mac_high_t route_mac_high;
  } data;  // the written word, as each register's fields
  /* verilator tracing_on */

  assign data   = access_i.data;
  assign offset = int'(access_i.offset) ^ BridgeSpace;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      mac_o       <= '0;
      requester_o <= '0;
      flood_o     <= 1'b0;
      aperture_o  <= '0;
      routes_o    <= '0;
    end else if (valid_i && access_i.write) begin
      case (offset)
        BridgeControlOffset: begin
          flood_o     <= data.control.flood;
          requester_o <= data.control.requester;
        end
        BridgeMacLowOffset:       mac_o[31:0] <= data.word;
        BridgeMacHighOffset:      mac_o[47:32] <= data.mac_high.mac;
        BridgeApertureLowOffset: begin
          aperture_o.address[15:0] <= data.aperture_low.address;
          aperture_o.enable        <= data.aperture_low.enable;
        end
        BridgeApertureHighOffset: aperture_o.address[47:16] <= data.word;
        default: ;
      endcase
      for (int r = 0; r < NumRoutes; r++) begin
        case (offset - BridgeRouteStride * r)
          BridgeRouteMacLowOffset: routes_o[r].mac[31:0] <= data.word;
          BridgeRouteMacHighOffset: begin
            routes_o[r].up         <= data.route_mac_high.up;
            routes_o[r].known      <= data.route_mac_high.known;
            routes_o[r].mac[47:32] <= data.route_mac_high.mac;
          end
          BridgeRouteWindowLowOffset:  routes_o[r].window[31:0] <= data.word;
          BridgeRouteWindowHighOffset: routes_o[r].window[63:32] <= data.word;
          default: ;
        endcase
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (!rst_ni) dropped_q <= '0;
    else if (dropped_i != '0) begin
      for (int r = 0; r < NumRoutes; r++) dropped_q[r] <= dropped_q[r] + word_t'(dropped_i[r]);
    end
  end

  function automatic word_t read();
    word_t value = '0;
    case (offset)
      BridgeIdOffset:           value = BridgeIdReset;
      BridgeControlOffset: begin
        value = bridge_control_t'{flood: flood_o, requester: requester_o, default: '0};
      end
      BridgeMacLowOffset:       value = mac_o[31:0];
      BridgeMacHighOffset:      value = word_t'(mac_o[47:32]);
      BridgeApertureLowOffset: begin
        value = bridge_aperture_low_t'{address: aperture_o.address[15:0], enable: aperture_o.enable,
                                       default: '0};
      end
      BridgeApertureHighOffset: value = aperture_o.address[47:16];
      default: ;
    endcase
    for (int r = 0; r < NumRoutes; r++) begin
      case (offset - BridgeRouteStride * r)
        BridgeRouteMacLowOffset: value = routes_o[r].mac[31:0];
        BridgeRouteMacHighOffset: begin
          value = bridge_route_mac_high_t'{up: routes_o[r].up, known: routes_o[r].known,
                                           mac: routes_o[r].mac[47:32], default: '0};
        end
        BridgeRouteWindowLowOffset:  value = routes_o[r].window[31:0];
        BridgeRouteWindowHighOffset: value = routes_o[r].window[63:32];
        BridgeRouteDroppedOffset:    value = dropped_q[r];
        default: ;
      endcase
    end
    return value;
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) read_data_o <= read();
  end
endmodule
