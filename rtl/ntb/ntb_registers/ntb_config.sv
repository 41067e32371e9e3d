// An NT function's PCI header, capabilities and plain control registers.
module ntb_config
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic        clk_i,
  input  logic        rst_ni,
  input  logic        link_up_i,
  input  logic        valid_i,
  input  access_t     access_i,
  output word_t       read_data_o,
  output control_t    control_o,
  output addr_t       msi_address_o,
  output logic [15:0] msi_data_o,
  output logic [17:0] global_address_o,
  output logic [6:0]  mapping_entry_o
);
  logic io_enable_q;
  logic [1:0] attributes_q;
  word_t signal_data_q, data;

  assign data = access_i.data;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      control_o        <= '0;
      io_enable_q      <= 1'b0;
      attributes_q     <= '0;
      signal_data_q    <= '0;
      msi_address_o    <= '0;
      msi_data_o       <= '0;
      global_address_o <= '0;
      mapping_entry_o  <= '0;
    end else if (valid_i && access_i.write) begin
      case (int'(access_i.offset))
        PcicmdstsOffset: begin
          {control_o.bus_master, control_o.memory_enable, io_enable_q} <= data[2:0];
          control_o.intx_disable <= data[10];
        end
        MsicapOffset:     control_o.msi_enable <= data[16];
        MsiaddrOffset:    msi_address_o[31:0] <= {data[31:2], 2'b00};
        MsiuaddrOffset:   msi_address_o[63:32] <= data;
        MsidataOffset:    msi_data_o <= data[15:0];
        NtctlOffset: begin
          {attributes_q, control_o.completion_enable, control_o.skip_mapping} <= data[3:0];
        end
        NtsdataOffset:    signal_data_q <= data;
        NtmtbladdrOffset: mapping_entry_o <= data[6:0];
        GasaaddrOffset:   global_address_o <= {data[17:2], 2'b00};
        default: ;
      endcase
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      case (int'(access_i.offset))
        PciidOffset: read_data_o <= PciidReset;
        PcicmdstsOffset: begin
          read_data_o <= pcicmdsts_t'{io: io_enable_q, memory: control_o.memory_enable,
                                      bme: control_o.bus_master, capabilities: 1'b1,
                                      intx_disable: control_o.intx_disable, default: '0};
        end
        PciclassOffset:    read_data_o <= PciclassReset;
        PcicapptrOffset:   read_data_o <= PcicapptrReset;
        PciecapOffset:     read_data_o <= PciecapReset;
        PcielcapOffset:    read_data_o <= PcielcapReset | port_number(Index) << 24;
        PcielctlstsOffset: read_data_o <= link_up_i ? PcielctlstsReset : '0;
        MsicapOffset:      read_data_o <= MsicapReset | word_t'(control_o.msi_enable) << 16;
        MsiaddrOffset:     read_data_o <= msi_address_o[31:0];
        MsiuaddrOffset:    read_data_o <= msi_address_o[63:32];
        MsidataOffset:     read_data_o <= word_t'(msi_data_o);
        NtctlOffset: begin
          read_data_o <= {28'b0, attributes_q, control_o.completion_enable, control_o.skip_mapping};
        end
        NtsdataOffset:     read_data_o <= signal_data_q;
        NtmtbladdrOffset:  read_data_o <= word_t'(mapping_entry_o);
        GasaaddrOffset:    read_data_o <= word_t'(global_address_o);
        default:           read_data_o <= '0;
      endcase
    end
  end
endmodule
