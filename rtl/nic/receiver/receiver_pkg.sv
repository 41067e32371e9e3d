// A packet as it passes through the receiver, and the receive state of QPs and queues.
package receiver_pkg;
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;

  typedef logic [$clog2(RxBufferBeats):0] rx_pointer_t;  // free-running, in beats
  typedef logic [$clog2(RxBufferBeats)+5:0] rx_byte_t;

  typedef logic [$clog2(NumMulticastSlots)-1:0] multicast_slot_t;

  // What a command is about to change. Admission holds back the packets that would use it.
  typedef struct packed {
    logic            by_qp;
    qp_t             qp;
    logic            by_rq;
    rq_t             rq;
    logic            by_slot;
    multicast_slot_t slot;
  } target_t;

  // The responder remembers such a request, and answers it with a response of its own.
  function automatic logic takes_read_slot(traits_t t);
    return t.read || t.atomic || t.flush || t.atomic_write;
  endfunction

  // From the parser: a sound frame, which lies in the receive buffer.
  typedef struct packed {
    bth_t           bth;
    logic [23:0]    srqn;        // of an XRC request
    extension_t     extension;
    format_t        format;
    logic           congested;   // a switch has marked it
    logic           multicast;
    logic [31:0]    source_ip;   // over IPv6, these two are the low bits
    logic [31:0]    group_ip;    // if multicast
    prefix_t        prefix;      // over IPv6: of the group if multicast, else of the source
    logic [6:0]     payload_at;  // in the frame
    packet_length_t length;
    rx_pointer_t    start;
    rx_pointer_t    free_to;
  } rx_frame_t;

  // From admission: a frame and the QP that it is for.
  typedef struct packed {
    logic           refused;  // passes through only to free its buffer in order
    logic           untimely; // probably early or a duplicate, and then it takes no WQE
    qp_t            qp;
    rq_t            rq;       // where its WQE would come from
    operation_e     operation;
    traits_t        traits;
    logic           solicited;
    logic           ack_request;
    logic           padded;   // to a multiple of four bytes, as it must be
    psn_t           psn;
    extension_t     extension;
    packet_length_t length;
    logic           ipv6;
    rx_byte_t       grh;      // the 40 bytes that end with the IP header
    rx_byte_t       payload;
    rx_pointer_t    free_to;
  } rx_packet_t;

  // What the engine does with a QP's packets, for as long as it is in error or not ready.
  typedef enum logic [1:0] {RefusesNothing, RefusesRequests, RefusesAll} refusal_e;

  typedef struct packed {
    logic     write;
    qp_t      qp;
    refusal_e refusal;
  } refusal_update_t;

  // Which receive WQE a packet will probably need.
  typedef struct packed {
    logic      fetched;
    logic      counted;  // as a packet that uses up a WQE
    position_t position;
    pd_t       pd;       // of its queue
  } wqe_prediction_t;

  typedef struct packed {
    rx_packet_t      packet;
    wqe_prediction_t prediction;
  } waiting_packet_t;

  // Which translation a packet will probably ask for first. Its pieces are already on their way.
  typedef struct packed {
    logic       valid;
    translate_t request;
  } address_prediction_t;

  // Counts payload writes. It never wraps, so a count that was stored long ago still reads as old.
  parameter int WriteCountBits = 64;
  typedef logic [WriteCountBits-1:0] write_count_t;
  // Its low bits, which count far more writes than can be under way.
  parameter int WriteAgeBits = 18;
  typedef logic [WriteAgeBits-1:0] write_age_t;
  // The writes from one to a later one. If it wraps, the first seems later than it was, which is safe.
  parameter int WriteGapBits = 12;
  typedef logic [WriteGapBits-1:0] write_gap_t;

  parameter int WordsInPage = 512;

  // A run is atomics that follow each other through one table whose pages are distinct. Within it,
  // different bus addresses are different words. Its number counts more than can be under way.
  typedef logic [7:0] run_t;

  // An atomic's word, read ahead.
  typedef struct packed {
    logic         error;
    logic [63:0]  value;
    write_count_t landed;  // these writes were in memory before it was read
    run_t         run;
  } early_word_t;

  typedef struct packed {
    ring_t      ring;
    pd_t        pd;
    position_t  consumer;
    logic [3:0] wqe_units;  // of the last WQE used
    logic [7:0] counted;    // executed packets that were predicted to use one up
  } rq_state_t;

  typedef struct packed {
    service_e   service;
    logic       xrc_target;
    pd_t        pd;
    access_t    access;
    logic       flush_persistent;
    logic [2:0] mtu;
    rq_t        rq;
    cq_t        cq;
    logic [4:0] min_rnr_timer;
    logic [4:0] max_reads;
    logic       cqe_per_request;
  } rx_config_t;

  // One use of an SRQ's number, from one set_rq to the next. More bits would take another block RAM.
  typedef logic [12:0] srq_generation_t;

  typedef struct packed {
    qp_t             index;
    srq_generation_t generation;
  } srq_life_t;

  typedef enum logic [1:0] {MessageNone, MessageSend, MessageWrite} message_e;

  typedef struct packed {
    psn_t         expected;
    logic [23:0]  msn;
    logic         announce;  // the first request raises EventEstablished
    logic         nak_sent;  // one NAK per gap, or each later packet would cause a resend
    message_e     message;
    logic [31:0]  received;
    addr_t        va;
    logic [31:0]  key;
    logic [31:0]  length;
    logic         holds_wqe;
    position_t    wqe;
    read_count_t  reads;
    logic         fault_dropped;  // a UC write is not sent again, so no packet inherits its failure
    fault_state_t fault;
  } responder_state_t;

  typedef struct packed {
    psn_t         unacked;
    read_count_t  reads_done;
    logic         reading;  // `unacked` is inside the oldest read
    logic         stopped;
    fault_state_t fault;
  } completer_state_t;

  typedef enum logic [2:0] {PlaceNone, PlaceScatter, PlaceWrite, PlaceCheck, PlaceAtomic} place_e;

  // The memory work that a packet needs.
  typedef struct packed {
    problem_e    problem;     // found beforehand; the WQE is still taken if needs_wqe
    logic        needs_wqe;
    logic        check_psn;   // against the WQE's psn
    psn_t        psn;
    place_e      place;
    logic [31:0] offset;      // into the message
    logic        with_grh;
    logic        literal;     // scatter an atomic's result, not the payload
    logic [31:0] key;
    addr_t       va;
    logic [31:0] span;
    logic        invalidate;  // `key`, afterwards
  } job_t;

  // How a job went.
  typedef struct packed {
    problem_e    problem;
    logic        has_wqe;
    logic [5:0]  writes;    // bursts issued
    logic [63:0] original;  // of an atomic's target
    miss_t       miss;
  } result_t;

  // One burst from the receive buffer to host memory.
  typedef struct packed {
    qp_t            qp;
    addr_t          address;
    packet_length_t length;
    logic           relaxed;
    logic           literal;  // the source is `value`, repeated
    logic           atomic;   // the new value of the word that was last asked for
    logic [63:0]    value;
    rx_byte_t       source;
  } copy_t;

  // A QP's receive side has failed, or has been reset.
  typedef struct packed {
    logic write;
    qp_t  qp;
    logic in_error;
  } error_update_t;

  // What a packet brings about, once its payload is in memory.
  typedef struct packed {
    pending_response_t response;
    logic              has_ack_event;
    ack_event_t        ack_event;
    cqe_type_e         cqe;        // CqeError takes the QP to ERR
    vendor_error_e     vendor;
    logic [31:0]       length;
    logic [31:0]       immediate;
    logic              takes_wqe;  // from the ring, now
    logic              uses_wqe;
    event_type_e       raise;
    logic              faulted;
  } effects_t;

  // An executed packet, stop or command, waiting for its writes to be answered.
  typedef struct packed {
    effects_t    effects;
    qp_t         qp;
    rq_t         rq;
    cq_t         cq;
    logic        reliable;
    logic        xrc;
    logic        solicited;
    psn_t        psn;
    logic [23:0] source;        // of the CQE: the PSN, or a datagram's source QPN
    logic        ipv6_grh;
    position_t   wqe;
    logic        held;          // the WQE was taken by an earlier packet
    logic        below_limit;
    logic        cqe_per_request;
    logic        has_receives;  // the QP's own receive queue had one that was not completed
    logic        resets;        // the QP, which ends its error
    logic        read_ahead;    // an atomic whose piece passed through atomic_prefetch
    logic [5:0]  writes;
    rx_pointer_t free_to;
  } retire_t;
endpackage
