// Fails unless it finds a device. It is linked in ways that Belfry cannot serve.
#include <infiniband/verbs.h>

int main() {
  int count = 0;
  ibv_get_device_list(&count);
  return count > 0 ? 0 : 1;
}
