// Takes one packet at a time from a host, and hands it to the register bus or to the windows.
// A register access waits for the host's earlier writes to reach their target's queue, so that a
// doorbell never overtakes the data that it announces. The registers take whole words, so a
// configuration write of 1 or 2 bytes reads its word first.
`include "prim_assert.svh"

module ntb_host_port
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         idle_o,

  // Configuration: enable_i is low while the tables are cleared
  input  logic         enable_i,
  input  logic         memory_enable_i,
  input  word_t        bar0_setup_i,
  input  addr_t        bar0_base_i,

  // Packets from the host: one beat each
  input  logic         in_valid_i,
  output logic         in_ready_o,
  input  logic [2:0]   in_kind_i,
  input  requester_t   in_id_i,
  input  addr_t        in_address_i,
  input  logic [6:0]   in_length_i,
  input  logic [511:0] in_data_i,

  // Packets to the ingress: all that are not well-formed register accesses
  output logic         ingress_valid_o,
  input  logic         ingress_ready_i,
  output request_t     request_o,
  output logic [511:0] data_o,
  input  logic         in_flight_i,  // an earlier packet has not reached its target's queue

  // Register access: held until access_done_i, which comes with the read data
  output logic         access_valid_o,
  output access_t      access_o,
  input  logic         access_done_i,
  input  word_t        access_data_i,

  // Reply to a register read: it returns through the crossbar
  output logic         reply_valid_o,
  input  logic         reply_ready_i,
  output word_t        reply_o,
  output logic [3:0]   reply_keep_o,
  output requester_t   read_id_o  // of the open read
);
  logic valid_q, register_q, in_flight_q;
  logic merging_q;  // the access is the read that a narrow write begins with
  logic [3:0] lanes_q;
  logic [1:0] reply_lane_q;
  word_t reply_q;
  logic [18:0] space;

  assign space = in_kind_i inside {BridgeWrite, BridgeRead} ? 19'(BridgeSpace) : '0;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic for_registers();
    window_setup_t setup = bar0_setup_i;
    addr_t base = setup.kind == Bar64Bit ? bar0_base_i : addr_t'(bar0_base_i[31:0]);
    return in_kind_i inside {MemoryWrite, MemoryRead} ?
           memory_enable_i && setup.en && setup.mode && in_address_i[63:12] == base[63:12] :
           !(in_kind_i inside {Completion, Unsupported});
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic logic malformed();
    if (in_kind_i == Unsupported) return 1'b0;
    if (!for_registers()) return in_length_i == '0 || in_length_i > 7'd64;
    if (!(in_kind_i inside {MemoryWrite, MemoryRead}) && in_address_i[63:12] != '0) return 1'b1;
    if (in_length_i == 7'd4) return in_address_i[1:0] != '0;
    // From NTCTL on, writing back what was read would clear status bits.
    return !(in_length_i == 7'd1 || in_length_i == 7'd2 && !in_address_i[0]) ||
           !(in_kind_i == ConfigRead || in_kind_i == ConfigWrite && in_address_i[11:0] < 12'(NtctlOffset));
  endfunction

  // For a well-formed register access: its bytes, and its data on every lane that it may go to.
  function automatic logic [3:0] lanes();
    return {{2{in_length_i[2]}}, !in_length_i[0], 1'b1} << in_address_i[1:0];
  endfunction

  function automatic word_t spread_data();
    return in_length_i[0] ? {4{in_data_i[7:0]}} : in_length_i[1] ? {2{in_data_i[15:0]}} : in_data_i[31:0];
  endfunction

  assign ingress_valid_o = valid_q && !register_q;
  assign access_valid_o  = valid_q && register_q && !in_flight_q && !reply_valid_o;
  assign in_ready_o      = enable_i &&
                           (!valid_q || (register_q ? access_done_i && !merging_q : ingress_ready_i));
  assign reply_o         = reply_q >> {reply_lane_q, 3'b000};
  assign idle_o          = !valid_q && !in_flight_q && !reply_valid_o;

  always_ff @(posedge clk_i) begin
    in_flight_q <= rst_ni && (ingress_valid_o || in_flight_i);
    if (in_ready_o) valid_q <= in_valid_i;
    if (access_done_i && merging_q) begin
      merging_q      <= 1'b0;
      access_o.write <= 1'b1;
      for (int b = 0; b < 4; b++) if (!lanes_q[b]) access_o.data[8*b+:8] <= access_data_i[8*b+:8];
    end
    if (in_valid_i) begin
      if (in_ready_o) begin
        register_q <= for_registers() && !malformed();
        data_o     <= in_data_i;
        request_o  <= '{kind: kind_e'(in_kind_i), loopback: 1'b0, malformed: malformed(),
                        id: in_id_i, last_byte: 13'(6'(in_length_i - 1'b1)), address: in_address_i};
        access_o   <= '{write: !is_read(kind_e'(in_kind_i)) && in_length_i[2], data: spread_data(),
                        offset: 19'({in_address_i[11:2], 2'b00}) | space};
        merging_q  <= in_kind_i == ConfigWrite && !in_length_i[2];
        lanes_q    <= lanes();
        if (is_read(kind_e'(in_kind_i))) read_id_o <= in_id_i;
      end
    end
    if (!rst_ni) valid_q <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (reply_ready_i || !rst_ni) reply_valid_o <= 1'b0;
    if (access_done_i && !access_o.write && !merging_q && rst_ni) begin
      reply_valid_o <= 1'b1;
      reply_q       <= access_data_i;
      reply_lane_q  <= request_o.address[1:0];
      reply_keep_o  <= lanes_q >> request_o.address[1:0];
    end
  end

  `ASSERT(DoneOnlyWhenAsked_A, !access_done_i || valid_q && register_q)
  `ASSERT(ReplyIsNotOverwritten_A, !(access_done_i && reply_valid_o))
endmodule
