// Hardware, driver and checkers all take their layouts from rtl/spec, so a mistake there would
// agree with itself everywhere. These cases hold the layouts to literal bytes: those of MANA's and
// mlx5's software, and for Belfry's additions those of release 0.1.0.
#include <algorithm>
#include <array>
#include <cstdint>

#include "sw/abi/cqe.h"
#include "sw/abi/eqe.h"
#include "sw/abi/page_fault.h"
#include "sw/abi/page_table.h"
#include "sw/abi/probes.h"
#include "sw/abi/wqe.h"
#include "sw/driver/nic_regs.h"
#include "tests/support/catch.h"

namespace belfry::abi {
namespace {

template <size_t kCount>
using Words = std::array<uint32_t, kCount>;

template <typename Enum, typename... Others>
std::array<uint32_t, 1 + sizeof...(Others)> Numbers(Enum first, Others... others) {
  return {static_cast<uint32_t>(first), static_cast<uint32_t>(others)...};
}

// `data` is bytes 32 to 59.
FaultEqe FaultOf(uint8_t subtype, const std::array<uint8_t, 28>& data, uint8_t last_byte) {
  std::array<uint8_t, 64> bytes{0, 0x0c, 0, subtype};
  std::ranges::copy(data, &bytes[32]);
  bytes[63] = last_byte;
  return Load<FaultEqe>(bytes.data());
}

FaultEqe Fault(FaultSubtype subtype) {
  return FaultEqe().set_kind(Mlx5Event::kPageFault).set_subtype(subtype);
}

TEST_CASE("doorbells are MANA's") {
  namespace doorbell = nic_regs::doorbell;
  CHECK((doorbell::arm_psn::kId(0x11) | doorbell::arm_psn::kKind(1) |
         doorbell::arm_psn::kPsn(0x100)) == 0x0000010001000011);
  CHECK((doorbell::cq::kId(5) | doorbell::cq::kIndex(64) | doorbell::cq::kArm(1)) ==
        0x8000004000000005);
  CHECK(doorbell::cq::kSolicitedOnly(1) == 0x01000000);
  CHECK((doorbell::sq::kId(8) | doorbell::sq::kProducer(0x80000040)) == 0x8000004000000008);
  CHECK((doorbell::rq::kId(8) | doorbell::rq::kWqes(3) | doorbell::rq::kProducer(0x60)) ==
        0x0000006003000008);
  CHECK((doorbell::eq::kId(2) | doorbell::eq::kIndex(9) | doorbell::eq::kArm(1)) ==
        0x8000000900000002);
  CHECK(Numbers(doorbell::sq::kOffset % 4096, doorbell::rq::kOffset % 4096,
                doorbell::arm_psn::kOffset % 4096, doorbell::cq::kOffset % 4096,
                doorbell::cq_consumer::kOffset % 4096,
                doorbell::eq::kOffset % 4096) == Words<6>{0, 0x400, 0x408, 0x800, 0x808, 0xff8});
  CHECK((doorbell::cq_consumer::kId(5) | doorbell::cq_consumer::kIndex(65)) == 0x0000004100000005);
  CHECK(Numbers(doorbell::kOffset, doorbell::kStride) == Words<2>{0x100000, 0x1000});
}

TEST_CASE("registers keep their released places") {
  using namespace nic_regs;  // NOLINT(google-build-using-namespace)
  CHECK(Numbers(id::kOffset, sizes::kOffset, limits::kOffset, status::kOffset, cycles::kOffset,
                argument::kOffset, argument::kStride, command::kOffset, command_status::kOffset,
                reply::kOffset) ==
        Words<10>{0, 8, 0x10, 0x18, 0x20, 0x100, 8, 0x140, 0x148, 0x150});
  CHECK(Numbers(msix::address::kOffset, msix::control::kOffset, msix::kStride,
                msix_pending::kOffset,
                msix_function::kOffset) == Words<5>{0x2000, 0x2008, 16, 0x3000, 0x3008});
  CHECK((id::kMagic(0x59464c42) | id::kMinor(2) | id::kMajor(1)) == 0x0001'0002'59464c42);
  CHECK((sizes::kQps(1) | sizes::kCqs(2) | sizes::kKeys(3) | sizes::kDoorbellPages(4)) ==
        0x0004'0003'0002'0001);
  CHECK((limits::kEqs(1) | limits::kVectors(2) | limits::kReads(3) | limits::kMulticastSlots(4) |
         limits::kClockMhz(5)) == 0x0005'0004'0003'0201);
  CHECK((status::kReady(true) | status::kFatal(FatalCause::kDeclared)) == 0x301);
  CHECK(status::kPortUp(true) == 2);
  CHECK((command::kOpcode(Opcode::kPageFaultResume) | command::kIndex(5)) == 0x509);
  CHECK((command_status::kRunning(true) | command_status::kResult(Result::kBusy)) == 0x401);
  CHECK((msix::control::kData(5) | msix::control::kMasked(true)) == 0x1'00000005);
  CHECK(msix_function::kMasked(true) == 1);
}

TEST_CASE("commands' arguments and replies keep their released places") {
  using namespace nic_regs;  // NOLINT(google-build-using-namespace)
  namespace qp = set_qp::control;
  CHECK((qp::kState(QpState::kInit) | qp::kSetState(true) | qp::kService(Service::kUc) |
         qp::kMtu(1) | qp::kMaxWqeUnits(2) | qp::kMaxRdAtomic(17)) == 0x00110000'02000509);
  CHECK((set_qp::queues::kRq(4) | set_qp::queues::kSendCq(0x800)) == 0x800'00040000);
  CHECK(Numbers(set_qp::ring::kLogUnits(7), set_rq::ring::kLogUnits(7),
                create_cq::ring::kLogEntries(7), resize_cq::ring::kLogEntries(7),
                create_eq::ring::kLogEntries(7)) == Words<5>{7, 7, 7, 7, 7});
  CHECK(set_rq::control::kWqeUnits(9) == 0x90000);
  CHECK((set_key::control::kKind(KeyKind::kRegion) | set_key::control::kLevels(6)) ==
        0x600'00000100);
  CHECK(resize_cq::control::kLimit(65) == 0x41'00000000);
  CHECK((set_port::link::kMac(0x0200'0000'0001) | set_port::link::kPkey(0x7fff)) ==
        0x7fff'0200'0000'0001);
  CHECK((set_port::control::kIp(0x7f580001) | set_port::control::kUp(true)) == 0x1'7f580001);
  CHECK(set_port::control::kReregister(true) == 0x2'00000000);
  CHECK(set_port::control::kQuiet(true) == 0x4'00000000);
  namespace state = qp_reply::word;
  CHECK((state::kSendPsn(1) | state::kState(QpState::kSqd) | state::kDraining(true) |
         state::kReceivePsn(2)) == 0x2'0c000001);
  CHECK(Numbers(resume_reply::word::kStale(true), cq_reply::word::kCount(128)) == Words<2>{1, 128});
}

TEST_CASE("counters keep their released offsets") {
  CHECK(nic_regs::counters::tx_frames::kOffset == 0x1000);
  CHECK(nic_regs::counters::dma_write_errors::kOffset == 0x1168);
}

TEST_CASE("WQEs are those that MANA's provider writes") {
  const SendWqe common =
      SendWqe().set_data_unit(1024).set_check_sn(true).set_signaled(true).set_psn(0x100).set_ssn(1);
  CHECK(SendWqe(common)
            .set_padding_slots(1)
            .set_slots(2)
            .set_oob_size(OobSize::kSize24)
            .set_opcode(WqeOpcode::kSend)
            .words == Words<12>{0x00000001, 0x44000602, 0x00010042, 0x00000001});
  CHECK(SendWqe(common)
            .set_slots(1)
            .set_oob_size(OobSize::kSize40)
            .set_opcode(WqeOpcode::kWriteImm)
            .set_rdma_address(0x1111111122222222)
            .set_rdma_rkey(3)
            .set_rdma_length(4)
            .set_rdma_immediate(5)
            .words == Words<12>{0, 0x44000701, 0x00010046, 1, 0x11111111, 0x22222222, 3, 4, 5});
  CHECK(SendWqe().set_fence(true).set_send_immediate(7).words == Words<12>{0, 0, 0x20, 0, 7});
  CHECK(SendWqe().set_solicited(true).set_invalidate_key(7).words == Words<12>{0, 0, 0x80, 0, 7});
  CHECK(WqeHeader().set_generation(true).set_oob_in_sgl(true).words == Words<2>{0x20, 0x800});
  CHECK(WqeHeader().set_last_vbytes(0xab).set_consume_credit(true).words ==
        Words<2>{0xab000000, 0x1000});
  CHECK(WqeHeader().set_gdma_fence(true).words == Words<2>{0, 0x2000});
  CHECK(ReceiveWqe().set_slots(3).set_oob_size(OobSize::kSize8).set_psn(0x123456).words ==
        Words<4>{0, 0x203, 0x123456, 0});
  CHECK(WqeSge().set_address(0x1111111122222222).set_key(3).set_length(4).words ==
        Words<4>{0x22222222, 0x11111111, 3, 4});
  using enum WqeOpcode;
  CHECK(Numbers(kUdSend, kUdSendImm, kSend, kSendImm, kSendInv, kWrite, kWriteImm, kRead,
                kInvalidate, kBind, kFetchAdd,
                kCompareSwap) == Words<12>{0, 1, 2, 3, 4, 5, 6, 7, 12, 29, 30, 31});
}

TEST_CASE("Belfry's WQEs keep their released places") {
  CHECK(WqeHeader().set_sgl_direct(true).set_inline_length(0x3ffff).words ==
        Words<2>{0x00ffffc0, 0x80000000});
  CHECK(SendWqe()
            .set_atomic_address(0x100000002)
            .set_atomic_rkey(3)
            .set_atomic_length(8)
            .set_atomic_swap_add(0x500000004)
            .set_atomic_compare(0x700000006)
            .words == Words<12>{0, 0, 0, 0, 1, 2, 3, 8, 4, 5, 6, 7});
  CHECK(SendWqe()
            .set_window_address(0x100000002)
            .set_window_key(3)
            .set_window_new_key(4)
            .set_window_length(0x600000005)
            .set_window_region_key(7)
            .set_window_access(0x1f)
            .set_window_type2(true)
            .words == Words<12>{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 0x11f});
  CHECK(SendWqe()
            .set_datagram_qkey(1)
            .set_datagram_immediate(2)
            .set_datagram_ip(0x7f580001)
            .set_datagram_udp_source(0xc001)
            .set_datagram_mac(0x0a0b0c0d0e0f)
            .set_datagram_hop_limit(64)
            .set_datagram_traffic_class(0x68)
            .words ==
        Words<12>{0, 0, 0, 0, 1, 2, 0, 0, 0x7f580001, 0x0c0d0e0f, 0xc0010a0b, 0x6840});
}

TEST_CASE("CQEs are those that MANA's provider reads") {
  CHECK(Cqe()
            .set_kind(CqeType::kError)
            .set_vendor_error(VendorError::kTxMessageTooLong)
            .set_error_msn(1)
            .set_error_syndrome(0x62)
            .set_error_psn(2)
            .set_error_responder_msn(3)
            .set_error_responder_psn(4)
            .set_error_qpn(5)
            .set_error_has_wqe(true)
            .set_error_position(7)
            .set_timestamp(0x800000009)
            .set_queue_id(0x123456)
            .set_is_sq(true)
            .set_owner(5)
            .words ==
        Words<16>{0x30222, 0x62000001, 2, 3, 4, 5, 1, 7, 0, 0, 0, 0, 8, 9, 0, 0xa1123456});
  CHECK(Cqe()
            .set_receive_length(1)
            .set_receive_source(2)
            .set_receive_immediate(3)
            .set_receive_position(4)
            .set_receive_qpn(5)
            .words == Words<16>{0, 1, 2, 3, 4, 5});
  CHECK(Cqe().set_armed_msn(1).set_armed_syndrome(0x1f).set_armed_psn(2).words ==
        Words<16>{0, 0x1f000001, 2});
  CHECK(Cqe().set_sent_position(0x40).set_sent_psn(2).words == Words<16>{0, 0x40, 2});
  CHECK(Cqe().set_local_request_psn(1).set_local_request_ssn(2).words == Words<16>{0, 1, 2});
  CHECK(QueueId().set_index(4).set_kind(RqKind::kScatter).words == Words<1>{0x11});
  using enum CqeType;
  CHECK(Numbers(kDatagram, kDatagramImm, kSend, kSendImm, kSendInv, kWriteImm, kArmed,
                kLocalRequest, kError) == Words<9>{1, 2, 3, 4, 5, 6, 7, 8, 34});
}

TEST_CASE("vendor errors have MANA's codes") {
  using enum VendorError;
  CHECK(Numbers(kRxInvalidRequest, kRxPacketLength, kRxRkeyInvalid, kRxRkeyRights, kRxRkeyRange,
                kRxMessageOverflow, kRxMisbehavingClient, kRxMalformedWqe, kRxBusError,
                kRxReadLengthMismatch, kRxNoWqe, kRxSgeInvalid, kRxSgeRights,
                kRxSgeRange) == Words<14>{0x003, 0x005, 0x043, 0x083, 0x0c3, 0x102, 0x108, 0x109,
                                          0x10c, 0x10f, 0x111, 0x143, 0x183, 0x1c3});
  CHECK(Numbers(kRxInvalidRequestNak, kRxRemoteAccessNak, kRxRemoteOperationNak, kRxRnrNak,
                kTxRetryLimit, kFlushed) == Words<6>{0x161, 0x162, 0x163, 0x164, 0x1c6, 0x1c7});
  CHECK(Numbers(kTxCorruptedWqe, kTxWqeBusError, kTxKeyRights, kTxKeyRange, kTxKeyInvalid,
                kTxPayloadBusError, kTxInvalidState, kTxMisbehavingClient, kTxMalformedSize,
                kTxMalformedField, kTxUnsupported, kTxLengthError,
                kTxMtuError) == Words<13>{0x201, 0x205, 0x206, 0x207, 0x208, 0x209, 0x20a, 0x20b,
                                          0x210, 0x211, 0x215, 0x216, 0x217});
  CHECK(Numbers(kKeyOpAbsent, kKeyOpBadIndex, kKeyOpBadTag, kKeyOpWrongDomain, kKeyOpRights,
                kKeyOpRange, kKeyOpIllegal, kRxBadResponse, kPageFaultFailed) ==
        Words<9>{0x220, 0x221, 0x222, 0x223, 0x224, 0x226, 0x227, 0x300, 0x301});
}

TEST_CASE("EQEs are GDMA's, with mlx5's events from 192 on") {
  CHECK(Eqe()
            .set_resource(0x123456)
            .set_kind(EventType::kQpFatal)
            .set_subtype(9)
            .set_owner(3)
            .words == Words<4>{0x123456, 0, 0, 0x600009b0});
  using enum EventType;
  CHECK(Numbers(kCompletion, kTest, kEstablished, kSqDrained, kCqError, kDeviceFatal, kPortChange,
                kRequestError, kAccessError, kLastWqe, kSrqLimit) ==
        Words<11>{3, 64, 192 + 0x02, 192 + 0x03, 192 + 0x04, 192 + 0x08, 192 + 0x09, 192 + 0x10,
                  192 + 0x11, 192 + 0x13, 192 + 0x14});
  CHECK(Numbers(PortEvent::kDown, PortEvent::kActive, PortEvent::kPkeyChange,
                PortEvent::kAddressChange, PortEvent::kReregister, PortEvent::kArpReceived,
                CqFailure::kOverran, CqFailure::kWriteFailed) == Words<8>{1, 4, 7, 8, 9, 15, 1, 2});
}

TEST_CASE("page faults are mlx5's") {
  const FaultEqe memory = FaultOf(2, {0x80, 0, 0, 0x0f, 0,    2, 0, 1,    0, 0, 0, 0x40, 0, 0, 0x10,
                                      0,    0, 0, 0x12, 0x34, 0, 0, 0x7f, 0, 0, 0, 0x10, 0},
                                  1);
  CHECK(memory.memory_token() == 0x000100000040);
  CHECK(memory.memory_address() == 0x7f0000001000);
  CHECK(memory == Fault(FaultSubtype::kMemory)
                      .set_memory_last(true)
                      .set_memory_pages_after(15)
                      .set_memory_pages_before(2)
                      .set_memory_token(0x000100000040)
                      .set_memory_pages(1)
                      .set_memory_key(0x1234)
                      .set_memory_address(0x7f0000001000)
                      .set_owner(true));
  CHECK(FaultOf(0, {0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 5, 6,  0,  7,
                    8, 9, 0, 0, 0, 0, 0, 0, 0, 0, 1, 10, 11, 12},
                0) == Fault(FaultSubtype::kWqe)
                          .set_wqe_bytes_committed(0x102)
                          .set_wqe_position(0x304)
                          .set_wqe_packet_length(0x506)
                          .set_wqe_token(0x70809)
                          .set_wqe_requester(true)
                          .set_wqe_queue(0x0a0b0c));
  CHECK(FaultOf(0, {}, 0).set_wqe_write(true).bytes()[56] == std::byte{2});
  CHECK(FaultOf(1, {0, 0, 1, 2, 0, 0, 3, 4, 0, 0,  5, 6,  0,  0,
                    7, 8, 9, 0, 0, 0, 0, 0, 0, 10, 6, 11, 12, 13},
                0) == Fault(FaultSubtype::kRdma)
                          .set_rdma_bytes_committed(0x102)
                          .set_rdma_key(0x304)
                          .set_rdma_packet_length(0x506)
                          .set_rdma_length(0x708)
                          .set_rdma_address(0x090000000000000a)
                          .set_rdma_is_rdma(true)
                          .set_rdma_write(true)
                          .set_rdma_token(0x0b0c0d));
}

TEST_CASE("the resume command is mlx5's") {
  const auto from = [](const std::array<uint8_t, 16>& bytes) { return Load<FaultResume>(&bytes); };
  const FaultResume resume = FaultResume().set_opcode(Mlx5Opcode::kPageFaultResume);
  CHECK(FaultResume(resume).set_failed(true).set_memory_token(0x010203040506) ==
        from({2, 4, 0, 0, 0, 0, 0, 0, 0x80, 0, 1, 2, 3, 4, 5, 6}));
  CHECK(FaultResume(resume)
            .set_transport_is_rdma(true)
            .set_transport_requester(true)
            .set_transport_queue(0x010203)
            .set_transport_token(0x040506) ==
        from({2, 4, 0, 0, 0, 0, 0, 0, 5, 1, 2, 3, 0, 4, 5, 6}));
  CHECK(FaultToken().set_side(FaultSide::kIncoming).set_qp(0x10).set_generation(1).words ==
        Words<2>{0x42, 1});
}

TEST_CASE("keys and page-table entries keep their released places") {
  CHECK(MemoryKey().set_index(0x12).set_tag(0x34).words == Words<1>{0x1234});
  CHECK(PageTableEntry().set_page(0xabcde12345).set_readable(true).words ==
        Words<2>{0x12345001, 0xabcde});
  CHECK(PageTableEntry().set_writable(true).words == Words<2>{2, 0});
}

TEST_CASE("a setter keeps a wide value's low bits, and leaves its neighbours alone") {
  CHECK(SendWqe().set_ssn(0xffffffff).words[3] == 0x00ffffff);
  CHECK(Cqe().set_queue_id(0xffffff).set_owner(7).set_queue_id(1).words[15] == 0xe0000001);
}

TEST_CASE("probes keep the layouts of recorded runs") {
  CHECK(Numbers(Probe::kWqe, Probe::kRequester, Probe::kTxRefusal, Probe::kRxRefusal, Probe::kFault,
                Probe::kDrop, Probe::kProblem) == Words<7>{0, 1, 2, 3, 4, 5, 6});
  CHECK(Numbers(sizeof(WqeProbe), sizeof(RequesterProbe), sizeof(RefusalProbe), sizeof(FaultProbe),
                sizeof(DropProbe), sizeof(ProblemProbe)) == Words<6>{88, 48, 112, 48, 8, 32});
  CHECK(Numbers(WaitReason::kToFail, AccessPurpose::kRemoteAtomic, TranslationStatus::kBadRange,
                FaultSide::kReadData, Problem::kKey, Problem::kInvalidate,
                DropReason::kBadQkey) == Words<7>{5, 5, 3, 3, 11, 16, 6});
}

}  // namespace
}  // namespace belfry::abi
