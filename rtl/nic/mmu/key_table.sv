// The keys, and everything that changes them: commands, binds and invalidations. The MMUs look
// keys up; a granted lookup finds its entry on entry_o in the next cycle, and only then.
`include "prim_assert.svh"

module key_table
  import mmu_pkg::*;
  import nic_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,

  // Lookups, by priority: 0 is the receiver's MMU, 1 its lookahead's, and 2 the transmitter's.
  input  logic [2:0]         lookup_valid_i,
  output logic [2:0]         lookup_ready_o,
  input  key_index_t [2:0]   lookup_i,
  output key_entry_t         entry_o,

  // Binds and invalidations, held until done: 0 from the requester, 1 from the responder.
  input  logic [1:0]         operation_valid_i,
  output logic [1:0]         operation_done_o,
  input  key_operation_t     local_operation_i,
  input  key_operation_t     remote_operation_i,
  output vendor_error_e      operation_result_o,

  // Commands that set or free a key, held until done. Busy means refused.
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output logic               command_busy_o
);
  logic clk;

  typedef enum logic [2:0] {
    Idle, ReadKey, CheckKey, MeasureRegion, CheckRegion, WriteWindow, ReleaseRegion, Done
  } state_e;
  typedef enum logic [1:0] {FromRequester, FromResponder, FromCommand} client_e;

  state_e state_d, state_q;
  client_e client_q;
  vendor_error_e result_d, result_q;
  key_entry_t window_d, window_q, write_entry;
  key_index_t index, own_index, write_index, old_region_q;
  key_operation_t op_q;
  logic [64:0] window_end_q;
  logic within_q, own_read, write, was_bound_q;

  assign index = client_q == FromCommand ? key_index_t'(command_i.index) : key_index_t'(op_q.key.index);

  // Changes are rare and short, so they come first.
  assign lookup_ready_o = own_read ? '0 : {lookup_valid_i[1:0] == '0, !lookup_valid_i[0], 1'b1};

  prim_ram #(.T(key_entry_t), .Depth(NumKeys), .Live(1'b0)) u_keys (
    .clk_i(clk), .rst_ni,
    .write_i     (write),
    .write_addr_i(write_index),
    .write_data_i(write_entry),
    .read_i      (own_read || lookup_valid_i != '0),
    .read_addr_i (own_read ? own_index : lookup_valid_i[0] ? lookup_i[0]
                  : lookup_valid_i[1] ? lookup_i[1] : lookup_i[2]),
    .data_o      (entry_o)
  );

  function automatic vendor_error_e check_window();
    if (op_q.key.index >= 24'(NumKeys)) return VendorKeyOpBadIndex;
    if (entry_o.cfg.kind == KeyFree) return VendorKeyOpAbsent;
    if (entry_o.cfg.pd != op_q.pd) return VendorKeyOpWrongDomain;
    if (op_q.bind_window) begin
      if (op_q.new_key.index != op_q.key.index) return VendorKeyOpBadIndex;
      if (entry_o.cfg.kind != (op_q.type2 ? KeyWindow2 : KeyWindow1)) return VendorKeyOpIllegal;
      if (op_q.type2 && entry_o.bound) return VendorKeyOpIllegal;
      if (op_q.type2 && op_q.length == '0) return VendorKeyOpRange;
    end else begin
      if (entry_o.cfg.tag != op_q.key.tag) return VendorKeyOpBadTag;
      if (entry_o.cfg.kind != KeyWindow2) return VendorKeyOpIllegal;
      if (op_q.remote && (!entry_o.bound || entry_o.qp != op_q.qp)) return VendorKeyOpIllegal;
    end
    return VendorNone;
  endfunction

  function automatic vendor_error_e check_region();
    if (op_q.region_key.index >= 24'(NumKeys)) return VendorKeyOpBadIndex;
    if (entry_o.cfg.kind != KeyRegion) return VendorKeyOpAbsent;
    if (entry_o.cfg.tag != op_q.region_key.tag) return VendorKeyOpBadTag;
    if (entry_o.cfg.pd != op_q.pd) return VendorKeyOpWrongDomain;
    if (!entry_o.cfg.access.bind_window) return VendorKeyOpRights;
    if ((op_q.access.remote_write || op_q.access.remote_atomic) && !entry_o.cfg.access.local_write) begin
      return VendorKeyOpRights;
    end
    return within_q ? VendorNone : VendorKeyOpRange;
  endfunction

  always_comb begin
    state_d     = state_q;
    result_d    = result_q;
    window_d    = window_q;
    own_read    = 1'b0;
    own_index   = index;
    write       = 1'b0;
    write_index = index;
    write_entry = window_q;
    unique case (state_q)
      Idle: if (command_valid_i || operation_valid_i != '0) state_d = ReadKey;
      ReadKey: begin
        own_read = 1'b1;
        state_d  = CheckKey;
      end
      CheckKey: begin
        window_d       = entry_o;
        window_d.bound = 1'b0;
        state_d        = WriteWindow;
        if (client_q == FromCommand) begin
          window_d = '0;
          if (command_i.op == OpSetKey) window_d.cfg = command_i.key;
          result_d = (command_i.op == OpSetKey ? entry_o.cfg.kind != KeyFree : entry_o.windows != '0)
                     ? VendorKeyOpIllegal : VendorNone;
        end else begin
          result_d = check_window();
          if (op_q.bind_window) window_d.cfg.tag = op_q.new_key.tag;
          if (op_q.bind_window && op_q.length != '0) begin
            own_read  = 1'b1;
            own_index = key_index_t'(op_q.region_key.index);
            state_d   = MeasureRegion;
          end
        end
        if (result_d != VendorNone) state_d = Done;
      end
      MeasureRegion: begin
        own_read  = 1'b1;  // keeps the entry for another cycle
        own_index = key_index_t'(op_q.region_key.index);
        state_d   = CheckRegion;
      end
      CheckRegion: begin
        result_d            = check_region();
        window_d.bound      = 1'b1;
        window_d.qp         = op_q.qp;
        window_d.region     = key_index_t'(op_q.region_key.index);
        window_d.cfg.access = op_q.access;
        window_d.cfg.start  = op_q.start;
        window_d.cfg.length = op_q.length;
        window_d.cfg.pages  = entry_o.cfg.pages;
        write               = result_d == VendorNone;
        write_index         = window_d.region;
        write_entry         = entry_o;
        write_entry.windows = entry_o.windows + 1'b1;
        state_d             = write ? WriteWindow : Done;
      end
      WriteWindow: begin
        write     = 1'b1;
        own_read  = was_bound_q;
        own_index = old_region_q;
        state_d   = was_bound_q ? ReleaseRegion : Done;
      end
      ReleaseRegion: begin
        write               = 1'b1;
        write_index         = old_region_q;
        write_entry         = entry_o;
        write_entry.windows = entry_o.windows - 1'b1;
        state_d             = Done;
      end
      default: state_d = Idle;
    endcase
  end

  assign operation_done_o   = state_q != Done ? '0 : {client_q == FromResponder,
                                                      client_q == FromRequester};
  assign operation_result_o = result_q;
  assign command_done_o     = state_q == Done && client_q == FromCommand;
  assign command_busy_o     = result_q != VendorNone;

  always_ff @(posedge clk) begin
    state_q <= rst_ni ? state_d : Idle;
    if (state_q != Idle) begin
      result_q <= result_d;
      window_q <= window_d;
    end else if (command_valid_i || operation_valid_i != '0) begin
      op_q     <= operation_valid_i[1] ? remote_operation_i : local_operation_i;
      client_q <= command_valid_i ? FromCommand : operation_valid_i[1] ? FromResponder : FromRequester;
    end
    if (state_q == CheckKey) begin
      was_bound_q  <= entry_o.bound;
      old_region_q <= entry_o.region;
      window_end_q <= 65'(op_q.start) + 65'(op_q.length);
    end
    if (state_q == MeasureRegion) begin
      within_q <= op_q.start >= entry_o.cfg.start &&
                  window_end_q <= 65'(entry_o.cfg.start) + 65'(entry_o.cfg.length);
    end
  end

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_gate (
    .clk_i, .rst_ni, .clk_o(clk),
    .enable_i(lookup_valid_i != '0 || operation_valid_i != '0 || command_valid_i ||
              state_q != Idle)
  );

  `ASSERT(OneLookupAtATime_A, $onehot0(lookup_valid_i & lookup_ready_o))
  `ASSERT(RegionCountsItsWindows_A, state_q != ReleaseRegion || entry_o.windows != '0)
  `ASSERT(OperationIsHeldUntilDone_A, (operation_done_o & ~operation_valid_i) == '0)
endmodule
