#include "sw/cm/api/local.h"

#include "sw/cm/api/library.h"

namespace belfry::cm::api {
namespace {

Library* current = nullptr;

}  // namespace

LocalDevices::LocalDevices(const std::vector<ibv_context*>& contexts)
    : library_(std::make_unique<Library>(contexts)) {
  current = library_.get();
}

LocalDevices::~LocalDevices() { current = nullptr; }

Library& TheLibrary() {
  if (current == nullptr) throw Refusal(ENODEV);
  return *current;
}

void NoteListening() {}
void LetPeerListen() {}

}  // namespace belfry::cm::api
