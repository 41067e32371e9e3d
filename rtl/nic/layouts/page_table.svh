// Generated from rtl/spec/layouts/page_table.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

// An L_Key or R_Key; the two are the same.
typedef struct packed {
  logic [23:0] index;
  logic [7:0] tag;
} memory_key_t;

// 512 of these fill a 4 KiB table. Zero is an absent page.
typedef struct packed {
  logic [51:0] page;
  logic [9:0] reserved2;
  logic writable;
  logic readable;
} page_table_entry_t;

/* verilator lint_on SYMRSVDWORD */
