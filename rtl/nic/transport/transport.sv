// The transport: everything between a doorbell and the wire, and between the wire and a completion.
module transport
  import nic_pkg::*;
#(
  localparam int Readers = 7
) (
  input  logic                    clk_i,
  input  logic                    rst_ni,
  input  cycles_t                 time_i,
  output logic                    idle_o,
  output cycles_t                 deadline_o,
  input  port_t                   port_i,
  output transport_stats_t        stats_o,

  input  logic                    command_valid_i,
  output logic                    command_done_o,  // one cycle, with reply_o
  input  transport_command_t      command_i,
  output transport_reply_t        reply_o,

  input  logic                    sq_doorbell_valid_i,
  output logic                    sq_doorbell_ready_o,
  input  sq_doorbell_t            sq_doorbell_i,
  input  logic                    rq_doorbell_valid_i,  // always taken
  input  rq_doorbell_t            rq_doorbell_i,

  output logic                    completion_valid_o,
  input  logic                    completion_ready_i,
  output completion_t             completion_o,
  output logic                    event_valid_o,
  input  logic                    event_ready_i,
  output async_event_t            event_o,
  output logic                    fault_valid_o,
  input  logic                    fault_ready_i,  // must not wait for the fault EQ
  output page_fault_t             fault_o,

  // Clients of nic_dma
  output logic [Readers-1:0]      read_valid_o,
  input  logic [Readers-1:0]      read_ready_i,
  output dma_read_t [Readers-1:0] read_o,
  input  logic [Readers-1:0]      read_data_valid_i,
  input  dma_data_t               read_data_i,
  output logic                    write_valid_o,
  input  logic                    write_ready_i,
  output dma_write_t              write_o,
  input  logic                    write_done_i,  // one cycle for each burst, in order
  input  logic                    write_error_i,

  output logic                    tx_valid_o,
  input  logic                    tx_ready_i,
  output beat_t                   tx_data_o,
  output logic [63:0]             tx_keep_o,
  output logic                    tx_last_o,
  input  logic                    rx_valid_i,
  output logic                    rx_ready_o,
  input  beat_t                   rx_data_i,
  input  logic [63:0]             rx_keep_i,
  input  logic                    rx_last_i
);
endmodule
