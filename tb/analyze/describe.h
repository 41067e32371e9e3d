// Descriptions of the hardware's codes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tb/record/probes.h"

namespace belfry::analyze {

// Such as "write to 0x7f3a1000+8192 with rkey 0x1204".
std::string TitleOf(const tb::WqeProbe& wqe);
// Such as "the region ends 4096 bytes earlier".
std::string WhyRefused(const tb::RefusalProbe& refusal);
// Such as "read of 0x7f3a1000+64 with lkey 0x204".
std::string AccessOf(const tb::RefusalProbe& refusal);
std::string_view ProblemText(uint64_t problem);
std::string_view DropText(uint64_t reasons);
std::string_view VendorMeaning(uint32_t vendor);
// The status that verbs gives it, such as "REM_ACCESS_ERR".
std::string_view StatusName(uint32_t vendor, bool bind);
std::string_view CqeTypeName(unsigned type);
std::string_view EventName(unsigned type);

}  // namespace belfry::analyze
