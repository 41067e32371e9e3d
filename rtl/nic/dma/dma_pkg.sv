// The DMA port's clients, and what is private to it. Its channels are in nic_pkg.
package dma_pkg;
  import nic_pkg::*;

  parameter int NumReaders = 9;  // all in the transport

  // A writer's number is its AXI id, and the highest goes first.
  parameter int PayloadWriter = 0;
  parameter int CqeWriter = 1;
  parameter int EqeWriter = 2;
  parameter int MessageWriter = 3;
  parameter int NumWriters = 4;

  typedef struct packed {
    logic [3:0] id;
    dma_read_t  request;
  } read_burst_t;

  typedef struct packed {
    logic [3:0]  id;
    logic        relaxed;
    logic [57:0] line;
    logic [5:0]  last_beat;
  } write_burst_t;
endpackage
