// Switch events (link up, link down, global signal) through their source, class and partition
// masks, and the status of ports and partitions. A partition is told each time that an unmasked
// source fires, and when a mask is lifted from a pending one. Firing beats a clear.
module ntb_event
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_ni,
  output logic    idle_o,
  input  ports_t  link_up_i,
  output ports_t  link_up_o,  // registered
  input  ports_t  valid_i,
  input  access_t access_i [NumPorts],
  input  logic    global_valid_i,
  input  access_t global_i,
  output word_t   global_read_data_o,
  output ports_t  event_o     // a pulse
);
  localparam logic [3:0] ModeNt = 4'd3;

  typedef struct packed {
    logic [7:0]  signal;  // by partition
    logic [12:0] down;    // by port number
    logic [12:0] up;
  } sources_t;

  sources_t pending_q, mask_q, fired_q, passed_q;
  logic [5:0] class_mask_q;
  logic [7:0] partition_mask_q;
  ports_t told_q;  // the partitions that passed_q was meant for
  logic changed_q;
  word_t temperature_control_q;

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
          GasSemskOffset:       class_mask_q <= global_i.data[5:0];
          GasSepmskOffset:      partition_mask_q <= global_i.data[7:0];
          GasSelinkupmskOffset: mask_q.up <= global_i.data[12:0];
          GasSelinkdnmskOffset: mask_q.down <= global_i.data[12:0];
          GasSegsigmskOffset:   mask_q.signal <= global_i.data[7:0];
          GasTmpctlOffset:      temperature_control_q <= global_i.data;
          default: ;
        endcase
      end
    end
  end

  sources_t unmasked, passed;
  ports_t listening;
  assign unmasked  = pending_q & ~mask_q;
  assign passed    = unmasked &
                     ~{{8{class_mask_q[5]}}, {13{class_mask_q[1]}}, {13{class_mask_q[0]}}};
  assign listening = ~partition_mask_q[NumPorts-1:0];
  assign idle_o    = !changed_q && event_o == '0;

  always_ff @(posedge clk_i) begin
    event_o <= '0;
    if (!rst_ni) begin
      passed_q <= '0;
      told_q   <= '0;
    end else if (changed_q) begin
      passed_q <= passed;
      told_q   <= listening;
      if ((passed & (fired_q | ~passed_q)) != '0) event_o <= listening;
      else if (passed != '0) event_o <= listening & ~told_q;
    end
  end

  function automatic word_t read_global();
    word_t data = '0;
    case (int'(global_i.offset))
      GasSestsOffset: begin
        data = gas_sests_t'{gsignal: |unmasked.signal, linkdn: |unmasked.down, linkup: |unmasked.up,
                            default: '0};
      end
      GasSemskOffset:       data = word_t'(class_mask_q);
      GasSepmskOffset:      data = word_t'(partition_mask_q);
      GasSelinkupstsOffset: data = word_t'(pending_q.up);
      GasSelinkupmskOffset: data = word_t'(mask_q.up);
      GasSelinkdnstsOffset: data = word_t'(pending_q.down);
      GasSelinkdnmskOffset: data = word_t'(mask_q.down);
      GasSegsigstsOffset:   data = word_t'(pending_q.signal);
      GasSegsigmskOffset:   data = word_t'(mask_q.signal);
      GasTmpctlOffset:      data = temperature_control_q;
      default: ;
    endcase
    for (int p = 0; p < NumPorts; p++) begin
      if (is_at(global_i, GasSwpartstsOffset + GasSwpartstsStride * p)) begin
        data = gas_swpartsts_t'{state: 2'd1, has_nt: 1'b1, default: '0};
      end
      if (is_at(global_i, GasSwportstsOffset + GasSwportstsStride * port_number(p))) begin
        data = gas_swportsts_t'{linkup: link_up_o[p], mode: ModeNt, partition: 3'(p), default: '0};
      end
    end
    return data;
  endfunction

  always_ff @(posedge clk_i) begin
    if (global_valid_i) global_read_data_o <= read_global();
  end
endmodule
