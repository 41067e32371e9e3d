// Queries of the device, its port, and the port's GID and P_Key tables.
#include <endian.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>

#include "sw/abi/gid.h"
#include "sw/verbs/context.h"

// The header wraps this function in a macro of the same name.
#undef ibv_query_port

namespace belfry::verbs {
namespace {

// The caller may have been built with a shorter or a longer struct.
template <typename Attributes>
void CopySized(const Attributes& from, void* to, size_t size) {
  std::memset(to, 0, size);
  std::memcpy(to, &from, std::min(size, sizeof(from)));
}

int FetchPort(ibv_context* context, uint32_t port, uapi::QueryPort::Reply& reply) {
  if (port != uapi::kPort) return Report(EINVAL);
  return Report(Context::Of(context).driver().Call(uapi::QueryPort{}, reply));
}

// Nothing for an entry that is empty.
std::optional<ibv_gid_entry> EntryOf(const uapi::QueryPort::Reply& port, uint32_t index) {
  const ibv_gid& gid = index == abi::kIpv4Gid ? port.gid : port.ipv6_gid;
  if (index > abi::kIpv6Gid || abi::IpOf(gid).unspecified()) return std::nullopt;
  return ibv_gid_entry{
      .gid = gid, .gid_index = index, .port_num = uapi::kPort, .gid_type = IBV_GID_TYPE_ROCE_V2};
}

int FetchGid(ibv_context* context, uint32_t port, uint32_t index,
             std::optional<ibv_gid_entry>& entry) {
  uapi::QueryPort::Reply reply;
  if (const int error = FetchPort(context, port, reply)) return error;
  if (index >= static_cast<uint32_t>(reply.attributes.gid_tbl_len)) return Report(EINVAL);
  entry = EntryOf(reply, index);
  return 0;
}

int QueryClock(ibv_context* context, ibv_values_ex* values) {
  if ((values->comp_mask & ~uint32_t{IBV_VALUES_MASK_RAW_CLOCK}) != 0) return Report(EINVAL);
  uapi::QueryClock::Reply reply;
  if (const int error = Context::Of(context).driver().Call(uapi::QueryClock{}, reply)) {
    return Report(error);
  }
  // A raw clock is a count of cycles, which other devices too put in tv_nsec.
  values->raw_clock = {.tv_sec = 0, .tv_nsec = static_cast<int64_t>(reply.cycles)};
  return 0;
}

}  // namespace

int QueryPort(ibv_context* context, uint8_t port, ibv_port_attr* attributes, size_t size) {
  uapi::QueryPort::Reply reply;
  if (const int error = FetchPort(context, port, reply)) return error;
  CopySized(reply.attributes, attributes, size);
  return 0;
}

int QueryDevice(ibv_context* context, const ibv_query_device_ex_input* /*input*/,
                ibv_device_attr_ex* attributes, size_t size) {
  uapi::QueryDevice::Reply reply;
  if (const int error = Context::Of(context).driver().Call(uapi::QueryDevice{}, reply)) {
    return Report(error);
  }
  CopySized(reply.attributes, attributes, size);
  return 0;
}

void InstallQueryOperations(verbs_context& operations) {
  operations.query_port = QueryPort;
  operations.query_rt_values = QueryClock;
  operations.query_device_ex = QueryDevice;
}

extern "C" {

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  static_assert(offsetof(ibv_device_attr_ex, orig_attr) == 0);
  return QueryDevice(context, nullptr, reinterpret_cast<ibv_device_attr_ex*>(device_attr),
                     sizeof(*device_attr));
}

// The header's inline wrapper falls back on this, with a struct that ends before port_cap_flags2.
int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return QueryPort(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                   offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  std::optional<ibv_gid_entry> entry;
  if (FetchGid(context, port_num, static_cast<uint32_t>(index), entry) != 0) return -1;
  *gid = entry ? entry->gid : ibv_gid{};
  return 0;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index,
                      ibv_gid_entry* entry, uint32_t flags, size_t entry_size) {
  if (flags != 0) return Report(EINVAL);
  std::optional<ibv_gid_entry> found;
  if (const int error = FetchGid(context, port_num, gid_index, found)) return error;
  if (!found) return Report(ENODATA);
  CopySized(*found, entry, entry_size);
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t max_entries,
                             uint32_t flags, size_t entry_size) {
  if (flags != 0) return -Report(EINVAL);
  uapi::QueryPort::Reply reply;
  if (const int error = FetchPort(context, uapi::kPort, reply)) return -error;
  uint32_t count = 0;
  for (; const auto entry = EntryOf(reply, count); ++count) {
    if (count == max_entries) return -Report(EINVAL);
    CopySized(*entry, reinterpret_cast<std::byte*>(entries) + (count * entry_size), entry_size);
  }
  return count;
}

int ibv_query_pkey(ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
  uapi::QueryPort::Reply reply;
  if (Report(index == 0 ? 0 : EINVAL) != 0 || FetchPort(context, port_num, reply) != 0) return -1;
  *pkey = htobe16(reply.pkey);
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, uint8_t port_num, __be16 pkey) {
  __be16 own = 0;
  if (ibv_query_pkey(context, port_num, 0, &own) != 0) return -1;
  return Report(own == pkey ? 0 : ENOENT) == 0 ? 0 : -1;
}

}  // extern "C"
}  // namespace belfry::verbs
