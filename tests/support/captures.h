// The frames of Linux's Soft-RoCE in tests/data/rxe. A program that uses this links libpcap.
#pragma once

#include <pcap/pcap.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/catch.h"

namespace belfry::test {

inline std::vector<std::vector<uint8_t>> RxeCapture(const std::string& name) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline(("tests/data/rxe/" + name + ".pcap").c_str(), error.data()), pcap_close);
  if (!file) FAIL(error.data());
  std::vector<std::vector<uint8_t>> frames;
  pcap_pkthdr header{};
  while (const uint8_t* data = pcap_next(file.get(), &header)) {
    frames.emplace_back(data, data + header.caplen);
  }
  return frames;
}

inline std::vector<std::vector<uint8_t>> RxeIpv4Frames() {
  std::vector<std::vector<uint8_t>> frames;
  for (const char* name : {"cm-reject", "cm-rping", "nak-psn-sequence", "nak-remote-access",
                           "nak-rnr", "rc-compare-swap", "rc-fetch-add", "rc-read", "rc-send-tos",
                           "rc-send", "rc-write-imm", "rc-write", "ud-send"}) {
    for (const auto& frame : RxeCapture(name)) frames.push_back(frame);
  }
  REQUIRE(frames.size() == 55);
  return frames;
}

}  // namespace belfry::test
