// Writes the send side's CQEs, in the order in which sq_control saw requests finish.
//
// An ACK names only a PSN. To give each signalled RC request a CQE of its own, this block remembers
// their last PSNs, in a linked list for each QP. The lists share one table. A QP always has room for
// Reserved requests. Beyond that it may hold as many as the shared part still has free, so a QP whose
// peer is silent never takes it all.
//
// A list ends in an empty entry, which its next push fills: a push is one write, and the two ends
// of a list have different owners. At first, that entry is the one with the QP's own index.
`include "prim_assert.svh"

module sq_completions
  import nic_pkg::*;
  import requester_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;
#(
  parameter int Entries  = 16 * NumQps,  // a power of two
  parameter int Reserved = 7
) (
  input  logic         clk_i,
  input  logic         rst_ni,
  output logic         busy_o,

  // A command that changes a QP, and whether something of that QP is still here.
  input  target_t      target_i,
  input  logic         mark_i,  // the target is not yet known
  output logic         has_target_o,

  // Signalled requests, as sq_executor begins them. From the cycle after select_i, room_o and push_i
  // speak of that QP.
  input  logic         select_i,
  input  qp_t          select_qp_i,
  output logic         room_o,
  input  logic         push_i,
  input  psn_t         push_psn_i,  // the request's last
  input  logic         push_local_i,  // it has none, and is complete once that one is acknowledged

  // Results from sq_control.
  input  logic         result_valid_i,
  output logic         result_ready_o,
  input  sq_result_t   result_i,

  // Reports to the host. Each is valid only while both have room.
  input  logic         outputs_room_i,
  output logic         completion_valid_o,
  output completion_t  completion_o,
  output logic         event_valid_o,
  output async_event_t event_o
);
  localparam int Results = 16;
  localparam int Shared = Entries - NumQps * (Reserved + 1);

  if (Shared <= 0) begin : gen_bad_entries
    $error("%m: Entries must exceed NumQps * (Reserved + 1)");
  end

  typedef logic [$clog2(Entries)-1:0] index_t;

  typedef struct packed {
    psn_t   psn;
    logic   is_local;
    logic   shared;  // it counts against the shared part
    index_t next;
  } entry_t;

  // One end of a list.
  typedef struct packed {
    index_t index;  // XOR the QP's, so that a cleared table is a valid one
    index_t count;  // of pushes or of pops, free-running
  } end_t;

  typedef enum logic [1:0] {Idle, Load, Walk} state_e;

  logic clk, pop;
  sq_result_t result;
  entry_t entry;
  index_t head_q, pops_q;

  // ---- Pushing ----------------------------------------------------------------------------------

  qp_t selected_q;
  end_t tail, next_tail;
  index_t selected_pops, length, shared_free_q, fresh_q, recycled, free_index;
  logic takes_shared, recycled_valid, recycled_room;

  assign length       = tail.count - selected_pops;
  assign takes_shared = length >= index_t'(Reserved);
  assign room_o       = !takes_shared || length < shared_free_q;
  assign free_index   = recycled_valid ? recycled : fresh_q;
  assign next_tail    = '{index: free_index ^ index_t'(selected_q), count: tail.count + 1'b1};

  prim_ram #(.T(end_t), .Depth(NumQps)) u_tails (
    .clk_i(clk), .rst_ni,
    .write_i(push_i), .write_addr_i(selected_q), .write_data_i(next_tail),
    .read_i(select_i), .read_addr_i(select_qp_i), .data_o(tail)
  );

  prim_ram #(.T(index_t), .Depth(NumQps)) u_pops (
    .clk_i(clk), .rst_ni,
    .write_i(pop), .write_addr_i(result.qp), .write_data_i(pops_q + 1'b1),
    .read_i(select_i), .read_addr_i(select_qp_i), .data_o(selected_pops)
  );

  prim_fifo #(.T(index_t), .Depth(Entries)) u_recycled (
    .clk_i(clk), .rst_ni,
    .in_valid_i(pop), .in_ready_o(recycled_room), .in_i(head_q),
    .out_valid_o(recycled_valid), .out_ready_i(push_i), .out_o(recycled)
  );

  always_ff @(posedge clk) begin
    if (select_i) selected_q <= select_qp_i;
    if (push_i && !recycled_valid) fresh_q <= fresh_q + 1'b1;
    shared_free_q <= shared_free_q + index_t'(pop && entry.shared) - index_t'(push_i && takes_shared);
    if (!rst_ni) begin
      fresh_q       <= index_t'(NumQps);
      shared_free_q <= index_t'(Shared);
    end
  end

  // ---- Completing -------------------------------------------------------------------------------

  state_e state_q;
  end_t head;
  index_t pushes, next_head;
  logic result_valid, walks, start, listed, acked, more, done, output_free;
  logic completion_valid_q, event_valid_q, marked_q, target_passed;
  qp_t output_qp_q;
  completion_t completion;

  prim_fifo #(.T(sq_result_t), .Depth(Results)) u_results (
    .clk_i(clk), .rst_ni,
    .in_valid_i(result_valid_i), .in_ready_o(result_ready_o), .in_i(result_i),
    .out_valid_o(result_valid), .out_ready_i(done), .out_o(result)
  );

  prim_ram #(.T(end_t), .Depth(NumQps), .Live(1'b0)) u_heads (
    .clk_i(clk), .rst_ni,
    .write_i(pop), .write_addr_i(result.qp),
    .write_data_i({entry.next ^ index_t'(result.qp), pops_q + 1'b1}),
    .read_i(start), .read_addr_i(result.qp), .data_o(head)
  );

  prim_ram #(.T(index_t), .Depth(NumQps), .Live(1'b0)) u_pushes (
    .clk_i(clk), .rst_ni,
    .write_i(push_i), .write_addr_i(selected_q), .write_data_i(next_tail.count),
    .read_i(start), .read_addr_i(result.qp), .data_o(pushes)
  );

  prim_ram #(.T(entry_t), .Depth(Entries), .Clear(1'b0), .Live(1'b0)) u_entries (
    .clk_i(clk), .rst_ni,
    .write_i(push_i), .write_addr_i(tail.index ^ index_t'(selected_q)),
    .write_data_i({push_psn_i, push_local_i, takes_shared, free_index}),
    .read_i(state_q == Load || pop), .read_addr_i(next_head), .data_o(entry)
  );

  // A request can end more than half the PSN space ahead, where psn_before would misjudge it.
  function automatic logic psn_within(psn_t psn, psn_t first, psn_t past);
    return past < first ? psn >= first || psn < past : psn >= first && psn < past;
  endfunction

  assign walks     = result.acked || result.discard;
  assign start     = result_valid && walks && state_q == Idle;
  assign next_head = state_q == Load ? head.index ^ index_t'(result.qp) : entry.next;
  assign listed    = state_q == Walk && pops_q != pushes;
  assign acked     = listed && result.acked &&
                     (entry.is_local ? roce_pkg::psn_before(entry.psn, result.psn)
                                     : psn_within(entry.psn, result.acked_from, result.psn));
  assign more      = acked || (listed && result.discard);
  assign pop       = more && output_free;
  assign done      = result_valid && (!walks || state_q == Walk) && !more && output_free;

  always_ff @(posedge clk) begin
    if (start) state_q <= Load;
    if (state_q == Load) begin
      state_q <= Walk;
      head_q  <= next_head;
      pops_q  <= head.count;
    end
    if (pop) begin
      head_q <= next_head;
      pops_q <= pops_q + 1'b1;
    end
    if (done || !rst_ni) state_q <= Idle;
  end

  always_comb begin
    cqe_details_t details;
    details           = '0;
    completion        = '0;
    completion.kind   = acked ? CqeArmed : result.cqe;
    case (completion.kind)
      CqeArmed: begin
        details.armed.syndrome = roce_pkg::SyndromeAck;
        details.armed.msn      = result.sequence_number;
        details.armed.psn      = acked ? entry.psn : result.psn - 24'd1;
      end
      CqeDatagram: begin
        details.sent.position = byte_position(result.position);
        details.sent.psn      = result.psn;
      end
      CqeLocalRequest: begin
        details.local_request.psn = result.psn;
        details.local_request.ssn = result.sequence_number;
      end
      CqeError: begin
        completion.vendor    = result.vendor;
        details.error.syndrome = result.syndrome;
        details.error.msn      = result.sequence_number;
        details.error.psn      = result.psn;
        details.error.position = byte_position(result.position);
      end
      default: ;
    endcase
    completion.words    = details;
    completion.cq       = result.cq;
    completion.is_sq    = completion.kind != CqeArmed;
    completion.queue_id = {result.qp, completion.is_sq ? RqReceive : RqScatter};
  end

  assign output_free        = !(completion_valid_q || event_valid_q) || outputs_room_i;
  assign completion_valid_o = completion_valid_q && outputs_room_i;
  assign event_valid_o      = event_valid_q && outputs_room_i;
  assign event_o            = '{kind: EventSqDrained, subtype: '0, resource: qpn_of(output_qp_q)};

  always_ff @(posedge clk) begin
    if (output_free) begin
      completion_valid_q <= (pop && acked) || (done && result.cqe != CqeNop);
      event_valid_q      <= done && result.drained;
    end
    if (output_free && result_valid) begin
      completion_o <= completion;
      output_qp_q  <= result.qp;
    end
    marked_q <= mark_i;
    if (!rst_ni) {completion_valid_q, event_valid_q} <= '0;
  end

  // The fence follows the queue of results a cycle late.
  logic entered_q, entered_target_q, left_q;

  always_ff @(posedge clk) begin
    entered_q        <= rst_ni && result_valid_i && result_ready_o;
    entered_target_q <= result_valid_i && is_target(target_i, result_i.qp);
    left_q           <= rst_ni && done;
  end

  queue_fence #(.Depth(Results)) u_fence (
    .clk_i(clk), .rst_ni, .enter_i(entered_q), .leave_i(left_q), .mark_i(marked_q || entered_target_q),
    .passed_o(target_passed)
  );

  assign has_target_o = marked_q || entered_target_q || !target_passed ||
                        ((completion_valid_q || event_valid_q) && output_qp_q == target_i.qp);

  assign busy_o = result_valid || completion_valid_q || event_valid_q || left_q;

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(select_i || push_i || result_valid_i || busy_o || marked_q != mark_i)
  );

  `ASSERT(PushIsForTheSelectedQp_A, !(push_i && select_i))
  `ASSERT(PushHasRoom_A, !push_i || !takes_shared || shared_free_q != '0)
  `ASSERT(AnEntryIsFree_A, !push_i || recycled_valid || fresh_q != '0)
  `ASSERT(NoEntryIsFreedTwice_A,
          !pop || (recycled_room && (!entry.shared || shared_free_q != index_t'(Shared))))
endmodule
