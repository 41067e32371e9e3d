// Verbs that Belfry lacks, for programs that link the provider: libibverbs' own would crash on
// their objects. Those that go through the context need nothing, as an empty operation gives
// EOPNOTSUPP.
#include <infiniband/verbs.h>

#include "sw/verbs/context.h"

namespace belfry::verbs {
extern "C" {

// NOLINTBEGIN(readability-named-parameter)
ibv_context* ibv_import_device(int) { return NoObject(EOPNOTSUPP); }
ibv_pd* ibv_import_pd(ibv_context*, uint32_t) { return NoObject(EOPNOTSUPP); }
ibv_mr* ibv_import_mr(ibv_pd*, uint32_t) { return NoObject(EOPNOTSUPP); }
ibv_dm* ibv_import_dm(ibv_context*, uint32_t) { return NoObject(EOPNOTSUPP); }
void ibv_unimport_pd(ibv_pd*) { errno = EOPNOTSUPP; }
void ibv_unimport_mr(ibv_mr*) { errno = EOPNOTSUPP; }
void ibv_unimport_dm(ibv_dm*) { errno = EOPNOTSUPP; }

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd*, uint64_t, size_t, uint64_t, int, int) {
  return NoObject(EOPNOTSUPP);
}

int ibv_resolve_eth_l2_from_gid(ibv_context*, ibv_ah_attr*, uint8_t*, uint16_t*) {
  return Report(EOPNOTSUPP);
}
// NOLINTEND(readability-named-parameter)

}  // extern "C"
}  // namespace belfry::verbs
