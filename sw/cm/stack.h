// Management for every device: the MAD layer, its agents and rdma_cm, behind sw/cm/uapi.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sw/driver/device.h"
#include "sw/hal/hal.h"

namespace belfry::cm {

class MadLayer;
class NicPort;

// It takes nothing from the devices until a program first asks for it, so a run that needs no
// management shows none. Destroy it before its devices.
class Stack {
 public:
  Stack();
  ~Stack();
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  void AddDevice(hal::Host& host, driver::Device& device);
  // Opens QP1 on every device where it is not open. Throws std::system_error if one has no room.
  void Start();
  // Closes the device's QP1, until the next Start. Its ids get DEVICE_REMOVAL.
  void Stop(const driver::Device& device);

  // These two need a device that has been started.
  MadLayer& mads(const driver::Device& device);
  NicPort& port(const driver::Device& device);

  [[nodiscard]] std::vector<uint32_t> ListeningPorts(const driver::Device& device) const;
  [[nodiscard]] size_t ids() const;
  [[nodiscard]] size_t connections() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace belfry::cm
