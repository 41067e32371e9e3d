#include "tb/record/output_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "sw/base/failure.h"
#include "tb/record/chunk_file.h"

namespace belfry::tb {
namespace {

namespace fs = std::filesystem;
using Owner = OutputFolder::Owner;

// A line of the list is "OWNER DIGEST NAME". Lines are only added, since shards share the file, and
// the last one for a name counts.
constexpr const char* kListName = ".belfry-files";
constexpr const char* kEarlierRun = ".belfry-earlier";
constexpr const char* kBeingWritten = "open";
constexpr long kWholeFolder = -1;
constexpr size_t kSampleBytes = 64 << 10;
constexpr std::array kDeferred = {SIGINT, SIGTERM, SIGHUP};

std::atomic<int> open_folders = 0;

struct Entry {
  Owner owner = Owner::kRun;
  std::string digest;
};
using List = std::map<std::string, Entry>;

[[noreturn]] void CannotWrite(const fs::path& path, int error) {
  throw InputError(fmt::format("cannot write {}: {}", path.string(), std::strerror(error)));
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::string Sample(const fs::path& path) {
  std::string text(kSampleBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), kSampleBytes);
  text.resize(static_cast<size_t>(file.gcount()));
  return text;
}

// Unlike a date, it survives a copy. A gigabyte takes a second, and took minutes to simulate.
std::string Digest(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return "none";
  std::ifstream file(path, std::ios::binary);
  std::string part(kSampleBytes, '\0');
  uLong crc = 0;
  while (file.read(part.data(), kSampleBytes).gcount() != 0) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), file.gcount());
  }
  return fmt::format("{}:{:08x}", fs::file_size(path, error), crc);
}

std::string ListLine(const std::string& name, const Entry& entry) {
  return fmt::format("{} {} {}\n", entry.owner == Owner::kRun ? "run" : "regress", entry.digest,
                     name);
}

// A folder may come without its list: copied with `cp DIR/*`, unpacked from a CI job, or written by
// Belfry 0.1. Belfry's files are then known by their contents.
List Recognize(const fs::path& folder) {
  List list;
  const auto take = [&](const std::string& name, bool ours, Owner owner = Owner::kRun) {
    if (ours && Exists(folder / name)) list[name] = {owner, Digest(folder / name)};
  };
  const auto has = [&](const std::string& name, std::string_view signature) {
    return HasSignature(folder / name, signature);
  };
  RecordHeader header;
  if (has(kRecordName, {header.magic.data(), header.magic.size()})) {
    Sample(folder / kRecordName).copy(reinterpret_cast<char*>(&header), sizeof(header));
    take(kRecordName, true);
    take("wire.pcap", header.wrote_pcap != 0);
    take("timeline.json", has("timeline.json", kTimelineStart));
  }
  take("report.json", has("report.json", "\"evaluated_cycles\""));
  take("profile.html", has("profile.html", "<title>Belfry profile of "));
  for (const std::string view :
       {"waves", "doorbells", "cqe-writer", "eq-generator", "transport", "paging", "round-trip",
        "network", "payload-in", "payload-out", "switch"}) {
    take(view + ".gtkw", has(view + ".gtkw", "[*] A cycle is 4 ns."));
  }
  take("waves.fst", header.wrote_waves != 0 || list.contains("waves.gtkw"));
  for (const char* name : {"junit.xml", "report.html"}) {
    take(name, has(name, "Belfry regression"), Owner::kRegression);
  }
  take("shrunk.toml", has("shrunk.toml", "Shrunk from "), Owner::kRegression);
  return list;
}

}  // namespace

class OutputFolder::State {
 public:
  static std::shared_ptr<State> Of(const std::string& path, long shard) {
    static std::mutex mutex;
    static std::map<fs::path, std::weak_ptr<State>> states;
    const std::scoped_lock lock(mutex);
    std::vector<fs::path> missing;
    for (fs::path up = fs::absolute(path); !Exists(up); up = up.parent_path())
      missing.push_back(up);
    MakeOutputFolder(path);
    std::erase_if(states, [](const auto& state) { return state.second.expired(); });
    std::weak_ptr<State>& known = states[fs::canonical(path)];
    std::shared_ptr<State> state = known.lock();
    if (!state) known = state = std::make_shared<State>(path, shard, std::move(missing));
    return state;
  }

  State(const std::string& path, long shard, std::vector<fs::path> made)
      : shown_(path),
        folder_(fs::canonical(path)),
        made_(std::move(made)),
        alone_(shard == kWholeFolder),
        had_list_(Exists(folder_ / kListName)),
        file_(std::fopen((folder_ / kListName).c_str(), "ae")) {
    if (!file_) CannotWrite(shown_ / kListName, errno);
    // The kernel drops the lock when its holder ends, however it ends.
    const struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = alone_ ? 0 : shard, .l_len = !alone_};
    const bool locked = fcntl(fileno(file_.get()), F_OFD_SETLK, &range) == 0;
    if (!locked && errno != EAGAIN && errno != EACCES) CannotWrite(shown_ / kListName, errno);
    struct stat status = {};
    fstat(fileno(file_.get()), &status);
    if (!locked || status.st_nlink == 0) {  // the last holder may have removed the list just now
      throw InputError(fmt::format(
          "another belfry is writing to {}; wait for it, or choose another --out", path));
    }
    if (!had_list_) recognized_ = Recognize(folder_);
    at_start_ = Read();
    ++open_folders;
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      Close();
    } catch (const std::exception& error) {
      // The files stay on the list as being written, so they are still known as ours.
      std::fprintf(stderr, "belfry: %s\n", error.what());
    }
    --open_folders;
  }

  void CheckFree(const std::string& name, Owner owner) const {
    if (!Exists(folder_ / name)) return;
    const List list = Read();
    const auto found = list.find(name);
    if (found != list.end() && found->second.owner == owner) return;
    throw InputError(fmt::format(
        "cannot write {}: {}; move it, or choose another --out", (shown_ / name).string(),
        found == list.end()    ? "Belfry did not write the file that is there"
        : owner == Owner::kRun ? "the file that is there is a regression's evidence"
                               : "the file that is there belongs to a single run"));
  }

  // After this, whatever has that name may be replaced.
  void Reserve(const std::string& name, Owner owner) {
    CheckFree(name, owner);
    if (Exists(folder_ / name) && !Unchanged(name, Read().at(name))) {
      Keep(name, "edited", "was changed since Belfry wrote it");
    }
    Add(name, {owner, kBeingWritten});
    being_written_.insert(name);
  }

  void Seal(const std::string& name) {
    Add(name, {Read()[name].owner, Digest(folder_ / name)});
    being_written_.erase(name);
  }

  void StartRun() {
    if (!being_written_.empty()) {
      throw InputError("another simulation in this process is writing to " + shown_.string());
    }
    fs::remove_all(folder_ / kEarlierRun);  // left by a run that was killed
    for (const auto& [name, entry] : Read()) {
      if (entry.owner != Owner::kRun || !Unchanged(name, entry)) continue;
      if (entry.digest == kBeingWritten) {
        // Nothing tells whether the user has changed it since.
        Keep(name, "unfinished", "is of a run that was killed");
      } else if (undoable_) {
        MakeOutputFolder(folder_ / kEarlierRun);
        Move(name, fs::path(kEarlierRun) / name);
      } else {
        fs::remove(folder_ / name);
      }
    }
  }

  void AllowUndo() { undoable_ = true; }

  void Commit() {
    if (std::exchange(undoable_, false)) fs::remove_all(folder_ / kEarlierRun);
  }

  void Undo() {
    if (!undoable_) return;
    for (const std::string& name : std::exchange(being_written_, {})) fs::remove(folder_ / name);
    for (const auto& [from, to] : moves_) fs::rename(folder_ / to, folder_ / from);
    Commit();
    Rewrite(had_list_ ? at_start_ : List{});
  }

  void Adopt(Owner owner) {
    for (const auto& [name, entry] : Read()) Add(name, {owner, entry.digest});
  }

  void Remove() {
    for (const auto& [name, entry] : Read()) {
      if (Unchanged(name, entry)) fs::remove(folder_ / name);
    }
    Rewrite({});
    made_ = {folder_};
  }

 private:
  [[nodiscard]] List Read() const {
    List list = recognized_;
    std::ifstream lines(folder_ / kListName);
    for (std::string owner, digest, name;
         lines >> owner >> digest && std::getline(lines.ignore(), name);) {
      if (name.find('/') != std::string::npos) continue;
      list[name] = {owner == "run" ? Owner::kRun : Owner::kRegression, digest};
    }
    return list;
  }

  void Add(const std::string& name, const Entry& entry) {
    std::string text;
    for (const auto& [known, its] : std::exchange(recognized_, {})) text += ListLine(known, its);
    Append(text + ListLine(name, entry));
  }

  void Append(const std::string& text) {
    if (std::fputs(text.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
      CannotWrite(shown_ / kListName, errno);
    }
  }

  void Rewrite(const List& list) {
    recognized_.clear();
    fs::resize_file(folder_ / kListName, 0);
    for (const auto& [name, entry] : list) {
      if (Exists(folder_ / name)) Append(ListLine(name, entry));
    }
  }

  [[nodiscard]] bool Unchanged(const std::string& name, const Entry& entry) const {
    const std::string digest = Digest(folder_ / name);
    return digest != "none" && (entry.digest == digest || entry.digest == kBeingWritten);
  }

  void Move(const fs::path& from, const fs::path& to) {
    if (std::rename((folder_ / from).c_str(), (folder_ / to).c_str()) != 0) {
      CannotWrite(shown_ / to, errno);
    }
    moves_.emplace_back(from, to);
  }

  // Such as a view that the user saved from GTKWave.
  void Keep(const fs::path& name, std::string_view mark, std::string_view reason) {
    std::string kept;
    for (int copy = 1; kept.empty() || Exists(folder_ / kept); ++copy) {
      kept = fmt::format("{}.{}-{}{}", name.stem().string(), mark, copy, name.extension().string());
    }
    Move(name, kept);
    fmt::print(stderr, "belfry: {} {}, so it is kept as {}\n", (shown_ / name).string(), reason,
               kept);
  }

  void Close() {
    if (!Exists(folder_ / kListName)) return;  // the user has removed the folder
    Commit();
    while (!being_written_.empty()) Seal(std::string(*being_written_.begin()));
    if (!alone_) return;
    if (fs::file_size(folder_ / kListName) != 0) Rewrite(Read());
    if (fs::file_size(folder_ / kListName) != 0) return;
    // Nothing was written, so nothing stays.
    fs::remove(folder_ / kListName);
    for (const fs::path& folder : made_) rmdir(folder.c_str());
  }

  fs::path shown_;  // as the user wrote it
  fs::path folder_;
  std::vector<fs::path> made_;  // the folders that did not exist, innermost first
  bool alone_;
  bool had_list_;
  File file_;
  List recognized_;  // not yet in the file
  List at_start_;
  std::set<std::string> being_written_;
  bool undoable_ = false;
  std::vector<std::pair<fs::path, fs::path>> moves_;
};

OutputFolder::OutputFolder(const std::string& path, Owner owner, long shard)
    : path_(path), owner_(owner), state_(State::Of(path, shard)) {}

OutputFolder::OutputFolder(const std::string& path, Owner owner)
    : OutputFolder(path, owner, kWholeFolder) {}

OutputFolder OutputFolder::Shared(const std::string& path, unsigned shard) {
  return {path, Owner::kRegression, shard};
}

bool OutputFolder::AnyOpen() { return open_folders != 0; }

void OutputFolder::CheckFree(const std::string& name) const { state_->CheckFree(name, owner_); }

void OutputFolder::Write(const std::string& name, std::string_view text) {
  state_->Reserve(name, owner_);
  ReplaceFile(path_ + "/" + name, text);
  state_->Seal(name);
}

std::string OutputFolder::Claim(const std::string& name) {
  state_->Reserve(name, owner_);
  std::string path = path_ + "/" + name;
  unlink(path.c_str());  // a viewer may have the old one open
  return path;
}

void OutputFolder::StartRun(const std::vector<std::string>& names) {
  for (const std::string& name : names) CheckFree(name);
  state_->StartRun();
}

void OutputFolder::Commit() { state_->Commit(); }
void OutputFolder::Adopt() { state_->Adopt(owner_); }
void OutputFolder::Remove() { state_->Remove(); }

std::optional<OutputFolder> OpenRunFolder(const Options& options) {
  if (options.out.empty()) return std::nullopt;
  std::vector<std::string> streamed;
  if (options.record) streamed.emplace_back(kRecordName);
  if (options.pcap) streamed.emplace_back("wire.pcap");
  if (options.waves) streamed.emplace_back("waves.fst");
  OutputFolder folder(options.out);
  folder.CheckFree("report.json");
  if (options.waves) folder.CheckFree("waves.gtkw");
  folder.StartRun(streamed);
  for (const std::string& name : streamed) folder.Claim(name);
  return folder;
}

DeferredSignals::DeferredSignals() {
  sigset_t deferred;
  sigemptyset(&deferred);
  for (const int signal : kDeferred) sigaddset(&deferred, signal);
  pthread_sigmask(SIG_BLOCK, &deferred, &earlier_);
}

DeferredSignals::~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

bool DeferredSignals::AnyWaits() {
  sigset_t waiting;
  sigpending(&waiting);
  return std::ranges::any_of(kDeferred, [&](int signal) {
    struct sigaction action = {};
    return sigismember(&waiting, signal) == 1 && sigaction(signal, nullptr, &action) == 0 &&
           action.sa_handler != SIG_IGN;
  });
}

int UndoIfRefused(const std::string& folder, const std::function<int()>& run) {
  if (folder.empty()) return run();
  const OutputFolder held(folder);
  held.state_->AllowUndo();
  try {
    return run();
  } catch (const InputError&) {
    held.state_->Undo();
    throw;
  }
}

void WriteFile(const std::string& path, std::string_view text) {
  const fs::path file(path);
  OutputFolder(file.has_parent_path() ? file.parent_path() : ".").Write(file.filename(), text);
}

void MakeOutputFolder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw InputError("cannot write to the folder " + path + ": " + error.message());
}

void ReplaceFile(const std::string& path, std::string_view text) {
  ReplaceFile(path, [&](std::FILE* file) { std::fwrite(text.data(), 1, text.size(), file); });
}

void ReplaceFile(const std::string& path, const std::function<void(std::FILE*)>& write) {
  const DeferredSignals no_stray_draft;
  const std::string draft = fmt::format("{}.{}.part", path, gettid());
  try {
    File file(std::fopen(draft.c_str(), "we"));
    if (!file) CannotWrite(path, errno);
    write(file.get());
    if (std::ferror(file.get()) != 0 || std::fclose(file.release()) != 0 ||
        std::rename(draft.c_str(), path.c_str()) != 0) {
      CannotWrite(path, errno);
    }
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

bool HasSignature(const std::string& path, std::string_view signature) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && Sample(path).find(signature) != std::string::npos;
}

}  // namespace belfry::tb
