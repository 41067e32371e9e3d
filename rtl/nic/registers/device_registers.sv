// The registers that describe the whole device: identity, sizes, status, time and the fault scheme.
`include "prim_assert.svh"

module device_registers
  import nic_pkg::*;
  import host_pkg::*;
  import registers_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  input  cycles_t     time_i,

  // Status: levels that software reads
  input  logic        port_up_i,
  input  logic [1:0]  fatal_i,
  input  logic        reset_pending_i,
  output logic        tables_ready_o,  // the tables have cleared themselves after reset

  // Page-fault settings: the fields of fault_config
  output logic        transport_scheme_o,
  output logic [15:0] pages_before_o,
  output logic [15:0] pages_after_o,

  // Register accesses: one cycle each. The data is zero unless the register is one of these
  input  logic        access_valid_i,
  input  mmio_t       access_i,
  output logic [63:0] read_data_o
);
  function automatic bit is_size(int value, int least, int most);
    return value >= least && value <= most && (value & (value - 1)) == 0;
  endfunction

  // The upper bounds are those of the fields in nic.rdl and commands.rdl.inc.
  if (!is_size(NumQps, 64, 16384)) begin : gen_bad_qps
    $error("%m: NumQps must be a power of two from 64 to 16384");
  end
  if (!is_size(NumCqs, 64, 32768)) begin : gen_bad_cqs
    $error("%m: NumCqs must be a power of two from 64 to 32768");
  end
  if (!is_size(NumKeys, 64, 32768)) begin : gen_bad_keys
    $error("%m: NumKeys must be a power of two from 64 to 32768");
  end
  if (!is_size(MaxReads, 4, 16)) begin : gen_bad_reads
    $error("%m: MaxReads must be 4, 8 or 16");
  end
  if (!is_size(NumEqs, 4, 16)) begin : gen_bad_eqs
    $error("%m: NumEqs must be 4, 8 or 16");
  end
  if (!is_size(NumDoorbellPages, 8, 256)) begin : gen_bad_pages
    $error("%m: NumDoorbellPages must be a power of two from 8 to 256");
  end
  if (!is_size(NumMulticastSlots, 4, 64)) begin : gen_bad_slots
    $error("%m: NumMulticastSlots must be a power of two from 4 to 64");
  end

  int offset;
  logic [$clog2(ClearCycles+1)-1:0] clearing_q;
  nic_regs_pkg::fault_config_t fault_config_q;

  assign offset             = offset_of(access_i);
  assign tables_ready_o     = clearing_q == '0 && !reset_pending_i;
  assign transport_scheme_o = fault_config_q.transport_scheme;
  assign pages_before_o     = fault_config_q.pages_before;
  assign pages_after_o      = fault_config_q.pages_after;

  // No pattern has a default, so a field that is described but not connected stops the build.
  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      unique case (offset)
        nic_regs_pkg::IdOffset: read_data_o = nic_regs_pkg::IdReset;
        nic_regs_pkg::SizesOffset: read_data_o = nic_regs_pkg::sizes_t'{
          qps: 16'(NumQps), cqs: 16'(NumCqs), keys: 16'(NumKeys),
          doorbell_pages: 16'(NumDoorbellPages)
        };
        nic_regs_pkg::LimitsOffset: read_data_o = nic_regs_pkg::limits_t'{
          eqs: 8'(NumEqs), vectors: 8'(NumVectors), reads: 8'(MaxReads),
          multicast_slots: 16'(NumMulticastSlots), clock_mhz: 16'(ClockMhz),
          log_prefixes: 4'($clog2(NumPrefixes)), reserved28: '0
        };
        nic_regs_pkg::StatusOffset: read_data_o = nic_regs_pkg::status_t'{
          ready: tables_ready_o, port_up: port_up_i, fatal: fatal_i, reserved2: '0, reserved10: '0
        };
        nic_regs_pkg::CyclesOffset: read_data_o = time_i;
        nic_regs_pkg::FaultConfigOffset: read_data_o = nic_regs_pkg::fault_config_t'{
          transport_scheme: transport_scheme_o, pages_before: pages_before_o,
          pages_after: pages_after_o, reserved1: '0, reserved48: '0
        };
        default: ;
      endcase
    end
  end

  always_ff @(posedge clk_i) begin
    if (clearing_q != '0) clearing_q <= clearing_q - 1'b1;
    if (access_valid_i && access_i.write && offset == nic_regs_pkg::FaultConfigOffset) begin
      fault_config_q <= merge_bytes(fault_config_q, access_i.data, access_i.strobe);
    end
    if (!rst_ni) begin
      clearing_q     <= $bits(clearing_q)'(ClearCycles);
      fault_config_q <= nic_regs_pkg::FaultConfigReset;
    end
  end

  `ASSERT(ClearingEnds_A, 32'(clearing_q) <= ClearCycles)
endmodule
