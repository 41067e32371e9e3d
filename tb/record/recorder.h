// Streams a run to disk: every input and output of the RTL, events and checkpoints.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <vector>

#include "tb/core/event.h"
#include "tb/core/hardware.h"
#include "tb/options.h"
#include "tb/record/chunk_file.h"
#include "tb/record/codec.h"

namespace belfry::tb {

// All but Add throw InputError if the record cannot be written.
class Recorder : public EventSink {
 public:
  Recorder(const Options& options, Hardware& hardware);
  ~Recorder() override;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Call both with the inputs set. The first saves the models, and the second reads only the pins.
  void CheckpointIfDue(uint64_t cycle);
  void Cycle(uint64_t cycle);
  void Add(const Event& event) override;
  // Everything so far has left the process when this returns.
  void Flush();
  // Marks the record as complete.
  void End(uint64_t cycle);

 private:
  // Hands the open chunks to a thread that compresses and writes them.
  void CloseChunks();
  void Write(std::function<void()> job);
  void AwaitWriter();

  Hardware& hardware_;
  uint64_t checkpoint_interval_;
  ChunkWriter file_;
  uint64_t evaluated_ = 0;

  ChunkHeader pin_header_;
  std::optional<PinEncoder> pin_encoder_;
  ByteWriter pins_;
  ChunkHeader event_header_;
  ByteWriter events_;
  std::vector<uint8_t> checkpoint_;

  ByteWriter closed_pins_;
  ByteWriter closed_events_;
  std::future<void> writing_;
};

}  // namespace belfry::tb
