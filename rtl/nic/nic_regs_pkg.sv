// Generated from rtl/spec/nic.rdl by `make registers`. Do not edit.
/* verilator lint_off UNUSEDPARAM */
/* verilator lint_off SYMRSVDWORD */
package nic_regs_pkg;
  parameter logic [1:0] FatalCauseNone = 2'h0;
  parameter logic [1:0] FatalCauseEqeWrite = 2'h1;
  parameter logic [1:0] FatalCauseInterruptWrite = 2'h2;
  parameter logic [1:0] FatalCauseDeclared = 2'h3;

  parameter logic [7:0] OpcodeNop = 8'h0;
  parameter logic [7:0] OpcodeSetQp = 8'h1;
  parameter logic [7:0] OpcodeQueryQp = 8'h2;
  parameter logic [7:0] OpcodeSetRq = 8'h3;
  parameter logic [7:0] OpcodeSetRqLimit = 8'h4;
  parameter logic [7:0] OpcodeSetKey = 8'h5;
  parameter logic [7:0] OpcodeFreeKey = 8'h6;
  parameter logic [7:0] OpcodeInvalidate = 8'h7;
  parameter logic [7:0] OpcodeSetMulticast = 8'h8;
  parameter logic [7:0] OpcodePageFaultResume = 8'h9;
  parameter logic [7:0] OpcodeSetPrefix = 8'ha;
  parameter logic [7:0] OpcodeSetQpOwner = 8'h10;
  parameter logic [7:0] OpcodeSetSrqOwner = 8'h11;
  parameter logic [7:0] OpcodeSetCqOwner = 8'h12;
  parameter logic [7:0] OpcodeCreateCq = 8'h20;
  parameter logic [7:0] OpcodeDestroyCq = 8'h21;
  parameter logic [7:0] OpcodeModifyCq = 8'h22;
  parameter logic [7:0] OpcodeResizeCq = 8'h23;
  parameter logic [7:0] OpcodeQueryCq = 8'h24;
  parameter logic [7:0] OpcodeCreateEq = 8'h30;
  parameter logic [7:0] OpcodeDestroyEq = 8'h31;
  parameter logic [7:0] OpcodeTestEq = 8'h32;
  parameter logic [7:0] OpcodeSetPort = 8'h40;
  parameter logic [7:0] OpcodeDeclareFatal = 8'h41;

  parameter logic [7:0] ResultOk = 8'h0;
  parameter logic [7:0] ResultBadOpcode = 8'h1;
  parameter logic [7:0] ResultBadIndex = 8'h2;
  parameter logic [7:0] ResultBadArgument = 8'h3;
  parameter logic [7:0] ResultBusy = 8'h4;
  parameter logic [7:0] ResultNotFound = 8'h5;
  parameter logic [7:0] ResultTooSmall = 8'h6;
  parameter logic [7:0] ResultQueueFailed = 8'h7;
  parameter logic [7:0] ResultEventBacklog = 8'h8;
  parameter logic [7:0] ResultNotReady = 8'h9;
  parameter logic [7:0] ResultOverlapped = 8'ha;

  parameter logic [2:0] QpStateReset = 3'h0;
  parameter logic [2:0] QpStateInit = 3'h1;
  parameter logic [2:0] QpStateRtr = 3'h2;
  parameter logic [2:0] QpStateRts = 3'h3;
  parameter logic [2:0] QpStateSqd = 3'h4;
  parameter logic [2:0] QpStateSqe = 3'h5;
  parameter logic [2:0] QpStateErr = 3'h6;

  parameter logic [1:0] ServiceRc = 2'h0;
  parameter logic [1:0] ServiceUc = 2'h1;
  parameter logic [1:0] ServiceUd = 2'h3;

  parameter logic [1:0] XrcRoleNone = 2'h0;
  parameter logic [1:0] XrcRoleInitiator = 2'h1;
  parameter logic [1:0] XrcRoleTarget = 2'h2;

  parameter logic [1:0] KeyKindFree = 2'h0;
  parameter logic [1:0] KeyKindRegion = 2'h1;
  parameter logic [1:0] KeyKindWindow1 = 2'h2;
  parameter logic [1:0] KeyKindWindow2 = 2'h3;

  parameter int IdOffset = 'h0;
  parameter logic [63:0] IdReset = 64'h1000059464c42;
  typedef struct packed {
    logic [15:0] major;
    logic [15:0] minor;
    logic [31:0] magic;
  } id_t;
  parameter int SizesOffset = 'h8;
  typedef struct packed {
    logic [15:0] doorbell_pages;
    logic [15:0] keys;
    logic [15:0] cqs;
    logic [15:0] qps;
  } sizes_t;
  parameter int LimitsOffset = 'h10;
  typedef struct packed {
    logic [15:0] clock_mhz;
    logic [15:0] multicast_slots;
    logic [3:0] reserved28;
    logic [3:0] log_prefixes;
    logic [7:0] reads;
    logic [7:0] vectors;
    logic [7:0] eqs;
  } limits_t;
  parameter int StatusOffset = 'h18;
  typedef struct packed {
    logic [53:0] reserved10;
    logic [1:0] fatal;
    logic [5:0] reserved2;
    logic port_up;
    logic ready;
  } status_t;
  parameter int CyclesOffset = 'h20;
  parameter int FaultConfigOffset = 'h28;
  parameter logic [63:0] FaultConfigReset = 64'hf00000000;
  typedef struct packed {
    logic [15:0] reserved48;
    logic [15:0] pages_after;
    logic [15:0] pages_before;
    logic [14:0] reserved1;
    logic transport_scheme;
  } fault_config_t;
  parameter int ArgumentOffset = 'h100;
  parameter int ArgumentCount = 'h8;
  parameter int ArgumentStride = 'h8;
  parameter int CommandOffset = 'h140;
  typedef struct packed {
    logic [31:0] reserved32;
    logic [23:0] index;
    logic [7:0] opcode;
  } command_t;
  parameter int CommandStatusOffset = 'h148;
  typedef struct packed {
    logic [47:0] reserved16;
    logic [7:0] result;
    logic [6:0] reserved1;
    logic running;
  } command_status_t;
  parameter int ReplyOffset = 'h150;
  parameter int ArpOffset = 'h200;
  parameter int ArpOutgoingOffset = 'h200;
  parameter int ArpOutgoingCount = 'h8;
  parameter int ArpOutgoingStride = 'h8;
  parameter int ArpIncomingOffset = 'h240;
  parameter int ArpIncomingCount = 'h8;
  parameter int ArpIncomingStride = 'h8;
  parameter int ArpControlOffset = 'h280;
  typedef struct packed {
    logic [61:0] reserved2;
    logic discovery;
    logic enable;
  } arp_control_t;
  parameter int ArpActionOffset = 'h288;
  typedef struct packed {
    logic [50:0] reserved13;
    logic [4:0] tail_bytes;
    logic [5:0] reserved2;
    logic free;
    logic send;
  } arp_action_t;
  parameter int ArpStatusOffset = 'h290;
  typedef struct packed {
    logic [61:0] reserved2;
    logic received;
    logic sending;
  } arp_status_t;
  parameter int ArpOutgoingTailOffset = 'h2a0;
  parameter int ArpOutgoingTailCount = 'h4;
  parameter int ArpOutgoingTailStride = 'h8;
  parameter int ArpIncomingTailOffset = 'h2c0;
  parameter int ArpIncomingTailCount = 'h4;
  parameter int ArpIncomingTailStride = 'h8;
  parameter int MacOffset = 'h400;
  parameter int MacControlOffset = 'h400;
  typedef struct packed {
    logic [52:0] reserved11;
    logic [2:0] pause_priority;
    logic [5:0] reserved2;
    logic send_pauses;
    logic enable;
  } mac_control_t;
  parameter int MacThresholdsOffset = 'h408;
  parameter logic [63:0] MacThresholdsReset = 64'h10000c00140;
  typedef struct packed {
    logic [20:0] reserved43;
    logic [10:0] crowded;
    logic [4:0] reserved27;
    logic [10:0] resume;
    logic [4:0] reserved11;
    logic [10:0] pause;
  } mac_thresholds_t;
  parameter int DcqcnOffset = 'h440;
  parameter int DcqcnControlOffset = 'h440;
  parameter logic [63:0] DcqcnControlReset = 64'h10000063000;
  typedef struct packed {
    logic [15:0] reserved48;
    logic [15:0] cnp_interval;
    logic [12:0] reserved19;
    logic [2:0] cnp_priority;
    logic [1:0] reserved14;
    logic [5:0] cnp_dscp;
    logic [6:0] reserved1;
    logic enable;
  } dcqcn_control_t;
  parameter int DcqcnDecreaseOffset = 'h448;
  parameter logic [63:0] DcqcnDecreaseReset = 64'h100ffff80200020;
  typedef struct packed {
    logic [15:0] least_rate;
    logic [15:0] first_alpha;
    logic [3:0] alpha_shift;
    logic [11:0] alpha_period;
    logic [3:0] reserved12;
    logic [11:0] period;
  } dcqcn_decrease_t;
  parameter int DcqcnIncreaseOffset = 'h450;
  parameter logic [63:0] DcqcnIncreaseReset = 64'h100003000205008;
  typedef struct packed {
    logic [5:0] reserved58;
    logic [9:0] burst;
    logic [15:0] hyper;
    logic [15:0] additive;
    logic reserved15;
    logic [2:0] fast_steps;
    logic [11:0] period;
  } dcqcn_increase_t;
  parameter int CountersOffset = 'h1000;
  parameter int CountersTxFramesOffset = 'h1000;
  parameter int CountersTxBytesOffset = 'h1008;
  parameter int CountersTxMulticastOffset = 'h1010;
  parameter int CountersRxFramesOffset = 'h1018;
  parameter int CountersRxBytesOffset = 'h1020;
  parameter int CountersRxMulticastOffset = 'h1028;
  parameter int CountersRxMalformedOffset = 'h1030;
  parameter int CountersRxTruncatedOffset = 'h1038;
  parameter int CountersRxMisaddressedOffset = 'h1040;
  parameter int CountersRxBadIcrcOffset = 'h1048;
  parameter int CountersRxBadQpOffset = 'h1050;
  parameter int CountersRxBadPkeyOffset = 'h1058;
  parameter int CountersRxBadQkeyOffset = 'h1060;
  parameter int CountersRxUnreliableDropsOffset = 'h1068;
  parameter int CountersDuplicateRequestsOffset = 'h1070;
  parameter int CountersOutOfSequenceOffset = 'h1078;
  parameter int CountersStrayResponsesOffset = 'h1080;
  parameter int CountersSequenceNaksSentOffset = 'h1088;
  parameter int CountersSequenceNaksReceivedOffset = 'h1090;
  parameter int CountersRnrNaksSentOffset = 'h1098;
  parameter int CountersRnrNaksReceivedOffset = 'h10a0;
  parameter int CountersImpliedNaksOffset = 'h10a8;
  parameter int CountersAckTimeoutsOffset = 'h10b0;
  parameter int CountersRetransmittedPacketsOffset = 'h10b8;
  parameter int CountersRequesterErrorsOffset = 'h10c0;
  parameter int CountersResponderErrorsOffset = 'h10c8;
  parameter int CountersSendWqesOffset = 'h10d0;
  parameter int CountersTxTlbMissesOffset = 'h10d8;
  parameter int CountersRxTlbMissesOffset = 'h10e0;
  parameter int CountersDoorbellsOffset = 'h10e8;
  parameter int CountersDoorbellsMalformedOffset = 'h10f0;
  parameter int CountersDoorbellsForeignOffset = 'h10f8;
  parameter int CountersEqDoorbellsIgnoredOffset = 'h1100;
  parameter int CountersCqesOffset = 'h1108;
  parameter int CountersCqesDroppedOffset = 'h1110;
  parameter int CountersCqErrorsOffset = 'h1118;
  parameter int CountersEqesOffset = 'h1120;
  parameter int CountersEqesDelayedOffset = 'h1128;
  parameter int CountersEqesDroppedOffset = 'h1130;
  parameter int CountersInterruptsOffset = 'h1138;
  parameter int CountersPageFaultsOffset = 'h1140;
  parameter int CountersStaleResumesOffset = 'h1148;
  parameter int CountersCommandsOffset = 'h1150;
  parameter int CountersCommandsFailedOffset = 'h1158;
  parameter int CountersDmaReadErrorsOffset = 'h1160;
  parameter int CountersDmaWriteErrorsOffset = 'h1168;
  parameter int CountersEarlyResendsOffset = 'h1170;
  parameter int CountersRxOverflowsOffset = 'h1178;
  parameter int CountersRxBadFramesOffset = 'h1180;
  parameter int CountersPausesSentOffset = 'h1188;
  parameter int CountersPausesReceivedOffset = 'h1190;
  parameter int CountersRxEcnMarkedOffset = 'h1198;
  parameter int CountersCnpsSentOffset = 'h11a0;
  parameter int CountersCnpsReceivedOffset = 'h11a8;
  parameter int CountersEarlyPacketsOffset = 'h11b0;
  parameter int CountersEarlyPacketsDroppedOffset = 'h11b8;
  parameter int CountersGapReportsSentOffset = 'h11c0;
  parameter int CountersGapReportsReceivedOffset = 'h11c8;
  parameter int MsixOffset = 'h2000;
  parameter int MsixCount = 'h10;
  parameter int MsixStride = 'h10;
  parameter int MsixAddressOffset = 'h2000;
  parameter int MsixControlOffset = 'h2008;
  parameter logic [63:0] MsixControlReset = 64'h100000000;
  typedef struct packed {
    logic [30:0] reserved33;
    logic masked;
    logic [31:0] data;
  } msix_control_t;
  parameter int MsixPendingOffset = 'h3000;
  parameter int MsixFunctionOffset = 'h3008;
  typedef struct packed {
    logic [62:0] reserved1;
    logic masked;
  } msix_function_t;
  parameter int FunctionResetOffset = 'h3010;
  typedef struct packed {
    logic [62:0] reserved1;
    logic start;
  } function_reset_t;
  parameter int DoorbellOffset = 'h100000;
  parameter int DoorbellCount = 'h100;
  parameter int DoorbellStride = 'h1000;
  parameter int DoorbellSqOffset = 'h100000;
  typedef struct packed {
    logic [31:0] producer;
    logic [7:0] reserved24;
    logic [23:0] id;
  } doorbell_sq_t;
  parameter int DoorbellRqOffset = 'h100400;
  typedef struct packed {
    logic [31:0] producer;
    logic [7:0] wqes;
    logic [23:0] id;
  } doorbell_rq_t;
  parameter int DoorbellArmPsnOffset = 'h100408;
  typedef struct packed {
    logic [7:0] reserved56;
    logic [23:0] psn;
    logic [7:0] kind;
    logic [23:0] id;
  } doorbell_arm_psn_t;
  parameter int DoorbellCqOffset = 'h100800;
  typedef struct packed {
    logic arm;
    logic [30:0] index;
    logic [6:0] reserved25;
    logic solicited_only;
    logic [23:0] id;
  } doorbell_cq_t;
  parameter int DoorbellCqConsumerOffset = 'h100808;
  typedef struct packed {
    logic reserved63;
    logic [30:0] index;
    logic [7:0] reserved24;
    logic [23:0] id;
  } doorbell_cq_consumer_t;
  parameter int DoorbellEqOffset = 'h100ff8;
  typedef struct packed {
    logic arm;
    logic [30:0] index;
    logic [15:0] reserved16;
    logic [15:0] id;
  } doorbell_eq_t;
  parameter int SetQpControlOffset = 'h100;
  typedef struct packed {
    logic [1:0] reserved62;
    logic selective_repeat;
    logic [4:0] max_dest_rd_atomic;
    logic [2:0] reserved53;
    logic [4:0] max_rd_atomic;
    logic [4:0] min_rnr_timer;
    logic [2:0] rnr_retry;
    logic [2:0] retry_count;
    logic [4:0] ack_timeout;
    logic [2:0] reserved29;
    logic [4:0] max_wqe_units;
    logic reserved23;
    logic flush_persistent;
    logic flush_global;
    logic [4:0] access;
    logic reserved15;
    logic [1:0] xrc;
    logic [2:0] mtu;
    logic [1:0] service;
    logic cqe_per_request;
    logic notify;
    logic start_send;
    logic start_receive;
    logic set_state;
    logic [2:0] state;
  } set_qp_control_t;
  parameter int SetQpQueuesOffset = 'h108;
  typedef struct packed {
    logic [15:0] recv_cq;
    logic [15:0] send_cq;
    logic [15:0] rq;
    logic [15:0] pd;
  } set_qp_queues_t;
  parameter int SetQpRingOffset = 'h110;
  typedef struct packed {
    logic [51:0] page;
    logic [6:0] reserved5;
    logic [4:0] log_units;
  } set_qp_ring_t;
  parameter int SetQpPeerOffset = 'h118;
  typedef struct packed {
    logic [15:0] udp_source;
    logic [47:0] mac;
  } set_qp_peer_t;
  parameter int SetQpRouteOffset = 'h120;
  typedef struct packed {
    logic [7:0] hop_limit;
    logic [23:0] qpn;
    logic [31:0] ip;
  } set_qp_route_t;
  parameter int SetQpReceiveOffset = 'h128;
  typedef struct packed {
    logic [7:0] traffic_class;
    logic [23:0] receive_psn;
    logic [31:0] qkey;
  } set_qp_receive_t;
  parameter int SetQpSendOffset = 'h130;
  typedef struct packed {
    logic [4:0] reserved59;
    logic [26:0] position;
    logic [3:0] reserved28;
    logic [2:0] pcp;
    logic ipv6;
    logic [23:0] psn;
  } set_qp_send_t;
  parameter int SetQpExtensionOffset = 'h138;
  typedef struct packed {
    logic [47:0] reserved16;
    logic [15:0] prefix;
  } set_qp_extension_t;
  parameter int QpReplyWordOffset = 'h150;
  typedef struct packed {
    logic [7:0] reserved56;
    logic [23:0] receive_psn;
    logic [3:0] reserved28;
    logic draining;
    logic [2:0] state;
    logic [23:0] send_psn;
  } qp_reply_word_t;
  parameter int SetRqRingOffset = 'h100;
  typedef struct packed {
    logic [51:0] page;
    logic [6:0] reserved5;
    logic [4:0] log_units;
  } set_rq_ring_t;
  parameter int SetRqControlOffset = 'h108;
  typedef struct packed {
    logic [15:0] domain;
    logic [15:0] cq;
    logic [10:0] reserved21;
    logic xrc;
    logic [3:0] wqe_units;
    logic [15:0] pd;
  } set_rq_control_t;
  parameter int SetRqLimitLimitOffset = 'h100;
  typedef struct packed {
    logic [36:0] reserved27;
    logic [26:0] units_;
  } set_rq_limit_limit_t;
  parameter int SetKeyControlOffset = 'h100;
  typedef struct packed {
    logic [11:0] reserved52;
    logic [3:0] page_shift;
    logic [4:0] reserved43;
    logic [2:0] levels;
    logic [1:0] reserved38;
    logic flush_global;
    logic [4:0] access;
    logic [15:0] pd;
    logic [1:0] reserved14;
    logic distinct;
    logic fast;
    logic relaxed;
    logic on_demand;
    logic [1:0] kind;
    logic [7:0] tag;
  } set_key_control_t;
  parameter int SetKeyStartOffset = 'h108;
  parameter int SetKeyLengthOffset = 'h110;
  parameter int SetKeyRootOffset = 'h118;
  typedef struct packed {
    logic [51:0] page;
    logic [11:0] reserved0;
  } set_key_root_t;
  parameter int SetKeyFirstOffset = 'h120;
  typedef struct packed {
    logic [51:0] page;
    logic [11:0] low_bits;
  } set_key_first_t;
  parameter int SetMulticastSlotOffset = 'h100;
  typedef struct packed {
    logic [14:0] reserved49;
    logic ipv6;
    logic [15:0] member;
    logic [31:0] group_ip;
  } set_multicast_slot_t;
  parameter int SetMulticastIpv6HighOffset = 'h108;
  parameter int SetMulticastIpv6LowOffset = 'h110;
  parameter int SetPrefixIpv6HighOffset = 'h108;
  parameter int SetPrefixIpv6LowOffset = 'h110;
  typedef struct packed {
    logic [31:0] value;
    logic [31:0] reserved0;
  } set_prefix_ipv6_low_t;
  parameter int PageFaultResumeHeadOffset = 'h100;
  parameter int PageFaultResumeTailOffset = 'h108;
  parameter int ResumeReplyWordOffset = 'h150;
  typedef struct packed {
    logic [62:0] reserved1;
    logic stale;
  } resume_reply_word_t;
  parameter int SetOwnerOwnerOffset = 'h100;
  typedef struct packed {
    logic [47:0] reserved16;
    logic [15:0] page;
  } set_owner_owner_t;
  parameter int CreateCqRingOffset = 'h100;
  typedef struct packed {
    logic [51:0] page;
    logic [6:0] reserved5;
    logic [4:0] log_entries;
  } create_cq_ring_t;
  parameter int CreateCqControlOffset = 'h108;
  typedef struct packed {
    logic [53:0] reserved10;
    logic timestamps;
    logic detect_overrun;
    logic [7:0] eq;
  } create_cq_control_t;
  parameter int ModifyCqModerationOffset = 'h100;
  typedef struct packed {
    logic [7:0] reserved56;
    logic [23:0] period;
    logic [15:0] reserved16;
    logic [15:0] count;
  } modify_cq_moderation_t;
  parameter int ResizeCqRingOffset = 'h100;
  typedef struct packed {
    logic [51:0] page;
    logic [6:0] reserved5;
    logic [4:0] log_entries;
  } resize_cq_ring_t;
  parameter int ResizeCqControlOffset = 'h108;
  typedef struct packed {
    logic [31:0] limit;
    logic [31:0] consumer;
  } resize_cq_control_t;
  parameter int CqReplyWordOffset = 'h150;
  typedef struct packed {
    logic [30:0] reserved33;
    logic failed;
    logic [31:0] count;
  } cq_reply_word_t;
  parameter int CreateEqRingOffset = 'h100;
  typedef struct packed {
    logic [51:0] page;
    logic [6:0] reserved5;
    logic [4:0] log_entries;
  } create_eq_ring_t;
  parameter int CreateEqControlOffset = 'h108;
  typedef struct packed {
    logic [47:0] reserved16;
    logic [15:0] vector;
  } create_eq_control_t;
  parameter int SetPortLinkOffset = 'h100;
  typedef struct packed {
    logic [15:0] pkey;
    logic [47:0] mac;
  } set_port_link_t;
  parameter int SetPortControlOffset = 'h108;
  typedef struct packed {
    logic [15:0] reserved48;
    logic [11:0] vlan;
    logic ipv6;
    logic quiet;
    logic reregister;
    logic up;
    logic [31:0] ip;
  } set_port_control_t;
  parameter int SetPortIpv6HighOffset = 'h110;
  parameter int SetPortIpv6LowOffset = 'h118;
  parameter int CountersCount = 58;
  // What each counter grows by in one cycle.
  typedef struct packed {
    logic tx_frames;
    logic [12:0] tx_bytes;
    logic tx_multicast;
    logic rx_frames;
    logic [12:0] rx_bytes;
    logic rx_multicast;
    logic rx_malformed;
    logic rx_truncated;
    logic rx_misaddressed;
    logic rx_bad_icrc;
    logic rx_bad_qp;
    logic rx_bad_pkey;
    logic rx_bad_qkey;
    logic rx_unreliable_drops;
    logic duplicate_requests;
    logic out_of_sequence;
    logic stray_responses;
    logic sequence_naks_sent;
    logic sequence_naks_received;
    logic rnr_naks_sent;
    logic rnr_naks_received;
    logic implied_naks;
    logic ack_timeouts;
    logic retransmitted_packets;
    logic requester_errors;
    logic responder_errors;
    logic send_wqes;
    logic tx_tlb_misses;
    logic rx_tlb_misses;
    logic doorbells;
    logic doorbells_malformed;
    logic doorbells_foreign;
    logic eq_doorbells_ignored;
    logic cqes;
    logic cqes_dropped;
    logic cq_errors;
    logic eqes;
    logic eqes_delayed;
    logic eqes_dropped;
    logic interrupts;
    logic page_faults;
    logic stale_resumes;
    logic commands;
    logic commands_failed;
    logic dma_read_errors;
    logic dma_write_errors;
    logic early_resends;
    logic rx_overflows;
    logic rx_bad_frames;
    logic pauses_sent;
    logic pauses_received;
    logic rx_ecn_marked;
    logic cnps_sent;
    logic cnps_received;
    logic early_packets;
    logic early_packets_dropped;
    logic gap_reports_sent;
    logic gap_reports_received;
  } counters_increments_t;
endpackage
/* verilator lint_on SYMRSVDWORD */
/* verilator lint_on UNUSEDPARAM */
