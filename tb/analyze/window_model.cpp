#include "tb/analyze/window_model.h"

#include <fmt/core.h>

#include <utility>

#include "tb/analyze/text.h"

namespace belfry::analyze {
namespace {

using namespace ntb_regs;  // NOLINT(google-build-using-namespace): this file is its user
namespace setup = window::setup;

constexpr unsigned kNoWindow = 7;
constexpr unsigned kFirstOfBar2 = 8;
constexpr unsigned kFirstOfBar4 = 32;
constexpr unsigned kLookupEntries = 24;
constexpr uint64_t kWideBar = 2;
constexpr uint64_t kRegisterBytes = 4096;

unsigned LookupWindow(uint64_t bar, uint64_t entry) {
  if ((bar != 2 && bar != 4) || entry >= kLookupEntries) return kNoWindow;
  return (bar == 2 ? kFirstOfBar2 : kFirstOfBar4) + static_cast<unsigned>(entry);
}

std::string NameOf(unsigned window) {
  if (window >= kFirstOfBar4) return fmt::format("BAR 4 entry {}", window - kFirstOfBar4);
  if (window >= kFirstOfBar2) return fmt::format("BAR 2 entry {}", window - kFirstOfBar2);
  return window < bar::kCount ? fmt::format("BAR {}", window) : "no window";
}

bool IsWide(uint32_t word) {
  return setup::kEn.Get(word) != 0 && setup::kKind.Get(word) == kWideBar;
}

}  // namespace

// The presets of docs/ntb.md.
void WindowModel::OnReset() {
  const auto preset = [&](unsigned index, uint64_t fields) {
    bars_.at(index).setup = static_cast<uint32_t>(setup::kEn(1) | fields);
  };
  bars_ = {};
  preset(1, setup::kSize(20));
  preset(2, setup::kSize(21) | setup::kKind(kWideBar) | setup::kAtran(Translation::kLut24));
  preset(4, setup::kSize(20) | setup::kKind(kWideBar));
  lookup_entry_ = 0;
  translated_.clear();
  for (auto& [window, use] : uses_) use.before_reset = true;
}

std::optional<uint64_t> WindowModel::RegisterAt(uint64_t address) const {
  if (bars_[0].base == 0 || address / kRegisterBytes != bars_[0].base / kRegisterBytes) {
    return std::nullopt;
  }
  return address % kRegisterBytes;
}

void WindowModel::OnRegisterWrite(uint64_t offset, uint32_t value) {
  const auto translate = [&](unsigned window, bool on) {
    if (on && window != kNoWindow) translated_.insert(window);
    if (!on) translated_.erase(window);
  };
  for (unsigned index = 0; index < bars_.size(); ++index) {
    const bool upper_half = index % 2 == 1 && IsWide(bars_[index - 1].setup);
    const bool direct = setup::kAtran.Get(bars_[index].setup) == 0;
    if (offset == bar::kOffset + (index * bar::kStride)) bars_[index].base = value;
    if (offset == setup::kOffset + (index * window::kStride)) bars_[index].setup = value;
    if (offset == window::limit::kOffset + (index * window::kStride) && direct && !upper_half) {
      translate(index, value != 0);
    }
  }
  if (offset == lutoffset::kOffset) lookup_entry_ = value;
  if (offset == lutudata::kOffset) {
    translate(
        LookupWindow(lutoffset::kBar.Get(lookup_entry_), lutoffset::kEntry.Get(lookup_entry_)),
        lutudata::kValid.Get(value) != 0);
  }
  if (offset == pciedctl::kOffset && pciedctl::kFlr.Get(value) != 0) OnReset();
}

unsigned WindowModel::WindowAt(uint64_t address) const {
  for (unsigned index = 1; index < bars_.size(); ++index) {
    const auto& [low, word] = bars_[index];
    const uint64_t high = index % 2 == 0 && IsWide(word) ? bars_[index + 1].base : 0;
    const uint64_t size = uint64_t{1} << setup::kSize.Get(word);
    if (setup::kEn.Get(word) == 0 || address / size != (high << 32 | low) / size) continue;
    const auto translation = Translation(setup::kAtran.Get(word));
    if (translation == Translation::kDirect) return index;
    const uint64_t slots = translation == Translation::kLut24 ? 32 : 16;
    return LookupWindow(index, address % size * slots / size);
  }
  return kNoWindow;
}

void WindowModel::OnWindowWrite(uint64_t address) {
  const unsigned window = WindowAt(address);
  Use& use = uses_[window];
  // What an earlier driver got through says nothing about this one.
  if (std::exchange(use.before_reset, false)) use.writes = use.untranslated;
  ++use.writes;
  if (window == kNoWindow || translated_.contains(window)) return;
  ++use.untranslated;
  if (use.translated_instead != translated_) use.translated_instead = translated_;
}

uint32_t WindowModel::Counter(uint64_t offset, unsigned index) const {
  const auto found = bridge_.find(offset + (sizeof(uint32_t) * index));
  return found == bridge_.end() ? 0 : found->second;
}

std::string WindowModel::Reasons() const {
  std::string text;
  for (unsigned reason = 0; reason < bridge::refused::kCount; ++reason) {
    if (const uint32_t count = Counter(bridge::refused::kOffset, reason)) {
      text += fmt::format("{}{} as {}", text.empty() ? "" : ", ", count, Name(Refusal(reason)));
    }
  }
  return text;
}

std::string WindowModel::Why(const Use& use) {
  std::string text = ". The window had no translation";
  if (use.translated_instead.size() == 1) {
    text += fmt::format(
        ": software had translated {} instead. Linux's ntb_perf does so, as it writes through the "
        "window of its own index but translates that of its peer's",
        NameOf(*use.translated_instead.begin()));
  }
  return text + ". Writes are posted, so the writer sees no error, and may report success";
}

std::vector<std::string> WindowModel::Refusals(unsigned host) const {
  std::vector<std::string> lines;
  for (unsigned window = 0; window < bridge::refused_writes::kCount; ++window) {
    const uint32_t writes = Counter(bridge::refused_writes::kOffset, window);
    const uint32_t reads = Counter(bridge::refused_reads::kOffset, window);
    if (writes == 0 && reads == 0) continue;
    const auto found = uses_.find(window);
    const Use use = found == uses_.end() ? Use{} : found->second;
    std::string what = reads == 0 ? "" : Count(reads, "read");
    if (writes != 0) {
      what += reads == 0 ? "" : " and ";
      what +=
          writes == use.writes ? fmt::format("every write ({})", writes) : Count(writes, "write");
    }
    lines.push_back(fmt::format("host {}, through {}: {}{}", host, NameOf(window), what,
                                writes != 0 && use.untranslated != 0 ? Why(use) : ""));
  }
  if (!lines.empty()) lines.push_back(fmt::format("host {}, in all: {}", host, Reasons()));
  return lines;
}

}  // namespace belfry::analyze
