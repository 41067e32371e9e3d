// Comes before Verilator's FST writer. The one of 5.052 aborts if a write has failed, on a check
// that is meant for debugging it. Without that it ends, and the harness reports the file and the
// cause.
#pragma once

#if __has_include(<fstcpp/fstcpp_assertion.h>)
#include <fstcpp/fstcpp_assertion.h>
#undef FST_DCHECK_EQ
#define FST_DCHECK_EQ(a, b)
#endif
