#include "tb/net/capture.h"

#include <pcap/pcap.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "sw/base/failure.h"
#include "tb/net/frames.h"

namespace belfry::tb {
namespace {

constexpr int kLongestFrame = 65535;
constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

}  // namespace

const Frame* FrameCollector::Collect(const Pins& pins) {
  const Beat* beat = pins.Sent();
  if (beat == nullptr) return nullptr;
  if (!(pins.out.bits & out::kTxInFrame)) {
    frame_.clear();
    whole_ = true;
  }
  if (!whole_) return nullptr;
  Append(frame_, *beat);
  whole_ = !beat->last;
  return beat->last ? &frame_ : nullptr;
}

Capture::Capture(const std::string& path)
    : path_(path),
      link_(pcap_open_dead_with_tstamp_precision(DLT_EN10MB, kLongestFrame,
                                                 PCAP_TSTAMP_PRECISION_NANO),
            pcap_close),
      file_(nullptr, pcap_dump_close) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file != nullptr) file_.reset(pcap_dump_fopen(link_.get(), file));
  if (!file_) throw InputError("cannot write " + path + ": " + std::strerror(errno));
}

void Capture::Write(uint64_t cycle, const Frame& frame) {
  const uint64_t time = cycle * kNanosecondsPerCycle;
  pcap_pkthdr header{};
  header.ts.tv_sec = static_cast<time_t>(time / kNanosecondsPerSecond);
  header.ts.tv_usec = static_cast<suseconds_t>(time % kNanosecondsPerSecond);
  header.caplen = header.len = static_cast<bpf_u_int32>(frame.size());
  pcap_dump(reinterpret_cast<u_char*>(file_.get()), &header, frame.data());
  if (error_ == 0 && std::ferror(pcap_dump_file(file_.get())) != 0) error_ = errno;
}

void Capture::Flush() {
  if (error_ == 0 && pcap_dump_flush(file_.get()) != 0) error_ = errno;
  if (error_ != 0) throw InputError("cannot write " + path_ + ": " + std::strerror(error_));
}

}  // namespace belfry::tb
