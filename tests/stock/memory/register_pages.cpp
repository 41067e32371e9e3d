// register_pages small|transparent|hugetlb: registers 4 MiB of such pages, and then those with one
// small page after them. Ends with status 77 if the system gives no such pages.
#include <sys/mman.h>

#include <bit>
#include <cstdio>
#include <cstring>
#include <span>
#include <string_view>

#include "tests/stock/verbs/endpoint.h"

int main(int argc, char** argv) {
  using belfry::preload::test::kPage;
  constexpr size_t kBytes = size_t{4} << 20;
  constexpr int kCollapse = 25;  // MADV_COLLAPSE succeeds only if it leaves huge pages
  constexpr int kHugetlb2MiB = MAP_HUGETLB | 21 << MAP_HUGE_SHIFT;
  constexpr int kSkipped = 77;
  const std::string_view kind = std::span(argv, argc).back();

  char* const pages = belfry::preload::test::MapPages((kBytes / kPage) + 1,
                                                      std::bit_cast<void*>(uint64_t{1} << 45));
  if (kind == "small") madvise(pages, kBytes, MADV_NOHUGEPAGE);
  std::memset(pages, 1, kBytes + kPage);
  if ((kind == "transparent" && madvise(pages, kBytes, kCollapse) != 0) ||
      (kind == "hugetlb" &&
       mmap(pages, kBytes, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | kHugetlb2MiB, -1, 0) == MAP_FAILED)) {
    std::perror("this system gives no such pages");
    return kSkipped;
  }
  const belfry::preload::test::Device device;
  device.Register(pages, kBytes);
  device.Register(pages, kBytes + kPage);
}
