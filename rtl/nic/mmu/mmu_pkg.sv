// Keys, and the requests and answers of address translation.
package mmu_pkg;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;

  typedef struct packed {
    key_config_t                cfg;
    logic                       bound;    // of a window; of a fast key, registered
    qp_t                        qp;       // the one that a type 2 window serves
    key_index_t                 region;   // that a window is bound to
    logic [$clog2(NumKeys)-1:0] windows;  // bound to this region
  } key_entry_t;

  typedef enum logic [1:0] {KeyInvalidate, KeyBind, KeyRegister} key_action_e;

  // A change to a key, from a send WQE or from the peer.
  typedef struct packed {
    key_action_e action;
    logic        fast;  // only a fast key will do
    logic        remote;
    logic        type2;
    qp_t         qp;
    pd_t         pd;
    memory_key_t key;
    memory_key_t new_key;
    memory_key_t region_key;
    addr_t       start;
    logic [63:0] length;
    access_t     access;
    addr_t       first;  // of a registration: as in page_table_t
  } key_operation_t;

  // A fast key has just been registered or a type 2 window bound; or a key's last life has ended.
  typedef struct packed {
    logic       registered;
    logic       invalidated;
    key_index_t index;
  } fast_key_update_t;

  typedef struct packed {
    access_purpose_e purpose;
    logic            check_only;  // one answer; only a read's first page is looked up, if on demand
    qp_t             qp;
    pd_t             pd;
    memory_key_t     key;
    addr_t           va;
    logic [31:0]     span;        // all of this must lie in the region
    packet_length_t  length;      // this much is translated
  } translate_t;

  // Within one 4 KiB page. A failure ends its request.
  typedef struct packed {
    translation_status_e status;
    addr_t               address;
    packet_length_t      length;
    logic                relaxed;
    logic                fast;    // the peer may invalidate its key at any moment
    logic                atomic;  // the word of one
    logic                sibling;  // of the atomic before: the same table, whose pages are distinct
    logic                last;
  } piece_t;

  // A request whose key has been checked.
  typedef struct packed {
    translation_status_e status;
    logic                walk;    // otherwise `offset` counts from the root itself
    logic                write;
    logic                atomic;
    logic                sibling;
    logic                once;
    logic                fast;    // as in piece_t
    logic                changed;  // its table or its direction is not that of the request before
    page_table_t         pages;
    addr_t               offset;  // from the table's first page
    logic [13:0]         stop;    // where the bytes end, from the start of their first page
  } checked_request_t;

  // A piece that waits for its page.
  typedef struct packed {
    logic   walks;   // its page is the walker's next answer
    logic   shares;  // its page is that of the last piece that walked
    piece_t piece;
  } pending_piece_t;

  // From the MMU to its walker: a 4 KiB page to find.
  typedef struct packed {
    page_table_t pages;
    logic [51:0] page;  // counted from the table's first
    logic        write;
  } walk_t;

  typedef struct packed {
    translation_status_e status;
    logic [51:0]         page;  // bus address / 4096
  } bus_page_t;

  // Where a translation failed, for the error or the page fault.
  typedef struct packed {
    translation_status_e status;
    logic [31:0]         key;
    addr_t               va;
    logic [31:0]         span;
    logic [31:0]         committed;
  } miss_t;
endpackage
