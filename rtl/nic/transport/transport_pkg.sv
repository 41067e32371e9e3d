// Vendor error codes, and the channels between the transport's blocks.
//
// Wide combinational logic stands under `if (valid)` with 'x as its default: the simulator skips it
// in the other cycles, and synthesis builds no gate for the condition.
package transport_pkg;
  import nic_pkg::*;
  import roce_pkg::*;

  typedef enum logic [9:0] {
    VendorOk               = 10'h000,
    RxInvalidRequest       = 10'h003,
    RxPacketLength         = 10'h005,
    RxRkeyInvalid          = 10'h043,
    RxRkeyRights           = 10'h083,
    RxRkeyRange            = 10'h0c3,
    RxMessageOverflow      = 10'h102,
    RxMalformedWqe         = 10'h109,
    RxBusError             = 10'h10c,
    RxReadLengthMismatch   = 10'h10f,
    RxNoWqe                = 10'h111,
    RxSgeInvalid           = 10'h143,
    RxInvalidRequestNak    = 10'h161,
    RxRemoteAccessNak      = 10'h162,
    RxRemoteOperationNak   = 10'h163,
    RxRnrNak               = 10'h164,
    RxSgeRights            = 10'h183,
    RxSgeRange             = 10'h1c3,
    TxRetryLimit           = 10'h1c6,
    Flushed                = 10'h1c7,
    TxCorruptedWqe         = 10'h201,
    TxWqeBusError          = 10'h205,
    TxKeyRights            = 10'h206,
    TxKeyRange             = 10'h207,
    TxKeyInvalid           = 10'h208,
    TxPayloadBusError      = 10'h209,
    TxInvalidState         = 10'h20a,
    TxMisbehavingClient    = 10'h20b,
    TxMalformedSize        = 10'h210,
    TxMalformedField       = 10'h211,
    TxUnsupported          = 10'h215,
    TxLengthError          = 10'h216,
    TxMtuError             = 10'h217,
    KeyOpAbsent            = 10'h220,
    KeyOpBadIndex          = 10'h221,
    KeyOpBadTag            = 10'h222,
    KeyOpWrongDomain       = 10'h223,
    KeyOpRights            = 10'h224,
    KeyOpRange             = 10'h226,
    KeyOpIllegal           = 10'h227,
    RxBadResponse          = 10'h300,
    PageFaultFailed        = 10'h301,
    TxMessageTooLong       = 10'h302
  } vendor_e;

  typedef logic [$clog2(MaxReads)-1:0] read_slot_t;
  typedef logic [$clog2(MaxReads):0] read_count_t;  // free-running

  // Bumped to disown the work that a QP still has in the transmit pipeline.
  typedef logic [7:0] epoch_t;

  typedef struct packed {
    logic   write;
    qp_t    qp;
    epoch_t epoch;
  } epoch_update_t;

  function automatic logic position_before(position_t a, position_t b);
    return (a - b) >= 27'h400_0000;
  endfunction

  function automatic addr_t ring_address(ring_t ring, position_t position);
    return {ring.page, 12'd0} + 64'({position & ~(27'h7ff_ffff << ring.log_units), 5'd0});
  endfunction

  // The 64-byte lines that hold `length` bytes, less one. The bytes lie within 4 KiB.
  function automatic logic [5:0] last_beat_of(logic [5:0] offset, packet_length_t length);
    return 6'((13'(offset) + length - 13'd1) >> 6);
  endfunction

  // Ones in the first `count` bytes.
  function automatic beat_t bytes_below(logic [5:0] count);
    beat_t mask;
    for (int i = 0; i < 8; i++) begin
      mask[64*i+:64] = count[5:3] == 3'(i) ? ~({64{1'b1}} << {count[2:0], 3'd0}) : {64{4'(count[5:3]) > 4'(i)}};
    end
    return mask;
  endfunction

  // Byte `by` becomes byte 0. Three choices among four, each of which fits one LUT a bit.
  function automatic beat_t rotate_bytes(beat_t bytes, logic [5:0] by);
    beat_t fine, coarse;
    case (by[1:0])
      2'd0:    fine = bytes;
      2'd1:    fine = {bytes[7:0], bytes[511:8]};
      2'd2:    fine = {bytes[15:0], bytes[511:16]};
      default: fine = {bytes[23:0], bytes[511:24]};
    endcase
    case (by[3:2])
      2'd0:    coarse = fine;
      2'd1:    coarse = {fine[31:0], fine[511:32]};
      2'd2:    coarse = {fine[63:0], fine[511:64]};
      default: coarse = {fine[95:0], fine[511:96]};
    endcase
    case (by[5:4])
      2'd0:    return coarse;
      2'd1:    return {coarse[127:0], coarse[511:128]};
      2'd2:    return {coarse[255:0], coarse[511:256]};
      default: return {coarse[383:0], coarse[511:384]};
    endcase
  endfunction

  // ---- Rings ------------------------------------------------------------------------------------

  typedef struct packed {
    ring_t      ring;
    position_t  position;
    logic [4:0] units;
  } ring_read_t;

  typedef struct packed {
    logic         error;
    logic         last;
    logic [255:0] data;
  } ring_unit_t;

  typedef struct packed {
    logic [31:0] length;
    logic [31:0] key;
    addr_t       va;
  } sge_t;

  // ---- Keys and translation ---------------------------------------------------------------------

  typedef struct packed {
    key_config_t                cfg;
    logic                       bound;    // of a window
    qp_t                        qp;       // the one that a type 2 window serves
    key_index_t                 region;   // that a window is bound to
    logic [$clog2(NumKeys)-1:0] windows;  // bound to this region
  } key_entry_t;

  typedef struct packed {
    logic        bind_window;  // otherwise invalidate
    logic        remote;
    logic        type2;
    qp_t         qp;
    pd_t         pd;
    logic [31:0] key;
    logic [31:0] new_key;
    logic [31:0] region_key;
    addr_t       start;
    logic [63:0] length;
    access_t     access;
  } key_operation_t;

  typedef enum logic [2:0] {
    UseDirect,  // va is a bus address
    UseLocalRead, UseLocalWrite, UseRemoteRead, UseRemoteWrite, UseRemoteAtomic
  } key_use_e;

  typedef struct packed {
    key_use_e       purpose;
    logic           check_only;  // one answer; only an on-demand key's first page is looked up
    qp_t            qp;
    pd_t            pd;
    logic [31:0]    key;
    addr_t          va;
    logic [31:0]    span;        // all of this must lie in the region
    packet_length_t length;      // this much is translated
  } translate_t;

  typedef enum logic [2:0] {
    Translated, RefusedKey, RefusedRights, RefusedRange, PageAbsent, BusError
  } translation_e;

  // Within one 4 KiB page. A failure ends its request.
  typedef struct packed {
    translation_e   status;
    addr_t          address;
    packet_length_t length;
    logic           relaxed;
    logic           last;
  } piece_t;

  // ---- Requester --------------------------------------------------------------------------------

  // A stretch of a send ring. The WQEs that start in its first `owned` units are to be executed.
  typedef struct packed {
    qp_t         qp;
    epoch_t      epoch;
    position_t   position;
    logic [4:0]  owned;
    logic        restart;   // the cursor moves to `position` and `psn`
    psn_t        psn;
    psn_t        unacked;
    read_count_t reads_done;
    logic        draining;  // begin no new WQE
    logic        probing;   // send one packet, and wait
  } chunk_t;

  typedef enum logic [2:0] {
    StopNone, StopYield, StopForRead, StopForAcks, StopDrained, StopError, StopLocalDone
  } stop_e;

  // Where a chunk left the cursor. After a stop, chunks are dropped until one restarts.
  typedef struct packed {
    qp_t         qp;
    epoch_t      epoch;
    position_t   position;
    psn_t        psn;
    stop_e       stop;
    logic        bulk;  // so much payload that one chunk at a time keeps the wire busy
    read_count_t reads_done;
    vendor_e     vendor;
    logic [23:0] ssn;
  } report_t;

  // What has been asked of the peer, by which responses are judged.
  typedef struct packed {
    psn_t        end_psn;
    read_count_t reads;
  } asked_t;

  typedef struct packed {
    psn_t        psn;
    logic [31:0] length;
    logic        atomic;
  } asked_read_t;

  typedef enum logic [2:0] {
    NewsProgress, NewsSequenceNak, NewsImpliedNak, NewsRnrNak, NewsFatal, NewsFault,
    NewsFlushed,  // the receive side has stopped for good
    NewsResumed   // ends NewsFault, and takes the same path so that it cannot overtake it
  } news_e;

  // From the receive side to the requester, once earlier payload is in memory.
  typedef struct packed {
    news_e       kind;
    psn_t        unacked;
    read_count_t reads_done;
    logic [23:0] msn;
    logic [7:0]  syndrome;
    vendor_e     vendor;
  } news_t;

  // Takes a QP to ERR, with an event unless that is EventNone.
  typedef struct packed {
    qp_t         qp;
    event_type_e raise;
  } kill_t;

  // ---- Transmit ---------------------------------------------------------------------------------

  typedef enum logic [1:0] {OriginRequest, OriginReadResponse, OriginAck} origin_e;

  typedef struct packed {
    origin_e        origin;
    qp_t            qp;
    epoch_t         epoch;
    path_t          path;
    service_e       service;
    operation_e     operation;
    logic           solicited;
    logic           ack_request;
    psn_t           psn;
    extension_t     extension;
    packet_length_t length;
    psn_t           message_psn;
    position_t      wqe;
    logic           signaled;  // the last packet of a signalled request
  } tx_packet_t;

  // One of the stretches of memory that make up a packet's payload.
  typedef struct packed {
    translate_t  source;
    logic [31:0] committed;  // bytes of the message before it
    logic        first;
    logic        last;
  } segment_t;

  // A packet without payload is one item, with an empty segment.
  typedef struct packed {
    tx_packet_t packet;
    segment_t   segment;
  } tx_item_t;

  typedef struct packed {
    translation_e status;
    logic [31:0]  key;
    addr_t        va;
    logic [31:0]  span;
    logic [31:0]  committed;
  } miss_t;

  // A beat of payload, of which `length` bytes from `offset` count. A failed one has none.
  typedef struct packed {
    beat_t      data;
    logic [5:0] offset;
    logic [6:0] length;
    logic       bus_error;
    logic       missed;  // translation failed; the cause comes beside it
    logic       last;
  } payload_t;

  // From the framer: a packet could not be built, a UC or UD packet has left, or a read response
  // was discarded for its epoch.
  typedef struct packed {
    qp_t            qp;
    psn_t           psn;
    psn_t           message_psn;
    position_t      wqe;
    logic           signaled;
    logic           stale;
    packet_length_t length;
    miss_t          miss;
  } notice_t;

  // ---- Receive ----------------------------------------------------------------------------------

  parameter int RxBufferBeats = 1024;
  typedef logic [$clog2(RxBufferBeats):0] rx_pointer_t;  // free-running, in beats
  typedef logic [$clog2(RxBufferBeats)+5:0] rx_byte_t;

  typedef struct packed {
    bth_t           bth;
    extension_t     extension;
    logic [31:0]    source_ip;
    logic [31:0]    group_ip;  // 0 unless multicast
    packet_length_t length;
    rx_pointer_t    start;
    rx_pointer_t    free_to;
  } rx_frame_t;

  typedef struct packed {
    logic           refused;  // passes through only to free its buffer in order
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
    rx_byte_t       frame;
    rx_byte_t       payload;
    rx_pointer_t    free_to;
  } rx_packet_t;

  typedef struct packed {
    logic      fetched;
    logic      counted;  // as a packet that uses up a WQE
    position_t position;
  } guess_t;

  typedef struct packed {
    ring_t      ring;
    pd_t        pd;
    position_t  consumer;
    logic [3:0] wqe_units;  // of the last WQE used
    logic [7:0] counted;    // executed packets that were guess_t.counted
  } rq_state_t;

  typedef struct packed {
    service_e   service;
    pd_t        pd;
    access_t    access;
    logic [2:0] mtu;
    rq_t        rq;
    cq_t        cq;
    logic [4:0] min_rnr_timer;
    logic [4:0] max_reads;
  } rx_config_t;

  typedef struct packed {
    logic open;
    logic failed;  // resumed with error: the next fault is fatal
  } fault_state_t;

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
    fault_state_t fault;
  } responder_state_t;

  typedef struct packed {
    psn_t         unacked;
    read_count_t  reads_done;
    logic         reading;  // `unacked` is inside the oldest read
    logic         stopped;
    fault_state_t fault;
  } completer_state_t;

  // Why a packet was not executed.
  typedef enum logic [4:0] {
    ProblemNone, ProblemIgnored, ProblemDuplicate, ProblemAhead, ProblemSequence,
    ProblemNotPermitted, ProblemResources, ProblemLength, ProblemNoWqe, ProblemBadWqe,
    ProblemOverflow, ProblemKey, ProblemRights, ProblemRange, ProblemFault, ProblemBus,
    ProblemInvalidate
  } problem_e;

  typedef enum logic [2:0] {PlaceNone, PlaceScatter, PlaceWrite, PlaceCheck, PlaceAtomic} place_e;

  // The memory work that a packet needs.
  typedef struct packed {
    problem_e    problem;     // found beforehand; the WQE is still taken if needs_wqe
    logic        needs_wqe;
    logic        holds_wqe;   // it is already taken from the ring
    position_t   wqe;
    logic        check_psn;   // against the WQE's psn_start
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

  typedef struct packed {
    problem_e    problem;
    logic        has_wqe;
    logic [3:0]  wqe_units;
    logic [5:0]  writes;    // bursts issued
    logic [63:0] original;  // of an atomic's target
    miss_t       miss;
  } result_t;

  typedef struct packed {
    qp_t            qp;
    addr_t          address;
    packet_length_t length;
    logic           relaxed;
    logic           literal;  // the source is `value`, repeated
    logic [63:0]    value;
    rx_byte_t       source;
  } copy_t;

  // A QP's receive side has failed, or has been reset.
  typedef struct packed {
    logic write;
    qp_t  qp;
    logic dead;
  } death_t;

  typedef enum logic [2:0] {
    OweNothing, OweAck, OweRepeatedAck, OweNak, OweRead, OweReplay, OweNoMore
  } owe_e;

  // What the responder owes its peer. An atomic's result travels as `va`.
  typedef struct packed {
    owe_e        kind;
    psn_t        psn;
    logic [23:0] msn;
    logic [7:0]  syndrome;
    logic        atomic;
    addr_t       va;
    logic [31:0] key;
    logic [31:0] length;
  } owed_t;

  // What a packet brings about, once its payload is in memory.
  typedef struct packed {
    owed_t       owed;
    logic        has_news;
    news_t       news;
    cqe_type_e   cqe;        // CqeError takes the QP to ERR
    vendor_e     vendor;
    logic [31:0] length;
    logic [31:0] immediate;
    logic        takes_wqe;  // from the ring, now
    logic        uses_wqe;
    event_type_e raise;
    logic        faulted;
  } effects_t;

  typedef struct packed {
    effects_t    effects;
    qp_t         qp;
    rq_t         rq;
    cq_t         cq;
    logic        reliable;
    logic        solicited;
    psn_t        psn;
    logic [23:0] source;  // of the CQE: the PSN, or a datagram's source QPN
    position_t   wqe;
    logic        held;    // the WQE was taken by an earlier packet
    logic        below_limit;
    logic [5:0]  writes;
    rx_pointer_t free_to;
  } retire_t;
endpackage
