// The settings of the MAC adapter and of DCQCN. Each register keeps what is written.
module network_registers
  import congestion_pkg::dcqcn_settings_t;
  import host_pkg::*;
  import nic_regs_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,

  // Settings: the registers' values
  output mac_control_t    mac_control_o,
  output mac_thresholds_t mac_thresholds_o,
  output dcqcn_settings_t dcqcn_o,

  // Register accesses: one cycle each. The data is zero unless the register is one of these
  input  logic            access_valid_i,
  input  mmio_t           access_i,
  output logic [63:0]     read_data_o
);
  // Reserved bits read as zero.
  localparam mac_control_t MacControlBits = '{
    enable: '1, send_pauses: '1, pause_priority: '1, default: '0
  };
  localparam mac_thresholds_t MacThresholdsBits = '{pause: '1, resume: '1, crowded: '1, default: '0};
  localparam dcqcn_control_t DcqcnControlBits = '{
    enable: '1, cnp_dscp: '1, cnp_priority: '1, cnp_interval: '1, default: '0
  };
  localparam dcqcn_decrease_t DcqcnDecreaseBits = '{
    period: '1, alpha_period: '1, alpha_shift: '1, first_alpha: '1, least_rate: '1, default: '0
  };
  localparam dcqcn_increase_t DcqcnIncreaseBits = '{
    period: '1, fast_steps: '1, additive: '1, hyper: '1, burst: '1, default: '0
  };

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      case (offset_of(access_i))
        MacControlOffset:    read_data_o = mac_control_o;
        MacThresholdsOffset: read_data_o = mac_thresholds_o;
        DcqcnControlOffset:  read_data_o = dcqcn_o.control;
        DcqcnDecreaseOffset: read_data_o = dcqcn_o.decrease;
        DcqcnIncreaseOffset: read_data_o = dcqcn_o.increase;
        default: ;
      endcase
    end
  end

  function automatic logic [63:0] written(logic [63:0] old, logic [63:0] bits);
    return merge_bytes(old, access_i.data, access_i.strobe) & bits;
  endfunction

  always_ff @(posedge clk_i) begin
    if (access_valid_i && access_i.write) begin
      case (offset_of(access_i))
        MacControlOffset:    mac_control_o <= written(mac_control_o, MacControlBits);
        MacThresholdsOffset: mac_thresholds_o <= written(mac_thresholds_o, MacThresholdsBits);
        DcqcnControlOffset:  dcqcn_o.control <= written(dcqcn_o.control, DcqcnControlBits);
        DcqcnDecreaseOffset: dcqcn_o.decrease <= written(dcqcn_o.decrease, DcqcnDecreaseBits);
        DcqcnIncreaseOffset: dcqcn_o.increase <= written(dcqcn_o.increase, DcqcnIncreaseBits);
        default: ;
      endcase
    end
    if (!rst_ni) begin
      mac_control_o    <= '0;
      mac_thresholds_o <= MacThresholdsReset;
      dcqcn_o <= '{control: DcqcnControlReset, decrease: DcqcnDecreaseReset, increase: DcqcnIncreaseReset};
    end
  end
endmodule
