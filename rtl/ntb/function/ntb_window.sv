// Checks a packet that wants to leave its partition, and translates its address. The verdict comes
// a cycle after check_i and holds until the next. A refused write gets no target, and a refused
// read is turned round as Unsupported Request. The lookup tables and their registers are here too.
module ntb_window
  import ntb_pkg::*;
  import ntb_regs_pkg::*;
#(
  parameter int Index = 0
) (
  input  logic       clk_i,
  input  logic       rst_ni,
  input  clear_t     clear_i,
  input  logic       valid_i,
  input  access_t    access_i,
  output word_t      read_data_o,

  input  bar_t [5:0] bars_i,
  input  logic       memory_enable_i,
  input  logic       completion_enable_i,
  input  ports_t     link_up_i,
  input  ports_t     bus_master_i,

  input  logic       check_i,
  input  request_t   request_i,
  input  logic       mapped_i,  // the requester may cross
  output ports_t     target_o,  // one-hot, or none
  output header_t    header_o,
  output logic       refused_o, // a pulse
  output refusal_t   refusal_o
);
  localparam logic [5:0] NoWindow = 6'd7;
  localparam logic [5:0] FirstOfBar2 = 6'd8;
  localparam logic [5:0] FirstOfBar4 = 6'd32;

  // ---- Lookup tables, by {BAR 4, entry} ---------------------------------------------------------

  /* verilator tracing_off */
  logic [31:2] lut_low[64];
  word_t lut_high[64];
  logic [4:0] lut_target[64];  // {valid, partition}
  /* verilator tracing_on */
  logic [4:0] entry_q;
  logic [2:0] bar_q;
  logic [5:0] selected;
  logic exists;
  word_t data;

  assign selected = clear_i.active ? 6'(clear_i.index) : {bar_q[2], entry_q};
  assign exists   = entry_q < 5'd24 && bar_q inside {3'd2, 3'd4};
  assign data     = clear_i.active ? '0 : access_i.data;

  always_ff @(posedge clk_i) begin
    if (clear_i.active || valid_i && exists) begin
      if (clear_i.active || writes(access_i, LutldataOffset)) lut_low[selected] <= data[31:2];
      if (clear_i.active || writes(access_i, LutmdataOffset)) lut_high[selected] <= data;
      if (clear_i.active || writes(access_i, LutudataOffset)) begin
        lut_target[selected] <= {data[31], data[3:0]};
      end
    end
    if (!rst_ni) {bar_q, entry_q} <= '0;
    else if (valid_i && writes(access_i, LutoffsetOffset)) begin
      {bar_q, entry_q} <= {data[10:8], data[4:0]};
    end
  end

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      read_data_o <= '0;
      if (is_at(access_i, LutoffsetOffset)) read_data_o <= word_t'({bar_q, 3'b000, entry_q});
      if (exists) begin
        if (is_at(access_i, LutldataOffset)) read_data_o <= {lut_low[selected], 2'b00};
        if (is_at(access_i, LutmdataOffset)) read_data_o <= lut_high[selected];
        if (is_at(access_i, LutudataOffset)) begin
          read_data_o <= {lut_target[selected][4], 27'b0, lut_target[selected][3:0]};
        end
      end
    end
  end

  // ---- Translation ------------------------------------------------------------------------------

  typedef struct packed {
    logic [3:0] reason;
    logic [5:0] window;
    logic [3:0] partition;
    addr_t      address;
  } verdict_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic verdict_t translate(addr_t address, logic [12:0] last_byte);
    verdict_t v = '{reason: RefusalNoWindow, window: NoWindow, default: '0};
    window_setup_t setup = '0;
    addr_t limit = '0, base = '0, mask, last = address + addr_t'(last_byte);
    logic open = 1'b1;

    for (int b = 5; b >= 0; b--) begin
      window_setup_t own = bars_i[b].setup;
      window_setup_t even = bars_i[b&~1].setup;
      logic paired = even.en && even.kind == 2'd2;
      addr_t start = {paired ? bars_i[b|1].base : 32'b0, bars_i[b].base};
      if (memory_enable_i && own.en && !own.io && !own.mode && !(paired && b % 2 == 1) &&
          ((address ^ start) & ~offset_mask(own.size)) == '0) begin
        v.reason = RefusalNone;
        v.window = 6'(b);
        setup    = own;
        limit    = {paired ? bars_i[b|1].limit : 32'b0, bars_i[b].limit};
        base     = bars_i[b].translated;
      end
    end
    if (v.reason != RefusalNone) return v;

    mask        = offset_mask(setup.size);
    v.partition = 4'(setup.tpart);
    if (setup.atran != TranslationDirect) begin
      logic many = setup.atran == TranslationLut24;
      logic [5:0] slot_size = setup.size - (many ? 6'd5 : 6'd4);
      logic [4:0] entry = 5'((address & mask) >> slot_size);
      logic [5:0] slot = {v.window[2], entry};
      mask = offset_mask(slot_size);
      base = {lut_high[slot], lut_low[slot], 2'b00};
      {open, v.partition} = lut_target[slot];
      if (v.window inside {6'd2, 6'd4} && entry < (many ? 5'd24 : 5'd12)) begin
        v.window = (v.window[2] ? FirstOfBar4 : FirstOfBar2) + 6'(entry);
      end else begin
        v.reason = RefusalOutOfRange;
        return v;
      end
    end

    v.address = base + (address & mask);
    if (!open || limit[63:10] == '0) v.reason = RefusalInactiveWindow;
    else if (last[63:10] > limit[63:10] || ((last ^ address) & ~mask) != '0) begin
      v.reason = RefusalOutOfRange;
    end
    return v;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  function automatic verdict_t judge();
    verdict_t v = '{reason: RefusalNone, window: NoWindow, partition: 4'(Index), default: '0};
    if (request_i.malformed) v.reason = RefusalMalformed;
    else if (request_i.kind inside {Completion, Unsupported}) begin
      // Its read was checked, and the reader waits for it even if a link has dropped since.
      v.partition = 4'(request_i.id);
      if (request_i.id >= requester_t'(NumPorts)) v.reason = RefusalMalformed;
    end else if (!request_i.loopback) begin
      v = translate(request_i.address, request_i.last_byte);
      if (!link_up_i[Index]) v.reason = RefusalLinkDown;
      else if (v.reason == RefusalNone) begin
        if (!mapped_i) v.reason = RefusalNoMapping;
        else if (v.partition >= 4'(NumPorts) || v.partition == 4'(Index)) begin
          v.reason = RefusalBadTarget;
        end else if (!link_up_i[v.partition[2:0]]) v.reason = RefusalLinkDown;
        else if (!bus_master_i[v.partition[2:0]]) v.reason = RefusalNoBusMaster;
        else if (is_read(request_i.kind) && !completion_enable_i) v.reason = RefusalNoCompletion;
      end
    end
    return v;
  endfunction

  verdict_t verdict_q;
  kind_e kind_q;
  logic loopback_q, checked_q, refused;

  always_ff @(posedge clk_i) begin
    checked_q <= check_i && rst_ni;
    if (check_i) begin
      verdict_q  <= judge();
      kind_q     <= request_i.kind;
      loopback_q <= request_i.loopback;
    end
  end

  assign refused   = verdict_q.reason != RefusalNone;
  assign refused_o = checked_q && refused;
  assign refusal_o = '{reason: verdict_q.reason, read: is_read(kind_q), window: verdict_q.window};
  assign target_o  = refused ? ports_t'(is_read(kind_q)) << Index :
                               ports_t'(1) << verdict_q.partition;
  assign header_o  = '{kind: refused ? Unsupported : kind_q, loopback: loopback_q,
                       address: verdict_q.address};
endmodule
