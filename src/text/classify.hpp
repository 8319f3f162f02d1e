#pragma once

#include <cstdint>
#include <span>

namespace stipule::text {

// A bit for each of 64 bytes.
struct ByteClasses {
  std::uint64_t quotes;
  std::uint64_t delimiters;
  std::uint64_t returns;
  std::uint64_t feeds;
  std::uint64_t unusual;  // Zero, or not ASCII.
};

// Reads 64 bytes for each entry, with the widest instructions that this processor has.
void classify(const char* bytes, char delimiter, char quote, std::span<ByteClasses> out);

}  // namespace stipule::text
