// Switch events (link up, link down, global signal) through their source, class and partition
// masks, and the status of ports and partitions. A partition is notified each time that an unmasked
// source fires, and when a mask is lifted from a pending one. Firing beats a clear.
`include "prim_assert.svh"

module ntb_event
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,
  output logic    idle_o,

  // Link states: each change is an event
  input  ports_t  link_up_i,
  output ports_t  link_up_o,  // a cycle later

  // Register accesses of each NT function: valid for one cycle; a write may send a global signal
  input  ports_t  valid_i,
  input  access_t access_i [NumPorts],

  // Global register access: valid for one cycle; the read data follows in the next, or zero
  input  logic    global_valid_i,
  input  access_t global_i,
  output word_t   global_read_data_o,

  // Notifications: a pulse for each partition
  output ports_t  event_o
);
  localparam logic [3:0] ModeNt = 4'd3;
  localparam logic [1:0] PartitionActive = 2'd1;

  typedef struct packed {
    logic [7:0]  signal;  // by partition
    logic [12:0] down;    // by port number
    logic [12:0] up;
  } sources_t;

  sources_t pending_q, mask_q, fired_q, active_q;
  logic [5:0] class_mask_q;  // bit for bit as SESTS
  logic [7:0] partition_mask_q;
  ports_t notified_q;  // the partitions that active_q was meant for
  logic changed_q;
  word_t temperature_control_q;

  /* verilator lint_off UNUSEDSIGNAL */  // the reserved bits
  /* verilator tracing_off */
  union packed {
    word_t            word;
    gas_semsk_t       semsk;
    gas_sepmsk_t      sepmsk;
    gas_selinkupmsk_t selinkupmsk;
    gas_selinkdnmsk_t selinkdnmsk;
    gas_segsigmsk_t   segsigmsk;
  } data;  // the written word, as each register's fields
  /* verilator tracing_on */
  gas_sests_t masked_classes;
  /* verilator lint_on UNUSEDSIGNAL */

  assign data           = global_i.data;
  assign masked_classes = word_t'(class_mask_q);

  function automatic sources_t firing();
    sources_t fired = '0;
    for (int p = 0; p < NumPorts; p++) begin
      fired.up[port_number(p)]   = link_up_i[p] && !link_up_o[p];
      fired.down[port_number(p)] = !link_up_i[p] && link_up_o[p];
      fired.signal[p]            = 1'(ones_to(valid_i[p], access_i[p], NtgsignalOffset));
    end
    return fired;
  endfunction

  function automatic sources_t clearing();
    return '{
      signal: 8'(ones_to(global_valid_i, global_i, GasSegsigstsOffset)),
      down:   13'(ones_to(global_valid_i, global_i, GasSelinkdnstsOffset)),
      up:     13'(ones_to(global_valid_i, global_i, GasSelinkupstsOffset))
    };
  endfunction

  always_ff @(posedge clk_i) begin
    link_up_o <= link_up_i;
    changed_q <= 1'b0;
    if (!rst_ni) begin
      pending_q             <= '0;
      mask_q                <= '1;
      class_mask_q          <= '1;
      partition_mask_q      <= '1;
      temperature_control_q <= '0;
    end else if (link_up_i != link_up_o || valid_i != '0 || global_valid_i) begin
      changed_q <= 1'b1;
      fired_q   <= firing();
      pending_q <= pending_q & ~clearing() | firing();
      if (global_valid_i && global_i.write) begin
        case (int'(global_i.offset))
          GasSemskOffset:       class_mask_q <= data.semsk.classes;
          GasSepmskOffset:      partition_mask_q <= data.sepmsk.partitions;
          GasSelinkupmskOffset: mask_q.up <= data.selinkupmsk.ports;
          GasSelinkdnmskOffset: mask_q.down <= data.selinkdnmsk.ports;
          GasSegsigmskOffset:   mask_q.signal <= data.segsigmsk.partitions;
          GasTmpctlOffset:      temperature_control_q <= data.word;
          default: ;
        endcase
      end
    end
  end

  sources_t unmasked, active;
  ports_t enabled;
  assign unmasked = pending_q & ~mask_q;
  assign active   = unmasked & ~{{8{masked_classes.gsignal}}, {13{masked_classes.linkdn}},
                                 {13{masked_classes.linkup}}};
  assign enabled  = ~partition_mask_q[NumPorts-1:0];
  assign idle_o   = !changed_q && event_o == '0;

  always_ff @(posedge clk_i) begin
    event_o <= '0;
    if (!rst_ni) begin
      active_q   <= '0;
      notified_q <= '0;
    end else if (changed_q) begin
      active_q   <= active;
      notified_q <= enabled;
      if ((active & (fired_q | ~active_q)) != '0) event_o <= enabled;
      else if (active != '0) event_o <= enabled & ~notified_q;
    end
  end

  function automatic word_t read_global();
    word_t value = '0;
    case (int'(global_i.offset))
      GasSestsOffset: begin
        value = gas_sests_t'{gsignal: |unmasked.signal, linkdn: |unmasked.down,
                             linkup: |unmasked.up, default: '0};
      end
      GasSemskOffset:       value = word_t'(class_mask_q);
      GasSepmskOffset:      value = word_t'(partition_mask_q);
      GasSelinkupstsOffset: value = word_t'(pending_q.up);
      GasSelinkupmskOffset: value = word_t'(mask_q.up);
      GasSelinkdnstsOffset: value = word_t'(pending_q.down);
      GasSelinkdnmskOffset: value = word_t'(mask_q.down);
      GasSegsigstsOffset:   value = word_t'(pending_q.signal);
      GasSegsigmskOffset:   value = word_t'(mask_q.signal);
      GasTmpctlOffset:      value = temperature_control_q;
      default: ;
    endcase
    for (int p = 0; p < NumPorts; p++) begin
      if (is_at(global_i, GasSwpartstsOffset + GasSwpartstsStride * p)) begin
        value = gas_swpartsts_t'{state: PartitionActive, has_nt: 1'b1, default: '0};
      end
      if (is_at(global_i, GasSwportstsOffset + GasSwportstsStride * port_number(p))) begin
        value = gas_swportsts_t'{linkup: link_up_o[p], mode: ModeNt, partition: 3'(p), default: '0};
      end
    end
    return value;
  endfunction

  always_ff @(posedge clk_i) begin
    if (global_valid_i) global_read_data_o <= read_global();
  end

  `ASSERT(NotifiesNoMaskedPartition_A, (event_o & ~notified_q) == '0)
endmodule
