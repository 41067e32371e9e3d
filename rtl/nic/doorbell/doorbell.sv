// Decodes one doorbell write a cycle, checks that the queue exists and that the page owns it, and
// hands it on two cycles later. Anything else is dropped and counted. Page 0 owns every queue.
`include "prim_assert.svh"

module doorbell
  import nic_pkg::*;
  import host_pkg::*;
  import doorbell_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_ni,
  input  logic            tables_ready_i,  // until then every doorbell counts as malformed
  output logic            idle_o,  // every earlier doorbell has been taken by its block
  output doorbell_stats_t stats_o,  // one pulse for each write

  // Writes to the doorbell pages: up to one a cycle
  input  logic            write_valid_i,
  output logic            write_ready_o,
  input  logic [19:3]     write_address_i,
  input  logic [7:0]      write_strobe_i,
  input  logic [63:0]     write_data_i,

  // Owners: a pulse gives a queue to a page, and is always taken
  input  logic            owner_valid_i,
  input  owner_t          owner_i,

  // SQ doorbells and arms by PSN, to the requester
  output logic            sq_valid_o,
  input  logic            sq_ready_i,
  output sq_doorbell_t    sq_o,

  // RQ doorbells, to the receiver: a pulse, which it always takes
  output logic            rq_valid_o,
  output rq_doorbell_t    rq_o,

  // CQ arms and consumer indices, to the CQE writer
  output logic            cq_valid_o,
  input  logic            cq_ready_i,
  output cq_doorbell_t    cq_o,

  // EQ arms and consumer indices, to the EQ generator
  output logic            eq_valid_o,
  input  logic            eq_ready_i,
  output eq_doorbell_t    eq_o
);
  // ---- Decode, and look up the owner ----

  /* verilator lint_off UNUSEDSIGNAL */  // reserved bits, and those beyond the tables
  doorbell_value_t value, value_q;
  queue_id_t queue;
  /* verilator lint_on UNUSEDSIGNAL */
  doorbell_address_t address;
  doorbell_kind_e kind;
  logic take, is_work_queue, is_cq;

  assign address       = write_address_i;
  assign value         = write_data_i;
  assign queue         = 32'(value.sq.id);
  assign is_work_queue = value.sq.id < 24'(NumRqs);
  assign is_cq         = value.cq.id < 24'(NumCqs);
  assign take          = write_valid_i && write_ready_o;

  always_comb begin
    kind = Malformed;
    if (write_valid_i && write_strobe_i == '1 && tables_ready_i &&
        32'(address.page) < NumDoorbellPages) begin
      unique case ({address.word, 3'b000})
        12'(nic_regs_pkg::DoorbellSqOffset): if (is_work_queue && queue.kind == RqReceive) kind = RingSq;
        12'(nic_regs_pkg::DoorbellRqOffset): begin
          if (is_work_queue && queue.kind <= RqShared) kind = RingRq;
        end
        12'(nic_regs_pkg::DoorbellArmPsnOffset): begin
          if (is_work_queue && queue.kind == RqScatter && value.arm_psn.kind == ArmPsnKind) begin
            kind = ArmPsn;
          end
        end
        12'(nic_regs_pkg::DoorbellCqOffset): if (is_cq) kind = value.cq.arm ? ArmCq : SkipCq;
        12'(nic_regs_pkg::DoorbellCqConsumerOffset): if (is_cq) kind = ReportCq;
        12'(nic_regs_pkg::DoorbellEqOffset): if (value.eq.id < 16'(NumEqs)) kind = RingEq;
        default: ;
      endcase
    end
  end

  page_t work_owner, cq_owner;

  prim_ram #(.T(page_t), .Depth(2 * NumQps), .Live(1'b0)) u_work_owners (
    .clk_i, .rst_ni,
    .write_i(owner_valid_i && owner_i.kind != OwnerOfCq),
    .write_addr_i({owner_i.qp, owner_i.kind == OwnerOfSrq}), .write_data_i(owner_i.page),
    .read_i(take), .read_addr_i({qp_t'(queue.index), queue.kind >= RqShared}),
    .data_o(work_owner)
  );

  prim_ram #(.T(page_t), .Depth(NumCqs), .Live(1'b0)) u_cq_owners (
    .clk_i, .rst_ni,
    .write_i(owner_valid_i && owner_i.kind == OwnerOfCq),
    .write_addr_i(owner_i.cq), .write_data_i(owner_i.page),
    .read_i(take), .read_addr_i(cq_t'(value.cq.id)), .data_o(cq_owner)
  );

  // ---- Check the owner, and deliver ----

  logic valid_q;
  doorbell_kind_e kind_q;
  page_t page_q;
  resource_t id_q;

  logic owned, sq_room, cq_room, eq_room, advance, deliver;
  sq_doorbell_t sq;
  cq_doorbell_t cq;
  eq_doorbell_t eq;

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

  assign sq = '{qp: qp_t'(id_q >> $bits(rq_kind_e)), arm: kind_q == ArmPsn,
                value: kind_q == ArmPsn ? position_t'(value_q.arm_psn.psn)
                                        : position_t'(value_q.sq.producer >> LogUnitBytes)};
  assign cq = '{cq: cq_t'(id_q), arm: kind_q == ArmCq, solicited_only: value_q.cq.solicited_only,
                index: index_t'(value_q.cq.index)};
  assign eq = '{eq: eq_t'(id_q), arm: value_q.eq.arm, consumer: index_t'(value_q.eq.index)};

  prim_fifo #(.T(sq_doorbell_t)) u_sq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q inside {RingSq, ArmPsn}), .in_ready_o(sq_room), .in_i(sq),
    .out_valid_o(sq_valid_o), .out_ready_i(sq_ready_i), .out_o(sq_o)
  );

  prim_fifo #(.T(cq_doorbell_t)) u_cq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q inside {ArmCq, ReportCq}), .in_ready_o(cq_room), .in_i(cq),
    .out_valid_o(cq_valid_o), .out_ready_i(cq_ready_i), .out_o(cq_o)
  );

  prim_fifo #(.T(eq_doorbell_t)) u_eq (
    .clk_i, .rst_ni,
    .in_valid_i(deliver && kind_q == RingEq), .in_ready_o(eq_room), .in_i(eq),
    .out_valid_o(eq_valid_o), .out_ready_i(eq_ready_i), .out_o(eq_o)
  );

  always_ff @(posedge clk_i) begin
    if (write_ready_o) valid_q <= write_valid_i;
    if (take) begin
      kind_q  <= kind;
      page_q  <= page_t'(address.page);
      id_q    <= resource_t'(value.sq.id);
      value_q <= value;
    end
    rq_valid_o <= deliver && kind_q == RingRq;
    stats_o    <= '0;
    if (advance) begin
      rq_o    <= '{rq: rq_t'(id_q), producer: position_t'(value_q.rq.producer >> LogUnitBytes)};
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

  `ASSERT(OneOutcome_A, 2'(stats_o.delivered) + 2'(stats_o.malformed) + 2'(stats_o.foreign) <= 2'd1)
  `ASSERT(RqDoorbellIsCounted_A, !rq_valid_o || stats_o.delivered)
  `ASSERT(OnlyPageZeroRingsEqs_A, !(deliver && kind_q == RingEq) || page_q == '0)
  `COVER(ForeignPage_C, stats_o.foreign)
  `COVER(HeldBack_C, valid_q && !advance)
endmodule
