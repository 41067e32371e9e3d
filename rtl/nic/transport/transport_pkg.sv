// What the transport's blocks share: rings, beats, and the messages between requester, receiver and
// reply server.
//
// Wide combinational logic stands under `if (valid)` with 'x as its default: the simulator skips it
// in the other cycles, and synthesis builds no gate for the condition.
package transport_pkg;
  import nic_pkg::*;
  import roce_pkg::*;

  `include "layouts/status.svh"

  typedef logic [$clog2(MaxReads)-1:0] read_slot_t;
  typedef logic [$clog2(MaxReads):0] read_count_t;  // free-running

  // Bumped to disown the work that a QP still has in the transmit pipeline.
  typedef logic [7:0] epoch_t;

  typedef struct packed {
    logic   write;
    qp_t    qp;
    epoch_t epoch;
    logic   reset;  // the QP's requests start anew, with any PSN
  } epoch_update_t;

  function automatic logic position_before(position_t a, position_t b);
    return (a - b) >= 27'h400_0000;
  endfunction

  // CQEs count positions in bytes.
  function automatic logic [31:0] byte_position(position_t position);
    return {position, 5'd0};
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
      mask[64*i+:64] = count[5:3] == 3'(i) ? ~({64{1'b1}} << {count[2:0], 3'd0})
                       : {64{4'(count[5:3]) > 4'(i)}};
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
    logic [4:0] unit_count;
  } ring_read_t;

  typedef struct packed {
    logic         error;
    logic         last;
    logic [255:0] data;
  } ring_unit_t;

  // ---- Between the blocks ----------------------------------------------------------------------------

  // The requests that have been issued to the peer, by which its responses are judged.
  typedef struct packed {
    psn_t        end_psn;
    read_count_t reads;
  } issued_t;

  typedef struct packed {
    psn_t        psn;
    logic [31:0] length;
    logic        atomic;
  } issued_read_t;

  typedef enum logic [2:0] {
    AckProgress, AckSequenceNak, AckImpliedNak, AckRnrNak, AckFatal,
    AckPageFault,    // a read's or an atomic's result met an absent page
    AckRxStopped,    // the receive side has stopped for good
    AckFaultResumed  // ends AckPageFault, and takes the same path so that it cannot overtake it
  } ack_event_e;

  // From the receiver to the requester: what a response means, once earlier payload is in memory.
  typedef struct packed {
    ack_event_e    kind;
    psn_t          unacked;
    read_count_t   reads_done;
    logic [23:0]   msn;
    logic [7:0]    syndrome;
    vendor_error_e vendor;
  } ack_event_t;

  // A longer gap is left to go-back-N: it is more than a few lost packets.
  parameter int MaxGap = 32;

  // PSNs that a QP has not received, though later ones have come.
  typedef struct packed {
    qp_t        qp;
    logic       responses;  // otherwise requests
    psn_t       psn;
    logic [5:0] count;
  } gap_t;

  // Takes a QP to ERR, with an event unless that is EventNone.
  typedef struct packed {
    qp_t         qp;
    event_type_e raise;
  } qp_error_t;

  typedef enum logic [2:0] {
    RespondNothing, RespondAck, RespondRepeatedAck, RespondNak, RespondRead, RespondReplay, RespondNoMore
  } response_e;

  // From the receiver to the reply server: the answer that a request needs.
  // An atomic's result travels as `va`.
  typedef struct packed {
    response_e   kind;
    psn_t        psn;
    logic [23:0] msn;
    logic [7:0]  syndrome;
    logic        atomic;
    pd_t         pd;  // on XRC it differs from one read to the next
    addr_t       va;
    logic [31:0] key;
    logic [31:0] length;
  } pending_response_t;

  // From admission to congestion control: a pulse for a CNP, or for a congested packet.
  typedef struct packed {
    logic valid;
    logic cnp;
    logic marked;  // by a switch. Otherwise the NIC's own buffer is crowded
    qp_t  qp;
  } congestion_t;

  // From congestion control to the reply server: send this QP's peer a CNP.
  typedef struct packed {
    qp_t        qp;
    logic [7:0] traffic_class;
    logic [2:0] pcp;
  } cnp_t;

  // A pulse: this QP joins a line for a turn at sending.
  typedef struct packed {
    logic valid;
    logic bulk;
    qp_t  qp;
  } turn_t;

  // One side of a QP, and its page fault.
  typedef struct packed {
    logic open;
    logic failed;  // resumed with error: the next fault is fatal
  } fault_state_t;

  // A bit for each block that acts on a command.
  typedef struct packed {
    logic keys;
    logic replies;
    logic receiver;
    logic requester;
  } command_blocks_t;
endpackage
