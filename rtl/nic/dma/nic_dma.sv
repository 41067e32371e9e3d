// Shares the AXI master among clients, one AXI id each, with no gap between bursts. Readers take
// turns; each has a slot, so that its ready is a register, and may ask every second cycle. Among
// writers the highest number wins: those are the CQEs, EQEs and interrupts, which are single beats
// and come a few cycles apart.
`include "prim_assert.svh"

module nic_dma
  import nic_pkg::*;
  import dma_pkg::*;
#(
  parameter int Readers = NumReaders,
  parameter int Writers = NumWriters
) (
  input  logic                    clk_i,
  input  logic                    rst_ni,
  output logic                    idle_o,

  // For a reset: while stop_i holds no burst begins. Quiet: those that have begun are answered
  input  logic                    stop_i,
  output logic                    quiet_o,

  // Reads, a bit for each client: a burst is asked for, and its beats come later, with no ready
  input  logic [Readers-1:0]      read_valid_i,
  output logic [Readers-1:0]      read_ready_o,
  input  dma_read_t [Readers-1:0] read_i,
  output logic [Readers-1:0]      read_data_valid_o,
  output dma_data_t               read_data_o,

  // Writes, a bit for each client: beat by beat. Done pulses once for each burst, with its error
  input  logic [Writers-1:0]      write_valid_i,
  output logic [Writers-1:0]      write_ready_o,
  input  dma_write_t              write_i[Writers],
  output logic [Writers-1:0]      write_done_o,
  output logic                    write_error_o,

  // AXI4 write channels: responses are always taken
  output logic                    awvalid_o,
  input  logic                    awready_i,
  output logic [3:0]              awid_o,
  output logic [63:0]             awaddr_o,
  output logic [7:0]              awlen_o,
  output logic                    awuser_o,
  output logic                    wvalid_o,
  input  logic                    wready_i,
  output beat_t                   wdata_o,
  output logic [63:0]             wstrb_o,
  output logic                    wlast_o,
  input  logic                    bvalid_i,
  input  logic [3:0]              bid_i,
  input  logic                    berror_i,

  // AXI4 read channels: data is always taken
  output logic                    arvalid_o,
  input  logic                    arready_i,
  output logic [3:0]              arid_o,
  output logic [63:0]             araddr_o,
  output logic [7:0]              arlen_o,
  input  logic                    rvalid_i,
  input  logic [3:0]              rid_i,
  input  beat_t                   rdata_i,
  input  logic                    rerror_i,
  input  logic                    rlast_i
);
  if (Readers < 2 || Readers > 16 || Writers < 2 || Writers > 16) begin : gen_bad_clients
    $error("%m: Readers and Writers must be 2 to 16");
  end

  logic read_clk, read_data_clk, write_clk;
  burst_count_t reads_begun_q, reads_ended_q, writes_open_q;

  // ---- Reads ----

  logic [$clog2(Readers)-1:0] reader;
  logic read_granted, read_room;
  read_burst_t read_burst;
  logic [Readers-1:0] read_pending_q;
  dma_read_t [Readers-1:0] reads_q;

  always_ff @(posedge read_clk) begin
    if (read_valid_i != '0 || read_granted) begin
      for (int i = 0; i < Readers; i++) if (!read_pending_q[i]) reads_q[i] <= read_i[i];
      read_pending_q <= (read_pending_q | read_valid_i) &
                        ~(Readers'(read_granted && read_room) << reader);
    end
    if (arvalid_o && arready_i) reads_begun_q <= reads_begun_q + 1'b1;
    if (!rst_ni) begin
      read_pending_q <= '0;
      reads_begun_q  <= '0;
    end
  end

  prim_arbiter #(.Inputs(Readers)) u_readers (
    .clk_i(read_clk), .rst_ni,
    .request_i(stop_i ? '0 : read_pending_q), .advance_i(read_room), .valid_o(read_granted),
    .index_o(reader)
  );

  prim_fifo #(.T(read_burst_t)) u_read_bursts (
    .clk_i(read_clk), .rst_ni,
    .in_valid_i(read_granted), .in_ready_o(read_room),
    .in_i(read_burst_t'{id: 4'(reader), request: reads_q[reader]}),
    .out_valid_o(arvalid_o), .out_ready_i(arready_i), .out_o(read_burst)
  );

  assign read_ready_o = ~read_pending_q;
  assign arid_o       = read_burst.id;
  assign araddr_o     = {read_burst.request.line, 6'd0};
  assign arlen_o      = 8'(read_burst.request.last_beat);

  always_ff @(posedge read_data_clk) begin
    read_data_valid_o <= rst_ni ? Readers'(rvalid_i) << rid_i : '0;
    if (rvalid_i) read_data_o <= '{error: rerror_i, data: rdata_i};
    if (rvalid_i && rlast_i) reads_ended_q <= reads_ended_q + 1'b1;
    if (!rst_ni) reads_ended_q <= '0;
  end

  prim_clock_gate u_read_gate (
    .clk_i, .rst_ni, .clk_o(read_clk),
    .enable_i(read_valid_i != '0 || read_granted || arvalid_o)
  );

  prim_clock_gate u_read_data_gate (
    .clk_i, .rst_ni, .clk_o(read_data_clk),
    .enable_i(rvalid_i || read_data_valid_o != '0)
  );

  // ---- Writes ----

  logic [$clog2(Writers)-1:0] writer, writer_q;
  logic [5:0] beat_q;
  logic burst_room, write_room, write_taken, first_beat, last_beat;
  write_burst_t burst, write_burst;

  assign first_beat = beat_q == '0;

  always_comb begin
    writer = writer_q;
    if (first_beat) begin
      writer = '0;
      for (int i = 1; i < Writers; i++) if (write_valid_i[i]) writer = $bits(writer)'(i);
    end
  end

  // The beats have a two-entry queue of their own, so that the wide choice among writers is made
  // only when a beat moves.
  /* verilator tracing_off */
  beat_t data_q[2];
  logic [63:0] strobe_q[2];
  /* verilator tracing_on */
  logic [1:0] last_q, pushed_q, popped_q;

  assign burst         = '{id: 4'(writer), relaxed: write_i[writer].relaxed, line: write_i[writer].line,
                           last_beat: write_i[writer].last_beat};
  assign last_beat     = beat_q == burst.last_beat;
  assign write_room    = (pushed_q ^ popped_q) != 2'd2 && (burst_room && !stop_i || !first_beat);
  assign write_taken   = write_room && write_valid_i[writer];
  assign write_ready_o = Writers'(write_room) << writer;

  prim_fifo #(.T(write_burst_t)) u_write_bursts (
    .clk_i(write_clk), .rst_ni,
    .in_valid_i(write_taken && first_beat), .in_ready_o(burst_room), .in_i(burst),
    .out_valid_o(awvalid_o), .out_ready_i(awready_i), .out_o(write_burst)
  );

  assign awid_o   = write_burst.id;
  assign awaddr_o = {write_burst.line, 6'd0};
  assign awlen_o  = 8'(write_burst.last_beat);
  assign awuser_o = write_burst.relaxed;
  assign wvalid_o = pushed_q != popped_q;
  assign wdata_o  = data_q[popped_q[0]];
  assign wstrb_o  = strobe_q[popped_q[0]];
  assign wlast_o  = last_q[popped_q[0]];

  always_ff @(posedge write_clk) begin
    if (write_taken) begin
      data_q[pushed_q[0]]   <= write_i[writer].data;
      strobe_q[pushed_q[0]] <= write_i[writer].strobe;
      last_q[pushed_q[0]]   <= last_beat;
      pushed_q              <= pushed_q + 1'b1;
      beat_q                <= last_beat ? '0 : beat_q + 1'b1;
      writer_q              <= writer;
    end
    if (wvalid_o && wready_i) popped_q <= popped_q + 1'b1;

    write_done_o  <= Writers'(bvalid_i) << bid_i;
    write_error_o <= bvalid_i && berror_i;
    writes_open_q <= writes_open_q + burst_count_t'(awvalid_o && awready_i) -
                     burst_count_t'(bvalid_i);

    if (!rst_ni) begin
      pushed_q      <= '0;
      popped_q      <= '0;
      beat_q        <= '0;
      writes_open_q <= '0;
      write_done_o  <= '0;
      write_error_o <= 1'b0;
    end
  end

  prim_clock_gate u_write_gate (
    .clk_i, .rst_ni, .clk_o(write_clk),
    .enable_i(write_valid_i != '0 || awvalid_o || wvalid_o || bvalid_i || write_done_o != '0)
  );

  assign quiet_o = !arvalid_o && !awvalid_o && reads_begun_q == reads_ended_q && writes_open_q == '0;

  assign idle_o = !(arvalid_o || awvalid_o || wvalid_o || read_granted) && read_valid_i == '0 &&
                  write_valid_i == '0 && write_done_o == '0 && read_data_valid_o == '0;

  `ASSERT(ReadStaysInItsPage_A, !arvalid_o || 7'(araddr_o[11:6]) + 7'(arlen_o) < 7'd64)
  `ASSERT(WriteStaysInItsPage_A, !awvalid_o || 7'(awaddr_o[11:6]) + 7'(awlen_o) < 7'd64)
  `COVER(WriterWaitsForABurst_C, !first_beat && write_valid_i[Writers-1] && writer == '0)
endmodule
