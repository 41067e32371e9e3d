// Generated from rtl/spec/layouts/ids.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [3:0] {
  ReaderSendWqe = 4'h0,
  ReaderPayload = 4'h1,
  ReaderTxTable = 4'h2,
  ReaderPrefetch = 4'h3,
  ReaderReceiveWqe = 4'h4,
  ReaderRxTable = 4'h5,
  ReaderAtomic = 4'h6,
  ReaderAheadTable = 4'h7,
  ReaderAheadAtomic = 4'h8
} reader_e;

typedef enum logic [1:0] {
  WriterPayload = 2'h0,
  WriterCqe = 2'h1,
  WriterEqe = 2'h2,
  WriterMsix = 2'h3
} writer_e;

typedef enum logic {
  ReservedAsync = 1'h0,
  ReservedFault = 1'h1
} reserved_eq_e;

typedef enum logic [4:0] {
  ChannelSqDoorbell = 5'h0,
  ChannelCqDoorbell = 5'h1,
  ChannelEqDoorbell = 5'h2,
  ChannelCompletion = 5'h3,
  ChannelNotice = 5'h4,
  ChannelAsyncEvent = 5'h5,
  ChannelFault = 5'h6,
  ChannelFaultEvent = 5'h7,
  ChannelDmaRead = 5'h8,
  ChannelPayloadWrite = 5'h9,
  ChannelCqeWrite = 5'ha,
  ChannelEqeWrite = 5'hb,
  ChannelMsixWrite = 5'hc,
  ChannelCommand = 5'hd,
  ChannelRequest = 5'he,
  ChannelReply = 5'hf,
  ChannelAckEvent = 5'h10,
  ChannelResponse = 5'h11,
  ChannelWqe = 5'h12,
  ChannelTxTranslation = 5'h13,
  ChannelPayload = 5'h14,
  ChannelBeat = 5'h15,
  ChannelFrame = 5'h16,
  ChannelAdmitted = 5'h17,
  ChannelRxTranslation = 5'h18,
  ChannelCopy = 5'h19
} channel_e;

/* verilator lint_on SYMRSVDWORD */
