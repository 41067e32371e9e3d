// Sizes of the switch, and the channels between its blocks. Inside the switch a port goes by its
// index, which is also its partition; only registers show IDT's port numbers.
package ntb_pkg;
`ifdef BELFRY_SMALL
  parameter int NumPorts = 2;
`else
  parameter int NumPorts = 6;
`endif
  parameter int MaxFrameBeats = 128;

  typedef logic [NumPorts-1:0] ports_t;
  typedef logic [$clog2(NumPorts)-1:0] index_t;
  typedef logic [2:0] partition_t;  // as a register holds it: it need not exist
  typedef logic [31:0] word_t;
  typedef logic [63:0] addr_t;
  typedef logic [15:0] requester_t;

  function automatic int port_number(int index);
    return index == 5 ? 12 : 2 * index;
  endfunction

  function automatic word_t word_aligned(word_t address);
    return address & ~word_t'(3);
  endfunction

  // Tables zero themselves after reset, one entry a cycle.
  typedef struct packed {
    logic       active;
    logic [6:0] index;
  } clear_t;

  // ---- Registers --------------------------------------------------------------------------------
  // An access is valid for one cycle. In the next, every block gives its read data, which is zero
  // unless the register is its own.

  parameter int BridgeSpace = 'h1000;    // added to a bridge register's offset
  parameter int MappingSpace = 'h40000;  // added to 4 * entry, as a global offset

  typedef struct packed {
    logic        write;
    logic [18:0] offset;
    word_t       data;
  } access_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_at(access_t access, int offset);
    return access.offset == 19'(offset);
  endfunction

  function automatic logic writes(access_t access, int offset);
    return access.write && is_at(access, offset);
  endfunction

  // Whether it falls in an array of `words` registers, a power of two, aligned to its size.
  function automatic logic is_in(access_t access, int offset, int words);
    return (access.offset & ~19'(4 * words - 1)) == 19'(offset);
  endfunction

  // Which register of such an array it is. The caller keeps as many bits as the array needs.
  function automatic int index_of(access_t access);
    return int'(access.offset) / 4;
  endfunction

  // The bits that it writes as ones to that register.
  function automatic word_t ones_to(logic valid, access_t access, int offset);
    return valid && writes(access, offset) ? access.data : '0;
  endfunction

  // Whether it starts its function's reset.
  function automatic logic resets_function(logic valid, access_t access);
    ntb_regs_pkg::pciedctl_t control = ones_to(valid, access, ntb_regs_pkg::PciedctlOffset);
    return control.flr;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // What an NT function's configuration means to the other blocks.
  typedef struct packed {
    logic memory_enable;
    logic bus_master;
    logic intx_disable;
    logic msi_enable;
    logic skip_mapping;
    logic completion_enable;
  } control_t;

  // One entry of the mapping table, as it is broadcast to every port during a search.
  typedef struct packed {
    logic       changed;  // forget earlier entries
    logic       shown;    // the members below hold an entry
    partition_t partition;
    requester_t requester;
    logic       valid;
  } mapping_t;

  // Writes to these 64 KiB of a host's bus addresses go to its NIC, as frames.
  typedef struct packed {
    logic        enable;
    logic [47:0] address;  // bus address / 64 KiB
  } aperture_t;

  parameter logic [1:0] Bar64Bit = 2'd2;  // a BAR's type, as PCI encodes it

  // ---- Packets ----------------------------------------------------------------------------------

  typedef enum logic [2:0] {
    MemoryWrite, MemoryRead, ConfigWrite, ConfigRead, BridgeWrite, BridgeRead,
    Completion, Unsupported
  } kind_e;

  function automatic logic is_read(kind_e kind);
    return kind inside {MemoryRead, ConfigRead, BridgeRead};
  endfunction

  typedef struct packed {
    logic         last;
    logic [63:0]  keep;
    logic [511:0] data;
  } beat_t;

  // A packet's header before its translation.
  typedef struct packed {
    kind_e       kind;
    logic        loopback;  // a frame for the port's own NIC
    logic        malformed;
    requester_t  id;
    logic [12:0] last_byte;  // length - 1
    addr_t       address;
  } request_t;

  // Packets and beats wait in queues of this depth for their access check.
  parameter int QueueDepth = 16;
  typedef logic [$clog2(QueueDepth)-1:0] slot_t;

  // The header after its translation and its access check.
  typedef struct packed {
    kind_e kind;
    logic  loopback;
    addr_t address;
  } header_t;
endpackage
