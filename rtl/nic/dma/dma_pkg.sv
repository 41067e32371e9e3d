// The DMA port's clients, and what is private to it. Its channels are in nic_pkg.
package dma_pkg;
  import nic_pkg::*;

  // reader_e and writer_e name them.
  parameter int NumReaders = int'(ReaderAheadAtomic) + 1;
  parameter int NumWriters = int'(WriterMsix) + 1;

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

  // More than the clients can have open, since each keeps an entry for every burst of its own.
  typedef logic [11:0] burst_count_t;
endpackage
