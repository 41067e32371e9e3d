// A libFuzzer target: the input plays QEMU on a proxy's socket. The function behind the proxy must
// see only accesses that PCI has, and anything else must end as a GuestFault.
#include <fuzzer/FuzzedDataProvider.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "tb/guest/fault.h"
#include "tb/guest/proxy.h"

namespace belfry::tb {
namespace {

class StrictFunction : public PciFunction {
 public:
  uint32_t ReadConfig(uint32_t offset, unsigned size) override {
    return Require(offset < 4096 && size != 3 && size - 1 < 4 && offset % size == 0);
  }
  void WriteConfig(uint32_t offset, unsigned size, uint32_t /*value*/) override {
    ReadConfig(offset, size);
  }
  uint64_t ReadMemory(uint64_t /*address*/, unsigned size) override {
    return Require(size - 1 < 8);
  }
  void WriteMemory(uint64_t address, unsigned size, uint64_t /*value*/) override {
    ReadMemory(address, size);
  }
  void Reset() override {}

 private:
  static uint32_t Require(bool condition) {
    if (!condition) std::abort();
    return 0;
  }
};

// Mostly with a header that is plausible, so that the payloads are reached.
std::vector<uint32_t> AnyMessage(FuzzedDataProvider& input) {
  const uint32_t bytes = input.PickValueInArray({0U, 12U, 24U, 192U, 8U});
  std::vector<uint32_t> words = {input.ConsumeIntegralInRange(0U, 8U), 0, bytes, 0};
  for (uint32_t at = 0; at < bytes; at += sizeof(uint32_t)) {
    words.push_back(input.ConsumeBool() ? input.ConsumeIntegral<uint32_t>()
                                        : input.ConsumeIntegralInRange(0U, 9U));
  }
  if (input.ConsumeIntegral<uint8_t>() == 1) words[2] = input.ConsumeIntegral<uint32_t>();
  return words;
}

}  // namespace
}  // namespace belfry::tb

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace belfry::tb;  // NOLINT(google-build-using-namespace)
  FuzzedDataProvider input(data, size);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) != 0) std::abort();
  StrictFunction function;
  GuestRam ram;
  Proxy proxy(ends[0], function, &ram);
  try {
    for (bool open = true; open && input.remaining_bytes() != 0;) {
      const std::vector<uint32_t> words = AnyMessage(input);
      const size_t whole = words.size() * sizeof(uint32_t);
      const size_t cut = input.ConsumeIntegralInRange<size_t>(0, whole);
      const char* const bytes = reinterpret_cast<const char*>(words.data());
      open = write(ends[1], bytes, cut) >= 0 && proxy.Serve() &&
             write(ends[1], bytes + cut, whole - cut) >= 0 && proxy.Serve();
    }
  } catch (const GuestFault&) {  // NOLINT(bugprone-empty-catch): the right end for a wrong message
  }
  for (const int end : ends) close(end);
  return 0;
}
