// Generated from rtl/spec/layouts/probes.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [2:0] {
  ProbeWqe = 3'h0,
  ProbeRequester = 3'h1,
  ProbeTxRefusal = 3'h2,
  ProbeRxRefusal = 3'h3,
  ProbeFault = 3'h4,
  ProbeDrop = 3'h5,
  ProbeProblem = 3'h6
} probe_e;

typedef enum logic [3:0] {
  DropMalformed = 4'h0,
  DropTruncated = 4'h1,
  DropMisaddressed = 4'h2,
  DropBadIcrc = 4'h3,
  DropBadQp = 4'h4,
  DropBadPkey = 4'h5,
  DropBadQkey = 4'h6,
  DropOverflow = 4'h7,
  DropBadFrame = 4'h8
} drop_reason_e;

// The requester has begun a send WQE, or has refused it.
typedef enum {
  WqeProbeQpn,
  WqeProbePosition,
  WqeProbeOpcode,
  WqeProbeSignaled,
  WqeProbePsn,
  WqeProbePackets,
  WqeProbeLength,
  WqeProbeRemoteAddress,
  WqeProbeRkey,
  WqeProbeEndPosition,
  WqeProbeVendor
} wqe_probe_word_e;

// A requester's state, or what it waits for, has changed; or its ACK timer has run out.
typedef enum {
  RequesterProbeQpn,
  RequesterProbeState,
  RequesterProbeWaiting,
  RequesterProbeTimedOut,
  RequesterProbeUnacked,
  RequesterProbeDeadline
} requester_probe_word_e;

// An MMU has refused an access. The fields from kind on are those of the key's table entry.
typedef enum {
  RefusalProbeQpn,
  RefusalProbeStatus,
  RefusalProbePurpose,
  RefusalProbeKey,
  RefusalProbeAddress,
  RefusalProbeSpan,
  RefusalProbePd,
  RefusalProbeKind,
  RefusalProbeTag,
  RefusalProbeKeyPd,
  RefusalProbeStart,
  RefusalProbeLength,
  RefusalProbeBound,
  RefusalProbeWindowQpn
} refusal_probe_word_e;

// The transport has raised a page fault.
typedef enum {
  FaultProbeQpn,
  FaultProbeSide,
  FaultProbeKey,
  FaultProbeAddress,
  FaultProbeLength,
  FaultProbeWqe
} fault_probe_word_e;

// A frame was dropped.
typedef enum {
  DropProbeReasons
} drop_probe_word_e;

// A packet was not executed.
typedef enum {
  ProblemProbeQpn,
  ProblemProbeProblem,
  ProblemProbePsn,
  ProblemProbeResponse
} problem_probe_word_e;

/* verilator lint_on SYMRSVDWORD */
