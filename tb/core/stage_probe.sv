// Says what each stage of the NIC does in each cycle, for `belfry profile`. It is bound into the
// simulated NIC only, and enabled only in a replay. The profile knows no stage and no signal but
// from here, and prints these words as they are. An activity is one of:
//
//   ""                idle
//   "busy"            it does work
//   "waits for ..."   it can take nothing else until an answer comes
//   "blocked by ..."  a later stage takes nothing from it
//   "starved of ..."  its data is on the way, and it has room to ask for more
//
// A stage limits a run in which it is nearly always busy or waiting.
module stage_probe (
  input logic clk_i
);
  /* verilator tracing_off */
  /* verilator coverage_off */
  localparam int MaxStages = 16;

  logic enabled /* verilator public_flat_rw */;
  int stages /* verilator public_flat_rd */;
  string names[MaxStages] /* verilator public_flat_rd */;
  string activities[MaxStages] /* verilator public_flat_rd */;

  logic stopped_for_read;  // and has begun no WQE since
  int parked_turns;

  initial {enabled, stages, stopped_for_read, parked_turns} = '0;

  // Without a clock of its own, its strings would be made and destroyed in every cycle of every run.
  logic clk;

  prim_clock_gate u_gate (.clk_i, .rst_ni(1'b1), .enable_i(enabled), .clk_o(clk));

  `define COMMANDS u_transport.u_commands
  `define SQ u_transport.u_requester
  `define EXECUTOR `SQ.u_executor
  `define LIMITER u_transport.u_congestion.u_limiter
  `define TX u_transport.u_transmitter
  `define RX u_transport.u_receiver
  `define AHEAD `RX.u_lookahead
  `define PLACER `RX.u_placer
  `define LOADER `RX.u_loader

  // The harness reads these after each edge. Nothing else does, so they need no delayed assignment.
  // verilator lint_off BLKSEQ
  task automatic stage(string name);
    names[stages]      = name;
    activities[stages] = "";
    stages++;
  endtask

  // The first condition that holds is the stage's activity.
  task automatic when(logic condition, string activity);
    if (condition && activities[stages-1] == "") activities[stages-1] = activity;
  endtask

  always @(posedge clk) if (enabled) begin
    stages = 0;

    stage("register port");
    when(u_doorbell.sq_valid_o && !u_doorbell.sq_ready_i, "blocked by the SQ scheduler");
    when(belfry_nic.s_axil_wvalid_i || belfry_nic.s_axil_arvalid_i, "busy");

    stage("QP and key commands");
    when(`COMMANDS.state_q inside {`COMMANDS.DrainTransmit, `COMMANDS.SendAcks, `COMMANDS.DrainReceive},
         "waits for the data path to drain");
    when(`COMMANDS.state_q inside {`COMMANDS.AwaitOldWalks, `COMMANDS.AwaitOldPages},
         "waits for the packets under way");
    when(`COMMANDS.state_q != `COMMANDS.Idle, "busy");

    stage("SQ scheduler");
    when(!`SQ.u_control.advance, "blocked by the CQE writer or the EQs");
    when(`SQ.u_control.picked_q, "busy");

    if (`EXECUTOR.began_o) stopped_for_read = 1'b0;
    if (`EXECUTOR.report_valid_o && `EXECUTOR.stop_q == requester_pkg::StopForRead) stopped_for_read = 1'b1;

    stage("WQE executor");
    when(`EXECUTOR.state_q == `EXECUTOR.Emit && !`EXECUTOR.emit, "blocked by the transmitter");
    when(`EXECUTOR.report_valid_o && !`EXECUTOR.report_ready_i, "blocked by the SQ scheduler");
    when(`EXECUTOR.loaded_ready_o && !`SQ.loaded_valid && !`SQ.unit_valid && !`SQ.chunk_room,
         "waits for WQE reads with its queue full");
    // Passing over the WQEs that were fetched in vain is no work of its own.
    when(stopped_for_read, "starved of WQEs that max_rd_atomic or a fence holds back");
    when(`EXECUTOR.loaded_ready_o && !`SQ.loaded_valid && !`SQ.unit_valid, "starved of WQEs");
    when(`EXECUTOR.key_operation_valid_o, "waits for the key table");
    when(!`EXECUTOR.idle_o, "busy");

    stage("reply server");
    when(u_transport.u_replies.phase_q != u_transport.u_replies.Idle, "busy");
    when(u_transport.reply_valid && !u_transport.reply_ready, "blocked by the transmitter");

    if (`LIMITER.step_q inside {`LIMITER.AskRequest, `LIMITER.AskRead}) parked_turns++;
    parked_turns -= int'(`LIMITER.request_turn_o.valid) + int'(`LIMITER.read_turn_o.valid);
    if (parked_turns < 0) parked_turns = 0;

    stage("rate limiter");
    when(parked_turns != 0, "waits for credit at the rate that CNPs have set");

    stage("transmit MMU");
    when(`TX.piece_valid && !`TX.piece_ready, "blocked by the payload reads");
    when(`TX.u_mmu.u_walker.waiting_valid && !`TX.u_gather.pending_room,
         "waits for translation misses with its queue full");
    when(`TX.u_mmu.checking_q || `TX.u_mmu.checked_valid, "busy");
    when(`TX.u_mmu.u_walker.waiting_valid, "starved of page tables");

    stage("framer");
    when(`TX.u_framer.step, "busy");
    when(`TX.beats != '0 && !`TX.beat_ready, "blocked by the wire");
    when(`TX.tx_status_valid, "blocked by the SQ scheduler or the reply server");
    when(!`TX.packet_room || `TX.request_full_q || `TX.reply_full_q,
         "waits for payload reads with its queue full");
    when(`TX.beats != '0, "starved of payload");

    stage("wire out");
    when(u_mac.send_valid_i && u_mac.u_transmit.closed_q, "waits for a PFC pause to end");
    when(belfry_nic.tx_tvalid_o && !belfry_nic.tx_tready_i, "blocked by the switch");
    when(belfry_nic.tx_tvalid_o, "busy");

    stage("wire in");
    when(belfry_nic.rx_tvalid_i ? !belfry_nic.rx_tready_o : u_mac.crowded_o, "blocked by the receive engine");
    when(belfry_nic.rx_tvalid_i, "busy");

    stage("reorder buffer");
    when(`RX.ordered_valid && !`RX.ordered_ready, "blocked by the receive lookahead");
    when(`RX.u_reorder.state_q != `RX.u_reorder.Idle, "busy");
    when(!`RX.u_reorder.empty_q, "starved of a lost packet");

    stage("receive lookahead");
    when(`RX.waiting_valid && (!`AHEAD.packet_room || (!`AHEAD.u_mmu.checked_room && `AHEAD.piece_valid)),
         "blocked by the receive engine");
    when(`RX.waiting_valid && !`AHEAD.u_mmu.checked_room, "waits for translation misses with its queue full");
    when(`AHEAD.unit_want && !`RX.prefetched_valid && !`RX.predicted_room,
         "waits for receive WQE reads with its queue full");
    when(`AHEAD.unit_want && !`RX.prefetched_valid, "starved of receive or scatter WQEs");
    when(`RX.waiting_valid, "busy");

    stage("receive engine");
    when(`RX.u_mmu.u_walker.waiting_valid, "waits for translation misses");
    when(`RX.u_operand.state_q inside {`RX.u_operand.AwaitWrites, `RX.u_operand.Request,
                                       `RX.u_operand.AwaitData},
         "waits for the memory accesses of atomics");
    when(`RX.early && !`RX.early_valid &&
         (`AHEAD.u_atomics.piece_valid || `AHEAD.u_atomics.state_q != `AHEAD.u_atomics.Pass),
         "waits for atomics' words");
    when(`RX.early && !`RX.early_valid && !`AHEAD.packet_room,
         "waits for translation misses with its queue full");
    when(`RX.early && !`RX.early_valid, "starved of translations");
    when(`PLACER.key_operation_valid_o, "waits for the key table");
    when(`LOADER.state_q inside {`LOADER.Request, `LOADER.TakeAgain},
         "waits for receive WQEs that were not prefetched");
    when(`RX.copy_valid && !`RX.copy_ready, "blocked by the payload writer");
    when(`RX.u_engine.phase_q == `RX.u_engine.Plan && !`RX.retire_room, "blocked by the retirer");
    when(`RX.executing, "busy");

    stage("payload writer");
    when(`RX.u_writer.step, "busy");
    when(`RX.write_valid_o && !`RX.write_ready_i, "waits for the host's bus");
    when(`RX.u_writer.copy_valid, "waits for write responses with its queue full");

    stage("retirer");
    when(`RX.u_retirer.pop, "busy");
    when(`RX.completion_valid_o && !`RX.completion_ready_i, "blocked by the CQE writer");
    when(`RX.u_retirer.landed_q, "blocked by the SQ scheduler or the reply server");
    when(`RX.u_retirer.head_valid && !`RX.u_retirer.lands && !`RX.retire_room,
         "waits for write responses with its queue full");
    when(`RX.u_retirer.head_valid && !`RX.u_retirer.lands, "starved of write responses");
    when(`RX.u_retirer.head_valid, "busy");

    stage("CQE writer");
    when(u_cqe_writer.write_valid_o && !u_cqe_writer.write_ready_i, "waits for the host's bus");
    when(u_cqe_writer.phase_q != u_cqe_writer.Idle, "busy");
  end
  // verilator lint_on BLKSEQ

  `undef COMMANDS
  `undef SQ
  `undef EXECUTOR
  `undef LIMITER
  `undef TX
  `undef RX
  `undef AHEAD
  `undef PLACER
  `undef LOADER
endmodule

bind belfry_nic stage_probe u_stage_probe (.clk_i);
