// The keys, and everything that changes them: commands, binds, registrations and invalidations. The
// MMUs look keys up; a granted lookup finds its entry on entry_o in the next cycle, and only then.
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

  // Changes by WQE or packet, held until done: 0 from the requester, 1 from the responder.
  input  logic [1:0]         operation_valid_i,
  output logic [1:0]         operation_done_o,
  input  key_operation_t     local_operation_i,
  input  key_operation_t     remote_operation_i,
  output vendor_error_e      operation_result_o,

  // Fast keys and windows: a pulse for each change, and what the transmitter has left of the last
  // invalidation. A window that is bound again counts as invalidated.
  output fast_key_update_t   fast_key_o,
  input  logic               old_reads_ended_i,   // which waits for host memory alone
  input  logic               old_packets_left_i,  // which may wait for the wire

  // Commands that set or free a key, held until done. Busy means refused.
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output logic               command_busy_o
);
  logic clk;

  typedef enum logic [3:0] {
    Idle, ReadKey, CheckKey, MeasureRegion, CheckRegion, WriteKey, ReleaseRegion, Announce,
    AwaitReads, Done
  } state_e;
  typedef enum logic [1:0] {FromRequester, FromResponder, FromCommand} client_e;

  state_e state_d, state_q;
  client_e client_q;
  vendor_error_e result_d, result_q;
  key_entry_t changed_d, changed_q, write_entry;
  key_index_t index, own_index, write_index, old_region_q;
  key_operation_t op_q;
  logic [64:0] window_end_q;
  logic within_q, own_read, write, was_bound_q, binds, registers, validates, asked;

  // Such a change waits, since a packet that passed the key's last life must not find it valid again.
  function automatic logic makes_revocable(key_action_e action, logic type2);
    return action == KeyRegister || (action == KeyBind && type2);
  endfunction

  assign binds     = op_q.action == KeyBind;
  assign registers = op_q.action == KeyRegister;
  assign validates = makes_revocable(op_q.action, op_q.type2);
  assign asked     = command_valid_i || operation_valid_i[1] ||
                     (operation_valid_i[0] &&
                      (old_packets_left_i || !makes_revocable(local_operation_i.action, local_operation_i.type2)));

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

  function automatic vendor_error_e check_key();
    if (op_q.key.index >= 24'(NumKeys)) return VendorKeyOpBadIndex;
    if (entry_o.cfg.kind == KeyFree) return VendorKeyOpAbsent;
    if (entry_o.cfg.pd != op_q.pd) return VendorKeyOpWrongDomain;
    if (binds) begin
      if (op_q.new_key.index != op_q.key.index) return VendorKeyOpBadIndex;
      if (entry_o.cfg.kind != (op_q.type2 ? KeyWindow2 : KeyWindow1)) return VendorKeyOpIllegal;
      if (op_q.type2 && entry_o.bound) return VendorKeyOpIllegal;
      if (op_q.type2 && op_q.length == '0) return VendorKeyOpRange;
    end else if (registers) begin
      if (!entry_o.cfg.pages.fast || entry_o.bound) return VendorKeyOpIllegal;
      if ((op_q.access.remote_write || op_q.access.remote_atomic) && !op_q.access.local_write) begin
        return VendorKeyOpRights;
      end
    end else if (entry_o.cfg.pages.fast) begin
      access_t access = entry_o.cfg.access;
      if (entry_o.bound && entry_o.cfg.tag != op_q.key.tag) return VendorKeyOpBadTag;
      if (op_q.remote && !entry_o.bound) return VendorKeyOpIllegal;
      if (op_q.remote && !(access.remote_read || access.remote_write || access.remote_atomic)) begin
        return VendorKeyOpRights;
      end
    end else begin
      if (entry_o.cfg.tag != op_q.key.tag) return VendorKeyOpBadTag;
      if (entry_o.cfg.kind != KeyWindow2 || op_q.fast) return VendorKeyOpIllegal;
      if (op_q.remote && (!entry_o.bound || entry_o.qp != op_q.qp)) return VendorKeyOpIllegal;
    end
    return VendorNone;
  endfunction

  function automatic vendor_error_e check_region();
    if (op_q.region_key.index >= 24'(NumKeys)) return VendorKeyOpBadIndex;
    if (entry_o.cfg.kind != KeyRegion) return VendorKeyOpAbsent;
    if (entry_o.cfg.pages.fast) return VendorKeyOpIllegal;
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
    changed_d    = changed_q;
    own_read    = 1'b0;
    own_index   = index;
    write       = 1'b0;
    write_index = index;
    write_entry = changed_q;
    unique case (state_q)
      Idle: if (asked) state_d = ReadKey;
      ReadKey: begin
        own_read = 1'b1;
        state_d  = CheckKey;
      end
      CheckKey: begin
        changed_d       = entry_o;
        changed_d.bound = 1'b0;
        state_d        = WriteKey;
        if (client_q == FromCommand) begin
          changed_d = '0;
          if (command_i.op == OpSetKey) changed_d.cfg = command_i.key;
          result_d = (command_i.op == OpSetKey ? entry_o.cfg.kind != KeyFree : entry_o.windows != '0)
                     ? VendorKeyOpIllegal : VendorNone;
        end else begin
          result_d = check_key();
          if (binds) changed_d.cfg.tag = op_q.new_key.tag;
          if (registers) begin
            changed_d.bound           = 1'b1;
            changed_d.cfg.tag         = op_q.key.tag;
            changed_d.cfg.access      = op_q.access;
            changed_d.cfg.start       = op_q.start;
            changed_d.cfg.length      = op_q.length;
            changed_d.cfg.pages.first = op_q.first;
          end
          if (binds && op_q.length != '0) begin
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
        changed_d.bound      = 1'b1;
        changed_d.qp         = op_q.qp;
        changed_d.region     = key_index_t'(op_q.region_key.index);
        changed_d.cfg.access = op_q.access;
        changed_d.cfg.start  = op_q.start;
        changed_d.cfg.length = op_q.length;
        changed_d.cfg.pages  = entry_o.cfg.pages;
        write               = result_d == VendorNone;
        write_index         = changed_d.region;
        write_entry         = entry_o;
        write_entry.windows = entry_o.windows + 1'b1;
        state_d             = write ? WriteKey : Done;
      end
      WriteKey: begin
        write     = 1'b1;
        own_read  = was_bound_q;
        own_index = old_region_q;
        state_d   = was_bound_q ? ReleaseRegion : Done;
        if ((changed_q.cfg.pages.fast || validates) && client_q != FromCommand) state_d = Announce;
      end
      ReleaseRegion: begin
        write               = 1'b1;
        write_index         = old_region_q;
        write_entry         = entry_o;
        write_entry.windows = entry_o.windows - 1'b1;
        state_d             = client_q == FromCommand ? Done : Announce;
      end
      Announce: state_d = validates ? Done : AwaitReads;
      AwaitReads: if (old_reads_ended_i) state_d = Done;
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
    {fast_key_o.registered, fast_key_o.invalidated} <=
        rst_ni && state_d == Announce ? {validates, !validates} : '0;
    if (state_q == WriteKey) fast_key_o.index <= index;
    if (state_q != Idle) begin
      result_q <= result_d;
      changed_q <= changed_d;
    end else if (asked) begin
      op_q     <= operation_valid_i[1] ? remote_operation_i : local_operation_i;
      client_q <= command_valid_i ? FromCommand : operation_valid_i[1] ? FromResponder : FromRequester;
    end
    if (state_q == CheckKey) begin
      was_bound_q  <= entry_o.bound && !entry_o.cfg.pages.fast;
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
  `ASSERT(OnlyALiveKeyIsAnnounced_A, state_q != Announce || changed_q.cfg.kind != KeyFree)
  `ASSERT(OperationIsHeldUntilDone_A, (operation_done_o & ~operation_valid_i) == '0)
endmodule
