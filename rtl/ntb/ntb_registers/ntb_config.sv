// An NT function's PCI header, capabilities and plain control registers.
module ntb_config
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic        clk_i,
  input  logic        rst_ni,
  input  logic        link_up_i,  // for the link status register

  // Register access: valid for one cycle; the read data follows in the next, or zero
  input  logic        valid_i,
  input  access_t     access_i,
  output word_t       read_data_o,

  // Register values: for the function's other blocks
  output control_t    control_o,
  output addr_t       msi_address_o,
  output logic [15:0] msi_data_o,
  output logic [17:0] global_address_o,  // GASAADDR
  output logic [6:0]  mapping_entry_o  // NTMTBLADDR
);
  localparam int PortNumber = port_number(Index);

  logic io_enable_q, no_snoop_q, address_type_q;  // kept, with no effect
  logic [7:0] interrupt_line_q;
  word_t signal_data_q;
  /* verilator tracing_off */
  union packed {
    word_t       word;
    pcicmdsts_t  pcicmdsts;
    pciint_t     pciint;
    msicap_t     msicap;
    msidata_t    msidata;
    ntctl_t      ntctl;
    ntmtbladdr_t ntmtbladdr;
    gasaaddr_t   gasaaddr;
  } data;  // the written word, as each register's fields
  /* verilator tracing_on */

  assign data = access_i.data;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      control_o        <= '0;
      io_enable_q      <= 1'b0;
      no_snoop_q       <= 1'b0;
      address_type_q   <= 1'b0;
      interrupt_line_q <= '0;
      signal_data_q    <= '0;
      msi_address_o    <= '0;
      msi_data_o       <= '0;
      global_address_o <= '0;
      mapping_entry_o  <= '0;
    end else if (valid_i && access_i.write) begin
      case (int'(access_i.offset))
        PcicmdstsOffset: begin
          io_enable_q             <= data.pcicmdsts.io;
          control_o.memory_enable <= data.pcicmdsts.memory;
          control_o.bus_master    <= data.pcicmdsts.bme;
          control_o.intx_disable  <= data.pcicmdsts.intx_disable;
        end
        PciintOffset:     interrupt_line_q <= data.pciint.line;
        MsicapOffset:     control_o.msi_enable <= data.msicap.enable;
        MsiaddrOffset:    msi_address_o[31:0] <= word_aligned(data.word);
        MsiuaddrOffset:   msi_address_o[63:32] <= data.word;
        MsidataOffset:    msi_data_o <= data.msidata.data;
        NtctlOffset: begin
          control_o.skip_mapping      <= data.ntctl.idprotdis;
          control_o.completion_enable <= data.ntctl.cpen;
          no_snoop_q                  <= data.ntctl.rns;
          address_type_q              <= data.ntctl.atp;
        end
        NtsdataOffset:    signal_data_q <= data.word;
        NtmtbladdrOffset: mapping_entry_o <= data.ntmtbladdr.entry;
        GasaaddrOffset:   global_address_o <= 18'(word_aligned(word_t'(data.gasaaddr.address)));
        default: ;
      endcase
    end
  end

  // A reset value also holds the register's constant fields.
  function automatic word_t read();
    case (int'(access_i.offset))
      PciidOffset: return PciidReset;
      PcicmdstsOffset: begin
        return PcicmdstsReset |
               pcicmdsts_t'{io: io_enable_q, memory: control_o.memory_enable,
                            bme: control_o.bus_master, intx_disable: control_o.intx_disable,
                            default: '0};
      end
      PciclassOffset:    return PciclassReset;
      PcicapptrOffset:   return PcicapptrReset;
      PciintOffset:      return PciintReset | pciint_t'{line: interrupt_line_q, default: '0};
      PciecapOffset:     return PciecapReset;
      PciedcapOffset:    return PciedcapReset;
      PcielcapOffset:    return PcielcapReset | pcielcap_t'{port: 8'(PortNumber), default: '0};
      PcielctlstsOffset: return link_up_i ? PcielctlstsReset : '0;
      MsicapOffset:      return MsicapReset | msicap_t'{enable: control_o.msi_enable, default: '0};
      MsiaddrOffset:     return msi_address_o[31:0];
      MsiuaddrOffset:    return msi_address_o[63:32];
      MsidataOffset:     return word_t'(msi_data_o);
      NtctlOffset: begin
        return ntctl_t'{idprotdis: control_o.skip_mapping, cpen: control_o.completion_enable,
                        rns: no_snoop_q, atp: address_type_q, default: '0};
      end
      NtsdataOffset:     return signal_data_q;
      NtmtbladdrOffset:  return word_t'(mapping_entry_o);
      GasaaddrOffset:    return word_t'(global_address_o);
      default:           return '0;
    endcase
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) read_data_o <= read();
  end
endmodule
