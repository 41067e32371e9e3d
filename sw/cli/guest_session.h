// The user's side of a guest: it starts QEMU on a simulator's functions, carries the command's
// streams, and watches for the end.
#pragma once

#include <string>

#include "sw/cli/guest_image.h"
#include "sw/server/signals.h"

namespace belfry::cli {

struct GuestResult {
  int status = 0;       // the command's, or what stands for it
  std::string failure;  // why the guest did not get to its command's end, if it is to blame
  std::string console;
};

// Throws InputError if there is no QEMU that will do.
void CheckQemu();

// `simulator` is connected to a GuestService. Throws InputError if that refuses the guest.
GuestResult RunGuest(int simulator, const GuestImage& image, const GuestOptions& options,
                     server::Signals& signals);

}  // namespace belfry::cli
