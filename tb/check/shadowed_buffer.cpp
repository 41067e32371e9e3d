#include "tb/check/shadowed_buffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sw/workloads/workload.h"

namespace belfry::check {
namespace {

constexpr size_t kPage = hal::kPageSize;

std::optional<uint64_t> DrawIova(Random& random) {
  if (random.Percent(30)) return std::nullopt;
  const uint64_t alignment = kPage << (random.Percent(60) ? 0 : random.Below(10));
  return ((random.Next() >> 2) & ~(2 * alignment - 1)) | alignment;
}

std::vector<uint8_t> Gather(ConstBytes memory, const Pieces& pieces) {
  std::vector<uint8_t> data;
  for (const Piece& piece : pieces) {
    const ConstBytes part = memory.subspan(piece.offset, piece.length);
    data.insert(data.end(), part.begin(), part.end());
  }
  return data;
}

void Scatter(Bytes memory, const Pieces& pieces, ConstBytes data) {
  for (const Piece& piece : pieces) {
    const size_t length = std::min<size_t>(piece.length, data.size());
    std::ranges::copy(data.first(length), memory.subspan(piece.offset).begin());
    data = data.subspan(length);
  }
}

}  // namespace

ShadowedBuffer::ShadowedBuffer(Node& node, std::string name, size_t size, unsigned access,
                               bool implicit, Random& random)
    : node_(node),
      name_(std::move(name)),
      on_demand_((access & IBV_ACCESS_ON_DEMAND) != 0),
      buffer_(node, (size / kPage + 1) * kPage, access, DrawIova(random)),
      initial_(random.Next()),
      expected_(buffer_.bytes().size()) {
  initial_.Fill(buffer_.bytes());
  initial_.Fill(expected_);
  if (!on_demand_ || !implicit) return;
  implicit_ =
      Own(ibv_reg_mr_iova2(node.pd(), nullptr, SIZE_MAX, 0, access), ibv_dereg_mr, "ibv_reg_mr");
}

SgeList ShadowedBuffer::Sges(const Pieces& pieces) const {
  SgeList sges;
  for (const Piece& piece : pieces) {
    sges.push_back({At(piece.offset).address, piece.length, region().lkey});
  }
  return sges;
}

std::vector<uint8_t> ShadowedBuffer::Actual(const Pieces& pieces) const {
  return Gather(buffer_.bytes(), pieces);
}

std::vector<uint8_t> ShadowedBuffer::Expected(const Pieces& pieces) const {
  return Gather(expected_, pieces);
}

void ShadowedBuffer::Predict(const Pieces& pieces, ConstBytes data) {
  Scatter(expected_, pieces, data);
}

void ShadowedBuffer::Store(const Pieces& pieces, ConstBytes data) {
  Scatter(buffer_.bytes(), pieces, data);
  Scatter(expected_, pieces, data);
}

void ShadowedBuffer::AcceptUnwritten() {
  for (size_t i = 0; i < expected_.size(); ++i) {
    if (buffer_.bytes()[i] == initial_.At(i)) expected_[i] = initial_.At(i);
  }
}

std::optional<std::string> ShadowedBuffer::FindWrongByte(const Pieces& pieces) const {
  for (const Piece& piece : pieces) {
    const Bytes actual = buffer_.bytes(piece.offset, piece.length);
    const auto [found, wanted] =
        std::ranges::mismatch(actual, std::span(expected_).subspan(piece.offset));
    if (found == actual.end()) continue;
    const size_t offset = piece.offset + (found - actual.begin());
    return fmt::format("byte {} of {} on host {} (address {:#x}) is {:#04x}{}, not {:#04x}", offset,
                       name_, node_.host(), At(offset).address, *found,
                       *found == initial_.At(offset) ? " as at the start" : "", *wanted);
  }
  return std::nullopt;
}

std::optional<std::string> ShadowedBuffer::FindWrongByte() const {
  return FindWrongByte({{0, static_cast<uint32_t>(size())}});
}

void ShadowedBuffer::Prefetch() {
  if (!on_demand_) return;
  Require(node_.Advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                       Sges({{0, static_cast<uint32_t>(size())}})[0]),
          "ibv_advise_mr");
}

void ShadowedBuffer::EvictSomePages(Random& random) {
  const size_t pages = expected_.size() / kPage;
  const size_t first = random.Below(pages);
  const size_t count = random.Percent(50) ? 1 : random.Between(1, pages - first);
  node_.Evict(buffer_.bytes(first * kPage, count * kPage));
}

}  // namespace belfry::check
