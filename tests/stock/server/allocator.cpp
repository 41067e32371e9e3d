// A program whose malloc works on files, as tcmalloc's and jemalloc's do, from before any library
// has started. It ends with status 1 if a call that Belfry hooks comes back to malloc
// or to mmap, which such allocators wrap.
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdio>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*,cert-*): libc's names
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier,readability-*,cert-*)

namespace {

volatile std::sig_atomic_t in_hooks = 0;
volatile std::sig_atomic_t signals = 0;

void UseHooks() {
  const int saved = errno;
  in_hooks = in_hooks + 1;
  std::array<char, 16> bytes{};
  struct stat status {};
  const sockaddr unnamed{.sa_family = AF_UNIX};
  const int file = open("/dev/null", O_RDONLY);
  const int endpoint = socket(AF_UNIX, SOCK_STREAM, 0);
  if (fstat(file, &status) != 0 || read(file, bytes.data(), bytes.size()) != 0 ||
      write(file, bytes.data(), bytes.size()) != -1 || errno != EBADF ||
      stat("/sys/class/infiniband/none", &status) != -1 || access("/", F_OK) != 0 ||
      readlink("/", bytes.data(), bytes.size()) != -1 ||
      bind(endpoint, &unnamed, sizeof unnamed.sa_family) != 0 || listen(endpoint, 1) != 0) {
    _exit(2);
  }
  close(endpoint);
  close(file);
  in_hooks = in_hooks - 1;
  errno = saved;
}

void BeforeAllocating() {
  if (in_hooks != 0) _exit(1);
  UseHooks();
}

}  // namespace

extern "C" void* malloc(size_t size) noexcept {
  BeforeAllocating();
  return __libc_malloc(size);
}

extern "C" void* calloc(size_t nmemb, size_t size) noexcept {
  BeforeAllocating();
  return __libc_calloc(nmemb, size);
}

extern "C" void* mmap(void* addr, size_t len, int prot, int flags, int fd, off_t offset) noexcept {
  if (in_hooks != 0) _exit(1);
  return std::bit_cast<void*>(syscall(SYS_mmap, addr, len, prot, flags, fd, offset));
}

// The argument is a static verbs program that may not be executed.
int main(int /*argc*/, char** argv) {
  in_hooks = 1;
  if (execl(argv[1], argv[1], nullptr) != -1 || errno != EACCES) return 2;
  in_hooks = 0;

  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*number*/) {
    UseHooks();
    signals = signals + 1;
  };
  const itimerval often{{0, 500}, {0, 500}};
  if (sigaction(SIGALRM, &action, nullptr) != 0 || setitimer(ITIMER_REAL, &often, nullptr) != 0) {
    return 2;
  }
  do {
    ibv_device** const devices = ibv_get_device_list(nullptr);
    ibv_context* const context = ibv_open_device(devices[0]);
    ibv_comp_channel* const channel = ibv_create_comp_channel(context);
    if (ibv_destroy_cq(ibv_create_cq(context, 1, nullptr, channel, 0)) != 0) return 2;
    ibv_destroy_comp_channel(channel);
    ibv_close_device(context);
    ibv_free_device_list(devices);
  } while (signals < 200);
  std::puts("no allocation");
  return 0;
}
