#include "tb/check/entry_rules.h"

#include "sw/hal/hal.h"

namespace belfry::check {
namespace {

using abi::CqeType;
using abi::FaultSubtype;
using roce::OpcodeInfo;

bool HasReservedBits(abi::FaultEqe fault) {
  if (fault.subtype() == FaultSubtype::kWqe) {
    fault.set_wqe_bytes_committed(0).set_wqe_position(0).set_wqe_packet_length(0).set_wqe_token(0);
    fault.set_wqe_write(false).set_wqe_requester(false).set_wqe_queue(0);
  } else if (fault.subtype() == FaultSubtype::kRdma) {
    fault.set_rdma_bytes_committed(0).set_rdma_key(0).set_rdma_packet_length(0).set_rdma_length(0);
    fault.set_rdma_address(0).set_rdma_is_rdma(false).set_rdma_write(false).set_rdma_token(0);
  } else {
    fault.set_memory_last(false).set_memory_pages_after(0).set_memory_pages_before(0);
    fault.set_memory_token(0).set_memory_pages(0).set_memory_key(0).set_memory_address(0);
  }
  return fault.set_kind({}).set_subtype({}).set_owner(false) != abi::FaultEqe();
}

bool Describes(const abi::FaultEqe& fault, const ReceivedPacket& packet) {
  const bool atomic = packet.info.has(OpcodeInfo::kAtomicEth);
  const bool read = packet.info.kind == OpcodeInfo::kRead;
  const uint64_t length = atomic ? sizeof(uint64_t) : packet.header.length;
  // A duplicate of a read may end before the original does.
  return (atomic || packet.info.has(OpcodeInfo::kReth)) && fault.rdma_key() == packet.header.key &&
         fault.rdma_address() == packet.header.address && fault.rdma_write() != read &&
         (read ? fault.rdma_length() <= length : fault.rdma_length() == length);
}

}  // namespace

bool HasReservedBits(abi::Cqe cqe) {
  const CqeType type = cqe.kind();
  if (type == CqeType::kError) {
    cqe.set_vendor_error({}).set_error_msn(0).set_error_syndrome(0).set_error_psn(0);
    cqe.set_error_responder_msn(0).set_error_responder_psn(0).set_error_qpn(0);
    cqe.set_error_has_wqe(false).set_error_position(0);
  } else if (type == CqeType::kArmed) {
    cqe.set_armed_msn(0).set_armed_syndrome(0).set_armed_psn(0);
  } else if (type == CqeType::kLocalRequest) {
    cqe.set_local_request_psn(0).set_local_request_ssn(0);
  } else if (cqe.is_sq()) {
    cqe.set_sent_position(0).set_sent_psn(0);
  } else {
    cqe.set_receive_length(0).set_receive_source(0).set_receive_ipv6(false);
    cqe.set_receive_immediate(0).set_receive_position(0).set_receive_qpn(0);
  }
  return cqe.set_kind({}).set_timestamp(0).set_queue_id(0).set_is_sq(false).set_owner(0) !=
         abi::Cqe();
}

bool HasReservedBits(abi::Eqe eqe) {
  return eqe.set_resource(0).set_kind({}).set_subtype(0).set_owner(0) != abi::Eqe();
}

const char* FindDefect(const abi::FaultEqe& fault, const RecentLog<ReceivedPacket>& packets) {
  const FaultSubtype subtype = fault.subtype();
  if (fault.kind() != abi::Mlx5Event::kPageFault || subtype > FaultSubtype::kMemory) {
    return "of an unknown type";
  }
  if (HasReservedBits(fault)) return "with reserved bits set";
  if (subtype == FaultSubtype::kMemory) {
    if (!fault.memory_last()) return "that is not its token's last";
    if (fault.memory_address() % hal::kPageSize != 0) return "that starts inside a page";
  } else if (subtype == FaultSubtype::kRdma) {
    if (!fault.rdma_is_rdma()) return "of an RDMA operation that is not marked as one";
    // An event may wait for any time, and its request is then forgotten.
    const auto asked = [&](uint64_t index) { return Describes(fault, packets[index]); };
    if (packets.begin() == 0 && !packets.Search(0, packets.end(), asked)) {
      return "whose key, address, length and direction are those of no request that arrived";
    }
  }
  return nullptr;
}

}  // namespace belfry::check
