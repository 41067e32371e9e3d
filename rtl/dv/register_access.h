// Drives the register port that several of the NIC's blocks have: access_valid_i, access_i and
// read_data_o.
#pragma once

#include <cstdint>
#include <utility>

#include "rtl/dv/bench.h"
#include "rtl_types/host_pkg.h"

namespace belfry::bench {

template <typename Model>
class RegisterBench : public Clocked<Model> {
 public:
  using Clocked<Model>::Clocked;

  void Write(uint64_t offset, uint64_t value, uint8_t strobe = 0xff) {
    Access({.write = true, .address = AddressOf(offset), .strobe = strobe, .data = value});
  }

  uint64_t Read(uint64_t offset) {
    Access({.address = AddressOf(offset)});
    return read_data_;
  }

 protected:
  void Drive() override { this->rtl().access_valid_i = std::exchange(accessing_, false); }
  void Sample() override { read_data_ = this->rtl().read_data_o; }

 private:
  static uint32_t AddressOf(uint64_t offset) { return static_cast<uint32_t>(offset / 8); }

  void Access(const sv::Mmio& access) {
    Put(this->rtl().access_i, access);
    accessing_ = true;
    this->Step();
  }

  bool accessing_ = false;
  uint64_t read_data_ = 0;
};

}  // namespace belfry::bench
