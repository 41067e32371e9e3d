#include "sw/verbs/address.h"

#include <endian.h>
#include <netinet/ip.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

#include "sw/abi/gid.h"
#include "sw/verbs/context.h"
#include "sw/verbs/wqe.h"

namespace belfry::verbs {
namespace {

struct Arrival {
  IpAddress source;
  IpAddress destination;
  uint32_t flow_label = 0;
  uint8_t hop_limit = 0;
  uint8_t traffic_class = 0;
};

// The GRH area holds an IPv6 header, or 20 zeros and an IPv4 header.
std::optional<Arrival> ArrivalOf(const ibv_grh& grh) {
  const uint32_t first = be32toh(grh.version_tclass_flow);
  if (first >> 28 == 6) {
    return Arrival{abi::IpOf(grh.sgid), abi::IpOf(grh.dgid), first & 0xfffff, grh.hop_limit,
                   static_cast<uint8_t>(first >> 20)};
  }
  iphdr header{};
  std::memcpy(&header, reinterpret_cast<const std::byte*>(&grh + 1) - sizeof(header),
              sizeof(header));
  if (header.version != 4) return std::nullopt;
  return Arrival{be32toh(header.saddr), be32toh(header.daddr), 0, header.ttl, header.tos};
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

int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  const bool has_grh = (wc->wc_flags & IBV_WC_GRH) != 0 && grh != nullptr;
  const std::optional<Arrival> arrival = has_grh ? ArrivalOf(*grh) : std::nullopt;
  const uint8_t index = arrival ? abi::GidIndexFor(arrival->destination) : abi::kIpv4Gid;
  ibv_gid own{};
  if (ibv_query_gid(context, port_num, index, &own) != 0) return -1;
  if (!arrival || arrival->destination != abi::IpOf(own)) {
    errno = EINVAL;
    return -1;
  }
  *ah_attr = {};
  ah_attr->is_global = 1;
  ah_attr->port_num = port_num;
  ah_attr->grh = {abi::GidOf(arrival->source), arrival->flow_label, index, arrival->hop_limit,
                  arrival->traffic_class};
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  ibv_ah_attr address{};
  if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &address) != 0) return nullptr;
  return ibv_create_ah(pd, &address);
}

}  // extern "C"
}  // namespace belfry::verbs
