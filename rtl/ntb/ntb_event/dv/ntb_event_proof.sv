// A switch event is latched until it is cleared. A partition is notified exactly when one fires through
// every mask on its way, or the last such mask is lifted from a pending one.
`include "proof.svh"

module ntb_event_proof
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input logic    clk_i, global_valid_i,
  input ports_t  valid_i, link_up_i,
  input access_t access_i[NumPorts], global_i
);
  localparam int Classes = 3;  // link up, link down, global signal
  localparam int Status[Classes] = '{GasSelinkupstsOffset, GasSelinkdnstsOffset, GasSegsigstsOffset};
  localparam int Mask[Classes] = '{GasSelinkupmskOffset, GasSelinkdnmskOffset, GasSegsigmskOffset};

  `PROOF_START(0)
  logic idle_o;
  ports_t link_up_o, event_o, was_up_q, partition_mask_q;
  word_t global_read_data_o;
  ports_t [Classes-1:0] fires, fired_q, pending_q, mask_q, passes;
  logic [Classes-1:0] class_mask_q;
  gas_sests_t classes;  // the mask has the status's layout

  ntb_event u_event (.*);

  assign classes = global_i.data;

  function automatic logic written(int offset);
    return global_valid_i && global_i.write && global_i.offset == offset;
  endfunction

  // Link registers go by IDT's port number, signal registers by partition.
  function automatic ports_t by_port(int kind, word_t data);
    localparam int PortNumbers[NumPorts] = '{0, 2, 4, 6, 8, 12};
    ports_t ports;
    for (int p = 0; p < NumPorts; p++) ports[p] = data[kind == 2 ? p : PortNumbers[p]];
    return ports;
  endfunction

  always_comb begin
    fires[0] = link_up_i & ~was_up_q;
    fires[1] = ~link_up_i & was_up_q;
    for (int p = 0; p < NumPorts; p++) begin
      ntgsignal_t signal;
      signal      = access_i[p].data;
      fires[2][p] = valid_i[p] && access_i[p].write && access_i[p].offset == NtgsignalOffset &&
                    signal.raise;
    end
    for (int c = 0; c < Classes; c++) passes[c] = class_mask_q[c] ? '0 : pending_q[c] & ~mask_q[c];
  end

  always_ff @(posedge clk_i) begin
    was_up_q <= link_up_i;
    fired_q  <= fires;
    for (int c = 0; c < Classes; c++) begin
      pending_q[c] <= fires[c] | pending_q[c] & ~(written(Status[c]) ? by_port(c, global_i.data) : '0);
      if (written(Mask[c])) mask_q[c] <= by_port(c, global_i.data);
    end
    if (written(GasSemskOffset)) class_mask_q <= {classes.gsignal, classes.linkdn, classes.linkup};
    if (written(GasSepmskOffset)) partition_mask_q <= ports_t'(global_i.data);
    if (!rst_ni) begin
      {pending_q, fired_q} <= '0;
      {mask_q, class_mask_q, partition_mask_q} <= '1;
    end
  end

  for (genvar p = 0; p < NumPorts; p++) begin : gen_partition
    ports_t [Classes-1:0] reaches, reached_q;
    logic due_q;

    assign reaches = partition_mask_q[p] ? '0 : passes;

    always_ff @(posedge clk_i) begin
      reached_q <= rst_ni ? reaches : '0;
      due_q     <= rst_ni && (reaches & (fired_q | ~reached_q)) != '0;
    end

    `ASSERT(NotifiedExactlyWhenDue_A, event_o[p] == due_q)
  end

  for (genvar c = 0; c < Classes; c++) begin : gen_class
    `ASSERT(StatusShowsIt_A, !$past(rst_ni && global_valid_i && global_i.offset == Status[c]) ||
                             by_port(c, global_read_data_o) == $past(pending_q[c]))
  end

  `COVER(NotifiedWhenAMaskLifts_C, event_o != '0 && $past(fired_q) == '0)
  `COVER(NotifiedTwiceInARow_C, event_o[0] && $past(rst_ni && event_o[0]))
endmodule
