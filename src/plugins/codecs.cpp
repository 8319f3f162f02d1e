// The codecs plugin: the rarer compressions of Avro files, and the bitmaps of deletion vectors.
#include "base/plugins/codecs.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include <bzlib.h>
#include <lzma.h>
#include <roaring/roaring64.h>
#include <snappy.h>
#include <stipule/export.hpp>

namespace {

using namespace roaring::api;

constexpr std::uint64_t kMaxXzMemory = std::uint64_t{256} << 20U;

std::optional<std::string> unsnappy(std::string_view compressed, std::size_t limit) {
  std::size_t size = 0;
  std::string bytes;
  const bool is_valid = snappy::IsValidCompressedBuffer(compressed.data(), compressed.size()) &&
                        snappy::GetUncompressedLength(compressed.data(), compressed.size(), &size) && size <= limit &&
                        snappy::Uncompress(compressed.data(), compressed.size(), &bytes);
  return is_valid ? std::optional(std::move(bytes)) : std::nullopt;
}

// Calls a one-shot decompressor with ever larger buffers, while it returns `too_small`.
template <class Status, class Attempt>
std::optional<std::string> with_growing_buffer(std::size_t limit, Status done, Status too_small,
                                               const Attempt& attempt) {
  for (std::size_t size = std::size_t{1} << 18U;; size *= 4) {
    std::string bytes(std::min(size, limit), '\0');
    const Status status = attempt(bytes);
    if (status == done) return bytes;
    if (status != too_small || size >= limit) return std::nullopt;
  }
}

std::optional<std::string> bunzip2(std::string_view compressed, std::size_t limit) {
  std::string input(compressed);
  return with_growing_buffer(limit, BZ_OK, BZ_OUTBUFF_FULL, [&](std::string& bytes) {
    auto size = static_cast<unsigned>(bytes.size());
    const int status =
        BZ2_bzBuffToBuffDecompress(bytes.data(), &size, input.data(), static_cast<unsigned>(input.size()), 0, 0);
    bytes.resize(size);
    return status;
  });
}

std::optional<std::string> unxz(std::string_view compressed, std::size_t limit) {
  return with_growing_buffer(limit, LZMA_OK, LZMA_BUF_ERROR, [&](std::string& bytes) {
    std::uint64_t memory = kMaxXzMemory;
    std::size_t read = 0;
    std::size_t written = 0;
    const lzma_ret status = lzma_stream_buffer_decode(
        &memory, 0, nullptr, reinterpret_cast<const std::uint8_t*>(compressed.data()), &read, compressed.size(),
        reinterpret_cast<std::uint8_t*>(bytes.data()), &written, bytes.size());
    bytes.resize(written);
    return status;
  });
}

bool read_bitmap(std::string_view bytes, const std::function<void(std::uint64_t)>& visit) {
  const std::unique_ptr<roaring64_bitmap_t, void (*)(roaring64_bitmap_t*)> bitmap(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()), roaring64_bitmap_free);
  const char* fault = nullptr;
  if (!bitmap || !roaring64_bitmap_internal_validate(bitmap.get(), &fault)) return false;
  const std::unique_ptr<roaring64_iterator_t, void (*)(roaring64_iterator_t*)> iterator(
      roaring64_iterator_create(bitmap.get()), roaring64_iterator_free);
  std::array<std::uint64_t, 1024> batch{};
  while (const std::uint64_t count = roaring64_iterator_read(iterator.get(), batch.data(), batch.size()))
    std::for_each_n(batch.begin(), count, std::ref(visit));
  return true;
}

}  // namespace

extern "C" STIPULE_API const stipule::CodecsPlugin stipule_codecs_plugin = {unsnappy, bunzip2, unxz, read_bitmap};
