#include "sw/cm/agents.h"

#include <algorithm>
#include <array>

namespace belfry::cm {
namespace {

namespace basic = field::counters;
namespace wide = field::extended;

constexpr unsigned kWordBytes = 4;
constexpr uint8_t kOnlyPort = 1;
constexpr uint8_t kAllPorts = 0xff;
constexpr uint16_t kAllPortSelect = 0x0100;
constexpr uint16_t kExtendedCounters = 0x0200;
constexpr uint8_t kResponseTime = 18;

// clang-format off
constexpr std::array<PortCounter, 15> kPortCounters{{
    {"PortRcvErrors",            basic::kId, basic::kRcvErrors,           3,  {"rx_malformed", "rx_truncated", "rx_bad_icrc"}},
    {"PortRcvSwitchRelayErrors", basic::kId, basic::kRcvRelayErrors,      5,  {"rx_misaddressed"}},
    {"PortRcvConstraintErrors",  basic::kId, basic::kRcvConstraintErrors, 8,  {"rx_bad_pkey"}},
    {"PortXmitData",             basic::kId, basic::kXmitData,            12, {"tx_bytes"}, {}, kWordBytes},
    {"PortRcvData",              basic::kId, basic::kRcvData,             13, {"rx_bytes"}, {}, kWordBytes},
    {"PortXmitPkts",             basic::kId, basic::kXmitPackets,         14, {"tx_frames"}},
    {"PortRcvPkts",              basic::kId, basic::kRcvPackets,          15, {"rx_frames"}},
    {"PortXmitData",             wide::kId,  wide::kXmitData,             0,  {"tx_bytes"}, {}, kWordBytes},
    {"PortRcvData",              wide::kId,  wide::kRcvData,              1,  {"rx_bytes"}, {}, kWordBytes},
    {"PortXmitPkts",             wide::kId,  wide::kXmitPackets,          2,  {"tx_frames"}},
    {"PortRcvPkts",              wide::kId,  wide::kRcvPackets,           3,  {"rx_frames"}},
    {"PortUnicastXmitPkts",      wide::kId,  wide::kUnicastXmit,          4,  {"tx_frames"}, "tx_multicast"},
    {"PortUnicastRcvPkts",       wide::kId,  wide::kUnicastRcv,           5,  {"rx_frames"}, "rx_multicast"},
    {"PortMulticastXmitPkts",    wide::kId,  wide::kMulticastXmit,        6,  {"tx_multicast"}},
    {"PortMulticastRcvPkts",     wide::kId,  wide::kMulticastRcv,         7,  {"rx_multicast"}},
}};
// clang-format on

uint64_t Less(uint64_t value, uint64_t amount) { return value - std::min(value, amount); }

uint64_t ValueOf(const PortCounter& counter, const std::map<std::string, uint64_t>& hardware) {
  const auto read = [&](std::string_view name) {
    return name.empty() ? 0 : hardware.at(std::string(name));
  };
  uint64_t sum = 0;
  for (const std::string_view name : counter.sum_of) sum += read(name);
  return Less(sum, read(counter.minus)) / counter.unit;
}

void PutText(Mad& mad, Field field, std::string_view text) {
  const size_t size = std::min(text.size(), field.bytes() - 1);
  mad.Put(field, {reinterpret_cast<const uint8_t*>(text.data()), size});
}

bool IsGet(const Mad& request, uint16_t attribute) {
  return request.Get<Method>(field::kMethod) == Method::kGet &&
         request.Get(field::kAttribute) == attribute;
}

}  // namespace

std::span<const PortCounter> PortCounters() { return kPortCounters; }

std::string TextIn(const Mad& mad, Field field) {
  const auto bytes = mad.View(field);
  return {bytes.begin(), std::ranges::find(bytes, 0)};
}

PortAgents::PortAgents(MadLayer& layer)
    : port_(layer.port()),
      cleared_at_(kPortCounters.size()),
      performance_(layer, kPerformanceClass, Answering(&PortAgents::AnswerPerformance)),
      statistics_(layer, kStatisticsClass, Answering(&PortAgents::AnswerStatistics)),
      ping_(layer, kPingClass, Answering(&PortAgents::AnswerPing)) {}

MadHandler PortAgents::Answering(Mad (PortAgents::*answer)(const Mad&)) {
  return [this, answer](const Mad& request, const MadAddress& from) {
    const auto method = request.Get<Method>(field::kMethod);
    if (method == Method::kGet || method == Method::kSet) {
      port_.Send((this->*answer)(request), from);
    }
  };
}

Mad PortAgents::AnswerPerformance(const Mad& request) {
  Mad response = ResponseTo(request);
  if (IsGet(request, field::class_info::kId)) {
    return response.Set(field::class_info::kBaseVersion, kBaseVersion)
        .Set(field::class_info::kClassVersion, kPerformanceClass.version)
        .Set(field::class_info::kCapabilities, kAllPortSelect | kExtendedCounters)
        .Set(field::class_info::kResponseTime, kResponseTime);
  }
  const auto attribute = request.Get<uint16_t>(field::kAttribute);
  if (attribute != basic::kId && attribute != wide::kId) {
    return ResponseTo(request, MadStatus::kUnsupported);
  }
  const auto port = request.Get<uint8_t>(field::kPortSelect);
  if (port != kOnlyPort && port != kAllPorts) return ResponseTo(request, MadStatus::kInvalidValue);

  const uint64_t selected = request.Get(field::kCounterSelect);
  const bool clearing = request.Get<Method>(field::kMethod) == Method::kSet;
  const auto hardware = port_.ReadCounters();
  for (size_t i = 0; i < kPortCounters.size(); ++i) {
    const PortCounter& counter = kPortCounters[i];
    if (counter.attribute != attribute) continue;
    const uint64_t value = ValueOf(counter, hardware);
    if (clearing && (selected >> counter.select_bit & 1) != 0) cleared_at_[i] = value;
    response.Set(counter.field, std::min(Less(value, cleared_at_[i]), counter.field.max()));
  }
  return response.Set(field::kPortSelect, port).Set(field::kCounterSelect, selected);
}

Mad PortAgents::AnswerStatistics(const Mad& request) {
  if (!IsGet(request, field::statistics::kId)) return ResponseTo(request, MadStatus::kUnsupported);
  Mad response = ResponseTo(request);
  const auto hardware = port_.ReadCounters();
  auto next = std::next(
      hardware.begin(),
      static_cast<ptrdiff_t>(std::min(request.Get<size_t>(field::kModifier), hardware.size())));
  for (unsigned entry = 0; entry < field::statistics::kEntries && next != hardware.end();
       ++entry, ++next) {
    PutText(response, field::statistics::Name(entry), next->first);
    response.Set(field::statistics::Value(entry), next->second);
  }
  return response;
}

Mad PortAgents::AnswerPing(const Mad& request) {
  if (!IsGet(request, 0)) return ResponseTo(request, MadStatus::kUnsupported);
  Mad response = ResponseTo(request);
  PutText(response, field::kVendorData, port_.info().name);
  return response;
}

}  // namespace belfry::cm
