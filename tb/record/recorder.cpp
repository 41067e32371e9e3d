#include "tb/record/recorder.h"

#include "tb/core/configuration.h"
#include "tb/record/output_folder.h"

namespace belfry::tb {
namespace {

// These bound what a crash can lose.
constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr uint64_t kChunkCycles = 10'000;

RecordHeader HeaderOf(const Options& options) {
  RecordHeader header{.hosts = static_cast<uint16_t>(options.hosts),
                      .configuration = ConfigurationIndex(),
                      .random_state = options.random_state,
                      .skip_idle = options.skip_idle,
                      .wrote_waves = options.waves,
                      .wrote_pcap = options.pcap,
                      .seed = options.seed,
                      .longest_latency = uint64_t{options.memory_latency} + options.memory_jitter};
  Hardware::Fingerprint().copy(header.fingerprint.data(), header.fingerprint.size());
  return header;
}

}  // namespace

Recorder::Recorder(const Options& options, Hardware& hardware)
    : hardware_(hardware),
      checkpoint_interval_(options.checkpoint_interval),
      file_(options.out + "/" + kRecordName, HeaderOf(options)) {}

Recorder::~Recorder() {
  if (writing_.valid()) writing_.wait();
}

void Recorder::CheckpointIfDue(uint64_t cycle) {
  if (evaluated_ == 0 || evaluated_ % checkpoint_interval_ != 0) return;
  Flush();
  checkpoint_.clear();
  hardware_.Save(checkpoint_);
  const ChunkHeader header{.kind = ChunkKind::kCheckpoint,
                           .first_cycle = cycle,
                           .end_cycle = cycle,
                           .evaluated_before = evaluated_};
  Write([this, header] { file_.Write(header, checkpoint_); });
}

void Recorder::Cycle(uint64_t cycle) {
  if (!pin_encoder_) {
    pin_encoder_.emplace(cycle);
    pin_header_ = {.kind = ChunkKind::kPins, .first_cycle = cycle, .evaluated_before = evaluated_};
  }
  pin_encoder_->Encode(cycle, hardware_.pins(), pins_);
  pin_header_.end_cycle = cycle + 1;
  ++evaluated_;
  if (++pin_header_.evaluated == kChunkCycles ||
      pins_.bytes().size() + events_.bytes().size() >= kChunkBytes) {
    CloseChunks();
  }
}

void Recorder::Add(const Event& event) {
  if (events_.bytes().empty()) {
    event_header_ = {
        .kind = ChunkKind::kEvents, .first_cycle = event.cycle, .end_cycle = event.cycle + 1};
  }
  EncodeEvent(event, event_header_.end_cycle - 1, events_);
  event_header_.end_cycle = event.cycle + 1;
}

void Recorder::CloseChunks() {
  AwaitWriter();
  std::swap(pins_, closed_pins_);
  std::swap(events_, closed_events_);
  pin_encoder_.reset();
  pins_.Clear();
  events_.Clear();
  Write([this, pins = pin_header_, events = event_header_] {
    if (!closed_pins_.bytes().empty()) file_.Write(pins, closed_pins_.bytes());
    if (!closed_events_.bytes().empty()) file_.Write(events, closed_events_.bytes());
  });
}

void Recorder::Write(std::function<void()> job) {
  // A new thread inherits this, and so takes no signal that the caller has put off.
  const DeferredSignals for_the_caller;
  writing_ = hardware_.InBackground(std::move(job));
}

void Recorder::AwaitWriter() {
  if (writing_.valid()) writing_.get();
}

void Recorder::Flush() {
  CloseChunks();
  AwaitWriter();
}

void Recorder::End(uint64_t cycle) {
  Flush();
  file_.Write({.kind = ChunkKind::kEnd,
               .first_cycle = cycle,
               .end_cycle = cycle,
               .evaluated_before = evaluated_},
              {});
}

}  // namespace belfry::tb
