// In a coverage build every model calls this as it is destroyed.
#pragma once

class VerilatedContext;

namespace belfry::tb {

// Writes the counts of all of the context's models, once, to a new file in $BELFRY_COVERAGE.
void SaveCoverage(VerilatedContext& context);

}  // namespace belfry::tb
