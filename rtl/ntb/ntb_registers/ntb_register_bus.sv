// Carries out the hosts' register accesses, in three cycles each. Accesses to a host's own function
// run side by side. One that reaches shared state (GASADATA, NTMTBLDATA) first takes three more
// cycles to find its register, and runs alone.
`include "prim_assert.svh"

module ntb_register_bus
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_ni,

  // From the hosts, held until done_o
  input  ports_t      request_valid_i,
  input  access_t     request_i        [NumPorts],
  input  requester_t  requester_i      [NumPorts],
  input  logic [17:0] global_address_i [NumPorts],
  input  logic [6:0]  mapping_entry_i  [NumPorts],
  output ports_t      done_o,
  output word_t       reply_o          [NumPorts],

  output ports_t      valid_o,
  output access_t     access_o         [NumPorts],
  input  word_t       read_data_i      [NumPorts],
  output logic        global_valid_o,
  output access_t     global_o,
  input  word_t       global_read_data_i
);
  localparam int FunctionBase = 'h1000;
  localparam int FunctionStride = 'h2000;

  typedef enum logic [1:0] {Choose, FollowAddress, FollowEntry, Issue} step_e;

  ports_t shared, running_q;
  logic alone_q, free;

  always_comb begin
    for (int p = 0; p < NumPorts; p++) begin
      shared[p] = is_at(request_i[p], GasadataOffset) || is_at(request_i[p], NtmtbldataOffset);
    end
  end

  assign free = running_q == '0 && done_o == '0;

  // ---- Find the register of one shared access ---------------------------------------------------

  step_e step_q;
  index_t chosen, port_q, target_q;
  logic any, choosing, to_function_q;

  // The last one is still asked for, and its reply still needs what was found, until it is done.
  assign choosing = step_q == Choose && (free || !alone_q);

  prim_arbiter #(.Inputs(NumPorts)) u_turn (
    .clk_i, .rst_ni, .request_i(request_valid_i & shared), .advance_i(choosing), .valid_o(any),
    .index_o(chosen)
  );

  always_ff @(posedge clk_i) begin
    unique case (step_q)
      Choose: if (any && choosing) begin
        step_q <= FollowAddress;
        port_q <= chosen;
      end
      FollowAddress: begin
        step_q        <= FollowEntry;
        global_o      <= request_i[port_q];
        to_function_q <= 1'b1;
        target_q      <= port_q;
        if (is_at(request_i[port_q], GasadataOffset)) begin
          to_function_q   <= 1'b0;
          global_o.offset <= 19'(global_address_i[port_q]);
          for (int p = 0; p < NumPorts; p++) begin
            if (global_address_i[port_q][17:12] ==
                6'((FunctionBase + FunctionStride * port_number(p)) >> 12)) begin
              to_function_q   <= 1'b1;
              target_q        <= index_t'(p);
              global_o.offset <= 19'(global_address_i[port_q][11:0]);
            end
          end
        end
      end
      FollowEntry: begin
        step_q <= Issue;
        if (to_function_q && is_at(global_o, NtmtbldataOffset)) begin
          to_function_q   <= 1'b0;
          global_o.offset <= 19'(MappingSpace) | 19'({mapping_entry_i[target_q], 2'b00});
        end
      end
      Issue: if (free) step_q <= Choose;
    endcase
    if (!rst_ni) step_q <= Choose;
  end

  // ---- Run a round: that access, or all the others ----------------------------------------------

  ports_t serving, addressed;
  logic alone;

  assign alone     = step_q == Issue;
  assign serving   = !free ? '0 : alone ? ports_t'(1) << port_q : request_valid_i & ~shared;
  assign addressed = free && alone ? ports_t'(to_function_q) << target_q : serving;

  always_ff @(posedge clk_i) begin
    done_o         <= running_q;
    running_q      <= serving;
    valid_o        <= addressed;
    global_valid_o <= free && alone && !to_function_q;
    if (free) alone_q <= alone;
    if (!rst_ni) begin
      done_o         <= '0;
      running_q      <= '0;
      valid_o        <= '0;
      global_valid_o <= 1'b0;
    end
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    always_ff @(posedge clk_i) begin
      if (addressed[p]) access_o[p] <= alone ? global_o : request_i[p];
    end

    // REQIDCAP belongs to the read, not to a function.
    always_comb begin
      reply_o[p] = '0;
      if (done_o[p]) begin
        if (alone_q && !to_function_q) reply_o[p] = global_read_data_i;
        else if (is_at(alone_q ? global_o : request_i[p], ReqidcapOffset)) begin
          reply_o[p] = word_t'(requester_i[p]);
        end else reply_o[p] = read_data_i[alone_q ? target_q : index_t'(p)];
      end
    end
  end

  `ASSERT(GlobalAccessRunsAlone_A, !global_valid_o || valid_o == '0)
endmodule
