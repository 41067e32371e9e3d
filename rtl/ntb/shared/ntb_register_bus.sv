// Carries out the hosts' register accesses, in three cycles each. Accesses to a host's own function
// run side by side; one that reaches shared state (GASADATA, NTMTBLDATA) runs alone.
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

  typedef struct packed {
    logic    to_function;
    index_t  target;
    access_t access;
  } resolved_t;

  ports_t running_q;
  logic alone_q, to_function_q, start, any;
  index_t target_q, chosen;

  function automatic logic is_shared(access_t access);
    return is_at(access, GasadataOffset) || is_at(access, NtmtbldataOffset);
  endfunction

  function automatic resolved_t resolve(index_t port);
    resolved_t r = '{to_function: 1'b1, target: port, access: request_i[port]};
    if (is_at(r.access, GasadataOffset)) begin
      r.to_function   = 1'b0;
      r.access.offset = 19'(global_address_i[port]);
      for (int p = 0; p < NumPorts; p++) begin
        if (global_address_i[port][17:12] ==
            6'((FunctionBase + FunctionStride * port_number(p)) >> 12)) begin
          r.to_function   = 1'b1;
          r.target        = index_t'(p);
          r.access.offset = 19'(global_address_i[port][11:0]);
        end
      end
    end
    if (r.to_function && is_at(r.access, NtmtbldataOffset)) begin
      r.to_function   = 1'b0;
      r.access.offset = 19'(MappingSpace) | 19'({mapping_entry_i[r.target], 2'b00});
    end
    return r;
  endfunction

  assign start = any && running_q == '0 && done_o == '0;

  prim_arbiter #(.Inputs(NumPorts)) u_turn (
    .clk_i, .rst_ni, .request_i(request_valid_i), .advance_i(start), .valid_o(any), .index_o(chosen)
  );

  // What each port's function is given when a round starts.
  ports_t serving, addressed;
  logic alone;
  resolved_t resolved;

  always_comb begin
    alone     = 1'b0;
    resolved  = '0;
    serving   = '0;
    addressed = '0;
    if (start) begin
      alone = is_shared(request_i[chosen]);
      if (alone) begin
        resolved  = resolve(chosen);
        serving   = ports_t'(1) << chosen;
        addressed = ports_t'(resolved.to_function) << resolved.target;
      end else begin
        for (int p = 0; p < NumPorts; p++) begin
          serving[p] = request_valid_i[p] && !is_shared(request_i[p]);
        end
        addressed = serving;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    done_o         <= running_q;
    running_q      <= serving;
    valid_o        <= addressed;
    global_valid_o <= alone && !resolved.to_function;
    if (start) begin
      alone_q       <= alone;
      to_function_q <= resolved.to_function;
      target_q      <= resolved.target;
      global_o      <= resolved.access;
    end
    if (!rst_ni) begin
      done_o         <= '0;
      running_q      <= '0;
      valid_o        <= '0;
      global_valid_o <= 1'b0;
    end
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_port
    always_ff @(posedge clk_i) begin
      if (addressed[p]) access_o[p] <= alone ? resolved.access : request_i[p];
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
