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
  input  logic        hold_i,  // no access starts: a function's tables are being cleared

  // Requests from the hosts: each is held until done_o, which comes with its reply
  input  ports_t      request_valid_i,
  input  access_t     request_i [NumPorts],
  input  requester_t  requester_i [NumPorts],
  output ports_t      done_o,
  output word_t       reply_o [NumPorts],

  // Indirection: each function's GASAADDR and NTMTBLADDR
  input  logic [17:0] global_address_i [NumPorts],
  input  logic [6:0]  mapping_entry_i [NumPorts],

  // Accesses to each NT function: valid for one cycle; the read data follows in the next
  output ports_t      valid_o,
  output access_t     access_o [NumPorts],
  input  word_t       read_data_i [NumPorts],

  // Accesses to the global registers: likewise
  output logic        global_valid_o,
  output access_t     global_o,
  input  word_t       global_read_data_i
);
  localparam int FunctionBase = 'h1000;
  localparam int FunctionStride = 'h2000;

  typedef enum logic [1:0] {Arbitrate, DecodeAddress, DecodeEntry, Issue} step_e;

  ports_t shared, running_q;
  logic exclusive_q, bus_free;

  always_comb begin
    for (int p = 0; p < NumPorts; p++) begin
      shared[p] = is_at(request_i[p], GasadataOffset) || is_at(request_i[p], NtmtbldataOffset);
    end
  end

  assign bus_free = running_q == '0 && done_o == '0 && !hold_i;

  // ---- Find the register of one shared access ---------------------------------------------------

  step_e step_q;
  index_t chosen, port_q, target_q;
  logic any_shared, arbitrating, to_function_q;

  // The last one is still asked for, and its reply still needs what was found, until it is done.
  assign arbitrating = step_q == Arbitrate && (bus_free || !exclusive_q);

  prim_arbiter #(.Inputs(NumPorts)) u_arbiter (
    .clk_i, .rst_ni, .request_i(request_valid_i & shared), .advance_i(arbitrating),
    .valid_o(any_shared), .index_o(chosen)
  );

  always_ff @(posedge clk_i) begin
    unique case (step_q)
      Arbitrate: if (any_shared && arbitrating) begin
        step_q <= DecodeAddress;
        port_q <= chosen;
      end
      DecodeAddress: begin
        step_q        <= DecodeEntry;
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
      DecodeEntry: begin
        step_q <= Issue;
        if (to_function_q && is_at(global_o, NtmtbldataOffset)) begin
          to_function_q   <= 1'b0;
          global_o.offset <= 19'(MappingSpace) | 19'({mapping_entry_i[target_q], 2'b00});
        end
      end
      Issue: if (bus_free) step_q <= Arbitrate;
    endcase
    if (!rst_ni) step_q <= Arbitrate;
  end

  // ---- Run a round: that access, or all the others ----------------------------------------------

  ports_t serving, addressed;
  logic exclusive;

  assign exclusive = step_q == Issue;
  assign serving   = !bus_free ? '0 : exclusive ? ports_t'(1) << port_q : request_valid_i & ~shared;
  assign addressed = bus_free && exclusive ? ports_t'(to_function_q) << target_q : serving;

  always_ff @(posedge clk_i) begin
    done_o         <= running_q;
    running_q      <= serving;
    valid_o        <= addressed;
    global_valid_o <= bus_free && exclusive && !to_function_q;
    if (bus_free) exclusive_q <= exclusive;
    if (!rst_ni) begin
      done_o         <= '0;
      running_q      <= '0;
      valid_o        <= '0;
      global_valid_o <= 1'b0;
    end
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    always_ff @(posedge clk_i) begin
      if (addressed[p]) access_o[p] <= exclusive ? global_o : request_i[p];
    end

    // REQIDCAP belongs to the read, not to a function.
    always_comb begin
      reply_o[p] = '0;
      if (done_o[p]) begin
        if (exclusive_q && !to_function_q) reply_o[p] = global_read_data_i;
        else if (is_at(exclusive_q ? global_o : request_i[p], ReqidcapOffset)) begin
          reply_o[p] = word_t'(requester_i[p]);
        end else reply_o[p] = read_data_i[exclusive_q ? target_q : index_t'(p)];
      end
    end
  end

  `ASSERT(ExclusiveAccessServesOnePort_A, !exclusive_q || $onehot0(running_q))
  `ASSERT(GlobalAccessIsExclusive_A, !global_valid_o || valid_o == '0)
endmodule
