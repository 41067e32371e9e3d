// Finds the WQEs in the units of each chunk, and loads one while sq_executor works on the one before.
// A chunk may begin in the middle of a WQE that the chunk before has had, so this block remembers
// where each QP's next WQE starts. Every chunk gives at least one entry, and its last says so.
`include "prim_assert.svh"

module send_wqe_loader
  import nic_pkg::*;
  import requester_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,
  output logic        moving_o,  // it needs the next edge of the clock
  output logic        busy_o,    // units of a chunk have yet to come, perhaps after its last WQE
  output qp_t         qp_o,      // of that chunk

  // Chunks, and their units from ring_reader.
  input  logic        extent_valid_i,
  output logic        extent_ready_o,
  input  extent_t     extent_i,
  input  logic        unit_valid_i,
  output logic        unit_ready_o,
  input  ring_unit_t  unit_i,

  // WQEs, each held until it is taken.
  output logic        loaded_valid_o,
  input  logic        loaded_ready_i,
  output loaded_wqe_t loaded_o,

  // SGEs, in the same cycle: the first of the WQE on offer, or any of the one last taken.
  input  logic        first_sge_i,
  input  logic [4:0]  sge_slot_i,
  output wqe_sge_t    sge_o
);
  typedef enum logic [2:0] {Idle, Start, Header, Body, Empty, Drain} state_e;

  state_e state_q;
  extent_t extent_q;
  wqe_header_t header;
  wqe_sge_t [1:0] slots[2 * MaxSendUnits];  // two WQEs, two 16-byte slots to a unit
  wqe_sge_t [1:0] sges;
  logic [4:0] stored, at_q, next_q, skipped;  // at_q and next_q count units from the chunk's start
  logic [3:0] units_q;
  logic [7:0] size_q;
  logic [8:0] sge_end_q;
  logic bank_q, ended_q, exhausted_q, free, skipping, broken, step, completes, last;

  prim_ram #(.T(logic [4:0]), .Depth(NumQps), .Clear(1'b0)) u_next (
    .clk_i, .rst_ni,
    .write_i(ended_q && !extent_q.repair), .write_addr_i(extent_q.qp),
    .write_data_i(extent_q.position + next_q),
    .read_i(extent_ready_o), .read_addr_i(extent_i.qp), .data_o(stored)
  );

  assign header    = wqe_header_t'(unit_i.data);
  assign sges      = unit_i.data;
  assign skipped   = extent_q.restart ? '0 : stored - extent_q.position;
  assign free      = !loaded_valid_o || loaded_ready_i;
  assign skipping  = at_q != next_q;
  // A WQE of one unit has no room for an SGE. send_wqe_check says what is wrong with it.
  assign broken    = loaded_o.error != VendorNone || exhausted_q || size_q == 8'd1 || size_q > 8'(MaxSendUnits);
  assign step      = unit_valid_i && unit_ready_o;
  assign completes = 5'(units_q) + 5'd1 == size_q[4:0] || unit_i.error;
  assign last      = unit_i.last || unit_i.error || at_q + 5'd1 >= extent_q.owned;

  assign busy_o         = state_q != Idle;
  assign qp_o           = extent_q.qp;
  assign extent_ready_o = state_q == Idle && extent_valid_i;
  assign unit_ready_o   = state_q == Header ? skipping || free : state_q == Body ? !broken : state_q == Drain;
  assign moving_o       = extent_ready_o || step || ended_q || state_q == Start ||
                          (state_q == Body && broken) || (state_q == Empty && free) ||
                          (loaded_valid_o && loaded_ready_i);

  logic [4:0] slot;

  assign slot  = first_sge_i ? 5'(first_sge_slot(loaded_o.wqe.header.oob_size)) : sge_slot_i;
  assign sge_o = slots[{bank_q == first_sge_i, slot[4:1]}][slot[0]];

  function automatic logic [36:0] sge_bytes(logic half);
    logic counts;
    counts = 9'({units_q, half}) < sge_end_q &&
             (half || units_q != 4'd1 || loaded_o.wqe.header.oob_size != OobSize40);
    return counts ? 37'(sges[half].length) : '0;
  endfunction

  always_ff @(posedge clk_i) begin
    ended_q <= step && unit_i.last;
    if (step) begin
      at_q        <= at_q + 5'd1;
      exhausted_q <= unit_i.last;
    end
    if (loaded_valid_o && loaded_ready_i) begin
      loaded_valid_o <= 1'b0;
      bank_q         <= !bank_q;
    end

    unique case (state_q)
      Idle:
      if (extent_valid_i) begin
        extent_q <= extent_i;
        state_q  <= Start;
      end

      Start: begin
        at_q    <= '0;
        next_q  <= skipped;
        state_q <= skipped < extent_q.owned ? Header : Empty;
      end

      Header:
      if (step && !skipping) begin
        loaded_o.wqe[$bits(unit_i.data)-1:0] <= unit_i.data;
        loaded_o.gathered <= '0;
        loaded_o.empty    <= 1'b0;
        loaded_o.error    <= unit_i.error ? VendorTxWqeBusError : VendorNone;
        size_q    <= wqe_units(header.oob_size, header.slots);
        // Too much padding is an error of its own, whatever this comes to.
        sge_end_q <= 9'(first_sge_slot(header.oob_size)) + 9'(header.slots) - 9'(header.padding_slots);
        units_q   <= 4'd1;
        state_q   <= Body;
      end

      Body:
      if (broken) begin
        if (loaded_o.error == VendorNone && size_q != 8'd1) loaded_o.error <= VendorTxCorruptedWqe;
        loaded_o.unit_count <= 5'd1;
        loaded_o.last       <= 1'b1;
        loaded_valid_o      <= 1'b1;
        state_q             <= exhausted_q ? Idle : Drain;
      end else if (unit_valid_i) begin
        slots[{bank_q, units_q}] <= sges;
        if (units_q == 4'd1) loaded_o.wqe[$bits(send_wqe_t)-1:$bits(unit_i.data)] <= sges[0];
        if (unit_i.error) loaded_o.error <= VendorTxWqeBusError;
        loaded_o.gathered   <= loaded_o.gathered + sge_bytes(1'b0) + sge_bytes(1'b1);
        loaded_o.unit_count <= size_q[4:0];
        loaded_o.last       <= last;
        units_q             <= units_q + 4'd1;
        next_q              <= at_q + 5'd1;
        if (completes) begin
          loaded_valid_o <= 1'b1;
          state_q        <= unit_i.last ? Idle : last ? Drain : Header;
        end
      end

      Empty:
      if (free) begin
        loaded_o.empty <= 1'b1;
        loaded_o.last  <= 1'b1;
        loaded_valid_o <= 1'b1;
        state_q        <= Drain;
      end

      default: if (unit_valid_i && unit_i.last) state_q <= Idle;
    endcase

    if (!rst_ni) begin
      state_q        <= Idle;
      loaded_valid_o <= 1'b0;
      ended_q        <= 1'b0;
      bank_q         <= 1'b0;
    end
  end

  `ASSERT(WqeIsNotOverwritten_A, state_q != Body || !loaded_valid_o)
  `ASSERT(OwnedUnitsAreFetched_A, !(state_q == Header && step && skipping && unit_i.last))
  `ASSERT(ChunkOwnsSomething_A, !extent_valid_i || extent_i.owned != '0)
endmodule
