// From frames to memory, completions and responses: parser, admission, reorder buffer, WQE prefetch,
// lookahead, engine with its placer, payload writer, retirer. Only host memory can make it wait.
module receiver
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic               clk_i,
  input  logic               rst_ni,
  input  port_t              port_i,
  input  logic               flush_i,
  input  cycles_t            time_i,
  output logic               idle_o,
  output cycles_t            deadline_o,
  output logic               arriving_o,  // packets wait for their payload to reach memory
  output transport_stats_t   stats_o,

  // Congestion: the MAC adapter's buffer is filling; a CNP or a congested packet has arrived.
  input  logic               crowded_i,
  output congestion_t        congestion_o,

  // The fence: passed once the packets whose keys were checked by the mark have ended their DMA.
  input  logic               fence_mark_i,
  output logic               fence_passed_o,

  // Draining: the hold admits nothing more for the command's target, and busy_o falls once nothing
  // of that target is left. Other QPs go on.
  input  logic               hold_i,
  output logic               busy_o,

  // Commands, held until done, and the table writes that they bring, which come under the hold.
  input  logic               command_valid_i,
  output logic               command_done_o,
  input  transport_command_t command_i,
  output psn_t               receive_psn_o,
  input  logic               configure_i,
  input  logic               set_rq_i,  // not together with a doorbell
  input  logic               set_multicast_i,
  input  logic               set_prefix_i,

  // Receive doorbells, always taken.
  input  logic               doorbell_valid_i,
  input  rq_doorbell_t       doorbell_i,

  // Stops: QPs that the requester has taken to ERR. Always taken.
  input  logic               rx_stop_valid_i,
  input  qp_error_t          rx_stop_i,

  // Issued requests: what the requester has sent, and each read or atomic among it.
  input  logic               issued_write_i,
  input  qp_t                issued_qp_i,
  input  issued_t            issued_i,
  input  logic               issued_read_write_i,
  input  issued_read_t       issued_read_i,

  // Served reads: how many of a QP's the reply server has answered in full.
  input  logic               served_write_i,
  input  qp_t                served_qp_i,
  input  read_count_t        served_i,

  // Responses for the reply server to send, held until done.
  output logic               response_valid_o,
  input  logic               response_done_i,
  output qp_t                response_qp_o,
  output pending_response_t  response_o,

  // ACK events for the requester, held until done.
  output logic               ack_event_valid_o,
  input  logic               ack_event_done_i,
  output qp_t                ack_event_qp_o,
  output ack_event_t         ack_event_o,

  // Gaps, a pulse for each: those found here, and those that the peer reports.
  output logic               gap_found_o,
  output logic               gap_reported_o,
  output gap_t               gap_o,
  output logic               gap_stayed_o,  // one that was reported has not filled in time

  // Reports to the host: CQEs, events, and page faults while there is room.
  output logic               completion_valid_o,
  input  logic               completion_ready_i,
  output completion_t        completion_o,
  output logic               event_valid_o,
  input  logic               event_ready_i,
  output async_event_t       event_o,
  input  logic               fault_room_i,
  output logic               fault_valid_o,
  output page_fault_t        fault_o,

  // The key table: lookups, and invalidations that the peer asks for.
  output logic [1:0]         lookup_valid_o,  // in order, ahead
  input  logic [1:0]         lookup_ready_i,
  output key_index_t [1:0]   lookup_o,
  input  key_entry_t         entry_i,
  output logic               key_operation_valid_o,
  input  logic               key_operation_done_i,
  output key_operation_t     key_operation_o,
  input  vendor_error_e      key_result_i,
  input  logic               flush_fast_i,  // a fast key has been registered

  // DMA reads: a bit for each of the receiver's readers.
  output logic [ReaderAheadAtomic:ReaderPrefetch]      read_valid_o,
  input  logic [ReaderAheadAtomic:ReaderPrefetch]      read_ready_i,
  output dma_read_t [ReaderAheadAtomic:ReaderPrefetch] read_o,
  input  logic [ReaderAheadAtomic:ReaderPrefetch]      read_data_valid_i,
  input  dma_data_t                                    read_data_i,

  // DMA writes: payload, whose bursts are answered in order.
  output logic               write_valid_o,
  input  logic               write_ready_i,
  output dma_write_t         write_o,
  input  logic               write_done_i,
  input  logic               write_error_i,

  // The wire: frames coming in.
  input  logic               rx_valid_i,
  output logic               rx_ready_o,
  input  beat_t              rx_data_i,
  input  logic [63:0]        rx_keep_i,
  input  logic               rx_last_i
);
  // Small packets that can wait for their WQEs at once.
  localparam int Waiting = 64;

  logic admit_clk, waiting_clk, execute_clk, issued_clk;
  transport_stats_t parser_stats, admission_stats, reorder_stats, engine_stats;
  target_t target;
  logic parser_idle, admitting, prefetching, executing, retiring, drain_idle, tlb_miss, failed;

  // ---- Parse, admit, prefetch -------------------------------------------------------------------

  rx_frame_t parsed, frame;
  rx_packet_t admitted;
  waiting_packet_t predicted, waiting;
  rx_pointer_t store_at, freed;
  beat_t store_data;
  rq_doorbell_t doorbell;
  rq_t rq_update_rq;
  rq_state_t rq_update_state;
  ring_read_t prefetch;
  ring_unit_t prefetched;
  logic store, parsed_valid, parsed_ready, frame_valid, frame_ready, admitted_valid, admitted_ready;
  logic predicted_valid, predicted_room, waiting_valid, waiting_ready, doorbell_valid, rq_update;
  logic prefetch_valid, prefetch_ready, prefetched_valid, prefetched_ready;

  assign doorbell_valid = doorbell_valid_i || set_rq_i;
  assign doorbell       = set_rq_i ? '{rq: rq_t'(command_i.index), producer: '0} : doorbell_i;

  parser u_parser (
    .clk_i, .rst_ni, .port_i, .idle_o(parser_idle), .stats_o(parser_stats),
    .rx_valid_i, .rx_ready_o, .rx_data_i, .rx_keep_i, .rx_last_i,
    .store_o(store), .store_at_o(store_at), .store_data_o(store_data), .freed_i(freed),
    .frame_valid_o(parsed_valid), .frame_ready_i(parsed_ready), .frame_o(parsed)
  );

  prim_fifo #(.T(rx_frame_t), .Depth(2)) u_frames (
    .clk_i(admit_clk), .rst_ni,
    .in_valid_i(parsed_valid), .in_ready_o(parsed_ready), .in_i(parsed),
    .out_valid_o(frame_valid), .out_ready_i(frame_ready), .out_o(frame)
  );

  admission u_admission (
    .clk_i(admit_clk), .rst_ni, .port_i, .busy_o(admitting), .stats_o(admission_stats),
    .target_i(target), .configure_i, .set_multicast_i, .set_prefix_i, .command_i,
    .frame_valid_i(frame_valid), .frame_ready_o(frame_ready), .frame_i(frame),
    .crowded_i, .congestion_o,
    .packet_valid_o(admitted_valid), .packet_ready_i(admitted_ready), .packet_o(admitted)
  );

  rx_packet_t ordered;
  refusal_update_t refusal;
  qp_t read_qp;
  read_slot_t read_slot;
  psn_t read_psn;
  logic ordered_valid, ordered_ready, reorder_idle, configuring, read_valid, read_ready;

  reorder_buffer u_reorder (
    .clk_i, .rst_ni, .time_i, .idle_o(reorder_idle), .deadline_o, .stats_o(reorder_stats),
    .target_i(target), .configure_i, .configuring_o(configuring), .command_i,
    .frame_valid_i(frame_valid), .bth_i(frame.bth),
    .in_valid_i(admitted_valid), .in_ready_o(admitted_ready), .in_i(admitted),
    .out_valid_o(ordered_valid), .out_ready_i(ordered_ready), .out_o(ordered), .refusal_i(refusal),
    .issued_write_i, .issued_qp_i, .issued_reads_i(issued_i.reads),
    .read_valid_o(read_valid), .read_ready_i(read_ready), .read_qp_o(read_qp), .read_slot_o(read_slot),
    .read_psn_i(read_psn), .gap_found_o, .gap_reported_o, .gap_o, .gap_stayed_o
  );

  wqe_prefetch u_prefetch (
    .clk_i(admit_clk), .rst_ni, .busy_o(prefetching), .doorbell_valid_i(doorbell_valid),
    .doorbell_i(doorbell),
    .update_i(rq_update), .update_rq_i(rq_update_rq), .update_state_i(rq_update_state),
    .in_valid_i(ordered_valid), .in_ready_o(ordered_ready), .in_i(ordered),
    .out_valid_o(predicted_valid), .out_room_i(predicted_room), .out_o(predicted.packet),
    .prediction_o(predicted.prediction),
    .request_valid_o(prefetch_valid), .request_ready_i(prefetch_ready), .request_o(prefetch)
  );

  ring_reader #(.Requests(Waiting), .Beats(2 * Waiting)) u_reader (
    .clk_i, .rst_ni,
    .request_valid_i(prefetch_valid), .request_ready_o(prefetch_ready), .request_i(prefetch),
    .unit_valid_o(prefetched_valid), .unit_ready_i(prefetched_ready), .unit_o(prefetched),
    .read_valid_o(read_valid_o[ReaderPrefetch]),
    .read_ready_i(read_ready_i[ReaderPrefetch]),
    .read_o(read_o[int'(ReaderPrefetch)]),
    .read_data_valid_i(read_data_valid_i[ReaderPrefetch]), .read_data_i
  );

  prim_fifo #(.T(waiting_packet_t), .Depth(Waiting)) u_waiting (
    .clk_i(waiting_clk), .rst_ni,
    .in_valid_i(predicted_valid), .in_ready_o(predicted_room), .in_i(predicted),
    .out_valid_o(waiting_valid), .out_ready_i(waiting_ready), .out_o(waiting)
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_admit_gate (
    .clk_i, .rst_ni, .clk_o(admit_clk),
    .enable_i(parsed_valid || frame_valid || admitting || ordered_valid || prefetching || doorbell_valid ||
              rq_update || configure_i || set_multicast_i || set_prefix_i)
  );

  prim_clock_gate u_waiting_gate (
    .clk_i, .rst_ni, .clk_o(waiting_clk),
    .enable_i(predicted_valid || waiting_ready)
  );

  // ---- Look ahead -------------------------------------------------------------------------------

  waiting_packet_t next;
  address_prediction_t address_prediction;
  ring_unit_t wqe_unit;
  piece_t early_piece;
  early_word_t early_word;
  write_count_t landed;
  logic next_valid, next_ready, wqe_unit_valid, wqe_unit_ready, early_valid, early_ready, early_miss;
  logic looks_ahead, read_ahead, read_ahead_retired;

  assign read_ahead = address_prediction.valid && next.packet.traits.atomic;

  lookahead u_lookahead (
    .clk_i, .rst_ni, .flush_i, .miss_o(early_miss), .landed_i(landed),
    .retired_i(read_ahead_retired), .configure_i, .command_i,
    .in_valid_i(waiting_valid), .begins_o(looks_ahead), .in_ready_o(waiting_ready), .in_i(waiting),
    .unit_valid_i(prefetched_valid), .unit_ready_o(prefetched_ready), .unit_i(prefetched),
    .out_valid_o(next_valid), .out_ready_i(next_ready), .out_o(next),
    .prediction_o(address_prediction),
    .unit_valid_o(wqe_unit_valid), .unit_ready_i(wqe_unit_ready), .unit_o(wqe_unit),
    .piece_valid_o(early_valid), .piece_ready_i(early_ready), .piece_o(early_piece),
    .word_o(early_word),
    .lookup_valid_o(lookup_valid_o[1]), .lookup_ready_i(lookup_ready_i[1]), .lookup_o(lookup_o[1]),
    .entry_i,
    .read_valid_o(read_valid_o[ReaderAheadAtomic:ReaderAheadTable]),
    .read_ready_i(read_ready_i[ReaderAheadAtomic:ReaderAheadTable]),
    .read_o(read_o[ReaderAheadAtomic:ReaderAheadTable]),
    .read_data_valid_i(read_data_valid_i[ReaderAheadAtomic:ReaderAheadTable]), .read_data_i
  );

  // ---- Execute ----------------------------------------------------------------------------------

  qp_error_t rx_stop;
  job_t job, running_job;
  result_t result;
  rx_packet_t packet;
  pd_t pd;
  rq_state_t rq;
  position_t producer, wqe_position;
  retire_t retire;
  wqe_sge_t sge;
  psn_t wqe_psn;
  translate_t preview, translate;
  piece_t piece, mmu_piece;
  copy_t copy;
  addr_t copy_va;
  error_update_t error_update;
  logic [3:0] wqe_size;
  logic [17:0] wqe_skip;
  logic rx_stop_valid, rx_stop_ready, recheck, stopping, stops_idle, interrupting;
  logic start, done, retire_valid, retire_room, retired, reporting, resumed;
  logic wqe_posted, wqe_busy, wqe_want, wqe_done, wqe_bus_error, wqe_malformed, sge_valid, sge_next;
  logic preview_valid, provisional;
  logic translate_valid, translate_ready, piece_valid, piece_ready, copy_valid, copy_ready;
  logic may_write, write_started, early, discarding, word_want, word_done, word_error;
  logic mmu_valid, mmu_ready, mmu_piece_valid, mmu_piece_ready;
  logic [63:0] word;

  stop_queue u_stops (
    .clk_i(execute_clk), .rst_ni, .hold_i(!drain_idle), .busy_o(stopping), .idle_o(stops_idle),
    .stop_valid_i(rx_stop_valid_i), .stop_i(rx_stop_i), .doorbell_valid_i, .doorbell_i,
    .valid_o(rx_stop_valid), .ready_i(rx_stop_ready), .stop_o(rx_stop), .recheck_o(recheck)
  );

  rx_engine u_engine (
    .clk_i(execute_clk), .issued_clk_i(issued_clk), .rst_ni, .busy_o(executing),
    .interrupting_o(interrupting), .stats_o(engine_stats),
    .packet_valid_i(next_valid && !discarding), .packet_ready_o(next_ready),
    .packet_i(next.packet),
    .counted_i(next.prediction.counted), .read_ahead_i(read_ahead),
    .rx_stop_valid_i(rx_stop_valid), .rx_stop_ready_o(rx_stop_ready), .rx_stop_i(rx_stop),
    .recheck_i(recheck),
    .command_valid_i(command_valid_i && !configuring), .command_done_o, .command_i, .receive_psn_o,
    .configure_i, .set_rq_i,
    .doorbell_valid_i(doorbell_valid), .doorbell_i(doorbell),
    .issued_write_i, .issued_qp_i, .issued_i, .issued_read_write_i, .issued_read_i,
    .served_write_i, .served_qp_i, .served_i,
    .refusal_o(refusal), .read_valid_i(read_valid), .read_ready_o(read_ready), .read_qp_i(read_qp),
    .read_slot_i(read_slot), .read_psn_o(read_psn),
    .rq_update_o(rq_update), .rq_update_rq_o(rq_update_rq), .rq_update_state_o(rq_update_state),
    .start_o(start), .job_o(job), .running_job_i(running_job), .packet_o(packet), .pd_o(pd),
    .rq_o(rq), .producer_o(producer), .wqe_o(wqe_position), .wqe_posted_o(wqe_posted),
    .done_i(done), .result_i(result), .wqe_units_i(wqe_size), .wqe_skip_i(wqe_skip),
    .outputs_room_i(retire_room && fault_room_i), .retire_valid_o(retire_valid), .retire_o(retire),
    .fault_valid_o, .fault_o
  );

  wqe_loader u_loader (
    .clk_i(execute_clk), .rst_ni, .begin_i(next_ready), .prediction_i(next.prediction),
    .busy_o(wqe_busy),
    .want_i(wqe_want), .ring_i(rq.ring), .position_i(wqe_position), .producer_i(producer),
    .done_o(wqe_done), .bus_error_o(wqe_bus_error), .malformed_o(wqe_malformed),
    .units_o(wqe_size), .psn_o(wqe_psn), .skip_o(wqe_skip),
    .sge_valid_o(sge_valid), .sge_next_i(sge_next), .sge_o(sge),
    .prefetched_valid_i(wqe_unit_valid), .prefetched_ready_o(wqe_unit_ready),
    .prefetched_i(wqe_unit),
    .read_valid_o(read_valid_o[ReaderReceiveWqe]),
    .read_ready_i(read_ready_i[ReaderReceiveWqe]),
    .read_o(read_o[int'(ReaderReceiveWqe)]),
    .read_data_valid_i(read_data_valid_i[ReaderReceiveWqe]), .read_data_i
  );

  placer u_placer (
    .clk_i(execute_clk), .rst_ni, .start_i(start), .job_i(job), .job_o(running_job), .packet_i(packet),
    .pd_i(pd), .rq_pd_i(rq.pd), .wqe_posted_i(wqe_posted), .done_o(done), .result_o(result),
    .wqe_busy_i(wqe_busy), .wqe_want_o(wqe_want),
    .wqe_done_i(wqe_done), .wqe_bus_error_i(wqe_bus_error), .wqe_malformed_i(wqe_malformed),
    .wqe_psn_i(wqe_psn), .sge_valid_i(sge_valid), .sge_next_o(sge_next), .sge_i(sge),
    .preview_valid_o(preview_valid), .preview_o(preview),
    .translate_valid_o(translate_valid), .translate_ready_i(translate_ready), .translate_o(translate),
    .piece_valid_i(piece_valid), .piece_ready_o(piece_ready), .piece_i(piece),
    .provisional_i(provisional),
    .copy_valid_o(copy_valid), .copy_ready_i(copy_ready), .copy_o(copy), .copy_va_o(copy_va),
    .key_operation_valid_o, .key_operation_done_i, .key_operation_o, .key_result_i,
    .word_want_o(word_want), .word_done_i(word_done), .word_error_i(word_error), .word_i(word)
  );

  translation_select u_select (
    .clk_i(execute_clk), .rst_ni, .busy_o(discarding),
    .begin_i(next_ready), .prediction_i(address_prediction), .end_i(done), .resumed_i(resumed),
    .preview_valid_i(preview_valid), .preview_i(preview),
    .request_valid_i(translate_valid), .request_ready_o(translate_ready), .request_i(translate),
    .piece_valid_o(piece_valid), .piece_ready_i(piece_ready), .piece_o(piece), .early_o(early),
    .provisional_o(provisional),
    .early_valid_i(early_valid), .early_ready_o(early_ready), .early_i(early_piece),
    .mmu_request_valid_o(mmu_valid), .mmu_request_ready_i(mmu_ready),
    .mmu_piece_valid_i(mmu_piece_valid), .mmu_piece_ready_o(mmu_piece_ready), .mmu_piece_i(mmu_piece)
  );

  atomic_operand u_operand (
    .clk_i, .rst_ni,
    .copy_valid_i(copy_valid && copy_ready), .copy_i(copy), .copy_va_i(copy_va), .write_done_i,
    .landed_o(landed),
    .want_i(word_want), .qp_i(packet.qp), .address_i(piece.address), .va_i(result.miss.va),
    .early_valid_i(early), .early_i(early_word),
    .done_o(word_done), .error_o(word_error), .value_o(word),
    .read_valid_o(read_valid_o[ReaderAtomic]),
    .read_ready_i(read_ready_i[ReaderAtomic]),
    .read_o(read_o[int'(ReaderAtomic)]),
    .read_data_valid_i(read_data_valid_i[ReaderAtomic]), .read_data_i
  );

  // The placer asks for one packet's bytes at a time, and those lie in two pages at most.
  mmu #(.Pieces(2)) u_mmu (
    .clk_i, .rst_ni, .flush_i, .flush_fast_i, .miss_o(tlb_miss),
    .request_valid_i(mmu_valid), .request_ready_o(mmu_ready), .request_i(translate),
    .piece_valid_o(mmu_piece_valid), .piece_ready_i(mmu_piece_ready), .piece_o(mmu_piece),
    .lookup_valid_o(lookup_valid_o[0]), .lookup_ready_i(lookup_ready_i[0]), .lookup_o(lookup_o[0]),
    .entry_i,
    .read_valid_o(read_valid_o[ReaderRxTable]),
    .read_ready_i(read_ready_i[ReaderRxTable]),
    .read_o(read_o[int'(ReaderRxTable)]),
    .read_data_valid_i(read_data_valid_i[ReaderRxTable]), .read_data_i
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_execute_gate (
    .clk_i, .rst_ni, .clk_o(execute_clk),
    .enable_i(next_valid || discarding || rx_stop_valid_i || !stops_idle || executing || read_valid ||
              command_valid_i || configure_i || doorbell_valid || issued_read_write_i || served_write_i)
  );

  prim_clock_gate #(.WakeCycles(ClearCycles)) u_issued_gate (
    .clk_i, .rst_ni, .clk_o(issued_clk),
    .enable_i(issued_write_i || next_ready)
  );

  // ---- Write and retire -------------------------------------------------------------------------

  payload_writer u_writer (
    .clk_i, .rst_ni, .store_i(store), .store_at_i(store_at), .store_data_i(store_data),
    .copy_valid_i(copy_valid), .copy_ready_o(copy_ready), .copy_i(copy), .error_update_i(error_update),
    .may_start_i(may_write), .started_o(write_started), .write_valid_o, .write_ready_i, .write_o
  );

  retirer u_retirer (
    .clk_i, .rst_ni, .busy_o(retiring), .waiting_o(arriving_o), .reporting_o(reporting),
    .failed_o(failed),
    .retire_valid_i(retire_valid), .retire_room_o(retire_room), .retire_i(retire),
    .retired_o(retired), .read_ahead_retired_o(read_ahead_retired), .freed_o(freed),
    .may_write_o(may_write), .write_started_i(write_started), .write_done_i, .write_error_i,
    .error_update_o(error_update),
    .response_valid_o, .response_done_i, .response_qp_o, .response_o,
    .ack_event_valid_o, .ack_event_done_i, .ack_event_qp_o, .ack_event_o,
    .completion_valid_o, .completion_ready_i, .completion_o, .event_valid_o, .event_ready_i, .event_o
  );

  // ---- What commands and invalidations wait for -------------------------------------------------

  receive_fence u_fence (
    .clk_i, .rst_ni, .packet_enters_i(looks_ahead), .packet_leaves_i(done),
    .discarding_i(discarding), .write_enters_i(copy_valid && copy_ready),
    .write_leaves_i(write_done_i), .mark_i(fence_mark_i), .passed_o(fence_passed_o),
    .resume_i(command_done_o && command_i.op == OpResume), .resumed_o(resumed)
  );

  receive_drain u_drain (
    .clk_i, .rst_ni, .idle_o(drain_idle), .hold_i, .command_i, .target_o(target), .busy_o,
    .packet_enters_i(ordered_valid && ordered_ready), .packet_leaves_i(done),
    .interrupting_i(stopping || interrupting), .retire_enters_i(retire_valid),
    .retire_leaves_i(retired), .reporting_i(reporting),
    .output_valid_i({response_valid_o, ack_event_valid_o}),
    .output_done_i({response_done_i, ack_event_done_i})
  );

  assign idle_o = parser_idle && reorder_idle && stops_idle && drain_idle &&
                  !(frame_valid || admitting || prefetching || waiting_valid || next_valid ||
                    discarding || executing || retiring);

  always_comb begin
    stats_o                  = parser_stats | admission_stats | reorder_stats | engine_stats;
    stats_o.rx_tlb_misses    = tlb_miss || early_miss;
    stats_o.responder_errors = failed;
  end
endmodule
