// Generated from rtl/spec/layouts/status.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [2:0] {
  WaitNone = 3'h0,
  WaitRead = 3'h1,
  WaitAcks = 3'h2,
  WaitRnr = 3'h3,
  WaitDrained = 3'h4,
  WaitToFail = 3'h5
} wait_reason_e;

typedef enum logic [3:0] {
  AccessDirect = 4'h0,
  AccessLocalRead = 4'h1,
  AccessLocalWrite = 4'h2,
  AccessRemoteRead = 4'h3,
  AccessRemoteWrite = 4'h4,
  AccessRemoteAtomic = 4'h5,
  AccessRemoteAtomicWrite = 4'h6,
  AccessRemoteFlush = 4'h7,
  AccessRemoteRegionFlush = 4'h8
} access_purpose_e;

typedef enum logic [2:0] {
  TranslationOk = 3'h0,
  TranslationBadKey = 3'h1,
  TranslationBadRights = 3'h2,
  TranslationBadRange = 3'h3,
  TranslationPageAbsent = 3'h4,
  TranslationBusError = 3'h5
} translation_status_e;

typedef enum logic [4:0] {
  ProblemNone = 5'h0,
  ProblemIgnored = 5'h1,
  ProblemDuplicate = 5'h2,
  ProblemAhead = 5'h3,
  ProblemSequence = 5'h4,
  ProblemNotPermitted = 5'h5,
  ProblemResources = 5'h6,
  ProblemLength = 5'h7,
  ProblemNoWqe = 5'h8,
  ProblemBadWqe = 5'h9,
  ProblemOverflow = 5'ha,
  ProblemKey = 5'hb,
  ProblemRights = 5'hc,
  ProblemRange = 5'hd,
  ProblemFault = 5'he,
  ProblemBus = 5'hf,
  ProblemInvalidate = 5'h10,
  ProblemSrq = 5'h11
} problem_e;

/* verilator lint_on SYMRSVDWORD */
