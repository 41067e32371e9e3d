// What the transmitter is asked to send, and what it reports back.
package transmitter_pkg;
  import mmu_pkg::*;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;

  typedef enum logic [1:0] {OriginRequest, OriginReadResponse, OriginAck} origin_e;

  typedef struct packed {
    origin_e        origin;
    qp_t            qp;
    epoch_t         epoch;
    path_t          path;
    service_e       service;
    logic           xrc;       // with ServiceRc
    logic [23:0]    srqn;      // of an XRC request
    logic           cnp;       // then only the path counts
    logic           gap_report;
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
    epoch_t         epoch;
    packet_length_t length;
    miss_t          miss;
  } tx_status_t;

  // The QP that a command is about to change, and for which no new work may begin.
  typedef struct packed {
    logic held;
    qp_t  qp;
  } target_t;

  function automatic logic is_target(target_t target, qp_t qp);
    return target.held && target.qp == qp;
  endfunction

  // About how long a packet takes on the wire, its headers included.
  function automatic logic [6:0] frame_beats(packet_length_t length);
    return 7'(length >> 6) + 7'd2;
  endfunction
endpackage
