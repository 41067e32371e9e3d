// Sizes of the NIC, and the channels between its host side (registers, doorbells, commands, CQEs,
// EQEs) and its transport. docs/layouts.md gives the layouts in host memory.
package nic_pkg;
  // Layouts in host memory and their enumerations, generated from rtl/spec/layouts.
  `include "layouts/vendor_error.svh"
  `include "layouts/cqe.svh"
  `include "layouts/eqe.svh"
  `include "layouts/ids.svh"
  `include "layouts/page_fault.svh"
  `include "layouts/page_table.svh"

  // `make CONFIG=` chooses among these. device_registers stops elaboration on a size that is wrong.
`ifdef BELFRY_SMALL
  parameter int NumQps = 64;
  parameter int NumCqs = 128;
  parameter int NumKeys = 512;
  parameter int MaxReads = 4;
  parameter int RxBufferBeats = 1024;
`elsif BELFRY_LARGE
  parameter int NumQps = 16384;
  parameter int NumCqs = 32768;
  parameter int NumKeys = 32768;
  parameter int MaxReads = 16;
  parameter int RxBufferBeats = 4096;
`else
  parameter int NumQps = 1024;
  parameter int NumCqs = 2048;
  parameter int NumKeys = 4096;
  parameter int MaxReads = 16;  // reads and atomics outstanding on one QP, in each direction
  parameter int RxBufferBeats = 4096;  // a lost packet must come again before this many others have
`endif
  parameter int NumEqs = 16;
  parameter int NumVectors = 16;
  parameter int NumDoorbellPages = 256;
  parameter int NumMulticastSlots = 64;
  parameter int NumPrefixes = NumQps < 1024 ? NumQps : 1024;
  parameter int NumRqs = 4 * NumQps;
  // Tables clear themselves after reset; the deepest sets the time.
  parameter int ClearCycles = NumRqs > NumKeys && NumRqs > NumCqs ? NumRqs
                            : NumKeys > NumCqs ? NumKeys : NumCqs;

  typedef logic [$clog2(NumQps)-1:0] qp_t;  // table index: the QPN is four times this
  typedef logic [$clog2(NumRqs)-1:0] rq_t;  // GDMA RQ id: {index, rq_kind_e}
  typedef logic [$clog2(NumCqs)-1:0] cq_t;
  typedef logic [$clog2(NumKeys)-1:0] key_index_t;  // a key is {index, 8-bit tag}
  typedef logic [$clog2(NumPrefixes)-1:0] prefix_index_t;
  typedef logic [95:0] prefix_t;  // an IPv6 address without its low 32 bits
  typedef logic [15:0] pd_t;
  typedef logic [23:0] psn_t;
  typedef logic [26:0] position_t;  // free-running count of 32-byte ring units
  typedef logic [63:0] addr_t;
  typedef logic [63:0] cycles_t;
  typedef logic [511:0] beat_t;

  parameter cycles_t Never = '1;

  // Index 0 is the management QP.
  function automatic logic [23:0] qpn_of(qp_t qp);
    return qp == '0 ? 24'd1 : 24'({qp, 2'b00});
  endfunction

  // ---- Host memory ------------------------------------------------------------------------------
  // Each client of nic_dma has an AXI id of its own, so its reads, and its writes, stay in order.
  // A burst is of whole 64-byte lines and does not cross 4 KiB.

  typedef struct packed {
    logic [57:0] line;       // bus address / 64
    logic [5:0]  last_beat;  // beats - 1
  } dma_read_t;

  // A client asks only for what it has room for, so read data has no ready.
  typedef struct packed {
    logic  error;
    beat_t data;
  } dma_data_t;

  // One beat. The other fields hold still through a burst, which ends after last_beat + 1 beats.
  typedef struct packed {
    logic [57:0] line;
    logic [5:0]  last_beat;
    logic        relaxed;
    logic [63:0] strobe;
    beat_t       data;
  } dma_write_t;

  // ---- Doorbells, already checked for range and owner -------------------------------------------

  typedef struct packed {
    qp_t       qp;
    logic      arm;    // arm by PSN, in value[23:0]; otherwise value is the producer
    position_t value;
  } sq_doorbell_t;

  typedef struct packed {
    rq_t       rq;
    position_t producer;
  } rq_doorbell_t;

  // ---- Completions and events -------------------------------------------------------------------

  typedef struct packed {
    cq_t              cq;
    logic             solicited;  // wakes a solicited-only waiter, as every CqeError does
    logic             is_sq;
    rq_t              queue_id;
    logic [7:1][31:0] words;      // a cqe_details_t, left raw for the port's users
    logic [9:0]       vendor;     // a vendor_error_e
    cqe_type_e        kind;
  } completion_t;

  typedef struct packed {
    event_type_e kind;
    logic [7:0]  subtype;
    logic [23:0] resource;  // QPN, CQ id or RQ id
  } async_event_t;

  // ---- Page faults ------------------------------------------------------------------------------

  typedef struct packed {
    qp_t         qp;
    fault_side_e side;
    logic        in_wqe;         // the address came from a WQE, not from the wire
    logic        write;
    logic        shared;         // the WQE is in the SRQ with this table index
    qp_t         srq;
    position_t   wqe;
    logic [31:0] key;
    addr_t       va;             // first byte that could not be translated
    logic [31:0] length;         // from va to the end of the SGE or of the RDMA operation
    logic [31:0] committed;      // bytes of the message before va
    logic [12:0] packet_length;
  } page_fault_t;

  // ---- Tables that commands write ---------------------------------------------------------------

  typedef enum logic [2:0] {
    QpReset, QpInit, QpRtr, QpRts, QpSqd, QpSqe, QpError
  } qp_state_e;

  typedef enum logic [1:0] {ServiceRc = 2'd0, ServiceUc = 2'd1, ServiceUd = 2'd3} service_e;

  // An XRC connection is one of ServiceRc, in one direction.
  typedef enum logic [1:0] {XrcNone, XrcInitiator, XrcTarget} xrc_role_e;

  // Bits 0 to 4 of ibv_access_flags, and its bit 8.
  typedef struct packed {
    logic flush_global;
    logic bind_window;
    logic remote_atomic;
    logic remote_read;
    logic remote_write;
    logic local_write;
  } access_t;

  typedef struct packed {
    logic [51:0] page;       // bus address / 4096; a ring is contiguous on the bus
    logic [4:0]  log_units;  // log2 of its size in 32-byte units, 7 to 24
  } ring_t;

  // Addresses are numbers: 127.88.0.1 is 32'h7f580001.
  typedef struct packed {
    logic [47:0]   mac;
    logic [31:0]   ip;
    logic [15:0]   udp_source;
    logic [7:0]    hop_limit;
    logic [7:0]    traffic_class;
    logic [23:0]   qpn;
    prefix_index_t prefix;  // 0: IPv4. Otherwise IPv6, with this entry of the prefix table above `ip`
    logic [2:0]    pcp;     // the priority in a VLAN tag
  } path_t;

  typedef struct packed {
    service_e    service;
    xrc_role_e   xrc;
    pd_t         pd;             // of an XRC target, its domain
    access_t     access;
    logic        flush_persistent;
    logic [2:0]  mtu;            // 1 to 5: 256 to 4096 bytes
    path_t       path;
    logic [31:0] qkey;
    ring_t       sq;
    logic [4:0]  max_wqe_units;  // largest send WQE, 2 to 16
    rq_t         rq;             // its own receive queue, or an SRQ
    cq_t         send_cq;
    cq_t         recv_cq;
    logic [4:0]  ack_timeout;
    logic [2:0]  retry_count;
    logic [2:0]  rnr_retry;
    logic [4:0]  min_rnr_timer;
    logic [4:0]  max_rd_atomic;
    logic [4:0]  max_dest_rd_atomic;
    logic        cqe_per_request;
    logic        selective_repeat;
  } qp_config_t;

  typedef struct packed {
    logic xrc;  // otherwise no XRC request may use the SRQ
    pd_t  domain;
    cq_t  cq;
  } srq_config_t;

  typedef enum logic [1:0] {KeyFree, KeyRegion, KeyWindow1, KeyWindow2} key_kind_e;

  typedef struct packed {
    logic [51:0] root;        // bus address / 4096 of the top table; with no levels, of the memory
    logic [2:0]  levels;      // 0 to 5, of 512 entries each
    logic [3:0]  page_shift;  // log2(page size) - 12, 0 to 9
    addr_t       first;       // the I/O address, modulo 2^64, at which entry 0's page begins
    logic        on_demand;
    logic        relaxed;
    logic        distinct;    // no two of its pages are the same memory
    logic        fast;        // WQEs register and invalidate the key, and its entries change in between
  } page_table_t;

  typedef struct packed {
    key_kind_e   kind;
    logic [7:0]  tag;
    pd_t         pd;
    access_t     access;
    addr_t       start;
    logic [63:0] length;
    page_table_t pages;
  } key_config_t;

  typedef enum logic [3:0] {
    OpSetQp,        // index: QP
    OpQueryQp,
    OpSetRq,        // index: RQ id. Empties the queue
    OpSetRqLimit,
    OpSetKey,       // index: key index, which must be free. A window starts unbound
    OpFreeKey,      // busy while windows are bound to it; otherwise as OpInvalidate
    OpInvalidate,   // done once the TLBs are clean and earlier DMA has ended
    OpSetMulticast, // index: slot
    OpSetPrefix,    // index: an entry that no QP or WQE names
    OpResume        // index: QP
  } transport_op_e;

  // Held until the transport answers.
  typedef struct packed {
    transport_op_e op;
    logic [15:0]   index;
    // OpSetQp writes the whole configuration. QpError is left only for QpReset, and QpSqe only
    // with start_send.
    qp_config_t    qp;
    logic          set_state;
    qp_state_e     state;
    logic          start_receive;  // expect receive_psn
    psn_t          receive_psn;
    logic          start_send;     // the next WQE is at send_position and has send_psn
    psn_t          send_psn;
    position_t     send_position;
    logic          notify;         // QpSqd: raise EventSqDrained. QpError: raise EventQpFatal
    // OpSetRq, OpSetRqLimit
    ring_t         ring;
    pd_t           ring_pd;
    logic [3:0]    wqe_units;      // usual WQE size, 1 to 8: a hint for prefetching
    srq_config_t   srq;
    position_t     limit_units;    // EventSrqLimit once fewer units are posted; 0 is off
    // OpSetKey
    key_config_t   key;
    // OpSetMulticast, where two addresses of 0 free the slot; and OpSetPrefix
    logic [31:0]   group_ip;
    logic [127:0]  ipv6;
    qp_t           member;
    // OpResume
    fault_side_e   fault_side;
    logic          fault_failed;
  } transport_command_t;

  typedef struct packed {
    logic      busy;         // refused: see OpSetKey and OpFreeKey
    qp_state_e state;        // OpSetQp and OpQueryQp: the QP afterwards
    logic      draining;
    psn_t      send_psn;     // oldest unacknowledged
    psn_t      receive_psn;  // next expected
  } transport_reply_t;

  typedef struct packed {
    logic [47:0]  mac;
    logic [31:0]  ip;
    logic [15:0]  pkey;
    logic         has_ipv6;
    logic [127:0] ipv6;
    logic [11:0]  vlan;         // 0: frames leave without a tag
    logic         ecn_capable;  // so are all frames that leave
  } port_t;

  // ---- Counters: each bit is a one-cycle pulse --------------------------------------------------

  // In the order of the registers, so that the simulator moves runs of them at once.
  typedef struct packed {
    logic        tx_frames;
    logic [12:0] tx_bytes;  // of the frame that tx_frames counts, else zero
    logic        tx_multicast;
    logic        rx_frames;  // passed the parser
    logic [12:0] rx_bytes;
    logic        rx_multicast;
    logic        rx_malformed;
    logic        rx_truncated;
    logic        rx_misaddressed;
    logic        rx_bad_icrc;
    logic        rx_bad_qp;  // unknown QP, wrong service or state, or not from its peer
    logic        rx_bad_pkey;
    logic        rx_bad_qkey;
    logic        rx_unreliable_drops;  // UC and UD packets that could not be executed
    logic        duplicate_requests;
    logic        out_of_sequence;
    logic        stray_responses;
    logic        sequence_naks_sent;
    logic        sequence_naks_received;
    logic        rnr_naks_sent;
    logic        rnr_naks_received;
    logic        implied_naks;
    logic        ack_timeouts;
    logic        retransmitted_packets;
    logic        requester_errors;
    logic        responder_errors;
    logic        send_wqes;
    logic        tx_tlb_misses;
    logic        rx_tlb_misses;
    logic        early_resends;
    logic        rx_ecn_marked;
    logic        cnps_sent;
    logic        cnps_received;
    logic        early_packets;
    logic        early_packets_dropped;
    logic        gap_reports_sent;
    logic        gap_reports_received;
  } transport_stats_t;
endpackage
