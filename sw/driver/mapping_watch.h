// Registered pages that cannot be pinned are reached by address, for as long as the mapping that
// held them at registration stands. A watch learns when it goes; DMA there then gets a bus error.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "sw/base/descriptor.h"
#include "sw/driver/process_files.h"
#include "sw/hal/hal.h"

namespace belfry::driver {

class MappingWatch : public std::enable_shared_from_this<MappingWatch> {
 public:
  virtual ~MappingWatch() = default;

 protected:
  class Pages;

  explicit MappingWatch(std::shared_ptr<ProcessFiles> files) : files_(std::move(files)) {}

  // Learns of every finished change that concerns this page. False if that cannot be told now.
  virtual bool Update(uint64_t page) = 0;
  virtual void Released(Pages& /*pages*/) {}
  void Lose(uint64_t begin, uint64_t end);

  [[nodiscard]] const ProcessFiles& files() const { return *files_; }
  [[nodiscard]] const std::set<Pages*>& regions() const { return regions_; }

 private:
  void ExplainFailure(uint64_t address);

  std::shared_ptr<ProcessFiles> files_;
  std::set<Pages*> regions_;
  bool explained_ = false;
};

// Linux reports each change to a userfaultfd, and holds the thread that made it until we have read
// the report. No fault is ever trapped.
class UserfaultWatch final : public MappingWatch {
 public:
  // Null unless `userfault` is a new userfaultfd.
  static std::shared_ptr<UserfaultWatch> Adopt(std::shared_ptr<ProcessFiles> files,
                                               Descriptor userfault);

  // Null if Linux refuses: for some kinds of memory, and for what another userfaultfd has.
  std::shared_ptr<hal::AddressSpace> Watch(uint64_t begin, uint64_t end);

  // Readable while a thread waits for ReadEvents.
  [[nodiscard]] int descriptor() const { return userfault_.get(); }
  void ReadEvents();

 private:
  UserfaultWatch(std::shared_ptr<ProcessFiles> files, Descriptor userfault)
      : MappingWatch(std::move(files)), userfault_(std::move(userfault)) {}

  bool Update(uint64_t page) override;
  void Released(Pages& pages) override;
  bool Check(uint64_t begin, uint64_t end);
  void Unregister(uint64_t begin, uint64_t end) const;

  Descriptor userfault_;
};

// Needs only /proc. A shared mapping is known by its file and offset. A private one also bears a
// mark that a new mapping would lack: the process has advised MADV_RANDOM for it.
class MarkWatch final : public MappingWatch {
 public:
  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  explicit MarkWatch(std::shared_ptr<ProcessFiles> files) : MappingWatch(std::move(files)) {}

  // The first mapping in [begin, end) that lacks its mark, whole; empty if there is none.
  Range FindUnmarked(uint64_t begin, uint64_t end);
  // The process must have marked the mappings and made the pages resident. Null if a mark lacks.
  std::shared_ptr<hal::AddressSpace> Watch(uint64_t begin, uint64_t end);

 private:
  bool Update(uint64_t page) override;
  std::vector<Mapping> Compare();

  MemoryActivity compared_at_;
};

}  // namespace belfry::driver
