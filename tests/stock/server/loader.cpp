// Loads each libibverbs that is named, as Python or a plug-in would, and prints the devices that it
// can open.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <cstdio>

#define FUNCTION(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

int main(int argc, char** argv) {
  for (int argument = 1; argument < argc; ++argument) {
    void* const library = dlopen(argv[argument], RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return 2;
    int count = 0;
    ibv_device** const devices = FUNCTION(library, ibv_get_device_list)(&count);
    std::printf("devices:");
    for (int i = 0; i < count; ++i) {
      ibv_context* const context = FUNCTION(library, ibv_open_device)(devices[i]);
      if (context == nullptr || FUNCTION(library, ibv_alloc_pd)(context) == nullptr) return 1;
      FUNCTION(library, ibv_close_device)(context);
      std::printf(" %s", devices[i]->name);
    }
    std::printf("\n");
    if (devices != nullptr) FUNCTION(library, ibv_free_device_list)(devices);
    dlclose(library);
  }
  return 0;
}
