#include "sw/verbs/address.h"

#include <netinet/ip.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <string_view>

#include "sw/verbs/context.h"
#include "sw/verbs/wqe.h"

namespace belfry::verbs {
namespace {

ibv_gid GidOf(uint32_t network_order_ip) {
  ibv_gid gid{};
  gid.raw[10] = gid.raw[11] = 0xFF;
  std::memcpy(&gid.raw[12], &network_order_ip, sizeof(network_order_ip));
  return gid;
}

}  // namespace

bool RequireGrh(const ibv_ah_attr& address) {
  static std::atomic_flag explained;
  if (address.is_global != 0) return true;
  if (!explained.test_and_set()) {
    constexpr std::string_view kAdvice =
        "belfry: a RoCE address needs a GRH (is_global and a GID); "
        "give ibv_rc_pingpong and similar programs the option -g 0\n";
    syscall(SYS_write, STDERR_FILENO, kAdvice.data(), kAdvice.size());  // no cancellation point
  }
  return false;
}

extern "C" {

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  if (!RequireGrh(*attr)) return NoObject(EINVAL);
  Context& context = Context::Of(pd->context);
  uapi::CreateAh::Reply made;
  const uapi::CreateAh request{.pd = pd->handle, .attributes = *attr};
  if (const int error = context.driver().Call(request, made)) return NoObject(error);
  return context.Adopt(uapi::DestroyAh{.ah = made.handle}, [&] {
    return std::make_unique<AddressHandle>(
        AddressHandle{{pd->context, pd, made.handle}, made.path});
  });
}

int ibv_destroy_ah(ibv_ah* ah) {
  return Context::Of(ah->context)
      .DestroyAndFree(uapi::DestroyAh{.ah = ah->handle}, static_cast<AddressHandle*>(ah));
}

// The last 20 bytes of the GRH area hold the IPv4 header.
int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  ibv_gid own{};
  if (ibv_query_gid(context, port_num, 0, &own) != 0) return -1;
  iphdr header{};
  if ((wc->wc_flags & IBV_WC_GRH) != 0 && grh != nullptr) {
    std::memcpy(&header, reinterpret_cast<const std::byte*>(grh + 1) - sizeof(header),
                sizeof(header));
  }
  const ibv_gid destination = GidOf(header.daddr);
  if (header.version != 4 || std::memcmp(destination.raw, own.raw, sizeof(own.raw)) != 0) {
    errno = EINVAL;
    return -1;
  }
  *ah_attr = {};
  ah_attr->is_global = 1;
  ah_attr->port_num = port_num;
  ah_attr->grh.dgid = GidOf(header.saddr);
  ah_attr->grh.hop_limit = header.ttl;
  ah_attr->grh.traffic_class = header.tos;
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  ibv_ah_attr address{};
  if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &address) != 0) return nullptr;
  return ibv_create_ah(pd, &address);
}

}  // extern "C"
}  // namespace belfry::verbs
