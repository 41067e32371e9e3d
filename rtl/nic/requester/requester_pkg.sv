// The requester's own channels, and its state for each QP.
package requester_pkg;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;

  // ---- Between sq_control and sq_executor --------------------------------------------------------

  // A stretch of a send ring. The WQEs that start in it are to be executed.
  typedef struct packed {
    qp_t         qp;
    epoch_t      epoch;
    position_t   position;
    logic        restart;   // the cursor moves to `position` and `psn`
    psn_t        psn;
    psn_t        unacked;
    read_count_t reads_done;
    logic        draining;  // begin no new WQE
    logic        probing;   // send one packet, and wait
    logic        bulk;      // from the bulk line of sq_turns
    logic        narrow;    // its QP has no other chunk, so it may well be a long one
    logic        repair;    // one packet is made again, and the cursor stays where it was
  } chunk_t;

  // What send_wqe_loader needs of a chunk.
  typedef struct packed {
    qp_t        qp;
    logic [4:0] position;  // modulo 32
    logic [4:0] owned;     // units, after which more are fetched to finish the last WQE
    logic       restart;
    logic       repair;
  } extent_t;

  // An RC request packet, and where its WQE starts.
  typedef struct packed {
    qp_t       qp;
    epoch_t    epoch;
    psn_t      psn;
    position_t position;
  } sent_packet_t;

  typedef struct packed {
    send_wqe_t     wqe;
    logic [36:0]   gathered;  // the sum of its SGEs' lengths
    logic [4:0]    unit_count;
    vendor_error_e error;     // it could not be loaded
    logic          empty;     // no WQE starts in this chunk
    logic          last;      // of its chunk
  } loaded_wqe_t;

  typedef enum logic [2:0] {
    StopNone, StopYield, StopForRead, StopForAcks, StopDrained, StopError, StopLocalDone
  } stop_e;

  // Where a chunk left the cursor. After a stop, chunks are dropped until one restarts.
  typedef struct packed {
    qp_t           qp;
    epoch_t        epoch;
    position_t     position;
    psn_t          psn;
    logic          dropped;     // it followed a stop, and says nothing
    logic          was_bulk;    // the chunk's own flag
    logic          was_narrow;  // likewise
    stop_e         stop;
    logic          bulk;        // more payload than a small message should wait for
    logic          long_turn;   // so much that one chunk at a time keeps the wire busy
    read_count_t   reads_done;
    vendor_error_e vendor;
    logic [23:0]   ssn;         // of a local request
    logic          signaled;    // likewise
    logic          listed;      // a request without a PSN has entered sq_completions
  } report_t;

  // ---- From sq_control to sq_completions ---------------------------------------------------------

  // What one input has finished. Its parts take effect in this order.
  typedef struct packed {
    qp_t           qp;
    cq_t           cq;
    logic          acked;            // signalled requests that end in [acked_from, psn) are complete
    psn_t          acked_from;
    logic          discard;          // the QP's other signalled requests never will be
    cqe_type_e     cqe;              // one more CQE, made of the fields below
    vendor_error_e vendor;
    psn_t          psn;
    logic [23:0]   sequence_number;  // the MSN, or a local request's SSN
    logic [7:0]    syndrome;
    position_t     position;
    logic          drained;          // raise EventSqDrained
  } sq_result_t;

  // ---- Inside sq_control -------------------------------------------------------------------------

  typedef enum logic [3:0] {
    OnDoorbell, OnTurn, OnReport, OnAckEvent, OnTxStatus, OnTimer, OnQpError, OnCommand, OnRepair
  } sq_input_e;

  typedef struct packed {
    service_e   service;
    ring_t      ring;
    logic [4:0] max_wqe_units;
    cq_t        cq;
    logic [4:0] ack_timeout;
    logic [2:0] retry_count;
    logic [2:0] rnr_retry;
    logic       cqe_per_request;
  } sq_config_t;

  // Round trips are measured in ticks of 16 cycles.
  parameter int TickShift = 4;
  typedef logic [15:0] ticks_t;
  typedef logic [23:0] tick_count_t;  // free-running

  parameter logic [3:0] NoMoreEarlyResends = '1;

  // From resend_timer.
  typedef struct packed {
    cycles_t     deadline;    // of a timer that starts now
    logic        early;       // it ends in an early resend
    tick_count_t now;
    ticks_t      round_trip;  // the new estimate, if a measurement ends now
  } timing_t;

  // Every WQE before `position` ends before `psn`.
  typedef struct packed {
    position_t position;
    psn_t      psn;
  } cursor_t;

  typedef struct packed {
    qp_state_e     state;
    wait_reason_e  waiting;
    vendor_error_e vendor;      // of WaitToFail, and of QpError until its CQE is written
    logic          draining;
    logic          tell_drained;
    // Fetching
    position_t     producer;
    position_t     fetched;
    logic          queued;
    logic          restart;
    logic          narrow;      // one chunk at a time: more would be fetched in vain
    logic          bulk;        // its last turn sent much payload
    logic          probing;
    epoch_t        epoch;
    // Progress
    cursor_t       sent;
    cursor_t       candidate;   // becomes the checkpoint once it is acknowledged
    position_t     checkpoint;  // where a retransmission starts to look
    psn_t          unacked;
    logic [23:0]   msn;
    logic [7:0]    syndrome;
    read_count_t   reads_done;
    logic          armed;
    psn_t          armed_psn;
    // Recovery
    logic [2:0]    retries;     // used since the last progress
    logic [2:0]    rnr_retries;
    logic          retrying;
    logic          silent;      // nothing has been heard since a time-out
    logic          timing;
    cycles_t       deadline;
    logic          early;       // the deadline is that of an early resend
    logic          resent_early;
    logic [3:0]    backoff;
    ticks_t        round_trip;  // 0 until it is measured
    logic          sampling;    // the candidate is being timed, and was sent only once
    tick_count_t   sampled_at;
    fault_state_t  gather_fault;
    logic          response_fault;
    // Failure
    logic          rx_stopped;  // no more DMA: the error CQE may be written
    logic          error_reported;
  } sq_state_t;

  typedef struct packed {
    logic        enqueue;
    logic        set_timer;
    cqe_type_e   cqe;
    logic        drained;
    logic        reset;
    logic        to_error;
    event_type_e raise;  // with to_error
    logic        fault;
    logic        timed_out;
    logic        resent_early;
    logic        implied_nak;
    logic        failed;
  } sq_actions_t;

  // What one input did, for sq_upkeep to finish.
  typedef struct packed {
    sq_state_t     state;
    sq_actions_t   actions;
    logic          progress;
    logic          listed;         // as in report_t: that request may be complete already
    logic          rewind;
    logic          gather_failed;  // with rewind; the QP's `vendor` says why
    psn_t          failed_psn;     // the first of that request
    vendor_error_e failure;        // the send side's own
    logic          was_timing;
    psn_t          was_unacked;
  } sq_step_t;

  typedef struct packed {
    chunk_t     chunk;
    ring_t      ring;
    logic [4:0] owned;
    logic [4:0] unit_count;
  } fetch_t;

  parameter position_t ChunkUnits = 27'd16;
  // 64 small WQEs: enough to hide the memory latency. A power of two.
  parameter position_t WindowUnits = 27'd128;

  /* verilator lint_off UNUSEDSIGNAL */  // each function reads a few fields
  function automatic logic may_fetch(sq_state_t qp);
    return qp.state inside {QpRts, QpSqd} && qp.waiting == WaitNone && !qp.gather_fault.open &&
           !qp.response_fault;
  endfunction

  function automatic logic has_work(sq_state_t qp);
    return qp.fetched != qp.producer &&
           (qp.narrow ? qp.fetched == qp.sent.position
                      : (qp.fetched - qp.sent.position) >> $clog2(WindowUnits) == '0);
  endfunction

  // How a QP's cursors stand to each other once a step's rewind is done, and what follows directly.
  typedef struct packed {
    logic         outstanding;        // sent and not acknowledged
    logic         candidate_passed;   // it is acknowledged
    logic         promoted;           // and becomes the checkpoint
    logic         all_succeeded;      // the checkpoint can move up to what has been sent
    logic         armed_passed;
    logic         all_sent;
    logic         has_work;
    logic         has_request;        // to fail, or to flush
    logic         fails;
    wait_reason_e waiting;
  } sq_order_t;

  function automatic sq_order_t order_of(sq_step_t step);
    sq_state_t qp;
    sq_order_t order;
    qp                     = step.state;
    order.outstanding      = psn_before(qp.unacked, qp.sent.psn);
    order.candidate_passed = !psn_before(qp.unacked, qp.candidate.psn);
    order.promoted         = order.candidate_passed && position_before(qp.checkpoint, qp.candidate.position);
    order.all_succeeded    = !order.outstanding &&
                             (order.promoted ? position_before(qp.candidate.position, qp.sent.position)
                                             : position_before(qp.checkpoint, qp.sent.position));
    order.armed_passed     = psn_before(qp.armed_psn, qp.unacked);
    order.all_sent         = qp.sent.position == qp.producer;
    order.has_work         = has_work(qp);
    order.has_request      = order.outstanding || !order.all_sent ||
                             (qp.state == QpError && qp.vendor != VendorFlushed);
    order.waiting          = qp.waiting;
    if (step.rewind) begin
      // A request that cannot be gathered fails once those before it have succeeded.
      order.outstanding = step.gather_failed && psn_before(qp.unacked, step.failed_psn);
      order.all_sent    = order.promoted ? qp.candidate.position == qp.producer : qp.checkpoint == qp.producer;
      if (qp.waiting != WaitRnr) order.waiting = step.gather_failed ? WaitToFail : WaitNone;
    end
    order.fails = step.failure != VendorNone ||
                  (!order.outstanding && order.waiting == WaitToFail && qp.vendor != VendorNone);
    if (!order.outstanding && order.waiting == WaitAcks) order.waiting = WaitNone;
    return order;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
endpackage
