// Every file that Belfry writes goes through an OutputFolder. The folder has a hidden list of the
// files that Belfry wrote there, and no other file is ever replaced or deleted.
#pragma once

#include <csignal>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tb/options.h"

namespace belfry::tb {

// While one exists, no other process can write to the folder. Those of one process share the lock,
// so a function that writes can make its own. Every call throws InputError with the file's name
// and the cause.
class OutputFolder {
 public:
  // Whose a file is. Neither replaces the other's, so a run cannot destroy a failure's evidence.
  enum class Owner { kRun, kRegression };

  // Makes the folder and its parents.
  explicit OutputFolder(const std::string& path, Owner owner = Owner::kRun);
  // For the shards of a regression, which exclude only their own number and the whole.
  static OutputFolder Shared(const std::string& path, unsigned shard);
  // Whether this process still has files to finish.
  static bool AnyOpen();

  // Throws if a file of that name is in the way.
  void CheckFree(const std::string& name) const;
  // Writes a file whole or not at all.
  void Write(const std::string& name, std::string_view text);
  // Returns the path for a file that the caller writes, and closes while this object exists.
  std::string Claim(const std::string& name);

  // Checks that `names` are free, and removes an earlier run's files, which would pass for ours.
  void StartRun(const std::vector<std::string>& names);
  // From here on, UndoIfRefused keeps the new run.
  void Commit();
  // Hands all of Belfry's files here to this object's owner.
  void Adopt();
  // Removes Belfry's files, and then the folder if it is empty.
  void Remove();

 private:
  class State;
  OutputFolder(const std::string& path, Owner owner, long shard);
  friend int UndoIfRefused(const std::string& folder, const std::function<int()>& run);

  std::string path_;
  Owner owner_;
  std::shared_ptr<State> state_;
};

// Checks that a run with these options may write its files, and claims them. Empty without `out`.
std::optional<OutputFolder> OpenRunFolder(const Options& options);

// Holds Ctrl-C and similar signals back while it exists, so that a file that is being closed ends
// whole.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  // Whether one is being held back, so that long work should give up.
  static bool AnyWaits();

 private:
  sigset_t earlier_{};
};

// Calls `run`. If that throws InputError before a Commit, the folder is put back as it was: some
// mistakes in a command show only once the simulation has begun. An empty name is no folder.
int UndoIfRefused(const std::string& folder, const std::function<int()>& run);

// OutputFolder::Write, by path.
void WriteFile(const std::string& path, std::string_view text);

// These keep no list, and are for a caller that knows the place to be its own.
void MakeOutputFolder(const std::string& path);
void ReplaceFile(const std::string& path, std::string_view text);
// If `write` throws, the old file stays.
void ReplaceFile(const std::string& path, const std::function<void(std::FILE*)>& write);

// How Belfry's timelines start. Other tools write the same format.
inline constexpr const char* kTimelineStart =
    R"({"displayTimeUnit":"ns","otherData":{"version":1},"traceEvents":[)";

// For a file that no list covers: whether it has that text near its start.
bool HasSignature(const std::string& path, std::string_view signature);

}  // namespace belfry::tb
