// Generated from rtl/spec/ntb.rdl by `make registers`. Do not edit.
/* verilator lint_off UNUSEDPARAM */
/* verilator lint_off SYMRSVDWORD */
package ntb_regs_pkg;
  parameter logic [1:0] TranslationDirect = 2'h0;
  parameter logic [1:0] TranslationLut12 = 2'h1;
  parameter logic [1:0] TranslationLut24 = 2'h2;

  parameter logic [3:0] RefusalNone = 4'h0;
  parameter logic [3:0] RefusalMalformed = 4'h1;
  parameter logic [3:0] RefusalLinkDown = 4'h2;
  parameter logic [3:0] RefusalNoWindow = 4'h3;
  parameter logic [3:0] RefusalInactiveWindow = 4'h4;
  parameter logic [3:0] RefusalOutOfRange = 4'h5;
  parameter logic [3:0] RefusalNoMapping = 4'h6;
  parameter logic [3:0] RefusalBadTarget = 4'h7;
  parameter logic [3:0] RefusalNoBusMaster = 4'h8;
  parameter logic [3:0] RefusalNoCompletion = 4'h9;

  parameter int PciidOffset = 'h0;
  parameter logic [31:0] PciidReset = 32'h8091111d;
  typedef struct packed {
    logic [15:0] device;
    logic [15:0] vendor;
  } pciid_t;
  parameter int PcicmdstsOffset = 'h4;
  parameter logic [31:0] PcicmdstsReset = 32'h100000;
  typedef struct packed {
    logic [10:0] reserved21;
    logic capabilities;
    logic [8:0] reserved11;
    logic intx_disable;
    logic [6:0] reserved3;
    logic bme;
    logic memory;
    logic io;
  } pcicmdsts_t;
  parameter int PciclassOffset = 'h8;
  parameter logic [31:0] PciclassReset = 32'h6800000;
  typedef struct packed {
    logic [23:0] code;
    logic [7:0] reserved0;
  } pciclass_t;
  parameter int BarOffset = 'h10;
  parameter int BarCount = 'h6;
  parameter int BarStride = 'h4;
  parameter int PcicapptrOffset = 'h34;
  parameter logic [31:0] PcicapptrReset = 32'h40;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] first;
  } pcicapptr_t;
  parameter int PciintOffset = 'h3c;
  parameter logic [31:0] PciintReset = 32'h100;
  typedef struct packed {
    logic [15:0] reserved16;
    logic [7:0] pin;
    logic [7:0] line;
  } pciint_t;
  parameter int PciecapOffset = 'h40;
  parameter logic [31:0] PciecapReset = 32'h2d010;
  typedef struct packed {
    logic [11:0] reserved20;
    logic [3:0] version;
    logic [7:0] following;
    logic [7:0] id;
  } pciecap_t;
  parameter int PciedcapOffset = 'h44;
  parameter logic [31:0] PciedcapReset = 32'h10000000;
  typedef struct packed {
    logic [2:0] reserved29;
    logic flr;
    logic [27:0] reserved0;
  } pciedcap_t;
  parameter int PciedctlOffset = 'h48;
  typedef struct packed {
    logic [15:0] reserved16;
    logic flr;
    logic [14:0] reserved0;
  } pciedctl_t;
  parameter int PcielcapOffset = 'h4c;
  parameter logic [31:0] PcielcapReset = 32'h42;
  typedef struct packed {
    logic [7:0] port;
    logic [13:0] reserved10;
    logic [5:0] lanes;
    logic [3:0] speed;
  } pcielcap_t;
  parameter int PcielctlstsOffset = 'h50;
  parameter logic [31:0] PcielctlstsReset = 32'h420000;
  typedef struct packed {
    logic [5:0] reserved26;
    logic [5:0] lanes;
    logic [3:0] speed;
    logic [15:0] reserved0;
  } pcielctlsts_t;
  parameter int MsicapOffset = 'hd0;
  parameter logic [31:0] MsicapReset = 32'h800005;
  typedef struct packed {
    logic [7:0] reserved24;
    logic wide;
    logic [5:0] reserved17;
    logic enable;
    logic [7:0] reserved8;
    logic [7:0] id;
  } msicap_t;
  parameter int MsiaddrOffset = 'hd4;
  parameter int MsiuaddrOffset = 'hd8;
  parameter int MsidataOffset = 'hdc;
  typedef struct packed {
    logic [15:0] reserved16;
    logic [15:0] data;
  } msidata_t;
  parameter int NtctlOffset = 'h400;
  typedef struct packed {
    logic [27:0] reserved4;
    logic atp;
    logic rns;
    logic cpen;
    logic idprotdis;
  } ntctl_t;
  parameter int NtintstsOffset = 'h404;
  typedef struct packed {
    logic [27:0] reserved4;
    logic sevent;
    logic reserved2;
    logic dbell;
    logic msg;
  } ntintsts_t;
  parameter int NtintmskOffset = 'h408;
  parameter logic [31:0] NtintmskReset = 32'hbb;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] sources;
  } ntintmsk_t;
  parameter int NtsdataOffset = 'h40c;
  parameter int NtgsignalOffset = 'h410;
  typedef struct packed {
    logic [30:0] reserved1;
    logic raise;
  } ntgsignal_t;
  parameter int OutdbellsetOffset = 'h420;
  parameter int IndbellstsOffset = 'h428;
  parameter int IndbellmskOffset = 'h42c;
  parameter logic [31:0] IndbellmskReset = 32'hffffffff;
  parameter int OutmsgOffset = 'h430;
  parameter int OutmsgCount = 'h4;
  parameter int OutmsgStride = 'h4;
  parameter int InmsgOffset = 'h440;
  parameter int InmsgCount = 'h4;
  parameter int InmsgStride = 'h4;
  parameter int InmsgsrcOffset = 'h450;
  parameter int InmsgsrcCount = 'h4;
  parameter int InmsgsrcStride = 'h4;
  parameter int MsgstsOffset = 'h460;
  typedef struct packed {
    logic [11:0] reserved20;
    logic [3:0] full;
    logic [11:0] reserved4;
    logic [3:0] failed;
  } msgsts_t;
  parameter int MsgstsmskOffset = 'h464;
  parameter logic [31:0] MsgstsmskReset = 32'hf000f;
  typedef struct packed {
    logic [11:0] reserved20;
    logic [3:0] full;
    logic [11:0] reserved4;
    logic [3:0] failed;
  } msgstsmsk_t;
  parameter int WindowOffset = 'h470;
  parameter int WindowCount = 'h6;
  parameter int WindowStride = 'h10;
  parameter int WindowSetupOffset = 'h470;
  typedef struct packed {
    logic en;
    logic [14:0] reserved16;
    logic [2:0] tpart;
    logic [1:0] atran;
    logic mode;
    logic [5:0] size;
    logic prefetchable;
    logic [1:0] kind;
    logic io;
  } window_setup_t;
  parameter int WindowLimitOffset = 'h474;
  parameter int WindowLtbaseOffset = 'h478;
  parameter int WindowUtbaseOffset = 'h47c;
  parameter int NtmtbladdrOffset = 'h4d0;
  typedef struct packed {
    logic [24:0] reserved7;
    logic [6:0] entry;
  } ntmtbladdr_t;
  parameter int NtmtbldataOffset = 'h4d8;
  typedef struct packed {
    logic [2:0] attributes;
    logic [8:0] reserved20;
    logic [2:0] partition;
    logic [15:0] requester;
    logic valid;
  } ntmtbldata_t;
  parameter int ReqidcapOffset = 'h4dc;
  typedef struct packed {
    logic [15:0] reserved16;
    logic [15:0] requester;
  } reqidcap_t;
  parameter int LutoffsetOffset = 'h4e0;
  typedef struct packed {
    logic [20:0] reserved11;
    logic [2:0] bar;
    logic [2:0] reserved5;
    logic [4:0] entry;
  } lutoffset_t;
  parameter int LutldataOffset = 'h4e4;
  parameter int LutmdataOffset = 'h4e8;
  parameter int LutudataOffset = 'h4ec;
  typedef struct packed {
    logic valid;
    logic [26:0] reserved4;
    logic [3:0] partition;
  } lutudata_t;
  parameter int GasaaddrOffset = 'hff8;
  typedef struct packed {
    logic [13:0] reserved18;
    logic [17:0] address;
  } gasaaddr_t;
  parameter int GasadataOffset = 'hffc;
  parameter int GasSwpartstsOffset = 'h3e104;
  parameter int GasSwpartstsCount = 'h8;
  parameter int GasSwpartstsStride = 'h20;
  typedef struct packed {
    logic [16:0] reserved15;
    logic has_nt;
    logic [6:0] reserved7;
    logic [1:0] state;
    logic [4:0] reserved0;
  } gas_swpartsts_t;
  parameter int GasSwportstsOffset = 'h3e204;
  parameter int GasSwportstsCount = 'hd;
  parameter int GasSwportstsStride = 'h20;
  typedef struct packed {
    logic [18:0] reserved13;
    logic [2:0] partition;
    logic [3:0] mode;
    logic reserved5;
    logic linkup;
    logic [3:0] reserved0;
  } gas_swportsts_t;
  parameter int GasSestsOffset = 'h3ec00;
  typedef struct packed {
    logic [25:0] reserved6;
    logic gsignal;
    logic [2:0] reserved2;
    logic linkdn;
    logic linkup;
  } gas_sests_t;
  parameter int GasSemskOffset = 'h3ec04;
  parameter logic [31:0] GasSemskReset = 32'h3f;
  typedef struct packed {
    logic [25:0] reserved6;
    logic [5:0] classes;
  } gas_semsk_t;
  parameter int GasSepmskOffset = 'h3ec08;
  parameter logic [31:0] GasSepmskReset = 32'hff;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] partitions;
  } gas_sepmsk_t;
  parameter int GasSelinkupstsOffset = 'h3ec0c;
  typedef struct packed {
    logic [18:0] reserved13;
    logic [12:0] ports;
  } gas_selinkupsts_t;
  parameter int GasSelinkupmskOffset = 'h3ec10;
  parameter logic [31:0] GasSelinkupmskReset = 32'h1fff;
  typedef struct packed {
    logic [18:0] reserved13;
    logic [12:0] ports;
  } gas_selinkupmsk_t;
  parameter int GasSelinkdnstsOffset = 'h3ec14;
  typedef struct packed {
    logic [18:0] reserved13;
    logic [12:0] ports;
  } gas_selinkdnsts_t;
  parameter int GasSelinkdnmskOffset = 'h3ec18;
  parameter logic [31:0] GasSelinkdnmskReset = 32'h1fff;
  typedef struct packed {
    logic [18:0] reserved13;
    logic [12:0] ports;
  } gas_selinkdnmsk_t;
  parameter int GasSegsigstsOffset = 'h3ec30;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] partitions;
  } gas_segsigsts_t;
  parameter int GasSegsigmskOffset = 'h3ec34;
  parameter logic [31:0] GasSegsigmskReset = 32'hff;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] partitions;
  } gas_segsigmsk_t;
  parameter int GasGdbellstsOffset = 'h3ec3c;
  parameter int GasGodbellmskOffset = 'h3ed00;
  parameter int GasGodbellmskCount = 'h20;
  parameter int GasGodbellmskStride = 'h4;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] partitions;
  } gas_godbellmsk_t;
  parameter int GasGidbellmskOffset = 'h3ed80;
  parameter int GasGidbellmskCount = 'h20;
  parameter int GasGidbellmskStride = 'h4;
  typedef struct packed {
    logic [23:0] reserved8;
    logic [7:0] partitions;
  } gas_gidbellmsk_t;
  parameter int GasSwpmsgctlOffset = 'h3ee00;
  parameter int GasSwpmsgctlCount = 'h4;
  parameter int GasSwpmsgctlStride = 'h20;
  parameter int GasSwpmsgctlRouteOffset = 'h3ee00;
  parameter int GasSwpmsgctlRouteCount = 'h8;
  parameter int GasSwpmsgctlRouteStride = 'h4;
  typedef struct packed {
    logic [24:0] reserved7;
    logic [2:0] partition;
    logic [1:0] reserved2;
    logic [1:0] slot;
  } gas_swpmsgctl_route_t;
  parameter int GasTmpctlOffset = 'h3f1d4;
  parameter int BridgeIdOffset = 'h0;
  parameter logic [31:0] BridgeIdReset = 32'h1005242;
  typedef struct packed {
    logic [7:0] major;
    logic [7:0] minor;
    logic [15:0] magic;
  } bridge_id_t;
  parameter int BridgeControlOffset = 'h4;
  typedef struct packed {
    logic [14:0] reserved17;
    logic flood;
    logic [15:0] requester;
  } bridge_control_t;
  parameter int BridgeMacLowOffset = 'h8;
  parameter int BridgeMacHighOffset = 'hc;
  typedef struct packed {
    logic [15:0] reserved16;
    logic [15:0] mac;
  } bridge_mac_high_t;
  parameter int BridgeApertureLowOffset = 'h10;
  typedef struct packed {
    logic [15:0] address;
    logic [14:0] reserved1;
    logic enable;
  } bridge_aperture_low_t;
  parameter int BridgeApertureHighOffset = 'h14;
  parameter int BridgeRouteOffset = 'h100;
  parameter int BridgeRouteCount = 'h5;
  parameter int BridgeRouteStride = 'h20;
  parameter int BridgeRouteMacLowOffset = 'h100;
  parameter int BridgeRouteMacHighOffset = 'h104;
  typedef struct packed {
    logic [13:0] reserved18;
    logic up;
    logic known;
    logic [15:0] mac;
  } bridge_route_mac_high_t;
  parameter int BridgeRouteWindowLowOffset = 'h108;
  parameter int BridgeRouteWindowHighOffset = 'h10c;
  parameter int BridgeRouteDroppedOffset = 'h110;
  parameter int BridgeRefusedOffset = 'h200;
  parameter int BridgeRefusedCount = 'h10;
  parameter int BridgeRefusedStride = 'h4;
  parameter int BridgeLastRefusalOffset = 'h240;
  typedef struct packed {
    logic [27:0] reserved4;
    logic [3:0] reason;
  } bridge_last_refusal_t;
  parameter int BridgeRefusedWritesOffset = 'h400;
  parameter int BridgeRefusedWritesCount = 'h40;
  parameter int BridgeRefusedWritesStride = 'h4;
  parameter int BridgeRefusedReadsOffset = 'h500;
  parameter int BridgeRefusedReadsCount = 'h40;
  parameter int BridgeRefusedReadsStride = 'h4;
endpackage
/* verilator lint_on SYMRSVDWORD */
/* verilator lint_on UNUSEDPARAM */
