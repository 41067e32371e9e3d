#include "tb/record/chunk_file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "sw/base/failure.h"
#include "tb/core/configuration.h"
#include "tb/options.h"

namespace belfry::tb {
namespace {

constexpr uint32_t kLargestChunk = 1U << 30;  // a checkpoint of six large NICs has some 150 MiB

uint32_t CheckOf(ChunkHeader header) {
  header.check = 0;
  return static_cast<uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(&header), sizeof(header)));
}

}  // namespace

ChunkWriter::ChunkWriter(const std::string& path, const RecordHeader& header)
    : path_(path),
      file_(std::fopen(path.c_str(), "wbe")),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!file_) throw InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  std::setvbuf(file_.get(), nullptr, _IONBF, 0);
  // A negative level leaves out entropy coding, which would double the cost.
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, -1);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
  Put(&header, sizeof(header));
}

void ChunkWriter::Write(ChunkHeader header, std::span<const uint8_t> contents) {
  stored_.resize(std::max(stored_.size(), ZSTD_compressBound(contents.size())));
  const size_t size = ZSTD_compress2(compressor_.get(), stored_.data(), stored_.size(),
                                     contents.data(), contents.size());
  if (ZSTD_isError(size)) {
    throw InputError(fmt::format("cannot compress {}: {}", path_, ZSTD_getErrorName(size)));
  }
  header.bytes = static_cast<uint32_t>(contents.size());
  header.stored_bytes = static_cast<uint32_t>(size);
  header.check = CheckOf(header);
  Put(&header, sizeof(header));
  Put(stored_.data(), size);
}

void ChunkWriter::Put(const void* data, size_t size) {
  if (std::fwrite(data, 1, size, file_.get()) != size) {
    throw InputError(fmt::format("cannot write {}: {}", path_, std::strerror(errno)));
  }
}

ChunkReader::ChunkReader(const std::string& folder)
    : path_(folder + "/" + kRecordName), file_(std::fopen(path_.c_str(), "rbe")) {
  struct stat status {};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) {
    throw InputError(fmt::format("cannot read {}: {}; name the folder that a run's --out wrote",
                                 path_, std::strerror(errno)));
  }
  ReadHeader();
  const auto size = static_cast<uint64_t>(status.st_size);
  uint64_t position = sizeof(RecordHeader);
  ChunkHeader header;
  while (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) == 0 &&
         std::fread(&header, sizeof(header), 1, file_.get()) == 1) {
    if (header.check != CheckOf(header) || header.bytes > kLargestChunk) Damaged(position);
    position += sizeof(header);
    if (position + header.stored_bytes > size) break;
    chunks_.push_back({header, position});
    position += header.stored_bytes;
  }
}

void ChunkReader::ReadHeader() {
  const auto magic = header_.magic;
  const size_t size = std::fread(&header_, 1, sizeof(header_), file_.get());
  if (header_.magic != magic) throw InputError(path_ + " is not a Belfry record");
  if (header_.version > kRecordVersion) {
    throw InputError(
        fmt::format("{} has format {}, and this belfry reads up to {}: use a newer one", path_,
                    header_.version, kRecordVersion));
  }
  if (size != sizeof(header_)) {
    throw InputError(fmt::format("{} is cut short after {} bytes, inside its header", path_, size));
  }
  if (header_.version == 0 || header_.hosts == 0 || header_.hosts > kMaxHosts ||
      header_.configuration >= kConfigurations.size()) {
    Damaged(0);
  }
}

bool ChunkReader::complete() const {
  return !chunks_.empty() && chunks_.back().kind == ChunkKind::kEnd;
}

uint64_t ChunkReader::end_cycle() const {
  const auto last = std::find_if(chunks_.rbegin(), chunks_.rend(), [](const Chunk& chunk) {
    return chunk.kind == ChunkKind::kPins || chunk.kind == ChunkKind::kEnd;
  });
  return last == chunks_.rend() ? 0 : last->end_cycle;
}

std::span<const uint8_t> ChunkReader::Read(const Chunk& chunk) {
  stored_.resize(chunk.stored_bytes);
  contents_.resize(chunk.bytes);
  if (fseeko(file_.get(), static_cast<off_t>(chunk.position), SEEK_SET) != 0 ||
      std::fread(stored_.data(), 1, stored_.size(), file_.get()) != stored_.size() ||
      ZSTD_decompress(contents_.data(), contents_.size(), stored_.data(), stored_.size()) !=
          contents_.size()) {
    Damaged(chunk.position);
  }
  return contents_;
}

void ChunkReader::Damaged(uint64_t position) const {
  throw InputError(fmt::format("{} is damaged near byte {}", path_, position));
}

}  // namespace belfry::tb
