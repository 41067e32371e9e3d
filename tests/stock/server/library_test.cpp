// The preload library under libibverbs, from outside: who finds the devices, and who is told why
// not.
#include <elf.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include "tests/support/program.h"

namespace belfry {
namespace {

namespace fs = std::filesystem;

// The installed libibverbs, as bytes to alter.
class LibraryCopy {
 public:
  // Each of the two functions then does the other's work.
  void Swap(std::string_view one, std::string_view other) {
    std::swap(Find(one).st_value, Find(other).st_value);
  }
  void Hide(std::string_view function) { Find(function).st_value = 0; }

  void Save(const std::string& path) const { std::ofstream(path, std::ios::binary) << bytes_; }

 private:
  template <typename Entry>
  std::span<Entry> At(size_t offset, size_t count) {
    return {reinterpret_cast<Entry*>(&bytes_.at(offset)), count};
  }

  Elf64_Sym& Find(std::string_view prefix) {
    const Elf64_Ehdr& elf = At<Elf64_Ehdr>(0, 1)[0];
    const auto sections = At<Elf64_Shdr>(elf.e_shoff, elf.e_shnum);
    const Elf64_Shdr& table = *std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
    const auto symbols = At<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym));
    const auto found = std::ranges::find_if(symbols, [&](const Elf64_Sym& symbol) {
      return std::string_view(&bytes_.at(sections[table.sh_link].sh_offset + symbol.st_name))
          .starts_with(prefix);
    });
    REQUIRE(found != symbols.end());
    return *found;
  }

  std::string bytes_ = ContentsOf(LIBIBVERBS);
};

TEST_CASE_METHOD(Scratch, "a libibverbs that is not as measured lists no device, and is named") {
  LibraryCopy copy;
  std::string cause;
  SECTION("a function does not reach its operation") {
    copy.Swap("ibv_reg_mr_iova2", "ibv_wc_status_str");
    cause = "ibv_reg_mr_iova2 does not call its provider as expected";
  }
  SECTION("a private function is missing") {
    copy.Hide("verbs_register_driver_");
    cause = "no verbs_register_driver";
  }
  const std::string file = *this / "libibverbs.so.1.99.123.0";
  copy.Save(file);
  fs::create_symlink(file, *this / "libibverbs.so.1");
  const std::string output = Expect(0, {"run", "--", LOADER, *this / "libibverbs.so.1"});
  CHECK_THAT(output, ContainsSubstring("rdma-core 123 (" + file + ")"));
  CHECK_THAT(output, ContainsSubstring(cause));
  CHECK_THAT(output, ContainsSubstring("devices:\n"));
}

TEST_CASE_METHOD(Scratch, "each copy of libibverbs that a program loads finds the devices") {
  LibraryCopy().Save(*this / "libwheel.so");
  CHECK(Expect(0, {"run", "--", LOADER, "libibverbs.so.1", *this / "libwheel.so"}) ==
        "devices: belfry0 belfry1\ndevices: belfry0 belfry1\n");
}

TEST_CASE("devices are listed in the order of their hosts, or one alone") {
  CHECK(Expect(0, {"run", "--hosts", "5", "--", LOADER, "libibverbs.so.1"}) ==
        "devices: belfry0 belfry1 belfry2 belfry3 belfry4\n");
  CHECK(Expect(0, {"run", "--host", "1", "--", LOADER, "libibverbs.so.1"}) == "devices: belfry1\n");
}

TEST_CASE("sysfs and the list of interfaces show a host's device") {
  const auto shown = [](const Words& command) {
    Words words{"run", "--host", "1", "--"};
    words.insert(words.end(), command.begin(), command.end());
    return Expect(0, words);
  };
  CHECK(shown({"ls", "/sys/class/infiniband"}) == "belfry1\n");
  CHECK(shown({"cat", "/sys/class/infiniband/belfry1/ports/1/gids/0"}) ==
        "0000:0000:0000:0000:0000:ffff:7f58:0002\n");
  CHECK(shown({TEST_CLIENT, "interfaces"}) == "belfry1 127.88.0.2\n");
}

TEST_CASE("the list of interfaces follows the environment, and outlives a failure") {
  CHECK(Expect(0, {"run", "--", TEST_CLIENT, "interfaces-again"}) ==
        "belfry0 127.88.0.1\nbelfry1 127.88.0.2\nbelfry1 127.88.0.2\n");
}

TEST_CASE("execl and its kin pass on their arguments and environment") {
  CHECK(Expect(0, {"run", "--", TEST_CLIENT, "exec", "execle", "/bin/sh"}) == "one two given\n");
  CHECK(Expect(0, {"run", "--", TEST_CLIENT, "exec", "execlp", "/bin/sh"}) == "one two\n");
}

TEST_CASE("a process whose simulator has ended is told so") {
  const std::string output = Expect(
      0, {"run", "--", "env", "BELFRY_SOCKET=/nonexistent/socket", LOADER, "libibverbs.so.1"});
  CHECK_THAT(output, ContainsSubstring("no device: the simulator has ended"));
}

TEST_CASE("a device has 255 contexts, and closing one frees it") {
  CHECK_THAT(Expect(0, {"run", "--", TEST_CLIENT, "contexts"}),
             ContainsSubstring("cannot open belfry0: all of its contexts are in use"));
}

#ifdef STATIC_PROGRAM  // a sanitizer can neither be linked statically nor share malloc

TEST_CASE("a static verbs program is told why it finds no device, however it is started") {
  const fs::path program = STATIC_PROGRAM;
  const std::string search = "PATH=/nonexistent:" + program.parent_path().string();
  const Words starter = GENERATE_COPY(Words{program}, Words{"sh", "-c", "\"$0\"; exit", program},
                                      Words{"env", search, program.filename()});
  Words words{"run", "--"};
  words.insert(words.end(), starter.begin(), starter.end());
  CHECK_THAT(Expect(1, words), ContainsSubstring(program.string() + " is linked statically"));
}

TEST_CASE("each of libc's ways to execute a static verbs program tells it so") {
  const std::string call = GENERATE("execl", "execle", "execlp", "execvpe", "fexecve", "execveat");
  INFO(call);
  const fs::path program = STATIC_PROGRAM;
  const std::string search = "PATH=" + program.parent_path().string();
  CHECK_THAT(Expect(1, {"run", "--", "env", search, TEST_CLIENT, "exec", call, program}),
             ContainsSubstring(program.filename().string() + " is linked statically"));
}

TEST_CASE("a program with libibverbs inside it is told why it finds no device") {
  CHECK_THAT(Expect(1, {"run", "--", BUILT_IN_PROGRAM}),
             ContainsSubstring("libibverbs is linked statically"));
}

TEST_CASE_METHOD(Scratch,
                 "the hooks run inside an allocator and a signal handler, and never allocate") {
  const std::string program = *this / "static";
  fs::copy_file(STATIC_PROGRAM, program);
  fs::permissions(program, fs::perms::owner_read);
  const std::string report = "BELFRY_LISTEN_REPORT=a name too long to fit inside a string";
  const std::string output = Expect(0, {"run", "--", "env", report, ALLOCATOR, program});
  CHECK_THAT(output, ContainsSubstring("is linked statically"));
  CHECK_THAT(output, ContainsSubstring("no allocation\n"));
}

#endif

}  // namespace
}  // namespace belfry
