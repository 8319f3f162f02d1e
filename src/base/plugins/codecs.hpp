// The interface of the codecs plugin, which exports it as `stipule_codecs_plugin`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stipule {

struct CodecsPlugin {
  // Returns nothing if the input is damaged, or if the output would pass `limit` bytes.
  using Decompress = std::optional<std::string> (*)(std::string_view compressed, std::size_t limit);

  Decompress snappy;
  Decompress bzip2;
  Decompress xz;
  // Visits the numbers of a portable 64-bit Roaring bitmap in order. It returns false if the bitmap is damaged.
  bool (*read_bitmap)(std::string_view bytes, const std::function<void(std::uint64_t)>& visit);
};

}  // namespace stipule
