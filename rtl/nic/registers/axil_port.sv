// AXI4-Lite slave. It merges writes and reads into one ordered stream of up to a write a cycle; a
// read goes behind the writes that had arrived with it. Every output is registered.
// A read of a register's high half that directly follows one of its low half gets the rest of the
// same value, so a counter that is read in two halves is not torn.
`include "prim_assert.svh"

module axil_port
  import host_pkg::*;
  import registers_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        idle_o,

  // AXI4-Lite writes: address and data may come in either order
  input  logic        awvalid_i,
  output logic        awready_o,
  input  logic [20:3] awaddr_i,
  input  logic        wvalid_i,
  output logic        wready_o,
  input  logic [63:0] wdata_i,
  input  logic [7:0]  wstrb_i,
  output logic        bvalid_o,
  input  logic        bready_i,

  // AXI4-Lite reads: one at a time
  input  logic        arvalid_i,
  output logic        arready_o,
  input  logic [20:2] araddr_i,
  output logic        rvalid_o,
  input  logic        rready_i,
  output logic [63:0] rdata_o,

  // Accesses, in order. A read's data comes back later, with a pulse of read_done_i
  output logic        request_valid_o,
  input  logic        request_ready_i,
  output mmio_t       request_o,
  input  logic        read_done_i,
  input  logic [63:0] read_data_i
);
  localparam int Depth = 2;

  read_phase_e read_q;
  logic [20:3] write_address, read_address_q;
  write_data_t write_data;
  logic [1:0] writes_ahead_q;  // an upper bound
  logic [2:0] responses_q;
  logic address_valid, data_valid, write_waiting, read_granted, write_taken;
  logic low_half_q;   // the last access was a read at a register's own offset
  logic high_half_q;  // this read completes it

  prim_fifo #(.T(logic [20:3]), .Depth(Depth)) u_addresses (
    .clk_i, .rst_ni,
    .in_valid_i(awvalid_i), .in_ready_o(awready_o), .in_i(awaddr_i),
    .out_valid_o(address_valid), .out_ready_i(write_taken), .out_o(write_address)
  );

  prim_fifo #(.T(write_data_t), .Depth(Depth)) u_data (
    .clk_i, .rst_ni,
    .in_valid_i(wvalid_i), .in_ready_o(wready_o),
    .in_i(write_data_t'{strobe: wstrb_i, data: wdata_i}),
    .out_valid_o(data_valid), .out_ready_i(write_taken), .out_o(write_data)
  );

  assign write_waiting     = address_valid && data_valid;
  assign read_granted      = read_q == ReadQueued && (!write_waiting || writes_ahead_q == '0);
  assign request_valid_o   = read_granted || (write_waiting && responses_q != '1);
  assign request_o.write   = !read_granted;
  assign request_o.address = read_granted ? read_address_q : write_address;
  assign request_o.strobe  = write_data.strobe;
  assign request_o.data    = write_data.data;
  assign write_taken       = request_valid_o && request_ready_i && !read_granted;

  assign bvalid_o  = responses_q != '0;
  assign arready_o = read_q == ReadIdle;
  assign rvalid_o  = read_q == ReadAnswered;
  assign idle_o    = !write_waiting && !bvalid_o && read_q == ReadIdle;

  always_ff @(posedge clk_i) begin
    responses_q <= responses_q + 3'(write_taken) - 3'(bvalid_o && bready_i);
    unique case (read_q)
      ReadIdle: if (arvalid_i) begin
        read_q         <= ReadQueued;
        read_address_q <= araddr_i[20:3];
        low_half_q     <= !araddr_i[2];
        high_half_q    <= low_half_q && araddr_i == {read_address_q, 1'b1};
        writes_ahead_q <= 2'(Depth);
      end
      ReadQueued: begin
        if (write_taken) writes_ahead_q <= writes_ahead_q - 1'b1;
        if (read_granted) writes_ahead_q <= '0;
        if (read_granted && request_ready_i) read_q <= ReadRunning;
      end
      ReadRunning: if (read_done_i) begin
        read_q <= ReadAnswered;
        if (!high_half_q) rdata_o <= read_data_i;
      end
      ReadAnswered: if (rready_i) read_q <= ReadIdle;
    endcase
    if (write_taken) {low_half_q, high_half_q} <= '0;
    if (!rst_ni) begin
      low_half_q  <= 1'b0;
      read_q      <= ReadIdle;
      responses_q <= '0;
    end
  end

  `ASSERT(ReadWasRequested_A, !read_done_i || read_q == ReadRunning)
  `ASSERT(ResponsesFit_A, !write_taken || responses_q != '1)
endmodule
