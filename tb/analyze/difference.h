// Says which fields of a port differ between two runs, and which request they belong to.
#pragma once

#include <string>

#include "tb/record/port_difference.h"
#include "tb/record/replay.h"

namespace belfry::analyze {

// Such as "host 1's NIC port m_axi_w".
std::string PortNameOf(const tb::PortDifference& difference);

// A table of the fields that differ, with a heading for each side. If a side has no values, it
// gives every field of the other.
std::string FieldTable(const tb::PortDifference& difference, const std::string& first,
                       const std::string& second);

// A line on the request or the register that the port served in `record`. Empty if there is none.
std::string RequestLine(tb::ChunkReader& record, const tb::PortDifference& difference);

}  // namespace belfry::analyze
