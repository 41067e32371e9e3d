// `belfry run --pair` starts the client once the server listens.
#include <dlfcn.h>
#include <sys/socket.h>

#include "sw/server/client.h"

extern "C" int listen(int fd, int n) noexcept {
  static const auto next = reinterpret_cast<decltype(&listen)>(dlsym(RTLD_NEXT, "listen"));
  const int result = next(fd, n);
  if (result == 0) belfry::client::ReportListening();
  return result;
}
