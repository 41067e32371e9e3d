// Generated from rtl/spec/layouts/eqe.rdl.inc by `make registers`. Do not edit.
/* verilator lint_off SYMRSVDWORD */

typedef enum logic [7:0] {
  EventNone = 8'h0,
  EventCompletion = 8'h3,
  EventTest = 8'h40,
  EventQpFatal = 8'hb0,
  EventEstablished = 8'hc2,
  EventSqDrained = 8'hc3,
  EventCqError = 8'hc4,
  EventDeviceFatal = 8'hc8,
  EventPortChange = 8'hc9,
  EventRequestError = 8'hd0,
  EventAccessError = 8'hd1,
  EventLastWqe = 8'hd3,
  EventSrqLimit = 8'hd4
} event_type_e;

typedef enum logic [3:0] {
  PortDown = 4'h1,
  PortActive = 4'h4,
  PortLidChange = 4'h6,
  PortPkeyChange = 4'h7,
  PortAddressChange = 4'h8,
  PortReregister = 4'h9,
  PortArpReceived = 4'hf
} port_event_e;

typedef enum logic [3:0] {
  CqOverran = 4'h1,
  CqWriteFailed = 4'h2
} cq_failure_e;

typedef struct packed {
  logic [2:0] owner;
  logic [12:0] reserved112;
  logic [7:0] subtype;
  event_type_e kind;
  logic [71:0] reserved24;
  logic [23:0] resource;
} eqe_t;

/* verilator lint_on SYMRSVDWORD */
