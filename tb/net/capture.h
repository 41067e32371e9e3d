// wire.pcap: each frame once, as its sender emitted it, stamped with the time of its last beat.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tb/core/pins.h"
#include "tb/hooks.h"
#include "tb/options.h"

struct pcap;
struct pcap_dumper;

namespace belfry::tb {

// Collects the frames that one NIC sends. It leaves out one that had begun before it looked.
class FrameCollector {
 public:
  // The frame that ends in this cycle, or null.
  const Frame* Collect(const Pins& pins);

 private:
  Frame frame_;
  bool whole_ = false;
};

class Capture {
 public:
  // This and Flush throw InputError.
  explicit Capture(const std::string& path);

  void Write(uint64_t cycle, const Frame& frame);
  void Flush();

 private:
  std::string path_;
  std::unique_ptr<pcap, void (*)(pcap*)> link_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> file_;
  int error_ = 0;  // of the first write that failed
};

}  // namespace belfry::tb
