// The requester's own channels, and its state for each QP.
package requester_pkg;
  import nic_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;

  // ---- Between sq_control and sq_executor --------------------------------------------------------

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
    qp_t           qp;
    epoch_t        epoch;
    position_t     position;
    psn_t          psn;
    stop_e         stop;
    logic          bulk;      // so much payload that one chunk at a time keeps the wire busy
    read_count_t   reads_done;
    vendor_error_e vendor;
    logic [23:0]   ssn;       // of a local request
    logic          signaled;  // likewise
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

  typedef enum logic [2:0] {
    OnDoorbell, OnTurn, OnReport, OnAckEvent, OnTxStatus, OnTimer, OnQpError, OnCommand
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
    logic        implied_nak;
    logic        failed;
  } sq_actions_t;

  // What one input did, for sq_upkeep to finish.
  typedef struct packed {
    sq_state_t     state;
    sq_actions_t   actions;
    logic          progress;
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
    logic [4:0] unit_count;
  } fetch_t;

  parameter position_t ChunkUnits = 27'd16;
  // 64 small WQEs: enough to hide the memory latency at four cycles each.
  parameter position_t WindowUnits = 27'd128;

  /* verilator lint_off UNUSEDSIGNAL */  // each function reads a few fields
  function automatic logic may_fetch(sq_state_t qp);
    return qp.state inside {QpRts, QpSqd} && qp.waiting == WaitNone && !qp.gather_fault.open &&
           !qp.response_fault;
  endfunction

  function automatic logic has_work(sq_state_t qp);
    return qp.fetched != qp.producer &&
           (qp.narrow ? qp.fetched == qp.sent.position : qp.fetched - qp.sent.position < WindowUnits);
  endfunction

  // How a QP's cursors stand to each other.
  typedef struct packed {
    logic outstanding;        // sent and not acknowledged
    logic before_failed;      // some of that precedes the request that could not be gathered
    logic candidate_passed;   // it is acknowledged
    logic candidate_ahead;    // of the checkpoint
    logic sent_past_checkpoint;
    logic sent_past_candidate;
    logic armed_passed;
    logic all_sent;
    logic checkpoint_at_end;  // nothing is posted beyond it
    logic candidate_at_end;
    logic has_work;
  } sq_order_t;

  function automatic sq_order_t order_of(sq_state_t qp, psn_t failed_psn);
    return '{
      outstanding: psn_before(qp.unacked, qp.sent.psn),
      before_failed: psn_before(qp.unacked, failed_psn),
      candidate_passed: !psn_before(qp.unacked, qp.candidate.psn),
      candidate_ahead: position_before(qp.checkpoint, qp.candidate.position),
      sent_past_checkpoint: position_before(qp.checkpoint, qp.sent.position),
      sent_past_candidate: position_before(qp.candidate.position, qp.sent.position),
      armed_passed: psn_before(qp.armed_psn, qp.unacked),
      all_sent: qp.sent.position == qp.producer,
      checkpoint_at_end: qp.checkpoint == qp.producer,
      candidate_at_end: qp.candidate.position == qp.producer,
      has_work: has_work(qp)
    };
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
endpackage
