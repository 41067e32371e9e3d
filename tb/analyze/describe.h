// Descriptions of the hardware's codes, packets and queue entries.
#pragma once

#include <infiniband/verbs.h>

#include <string>
#include <string_view>

#include "sw/abi/cqe.h"
#include "sw/abi/eqe.h"
#include "sw/abi/probes.h"
#include "sw/abi/roce.h"

namespace belfry::analyze {

// Such as "write to 0x7f3a1000+8192 with rkey 0x1204".
std::string TitleOf(const abi::WqeProbe& wqe);
// Such as "write", or "key operation".
std::string_view OperationOf(const abi::WqeProbe& wqe);
// Such as "the region ends 4096 bytes earlier".
std::string WhyRefused(const abi::RefusalProbe& refusal);
// Such as "reading 0x7f3a1000+64 with lkey 0x204".
std::string AccessOf(const abi::RefusalProbe& refusal);
std::string_view ProblemText(abi::Problem problem);
std::string_view DropText(const abi::DropProbe& drop);
std::string_view VendorMeaning(abi::VendorError vendor);
ibv_wc_status StatusOf(abi::VendorError vendor, bool bind);
// Such as "REM_ACCESS_ERR".
std::string_view StatusName(abi::VendorError vendor, bool bind);
std::string_view CqeTypeName(abi::CqeType type);
std::string_view EventName(abi::EventType type);
std::string DetailOf(const roce::PacketView& packet);
std::string DetailOf(const abi::FaultEqe& eqe);

}  // namespace belfry::analyze
