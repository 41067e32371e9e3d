#include "sw/cli/link_fault.h"

#include <fmt/core.h>

#include <charconv>

#include "sw/workloads/workload.h"

namespace belfry::cli {

using workloads::ParseTime;

LinkFault ParseLinkFault(LinkFault::Kind kind, std::string_view text) {
  LinkFault fault{.kind = kind};
  const auto [at, error] = std::from_chars(text.begin(), text.end(), fault.host);
  const std::string_view rest(at, text.end());
  if (error == std::errc() && rest.starts_with('@')) {
    const size_t plus = rest.find('+');
    const auto start = ParseTime(rest.substr(0, plus).substr(1));
    if (plus != std::string_view::npos) fault.duration = ParseTime(rest.substr(plus + 1));
    if (start && (plus == std::string_view::npos || fault.duration)) {
      fault.start = *start;
      return fault;
    }
  }
  throw InputError(fmt::format(
      "{} takes HOST@START or HOST@START+DURATION, with times in ns, us, ms or s, such as "
      "1@20us+100ms; not '{}'",
      fault.option(), text));
}

}  // namespace belfry::cli
