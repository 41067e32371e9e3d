// What the bytes of a CQE or an EQE may hold, by docs/layouts.md.
#pragma once

#include "sw/abi/cqe.h"
#include "sw/abi/eqe.h"
#include "sw/abi/page_fault.h"
#include "tb/check/received_packets.h"

namespace belfry::check {

// Whether a bit is set that is in no field of the entry's type.
bool HasReservedBits(abi::Cqe cqe);
bool HasReservedBits(abi::Eqe eqe);

// Null, or what goes on from "a page fault ".
const char* FindDefect(const abi::FaultEqe& fault, const RecentLog<ReceivedPacket>& packets);

}  // namespace belfry::check
