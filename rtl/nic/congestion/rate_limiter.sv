// Holds each limited QP to its rate. Its packets are charged to its credit, and while that is below
// zero its turns are parked here, out of the lines in which other QPs wait. One step a cycle, in two
// stages: pick it and read the QP's account; change that and give back the turns that may go.
`include "prim_assert.svh"

module rate_limiter
  import congestion_pkg::*;
  import nic_pkg::*;
  import transmitter_pkg::target_t;
  import transport_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_ni,
  output logic       idle_o,
  input  logic       limiting_i,  // some QP is limited, or about to be
  input  logic [9:0] burst_i,     // beats of credit from which a QP earns no more
  output logic       pacing_o,    // charges and turns count

  // Credit: earned, and spent. A charge is always taken
  input  logic       refill_valid_i,
  output logic       refill_ready_o,
  input  refill_t    refill_i,
  input  charge_t    charge_i,

  // Turns that QPs want, and those that they may have. Each QP has one of a kind at most
  input  turn_t      request_turn_i,
  output turn_t      request_turn_o,
  input  turn_t      read_turn_i,
  output turn_t      read_turn_o,

  // The requester that has last run out of credit, and should end its turn
  output target_t    over_rate_o
);
  typedef enum logic [2:0] {None, ChargeRequest, ChargeRead, Refill, AskRequest, AskRead} step_e;

  typedef struct packed {
    logic    limited;
    credit_t credit;
    logic    request_parked;
    logic    bulk;
    logic    read_parked;
  } account_t;

  charge_t charge_q;
  step_e step_d, step_q;
  qp_t qp_d, qp_q, request_qp, read_qp;
  credit_t change_q;
  account_t account, changed, next;
  logic request_valid, request_room, request_bulk, read_valid, read_room, bulk_q, limited_q;
  logic may_send, busy;

  prim_fifo #(.T(logic [$bits(qp_t):0]), .Depth(NumQps)) u_request_turns (
    .clk_i, .rst_ni,
    .in_valid_i(pacing_o && request_turn_i.valid), .in_ready_o(request_room),
    .in_i({request_turn_i.bulk, request_turn_i.qp}),
    .out_valid_o(request_valid), .out_ready_i(step_d == AskRequest), .out_o({request_bulk, request_qp})
  );

  prim_fifo #(.T(qp_t), .Depth(NumQps)) u_read_turns (
    .clk_i, .rst_ni,
    .in_valid_i(pacing_o && read_turn_i.valid), .in_ready_o(read_room), .in_i(read_turn_i.qp),
    .out_valid_o(read_valid), .out_ready_i(step_d == AskRead), .out_o(read_qp)
  );

  always_comb begin
    if (charge_q.valid) {step_d, qp_d} = {charge_q.request ? ChargeRequest : ChargeRead, charge_q.qp};
    else if (refill_valid_i) {step_d, qp_d} = {Refill, refill_i.qp};
    else if (read_valid) {step_d, qp_d} = {AskRead, read_qp};
    else {step_d, qp_d} = {request_valid ? AskRequest : None, request_qp};
  end

  assign refill_ready_o = !charge_q.valid;

  prim_ram #(.T(account_t), .Depth(NumQps)) u_accounts (
    .clk_i, .rst_ni,
    .write_i(step_q != None), .write_addr_i(qp_q), .write_data_i(next),
    .read_i(step_d != None), .read_addr_i(qp_d), .data_o(account)
  );

  always_comb begin
    logic signed [$bits(credit_t)-CreditFractionBits-1:0] beats;
    beats   = account.credit[$bits(credit_t)-1:CreditFractionBits];
    changed = account;
    case (step_q)
      // A debt stops growing at half of what a credit can hold.
      ChargeRequest, ChargeRead:
      if (account.limited && beats[$bits(beats)-1-:2] != 2'b10) changed.credit = account.credit + change_q;
      Refill: begin
        changed.limited = limited_q;
        if (!limited_q || !account.limited) changed.credit = '0;
        else if (beats <= $signed($bits(beats)'(burst_i))) changed.credit = account.credit + change_q;
      end
      AskRequest: {changed.request_parked, changed.bulk} = {1'b1, bulk_q};
      AskRead:    changed.read_parked = 1'b1;
      default: ;
    endcase
    may_send = changed.credit >= 0;
    next     = changed;
    if (may_send) {next.request_parked, next.read_parked} = '0;
  end

  always_ff @(posedge clk_i) begin
    charge_q.valid <= 1'b0;
    if (pacing_o && charge_i.valid) charge_q <= charge_i;
    step_q <= step_d;
    if (step_d != None) begin
      qp_q      <= qp_d;
      bulk_q    <= request_bulk;
      limited_q <= refill_i.limited;
      change_q  <= charge_q.valid ? -(credit_t'(charge_q.beats) << CreditFractionBits) : refill_i.credit;
    end

    {request_turn_o.valid, read_turn_o.valid} <= '0;
    if (step_q != None) begin
      request_turn_o <= '{valid: changed.request_parked && may_send, bulk: changed.bulk, qp: qp_q};
      read_turn_o    <= '{valid: changed.read_parked && may_send, bulk: 1'b0, qp: qp_q};
      if (may_send && over_rate_o.qp == qp_q) over_rate_o.held <= 1'b0;
      if (!may_send && step_q == ChargeRequest) over_rate_o <= '{held: 1'b1, qp: qp_q};
    end

    // The turns go their direct way again only once none is here.
    pacing_o <= limiting_i || (pacing_o && (busy || request_turn_i.valid || read_turn_i.valid));
    if (!rst_ni) begin
      step_q <= None;
      {charge_q.valid, request_turn_o.valid, read_turn_o.valid, over_rate_o.held, pacing_o} <= '0;
    end
  end

  assign busy   = step_d != None || step_q != None || request_turn_o.valid || read_turn_o.valid;
  assign idle_o = !busy && pacing_o == limiting_i;

  logic unused;
  assign unused = read_turn_i.bulk;

  `ASSERT(TurnsHaveRoom_A, !pacing_o || ((!request_turn_i.valid || request_room) &&
                                         (!read_turn_i.valid || read_room)))
  `ASSERT(NoTurnIsParkedTwice_A, !(step_q == AskRequest && account.request_parked) &&
                                 !(step_q == AskRead && account.read_parked))
  `ASSERT(OnlyALimitedQpHasCredit_A, step_q == None || account.limited || account.credit == '0)
  `ASSERT(TurnsReturnOnlyWhilePacing_A, pacing_o || !(request_turn_o.valid || read_turn_o.valid))
endmodule
