// The `_q` signals of a verilated model, which cmake/list_registers.py finds.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace belfry::tb {

struct Register {
  std::string path;  // as in the waves
  std::span<const std::byte> bytes;
};

struct RegisterPlace {
  const char* path;  // from the top module on
  size_t offset;
  size_t bytes;
};

inline std::vector<Register> RegistersAt(const std::string& instance, const void* root,
                                         std::span<const RegisterPlace> places) {
  std::vector<Register> registers;
  for (const RegisterPlace& place : places) {
    registers.push_back({instance + "." + place.path,
                         {static_cast<const std::byte*>(root) + place.offset, place.bytes}});
  }
  return registers;
}

}  // namespace belfry::tb

class Vbelfry_nic;
class Vbelfry_switch;

// Equal models give them in the same order.
std::vector<belfry::tb::Register> ListRegisters(const Vbelfry_nic& model);
std::vector<belfry::tb::Register> ListRegisters(const Vbelfry_switch& model);
