// BARs, lookup tables, and what the window pipeline passes on.
package ntb_window_pkg;
  import ntb_pkg::*;
  import ntb_regs_pkg::*;

  typedef struct packed {
    word_t         base;
    window_setup_t setup;
    word_t         limit;
    addr_t         translated;
  } bar_t;

  // The offset bits of a BAR of 2^size bytes. Two short shifts map to fewer levels than one long.
  function automatic addr_t offset_mask(logic [5:0] size);
    addr_t whole_bytes = ~(addr_t'('1) << {size[5:3], 3'b000});
    logic [7:0] part = ~(8'hff << size[2:0]);
    return whole_bytes | {whole_bytes[55:0], 8'hff} & {8{part}} | 64'hf;
  endfunction

  // An entry of the two lookup tables.
  typedef struct packed {
    logic       bar4;  // else BAR 2
    logic [4:0] entry;
  } lut_index_t;

  typedef struct packed {
    logic       valid;
    logic [3:0] partition;
  } lut_target_t;

  // The result of decoding a packet's address.
  typedef struct packed {
    kind_e      kind;
    logic       loopback;
    logic       windowed;  // not a completion, a loopback or malformed
    logic       mapped;    // the requester may cross
    logic [3:0] reason;    // for a refusal
    logic [5:0] window;    // as the refusal counters number them
    logic [3:0] partition;
  } decoded_t;

  typedef struct packed {
    logic [3:0] reason;
    logic       read;
    logic [5:0] window;
  } refusal_t;
endpackage
