#include "tb/analyze/log.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "sw/base/failure.h"
#include "tb/analyze/text.h"
#include "tb/analyze/tracker.h"
#include "tb/options.h"
#include "tb/record/output_folder.h"

namespace belfry::analyze {
namespace {

// Passes on whole requests, and the steps that belong to none.
class Filtered : public Listener {
 public:
  explicit Filtered(const LogFilter& filter) : filter_(filter) {}

  void OnStep(const Step& step, const Request* request) final {
    if (!numbered()) {
      if (request != nullptr || !Passes(step.host, step.qpn)) return;
      ++shown_;
      Show(step);
    } else if (request != nullptr && Passes(*request)) {
      all_steps_[request].push_back(step);
    }
  }
  void OnRequest(const Request& request) final {
    if (!Passes(request)) return;
    ++shown_;
    if (!numbered()) return Show(request);
    Request whole = request;
    whole.steps = std::move(all_steps_[&request]);
    whole.steps_omitted = 0;
    all_steps_.erase(&request);
    Show(whole);
  }
  [[nodiscard]] uint64_t shown() const { return shown_; }

 private:
  virtual void Show(const Step& step) = 0;
  virtual void Show(const Request& request) = 0;

  [[nodiscard]] bool numbered() const { return filter_.request || filter_.receive; }
  [[nodiscard]] bool Passes(unsigned host, uint32_t qpn) const {
    return filter_.host.value_or(host) == host && filter_.qpn.value_or(qpn) == qpn;
  }
  [[nodiscard]] bool Passes(const Request& request) const {
    return Passes(request.host, request.qpn) &&
           (!numbered() || (request.receive ? filter_.receive : filter_.request) == request.number);
  }

  LogFilter filter_;
  std::map<const Request*, std::vector<Step>> all_steps_;
  uint64_t shown_ = 0;
};

std::string OutcomeText(const Request& request) {
  switch (request.outcome) {
    case Outcome::kSucceeded:
      if (request.steps.empty()) return "succeeded";
      return fmt::format("succeeded in {}",
                         Count(request.steps.back().cycle - request.steps.front().cycle, "cycle"));
    case Outcome::kFailed:
      return request.reason;
    case Outcome::kFlushed:
      return "flushed, because " + request.reason;
    case Outcome::kUnfinished:
      break;
  }
  return "unfinished, waits for " + request.reason;
}

std::string Line(const Step& step, char margin) {
  return fmt::format("{} {:>11}  host {}  {:<12}  {}{}{}\n", margin, step.cycle, step.host,
                     Name(step.block), step.name, step.detail.empty() ? "" : ": ", step.detail);
}

class Text final : public Filtered {
 public:
  Text(const LogFilter& filter, std::FILE* to) : Filtered(filter), to_(to) {}

 private:
  void Show(const Step& step) override { fmt::print(to_, "{}", Line(step, ' ')); }
  void Show(const Request& request) override { fmt::print(to_, "{}", TextOf(request)); }

  std::FILE* to_;
};

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool plain = code >= ' ' && code < 0x7f && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, letter) : fmt::format("\\u{:04x}", code);
  }
  return quoted + '"';
}

[[noreturn]] void CannotWrite(const std::string& path, std::string_view cause) {
  throw InputError(fmt::format("cannot write {}: {}", path, cause));
}

// A host is a process and a block is a thread. Each step is a slice of one cycle, and a flow runs
// through the steps of each request. It is streamed, because it can outgrow memory.
class Timeline final : public Filtered {
 public:
  Timeline(const LogFilter& filter, std::FILE* to, std::string path)
      : Filtered(filter), to_(to), path_(std::move(path)) {
    Put(tb::kTimelineStart);
  }
  void End() {
    Put("\n]}\n");
    if (std::fflush(to_) != 0) CannotWrite(path_, std::strerror(errno));
  }

 private:
  void Put(const std::string& text) {
    constexpr unsigned kPutsPerLook = 256;  // which is a system call
    if (puts_++ % kPutsPerLook == 0 && tb::DeferredSignals::AnyWaits()) {
      CannotWrite(path_, "interrupted");
    }
    if (std::fputs(text.c_str(), to_) < 0) CannotWrite(path_, std::strerror(errno));
  }

  void Add(const std::string& members) {
    Put(fmt::format("{}\n{{{}}}", std::exchange(separator_, ","), members));
  }

  // Host 0 would be the idle task to Perfetto, hence the offsets.
  std::string Track(const Step& step) {
    const unsigned pid = 100 * (step.host + 1);
    const unsigned tid = pid + 1 + static_cast<unsigned>(step.block);
    std::string track = fmt::format(R"("pid":{},"tid":{})", pid, tid);
    if (named_.insert(pid).second) {
      Add(fmt::format(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":"host {}"}})", pid,
                      step.host));
    }
    if (named_.insert(tid).second) {
      Add(fmt::format(R"("ph":"M","name":"thread_name",{},"args":{{"name":"{}"}})", track,
                      Name(step.block)));
    }
    return track;
  }

  void Slice(const Step& step, const std::string& flow, const std::string& arguments) {
    const uint64_t time = step.cycle * tb::kNanosecondsPerCycle;
    Add(fmt::format(R"("ph":"X","cat":"belfry","name":{},{},"ts":{}.{:03},"dur":0.004{},)"
                    R"("args":{{"cycle":{},"detail":{}{}}})",
                    Quoted(step.name), Track(step), time / 1000, time % 1000, flow, step.cycle,
                    Quoted(step.detail), arguments));
  }

  void Show(const Step& step) override { Slice(step, "", ""); }
  void Show(const Request& request) override {
    const std::string arguments =
        fmt::format(R"(,"request":{},"outcome":{})", Quoted(request.Label() + ": " + request.title),
                    Quoted(OutcomeText(request)));
    ++flows_;
    for (const Step& step : request.steps) {
      Slice(step,
            fmt::format(R"(,"bind_id":"{:#x}","flow_in":{},"flow_out":{})", flows_,
                        &step != &request.steps.front(), &step != &request.steps.back()),
            arguments);
    }
  }

  std::FILE* to_;
  std::string path_;
  const char* separator_ = "";
  std::set<unsigned> named_;
  unsigned puts_ = 0;
  uint64_t flows_ = 0;
};

}  // namespace

std::string TextOf(const Step& step) { return Line(step, '|'); }

std::string TextOf(const Request& request) {
  std::string text =
      fmt::format("{}: {}: {}\n", request.Label(), request.title, OutcomeText(request));
  for (const Step& step : request.steps) text += TextOf(step);
  if (request.steps_omitted != 0) {
    text += fmt::format("| {:>11}  and {} of packets, which `log --request` shows\n", "",
                        Count(request.steps_omitted, "more step"));
  }
  return text;
}

uint64_t PrintLog(tb::ChunkReader& record, const LogFilter& filter, std::FILE* to) {
  Text text(filter, to);
  TrackRequests(record, text);
  return text.shown();
}

uint64_t WriteTimeline(tb::ChunkReader& record, const LogFilter& filter, const std::string& path) {
  namespace fs = std::filesystem;
  uint64_t shown = 0;
  const auto write = [&](std::FILE* file) {
    Timeline timeline(filter, file, path);
    TrackRequests(record, timeline);
    timeline.End();
    shown = timeline.shown();
  };
  std::error_code ignored;
  const bool regular = fs::is_regular_file(path, ignored);
  if (regular && !fs::is_empty(path, ignored) && !tb::HasSignature(path, tb::kTimelineStart)) {
    CannotWrite(path, "the file that is there is no timeline of Belfry's");
  }
  if (regular || !fs::exists(path, ignored)) {
    tb::ReplaceFile(regular ? fs::canonical(path).string() : path, write);
  } else if (const tb::File stream{std::fopen(path.c_str(), "we")}) {
    write(stream.get());
  } else {
    CannotWrite(path, std::strerror(errno));
  }
  return shown;
}

}  // namespace belfry::analyze
