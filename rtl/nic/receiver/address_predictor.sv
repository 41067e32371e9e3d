// Works out from a packet's headers, and from its prefetched WQE, which translation the placer will
// ask for. It is only a prediction: translation_select uses it if the two requests are the same.
// Datagrams get none, since their buffers begin with a GRH, and only a WQE's first SGE is looked at.
// Nor do XRC atomics, whose word must not be read before their SRQ has been checked.
`include "prim_assert.svh"

module address_predictor
  import mmu_pkg::*;
  import nic_pkg::*;
  import receiver_pkg::*;
  import roce_pkg::*;
  import transport_pkg::*;
  import wqe_pkg::*;
(
  input  logic                clk_i,
  input  logic                rst_ni,

  // Table writes, from the command.
  input  logic                configure_i,
  input  transport_command_t  command_i,

  // A packet, which holds still from begins_o until its prediction is out.
  input  logic                packet_valid_i,
  output logic                begins_o,
  input  rx_packet_t          packet_i,
  input  wqe_prediction_t     wqe_i,

  // The units of its WQE, if that was fetched. They pass by while they are wanted.
  output logic                unit_want_o,
  input  logic                unit_passes_i,
  input  ring_unit_t          unit_i,

  // The prediction, for one cycle. A valid one's request stays for the MMU until that is ready.
  output logic                prediction_valid_o,
  output address_prediction_t prediction_o,
  output logic                request_valid_o,
  input  logic                request_ready_i
);
  typedef enum logic [1:0] {ReadTables, FindStart, AddOffset, Offer} state_e;

  typedef struct packed {
    logic       datagram;
    logic       xrc;
    logic       atomics;
    pd_t        pd;
    logic [2:0] mtu;
  } config_t;

  // The first packet of a QP's latest long message. Offsets follow from PSNs, so a packet that is
  // lost or repeated does not mislead those behind it.
  typedef struct packed {
    psn_t        psn;
    addr_t       va;
    logic [31:0] key;
    logic [31:0] length;
  } message_t;

  state_e state_q;
  config_t cfg;
  message_t message, header;
  traits_t traits;
  translate_t request_q;
  psn_t packets_before_q;
  logic scatters, translates_q, starts, predicted_q, unit_want_q;

  assign traits     = packet_i.traits;
  assign scatters   = traits.send || traits.response;
  assign begins_o   = state_q == ReadTables && packet_valid_i;
  assign starts     = state_q == FindStart && !request_valid_o && (!unit_want_q || unit_passes_i);
  assign header = '{
    psn: packet_i.psn, va: packet_i.extension.reth.va, key: packet_i.extension.reth.key,
    length: packet_i.extension.reth.length
  };

  prim_ram #(.T(config_t), .Depth(NumQps), .Live(1'b0)) u_configs (
    .clk_i, .rst_ni,
    .write_i(configure_i), .write_addr_i(qp_t'(command_i.index)),
    .write_data_i({command_i.qp.service == ServiceUd, command_i.qp.xrc == XrcTarget,
                   command_i.qp.access.remote_atomic && command_i.qp.xrc == XrcNone,
                   command_i.qp.pd, command_i.qp.mtu}),
    .read_i(begins_o), .read_addr_i(packet_i.qp), .data_o(cfg)
  );

  prim_ram #(.T(message_t), .Depth(NumQps), .Live(1'b0)) u_messages (
    .clk_i, .rst_ni,
    .write_i(starts && translates_q && traits.first && !traits.last && !traits.response),
    .write_addr_i(packet_i.qp), .write_data_i(header),
    .read_i(begins_o && !traits.first), .read_addr_i(packet_i.qp), .data_o(message)
  );

  // The request for the message's first byte.
  function automatic translate_t start_of(wqe_sge_t sge);
    translate_t request;
    message_t from;
    from = traits.first ? header : message;
    request = '{
      purpose: traits.read ? AccessRemoteRead : traits.atomic ? AccessRemoteAtomic : AccessRemoteWrite,
      check_only: traits.read, qp: packet_i.qp, pd: cfg.xrc ? wqe_i.pd : cfg.pd, key: from.key,
      va: from.va, span: traits.atomic ? 32'd8 : from.length, length: packet_i.length
    };
    if (traits.atomic || packet_i.operation == AtomicAcknowledge) request.length = 13'd8;
    if (traits.atomic_write) request.purpose = AccessRemoteAtomicWrite;
    if (scatters) begin
      request.purpose = AccessLocalWrite;
      request.pd      = wqe_i.pd;
      request.key     = sge.key;
      request.va      = sge.address;
      request.span    = sge.length;
    end
    return request;
  endfunction

  assign unit_want_o        = unit_want_q && !(state_q == FindStart && request_valid_o);
  assign prediction_valid_o = state_q == Offer && !unit_want_q;
  assign prediction_o       = '{valid: predicted_q, request: request_q};

  always_ff @(posedge clk_i) begin
    if (begins_o) begin
      logic translates;
      translates = !packet_i.refused && (!scatters || wqe_i.fetched) &&
                   (packet_i.length != '0 || traits.read || traits.atomic || traits.response);
      state_q      <= translates || wqe_i.fetched ? FindStart : Offer;
      translates_q <= translates;
      predicted_q  <= 1'b0;
      unit_want_q  <= wqe_i.fetched;
    end
    if (unit_passes_i && unit_i.last) unit_want_q <= 1'b0;
    if (request_ready_i) request_valid_o <= 1'b0;
    if (starts) begin
      receive_wqe_t head;
      wqe_sge_t sge;
      logic predicted;
      {sge, head} = unit_i.data;
      predicted = translates_q && !cfg.datagram && !(scatters && unit_i.error) &&
                  (!traits.atomic || (cfg.atomics && header.va[2:0] == '0));
      state_q          <= traits.first ? Offer : AddOffset;
      request_q        <= start_of(sge);
      packets_before_q <= packet_i.psn - (traits.response ? head.psn : message.psn);
      predicted_q      <= predicted;
      request_valid_o  <= predicted && traits.first;
    end
    if (state_q == AddOffset) begin
      state_q         <= Offer;
      request_q.va    <= request_q.va + 64'(bytes_in(packets_before_q, cfg.mtu));
      request_q.span  <= request_q.span - bytes_in(packets_before_q, cfg.mtu);
      request_valid_o <= predicted_q;
    end
    if (prediction_valid_o) state_q <= ReadTables;
    if (!rst_ni) begin
      state_q         <= ReadTables;
      unit_want_q     <= 1'b0;
      request_valid_o <= 1'b0;
    end
  end

  `ASSERT(PacketHoldsStill_A, state_q == ReadTables || packet_valid_i)
  `ASSERT(OnlyWantedUnitsPass_A, !unit_passes_i || unit_want_o)
  `ASSERT(RefusedPacketTranslatesNothing_A, !(prediction_valid_o && prediction_o.valid) || !packet_i.refused)
endmodule
