#include "sw/cli/middleware_defaults.h"

#include <array>
#include <cstdlib>
#include <utility>

namespace belfry::cli {
namespace {

// docs/middleware.md gives the reason for each.
constexpr auto kDefaults = std::to_array<std::pair<const char*, const char*>>({
    {"UCX_TLS", "rc_verbs,ud_verbs,self"},
    {"FI_PROVIDER", "verbs"},
    {"MPIR_CVAR_NOLOCAL", "1"},
    {"OMPI_MCA_pml", "ucx,cm"},
    {"OMPI_MCA_mtl", "ofi"},
    {"OMPI_MCA_btl", "self"},
    {"OMPI_MCA_osc", "^sm,rdma"},
    {"OMPI_MCA_pml_ucx_tls", "any"},
    {"OMPI_MCA_pml_ucx_devices", "any"},
    {"OMPI_MCA_mpi_yield_when_idle", "1"},
    {"OMPI_MCA_hwloc_base_binding_policy", "none"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"PRTE_MCA_hwloc_default_binding_policy", "none"},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
});

}  // namespace

void SetMiddlewareDefaults() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  for (const auto& [name, value] : kDefaults) setenv(name, value, 0);
}

}  // namespace belfry::cli
