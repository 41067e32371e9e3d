// One MMU and the key table, with their structs taken apart.
module mmu_bench_top
  import mmu_pkg::*;
  import nic_pkg::*;
  import transport_pkg::*;
(
  input  logic         clk_i, rst_ni, flush_i,

  // Commands that set or free a key, held until done
  input  logic         command_valid_i, free_i, on_demand_i,
  output logic         command_done_o, command_busy_o,
  input  memory_key_t  new_key_i,
  input  pd_t          new_pd_i,
  input  logic [4:0]   access_i,
  input  addr_t        start_i, size_i, root_i, first_i,
  input  logic [2:0]   levels_i,
  input  logic [3:0]   page_shift_i,

  // Requests to translate
  input  logic         request_valid_i,
  output logic         request_ready_o,
  input  logic [3:0]   purpose_i,
  input  pd_t          pd_i,
  input  logic [31:0]  key_i, span_i,
  input  addr_t        va_i,
  input  logic [12:0]  length_i,

  // Their pieces, in order
  output logic         piece_valid_o, last_o,
  input  logic         piece_ready_i,
  output logic [2:0]   status_o,
  output addr_t        address_o,
  output logic [12:0]  length_o,

  // DMA reads of page tables
  output logic         read_valid_o,
  input  logic         read_ready_i, read_data_valid_i, read_error_i,
  output logic [57:0]  read_line_o,
  input  beat_t        read_beat_i
);
  transport_command_t command;
  translate_t request;
  piece_t piece;
  dma_read_t read;
  key_entry_t entry;
  key_index_t lookup;
  logic lookup_valid;
  logic [2:0] lookup_ready;

  always_comb begin
    command       = '0;
    command.op    = free_i ? OpFreeKey : OpSetKey;
    command.index = 16'(new_key_i.index);
    command.key   = '{
      kind: KeyRegion, tag: new_key_i.tag, pd: new_pd_i, access: access_t'(access_i), start: start_i,
      length: size_i,
      pages: '{root: 52'(root_i / 4096), levels: levels_i, page_shift: page_shift_i,
               first: first_i, on_demand: on_demand_i, distinct: 1'b0, relaxed: 1'b0, fast: 1'b0}
    };
    request         = '0;
    request.purpose = access_purpose_e'(purpose_i);
    request.pd      = pd_i;
    request.key     = key_i;
    request.va      = va_i;
    request.span    = span_i;
    request.length  = length_i;
  end

  assign status_o    = piece.status;
  assign address_o   = piece.address;
  assign length_o    = piece.length;
  assign last_o      = piece.last;
  assign read_line_o = read.line;

  key_table u_keys (
    .lookup_valid_i({2'b0, lookup_valid}), .lookup_ready_o(lookup_ready), .lookup_i({3{lookup}}),
    .entry_o(entry), .operation_valid_i('0), .operation_done_o(), .local_operation_i('0),
    .remote_operation_i('0), .operation_result_o(), .command_i(command), .fast_key_o(),
    .old_reads_ended_i(1'b1), .old_packets_left_i(1'b1), .*
  );

  mmu u_mmu (
    .miss_o(), .request_i(request), .piece_o(piece), .lookup_valid_o(lookup_valid),
    .lookup_ready_i(lookup_ready[0]), .lookup_o(lookup), .entry_i(entry), .read_o(read),
    .read_data_i({read_error_i, read_beat_i}), .flush_fast_i(1'b0), .*
  );
endmodule
