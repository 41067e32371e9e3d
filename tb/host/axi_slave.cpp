#include "tb/host/axi_slave.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace belfry::tb {
namespace {

constexpr size_t kMostOpen = 256;  // reads, and writes
constexpr uint64_t kLeastRelaxedSpread = 32;

bool Overlap(const Burst& a, const Burst& b) {
  return a.address < b.address + (b.beats * kLineBytes) &&
         b.address < a.address + (a.beats * kLineBytes);
}

}  // namespace

void AxiSlave::Channel::Push(TransferPointer transfer) {
  waiting |= 1U << transfer->burst.id;
  ++size;
  queues[transfer->burst.id].push_back(std::move(transfer));
}

AxiSlave::TransferPointer AxiSlave::Channel::Pop() {
  auto& queue = queues[current];
  TransferPointer transfer = std::move(queue.front());
  queue.pop_front();
  if (queue.empty()) waiting &= ~(1U << current);
  --size;
  current = -1;
  return transfer;
}

// Takes the id that has been due longest; or, if `first` is an id, the next one due from there.
void AxiSlave::Channel::Choose(uint64_t cycle, unsigned first) {
  current = -1;
  uint64_t best = kNever;
  for (uint32_t rest = waiting; rest != 0; rest &= rest - 1) {
    const int id = std::countr_zero(rest);
    const uint64_t due = queues[id].front()->due;
    const uint64_t rank = first < kIds ? (id - first) % kIds : due;
    if (due <= cycle && rank < best) {
      best = rank;
      current = id;
    }
  }
}

AxiSlave::AxiSlave(Environment& environment, unsigned host, HostMemory& memory,
                   HostCounters& counters)
    : environment_(environment),
      host_(host),
      memory_(memory),
      counters_(counters),
      timing_(environment.RandomFor(host, Purpose::kMemory)),
      stalls_(environment.RandomFor(host, Purpose::kStalls)) {}

void AxiSlave::Tick(Pins& pins) {
  constexpr uint32_t kRequests = out::kReadAddress | out::kWriteAddress | out::kWriteData;
  if (open_ == 0 && !(pins.out.bits & kRequests)) return;

  while (!landings_.empty() && landings_.begin()->first <= environment_.cycle) {
    Transfer& write = *landings_.begin()->second;
    landings_.erase(landings_.begin());
    Land(write);
  }
  if (reads_.waiting != 0) AnswerRead(pins);
  if (writes_.waiting != 0) AnswerWrite(pins);

  if (!(pins.out.bits & kRequests)) return;
  Stall(pins);
  const uint32_t taken = pins.TakenOutputs();
  if ((taken & out::kReadAddress) && Legal(pins.out.read_address, "m_axi_ar")) {
    AcceptRead(pins.out.read_address);
  }
  if ((taken & out::kWriteAddress) && Legal(pins.out.write_address, "m_axi_aw")) {
    write_addresses_.push_back(pins.out.write_address);
    ++open_;
  }
  if (taken & out::kWriteData) AcceptWriteData(pins.out.write_data);
  if (!write_addresses_.empty() && !write_data_.empty()) ScheduleWrite();
}

// Chance is asked only about valid channels, so skipping idle cycles changes nothing.
void AxiSlave::Stall(Pins& pins) {
  const auto stall = [&](uint32_t valid, size_t open, uint32_t bit) {
    if ((pins.out.bits & valid) &&
        (open >= kMostOpen || stalls_.Chance(environment_.options.back_pressure))) {
      pins.in.bits |= bit;
    }
  };
  stall(out::kReadAddress, reads_.size, in::kStallReadAddress);
  stall(out::kWriteAddress, writes_.size + write_addresses_.size(), in::kStallWriteAddress);
  stall(out::kWriteData, write_data_.size(), in::kStallWriteData);
}

bool AxiSlave::Legal(const Burst& burst, const char* port) {
  const char* fault = nullptr;
  if (burst.size != 6 || burst.kind != 1) {
    fault = "is not an incrementing one of 64-byte beats";
  } else if (burst.address % kLineBytes != 0) {
    fault = "is not aligned to 64 bytes";
  } else if ((burst.address % hal::kPageSize) + (burst.beats * kLineBytes) > hal::kPageSize) {
    fault = "crosses a 4 KiB boundary";
  } else {
    return true;
  }
  environment_.Fail(fmt::format("host {}'s NIC port {}: a burst of {} beats at {:#x} with id {} {}",
                                host_, port, burst.beats, burst.address, burst.id, fault));
  return false;
}

AxiSlave::TransferPointer AxiSlave::Open() {
  ++open_;
  if (spare_.empty()) return std::make_unique<Transfer>();
  TransferPointer transfer = std::move(spare_.back());
  spare_.pop_back();
  transfer->beats_done = 0;
  transfer->error = false;
  return transfer;
}

void AxiSlave::Close(TransferPointer transfer) {
  --open_;
  spare_.push_back(std::move(transfer));
}

uint64_t AxiSlave::Latency() {
  const Options& options = environment_.options;
  return options.memory_latency + timing_.UpTo(options.memory_jitter);
}

void AxiSlave::AcceptRead(const Burst& burst) {
  ++counters_.dma_reads;
  TransferPointer read = Open();
  read->burst = burst;
  read->due = environment_.cycle + Latency();
  read->generation = memory_.bus().generation();
  read->error = !memory_.Read({.address = burst.address, .id = burst.id},
                              std::span(read->data).first(burst.beats * kLineBytes));
  reads_.Push(std::move(read));
}

void AxiSlave::AcceptWriteData(const Beat& beat) {
  if (!filling_) filling_ = Open();
  if (filling_->beats_done == kMostBeats) {
    environment_.Fail(fmt::format("host {}'s NIC port m_axi_w: no wlast after 4 KiB", host_));
    return;
  }
  std::memcpy(&filling_->data[filling_->beats_done * kLineBytes], beat.data.data(), kLineBytes);
  filling_->strobes[filling_->beats_done++] = beat.keep;
  if (beat.last) write_data_.push_back(std::move(filling_));
}

void AxiSlave::ScheduleWrite() {
  TransferPointer write = std::move(write_data_.front());
  write_data_.pop_front();
  const Burst burst = write->burst = write_addresses_.front();
  write_addresses_.pop_front();
  --open_;
  if (write->beats_done != burst.beats) {
    environment_.Fail(
        fmt::format("host {}'s NIC port m_axi_w: wlast on beat {} of a burst of {} at {:#x}", host_,
                    write->beats_done, burst.beats, burst.address));
    return;
  }

  ++counters_.dma_writes;
  const uint64_t now = environment_.cycle;
  const uint64_t latency = Latency();
  uint64_t& last_landing = last_landing_[burst.id];
  if (burst.relaxed) {
    write->landing = now + timing_.UpTo(std::max(latency, kLeastRelaxedSpread));
    for (const TransferPointer& earlier : writes_.queues[burst.id]) {
      if (Overlap(earlier->burst, burst)) {
        write->landing = std::max(write->landing, earlier->landing);
      }
    }
    if (write->landing < last_landing) ++counters_.dma_writes_reordered;
  } else {
    write->landing = std::max(now + (latency / 2), last_landing);
  }
  last_landing = std::max(last_landing, write->landing);
  write->due = std::max(now + latency, write->landing);
  landings_.emplace(write->landing, write.get());
  writes_.Push(std::move(write));
}

// Each run of enabled bytes is one access.
void AxiSlave::Land(Transfer& write) {
  const Burst& burst = write.burst;
  const size_t size = burst.beats * kLineBytes;
  const auto skip_while = [&](size_t at, bool enabled) {
    while (at < size) {
      const size_t lane = at % kLineBytes;
      const uint64_t strobe = write.strobes[at / kLineBytes];
      const uint64_t others = (enabled ? ~strobe : strobe) >> lane;
      if (others != 0) return at + std::countr_zero(others);
      at += kLineBytes - lane;
    }
    return size;
  };
  for (size_t start = skip_while(0, false); start < size && !write.error;) {
    const size_t end = skip_while(start, true);
    write.error = !memory_.Write(
        {.address = burst.address + start, .id = burst.id, .relaxed = burst.relaxed != 0},
        std::span(write.data).subspan(start, end - start));
    start = skip_while(end, false);
  }
}

void AxiSlave::AnswerRead(Pins& pins) {
  const Options& options = environment_.options;
  if (!reads_.offered) {
    // With jitter, the beats of different ids interleave too.
    const bool interleave = options.memory_jitter != 0 && timing_.Chance(0.25);
    if (reads_.current < 0 || interleave) {
      reads_.Choose(environment_.cycle, interleave ? timing_.UpTo(kIds - 1) : kIds);
    }
    if (reads_.current < 0 || stalls_.Chance(options.back_pressure)) return;
  }
  Transfer& read = *reads_.queues[reads_.current].front();
  ReadBeat& beat = pins.in.read_data;
  std::memcpy(beat.data.data(), &read.data[read.beats_done * kLineBytes], kLineBytes);
  beat.response = {static_cast<uint8_t>(read.burst.id), read.error};
  beat.last = read.beats_done + 1 == read.burst.beats;
  pins.in.bits |= in::kReadData;
  reads_.offered = !(pins.out.bits & out::kReadDataReady);
  if (reads_.offered || ++read.beats_done < read.burst.beats) return;

  if (read.generation != memory_.bus().generation()) {
    memory_.CheckStillMapped({.address = read.burst.address, .id = read.burst.id},
                             read.burst.beats * kLineBytes);
  }
  Close(reads_.Pop());
}

void AxiSlave::AnswerWrite(Pins& pins) {
  if (!writes_.offered) {
    writes_.Choose(environment_.cycle, kIds);
    if (writes_.current < 0 || stalls_.Chance(environment_.options.back_pressure)) return;
  }
  const Transfer& write = *writes_.queues[writes_.current].front();
  pins.in.write_response = {static_cast<uint8_t>(write.burst.id), write.error};
  pins.in.bits |= in::kWriteResponse;
  writes_.offered = !(pins.out.bits & out::kWriteResponseReady);
  if (!writes_.offered) Close(writes_.Pop());
}

}  // namespace belfry::tb
