// Traces a bench's model into $BELFRY_WAVES/waves.fst, for `make check WAVES=1`.
#pragma once

#include <verilated.h>
#include <verilated_fst_c.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "tb/options.h"

namespace belfry::bench {

// Does nothing unless the variable is set. Of a case that builds several models, the last one's
// waves remain.
class Waves {
 public:
  Waves() = default;
  Waves(const Waves&) = delete;
  Waves& operator=(const Waves&) = delete;
  // GTKWave opens a view at its start unless the waves reach the window's right edge.
  ~Waves() { Dump(time_ + (kCyclesOfMargin * kPeriod)); }

  // Call it before the model's first evaluation.
  template <typename Model>
  void Open(Model& model) {
    const char* const folder = std::getenv("BELFRY_WAVES");  // NOLINT(concurrency-mt-unsafe)
    if (folder == nullptr) return;
    const std::filesystem::path path = std::filesystem::path(folder) / "waves.fst";
    std::filesystem::remove(path);  // an earlier model may still be writing it
    model.contextp()->traceEverOn(true);
    file_ = std::make_unique<VerilatedFstC>();
    model.trace(file_.get(), kAllLevels);
    file_->open(path.c_str());
  }

  // A cycle starts at its rising edge, and the bench changes the inputs at the falling one.
  void AfterFall(uint64_t cycle) { Dump((cycle * kPeriod) + (kPeriod / 2)); }
  void AfterRise(uint64_t cycle) { Dump((cycle + 1) * kPeriod); }

 private:
  static constexpr int kAllLevels = 99;
  static constexpr uint64_t kCyclesOfMargin = 100;
  static constexpr uint64_t kPeriod = tb::kNanosecondsPerCycle;

  void Dump(uint64_t time) {
    time_ = time;
    if (file_) file_->dump(time);
  }

  std::unique_ptr<VerilatedFstC> file_;
  uint64_t time_ = 0;
};

}  // namespace belfry::bench
