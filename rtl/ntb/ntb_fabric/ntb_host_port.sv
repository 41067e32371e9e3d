// Takes one packet at a time from a host, and hands it to the register bus or to the windows.
// A register access waits for the host's earlier writes to reach their target's queue, so that a
// doorbell never overtakes the data that it announces.
module ntb_host_port
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,
  input  logic         enable_i,
  input  logic         memory_enable_i,
  input  word_t        bar0_setup_i,
  input  addr_t        bar0_base_i,

  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  logic [2:0]   in_kind_i,
  input  requester_t   in_id_i,
  input  addr_t        in_address_i,
  input  logic [6:0]   in_length_i,
  input  logic [511:0] in_data_i,

  output logic         cross_valid_o,
  input  logic         cross_ready_i,
  output request_t     request_o,
  output logic [511:0] data_o,
  input  logic         crossing_i,  // an earlier packet is still on its way

  output logic         access_valid_o,
  output access_t      access_o,
  input  logic         access_done_i,
  input  word_t        access_data_i,

  output logic         reply_valid_o,
  input  logic         reply_ready_i,
  output word_t        reply_o,
  output requester_t   read_id_o    // of the open read
);
  logic valid_q, register_q, crossing_q;
  logic [18:0] space;

  assign space = in_kind_i inside {BridgeWrite, BridgeRead} ? 19'(BridgeSpace) : '0;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic for_registers();
    window_setup_t setup = bar0_setup_i;
    addr_t base = setup.kind == 2'd2 ? bar0_base_i : addr_t'(bar0_base_i[31:0]);
    return in_kind_i inside {MemoryWrite, MemoryRead} ?
           memory_enable_i && setup.en && setup.mode && in_address_i[63:12] == base[63:12] :
           !(in_kind_i inside {Completion, Unsupported});
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic logic malformed();
    if (in_kind_i == Unsupported) return 1'b0;
    if (!for_registers()) return in_length_i == '0 || in_length_i > 7'd64;
    return in_length_i != 7'd4 || in_address_i[1:0] != '0 ||
           !(in_kind_i inside {MemoryWrite, MemoryRead}) && in_address_i[63:12] != '0;
  endfunction

  assign cross_valid_o  = valid_q && !register_q;
  assign access_valid_o = valid_q && register_q && !crossing_q && !reply_valid_o;
  assign in_ready_o     = enable_i && (!valid_q || (register_q ? access_done_i : cross_ready_i));
  assign idle_o         = !valid_q && !crossing_q && !reply_valid_o;

  always_ff @(posedge clk_i) begin
    crossing_q <= rst_ni && (cross_valid_o || crossing_i);
    if (in_ready_o) valid_q <= in_valid_i;
    if (in_valid_i) begin
      if (in_ready_o) begin
        register_q <= for_registers() && !malformed();
        data_o     <= in_data_i;
        request_o  <= '{kind: kind_e'(in_kind_i), loopback: 1'b0, malformed: malformed(),
                        id: in_id_i, last_byte: 13'(6'(in_length_i - 1'b1)), address: in_address_i};
        access_o   <= '{write: !is_read(kind_e'(in_kind_i)), data: in_data_i[31:0],
                        offset: 19'(in_address_i[11:0]) | space};
        if (is_read(kind_e'(in_kind_i))) read_id_o <= in_id_i;
      end
    end
    if (!rst_ni) valid_q <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (reply_ready_i || !rst_ni) reply_valid_o <= 1'b0;
    if (access_done_i && !access_o.write && rst_ni) begin
      reply_valid_o <= 1'b1;
      reply_o       <= access_data_i;
    end
  end
endmodule
