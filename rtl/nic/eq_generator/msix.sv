// The MSI-X table and pending bits. A request sets the vector's pending bit; while the vector is
// not masked, the bit turns into one 4-byte memory write.
`include "prim_assert.svh"

module msix
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,

  // Interrupt requests: a pulse, which is always taken
  input  logic        request_valid_i,
  input  vector_t     request_i,

  // Register accesses: one cycle each. The data is zero unless the register is one of MSI-X's
  input  logic        access_valid_i,
  input  mmio_t       access_i,
  output logic [63:0] read_data_o,

  // Messages: one beat each. Their responses come as pulses of write_done_i
  output logic        write_valid_o,
  input  logic        write_ready_i,
  output dma_write_t  write_o,
  input  logic        write_done_i
);
  if (NumVectors != nic_regs_pkg::MsixCount) begin : gen_bad_vectors
    $error("%m: NumVectors must match the table in nic.rdl");
  end

  logic [63:0] address_q[NumVectors];
  logic [31:0] data_q[NumVectors];
  // The table is a RAM, which has no reset. So an entry counts as zero until it is written.
  logic [NumVectors-1:0] has_address_q, has_data_q;
  logic [NumVectors-1:0] masked_q, pending_q;
  logic function_masked_q;
  logic [3:0] in_flight_q;

  // ---- Registers ----

  localparam int Stride = nic_regs_pkg::MsixStride;

  int offset;
  vector_t entry;
  logic in_table, at_address, at_control, at_function, writing;

  assign offset      = offset_of(access_i);
  assign entry       = vector_t'(offset >> $clog2(Stride));
  assign in_table    = (offset & ~(Stride * NumVectors - 1)) == nic_regs_pkg::MsixOffset;
  assign at_address  = in_table && (offset & (Stride - 1)) == nic_regs_pkg::MsixAddressOffset % Stride;
  assign at_control  = in_table && (offset & (Stride - 1)) == nic_regs_pkg::MsixControlOffset % Stride;
  assign at_function = offset == nic_regs_pkg::MsixFunctionOffset;
  assign writing     = access_valid_i && access_i.write;

  function automatic logic [63:0] address_of(vector_t vector);
    return has_address_q[vector] ? address_q[vector] : '0;
  endfunction

  function automatic logic [31:0] data_of(vector_t vector);
    return has_data_q[vector] ? data_q[vector] : '0;
  endfunction

  function automatic nic_regs_pkg::msix_control_t control();
    return '{data: data_of(entry), masked: masked_q[entry], reserved33: '0};
  endfunction

  function automatic nic_regs_pkg::msix_function_t function_control();
    return '{masked: function_masked_q, reserved1: '0};
  endfunction

  always_comb begin
    read_data_o = '0;
    if (access_valid_i) begin
      if (at_address) read_data_o = address_of(entry);
      if (at_control) read_data_o = control();
      if (at_function) read_data_o = function_control();
      if (offset == nic_regs_pkg::MsixPendingOffset) read_data_o = 64'(pending_q);
    end
  end

  // ---- Messages ----

  // Vectors take turns in rounds: those that are due when a round starts go, lowest first.
  logic [NumVectors-1:0] round_q;
  logic changed_q;  // since the round started
  logic chosen_q, send;
  vector_t vector_q;

  // The masks are looked at again, because software may have set one since the choice.
  logic room, allowed;
  assign room    = !write_valid_o && in_flight_q != '1;
  assign allowed = !masked_q[vector_q] && !function_masked_q;
  assign send    = chosen_q && room && allowed;

  always_ff @(posedge clk_i) begin
    /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
    if (writing && at_address) begin
      address_q[entry]     <= merge_bytes(address_of(entry), access_i.data, access_i.strobe);
      has_address_q[entry] <= 1'b1;
    end
    if (writing && at_control) begin
      automatic nic_regs_pkg::msix_control_t written =
          merge_bytes(control(), access_i.data, access_i.strobe);
      data_q[entry]     <= written.data;
      has_data_q[entry] <= 1'b1;
      masked_q[entry]   <= written.masked;
    end
    if (writing && at_function) begin
      automatic nic_regs_pkg::msix_function_t written =
          merge_bytes(function_control(), access_i.data, access_i.strobe);
      function_masked_q <= written.masked;
    end
    /* verilator lint_on UNUSEDSIGNAL */

    if (chosen_q) chosen_q <= !room;
    else if (round_q != '0) begin
      for (int v = NumVectors - 1; v >= 0; v--) begin
        if (round_q[v]) vector_q <= vector_t'(v);
      end
      round_q  <= round_q & (round_q - 1'b1);
      chosen_q <= 1'b1;
    end else if (changed_q) begin
      round_q   <= function_masked_q ? '0 : pending_q & ~masked_q;
      changed_q <= 1'b0;
    end
    if (request_valid_i || writing) changed_q <= 1'b1;

    if (write_ready_i) write_valid_o <= 1'b0;
    if (send) begin
      automatic logic [63:2] address = 62'(address_of(vector_q) >> 2);
      pending_q[vector_q] <= 1'b0;
      write_valid_o       <= 1'b1;
      write_o             <= '{line: address[63:6], last_beat: '0, relaxed: 1'b0,
                               strobe: 64'hf << {address[5:2], 2'b00},
                               data: {16{data_of(vector_q)}}};
    end
    if (request_valid_i) pending_q[request_i] <= 1'b1;
    in_flight_q <= in_flight_q + 4'(send) - 4'(write_done_i);

    if (!rst_ni) begin
      has_address_q     <= '0;
      has_data_q        <= '0;
      masked_q          <= '1;
      pending_q         <= '0;
      function_masked_q <= 1'b0;
      write_valid_o     <= 1'b0;
      round_q           <= '0;
      changed_q         <= 1'b0;
      chosen_q          <= 1'b0;
      in_flight_q       <= '0;
    end
  end

  assign idle_o = !changed_q && round_q == '0 && !chosen_q && in_flight_q == '0;

  `ASSERT(SendsOnlyWhatIsPending_A, !send || pending_q[vector_q])
  `ASSERT(ResponseWasExpected_A, !write_done_i || in_flight_q != '0)
  `COVER(HeldByAMask_C, (pending_q & masked_q) != '0)
endmodule
