// The driver trusts nothing that a client says about its pages.
#include <cerrno>

#include "sw/server/client.h"
#include "tests/stock/memory/fixture.h"

namespace belfry::preload::test {
namespace {

TEST_CASE_METHOD(Memory, "a client's false account of its preparations is refused") {
  const auto driver = client::Connect(0);
  REQUIRE(driver != nullptr);
  uapi::Handle pd;
  REQUIRE(driver->Call(uapi::AllocPd{}, pd) == 0);
  const auto address = std::bit_cast<uint64_t>(Map(kPage));
  const auto claim = [&](uapi::Preparation preparation) {
    return driver->Call(uapi::RegisterMr{pd.handle, 0, address, kPage, address, preparation});
  };
  CHECK(claim(uapi::Preparation::kPinned) == EINVAL);
  CHECK(claim(uapi::Preparation::kMarked) == EFAULT);
  CHECK(claim(uapi::Preparation{7}) == EINVAL);
  CHECK(driver->Call(uapi::AttachPinRing{-1}) != 0);
  CHECK(driver->Call(uapi::AttachPinRing{STDOUT_FILENO}) != 0);
  CHECK(driver->Call(uapi::ReservePinSlots{0, {address, address + kPage}}) == ENOENT);
  CHECK(driver->Call(uapi::ReservePinSlots{0, {address, address + 1}}) == EINVAL);
  CHECK(driver->Call(uapi::ReservePinSlots{0, {0, 0 - kPage}}) == EINVAL);
  CHECK(driver->Call(uapi::FindUnmarked{{address, address}}) == EINVAL);
}

}  // namespace
}  // namespace belfry::preload::test
