// The codecs and the checksum that table formats use in their metadata.
#pragma once

#include <zlib.h>

#include "base/plugins/codecs.hpp"
#include "base/plugins/loader.hpp"

namespace stipule::storage {

inline const CodecsPlugin& codecs() {
  static const auto* const plugin = static_cast<const CodecsPlugin*>(base::load_plugin("codecs"));
  return *plugin;
}

// Reads the first four bytes.
inline std::uint32_t big_endian_32(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) number = (number << 8U) | static_cast<unsigned char>(byte);
  return number;
}

inline bool ends_with_crc32(std::string_view bytes, std::string_view of) {
  return bytes.size() >= 4 && big_endian_32(bytes.substr(bytes.size() - 4)) ==
                                  crc32_z(0, reinterpret_cast<const Bytef*>(of.data()), of.size());
}

}  // namespace stipule::storage
