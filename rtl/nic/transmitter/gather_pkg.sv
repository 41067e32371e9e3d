// What gather keeps in its queues, from a segment to be translated to a stretch that is being read.
package gather_pkg;
  import nic_pkg::*;
  import roce_pkg::*;
  import transmitter_pkg::*;
  import transport_pkg::*;

  typedef struct packed {
    segment_t   segment;
    logic [1:0] origin;
    epoch_t     epoch;
  } work_t;

  typedef struct packed {
    qp_t        qp;
    logic [1:0] origin;
    epoch_t     epoch;
  } owner_t;

  typedef struct packed {
    owner_t      owner;
    logic        after_miss;
    memory_key_t key;
    addr_t       va;
    logic [31:0] span;
    logic [31:0] committed;
    logic        last;
  } pending_t;

  typedef struct packed {
    logic [5:0]     offset;
    packet_length_t length;  // 0: nothing was read
    logic           missed;
    logic           revoked;  // its fast key was invalidated after its translation
    logic           last;
  } stretch_t;

  typedef struct packed {
    logic       reads;  // otherwise it missed, or follows a miss
    logic       fast;   // it reads, and `key` is a fast one
    key_index_t key;
    dma_read_t  read;
    stretch_t   stretch;
  } burst_t;
endpackage
