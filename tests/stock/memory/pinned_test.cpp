// A pinned region keeps its pages whatever the program does to its mappings. Where the system
// forbids pinning, the request fails. It never reaches another page.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <optional>
#include <sstream>

#include "tests/stock/memory/fixture.h"

namespace belfry::preload::test {
namespace {

// NOLINTBEGIN(*-no-malloc, *-owning-memory)

struct Pinned : Memory {
  // `address` held "old" at registration, and now belongs to other memory.
  void CheckDetached(const ibv_mr* region, char* address, bool can_be_pinned = true) {
    const std::string before = TextAt(address, 3);
    const std::string seen = Read(region, address, 3);
    const bool written = Write(region, address, "dma") == IBV_WC_SUCCESS;
    CHECK(TextAt(address, 3) == before);
    if (setting.pins && can_be_pinned) CHECK(written);
    if (setting.cannot_pin) CHECK_FALSE(written);
    if (written) {
      CHECK(seen == "old");
      CHECK(Read(region, address, 3) == "dma");
    } else {
      CHECK(seen.starts_with("remote "));
    }
  }

  void CheckAttached(const ibv_mr* region, char* address) {
    Put(address, "cpu");
    CHECK(Read(region, address, 3) == "cpu");
    CHECK(Write(region, address, "dma") == IBV_WC_SUCCESS);
    CHECK(TextAt(address, 3) == "dma");
  }

  char* MapFile(int file, int flags, int protection = kReadWrite) {
    REQUIRE(ftruncate(file, static_cast<off_t>(bytes)) == 0);
    char* const pages = Map(bytes, flags, file, protection);
    close(file);
    return pages;
  }
};

int TemporaryFile() {
  FILE* const stream = std::tmpfile();
  const int file = dup(fileno(stream));
  Expect(std::fclose(stream) == 0, "fclose");
  return file;
}

// Linux lists an io_uring's fixed buffers with its descriptor.
bool IsPinned(const void* buffer) {
  std::ostringstream entry;
  entry << ": " << buffer << '/';
  for (const auto& file : std::filesystem::directory_iterator("/proc/self/fdinfo")) {
    std::ifstream info(file.path());
    for (std::string line; std::getline(info, line);) {
      if (line.find(entry.str()) != std::string::npos) return true;
    }
  }
  return false;
}

TEST_CASE_METHOD(Pinned, "a region never reaches a page that has replaced its own") {
  const std::string kind = GENERATE("anonymous", "shared memory", "private file", "shared file");
  const std::map<std::string, std::function<void(char*)>> changes{
      {"munmap",
       [](char* page) {
         REQUIRE(munmap(page, kPage) == 0);
         MapPages(1, page);
       }},
      {"a raw munmap",
       [](char* page) {
         RawUnmap(page, kPage);
         RawMapOver(page, kPage);
       }},
      {"a raw mmap over it", [](char* page) { RawMapOver(page, kPage); }},
      {"a raw mremap over it",
       [](char* page) {
         char* const other = MapPages(1);
         Put(other, "new");
         REQUIRE(syscall(SYS_mremap, other, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, page) > 0);
       }},
      {"mremap away",
       [](char* page) {
         REQUIRE(mremap(page, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, QuietAddress()) !=
                 MAP_FAILED);
         RawMapOver(page, kPage);
       }},
  };
  for (const auto& [name, change] : changes) {
    CAPTURE(kind, name);
    char* const buffer = kind == "anonymous"       ? Map(bytes)
                         : kind == "shared memory" ? MapFile(memfd_create("test", 0), MAP_SHARED)
                         : kind == "private file"  ? MapFile(TemporaryFile(), MAP_PRIVATE)
                                                   : MapFile(TemporaryFile(), MAP_SHARED);
    char* const page = buffer + kPage;
    Put(page, "old");
    ibv_mr* const region = Register(buffer);
    change(page);
    CheckDetached(region, page, kind == "anonymous" || kind == "shared memory");
    CheckAttached(region, page - 3);
    CheckAttached(region, page + kPage);
    REQUIRE(ibv_dereg_mr(region) == 0);
  }
}

TEST_CASE_METHOD(Pinned, "a region reaches pages that nothing has touched") {
  const int flags = GENERATE(MAP_PRIVATE, MAP_SHARED);
  for (char* buffer : {Map(bytes, flags | MAP_ANONYMOUS), MapFile(memfd_create("test", 0), flags),
                       MapFile(TemporaryFile(), flags)}) {
    const ibv_mr* region = Register(buffer);
    CHECK(Read(region, buffer, 3) == std::string(3, '\0'));
    CHECK(Write(region, buffer + bytes - 3, "dma") == IBV_WC_SUCCESS);
    CHECK(TextAt(buffer + bytes - 3, 3) == "dma");
  }
}

TEST_CASE_METHOD(Pinned, "a region does not reach a new mapping that nothing has touched") {
  char* const buffer = Map(bytes);
  const ibv_mr* region = Register(buffer);
  CheckAttached(region, buffer);
  RawMapOver(buffer, bytes);
  Write(region, buffer, "dma");
  CHECK(buffer[0] == 0);
}

TEST_CASE_METHOD(Pinned, "a region does not reach the pages that follow MADV_DONTNEED") {
  char* const buffer = Map(bytes);
  Put(buffer + kPage, "old");
  const ibv_mr* region = Register(buffer);
  REQUIRE(syscall(SYS_madvise, buffer + kPage, kPage, MADV_DONTNEED) == 0);
  // With /proc alone, a discarded page shows only until it is touched.
  if (!setting.pins && !setting.has_userfault) Read(region, buffer + kPage, 1);
  CheckDetached(region, buffer + kPage);
  CheckAttached(region, buffer);
}

#ifndef __SANITIZE_ADDRESS__  // its allocator keeps what is freed
TEST_CASE_METHOD(Pinned, "a region does not reach the allocation that follows free") {
  REQUIRE(mallopt(M_MMAP_THRESHOLD, static_cast<int>(bytes / 2)) == 1);
  malloc_trim(0);
  char* const buffer = static_cast<char*>(std::malloc(bytes));
  const auto address = std::bit_cast<uint64_t>(buffer);
  Put(buffer, "old");
  const ibv_mr* region = Register(buffer);
  std::free(buffer);
  // Linux may choose another hole, so the test takes this one itself.
  char* const again = std::bit_cast<char*>(address);
  char* const page = again - address % kPage;
  REQUIRE(mmap(page, kPage, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
          page);
  Put(again, "new");
  CheckDetached(region, again);
}
#endif

TEST_CASE_METHOD(Pinned, "a region does not reach the heap that follows brk") {
  // Nothing may extend the heap while the test's piece is on top of it.
#ifndef __SANITIZE_ADDRESS__  // its allocator refuses this, and does not use that heap
  REQUIRE(mallopt(M_TRIM_THRESHOLD, 1 << 30) == 1);
#endif
  std::array<void*, 64> room{};
  for (void*& block : room) block = std::malloc(32 << 10);
  for (void* block : room) std::free(block);
  const auto size = static_cast<intptr_t>(bytes + kPage);
  char* const start = static_cast<char*>(sbrk(size));
  char* const buffer = start + (0 - std::bit_cast<uint64_t>(start)) % kPage;
  Put(buffer, "old");
  const ibv_mr* region = Register(buffer);
  REQUIRE(sbrk(-size) == start + size);
  REQUIRE(sbrk(size) == start);
  CheckDetached(region, buffer);
}

TEST_CASE_METHOD(Pinned, "a region does not reach the segment that follows shmdt") {
  const auto attach = [&](char* address) {
    const int segment = shmget(IPC_PRIVATE, bytes, 0600);
    REQUIRE(shmat(segment, address, 0) == address);
    shmctl(segment, IPC_RMID, nullptr);
  };
  char* const buffer = QuietAddress();
  attach(buffer);
  Put(buffer, "old");
  const ibv_mr* region = Register(buffer);
  REQUIRE(shmdt(buffer) == 0);
  attach(buffer);
  if (GENERATE(false, true)) CheckAttached(Register(buffer), buffer);
  CheckDetached(region, buffer, false);
  shmdt(buffer);
}

TEST_CASE_METHOD(Pinned, "registering the new pages does not give them to the old region") {
  char* const buffer = Map(bytes);
  Put(buffer, "old");
  const ibv_mr* stale = Register(buffer);
  RawMapOver(buffer, bytes);
  CheckAttached(Register(buffer), buffer);
  Put(buffer, "new");
  CheckDetached(stale, buffer);
}

TEST_CASE_METHOD(Pinned, "a region is still guarded when another over the same pages has gone") {
  char* const buffer = Map(bytes);
  Put(buffer, "old");
  ibv_mr* const other = requester.Register(buffer, bytes);
  const ibv_mr* region = Register(buffer);
  REQUIRE(ibv_dereg_mr(other) == 0);
  RawMapOver(buffer, bytes);
  CheckDetached(region, buffer);
}

TEST_CASE_METHOD(Pinned, "a region is guarded in a mapping that another userfaultfd has") {
  char* const buffer = Map(bytes);
  Put(buffer, "old");
  const auto userfault = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  uffdio_api api{.api = UFFD_API};
  uffdio_register range{.range = {std::bit_cast<uint64_t>(buffer), bytes},
                        .mode = UFFDIO_REGISTER_MODE_WP};
  const bool taken =
      ioctl(userfault, UFFDIO_API, &api) == 0 && ioctl(userfault, UFFDIO_REGISTER, &range) == 0;
  if (setting.has_userfault) REQUIRE(taken);
  const ibv_mr* region = target.Register(buffer, bytes);
  CheckAttached(region, buffer + kPage);
  RawMapOver(buffer, kPage);
  CheckDetached(region, buffer);
  close(userfault);
}

TEST_CASE_METHOD(Pinned, "read-only memory is read, and not what replaces it") {
  const int file = TemporaryFile();
  REQUIRE(write(file, "old", 3) == 3);
  char* const buffer = MapFile(file, GENERATE(MAP_PRIVATE, MAP_SHARED), PROT_READ);
  const ibv_mr* region = target.Register(buffer, bytes, IBV_ACCESS_REMOTE_READ);
  CHECK(Read(region, buffer, 3) == "old");
  RawMapOver(buffer, kPage);
  Put(buffer, "new");
  CHECK(Read(region, buffer, 3).starts_with("remote "));
}

TEST_CASE_METHOD(Pinned, "a program's data, constants and stack can be registered") {
  static std::array<char, 8> data{"initial"};
  static constexpr std::array<char, 8> kConstant{"fixed"};
  std::array<char, 8> stack{};
  CheckAttached(target.Register(data.data(), data.size()), data.data());
  CheckAttached(target.Register(stack.data(), stack.size()), stack.data());
  char* const constant = const_cast<char*>(kConstant.data());  // NOLINT(*-const-cast)
  CHECK(Read(target.Register(constant, 5, IBV_ACCESS_REMOTE_READ), constant, 5) == "fixed");
}

TEST_CASE_METHOD(Pinned, "a region keeps its access after mprotect, and after a failed mmap") {
  char* const buffer = Map(bytes);
  const ibv_mr* region = Register(buffer);
  CHECK((mmap(buffer, kPage, PROT_READ, MAP_FIXED | MAP_SHARED, -1, 0) == MAP_FAILED &&
         errno == EBADF));
  RawProtect(buffer, kPage, PROT_NONE);
  CHECK(Write(region, buffer, "dma") == IBV_WC_SUCCESS);
  RawProtect(buffer, kPage, PROT_READ);
  CHECK(TextAt(buffer, 3) == "dma");
}

TEST_CASE_METHOD(Pinned, "after fork a region stays with the parent's pages") {
  char* const buffer = Map(bytes);
  Put(buffer, "old");
  const ibv_mr* region = Register(buffer);
  std::array<int, 2> go{};
  REQUIRE(pipe(go.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    char byte = 0;
    const bool untouched = read(go[0], &byte, 1) == 1 && TextAt(buffer, 3) == "old";
    RawUnmap(buffer, bytes);
    _exit(untouched ? 0 : 1);
  }
  CHECK(Write(region, buffer, "dma") == IBV_WC_SUCCESS);
  CHECK(TextAt(buffer, 3) == "dma");
  int status = -1;
  REQUIRE((write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child));
  CHECK(status == 0);
  CheckAttached(region, buffer);
}

TEST_CASE_METHOD(Pinned, "the child of a fork has its own regions guarded") {
  // The child's writes take their text from the parent's page, where this leaves it.
  char* const inherited = Map(bytes);
  CheckAttached(Register(inherited), inherited);
  const pid_t child = fork();
  if (child == 0) {
    char* const buffer = Map(bytes);
    const ibv_mr* region = target.Register(buffer, bytes);
    const bool reached = Write(region, buffer, "dma") == IBV_WC_SUCCESS && buffer[0] == 'd';
    RawMapOver(buffer, bytes);
    const bool kept = Write(region, buffer, "dma") == IBV_WC_SUCCESS;
    _exit(reached && buffer[0] == 0 && (kept || !setting.pins) ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  char* const buffer = Map(bytes);
  CheckAttached(Register(buffer), buffer);
}

TEST_CASE_METHOD(Restricted, "a process is served after its first thread has ended") {
  const auto work = [this] {
    for (std::string state; state.find(") Z ") == std::string::npos;) {
      std::ifstream stat("/proc/self/stat");
      std::getline(stat, state);
    }
    // Unless the simulator may open its /proc files, the thread that opens the device must stay.
    std::optional<Memory> memory;
    if (setting.traceable) {
      std::thread([&] { memory.emplace(); }).join();
    } else {
      memory.emplace();
    }
    bool right = true;
    for (const int access : {kWritable, kOnDemand}) {
      char* const buffer = memory->Map(memory->bytes);
      const ibv_mr* region = memory->target.Register(buffer, memory->bytes, access);
      right = right && memory->Write(region, buffer, "dma") == IBV_WC_SUCCESS && buffer[0] == 'd';
      RawMapOver(buffer, memory->bytes, PROT_READ);
      memory->Write(region, buffer, "dma");
      right = right && buffer[0] == 0;
    }
    for (int round = 0; round < 8 && setting.traceable; ++round) {
      char* const page = memory->Map(kPage);
      const Stream stream(*memory, memory->target.Register(page, kPage, kOnDemand), page);
      stream.AwaitProgress();
      RawMapOver(page, kPage, PROT_READ);
      stream.AwaitProgress();
      right = right && stream.failed() && page[0] == 0;
    }
    _exit(right ? 0 : 1);
  };
  const pid_t child = fork();
  if (child == 0) {
    std::thread(work).detach();
    syscall(SYS_exit, 0);  // pthread_exit would unwind through the test's frames
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE_METHOD(Pinned, "writes in flight stop short of the mapping that follows munmap") {
  for (int round = 0; round < 8; ++round) {
    char* const buffer = Map(bytes);
    ibv_mr* const region = target.Register(buffer, bytes);
    {
      const Stream stream(*this, region, buffer);
      stream.AwaitProgress();
      REQUIRE_FALSE(stream.failed());
      RawUnmap(buffer, bytes);
      // With /proc alone nothing holds this thread, so it lets the write that is under way end.
      if (!setting.pins && !setting.has_userfault) stream.AwaitProgress();
      RawMapOver(buffer, bytes);
      stream.AwaitProgress();
    }
    CHECK(TextAt(buffer, Stream::kBytes) == std::string(Stream::kBytes, '\0'));
    REQUIRE(ibv_dereg_mr(region) == 0);
  }
}

TEST_CASE_METHOD(Pinned, "deregistration, and a refused registration, leave the pages free") {
  char* const buffer = Map(2 * bytes);
  ibv_mr* const region = target.Register(buffer, bytes);
  if (setting.pins) CHECK(IsPinned(buffer));
  REQUIRE(ibv_dereg_mr(region) == 0);
  CHECK(ibv_reg_mr(target.pd, buffer, bytes, IBV_ACCESS_REMOTE_WRITE) == nullptr);
  CHECK_FALSE(IsPinned(buffer));
  // Linux refuses this if the mapping has been left split.
  char* const moved = QuietAddress();
  CHECK(mremap(buffer, 2 * bytes, 3 * bytes, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
  munmap(moved, 3 * bytes);
}

TEST_CASE_METHOD(Pinned, "re-registration keeps the pages, or takes new ones") {
  char* const buffer = Map(bytes);
  Put(buffer, "old");
  ibv_mr* const region = Register(buffer, kOnDemand);
  REQUIRE(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kWritable) == 0);
  RawMapOver(buffer, kPage);
  REQUIRE(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_PD, target.pd, nullptr, 0, 0) == 0);
  CheckDetached(region, buffer);
  REQUIRE(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, buffer, bytes, 0) == 0);
  CheckAttached(region, buffer);
}

TEST_CASE_METHOD(Pinned, "a region of over 1 GiB works at both ends") {
  const size_t size = (size_t{1} << 30) + bytes;
  char* const buffer = Map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  madvise(buffer, size, MADV_HUGEPAGE);  // quicker to pin
  const ibv_mr* region = target.Register(buffer, size);
  for (const size_t offset : {size_t{0}, (size_t{1} << 30) - 1, size - 3}) {
    CheckAttached(region, buffer + offset);
  }
}

// NOLINTEND(*-no-malloc, *-owning-memory)

}  // namespace
}  // namespace belfry::preload::test
