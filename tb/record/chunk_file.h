// The record's container: a header, then compressed chunks that can be skipped unread.
// docs/debugging.md gives the format.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct ZSTD_CCtx_s;

namespace belfry::tb {

// Format 1 has a digest of each output where format 2 has its value.
inline constexpr uint32_t kRecordVersion = 2;
inline constexpr const char* kRecordName = "record.bin";

struct RecordHeader {
  std::array<char, 8> magic = {'B', 'E', 'L', 'F', 'R', 'Y', 'R', 'C'};
  uint32_t version = kRecordVersion;
  uint16_t hosts = 0;
  uint16_t configuration = 0;  // in kConfigurations
  uint16_t random_state = 0;
  uint16_t skip_idle = 0;
  uint16_t wrote_waves = 0;
  uint16_t wrote_pcap = 0;
  uint64_t seed = 0;
  uint64_t longest_latency = 0;        // of host memory
  std::array<char, 32> fingerprint{};  // of the RTL
};

enum class ChunkKind : uint32_t { kPins = 1, kEvents = 2, kCheckpoint = 3, kEnd = 4 };

struct ChunkHeader {
  ChunkKind kind = ChunkKind::kEnd;
  uint32_t stored_bytes = 0;
  uint32_t bytes = 0;
  uint32_t check = 0;  // of the other fields; zstd checks the contents
  uint64_t first_cycle = 0;
  uint64_t end_cycle = 0;         // one past the last
  uint64_t evaluated_before = 0;  // cycles evaluated before first_cycle
  uint64_t evaluated = 0;
};

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// Every call throws InputError if the file cannot be written.
class ChunkWriter {
 public:
  ChunkWriter(const std::string& path, const RecordHeader& header);

  // The chunk has left the process when this returns.
  void Write(ChunkHeader header, std::span<const uint8_t> contents);

 private:
  void Put(const void* data, size_t size);

  std::string path_;
  File file_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  std::vector<uint8_t> stored_;
};

// Throws InputError for a missing, foreign, newer or damaged record.
class ChunkReader {
 public:
  struct Chunk : ChunkHeader {
    uint64_t position = 0;
  };

  explicit ChunkReader(const std::string& folder);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const RecordHeader& header() const { return header_; }
  // Every whole chunk.
  [[nodiscard]] const std::vector<Chunk>& chunks() const { return chunks_; }
  // False if the record was cut short.
  [[nodiscard]] bool complete() const;
  // One past the last cycle that it covers.
  [[nodiscard]] uint64_t end_cycle() const;

  // The contents stay valid until the next call.
  std::span<const uint8_t> Read(const Chunk& chunk);
  [[noreturn]] void Damaged(uint64_t position) const;

 private:
  void ReadHeader();

  std::string path_;
  File file_;
  RecordHeader header_;
  std::vector<Chunk> chunks_;
  std::vector<uint8_t> stored_;
  std::vector<uint8_t> contents_;
};

}  // namespace belfry::tb
