// The frame bridge's addresses, routes and drop counters.
module ntb_bridge_registers
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic                   clk_i,
  input  logic                   rst_ni,
  input  logic                   valid_i,
  input  access_t                access_i,
  output word_t                  read_data_o,

  output logic [47:0]            mac_o,
  output requester_t             requester_o,
  output logic                   flood_o,
  output aperture_t              aperture_o,
  output route_t [NumRoutes-1:0] routes_o,
  input  logic [NumRoutes-1:0]   dropped_i
);
  word_t [NumRoutes-1:0] dropped_q;
  word_t data;
  int offset;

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
        BridgeControlOffset:      {flood_o, requester_o} <= data[16:0];
        BridgeMacLowOffset:       mac_o[31:0] <= data;
        BridgeMacHighOffset:      mac_o[47:32] <= data[15:0];
        BridgeApertureLowOffset: begin
          {aperture_o.address[15:0], aperture_o.enable} <= {data[31:16], data[0]};
        end
        BridgeApertureHighOffset: aperture_o.address[47:16] <= data;
        default: ;
      endcase
      for (int r = 0; r < NumRoutes; r++) begin
        case (offset - BridgeRouteStride * r)
          BridgeRouteMacLowOffset: routes_o[r].mac[31:0] <= data;
          BridgeRouteMacHighOffset: begin
            {routes_o[r].up, routes_o[r].known, routes_o[r].mac[47:32]} <= data[17:0];
          end
          BridgeRouteWindowLowOffset:  routes_o[r].window[31:0] <= data;
          BridgeRouteWindowHighOffset: routes_o[r].window[63:32] <= data;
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
      BridgeControlOffset:      value = word_t'({flood_o, requester_o});
      BridgeMacLowOffset:       value = mac_o[31:0];
      BridgeMacHighOffset:      value = word_t'(mac_o[47:32]);
      BridgeApertureLowOffset:  value = {aperture_o.address[15:0], 15'b0, aperture_o.enable};
      BridgeApertureHighOffset: value = aperture_o.address[47:16];
      default: ;
    endcase
    for (int r = 0; r < NumRoutes; r++) begin
      case (offset - BridgeRouteStride * r)
        BridgeRouteMacLowOffset: value = routes_o[r].mac[31:0];
        BridgeRouteMacHighOffset: begin
          value = word_t'({routes_o[r].up, routes_o[r].known, routes_o[r].mac[47:32]});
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
