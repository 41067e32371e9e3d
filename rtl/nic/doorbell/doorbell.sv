// Decodes one doorbell write a cycle, checks that the queue exists and that the page owns it, and
// hands it on two cycles later. Anything else is dropped and counted. Page 0 owns every queue.
`include "prim_assert.svh"

module doorbell
  import nic_pkg::*;
  import host_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  input  logic            tables_ready_i,
  output logic            idle_o,  // every earlier doorbell has been taken by its block
  output doorbell_stats_t stats_o,

  input  logic            write_valid_i,
  output logic            write_ready_o,
  input  logic [19:3]     write_address_i,
  input  logic [7:0]      write_strobe_i,
  input  logic [63:0]     write_data_i,

  input  logic            owner_valid_i,
  input  owner_t          owner_i,

  output logic            sq_valid_o,
  input  logic            sq_ready_i,
  output sq_doorbell_t    sq_o,
  output logic            rq_valid_o,
  output rq_doorbell_t    rq_o,
  output logic            cq_valid_o,
  input  logic            cq_ready_i,
  output cq_doorbell_t    cq_o,
  output logic            eq_valid_o,
  input  logic            eq_ready_i,
  output eq_doorbell_t    eq_o
);
  typedef enum logic [2:0] {
    Malformed, RingSq, RingRq, ArmPsn, ArmCq, SkipCq, ReportCq, RingEq
  } kind_e;

  // ---- Decode, and look up the owner ----

  logic [23:0] id;
  logic take, names_qp, names_cq;
  kind_e kind;

  assign id       = write_data_i[23:0];
  assign names_qp = id < 24'(NumRqs);
  assign names_cq = id < 24'(NumCqs);
  assign take     = write_valid_i && write_ready_o;

  always_comb begin
    kind = Malformed;
    if (write_valid_i && write_strobe_i == '1 && tables_ready_i &&
        32'(write_address_i[19:12]) < NumDoorbellPages) begin
      unique case ({write_address_i[11:3], 3'b000})
        12'(nic_regs_pkg::DoorbellSqOffset): if (names_qp && id[1:0] == 2'd0) kind = RingSq;
        12'(nic_regs_pkg::DoorbellRqOffset): if (names_qp && id[1:0] != 2'd3) kind = RingRq;
        12'(nic_regs_pkg::DoorbellArmPsnOffset): begin
          if (names_qp && id[1:0] == RqScatter && write_data_i[31:24] == 8'd1) kind = ArmPsn;
        end
        12'(nic_regs_pkg::DoorbellCqOffset): if (names_cq) kind = write_data_i[63] ? ArmCq : SkipCq;
        12'(nic_regs_pkg::DoorbellCqConsumerOffset): if (names_cq) kind = ReportCq;
        12'(nic_regs_pkg::DoorbellEqOffset): if (id[15:0] < 16'(NumEqs)) kind = RingEq;
        default: ;
      endcase
    end
  end

  page_t work_owner, cq_owner;

  prim_ram #(.T(page_t), .Depth(2 * NumQps), .Live(1'b0)) u_work_owners (
    .clk_i, .rst_ni,
    .write_i(owner_valid_i && owner_i.kind != OwnerOfCq),
    .write_addr_i({owner_i.qp, owner_i.kind == OwnerOfSrq}), .write_data_i(owner_i.page),
    .read_i(take), .read_addr_i(id[$bits(rq_t)-1:1]), .data_o(work_owner)
  );

  prim_ram #(.T(page_t), .Depth(NumCqs), .Live(1'b0)) u_cq_owners (
    .clk_i, .rst_ni,
    .write_i(owner_valid_i && owner_i.kind == OwnerOfCq),
    .write_addr_i(owner_i.cq), .write_data_i(owner_i.page),
    .read_i(take), .read_addr_i(cq_t'(id)), .data_o(cq_owner)
  );

  // ---- Check the owner, and deliver ----

  logic valid_q, solicited_only_q;
  kind_e kind_q;
  page_t page_q;
  resource_t id_q;
  logic [31:0] value_q;

  logic owned, sq_room, cq_room, eq_room, advance, deliver;
  sq_doorbell_t sq;

  always_comb begin
    unique case (kind_q)
      RingSq, RingRq, ArmPsn:  owned = page_q == '0 || page_q == work_owner;
      ArmCq, SkipCq, ReportCq: owned = page_q == '0 || page_q == cq_owner;
      RingEq:                  owned = page_q == '0;
      default:                 owned = 1'b0;
    endcase
  end

  assign advance       = valid_q && sq_room && cq_room && eq_room;
  assign deliver       = advance && owned;
  assign write_ready_o = !valid_q || advance;

  assign sq = '{qp: id_q[2+:$bits(qp_t)], arm: kind_q == ArmPsn,
                value: kind_q == ArmPsn ? position_t'(value_q[23:0]) : value_q[31:5]};

  prim_fifo #(.T(sq_doorbell_t)) u_sq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q inside {RingSq, ArmPsn}), .in_ready_o(sq_room), .in_i(sq),
    .out_valid_o(sq_valid_o), .out_ready_i(sq_ready_i), .out_o(sq_o)
  );

  prim_fifo #(.T(cq_doorbell_t)) u_cq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q inside {ArmCq, ReportCq}), .in_ready_o(cq_room),
    .in_i({cq_t'(id_q), kind_q == ArmCq, solicited_only_q, index_t'(value_q)}),
    .out_valid_o(cq_valid_o), .out_ready_i(cq_ready_i), .out_o(cq_o)
  );

  prim_fifo #(.T(eq_doorbell_t)) u_eq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q == RingEq), .in_ready_o(eq_room),
    .in_i({eq_t'(id_q), value_q[31], index_t'(value_q)}),
    .out_valid_o(eq_valid_o), .out_ready_i(eq_ready_i), .out_o(eq_o)
  );

  always_ff @(posedge clk_i) begin
    if (write_ready_o) valid_q <= write_valid_i;
    if (take) begin
      kind_q           <= kind;
      page_q           <= page_t'(write_address_i[19:12]);
      id_q             <= resource_t'(id);
      solicited_only_q <= write_data_i[24];
      value_q          <= write_data_i[63:32];
    end
    rq_valid_o <= deliver && kind_q == RingRq;
    stats_o    <= '0;
    if (advance) begin
      rq_o    <= '{rq: rq_t'(id_q), producer: value_q[31:5]};
      stats_o <= '{delivered: owned, malformed: kind_q == Malformed,
                   foreign: !owned && kind_q != Malformed};
    end
    if (!rst_ni) begin
      valid_q    <= 1'b0;
      rq_valid_o <= 1'b0;
      stats_o    <= '0;
    end
  end

  assign idle_o = !(valid_q || sq_valid_o || rq_valid_o || cq_valid_o || eq_valid_o) && stats_o == '0;

  `ASSERT(OneOutcome_A, stats_o inside {3'b000, 3'b001, 3'b010, 3'b100})
  `COVER(ForeignPage_C, stats_o.foreign)
  `COVER(HeldBack_C, valid_q && !advance)
endmodule
